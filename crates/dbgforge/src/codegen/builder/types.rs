//! The builder's types, laid out as they come.

use super::{Builder, Mode};
use crate::abi::{Extent, Packer};
use crate::model::*;
use crate::support::fingerprint::Fingerprint;
use crate::target::Architecture;

/// A field or base of a structure, class or union.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// `None` for a base.
    name: Option<&'a str>,
    ty: TypeId,
    bit_offset: Option<u64>,
    width: Option<u32>,
}

impl<'a> Member<'a> {
    /// A field, placed as the target's C compiler would place it. An anonymous structure or union has an empty name.
    pub fn field(name: &'a str, ty: TypeId) -> Self {
        Self { name: Some(name), ty, bit_offset: None, width: None }
    }

    /// A base class, placed as a field of its type would be.
    pub fn base(ty: TypeId) -> Self {
        Self { name: None, ..Self::field("", ty) }
    }

    /// At this offset in bytes.
    #[must_use]
    pub fn at(self, offset: u64) -> Self {
        self.at_bit(offset.saturating_mul(8))
    }

    /// At this offset in bits, for a bit field.
    #[must_use]
    pub fn at_bit(self, offset: u64) -> Self {
        Self { bit_offset: Some(offset), ..self }
    }

    /// A bit field of this width.
    #[must_use]
    pub fn bits(self, width: u32) -> Self {
        Self { width: Some(width), ..self }
    }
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
        self.derive(
            || hash("const", [target]),
            |builder| {
                let target = builder.known_type(target, "a const type");
                (Type::Qualified(Qualifier::Const, target), None)
            },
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

    /// A structure, class or union that pointers can refer to before it is [defined](Self::define), if it ever is.
    pub fn declare(&mut self, name: &str, kind: AggregateKind) -> TypeId {
        if self.mode != Mode::Full {
            return TypeId::UNKNOWN;
        }
        self.add_type(
            Type::Aggregate(Box::new(Aggregate { name: self.type_name(name), kind, ..Aggregate::default() })),
            None,
        )
    }

    /// Gives a declared type its members. Without a `size`, it is padded as the target's C compiler would pad it.
    pub fn define(&mut self, ty: TypeId, members: &[Member], size: Option<u64>) {
        if self.mode != Mode::Full {
            return;
        }
        let name =
            self.types.get(ty.index()).and_then(Type::name).map_or("without a name", QualifiedName::full).to_owned();
        let mut aggregate = match self.types.get_mut(ty.index()) {
            Some(Type::Aggregate(declared)) if declared.size.is_none() => std::mem::take(&mut **declared),
            _ => return self.fault(format_args!("type {name}: it is defined twice, or was not declared")),
        };
        let mut packer = Packer::new(self.layout.platform, aggregate.kind == AggregateKind::Union);
        for &Member { name: own_name, ty, bit_offset, width } in members {
            let about = format_args!("type {name}: member {}", own_name.unwrap_or("that is a base"));
            let (ty, extent) = self.sized_type(ty, about);
            let bit_offset = packer.add(extent, width, bit_offset);
            let access = Access::Public;
            let is_sound = match width {
                Some(width) => own_name.is_some() && (1..=extent.size.min(8) * 8).contains(&width.into()),
                None => bit_offset.is_multiple_of(8),
            };
            if !is_sound {
                self.fault(format_args!("{about}: it is no bit field that fits its type, and no whole bytes"));
            }
            match own_name {
                Some(name) => {
                    aggregate.fields.push(Field { name: name.into(), ty, access, bit_offset, bit_size: width })
                }
                None if matches!(self.types[self.bare(ty).index()], Type::Aggregate(_)) => {
                    aggregate.bases.push(Base::at_offset(ty, access, bit_offset / 8));
                }
                None => self.fault(format_args!("{about}: it is no structure or class")),
            }
        }
        let extent = packer.finish(size);
        aggregate.size = Some(extent.size);
        self.types[ty.index()] = Type::Aggregate(Box::new(aggregate));
        self.extents[ty.index()] = Some(extent);
    }

    /// Declares and defines a structure.
    pub fn structure(&mut self, name: &str, members: &[Member]) -> TypeId {
        let ty = self.declare(name, AggregateKind::Struct);
        self.define(ty, members, None);
        ty
    }

    /// In bytes, if the type has a size and is kept.
    pub fn size_of(&self, ty: TypeId) -> Option<u64> {
        self.extents.get(self.bare(ty).index())?.map(|extent| extent.size)
    }

    /// The offset of the byte in which a type's own field starts.
    pub fn offset_of(&self, ty: TypeId, field: &str) -> Option<u64> {
        let Type::Aggregate(aggregate) = self.types.get(self.bare(ty).index())? else { return None };
        aggregate.fields.iter().find(|known| known.name == field).map(|field| field.bit_offset / 8)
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
                let array = Array { element, lengths: [length].into(), is_column_major: false, is_vector };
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

    fn add_type(&mut self, ty: Type, extent: Option<Extent>) -> TypeId {
        self.bare.push(match &ty {
            Type::Qualified(_, target) => self.bare(*target),
            Type::Typedef(typedef) => self.bare(typedef.target),
            _ => TypeId::new(self.types.len()),
        });
        self.types.push(ty);
        self.extents.push(extent);
        TypeId::new(self.types.len() - 1)
    }

    fn bare(&self, ty: TypeId) -> TypeId {
        self.bare.get(ty.index()).copied().unwrap_or(TypeId::UNKNOWN)
    }

    fn type_name(&self, name: &str) -> Option<QualifiedName> {
        (!name.is_empty()).then(|| QualifiedName::parse(name, self.unit.language))
    }

    fn sized_type(&mut self, ty: TypeId, about: impl std::fmt::Display) -> (TypeId, Extent) {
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
