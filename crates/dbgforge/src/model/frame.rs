//! How to find a function's frame and its caller's registers.

use super::{Position, Range};
use crate::target::Register;

/// The address of the frame: the stack pointer before the call that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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

/// What the system calls when an exception passes through a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// Windows' language-specific handler, or a personality routine.
    pub routine: Position,
    pub data: Option<Position>,
}

/// What one instruction does to the frame. A prologue's steps come first, then those of each epilogue.
/// A function's further parts start with the whole frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Pushes a register that belongs to the caller.
    Push(Register),
    /// Lowers the stack pointer by this many bytes.
    Allocate(u32),
    /// Makes a saved register point into the frame. After it, the stack pointer may move freely.
    SetFramePointer {
        /// The frame pointer.
        register: Register,
        /// How far above the stack pointer it points.
        offset: u32,
    },
    /// Stores a register that belongs to the caller.
    Save {
        /// A general or vector register.
        register: Register,
        /// How far above the stack pointer it is stored.
        offset: u32,
    },
    /// In an epilogue, raises the stack pointer. The registers that were saved below it are the caller's again.
    Release {
        /// How far the stack pointer still lies below its place at the entry.
        remaining: u32,
    },
    /// Ends an epilogue: the code behind its last instruction has the whole frame again.
    Resume,
}
