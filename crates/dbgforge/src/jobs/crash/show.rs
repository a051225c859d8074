//! Writes a value for people, within limits that no cycle and no damaged length can defeat.

use std::cell::Cell;

use super::evaluate::Activation;
use super::object::{Object, Storage};
use super::{Value, scalars};
use crate::library::Views;
use crate::model::*;

/// How many members and elements one variable may show in all.
pub const BUDGET: usize = 400;
/// How deep members are shown. Bases and anonymous members count too, and the recursion goes no deeper.
const MAX_DEPTH: usize = 12;
pub const MAX_ELEMENTS: u64 = 32;
/// The depth of what a variable points to. Its type is often opaque, and then not worth reading all units for.
const POINTEE: usize = 4;
/// In code units.
pub const MAX_TEXT: u64 = 200;

pub type Members = Vec<(String, Option<Value>)>;

pub struct Viewer<'a> {
    pub activation: &'a Activation<'a>,
    pub types: &'a TypeTable,
    pub views: Views<'a>,
    pub budget: Cell<usize>,
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { text, members: Vec::new() }
    }
}

impl Value {
    pub(super) fn behind(self, prefix: impl std::fmt::Display) -> Self {
        Self { text: format!("{prefix}{}", self.text), ..self }
    }
}

/// `None` if there are members, and none is known.
pub fn listed(members: Members, has_names: bool, is_cut: bool, [open, close]: [&str; 2]) -> Option<Value> {
    if !members.is_empty() && members.iter().all(|(_, value)| value.is_none()) {
        return None;
    }
    let text_of = |(name, value): &(String, Option<Value>)| {
        let text = value.as_ref().map_or("unavailable", |value| &value.text);
        if has_names { format!("{name} = {text}") } else { text.to_owned() }
    };
    let texts: Vec<_> = members.iter().map(text_of).chain(is_cut.then(|| "...".to_owned())).collect();
    Some(Value { text: format!("{open}{}{close}", texts.join(", ")), members })
}

