//! Types. Those with names are always written, and the others once something refers to them.

use gimli::constants::*;

use super::UnitWriter;
use super::entries::Entries;
use super::expression::bytes_of;
use super::scopes::{Member, Members};
use super::unions::Slot;
use crate::model::*;
use crate::support::bytes::Put;
use crate::{Item, Omission};

#[derive(Default)]
pub struct TypeQueue {
    /// Each type without the qualifiers that say nothing.
    plain: Vec<TypeId>,
    is_queued: Vec<bool>,
    pending: Vec<TypeId>,
}

impl TypeQueue {
    pub fn new(types: &TypeTable, version: u16) -> Self {
        let mut plain: Vec<_> = (0..types.len()).map(TypeId::new).collect();
        for &id in types.derivation_order() {
            if let Type::Qualified(qualifier, target) = types[id]
                && (qualifier == Qualifier::Other || (qualifier == Qualifier::Atomic && version < 5))
            {
                plain[id.index()] = plain[target.index()];
            }
        }
        let is_queued = types.iter().map(|(_, ty)| ty.name().is_some() || matches!(ty, Type::Enum(_))).collect();
        Self { plain, is_queued, pending: Vec::new() }
    }

    /// Has every type written that a variable can have.
    pub fn add_all(&mut self, types: &TypeTable) {
        for (id, ty) in types.iter() {
            let is_wanted = !matches!(ty, Type::Void | Type::Function(_)) && self.plain[id.index()] == id;
            if is_wanted && !std::mem::replace(&mut self.is_queued[id.index()], true) {
                self.pending.push(id);
            }
        }
        self.pending.reverse();
    }

    /// For each type, from the offsets of those that were written.
    pub fn offsets(&self, written: &[u32]) -> Vec<u32> {
        let offset_of = |&plain: &TypeId| match written[plain.index()] {
            0 if plain != TypeId::VOID => written[TypeId::UNKNOWN.index()],
            offset => offset,
        };
        self.plain.iter().map(offset_of).collect()
    }
}

fn encoding_code(encoding: Encoding) -> DwAte {
    match encoding {
        Encoding::Boolean => DW_ATE_boolean,
        Encoding::Signed => DW_ATE_signed,
        Encoding::Unsigned => DW_ATE_unsigned,
        Encoding::SignedCharacter => DW_ATE_signed_char,
        Encoding::UnsignedCharacter => DW_ATE_unsigned_char,
        Encoding::Unicode => DW_ATE_UTF,
        Encoding::Float | Encoding::ExtendedFloat => DW_ATE_float,
        Encoding::Complex | Encoding::ExtendedComplex => DW_ATE_complex_float,
    }
}

fn tag_of(ty: &Type) -> DwTag {
    match ty {
        Type::Void => DW_TAG_unspecified_type,
        // gdb shows a value of an unspecified type as an `int`.
        Type::Unknown => DW_TAG_structure_type,
        Type::Primitive(_) => DW_TAG_base_type,
        Type::Pointer(PointerKind::Plain, _) | Type::Compressed(_) => DW_TAG_pointer_type,
        Type::Pointer(PointerKind::Reference, _) => DW_TAG_reference_type,
        Type::Pointer(PointerKind::RvalueReference, _) => DW_TAG_rvalue_reference_type,
        Type::MemberPointer { .. } => DW_TAG_ptr_to_member_type,
        Type::Qualified(Qualifier::Const, _) => DW_TAG_const_type,
        Type::Qualified(Qualifier::Atomic, _) => DW_TAG_atomic_type,
        Type::Qualified(..) => DW_TAG_volatile_type,
        Type::Typedef(_) => DW_TAG_typedef,
        Type::Array(_) => DW_TAG_array_type,
        Type::String(_) => DW_TAG_string_type,
        Type::Function(_) => DW_TAG_subroutine_type,
        Type::Enum(_) => DW_TAG_enumeration_type,
        Type::Aggregate(aggregate) => match aggregate.kind {
            AggregateKind::Struct => DW_TAG_structure_type,
            AggregateKind::Class => DW_TAG_class_type,
            AggregateKind::Union => DW_TAG_union_type,
        },
    }
}

