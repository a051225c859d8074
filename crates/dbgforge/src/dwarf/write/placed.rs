//! Where the types stand once they are written, so that any thread can refer to them.

use super::entries::Label;
use crate::model::{QualifiedName, TypeId};
use crate::support::fingerprint::Fingerprint;

#[derive(Default)]
pub struct PlacedTypes {
    /// By id. A type that was not written has that of the unknown one.
    pub offsets: Vec<u32>,
    /// Each class and each of its methods and static members, by the hash of its name; sorted when all are there.
    pub names: Vec<(u64, u32)>,
}

fn class_key(class: &str) -> Fingerprint {
    Fingerprint::of(class.as_bytes())
}

fn member_key(class: Fingerprint, name: &str, signature: Option<TypeId>) -> u64 {
    class.with_bytes(name.as_bytes()).with(signature.map_or(0, |id| id.index() as u64)).table_hash()
}

impl PlacedTypes {
    /// Returns what [`Self::add_member`] knows the class by.
    pub fn add_class(&mut self, name: &str) -> Fingerprint {
        let key = class_key(name);
        self.names.push((key.table_hash(), 0));
        key
    }

    pub fn add_member(&mut self, class: Fingerprint, name: &str, signature: Option<TypeId>, offset: u32) {
        self.names.push((member_key(class, name, signature), offset));
    }

    fn find(&self, key: u64) -> Option<u32> {
        self.names
            .get(self.names.partition_point(|entry| entry.0 < key))
            .filter(|entry| entry.0 == key)
            .map(|entry| entry.1)
    }

    pub fn is_class(&self, name: &str) -> bool {
        self.find(class_key(name).table_hash()).is_some()
    }

    pub fn declaration(&self, name: &QualifiedName, signature: Option<TypeId>) -> Option<Label> {
        self.find(member_key(class_key(name.scope()), name.leaf(), signature)).map(Label::Placed)
    }

    /// `None` for `void`.
    pub fn label(&self, id: TypeId) -> Option<Label> {
        Some(self.offsets[id.index()]).filter(|&offset| offset != 0).map(Label::Placed)
    }
}