impl Viewer<'_> {
    pub fn number(&self, object: &Object) -> Option<u128> {
        object.storage.number(self.types.size(object.ty)?, &self.activation.modules.dump.memory)
    }

    pub fn has_budget(&self, depth: usize) -> bool {
        depth < MAX_DEPTH && self.budget.replace(self.budget.get().saturating_sub(1)) > 0
    }

    /// `None` if nothing of it is known. Only at `depth` 0 is a pointer followed to more than text.
    pub fn show(&self, object: &Object, depth: usize) -> Option<Value> {
        match self.types.bare(object.ty) {
            Type::Primitive(_) | Type::Enum(_) => {
                self.scalar(object.ty, self.number(object)?, 8 * self.types.size(object.ty)? as u32).map(Value::from)
            }
            &Type::Pointer(kind, target) => Some(self.pointer(self.number(object)? as u64, kind, target, depth)),
            Type::MemberPointer { .. } | Type::Compressed(_) => Some(format!("{:#x}", self.number(object)?).into()),
            &Type::String(length) => self.text(&object.storage, 1, Some(length)).map(Value::from),
            Type::Array(array) if array.is_column_major && array.lengths.len() > 1 => None,
            Type::Array(array) => self.array(object, array.element, &array.lengths, depth),
            Type::Aggregate(class) if class.size.is_none() => {
                if depth != POINTEE
                    && let Some(name) = &class.name
                {
                    self.activation.module.selection.lacks(name);
                }
                None
            }
            Type::Aggregate(class) => {
                let of_library = self.of_library(object, depth).or_else(|| self.of_microsoft(object, class, depth));
                of_library.unwrap_or_else(|| self.aggregate(object, class, depth))
            }
            _ => None,
        }
    }

    fn scalar(&self, ty: TypeId, bits: u128, width: u32) -> Option<String> {
        match self.types.bare(ty) {
            Type::Primitive(primitive) => scalars::primitive(primitive, bits, width),
            Type::Enum(definition) => Some(scalars::enumerator(definition, ty, bits, width, self.types)),
            _ => None,
        }
    }

    /// The width of a code unit, if the type is one of text. Bytes without a sign are more often data.
    pub fn character_width(&self, ty: TypeId) -> Option<u64> {
        let mut names = std::iter::successors(Some(ty), |&ty| match &self.types[ty] {
            Type::Typedef(typedef) => Some(typedef.target),
            &Type::Qualified(_, target) => Some(target),
            _ => None,
        });
        let is_text = |ty: TypeId| match &self.types[ty] {
            Type::Primitive(it) => it.encoding == Encoding::Unicode || matches!(&*it.name, "char" | "wchar_t"),
            other => other.name().is_some_and(|name| name.full() == "wchar_t"),
        };
        self.types.size(ty).filter(|size| matches!(size, 1 | 2 | 4) && names.by_ref().take(MAX_DEPTH).any(is_text))
    }

    /// Without a length, it ends at a zero.
    pub fn text(&self, storage: &Storage, width: u64, length: Option<u64>) -> Option<String> {
        let modules = self.activation.modules;
        let count = (length.unwrap_or(MAX_TEXT).min(MAX_TEXT) * width) as usize;
        let bytes = match *storage {
            Storage::Memory(address) => modules.constant_bytes(address, count),
            _ => storage.bytes(count, &modules.dump.memory),
        };
        let units = bytes.chunks_exact(width as usize);
        let end =
            if length.is_none() { units.clone().position(|unit| unit.iter().all(|&byte| byte == 0)) } else { None };
        let shown = end.unwrap_or(units.len());
        let is_whole = end.is_some() || Some(shown as u64) == length;
        (is_whole || shown > 0).then(|| scalars::quoted(&bytes[..shown * width as usize], width as usize, !is_whole))
    }

    fn pointer(&self, address: u64, kind: PointerKind, target: TypeId, depth: usize) -> Value {
        let plain = format!("{address:#x}");
        let is_plain = kind == PointerKind::Plain;
        if is_plain && let Some(width) = self.character_width(target) {
            let text = self.text(&Storage::Memory(address), width, None);
            return text.map_or(plain.clone(), |text| format!("{plain} {text}")).into();
        }
        if self.types.is_signature(target) {
            return self.function_at(address).map_or(plain.clone(), |name| format!("{plain} <{name}>")).into();
        }
        let is_followed = depth == 0 && (!is_plain || self.types.aggregate(target).is_some());
        let pointee = Object::at(address, target);
        let dynamic = if is_followed { self.with_dynamic_type(&pointee) } else { None };
        let value = if is_followed { self.show(dynamic.as_ref().unwrap_or(&pointee), POINTEE) } else { None };
        let class = dynamic.map(|object| format!("{} ", self.types.notation(object.ty))).unwrap_or_default();
        match value {
            Some(value) if is_plain => value.behind(format_args!("{plain} -> {class}")),
            Some(value) => value.behind(class),
            None if is_plain => plain.into(),
            None => format!("@{plain}").into(),
        }
    }

    fn function_at(&self, address: u64) -> Option<String> {
        let module = self.activation.modules.at(address)?;
        let program = &module.info.program;
        let index =
            program.symbols.binary_search_by_key(&module.position_of(address), |symbol| symbol.position).ok()?;
        Some(program.symbols[index].source_name(&program.layout).full().to_owned())
    }

    fn array(&self, object: &Object, element: TypeId, lengths: &[Option<u64>], depth: usize) -> Option<Value> {
        let Some((&length, inner)) = lengths.split_first() else { return self.show(&object.part(0, element), depth) };
        let length = length?;
        if let (Some(width), []) = (self.character_width(element), inner) {
            // What follows the zero in a buffer is of no interest.
            let bytes =
                object.storage.bytes((length.min(MAX_TEXT) * width) as usize, &self.activation.modules.dump.memory);
            let end = bytes.chunks_exact(width as usize).position(|unit| unit.iter().all(|&byte| byte == 0));
            return self
                .text(&Storage::of_bytes(&bytes), width, Some(end.map_or(length, |end| end as u64)))
                .map(Value::from);
        }
        let stride = inner.iter().try_fold(self.types.size(element)?, |size, length| size.checked_mul((*length)?))?;
        let row = |index: u64| self.array(&object.part(index.wrapping_mul(stride), element), element, inner, depth + 1);
        self.elements(length, depth, row)
    }

    pub fn elements(&self, length: u64, depth: usize, element: impl Fn(u64) -> Option<Value>) -> Option<Value> {
        let indexes = (0..length.min(MAX_ELEMENTS)).take_while(|_| self.has_budget(depth));
        let members: Members = indexes.map(|index| (index.to_string(), element(index))).collect();
        let is_cut = (members.len() as u64) < length;
        listed(members, false, is_cut, ["[", "]"])
    }

    pub fn field_bits(&self, object: &Object, field: &Field) -> Option<(u128, u32)> {
        let width = field.bit_size.or_else(|| u32::try_from(self.types.size(field.ty)?).ok()?.checked_mul(8))?;
        let shift = (field.bit_offset % 8) as u32;
        let size = (u64::from(shift) + u64::from(width)).div_ceil(8);
        let bits = object.storage.plus(field.bit_offset / 8).number(size, &self.activation.modules.dump.memory)?;
        Some((bits >> shift & u128::MAX.unbounded_shr(128 - width), width))
    }

    fn field(&self, object: &Object, field: &Field, depth: usize) -> Option<Value> {
        if field.bit_size.is_none() {
            return self.show(&object.part(field.bit_offset / 8, field.ty), depth + 1);
        }
        let (bits, width) = self.field_bits(object, field)?;
        self.scalar(field.ty, bits, width).map(Value::from)
    }

    /// Adds the members of bases and anonymous members as the class's own. Says whether all had room.
    fn add_members(&self, object: &Object, class: &Aggregate, depth: usize, out: &mut Members) -> bool {
        let add_part = |part: Option<Object>, ty: TypeId, out: &mut Members| match (part, self.types.aggregate(ty)) {
            _ if !self.has_budget(depth) => false,
            (Some(part), Some(inner)) if inner.size.is_some() => self.add_members(&part, inner, depth + 1, out),
            (part, _) => {
                out.push((self.types.notation(ty), part.and_then(|part| self.show(&part, depth + 1))));
                true
            }
        };
        if !class.bases.iter().all(|base| add_part(self.base_of(object, base), base.ty, out)) {
            return false;
        }
        let is_artificial = |field: &&Field| ["_vptr", "__vfptr"].iter().any(|start| field.name.starts_with(start));
        class.fields.iter().filter(|field| !is_artificial(field)).all(|field| {
            if field.name.is_empty() && field.bit_size.is_none() {
                return add_part(Some(object.part(field.bit_offset / 8, field.ty)), field.ty, out);
            }
            let has_room = self.has_budget(depth);
            out.extend(has_room.then(|| (field.name.to_string(), self.field(object, field, depth))));
            has_room
        })
    }

    fn aggregate(&self, object: &Object, class: &Aggregate, depth: usize) -> Option<Value> {
        if let Some(variants) = &class.variants {
            return self.variant(object, variants, depth);
        }
        let mut members = Members::new();
        let is_whole = self.add_members(object, class, depth, &mut members);
        // Rust numbers the fields of a tuple.
        let is_tuple =
            !members.is_empty() && members.iter().zip(0..).all(|((name, _), index)| *name == format!("__{index}"));
        listed(members, !is_tuple, !is_whole, if is_tuple { ["(", ")"] } else { ["{", "}"] })
    }

    /// The live alternative of a Rust enum, which is one field with the variant's name.
    fn variant(&self, object: &Object, variants: &Variants, depth: usize) -> Option<Value> {
        let by_default = variants.alternatives.iter().find(|alternative| alternative.tag_value.is_none());
        let live = match &variants.tag {
            Some(tag) => {
                let (bits, width) = self.field_bits(object, tag)?;
                let has_value = |alternative: &&Alternative| match &alternative.tag_value {
                    Some(Constant::Bits(value)) => u128::from(*value) & u128::MAX.unbounded_shr(128 - width) == bits,
                    Some(Constant::Bytes(bytes)) => {
                        super::dump::number_of(&bytes[..bytes.len().min(width as usize / 8)]) == bits
                    }
                    None => false,
                };
                variants.alternatives.iter().find(has_value).or(by_default)?
            }
            None if variants.alternatives.len() == 1 => &variants.alternatives[0],
            None => return None,
        };
        let [field] = &live.fields[..] else { return None };
        if !self.has_budget(depth) {
            return Some(field.name.to_string().into());
        }
        Some(match self.field(object, field, depth) {
            Some(value) if value.text == "{}" => field.name.to_string().into(),
            Some(value) if value.text.starts_with('(') => value.behind(&field.name),
            Some(value) => value.behind(format_args!("{} ", field.name)),
            None => format!("{}(unavailable)", field.name).into(),
        })
    }
}
