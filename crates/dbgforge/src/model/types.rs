//! Types.

use smallvec::SmallVec;

use super::{CompressedReference, Constant, Expression, QualifiedName, Text, TypeList, TypeTable};

id!(
    /// A type, by its index in the table of types.
    TypeId
);

impl TypeId {
    /// No value, as a result or as what a pointer points to.
    pub const VOID: TypeId = TypeId::new(0);
    /// A type that the input does not give, or gives in a form that the model lacks.
    pub const UNKNOWN: TypeId = TypeId::new(1);
}

#[derive(Clone, Debug)]
pub enum Type {
    Void,
    Unknown,
    Primitive(Primitive),
    Pointer(PointerKind, TypeId),
    Compressed(Box<CompressedReference>),
    MemberPointer {
        class: TypeId,
        target: TypeId,
    },
    Qualified(Qualifier, TypeId),
    Typedef(Box<Typedef>),
    Array(Box<Array>),
    /// Text of this many one-byte characters.
    String(u64),
    Function(Signature),
    Enum(Box<Enum>),
    Aggregate(Box<Aggregate>),
}

// A large program has millions.
const _: () = assert!(size_of::<Type>() <= 32);

#[derive(Clone, Debug)]
pub struct Primitive {
    pub name: Box<str>,
    pub encoding: Encoding,
    pub size: u32,
}

/// What the bits of a primitive mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Zero is false.
    Boolean,
    /// An integer in two's complement.
    Signed,
    /// An integer without a sign.
    Unsigned,
    /// A byte of text, with a sign.
    SignedCharacter,
    /// A byte of text, without one.
    UnsignedCharacter,
    /// A code unit of UTF-8, UTF-16 or UTF-32.
    Unicode,
    /// A binary float of IEEE 754.
    Float,
    /// The x87's 80 bits, padded to the primitive's size.
    ExtendedFloat,
    /// Two floats.
    Complex,
    /// Two extended floats.
    ExtendedComplex,
}

/// The kinds of type that hold an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PointerKind {
    /// `T*`.
    Plain,
    /// `T&`.
    Reference,
    /// `T&&`.
    RvalueReference,
}

/// What is said of a type without changing its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Qualifier {
    /// `const`.
    Const,
    /// `volatile`.
    Volatile,
    /// `_Atomic`.
    Atomic,
    /// One that does not change how a value is shown: `restrict`, or a subrange.
    Other,
}

#[derive(Clone, Debug)]
pub struct Typedef {
    pub name: QualifiedName,
    pub target: TypeId,
    /// Whether it is declared outside every class and function.
    pub is_global: bool,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub element: TypeId,
    /// In source order. `None` is a length that is known only at run time, or never.
    pub lengths: SmallVec<[Option<u64>; 1]>,
    /// Whether the first index varies fastest, as in Fortran.
    pub is_column_major: bool,
    /// Whether it is one value to the processor, which calls pass in a register.
    pub is_vector: bool,
    /// For each of `lengths`, or for none: how a debugger computes it in the frame of the array's function.
    pub computed_lengths: Vec<Option<Expression>>,
}

impl Array {
    /// One in C's order.
    pub fn new(element: TypeId, lengths: SmallVec<[Option<u64>; 1]>) -> Self {
        Self { element, lengths, is_column_major: false, is_vector: false, computed_lengths: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub result: TypeId,
    /// Without `this`.
    pub parameters: TypeList,
    pub is_variadic: bool,
    pub class: Option<TypeId>,
    pub this: Option<TypeId>,
    pub convention: CallingConvention,
}

/// The conventions that x86 tells apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallingConvention {
    /// The platform's own: `__cdecl` on x86.
    #[default]
    C,
    /// `__stdcall`.
    Stdcall,
    /// `__fastcall`.
    Fastcall,
    /// `__thiscall`.
    Thiscall,
    /// `__vectorcall`.
    Vectorcall,
}

impl Signature {
    pub fn has_parameters(&self) -> bool {
        self.this.is_some() || !self.parameters.is_empty() || self.is_variadic
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = TypeId> {
        [&self.result].into_iter().chain(&*self.parameters).chain(&self.class).chain(&self.this).copied()
    }
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Option<QualifiedName>,
    pub size: u32,
    pub is_signed: bool,
    /// Whether its values are named through it, as those of C++'s `enum class` are.
    pub is_scoped: bool,
    /// Where it is given, it overrules `is_signed`.
    pub underlying: TypeId,
    pub enumerators: Vec<(Text, Constant)>,
}

/// The kinds of type that have members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AggregateKind {
    /// A structure.
    #[default]
    Struct,
    /// The same, under the word `class`.
    Class,
    /// Its members share their bytes.
    Union,
}

/// Who may name a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Its class.
    Private,
    /// Its class and those derived from it.
    Protected,
    /// All code.
    Public,
}

