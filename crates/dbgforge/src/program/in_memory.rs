//! Small programs, whose units are all in memory.

use std::borrow::{Borrow, Cow};

use super::{Needs, Program, Source};
use crate::Report;
use crate::model::{Function, Layout, Range, Symbol, TypeTable, Unit};

/// It owns or borrows them.
pub struct InMemory<Types, Units> {
    pub types: Types,
    pub units: Units,
}

impl<Types, Units> Source for InMemory<Types, Units>
where
    Types: Borrow<TypeTable> + Send + Sync,
    Units: AsRef<[Unit]> + Send + Sync,
{
    fn types(&self) -> &TypeTable {
        self.types.borrow()
    }

    fn unit_count(&self) -> usize {
        self.units.as_ref().len()
    }

    fn unit(&self, number: usize, _: Needs, _: &mut Report) -> Option<Cow<'_, Unit>> {
        Some(Cow::Borrowed(&self.units.as_ref()[number]))
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let code = self.units.as_ref().iter().map(|unit| unit.functions.iter().flat_map(Function::code));
        code.enumerate().flat_map(|(number, code)| code.map(move |range| (range, number))).collect()
    }

    fn keeps_registers(&self) -> bool {
        self.units.as_ref().iter().all(Unit::keeps_registers)
    }
}

/// A program that its reader is still changing.
pub struct Collected {
    pub layout: Layout,
    /// Sorted.
    pub symbols: Vec<Symbol>,
    pub types: TypeTable,
    pub units: Vec<Unit>,
}

impl Collected {
    pub fn into_program(self) -> Program<'static> {
        Program::new(self.layout, self.symbols.into(), InMemory { types: self.types, units: self.units })
    }
}