pub(super) fn put_access(out: &mut Entries, access: Access, class: &Aggregate) {
    let usual = if class.kind == AggregateKind::Class { Access::Private } else { Access::Public };
    let code = match access {
        Access::Private => DW_ACCESS_private,
        Access::Protected => DW_ACCESS_protected,
        Access::Public => DW_ACCESS_public,
    };
    out.optional(DW_AT_accessibility, (access != usual).then_some(code.0.into()));
}

impl<'a> UnitWriter<'a> {
    /// Gives the current entry a type.
    pub(super) fn typed(&mut self, id: TypeId) -> &mut Entries {
        self.refer_to_type(DW_AT_type, id)
    }

    /// The same for a variable or field.
    pub(super) fn of_type(&mut self, id: TypeId) -> &mut Entries {
        self.report.omit_many(Omission::UnsupportedType, matches!(self.types.bare(id), Type::Unknown).into());
        self.typed(id)
    }

    fn refer_to_type(&mut self, name: DwAt, id: TypeId) -> &mut Entries {
        if let Some(placed) = self.placed {
            return placed.label(id).into_iter().fold(&mut self.out, |out, label| out.reference(name, label));
        }
        let id = self.queue.plain[id.index()];
        if id == TypeId::VOID {
            return &mut self.out;
        }
        if !std::mem::replace(&mut self.queue.is_queued[id.index()], true) {
            self.queue.pending.push(id);
        }
        self.out.reference(name, id.into())
    }

    pub(super) fn constant_value(&mut self, ty: TypeId, constant: &Constant) -> Result<(), Omission> {
        match self.types.integer(ty, constant) {
            Some(number) => self.out.integer(DW_AT_const_value, number),
            None => self
                .out
                .block(DW_AT_const_value, &bytes_of(constant, self.types.size(ty)).ok_or(Omission::ConstantLocation)?),
        };
        Ok(())
    }

    pub(super) fn all_types(&mut self) {
        for id in self.scopes.inner.remove(&None).unwrap_or_default() {
            let scope = self.types[id].name().map_or("", QualifiedName::scope);
            let has_whole_name = self.declared.is_some() && self.scopes.is_in_class(scope, None);
            self.scopes.enter(if has_whole_name { "" } else { scope }, &mut self.out);
            self.type_with_inner(id, has_whole_name);
        }
        self.scopes.enter("", &mut self.out);
        while let Some(id) = self.queue.pending.pop() {
            self.type_with_inner(id, false);
        }
    }

    fn type_with_inner(&mut self, outer: TypeId, has_whole_name: bool) {
        // `None` closes a type.
        let mut steps = vec![Some(outer)];
        while let Some(step) = steps.pop() {
            let Some(id) = step else {
                self.out.close();
                continue;
            };
            let inner = self.scopes.inner.remove(&Some(id)).unwrap_or_default();
            if self.start_type(id, has_whole_name && id == outer, !inner.is_empty()) {
                steps.push(None);
                steps.extend(inner.into_iter().rev().map(Some));
            }
        }
    }

