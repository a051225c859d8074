//! The model's types as metadata. Each is written when it is first referred to.

use hashbrown::HashMap;

use super::Declarations;
use super::text::{Lines, Quoted, Reference};
use crate::model::*;

pub struct Types<'a> {
    declarations: &'a Declarations<'a>,
    pub lines: Lines,
    nodes: Vec<Option<Reference>>,
    pending: Vec<TypeId>,
    classes: HashMap<&'a str, TypeId>,
}

fn access_flag(access: Access) -> &'static str {
    match access {
        Access::Private => "DIFlagPrivate",
        Access::Protected => "DIFlagProtected",
        Access::Public => "DIFlagPublic",
    }
}

fn encoding_name(encoding: Encoding) -> &'static str {
    match encoding {
        Encoding::Boolean => "boolean",
        Encoding::Signed => "signed",
        Encoding::Unsigned => "unsigned",
        Encoding::SignedCharacter => "signed_char",
        Encoding::UnsignedCharacter => "unsigned_char",
        Encoding::Unicode => "UTF",
        Encoding::Float | Encoding::ExtendedFloat => "float",
        Encoding::Complex | Encoding::ExtendedComplex => "complex_float",
    }
}

impl<'a> Types<'a> {
    pub fn new(declarations: &'a Declarations<'a>, lines: Lines) -> Self {
        let class = |(index, ty): (usize, &'a Type)| {
            if !matches!(ty, Type::Aggregate(_)) {
                return None;
            }
            Some((ty.name()?.full(), TypeId::new(index)))
        };
        let classes = declarations.types.iter().enumerate().filter_map(class).collect();
        Self { declarations, lines, nodes: vec![None; declarations.types.len()], pending: Vec::new(), classes }
    }

    /// The type under those that add nothing to what LLVM can say.
    fn significant(&self, id: TypeId) -> TypeId {
        let under = |id: &TypeId| match self.declarations.types[id.index()] {
            Type::Qualified(Qualifier::Other, target) => Some(target),
            _ => None,
        };
        std::iter::successors(Some(id), under).last().unwrap_or(id)
    }

    pub fn refer(&mut self, id: TypeId) -> Reference {
        let id = self.significant(id);
        if id == TypeId::VOID {
            return Reference(None);
        }
        *self.nodes[id.index()].get_or_insert_with(|| {
            self.pending.push(id);
            self.lines.reserve()
        })
    }

    pub fn finish(mut self) -> Lines {
        while let Some(id) = self.pending.pop() {
            let node = self.refer(id);
            let text = self.describe(id);
            self.lines.define(node, text);
        }
        self.lines
    }

    /// The class or namespaces around a name.
    pub fn scope_of(&mut self, name: &QualifiedName) -> Reference {
        if let Some(&class) = self.classes.get(name.scope()) {
            return self.refer(class);
        }
        scope_names(name.scope()).fold(Reference(None), |outer, name| {
            let name = if name == ANONYMOUS_NAMESPACE { String::new() } else { format!("name: {}, ", Quoted(name)) };
            self.lines.add(format!("!DINamespace({name}scope: {outer})"))
        })
    }

    fn naming(&mut self, name: Option<&QualifiedName>) -> String {
        name.map_or_else(String::new, |name| format!(", name: {}, scope: {}", Quoted(name.leaf()), self.scope_of(name)))
    }

    fn bits(&self, id: TypeId) -> u64 {
        self.declarations.sizes[id.index()].unwrap_or(0).saturating_mul(8)
    }

