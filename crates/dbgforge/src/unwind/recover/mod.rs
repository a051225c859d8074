//! Unwind entries for the functions of an object that has none: from call-frame information, or from the code.

mod arm64;
mod described;
mod flow;
mod landmarks;
mod regions;
mod state;

pub use arm64::recover_arm64;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use self::flow::{Body, Flow};
pub use self::landmarks::Landmarks;
use self::regions::Cut;
use super::windows::Description;
use super::{CallFrames, WindowsTables};
use crate::model::{Position, Range, RangeSet};

/// Real code takes two or three visits for each byte at most.
const VISITS_PER_BYTE: u64 = 32;

pub struct Fault {
    pub at: Position,
    pub cause: String,
}

impl Fault {
    fn new(at: Position, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into() }
    }
}

/// What a function has less of than a complete entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortfall {
    /// It has no entry, since none can be proved or expressed.
    NoEntry,
    /// It has one. Windows does not know its epilogue for one, so a stack that is taken inside that is wrong.
    IrregularEpilogue,
    /// It has one. A call ends its code, so a stack through that call leads to the code behind it.
    TrailingCall,
}

/// Where a function, or a cold part of the one at `owner`, starts.
pub struct FunctionStart {
    pub position: Position,
    pub owner: Position,
    /// All of a leaf is known, and unreachable code behind it is another function.
    pub end: Option<Position>,
}

#[derive(Default)]
pub struct Recovery {
    pub tables: Vec<WindowsTables>,
    /// How many functions got entries.
    pub functions: u64,
    pub starts: Vec<FunctionStart>,
    /// Each with the start of its function, by which they are sorted.
    pub shortfalls: Vec<(Position, Shortfall, Fault)>,
}

/// A function's entries. With more than one beside its start, that one is the primary of the others.
struct Plan {
    entries: Vec<(Range, Description)>,
    /// Where the function is as at its start, and so could be entered too.
    frameless: Vec<Position>,
    is_leaf: bool,
    irregular_epilogue: Option<Position>,
    trailing_call: Option<Position>,
}

struct Job<'a> {
    landmarks: &'a Landmarks<'a>,
    unwound: &'a RangeSet,
    comdat_of: &'a dyn Fn(Position) -> Option<Position>,
    budget: u64,
    plans: BTreeMap<Position, Plan>,
    refused: BTreeMap<Position, Fault>,
}

