//! Rust's trait objects and Go's interfaces. Their pointer to a table counts as an object with virtual functions, and
//! each table has a class that adds the pointer beside it, with the type of the value.

use hashbrown::HashMap;

use super::{DynamicTypes, mangling};
use crate::codeview::constants::*;
use crate::codeview::write::TypeIndexes;
use crate::codeview::write::derived::pointer_attributes;
use crate::codeview::write::type_records::{FieldList, Index, Tag};
use crate::model::{Language, PointerKind, Position, Range, Symbol};
use crate::program::{Program, TypeDescriptor};
use crate::support::bytes::Put;

/// The base of those classes.
pub const INTERFACE_TABLE: &str = "__table";
/// The template of those whose member `value` is the value.
pub const HELD_VALUE: &str = "__held";
/// The template of those whose member points to it.
pub const BOXED_VALUE: &str = "__boxed";

/// The tables of Go's interfaces with methods. The second word of each points to the descriptor of a type.
fn method_tables(program: &Program, descriptors: &[TypeDescriptor]) -> Vec<(Position, TypeDescriptor)> {
    let by_position: HashMap<_, _> = descriptors.iter().map(|it| (it.position, *it)).collect();
    let word = u64::from(program.types().pointer_size());
    let typed = |symbol: &Symbol| {
        let words = program.read_only.words(Range::new(symbol.position, symbol.position.plus(2 * word)));
        Some((symbol.position, *by_position.get(&program.read_only.target(*words.get(1)?)?)?))
    };
    let is_table = |symbol: &&Symbol| ["go:itab.", "go.itab."].iter().any(|it| symbol.linkage_name.starts_with(it));
    program.symbols.iter().filter(is_table).filter_map(typed).collect()
}

/// Whether the word beside the table is the value itself, and not a pointer to it.
fn is_held(descriptor: TypeDescriptor, program: &Program) -> Option<bool> {
    const DIRECT_INTERFACE: u8 = 1 << 5;
    if descriptor.language != Language::Go {
        // A pointer to nothing cannot be followed.
        return Some(program.types().size(descriptor.ty) == Some(0));
    }
    // Two words and a hash come first. Go 1.26 moved the flag out of the kind.
    let start = descriptor.position.plus(2 * u64::from(program.types().pointer_size()) + 4);
    let &[flags, _, _, kind] = program.read_only.bytes_from(start).first_chunk()?;
    Some((flags | kind) & DIRECT_INTERFACE != 0)
}

pub fn add_tables(program: &Program, indexes: &TypeIndexes, out: &mut DynamicTypes) {
    let Some(table) = indexes.interface_table else { return };
    let types = program.types();
    let word = u64::from(types.pointer_size());
    let mut descriptors = program.source.dynamic_types();
    descriptors.retain(|it| program.layout.locate(it.position).is_some());
    let mut tables: Vec<_> = descriptors.iter().map(|it| (it.position, *it)).collect();
    if descriptors.iter().any(|it| it.language == Language::Go) {
        tables.extend(method_tables(program, &descriptors));
    }
    let base = mangling::qualified(INTERFACE_TABLE).unwrap_or_default();
    let mut classes = HashMap::new();
    for (position, descriptor) in tables {
        let Some(is_held) = is_held(descriptor, program) else { continue };
        let is_go = descriptor.language == Language::Go;
        let ty = types.bare_id(descriptor.ty);
        let number = classes.len() as u32;
        let class = classes.entry((ty, is_go, is_held)).or_insert_with(|| {
            let template = if is_held { HELD_VALUE } else { BOXED_VALUE };
            let mut members = FieldList::default();
            // Rust has the pointer before the table, and Go after it.
            members.add_base(Index::Global(table), if is_go { 0 } else { word });
            if let Some(value) = indexes.complete(ty, types)
                && types.size(ty).is_some()
            {
                let attributes = pointer_attributes(PointerKind::Plain, types.pointer_size());
                let pointer =
                    |out: &mut DynamicTypes| out.run.records.add(LF_POINTER, |out| out.u32(value).u32(attributes));
                let value = if is_held { Index::Global(value) } else { Index::Local(pointer(out)) };
                members.add_member("value", value, if is_go { word } else { 0 });
            }
            out.run.records.add_tag(&Tag::of_addition(&format!("{template}<{number}>")), 2 * word, Some(&mut members));
            mangling::numbered(template, number)
        });
        out.add_table(position, class, &base);
    }
}
