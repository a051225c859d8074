//! Compares types by how a debugger shows their values: typedefs and qualifiers make no difference.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Comparison, Keys, Side};
use crate::codeview::write::tag_member_name;
use crate::model::*;
use crate::support::fingerprint::Fingerprint;
use crate::{Difference, Item};

/// How many unnamed types are opened for one type.
const MAX_VISITS: usize = 4096;

fn hash(word: &str) -> Fingerprint {
    Fingerprint::of(word.as_bytes())
}

/// A fingerprint for each type. Named types go by their names; their members are compared on their own.
pub struct Shapes(Vec<Fingerprint>);

impl Shapes {
    /// That of `void`, and of a type that is not known.
    pub const NONE: Fingerprint = Fingerprint::ZERO;

    pub fn new(types: &TypeTable, keys: &Keys, is_absent: &dyn Fn(TypeId) -> bool) -> Self {
        let mut shapes = Self(vec![Self::NONE; types.len()]);
        for &id in types.derivation_order().iter().chain(types.lone_signatures()).filter(|&&id| !is_absent(id)) {
            shapes.0[id.index()] = shapes.derive(id, types, keys);
        }
        shapes
    }

    pub fn of(&self, id: TypeId) -> Fingerprint {
        self.0[id.index()]
    }

    fn derive(&self, id: TypeId, types: &TypeTable, keys: &Keys) -> Fingerprint {
        let size = types.size(id).unwrap_or(0);
        match &types[id] {
            Type::Void | Type::Unknown => Self::NONE,
            Type::Primitive(primitive) => hash("primitive").with(class_of(primitive) as u64).with(size),
            Type::Pointer(kind, target) => {
                // A PDB's pointer to rows of unknown length points to `void`, and it cannot tell those from empty rows.
                let is_array = matches!(types.bare(*target), Type::Array(_));
                let is_plain = *kind == PointerKind::Plain;
                let target = if is_plain && is_array && types.size(*target).unwrap_or(0) == 0 {
                    Self::NONE
                } else {
                    self.of(*target)
                };
                hash("pointer").with(is_plain.into()).join(target)
            }
            Type::Compressed(reference) => hash("compressed").with(size).join(self.of(reference.target)),
            Type::MemberPointer { target, .. } => hash("member").join(self.of(*target)),
            Type::Qualified(_, target) => self.of(*target),
            Type::Typedef(typedef) => self.of(typedef.target),
            Type::Array(array) => {
                // A PDB has only an array's size, from which no length follows if that is zero.
                let mut inner_first: Vec<_> = array.lengths.iter().map(|length| length.unwrap_or(0)).collect();
                if !array.is_column_major {
                    inner_first.reverse();
                }
                let element = (self.of(array.element), types.size(array.element).unwrap_or(0));
                let outward = |(shape, size): (Fingerprint, u64), length: u64| {
                    (hash("array").join(shape).with(size.wrapping_mul(length)), size.wrapping_mul(length))
                };
                inner_first.into_iter().fold(element, outward).0
            }
            Type::String(length) => hash("string").with(*length),
            Type::Function(signature) => {
                let start = hash("function").join(self.of(signature.result)).with(signature.is_variadic.into());
                signature.parameters.iter().fold(start, |shape, &parameter| shape.join(self.of(parameter)))
            }
            // DWARF has only a declaration for a type that is not known.
            named if named.name().is_some_and(|name| name.full() == "<unknown>") => Self::NONE,
            named => named.name().map_or(hash("unnamed").with(size), |name| keys.of(name)),
        }
    }
}

fn class_of(primitive: &Primitive) -> Encoding {
    match (primitive.encoding, &*primitive.name) {
        (_, "character") if primitive.size == 1 => Encoding::Signed,
        (_, "wchar_t") if primitive.size == 2 => Encoding::Unsigned,
        (Encoding::SignedCharacter, _) => Encoding::Signed,
        (Encoding::UnsignedCharacter | Encoding::Unicode, _) => Encoding::Unsigned,
        (encoding, _) => encoding,
    }
}

