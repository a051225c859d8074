//! The symbols that stand both in modules and among a PDB's globals.

use super::Context;
use crate::codeview::constants::*;
use crate::codeview::record::Record;
use crate::model::*;

/// The name and type index of a symbol that names a type.
pub fn typedef_of(record: Record<'_>) -> Option<(&[u8], u32)> {
    if record.kind() != S_UDT {
        return None;
    }
    Some((record.symbol_name(), record.fields().u32()?))
}

/// The static, thread-local or constant that a symbol describes, unless the linker dropped it.
pub fn global_of(record: Record, context: &Context, language: Language) -> Option<Global> {
    let kind = record.kind();
    let mut fields = record.fields();
    let ty = context.types.get(fields.u32()?).unwrap_or(TypeId::UNKNOWN);
    let location = match kind {
        _ if record.is_constant() => Location::Constant(fields.constant()?),
        S_LDATA32 | S_GDATA32 => Location::Memory(Address::Static(context.position(&mut fields)??)),
        S_LTHREAD32 | S_GTHREAD32 => {
            let template = if context.layout.is_linked {
                Range::default()
            } else {
                context.layout.thread_template.unwrap_or_default()
            };
            let offset = fields.u32().zip(fields.u16().filter(|&section| section != 0))?.0;
            Location::ThreadLocal(Position(offset.into()).since(template.start))
        }
        _ => return None,
    };
    let is_external = matches!(kind, S_GDATA32 | S_GTHREAD32);
    Some(Global { name: QualifiedName::parse(&text_of(record.indexed_name()?), language), ty, is_external, location })
}
