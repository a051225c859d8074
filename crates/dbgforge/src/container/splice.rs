//! An edited file as the original plus a few changes, so that gigabytes need no copy in memory.

use std::ops::Range;

pub struct Spliced<'a> {
    original: &'a [u8],
    /// Sorted; insertions at one offset keep the order in which they were made.
    changes: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'a> Spliced<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        Self { original, changes: Vec::new() }
    }

    /// Puts `bytes` in the place of a range of the original. Fails if another change overlaps it.
    pub fn replace(&mut self, range: Range<usize>, bytes: Vec<u8>) -> Result<(), String> {
        let index = self.changes.partition_point(|(other, _)| other.end <= range.start);
        if range.end > self.original.len() || self.changes.get(index).is_some_and(|(next, _)| next.start < range.end) {
            return Err(format!("its parts overlap at byte {}", range.start));
        }
        self.changes.insert(index, (range, bytes));
        Ok(())
    }

    /// Fills in part of a replacement, once offsets are known; `offset` counts in the new file.
    pub fn overwrite(&mut self, offset: usize, content: &[u8]) -> Result<(), String> {
        let mut added = 0;
        let mut removed = 0;
        for (range, bytes) in &mut self.changes {
            let within = offset.checked_sub(range.start + added - removed);
            if let Some(target) = within.and_then(|start| bytes.get_mut(start..start + content.len())) {
                target.copy_from_slice(content);
                return Ok(());
            }
            added += bytes.len();
            removed += range.len();
        }
        Err(format!("its parts overlap at byte {offset}"))
    }

    /// Where the original's byte at `offset` now is.
    pub fn moved(&self, offset: usize) -> usize {
        let before = self.changes.iter().take_while(|(range, _)| range.end <= offset);
        before.fold(offset, |offset, (range, bytes)| offset + bytes.len() - range.len())
    }

    pub fn len(&self) -> usize {
        self.moved(self.original.len())
    }

    pub fn is_unchanged(&self) -> bool {
        self.changes.iter().all(|(range, bytes)| self.original[range.clone()] == bytes[..])
    }

    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let mut copied = 0;
        let changed = self.changes.iter().flat_map(move |(range, bytes)| {
            [&self.original[std::mem::replace(&mut copied, range.end)..range.start], &bytes[..]]
        });
        changed.chain([&self.original[self.changes.last().map_or(0, |(range, _)| range.end)..]])
    }

    pub fn crc32(&self) -> u32 {
        let mut crc = crc32fast::Hasher::new();
        self.pieces().for_each(|piece| crc.update(piece));
        crc.finalize()
    }
}
