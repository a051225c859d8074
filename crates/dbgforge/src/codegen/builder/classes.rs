//! The builder's structures, classes and unions, laid out as they come.

use super::{Builder, Mode};
use crate::abi::{Extent, Packer};
use crate::codegen::Location;
use crate::model::{self, *};

const UNSOUND: &str = "it is no bit field that fits its type, and no whole bytes";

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

    fn is_sound(&self, extent: Extent, bit_offset: u64) -> bool {
        match self.width {
            Some(width) => self.name.is_some() && (1..=extent.size.min(8) * 8).contains(&width.into()),
            None => bit_offset.is_multiple_of(8),
        }
    }
}

/// How the offset of a virtual base is found.
#[derive(Clone, Copy, Debug)]
pub enum VirtualBase {
    /// It is stored before the table of virtual functions.
    Itanium {
        /// How many bytes before.
        table_offset: u32,
    },
    /// It is in the table of virtual bases.
    Microsoft {
        /// The offset of the class's pointer to that table.
        pointer_offset: u32,
        /// The base's index there.
        index: u32,
    },
}

/// What can be [said](Builder::mark) of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mark {
    /// An enum's values are named through it, as those of C++'s `enum class` are.
    Scoped,
    /// A typedef is declared in a class or function.
    Local,
    /// A structure has the members of anonymous unions among its fields, so that those may overlap.
    Flattened,
    /// Calls pass and return a class through a hidden pointer, whatever its size.
    PassedByReference,
}

