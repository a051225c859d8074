//! Writes `.eh_frame`.

use gimli::constants::*;

use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::{FrameBase, FrameRule, Layout, SavedRegister};
use crate::support::bytes::{Put, set_u32};
use crate::target::{Architecture, Platform};

pub struct EhFrame {
    out: NewSection,
    architecture: Architecture,
    /// Of the address and the length that start each description.
    kind: RelocationKind,
    common_size: usize,
}

impl EhFrame {
    /// Code that is `far` may lie anywhere, as a JIT's does. A linker wants offsets from the table.
    pub fn new(&Layout { architecture, platform, .. }: &Layout, is_far: bool) -> Self {
        let name = if platform == Platform::Apple { "__eh_frame" } else { ".eh_frame" };
        let (kind, encoding) = match is_far {
            true => (RelocationKind::address(architecture), DW_EH_PE_absptr.0),
            // lld drops an entry of Mach-O whose distance has 32 bits.
            false if platform == Platform::Apple => (RelocationKind::Relative64, DW_EH_PE_pcrel.0),
            false => (RelocationKind::Relative32, DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0),
        };
        let out = NewSection::new(name, SectionKind::Unwind, architecture.pointer_size().into());
        let mut table = Self { out, architecture, kind, common_size: 0 };
        let return_address = architecture.return_address().0;
        let depth = architecture.depth_at_entry();
        // Any offset of a saved register can be given if the factor is -1, and the usual ones still take a byte.
        let out = table
            .out
            .bytes
            .u32(0)
            .u32(0)
            .u8(1)
            .c_string("zR")
            .uleb(1)
            .sleb(-1)
            .uleb(return_address)
            .uleb(1)
            .u8(encoding);
        out.u8(DW_CFA_def_cfa.0).uleb(architecture.stack_pointer().0).uleb(depth as u64);
        if depth > 0 {
            out.u8(DW_CFA_offset.0 | return_address as u8).uleb(depth as u64);
        }
        table.patch_length(0);
        table.common_size = table.out.bytes.len();
        table
    }

    fn patch_length(&mut self, start: usize) {
        let length = self.out.bytes.align(self.architecture.pointer_size().into()).len() - start - 4;
        set_u32(&mut self.out.bytes, start, length as u32);
    }

    /// `rules` are those of a function's steps.
    pub fn add(&mut self, rules: &[FrameRule]) {
        let (Some(first), Some(last), start) = (rules.first(), rules.last(), self.out.bytes.len()) else { return };
        self.out.bytes.u32(0).u32(start as u32 + 4);
        self.out.refer(self.kind, Target::Program(first.range.start), 0);
        let out = self.out.bytes.sized(last.range.end.since(first.range.start), self.kind.size()).u8(0);
        let mut before = first;
        for rule in &rules[1..] {
            if (rule.base, &rule.saved) != (before.base, &before.saved) {
                match rule.range.start.since(before.range.start) {
                    bytes @ ..0x40 => out.u8(DW_CFA_advance_loc.0 | bytes as u8),
                    bytes @ ..0x100 => out.u8(DW_CFA_advance_loc1.0).u8(bytes as u8),
                    bytes @ ..0x1_0000 => out.u8(DW_CFA_advance_loc2.0).u16(bytes as u16),
                    bytes => out.u8(DW_CFA_advance_loc4.0).u32(bytes as u32),
                };
                put_changes(out, std::mem::replace(&mut before, rule), rule);
            }
        }
        self.patch_length(start);
    }

    pub fn finish(self) -> Option<NewSection> {
        (self.out.bytes.len() > self.common_size).then_some(self.out)
    }
}

fn put_changes(out: &mut Vec<u8>, before: &FrameRule, rule: &FrameRule) {
    match (before.base, rule.base) {
        (old, new) if old == new => &mut *out,
        (FrameBase::Offset(old, _), FrameBase::Offset(new, depth @ 0..)) if old == new => {
            out.u8(DW_CFA_def_cfa_offset.0).uleb(depth as u64)
        }
        (_, FrameBase::Offset(register, depth @ 0..)) => out.u8(DW_CFA_def_cfa.0).uleb(register.0).uleb(depth as u64),
        (_, FrameBase::Offset(register, depth) | FrameBase::Stored(register, depth)) => {
            out.u8(DW_CFA_def_cfa_sf.0).uleb(register.0).sleb(-depth)
        }
    };
    for gone in before.saved.iter().filter(|saved| !rule.saved.contains(saved)) {
        match gone.register.0 {
            number @ ..0x40 => out.u8(DW_CFA_restore.0 | number as u8),
            number => out.u8(DW_CFA_restore_extended.0).uleb(number),
        };
    }
    for &SavedRegister { register, offset, .. } in rule.saved.iter().filter(|saved| !before.saved.contains(saved)) {
        match register.0 {
            number @ ..0x40 if offset <= 0 => out.u8(DW_CFA_offset.0 | number as u8).uleb(offset.unsigned_abs()),
            number => out.u8(DW_CFA_offset_extended_sf.0).uleb(number).sleb(-offset),
        };
    }
}
