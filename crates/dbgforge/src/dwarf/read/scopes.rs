//! The blocks, inlined calls and variables inside one function.

use gimli::constants::*;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, EntryRef, Walk};
use super::lists;
use super::unit::UnitReader;
use super::variables::Frame;
use crate::model::*;

/// The variables that abstract functions and blocks declare, read once for all their instances.
#[derive(Default)]
pub struct Declarations {
    by_scope: HashMap<EntryRef, std::ops::Range<usize>>,
    /// Each scope's variables, by rising offset.
    variables: Vec<(EntryRef, Variable)>,
}

/// A scope whose entries are being read.
struct Open {
    depth: usize,
    scope: ScopeId,
    /// What its abstract origin declares, in [`Declarations::variables`].
    declared: std::ops::Range<usize>,
    /// Where its variables start among the pending ones.
    first_variable: usize,
    first_seen: usize,
}

struct ScopeReader<'r, 'a> {
    unit: &'r mut UnitReader<'a>,
    frame: &'r Frame,
    scopes: Vec<Scope>,
    open: Vec<Open>,
    /// Variables of the open scopes, each with the entry that declares it.
    pending: Vec<(EntryRef, Variable)>,
    /// Declarations that have an instance in the open scopes or in blocks inside them.
    seen: Vec<EntryRef>,
}

pub fn read<'a>(
    unit: &mut UnitReader<'a>,
    function: &Entry<'a>,
    ranges: RangeSet,
    frame: &Frame,
) -> Result<Vec<Scope>> {
    let mut reader =
        ScopeReader { unit, frame, scopes: Vec::new(), open: Vec::new(), pending: Vec::new(), seen: Vec::new() };
    reader.open(function, 0, ScopeKind::Body, ranges)?;
    let mut walk = Walk::below(function);
    // The depth of the outermost open block that has no code.
    let mut codeless = usize::MAX;
    while let Some((entry, depth)) = walk.next()? {
        reader.close_down_to(depth);
        if depth <= codeless {
            codeless = usize::MAX;
        }
        match entry.tag() {
            DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_constant => reader.variable(&entry, depth > codeless)?,
            DW_TAG_GNU_formal_parameter_pack | DW_TAG_common_block => continue,
            DW_TAG_lexical_block if !entry.has_code() => {
                codeless = codeless.min(depth);
                continue;
            }
            DW_TAG_lexical_block | DW_TAG_inlined_subroutine | DW_TAG_try_block | DW_TAG_catch_block
                if reader.nested(&entry, depth)? =>
            {
                continue;
            }
            _ => {}
        }
        walk.skip_below(&entry)?;
    }
    reader.close_down_to(0);
    Ok(reader.scopes)
}

