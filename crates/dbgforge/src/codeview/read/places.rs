//! Makes one list of locations from a local's def-ranges, which may overlap.

use std::collections::BTreeMap;

use super::locations::{DefRange, Locator};
use crate::model::*;
use crate::{Omission, Report};

/// Compilers split only small values.
const MAX_PIECES: usize = 256;

#[derive(Default)]
pub struct Places {
    whole: Vec<(Range, Location)>,
    pieces: BTreeMap<u32, Vec<(Range, Piece)>>,
    /// A record gives no piece's size. Ours has one for each scalar, and a compiler's may have one for any part,
    /// which then ends where a register or another part shows that it does.
    is_from_compiler: bool,
}

impl Places {
    pub fn add(&mut self, def_range: &DefRange, locator: &Locator, report: &mut Report) {
        let DefRange { location, width, ranges, .. } = def_range;
        let Some(offset) = def_range.piece else {
            return ranges.iter().for_each(|&range| locator.resolve(range, location, &mut self.whole));
        };
        if self.pieces.len() == MAX_PIECES {
            return report.omit(Omission::PartialValue);
        }
        let mut resolved = Vec::new();
        ranges.iter().for_each(|&range| locator.resolve(range, location, &mut resolved));
        let types = &locator.context.types.table;
        self.is_from_compiler = locator.is_from_llvm || locator.is_from_msvc;
        // A compiler splits an integer that is wider than a register, and may then describe only one half.
        let may_be_split =
            |ty| self.is_from_compiler && (types.is_signed(ty).is_some() || types.is_scalar(locator.variable.ty));
        let certain =
            |(ty, size): (TypeId, u64)| if may_be_split(ty) { size.min(types.pointer_size().into()) } else { size };
        let scalar = types.scalar_at(locator.variable.ty, offset.into()).map(certain);
        let size = scalar.into_iter().chain(*width).min().unwrap_or(1) as u32;
        let piece = |(range, location)| (range, Piece { offset, size, location });
        self.pieces.entry(offset).or_default().extend(resolved.into_iter().map(piece));
    }

    fn make_disjoint(&mut self) {
        make_disjoint(&mut self.whole);
        self.pieces.values_mut().for_each(make_disjoint);
    }

    /// Takes the pieces of `lower` where these have none, and returns its locations of the whole value.
    pub fn take_pieces(&mut self, mut lower: Places) -> Vec<(Range, Location)> {
        self.make_disjoint();
        lower.make_disjoint();
        self.is_from_compiler |= lower.is_from_compiler;
        for (offset, pieces) in lower.pieces {
            fill_gaps(self.pieces.entry(offset).or_default(), pieces);
        }
        lower.whole
    }

    /// One location for each stretch of code: the whole value's, or else its pieces'.
    pub fn finish(mut self) -> Vec<(Range, Location)> {
        self.make_disjoint();
        if self.is_from_compiler {
            let mut next = u32::MAX;
            for (&offset, pieces) in self.pieces.iter_mut().rev() {
                let size = pieces.iter().map(|(_, piece)| piece.size).fold(next - offset, u32::min);
                pieces.iter_mut().for_each(|(_, piece)| piece.size = size);
                next = offset;
            }
        }
        let mut bounds: Vec<_> =
            self.pieces.values().flatten().flat_map(|(range, _)| [range.start, range.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let mut in_pieces = Vec::new();
        for range in bounds.windows(2).map(|pair| Range::new(pair[0], pair[1])) {
            let live = self.pieces.values().flat_map(|places| overlapping(places, range, |place| place.0));
            let mut pieces: Vec<Piece> = live.map(|(_, piece)| piece.clone()).collect();
            for index in 1..pieces.len() {
                pieces[index - 1].size = pieces[index - 1].size.min(pieces[index].offset - pieces[index - 1].offset);
            }
            in_pieces.extend((!pieces.is_empty()).then(|| (range, Location::Pieces(pieces.into()))));
        }
        if !in_pieces.is_empty() {
            fill_gaps(&mut self.whole, in_pieces);
        }
        join_equal_neighbours(&mut self.whole);
        self.whole
    }
}
