//! Types as the format has them.

use super::{Writer, language};
use crate::json::schema;
use crate::model::*;

fn access(access: Access) -> Option<schema::Access> {
    (access != Access::Public).then(|| access.into())
}

/// `None` for the types that are built in.
pub fn convert(writer: &Writer, id: TypeId) -> Option<schema::Type> {
    let ty = &writer.types[id];
    let key = |id| writer.key(id);
    let own = |name: &str| (name != writer.keys[id.index()]).then(|| name.to_owned());
    let (name, language) =
        (own(ty.name().map_or("", QualifiedName::full)), ty.name().and_then(|name| language(name.language)));
    Some(match ty {
        Type::Void | Type::Unknown if id <= TypeId::UNKNOWN => return None,
        Type::Void => schema::Type::Alias { of: key(TypeId::VOID) },
        Type::Unknown => schema::Type::Alias { of: key(TypeId::UNKNOWN) },
        Type::Primitive(Primitive { name, encoding, size }) => {
            schema::Type::Primitive(schema::Primitive { encoding: (*encoding).into(), size: *size, name: own(name) })
        }
        &Type::Pointer(PointerKind::Plain, to) => schema::Type::Pointer { to: key(to) },
        &Type::Pointer(PointerKind::Reference, to) => schema::Type::Reference { to: key(to) },
        &Type::Pointer(PointerKind::RvalueReference, to) => schema::Type::RvalueReference { to: key(to) },
        &Type::MemberPointer { class, target } => schema::Type::MemberPointer { class: key(class), to: key(target) },
        &Type::Qualified(Qualifier::Const, of) => schema::Type::Const { of: key(of) },
        &Type::Qualified(Qualifier::Volatile, of) => schema::Type::Volatile { of: key(of) },
        &Type::Qualified(Qualifier::Atomic, of) => schema::Type::Atomic { of: key(of) },
        Type::Compressed(reference) => schema::Type::Compressed(schema::Compressed {
            to: key(reference.target),
            size: reference.size,
            base: writer.location(&reference.base.location(), TypeId::UNKNOWN),
            shift: reference.shift,
            tag_bits: reference.tag_bits,
        }),
        &Type::Qualified(Qualifier::Other, of) => schema::Type::Alias { of: key(of) },
        Type::Typedef(typedef) => schema::Type::Typedef(schema::Typedef {
            of: key(typedef.target),
            name,
            language,
            local: !typedef.is_global,
        }),
        Type::Array(array) => schema::Type::Array(schema::Array {
            of: key(array.element),
            lengths: (0..array.lengths.len()).map(|index| length(writer, array, index)).collect(),
            column_major: array.is_column_major,
            vector: array.is_vector,
        }),
        &Type::String(length) => schema::Type::String { length },
        Type::Function(signature) => schema::Type::Function(schema::Signature {
            result: key(signature.result),
            parameters: signature.parameters.iter().copied().map(key).collect(),
            variadic: signature.is_variadic,
            class: signature.class.map(key),
            this: signature.this.map(key),
            calling_convention: (signature.convention != CallingConvention::C).then(|| signature.convention.into()),
        }),
        Type::Enum(definition) => schema::Type::Enum(schema::Enum {
            size: definition.size,
            name,
            language,
            signed: definition.is_signed,
            scoped: definition.is_scoped,
            underlying: Some(definition.underlying).filter(|&underlying| underlying != TypeId::VOID).map(key),
            values: (definition.enumerators.iter())
                .map(|(name, value)| schema::Enumerator { name: name.to_string(), value: writer.constant(id, value) })
                .collect(),
        }),
        Type::Aggregate(aggregate) => {
            let converted = schema::Aggregate { name, language, ..members(writer, aggregate) };
            match aggregate.kind {
                AggregateKind::Struct => schema::Type::Struct(converted),
                AggregateKind::Class => schema::Type::Class(converted),
                AggregateKind::Union => schema::Type::Union(converted),
            }
        }
    })
}

fn length(writer: &Writer, array: &Array, index: usize) -> Option<schema::Length> {
    match array.computed_lengths.get(index) {
        Some(Some(length)) => Some(schema::Length::Computed(writer.words(length))),
        _ => array.lengths[index].map(schema::Length::Fixed),
    }
}

fn members(writer: &Writer, aggregate: &Aggregate) -> schema::Aggregate {
    let field = |field: &Field| schema::Field {
        name: field.name.to_string(),
        r#type: writer.key(field.ty),
        offset: field.bit_offset / 8,
        bit: (field.bit_offset % 8) as u32,
        bits: field.bit_size,
        access: access(field.access),
    };
    let base = |base: &Base| schema::Base {
        r#type: writer.key(base.ty),
        offset: base.offset,
        table_offset: base.table_offset,
        vbtable: base.vbtable.map(|entry| [entry.pointer_offset, entry.index]),
        access: access(base.access),
    };
    let tag = aggregate.variants.as_ref().and_then(|variants| variants.tag.as_ref());
    let variant = |alternative: &Alternative| schema::Variant {
        fields: alternative.fields.iter().map(field).collect(),
        tag_value: alternative
            .tag_value
            .as_ref()
            .map(|value| writer.constant(tag.map_or(TypeId::UNKNOWN, |tag| tag.ty), value)),
    };
    let static_member = |member: &StaticMember| schema::StaticMember {
        name: member.name.to_string(),
        r#type: writer.key(member.ty),
        value: member.value.as_ref().map(|value| writer.constant(member.ty, value)),
        access: access(member.access),
    };
    let method = |method: &Method| {
        let (slot, pure) = match method.dispatch {
            Dispatch::Direct => (None, false),
            Dispatch::Virtual { slot, is_pure } => (slot, is_pure),
        };
        schema::Method {
            name: method.name.to_string(),
            r#type: writer.key(method.signature),
            access: access(method.access),
            artificial: method.is_artificial,
            r#virtual: method.dispatch != Dispatch::Direct,
            pure,
            slot,
        }
    };
    let parameter = |parameter: &TemplateParameter| schema::TemplateParameter {
        name: parameter.name.to_string(),
        r#type: writer.key(parameter.ty),
        value: parameter.value.as_ref().map(|value| writer.constant(parameter.ty, value)),
    };

    schema::Aggregate {
        template_parameters: aggregate.template_parameters.iter().map(parameter).collect(),
        by_reference: aggregate.is_passed_by_reference,
        length_field: aggregate.length_field.as_ref().map(|name| name.to_string()),
        name: None,
        language: None,
        size: aggregate.size,
        bases: aggregate.bases.iter().map(base).collect(),
        fields: aggregate.fields.iter().map(field).collect(),
        flattened: aggregate.is_flattened,
        tag: tag.map(field),
        variants: aggregate.variants.iter().flat_map(|variants| &variants.alternatives).map(variant).collect(),
        statics: aggregate.statics.iter().map(static_member).collect(),
        methods: aggregate.methods.iter().map(method).collect(),
        nested: aggregate.nested.iter().map(|&id| writer.key(id)).collect(),
    }
}
