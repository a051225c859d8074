//! A program's machine code.

use crate::model::{Position, Range};
use crate::target::Architecture;

pub struct Code<'a> {
    pub architecture: Architecture,
    /// Each section's start and bytes, sorted.
    pub sections: Vec<(Position, &'a [u8])>,
}

impl<'a> Code<'a> {
    /// The bytes of the section around `position`, split there.
    fn split_at(&self, position: Position) -> Option<(&'a [u8], &'a [u8])> {
        let (start, bytes) =
            self.sections[self.sections.partition_point(|section| section.0 <= position).checked_sub(1)?];
        bytes.split_at_checked(usize::try_from(position.since(start)).ok()?)
    }

    pub fn bytes(&self, range: Range) -> Option<&'a [u8]> {
        self.split_at(range.start)?.1.get(..usize::try_from(range.len()).ok()?)
    }

    /// Whether a call may end at `position`. It never misses one; on x86, where code cannot be
    /// read backwards, a few other instructions end in the same bytes.
    pub fn may_follow_call(&self, position: Position) -> bool {
        let Some((before, _)) = self.split_at(position) else { return false };
        if self.architecture == Architecture::Arm64 {
            let Some(word) = before.last_chunk().copied().map(u32::from_le_bytes) else { return false };
            return word >> 26 == 0b100101 || word & 0xfeff_f000 == 0xd63f_0000;
        }
        let tail = |length: usize| before.len().checked_sub(length).map_or(&[][..], |start| &before[start..]);
        let is_direct = match *tail(5) {
            [0xe8, a, b, c, d] => {
                let target = position.0.checked_add_signed(i32::from_le_bytes([a, b, c, d]).into());
                target.is_some_and(|target| self.split_at(Position(target)).is_some())
            }
            _ => false,
        };
        is_direct || [2, 3, 4, 6, 7].into_iter().any(|length| indirect_call_length(tail(length)) == Some(length))
    }
}

/// The length of the `FF /2` instruction that `bytes` start with.
fn indirect_call_length(bytes: &[u8]) -> Option<usize> {
    let [0xff, operand, rest @ ..] = bytes else { return None };
    let (mode, base) = (operand >> 6, operand & 7);
    let has_index = mode != 3 && base == 4;
    let is_absolute = mode == 0 && if has_index { rest.first()? & 7 == 5 } else { base == 5 };
    let displacement = if mode == 2 || is_absolute { 4 } else { usize::from(mode == 1) };
    (operand >> 3 & 7 == 2).then_some(2 + usize::from(has_index) + displacement)
}
