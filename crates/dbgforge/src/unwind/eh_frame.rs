//! Writes `.eh_frame`.

use gimli::constants::*;

use hashbrown::HashMap;

use super::cfi_program::{put_advance, put_changes, put_entry_state};
use super::steps::Frame;
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::{FrameRule, Handler, Layout, Position, Range};
use crate::support::bytes::{Put, set_u32};
use crate::target::{Architecture, Platform};

pub struct EhFrame {
    out: NewSection,
    architecture: Architecture,
    /// Of the address and the length that start each description.
    kind: RelocationKind,
    encoding: u8,
    /// The offset of the CIE for each personality routine, and for none.
    common_entries: HashMap<Option<Position>, usize>,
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
        Self { out, architecture, kind, encoding, common_entries: HashMap::new() }
    }

    fn common_entry(&mut self, routine: Option<Position>) -> usize {
        if let Some(&known) = self.common_entries.get(&routine) {
            return known;
        }
        let start = self.out.bytes.len();
        self.out.bytes.u32(0).u32(0).u8(1).c_string(if routine.is_some() { "zPLR" } else { "zR" });
        // Any offset of a saved register can be given if the factor is -1, and the usual ones still take a byte.
        self.out.bytes.uleb(1).sleb(-1).uleb(self.architecture.return_address().0);
        if let Some(routine) = routine {
            self.out.bytes.uleb(3 + self.kind.size() as u64).u8(self.encoding);
            self.out.refer(self.kind, Target::Program(routine), 0).u8(self.encoding);
        } else {
            self.out.bytes.uleb(1);
        }
        put_entry_state(self.out.bytes.u8(self.encoding), self.architecture);
        self.patch_length(start);
        self.common_entries.insert(routine, start);
        start
    }

    fn patch_length(&mut self, start: usize) {
        let length = self.out.bytes.align(self.architecture.pointer_size().into()).len() - start - 4;
        set_u32(&mut self.out.bytes, start, length as u32);
    }

    /// `rules` are those of one part of a function.
    pub fn add(&mut self, rules: &[FrameRule], handler: Option<&Handler>) {
        let Some((first, last)) = rules.first().zip(rules.last()) else { return };
        let common = self.common_entry(handler.map(|handler| handler.routine));
        let start = self.out.bytes.len();
        let size = self.kind.size();
        self.out.bytes.u32(0).u32((start + 4 - common) as u32);
        self.out
            .refer(self.kind, Target::Program(first.range.start), 0)
            .sized(last.range.end.since(first.range.start), size);
        self.out.bytes.u8(if handler.is_some() { size as u8 } else { 0 });
        let out = match handler.map(|handler| handler.data) {
            Some(Some(data)) => self.out.refer(self.kind, Target::Program(data), 0),
            Some(None) => self.out.bytes.sized(0, size),
            None => &mut self.out.bytes,
        };
        put_changes(out, &Frame::at_entry(self.architecture).rule(Range::default()), first);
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
        (!self.out.bytes.is_empty()).then_some(self.out)
    }
}
