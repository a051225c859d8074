//! Where values are, and how frames are found.

use std::ops::Range;

use crate::jobs::input::DebugInfo;
use crate::model::{self, Constant, FrameBase, Operator};
use crate::target::{AddressSpace, Register};

/// A place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// A register's value plus an offset.
    Register(Register, i64),
    /// The frame's [base](FrameRule::base) plus an offset.
    Frame(i64),
    /// An address of the program.
    Static(u64),
}

/// Where a value is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// In a register.
    Register(Register),
    /// In memory.
    Memory(Address),
    /// In a GPU's memory of one kind.
    InSpace(AddressSpace, Address),
    /// In memory at an offset from the pointer that is stored at the address.
    Indirect(Address, i64),
    /// At an offset into each thread's storage.
    ThreadLocal(u64),
    /// Nowhere, since it is known.
    Constant(Constant),
    /// It is what the register held when the function was entered.
    EntryValue(Register),
    /// It, or its address, must be computed.
    Computed(Expression),
    /// In parts, by rising offset. The other bytes are not known.
    Pieces(Vec<Piece>),
}

/// A part of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// Into the value, in bytes.
    pub offset: u32,
    /// In bytes.
    pub size: u32,
    /// It is never in pieces itself.
    pub location: Location,
}

/// A program for a stack of pointer-sized numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expression {
    /// They leave the result on top.
    pub operations: Vec<Operation>,
    /// Whether the result is the value itself, and not its address.
    pub is_value: bool,
}

/// A step of an [`Expression`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// Pushes a number.
    Number(i64),
    /// Pushes a register's value.
    Register(Register),
    /// Pushes what the register held when the function was entered.
    EntryValue(Register),
    /// Pushes the frame's base.
    Frame,
    /// Pushes an address of the program.
    Static(u64),
    /// Replaces an address by the unsigned number of this many bytes there.
    Load(u8),
    /// Works on the top of the stack, as DWARF's operation of that meaning does.
    Apply(Operator),
}

/// How to find the caller over some code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameRule {
    /// Where it holds.
    pub code: Range<u64>,
    /// The stack pointer before the call, which DWARF calls the CFA. On x86 and x64 the return address lies just below.
    pub base: FrameBase,
    /// Where the caller's registers are stored, by rising number; on ARM64 the link register is among them.
    /// Any other register that calls must keep still has the caller's value.
    pub saved: Vec<(Register, Address)>,
}

impl Address {
    fn new(address: model::Address, info: &DebugInfo) -> Self {
        match address {
            model::Address::Register(register, offset) => Self::Register(register, offset),
            model::Address::Frame(offset) => Self::Frame(offset),
            model::Address::Static(position) => Self::Static(info.address_at(position)),
        }
    }
}

impl Location {
    pub(in crate::jobs) fn new(location: &model::Location, info: &DebugInfo) -> Self {
        let piece = |piece: &model::Piece| Piece {
            offset: piece.offset,
            size: piece.size,
            location: Self::new(&piece.location, info),
        };
        match *location {
            model::Location::Register(register) => Self::Register(register),
            model::Location::Memory(address) => Self::Memory(Address::new(address, info)),
            model::Location::InSpace(space, address) => Self::InSpace(space, Address::new(address, info)),
            model::Location::Indirect(address, offset) => Self::Indirect(Address::new(address, info), offset),
            model::Location::ThreadLocal(offset) => Self::ThreadLocal(offset),
            model::Location::Constant(ref constant) => Self::Constant(constant.clone()),
            model::Location::EntryValue(register) => Self::EntryValue(register),
            model::Location::Computed(ref expression) => Self::Computed(Expression {
                operations: expression.operations.iter().map(|&operation| Operation::new(operation, info)).collect(),
                is_value: expression.is_value,
            }),
            model::Location::Pieces(ref pieces) => Self::Pieces(pieces.iter().map(piece).collect()),
        }
    }
}

impl Operation {
    fn new(operation: model::Operation, info: &DebugInfo) -> Self {
        match operation {
            model::Operation::Number(number) => Self::Number(number),
            model::Operation::Register(register) => Self::Register(register),
            model::Operation::EntryValue(register) => Self::EntryValue(register),
            model::Operation::Frame => Self::Frame,
            model::Operation::Static(position) => Self::Static(info.address_at(position)),
            model::Operation::Load(size) => Self::Load(size),
            model::Operation::Apply(operator) => Self::Apply(operator),
        }
    }
}

impl FrameRule {
    pub(super) fn new(rule: &model::FrameRule, info: &DebugInfo) -> Self {
        let place = |saved: &model::SavedRegister| match saved.relative_to {
            Some(base) => (saved.register, Address::Register(base, saved.offset)),
            None => (saved.register, Address::Frame(saved.offset)),
        };
        let mut saved: Vec<_> = rule.saved.iter().map(place).collect();
        saved.sort_by_key(|(register, _)| register.0);
        Self { code: info.addresses_in(rule.range), base: rule.base, saved }
    }
}
