//! Writes the type table in stages, so that every record refers only to earlier ones: enums and
//! forward references, derived types, the remaining signatures, then the definitions of aggregates.

use std::sync::atomic::AtomicBool;

use super::derived;
use super::dynamic::INTERFACE_TABLE;
use super::fields::Definitions;
use super::natvis::Viewed;
use super::primitives::simple;
use super::spelling::Spelling;
use super::type_records::{FieldList, Local, Tag, TypeRecords};
use super::views::add_view;
use crate::codeview::constants::*;
use crate::codeview::record::{FIRST_INDEX, MAX_NAME_LENGTH, PutField};
use crate::library::Views;
use crate::model::{AggregateKind, Language, PointerKind, QualifiedName, Range, Type, TypeId, TypeTable};
use crate::report::ledger_key_of_type;
use crate::support::bytes::Put;
use crate::support::fingerprint::Fingerprint;
use crate::support::parallel::{self, in_order};
use crate::{Item, Omission, Report};

/// The index of each of the model's types.
pub struct TypeIndexes {
    /// For use in other types: an aggregate's is its forward reference.
    pub(super) reference: Vec<u32>,
    definition: Vec<u32>,
    /// An `LF_PROCEDURE` that says nothing of its result and parameters.
    pub(super) unknown_signature: u32,
    pub(super) unknown_type: u32,
    /// The base of the classes that give the value of an interface its type, in a program of Rust or Go.
    pub(super) interface_table: Option<u32>,
    /// The index that follows the last.
    pub(super) end: u32,
    pub(super) viewed: Viewed,
    /// Whether a module has wrapped a variable in a structure.
    pub(super) has_wrappers: AtomicBool,
}

impl TypeIndexes {
    /// `None` if CodeView cannot express the type.
    #[inline]
    pub(super) fn reference(&self, id: TypeId) -> Option<u32> {
        Some(self.reference[id.index()]).filter(|&index| index != simple::UNTRANSLATED)
    }

    /// Sentry cannot read `T_NOTTRANS`, and drops an inlined call that has it in its signature.
    pub(super) fn in_signature(&self, id: TypeId) -> u32 {
        self.reference(id).unwrap_or(self.unknown_type)
    }

    /// Sentry drops an inlined call whose `LF_FUNC_ID` has any type but an `LF_PROCEDURE`. So the method of
    /// a lambda, whose class has no name for an `LF_MFUNC_ID`, has such a twin just before its own record.
    pub(super) fn for_function_id(&self, id: TypeId, types: &TypeTable) -> u32 {
        match types.signature(id).zip(self.reference(id)) {
            Some((signature, index)) if types.class_of(signature).is_some() => index - 1,
            Some((_, index)) => index,
            None => self.unknown_signature,
        }
    }

    /// For use in symbols, which need no detour through a forward reference.
    #[inline]
    pub(super) fn complete(&self, id: TypeId, types: &TypeTable) -> Option<u32> {
        let reference = self.reference(id)?;
        let bare = types.bare_id(id).index();
        Some(if reference == self.reference[bare] && self.definition[bare] != 0 {
            self.definition[bare]
        } else {
            reference
        })
    }
}

