//! Types.

use std::fmt;

use crate::model::{self, AggregateKind, Constant, Encoding, PointerKind, Qualifier, TypeId, TypeTable};

/// A type. It is displayed as `lookup` and `dump` write it.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    types: &'a TypeTable,
    id: TypeId,
}

/// What a [`Type`] is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TypeKind<'a> {
    /// No value.
    Void,
    /// One that the file does not give, or gives in a form that dbgforge does not understand.
    Unknown,
    /// A number, a character or a boolean.
    Primitive(Encoding),
    /// A pointer or reference to a type.
    Pointer(PointerKind, Type<'a>),
    /// A reference into a managed heap that is stored as an offset from its base.
    Compressed(Type<'a>),
    /// A pointer to a member.
    MemberPointer {
        /// Whose member it is.
        class: Type<'a>,
        /// The member's type.
        target: Type<'a>,
    },
    /// A type with a qualifier.
    Qualified(Qualifier, Type<'a>),
    /// Another name for a type.
    Typedef(Type<'a>),
    /// An array or a vector.
    #[non_exhaustive]
    Array {
        /// The type of its elements.
        element: Type<'a>,
        /// In source order. `None` is a length that is known only at run time, or never.
        lengths: &'a [Option<u64>],
        /// Whether the first index varies fastest, as in Fortran.
        is_column_major: bool,
    },
    /// Text of as many one-byte characters as its size.
    String,
    /// The type of a function.
    Function(Signature<'a>),
    /// An enum, with the name and value of each enumerator.
    Enum(Vec<(&'a str, i128)>),
    /// A structure, class or union. One that is only declared has no size and no members.
    Aggregate(Aggregate<'a>),
}

/// The type of a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature<'a> {
    /// What it returns.
    pub result: Type<'a>,
    /// The type of `this`.
    pub this: Option<Type<'a>>,
    /// Without `this`.
    pub parameters: Vec<Type<'a>>,
    /// Whether more arguments may follow.
    pub is_variadic: bool,
}

/// The members of a structure, class or union.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Aggregate<'a> {
    /// Which of those it is.
    pub kind: AggregateKind,
    /// Its base classes.
    pub bases: Vec<Base<'a>>,
    /// Its data members, without those of `tag` and `alternatives`.
    pub fields: Vec<Field<'a>>,
    /// In a tagged union, the member that says which alternative is live.
    pub tag: Option<Field<'a>>,
    /// Those of a tagged union, such as an enum of Rust.
    pub alternatives: Vec<Alternative<'a>>,
    /// Its static data members.
    pub statics: Vec<StaticMember<'a>>,
    /// Its methods.
    pub methods: Vec<Method<'a>>,
}

/// A base class.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Base<'a> {
    /// The class.
    pub ty: Type<'a>,
    /// In bytes; `None` for a virtual base.
    pub offset: Option<u64>,
}

/// A data member.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Field<'a> {
    /// Empty for an anonymous structure or union.
    pub name: &'a str,
    /// Its type.
    pub ty: Type<'a>,
    /// From the start of the value.
    pub bit_offset: u64,
    /// The width of a bit field.
    pub bit_size: Option<u32>,
}

/// One case of a tagged union.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alternative<'a> {
    /// `None` for the one that is live when the tag has no other's value.
    pub tag_value: Option<&'a Constant>,
    /// Its members.
    pub fields: Vec<Field<'a>>,
}

/// A static data member.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StaticMember<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its type.
    pub ty: Type<'a>,
    /// Its value, if it is constant.
    pub value: Option<&'a Constant>,
}

/// A method.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Method<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its signature.
    pub ty: Type<'a>,
    /// Whether it is called through the table of virtual functions.
    pub is_virtual: bool,
}

impl<'a> Type<'a> {
    pub(super) fn new(types: &'a TypeTable, id: TypeId) -> Self {
        Self { types, id }
    }

    /// It tells the type from the others of its file.
    pub fn id(self) -> TypeId {
        self.id
    }

