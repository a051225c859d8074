//! What C++ finds through an object's tables: its real class, and its virtual bases.

use super::dump::number_of;
use super::object::{Object, Storage};
use super::selection::without_spaces;
use super::show::Viewer;
use crate::model::*;

/// The class whose table of virtual functions a symbol names, and whether the table has Itanium's layout.
fn class_of_table(symbol: &str) -> Option<(QualifiedName, bool)> {
    if let Some(class) = symbol.trim_start_matches('_').strip_prefix("ZTV") {
        return Some((demangle(&format!("_Z{class}"))?, true));
    }
    // Microsoft's tables for further bases have longer names, and their objects start elsewhere.
    let class = symbol.strip_prefix("??_7")?.strip_suffix("6B@")?;
    Some((demangle(&format!("?{class}3HA"))?, false))
}

impl Viewer<'_> {
    /// A signed number in a table, which the dump rarely has.
    fn offset_at(&self, address: u64, size: usize) -> Option<i64> {
        let bytes = self.activation.modules.constant_bytes(address, size);
        let unused = 64 - 8 * size as u32;
        (bytes.len() == size).then(|| (number_of(&bytes) as i64) << unused >> unused)
    }

    fn may_start_with_table(&self, class: TypeId) -> bool {
        let classes = std::iter::successors(self.types.aggregate(class), |class| {
            self.types.aggregate(class.bases.iter().find(|base| base.offset == Some(0))?.ty)
        });
        let has_table = |class: &Aggregate| {
            class.size.is_none() || class.fields.iter().any(|it| it.name.starts_with("_vptr") || it.name == "__vfptr")
        };
        classes.take(MAX_SCOPE_DEPTH).any(has_table)
    }

    /// The whole object that this is a base of, if its class is another.
    pub fn with_dynamic_type(&self, object: &Object) -> Option<Object> {
        let dump = self.activation.modules.dump;
        let Storage::Memory(address) = object.storage else { return None };
        let own_name = self.types.aggregate(object.ty)?.name.as_ref()?;
        self.may_start_with_table(object.ty).then_some(())?;
        let table = dump.word_at(address)?;
        let module = self.activation.modules.at(table)?;
        let symbols = &module.info.program.symbols;
        let before = &symbols[..symbols.partition_point(|symbol| symbol.position <= module.position_of(table))];
        let nearest = before.chunk_by(|a, b| a.position == b.position).next_back()?;
        let mut tables = nearest.iter().filter_map(|symbol| class_of_table(&symbol.linkage_name));
        let (name, is_itanium) = tables.next()?;
        // Tables may be folded, and one without a symbol must not get its neighbour's.
        if tables.any(|(other, _)| other != name) || (!is_itanium && nearest[0].position != module.position_of(table)) {
            return None;
        }
        if without_spaces(name.full()).eq(without_spaces(own_name.full())) {
            return None;
        }
        let word = dump.word_size();
        let to_top = if is_itanium { self.offset_at(table.wrapping_sub(2 * word as u64), word)? } else { 0 };
        let is_wanted = |(_, ty): &(TypeId, &Type)| {
            matches!(ty, Type::Aggregate(class) if class.size.is_some())
                && ty.name().is_some_and(|other| without_spaces(other.full()).eq(without_spaces(name.full())))
        };
        // Classes in anonymous namespaces may share a name.
        let mut definitions = self.types.declared().filter(is_wanted);
        match (definitions.next(), definitions.next()) {
            // Microsoft's only table may be that of a virtual base, which lies behind the class's own members.
            (Some((ty, _)), None) if to_top <= 0 && (is_itanium || self.may_start_with_table(ty)) => {
                Some(Object::at(address.wrapping_add_signed(to_top), ty))
            }
            (None, _) => {
                self.activation.module.selection.lacks(&name);
                None
            }
            _ => None,
        }
    }

    pub fn base_of(&self, object: &Object, base: &Base) -> Option<Object> {
        let dump = self.activation.modules.dump;
        let pointer_at = |offset: u32| object.storage.plus(offset.into()).number(dump.word_size() as u64, &dump.memory);
        let offset = match (base.offset, base.table_offset, base.vbtable) {
            (Some(offset), ..) => offset,
            (_, Some(before), _) => {
                self.offset_at((pointer_at(0)? as u64).wrapping_sub(before.into()), dump.word_size())? as u64
            }
            (_, _, Some(VbTableEntry { pointer_offset, index })) => {
                let entry = (pointer_at(pointer_offset)? as u64).wrapping_add(4 * u64::from(index));
                u64::from(pointer_offset).wrapping_add_signed(self.offset_at(entry, 4)?)
            }
            _ => return None,
        };
        Some(object.part(offset, base.ty))
    }
}
