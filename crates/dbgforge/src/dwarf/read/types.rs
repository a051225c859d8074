//! Reads the one copy of each type that merging chose.

use gimli::constants::*;
use rayon::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::abbrev::Attr;
use super::cursor::Result;
use super::descriptor::Descriptor;
use super::entry::{Entry, EntryRef, Value, Walk};
use super::index::Index;
use super::names::Names;
use super::reshape::{Unsettled, settle};
use super::{details, shape};
use crate::convert::Pass;
use crate::model::merge::NodeRef;
use crate::model::*;
use crate::target::{Architecture, Platform};
use crate::{Omission, Report};

/// What a type's entry adds to the class around it.
enum Attachment {
    /// Some that follow each other.
    Methods(Vec<Method>),
    Static(Box<StaticMember>),
    Nested(TypeId),
}

struct Lowering<'a> {
    index: &'a Index<'a>,
    names: Names<'a>,
    attachments: Vec<(TypeId, Attachment)>,
    unsettled: Vec<(TypeId, Unsettled)>,
    /// The latest methods, which are of one class.
    methods: (TypeId, Vec<Method>),
    /// The class that the latest member lay in: its entry, type and tag.
    owner: Option<(EntryRef, TypeId, DwTag)>,
    report: Report,
}

pub fn read(index: &Index, originals: Vec<NodeRef>, pass: &Pass, report: &mut Report) -> TypeTable {
    const CHUNK: usize = 2048;
    // Settling adds a few, which must not make the table move.
    let mut types = Vec::with_capacity(originals.len() + 2 + originals.len() / 64);
    types.par_extend((0..originals.len() + 2).into_par_iter().map(|_| Type::Unknown));
    types[0] = Type::Void;
    let lower_chunk = |(chunk, (types, originals)): (usize, (&mut [Type], &[NodeRef]))| {
        let mut lowering = Lowering {
            index,
            names: index.names(),
            attachments: Vec::new(),
            unsettled: Vec::new(),
            methods: Default::default(),
            owner: None,
            report: Report::default(),
        };
        for (id, (ty, &node)) in (2 + chunk * CHUNK..).zip(types.iter_mut().zip(originals)) {
            let at = EntryRef { unit: node.part, offset: index.outlines[node.part as usize].types.get(node.index) };
            match index.dwarf.entry(at).and_then(|entry| lowering.lower(&entry, TypeId::new(id))) {
                Ok(lowered) => *ty = lowered,
                Err(damage) => damage.report_skipped("a type", &mut lowering.report),
            }
        }
        lowering.attach_methods();
        pass.advance(originals.len() as u64);
        (lowering.attachments, lowering.unsettled, lowering.report)
    };
    let chunks: Vec<_> =
        types[2..].par_chunks_mut(CHUNK).zip(originals.par_chunks(CHUNK)).enumerate().map(lower_chunk).collect();
    drop(originals);
    let mut unsettled = Vec::new();
    for (attachments, of_chunk, chunk_report) in chunks {
        unsettled.extend(of_chunk);
        report.absorb(chunk_report);
        for (owner, mut attachment) in attachments {
            // clang also gives the first value of a member that can change.
            if let Attachment::Static(member) = &mut attachment
                && !is_const(member.ty, |id| &types[id.index()])
            {
                member.value = None;
            }
            let Type::Aggregate(owner) = &mut types[owner.index()] else { continue };
            match attachment {
                Attachment::Methods(methods) if owner.methods.is_empty() => owner.methods = methods,
                Attachment::Methods(methods) => owner.methods.extend(methods),
                Attachment::Static(member) => owner.statics.push(*member),
                Attachment::Nested(ty) => owner.nested.push(ty),
            }
        }
    }
    types.par_iter_mut().with_min_len(CHUNK).for_each(|ty| {
        if let Type::Aggregate(aggregate) = ty {
            aggregate.shrink_to_fit();
        }
    });
    settle(TypeTable::new(types, index.layout.architecture.pointer_size()), unsettled, report)
}

