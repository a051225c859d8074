//! Rewrites a function into what Microsoft's debuggers read correctly.

use super::Context;
use super::constants::Constants;
use super::hoist::hoist_from_inlined_blocks;
use crate::model::{
    Function, Language, Location, PointerKind, Position, Range, RangeSet, Scope, ScopeKind, Type, TypeTable, Variable,
    join_equal_neighbours, make_disjoint,
};
use crate::target::Architecture;
use crate::unwind::{Calls, EntryValues};
use crate::{Item, Omission, Report};

pub fn adapt(
    function: &mut Function,
    language: Language,
    context: &Context,
    constants: &mut Constants,
    report: &mut Report,
) {
    let code = context.code;
    let keeps_registers = context.keeps_registers && language != Language::Go;
    let original = report.ledger.is_some().then(|| function.scopes.clone());
    let ranges = function.ranges().clone();
    let mut scopes = std::mem::take(&mut function.scopes);
    let entry_values = EntryValues::new(code, function.entry, &ranges);
    let mut calls = Calls::new(code, &ranges, &function.lines, &function.frame);
    for scope in &mut scopes {
        for variable in scope.variables.iter_mut().filter(|variable| !variable.locations.is_empty()) {
            let mut hazards = Hazards::of(variable, language, code.architecture);
            if hazards.has_computed && show_referent(variable, context.types) {
                hazards = Hazards::of(variable, language, code.architecture);
            }
            if hazards.has_entry_value || hazards.is_lost_in_calls {
                entry_values.resolve(variable);
            }
            join_equal_neighbours(&mut variable.locations);
            if language != Language::Go {
                settle_changes(variable, &mut calls);
            }
            if hazards.is_lost_in_calls {
                end_at_calls(variable, language, code.architecture, &mut calls);
            }
            if hazards.is_in_scratch_register {
                hide_scratch_registers_in_callers(variable, scope.ranges.hull(), code.architecture, &mut calls);
            }
            if hazards.has_constant {
                constants.place_at_returns(variable, &mut calls, context);
            }
            report.omit_many(Omission::StaleLocation, (located_bytes(variable) < hazards.located_bytes).into());
        }
    }
    original.iter().for_each(|original| note_shortened(original, &scopes, report));
    for (scope, returns) in last_calls(&scopes, &mut calls) {
        cover_last_calls(&mut scopes[scope], &returns, keeps_registers, code.architecture);
        // There the block's variables rightly stand before the outer ones of their names.
        returns.into_iter().for_each(|position| report.note(Item::Location, "", Range::byte(position)));
    }
    hoist_from_inlined_blocks(&mut scopes, report);
    function.scopes = scopes;
}

/// What one pass over a variable's locations shows. Most variables need no other.
#[derive(Default)]
struct Hazards {
    has_entry_value: bool,
    has_constant: bool,
    has_computed: bool,
    is_lost_in_calls: bool,
    is_in_scratch_register: bool,
    located_bytes: u64,
}

impl Hazards {
    #[inline]
    fn of(variable: &Variable, language: Language, architecture: Architecture) -> Self {
        let mut hazards = Self::default();
        let mut note = |part: &Location| {
            // An entry value may become its register.
            let is_entry_value = matches!(part, Location::EntryValue(_));
            hazards.has_entry_value |= is_entry_value;
            hazards.is_lost_in_calls |= is_lost_in_calls(part, language, architecture);
            hazards.is_lost_in_calls |= is_entry_value && language == Language::Go;
            hazards.is_in_scratch_register |= is_entry_value || is_in_scratch_register(part, architecture);
        };
        let mut located_bytes = 0;
        let mut has_constant = false;
        let mut has_computed = false;
        for (range, location) in &variable.locations {
            located_bytes += range.len();
            match location {
                Location::Pieces(pieces) => pieces.iter().for_each(|piece| note(&piece.location)),
                Location::Constant(_) => has_constant = true,
                Location::Computed(_) => has_computed = true,
                whole => note(whole),
            }
        }
        Self { located_bytes, has_constant, has_computed, ..hazards }
    }
}

/// No def-range has an address for its value. If a reference mostly is one, the variable becomes what it refers to.
fn show_referent(variable: &mut Variable, types: &TypeTable) -> bool {
    let Type::Pointer(PointerKind::Reference | PointerKind::RvalueReference, target) = *types.bare(variable.ty) else {
        return false;
    };
    let gain = |(range, location): &(Range, Location)| match location {
        Location::Computed(expression) if expression.as_address().is_some() => i128::from(range.len()),
        Location::Memory(_) | Location::Indirect(..) | Location::EntryValue(_) => -i128::from(range.len()),
        _ => 0,
    };
    if types.size(target).is_none() || variable.locations.iter().map(gain).sum::<i128>() <= 0 {
        return false;
    }
    let referent = |(range, location): &(Range, Location)| match location {
        Location::Computed(expression) => Some((*range, Location::Memory(expression.as_address()?))),
        _ => Some((*range, location.behind_pointer(0)?)),
    };
    variable.locations = variable.locations.iter().filter_map(referent).collect();
    variable.ty = target;
    true
}

fn note_shortened(before: &[Scope], after: &[Scope], report: &mut Report) {
    let located = |variable: &Variable| variable.locations.iter().map(|entry| entry.0).collect::<RangeSet>();
    let [before, after] = [before, after].map(|scopes| scopes.iter().flat_map(|scope| &scope.variables));
    for (before, after) in before.zip(after) {
        located(before).without(&located(after)).for_each(|lost| report.note(Item::Location, &before.name, lost));
    }
}

