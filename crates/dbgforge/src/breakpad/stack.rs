//! The records `STACK CFI` and `STACK WIN`.

use super::text::PutText;
use crate::codeview::write::frame_data;
use crate::model::{FrameBase, FrameRule, Position, Range, SavedRegister};
use crate::program::Program;
use crate::target::{Architecture, Platform, Register};

struct Rules<'o> {
    out: &'o mut Vec<u8>,
    architecture: Architecture,
}

impl Rules<'_> {
    fn name(&mut self, register: Register) -> &mut Vec<u8> {
        let prefix = if self.architecture.is_x86() { "$" } else { "" };
        self.out.extend(prefix.bytes().chain(self.architecture.register_name(register).into_bytes()));
        self.out
    }

    /// `None` is the frame's base.
    fn sum(&mut self, base: Option<Register>, offset: i64) -> &mut Vec<u8> {
        let out = match base {
            Some(register) => self.name(register).word(""),
            None => self.out.word(".cfa"),
        };
        out.word(itoa::Buffer::new().format(offset)).word("+")
    }

    /// Where the caller's value is. The link register's is the return address.
    fn register(&mut self, register: Register, saved: Option<&SavedRegister>) {
        if register == self.architecture.return_address() {
            self.out.word(".ra:");
        } else {
            self.name(register).word(":");
        }
        match saved {
            Some(saved) => self.sum(saved.relative_to, saved.offset).word("^"),
            None => self.name(register).word(""),
        };
    }

    /// Stack walkers know only the general registers.
    fn changes(&mut self, before: Option<&FrameRule>, rule: &FrameRule) {
        let architecture = self.architecture;
        if before.is_none_or(|before| before.base != rule.base) {
            self.out.word(".cfa:");
            match rule.base {
                FrameBase::Offset(register, offset) => self.sum(Some(register), offset),
                FrameBase::Stored(register, offset) => self.sum(Some(register), offset).word("^"),
            };
        }
        let link = architecture.return_address();
        let is_saved = |register| rule.saved.iter().any(|saved| saved.register == register);
        if before.is_none() && !is_saved(link) {
            let on_stack = SavedRegister { register: link, relative_to: None, offset: -architecture.depth_at_entry() };
            self.register(link, architecture.is_x86().then_some(&on_stack));
        }
        let earlier = before.map_or(&[][..], |before| &before.saved);
        for saved in
            rule.saved.iter().filter(|saved| architecture.is_general(saved.register) && !earlier.contains(saved))
        {
            self.register(saved.register, Some(saved));
        }
        for gone in earlier.iter().filter(|saved| architecture.is_general(saved.register) && !is_saved(saved.register))
        {
            self.register(gone.register, None);
        }
    }
}

/// Writes the rules of one function. `parameter_size` is for x86 on Windows.
pub fn put_rules(out: &mut Vec<u8>, program: &Program, code: Range, origin: Position, parameter_size: u32) {
    let architecture = program.layout.architecture;
    let all = program.rules_in(code);
    for run in all.chunk_by(|a, b| a.range.end == b.range.start) {
        let start = run[0].range.start;
        out.word("STACK CFI INIT").hex(start.since(origin)).hex(run[run.len() - 1].range.end.since(start));
        Rules { out, architecture }.changes(None, &run[0]);
        out.end_record();
        for pair in run.windows(2) {
            let before = out.len();
            let empty = out.word("STACK CFI").hex(pair[1].range.start.since(origin)).len();
            Rules { out, architecture }.changes(Some(&pair[0]), &pair[1]);
            if out.len() == empty { out.truncate(before) } else { out.end_record() }
        }
    }
    if (architecture, program.layout.platform) == (Architecture::X86, Platform::Windows) {
        // A program may read no other registers than these.
        let is_readable = |register: Register| matches!(register.0, 3..=5);
        for (rule, data) in all.iter().zip(frame_data(&all, &program.code)) {
            let (FrameBase::Offset(base, _) | FrameBase::Stored(base, _)) = rule.base;
            let mut bases = rule.saved.iter().filter_map(|saved| saved.relative_to).chain([base]);
            let (Some(data), true) = (data, bases.all(is_readable)) else { continue };
            // Of the sizes of prologue, epilogue, parameters, saved registers, locals and stack, a walker needs one.
            out.word("STACK WIN 4").hex(rule.range.start.since(origin)).hex(rule.range.len()).word("0 0");
            out.hex(parameter_size.max(data.popped_bytes).into()).word("0 0 0 1").last_name(data.program.trim_end());
        }
    }
}