    /// That of a primitive, a typedef, or an enum or aggregate that has one; with its scopes.
    pub fn name(self) -> Option<&'a str> {
        match &self.types[self.id] {
            model::Type::Primitive(primitive) => Some(&primitive.name),
            other => other.name().map(|name| name.full()),
        }
    }

    /// In bytes.
    pub fn size(self) -> Option<u64> {
        self.types.size(self.id)
    }

    /// The type under its typedefs and qualifiers.
    pub fn bare(self) -> Self {
        self.other(self.types.bare_id(self.id))
    }

    /// The number that a constant of this type stands for, if it is an integer, character, enum or pointer.
    pub fn integer(self, constant: &Constant) -> Option<i128> {
        self.types.integer(self.id, constant)
    }

    /// What it is, with the types that it is made of.
    pub fn kind(self) -> TypeKind<'a> {
        match &self.types[self.id] {
            model::Type::Void => TypeKind::Void,
            model::Type::Unknown => TypeKind::Unknown,
            model::Type::Primitive(primitive) => TypeKind::Primitive(primitive.encoding),
            &model::Type::Pointer(kind, target) => TypeKind::Pointer(kind, self.other(target)),
            model::Type::Compressed(reference) => TypeKind::Compressed(self.other(reference.target)),
            &model::Type::MemberPointer { class, target } => {
                TypeKind::MemberPointer { class: self.other(class), target: self.other(target) }
            }
            &model::Type::Qualified(qualifier, target) => TypeKind::Qualified(qualifier, self.other(target)),
            model::Type::Typedef(typedef) => TypeKind::Typedef(self.other(typedef.target)),
            model::Type::Array(array) => TypeKind::Array {
                element: self.other(array.element),
                lengths: &array.lengths,
                is_column_major: array.is_column_major,
            },
            model::Type::String(_) => TypeKind::String,
            model::Type::Function(signature) => TypeKind::Function(Signature {
                result: self.other(signature.result),
                this: signature.this.map(|id| self.other(id)),
                parameters: signature.parameters.iter().map(|&id| self.other(id)).collect(),
                is_variadic: signature.is_variadic,
            }),
            model::Type::Enum(definition) => {
                let values = definition.enumerators.iter();
                TypeKind::Enum(values.filter_map(|(name, value)| Some((name.as_str(), self.integer(value)?))).collect())
            }
            model::Type::Aggregate(aggregate) => TypeKind::Aggregate(self.members(aggregate)),
        }
    }

    fn other(self, id: TypeId) -> Self {
        Self { id, ..self }
    }

    fn members(self, aggregate: &'a model::Aggregate) -> Aggregate<'a> {
        let field = |field: &'a model::Field| Field {
            name: &field.name,
            ty: self.other(field.ty),
            bit_offset: field.bit_offset,
            bit_size: field.width(field.bit_offset, self.types),
        };
        let alternative = |case: &'a model::Alternative| Alternative {
            tag_value: case.tag_value.as_ref(),
            fields: case.fields.iter().map(field).collect(),
        };
        let static_member = |member: &'a model::StaticMember| StaticMember {
            name: &member.name,
            ty: self.other(member.ty),
            value: member.value.as_ref(),
        };
        let method = |method: &'a model::Method| Method {
            name: &method.name,
            ty: self.other(method.signature),
            is_virtual: method.dispatch != model::Dispatch::Direct,
        };
        let variants = aggregate.variants.as_deref();
        Aggregate {
            kind: aggregate.kind,
            bases: aggregate.bases.iter().map(|base| Base { ty: self.other(base.ty), offset: base.offset }).collect(),
            fields: aggregate.fields.iter().map(field).collect(),
            tag: variants.and_then(|variants| variants.tag.as_ref()).map(field),
            alternatives: variants.iter().flat_map(|variants| &variants.alternatives).map(alternative).collect(),
            statics: aggregate.statics.iter().map(static_member).collect(),
            methods: aggregate.methods.iter().map(method).collect(),
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.types.notation(self.id))
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Type({self})")
    }
}
