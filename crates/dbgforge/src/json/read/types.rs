//! The table of types.

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::values::{self, Symbols};
use super::{Result, within};
use crate::json::schema;
use crate::model::*;

const BUILT_IN: [(&str, Encoding, u32); 11] = [
    ("bool", Encoding::Boolean, 1),
    ("i8", Encoding::Signed, 1),
    ("i16", Encoding::Signed, 2),
    ("i32", Encoding::Signed, 4),
    ("i64", Encoding::Signed, 8),
    ("u8", Encoding::Unsigned, 1),
    ("u16", Encoding::Unsigned, 2),
    ("u32", Encoding::Unsigned, 4),
    ("u64", Encoding::Unsigned, 8),
    ("f32", Encoding::Float, 4),
    ("f64", Encoding::Float, 8),
];

pub struct Types {
    pub table: TypeTable,
    ids: HashMap<Text, TypeId>,
}

fn access(access: Option<schema::Access>) -> Access {
    access.map_or(Access::Public, Access::from)
}

fn name(key: &str, name: &Option<String>, language: Option<schema::Language>) -> Option<QualifiedName> {
    let name = Some(name.as_deref().unwrap_or(key)).filter(|name| !name.is_empty())?;
    Some(QualifiedName::parse(name, language.map_or(Language::Other, Language::from)))
}

impl Types {
    pub fn empty(pointer_size: u8) -> Self {
        Self { table: TypeTable::new(Vec::new(), pointer_size), ids: HashMap::new() }
    }

    pub fn read(given: &IndexMap<String, schema::Type>, symbols: &mut Symbols) -> Result<Self> {
        let pointer_size = symbols.layout.architecture.pointer_size();
        let keys = ["void", "unknown"].into_iter().chain(BUILT_IN.map(|built_in| built_in.0));
        let ids =
            keys.chain(given.keys().map(String::as_str)).enumerate().map(|(id, key)| (key.into(), TypeId::new(id)));
        let mut types = Self { ids: ids.collect(), ..Self::empty(pointer_size) };
        // A constant's meaning depends on its type, so they are read once the first table can tell.
        for _ in 0..2 {
            let built_in =
                BUILT_IN.map(|(name, encoding, size)| Type::Primitive(Primitive { name: name.into(), encoding, size }));
            let own = given.iter().map(|(key, ty)| within("type", key, types.lower(key, ty, symbols)));
            let all = [Type::Void, Type::Unknown].into_iter().chain(built_in).map(Ok).chain(own);
            types.table = TypeTable::new(all.collect::<Result<_>>()?, pointer_size);
        }
        Ok(types)
    }

    pub fn id(&self, key: &str) -> Result<TypeId> {
        self.ids.get(key).copied().ok_or_else(|| format!("there is no type with the key \"{key}\""))
    }

    pub fn optional(&self, key: &Option<String>) -> Result<Option<TypeId>> {
        key.as_deref().map(|key| self.id(key)).transpose()
    }