    /// Returns whether its children are still to be closed.
    fn start_type(&mut self, id: TypeId, has_whole_name: bool, has_inner: bool) -> bool {
        let ty = &self.types[id];
        if let Type::Compressed(reference) = ty {
            self.compressed_reference(id, reference);
            return false;
        }
        let name = ty.name().map_or("", if has_whole_name { QualifiedName::full } else { QualifiedName::leaf });
        self.out.start(tag_of(ty)).bind(id).text(DW_AT_name, name);
        let size = self.types.size(id);
        match ty {
            Type::Void => self.out.text(DW_AT_name, "void"),
            Type::Compressed(_) => &mut self.out,
            Type::Unknown => self.out.text(DW_AT_name, "<unknown>").flag(DW_AT_declaration, true),
            Type::Primitive(Primitive { name, encoding, .. }) => self
                .out
                .text(DW_AT_name, name)
                .number(DW_AT_encoding, encoding_code(*encoding).0.into())
                .optional(DW_AT_byte_size, size),
            &Type::Pointer(_, target) => self.typed(target).optional(DW_AT_byte_size, size),
            &Type::MemberPointer { class, target } => {
                self.typed(target);
                self.refer_to_type(DW_AT_containing_type, class)
            }
            &Type::Qualified(_, target) => self.typed(target),
            Type::Typedef(typedef) => self.typed(typedef.target),
            Type::String(_) => self.out.optional(DW_AT_byte_size, size),
            Type::Array(array) => {
                // Debuggers heed the order only in Fortran.
                let is_by_columns = array.is_column_major && self.scopes.tag == DW_TAG_module;
                let order = if is_by_columns { DW_ORD_col_major } else { DW_ORD_row_major };
                self.typed(array.element)
                    .flag(DW_AT_GNU_vector, array.is_vector)
                    .optional(DW_AT_ordering, (array.lengths.len() > 1).then_some(order.0.into()))
                    .open();
                let mut dimensions: Vec<_> = (0..array.lengths.len()).collect();
                if array.is_column_major != is_by_columns {
                    dimensions.reverse();
                }
                for index in dimensions {
                    match array.computed_lengths.get(index) {
                        Some(Some(length)) => self.computed_dimension(&[], &length.operations),
                        _ => self.out.start(DW_TAG_subrange_type).optional(DW_AT_count, array.lengths[index]).end(),
                    }
                }
                return true;
            }
            Type::Function(signature) => return self.signature(signature),
            Type::Enum(definition) => return self.enumeration(id, definition),
            Type::Aggregate(aggregate) => return self.aggregate(id, aggregate, has_inner),
        }
        .open_if(false)
    }

    fn signature(&mut self, signature: &Signature) -> bool {
        let has_children = signature.has_parameters();
        let entry = self.typed(signature.result).flag(DW_AT_prototyped, true);
        entry
            .optional(DW_AT_calling_convention, crate::dwarf::convention_code(signature.convention))
            .open_if(has_children);
        self.unnamed_parameters(signature);
        self.further_parameters(signature);
        has_children
    }

    pub(super) fn unnamed_parameters(&mut self, signature: &Signature) {
        for (ty, is_this) in
            signature.this.iter().map(|&ty| (ty, true)).chain(signature.parameters.iter().map(|&ty| (ty, false)))
        {
            // Outside a class, only its name tells it from other artificial parameters.
            let name = if is_this && self.placed.is_some() { "this" } else { "" };
            self.out.start(DW_TAG_formal_parameter).text(DW_AT_name, name);
            self.typed(ty).flag(DW_AT_artificial, is_this).end();
        }
    }

    pub(super) fn further_parameters(&mut self, signature: &Signature) {
        if signature.is_variadic {
            self.out.start(DW_TAG_unspecified_parameters).end();
        }
    }

    fn enumeration(&mut self, id: TypeId, definition: &Enum) -> bool {
        self.report.counts.types += 1;
        let encoding = if self.types.is_signed(id) == Some(true) { DW_ATE_signed } else { DW_ATE_unsigned };
        self.typed(definition.underlying)
            .number(DW_AT_encoding, encoding.0.into())
            .number(DW_AT_byte_size, definition.size.into())
            .flag(DW_AT_enum_class, definition.is_scoped);
        let has_children = self.out.open_if(!definition.enumerators.is_empty());
        for (name, value) in &definition.enumerators {
            match self.types.integer(id, value) {
                Some(value) => {
                    self.out.start(DW_TAG_enumerator).text(DW_AT_name, name).integer(DW_AT_const_value, value).end()
                }
                None => self.report.omit(Omission::ConstantLocation),
            }
        }
        has_children
    }