#[derive(Clone, Debug, Default)]
pub struct Aggregate {
    pub name: Option<QualifiedName>,
    pub kind: AggregateKind,
    /// `None` for a type that is only declared.
    pub size: Option<u64>,
    pub bases: Vec<Base>,
    pub fields: Vec<Field>,
    /// Whether the members of anonymous unions stand among the fields, and so may overlap.
    pub is_flattened: bool,
    pub variants: Option<Box<Variants>>,
    pub statics: Vec<StaticMember>,
    pub methods: Vec<Method>,
    /// Named types and typedefs that are declared inside.
    pub nested: Vec<TypeId>,
    /// What a standard container holds, if it keeps that in memory which no member gives a type.
    pub element: Option<TypeId>,
    pub template_parameters: Box<[TemplateParameter]>,
    /// Whether calls pass and return it through a hidden pointer, whatever its size.
    pub is_passed_by_reference: bool,
    /// The field that holds the length of the last one, which is an array. It may be inherited.
    pub length_field: Option<Text>,
}

/// A type or, with `value`, a constant of that type.
#[derive(Clone, Debug)]
pub struct TemplateParameter {
    pub name: Text,
    pub ty: TypeId,
    pub value: Option<Constant>,
}

/// Moves the items, since an allocator may keep a block that only shrinks by half.
fn shrink<T>(list: &mut Vec<T>) {
    if list.len() < list.capacity() {
        let mut exact = Vec::with_capacity(list.len());
        exact.append(list);
        *list = exact;
    }
}

impl Aggregate {
    /// Gives back the room that its lists have left from growing.
    pub fn shrink_to_fit(&mut self) {
        shrink(&mut self.bases);
        shrink(&mut self.fields);
        shrink(&mut self.statics);
        shrink(&mut self.methods);
        shrink(&mut self.nested);
        if let Some(variants) = &mut self.variants {
            shrink(&mut variants.alternatives);
            variants.alternatives.iter_mut().for_each(|alternative| shrink(&mut alternative.fields));
        }
    }

    /// Whether its first field points to its virtual functions. Each compiler has its own name for that.
    pub fn has_own_virtual_table(&self) -> bool {
        let is_table =
            |field: &Field| field.name == "__vfptr" || ["_vptr.", "_vptr$"].iter().any(|it| field.name.starts_with(it));
        self.fields.first().is_some_and(|field| field.bit_offset == 0 && is_table(field))
    }

    /// The fields, with the tag and the fields of every alternative.
    pub fn all_fields(&self) -> impl Iterator<Item = &Field> {
        let overlapping = self.variants.iter().flat_map(|variants| {
            variants.tag.iter().chain(variants.alternatives.iter().flat_map(|alternative| &alternative.fields))
        });
        self.fields.iter().chain(overlapping)
    }
}

#[derive(Clone, Debug)]
pub struct Base {
    pub ty: TypeId,
    pub access: Access,
    /// `None` for a virtual base.
    pub offset: Option<u64>,
    /// The offset of a virtual base is stored this many bytes before the table of virtual functions.
    pub table_offset: Option<u32>,
    /// Where Microsoft's ABI stores it instead.
    pub vbtable: Option<VbTableEntry>,
}

impl Base {
    pub fn at_offset(ty: TypeId, access: Access, offset: u64) -> Self {
        Self { ty, access, offset: Some(offset), table_offset: None, vbtable: None }
    }
}

/// A class points to a table of 32-bit offsets, each from that pointer to a virtual base.
#[derive(Clone, Copy, Debug)]
pub struct VbTableEntry {
    /// Of the pointer, in the class.
    pub pointer_offset: u32,
    pub index: u32,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Empty for an anonymous structure or union.
    pub name: Text,
    pub ty: TypeId,
    pub access: Access,
    pub bit_offset: u64,
    /// The width of a bit field.
    pub bit_size: Option<u32>,
}

impl Field {
    /// The width of a bit field that starts at `bit_offset`, unless it is all of a value of its type.
    pub fn width(&self, bit_offset: u64, types: &TypeTable) -> Option<u32> {
        let is_whole = |width: u32| {
            bit_offset.is_multiple_of(8)
                && types.size(self.ty).and_then(|size| size.checked_mul(8)) == Some(width.into())
        };
        self.bit_size.filter(|&width| !is_whole(width))
    }
}