enum Role<'a> {
    Base(&'a Base),
    Field(&'a Field, u64),
    Enumerator(i128),
    Other(&'static str),
}

struct Member<'a> {
    name: &'a str,
    /// Tells it from the type's other members.
    key: Fingerprint,
    role: Role<'a>,
}

impl Side<'_> {
    fn members<'t>(&'t self, id: TypeId, keys: &Keys) -> Vec<Member<'t>> {
        let member = |name: &'t str, kind: &str, role| Member { name, key: keys.plain(name).join(hash(kind)), role };
        let aggregate = match &self.types[id] {
            Type::Aggregate(aggregate) => aggregate,
            Type::Enum(definition) => {
                let value = |(name, value): &'t (Text, Constant)| {
                    Some(member(name, "", Role::Enumerator(self.types.integer(id, value)?)))
                };
                return definition.enumerators.iter().filter_map(value).collect();
            }
            _ => return Vec::new(),
        };
        let base = |base: &'t Base| {
            let name = self.types.bare(base.ty).name().map_or("", QualifiedName::full);
            Member { name, key: self.shapes.of(base.ty), role: Role::Base(base) }
        };
        let mut members: Vec<_> = aggregate.bases.iter().map(base).collect();
        members.extend(aggregate.statics.iter().map(|it| member(&it.name, "static", Role::Other("a static"))));
        members.extend(
            aggregate.methods.iter().map(|it| member(without_arguments(&it.name), "method", Role::Other("a method"))),
        );
        let tag =
            aggregate.variants.as_ref().and_then(|variants| Some((variants.tag.as_ref()?, tag_member_name(variants))));
        let mut pending: Vec<_> = aggregate.all_fields().map(|field| (field, 0u64, Fingerprint::ZERO)).collect();
        let mut visits = 0;
        pending.reverse();
        while let Some((field, outer, path)) = pending.pop() {
            let name = tag.filter(|tag| std::ptr::eq(tag.0, field)).map_or(field.name.as_str(), |tag| tag.1);
            let bits = outer.saturating_add(field.bit_offset);
            let key = match name {
                "" => path,
                // Each compiler has its own name and type for the pointer to the virtual functions.
                _ if name == "__vfptr" || name.starts_with("_vptr") => continue,
                _ => path.join(keys.plain(name)),
            };
            members.extend((!name.is_empty()).then_some(Member { name, key, role: Role::Field(field, bits) }));
            if let Some(inner) = self
                .types
                .aggregate(field.ty)
                .filter(|inner| (name.is_empty() || inner.name.is_none()) && visits < MAX_VISITS)
            {
                pending.extend(inner.fields.iter().rev().map(|field| (field, bits, key)));
                visits += 1 + inner.fields.len() / 64;
            }
        }
        members
    }

    fn layout_of(&self, member: &Member) -> Fingerprint {
        match member.role {
            Role::Base(base) => member.key.with(base.offset.unwrap_or(u64::MAX)),
            Role::Field(field, bits) => match field.width(bits, self.types) {
                // A packed bit field may be given a wider type.
                Some(width) => {
                    member.key.with(bits).with(width.into()).with((self.types.is_signed(field.ty) == Some(true)).into())
                }
                None => member.key.with(bits).join(self.shapes.of(field.ty)),
            },
            Role::Enumerator(value) => member.key.with(value as u64),
            Role::Other(_) => member.key,
        }
    }

    fn describe(&self, member: &Member) -> String {
        match member.role {
            Role::Base(base) => {
                base.offset.map_or_else(|| "a virtual base".to_owned(), |offset| format!("a base at +{offset}"))
            }
            Role::Field(field, bits) => match (self.types.notation(field.ty), field.width(bits, self.types)) {
                (ty, Some(width)) => format!("{ty} at bits {bits}..{}", bits.saturating_add(width.into())),
                (ty, None) => format!("{ty} at +{}", bits / 8),
            },
            Role::Enumerator(value) => value.to_string(),
            Role::Other(what) => what.to_owned(),
        }
    }

    /// The named types that have a definition, and the unnamed enums, each behind the key of its name; sorted.
    fn definitions(&self, keys: &Keys) -> Vec<(Fingerprint, TypeId)> {
        let keyed = |(id, ty): (TypeId, &Type)| match ty {
            Type::Aggregate(aggregate) if aggregate.size.is_none() => None,
            Type::Enum(definition) if definition.name.is_none() => Some((hash("unnamed"), id)),
            _ => Some((keys.of(ty.name()?), id)),
        };
        let mut definitions: Vec<_> = self.types.declared().filter_map(keyed).collect();
        definitions.sort_unstable();
        definitions
    }

    /// What a typedef stands for, or another type's size.
    fn outline(&self, id: TypeId) -> Fingerprint {
        match &self.types[id] {
            Type::Typedef(_) => self.shapes.of(id),
            _ => hash("size").with(self.types.size(id).unwrap_or(0)),
        }
    }

    fn describe_outline(&self, id: TypeId) -> String {
        match &self.types[id] {
            Type::Typedef(typedef) => self.types.notation(typedef.target),
            _ => format!("size {}", self.types.size(id).unwrap_or(0)),
        }
    }
}

