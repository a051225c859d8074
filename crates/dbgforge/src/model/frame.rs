//! How to find a function's frame and its caller's registers.

use super::Range;
use crate::target::Register;

/// The address of the frame: the stack pointer before the call that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameBase {
    /// A register's value plus an offset.
    Offset(Register, i64),
    /// Stored at a register's value plus an offset, as after realigning the stack.
    Stored(Register, i64),
}

/// Where a caller's register is saved: at an offset from a register or, without one, from the frame's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedRegister {
    pub register: Register,
    pub relative_to: Option<Register>,
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameRule {
    pub range: Range,
    pub base: FrameBase,
    pub saved: Vec<SavedRegister>,
}
