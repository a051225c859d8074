//! What is on the stack before one instruction, and the operations that lead there.

use super::operation::{D0, FP, Operation, allocate, push, save};
use crate::model::{FrameBase, FrameRule};
use crate::target::Architecture;

/// The registers that a call keeps: `x19` to `x30`, and `d8` to `d15`.
pub const KEPT: usize = 20;

/// The index of a register among those.
pub fn kept_index(register: u64) -> Option<usize> {
    match register {
        19..=30 => Some(register as usize - 19),
        72..=79 => Some((register - D0) as usize + 4),
        _ => None,
    }
}

fn kept_register(index: usize) -> u64 {
    if index < 12 { index as u64 + 19 } else { index as u64 + D0 - 4 }
}

/// Depths count bytes below the stack pointer at the function's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// That of the stack pointer.
    pub depth: Option<u32>,
    /// That of `fp`.
    pub pointer: Option<u32>,
    /// That of the slot of each kept register, or 0.
    pub slots: [u32; KEPT],
}

impl Frame {
    pub const EMPTY: Self = Self { depth: Some(0), pointer: None, slots: [0; KEPT] };

    /// Windows has no use for the slots of other registers than the kept ones.
    pub fn of_rule(rule: &FrameRule) -> Result<Self, &'static str> {
        let depth = |bytes: i64| u32::try_from(bytes).map_err(|_| "its frame is too large, or lies above its start");
        let mut frame = match rule.base {
            FrameBase::Offset(register, offset) if register == Architecture::Arm64.stack_pointer() => {
                Self { depth: Some(depth(offset)?), ..Self::EMPTY }
            }
            FrameBase::Offset(register, offset) if register.0 == FP => {
                Self { depth: None, pointer: Some(depth(offset)?), ..Self::EMPTY }
            }
            _ => return Err("only x29 can be the frame pointer"),
        };
        for saved in &rule.saved {
            if let Some(index) = kept_index(saved.register.0) {
                frame.slots[index] = depth(-saved.offset)?;
            }
        }
        Ok(frame)
    }

    pub fn is_empty(&self) -> bool {
        self.depth == Some(0) && self.slots == Self::EMPTY.slots
    }

    /// Whether unwinding as this frame says is right where the frame is `actual`.
    pub fn holds_for(&self, actual: &Self) -> bool {
        let finds_base =
            if self.pointer.is_some() { self.pointer == actual.pointer } else { self.depth == actual.depth };
        finds_base && self.slots == actual.slots
    }

    /// The registers that have a slot here and none in `before`, each with its depth, from the lowest address.
    fn saved_since(&self, before: &Self) -> Vec<(u64, u32)> {
        let is_new = |&index: &usize| self.slots[index] != before.slots[index];
        let mut saved: Vec<_> =
            (0..KEPT).filter(is_new).map(|index| (kept_register(index), self.slots[index])).collect();
        saved.sort_by_key(|&(_, depth)| std::cmp::Reverse(depth));
        saved
    }

    /// The one operation that builds this frame from `before`, if the stack pointer alone finds that.
    pub fn operation_from(&self, before: &Self) -> Option<Operation> {
        let start = before.depth?;
        if before.slots.iter().zip(self.slots).any(|(&old, new)| old != 0 && old != new) {
            return None;
        }
        let saved = self.saved_since(before);
        let Some(end) = self.depth else {
            return saved.is_empty().then_some(Operation::SetFramePointer(start.checked_sub(self.pointer?)?));
        };
        let lowers_by = end.checked_sub(start)?;
        let (first, second, depth) = match saved[..] {
            [] => return Some(allocate(lowers_by)),
            [(only, depth)] => (only, None, depth),
            [(first, depth), (second, next)] if next + 8 == depth => (first, Some(second), depth),
            _ => return None,
        };
        match (lowers_by, end.checked_sub(depth)?) {
            (0, offset) => Some(save(first, second, offset)),
            (_, 0) => Some(push(first, second, lowers_by)),
            _ => None,
        }
    }

    /// Some operations that build it from nothing, in a prologue's order.
    pub fn operations(&self) -> Option<Vec<Operation>> {
        /// The offset of a saved register has six bits, in words.
        const REACH: u32 = 496;
        let mut operations = Vec::new();
        let saved = self.saved_since(&Self::EMPTY);
        let mut depth = 0;
        for &(register, slot) in saved.iter().rev() {
            if slot > depth {
                let lowest = saved.iter().map(|other| other.1).find(|&other| other - slot < REACH)?;
                let lowest = lowest.checked_next_multiple_of(16)?;
                operations.push(allocate(lowest - depth));
                depth = lowest;
            }
            operations.push(save(register, None, depth - slot));
        }
        let end = match self.pointer {
            Some(pointer) => pointer.checked_next_multiple_of(16)?.max(depth),
            None => self.depth?,
        };
        if end != depth {
            operations.push(allocate(end.checked_sub(depth)?));
        }
        operations.extend(self.pointer.map(|pointer| Operation::SetFramePointer(end - pointer)));
        Some(operations)
    }
}
