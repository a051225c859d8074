//! The blocks, inlined calls and variables inside one function.

use gimli::constants::*;
use hashbrown::HashMap;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, EntryRef, Walk};
use super::frame::Frame;
use super::lists;
use super::unit::UnitReader;
use crate::model::*;

/// What an abstract function or block says, read once for all its instances.
#[derive(Clone, Default)]
struct Origin {
    /// In [`Scratch::declared`].
    declared: std::ops::Range<u32>,
    callee: Option<SubprogramId>,
}

/// A scope whose entries are being read. Its variables start as those that its origin declares.
struct Open {
    depth: usize,
    scope: ScopeId,
    declared: std::ops::Range<u32>,
    /// Where its part of each stack in [`Scratch`] starts.
    first_instance: usize,
    first_pending: usize,
    first_seen: usize,
}

/// What serves each function of a unit in turn.
#[derive(Default)]
pub struct Scratch {
    origins: HashMap<EntryRef, Origin>,
    /// Each origin's variables, by rising offset.
    declared: Vec<(EntryRef, Variable)>,
    open: Vec<Open>,
    /// For each declared variable of the open scopes, whether it has an instance there.
    has_instance: Vec<bool>,
    /// The other variables of the open scopes, each with the entry that declares it.
    pending: Vec<(EntryRef, Variable)>,
    /// Declarations that have an instance among those, or in a block inside the open scopes.
    seen: Vec<EntryRef>,
    ranges: Vec<Range>,
}

struct ScopeReader<'r, 'a> {
    unit: &'r mut UnitReader<'a>,
    scratch: &'r mut Scratch,
    frame: &'r Frame,
    scopes: Vec<Scope>,
}

