//! The records `FUNC` and `INLINE`, and the lines.

use super::stack::put_rules;
use super::text::PutText;
use crate::Report;
use crate::codeview::write::caller_popped_bytes;
use crate::convert::Encoder;
use crate::model::*;
use crate::program::{Needs, Program};
use crate::target::{Architecture, Platform};

#[derive(Clone, Copy)]
pub enum Table {
    Files,
    Origins,
}

#[derive(Default)]
pub struct EncodedUnit {
    /// It lacks the numbers of files and origins, which all units share.
    pub text: Vec<u8>,
    /// Where each number goes, with the name's index in this unit.
    pub references: Vec<(usize, Table, u32)>,
    /// The first stands for one that is not known.
    pub files: Vec<Text>,
    pub origins: Vec<Text>,
    pub stack: Vec<u8>,
    pub code: Vec<Range>,
}

pub struct UnitEncoder<'p> {
    pub origin: Position,
    pub path_of: &'p (dyn Fn(&str) -> Text + Sync),
}

impl EncodedUnit {
    fn refer(&mut self, table: Table, index: usize) {
        self.references.push((self.text.len(), table, index as u32));
        self.text.word("");
    }

    fn put_line(&mut self, line: Option<SourceLine>) {
        self.text.decimal(line.map_or(0, |at| at.line.into()));
        self.refer(Table::Files, line.map_or(0, |at| at.file.index() + 1));
    }
}

impl UnitEncoder<'_> {
    /// A `FUNC` has one range, so a function in parts has several.
    fn put_part(&self, out: &mut EncodedUnit, function: &Function, part: Range) {
        let mut depths = Vec::with_capacity(function.scopes.len());
        for scope in &function.scopes {
            let depth = depths.get(scope.parent.index()).copied().unwrap_or(0);
            let ScopeKind::Inlined { callee, call } = scope.kind else {
                depths.push(depth);
                continue;
            };
            depths.push(depth + 1);
            if scope.ranges.meets(part) {
                out.text.word("INLINE").decimal(depth);
                out.put_line(call);
                out.refer(Table::Origins, callee.index());
                for range in scope.ranges.within(part) {
                    out.text.hex(range.start.since(self.origin)).hex(range.len());
                }
                out.text.end_record();
            }
        }
        // Code without a line gets line 0. Else Sentry gives it the line before, or drops its inlined calls.
        let mut put_row = |range: Range, line| {
            if !range.is_empty() {
                out.text.hex(range.start.since(self.origin)).hex(range.len());
                out.put_line(line);
                out.text.end_record();
            }
        };
        let mut done = part.start;
        let mut rows = clipped(&function.lines, part).peekable();
        while let Some((mut range, &line)) = rows.next() {
            while let Some((more, _)) = rows.next_if(|(next, at)| next.start == range.end && at.is_on_line_of(line)) {
                range.end = more.end;
            }
            put_row(Range::new(done, range.start), None);
            put_row(range, Some(line));
            done = range.end;
        }
        if !function.lines.is_empty() {
            put_row(Range::new(done, part.end), None);
        }
    }
}

impl Encoder<'_> for UnitEncoder<'_> {
    type Part = EncodedUnit;

    fn encode(&self, program: &Program, units: std::ops::Range<usize>, report: &mut Report) -> EncodedUnit {
        let has_parameter_sizes =
            (program.layout.architecture, program.layout.platform) == (Architecture::X86, Platform::Windows);
        let mut out = EncodedUnit::default();
        let mut counts = report.counts;
        let mut put_function = |unit: PartialUnit, function: &mut Function| {
            let subprogram = &unit.subprograms[function.subprogram.index()];
            let mut parameter_size = 0;
            if has_parameter_sizes {
                let popped = function.ranges().iter().map(|part| program.code.popped_bytes(part)).max().unwrap_or(0);
                parameter_size =
                    if popped > 0 { popped } else { caller_popped_bytes(function, subprogram, program.types()) };
            }
            for part in function.ranges().iter() {
                out.text.word(if program.is_folded(part.start) { "FUNC m" } else { "FUNC" });
                out.text.hex(part.start.since(self.origin)).hex(part.len()).hex(parameter_size.into());
                out.text.last_name(subprogram.name.full());
                self.put_part(&mut out, function, part);
                put_rules(&mut out.stack, program, part, self.origin, parameter_size);
                out.code.push(part);
            }
            counts.functions += 1;
            counts.inline_sites += function.calls().count() as u64;
        };
        let needs = Needs { variables: has_parameter_sizes, ..Needs::BASIC };
        let Some(unit) = program.source.stream(units.start, needs, &mut put_function, report) else {
            return EncodedUnit::default();
        };
        counts.units += 1;
        report.counts = counts;
        out.files =
            ["<unknown>".into()].into_iter().chain(unit.files.iter().map(|file| (self.path_of)(&file.path))).collect();
        out.origins = unit.subprograms.iter().map(|subprogram| subprogram.name.full().into()).collect();
        out
    }

    fn size_of(unit: &EncodedUnit) -> usize {
        unit.text.len() + unit.stack.len() + size_of_val(&unit.references[..])
    }
}
