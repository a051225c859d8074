//! A program whose objects came with two formats: some have DWARF, and the linker's PDB has the others.

use std::borrow::Cow;

use crate::Report;
use crate::model::{Expression, Function, Position, Range, RangeSet, Type, TypeId, TypeTable, Unit};
use crate::program::{Needs, Program, Source};
use crate::target::Register;

/// The units of `first`, then those of `second` without the functions that `first` describes.
struct Combined {
    first: Box<dyn Source>,
    second: Box<dyn Source>,
    described_by_first: RangeSet,
    /// Those of `first`, then those of `second`.
    types: TypeTable,
}

/// `first` alone, if `second` has no other function.
pub fn combine(first: Program<'static>, second: Program<'static>) -> Program<'static> {
    let described_by_first = first.described_code();
    let is_new = |function: &Function| !described_by_first.contains(function.entry);
    if !second.units(Needs::BASIC, &mut Report::default()).any(|unit| unit.functions.iter().any(is_new)) {
        return first;
    }
    let mut types = Vec::new();
    append_types(&mut types, first.types());
    append_types(&mut types, second.types());
    let types = TypeTable::new(types, first.types().pointer_size());
    let symbols = if first.symbols.is_empty() { second.symbols } else { first.symbols };
    let source = Box::new(Combined { first: first.source, second: second.source, described_by_first, types });
    Program { symbols, source, ..first }
}

/// The id of a type once its table follows so many others.
fn id_after(count: usize, id: TypeId) -> TypeId {
    if id == TypeId::VOID || id == TypeId::UNKNOWN { id } else { TypeId::new(count + id.index()) }
}

pub fn append_types(all: &mut Vec<Type>, table: &TypeTable) {
    let count = all.len();
    for (_, ty) in table.iter() {
        let mut ty = ty.clone();
        ty.map_references(|id| id_after(count, id));
        all.push(ty);
    }
}

/// For a unit whose types were appended to so many others.
pub fn renumber_types(unit: &mut Unit, count: usize) {
    let scopes = unit.functions.iter_mut().flat_map(|function| &mut function.scopes);
    let ids = (scopes.flat_map(|scope| &mut scope.variables).map(|variable| &mut variable.ty))
        .chain(unit.globals.iter_mut().map(|global| &mut global.ty))
        .chain(unit.subprograms.iter_mut().map(|subprogram| &mut subprogram.signature));
    for id in ids {
        *id = id_after(count, *id);
    }
}

impl Source for Combined {
    fn types(&self) -> &TypeTable {
        &self.types
    }

    fn unit_count(&self) -> usize {
        self.first.unit_count() + self.second.unit_count()
    }

    fn unit(&self, number: usize, needs: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        let Some(number) = number.checked_sub(self.first.unit_count()) else {
            return self.first.unit(number, needs, report);
        };
        let mut unit = self.second.unit(number, needs, report)?.into_owned();
        unit.functions.retain(|function| !self.described_by_first.contains(function.entry));
        renumber_types(&mut unit, self.first.types().len());
        Some(Cow::Owned(unit))
    }

    fn argument(&self, unit: usize, returns_to: Position, register: Register) -> Option<Expression> {
        if unit < self.first.unit_count() { self.first.argument(unit, returns_to, register) } else { None }
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let mut extents = self.first.extents();
        for (range, number) in self.second.extents() {
            extents.extend(self.described_by_first.gaps(range).map(|gap| (gap, self.first.unit_count() + number)));
        }
        extents
    }
}
