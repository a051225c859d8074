//! The builder's types, apart from those with members.

// The constants are for the header. Here, each is an index into the list beside it.
#![allow(dead_code)]

use dbgforge::codegen::*;

use crate::boundary::*;
use crate::builder::{dbgforge_builder, read_location, with};
use crate::values::{self, *};

#[repr(C)]
pub struct dbgforge_enumerator {
    pub name: dbgforge_text,
    pub value: i64,
}

pub fn type_id(ty: dbgforge_type) -> TypeId {
    TypeId::new(ty as usize)
}

pub fn new_type(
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

/// In bytes, or `DBGFORGE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_size_of(builder: Option<&mut dbgforge_builder>, ty: dbgforge_type) -> u64 {
    with(builder, |builder| Ok(builder.size_of(type_id(ty)))).flatten().unwrap_or(DBGFORGE_NONE)
}

/// The same type, marked `volatile`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_volatile(builder: Option<&mut dbgforge_builder>, target: dbgforge_type) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.volatile(type_id(target))))
}

/// The same type, marked `_Atomic`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_atomic(builder: Option<&mut dbgforge_builder>, target: dbgforge_type) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.atomic(type_id(target))))
}

/// C++'s `T&&`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_rvalue_reference(
    builder: Option<&mut dbgforge_builder>,
    target: dbgforge_type,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.rvalue_reference(type_id(target))))
}

/// A pointer to a member of `owner`, as the Itanium ABI stores it.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_member_pointer(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    target: dbgforge_type,
) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.member_pointer(type_id(owner), type_id(target))))
}

/// A reference of `size` bytes to the object at `base + (bits >> tag_bits << shift)`. It is null if no bit but the tags
/// is set. `base` is in a register, at a symbol, constant, or the computed value "static:SYMBOL".
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_compressed(
    builder: Option<&mut dbgforge_builder>,
    target: dbgforge_type,
    base: Option<&dbgforge_location>,
    size: u8,
    shift: u8,
    tag_bits: u8,
) -> dbgforge_type {
    new_type(builder, |builder| {
        let base = read_location(base, builder)?;
        Ok(builder.compressed(type_id(target), base, Compression { size, shift, tag_bits }))
    })
}

/// Text of a fixed number of one-byte characters.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_string(builder: Option<&mut dbgforge_builder>, length: u64) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.string(length)))
}

/// The number of elements in one dimension of an array.
#[repr(C)]
pub struct dbgforge_length {
    /// It may be `DBGFORGE_NONE`.
    pub count: u64,
    /// NULL, or a postfix program that gives the count in the frame of the array's function.
    pub program: dbgforge_text,
}

/// An array of several dimensions, in source order, or of a length that is computed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_array_of(
    builder: Option<&mut dbgforge_builder>,
    element: dbgforge_type,
    lengths: *const dbgforge_length,
    count: usize,
    is_column_major: bool,
) -> dbgforge_type {
    // SAFETY: the caller promises the array.
    let lengths = unsafe { items(lengths, count) };
    new_type(builder, |builder| {
        let read: Vec<_> = lengths?.iter().map(|length| (length.program.read().ok(), given(length.count))).collect();
        let lengths = read.iter().map(|length| match length {
            (Some(program), _) => Length::Computed(program),
            (None, Some(count)) => Length::Fixed(*count),
            (None, None) => Length::Unknown,
        });
        Ok(builder.array_of(type_id(element), &Vec::from_iter(lengths), is_column_major))
    })
}

/// The same signature, with `...` after its parameters.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_variadic(builder: Option<&mut dbgforge_builder>, signature: dbgforge_type) -> dbgforge_type {
    new_type(builder, |builder| Ok(builder.variadic(type_id(signature))))
}

/// The same signature of a method, with another type for `this`. A static method has `DBGFORGE_VOID`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_with_this(
    builder: Option<&mut dbgforge_builder>,
    signature: dbgforge_type,
    this_type: dbgforge_type,
) -> dbgforge_type {
    let this = (this_type != DBGFORGE_VOID).then(|| type_id(this_type));
    new_type(builder, |builder| Ok(builder.with_this(type_id(signature), this)))
}

/// A `DBGFORGE_CALL_`.
pub type dbgforge_calling_convention = u32;
pub const DBGFORGE_CALL_C: dbgforge_calling_convention = 0;
pub const DBGFORGE_CALL_STDCALL: dbgforge_calling_convention = 1;
pub const DBGFORGE_CALL_FASTCALL: dbgforge_calling_convention = 2;
pub const DBGFORGE_CALL_THISCALL: dbgforge_calling_convention = 3;
pub const DBGFORGE_CALL_VECTORCALL: dbgforge_calling_convention = 4;

/// The same signature, labelled with one of x86's conventions. That places no argument.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_with_calling_convention(
    builder: Option<&mut dbgforge_builder>,
    signature: dbgforge_type,
    convention: dbgforge_calling_convention,
) -> dbgforge_type {
    use CallingConvention::*;
    let convention = choice(&[C, Stdcall, Fastcall, Thiscall, Vectorcall], convention, "calling convention");
    new_type(builder, |builder| Ok(builder.with_calling_convention(type_id(signature), convention?)))
}