/// Many types may share a name, so no two are paired: a member is kept if any of that name and size has it.
pub fn compare(comparison: &Comparison) -> Vec<Difference> {
    let Comparison { earlier, later, keys, .. } = comparison;
    let (ours, theirs) = rayon::join(|| earlier.definitions(keys), || later.definitions(keys));
    let of_one_name = |ours: &[(Fingerprint, TypeId)]| {
        let key = ours[0].0;
        let first = theirs.partition_point(|other| other.0 < key);
        let count = theirs[first..].partition_point(|other| other.0 == key);
        compare_same_named(comparison, ours, &theirs[first..first + count])
    };
    let mut found: Vec<_> = ours.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(of_one_name).collect();
    found.sort_by_key(|&(id, _)| id);
    found.into_iter().map(|(_, difference)| difference).collect()
}

/// Gives each difference with the earlier type that it is about.
fn compare_same_named(
    &Comparison { ref earlier, ref later, keys, .. }: &Comparison,
    ours: &[(Fingerprint, TypeId)],
    theirs: &[(Fingerprint, TypeId)],
) -> Vec<(TypeId, Difference)> {
    let mut facts = HashSet::new();
    let mut by_member = HashMap::new();
    for &(_, id) in theirs {
        let outline = later.outline(id);
        facts.extend([outline, later.shapes.of(id)]);
        for member in later.members(id, keys) {
            facts.insert(outline.join(later.layout_of(&member)));
            by_member.entry(member.key).or_insert(member);
        }
    }
    let first_of_kind = [false, true].map(|is_typedef| {
        theirs.iter().map(|other| other.1).find(|&id| matches!(later.types[id], Type::Typedef(_)) == is_typedef)
    });
    let mut out = Vec::new();
    for &(key, id) in ours {
        let name = || earlier.types.notation(id);
        let outline = earlier.outline(id);
        match first_of_kind[usize::from(matches!(earlier.types[id], Type::Typedef(_)))] {
            _ if facts.contains(&outline) => {}
            // A typedef that gives a structure its own name again is only the structure in a PDB.
            None if outline == key => {}
            None if earlier.types[id].name().is_none() => {}
            None => {
                out.push((id, Difference::lost(Item::Type, &name(), "")));
                continue;
            }
            Some(other) => {
                let outlines = [earlier.describe_outline(id), later.describe_outline(other)];
                out.push((id, Difference::changed(Item::Type, &name(), "", outlines)));
                continue;
            }
        }
        for member in earlier.members(id, keys) {
            if facts.contains(&outline.join(earlier.layout_of(&member))) {
                continue;
            }
            let before = earlier.describe(&member);
            let after = by_member.get(&member.key).map(|other| later.describe(other));
            let difference = match after.filter(|after| *after != before) {
                Some(after) => Difference::changed(Item::Type, member.name, &name(), [before, after]),
                None => Difference { detail: before, ..Difference::lost(Item::Type, member.name, &name()) },
            };
            out.push((id, difference));
        }
    }
    out
}
