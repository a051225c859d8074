//! Cuts a huge unit, as link-time optimisation makes, into parts that are read one by one and in parallel.

use std::sync::{Arc, Mutex, PoisonError};

use super::cursor::Result;
use super::index::Index;
use super::lines::Rows;
use super::ownership::Owned;
use super::{Options, Reader};
use crate::model::Range;

/// A slice has at least this many bytes of entries.
const MIN_SIZE: u32 = 4 << 20;
/// Each slice repeats the unit's statics, so there must not be many.
const MAX_SLICES: u32 = 128;

/// Some of a unit's functions. Mostly they are all.
pub struct Slice {
    pub unit: u32,
    /// Indexes [`Owned::functions`].
    pub claims: std::ops::Range<usize>,
    /// The line table of a unit that has several slices.
    pub rows: Option<Arc<SharedRows>>,
}

/// Rows without columns, which leave memory once as many slices have asked for them as the unit has.
pub struct SharedRows {
    users: usize,
    /// With how many have asked so far.
    state: Mutex<Option<(Arc<Rows>, usize)>>,
}

impl SharedRows {
    pub fn get_or_read(&self, read: impl FnOnce() -> Result<Arc<Rows>>) -> Result<Arc<Rows>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (rows, asked) = match state.take() {
            Some(known) => known,
            None => (read()?, 0),
        };
        if asked + 1 < self.users {
            *state = Some((Arc::clone(&rows), asked + 1));
        }
        Ok(rows)
    }
}

impl Slice {
    /// The first slice has the globals, and the code that is in no function.
    pub fn is_first(&self) -> bool {
        self.claims.start == 0
    }

    pub fn stubs<'o>(&self, owned: &'o Owned) -> &'o [(Range, Option<usize>)] {
        if self.is_first() { &owned.stubs } else { &[] }
    }
}

pub fn slices(index: &Index, unit: u32, owned: &Owned, options: &Options) -> Vec<Slice> {
    let source = &index.dwarf.units[unit as usize];
    let size = MIN_SIZE.max((source.end() - source.root) / MAX_SLICES);
    let part_of =
        |claim: &(Range, u32)| (index.outlines[unit as usize].functions[claim.1 as usize] - source.root) / size;
    let lengths: Vec<_> = owned.functions.chunk_by(|a, b| part_of(a) == part_of(b)).map(<[_]>::len).collect();
    if lengths.len() < 2 || !options.cuts_units {
        return vec![Slice { unit, claims: 0..owned.functions.len(), rows: None }];
    }
    let rows = Arc::new(SharedRows { users: lengths.len(), state: Mutex::default() });
    let mut end = 0;
    let slice = |length| {
        end += length;
        Slice { unit, claims: end - length..end, rows: Some(Arc::clone(&rows)) }
    };
    lengths.into_iter().map(slice).collect()
}

impl Reader<'_> {
    pub(super) fn code_of(&self, slice: &Slice) -> impl Iterator<Item = Range> {
        let owned = &self.owned[slice.unit as usize];
        let functions = owned.functions[slice.claims.clone()].iter().map(|claim| claim.0);
        let stubs = slice.stubs(owned).iter().map(|stub| stub.0);
        functions.flat_map(|range| [range].into_iter().chain(owned.padding_behind(range))).chain(stubs)
    }
}
