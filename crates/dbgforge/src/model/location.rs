//! Where a variable's value is.

use super::{Expression, FrameBase, Position};
use crate::target::{AddressSpace, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// A register's value plus an offset.
    Register(Register, i64),
    /// The frame's base plus an offset.
    Frame(i64),
    Static(Position),
}

impl Address {
    /// Another address in the same frame, or behind the same register.
    pub fn shifted(self, bytes: i64) -> Option<Self> {
        match self {
            Address::Register(base, offset) => Some(Address::Register(base, offset.checked_add(bytes)?)),
            Address::Frame(offset) => Some(Address::Frame(offset.checked_add(bytes)?)),
            Address::Static(_) => None,
        }
    }
}

/// A value's bits. Integers are extended to 64 bits as their producer chose, so only the
/// variable's type says what they mean.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Constant {
    /// A value of up to eight bytes.
    Bits(u64),
    /// A value as it would lie in memory.
    Bytes(Box<[u8]>),
}

impl Constant {
    /// The value as it would lie in `size` bytes of memory.
    pub(crate) fn bytes(&self, size: u64) -> Option<smallvec::SmallVec<[u8; 16]>> {
        let size = usize::try_from(size).ok().filter(|&size| size > 0)?;
        match self {
            Constant::Bits(bits) => bits.to_le_bytes().get(..size).map(Into::into),
            Constant::Bytes(bytes) => bytes.get(..size).map(Into::into),
        }
    }

    /// The value as an integer of `size` bytes.
    pub fn integer(&self, size: u64, signed: bool) -> Option<i128> {
        let bits = match self {
            Constant::Bits(bits) => *bits,
            Constant::Bytes(bytes) => {
                bytes.get(..size as usize)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
            }
        };
        let spare = 64u64.checked_sub(size.checked_mul(8)?).filter(|&spare| spare < 64)?;
        Some(if signed { ((bits << spare) as i64 >> spare).into() } else { (bits << spare >> spare).into() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    Memory(Address),
    /// In a GPU's memory of one kind.
    InSpace(AddressSpace, Address),
    /// In memory at an offset from the pointer that is stored at the address.
    Indirect(Address, i64),
    /// At an offset into each thread's storage.
    ThreadLocal(u64),
    Constant(Constant),
    /// What the register held when the function was entered.
    EntryValue(Register),
    Computed(Box<Expression>),
    /// Parts of the value, by rising offset. No part is itself in pieces.
    Pieces(Box<[Piece]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    pub size: u32,
    pub location: Location,
}

impl Location {
    /// The locations of its pieces, or else itself.
    pub fn parts(&self) -> impl Iterator<Item = &Location> {
        let (pieces, whole) = match self {
            Location::Pieces(pieces) => (&pieces[..], None),
            _ => (&[][..], Some(self)),
        };
        pieces.iter().map(|piece| &piece.location).chain(whole)
    }

    /// The register that holds the value or its address. Pieces have their own.
    pub fn register(&self) -> Option<Register> {
        match *self {
            Location::Register(register)
            | Location::Memory(Address::Register(register, _))
            | Location::InSpace(_, Address::Register(register, _))
            | Location::Indirect(Address::Register(register, _), _) => Some(register),
            _ => None,
        }
    }

    /// The value at `offset` from the pointer that is here.
    pub fn behind_pointer(&self, offset: i64) -> Option<Location> {
        match *self {
            Location::Register(register) => Some(Location::Memory(Address::Register(register, offset))),
            Location::Memory(address) => Some(Location::Indirect(address, offset)),
            _ => None,
        }
    }

    /// The same location, with offsets from the frame's base turned into offsets from its register.
    pub fn in_frame(&self, base: Option<FrameBase>) -> Location {
        let resolve = |address| match (address, base) {
            (Address::Frame(offset), Some(FrameBase::Offset(register, depth))) => {
                Address::Register(register, offset.wrapping_add(depth))
            }
            _ => address,
        };
        match *self {
            Location::Memory(address) => Location::Memory(resolve(address)),
            Location::Indirect(address, offset) => Location::Indirect(resolve(address), offset),
            Location::Pieces(ref pieces) => Location::Pieces(
                pieces.iter().map(|piece| Piece { location: piece.location.in_frame(base), ..*piece }).collect(),
            ),
            _ => self.clone(),
        }
    }

    /// As [`Location::in_frame`], in computations too.
    #[cfg(feature = "jobs")]
    pub fn without_frame(&self, base: Option<FrameBase>) -> Location {
        use super::{Operation, Operator};
        let mut location = self.in_frame(base);
        if let Location::Pieces(pieces) = &mut location {
            pieces.iter_mut().for_each(|piece| piece.location = piece.location.without_frame(base));
        }
        if let (Location::Computed(expression), Some(FrameBase::Offset(register, depth))) = (&mut location, base) {
            let spelled_out = |&operation: &Operation| match operation {
                Operation::Frame if depth == 0 => vec![Operation::Register(register)],
                Operation::Frame => {
                    vec![Operation::Register(register), Operation::Number(depth), Operation::Apply(Operator::Add)]
                }
                other => vec![other],
            };
            expression.operations = expression.operations.iter().flat_map(spelled_out).collect();
        }
        location
    }

    /// Whether a global can have it: a fixed one, or one at an offset from a heap's base.
    pub fn suits_global(&self) -> bool {
        self.is_fixed()
            || matches!(self, Location::Memory(Address::Register(..)) | Location::Indirect(Address::Static(_), _))
    }

    /// Whether it is the same wherever the program stands.
    pub fn is_fixed(&self) -> bool {
        matches!(
            self,
            Location::Memory(Address::Static(_))
                | Location::InSpace(_, Address::Static(_))
                | Location::ThreadLocal(_)
                | Location::Constant(_)
        )
    }
}
