//! Type records.

use hashbrown::{HashMap, HashSet};
use smallvec::smallvec;

use super::RecordTable;
use super::primitives::{AMBIGUOUS, BUILT_IN, behind_stand_in};
use crate::codeview::constants::*;
use crate::codeview::record::{
    CALLING_CONVENTIONS, FIRST_INDEX, MEMBER_WRAPPER, OWN_UNIQUE_PREFIX, Record, STRING_WRAPPER, TagRecord,
    UNKNOWN_TYPE_NAME,
};
use crate::model::*;
use crate::support::fields::{Fields, words};
use crate::{Omission, Report, Rule};

/// Types may share a list of members, but real ones do not make it this many times the work.
const MAX_EXPANSION: usize = 32;
const MAX_DIMENSIONS: usize = 32;

pub struct Types {
    pub table: TypeTable,
    /// By index.
    ids: Vec<TypeId>,
}

pub(super) struct Lowering<'a> {
    pub records: &'a RecordTable,
    pub types: Vec<Type>,
    pub report: &'a mut Report,
    /// The record that is being read.
    pub current: u32,
    ids: Vec<TypeId>,
    /// By id. An array's length is its size over its element's.
    sizes: Vec<Option<u64>>,
    /// Names of the classes and enums, by id.
    names: HashMap<TypeId, &'a [u8]>,
    /// The definitions of a name that has several of different sizes, each with its index, by the first one's id.
    rivals: HashMap<TypeId, Vec<(u32, TypeId)>>,
    /// The types that only our natvis uses.
    pub additions: HashSet<TypeId>,
    pub pointer_size: u8,
    /// Whether classes are laid out as GCC does it, whatever the records say of their virtual bases.
    pub has_gcc_s_abi: bool,
    budget: usize,
}

/// Its tables of virtual functions have such names.
fn has_gcc_s_abi(symbols: &[Symbol]) -> bool {
    symbols.iter().any(|symbol| symbol.linkage_name.trim_start_matches('_').starts_with("ZT"))
}

impl Types {
    /// `typedefs` are the names that symbols give to types.
    pub fn read(
        records: &RecordTable,
        typedefs: &[(&[u8], u32)],
        pointer_size: u8,
        symbols: &[Symbol],
        report: &mut Report,
    ) -> Self {
        let mut lowering = Lowering {
            records,
            types: vec![Type::Void, Type::Unknown],
            report,
            current: 0,
            ids: vec![TypeId::UNKNOWN; records.end() as usize],
            sizes: vec![None; 2],
            names: HashMap::new(),
            rivals: HashMap::new(),
            additions: HashSet::new(),
            pointer_size,
            has_gcc_s_abi: has_gcc_s_abi(symbols),
            budget: MAX_EXPANSION * records.size(),
        };
        lowering.add_built_in();
        let own = lowering.number_records();
        for (index, record) in own.into_iter().filter_map(|index| Some((index, records.get(index)?))) {
            lowering.current = index;
            let id = lowering.ids[index as usize];
            match lowering.lower(record, id) {
                Some(ty) => lowering.types[id.index()] = ty,
                None => lowering.report.lose("a type", format_args!("type {index:#x}"), "the record is cut short"),
            }
        }
        lowering.additions.iter().for_each(|id| lowering.types[id.index()] = Type::Unknown);
        let mut seen = HashSet::new();
        for &(name, index) in typedefs.iter().filter(|&typedef| seen.insert(typedef)) {
            let target = lowering.ids.get(index as usize).copied().unwrap_or(TypeId::UNKNOWN);
            lowering.named(QualifiedName::parse(&String::from_utf8_lossy(name), Language::Cpp), target, true);
        }
        Self { table: TypeTable::new(lowering.types, pointer_size), ids: lowering.ids }
    }

    /// `None` for an index past the last record.
    pub fn get(&self, index: u32) -> Option<TypeId> {
        self.ids.get(index as usize).copied()
    }

    /// CodeView finds a virtual base as Microsoft's ABI does.
    pub fn lint(&self, symbols: &[Symbol], report: &mut Report) {
        if !has_gcc_s_abi(symbols) {
            return;
        }
        for (id, ty) in self.table.iter() {
            if matches!(ty, Type::Aggregate(class) if class.bases.iter().any(|base| base.offset.is_none())) {
                let place = format!("type {}", self.table.notation(id));
                report.find(Rule::VirtualBase, place, "it has a virtual base, and the program has GCC's ABI");
            }
        }
    }
}

