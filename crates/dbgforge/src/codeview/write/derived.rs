//! The types derived from others: pointers, qualifiers, arrays and functions.

use hashbrown::HashMap;

use super::primitives::{self, simple};
use super::type_records::{FieldList, Index, Local, Tag, TypeRecords};
use super::types::TypeIndexes;
use super::{Spelling, heap};
use crate::codeview::constants::*;
use crate::codeview::record::{CALLING_CONVENTIONS, FIRST_INDEX, MAX_LENGTH, PutField, UNKNOWN_TYPE_NAME};
use crate::model::{Array, Encoding, PointerKind, Primitive, Qualifier, Signature, Type, TypeId, TypeTable};
use crate::support::bytes::Put;
use crate::support::fingerprint::Fingerprint;

const CONST: u16 = 1;
const VOLATILE: u16 = 2;

struct Writer<'a> {
    types: &'a TypeTable,
    spelling: &'a Spelling,
    indexes: &'a mut TypeIndexes,
    records: TypeRecords,
    first: u32,
    /// The qualifiers that each type puts on its bare type.
    qualifiers: Vec<u8>,
    signatures: Signatures,
}

/// The records, whose first gets the index `first`. The lone signatures are left to be written in parallel.
pub fn write(types: &TypeTable, spelling: &Spelling, indexes: &mut TypeIndexes, first: u32) -> TypeRecords {
    let mut writer = Writer {
        types,
        spelling,
        indexes,
        records: TypeRecords::default(),
        first,
        qualifiers: vec![0; types.len()],
        signatures: Signatures::default(),
    };
    let unknown = Tag::of_stand_in(LF_STRUCTURE, UNKNOWN_TYPE_NAME, TypeId::UNKNOWN);
    writer.indexes.unknown_type = first + writer.records.add_tag(&unknown, 0, None).0;
    let arguments = writer.add(LF_ARGLIST, |out| out.u32(1).u32(simple::NONE));
    writer.indexes.unknown_signature =
        writer.add(LF_PROCEDURE, |out| out.u32(simple::NONE).u16(0).u16(1).u32(arguments));
    for &id in types.derivation_order() {
        if let Some(index) = writer.derive(id) {
            writer.indexes.reference[id.index()] = index;
        }
    }
    writer.records
}

/// The attributes of a pointer record, less its qualifiers.
pub fn pointer_attributes(kind: PointerKind, pointer_size: u8) -> u32 {
    let mode = match kind {
        PointerKind::Plain => 0,
        PointerKind::Reference => 1,
        PointerKind::RvalueReference => 4,
    };
    (if pointer_size == 8 { 0x0c } else { 0x0a }) | mode << 5 | u32::from(pointer_size) << 13
}