    fn describe(&mut self, id: TypeId) -> String {
        let size = self.bits(id);
        let types = self.declarations.types;
        let mut derived = |tag: &str, target, rest: &str| {
            format!("!DIDerivedType(tag: DW_TAG_{tag}, baseType: {}{rest})", self.refer(target))
        };
        match &types[id.index()] {
            Type::Void | Type::Unknown => {
                r#"!DICompositeType(tag: DW_TAG_structure_type, name: "<unknown>", flags: DIFlagFwdDecl)"#.to_owned()
            }
            Type::Primitive(Primitive { name, encoding, .. }) => {
                format!(
                    "!DIBasicType(name: {}, size: {size}, encoding: DW_ATE_{})",
                    Quoted(name),
                    encoding_name(*encoding)
                )
            }
            &Type::Pointer(kind, target) => {
                let tag = match kind {
                    PointerKind::Plain => "pointer_type",
                    PointerKind::Reference => "reference_type",
                    PointerKind::RvalueReference => "rvalue_reference_type",
                };
                derived(tag, target, &format!(", size: {size}"))
            }
            &Type::Qualified(Qualifier::Volatile, target) => derived("volatile_type", target, ""),
            &Type::Qualified(Qualifier::Atomic, target) => derived("atomic_type", target, ""),
            // Metadata cannot say how to follow it.
            Type::Compressed(_) => {
                format!(r#"!DIBasicType(name: "compressed", size: {size}, encoding: DW_ATE_unsigned)"#)
            }
            &Type::Qualified(_, target) => derived("const_type", target, ""),
            &Type::MemberPointer { class, target } => {
                let [class, target] = [class, target].map(|id| self.refer(id));
                format!(
                    "!DIDerivedType(tag: DW_TAG_ptr_to_member_type, baseType: {target}, size: {size}, extraData: {class})"
                )
            }
            Type::Typedef(typedef) => {
                format!(
                    "!DIDerivedType(tag: DW_TAG_typedef{}, baseType: {})",
                    self.naming(Some(&typedef.name)),
                    self.refer(typedef.target)
                )
            }
            Type::Array(array) => {
                let mut lengths = array.lengths.to_vec();
                if array.is_column_major != (self.declarations.unit.language == Language::Fortran) {
                    lengths.reverse();
                }
                let element = self.refer(array.element);
                self.array(element, &lengths, size, if array.is_vector { "DIFlagVector" } else { "0" })
            }
            &Type::String(length) => {
                let character =
                    self.lines.add(r#"!DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)"#.to_owned());
                self.array(character, &[Some(length)], size, "0")
            }
            Type::Function(signature) => self.signature(signature),
            Type::Enum(definition) => self.enumeration(definition),
            Type::Aggregate(aggregate) => self.aggregate(id, aggregate),
        }
    }

    fn array(&mut self, element: Reference, lengths: &[Option<u64>], size: u64, flags: &str) -> String {
        let count = |length: &Option<u64>| length.and_then(|length| i64::try_from(length).ok()).unwrap_or(-1);
        let ranges: Vec<_> =
            lengths.iter().map(|length| self.lines.add(format!("!DISubrange(count: {})", count(length)))).collect();
        let ranges = self.lines.list(ranges);
        format!(
            "!DICompositeType(tag: DW_TAG_array_type, baseType: {element}, size: {size}, flags: {flags}, elements: {ranges})"
        )
    }

    /// The first slot is the result's, also where there is none.
    fn signature(&mut self, signature: &Signature) -> String {
        let mut slots = vec![self.refer(signature.result)];
        if let Some(this) = signature.this {
            let class = match self.declarations.types[self.significant(this).index()] {
                Type::Pointer(_, class) => class,
                _ => signature.class.unwrap_or(TypeId::VOID),
            };
            let class = self.refer(class);
            let size = self.bits(this);
            let flags = "DIFlagArtificial | DIFlagObjectPointer";
            slots.push(self.lines.add(format!(
                "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {class}, size: {size}, flags: {flags})"
            )));
        }
        // A null stands for the rest of a variadic list.
        let parameters = signature
            .parameters
            .iter()
            .map(|&ty| if self.significant(ty) == TypeId::VOID { TypeId::UNKNOWN } else { ty });
        slots.extend(Vec::from_iter(parameters).into_iter().map(|ty| self.refer(ty)));
        slots.extend(signature.is_variadic.then_some(Reference(None)));
        format!("!DISubroutineType(types: {})", self.lines.list(slots))
    }

    fn enumeration(&mut self, definition: &Enum) -> String {
        let enumerator = |(name, value): &(Text, Constant)| {
            let value = value.integer(definition.size.into(), definition.is_signed)?;
            Some(self.lines.add(format!(
                "!DIEnumerator(name: {}, value: {value}, isUnsigned: {})",
                Quoted(name),
                !definition.is_signed
            )))
        };
        let values: Vec<_> = definition.enumerators.iter().filter_map(enumerator).collect();
        let size = 8 * u64::from(definition.size);
        let values = self.lines.list(values);
        let underlying = match definition.underlying {
            TypeId::VOID | TypeId::UNKNOWN => {
                let sign = if definition.is_signed { "signed" } else { "unsigned" };
                self.lines.add(format!("!DIBasicType(name: \"{sign}{size}\", size: {size}, encoding: DW_ATE_{sign})"))
            }
            known => self.refer(known),
        };
        let naming = self.naming(definition.name.as_ref());
        let flags = if definition.is_scoped { "DIFlagEnumClass" } else { "0" };
        format!(
            "distinct !DICompositeType(tag: DW_TAG_enumeration_type{naming}, baseType: {underlying}, size: {size}, flags: {flags}, elements: {values})"
        )
    }

    fn field(&mut self, owner: Reference, field: &Field, extra: &str) -> Reference {
        let unit = self.bits(field.ty);
        let offset = field.bit_offset;
        let mut flags = access_flag(field.access).to_owned();
        if let Some(width) = field.bit_size {
            let aligned = offset - offset.checked_rem(unit).unwrap_or(0);
            let storage = if offset - aligned + u64::from(width) <= unit { aligned } else { offset & !7 };
            flags += &format!(" | DIFlagBitField, extraData: i64 {storage}");
        }
        let name = Quoted(&field.name);
        let ty = self.refer(field.ty);
        let size = field.bit_size.map_or(unit, u64::from);
        self.lines.add(format!("!DIDerivedType(tag: DW_TAG_member, name: {name}, scope: {owner}, baseType: {ty}, size: {size}, offset: {offset}, flags: {flags}{extra})"))
    }

    /// An alternative is one member, which holds the tag's value.
    fn variants(&mut self, (owner, size): (Reference, u64), variants: &Variants) -> Reference {
        let part = self.lines.reserve();
        let mut alternatives = Vec::new();
        let tag = variants.tag.as_ref().map_or(Reference(None), |tag| self.field(owner, tag, ""));
        let tag_size = variants.tag.as_ref().map_or(0, |tag| self.bits(tag.ty) / 8);
        for alternative in &variants.alternatives {
            let value = alternative.tag_value.as_ref().and_then(|value| value.integer(tag_size, true));
            let extra = value.map_or_else(String::new, |value| format!(", extraData: i{} {value}", 8 * tag_size));
            alternatives.push(match &alternative.fields[..] {
                [field] if field.bit_size.is_none() => self.field(part, field, &extra),
                fields => {
                    let group = self.lines.reserve();
                    let fields: Vec<_> = fields.iter().map(|field| self.field(group, field, "")).collect();
                    let fields = self.lines.list(fields);
                    self.lines.define(
                        group,
                        format_args!(
                            "distinct !DICompositeType(tag: DW_TAG_structure_type, size: {size}, elements: {fields})"
                        ),
                    );
                    self.lines.add(format!(
                        "!DIDerivedType(tag: DW_TAG_member, scope: {part}, baseType: {group}, size: {size}{extra})"
                    ))
                }
            });
        }
        let alternatives = self.lines.list(alternatives);
        self.lines.define(part, format_args!("distinct !DICompositeType(tag: DW_TAG_variant_part, scope: {owner}, size: {size}, elements: {alternatives}, discriminator: {tag})"));
        part
    }

    fn base(&mut self, owner: Reference, base: &Base) -> Option<Reference> {
        // For a virtual base, LLVM takes the offset into the table, in bytes.
        let (offset, flag) = match base.offset {
            Some(offset) => (offset.saturating_mul(8), ""),
            None => (base.table_offset?.into(), " | DIFlagVirtual"),
        };
        let ty = self.refer(base.ty);
        let access = access_flag(base.access);
        Some(self.lines.add(format!("!DIDerivedType(tag: DW_TAG_inheritance, scope: {owner}, baseType: {ty}, offset: {offset}, flags: {access}{flag}, extraData: i32 0)")))
    }

    fn static_member(&mut self, owner: Reference, member: &StaticMember) -> Reference {
        let size = self.bits(member.ty);
        let value = member.value.as_ref().and_then(|value| value.integer(size / 8, true));
        let value = value.map_or_else(String::new, |value| format!(", extraData: i{size} {value}"));
        let name = Quoted(&member.name);
        let ty = self.refer(member.ty);
        let access = access_flag(member.access);
        self.lines.add(format!("!DIDerivedType(tag: DW_TAG_member, name: {name}, scope: {owner}, baseType: {ty}, flags: {access} | DIFlagStaticMember{value})"))
    }

    fn method(&mut self, owner: Reference, method: &Method) -> Option<Reference> {
        matches!(self.declarations.types[self.significant(method.signature).index()], Type::Function(_))
            .then_some(())?;
        let dispatch = match method.dispatch {
            Dispatch::Virtual { slot: Some(slot), is_pure } => {
                format!(
                    "DISPFlag{}Virtual, containingType: {owner}, virtualIndex: {slot}",
                    if is_pure { "Pure" } else { "" }
                )
            }
            _ => "0".to_owned(),
        };
        let name = Quoted(&method.name);
        let ty = self.refer(method.signature);
        let access = access_flag(method.access);
        let artificial = if method.is_artificial { " | DIFlagArtificial" } else { "" };
        Some(self.lines.add(format!("!DISubprogram(name: {name}, scope: {owner}, type: {ty}, flags: {access}{artificial} | DIFlagPrototyped, spFlags: {dispatch})")))
    }

    /// It has no `identifier`: LLVM would take types that share one for the same.
    fn aggregate(&mut self, id: TypeId, aggregate: &Aggregate) -> String {
        let tag = match aggregate.kind {
            AggregateKind::Struct => "structure",
            AggregateKind::Class => "class",
            AggregateKind::Union => "union",
        };
        let owner = self.refer(id);
        let size = self.bits(id);
        let naming = self.naming(aggregate.name.as_ref());
        if aggregate.size.is_none() {
            return format!("distinct !DICompositeType(tag: DW_TAG_{tag}_type{naming}, flags: DIFlagFwdDecl)");
        }
        let mut members: Vec<_> = aggregate.bases.iter().filter_map(|base| self.base(owner, base)).collect();
        members.extend(aggregate.fields.iter().map(|field| self.field(owner, field, "")));
        members.extend(aggregate.variants.as_ref().map(|variants| self.variants((owner, size), variants)));
        members.extend(aggregate.statics.iter().map(|member| self.static_member(owner, member)));
        members.extend(aggregate.methods.iter().filter_map(|method| self.method(owner, method)));
        format!(
            "distinct !DICompositeType(tag: DW_TAG_{tag}_type{naming}, size: {size}, elements: {})",
            self.lines.list(members)
        )
    }
}
