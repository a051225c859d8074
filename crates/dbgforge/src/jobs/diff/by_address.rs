//! Compares functions, lines and inlined calls address by address.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::by_name::{UnitKeys, line_name};
use super::{Comparison, Shapes, variables};
use crate::jobs::input::IndexedUnit;
use crate::model::*;
use crate::support::fingerprint::Fingerprint;
use crate::{Difference, Item};

/// A function of either file.
#[derive(Clone, Copy)]
pub struct Described<'a> {
    pub unit: &'a Unit,
    keys: &'a UnitKeys,
    pub function: &'a Function,
}

impl<'a> Described<'a> {
    fn subprogram(self) -> &'a Subprogram {
        &self.unit.subprograms[self.function.subprogram.index()]
    }
}

/// The body of a function, or an inlined call.
pub struct Frame<'a> {
    pub of: Described<'a>,
    pub owner: SubprogramId,
    call: Option<SourceLine>,
    /// Its own scope first, then its blocks, each with its depth.
    pub scopes: Vec<(&'a Scope, usize)>,
    caller: Option<usize>,
}

impl<'a> Frame<'a> {
    pub fn name(&self) -> &'a QualifiedName {
        &self.of.unit.subprograms[self.owner.index()].name
    }

    pub fn ranges(&self) -> &'a RangeSet {
        &self.scopes[0].0.ranges
    }

    fn key(&self) -> Fingerprint {
        self.of.keys.templates[self.owner.index()]
    }
}

fn add_frames<'a>(of: Described<'a>, frames: &mut Vec<Frame<'a>>) {
    let mut places: Vec<(usize, usize)> = Vec::with_capacity(of.function.scopes.len());
    for scope in &of.function.scopes {
        let outer = places.get(scope.parent.index()).copied();
        let (owner, call) = match (scope.kind, outer) {
            (ScopeKind::Block, Some((frame, depth))) => {
                frames[frame].scopes.push((scope, depth + 1));
                places.push((frame, depth + 1));
                continue;
            }
            (ScopeKind::Inlined { callee, call }, _) => (callee, call),
            _ => (of.function.subprogram, None),
        };
        places.push((frames.len(), 0));
        frames.push(Frame { of, owner, call, scopes: vec![(scope, 0)], caller: outer.map(|outer| outer.0) });
    }
}

