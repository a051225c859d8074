//! A function's procedures, with their blocks and inline sites.
//!
//! Each contiguous part of a function is a procedure of its own. Inline sites are children of the
//! procedure or site that calls them, never of a block, so a block can be repeated for each of its
//! ranges without repeating them.

use super::lines::{self, MAX_ANNOTATION_BYTES, MAX_LINE};
use super::locals::write_variables;
use super::module::ModuleWriter;
use super::shadowing::hides_another;
use crate::codeview::constants::*;
use crate::codeview::record::{MAX_LENGTH, MAX_NAME_LENGTH, PutField, put_symbol};
use crate::model::{
    FileId, Function, Position, Range, ScopeId, ScopeKind, SourceLine, Subprogram, clipped, make_disjoint, overlapping,
};
use crate::support::bytes::{Put, set_u32};
use crate::{Item, Omission, Report};

const BODY: ScopeId = ScopeId::new(0);

/// The ranges of the scopes directly inside a scope: sorted and disjoint.
#[derive(Default, Clone)]
struct Children {
    blocks: Vec<(Range, ScopeId)>,
    calls: Vec<(Range, ScopeId)>,
}

impl Children {
    fn both(&mut self) -> [&mut Vec<(Range, ScopeId)>; 2] {
        [&mut self.blocks, &mut self.calls]
    }
}

enum Step {
    /// Writes the part of a scope that lies in a range.
    Open {
        scope: ScopeId,
        window: Range,
        parent: usize,
    },
    Close {
        opened_at: usize,
        kind: u16,
    },
}

/// Memory that serves each function of a module in turn.
#[derive(Default)]
pub struct Buffers {
    children: Vec<Children>,
    steps: Vec<Step>,
    lines: Vec<(Range, SourceLine)>,
    annotations: Vec<u8>,
    sites: Vec<(ScopeId, Range)>,
}

struct FunctionWriter<'w, 'a> {
    writer: &'w mut ModuleWriter<'a>,
    function: &'w Function,
    subprograms: &'w [Subprogram],
    children: Vec<Children>,
    /// The range of the procedure that is being written.
    part: Range,
    steps: Vec<Step>,
    lines: Vec<(Range, SourceLine)>,
    annotations: Vec<u8>,
    sites: Vec<(ScopeId, Range)>,
}

pub fn write_function(writer: &mut ModuleWriter, function: &Function, subprograms: &[Subprogram]) {
    let Buffers { mut children, steps, lines, annotations, sites } = std::mem::take(&mut writer.scratch.buffers);
    let report = &mut writer.report;
    report.counts.functions += 1;
    report.counts.inline_sites += function.calls().count() as u64;
    find_children(function, &mut children, report);
    let part = Range::default();
    let mut out = FunctionWriter { writer, function, subprograms, children, part, steps, lines, annotations, sites };
    function.ranges().iter().for_each(|part| out.write_part(part));
    let FunctionWriter { children, steps, lines, annotations, sites, .. } = out;
    writer.scratch.buffers = Buffers { children, steps, lines, annotations, sites };
}

fn find_children(function: &Function, children: &mut Vec<Children>, report: &mut Report) {
    let scopes = &function.scopes;
    let is_empty_block =
        |id: ScopeId| scopes[id.index()].kind == ScopeKind::Block && scopes[id.index()].variables.is_empty();
    children.resize(children.len().max(scopes.len()), Children::default());
    let children = &mut children[..scopes.len()];
    children.iter_mut().flat_map(Children::both).for_each(Vec::clear);
    // For each scope, the nearest one that is written and the nearest that is a frame; itself included.
    let mut nearest = vec![(BODY, BODY); scopes.len()];
    for (index, scope) in scopes.iter().enumerate().skip(1) {
        let id = ScopeId::new(index);
        let (written, frame) = nearest[scope.parent.index()];
        let ranges = scope.ranges.iter().map(|range| (range, id));
        nearest[index] = match scope.kind {
            _ if is_empty_block(id) => (written, frame),
            ScopeKind::Block => {
                children[written.index()].blocks.extend(ranges);
                (id, frame)
            }
            _ => {
                children[frame.index()].calls.extend(ranges);
                (id, id)
            }
        };
    }
    for siblings in children.iter_mut().flat_map(Children::both).filter(|siblings| siblings.len() > 1) {
        siblings.sort_by_key(|(range, _)| range.start);
        let mut taken = Position(0);
        for &(range, scope) in siblings.iter() {
            let contested = range.intersect(Range::new(range.start, taken));
            contested.into_iter().for_each(|contested| report_contested(function, scope, contested, report));
            taken = taken.max(range.end);
        }
        make_disjoint(siblings);
    }
}

fn report_contested(function: &Function, scope: ScopeId, code: Range, report: &mut Report) {
    report.omit(Omission::OverlappingScope);
    if report.ledger.is_none() {
        return;
    }
    if function.scopes[scope.index()].kind != ScopeKind::Block {
        return [Item::InlineSite, Item::Line].into_iter().for_each(|item| report.note(item, "", code));
    }
    for variable in function.scopes[scope.index()..]
        .iter()
        .filter(|inner| inner.ranges.meets(code))
        .flat_map(|inner| &inner.variables)
    {
        [Item::Variable, Item::Location].into_iter().for_each(|item| report.note(item, &variable.name, code));
    }
}