/// Whether a value of the type cannot change.
pub fn is_const<'t>(ty: TypeId, type_with_id: impl Fn(TypeId) -> &'t Type) -> bool {
    let under = |ty: &&Type| match ty {
        Type::Typedef(typedef) => Some(type_with_id(typedef.target)),
        Type::Qualified(_, target) => Some(type_with_id(*target)),
        Type::Array(array) => Some(type_with_id(array.element)),
        _ => None,
    };
    std::iter::successors(Some(type_with_id(ty)), under)
        .take(MAX_ALIASES)
        .any(|ty| matches!(ty, Type::Qualified(Qualifier::Const, _)))
}

/// The types may still have cycles.
const MAX_ALIASES: usize = 64;

impl<'a> Lowering<'a> {
    fn lower(&mut self, entry: &Entry<'a>, id: TypeId) -> Result<Type> {
        let target = self.index.type_of(entry);
        if entry.has(Attr::DataLocation)
            && let Some(descriptor) = Descriptor::of(entry)?
        {
            self.unsettled.push((id, Unsettled::Descriptor(target, Box::new(descriptor))));
            return Ok(Type::Unknown);
        }
        if entry.has(Attr::StringLength) {
            self.unsettled.push((id, Unsettled::StringOfAnyLength));
            return Ok(Type::Unknown);
        }
        if !self.index.understands(entry, &mut self.report) {
            return Ok(Type::Unknown);
        }
        Ok(match entry.tag() {
            DW_TAG_base_type | DW_TAG_pointer_type if entry.number(Attr::ByteSize) == Some(0) => {
                Type::Aggregate(Box::new(Aggregate {
                    name: Some(QualifiedName::new("", &entry.text(Attr::Name), entry.unit.language)),
                    size: Some(0),
                    ..Aggregate::default()
                }))
            }
            DW_TAG_base_type => {
                shape::primitive(entry, self.index.layout.architecture).map_or(Type::Unknown, Type::Primitive)
            }
            DW_TAG_unspecified_type => match entry.string(Attr::Name) {
                Some(b"decltype(nullptr)") => Type::Pointer(PointerKind::Plain, TypeId::VOID),
                Some(b"void") => Type::Void,
                _ => Type::Unknown,
            },
            DW_TAG_pointer_type => Type::Pointer(PointerKind::Plain, target),
            DW_TAG_reference_type => Type::Pointer(PointerKind::Reference, target),
            DW_TAG_rvalue_reference_type => Type::Pointer(PointerKind::RvalueReference, target),
            DW_TAG_ptr_to_member_type => {
                let class = entry.reference(Attr::ContainingType, &self.index.dwarf);
                Type::MemberPointer { class: class.map_or(TypeId::UNKNOWN, |at| self.index.type_at(at)), target }
            }
            DW_TAG_const_type | DW_TAG_immutable_type => Type::Qualified(Qualifier::Const, target),
            DW_TAG_volatile_type => Type::Qualified(Qualifier::Volatile, target),
            DW_TAG_atomic_type => Type::Qualified(Qualifier::Atomic, target),
            DW_TAG_typedef => match self.name(entry, id)? {
                Some((name, is_global)) => Type::Typedef(Box::new(Typedef { name, target, is_global })),
                None => Type::Qualified(Qualifier::Other, target),
            },
            DW_TAG_array_type => self.array(entry, id, target)?,
            DW_TAG_string_type => entry.number(Attr::ByteSize).map_or(Type::Unknown, Type::String),
            DW_TAG_subrange_type => self.subrange(entry, target)?,
            DW_TAG_subroutine_type => {
                if entry.has(Attr::ByteSize) && entry.unit.language == Language::Go {
                    self.unsettled.push((id, Unsettled::Closure));
                }
                Type::Function(self.signature(entry, target, None)?)
            }
            DW_TAG_subprogram => self.subprogram(entry, id, target)?,
            DW_TAG_member | DW_TAG_variable => self.static_member(entry, target)?,
            DW_TAG_enumeration_type => self.enumeration(entry, id)?,
            tag if shape::is_aggregate(tag) => self.aggregate(entry, id)?,
            _ => Type::Qualified(Qualifier::Other, target),
        })
    }