impl Job<'_> {
    fn plan(&self, entry: Position, body: &Body) -> Result<Plan, Fault> {
        let code = &self.landmarks.code;
        let mut cut = regions::cut(body, code, &|position| position == entry)?;
        let is_beside = |region: &&regions::Region| (self.comdat_of)(region.code.start) == (self.comdat_of)(entry);
        // The steps of a primary entry count for all that are chained to it, so it gets none.
        if cut.regions.iter().filter(is_beside).count() > 1 && body.states[body.sites[&entry].state].is_frameless() {
            let second = Position(body.sites[&entry].instruction.next_ip());
            cut = regions::cut(body, code, &|position| position == entry || position == second)?;
        }
        let is_leaf = regions::is_leaf(body, &cut);
        let Cut { regions, irregular_epilogue, trailing_call } = cut;
        let describe = |region: regions::Region| match Description::of(&region.steps) {
            Ok(description) => Ok((region.code, description)),
            Err(cause) => Err(Fault::new(region.code.start, cause)),
        };
        let entries = regions.into_iter().map(describe).collect::<Result<_, _>>()?;
        let frameless = body
            .sites
            .iter()
            .filter(|(at, site)| self.landmarks.functions.contains(at) && body.states[site.state].is_frameless());
        Ok(Plan {
            entries,
            frameless: frameless.map(|(&at, _)| at).collect(),
            is_leaf,
            irregular_epilogue,
            trailing_call,
        })
    }

    fn follow(&mut self, entry: Position, is_declared: bool) -> Result<Plan, Fault> {
        let body = Flow::follow(entry, self.landmarks, self.unwound, &mut self.budget)?;
        let is_proved = is_declared && body.sites.values().any(|site| site.is_exit);
        if !is_proved && regions::calls_without_frame(&body, &self.landmarks.linked.probes) {
            return Err(Fault::new(entry, "it calls without making a frame, as a part of another function would"));
        }
        self.plan(entry, &body)
    }

    fn claimed(&self) -> RangeSet {
        self.plans.values().flat_map(|plan| &plan.entries).map(|entry| entry.0).chain(self.unwound.iter()).collect()
    }

    fn add_described(&mut self, frames: &CallFrames) {
        for extent in frames.extents().filter(|&extent| !self.unwound.meets(extent)) {
            let body = described::described(extent, frames, &self.landmarks.code);
            let plan = body.and_then(|body| self.plan(extent.start, &body).ok());
            self.plans.extend(plan.map(|plan| (extent.start, plan)));
        }
    }

    fn add_declared(&mut self) {
        let landmarks = self.landmarks;
        let claimed = self.claimed();
        for &entry in landmarks.functions.iter().filter(|&&entry| !claimed.contains(entry)) {
            match self.follow(entry, true) {
                Ok(plan) => drop(self.plans.insert(entry, plan)),
                Err(fault) => drop(self.refused.insert(entry, fault)),
            }
        }
        // A symbol in the code of another function names a part of that one, unless it is called too.
        let inner = self.plans.iter().flat_map(|(&owner, plan)| {
            let inside = plan.entries.iter().flat_map(|(code, _)| landmarks.functions.range(code.start..code.end));
            inside.filter(move |&&at| {
                at != owner && (!landmarks.called.contains(&at) || plan.frameless.binary_search(&at).is_ok())
            })
        });
        for entry in Vec::from_iter(inner) {
            self.plans.remove(entry);
            self.refused.remove(entry);
        }
        self.refuse_shared_code();
    }

    fn refuse_shared_code(&mut self) {
        let mut all: Vec<_> =
            self.plans.iter().flat_map(|(&owner, plan)| plan.entries.iter().map(move |it| (it.0, owner))).collect();
        all.sort_unstable();
        let mut furthest: Option<(Position, Position)> = None;
        for (code, owner) in all {
            for sharer in
                furthest.filter(|&(end, _)| code.start < end).into_iter().flat_map(|(_, other)| [other, owner])
            {
                self.plans.remove(&sharer);
                self.refused.insert(sharer, Fault::new(code.start, "it shares code with another function"));
            }
            furthest = furthest.max(Some((code.end, owner)));
        }
    }

    /// Tries the code that is only jumped to, or whose address is taken, as functions.
    fn add_undeclared(&mut self) {
        let landmarks = self.landmarks;
        let suspect: RangeSet = self.refused.keys().map(|&entry| landmarks.extent_around(entry)).collect();
        let entered = landmarks.entered.iter().filter(|(_, from)| !suspect.contains(**from)).map(|(to, _)| to);
        let mut claimed: BTreeMap<_, _> = self.claimed().iter().map(|range| (range.start, range.end)).collect();
        let behind_jumps = landmarks.behind_jumps.iter().filter_map(|&end| {
            let mut rest =
                landmarks.code.instructions(Range::new(end, landmarks.extent_around(Position(end.0 - 1)).end));
            rest.find(|it| !landmarks::is_padding(it))
                .map(|it| Position(it.ip()))
                .filter(|&at| landmarks.cases(at).next().is_none())
        });
        for entry in BTreeSet::from_iter(landmarks.labels.iter().chain(entered).copied().chain(behind_jumps)) {
            let is_free = |claimed: &BTreeMap<Position, Position>, code: Range| {
                claimed.range(..code.end).next_back().is_none_or(|(_, &end)| end <= code.start)
            };
            let is_cold = landmarks.cold_parts.contains(&landmarks.extent_around(entry).start);
            if is_cold || suspect.contains(entry) || !is_free(&claimed, Range::byte(entry)) {
                continue;
            }
            match self.follow(entry, false) {
                Ok(plan) if plan.entries.iter().all(|it| is_free(&claimed, it.0)) => {
                    claimed.extend(plan.entries.iter().map(|(code, _)| (code.start, code.end)));
                    self.plans.insert(entry, plan);
                }
                Ok(_) => drop(self.refused.insert(entry, Fault::new(entry, "it shares code with another function"))),
                Err(fault) => drop(self.refused.insert(entry, fault)),
            }
        }
        let claimed = self.claimed();
        for &part in landmarks.cold_parts.iter().filter(|&&part| !claimed.meets(landmarks.extent_around(part))) {
            self.refused.insert(part, Fault::new(part, "it is a cold part that no function with an entry leads to"));
        }
        self.refused.retain(|&entry, _| {
            !claimed.contains(entry)
                && landmarks.code.needs_unwinding(Range::new(entry, landmarks.extent_around(entry).end))
        });
    }

    fn finish(self) -> Recovery {
        let mut recovery = Recovery::default();
        let mut tables = IndexMap::new();
        for (&entry, plan) in &self.plans {
            let home = self.landmarks.extent_around(entry);
            let parts = plan
                .entries
                .chunk_by(|a, b| self.landmarks.extent_around(a.0.start) == self.landmarks.extent_around(b.0.start));
            let starts = parts.map(|part| part[0].0.start).filter(|&start| {
                !home.contains(start) && !self.landmarks.cold_parts.contains(&self.landmarks.extent_around(start).start)
            });
            let ends = plan.entries.iter().map(|it| it.0).filter(|code| plan.is_leaf && home.contains(code.start));
            let end = ends.map(|code| code.end).max();
            recovery.starts.extend(starts.map(|position| FunctionStart { position, owner: entry, end: None }));
            recovery.starts.push(FunctionStart { position: entry, owner: entry, end });
            if plan.is_leaf {
                continue;
            }
            let (first, rest): (Vec<_>, Vec<_>) = plan.entries.iter().partition(|it| it.0.start == entry);
            let mut primary = None;
            for (code, description) in first.into_iter().chain(rest) {
                let comdat = (self.comdat_of)(code.start);
                let tables = tables.entry(comdat).or_insert_with(|| WindowsTables::new(comdat));
                let parent = if primary.is_some() && comdat == (self.comdat_of)(entry) { primary } else { None };
                let added = tables.add_entry(*code, description, parent);
                primary = primary.or((code.start == entry && description.is_empty()).then_some(added));
            }
            recovery.functions += 1;
            let notes = [
                (
                    Shortfall::IrregularEpilogue,
                    plan.irregular_epilogue,
                    "its epilogue is of a form that Windows does not know",
                ),
                (
                    Shortfall::TrailingCall,
                    plan.trailing_call,
                    "a call's return address lies behind the code of its frame",
                ),
            ];
            recovery
                .shortfalls
                .extend(notes.into_iter().filter_map(|(kind, at, cause)| Some((entry, kind, Fault::new(at?, cause)))));
        }
        recovery.tables = tables.into_values().collect();
        recovery.shortfalls.extend(self.refused.into_iter().map(|(entry, fault)| (entry, Shortfall::NoEntry, fault)));
        recovery.shortfalls.sort_by_key(|shortfall| shortfall.0);
        let called = self.landmarks.called.iter().filter(|entry| !self.plans.contains_key(entry));
        recovery.starts.extend(called.map(|&position| FunctionStart { position, owner: position, end: None }));
        recovery
    }
}

/// `unwound` is the code that has entries.
pub fn recover(
    landmarks: &Landmarks,
    frames: &CallFrames,
    unwound: &RangeSet,
    comdat_of: &dyn Fn(Position) -> Option<Position>,
) -> Recovery {
    let budget = landmarks.code.sections.iter().map(|section| VISITS_PER_BYTE * section.1.len() as u64).sum();
    let mut job = Job { landmarks, unwound, comdat_of, budget, plans: BTreeMap::new(), refused: BTreeMap::new() };
    job.add_described(frames);
    job.add_declared();
    job.add_undeclared();
    job.finish()
}
