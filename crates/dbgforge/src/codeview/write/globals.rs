//! Symbols for data at a fixed place, constants and type names.

use super::types::tag_name;
use super::{Context, SectionOffset};
use crate::codeview::record::{PutField, put_symbol, symbol};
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
        Location::Memory(Address::Static(position)) => {
            ([symbol::LOCAL_DATA, symbol::GLOBAL_DATA], SectionOffset::of(position, context.layout))
        }
        Location::ThreadLocal(offset) => {
            let template = context.layout.thread_template.ok_or(Omission::UnplacedGlobal)?;
            let address = SectionOffset { offset: offset as u32, ..SectionOffset::of(template.start, context.layout) };
            ([symbol::LOCAL_THREAD_DATA, symbol::GLOBAL_THREAD_DATA], address)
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
        let leaf = if size == 4 { 0x8005 } else { 0x8006 };
        put_symbol(out, symbol::CONSTANT, |out| out.u32(index).u16(leaf).bytes(&bits[..size as usize]).name(name));
        return Ok(());
    }
    let value = types.integer(ty, constant).ok_or(Omission::ConstantLocation)?;
    put_symbol(out, symbol::CONSTANT, |out| out.u32(index).number(value).name(name));
    Ok(())
}

/// The global symbols that come from types: typedefs, the names of definitions, and constant members.
pub fn shared_globals(context: &Context, report: &mut Report) -> Vec<u8> {
    let mut out = Vec::new();
    for (id, ty) in context.types.iter() {
        let name = || tag_name(id, context.types, context.spelling);
        match ty {
            Type::Typedef(typedef) if typedef.is_global => {
                if let Some(index) = context.indexes.complete(id, context.types) {
                    put_symbol(&mut out, symbol::TYPE_NAME, |out| out.u32(index).name(&name()));
                }
            }
            Type::Aggregate(aggregate) if aggregate.name.is_some() => {
                for (member, value) in
                    aggregate.statics.iter().filter_map(|member| Some((member, member.value.as_ref()?)))
                {
                    match put_constant(&mut out, context, &[&name(), "::", &member.name].concat(), member.ty, value) {
                        Ok(()) => report.variables += 1,
                        Err(reason) => report.omit(reason),
                    }
                }
            }
            _ => {}
        }
    }
    out
}

pub fn put_public(out: &mut Vec<u8>, public: &Symbol, layout: &Layout) {
    const FUNCTION: u32 = 2;
    let address = SectionOffset::of(public.position, layout);
    put_symbol(out, symbol::PUBLIC, |out| {
        address.put(out.u32(if public.is_code { FUNCTION } else { 0 })).name(&public.linkage_name)
    });
}
