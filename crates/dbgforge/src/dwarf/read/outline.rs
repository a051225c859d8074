//! What the scan remembers of a unit, so that later passes can go straight to an entry.

use super::entry::EntryRef;
use crate::model::merge::NodeRef;

/// Rising offsets of entries, searched in about constant time.
#[derive(Default)]
pub struct OffsetIndex {
    offsets: Vec<u32>,
    first: u32,
    /// Stretches have two to this power of bytes, so that there are about as many as offsets.
    shift: u32,
    /// For each stretch from the first offset on, and for their end, how many offsets lie before it.
    before: Vec<u32>,
}

impl OffsetIndex {
    pub fn new(offsets: &[u32]) -> Self {
        let Some((&first, &last)) = offsets.first().zip(offsets.last()) else { return Self::default() };
        let shift = ((last - first) / offsets.len() as u32).max(1).ilog2();
        let mut before = vec![0u32; ((last - first) >> shift) as usize + 2];
        for &offset in offsets {
            before[((offset - first) >> shift) as usize + 1] += 1;
        }
        let mut total = 0;
        for count in &mut before {
            total += *count;
            *count = total;
        }
        Self { offsets: offsets.to_vec(), first, shift, before }
    }

    #[inline]
    pub fn get(&self, index: u32) -> u32 {
        self.offsets[index as usize]
    }

    #[inline]
    pub fn find(&self, offset: u32) -> Option<u32> {
        let stretch = (offset.checked_sub(self.first)? >> self.shift) as usize;
        let &[start, end] = self.before.get(stretch..)?.first_chunk()?;
        let near = self.offsets[start as usize..end as usize].binary_search(&offset).ok()?;
        Some(start + near as u32)
    }
}

/// An entry that can be part of a qualified name.
#[derive(Clone)]
pub struct NamedScope {
    pub start: u32,
    pub end: u32,
    pub parent: Option<u32>,
    /// Of a class: no base, field or variant starts after it, so most of its methods need not be passed again.
    pub last_member: u32,
}

/// By rising start.
#[derive(Clone, Default)]
pub struct NamedScopes {
    pub list: Vec<NamedScope>,
    /// For each stretch of the unit from the first scope on, how many start before it.
    before: Vec<u32>,
}

impl NamedScopes {
    const STRETCH: u32 = 256;

    pub fn push(&mut self, scope: NamedScope) -> u32 {
        let index = self.list.len() as u32;
        let first = self.list.first().unwrap_or(&scope).start;
        self.before.resize(((scope.start - first) / Self::STRETCH) as usize + 1, index);
        self.list.push(scope);
        index
    }

    /// The innermost one that holds the byte at `offset`.
    #[inline]
    pub fn holding(&self, offset: u32) -> Option<&NamedScope> {
        let stretch = offset.checked_sub(self.list.first()?.start)? / Self::STRETCH;
        let before = self.before.get(stretch as usize).map_or(self.list.len(), |&count| count as usize);
        let near = self.list[before..].iter().take_while(|scope| scope.start <= offset).count();
        let mut scope = self.list[..before + near].last()?;
        while scope.end <= offset {
            scope = &self.list[scope.parent? as usize];
        }
        Some(scope)
    }
}

#[derive(Default)]
pub struct Outline {
    /// The entry of each node of the type graph.
    pub types: OffsetIndex,
    /// Declarations that stand for a type unit's type, by offset.
    pub stand_ins: Vec<(u32, EntryRef)>,
    /// Unnamed types and the typedefs that name them, by offset.
    pub named_by_typedef: Vec<(u32, u32)>,
    /// The offsets of the templates' instances whose names lack their arguments; sorted.
    pub bare_templates: Vec<u32>,
    pub scopes: NamedScopes,
    pub functions: Vec<u32>,
    pub globals: Vec<u32>,
}

fn find_by_offset<T: Copy>(pairs: &[(u32, T)], offset: u32) -> Option<T> {
    pairs.binary_search_by_key(&offset, |pair| pair.0).ok().map(|index| pairs[index].1)
}

impl Outline {
    /// It stays in memory to the end.
    pub fn shrink_to_fit(&mut self) {
        // A copy, since an allocator may keep the room of a vector that only shrinks by half.
        self.scopes = self.scopes.clone();
    }

    /// The offset of the innermost named scope around an entry.
    pub fn enclosing(&self, offset: u32) -> Option<u32> {
        let scope = self.scopes.holding(offset)?;
        Some(if scope.start == offset { self.scopes.list[scope.parent? as usize].start } else { scope.start })
    }

    /// The scope that an entry opens.
    pub fn scope_at(&self, offset: u32) -> Option<&NamedScope> {
        self.scopes.holding(offset).filter(|scope| scope.start == offset)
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
