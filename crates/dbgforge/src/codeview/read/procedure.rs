//! A procedure's scopes, and the innermost lines that they give.

use super::locals::Local;
use crate::model::*;

pub struct Procedure<'a> {
    pub function: Function,
    /// Of the part that is being read: the main one, or some separated code.
    pub range: Range,
    pub locals: Vec<Local<'a>>,
    /// `CV_PROCFLAGS.CV_PFLAG_OPTDBGINFO`.
    pub has_def_ranges: bool,
    /// The flags of its frame record.
    pub frame_flags: Option<u32>,
    /// For each scope that is a frame, the lines of its code; inlined code has the call's.
    lines: Vec<Vec<(Range, SourceLine)>>,
    /// For each scope, the body or inlined call that it lies in or is.
    frames: Vec<ScopeId>,
}

fn rows_in(lines: &[(Range, SourceLine)], window: Range) -> impl Iterator<Item = (Range, SourceLine)> {
    clipped(lines, window).map(|(row, &line)| (row, line))
}

impl Procedure<'_> {
    pub fn new(subprogram: SubprogramId, range: Range, module_lines: &[(Range, SourceLine)]) -> Self {
        let function = Function::bare(subprogram, range);
        let lines = vec![rows_in(module_lines, range).collect()];
        Self {
            function,
            range,
            locals: Vec::new(),
            has_def_ranges: false,
            frame_flags: None,
            lines,
            frames: vec![ScopeId::default()],
        }
    }

    /// Goes on with code that lies apart, as that of rare paths does after a profile.
    pub fn add_part(&mut self, range: Range, module_lines: &[(Range, SourceLine)]) {
        self.range = range;
        let body = &mut self.function.scopes[0];
        body.ranges = body.ranges.iter().chain([range]).collect();
        self.lines[0].extend(rows_in(module_lines, range));
        make_disjoint(&mut self.lines[0]);
    }

    pub fn add_block(&mut self, parent: ScopeId, range: Option<Range>) -> ScopeId {
        self.lines.push(Vec::new());
        self.frames.push(self.frames[parent.index()]);
        self.add(ScopeKind::Block, parent, range.into_iter())
    }

    pub fn add_site(&mut self, parent: ScopeId, callee: SubprogramId, rows: &[(Range, Option<SourceLine>)]) -> ScopeId {
        let caller = &self.lines[self.frames[parent.index()].index()];
        let call = rows.first().and_then(|row| rows_in(caller, Range::byte(row.0.start)).next()).map(|row| row.1);
        self.lines.push(rows.iter().filter_map(|&(range, line)| Some((range, line?))).collect());
        self.frames.push(ScopeId::new(self.frames.len()));
        self.add(ScopeKind::Inlined { callee, call }, parent, rows.iter().map(|row| row.0))
    }

    fn add(&mut self, kind: ScopeKind, parent: ScopeId, ranges: impl Iterator<Item = Range>) -> ScopeId {
        let ranges = ranges.filter_map(|range| range.intersect(self.range)).collect();
        self.function.scopes.push(Scope::new(kind, parent, ranges));
        ScopeId::new(self.function.scopes.len() - 1)
    }

    /// Whether two blocks of one scope share code.
    pub fn has_overlapping_blocks(&self) -> bool {
        let blocks = self.function.scopes.iter().filter(|scope| scope.kind == ScopeKind::Block);
        let mut blocks: Vec<_> = blocks.map(|block| (block.parent, block.ranges.hull())).collect();
        blocks.sort_unstable();
        blocks.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1.intersect(pair[1].1).is_some())
    }

    /// Also says whether a scope reached past its parent.
    pub fn finish(mut self) -> (Function, bool) {
        let scopes = &mut self.function.scopes;
        let mut has_grown = false;
        let mut inlined = vec![Vec::new(); scopes.len()];
        grow_around_children(scopes, |_, _| has_grown = true);
        for scope in scopes.iter().filter(|scope| matches!(scope.kind, ScopeKind::Inlined { .. })) {
            inlined[self.frames[scope.parent.index()].index()].extend(scope.ranges.iter());
        }
        let lines = &mut self.function.lines;
        for ((scope, rows), inlined) in
            scopes.iter().zip(&self.lines).zip(inlined).filter(|((_, rows), _)| !rows.is_empty())
        {
            lines.extend(scope.ranges.without(&inlined.into_iter().collect()).flat_map(|own| rows_in(rows, own)));
        }
        make_disjoint(lines);
        join_equal_neighbours(lines);
        lines.shrink_to_fit();
        scopes.shrink_to_fit();
        for scope in scopes {
            scope.variables.shrink_to_fit();
            scope.variables.iter_mut().for_each(|variable| variable.locations.shrink_to_fit());
        }
        (self.function, has_grown)
    }
}
