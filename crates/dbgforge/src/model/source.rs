//! What every reader offers: one table of types, and units on demand.

use super::{Function, Layout, Range, Symbol, TypeTable, Unit, UnitSoFar};
use crate::Report;

pub trait Source: Send + Sync {
    fn layout(&self) -> &Layout;

    /// Sorted.
    fn symbols(&self) -> &[Symbol];

    fn types(&self) -> &TypeTable;

    fn unit_count(&self) -> usize;

    /// A damaged unit is `None`, and its report says why.
    fn unit(&self, number: usize) -> (Option<Unit>, Report);

    /// Those that are sound, for a small input.
    fn all_units(&self, report: &mut Report) -> Vec<Unit> {
        let read = |number| {
            let (unit, of_unit) = self.unit(number);
            report.absorb(of_unit);
            unit
        };
        (0..self.unit_count()).filter_map(read).collect()
    }

    /// Gives `each` the functions of a unit one at a time, so that they need not be in memory together, with as
    /// much of the unit as they refer to. Returns the rest of the unit. If that is damaged, they count for nothing.
    fn stream(&self, number: usize, each: &mut dyn FnMut(UnitSoFar, Function)) -> (Option<Unit>, Report) {
        let (mut unit, report) = self.unit(number);
        unit.iter_mut().for_each(|unit| unit.drain_functions(each));
        (unit, report)
    }

    /// Ranges of code, each with the unit that describes it, in any order.
    fn extents(&self) -> Vec<(Range, usize)>;

    /// Finds the faults of the format's own structures, which never reach the model.
    fn lint(&self, _report: &mut Report) {}
}
