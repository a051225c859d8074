//! What one instruction of a prologue does. In an epilogue, the same operation stands for undoing it.

/// DWARF's numbers.
pub const FP: u64 = 29;
pub const LR: u64 = 30;
pub const D0: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Lowers the stack pointer, and stores up to two registers at an offset from where it is then.
    Store { lowers_by: u32, offset: u32, first: Option<u64>, second: Option<u64> },
    /// Points `fp` this far above the stack pointer.
    SetFramePointer(u32),
    /// Stores the pair of registers that follows that of the instruction before.
    SaveNext,
}

pub const NOP: Operation = allocate(0);

pub const fn allocate(size: u32) -> Operation {
    Operation::Store { lowers_by: size, offset: 0, first: None, second: None }
}

pub fn save(first: u64, second: Option<u64>, offset: u32) -> Operation {
    Operation::Store { lowers_by: 0, offset, first: Some(first), second }
}

pub fn push(first: u64, second: Option<u64>, size: u32) -> Operation {
    Operation::Store { lowers_by: size, offset: 0, first: Some(first), second }
}
