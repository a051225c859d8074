//! A type and its members as an indented tree.

use super::tree::Lines;
use crate::model::*;

/// Unnamed types are shown inside the member that has them, up to this many for one type.
const MAX_UNNAMED: usize = 256;

pub fn of(id: TypeId, types: &TypeTable) -> String {
    let mut out = Lines::default();
    let name = types.notation(id);
    match &types[id] {
        Type::Typedef(typedef) => out.add(0, format_args!("typedef {name} = {}", types.notation(typedef.target))),
        Type::Enum(definition) => {
            out.add(0, format_args!("enum {name}, size {}", definition.size));
            for (name, value) in &definition.enumerators {
                out.add(1, format_args!("{name} = {}", types.value_notation(id, value)));
            }
        }
        Type::Aggregate(aggregate) => {
            let size = aggregate.size.map_or_else(|| "only declared".to_owned(), |size| format!("size {size}"));
            out.add(0, format_args!("{} {name}, {size}", word(aggregate)));
            members(aggregate, types, &mut out);
        }
        _ => {}
    }
    out.0
}

fn word(aggregate: &Aggregate) -> &'static str {
    match aggregate.kind {
        AggregateKind::Struct => "struct",
        AggregateKind::Class => "class",
        AggregateKind::Union => "union",
    }
}

fn members(aggregate: &Aggregate, types: &TypeTable, out: &mut Lines) {
    for base in &aggregate.bases {
        let place = base.offset.map_or_else(|| "virtual".to_owned(), |offset| format!("+{offset}"));
        out.add(1, format_args!("{place} base {}", types.notation(base.ty)));
    }
    fields(&aggregate.fields, 1, types, out);
    if let Some(Variants { tag, alternatives }) = aggregate.variants.as_deref() {
        tag.iter().for_each(|tag| out.add(1, format_args!("+{} tag: {}", tag.bit_offset / 8, types.notation(tag.ty))));
        for Alternative { tag_value, fields: own } in alternatives {
            match tag.as_ref().zip(tag_value.as_ref()) {
                Some((tag, value)) => out.add(1, format_args!("if the tag is {}", types.value_notation(tag.ty, value))),
                None => out.add(1, "otherwise"),
            }
            fields(own, 2, types, out);
        }
    }
    for StaticMember { name, ty, value, .. } in &aggregate.statics {
        let value = value.as_ref().map_or(String::new(), |value| format!(" = {}", types.value_notation(*ty, value)));
        out.add(1, format_args!("static {name}: {}{value}", types.notation(*ty)));
    }
    for method in &aggregate.methods {
        let kind = if method.dispatch == Dispatch::Direct { "method" } else { "virtual method" };
        out.add(1, format_args!("{kind} {}: {}", method.name, types.notation(method.signature)));
    }
}

fn fields(fields: &[Field], depth: usize, types: &TypeTable, out: &mut Lines) {
    let (mut pending, mut opened): (Vec<_>, _) = (fields.iter().rev().map(|field| (field, 0u64, depth)).collect(), 0);
    while let Some((field, outer, depth)) = pending.pop() {
        let bits = outer.saturating_add(field.bit_offset);
        let name = if field.name.is_empty() { String::new() } else { format!("{}: ", field.name) };
        let unnamed = types.aggregate(field.ty).filter(|inner| inner.name.is_none() && opened < MAX_UNNAMED);
        let ty = unnamed.map_or_else(|| types.notation(field.ty), |inner| word(inner).to_owned());
        let part = field
            .bit_size
            .map_or(String::new(), |width| format!(", bits {}..{}", bits % 8, bits % 8 + u64::from(width)));
        out.add(depth, format_args!("+{} {name}{ty}{part}", bits / 8));
        opened += usize::from(unnamed.is_some());
        pending
            .extend(unnamed.iter().flat_map(|inner| inner.fields.iter().rev()).map(|field| (field, bits, depth + 1)));
    }
}