/// The overlapping alternatives of a tagged union.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    /// Says which alternative is live. It may lie inside one of them, in values that one cannot have.
    pub tag: Option<Field>,
    pub alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug)]
pub struct Alternative {
    /// `None` for the alternative that is live when the tag has no other's value.
    pub tag_value: Option<Constant>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct StaticMember {
    pub name: Text,
    pub ty: TypeId,
    pub access: Access,
    pub value: Option<Constant>,
}

#[derive(Clone, Debug)]
pub struct Method {
    pub name: Text,
    pub signature: TypeId,
    pub access: Access,
    pub is_artificial: bool,
    pub dispatch: Dispatch,
}

/// How a method is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// By its address.
    Direct,
    /// Through the table of virtual functions.
    Virtual {
        /// Its index there, if that is known.
        slot: Option<u32>,
        /// Whether the class has no code for it.
        is_pure: bool,
    },
}

impl Type {
    pub fn name(&self) -> Option<&QualifiedName> {
        match self {
            Type::Typedef(typedef) => Some(&typedef.name),
            Type::Enum(definition) => definition.name.as_ref(),
            Type::Aggregate(aggregate) => aggregate.name.as_ref(),
            _ => None,
        }
    }

    /// Every type that this one names.
    pub fn references(&self) -> Vec<TypeId> {
        match self {
            Type::Void | Type::Unknown | Type::Primitive(_) | Type::String(_) => Vec::new(),
            Type::Pointer(_, target) | Type::Qualified(_, target) => vec![*target],
            Type::MemberPointer { class, target } => vec![*class, *target],
            Type::Compressed(reference) => vec![reference.target],
            Type::Typedef(typedef) => vec![typedef.target],
            Type::Array(array) => vec![array.element],
            Type::Enum(definition) => vec![definition.underlying],
            Type::Function(signature) => signature.operands().collect(),
            Type::Aggregate(aggregate) => (aggregate.bases.iter().map(|base| base.ty))
                .chain(aggregate.all_fields().map(|field| field.ty))
                .chain(aggregate.statics.iter().map(|member| member.ty))
                .chain(aggregate.methods.iter().map(|method| method.signature))
                .chain(aggregate.nested.iter().copied())
                .chain(aggregate.template_parameters.iter().map(|parameter| parameter.ty))
                .collect(),
        }
    }

    /// Replaces every type that this one names.
    pub fn map_references(&mut self, map: impl Fn(TypeId) -> TypeId) {
        let replace = |id: &mut TypeId| *id = map(*id);
        let Type::Aggregate(aggregate) = self else {
            let mut index = 0;
            while let Some(operand) = self.operand_mut(index) {
                replace(operand);
                index += 1;
            }
            return;
        };
        let overlapping = aggregate.variants.iter_mut().flat_map(|variants| {
            let alternatives = variants.alternatives.iter_mut().flat_map(|alternative| &mut alternative.fields);
            variants.tag.iter_mut().chain(alternatives)
        });
        aggregate.fields.iter_mut().chain(overlapping).for_each(|field| replace(&mut field.ty));
        aggregate.bases.iter_mut().for_each(|base| replace(&mut base.ty));
        aggregate.statics.iter_mut().for_each(|member| replace(&mut member.ty));
        aggregate.methods.iter_mut().for_each(|method| replace(&mut method.signature));
        aggregate.template_parameters.iter_mut().for_each(|parameter| replace(&mut parameter.ty));
        aggregate.nested.iter_mut().chain(&mut aggregate.element).for_each(replace);
    }

    /// The `index`th of the types that this one is derived from. An aggregate is derived from none.
    #[inline]
    pub(super) fn operand_mut(&mut self, index: usize) -> Option<&mut TypeId> {
        match (self, index) {
            (Type::Pointer(_, target) | Type::Qualified(_, target) | Type::MemberPointer { target, .. }, 0) => {
                Some(target)
            }
            (Type::MemberPointer { class, .. }, 1) => Some(class),
            (Type::Compressed(reference), 0) => Some(&mut reference.target),
            (Type::Typedef(typedef), 0) => Some(&mut typedef.target),
            (Type::Array(array), 0) => Some(&mut array.element),
            (Type::Enum(definition), 0) => Some(&mut definition.underlying),
            (Type::Function(Signature { result, parameters, class, this, .. }), _) => match index {
                0 => Some(result),
                _ if index <= parameters.len() => parameters.get_mut(index - 1),
                _ => class.iter_mut().chain(this).nth(index - 1 - parameters.len()),
            },
            _ => None,
        }
    }
}