    fn aggregate(&mut self, id: TypeId, class: &'a Aggregate, has_inner: bool) -> bool {
        let Aggregate { size, bases, fields, variants, statics, methods, .. } = class;
        let mut defined = self.scopes.members.remove(&id).unwrap_or_default();
        self.report.counts.types += u64::from(size.is_some());
        self.out.optional(DW_AT_byte_size, *size).flag(DW_AT_declaration, size.is_none());
        let passing = class.is_passed_by_reference.then_some(DW_CC_pass_by_reference.0.into());
        self.out.optional(DW_AT_calling_convention, passing);
        let members = bases.len() + fields.len() + statics.len() + methods.len() + defined.len();
        let has_parameters = !class.template_parameters.is_empty();
        let has_children = self.out.open_if(has_inner || members > 0 || variants.is_some() || has_parameters);
        class.template_parameters.iter().for_each(|parameter| self.template_parameter(parameter));
        let counted = self.types.counted_array(id).zip(fields.last());
        bases.iter().for_each(|base| self.base(base, class));
        for slot in self.anonymous_unions(class) {
            match slot {
                Slot::Field(field) => match counted.filter(|&(_, last)| std::ptr::eq(field, last)) {
                    Some((array, _)) => self.counted_field(field, array, class),
                    None => self.field(field, class).end(),
                },
                Slot::Union(ty, offset) => self.anonymous_member(ty, offset),
            }
        }
        variants.iter().for_each(|variants| self.variants(variants, class));
        let key =
            self.declared.as_mut().zip(class.name.as_ref()).map(|(declared, name)| declared.add_class(name.full()));
        let note = |this: &mut Self, name: &str, signature, offset| {
            if let Some((declared, key)) = this.declared.as_mut().zip(key) {
                declared.add_member(key, name, signature, offset);
            }
        };
        for member in statics {
            let offset = self.static_member(member, class, &mut defined);
            note(self, &member.name, None, offset);
        }
        for (index, method) in methods.iter().enumerate() {
            // CodeView lists overloads together. gdb finds any other method's code by this name.
            let neighbours = [index.wrapping_sub(1), index + 1].map(|other| methods.get(other));
            let is_single = neighbours.into_iter().flatten().all(|other| other.name != method.name);
            let linkage_name = match &class.name {
                Some(name) if is_single && key.is_some() => format!("{}::{}", name.full(), method.name),
                _ => String::new(),
            };
            let offset = self.method(method, &linkage_name, class, &mut defined);
            note(self, &method.name, Some(method.signature), offset);
        }
        // What a definition names, and the class does not list.
        while let Some((&(ref name, signature), &Member { ty, .. })) = defined.last() {
            let name = name.clone();
            let access = Access::Public;
            match signature {
                Some(signature) => self.method(
                    &Method { name, signature, access, is_artificial: false, dispatch: Dispatch::Direct },
                    "",
                    class,
                    &mut defined,
                ),
                None => self.static_member(&StaticMember { name, ty, access, value: None }, class, &mut defined),
            };
        }
        has_children
    }

    fn template_parameter(&mut self, TemplateParameter { name, ty, value }: &TemplateParameter) {
        let tag = if value.is_some() { DW_TAG_template_value_parameter } else { DW_TAG_template_type_parameter };
        self.out.start(tag).text(DW_AT_name, name);
        self.typed(*ty);
        if let Some(Err(reason)) = value.as_ref().map(|value| self.constant_value(*ty, value)) {
            self.report.omit(reason);
        }
        self.out.end();
    }

