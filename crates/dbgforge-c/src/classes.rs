//! The builder's structures, classes and unions.

// The constants are for the header. Here, each is an index into the list beside it.
#![allow(dead_code)]

use dbgforge::codegen::*;

use crate::boundary::*;
use crate::builder::{dbgforge_builder, read_location, tell, with};
use crate::types::{new_type, type_id};
use crate::values::*;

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

fn with_members(members: &[dbgforge_member], call: impl FnOnce(&[Member])) {
    let names: Vec<_> = members.iter().map(|given| given.name.read().ok()).collect();
    let members = members.iter().zip(&names).map(|(given, name)| {
        let ty = type_id(given.ty);
        let member = name.as_ref().map_or(Member::base(ty), |name| Member::field(name, ty));
        let member = if given.bits == 0 { member } else { member.bits(given.bits) };
        if given.is_placed { member.at_bit(given.bit_offset) } else { member }
    });
    call(&Vec::from_iter(members));
}

/// `DBGFORGE_PUBLIC`, `DBGFORGE_PROTECTED` or `DBGFORGE_PRIVATE`.
pub type dbgforge_access = u32;
pub const DBGFORGE_PUBLIC: dbgforge_access = 0;
pub const DBGFORGE_PROTECTED: dbgforge_access = 1;
pub const DBGFORGE_PRIVATE: dbgforge_access = 2;

fn read_access(number: dbgforge_access) -> Result<Access> {
    choice(&[Access::Public, Access::Protected, Access::Private], number, "kind of access")
}

/// A `DBGFORGE_MARK_`.
pub type dbgforge_mark = u32;
/// An enum's values are named through it.
pub const DBGFORGE_MARK_SCOPED: dbgforge_mark = 0;
/// A typedef is declared in a class or function.
pub const DBGFORGE_MARK_LOCAL: dbgforge_mark = 1;
/// A structure has the members of anonymous unions among its fields.
pub const DBGFORGE_MARK_FLATTENED: dbgforge_mark = 2;
/// Calls pass and return a class through a hidden pointer.
pub const DBGFORGE_MARK_PASSED_BY_REFERENCE: dbgforge_mark = 3;

/// Leave the fields zero that do not apply.
#[repr(C)]
pub struct dbgforge_method {
    pub name: dbgforge_text,
    pub signature: dbgforge_type,
    pub access: dbgforge_access,
    /// Whether the compiler made it.
    pub is_artificial: bool,
    pub is_virtual: bool,
    pub is_pure: bool,
    /// The index in the table of virtual functions, or `DBGFORGE_NONE`.
    pub slot: u64,
}

fn read_value(value: Option<&dbgforge_location>, builder: &mut Builder) -> Result<Option<Location>> {
    value.map(|value| read_location(Some(value), builder)).transpose()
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
    with(builder, |builder| members.map(|all| with_members(all, |all| builder.define(type_id(ty), all, given(size)))));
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

/// Says more of an enum, a typedef or a class.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_set_mark(builder: Option<&mut dbgforge_builder>, ty: dbgforge_type, mark: dbgforge_mark) {
    let mark = choice(&[Mark::Scoped, Mark::Local, Mark::Flattened, Mark::PassedByReference], mark, "mark");
    with(builder, |builder| mark.map(|mark| builder.mark(type_id(ty), mark)));
}

/// Restricts the field or base of this name. Like the calls below, it takes a type that is defined.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_set_access(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    member: dbgforge_text,
    access: dbgforge_access,
) {
    with(builder, |builder| {
        builder.access(type_id(owner), &member.read()?, read_access(access)?);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_add_method(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    method: Option<&dbgforge_method>,
) {
    with(builder, |builder| {
        let &dbgforge_method { name, signature, access, is_artificial, is_virtual, is_pure, slot } =
            method.ok_or("a method is NULL")?;
        let slot = given(slot).map(u32::try_from).transpose().map_err(|_| "a method's slot has more than 32 bits")?;
        let dispatch = if is_virtual { Dispatch::Virtual { slot, is_pure } } else { Dispatch::Direct };
        builder.method(
            type_id(owner),
            &name.read()?,
            type_id(signature),
            read_access(access)?,
            dispatch,
            is_artificial,
        );
        Ok(())
    });
}

/// It has a constant `value`. If that is NULL, it is also a global with the name `OWNER::NAME`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_static_member(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    name: dbgforge_text,
    ty: dbgforge_type,
    access: dbgforge_access,
    value: Option<&dbgforge_location>,
) {
    with(builder, |builder| {
        let value = read_value(value, builder)?;
        builder.static_member(type_id(owner), &name.read()?, type_id(ty), read_access(access)?, value);
        Ok(())
    });
}

/// A virtual base whose offset is stored `table_offset` bytes before the table of virtual functions.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_itanium_virtual_base(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    base: dbgforge_type,
    access: dbgforge_access,
    table_offset: u32,
) {
    let found = VirtualBase::Itanium { table_offset };
    with(builder, |builder| {
        read_access(access).map(|access| builder.virtual_base(type_id(owner), type_id(base), access, found))
    });
}

/// A virtual base with an index in the table of virtual bases, to which the class points at `pointer_offset`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_microsoft_virtual_base(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    base: dbgforge_type,
    access: dbgforge_access,
    pointer_offset: u32,
    index: u32,
) {
    let found = VirtualBase::Microsoft { pointer_offset, index };
    with(builder, |builder| {
        read_access(access).map(|access| builder.virtual_base(type_id(owner), type_id(base), access, found))
    });
}

/// Says that a type, whose name has the owner's for its scope, is declared inside it.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_nested(builder: Option<&mut dbgforge_builder>, owner: dbgforge_type, ty: dbgforge_type) {
    tell(builder, |builder| builder.nested(type_id(owner), type_id(ty)));
}

/// The next parameter of a template's instance: a type, or a constant `value` if that is not NULL.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_template_parameter(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    name: dbgforge_text,
    ty: dbgforge_type,
    value: Option<&dbgforge_location>,
) {
    with(builder, |builder| {
        let value = read_value(value, builder)?;
        name.read().map(|name| builder.template_parameter(type_id(owner), &name, type_id(ty), value))
    });
}

/// Says which field holds the length of the last one, which is an array without a length.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_length_field(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    field: dbgforge_text,
) {
    with(builder, |builder| field.read().map(|field| builder.length_field(type_id(owner), &field)));
}

/// Makes a structure a tagged union. The tag is a field that is placed.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_tag(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    tag: Option<&dbgforge_member>,
) {
    with(builder, |builder| {
        with_members(std::slice::from_ref(tag.ok_or("a tag is NULL")?), |tag| builder.tag(type_id(owner), tag[0]));
        Ok(())
    });
}

/// Fields that are placed, and are live when the tag has `*tag_value` or, for NULL, no other variant's value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_variant(
    builder: Option<&mut dbgforge_builder>,
    owner: dbgforge_type,
    tag_value: Option<&i64>,
    fields: *const dbgforge_member,
    count: usize,
) {
    // SAFETY: the caller promises the array.
    let fields = unsafe { items(fields, count) };
    with(builder, |builder| {
        fields.map(|all| with_members(all, |all| builder.variant(type_id(owner), tag_value.copied(), all)))
    });
}
