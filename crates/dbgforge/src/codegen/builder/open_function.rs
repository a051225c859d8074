//! The function that the builder is describing. Its offsets number the bytes of its parts as if they lay end to end.

use std::ops::Range as Offsets;

use smallvec::SmallVec;

use crate::model::*;

pub(super) struct OpenFunction {
    pub function: Function,
    pub size: u32,
    /// Each with the offset of its first byte.
    pub parts: SmallVec<[(u32, Range); 1]>,
    pub scope: ScopeId,
    pub depth: usize,
    /// The index of its convention, and for how long the arguments stay.
    pub convention: Option<(usize, u32)>,
    pub result_pointer: Option<usize>,
}

impl OpenFunction {
    pub fn new(subprogram: SubprogramId, code: Range) -> Self {
        Self {
            function: Function::bare(subprogram, code),
            size: code.len() as u32,
            parts: [(0, code)].into(),
            scope: ScopeId::default(),
            depth: 0,
            convention: None,
            result_pointer: None,
        }
    }

    pub fn add_part(&mut self, code: Range) -> Result<(), String> {
        let ranges = &mut self.function.scopes[0].ranges;
        if ranges.meets(code) || self.function.steps.is_some() || self.parts.len() == MAX_PARTS {
            return Err(format!("a part overlaps another, follows the steps, or is one of more than {MAX_PARTS}"));
        }
        *ranges = ranges.iter().chain([code]).collect();
        self.parts.extend((!code.is_empty()).then_some((self.size, code)));
        self.size = self.size.checked_add(code.len() as u32).ok_or("its parts have more than 4 GiB")?;
        Ok(())
    }

    fn outside(&self, offsets: &Offsets<u32>) -> String {
        format!("the range {offsets:?} is not inside the function's {} bytes", self.size)
    }

    /// The code of some offsets, part by part.
    #[inline]
    pub fn code(&self, offsets: &Offsets<u32>) -> Result<impl Iterator<Item = Range> + use<'_>, String> {
        let Offsets { start, end } = *offsets;
        if start > end || end > self.size {
            return Err(self.outside(offsets));
        }
        let first = self.parts.partition_point(|part| part.0 <= start) - 1;
        let meeting = self.parts[first..].iter().take_while(move |part| part.0 < end && start < end);
        Ok(meeting.map(move |&(offset, part)| {
            let at = |own: u32| part.start.plus(own.saturating_sub(offset).into()).min(part.end);
            Range::new(at(start), at(end))
        }))
    }

    /// The position of the byte with an offset. That after the last byte ends the last part.
    pub fn start_at(&self, offset: u32) -> Position {
        let (first, part) = self.parts[self.parts.partition_point(|part| part.0 <= offset) - 1];
        part.start.plus((offset - first).into())
    }

    /// The position at which the bytes before an offset end.
    pub fn end_at(&self, offset: u32) -> Position {
        offset.checked_sub(1).map_or(self.function.entry, |last| self.start_at(last).plus(1))
    }

    pub fn begin_scope(&mut self, kind: ScopeKind, ranges: &[Offsets<u32>]) -> Result<(), String> {
        let mut code = SmallVec::<[Range; 2]>::new();
        let outcome = ranges.iter().try_for_each(|range| self.code(range).map(|parts| code.extend(parts)));
        let parent = self.scope;
        let scopes = &mut self.function.scopes;
        self.scope = ScopeId::new(scopes.len());
        self.depth += 1;
        scopes.push(Scope::new(kind, parent, RangeSet::default()));
        outcome?;
        let ranges = RangeSet::from(&code[..]);
        if ranges.without(&scopes[parent.index()].ranges).next().is_some() {
            return Err(STICKS_OUT.to_owned());
        }
        scopes[self.scope.index()].ranges = ranges;
        if self.depth > MAX_SCOPE_DEPTH {
            Err(format!("its scopes nest more than {MAX_SCOPE_DEPTH} deep"))
        } else {
            Ok(())
        }
    }

    /// Of rows at one offset, the last holds.
    fn set_lines(&mut self, rows: &mut [(u32, SourceLine)]) -> Result<(), String> {
        rows.sort_by_key(|row| row.0);
        let ends = rows.iter().skip(1).map(|next| next.0).chain([self.size]);
        let mut lines = Vec::with_capacity(rows.len());
        for (&(start, at), end) in rows.iter().zip(ends).filter(|&(row, end)| row.1.line != 0 && row.0 != end) {
            let code = self
                .code(&(start..end))
                .map_err(|_| format!("line {} is not inside its {} bytes", at.line, self.size))?;
            code.for_each(|range| lines.push((range, at)));
        }
        if self.parts.len() > 1 {
            lines.sort_by_key(|row| row.0);
        }
        join_equal_neighbours(&mut lines);
        self.function.lines = lines;
        Ok(())
    }

    pub fn finish(&mut self, rows: &mut [(u32, SourceLine)]) -> Result<(), String> {
        self.set_lines(rows)?;
        let Function { scopes, statements, frame, steps, .. } = &mut self.function;
        statements.sort_by_key(|statement| statement.0);
        if steps.is_none() {
            frame.sort_by_key(|rule| rule.range);
            if !frame.is_sorted_by(|a, b| a.range.end <= b.range.start) {
                return Err("two of its frame rules overlap".to_owned());
            }
        }
        for Variable { name, locations, .. } in scopes.iter_mut().flat_map(|scope| &mut scope.variables) {
            locations.sort_by_key(|entry| entry.0);
            if !locations.is_sorted_by(|a, b| a.0.end <= b.0.start) {
                return Err(format!("variable {name}: two of its locations overlap"));
            }
        }
        let mut siblings: Vec<_> =
            scopes.iter().skip(1).flat_map(|scope| scope.ranges.iter().map(|range| (scope.parent, range))).collect();
        siblings.sort_unstable();
        match siblings.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1.end > pair[1].1.start) {
            Some(pair) => {
                let shared = pair[1].1.start;
                let part = self.parts.iter().find(|part| part.1.contains(shared));
                let offset = part.map_or(0, |part| u64::from(part.0) + shared.since(part.1.start));
                Err(format!("two scopes have the code at {offset}, and neither is in the other"))
            }
            None if self.depth > 0 => Err("a scope is not ended".to_owned()),
            None => Ok(()),
        }
    }
}

/// Keeps the work linear. Compilers make two or three.
const MAX_PARTS: usize = 1024;
