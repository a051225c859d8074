//! A model that is all in memory, as the writers for objects take it.

use super::{Function, Layout, Position, TypeTable, Unit};

#[derive(Clone, Copy)]
pub struct Whole<'a> {
    pub layout: &'a Layout,
    pub types: &'a TypeTable,
    pub units: &'a [Unit],
    /// The start of the COMDAT that holds a position, if one does.
    pub comdat_of: &'a (dyn Fn(Position) -> Option<Position> + Sync),
}

impl<'a> Whole<'a> {
    pub fn functions(self) -> impl Iterator<Item = &'a Function> {
        self.units.iter().flat_map(|unit| &unit.functions)
    }

    /// Whether each call leaves the registers alone that the platform's convention says it does.
    pub fn keeps_registers(self) -> bool {
        self.functions().all(|function| !function.has_own_convention)
    }
}
