//! Moves the variables of an inline site's blocks to the site.

use hashbrown::{HashMap, HashSet};

use crate::model::{Range, Scope, ScopeId, ScopeKind, Variable, make_disjoint};
use crate::{Item, Omission, Report};

/// WinDbg ignores blocks in an inline site, so their variables move to the site, located only
/// over their blocks. An outer variable of that name is not located there, and one of the same type becomes
/// the same variable, or the name would be ambiguous.
pub fn hoist_from_inlined_blocks(scopes: &mut [Scope], report: &mut Report) {
    /// Keeps the work linear; one of the same name further back stays a variable of its own.
    const SEARCHED: usize = 64;
    let frames = frames_of(scopes);
    let mut has_blocks = vec![false; scopes.len()];
    for (scope, frame) in scopes.iter().zip(&frames).filter(|(_, frame)| **frame != ScopeId::default()) {
        has_blocks[frame.index()] |= scope.kind == ScopeKind::Block && !scope.variables.is_empty();
    }
    if !has_blocks.contains(&true) {
        return;
    }
    confine_fixed_duplicates(scopes, &frames, &has_blocks);
    for index in 1..scopes.len() {
        if scopes[index].kind != ScopeKind::Block || frames[index] == ScopeId::default() {
            continue;
        }
        let (outer, block) = scopes.split_at_mut(index);
        let site = &mut outer[frames[index].index()].variables;
        let Scope { ranges, variables, .. } = &mut block[0];
        site.reserve(variables.len());
        for mut variable in variables.drain(..) {
            if !variable.is_fixed() && !variable.locations.iter().all(|&(range, _)| ranges.covers(range)) {
                keep_parts(&mut variable, |range| ranges.within(range));
            }
            let mut twin = None;
            let mut is_hiding = false;
            for other in
                site.iter_mut().rev().take(SEARCHED).filter(|other| other.name == variable.name && !other.is_fixed())
            {
                if other.locations.iter().any(|&(range, _)| ranges.meets(range)) {
                    is_hiding = true;
                    keep_parts(other, |range| ranges.gaps(range));
                }
                let is_alike = (other.ty, other.is_parameter) == (variable.ty, variable.is_parameter);
                if is_alike && !variable.is_fixed() && other.locations.len() < SEARCHED {
                    twin = twin.or(Some(other));
                }
            }
            if is_hiding {
                report.omit(Omission::HiddenVariable);
                ranges.iter().for_each(|range| report.note(Item::Location, &variable.name, range));
            }
            match twin {
                Some(twin) => {
                    twin.locations.extend(variable.locations);
                    make_disjoint(&mut twin.locations);
                }
                None => site.push(variable),
            }
        }
    }
}

/// Cuts each of a variable's locations down to some parts of its range.
fn keep_parts<Parts: Iterator<Item = Range>>(variable: &mut Variable, parts_of: impl Fn(Range) -> Parts) {
    let mut kept = Vec::with_capacity(variable.locations.len());
    for (range, location) in &variable.locations {
        kept.extend(parts_of(*range).map(|part| (part, location.clone())));
    }
    variable.locations = kept;
}

/// A static or constant holds throughout its site, so where the site has its name for something else, it
/// gets the ranges of its own scope instead. `frames` has each scope's site.
fn confine_fixed_duplicates(scopes: &mut [Scope], frames: &[ScopeId], has_blocks: &[bool]) {
    let inlined = || scopes.iter().zip(frames).filter(|(_, frame)| has_blocks[frame.index()]);
    let variables =
        || inlined().flat_map(|(scope, frame)| scope.variables.iter().map(move |variable| (frame, variable)));

    let fixed: HashMap<_, _> =
        variables().filter(|it| it.1.is_fixed()).map(|(frame, it)| ((frame, &it.name), it)).collect();
    let differs = |&(frame, variable): &(&ScopeId, &Variable)| {
        fixed
            .get(&(frame, &variable.name))
            .is_some_and(|other| (other.ty, &other.locations) != (variable.ty, &variable.locations))
    };
    let ambiguous: HashSet<_> = variables().filter(differs).map(|(frame, it)| (*frame, it.name.clone())).collect();
    drop(fixed);
    if !ambiguous.is_empty() {
        for (scope, &frame) in scopes.iter_mut().zip(frames) {
            for variable in
                scope.variables.iter_mut().filter(|it| it.is_fixed() && ambiguous.contains(&(frame, it.name.clone())))
            {
                variable.locations[0].0 = scope.ranges.hull();
            }
        }
    }
}

/// For each scope, the body or inlined call that it is or lies in.
fn frames_of(scopes: &[Scope]) -> Vec<ScopeId> {
    let mut frames = vec![ScopeId::default(); scopes.len()];
    for (index, scope) in scopes.iter().enumerate().skip(1) {
        frames[index] = if scope.kind == ScopeKind::Block { frames[scope.parent.index()] } else { ScopeId::new(index) };
    }
    frames
}
