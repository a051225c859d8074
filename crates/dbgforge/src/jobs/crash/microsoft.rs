//! The strings and vectors of Microsoft's library. The others have views.

use super::Value;
use super::object::{Object, Storage};
use super::show::Viewer;
use crate::model::*;

impl Viewer<'_> {
    /// `None` for a class that is none of these, and else as [`Self::show`].
    pub fn of_microsoft(&self, object: &Object, class: &Aggregate, depth: usize) -> Option<Option<Value>> {
        let name = class.name.as_ref()?;
        let has = |member| object.find(member, self.types).is_some();
        Some(match (name.scope(), without_arguments(name.leaf())) {
            ("std", "basic_string") if has("_Myres") => self.microsoft_string(object),
            ("std", "basic_string_view") if has("_Mydata") => self.pointed_text(object, "_Mydata"),
            ("std", "vector") if has("_Myfirst") && !name.leaf().starts_with("vector<bool,") => {
                self.microsoft_vector(object, depth)
            }
            // These are tagged unions whose tags only natvis can read, and all but one of their members are stale.
            (_, "enum2$") => None,
            _ if class.fields.iter().any(|field| field.name == "__tag") => None,
            _ => return None,
        })
    }

    fn member(&self, object: &Object, name: &str) -> Option<u64> {
        self.number(&object.find(name, self.types)?)?.try_into().ok()
    }

    /// What the pointer of this name points to.
    fn pointee(&self, object: &Object, name: &str) -> Option<Object> {
        let &Type::Pointer(_, target) = self.types.bare(object.find(name, self.types)?.ty) else { return None };
        Some(Object::at(self.member(object, name)?, target))
    }

    fn pointed_text(&self, object: &Object, pointer: &str) -> Option<Value> {
        let first = self.pointee(object, pointer)?;
        Some(self.counted_text(&first.storage, self.types.size(first.ty)?, self.member(object, "_Mysize")?))
    }

    /// A short text lies in the place of the pointer.
    fn microsoft_string(&self, object: &Object) -> Option<Value> {
        let buffer = object.find("_Buf", self.types)?;
        let Type::Array(array) = self.types.bare(buffer.ty) else { return None };
        let room = (*array.lengths.first()?)?;
        if self.member(object, "_Myres")? >= room {
            return self.pointed_text(object, "_Ptr");
        }
        let length = self.member(object, "_Mysize").filter(|&length| length < room)?;
        Some(self.counted_text(&buffer.storage, self.types.size(array.element)?, length))
    }

    fn microsoft_vector(&self, object: &Object, depth: usize) -> Option<Value> {
        let first = self.pointee(object, "_Myfirst")?;
        let Storage::Memory(start) = first.storage else { return None };
        let size = self.types.size(first.ty)?;
        let length = self.member(object, "_Mylast")?.checked_sub(start)?.checked_div(size)?;
        let element = |index: u64| self.show(&first.part(index.wrapping_mul(size), first.ty), depth + 1);
        Some(self.with_length(self.elements(length, depth, element), length))
    }
}
