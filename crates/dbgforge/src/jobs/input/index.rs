//! Finds the unit and function at a position, and keeps the units that were read last.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::Report;
use crate::model::{Function, Range, Unit, make_disjoint, overlapping};
use crate::program::{Needs, Program};

/// A large input is never in memory whole.
const KEPT_UNITS: usize = 32;
/// Nor are more scopes kept than this, unless they are all of the latest unit. Each takes about 500 bytes.
const KEPT_SCOPES: usize = 50_000;

#[derive(Default)]
pub struct IndexedUnit {
    pub unit: Unit,
    pub report: Report,
    /// Each with its function's index; sorted and disjoint.
    code: Vec<(Range, usize)>,
    scope_count: usize,
}

impl IndexedUnit {
    /// The functions with code or lines in `window`; one may come several times.
    pub fn functions_in(&self, window: Range) -> impl Iterator<Item = &Function> {
        overlapping(&self.code, window, |code| code.0).iter().map(|code| &self.unit.functions[code.1])
    }
}

type Slot = Arc<OnceLock<Arc<IndexedUnit>>>;

pub struct UnitIndex {
    extents: Vec<(Range, usize)>,
    /// The latest last.
    recent: Mutex<VecDeque<(usize, Slot)>>,
}

impl UnitIndex {
    pub fn new(program: &Program) -> Self {
        let mut extents = program.source.extents();
        make_disjoint(&mut extents);
        Self { extents, recent: Mutex::default() }
    }

    pub fn units_in(&self, window: Range) -> impl Iterator<Item = usize> {
        overlapping(&self.extents, window, |extent| extent.0).iter().map(|extent| extent.1)
    }

    /// A damaged unit is empty.
    pub fn unit(&self, program: &Program, number: usize) -> Arc<IndexedUnit> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|entry| entry.0 == number).and_then(|at| recent.remove(at));
        let slot = known.map_or_else(Slot::default, |entry| entry.1);
        recent.push_back((number, slot.clone()));
        let mut scopes = 0;
        let fits = |(_, slot): &&(usize, Slot)| {
            scopes += slot.get().map_or(0, |unit| unit.scope_count);
            scopes <= KEPT_SCOPES
        };
        let kept = recent.iter().rev().take(KEPT_UNITS).take_while(fits).count().max(1);
        let surplus = recent.len() - kept;
        let evicted: Vec<_> = recent.drain(..surplus).collect();
        drop((recent, evicted));
        let read = || {
            let mut report = Report::default();
            let unit = program.source.unit(number, Needs::ALL, &mut report).unwrap_or_default().into_owned();
            let functions = unit.functions.iter().enumerate();
            let mut code =
                functions.flat_map(|(index, function)| function.code().map(move |code| (code, index))).collect();
            make_disjoint(&mut code);
            let scope_count = unit.functions.iter().map(|function| function.scopes.len()).sum();
            Arc::new(IndexedUnit { unit, report, code, scope_count })
        };
        slot.get_or_init(read).clone()
    }
}