impl FunctionWriter<'_, '_> {
    fn write_part(&mut self, part: Range) {
        self.part = part;
        self.collect_lines(BODY, part);
        let has_calls = !overlapping(&self.children[BODY.index()].calls, part, |call| call.0).is_empty();
        self.fill_gaps(BODY, part, has_calls);
        let next_part = self.function.ranges().within(Range::new(part.end, Range::ALL.end)).next();
        let behind = Range::new(part.end, next_part.map_or(Range::ALL.end, |next| next.start));
        let mut end = part.end;
        for &(row, line) in overlapping(&self.function.lines, behind, |row| row.0) {
            let Some(row) = row.intersect(behind).filter(|row| row.start == end && line.line <= MAX_LINE) else {
                break;
            };
            lines::extend(&mut self.lines, row, line);
            end = row.end;
        }
        self.writer.out.code.push(Range::new(part.start, end));
        lines::write_table(self.writer, Range::new(part.start, end), &self.lines);
        let procedure = self.put_procedure();
        self.enter(BODY, part, procedure, S_END);
        while let Some(step) = self.steps.pop() {
            match step {
                Step::Open { scope, window, parent } => self.open(scope, window, parent),
                Step::Close { opened_at, kind } => {
                    let end = put_symbol(&mut self.writer.out.symbols, kind, |out| out);
                    set_u32(&mut self.writer.out.symbols, opened_at + 8, end as u32);
                }
            }
        }
    }

    fn put_procedure(&mut self) -> usize {
        const OPTIMIZED_DEBUG_INFORMATION: u8 = 0x80;
        const BASES_ARE_STACK_POINTER: u32 = 1 << 14 | 1 << 16;
        let function = self.function;
        let part = self.part;
        let writer = &mut *self.writer;
        let subprogram = &self.subprograms[function.subprogram.index()];
        let name = writer.context.spelling.qualified(&subprogram.name);
        let signature = writer.signature_of(subprogram);
        let address = writer.context.address(part.start);
        let length = part.len() as u32;
        let prologue =
            if part.contains(function.prologue_end) { function.prologue_end.since(part.start) as u32 } else { 0 };
        let is_entry = part.contains(function.entry);
        let (kind, reference) = match subprogram.is_external && is_entry {
            true => (S_GPROC32, S_PROCREF),
            false => (S_LPROC32, S_LPROCREF),
        };
        // Under the function's own name, a cold part would make `bp` find it ambiguous.
        let name = if is_entry { name } else { format!("{name}$cold").into() };
        writer.report.omit_many(Omission::LongName, (name.len() > MAX_NAME_LENGTH).into());
        let offset = put_symbol(&mut writer.out.symbols, kind, |out| {
            out.u32(0).u32(0).u32(0).u32(length).u32(prologue).u32(length - 1).u32(signature);
            address.put(out).u8(OPTIMIZED_DEBUG_INFORMATION).name(&name)
        });
        if writer.context.is_object() {
            let id = writer.function_id(subprogram, (!is_entry).then_some(&name));
            writer.out.refer(offset + 28, id);
        } else {
            put_symbol(&mut writer.out.globals, reference, |out| out.u32(0).u32(offset as u32).u16(0).name(&name));
        }
        put_symbol(&mut writer.out.symbols, S_FRAMEPROC, |out| out.bytes(&[0; 22]).u32(BASES_ARE_STACK_POINTER));
        offset
    }

    fn open(&mut self, scope: ScopeId, window: Range, parent: usize) {
        let ScopeKind::Inlined { callee, .. } = self.function.scopes[scope.index()].kind else {
            let block = put_block(self.writer, window, parent);
            return self.enter(scope, window, block, S_END);
        };
        self.collect_lines(scope, window);
        let subprogram = &self.subprograms[callee.index()];
        self.fill_gaps(scope, window, true);
        let Some(&(_, some_line)) = self.lines.first() else {
            return self.writer.report.omit_from(Omission::SiteWithoutLine, Item::InlineSite, "", window);
        };
        // A site that is too long for a record goes on as another.
        let mut window = window;
        if let Some((rest, _)) = self.lines.get(MAX_LENGTH / MAX_ANNOTATION_BYTES - 1) {
            self.steps.push(Step::Open { scope, window: Range::new(rest.start, window.end), parent });
            window.end = rest.start;
            self.lines.truncate(MAX_LENGTH / MAX_ANNOTATION_BYTES - 1);
        }
        let inlinee = self.writer.inlinee(callee, subprogram, some_line);
        self.annotations.clear();
        lines::put_annotations(self.writer, &self.lines, self.part.start, inlinee, &mut self.annotations);
        let site = put_symbol(&mut self.writer.out.symbols, S_INLINESITE, |out| {
            out.u32(parent as u32).u32(0).u32(0).bytes(&self.annotations)
        });
        self.writer.out.refer(site + 12, inlinee.item);
        self.enter(scope, window, site, S_INLINESITE_END);
    }

