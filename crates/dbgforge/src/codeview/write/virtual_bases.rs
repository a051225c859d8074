//! Shows virtual bases through natvis. CodeView's own records find them in a table that only Microsoft's ABI has.

use compact_str::format_compact;
use hashbrown::HashSet;

use super::fields::Definitions;
use super::natvis::{Shown, Summary};
use super::primitives::simple;
use super::type_records::{FieldList, Index, Tag};
use super::types::Run;
use super::views::{ViewWriter, template_argument};
use crate::codeview::record::{VIEW_MEMBER, number_of_addition};
use crate::model::{Aggregate, Base, Field, TypeId, TypeTable, without_arguments};

/// A view of more would not fit into one file of natvis.
const MAX_BASES: usize = 32;
const MAX_VISITS: usize = 256;
/// Each derived class gets a copy of its bases' members, so their number is bounded.
pub const MAX_COPIED_MEMBERS: usize = 256;

/// A virtual base of a class, or of one of its other bases.
pub struct VirtualBase {
    pub ty: TypeId,
    /// Where the class that names it lies, and so its pointer to a table.
    pub holder: u64,
    /// How far before that table its offset from the holder is stored.
    pub table_offset: u32,
}

/// Those that are reached without passing another, each once.
pub fn virtual_bases(class: &Aggregate, types: &TypeTable) -> Vec<VirtualBase> {
    let mut found: Vec<VirtualBase> = Vec::new();
    let mut pending = smallvec::SmallVec::<[_; 8]>::new();
    pending.push((class, 0u64));
    for _ in 0..MAX_VISITS {
        let Some((class, holder)) = pending.pop() else { break };
        for base in &class.bases {
            let ty = types.bare_id(base.ty);
            match (base.offset, base.table_offset) {
                (Some(offset), _) => {
                    pending.extend(types.aggregate(ty).map(|base| (base, holder.saturating_add(offset))))
                }
                (None, Some(table_offset)) if found.len() < MAX_BASES && found.iter().all(|known| known.ty != ty) => {
                    found.push(VirtualBase { ty, holder, table_offset });
                }
                _ => {}
            }
        }
    }
    found
}

/// Those of its virtual bases too.
pub fn all_virtual_bases(class: &Aggregate, types: &TypeTable) -> Vec<TypeId> {
    let mut all: Vec<_> = virtual_bases(class, types).iter().map(|base| base.ty).collect();
    for index in 0..MAX_BASES {
        let Some(&next) = all.get(index) else { break };
        for base in types.aggregate(next).map(|inner| virtual_bases(inner, types)).unwrap_or_default() {
            if !all.contains(&base.ty) {
                all.push(base.ty);
            }
        }
    }
    all
}

/// How many members a class and its plain bases have.
pub fn member_count(class: &Aggregate, types: &TypeTable) -> usize {
    let mut count = 0;
    let mut pending = vec![class];
    for _ in 0..MAX_VISITS {
        let Some(class) = pending.pop() else { break };
        count += class.fields.len();
        let plain = class.bases.iter().filter(|base| base.offset.is_some());
        pending.extend(plain.filter_map(|base| types.aggregate(base.ty)));
    }
    count
}

/// The members of a class that lies at `start`, and those of its plain bases.
pub fn flat_fields(class: &Aggregate, start: u64, types: &TypeTable) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    let mut names = HashSet::new();
    let mut pending = vec![(class, start)];
    for _ in 0..MAX_VISITS {
        let Some((class, start)) = pending.pop() else { break };
        for field in &class.fields[usize::from(class.has_own_virtual_table())..] {
            // A derived class hides its bases' members of the same name.
            if field.name.is_empty() || names.insert(&field.name) {
                fields.push(Field {
                    bit_offset: field.bit_offset.saturating_add(start.saturating_mul(8)),
                    ..field.clone()
                });
            }
        }
        let placed = |base: &Base| Some((types.aggregate(base.ty)?, start.saturating_add(base.offset?)));
        pending.extend(class.bases.iter().rev().filter_map(placed));
    }
    fields.sort_by_key(|field| field.bit_offset);
    fields
}