    fn attach_methods(&mut self) {
        let (class, methods) = &mut self.methods;
        let mut exact = Vec::with_capacity(methods.len());
        exact.append(methods);
        self.attachments.push((*class, Attachment::Methods(exact)));
    }

    /// A type's name, and whether it lies outside every class and function.
    fn name(&mut self, entry: &Entry<'a>, id: TypeId) -> Result<Option<(QualifiedName, bool)>> {
        let described = self.names.describe_type(entry)?;
        let Some(leaf) = self.names.leaf(&described)? else { return Ok(None) };
        let scope = self.names.scope_around(described.first_declaration.at())?;
        // The typedef that names an unnamed type is the nested one.
        if let Some(class) = scope.class
            && described.first_declaration.tag() == entry.tag()
        {
            self.attachments.push((self.index.type_at(class), Attachment::Nested(id)));
        }
        Ok(Some((scope.qualify(&leaf, entry.unit.language), scope.class.is_none() && !scope.in_function)))
    }

    /// The class that a member lies in, and the member's access.
    fn owner(&mut self, member: &Entry) -> Result<Option<(TypeId, Access)>> {
        let Some(offset) = self.index.outlines[member.unit.index as usize].enclosing(member.offset) else {
            return Ok(None);
        };
        let at = EntryRef { offset, ..member.at() };
        if self.owner.is_none_or(|known| known.0 != at) {
            self.owner = Some((at, self.index.type_at(at), self.index.dwarf.entry(at)?.tag()));
        }
        Ok(self
            .owner
            .filter(|owner| shape::is_aggregate(owner.2))
            .map(|(_, class, tag)| (class, shape::access(member, tag))))
    }

    fn signature(&self, entry: &Entry<'a>, result: TypeId, class: Option<TypeId>) -> Result<Signature> {
        let layout = self.index.layout;
        let convention = shape::convention(entry, layout, self.index.symbols);
        let mut signature =
            Signature { result, parameters: TypeList::default(), is_variadic: false, class, this: None, convention };
        let mut children = Walk::below(entry);
        let may_have_this =
            class.is_some() || (entry.tag() == DW_TAG_subroutine_type && entry.unit.language == Language::Cpp);
        while let Some(child) = children.next_child()? {
            let child = shape::declared_parameter(child, &self.index.dwarf)?;
            signature.is_variadic |= child.tag() == DW_TAG_unspecified_parameters;
            if !shape::is_parameter(&child) {
                // One of Go's results. The model has no type for several.
                if child.tag() == DW_TAG_formal_parameter {
                    let is_first = signature.result == TypeId::VOID;
                    signature.result = if is_first { self.index.type_of(&child) } else { TypeId::UNKNOWN };
                }
                continue;
            }
            // GCC gives constructors more artificial parameters, which the source does not have.
            if child.flag(Attr::Artificial) && (may_have_this || child.string(Attr::Name) == Some(b"this")) {
                signature.this.get_or_insert(self.index.type_of(&child));
            } else {
                signature.parameters.push(self.index.type_of(&child));
            }
        }
        let is_gcc_s_method =
            signature.this.is_some() && entry.unit.language == Language::Cpp && !entry.unit.is_from_llvm;
        if (layout.architecture, layout.platform) == (Architecture::X86, Platform::Windows)
            && is_gcc_s_method
            && convention == CallingConvention::C
            && !signature.is_variadic
        {
            signature.convention = CallingConvention::Thiscall;
        }
        Ok(signature)
    }