/// A class takes its fields and plain bases from [`define`](Self::define), and all else from the calls after that.
impl Builder {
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
        let name = self.name_of_type(ty).to_owned();
        let mut aggregate = match self.types.get_mut(ty.index()) {
            Some(Type::Aggregate(declared)) if declared.size.is_none() => std::mem::take(&mut **declared),
            _ => return self.fault(format_args!("type {name}: it is defined twice, or was not declared")),
        };
        let mut packer = Packer::new(self.layout.platform, aggregate.kind == AggregateKind::Union);
        for member @ &Member { name: own_name, ty, bit_offset, width } in members {
            let about = format_args!("type {name}: member {}", own_name.unwrap_or("that is a base"));
            let (ty, extent) = self.sized_type(ty, about);
            let bit_offset = packer.add(extent, width, bit_offset);
            let access = Access::Public;
            if !member.is_sound(extent, bit_offset) {
                self.fault(format_args!("{about}: {UNSOUND}"));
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

    /// The offset of the byte in which a type's own field starts.
    pub fn offset_of(&self, ty: TypeId, field: &str) -> Option<u64> {
        let Type::Aggregate(aggregate) = self.types.get(self.bare(ty).index())? else { return None };
        aggregate.fields.iter().find(|known| known.name == field).map(|field| field.bit_offset / 8)
    }

    /// Says more of an enum, a typedef or a class.
    pub fn mark(&mut self, ty: TypeId, mark: Mark) {
        match (self.types.get_mut(ty.index()), mark) {
            _ if self.mode != Mode::Full => {}
            (Some(Type::Enum(definition)), Mark::Scoped) => definition.is_scoped = true,
            (Some(Type::Typedef(typedef)), Mark::Local) => typedef.is_global = false,
            (Some(Type::Aggregate(class)), Mark::Flattened) => class.is_flattened = true,
            (Some(Type::Aggregate(class)), Mark::PassedByReference) => class.is_passed_by_reference = true,
            _ => self.fault(format!("type {}: it cannot have the mark {mark:?}", self.name_of_type(ty))),
        }
    }

    /// Restricts the field of this name, or the base of this whole name. By default all are public.
    pub fn access(&mut self, class: TypeId, member: &str, access: Access) {
        self.change_class(class, |builder, class| {
            let is_meant = |base: &&mut Base| builder.name_of_type(base.ty) == member;
            let of_base = class.bases.iter_mut().find(is_meant).map(|base| &mut base.access);
            let of_field = class.fields.iter_mut().find(|field| field.name == member).map(|field| &mut field.access);
            *of_field.or(of_base).ok_or_else(|| format!("it has no field or base {member}"))? = access;
            Ok(())
        });
    }

    /// Adds a method with a [method's signature](Self::method_signature). It is artificial if the compiler made it.
    pub fn method(
        &mut self,
        class: TypeId,
        name: &str,
        signature: TypeId,
        access: Access,
        dispatch: Dispatch,
        is_artificial: bool,
    ) {
        self.change_class(class, |builder, class| {
            if !matches!(builder.types.get(signature.index()), Some(Type::Function(_))) {
                return Err(format!("method {name}: its type is no signature"));
            }
            class.methods.push(Method { name: name.into(), signature, access, is_artificial, dispatch });
            Ok(())
        });
    }

    /// Adds a static member. It has a [constant](Location::constant) `value`, or else is also a [global](Self::global)
    /// with the name `CLASS::NAME`.
    pub fn static_member(&mut self, class: TypeId, name: &str, ty: TypeId, access: Access, value: Option<Location>) {
        self.change_class(class, |builder, class| {
            let ty = builder.known_type(ty, format_args!("static member {name}"));
            class.statics.push(StaticMember { name: name.into(), ty, access, value: constant(name, value)? });
            Ok(())
        });
    }

    /// Adds a virtual base. The class's size must have room for it.
    pub fn virtual_base(&mut self, class: TypeId, base: TypeId, access: Access, found: VirtualBase) {
        self.change_class(class, |builder, class| {
            if !matches!(builder.types[builder.bare(base).index()], Type::Aggregate(_)) {
                return Err("a virtual base is no structure or class".to_owned());
            }
            let mut base = Base { ty: base, access, offset: None, table_offset: None, vbtable: None };
            match found {
                VirtualBase::Itanium { table_offset } => base.table_offset = Some(table_offset),
                VirtualBase::Microsoft { pointer_offset, index } => {
                    base.vbtable = Some(VbTableEntry { pointer_offset, index })
                }
            }
            class.bases.push(base);
            Ok(())
        });
    }

    /// Says that a type, whose name has the class's for its scope, is declared inside it.
    pub fn nested(&mut self, class: TypeId, ty: TypeId) {
        self.change_class(class, |builder, class| {
            class.nested.push(builder.known_type(ty, "a nested type"));
            Ok(())
        });
    }

    /// Adds the next parameter of a template's instance: a type or, with a [constant](Location::constant), a value.
    pub fn template_parameter(&mut self, class: TypeId, name: &str, ty: TypeId, value: Option<Location>) {
        self.change_class(class, |builder, class| {
            let ty = builder.known_type(ty, format_args!("template parameter {name}"));
            let parameter = TemplateParameter { name: name.into(), ty, value: constant(name, value)? };
            class.template_parameters =
                std::mem::take(&mut class.template_parameters).into_iter().chain([parameter]).collect();
            Ok(())
        });
    }

    /// Says which field holds the length of the last one, which is an array without a length. It may be inherited.
    pub fn length_field(&mut self, class: TypeId, field: &str) {
        self.change_class(class, |_, class| {
            class.length_field = Some(field.into());
            Ok(())
        });
    }

    /// Makes a structure a tagged union. `tag` is a field at an offset, and may lie inside a [variant](Self::variant).
    pub fn tag(&mut self, class: TypeId, tag: Member) {
        self.change_class(class, |builder, class| {
            class.variants.get_or_insert_default().tag = Some(builder.placed_field(&tag)?);
            Ok(())
        });
    }

    /// Adds fields at offsets, which are live when the tag has this value or, without one, no other variant's.
    pub fn variant(&mut self, class: TypeId, tag_value: Option<i64>, fields: &[Member]) {
        self.change_class(class, |builder, class| {
            let fields = fields.iter().map(|field| builder.placed_field(field)).collect::<Result<_, _>>()?;
            let tag_value = tag_value.map(|value| Constant::Bits(value as u64));
            class.variants.get_or_insert_default().alternatives.push(Alternative { tag_value, fields });
            Ok(())
        });
    }

    fn placed_field(&mut self, member: &Member) -> Result<Field, String> {
        let (name, bit_offset) =
            member.name.zip(member.bit_offset).ok_or("a tag or a variant's member is no field at an offset")?;
        let (ty, extent) = self.sized_type(member.ty, format_args!("member {name}"));
        if !member.is_sound(extent, bit_offset) {
            return Err(format!("member {name}: {UNSOUND}"));
        }
        Ok(Field { name: name.into(), ty, access: Access::Public, bit_offset, bit_size: member.width })
    }

    fn name_of_type(&self, ty: TypeId) -> &str {
        self.types.get(ty.index()).and_then(Type::name).map_or("without a name", QualifiedName::full)
    }

    fn change_class(&mut self, ty: TypeId, change: impl FnOnce(&mut Self, &mut Aggregate) -> Result<(), String>) {
        let outcome = match self.types.get_mut(ty.index()) {
            _ if self.mode != Mode::Full => return,
            Some(Type::Aggregate(class)) if class.size.is_some() => {
                let mut class = std::mem::take(&mut **class);
                let outcome = change(self, &mut class);
                self.types[ty.index()] = Type::Aggregate(Box::new(class));
                outcome
            }
            _ => Err("it is no structure, class or union that is defined".to_owned()),
        };
        if let Err(cause) = outcome {
            self.fault(format!("type {}: {cause}", self.name_of_type(ty)));
        }
    }
}

fn constant(name: &str, value: Option<Location>) -> Result<Option<Constant>, String> {
    match value {
        None => Ok(None),
        Some(Location(Ok(model::Location::Constant(constant)))) => Ok(Some(constant)),
        Some(_) => Err(format!("the value of {name} is no constant")),
    }
}