pub fn read<'a>(
    unit: &mut UnitReader<'a>,
    scratch: &mut Scratch,
    function: &Entry<'a>,
    ranges: RangeSet,
    frame: &Frame,
) -> Result<Vec<Scope>> {
    const BYTES_PER_SCOPE: u32 = 96;
    let extent = unit.index.outlines[function.unit.index as usize].scope_at(function.offset);
    let likely = extent.map_or(0, |scope| (scope.end - scope.start) / BYTES_PER_SCOPE).min(1 << 12);
    let mut reader = ScopeReader { unit, scratch, frame, scopes: Vec::with_capacity(likely as usize + 1) };
    let declared = reader.origin(function, false)?.declared;
    reader.open(declared, 0, ScopeKind::Body, ranges);
    let mut walk = Walk::below(function);
    // The depth of the outermost open block that has no code.
    let mut codeless = usize::MAX;
    while let Some((entry, depth)) = walk.next()? {
        reader.close_down_to(depth);
        if depth <= codeless {
            codeless = usize::MAX;
        }
        match entry.tag() {
            DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_constant if reader.unit.needs.variables => {
                reader.variable(&entry, depth > codeless)?
            }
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
        let ranges = &mut self.scratch.ranges;
        let body = &self.scopes[0].ranges;
        let mut is_outside = false;
        ranges.clear();
        lists::code_ranges(entry, self.unit.index.layout, |range| match body.covers(range) {
            true => ranges.push(range),
            false => {
                ranges.extend(body.within(range));
                is_outside = true;
            }
        })?;
        self.unit.outside_function += u64::from(is_outside);
        if ranges.is_empty() {
            return Ok(false);
        }
        let ranges = RangeSet::from(&ranges[..]);
        let is_call = entry.tag() == DW_TAG_inlined_subroutine;
        let call = is_call.then(|| {
            let file = entry.number(Attr::CallFile)?;
            let line = entry.number(Attr::CallLine)?;
            let files = &mut self.unit.lines.files;
            files.source_line(
                file,
                line,
                if files.has_columns { entry.number(Attr::CallColumn).unwrap_or(0) } else { 0 },
            )
        });
        let Origin { declared, callee } = self.origin(entry, is_call)?;
        let kind = callee.zip(call).map_or(ScopeKind::Block, |(callee, call)| ScopeKind::Inlined { callee, call });
        self.open(declared, depth, kind, ranges);
        Ok(true)
    }

    #[inline]
    fn open(&mut self, declared: std::ops::Range<u32>, depth: usize, kind: ScopeKind, ranges: RangeSet) {
        let Scratch { open, has_instance, pending, seen, declared: all, .. } = &mut *self.scratch;
        let parent = open.last().map_or(ScopeId::default(), |parent| parent.scope);
        let variables = &all[declared.start as usize..declared.end as usize];
        open.push(Open {
            depth,
            scope: ScopeId::new(self.scopes.len()),
            declared,
            first_instance: has_instance.len(),
            first_pending: pending.len(),
            first_seen: seen.len(),
        });
        has_instance.resize(has_instance.len() + variables.len(), false);
        let variables = variables.iter().map(|(_, variable)| variable.clone()).collect();
        self.scopes.push(Scope { kind, parent, ranges, variables });
    }

    #[inline]
    fn origin(&mut self, instance: &Entry<'a>, needs_callee: bool) -> Result<Origin> {
        let at = instance.reference(Attr::Origin, &self.unit.index.dwarf);
        match at.and_then(|at| self.scratch.origins.get(&at)) {
            Some(known) if known.callee.is_some() || !needs_callee => Ok(known.clone()),
            known => self.read_origin(instance, at, known.map(|known| known.declared.clone()), needs_callee),
        }
    }

    fn read_origin(
        &mut self,
        instance: &Entry<'a>,
        at: Option<EntryRef>,
        declared: Option<std::ops::Range<u32>>,
        needs_callee: bool,
    ) -> Result<Origin> {
        let entry = at.map_or(Ok(*instance), |at| self.unit.index.dwarf.entry(at))?;
        let callee = needs_callee.then(|| self.unit.subprogram(&entry)).transpose()?;
        let Some(at) = at else { return Ok(Origin { declared: 0..0, callee }) };
        let origin = Origin { declared: declared.map_or_else(|| self.declared_by(&entry), Ok)?, callee };
        self.scratch.origins.insert(at, origin.clone());
        Ok(origin)
    }

    fn declared_by(&mut self, origin: &Entry<'a>) -> Result<std::ops::Range<u32>> {
        let declared = &mut self.scratch.declared;
        let mut children = Walk::below(origin);
        let start = declared.len() as u32;
        while self.unit.needs.variables
            && let Some(child) = children.next_child()?
        {
            if matches!(child.tag(), DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_constant) {
                let variable = self.unit.variables.declared(&child, &mut self.unit.report)?;
                declared.extend(variable.map(|variable| (child.at(), variable)));
            }
        }
        Ok(start..declared.len() as u32)
    }

    fn variable(&mut self, entry: &Entry<'a>, needs_location: bool) -> Result<()> {
        let UnitReader { index, variables: reader, report, .. } = &mut *self.unit;
        let Scratch { open, declared, has_instance, pending, seen, .. } = &mut *self.scratch;
        let Some(open) = open.last() else { return Ok(()) };
        let origin = entry.reference(Attr::Origin, &index.dwarf);
        let scope = &mut self.scopes[open.scope.index()];
        let declared = &declared[open.declared.start as usize..open.declared.end as usize];
        let known = origin.and_then(|origin| declared.binary_search_by_key(&origin, |pair| pair.0).ok());
        if let Some(slot) = known.filter(|slot| !needs_location && !has_instance[open.first_instance + slot]) {
            has_instance[open.first_instance + slot] = true;
            if scope.kind == ScopeKind::Block {
                seen.extend(origin);
            }
            return reader.locate(&mut scope.variables[slot], entry, self.frame, &scope.ranges, report);
        }
        let variable = match known {
            Some(slot) => Some(declared[slot].1.clone()),
            None => reader.declared(entry, report)?,
        };
        let Some(mut variable) = variable else { return Ok(()) };
        reader.locate(&mut variable, entry, self.frame, &scope.ranges, report)?;
        if !(needs_location && variable.locations.is_empty()) {
            seen.extend(origin);
            pending.push((origin.unwrap_or(entry.at()), variable));
        }
        Ok(())
    }

    #[inline]
    fn close_down_to(&mut self, depth: usize) {
        while let Some(open) = self.scratch.open.pop_if(|open| open.depth >= depth) {
            self.close(&open);
        }
    }

    fn close(&mut self, open: &Open) {
        let scratch = &mut *self.scratch;
        let scope = &mut self.scopes[open.scope.index()];
        if scratch.pending.len() > open.first_pending || scratch.seen.len() > open.first_seen {
            scratch.add_pending(open, &mut scope.variables);
        }
        for variable in &mut scope.variables {
            self.unit.variables.follow_escape(variable);
            self.unit.report.counts.location_bytes_read +=
                variable.locations.iter().map(|&(range, _)| scope.ranges.bytes_within(range)).sum::<u64>();
        }
        scratch.has_instance.truncate(open.first_instance);
        if scope.kind != ScopeKind::Block {
            scratch.seen.truncate(open.first_seen);
        }
    }
}

impl Scratch {
    /// A damaged unit may have left scopes open.
    pub fn start_unit(&mut self) {
        // Clearing a table takes as long as it is large, which many small units must not pay for.
        if self.origins.capacity() > 16 * self.origins.len() {
            self.origins = HashMap::new();
        }
        self.origins.clear();
        self.declared.clear();
        self.open.clear();
        self.has_instance.clear();
        self.pending.clear();
        self.seen.clear();
    }

    /// A declared variable that has no instance anywhere stays listed: else its name would find an outer one.
    fn add_pending(&mut self, open: &Open, variables: &mut Vec<Variable>) {
        let seen = &mut self.seen[open.first_seen..];
        if !open.declared.is_empty() {
            seen.sort_unstable();
        }
        let entries = self.declared[open.declared.start as usize..].iter().map(|pair| pair.0);
        let declared = entries.zip(variables.drain(..)).zip(&self.has_instance[open.first_instance..]);
        let kept = declared.filter(|((at, _), has_instance)| **has_instance || seen.binary_search(at).is_err());
        self.pending.splice(open.first_pending..open.first_pending, kept.map(|(pair, _)| pair));
        // GCC lists an inlined call's parameters backwards.
        self.pending[open.first_pending..].sort_by_key(|&(at, _)| at);
        variables.reserve_exact(self.pending.len() - open.first_pending);
        let mut previous = None;
        for (at, variable) in self.pending.drain(open.first_pending..) {
            // In a clone of a variadic function GCC lists a parameter twice, first with the original's register.
            if previous.replace(at) == Some(at) && variable.is_parameter {
                variables.pop();
            }
            variables.push(variable);
        }
    }
}