    fn subprogram(&mut self, entry: &Entry<'a>, id: TypeId, result: TypeId) -> Result<Type> {
        let owner = self.owner(entry)?;
        if let Some((class, access)) = owner
            && entry.has(Attr::Name)
        {
            let dispatch = match entry.number(Attr::Virtuality).map(|virtuality| DwVirtuality(virtuality as u8)) {
                None | Some(DW_VIRTUALITY_none) => Dispatch::Direct,
                Some(kind) => {
                    Dispatch::Virtual { slot: shape::vtable_slot(entry), is_pure: kind == DW_VIRTUALITY_pure_virtual }
                }
            };
            let method = Method {
                name: entry.text(Attr::Name),
                signature: id,
                access,
                is_artificial: entry.flag(Attr::Artificial),
                dispatch,
            };
            if self.methods.0 != class {
                self.attach_methods();
            }
            self.methods.0 = class;
            self.methods.1.push(method);
        }
        self.signature(entry, result, owner.map(|(class, _)| class)).map(Type::Function)
    }

    fn static_member(&mut self, entry: &Entry, ty: TypeId) -> Result<Type> {
        // Clang names a class's virtual table so.
        let is_table = entry.string(Attr::Name).is_some_and(|name| name == b"_vtable$");
        if !is_table && let Some((class, access)) = self.owner(entry)? {
            let member =
                StaticMember { name: entry.text(Attr::Name), ty, access, value: entry.constant(Attr::ConstValue) };
            self.attachments.push((class, Attachment::Static(Box::new(member))));
        }
        Ok(Type::Qualified(Qualifier::Other, ty))
    }

    /// The first type under an entry that is no alias or subrange, and the size that the nearest one states.
    fn representation(&self, entry: &Entry<'a>) -> Result<Option<(Entry<'a>, Option<u64>)>> {
        let mut current = *entry;
        let mut size = None;
        for _ in 0..MAX_ALIASES {
            let Some(at) = current.reference(Attr::Type, &self.index.dwarf) else { break };
            current = self.index.dwarf.entry(at)?;
            if current.obstacle(&self.index.dwarf).is_some() {
                break;
            }
            size = size.or(current.number(Attr::ByteSize));
            if !shape::is_alias(current.tag()) && current.tag() != DW_TAG_subrange_type {
                return Ok(Some((current, size)));
            }
        }
        Ok(None)
    }

    /// Ada and Pascal store a subrange in as few bits as its bounds need, with a sign only if they have one.
    fn subrange(&self, entry: &Entry<'a>, base: TypeId) -> Result<Type> {
        let Some((stored_as, base_size)) = self.representation(entry)? else { return Ok(Type::Unknown) };
        let size = entry.number(Attr::ByteSize).or(base_size);
        let encoding = shape::primitive(&stored_as, self.index.layout.architecture).map(|base| base.encoding);
        let is_signed = match (encoding, shape::has_negative_values(entry)) {
            (Some(Encoding::Signed), Some(has_negative_values)) => has_negative_values,
            _ if size == base_size => return Ok(Type::Qualified(Qualifier::Other, base)),
            (Some(Encoding::Unsigned), _) => false,
            _ => return Ok(Type::Unknown),
        };
        let Some(size) = size.and_then(|size| u32::try_from(size).ok()) else { return Ok(Type::Unknown) };
        let encoding = if is_signed { Encoding::Signed } else { Encoding::Unsigned };
        let name = if entry.has(Attr::Name) { entry.text(Attr::Name) } else { stored_as.text(Attr::Name) };
        Ok(Type::Primitive(Primitive { name: name.into(), encoding, size }))
    }

