//! Reads the unwind tables of Windows: the `RUNTIME_FUNCTION`s of `.pdata`, and what they refer to.

mod arm64;
mod x64;

pub(super) use arm64::packed_operations;

use std::sync::OnceLock;

use bytes::Bytes;

use super::Code;
use crate::container::Binary;
use crate::model::{FrameBase, FrameRule, Position, Range, SavedRegister, overlapping};
use crate::support::bytes::u32_at;
use crate::target::Architecture;

pub struct RuntimeFunctions {
    tables: Vec<Bytes>,
    data: Data,
    code: Code,
    /// Each function's code, and its last word: the RVA of its description, or the packed description.
    index: OnceLock<Vec<(Range, u32)>>,
}

/// Sections, each with its start; sorted.
struct Data(Vec<(Position, Bytes)>);

impl Data {
    /// The rest of a section.
    fn at(&self, rva: u32) -> Option<&[u8]> {
        let position = Position(rva.into());
        let (start, bytes) = self.0[..self.0.partition_point(|section| section.0 <= position)].last()?;
        bytes.get(position.since(*start) as usize..)
    }
}

/// A rule without its range.
#[derive(Clone, PartialEq)]
struct State {
    base: FrameBase,
    saved: Vec<SavedRegister>,
}

/// The states of one function, each with the position from which it holds. `None` is one that no rule can express.
type Changes = Vec<(Position, Option<State>)>;

/// Of entries that share code, none is known to be right.
fn without_overlaps(mut entries: Vec<(Range, u32)>) -> Vec<(Range, u32)> {
    entries.retain(|(range, _)| !range.is_empty());
    entries.sort_unstable();
    entries.dedup();
    let mut kept = Vec::with_capacity(entries.len());
    let mut covered_to = Position(0);
    for (index, &(range, word)) in entries.iter().enumerate() {
        if covered_to <= range.start && entries.get(index + 1).is_none_or(|next| range.end <= next.0.start) {
            kept.push((range, word));
        }
        covered_to = covered_to.max(range.end);
    }
    kept
}

impl RuntimeFunctions {
    pub fn new(binary: &Binary) -> Self {
        Self {
            tables: binary.runtime_functions.clone(),
            data: Data(binary.unwind_data.clone()),
            code: Code::of(binary),
            index: OnceLock::new(),
        }
    }

    pub fn has_entry_in(&self, code: Range) -> bool {
        !overlapping(self.index(), code, |entry| entry.0).is_empty()
    }

    fn index(&self) -> &[(Range, u32)] {
        let is_x64 = self.code.architecture == Architecture::X64;
        let read = |entry: &[u8]| {
            let start = Position(u32_at(entry, 0)?.into());
            let second = u32_at(entry, 4)?;
            if is_x64 {
                Some((Range::new(start, Position(second.into())), u32_at(entry, 8)?))
            } else {
                Some((Range::new(start, start.plus(arm64::function_length(second, &self.data)?)), second))
            }
        };
        self.index.get_or_init(|| {
            let size = match self.code.architecture {
                Architecture::X64 => 12,
                Architecture::Arm64 => 8,
                _ => return Vec::new(),
            };
            without_overlaps(self.tables.iter().flat_map(|table| table.chunks(size)).filter_map(read).collect())
        })
    }

    pub fn extents(&self) -> impl Iterator<Item = Range> {
        self.index().iter().map(|&(range, _)| range)
    }

    /// Whether the entry at `start` describes more of another's function.
    pub fn is_chained(&self, start: Position) -> bool {
        let entry = overlapping(self.index(), Range::byte(start), |entry| entry.0).first();
        let flags = entry.and_then(|&(_, rva)| self.data.at(rva)?.first()).map_or(0, |first| first >> 3);
        self.code.architecture == Architecture::X64 && flags & super::windows::UNW_FLAG_CHAININFO != 0
    }

    /// A function whose description is damaged or not understood has none.
    pub fn rules_in(&self, window: Range) -> Vec<FrameRule> {
        let mut rules: Vec<FrameRule> = Vec::new();
        for &(extent, word) in overlapping(self.index(), window, |entry| entry.0) {
            let changes = match self.code.architecture {
                Architecture::X64 => x64::changes(extent, word, &self.data, &self.code),
                _ => arm64::changes(extent, word, &self.data),
            };
            let mut changes = changes.unwrap_or_default();
            // Of two at one position, the later holds.
            changes.sort_by_key(|change| change.0);
            let ends = changes.iter().skip(1).map(|next| next.0.min(extent.end)).chain([extent.end]);
            for ((start, state), end) in changes.iter().zip(ends) {
                let Some((range, state)) = Range::new(*start, end).intersect(window).zip(state.as_ref()) else {
                    continue;
                };
                match rules.last_mut() {
                    Some(last)
                        if last.range.end == range.start && last.base == state.base && last.saved == state.saved =>
                    {
                        last.range.end = range.end
                    }
                    _ => rules.push(FrameRule { range, base: state.base, saved: state.saved.clone() }),
                }
            }
        }
        rules
    }
}
