//! The virtual tables of GCC and clang. An object points into the middle of one, behind its offsets and type.

use hashbrown::{HashMap, HashSet};

use super::{DynamicTypes, mangling};
use crate::codeview::write::fields::Definitions;
use crate::codeview::write::type_records::{FieldList, Index, Tag};
use crate::codeview::write::virtual_bases::{
    MAX_COPIED_MEMBERS, all_virtual_bases, flat_fields, member_count, virtual_bases,
};
use crate::codeview::write::{Spelling, TypeIndexes};
use crate::model::*;
use crate::program::Program;

const MAX_TABLE_SIZE: u64 = 1 << 16;
const MAX_BASES: usize = 256;

/// All the tables of one class.
struct Tables {
    start: Position,
    words: Vec<i64>,
    /// For each base with a table of its own: its offset in the class, and the index of the word that it points to.
    /// The class itself comes first.
    address_points: Vec<(u64, usize)>,
}

impl Tables {
    fn read(range: Range, class_size: u64, program: &Program) -> Option<Self> {
        let words = program.read_only.words(range);
        // Offsets come first. Under `-fno-rtti`, the first address is not that of the type but of a function.
        let (index, target) =
            words.iter().enumerate().find_map(|(at, &word)| Some((at, program.read_only.target(word)?)))?;
        let is_code = |target: Position| program.layout.code_ranges().any(|code| code.contains(target));
        let is_function =
            |at: usize| words.get(at).and_then(|&word| program.read_only.target(word)).is_some_and(is_code);
        let first = if is_code(target) { index } else { index + 1 };
        let &[0, type_info] = words.get(first.checked_sub(2)?..first)? else { return None };
        let mut address_points = vec![(0, first)];
        for (at, pair) in words.windows(2).enumerate().skip(first) {
            // A table starts with the distance back to the whole object, and the same type again.
            // Without types the offsets before a table look the same, but no function follows them.
            let is_start = pair[0] < 0 && pair[0].unsigned_abs() < class_size && pair[1] == type_info;
            if is_start && (type_info != 0 || is_function(at + 2)) {
                address_points.push((pair[0].unsigned_abs(), at + 2));
            }
            if address_points.len() > MAX_BASES {
                return None;
            }
        }
        Some(Self { start: range.start, words, address_points })
    }

    /// Each virtual base with its offset in a whole object.
    fn virtual_bases(&self, class: TypeId, types: &TypeTable) -> Vec<(TypeId, u64)> {
        let mut placed = vec![(class, 0u64)];
        for index in 0..MAX_BASES {
            let Some(&(ty, start)) = placed.get(index) else { break };
            for base in types.aggregate(ty).map(|class| virtual_bases(class, types)).unwrap_or_default() {
                let offset = || {
                    let holder = start.checked_add(base.holder)?;
                    let point = self.address_points.iter().find(|point| point.0 == holder)?.1;
                    let slot = point.checked_sub((base.table_offset / u32::from(types.pointer_size())) as usize)?;
                    holder.checked_add_signed(*self.words.get(slot)?)
                };
                let fits = |offset: &u64| types.size(base.ty).is_some() && Some(*offset) < types.size(class);
                if placed.iter().all(|known| known.0 != base.ty) {
                    placed.extend(offset().filter(fits).map(|offset| (base.ty, offset)));
                }
            }
        }
        placed.split_off(1)
    }
}

/// The name of a class that the DWARF and the demangler agree on.
fn key_of(name: &QualifiedName, spelling: &Spelling) -> String {
    spelling.qualified(name).replace(' ', "")
}

fn template_of(name: &QualifiedName) -> &str {
    name.leaf().split('<').next().unwrap_or_default()
}

/// The tables whose class has one definition. Classes in anonymous namespaces may share a name.
fn tables_with_classes(program: &Program, spelling: &Spelling) -> Vec<(Range, TypeId)> {
    let mut tables = Vec::new();
    for (index, symbol) in program.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_code) {
        let mangled = symbol.linkage_name.strip_prefix("_ZTV").or_else(|| symbol.linkage_name.strip_prefix("__ZTV"));
        let Some(name) = mangled.and_then(|class| demangle(&format!("_Z{class}"))) else { continue };
        let later = &program.symbols[index..];
        let next = later.get(later.partition_point(|other| other.position == symbol.position));
        let limit = symbol.position.plus(MAX_TABLE_SIZE);
        tables.push((name, Range::new(symbol.position, next.map_or(limit, |next| next.position.min(limit)))));
    }
    if tables.is_empty() {
        return Vec::new();
    }
    let templates: HashSet<_> = tables.iter().map(|(name, _)| template_of(name)).collect();
    let keys: Vec<_> = tables.iter().map(|(name, _)| key_of(name, spelling)).collect();
    // For each name: how many tables have it, and its classes.
    let mut by_name: HashMap<&str, (usize, Vec<TypeId>)> = HashMap::new();
    keys.iter().for_each(|key| by_name.entry(key).or_default().0 += 1);
    for (id, ty) in program.types().declared() {
        if let Type::Aggregate(class) = ty
            && class.size.is_some()
            && (class.has_own_virtual_table() || !class.bases.is_empty())
            && let Some(name) = class.name.as_ref().filter(|name| templates.contains(template_of(name)))
            && let Some((_, classes)) = by_name.get_mut(&*key_of(name, spelling))
        {
            classes.push(id);
        }
    }
    let with_class = |((_, range), key): (&(QualifiedName, Range), &String)| match &by_name[&**key] {
        (1, classes) if classes.len() == 1 => Some((*range, classes[0])),
        _ => None,
    };
    tables.iter().zip(&keys).filter_map(with_class).collect()
}