impl<'a> Lowering<'a> {
    fn add(&mut self, ty: Type, size: Option<u64>) -> TypeId {
        self.types.push(ty);
        self.sizes.push(size);
        TypeId::new(self.types.len() - 1)
    }

    fn add_built_in(&mut self) {
        const NULL_POINTER: usize = 0x103;
        self.ids[3] = TypeId::VOID;
        for (index, name, encoding, size) in BUILT_IN {
            let primitive = Type::Primitive(Primitive { name: name.into(), encoding, size });
            self.ids[usize::from(index)] = self.add(primitive, Some(size.into()));
        }
        for (index, size) in AMBIGUOUS {
            self.ids[usize::from(index)] = self.add(Type::Unknown, Some(size.into()));
        }
        let indexes = BUILT_IN.iter().map(|it| it.0).chain(AMBIGUOUS.iter().map(|it| it.0));
        for index in indexes.chain([3]).map(usize::from) {
            let pointer = self.add(Type::Pointer(PointerKind::Plain, self.ids[index]), Some(self.pointer_size.into()));
            self.ids[index | if self.pointer_size == 8 { 0x600 } else { 0x400 }] = pointer;
            self.ids[NULL_POINTER] = pointer;
        }
    }

    /// Gives each record its id, and a forward reference that of its definition. Returns those that have their own.
    fn number_records(&mut self) -> Vec<u32> {
        let mut own = Vec::new();
        self.types.reserve(self.ids.len());
        self.sizes.reserve(self.ids.len());
        let mut definitions = HashMap::new();
        let mut forward = Vec::new();
        for (index, record) in self.records.iter() {
            let tag = TagRecord::parse(record);
            match record.kind() {
                _ if tag.is_some_and(|tag| tag.name == UNKNOWN_TYPE_NAME.as_bytes()) => {}
                _ if tag.is_some_and(|tag| tag.is_forward()) => forward.extend(tag.map(|tag| (index, tag))),
                LF_MODIFIER | LF_POINTER | LF_PROCEDURE | LF_MFUNCTION | LF_ARRAY => {
                    self.ids[index as usize] = self.add(Type::Unknown, None);
                    own.push(index);
                }
                LF_CLASS | LF_STRUCTURE | LF_UNION | LF_ENUM | LF_INTERFACE | LF_CLASS2..=LF_INTERFACE2 => {
                    let id = self.add_tag(index, tag);
                    own.push(index);
                    let (first_index, first) = *definitions.entry(tag.map(|tag| tag.key())).or_insert((index, id));
                    if self.size(first) != self.size(id) || self.rivals.contains_key(&first) {
                        self.rivals.entry(first).or_insert_with(|| vec![(first_index, first)]).push((index, id));
                    }
                }
                LF_VTSHAPE => self.ids[index as usize] = TypeId::VOID,
                LF_ARGLIST | LF_FIELDLIST | LF_BITFIELD | LF_METHODLIST => {}
                LF_FUNC_ID..=LF_UDT_MOD_SRC_LINE | LF_VFTABLE | LF_LABEL | LF_ENDPRECOMP => {}
                _ => self.report.omit(Omission::UnknownRecord),
            }
        }
        for (index, tag) in forward {
            let definition = definitions.entry(Some(tag.key())).or_insert_with(|| {
                own.push(index);
                (index, self.add_tag(index, Some(tag)))
            });
            self.ids[index as usize] = definition.1;
        }
        own.sort_unstable();
        own
    }

    fn add_tag(&mut self, index: u32, tag: Option<TagRecord<'a>>) -> TypeId {
        let size = tag.filter(|tag| !tag.is_forward()).and_then(|tag| match tag.underlying {
            Some(underlying) => self.sizes[self.ids.get(underlying as usize)?.index()],
            None => Some(tag.size),
        });
        let id = self.add(Type::Unknown, size);
        self.names.extend(tag.map(|tag| (id, tag.name)));
        self.ids[index as usize] = id;
        id
    }

    pub fn fault(&mut self, rule: Rule, cause: impl std::fmt::Display) {
        self.report.find(rule, format_args!("type {:#x}", self.current), cause);
    }

    /// Whether the record `from` may refer to `index`.
    fn may_refer(&mut self, from: u32, index: u32) -> bool {
        if index >= self.records.end() {
            self.fault(Rule::TypeIndex, format_args!("it refers to {index:#x}, and there is no such record"));
        } else if index >= from {
            self.fault(Rule::TypeOrder, format_args!("it refers to {index:#x}, which is not an earlier record"));
        }
        index < from
    }