fn located_bytes(variable: &Variable) -> u64 {
    variable.locations.iter().map(|(range, _)| range.len()).sum()
}

/// Debuggers look a caller's variables up at the return address, where DWARF has the state after
/// the call. A location that starts there holds during the call only if it already has the value.
fn settle_changes(variable: &mut Variable, calls: &mut Calls) {
    let all = &mut variable.locations;
    // Only stores change a variable that has one home in memory.
    if matches!(all.first(), Some((_, Location::Memory(_) | Location::Indirect(..))))
        && all.iter().all(|entry| entry.1 == all[0].1)
    {
        return;
    }
    for index in 0..all.len() {
        let (range, location) = &all[index];
        if matches!(location, Location::Constant(_) | Location::EntryValue(_)) || !calls.returns_to(range.start) {
            continue;
        }
        let before = index.checked_sub(1).map(|before| &all[before]).filter(|before| before.0.end == range.start);
        if !before.is_some_and(|before| calls.keeps_copy(range.start, &before.1, location)) {
            all[index].0.start = range.start.plus(1);
        }
    }
    all.retain(|(range, _)| !range.is_empty());
}

/// Whether a value is in, or found through, a register that a call may change.
fn needs_scratch_register(location: &Location, architecture: Architecture) -> bool {
    location.register().is_some_and(|register| !architecture.survives_calls(register))
}

#[inline]
fn is_lost_in_calls(location: &Location, language: Language, architecture: Architecture) -> bool {
    match location {
        Location::Register(_) => language == Language::Go,
        _ => needs_scratch_register(location, architecture),
    }
}

#[inline]
fn is_in_scratch_register(location: &Location, architecture: Architecture) -> bool {
    matches!(*location, Location::Register(register) if !architecture.survives_calls(register))
}

/// Ends the ranges that run past a call which takes their register. Go's compiler writes such
/// ranges for any register, and none survives its calls; GCC writes them for memory behind one.
fn end_at_calls(variable: &mut Variable, language: Language, architecture: Architecture, calls: &mut Calls) {
    let is_lost = |location: &Location| is_lost_in_calls(location, language, architecture);
    variable.locations.retain_mut(|(range, location)| {
        if location.parts().any(is_lost) && *range != Range::ALL {
            // The call's result is in place at its return address, but not for a caller's frame.
            range.start = range.start.plus(calls.returns_to(range.start).into());
            range.end = calls.first_return_in(*range).unwrap_or(range.end);
        }
        !range.is_empty()
    });
}

/// Debuggers show a caller's scratch registers as if they had been saved.
fn hide_scratch_registers_in_callers(
    variable: &mut Variable,
    scope: Range,
    architecture: Architecture,
    calls: &mut Calls,
) {
    let is_scratch = |location: &Location| is_in_scratch_register(location, architecture);
    let count = variable.locations.len();
    let looked_up = Range::new(scope.start, scope.end.plus(1));
    for index in 0..count {
        if !variable.locations[index].1.parts().any(is_scratch) {
            continue;
        }
        let mut last = index;
        while let Some(position) =
            variable.locations[last].0.intersect(looked_up).and_then(|range| calls.first_return_in(range))
        {
            let (range, location) = &mut variable.locations[last];
            let rest = (Range::new(position.plus(1), std::mem::replace(&mut range.end, position)), location.clone());
            last = variable.locations.len();
            variable.locations.push(rest);
        }
    }
    if variable.locations.len() > count {
        make_disjoint(&mut variable.locations);
    }
}

/// The scopes that hold variables and end with calls, each with those return addresses.
fn last_calls(scopes: &[Scope], calls: &mut Calls) -> Vec<(usize, Vec<Position>)> {
    let mut has_variables: Vec<bool> = scopes.iter().map(|scope| !scope.variables.is_empty()).collect();
    let mut found = Vec::new();
    for (index, scope) in scopes.iter().enumerate().skip(1).rev() {
        if has_variables[index] {
            has_variables[scope.parent.index()] |= scope.kind == ScopeKind::Block;
            let mut returns = Vec::new();
            scope.ranges.iter().filter(|range| calls.returns_to(range.end)).for_each(|range| returns.push(range.end));
            if !returns.is_empty() {
                found.push((index, returns));
            }
        }
    }
    found
}

/// A scope that ends with a call is looked up one byte past its end, so it grows by that byte.
/// An inline site does not: frames are found one byte earlier than their variables.
fn cover_last_calls(scope: &mut Scope, returns: &[Position], keeps_registers: bool, architecture: Architecture) {
    let survives = |location: &Location| match location {
        Location::Register(_) if !keeps_registers => false,
        _ => !needs_scratch_register(location, architecture),
    };
    for variable in scope.variables.iter_mut().filter(|variable| !variable.is_fixed()) {
        for (range, location) in &mut variable.locations {
            if location.parts().all(survives) && returns.binary_search(&range.end).is_ok() {
                range.end = range.end.plus(1);
            }
        }
        make_disjoint(&mut variable.locations);
    }
    if scope.kind == ScopeKind::Block {
        scope.ranges = scope.ranges.iter().chain(returns.iter().map(|&end| Range::new(end, end.plus(1)))).collect();
    }
}
