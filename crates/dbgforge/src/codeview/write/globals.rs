//! Symbols for data at a fixed place, constants and type names.

use super::{Context, SectionOffset, Spelling};
use crate::codeview::constants::*;
use crate::codeview::record::{PutField, put_symbol};
use crate::model::{Address, Constant, Encoding, Layout, Location, Primitive, Symbol, Type, TypeId};
use crate::support::bytes::Put;
use crate::{Omission, Report};

/// Appends the symbol of a static, thread-local or constant.
pub(super) fn put_fixed(
    out: &mut Vec<u8>,
    context: &Context,
    name: &str,
    ty: TypeId,
    location: &Location,
    is_external: bool,
) -> Result<(), Omission> {
    let index = context.indexes.complete(ty, context.types).ok_or(Omission::UnsupportedType)?;
    let (kinds, address) = match *location {
        Location::Memory(Address::Static(position)) => ([S_LDATA32, S_GDATA32], context.address(position)),
        Location::ThreadLocal(offset) if context.is_object() => {
            let position = context.layout.thread_local_at(offset).ok_or(Omission::UnplacedGlobal)?;
            ([S_LTHREAD32, S_GTHREAD32], context.address(position))
        }
        Location::ThreadLocal(offset) => {
            let template = context.layout.thread_template.ok_or(Omission::UnplacedGlobal)?;
            let address = SectionOffset { offset: offset as u32, ..SectionOffset::of(template.start, context.layout) };
            ([S_LTHREAD32, S_GTHREAD32], address)
        }
        Location::Constant(ref constant) => return put_constant(out, context, name, ty, constant),
        _ => return Err(Omission::ComputedLocation),
    };
    put_symbol(out, kinds[usize::from(is_external)], |out| address.put(out.u32(index)).name(name));
    Ok(())
}

pub(super) fn put_constant(
    out: &mut Vec<u8>,
    context: &Context,
    name: &str,
    ty: TypeId,
    constant: &Constant,
) -> Result<(), Omission> {
    let types = context.types;
    let index = context.indexes.complete(ty, types).ok_or(Omission::UnsupportedType)?;
    if let Type::Primitive(Primitive { encoding: Encoding::Float, size: size @ (4 | 8), .. }) = *types.bare(ty) {
        let bits = constant.integer(size.into(), false).ok_or(Omission::ConstantLocation)?.to_le_bytes();
        return put_real_constant(out, context, name, index, &bits[..size as usize]);
    }
    let value = types.integer(ty, constant).ok_or(Omission::ConstantLocation)?;
    put_symbol(out, S_CONSTANT, |out| out.u32(index).number(value).name(name));
    Ok(())
}

/// WinDbg takes an integer leaf for the value and not for its bits, and LLVM's tools stop at an `S_CONSTANT` with a
/// real one. They and recent DIAs pass over the record's older form, which the engine takes from a PDB's globals.
fn put_real_constant(out: &mut Vec<u8>, context: &Context, name: &str, ty: u32, bits: &[u8]) -> Result<(), Omission> {
    const LF_REAL32: u16 = 0x8005;
    const LF_REAL64: u16 = 0x8006;
    if context.is_object() {
        return Err(Omission::ConstantLocation);
    }
    let length = u8::try_from(name.len()).map_err(|_| Omission::ConstantLocation)?;
    let leaf = if bits.len() == 4 { LF_REAL32 } else { LF_REAL64 };
    put_symbol(out, S_CONSTANT_ST, |out| out.u32(ty).u16(leaf).bytes(bits).u8(length).c_string(name));
    Ok(())
}

/// The global symbols that come from types: typedefs, the names of definitions, and constant members.
pub fn shared_globals(context: &Context, report: &mut Report) -> Vec<u8> {
    let mut out = Vec::new();
    for (id, ty) in context.types.declared() {
        let name = || context.spelling.type_name(id, context.types);
        match ty {
            Type::Typedef(typedef) if typedef.is_global => {
                if let Some(index) = context.indexes.complete(id, context.types) {
                    put_symbol(&mut out, S_UDT, |out| out.u32(index).name(&name()));
                }
            }
            // Rust's and Go's `i32` and `uint8` appear in casts and in the arguments of generic types.
            Type::Primitive(primitive)
                if primitive.name.starts_with(char::is_alphabetic)
                    && primitive.name.ends_with(|last: char| last.is_ascii_digit())
                    || primitive.name.ends_with("size") =>
            {
                if let Some(index) = context.indexes.complete(id, context.types) {
                    put_symbol(&mut out, S_UDT, |out| out.u32(index).name(&primitive.name));
                }
            }
            Type::Aggregate(aggregate) if aggregate.name.is_some() => {
                for (member, value) in
                    aggregate.statics.iter().filter_map(|member| Some((member, member.value.as_ref()?)))
                {
                    match put_constant(&mut out, context, &[&name(), "::", &member.name].concat(), member.ty, value) {
                        Ok(()) => report.counts.variables += 1,
                        Err(reason) => report.omit(reason),
                    }
                }
            }
            _ => {}
        }
    }
    super::heap::put_bases(&mut out, context, report);
    out
}

pub fn put_public(out: &mut Vec<u8>, public: &Symbol, layout: &Layout, spelling: &Spelling) {
    const FUNCTION: u32 = 2;
    let address = SectionOffset::of(public.position, layout);
    put_symbol(out, S_PUB32, |out| {
        address.put(out.u32(if public.is_code { FUNCTION } else { 0 })).name(&spelling.plain(&*public.linkage_name))
    });
}
