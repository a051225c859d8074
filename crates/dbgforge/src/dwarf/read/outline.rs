//! What the scan remembers of a unit, so that later passes can go straight to an entry.

use super::entry::EntryRef;
use crate::model::merge::NodeRef;

/// Rising offsets of entries, searched in constant time.
#[derive(Default)]
pub struct OffsetIndex {
    offsets: Vec<u32>,
    first: u32,
    blocks: Vec<Block>,
}

/// 64 bytes of a unit: a bit for each that is listed, and how many listed offsets lie before them.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Block {
    bits: u64,
    before: u32,
}

impl OffsetIndex {
    #[inline]
    pub fn push(&mut self, offset: u32) -> u32 {
        let index = self.offsets.len() as u32;
        self.offsets.push(offset);
        self.first = self.offsets[0];
        let distance = (offset - self.first) as usize;
        while self.blocks.len() <= distance / 64 {
            self.blocks.push(Block { bits: 0, before: index });
        }
        self.blocks[distance / 64].bits |= 1 << (distance % 64);
        index
    }

    pub fn get(&self, index: u32) -> u32 {
        self.offsets[index as usize]
    }

    /// How many offsets are below `offset`, and whether it is listed itself.
    #[inline]
    fn rank(&self, offset: u32) -> (u32, bool) {
        let Some(distance) = offset.checked_sub(self.first) else { return (0, false) };
        let Some(&Block { bits, before }) = self.blocks.get(distance as usize / 64) else {
            return (self.offsets.len() as u32, false);
        };
        let bit = 1 << (distance % 64);
        (before + (bits & (bit - 1)).count_ones(), bits & bit != 0)
    }

    #[inline]
    pub fn find(&self, offset: u32) -> Option<u32> {
        let (index, is_listed) = self.rank(offset);
        is_listed.then_some(index)
    }
}

/// An entry that can be part of a qualified name.
pub struct NamedScope {
    pub end: u32,
    pub parent: Option<u32>,
    /// Of a class: no base, field or variant starts after it, so most of its methods need not be passed again.
    pub last_member: u32,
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
    /// It stays in memory to the end.
    pub fn shrink_to_fit(&mut self) {
        for index in [&mut self.types, &mut self.scope_offsets] {
            index.offsets.shrink_to_fit();
            index.blocks.shrink_to_fit();
        }
        self.scopes.shrink_to_fit();
    }

    /// The offset of the innermost named scope around an entry.
    pub fn enclosing(&self, offset: u32) -> Option<u32> {
        let mut index = self.scope_offsets.rank(offset).0.checked_sub(1)?;
        while self.scopes[index as usize].end <= offset {
            index = self.scopes[index as usize].parent?;
        }
        Some(self.scope_offsets.get(index))
    }

    pub fn last_member(&self, class: u32) -> u32 {
        self.scope_offsets.find(class).map_or(0, |index| self.scopes[index as usize].last_member)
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
