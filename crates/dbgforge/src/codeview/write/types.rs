//! Writes the type table in stages, so that every record refers only to earlier ones: enums and
//! forward references, derived types, the remaining signatures, then the definitions of aggregates.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::derived;
use super::fields::Definitions;
use super::primitives::simple;
use super::spelling::Spelling;
use super::type_records::{FieldList, Local, Tag, TypeRecords};
use crate::codeview::record::{FIRST_INDEX, MAX_NAME_LENGTH, PutField, leaf};
use crate::model::{Aggregate, AggregateKind, Enum, Range, Type, TypeId, TypeTable};
use crate::report::ledger_key_of_type;
use crate::support::bytes::Put;
use crate::support::fingerprint::Fingerprint;
use crate::{Item, Omission, Report};

/// The index of each of the model's types.
pub struct TypeIndexes {
    /// For use in other types: an aggregate's is its forward reference.
    pub(super) reference: Vec<u32>,
    definition: Vec<u32>,
}

impl TypeIndexes {
    /// `None` if CodeView cannot express the type.
    #[inline]
    pub(super) fn reference(&self, id: TypeId) -> Option<u32> {
        Some(self.reference[id.index()]).filter(|&index| index != simple::UNTRANSLATED)
    }

    /// For use in symbols, which need no detour through a forward reference.
    #[inline]
    pub(super) fn complete(&self, id: TypeId, types: &TypeTable) -> Option<u32> {
        let (reference, bare) = (self.reference(id)?, types.bare_id(id).index());
        Some(if reference == self.reference[bare] && self.definition[bare] != 0 {
            self.definition[bare]
        } else {
            reference
        })
    }
}

/// The runs of records in the order of their indexes.
pub fn write_types(types: &TypeTable, spelling: &Spelling, report: &mut Report) -> (Vec<TypeRecords>, TypeIndexes) {
    let mut stream = Stream { types, runs: Vec::new(), next: FIRST_INDEX, report };
    let mut indexes =
        TypeIndexes { reference: vec![simple::UNTRANSLATED; types.len()], definition: vec![0; types.len()] };
    let tags = Tags { types, spelling, namesakes: namesakes(types) };
    let declare = |id, run: &mut Run| match &types[id] {
        Type::Enum(definition) => enumeration(id, definition, &tags, run),
        Type::Aggregate(aggregate) => Some(run.records.add_tag(&tags.of(id, kind_of(aggregate), 0), None)),
        _ => None,
    };
    set_all(&mut indexes.reference, stream.add_in_parallel(declare));
    let derived = derived::write(types, &mut indexes, stream.next);
    stream.add(derived);
    let signatures = stream.add_in_parallel(|id, run| match &types[id] {
        Type::Function(signature) if !types.is_operand(id) => {
            Some(run.signatures.add(signature, types, &indexes, &mut run.records))
        }
        _ => None,
    });
    set_all(&mut indexes.reference, signatures);
    let definitions = Definitions { types, indexes: &indexes, spelling };
    let defined = stream.add_in_parallel(|id, run| {
        let Type::Aggregate(aggregate) = &types[id] else { return None };
        let size = aggregate.size?;
        definitions.list_members(aggregate, run);
        Some(run.define(&tags.of(id, kind_of(aggregate), size)))
    });
    set_all(&mut indexes.definition, defined);
    (stream.runs, indexes)
}

/// Counts the types and typedefs that have no record.
pub fn report_absent(types: &TypeTable, indexes: &TypeIndexes, report: &mut Report) {
    let mut is_nested = vec![false; types.len()];
    for (_, ty) in types.iter() {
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
            Type::Function(signature)
                if signature.parameters.iter().copied().chain([signature.result]).any(is_absent) =>
            {
                Omission::InexpressibleType
            }
            _ => continue,
        };
        report.omit_from(reason, Item::Type, ty.name().map_or("", |name| name.full()), Range::ALL);
    }
}

/// What one thread writes at a time.
#[derive(Default)]
pub(super) struct Run {
    pub records: TypeRecords,
    pub members: FieldList,
    signatures: derived::Signatures,
    pub report: Report,
}

