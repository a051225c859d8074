//! Everything that reading one unit needs to know of the others.

use super::abbrev::Attr;
use super::entry::{Entry, EntryRef};
use super::names::Names;
use super::outline::{Outline, node_at};
use super::understood::attribute_name;
use super::units::Dwarf;
use crate::Report;
use crate::model::{Layout, Symbol, TypeId};

pub struct Index<'a> {
    pub dwarf: Dwarf<'a>,
    pub layout: &'a Layout,
    /// Sorted.
    pub symbols: &'a [Symbol],
    pub outlines: Vec<Outline>,
    /// For each unit, the merged type of each node.
    pub type_ids: Vec<Vec<TypeId>>,
    /// As in [`Options`](super::Options).
    pub reads_details: bool,
}

impl Index<'_> {
    pub fn names(&self) -> Names<'_> {
        Names::new(&self.dwarf, &self.outlines)
    }

    /// The type that the entry at `at` is, or a function's signature.
    #[inline]
    pub fn type_at(&self, at: EntryRef) -> TypeId {
        let node = node_at(&self.outlines, at);
        self.type_ids.get(node.part as usize).map_or(TypeId::UNKNOWN, |ids| ids[node.index as usize])
    }

    /// Whether the reader knows what an entry's value means. If not, the report gets the attribute to blame.
    #[inline]
    pub fn understands(&self, entry: &Entry, report: &mut Report) -> bool {
        let obstacle = entry.obstacle(&self.dwarf);
        if let Some(attribute) = obstacle {
            report.omit_for_attribute(attribute_name(attribute));
        }
        obstacle.is_none()
    }

    /// The type that an entry has.
    #[inline]
    pub fn type_of(&self, entry: &Entry) -> TypeId {
        match entry.reference(Attr::Type, &self.dwarf) {
            Some(at) => self.type_at(at),
            None if entry.has(Attr::Type) => TypeId::UNKNOWN,
            None => TypeId::VOID,
        }
    }
}
