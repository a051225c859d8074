//! The builder's types, apart from those with members.

use super::{Builder, Mode};
use crate::abi::Extent;
use crate::codegen::Location;
use crate::model::*;
use crate::support::fingerprint::Fingerprint;
use crate::target::Architecture;

/// How a [compressed reference](Builder::compressed) is stored. It points to `base + (bits >> tag_bits << shift)`, and is
/// null if no bit but the tags is set.
#[derive(Clone, Copy, Debug)]
pub struct Compression {
    /// In bytes.
    pub size: u8,
    /// The logarithm of the objects' alignment.
    pub shift: u8,
    /// How many of the lowest bits are no part of the offset.
    pub tag_bits: u8,
}

/// The number of elements in one dimension of an array.
#[derive(Clone, Copy, Debug)]
pub enum Length<'a> {
    /// It is known.
    Fixed(u64),
    /// It is not.
    Unknown,
    /// [A postfix program](Builder::computed_value) gives it in the frame of the array's function.
    Computed(&'a str),
}

/// Without [`Mode::Full`], every type is [`TypeId::UNKNOWN`]. In a name, `::` joins the scopes.
impl Builder {
    /// A number, character or truth value of `size` bytes.
    pub fn primitive(&mut self, name: &str, encoding: Encoding, size: u32) -> TypeId {
        self.derive(
            || Fingerprint::of(name.as_bytes()).with_both(encoding as u64, size.into()),
            |builder| {
                if !(1..=64).contains(&size) {
                    builder.fault(format_args!("type {name}: a primitive has 1 to 64 bytes, and not {size}"));
                }
                let primitive = Primitive { name: name.into(), encoding, size };
                let extent = Extent::of_primitive(&primitive, builder.layout.architecture, builder.layout.platform);
                (Type::Primitive(primitive), Some(extent))
            },
        )
    }

    /// A pointer.
    pub fn pointer(&mut self, target: TypeId) -> TypeId {
        self.pointer_of_kind(PointerKind::Plain, target)
    }

    /// A pointer that debuggers follow by themselves.
    pub fn reference(&mut self, target: TypeId) -> TypeId {
        self.pointer_of_kind(PointerKind::Reference, target)
    }

    /// The same type, marked `const`.
    pub fn immutable(&mut self, target: TypeId) -> TypeId {
        self.qualified(Qualifier::Const, target)
    }

    /// The same type, marked `volatile`.
    pub fn volatile(&mut self, target: TypeId) -> TypeId {
        self.qualified(Qualifier::Volatile, target)
    }

    /// The same type, marked `_Atomic`.
    pub fn atomic(&mut self, target: TypeId) -> TypeId {
        self.qualified(Qualifier::Atomic, target)
    }

    /// C++'s `T&&`.
    pub fn rvalue_reference(&mut self, target: TypeId) -> TypeId {
        self.pointer_of_kind(PointerKind::RvalueReference, target)
    }

    /// A pointer to a member of `class`, as the Itanium ABI stores it. `target` may be a method's signature.
    pub fn member_pointer(&mut self, class: TypeId, target: TypeId) -> TypeId {
        self.derive(
            || hash("member", [class, target]),
            |builder| {
                let [class, target] = [class, target].map(|ty| builder.known_type(ty, "a pointer to a member"));
                let alignment = u64::from(builder.layout.architecture.pointer_size());
                let words =
                    if matches!(builder.types[builder.bare(target).index()], Type::Function(_)) { 2 } else { 1 };
                (Type::MemberPointer { class, target }, Some(Extent { size: words * alignment, alignment }))
            },
        )
    }

