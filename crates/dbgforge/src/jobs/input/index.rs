//! Finds the unit and function at a position, and keeps the units that were read last.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::Report;
use crate::model::{Function, Range, Unit, make_disjoint, overlapping};
use crate::program::{Needs, Program};

/// A large input is never in memory whole.
const KEPT_UNITS: usize = 32;

#[derive(Default)]
pub struct IndexedUnit {
    pub unit: Unit,
    pub report: Report,
    /// Each with its function's index; sorted and disjoint.
    code: Vec<(Range, usize)>,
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
        let evicted = (recent.len() > KEPT_UNITS).then(|| recent.pop_front());
        drop((recent, evicted));
        let read = || {
            let mut report = Report::default();
            let unit = program.source.unit(number, Needs::ALL, &mut report).unwrap_or_default().into_owned();
            let functions = unit.functions.iter().enumerate();
            let mut code =
                functions.flat_map(|(index, function)| function.code().map(move |code| (code, index))).collect();
            make_disjoint(&mut code);
            Arc::new(IndexedUnit { unit, report, code })
        };
        slot.get_or_init(read).clone()
    }
}
