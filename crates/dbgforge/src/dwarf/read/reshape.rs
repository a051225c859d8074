//! Settles the types whose form depends on the sizes of others, or that take more than one type of the model.

use compact_str::format_compact;

use super::descriptor::{Descriptor, counted_string};
use crate::model::*;
use crate::{Omission, Report};

/// What is left to decide about a type when its entry has been read.
pub enum Unsettled {
    /// The size that an array states, and the strides that it states, each with the number of its dimension.
    Array { size: Option<u64>, strides: Vec<(usize, u64)> },
    /// A signature that is Go's `func`: a pointer to a closure, which starts with the address of the code.
    Closure,
    /// A structure of Rust, which describes a tail of any length as one element that the size leaves out.
    Tail,
    /// An array of Fortran with elements of this type.
    Descriptor(TypeId, Box<Descriptor>),
    /// It stays unknown, since its length is no part of it. A variable of it gets a type that the table must have.
    StringOfAnyLength,
}

enum Change {
    Replace(Type),
    PointTwiceToSignature,
    MakeFieldAnArray(usize),
    Describe { element: TypeId, element_name: String, descriptor: Box<Descriptor> },
    AddCountedString,
}

pub fn settle(table: TypeTable, unsettled: Vec<(TypeId, Unsettled)>, report: &mut Report) -> TypeTable {
    let mut changes = Vec::new();
    let mut has_counted_string = false;
    for (id, question) in unsettled {
        let change = match (question, &table[id]) {
            (Unsettled::Array { size, strides }, Type::Array(array)) => {
                array_change(array, size, &strides, &table, report).map(Change::Replace)
            }
            (Unsettled::Closure, _) => Some(Change::PointTwiceToSignature),
            (Unsettled::Tail, Type::Aggregate(aggregate)) => tail_of(aggregate, &table).map(Change::MakeFieldAnArray),
            (Unsettled::Descriptor(element, descriptor), _) if table.size(element).is_some() => {
                Some(Change::Describe { element, element_name: table.notation(element), descriptor })
            }
            (Unsettled::StringOfAnyLength, _) if !has_counted_string => {
                has_counted_string = true;
                Some(Change::AddCountedString)
            }
            _ => None,
        };
        changes.extend(change.map(|change| (id, change)));
    }
    if changes.is_empty() {
        return table;
    }
    let pointer_size = table.pointer_size();
    let mut types = table.into_types();
    types.reserve_exact(2 * changes.len() + 2);
    let primitive = |name: &str, encoding, size| Type::Primitive(Primitive { name: name.into(), encoding, size });
    let word = || primitive(&format!("integer(kind={pointer_size})"), Encoding::Signed, pointer_size.into());
    for (id, change) in changes {
        let next = TypeId::new(types.len());
        match (change, &mut types[id.index()]) {
            (Change::Replace(new), ty) => *ty = new,
            (Change::PointTwiceToSignature, ty) => {
                let signature = std::mem::replace(ty, Type::Pointer(PointerKind::Plain, next));
                types.extend([Type::Pointer(PointerKind::Plain, TypeId::new(next.index() + 1)), signature]);
            }
            (Change::MakeFieldAnArray(field), Type::Aggregate(aggregate)) => {
                let element = std::mem::replace(&mut aggregate.fields[field].ty, next);
                let array = Array::new(element, [None].into());
                types.push(Type::Array(Box::new(array)));
            }
            (Change::MakeFieldAnArray(_), _) => {}
            (Change::Describe { element, element_name, descriptor }, ty) => {
                *ty = descriptor.to_type(&element_name, next, TypeId::new(next.index() + 1), pointer_size);
                types.extend([Type::Pointer(PointerKind::Plain, element), word()]);
            }
            (Change::AddCountedString, _) => {
                let [pointer, length] = [1, 2].map(|step| TypeId::new(next.index() + step));
                types.extend([
                    primitive("character", Encoding::UnsignedCharacter, 1),
                    Type::Pointer(PointerKind::Plain, next),
                    word(),
                    counted_string(pointer, length, pointer_size),
                ]);
            }
        }
    }
    TypeTable::new(types, pointer_size)
}

/// What an array becomes if its elements do not lie back to back and fill it, as the model's do.
fn array_change(
    array: &Array,
    size: Option<u64>,
    strides: &[(usize, u64)],
    types: &TypeTable,
    report: &mut Report,
) -> Option<Type> {
    let size_of = |lengths: &[Option<u64>]| {
        lengths.iter().try_fold(types.size(array.element)?, |size, &length| size.checked_mul(length?))
    };
    let dense_stride = |dimension: usize| {
        size_of(if array.is_column_major { &array.lengths[..dimension] } else { &array.lengths[dimension + 1..] })
    };
    if strides.iter().any(|&(dimension, stride)| dense_stride(dimension).is_some_and(|dense| dense != stride)) {
        report.omit(Omission::UnsupportedType);
        return Some(Type::Unknown);
    }
    let (size, dense_size) = size.zip(size_of(&array.lengths))?;
    match array.lengths[..] {
        _ if size == dense_size => None,
        [Some(lanes @ ..=MAX_LANES)] if array.is_vector && size > dense_size => {
            Some(padded_vector(array.element, dense_size.checked_div(lanes)?, lanes, size))
        }
        _ => {
            report.omit(Omission::UnsupportedType);
            Some(Type::Unknown)
        }
    }
}

const MAX_LANES: u64 = 64;

/// A vector such as `float3` takes the room of four lanes. It becomes a structure, with OpenCL's names for the lanes.
fn padded_vector(lane: TypeId, lane_size: u64, lanes: u64, size: u64) -> Type {
    let field = |number: u64| Field {
        name: if lanes == 3 { ["x", "y", "z"][number as usize].into() } else { format_compact!("s{number:x}") },
        ty: lane,
        access: Access::Public,
        bit_offset: (number * lane_size).saturating_mul(8),
        bit_size: None,
    };
    Type::Aggregate(Box::new(Aggregate {
        size: Some(size),
        fields: (0..lanes).map(field).collect(),
        ..Aggregate::default()
    }))
}

/// The index of the last field, if it ends past the structure.
fn tail_of(aggregate: &Aggregate, types: &TypeTable) -> Option<usize> {
    let (index, last) = aggregate.fields.iter().enumerate().max_by_key(|(_, field)| field.bit_offset)?;
    let end = (last.bit_offset / 8).saturating_add(types.size(last.ty)?);
    (end > aggregate.size?).then_some(index)
}