    /// A reference to a structure or class in a managed heap. `base` says where the heap's address is: in
    /// [a register](Location::register), in [a global](Self::at_symbol), [constant](Location::constant), or the
    /// [value](Self::computed_value) `static:SYMBOL`.
    pub fn compressed(&mut self, target: TypeId, base: Location, compression: Compression) -> TypeId {
        let Compression { size, shift, tag_bits } = compression;
        let encoding = || format!("{:?}{compression:?}", base.0);
        self.derive(
            || hash("compressed", [target]).with_bytes(encoding().as_bytes()),
            |builder| {
                let target = builder.known_type(target, "a compressed reference");
                let base = base.0.clone().and_then(|base| Ok(HeapBase::at(&base, |position| builder.spell(position))?));
                let reference = base.map(|base| CompressedReference { target, size, base, shift, tag_bits });
                let pointer_size = builder.layout.architecture.pointer_size();
                match reference.and_then(|it| it.fault(pointer_size).map_or(Ok(it), |cause| Err(cause.into()))) {
                    Ok(reference) => {
                        (Type::Compressed(reference.into()), Some(Extent { size: size.into(), alignment: size.into() }))
                    }
                    Err(cause) => {
                        builder.fault(format_args!("a compressed reference: {cause}"));
                        (Type::Unknown, Some(Extent { size: 0, alignment: 1 }))
                    }
                }
            },
        )
    }

    /// Text of a fixed number of one-byte characters.
    pub fn string(&mut self, length: u64) -> TypeId {
        self.derive(
            || hash("string", []).with(length),
            |_| (Type::String(length), Some(Extent { size: length, alignment: 1 })),
        )
    }

    /// Another name for a type.
    pub fn typedef(&mut self, name: &str, target: TypeId) -> TypeId {
        self.derive(
            || hash("typedef", [target]).with_bytes(name.as_bytes()),
            |builder| {
                let target = builder.known_type(target, format_args!("type {name}"));
                let name = QualifiedName::parse(name, builder.unit.language);
                (Type::Typedef(Box::new(Typedef { name, target, is_global: true })), None)
            },
        )
    }

    /// An array. One without a length takes no room, as at the end of a structure.
    pub fn array(&mut self, element: TypeId, length: Option<u64>) -> TypeId {
        self.sequence(element, length, false)
    }

    /// An array of several dimensions, in source order, or of a length that is computed. If it is column-major, as in
    /// Fortran, the first index varies fastest.
    pub fn array_of(&mut self, element: TypeId, lengths: &[Length], is_column_major: bool) -> TypeId {
        self.derive(
            || hash("dimensions", [element]).with(is_column_major.into()).with_bytes(format!("{lengths:?}").as_bytes()),
            |builder| {
                let (element, mut extent) = builder.sized_type(element, "an array's element");
                let mut array = Array { is_column_major, ..Array::new(element, Default::default()) };
                for (index, &length) in lengths.iter().enumerate() {
                    array.lengths.push(if let Length::Fixed(length) = length { Some(length) } else { None });
                    extent.size = extent.size.saturating_mul(array.lengths[index].unwrap_or(0));
                    if let Length::Computed(program) = length {
                        let length = builder.expression(program, true);
                        array.computed_lengths.resize(lengths.len(), None);
                        array.computed_lengths[index] =
                            length.map_err(|cause| builder.fault(format_args!("an array: {cause}"))).ok();
                    }
                }
                if lengths.is_empty() {
                    builder.fault("an array has no lengths");
                }
                (Type::Array(Box::new(array)), Some(extent))
            },
        )
    }

    /// A vector of the processor. A convention places no parameter from one of these on.
    pub fn vector(&mut self, element: TypeId, length: u32) -> TypeId {
        self.sequence(element, Some(length.into()), true)
    }

