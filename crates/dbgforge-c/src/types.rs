//! The builder's types.

use dbgforge::codegen::*;

use crate::boundary::*;
use crate::builder::{dbgforge_builder, with};
use crate::values::{self, *};

/// A field, or without a name a base.
#[repr(C)]
pub struct dbgforge_member {
    pub name: dbgforge_text,
    pub ty: dbgforge_type,
    /// Not zero for a bit field.
    pub bits: u32,
    /// Whether it is at `bit_offset`, and not where the target's C compiler would put it.
    pub is_placed: bool,
    pub bit_offset: u64,
}

#[repr(C)]
pub struct dbgforge_enumerator {
    pub name: dbgforge_text,
    pub value: i64,
}

pub fn type_id(ty: dbgforge_type) -> TypeId {
    TypeId::new(ty as usize)
}

fn new_type(
    builder: Option<&mut dbgforge_builder>,
    make: impl FnOnce(&mut Builder) -> Result<TypeId>,
) -> dbgforge_type {
    with(builder, make).map_or(DBGFORGE_UNKNOWN, |ty| ty.index() as u32)
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_primitive(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    encoding: dbgforge_encoding,
    size: u32,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.primitive(&name.read()?, values::encoding(encoding)?, size)))
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_pointer(builder: Option<&mut dbgforge_builder>, target: dbgforge_type) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.pointer(type_id(target))))
}

/// A pointer that debuggers follow by themselves.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_reference(builder: Option<&mut dbgforge_builder>, target: dbgforge_type) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.reference(type_id(target))))
}

/// The same type, marked `const`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_immutable(builder: Option<&mut dbgforge_builder>, target: dbgforge_type) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.immutable(type_id(target))))
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_typedef(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    target: dbgforge_type,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.typedef(&name.read()?, type_id(target))))
}

/// The length may be `DBGFORGE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_array(
    builder: Option<&mut dbgforge_builder>,
    element: dbgforge_type,
    length: u64,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.array(type_id(element), given(length))))
}

/// A vector of the processor. Its size is a power of two.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_vector(
    builder: Option<&mut dbgforge_builder>,
    element: dbgforge_type,
    length: u32,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.vector(type_id(element), length)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_enumeration(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    underlying: dbgforge_type,
    values: *const dbgforge_enumerator,
    count: usize,
) -> dbgforge_type {
    // SAFETY: the caller promises the array.
    let values = unsafe { items(values, count) };
    new_type(builder, |builder| {
        let owned: Vec<_> = values?.iter().map(|it| Ok((it.name.read()?, it.value))).collect::<Result<_>>()?;
        let values: Vec<_> = owned.iter().map(|(name, value)| (&**name, *value)).collect();
        Ok(builder.enumeration(&name.read()?, type_id(underlying), &values))
    })
}

/// The type of a function or, unless `owner` is `DBGFORGE_VOID`, of that class's method. `this` is not among the parameters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_signature(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    result: dbgforge_type,
    parameters: *const dbgforge_type,
    count: usize,
) -> dbgforge_type {
    // SAFETY: the caller promises the array.
    let parameters = unsafe { items(parameters, count) };
    new_type(builder, |builder| {
        let result = type_id(result);
        let parameters = Vec::from_iter(parameters?.iter().copied().map(type_id));
        Ok(match owner {
            DBGFORGE_VOID => builder.signature(result, &parameters),
            class => builder.method_signature(type_id(class), result, &parameters),
        })
    })
}

/// A structure, class or union that pointers can refer to before it is defined.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_declare(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    kind: dbgforge_aggregate_kind,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.declare(&name.read()?, aggregate_kind(kind)?)))
}

/// Gives a declared type its members. With the size `DBGFORGE_NONE`, it is padded as the target's C compiler would pad it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_define(
    builder: Option<&mut dbgforge_builder>,
    ty: dbgforge_type,
    members: *const dbgforge_member,
    count: usize,
    size: u64,
) {
    // SAFETY: the caller promises the array.
    let members = unsafe { items(members, count) };
    with(builder, |builder| {
        let named: Vec<_> = members?.iter().map(|given| (given, given.name.read().ok())).collect();
        let members = named.iter().map(|(given, name)| {
            let member =
                name.as_ref().map_or(Member::base(type_id(given.ty)), |name| Member::field(name, type_id(given.ty)));
            let member = if given.bits == 0 { member } else { member.bits(given.bits) };
            if given.is_placed { member.at_bit(given.bit_offset) } else { member }
        });
        builder.define(type_id(ty), &Vec::from_iter(members), given(size));
        Ok(())
    });
}

/// In bytes, or `DBGFORGE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_size_of(builder: Option<&mut dbgforge_builder>, ty: dbgforge_type) -> u64 {
    with(builder, |builder| Ok(builder.size_of(type_id(ty)))).flatten().unwrap_or(DBGFORGE_NONE)
}

/// In bytes, or `DBGFORGE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_offset_of(
    builder: Option<&mut dbgforge_builder>,
    ty: dbgforge_type,
    field: dbgforge_text,
) -> u64 {
    with(builder, |builder| Ok(builder.offset_of(type_id(ty), &field.read()?))).flatten().unwrap_or(DBGFORGE_NONE)
}
