//! Compares the variables of one frame, as a debugger would find them by name at each address.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::by_address::Frame;
use super::locations::Places;
use super::{Comparison, Shapes, Side};
use crate::model::*;
use crate::support::fingerprint::Fingerprint;
use crate::{Difference, Item};

#[derive(Clone, Copy)]
struct Declared<'a> {
    variable: &'a Variable,
    scope: &'a Scope,
    depth: usize,
    function: &'a Function,
}

/// The variables of each name and shape of type.
type SameNamed<'a> = IndexMap<(Fingerprint, Fingerprint), Vec<Declared<'a>>>;

fn grouped_by_name<'a>(frames: &[&Frame<'a>], side: &Side, comparison: &Comparison) -> SameNamed<'a> {
    let mut all = SameNamed::new();
    for (frame, &(scope, depth)) in frames.iter().flat_map(|frame| frame.scopes.iter().map(move |scope| (frame, scope)))
    {
        for variable in &scope.variables {
            let key = (comparison.keys.plain(&variable.name), side.referent(variable.ty).0);
            all.entry(key).or_default().push(Declared { variable, scope, depth, function: frame.of.function });
        }
    }
    all
}

/// Ranges that are given out once, to whoever asks first.
#[derive(Default)]
struct Claims(BTreeMap<Position, Position>);

impl Claims {
    fn claim(&mut self, range: Range) -> Vec<Range> {
        let touching = self.0.range(..=range.end).rev().take_while(|&(_, &end)| end >= range.start);
        let taken: RangeSet = touching.map(|(&start, &end)| Range::new(start, end)).collect();
        taken.iter().for_each(|old| _ = self.0.remove(&old.start));
        let all = taken.iter().chain([range]).collect::<RangeSet>().hull();
        self.0.insert(all.start, all.end);
        taken.gaps(range).collect()
    }
}

/// Over which code each of the variables of one name is the one that is found, and located; sorted and disjoint.
fn visible<'a>(mut all: Vec<Declared<'a>>) -> Vec<(Range, (Declared<'a>, &'a Location))> {
    all.sort_by_key(|declared| std::cmp::Reverse(declared.depth));
    let mut claims = Claims::default();
    let mut found = Vec::new();
    for level in all.chunk_by(|a, b| a.depth == b.depth) {
        for &declared in level {
            for (range, location) in
                declared.scope.ranges.iter().flat_map(|range| clipped(&declared.variable.locations, range))
            {
                found.extend(claims.claim(range).into_iter().map(|range| (range, (declared, location))));
            }
        }
        level.iter().flat_map(|declared| declared.scope.ranges.iter()).for_each(|range| _ = claims.claim(range));
    }
    found.sort_by_key(|found| found.0);
    found
}

/// `shared` is the code of `twins`. What is lost with the rest of the frame is not listed again.
pub fn compare(comparison: &Comparison, frame: &Frame, twins: &[&Frame], shared: &RangeSet, out: &mut Vec<Difference>) {
    let Comparison { earlier, later, .. } = comparison;
    let mut theirs = grouped_by_name(twins, later, comparison);
    let names: HashMap<_, _> = theirs.iter().map(|(key, all)| (key.0, all[0].variable.ty)).collect();
    for (key, mut ours) in grouped_by_name(&[frame], earlier, comparison) {
        ours.retain(|declared| declared.scope.ranges.iter().any(|range| shared.meets(range)));
        let Some(&Declared { variable: Variable { name, ty, .. }, .. }) = ours.first() else { continue };
        let owner = frame.name().full();
        let code_of = |is_meant: fn(&&Declared) -> bool| {
            let ranges = ours.iter().filter(is_meant).flat_map(|declared| declared.scope.ranges.iter());
            ranges.flat_map(|range| shared.within(range)).collect()
        };
        let difference = match (theirs.swap_remove(&key), names.get(&key.0)) {
            (Some(others), _) => {
                let is_parameter = |all: &[Declared]| all.iter().any(|declared| declared.variable.is_parameter);
                let is_demoted = is_parameter(&ours) && !is_parameter(&others);
                let difference = is_demoted.then(|| {
                    (
                        Difference::changed(Item::Variable, name, owner, ["a parameter", "a local"]),
                        code_of(|it| it.variable.is_parameter),
                    )
                });
                compare_locations(comparison, [ours, others], shared, (name, owner), out);
                difference
            }
            (None, Some(_)) if key.1 == Shapes::NONE => None,
            (None, Some(&other)) => {
                let types = [earlier.types.notation(*ty), later.types.notation(other)];
                Some((Difference::changed(Item::Variable, name, owner, types), code_of(|_| true)))
            }
            (None, None) => Some((Difference::lost(Item::Variable, name, owner), code_of(|_| true))),
        };
        out.extend(difference.map(|(difference, code)| Difference { code, ..difference }));
    }
}

fn compare_locations(
    comparison: &Comparison,
    same_named: [Vec<Declared>; 2],
    shared: &RangeSet,
    (name, owner): (&str, &str),
    out: &mut Vec<Difference>,
) {
    let Comparison { earlier, later, .. } = comparison;
    let [ours, theirs] = same_named.map(visible);
    let mut lost = Vec::new();
    let mut changed = Vec::new();
    let mut first_change = None;
    for (range, (our, before)) in
        ours.iter().flat_map(|&(range, found)| shared.within(range).map(move |range| (range, found)))
    {
        let mut start = range.start;
        for (both, &(their, after)) in clipped(&theirs, range) {
            lost.push(Range::new(std::mem::replace(&mut start, both.end), both.start));
            let places = Places::new(comparison, [our.variable.ty, their.variable.ty]);
            // The code is the same, so either file's rules say where the frame is.
            let rules = if our.function.frame.is_empty() { &their.function.frame } else { &our.function.frame };
            for (range, base) in frame_bases(rules, both) {
                if !places.agree(before, after, base) {
                    changed.push(range);
                    first_change.get_or_insert_with(|| {
                        let before = earlier.notation.location(&before.in_frame(base), our.variable.ty, earlier.types);
                        [before, later.notation.location(&after.in_frame(base), their.variable.ty, later.types)]
                    });
                } else if places.lacks_pieces(before, after) {
                    lost.push(range);
                }
            }
        }
        lost.push(Range::new(start, range.end));
    }
    let lost: RangeSet = lost.into_iter().collect();
    out.extend((!lost.is_empty()).then(|| Difference::lost(Item::Location, name, owner).over(lost, comparison)));
    let change = first_change.map(|places| Difference::changed(Item::Location, name, owner, places));
    out.extend(change.map(|change| change.over(changed.into_iter().collect(), comparison)));
}

/// `window` in parts, each with its frame's base if a rule gives one.
fn frame_bases(rules: &[FrameRule], window: Range) -> Vec<(Range, Option<FrameBase>)> {
    let mut parts = Vec::new();
    let mut start = window.start;
    for rule in overlapping(rules, window, |rule| rule.range) {
        let range = rule.range.intersect(window).unwrap_or_default();
        parts.extend([
            (Range::new(std::mem::replace(&mut start, range.end), range.start), None),
            (range, Some(rule.base)),
        ]);
    }
    parts.push((Range::new(start, window.end), None));
    parts.retain(|part| !part.0.is_empty());
    parts
}