    pub fn id(&mut self, index: u32) -> TypeId {
        if self.may_refer(self.current, index) { self.ids[index as usize] } else { TypeId::UNKNOWN }
    }

    /// As [`Self::id`], for a base or member. Of several definitions it takes the nearest to the current record: the
    /// linker adds each object's types together.
    pub fn held_type(&mut self, index: u32) -> TypeId {
        let id = self.id(index);
        let Some(rivals) = self.rivals.get(&id) else { return id };
        if self.records.get(index).and_then(TagRecord::parse).is_none_or(|tag| !tag.is_forward()) {
            return id;
        }
        let neighbours =
            rivals[rivals.partition_point(|rival| rival.0 < self.current).saturating_sub(1)..].iter().take(2);
        neighbours.min_by_key(|rival| rival.0.abs_diff(self.current)).map_or(id, |rival| rival.1)
    }

    /// The fields of a list that the record `from` refers to. A list that cannot be had is empty.
    pub fn list(&mut self, from: u32, index: u32, kind: u16) -> Fields<'a> {
        let record = self.records.get(index).filter(|record| record.kind() == kind);
        if index == 0 || !self.may_refer(from, index) {
            return Fields(&[]);
        }
        match record.map(|record| (record, self.budget.checked_sub(record.0.len()))) {
            Some((record, Some(left))) => {
                self.budget = left;
                return record.fields();
            }
            Some(_) => self.report.lose("a list", format_args!("type {index:#x}"), "too many types share it"),
            None => self.fault(Rule::TypeIndex, format_args!("it takes {index:#x} for a list, which it is not")),
        }
        Fields(&[])
    }

    /// The type that has this name: `target` itself, or a new typedef.
    pub fn named(&mut self, name: QualifiedName, target: TypeId, is_global: bool) -> TypeId {
        // A stand-in's name, such as `__uint128_t`, goes when it becomes a primitive again.
        let is_stand_in = matches!(self.types[target.index()], Type::Primitive(_));
        if !is_stand_in && self.names.get(&target).is_some_and(|own| *own == name.joined().as_bytes()) {
            return target;
        }
        self.add(Type::Typedef(Box::new(Typedef { name, target, is_global })), None)
    }

    fn lower(&mut self, record: Record<'a>, id: TypeId) -> Option<Type> {
        let mut fields = record.fields();
        match record.kind() {
            LF_MODIFIER => {
                let target = self.id(fields.u32()?);
                let flags = fields.u16()?;
                self.sizes[id.index()] = self.sizes[target.index()];
                Some(self.qualified(Type::Qualified(Qualifier::Other, target), flags & 1 != 0, flags & 2 != 0, id))
            }
            LF_POINTER => self.pointer(fields, id),
            LF_ARRAY => self.array(fields, id),
            LF_PROCEDURE | LF_MFUNCTION => self.signature(record).map(Type::Function),
            _ => self.tag(record.kind(), TagRecord::parse(record)?, id),
        }
    }

    fn qualified(&mut self, plain: Type, is_const: bool, is_volatile: bool, id: TypeId) -> Type {
        let qualifiers = [is_volatile.then_some(Qualifier::Volatile), is_const.then_some(Qualifier::Const)];
        qualifiers.into_iter().flatten().fold(plain, |inner, qualifier| match inner {
            Type::Qualified(Qualifier::Other, target) => Type::Qualified(qualifier, target),
            _ => Type::Qualified(qualifier, self.add(inner, self.sizes[id.index()])),
        })
    }

    fn pointer(&mut self, mut fields: Fields, id: TypeId) -> Option<Type> {
        const NEAR_64: u32 = 0x0c;
        let target = self.id(fields.u32()?);
        let attributes = fields.u32()?;
        let mode = attributes >> 5 & 7;
        let size = attributes >> 13 & 0x3f;
        // LLVM gives some references the size of their target, so a plain pointer's kind decides.
        let size = if matches!(mode, 2 | 3) { size } else { if attributes & 0x1f == NEAR_64 { 8 } else { 4 } };
        self.sizes[id.index()] = Some(size.into());
        let plain = match mode {
            // The model has only pointers of the target's size, and member pointers of GCC's.
            0 | 1 | 4 if size != u32::from(self.pointer_size) => Type::Unknown,
            1 => Type::Pointer(PointerKind::Reference, target),
            4 => Type::Pointer(PointerKind::RvalueReference, target),
            2 | 3 if size != u32::from(self.pointer_size) * (mode - 1) => Type::Unknown,
            2 | 3 => Type::MemberPointer { class: self.id(fields.u32()?), target },
            _ => Type::Pointer(PointerKind::Plain, target),
        };
        self.report.omit_many(Omission::UnsupportedType, matches!(plain, Type::Unknown).into());
        Some(self.qualified(plain, attributes & 1 << 10 != 0, attributes & 1 << 9 != 0, id))
    }

    fn array(&mut self, mut fields: Fields, id: TypeId) -> Option<Type> {
        let mut element = self.id(fields.u32()?);
        let size = u64::try_from(fields.skip(4)?.number()?).ok()?;
        self.sizes[id.index()] = Some(size);
        let length = self.sizes[element.index()].and_then(|stride| size.checked_div(stride));
        let mut lengths = smallvec![length.filter(|&length| length > 0)];
        if let Type::Array(inner) = &self.types[element.index()]
            && inner.lengths.len() < MAX_DIMENSIONS
        {
            lengths.extend(inner.lengths.iter().copied());
            element = inner.element;
        }
        Some(Type::Array(Box::new(Array::new(element, lengths))))
    }

    fn signature(&mut self, record: Record) -> Option<Signature> {
        let mut fields = record.fields();
        let result = self.id(fields.u32()?);
        let (class, this) = if record.kind() == LF_PROCEDURE { (0, 0) } else { (fields.u32()?, fields.u32()?) };
        let code = fields.u8()?;
        let convention =
            CALLING_CONVENTIONS.iter().find(|known| known.1 == code).map(|known| known.0).unwrap_or_default();
        let list = self.list(self.current, fields.skip(3)?.u32()?, LF_ARGLIST).counted(4).unwrap_or_default();
        let is_variadic = list.ends_with(&[0; 4]);
        let parameters =
            words(list).take(list.len() / 4 - usize::from(is_variadic)).map(|index| self.id(index)).collect();
        let [class, this] = [class, this].map(|index| (index != 0).then(|| self.id(index)));
        Some(Signature { result, parameters, is_variadic, class, this, convention })
    }

    fn tag(&mut self, kind: u16, tag: TagRecord, id: TypeId) -> Option<Type> {
        let name = QualifiedName::parse(&String::from_utf8_lossy(tag.name), Language::Cpp);
        if tag.is_our_addition() && ![MEMBER_WRAPPER, STRING_WRAPPER].contains(&without_arguments(name.full())) {
            self.additions.insert(id);
        }
        let is_unnamed = ["<unnamed-", "<anonymous-", "__unnamed"].iter().any(|mark| name.leaf().starts_with(mark));
        let size = self.sizes[id.index()];
        let members = self.members(tag.members, &name)?;
        if tag.unique_name.starts_with(OWN_UNIQUE_PREFIX.as_bytes())
            && let Some(size) = size.and_then(|size| u32::try_from(size).ok())
            && let Some(ty) = behind_stand_in(name.full(), size, || self.encoding(members.aggregate.fields.first()?.ty))
        {
            return Some(ty);
        }
        let name = (!is_unnamed).then_some(name);
        let Some(underlying) = tag.underlying else {
            let kind = match kind {
                LF_UNION | LF_UNION2 => AggregateKind::Union,
                LF_STRUCTURE | LF_STRUCTURE2 => AggregateKind::Struct,
                _ => AggregateKind::Class,
            };
            return Some(Type::Aggregate(Box::new(Aggregate { name, kind, size, ..members.aggregate })));
        };
        if underlying >= FIRST_INDEX {
            self.fault(Rule::EnumBase, format_args!("the enum is based on {underlying:#x}, which is no built-in type"));
        }
        let underlying = self.id(underlying);
        let enumerators = members.enumerators;
        let size = self.size(underlying).unwrap_or(4) as u32;
        Some(Type::Enum(Box::new(Enum { name, size, is_signed: false, is_scoped: false, underlying, enumerators })))
    }

    fn size(&self, id: TypeId) -> Option<u64> {
        self.sizes[id.index()]
    }

    fn encoding(&self, id: TypeId) -> Option<Encoding> {
        if let Type::Primitive(primitive) = &self.types[id.index()] { Some(primitive.encoding) } else { None }
    }
}
