//! What every reader offers: one table of types, and units on demand.

use super::{Layout, Range, Symbol, TypeTable, Unit};
use crate::Report;

pub trait Source: Send + Sync {
    fn layout(&self) -> &Layout;

    /// Sorted.
    fn symbols(&self) -> &[Symbol];

    fn types(&self) -> &TypeTable;

    fn unit_count(&self) -> usize;

    /// A damaged unit is `None`, and its report says why.
    fn unit(&self, number: usize) -> (Option<Unit>, Report);

    /// Ranges of code, each with the unit that describes it, in any order.
    fn extents(&self) -> Vec<(Range, usize)>;

    /// Finds the faults of the format's own structures, which never reach the model.
    fn lint(&self, _report: &mut Report) {}
}
