//! The strings and vectors of C++'s three standard libraries, of Rust and of Go.

use super::Value;
use super::object::{Object, Storage};
use super::show::Viewer;
use crate::model::*;

/// The members for where the text starts, and for its length.
const TEXTS: [[&str; 2]; 4] =
    [["_M_p", "_M_string_length"], ["_M_str", "_M_len"], ["_Mydata", "_Mysize"], ["__data_", "__size_"]];
/// The members for where the elements start and end.
const VECTORS: [[&str; 2]; 3] = [["_M_start", "_M_finish"], ["_Myfirst", "_Mylast"], ["__begin_", "__end_"]];

/// Elements that follow each other in memory.
struct Run {
    start: Storage,
    element: TypeId,
    length: u64,
}

impl Viewer<'_> {
    /// `None` for a class that is none of these, and else as [`Self::show`].
    pub fn of_library(&self, object: &Object, class: &Aggregate, depth: usize) -> Option<Option<Value>> {
        let name = class.name.as_ref()?.full();
        let template = name.split('<').next()?;
        let in_std = template.strip_prefix("std::").map(|rest| rest.rsplit("::").next().unwrap_or(rest));
        let has = |member| object.find(member, self.types).is_some();
        let is_go = self.activation.unit.unit.language == Language::Go;
        let is_whole = without_arguments(name) == template;
        let (run, is_text) = match (in_std, template) {
            (Some("basic_string" | "basic_string_view"), _) if is_whole => (self.cpp_text(object), true),
            (Some("vector"), _) if is_whole && !name.contains("vector<bool,") => {
                let [start, end] = VECTORS.into_iter().find(|[start, _]| has(start))?;
                (self.between(object, start, end), false)
            }
            (_, "&str" | "&mut str") => (self.counted(object, "data_ptr", "length"), true),
            _ if ["ref$<str$", "ref_mut$<str$"].iter().any(|it| name.starts_with(it)) => {
                (self.counted(object, "data_ptr", "length"), true)
            }
            _ if ["&[", "&mut [", "ref$<slice2$", "ref_mut$<slice2$"].iter().any(|it| name.starts_with(it))
                && has("data_ptr") =>
            {
                (self.counted(object, "data_ptr", "length"), false)
            }
            (_, "alloc::string::String") => (self.counted(object, "pointer", "len"), true),
            (_, "alloc::vec::Vec") => {
                let typed = || self.target_of(object.find("__elements", self.types)?.ty);
                let element = class.element.or_else(typed)?;
                (self.counted(object, "pointer", "len").map(|run| Run { element, ..run }), false)
            }
            _ if is_go && class.fields.iter().map(|field| &field.name).eq(["str", "len"]) => {
                (self.counted(object, "str", "len"), true)
            }
            _ if is_go && class.fields.iter().map(|field| &field.name).eq(["array", "len", "cap"]) => {
                (self.counted(object, "array", "len"), false)
            }
            // These are tagged unions whose tags only natvis can read, and all but one of their members are stale.
            _ if template == "enum2$" || class.fields.iter().any(|field| field.name == "__tag") => return Some(None),
            _ => return None,
        };
        Some(run.and_then(|run| self.run(run, is_text, depth)))
    }

    fn run(&self, Run { start, element, length }: Run, is_text: bool, depth: usize) -> Option<Value> {
        let size = self.types.size(element)?;
        let shown = match size {
            1 | 2 | 4 if is_text => self.text(&start, size, Some(length)).map(Value::from),
            _ => {
                let first = Object { ty: element, storage: start };
                self.elements(length, depth, |index| {
                    self.show(&first.part(index.wrapping_mul(size), element), depth + 1)
                })
            }
        };
        Some(match shown {
            Some(value) if value.text.ends_with("...") || value.text.ends_with("...]") => {
                value.behind(format_args!("(length {length}) "))
            }
            Some(value) => value,
            None => format!("(length {length}) unavailable").into(),
        })
    }

    fn target_of(&self, pointer: TypeId) -> Option<TypeId> {
        if let &Type::Pointer(_, target) = self.types.bare(pointer) { Some(target) } else { None }
    }

    fn member(&self, object: &Object, name: &str) -> Option<u64> {
        self.number(&object.find(name, self.types)?)?.try_into().ok()
    }

    /// Rust wraps its pointer in others of the same name.
    fn counted(&self, object: &Object, start: &str, length: &str) -> Option<Run> {
        let wrapped = std::iter::successors(object.find(start, self.types), |outer| outer.find(start, self.types));
        let pointer = wrapped.take(4).last()?;
        let start = Storage::Memory(self.number(&pointer)? as u64);
        Some(Run { start, element: self.target_of(pointer.ty)?, length: self.member(object, length)? })
    }

    fn between(&self, object: &Object, start: &str, end: &str) -> Option<Run> {
        let element = self.target_of(object.find(start, self.types)?.ty)?;
        let start = self.member(object, start)?;
        let length = self.member(object, end)?.checked_sub(start)?.checked_div(self.types.size(element)?)?;
        Some(Run { start: Storage::Memory(start), element, length })
    }

    /// Microsoft's and LLVM's strings keep a short text in the place of the pointer.
    fn cpp_text(&self, object: &Object) -> Option<Run> {
        let types = self.types;
        let inside = |buffer: Object, length: u64| match types.bare(buffer.ty) {
            Type::Array(array) if Some(&Some(length)) < array.lengths.first() => {
                Some(Run { element: array.element, start: buffer.storage, length })
            }
            _ => None,
        };
        if let Some(buffer) = object.find("_Buf", types) {
            let is_short = self.member(object, "_Myres")?
                < 16 / types.size(self.target_of(object.find("_Ptr", types)?.ty)?)?.max(1);
            return if is_short {
                inside(buffer, self.member(object, "_Mysize")?)
            } else {
                self.counted(object, "_Ptr", "_Mysize")
            };
        }
        if let Some(short) = object.find("__s", types) {
            let bits = |name| self.bit_field(&short, name);
            return match bits("__is_long_")? {
                0 => inside(short.find("__data_", types)?, bits("__size_")?),
                _ => self.counted(&object.find("__l", types)?, "__data_", "__size_"),
            };
        }
        let [start, length] = TEXTS.into_iter().find(|[start, _]| object.find(start, types).is_some())?;
        self.counted(object, start, length)
    }

    /// It may lie in an anonymous structure at the object's start.
    fn bit_field(&self, object: &Object, name: &str) -> Option<u64> {
        let fields = &self.types.aggregate(object.ty)?.fields;
        let anonymous = fields.iter().filter(|field| field.name.is_empty() && field.bit_offset == 0);
        let inner = anonymous.filter_map(|field| self.types.aggregate(field.ty)).flat_map(|inner| &inner.fields);
        Some(self.field_bits(object, fields.iter().chain(inner).find(|field| field.name == name)?)?.0 as u64)
    }
}