impl Definitions<'_> {
    /// Adds a view of the class's own members and those of its virtual bases. Returns the bases that it shows.
    pub(super) fn add_virtual_bases(&self, tag: &Tag, class: &Aggregate, run: &mut Run) -> Vec<TypeId> {
        let bases = self.viewable_bases(class);
        if bases.is_empty() || !run.viewed.add(&tag.name, Shown::VirtualBases(bases.len() as u8), Summary::None) {
            return Vec::new();
        }
        // What is left out of the members is counted for their classes.
        let blank = run.report.branch();
        let report = std::mem::replace(&mut run.report, blank);
        let mut budget = MAX_BASES;
        let view = self.view_with_bases(class, &bases, tag.number, &mut budget, run);
        run.report = report;
        run.members.add_member(VIEW_MEMBER, view, 0);
        let classes = bases.iter().filter_map(|base| self.types.aggregate(base.ty));
        let further = classes.flat_map(|inner| self.viewable_bases(inner));
        further.map(|base| base.ty).chain(bases.iter().map(|base| base.ty)).collect()
    }

    fn viewable_bases(&self, class: &Aggregate) -> Vec<VirtualBase> {
        let types = self.types;
        let mut bases = if class.bases.is_empty() { Vec::new() } else { virtual_bases(class, types) };
        if bases.is_empty() || member_count(class, types) - class.fields.len() > MAX_COPIED_MEMBERS {
            return Vec::new();
        }
        // A base of another one shows inside that, which may hide its members.
        let classes = bases.iter().filter_map(|base| types.aggregate(base.ty));
        let further: Vec<_> = classes.flat_map(|inner| all_virtual_bases(inner, types)).collect();
        let fits = |inner: &Aggregate| inner.size.is_some() && member_count(inner, types) <= MAX_COPIED_MEMBERS;
        bases.retain(|base| {
            !further.contains(&base.ty)
                && types.aggregate(base.ty).is_some_and(fits)
                && base.table_offset.is_multiple_of(types.pointer_size().into())
        });
        bases
    }

    /// `budget` bounds the recursion into virtual bases that have more of them.
    fn view_with_bases(
        &self,
        class: &Aggregate,
        bases: &[VirtualBase],
        number: u64,
        budget: &mut usize,
        run: &mut Run,
    ) -> Index {
        let Self { types, indexes, .. } = *self;
        let number = template_argument(number);
        let mut view = FieldList::default();
        view.add_member("own", self.flattened(class, &format_compact!("__own<{number}>"), run), 0);
        for (index, base) in bases.iter().enumerate() {
            let Some(inner) = types.aggregate(base.ty) else { continue };
            let name = format_compact!("__base<{number},{index}>");
            let further = if *budget > 0 { self.viewable_bases(inner) } else { Vec::new() };
            if further.is_empty() {
                self.flattened(inner, &name, run);
            } else {
                *budget -= 1;
                let nested = self.view_with_bases(inner, &further, number_of_addition(name.as_bytes()), budget, run);
                let leaf = types[base.ty].name().map_or("base", |name| without_arguments(name.leaf()));
                run.members.add_member(leaf, nested, 0);
                run.records.add_tag(&Tag::of_addition(&name), inner.size.unwrap_or(0), Some(&mut run.members));
            }
            // The element before the table then starts with the base's offset.
            let offset = Index::Global(if types.pointer_size() == 8 { simple::I64 } else { simple::INT });
            let mut writer = ViewWriter::new(number, types, indexes, &mut run.records);
            let before_table = writer.array(offset, base.table_offset.into());
            view.add_member(&format_compact!("table{index}"), writer.pointer(before_table), base.holder);
        }
        let shown = Shown::VirtualBases(bases.len() as u8);
        run.viewed.add_view(shown);
        let name = format_compact!("{}<{number}>", shown.template());
        Index::Local(run.records.add_tag(&Tag::of_addition(&name), class.size.unwrap_or(0), Some(&mut view)))
    }

    /// A structure of a class's members, without a pointer to virtual functions. A debugger would follow
    /// that to the whole object, and so to this view again, for ever.
    fn flattened(&self, class: &Aggregate, name: &str, run: &mut Run) -> Index {
        self.list_fields(&flat_fields(class, 0, self.types), run);
        Index::Local(run.records.add_tag(&Tag::of_addition(name), class.size.unwrap_or(0), Some(&mut run.members)))
    }
}
