//! What every reader offers: one table of types, and units on demand.

use crate::Report;
use crate::model::{Function, Layout, PartialUnit, Range, Symbol, TypeTable, Unit};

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
    fn stream(&self, number: usize, each: &mut dyn FnMut(PartialUnit, Function)) -> (Option<Unit>, Report) {
        let (mut unit, report) = self.unit(number);
        unit.iter_mut().for_each(|unit| unit.drain_functions(each));
        (unit, report)
    }

    /// Ranges of code, each with the unit that describes it, in any order.
    fn extents(&self) -> Vec<(Range, usize)>;

    /// Finds the faults of the format's own structures, which never reach the model.
    fn lint(&self, _report: &mut Report) {}
}

/// A small model that is all in memory.
pub struct Collected {
    pub layout: Layout,
    /// Sorted.
    pub symbols: Vec<Symbol>,
    pub types: TypeTable,
    pub units: Vec<Unit>,
}

impl Source for Collected {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    fn types(&self) -> &TypeTable {
        &self.types
    }

    fn unit_count(&self) -> usize {
        self.units.len()
    }

    fn unit(&self, number: usize) -> (Option<Unit>, Report) {
        (Some(self.units[number].clone()), Report::default())
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let code = self.units.iter().map(|unit| unit.functions.iter().flat_map(Function::code));
        code.enumerate().flat_map(|(number, code)| code.map(move |range| (range, number))).collect()
    }
}
