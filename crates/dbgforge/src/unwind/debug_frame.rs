//! Writes `.debug_frame`.

use super::cfi_program::{put_advance, put_changes, put_entry_state};
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::{FrameBase, FrameRule};
use crate::support::bytes::{Put, set_u32};
use crate::target::Architecture;

pub struct DebugFrame {
    out: NewSection,
    architecture: Architecture,
    /// Of this section among the new ones.
    index: usize,
}

impl DebugFrame {
    pub fn new(architecture: Architecture, index: usize) -> Self {
        Self { out: NewSection::new(".debug_frame", SectionKind::Debug, 1), architecture, index }
    }

    fn patch_length(&mut self, start: usize) {
        let length = self.out.bytes.align(self.architecture.pointer_size().into()).len() - start - 4;
        set_u32(&mut self.out.bytes, start, length as u32);
    }

    /// `rules` are sorted. Each run without a gap gets a description.
    pub fn add(&mut self, rules: &[FrameRule]) {
        const CIE_ID: u32 = u32::MAX;
        let architecture = self.architecture;
        for run in rules.chunk_by(|a, b| a.range.end == b.range.start) {
            if self.out.bytes.is_empty() {
                let out = self.out.bytes.u32(0).u32(CIE_ID).u8(1).c_string("").uleb(1).sleb(-1);
                put_entry_state(out.u8(architecture.return_address().0 as u8), architecture);
                self.patch_length(0);
            }
            let start = self.out.bytes.len();
            let first = run[0].range;
            self.out.bytes.u32(0);
            self.out.refer(RelocationKind::SectionOffset32, Target::Section(self.index), 0);
            self.out.refer(RelocationKind::address(architecture), Target::Program(first.start), 0);
            let out = self
                .out
                .bytes
                .sized(run[run.len() - 1].range.end.since(first.start), architecture.pointer_size().into());
            let base = FrameBase::Offset(architecture.stack_pointer(), architecture.depth_at_entry());
            let mut before = &FrameRule { range: first, base, saved: Vec::new() };
            for rule in run {
                if rule.range.start > before.range.start {
                    put_advance(out, rule.range.start.since(before.range.start));
                }
                put_changes(out, before, rule);
                before = rule;
            }
            self.patch_length(start);
        }
    }

    pub fn finish(self) -> NewSection {
        self.out
    }
}