    fn array(&mut self, entry: &Entry, id: TypeId, element: TypeId) -> Result<Type> {
        let mut lengths = SmallVec::new();
        let mut computed_lengths = Vec::new();
        let mut strides = Vec::new();
        let mut children = Walk::below(entry);
        while let Some(child) = children.next_child()? {
            // These only serve a dimension's bound.
            if matches!(child.tag(), DW_TAG_dwarf_procedure | DW_TAG_base_type) {
                continue;
            }
            if !self.index.understands(&child, &mut self.report) {
                return Ok(Type::Unknown);
            }
            lengths.push(match child.tag() {
                DW_TAG_subrange_type => shape::length(&child),
                DW_TAG_enumeration_type => None,
                _ => return Ok(Type::Unknown),
            });
            if self.index.reads_details {
                computed_lengths.push(details::computed_length(&child, self.index));
            }
            strides.extend(shape::stride(&child).map(|stride| (lengths.len() - 1, stride)));
        }
        if lengths.is_empty() {
            lengths = smallvec![None];
        }
        let is_column_major = shape::is_column_major(entry);
        let innermost = if is_column_major { 0 } else { lengths.len() - 1 };
        strides.extend(shape::stride(entry).map(|stride| (innermost, stride)));
        let size = entry.number(Attr::ByteSize);
        if size.is_some() || !strides.is_empty() {
            self.unsettled.push((id, Unsettled::Array { size, strides }));
        }
        if computed_lengths.iter().all(Option::is_none) {
            computed_lengths = Vec::new();
        }
        let is_vector = entry.has(Attr::Vector);
        Ok(Type::Array(Box::new(Array { element, lengths, is_column_major, is_vector, computed_lengths })))
    }

    fn enumeration(&mut self, entry: &Entry<'a>, id: TypeId) -> Result<Type> {
        let size = match entry.number(Attr::ByteSize) {
            Some(size) => Some(size),
            None => self.representation(entry)?.and_then(|(_, size)| size),
        };
        let Some(size) = size.and_then(|size| u32::try_from(size).ok()) else { return Ok(Type::Unknown) };
        let mut enumerators = Vec::new();
        let mut has_negative = false;
        let mut children = Walk::below(entry);
        while let Some(child) = children.next_child()? {
            has_negative |= matches!(child.value(Attr::ConstValue), Some(Value::Signed(..0)));
            if child.tag() == DW_TAG_enumerator && self.index.understands(&child, &mut self.report) {
                enumerators.extend(child.constant(Attr::ConstValue).map(|value| (child.text(Attr::Name), value)));
            }
        }
        Ok(Type::Enum(Box::new(Enum {
            name: self.name(entry, id)?.map(|(name, _)| name),
            size,
            is_signed: has_negative || entry.number(Attr::Encoding) == Some(DW_ATE_signed.0.into()),
            is_scoped: entry.flag(Attr::EnumClass),
            underlying: self.index.type_of(entry),
            enumerators,
        })))
    }