    fn lower(&self, key: &str, ty: &schema::Type, symbols: &mut Symbols) -> Result<Type> {
        Ok(match ty {
            schema::Type::Primitive(schema::Primitive { encoding, size, name }) => {
                let name = name.as_deref().unwrap_or(key).into();
                Type::Primitive(Primitive { name, encoding: (*encoding).into(), size: *size })
            }
            schema::Type::Pointer { to } => Type::Pointer(PointerKind::Plain, self.id(to)?),
            schema::Type::Reference { to } => Type::Pointer(PointerKind::Reference, self.id(to)?),
            schema::Type::RvalueReference { to } => Type::Pointer(PointerKind::RvalueReference, self.id(to)?),
            schema::Type::MemberPointer { class, to } => {
                Type::MemberPointer { class: self.id(class)?, target: self.id(to)? }
            }
            schema::Type::Const { of } => Type::Qualified(Qualifier::Const, self.id(of)?),
            schema::Type::Volatile { of } => Type::Qualified(Qualifier::Volatile, self.id(of)?),
            schema::Type::Atomic { of } => Type::Qualified(Qualifier::Atomic, self.id(of)?),
            schema::Type::Compressed(given) => Type::Compressed(Box::new(self.compressed(given, symbols)?)),
            schema::Type::Alias { of } => Type::Qualified(Qualifier::Other, self.id(of)?),
            schema::Type::Typedef(typedef) => Type::Typedef(Box::new(Typedef {
                name: name(key, &typedef.name, typedef.language).unwrap_or_default(),
                target: self.id(&typedef.of)?,
                is_global: !typedef.local,
            })),
            schema::Type::Array(array) if array.lengths.is_empty() => return Err("it has no lengths".to_owned()),
            schema::Type::Array(array) => Type::Array(Box::new(self.array(array, symbols)?)),
            schema::Type::String { length } => Type::String(*length),
            schema::Type::Function(signature) => Type::Function(Signature {
                result: self.id(&signature.result)?,
                parameters: signature.parameters.iter().map(|key| self.id(key)).collect::<Result<_>>()?,
                is_variadic: signature.variadic,
                class: self.optional(&signature.class)?,
                this: self.optional(&signature.this)?,
                convention: signature.calling_convention.map(Into::into).unwrap_or_default(),
            }),
            schema::Type::Enum(definition) => {
                let enumerator = |schema::Enumerator { name, value }: &schema::Enumerator| {
                    let value = within("value", name, values::constant(value, &Type::Unknown))?;
                    let is_kept = |is_signed| {
                        value.integer(definition.size.into(), is_signed).map(|kept| Constant::Bits(kept as u64))
                    };
                    match matches!(value, Constant::Bits(_))
                        && definition.size < 8
                        && ![false, true].map(is_kept).contains(&Some(value.clone()))
                    {
                        true => Err(format!("value {name} does not fit its size")),
                        false => Ok((name.into(), value)),
                    }
                };
                let is_negative = |value: &schema::Enumerator| matches!(value.value, schema::Constant::Signed(..0));
                Type::Enum(Box::new(Enum {
                    name: name(key, &definition.name, definition.language),
                    size: definition.size,
                    is_signed: definition.signed || definition.values.iter().any(is_negative),
                    is_scoped: definition.scoped,
                    underlying: self.optional(&definition.underlying)?.unwrap_or(TypeId::VOID),
                    enumerators: definition.values.iter().map(enumerator).collect::<Result<_>>()?,
                }))
            }
            schema::Type::Struct(aggregate) => self.aggregate(key, aggregate, AggregateKind::Struct)?,
            schema::Type::Class(aggregate) => self.aggregate(key, aggregate, AggregateKind::Class)?,
            schema::Type::Union(aggregate) => self.aggregate(key, aggregate, AggregateKind::Union)?,
        })
    }

    fn compressed(&self, given: &schema::Compressed, symbols: &mut Symbols) -> Result<CompressedReference> {
        let &schema::Compressed { ref to, size, ref base, shift, tag_bits } = given;
        let symbol = match base {
            schema::Location::Static(symbol) => symbol.as_str(),
            schema::Location::Memory(address) => address.trim_start_matches("static:"),
            schema::Location::ComputedValue(words) => {
                words.first().map_or("", |word| word.trim_start_matches("static:"))
            }
            _ => "",
        };
        let base = HeapBase::at(&symbols.location(base, &Type::Unknown)?, |_| symbol.to_owned())?;
        let reference = CompressedReference { target: self.id(to)?, size, base, shift, tag_bits };
        reference.fault(self.table.pointer_size()).map_or(Ok(reference), |cause| Err(cause.to_owned()))
    }

    fn array(&self, given: &schema::Array, symbols: &mut Symbols) -> Result<Array> {
        let mut array = Array::new(self.id(&given.of)?, Default::default());
        array.is_column_major = given.column_major;
        array.is_vector = given.vector;
        for (index, length) in given.lengths.iter().enumerate() {
            array.lengths.push(if let Some(schema::Length::Fixed(length)) = *length { Some(length) } else { None });
            if let Some(schema::Length::Computed(words)) = length {
                array.computed_lengths.resize(given.lengths.len(), None);
                array.computed_lengths[index] = Some(symbols.expression(words, true)?);
            }
        }
        Ok(array)
    }