    /// An integer type whose values have names. The values of an unsigned one are given by their bits.
    pub fn enumeration(&mut self, name: &str, underlying: TypeId, values: &[(&str, i64)]) -> TypeId {
        if self.mode != Mode::Full {
            return TypeId::UNKNOWN;
        }
        let (underlying, extent) = self.sized_type(underlying, format_args!("type {name}"));
        let is_signed = match self.types[self.bare(underlying).index()] {
            Type::Primitive(Primitive {
                encoding: Encoding::Signed | Encoding::SignedCharacter,
                size: 1 | 2 | 4 | 8,
                ..
            }) => true,
            Type::Primitive(Primitive {
                encoding: Encoding::Unsigned | Encoding::UnsignedCharacter,
                size: 1 | 2 | 4 | 8,
                ..
            }) => false,
            _ => {
                self.fault(format_args!("type {name}: its underlying type is no integer of 1, 2, 4 or 8 bytes"));
                return TypeId::UNKNOWN;
            }
        };
        let fits = |value: i64| {
            Constant::Bits(value as u64).integer(extent.size, is_signed).map(|kept| kept as i64) == Some(value)
        };
        if let Some((value, _)) = values.iter().find(|value| !fits(value.1)) {
            self.fault(format_args!("type {name}: value {value} does not fit its size"));
        }
        let enumerators = values.iter().map(|&(name, value)| (name.into(), Constant::Bits(value as u64))).collect();
        let definition = Enum {
            name: self.type_name(name),
            size: extent.size as u32,
            is_signed,
            is_scoped: false,
            underlying,
            enumerators,
        };
        self.add_type(Type::Enum(Box::new(definition)), Some(extent))
    }

    /// The type of a function. One that returns nothing has the result [`TypeId::VOID`].
    pub fn signature(&mut self, result: TypeId, parameters: &[TypeId]) -> TypeId {
        self.signature_in(None, result, parameters)
    }

    /// The type of a method. `this` points to `class`, and is not among `parameters`.
    pub fn method_signature(&mut self, class: TypeId, result: TypeId, parameters: &[TypeId]) -> TypeId {
        self.signature_in(Some(class), result, parameters)
    }

    /// The same signature, with `...` after its parameters.
    pub fn variadic(&mut self, signature: TypeId) -> TypeId {
        self.changed_signature(signature, hash("variadic", []), |signature| signature.is_variadic = true)
    }

    /// The same signature of a method, with another type for `this`, or for a static method none.
    pub fn with_this(&mut self, signature: TypeId, this: Option<TypeId>) -> TypeId {
        let this = this.filter(|_| self.mode == Mode::Full).map(|this| self.known_type(this, "`this`"));
        self.changed_signature(signature, hash("this", this), |signature| signature.this = this)
    }

    /// The same signature, labelled with one of x86's conventions. That places no argument.
    pub fn with_calling_convention(&mut self, signature: TypeId, convention: CallingConvention) -> TypeId {
        let change = hash("convention", []).with(convention as u64);
        self.changed_signature(signature, change, |signature| signature.convention = convention)
    }

    /// In bytes, if the type has a size and is kept.
    pub fn size_of(&self, ty: TypeId) -> Option<u64> {
        self.extents.get(self.bare(ty).index())?.map(|extent| extent.size)
    }

    fn qualified(&mut self, qualifier: Qualifier, target: TypeId) -> TypeId {
        self.derive(
            || hash("qualified", [target]).with(qualifier as u64),
            |builder| (Type::Qualified(qualifier, builder.known_type(target, "a qualified type")), None),
        )
    }

    fn changed_signature(&mut self, id: TypeId, key: Fingerprint, change: impl FnOnce(&mut Signature)) -> TypeId {
        self.derive(
            || key.with(id.index() as u64),
            |builder| {
                let Some(Type::Function(mut signature)) = builder.types.get(id.index()).cloned() else {
                    builder.fault(format_args!("type {} is no signature", id.index()));
                    return (Type::Unknown, None);
                };
                change(&mut signature);
                (Type::Function(signature), None)
            },
        )
    }

