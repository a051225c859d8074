//! A program whose objects came with two formats: some have DWARF, and the linker's PDB has the others.

use crate::Report;
use crate::model::{Function, Layout, Range, RangeSet, Symbol, TypeId, TypeTable, Unit};
use crate::source::Source;

/// The units of `first`, then those of `second` without the functions that `first` describes.
struct Combined {
    first: Box<dyn Source>,
    second: Box<dyn Source>,
    described_by_first: RangeSet,
    /// Those of `first`, then those of `second`.
    types: TypeTable,
}

/// `first` alone, if `second` has no other function.
pub fn combine(first: Box<dyn Source>, second: Box<dyn Source>) -> Box<dyn Source> {
    let described_by_first: RangeSet = first.extents().into_iter().map(|(range, _)| range).collect();
    let is_new = |function: &Function| !described_by_first.contains(function.entry);
    let mut units = (0..second.unit_count()).filter_map(|number| second.unit(number).0);
    if !units.any(|unit| unit.functions.iter().any(is_new)) {
        return first;
    }
    let mut types: Vec<_> = first.types().iter().map(|(_, ty)| ty.clone()).collect();
    for (_, ty) in second.types().iter() {
        let mut ty = ty.clone();
        ty.map_references(|id| id_after(first.types(), id));
        types.push(ty);
    }
    let types = TypeTable::new(types, first.types().pointer_size());
    Box::new(Combined { first, second, described_by_first, types })
}

/// The id of a type once its table follows `before`.
fn id_after(before: &TypeTable, id: TypeId) -> TypeId {
    if id == TypeId::VOID || id == TypeId::UNKNOWN { id } else { TypeId::new(before.len() + id.index()) }
}

impl Source for Combined {
    fn layout(&self) -> &Layout {
        self.first.layout()
    }

    fn symbols(&self) -> &[Symbol] {
        if self.first.symbols().is_empty() { self.second.symbols() } else { self.first.symbols() }
    }

    fn types(&self) -> &TypeTable {
        &self.types
    }

    fn unit_count(&self) -> usize {
        self.first.unit_count() + self.second.unit_count()
    }

    fn unit(&self, number: usize) -> (Option<Unit>, Report) {
        let Some(number) = number.checked_sub(self.first.unit_count()) else { return self.first.unit(number) };
        let (unit, report) = self.second.unit(number);
        let Some(mut unit) = unit else { return (None, report) };
        unit.functions.retain(|function| !self.described_by_first.contains(function.entry));
        let scopes = unit.functions.iter_mut().flat_map(|function| &mut function.scopes);
        let ids = (scopes.flat_map(|scope| &mut scope.variables).map(|variable| &mut variable.ty))
            .chain(unit.globals.iter_mut().map(|global| &mut global.ty))
            .chain(unit.subprograms.iter_mut().map(|subprogram| &mut subprogram.signature));
        for id in ids {
            *id = id_after(self.first.types(), *id);
        }
        (Some(unit), report)
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let mut extents = self.first.extents();
        for (range, number) in self.second.extents() {
            extents.extend(self.described_by_first.gaps(range).map(|gap| (gap, self.first.unit_count() + number)));
        }
        extents
    }
}