impl Writer<'_> {
    fn add(&mut self, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> u32 {
        self.first + self.records.add(kind, fields).0
    }

    fn derive(&mut self, id: TypeId) -> Option<u32> {
        match &self.types[id] {
            Type::Void => Some(simple::VOID),
            Type::Unknown | Type::Enum(_) | Type::Aggregate(_) => None,
            Type::Primitive(primitive) => primitives::index_of(id, primitive, &mut self.records, self.first),
            Type::Pointer(kind, target) => Some(self.pointer(*kind, *target, 0)),
            Type::Compressed(reference) => {
                let mut members = FieldList::default();
                members.add_member("bits", Index::Global(simple::integer(reference.size.into(), false)?), 0);
                let name = heap::reference_name(id, reference, self.types, self.spelling);
                Some(
                    self.first
                        + self.records.add_tag(&Tag::of_addition(&name), reference.size.into(), Some(&mut members)).0,
                )
            }
            Type::MemberPointer { class, target } => self.member_pointer(id, *class, *target),
            Type::Qualified(qualifier, target) => self.qualified(id, *qualifier, *target),
            Type::Typedef(typedef) => {
                self.qualifiers[id.index()] = self.qualifiers[typedef.target.index()];
                // Microsoft's compiler has these two built in, and debuggers show them specially.
                let is_named = |name| typedef.is_global && typedef.name.full() == name;
                match self.indexes.reference(typedef.target)? {
                    simple::LONG | simple::INT if is_named("HRESULT") => Some(simple::HRESULT),
                    simple::U16 if is_named("wchar_t") => Some(simple::WIDE_CHAR),
                    index => Some(index),
                }
            }
            Type::Array(array) => self.array(array),
            Type::String(length) => {
                let size = u32::try_from(*length).ok()?;
                let characters = self.dimension(simple::CHAR, *length);
                Some(primitives::counted_string(id, size, characters, &mut self.records, self.first))
            }
            Type::Function(signature) => {
                Some(self.first + self.signatures.add(signature, self.types, self.indexes, &mut self.records).0)
            }
        }
    }

    /// Debuggers show a pointer to or an array of `wchar_t` as text.
    fn element(&self, id: TypeId) -> Option<u32> {
        match self.types.bare(id) {
            Type::Primitive(Primitive { encoding: Encoding::Unicode, size: 2, .. }) => Some(simple::WIDE_CHAR),
            _ => self.indexes.reference(id),
        }
    }

    fn pointer(&mut self, kind: PointerKind, target: TypeId, qualifiers: u16) -> u32 {
        let target = match kind {
            // With no size for a row, a debugger would find each one at the place of the first.
            PointerKind::Plain if self.types.is_unsized_array(target) => None,
            PointerKind::Plain => self.element(target),
            _ => self.indexes.reference(target),
        };
        let target = target.unwrap_or(simple::VOID);
        let size = self.types.pointer_size();
        if kind == PointerKind::Plain && qualifiers == 0 && target < 0x100 {
            return target | if size == 8 { 0x600 } else { 0x400 };
        }
        let flags = u32::from(qualifiers & CONST != 0) << 10 | u32::from(qualifiers & VOLATILE != 0) << 9;
        self.add(LF_POINTER, |out| out.u32(target).u32(pointer_attributes(kind, size) | flags))
    }

    fn member_pointer(&mut self, id: TypeId, class: TypeId, target: TypeId) -> Option<u32> {
        // The representations for one base, whose first word is the offset or address, as in the Itanium ABI.
        let (mode, representation) = if self.types.signature(target).is_some() { (3, 6) } else { (2, 1) };
        let attributes = pointer_attributes(PointerKind::Plain, self.types.pointer_size()) & 0x1f
            | mode << 5
            | (self.types.size(id)? as u32) << 13;
        let class = self.class(class)?;
        let target = self.indexes.reference(target)?;
        Some(self.add(LF_POINTER, |out| out.u32(target).u32(attributes).u32(class).u16(representation)))
    }

    fn class(&self, id: TypeId) -> Option<u32> {
        self.types.aggregate(id).and_then(|_| self.indexes.reference(self.types.bare_id(id)))
    }

    fn qualified(&mut self, id: TypeId, qualifier: Qualifier, target: TypeId) -> Option<u32> {
        let inner = u16::from(self.qualifiers[target.index()]);
        let all = inner
            | match qualifier {
                Qualifier::Const => CONST,
                Qualifier::Volatile => VOLATILE,
                Qualifier::Atomic | Qualifier::Other => 0,
            };
        self.qualifiers[id.index()] = all as u8;
        let unchanged = self.indexes.reference(target)?;
        Some(match *self.types.bare(target) {
            _ if all == inner => unchanged,
            Type::Array(_) | Type::String(_) | Type::Function(_) => unchanged,
            Type::Pointer(kind, pointee) => self.pointer(kind, pointee, all),
            _ => {
                let plain = if unchanged < FIRST_INDEX {
                    unchanged
                } else {
                    self.indexes.reference(self.types.bare_id(target))?
                };
                self.add(LF_MODIFIER, |out| out.u32(plain).u16(all))
            }
        })
    }

    fn dimension(&mut self, element: u32, size: u64) -> u32 {
        let index_type = simple::array_index(self.types.pointer_size());
        self.add(LF_ARRAY, |out| out.u32(element).u32(index_type).number(size.into()).u8(0))
    }

    /// Only the outermost length may be unknown: the others decide where elements are.
    fn array(&mut self, array: &Array) -> Option<u32> {
        let mut index = self.element(array.element)?;
        let mut size = self.types.size(array.element);
        for step in 0..array.lengths.len() {
            let length = array.lengths[if array.is_column_major { step } else { array.lengths.len() - 1 - step }];
            let stride = size?;
            size = length.and_then(|length| stride.checked_mul(length));
            index = self.dimension(index, size.unwrap_or(0));
        }
        Some(index)
    }
}

/// Writes signatures, and remembers their lists of arguments.
#[derive(Default)]
pub struct Signatures {
    lists: HashMap<Fingerprint, Local>,
    arguments: Vec<u8>,
}

impl Signatures {
    pub fn add(
        &mut self,
        signature: &Signature,
        types: &TypeTable,
        indexes: &TypeIndexes,
        records: &mut TypeRecords,
    ) -> Local {
        const MAX_ARGUMENTS: usize = MAX_LENGTH / 4 - 3;
        let arguments = &mut self.arguments;
        arguments.clear();
        for parameter in signature.parameters.iter().take(MAX_ARGUMENTS) {
            arguments.u32(indexes.in_signature(*parameter));
        }
        if signature.is_variadic {
            arguments.u32(simple::NONE);
        }
        let count = arguments.len() / 4;
        let add_list = || records.add(LF_ARGLIST, |out| out.u32(count as u32).bytes(arguments));
        let list = *self.lists.entry(Fingerprint::of(arguments)).or_insert_with(add_list);

        let result = indexes.in_signature(signature.result);
        let convention =
            CALLING_CONVENTIONS.iter().find(|known| known.0 == signature.convention).map_or(0, |known| known.1);
        let this = signature.this.and_then(|this| indexes.reference(this)).unwrap_or(simple::NONE);
        let class = types.class_of(signature).and_then(|class| indexes.reference(class));
        // The twin of a method's record is found by its place: see `TypeIndexes::for_function_id`.
        if class.is_none() || named_class(signature, types).is_none() {
            records.next_has_local(12);
            let procedure =
                records.add(LF_PROCEDURE, |out| out.u32(result).u8(convention).u8(0).u16(count as u16).u32(list.0));
            if class.is_none() {
                return procedure;
            }
        }
        records.next_has_local(20);
        records.add(LF_MFUNCTION, |out| {
            out.u32(result)
                .u32(class.unwrap_or(simple::NONE))
                .u32(this)
                .u8(convention)
                .u8(0)
                .u16(count as u16)
                .u32(list.0)
                .u32(0)
        })
    }
}

/// The class of a method, if readers can make the method's name of it.
pub fn named_class(signature: &Signature, types: &TypeTable) -> Option<TypeId> {
    signature.class.filter(|&class| types.aggregate(class).is_some() && types[class].name().is_some())
}