    fn sequence(&mut self, element: TypeId, length: Option<u64>, is_vector: bool) -> TypeId {
        self.derive(
            || {
                hash(if is_vector { "vector" } else { "array" }, [element])
                    .with_both(length.is_some().into(), length.unwrap_or(0))
            },
            |builder| {
                let (element, extent) = builder.sized_type(element, "an array's element");
                let size = extent.size.saturating_mul(length.unwrap_or(0));
                if is_vector && !size.is_power_of_two() {
                    builder.fault(format_args!("a vector has {size} bytes, which is no power of two"));
                }
                let widest = if builder.layout.architecture == Architecture::Arm64 { 16 } else { u64::MAX };
                let alignment = if is_vector { size.clamp(1, widest) } else { extent.alignment };
                let array = Array { is_vector, ..Array::new(element, [length].into()) };
                (Type::Array(Box::new(array)), Some(Extent { size, alignment }))
            },
        )
    }

    fn pointer_of_kind(&mut self, kind: PointerKind, target: TypeId) -> TypeId {
        self.derive(
            || hash("pointer", [target]).with(kind as u64),
            |builder| {
                let size = builder.layout.architecture.pointer_size().into();
                (Type::Pointer(kind, builder.known_type(target, "a pointer")), Some(Extent { size, alignment: size }))
            },
        )
    }

    fn signature_in(&mut self, class: Option<TypeId>, result: TypeId, parameters: &[TypeId]) -> TypeId {
        let kind = if class.is_some() { "method" } else { "function" };
        self.derive(
            || hash(kind, class.into_iter().chain([result]).chain(parameters.iter().copied())),
            |builder| {
                let mut known = |ty| builder.known_type(ty, "a signature");
                let result = known(result);
                let class = class.map(&mut known);
                let parameters = parameters.iter().copied().map(&mut known).collect();
                let this = class.map(|class| builder.pointer(class));
                let convention = CallingConvention::C;
                (Type::Function(Signature { result, parameters, is_variadic: false, class, this, convention }), None)
            },
        )
    }

    /// Asking twice for one type gives the same.
    #[inline]
    fn derive(
        &mut self,
        hash: impl FnOnce() -> Fingerprint,
        make: impl FnOnce(&mut Self) -> (Type, Option<Extent>),
    ) -> TypeId {
        if self.mode != Mode::Full {
            return TypeId::UNKNOWN;
        }
        let hash = hash();
        self.derived.get(&hash).copied().unwrap_or_else(|| {
            let (ty, extent) = make(self);
            let id = self.add_type(ty, extent);
            self.derived.insert(hash, id);
            id
        })
    }

    pub(super) fn add_type(&mut self, ty: Type, extent: Option<Extent>) -> TypeId {
        self.bare.push(match &ty {
            Type::Qualified(_, target) => self.bare(*target),
            Type::Typedef(typedef) => self.bare(typedef.target),
            _ => TypeId::new(self.types.len()),
        });
        self.types.push(ty);
        self.extents.push(extent);
        TypeId::new(self.types.len() - 1)
    }

    pub(super) fn bare(&self, ty: TypeId) -> TypeId {
        self.bare.get(ty.index()).copied().unwrap_or(TypeId::UNKNOWN)
    }

    pub(super) fn type_name(&self, name: &str) -> Option<QualifiedName> {
        (!name.is_empty()).then(|| QualifiedName::parse(name, self.unit.language))
    }

    pub(super) fn sized_type(&mut self, ty: TypeId, about: impl std::fmt::Display) -> (TypeId, Extent) {
        let Some(extent) = self.extents[self.bare(ty).index()] else {
            self.fault(format_args!("{about}: its type has no size, or is not defined yet"));
            return (TypeId::UNKNOWN, Extent { size: 0, alignment: 1 });
        };
        (ty, extent)
    }
}

fn hash(kind: &str, operands: impl IntoIterator<Item = TypeId>) -> Fingerprint {
    operands.into_iter().fold(Fingerprint::ZERO.with_bytes(kind.as_bytes()), |hash, id| hash.with(id.index() as u64))
}