/// Gives `sink` the runs of records, in the order of their indexes.
pub fn write_types<E: Send>(
    types: &TypeTable,
    spelling: &Spelling,
    report: &mut Report,
    sink: &mut (dyn FnMut(&[u8]) -> Result<(), E> + Send),
) -> Result<TypeIndexes, E> {
    let mut stream = Stream { sink, next: FIRST_INDEX, report, viewed: Viewed::default() };
    let mut indexes = TypeIndexes {
        reference: vec![simple::UNTRANSLATED; types.len()],
        definition: vec![0; types.len()],
        unknown_signature: 0,
        unknown_type: 0,
        interface_table: None,
        end: 0,
        viewed: Viewed::default(),
        has_wrappers: AtomicBool::new(false),
    };
    let heads = heads(types, spelling);
    let (enums, aggregates) = heads.split_at(heads.partition_point(|head| head.kind == LF_ENUM));

    let enums = stream.add_each(enums, 256, |head, run| {
        Some((head.id, enumeration(head.id, &head.tag(types, spelling), types, spelling, run)?))
    })?;
    set_all(&mut indexes.reference, enums);

    let first_derived = stream.next + aggregates.len() as u32;
    aggregates.iter().zip(stream.next..).for_each(|(head, index)| indexes.reference[head.id.index()] = index);
    let declare =
        |head: &Head, run: &mut Run| Some((head.id, run.records.add_tag(&head.tag(types, spelling), 0, None)));
    let (derived, declared) = parallel::join(
        || derived::write(types, spelling, &mut indexes, first_derived),
        || stream.add_each(aggregates, 1024, declare),
    );
    declared.and_then(|_| stream.add(derived))?;

    let signatures = stream.add_each(types.lone_signatures(), 4096, |&id, run| {
        Some((id, run.signatures.add(types.signature(id)?, types, &indexes, &mut run.records)))
    })?;
    set_all(&mut indexes.reference, signatures);

    let has_interfaces = |name: &QualifiedName| matches!(name.language, Language::Rust | Language::Go);
    if aggregates.iter().any(|head| types[head.id].name().is_some_and(has_interfaces)) {
        let mut run = Run::default();
        run.members.add_virtual_table(1, types.pointer_size(), &mut run.records);
        let table = run.define(&Tag::of_addition(INTERFACE_TABLE), types.pointer_size().into());
        indexes.interface_table = Some(stream.next + table.0);
        stream.add(run.records)?;
    }

    let definitions = Definitions { types, indexes: &indexes, spelling };
    let views = Views::new(types);
    let defined = stream.add_each(aggregates, 256, |head, run| {
        let aggregate = types.aggregate(head.id)?;
        let size = types.size(head.id)?;
        let tag = &head.tag(types, spelling);
        if aggregate.variants.is_some()
            && let Some(parts) = spelling.tagged_unions.parts.get(&head.id)
        {
            definitions.add_union_parts(tag, aggregate, parts, run);
        }
        let viewed_bases = definitions.add_virtual_bases(tag, aggregate, run);
        definitions.list_members(aggregate, &viewed_bases, run);
        if viewed_bases.is_empty()
            && let Some(view) = views.of(head.id)
        {
            add_view(tag, &view, size, types, &indexes, run);
        }
        Some((head.id, run.define(tag, size)))
    })?;
    drop(views);
    stream.add_each(&Vec::from_iter(types.compressed_references()), 256, |&(id, reference), run| {
        definitions.add_object(id, reference, run);
        None
    })?;
    set_all(&mut indexes.definition, defined);
    indexes.end = stream.next;
    indexes.viewed = stream.viewed;
    Ok(indexes)
}

/// Counts the types and typedefs that have no record.
pub fn report_absent(types: &TypeTable, indexes: &TypeIndexes, report: &mut Report) {
    let mut is_nested = vec![false; types.len()];
    for (_, ty) in types.declared() {
        if let Type::Aggregate(class) = ty {
            class.nested.iter().for_each(|id| is_nested[id.index()] |= class.size.is_some());
        }
    }
    for (id, ty) in types.iter() {
        let is_absent = |id| indexes.reference(id).is_none();
        if is_absent(id) {
            report.note_key(ledger_key_of_type(id));
        }
        let reason = match ty {
            Type::Typedef(_) | Type::Enum(_) if is_absent(id) => Omission::InexpressibleType,
            Type::Typedef(typedef) if !typedef.is_global && !is_nested[id.index()] => Omission::LocalTypedef,
            Type::Pointer(_, target) if is_absent(*target) => Omission::InexpressibleType,
            Type::Pointer(PointerKind::Plain, target) if types.is_unsized_array(*target) => Omission::InexpressibleType,
            Type::Function(signature)
                if signature.parameters.iter().copied().chain([signature.result]).any(is_absent) =>
            {
                Omission::InexpressibleType
            }
            _ => continue,
        };
        report.omit(reason);
        if report.ledger.is_some() {
            report.note(Item::Type, &ty.name().map(QualifiedName::joined).unwrap_or_default(), Range::ALL);
        }
    }
}

/// What one thread writes at a time.
#[derive(Default)]
pub(super) struct Run {
    pub records: TypeRecords,
    pub members: FieldList,
    signatures: derived::Signatures,
    pub viewed: Viewed,
    pub report: Report,
}

impl Run {
    pub fn omit(&mut self, reason: Omission, member: &str) {
        self.report.omit_from(reason, Item::Type, member, Range::ALL);
    }

    fn define(&mut self, tag: &Tag, extent: u64) -> Local {
        self.report.counts.types += 1;
        self.report.omit_many(Omission::LongName, (tag.name.len() > MAX_NAME_LENGTH).into());
        self.records.add_tag(tag, extent, Some(&mut self.members))
    }
}

struct Stream<'a, E> {
    sink: &'a mut (dyn FnMut(&[u8]) -> Result<(), E> + Send),
    next: u32,
    report: &'a mut Report,
    viewed: Viewed,
}