/// The direct base at an offset, unless a debugger could take another one for it.
fn base_at(class: &Aggregate, offset: u64, types: &TypeTable) -> Option<TypeId> {
    let has_data = |base: &&Base| types.size(base.ty) >= Some(types.pointer_size().into());
    let base = types.bare_id(class.bases.iter().filter(has_data).find(|base| base.offset == Some(offset))?.ty);
    let mut all: Vec<_> = class.bases.iter().collect();
    for index in 0..MAX_BASES {
        let Some(next) = all.get(index) else {
            return (all.iter().filter(|other| types.bare_id(other.ty) == base).count() == 1).then_some(base);
        };
        all.extend(types.aggregate(next.ty).into_iter().flat_map(|inner| &inner.bases));
    }
    None
}

/// A name near the class's own, which can be mangled.
fn plain_name(name: &str, taken: &mut UniqueNames) -> String {
    const MAX_LENGTH: usize = 200;
    let name = name.replace("`anonymous namespace'::", "");
    let plain = |part: &str| {
        let words = part.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|word| !word.is_empty());
        let joined = words.collect::<Vec<_>>().join("$");
        let joined = &joined[..joined.len().min(MAX_LENGTH)];
        if mangling::is_identifier(joined) { joined.to_owned() } else { format!("_{joined}") }
    };
    let mut parts: Vec<_> = scope_names(&name).map(plain).collect();
    parts.drain(..parts.len().saturating_sub(4));
    taken.add(&(parts.join("::") + "$")).replace('#', "")
}

/// The members of the virtual bases that are `placed`, less those that a more derived class hides.
fn visible_virtual_fields(class: &Aggregate, placed: &[(TypeId, u64)], types: &TypeTable) -> Vec<Field> {
    let mut visible = Vec::new();
    if placed.is_empty() || member_count(class, types) - class.fields.len() > MAX_COPIED_MEMBERS {
        return visible;
    }
    let mut names: HashSet<_> = flat_fields(class, 0, types).into_iter().map(|field| field.name).collect();
    names.extend(class.statics.iter().map(|member| member.name.clone()));
    let with_class = |ty: TypeId| Some((ty, types.aggregate(ty)?));
    let mut bases: Vec<_> = all_virtual_bases(class, types).into_iter().filter_map(with_class).collect();
    // A class has more virtual bases than any of them.
    bases.sort_by_cached_key(|base| std::cmp::Reverse(all_virtual_bases(base.1, types).len()));
    for (ty, base) in bases.into_iter().take_while(|base| member_count(base.1, types) <= MAX_COPIED_MEMBERS) {
        let offset = placed.iter().find(|known| known.0 == ty).map(|known| known.1);
        let mut fields = flat_fields(base, offset.unwrap_or(0), types);
        fields.retain(|field| field.name.is_empty() || names.insert(field.name.clone()));
        if offset.is_some() {
            visible.extend(fields);
        }
    }
    visible
}

pub fn add_tables(program: &Program, spelling: &Spelling, indexes: &TypeIndexes, out: &mut DynamicTypes) {
    let types = program.types();
    let mangled = |ty: TypeId| mangling::qualified(&spelling.type_name(ty, types));
    let mut stand_ins = UniqueNames::default();
    for (range, id) in tables_with_classes(program, spelling) {
        let (Some(class), Some(size)) = (types.aggregate(id), types.size(id)) else { continue };
        let Some(tables) = Tables::read(range, size, program) else { continue };
        let position = |point: usize| tables.start.plus(point as u64 * u64::from(types.pointer_size()));
        let own_name = mangled(id);
        let mut unnamed = Vec::new();
        for &(offset, point) in &tables.address_points {
            let base = if offset == 0 { Some(String::new()) } else { base_at(class, offset, types).and_then(mangled) };
            match (&own_name, base) {
                (Some(class), Some(base)) => out.add_table(position(point), class, &base),
                _ => unnamed.push((offset, point)),
            }
        }
        if unnamed.is_empty() {
            continue;
        }
        // A class derived from it has a name that can be mangled, and a base with such a name at each table.
        let name = plain_name(&spelling.type_name(id, types), &mut stand_ins);
        let Some(stand_in) = mangling::qualified(&name) else { continue };
        out.run.members.add_base(Index::Global(indexes.reference[id.index()]), 0);
        for (offset, point) in unnamed {
            let mark = format!("__at{offset}");
            let empty = out.run.records.add_tag(&Tag::of_addition(&mark), 1, Some(&mut FieldList::default()));
            out.run.members.add_base(Index::Local(empty), offset);
            out.add_table(position(point), &stand_in, &format!("{mark}@@"));
        }
        // As bases, `dx` could not name their members.
        let fields = visible_virtual_fields(class, &tables.virtual_bases(id, types), types);
        Definitions { types, indexes, spelling }.list_fields(&fields, &mut out.run);
        out.run.records.add_tag(&Tag::of_addition(&name), size, Some(&mut out.run.members));
    }
}
