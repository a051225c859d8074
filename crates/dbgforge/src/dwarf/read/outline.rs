//! What the scan remembers of a unit, so that later passes can go straight to an entry.

use super::entry::EntryRef;
use crate::model::merge::NodeRef;

/// Rising offsets of entries, searched in constant time.
#[derive(Default)]
pub struct OffsetIndex {
    offsets: Vec<u32>,
    /// For each block of bytes after the first offset, how many offsets lie before it.
    blocks: Vec<u32>,
}

impl OffsetIndex {
    const BLOCK: u32 = 128;

    #[inline]
    pub fn push(&mut self, offset: u32) -> u32 {
        let index = self.offsets.len() as u32;
        self.offsets.push(offset);
        self.blocks.resize(((offset - self.offsets[0]) / Self::BLOCK) as usize + 1, index);
        index
    }

    pub fn get(&self, index: u32) -> u32 {
        self.offsets[index as usize]
    }

    /// How many offsets are below `offset`.
    #[inline]
    fn rank(&self, offset: u32) -> usize {
        let Some(distance) = self.offsets.first().and_then(|&first| offset.checked_sub(first)) else { return 0 };
        let start =
            self.blocks.get((distance / Self::BLOCK) as usize).map_or(self.offsets.len(), |&start| start as usize);
        start + self.offsets[start..].iter().take_while(|&&other| other < offset).count()
    }

    #[inline]
    pub fn find(&self, offset: u32) -> Option<u32> {
        let index = self.rank(offset);
        (self.offsets.get(index) == Some(&offset)).then_some(index as u32)
    }
}

/// An entry that can be part of a qualified name.
pub struct NamedScope {
    pub end: u32,
    pub parent: Option<u32>,
}

#[derive(Default)]
pub struct Outline {
    /// The entry of each node of the type graph.
    pub types: OffsetIndex,
    /// Declarations that stand for a type unit's type, by offset.
    pub stand_ins: Vec<(u32, EntryRef)>,
    /// Unnamed types and the typedefs that name them, by offset.
    pub named_by_typedef: Vec<(u32, u32)>,
    pub scope_offsets: OffsetIndex,
    pub scopes: Vec<NamedScope>,
    pub functions: Vec<u32>,
    pub globals: Vec<u32>,
}

fn find_by_offset<T: Copy>(pairs: &[(u32, T)], offset: u32) -> Option<T> {
    pairs.binary_search_by_key(&offset, |pair| pair.0).ok().map(|index| pairs[index].1)
}

impl Outline {
    /// The offset of the innermost named scope around an entry.
    pub fn enclosing(&self, offset: u32) -> Option<u32> {
        let mut index = self.scope_offsets.rank(offset).checked_sub(1)? as u32;
        while self.scopes[index as usize].end <= offset {
            index = self.scopes[index as usize].parent?;
        }
        Some(self.scope_offsets.get(index))
    }

    pub fn naming_typedef(&self, offset: u32) -> Option<u32> {
        find_by_offset(&self.named_by_typedef, offset)
    }
}

/// The node that describes the type at an entry.
#[inline]
pub fn node_at(outlines: &[Outline], at: EntryRef) -> NodeRef {
    let find = |at: EntryRef| Some(NodeRef { part: at.unit, index: outlines[at.unit as usize].types.find(at.offset)? });
    find(at)
        .or_else(|| find(find_by_offset(&outlines[at.unit as usize].stand_ins, at.offset)?))
        .unwrap_or(NodeRef::UNKNOWN)
}