    fn base(&mut self, base: &Base, class: &Aggregate) {
        self.expression.clear();
        let place = &mut self.expression.bytes;
        if let Some(before_table) = base.table_offset {
            place.bytes(&[DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0]).uleb(before_table.into());
            place.bytes(&[DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
        } else if let Some(VbTableEntry { pointer_offset, index }) = base.vbtable {
            place.u8(DW_OP_plus_uconst.0).uleb(pointer_offset.into());
            place.bytes(&[DW_OP_dup.0, DW_OP_deref.0, DW_OP_plus_uconst.0]).uleb(4 * u64::from(index));
            place.bytes(&[DW_OP_deref_size.0, 4, DW_OP_plus.0]);
        }
        match base.offset {
            Some(offset) => self.out.start(DW_TAG_inheritance).number(DW_AT_data_member_location, offset),
            None if place.is_empty() => {
                let name = class.name.as_ref().map_or("", QualifiedName::full);
                self.report.note(Item::Type, &self.types.notation(base.ty), Range::ALL);
                return self.report.omit_from(Omission::VirtualBase, Item::Type, name, Range::ALL);
            }
            None => {
                self.out.start(DW_TAG_inheritance).expression(DW_AT_data_member_location, &self.expression);
                self.out.number(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into())
            }
        };
        put_access(self.typed(base.ty), base.access, class);
        self.out.end();
    }

    pub(super) fn field(&mut self, field: &Field, class: &Aggregate) -> &mut Entries {
        self.out
            .start(DW_TAG_member)
            .text(DW_AT_name, &field.name)
            .flag(DW_AT_artificial, field.name.starts_with("_vptr"));
        put_access(self.of_type(field.ty), field.access, class);
        match field.bit_size {
            Some(width) => {
                self.out.number(DW_AT_bit_size, width.into()).number(DW_AT_data_bit_offset, field.bit_offset)
            }
            None => self.out.number(DW_AT_data_member_location, field.bit_offset / 8),
        }
    }

    fn variants(&mut self, Variants { tag, alternatives }: &Variants, class: &Aggregate) {
        let tag = tag.as_ref().map(|tag| (tag, self.out.new_label(true)));
        tag.iter()
            .fold(self.out.start(DW_TAG_variant_part), |out, &(_, label)| out.reference(DW_AT_discr, label))
            .open();
        tag.iter().for_each(|&(tag, label)| {
            self.field(tag, class).flag(DW_AT_artificial, tag.name.is_empty()).bind(label).end()
        });
        for Alternative { tag_value, fields } in alternatives {
            let value = tag_value.as_ref().map(|value| self.types.integer(tag?.0.ty, value));
            match value {
                Some(None) => {
                    self.report.omit(Omission::ComputedMember);
                    continue;
                }
                _ => value
                    .flatten()
                    .into_iter()
                    .fold(self.out.start(DW_TAG_variant), |out, value| out.integer(DW_AT_discr_value, value)),
            };
            if self.out.open_if(!fields.is_empty()) {
                fields.iter().for_each(|field| self.field(field, class).end());
                self.out.close();
            }
        }
        self.out.close();
    }

    /// Starts a member's declaration, to which its definition refers if there is one.
    fn declare(&mut self, tag: DwTag, key: (&str, Option<TypeId>), defined: &mut Members) {
        self.out.start(tag).text(DW_AT_name, key.0).flag(DW_AT_external, true).flag(DW_AT_declaration, true);
        if let Some(member) = defined.swap_remove(&(key.0.into(), key.1)) {
            self.out.bind(member.label).text(DW_AT_linkage_name, &member.linkage_name);
        }
    }

    /// Returns the offset of its entry.
    fn static_member(&mut self, member: &StaticMember, class: &Aggregate, defined: &mut Members) -> u32 {
        self.declare(
            if self.form.version < 5 { DW_TAG_member } else { DW_TAG_variable },
            (&member.name, None),
            defined,
        );
        put_access(self.typed(member.ty), member.access, class);
        if let Some(Err(reason)) = member.value.as_ref().map(|value| self.constant_value(member.ty, value)) {
            self.report.omit(reason);
        }
        self.out.end();
        self.out.entry_offset()
    }

    /// Returns the offset of its entry.
    fn method(&mut self, method: &Method, linkage_name: &str, class: &Aggregate, defined: &mut Members) -> u32 {
        self.declare(DW_TAG_subprogram, (&method.name, Some(method.signature)), defined);
        let offset = self.out.text(DW_AT_linkage_name, linkage_name).entry_offset();
        put_access(self.out.flag(DW_AT_artificial, method.is_artificial), method.access, class);
        if let Dispatch::Virtual { slot, is_pure } = method.dispatch {
            let kind = if is_pure { DW_VIRTUALITY_pure_virtual } else { DW_VIRTUALITY_virtual };
            self.out.number(DW_AT_virtuality, kind.0.into());
            if let Some(slot) = slot {
                self.expression.clear();
                self.expression.bytes.u8(DW_OP_constu.0).uleb(slot.into());
                self.out.expression(DW_AT_vtable_elem_location, &self.expression);
            }
        }
        match self.types.signature(method.signature) {
            Some(signature) if self.signature(signature) => self.out.close(),
            Some(_) => {}
            None => self.out.end(),
        }
        offset
    }
}