impl Run {
    pub fn omit(&mut self, reason: Omission, member: &str) {
        self.report.omit_from(reason, Item::Type, member, Range::ALL);
    }

    fn define(&mut self, tag: &Tag) -> Local {
        self.report.types += 1;
        self.report.omit_many(Omission::LongName, (tag.name.len() > MAX_NAME_LENGTH).into());
        self.records.add_tag(tag, Some(&mut self.members))
    }
}

struct Stream<'a> {
    types: &'a TypeTable,
    runs: Vec<TypeRecords>,
    next: u32,
    report: &'a mut Report,
}

impl Stream<'_> {
    fn add(&mut self, mut records: TypeRecords) {
        records.place(self.next);
        self.next += records.count;
        self.runs.push(records);
    }

    /// Calls `write` on every type, and gives the index of each record that it returns.
    fn add_in_parallel(&mut self, write: impl Fn(TypeId, &mut Run) -> Option<Local> + Sync) -> Vec<(TypeId, u32)> {
        const CHUNK: usize = 4096;
        let (count, mut indexes) = (self.types.len(), Vec::new());
        let write_chunk = |first: usize| {
            let mut run = Run { report: self.report.branch(), ..Run::default() };
            let ids = (first..count.min(first + CHUNK)).map(TypeId::new);
            let written: Vec<_> = ids.filter_map(|id| Some((id, write(id, &mut run)?))).collect();
            (run.records, run.report, written)
        };
        for (records, report, written) in (0..count).into_par_iter().step_by(CHUNK).map(write_chunk).collect::<Vec<_>>()
        {
            indexes.extend(written.into_iter().map(|(id, local)| (id, self.next + local.0)));
            self.report.absorb(report);
            self.add(records);
        }
        indexes
    }
}

fn set_all(table: &mut [u32], indexes: Vec<(TypeId, u32)>) {
    indexes.into_iter().for_each(|(id, index)| table[id.index()] = index);
}

struct Tags<'a> {
    types: &'a TypeTable,
    spelling: &'a Spelling,
    namesakes: HashSet<TypeId>,
}

impl<'a> Tags<'a> {
    fn of(&self, id: TypeId, kind: u16, extent: u64) -> Tag<'a> {
        let name = self.spelling.type_name(id, self.types);
        Tag { kind, name, unique: id.index(), is_namesake: self.namesakes.contains(&id), extent }
    }
}

/// WinDbg resolves a forward reference by name alone unless the type is scoped, and then cannot
/// find it by name. So a name's first definition stays unscoped, and these are all the others.
fn namesakes(types: &TypeTable) -> HashSet<TypeId> {
    let key = |index| {
        let (id, ty) = (TypeId::new(index), &types[TypeId::new(index)]);
        let name = ty.name().filter(|_| !matches!(ty, Type::Typedef(_)))?.full().as_bytes();
        Some((Fingerprint::of(&name[..name.len().min(MAX_NAME_LENGTH)]), types.size(id).is_none(), id))
    };
    let mut tags: Vec<_> = (0..types.len()).into_par_iter().filter_map(key).collect();
    tags.par_sort_unstable();
    tags.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].2).collect()
}

fn kind_of(aggregate: &Aggregate) -> u16 {
    match aggregate.kind {
        AggregateKind::Struct => leaf::STRUCTURE,
        AggregateKind::Class => leaf::CLASS,
        AggregateKind::Union => leaf::UNION,
    }
}

fn enumeration(id: TypeId, definition: &Enum, tags: &Tags, run: &mut Run) -> Option<Local> {
    const PUBLIC: u16 = 3;
    let underlying = simple::integer(definition.size, tags.types.is_signed(id)?)?;
    for (name, value) in &definition.enumerators {
        if let Some(value) = tags.types.integer(id, value) {
            run.members
                .add(leaf::ENUMERATOR, |out| out.u16(PUBLIC).number(value).name(&tags.spelling.plain(name.as_str())));
        }
    }
    Some(run.define(&tags.of(id, leaf::ENUM, underlying.into())))
}