pub fn compare(comparison: &Comparison, unit: &Unit, out: &mut Vec<Difference>) {
    let keys = UnitKeys::new(unit, comparison.keys);
    let mut loaded: HashMap<usize, (Arc<IndexedUnit>, UnitKeys)> = HashMap::new();
    for function in &unit.functions {
        let mut numbers: Vec<_> =
            function.ranges().iter().flat_map(|range| comparison.later_units.units_in(range)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        // One unit may span all of the other file's, which must not pile up.
        if loaded.len() > 16 {
            loaded.retain(|number, _| numbers.contains(number));
        }
        for &number in &numbers {
            loaded.entry(number).or_insert_with(|| {
                let other = comparison.later_units.unit(comparison.later.program, number);
                (other.clone(), UnitKeys::new(&other.unit, comparison.keys))
            });
        }
        let mut others = Vec::new();
        for (other, keys) in numbers.iter().map(|number| &loaded[number]) {
            let met = function
                .ranges()
                .iter()
                .flat_map(|range| other.functions_in(range).filter(move |it| it.ranges().meets(range)));
            others.extend(met.map(|function| Described { unit: &other.unit, keys, function }));
        }
        others.sort_by_key(|other| other.function.entry);
        others.dedup_by_key(|other| other.function.entry);
        compare_function(comparison, Described { unit, keys: &keys, function }, &others, out);
    }
}

fn compare_function(comparison: &Comparison, ours: Described, others: &[Described], out: &mut Vec<Difference>) {
    let Comparison { earlier, later, keys, .. } = comparison;
    let subprogram = ours.subprogram();
    let name = subprogram.name.full();
    let covered = others.iter().flat_map(|other| other.function.ranges().iter()).collect();
    let missing: RangeSet = ours.function.ranges().without(&covered).collect();
    if !missing.is_empty() {
        out.push(Difference::lost(Item::Function, name, "").over(missing, comparison));
    }
    for other in others.iter().map(|other| other.subprogram()) {
        let signatures = [earlier.shapes.of(subprogram.signature), later.shapes.of(other.signature)];
        if keys.of(&subprogram.name) != keys.of(&other.name) {
            out.push(Difference::changed(Item::Function, name, "", ["its name", other.name.full()]));
        } else if signatures[0] != signatures[1] && signatures[0] != Shapes::NONE {
            let types = [earlier.types.notation(subprogram.signature), later.types.notation(other.signature)];
            out.push(Difference::changed(Item::Function, name, "", types));
        }
    }
    if !others.is_empty() {
        compare_lines(comparison, ours, others, &covered, out);
        compare_frames(comparison, ours, others, &covered, out);
    }
}

fn compare_lines(
    comparison: &Comparison,
    ours: Described,
    others: &[Described],
    covered: &RangeSet,
    out: &mut Vec<Difference>,
) {
    let rows =
        others.iter().flat_map(|other| other.function.lines.iter().map(move |&(range, at)| (range, (other, at))));
    let mut theirs: Vec<_> = rows.collect();
    make_disjoint(&mut theirs);
    let mut found: BTreeMap<(String, Option<String>), Vec<Range>> = BTreeMap::new();
    for &(row, at) in &ours.function.lines {
        for range in ours.function.ranges().within(row).flat_map(|range| covered.within(range)) {
            let mut note = |range: Range, after: Option<String>| {
                if !range.is_empty() {
                    found.entry((line_name(ours.unit, at), after)).or_default().push(range);
                }
            };
            let mut start = range.start;
            for &(row, (other, line)) in overlapping(&theirs, range, |row| row.0) {
                note(Range::new(std::mem::replace(&mut start, row.end), row.start), None);
                if other.keys.line(line) != ours.keys.line(at) {
                    note(row.intersect(range).unwrap_or_default(), Some(line_name(other.unit, line)));
                }
            }
            note(Range::new(start, range.end), None);
        }
    }
    for ((line, after), code) in found {
        let owner = ours.subprogram().name.full();
        let difference = match after {
            Some(after) => Difference::changed(Item::Line, &line, owner, ["it", &after]),
            None => Difference::lost(Item::Line, &line, owner),
        };
        out.push(difference.over(code.into_iter().collect(), comparison));
    }
}

/// An inlined call is the same if it is of the same function, has some of the same code, and lies in the same call.
fn compare_frames(
    comparison: &Comparison,
    ours: Described,
    others: &[Described],
    covered: &RangeSet,
    out: &mut Vec<Difference>,
) {
    let mut frames = Vec::new();
    let mut theirs = Vec::new();
    add_frames(ours, &mut frames);
    others.iter().for_each(|&other| add_frames(other, &mut theirs));
    let mut callees: HashMap<(usize, Fingerprint), Vec<(Range, usize)>> = HashMap::new();
    for (index, frame) in theirs.iter().enumerate() {
        let Some(caller) = frame.caller else { continue };
        callees.entry((caller, frame.key())).or_default().extend(frame.ranges().iter().map(|range| (range, index)));
    }
    callees.values_mut().for_each(|ranges| ranges.sort_unstable());
    let reaches: HashMap<_, Vec<Position>> = callees.iter().map(|(&key, ranges)| (key, running_ends(ranges))).collect();
    // For each of our frames, the other file's. A lost call has its caller's, in which its callees may be.
    let mut twins: Vec<Vec<usize>> = Vec::with_capacity(frames.len());
    for frame in &frames {
        let mut found: Vec<usize> = Vec::new();
        match frame.caller {
            None => found.extend((0..theirs.len()).filter(|&index| theirs[index].caller.is_none())),
            Some(caller) => {
                for key in twins[caller].iter().map(|&caller| (caller, frame.key())) {
                    let Some((ranges, ends)) = callees.get(&key).zip(reaches.get(&key)) else { continue };
                    found.extend(frame.ranges().iter().flat_map(|range| meeting(ranges, ends, range)));
                }
                found.sort_unstable();
                found.dedup();
            }
        }
        let matched: Vec<_> = found.iter().map(|&index| &theirs[index]).collect();
        let shared: RangeSet = matched.iter().flat_map(|twin| twin.ranges().iter()).collect();
        if let Some(caller) = frame.caller {
            let lost = frame.ranges().without(&shared).flat_map(|range| covered.within(range)).collect();
            compare_site(comparison, frame, frames[caller].name().full(), &matched, lost, out);
        }
        variables::compare(comparison, frame, &matched, &shared, out);
        twins.push(match frame.caller {
            Some(caller) if found.is_empty() => twins[caller].clone(),
            _ => found,
        });
    }
}

/// For sorted ranges that may overlap: the furthest end up to each.
fn running_ends(ranges: &[(Range, usize)]) -> Vec<Position> {
    let furthest = |end: &mut Position, &(range, _): &(Range, usize)| {
        *end = range.end.max(*end);
        Some(*end)
    };
    ranges.iter().scan(Position(0), furthest).collect()
}

fn meeting(ranges: &[(Range, usize)], ends: &[Position], window: Range) -> impl Iterator<Item = usize> {
    /// Only nonsense has more calls of one function over the same code.
    const MAX_RIVALS: usize = 4096;
    let near = ranges[ends.partition_point(|&end| end <= window.start)..].iter().take(MAX_RIVALS);
    near.take_while(move |(range, _)| range.start < window.end)
        .filter(move |(range, _)| range.end > window.start)
        .map(|it| it.1)
}

fn compare_site(
    comparison: &Comparison,
    frame: &Frame,
    caller: &str,
    twins: &[&Frame],
    lost: RangeSet,
    out: &mut Vec<Difference>,
) {
    let name = frame.name().full();
    if !lost.is_empty() {
        out.push(Difference::lost(Item::InlineSite, name, caller).over(lost, comparison));
    }
    let call_of = |frame: &Frame| frame.call.map(|at| frame.of.keys.line(at));
    if let Some(call) = frame.call
        && let Some(twin) = twins.first()
        && twins.iter().all(|twin| call_of(twin) != call_of(frame))
    {
        let after = twin.call.map_or_else(|| "none".to_owned(), |at| line_name(twin.of.unit, at));
        let lines = [format!("its call at {}", line_name(frame.of.unit, call)), after];
        let code = twin.ranges().iter().flat_map(|range| frame.ranges().within(range)).collect();
        out.push(Difference::changed(Item::InlineSite, name, caller, lines).over(code, comparison));
    }
}
