//! The bytes of an image that are the same in the file and in every process.

use bytes::Bytes;

use crate::model::{Position, Range};
use crate::support::bytes::little_endian;

/// Its read-only data, less the tables that the loader fills in and those that tools edit.
#[derive(Clone, Default)]
pub struct ReadOnlyData {
    /// Sorted.
    pub(super) runs: Vec<(Position, Bytes)>,
    /// Those that the image has at its preferred base.
    pub(super) addresses: std::ops::Range<u64>,
    pub(super) pointer_size: u8,
}

impl ReadOnlyData {
    /// The bytes from a position to the end of its run.
    pub fn bytes_from(&self, position: Position) -> &[u8] {
        let before = self.runs[..self.runs.partition_point(|run| run.0 <= position)].last();
        before.and_then(|(start, bytes)| bytes.get(position.since(*start) as usize..)).unwrap_or_default()
    }

    /// The words of a range, as the file has them, with their signs.
    pub fn words(&self, range: Range) -> Vec<i64> {
        let size = usize::from(self.pointer_size.max(4));
        let bytes = self.bytes_from(range.start);
        let unused = 64 - 8 * size as u32;
        let words = bytes[..bytes.len().min(range.len() as usize)].chunks_exact(size);
        words.map(|word| (little_endian(word) as i64) << unused >> unused).collect()
    }

    /// Where a word points, if it is an address in the image.
    pub fn target(&self, word: i64) -> Option<Position> {
        let address = if self.pointer_size == 4 { u64::from(word as u32) } else { word as u64 };
        self.addresses.contains(&address).then(|| Position(address - self.addresses.start))
    }

    /// Some place that has these bytes. The search is bounded, since a program has many constants.
    pub fn find(&self, value: &[u8]) -> Option<Position> {
        const MAX_SEARCHED: usize = 1 << 18;
        const MAX_TRIES: usize = 16;
        let finder = memchr::memmem::Finder::new(value);
        let mut left = MAX_SEARCHED;
        for (start, bytes) in &self.runs {
            let searched = bytes.len().min(left);
            left -= searched;
            let mut places = finder.find_iter(&bytes[..searched]).take(MAX_TRIES);
            if let Some(at) = places.find(|&at| !self.may_be_relocated(bytes, at..at + value.len())) {
                return Some(start.plus(at as u64));
            }
        }
        None
    }

    /// What the loader relocates, and what MinGW's runtime patches, is an address in the image beforehand.
    fn may_be_relocated(&self, run: &[u8], place: std::ops::Range<usize>) -> bool {
        let size = usize::from(self.pointer_size);
        let around = &run[place.start.saturating_sub(size - 1)..run.len().min(place.end + size - 1)];
        around.windows(size).any(|word| self.addresses.contains(&little_endian(word)))
    }
}