impl<E: Send> Stream<'_, E> {
    fn add(&mut self, mut records: TypeRecords) -> Result<(), E> {
        records.place(self.next);
        self.next += records.count;
        (self.sink)(&records.bytes)
    }

    /// Calls `write` on runs of `length` items in parallel, and gives the index of each record that it returns.
    fn add_each<T: Sync>(
        &mut self,
        items: &[T],
        length: usize,
        write: impl Fn(&T, &mut Run) -> Option<(TypeId, Local)> + Sync,
    ) -> Result<Vec<(TypeId, u32)>, E> {
        const USUAL_RUN_SIZE: usize = 1 << 18;
        let blank = self.report.branch();
        let mut indexes = Vec::with_capacity(items.len());
        let write_run = |number: usize| {
            let mut run = Run { report: blank.clone(), ..Run::default() };
            run.records.bytes.reserve(items.len().min(length) * (USUAL_RUN_SIZE / length));
            let written: Vec<_> =
                items[number * length..].iter().take(length).filter_map(|item| write(item, &mut run)).collect();
            (run.records, run.report, run.viewed, written)
        };
        in_order(
            items.len().div_ceil(length),
            write_run,
            |run| run.0.bytes.len(),
            |(records, report, viewed, written)| {
                self.viewed.absorb(viewed);
                indexes.extend(written.into_iter().map(|(id, local)| (id, self.next + local.0)));
                self.report.absorb(report);
                self.add(records)
            },
        )?;
        Ok(indexes)
    }
}

fn set_all(table: &mut [u32], indexes: Vec<(TypeId, u32)>) {
    indexes.into_iter().for_each(|(id, index)| table[id.index()] = index);
}

/// A [`Tag`] without its name. All names together are large, so each is spelled when it is written.
struct Head {
    kind: u16,
    id: TypeId,
    number: u64,
    has_duplicate_name: bool,
}

impl Head {
    fn tag<'a>(&self, types: &'a TypeTable, spelling: &Spelling) -> Tag<'a> {
        let Self { kind, id, number, has_duplicate_name } = *self;
        Tag { kind, name: spelling.type_name(id, types), number, has_duplicate_name }
    }
}

/// The heads of all enums, then of all aggregates.
///
/// WinDbg resolves a forward reference by name alone unless the type is scoped, and then cannot
/// find it by name. So a name's first definition stays unscoped, and the others are duplicates.
fn heads(types: &TypeTable, spelling: &Spelling) -> Vec<Head> {
    let tagged = types.declared().filter(|(_, ty)| matches!(ty, Type::Enum(_) | Type::Aggregate(_)));
    let (mut ids, aggregates): (Vec<_>, Vec<_>) =
        tagged.map(|(id, _)| id).partition(|&id| types.aggregate(id).is_none());
    ids.extend(aggregates);
    let describe = |(index, &id): (usize, &TypeId)| {
        let kind = match types.aggregate(id).map(|aggregate| aggregate.kind) {
            Some(AggregateKind::Struct) => LF_STRUCTURE,
            Some(AggregateKind::Class) => LF_CLASS,
            Some(AggregateKind::Union) => LF_UNION,
            None => LF_ENUM,
        };
        let name = types[id].name().map(QualifiedName::joined);
        let hash_of = |name: &[u8]| Fingerprint::of(&name[..name.len().min(MAX_NAME_LENGTH)]);
        let hash = name.as_ref().map_or(Fingerprint::ZERO, |name| hash_of(name.as_bytes()));
        // One object's declaration must find another's definition.
        let number = if spelling.salt.is_some() && name.is_some() { hash.table_hash() } else { spelling.number(id) };
        let head = Head { kind, id, number, has_duplicate_name: false };
        (head, (hash, types.size(id).is_none(), id, index as u32))
    };
    let (mut heads, mut keys): (Vec<_>, Vec<_>) = parallel::map(&ids, 256, describe);
    parallel::sort(&mut keys);
    for pair in keys.windows(2).filter(|pair| pair[0].0 != Fingerprint::ZERO && pair[0].0 == pair[1].0) {
        let head = &mut heads[pair[1].3 as usize];
        head.has_duplicate_name = true;
        head.number = spelling.number(head.id);
    }
    heads
}

fn enumeration(id: TypeId, tag: &Tag, types: &TypeTable, spelling: &Spelling, run: &mut Run) -> Option<Local> {
    const PUBLIC: u16 = 3;
    let Type::Enum(definition) = &types[id] else { return None };
    let underlying = simple::integer(definition.size, types.is_signed(id)?)?;
    for (name, value) in &definition.enumerators {
        if let Some(value) = types.integer(id, value) {
            run.members.add(LF_ENUMERATE, |out| out.u16(PUBLIC).number(value).name(&spelling.plain(name.as_str())));
        }
    }
    Some(run.define(tag, underlying.into()))
}