    /// Writes a scope's variables, and schedules its blocks, its inline sites and its end.
    fn enter(&mut self, scope: ScopeId, window: Range, opened_at: usize, end_kind: u16) {
        // A caller's variables are looked up at the return address, which may lie just past a site.
        let located = if end_kind == S_INLINESITE_END {
            Range::new(window.start, window.end.plus(1).min(self.part.end))
        } else {
            window
        };
        write_variables(self.writer, self.function, scope, located);
        self.steps.push(Step::Close { opened_at, kind: end_kind });
        let children = &self.children[scope.index()];
        if children.calls.is_empty() && children.blocks.is_empty() {
            return;
        }
        let step = |scope, first: Range, last: Range| {
            Range::new(first.start, last.end).intersect(window).map(|window| Step::Open {
                scope,
                window,
                parent: opened_at,
            })
        };
        self.sites.clear();
        self.sites
            .extend(overlapping(&children.calls, window, |call| call.0).iter().map(|&(range, call)| (call, range)));
        self.sites.sort_unstable();
        let sites = self.sites.chunk_by(|a, b| a.0 == b.0).rev();
        self.steps.extend(sites.filter_map(|run| step(run[0].0, run[0].1, run[run.len() - 1].1)));
        // A block has one range, and only the first block that matches is shown: its ranges are
        // joined only while no sibling lies between them, and no outer variable would be hidden there.
        let joins = |a: &(Range, ScopeId), b: &(Range, ScopeId)| {
            a.1 == b.1 && !hides_another(self.writer, self.function, a.1, None)
        };
        let blocks = overlapping(&children.blocks, window, |block| block.0).chunk_by(joins).rev();
        self.steps.extend(blocks.filter_map(|run| step(run[0].1, run[0].0, run[run.len() - 1].0)));
    }

    /// The lines of a frame's code in `window`. Code that is inlined into it has the call's line.
    fn collect_lines(&mut self, frame: ScopeId, window: Range) {
        let function = self.function;
        let lines = &mut self.lines;
        lines.clear();
        let mut add = |range: Range, line: SourceLine| {
            if line.line <= MAX_LINE {
                lines::extend(lines, range, line);
            }
        };
        for range in function.scopes[frame.index()].ranges.within(window) {
            let calls = overlapping(&self.children[frame.index()].calls, range, |call| call.0);
            let calls = calls.iter().filter_map(|&(inlined, call)| match function.scopes[call.index()].kind {
                ScopeKind::Inlined { call, .. } => Some((inlined.intersect(range)?, call)),
                _ => None,
            });
            let mut start = range.start;
            for (inlined, call) in calls.chain([(Range::new(range.end, range.end), None)]) {
                let own = Range::new(std::mem::replace(&mut start, inlined.end), inlined.start);
                if !own.is_empty() {
                    clipped(&function.lines, own).for_each(|(row, &line)| add(row, line));
                }
                call.into_iter().for_each(|line| add(inlined, line));
            }
        }
    }

    /// Gives line 0 to a frame's code that has none: a site exists only where it and its caller have rows.
    /// A frame without any line gets such rows only if it `needs_rows`.
    fn fill_gaps(&mut self, frame: ScopeId, window: Range, needs_rows: bool) {
        let ranges = &self.function.scopes[frame.index()].ranges;
        if self.lines.iter().map(|(range, _)| range.len()).sum::<u64>() == ranges.bytes_within(window) {
            return;
        }
        let known = std::mem::take(&mut self.lines);
        let mut file = match known.first() {
            Some((_, line)) => line.file,
            None if needs_rows && !self.writer.file_offsets.is_empty() => self.declared_file(frame),
            None => return,
        };
        for range in ranges.within(window) {
            let mut start = range.start;
            for &(row, line) in overlapping(&known, range, |row| row.0) {
                lines::extend_without_line(&mut self.lines, Range::new(start, row.start), file);
                lines::extend(&mut self.lines, row, line);
                start = row.end;
                file = line.file;
            }
            lines::extend_without_line(&mut self.lines, Range::new(start, range.end), file);
        }
    }

    /// The file of a frame's function, or else the unit's first.
    fn declared_file(&self, frame: ScopeId) -> FileId {
        let owner = match self.function.scopes[frame.index()].kind {
            ScopeKind::Inlined { callee, .. } => callee,
            _ => self.function.subprogram,
        };
        self.subprograms[owner.index()].declared_at.map_or(FileId::default(), |at| at.file)
    }
}

fn put_block(writer: &mut ModuleWriter, range: Range, parent: usize) -> usize {
    let address = writer.context.address(range.start);
    put_symbol(&mut writer.out.symbols, S_BLOCK32, |out| {
        address.put(out.u32(parent as u32).u32(0).u32(range.len() as u32)).u8(0)
    })
}
