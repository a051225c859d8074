//! Writes `.eh_frame`.

use gimli::constants::*;

use super::cfi_program::{put_advance, put_changes, put_entry_state};
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::{FrameRule, Layout};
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
        put_entry_state(out, architecture);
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
                put_advance(out, rule.range.start.since(before.range.start));
                put_changes(out, std::mem::replace(&mut before, rule), rule);
            }
        }
        self.patch_length(start);
    }

    pub fn finish(self) -> Option<NewSection> {
        (self.out.bytes.len() > self.common_size).then_some(self.out)
    }
}
