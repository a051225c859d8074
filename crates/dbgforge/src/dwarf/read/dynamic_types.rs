//! The tables through which Rust's trait objects and Go's interfaces know the type of their value.

use super::Reader;
use super::abbrev::Attr;
use super::entry::{Entry, EntryRef, Value};
use super::expression::Evaluator;
use crate::model::{Address, Language, Location, TypeId};
use crate::program::TypeDescriptor;

impl Reader<'_> {
    pub(super) fn type_tables(&self) -> Vec<TypeDescriptor> {
        let index = &self.index;
        let mut tables = Vec::new();
        let mut go_types = Vec::new();
        for (unit, outline) in index.dwarf.units.iter().zip(&index.outlines) {
            let entry = |offset| index.dwarf.entry(EntryRef { unit: unit.index, offset }).ok();
            match unit.language {
                Language::Rust => {
                    tables.extend(outline.globals.iter().filter_map(|&offset| self.rust_table(&entry(offset)?)));
                }
                Language::Go => {
                    let ids = index.type_ids.get(unit.index as usize).map_or(&[][..], Vec::as_slice);
                    let place = |(node, &id): (usize, &TypeId)| {
                        let entry = entry(outline.types.get(node as u32))?;
                        let place = entry.number(Attr::GoRuntimeType).or(entry.address(Attr::GoRuntimeType))?;
                        (place != 0).then_some((place, id))
                    };
                    go_types.extend(ids.iter().enumerate().filter_map(place));
                }
                _ => {}
            }
        }
        tables.extend(self.go_tables(&go_types).unwrap_or_default());
        tables
    }

    /// Each place is an offset from `runtime.types`, or before Go 1.21 an address. A large offset looks like one too.
    fn go_tables(&self, places: &[(u64, TypeId)]) -> Option<Vec<TypeDescriptor>> {
        let layout = self.index.layout;
        let lowest = places.iter().map(|place| place.0).min()?;
        let base = self.index.symbols.iter().find(|symbol| symbol.linkage_name == "runtime.types")?.position;
        let are_addresses = layout.data_at(lowest).is_some();
        let descriptor = |&(place, ty): &(u64, TypeId)| {
            let position = if are_addresses { layout.data_at(place)? } else { base.plus(place) };
            Some(TypeDescriptor { position, ty, language: Language::Go })
        };
        Some(places.iter().filter_map(descriptor).collect())
    }

    fn rust_table(&self, global: &Entry) -> Option<TypeDescriptor> {
        let dwarf = &self.index.dwarf;
        if !global.string(Attr::Name)?.ends_with(b"{vtable}") {
            return None;
        }
        let table_type = dwarf.entry(global.reference(Attr::Type, dwarf)?).ok()?;
        let ty = self.index.type_at(table_type.reference(Attr::ContainingType, dwarf)?);
        let Value::Block(expression) = global.value(Attr::Location)? else { return None };
        match Evaluator::new(global.unit, self.index.layout).locate(expression, u64::MAX) {
            Ok(Some(Location::Memory(Address::Static(position)))) => {
                Some(TypeDescriptor { position, ty, language: Language::Rust })
            }
            _ => None,
        }
    }
}