    fn aggregate(&mut self, entry: &Entry<'a>, id: TypeId) -> Result<Type> {
        let kind = match entry.tag() {
            DW_TAG_union_type => AggregateKind::Union,
            DW_TAG_structure_type => AggregateKind::Struct,
            _ => AggregateKind::Class,
        };
        let size = if entry.flag(Attr::Declaration) { None } else { entry.number(Attr::ByteSize) };
        let mut aggregate =
            Aggregate { name: self.name(entry, id)?.map(|(name, _)| name), kind, size, ..Aggregate::default() };
        aggregate.element = self.element_of(entry)?;
        aggregate.is_passed_by_reference =
            entry.number(Attr::CallingConvention) == Some(DW_CC_pass_by_reference.0.into());
        if self.index.reads_details {
            aggregate.template_parameters = details::template_parameters(entry, self.index)?.into();
        }
        if entry.unit.language == Language::Rust {
            self.unsettled.push((id, Unsettled::Tail));
        }
        let mut walk = Walk::below(entry);
        let mut tag_member = None;
        let mut is_in_listed_variant = false;
        let last_member =
            self.index.outlines[entry.unit.index as usize].scope_at(entry.offset).map_or(0, |class| class.last_member);
        while let Some((child, depth)) = walk.next()?.filter(|(child, _)| child.offset <= last_member) {
            match child.tag() {
                DW_TAG_variant_part | DW_TAG_variant | DW_TAG_inheritance | DW_TAG_member
                    if !shape::is_static_member(&child) && !self.index.understands(&child, &mut self.report) => {}
                // A record with variants inside variants, as in Ada, keeps its plain members.
                DW_TAG_variant_part if depth == 1 && aggregate.variants.is_none() => {
                    tag_member = child.reference(Attr::Discr, &self.index.dwarf);
                    aggregate.variants = Some(Box::default());
                    continue;
                }
                DW_TAG_variant if !child.has(Attr::DiscrList) => {
                    is_in_listed_variant = false;
                    let tag_value = match self.has_signed_type(tag_member)? {
                        true => child.signed_constant(Attr::DiscrValue),
                        false => child.constant(Attr::DiscrValue),
                    };
                    let alternative = Alternative { tag_value, fields: Vec::new() };
                    if let Some(variants) = &mut aggregate.variants {
                        variants.alternatives.push(alternative);
                    }
                    continue;
                }
                // The model's alternatives have one value each. The members of this one overlap as a union's do.
                DW_TAG_variant => {
                    is_in_listed_variant = true;
                    continue;
                }
                DW_TAG_variant_part => self.report.omit(Omission::ComputedMember),
                DW_TAG_inheritance => {
                    let offset = if child.flag(Attr::Virtuality) {
                        None
                    } else {
                        shape::bit_offset(&child).map(|bits| bits / 8)
                    };
                    aggregate.bases.push(Base {
                        ty: self.index.type_of(&child),
                        access: shape::access(&child, entry.tag()),
                        offset,
                        table_offset: shape::table_offset(&child),
                        vbtable: shape::vbtable_entry(&child),
                    });
                }
                DW_TAG_member if shape::is_function_item(&child, &self.index.dwarf) => {}
                DW_TAG_member if !shape::is_static_member(&child) => {
                    match (self.field(&child, entry.tag()), &mut aggregate.variants) {
                        (None, _) => self.report.omit(Omission::ComputedMember),
                        (Some(field), Some(variants)) if depth == 2 && Some(child.at()) == tag_member => {
                            variants.tag = Some(field)
                        }
                        (Some(field), Some(variants)) if depth == 3 && !is_in_listed_variant => {
                            if let Some(alternative) = variants.alternatives.last_mut() {
                                alternative.fields.push(field);
                            }
                        }
                        (Some(field), _) => aggregate.fields.push(field),
                    }
                }
                _ => {}
            }
            walk.skip_below(&child)?;
        }
        aggregate.shrink_to_fit();
        Ok(Type::Aggregate(Box::new(aggregate)))
    }

    fn has_signed_type(&self, member: Option<EntryRef>) -> Result<bool> {
        let Some(member) = member else { return Ok(false) };
        let stored_as = self.representation(&self.index.dwarf.entry(member)?)?;
        let primitive = stored_as.and_then(|(ty, _)| shape::primitive(&ty, self.index.layout.architecture));
        Ok(primitive
            .is_some_and(|primitive| matches!(primitive.encoding, Encoding::Signed | Encoding::SignedCharacter)))
    }

    fn element_of(&self, class: &Entry) -> Result<Option<TypeId>> {
        let Some(wanted) = shape::element_parameter(class) else { return Ok(None) };
        let mut arguments = Vec::new();
        let mut children = Walk::below(class);
        while let Some(child) = children.next_child()? {
            if child.tag() == DW_TAG_template_type_parameter {
                arguments.push(self.index.type_of(&child));
            }
        }
        Ok(arguments.get(wanted).copied())
    }

    fn field(&self, member: &Entry, owner: DwTag) -> Option<Field> {
        let bit_offset = shape::bit_offset(member)?;
        let bit_size = member.number(Attr::BitSize).map(|bits| bits as u32);
        // Without a width, only a member that starts at a byte can be placed.
        if bit_size.is_none() && !bit_offset.is_multiple_of(8) {
            return None;
        }
        Some(Field {
            name: member.text(Attr::Name),
            ty: self.index.type_of(member),
            access: shape::access(member, owner),
            bit_offset,
            bit_size,
        })
    }
}