    fn field(&self, field: &schema::Field) -> Result<Field> {
        let name = field.name.as_str().into();
        let ty = within("field", &field.name, self.id(&field.r#type))?;
        let bit_offset = field.offset.saturating_mul(8).saturating_add(field.bit.into());
        Ok(Field { name, ty, access: access(field.access), bit_offset, bit_size: field.bits })
    }

    fn constant(&self, value: &Option<schema::Constant>, ty: TypeId) -> Result<Option<Constant>> {
        let is_known = ty.index() < self.table.len();
        if !is_known {
            return Ok(None);
        }
        value.as_ref().map(|value| values::constant(value, self.table.bare(ty))).transpose()
    }

    fn aggregate(&self, key: &str, given: &schema::Aggregate, kind: AggregateKind) -> Result<Type> {
        if given.size.is_none() && !(given.fields.is_empty() && given.variants.is_empty()) {
            return Err("it has fields and no size".to_owned());
        }
        let fields = |fields: &[schema::Field]| fields.iter().map(|field| self.field(field)).collect::<Result<_>>();
        let base = |base: &schema::Base| {
            Ok(Base {
                ty: self.id(&base.r#type)?,
                access: access(base.access),
                offset: base.offset,
                table_offset: base.table_offset,
                vbtable: base.vbtable.map(|[pointer_offset, index]| VbTableEntry { pointer_offset, index }),
            })
        };
        let alternative = |variant: &schema::Variant| {
            Ok(Alternative {
                tag_value: self.constant(&variant.tag_value, TypeId::UNKNOWN)?,
                fields: fields(&variant.fields)?,
            })
        };
        let variants = Variants {
            tag: given.tag.as_ref().map(|tag| self.field(tag)).transpose()?,
            alternatives: given.variants.iter().map(alternative).collect::<Result<_>>()?,
        };
        let static_member = |member: &schema::StaticMember| {
            let name = member.name.as_str().into();
            let ty = self.id(&member.r#type)?;
            Ok(StaticMember { name, ty, access: access(member.access), value: self.constant(&member.value, ty)? })
        };
        let method = |method: &schema::Method| {
            let is_virtual = method.r#virtual || method.pure || method.slot.is_some();
            Ok(Method {
                name: method.name.as_str().into(),
                signature: self.id(&method.r#type)?,
                access: access(method.access),
                is_artificial: method.artificial,
                dispatch: if is_virtual {
                    Dispatch::Virtual { slot: method.slot, is_pure: method.pure }
                } else {
                    Dispatch::Direct
                },
            })
        };
        let parameter = |parameter: &schema::TemplateParameter| {
            let ty = self.id(&parameter.r#type)?;
            Ok(TemplateParameter {
                name: parameter.name.as_str().into(),
                ty,
                value: self.constant(&parameter.value, ty)?,
            })
        };
        Ok(Type::Aggregate(Box::new(Aggregate {
            element: None,
            template_parameters: given.template_parameters.iter().map(parameter).collect::<Result<_>>()?,
            is_passed_by_reference: given.by_reference,
            length_field: given.length_field.as_deref().map(Into::into),
            name: name(key, &given.name, given.language),
            kind,
            size: given.size,
            bases: given.bases.iter().map(base).collect::<Result<_>>()?,
            fields: fields(&given.fields)?,
            is_flattened: given.flattened,
            variants: (variants.tag.is_some() || !variants.alternatives.is_empty()).then(|| Box::new(variants)),
            statics: given.statics.iter().map(static_member).collect::<Result<_>>()?,
            methods: given.methods.iter().map(method).collect::<Result<_>>()?,
            nested: given.nested.iter().map(|key| self.id(key)).collect::<Result<_>>()?,
        })))
    }
}