impl<'a> ScopeReader<'_, 'a> {
    /// Opens a block or an inlined call, unless it has no code in this function.
    fn nested(&mut self, entry: &Entry<'a>, depth: usize) -> Result<bool> {
        let mut ranges = SmallVec::<[Range; 8]>::new();
        let mut listed = 0u64;
        lists::code_ranges(entry, self.unit.index.layout, |range| {
            listed = listed.wrapping_add(range.len());
            ranges.extend(self.scopes[0].ranges.within(range));
        })?;
        self.unit.outside_function +=
            u64::from(listed != ranges.iter().map(|range| range.len()).fold(0, u64::wrapping_add));
        if ranges.is_empty() {
            return Ok(false);
        }
        let kind = match entry.tag() {
            DW_TAG_inlined_subroutine => {
                let call = entry.number(Attr::CallFile).zip(entry.number(Attr::CallLine));
                let call = call.and_then(|(file, line)| {
                    self.unit.lines.files.source_line(file, line, entry.number(Attr::CallColumn).unwrap_or(0))
                });
                ScopeKind::Inlined { callee: self.unit.callee(entry)?, call }
            }
            _ => ScopeKind::Block,
        };
        self.open(entry, depth, kind, ranges.into_iter().collect())?;
        Ok(true)
    }

    fn open(&mut self, entry: &Entry<'a>, depth: usize, kind: ScopeKind, ranges: RangeSet) -> Result<()> {
        let origin = entry.reference(Attr::Origin, &self.unit.index.dwarf);
        let declared = origin.map_or(Ok(0..0), |origin| self.declared_by(origin))?;
        let parent = self.open.last().map_or(ScopeId::default(), |parent| parent.scope);
        let scope = ScopeId::new(self.scopes.len());
        self.open.push(Open {
            depth,
            scope,
            declared,
            first_variable: self.pending.len(),
            first_seen: self.seen.len(),
        });
        self.scopes.push(Scope::new(kind, parent, ranges));
        Ok(())
    }

    fn declared_by(&mut self, origin: EntryRef) -> Result<std::ops::Range<usize>> {
        let UnitReader { index, variables: reader, declarations, .. } = &mut *self.unit;
        if let Some(known) = declarations.by_scope.get(&origin) {
            return Ok(known.clone());
        }
        let start = declarations.variables.len();
        let mut children = Walk::below(&index.dwarf.entry(origin)?);
        while let Some(child) = children.next_child()? {
            if matches!(child.tag(), DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_constant) {
                declarations.variables.extend(reader.declared(&child)?.map(|variable| (child.at(), variable)));
            }
        }
        declarations.by_scope.insert(origin, start..declarations.variables.len());
        Ok(start..declarations.variables.len())
    }

    fn variable(&mut self, entry: &Entry<'a>, needs_location: bool) -> Result<()> {
        let UnitReader { index, variables: reader, declarations, report, .. } = &mut *self.unit;
        let Some(open) = self.open.last() else { return Ok(()) };
        let origin = entry.reference(Attr::Origin, &index.dwarf);
        let declared = &declarations.variables[open.declared.clone()];
        let known = origin.and_then(|origin| declared.binary_search_by_key(&origin, |pair| pair.0).ok());
        let variable = match known {
            Some(position) => Some(declared[position].1.clone()),
            None => reader.declared(entry)?,
        };
        let Some(mut variable) = variable else { return Ok(()) };
        reader.locate(&mut variable, entry, self.frame, &self.scopes[open.scope.index()].ranges, report)?;
        if !(needs_location && variable.locations.is_empty()) {
            self.seen.extend(origin);
            self.pending.push((origin.unwrap_or(entry.at()), variable));
        }
        Ok(())
    }

    #[inline]
    fn close_down_to(&mut self, depth: usize) {
        while let Some(open) = self.open.pop_if(|open| open.depth >= depth) {
            self.close(open);
        }
    }

    /// A variable that the instance lacks is still listed: else its name would find an outer one.
    fn close(&mut self, open: Open) {
        let UnitReader { variables: reader, declarations, report, .. } = &mut *self.unit;
        let seen = &mut self.seen[open.first_seen..];
        if !open.declared.is_empty() {
            seen.sort_unstable();
        }
        let missing = declarations.variables[open.declared].iter().filter(|(at, _)| seen.binary_search(at).is_err());
        self.pending.extend(missing.cloned());
        // GCC lists an inlined call's parameters backwards.
        self.pending[open.first_variable..].sort_by_key(|&(at, _)| at);
        let scope = &mut self.scopes[open.scope.index()];
        scope.variables.reserve_exact(self.pending.len() - open.first_variable);
        let mut previous = None;
        for (at, variable) in self.pending.drain(open.first_variable..) {
            // In a clone of a variadic function GCC lists a parameter twice, first with the original's register.
            if previous.replace(at) == Some(at) && variable.is_parameter {
                scope.variables.pop();
            }
            scope.variables.push(variable);
        }
        for variable in &mut scope.variables {
            reader.follow_escape(variable);
            report.location_bytes_read +=
                variable.locations.iter().map(|&(range, _)| scope.ranges.bytes_within(range)).sum::<u64>();
        }
        if scope.kind != ScopeKind::Block {
            self.seen.truncate(open.first_seen);
        }
    }
}
