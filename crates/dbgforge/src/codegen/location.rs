//! Where a variable's value is, as a compiler says it.

use std::borrow::Cow;

use crate::model::{self, Address, Constant, Piece};
use crate::target::{AddressSpace, Register};

/// Where a value is. [`Builder::at_symbol`](super::Builder::at_symbol) and
/// [`Builder::thread_local`](super::Builder::thread_local) make those that name a symbol, and
/// [`Builder::computed_value`](super::Builder::computed_value) those that take a program.
///
/// One that makes no sense is reported for the variable that gets it.
#[derive(Clone, Debug)]
pub struct Location(pub(crate) Result<model::Location, Cow<'static, str>>);

impl Location {
    /// In a register's low bytes. Name the whole register: the width follows from the variable's type.
    #[inline]
    pub fn register(register: Register) -> Self {
        Self(Ok(model::Location::Register(register)))
    }

    /// In memory, at an offset from a register's value.
    #[inline]
    pub fn memory(base: Register, offset: i64) -> Self {
        Self(Ok(model::Location::Memory(Address::Register(base, offset))))
    }

    /// In memory, at an offset from the stack pointer as it was before the call. The function's steps say where that is.
    #[inline]
    pub fn frame(offset: i64) -> Self {
        Self(Ok(model::Location::Memory(Address::Frame(offset))))
    }

    /// What a register held when the function was entered.
    pub fn entry_value(register: Register) -> Self {
        Self(Ok(model::Location::EntryValue(register)))
    }

    /// Nowhere, and known: an integer, or a float's bits.
    #[inline]
    pub fn constant(bits: u64) -> Self {
        Self(Ok(model::Location::Constant(Constant::Bits(bits))))
    }

    /// The same for a value of any size, in the order of memory.
    pub fn constant_bytes(bytes: &[u8]) -> Self {
        Self(Ok(model::Location::Constant(Constant::Bytes(bytes.into()))))
    }

    /// At an offset from the pointer that is in this location.
    #[must_use]
    pub fn behind_pointer(self, offset: i64) -> Self {
        Self(
            self.0.and_then(|pointer| {
                pointer.behind_pointer(offset).ok_or("its pointer is in no register or memory".into())
            }),
        )
    }

    /// The same address, in a GPU's memory of one kind.
    #[must_use]
    pub fn in_space(self, space: AddressSpace) -> Self {
        Self(self.0.and_then(|location| match location {
            model::Location::Memory(address) => Ok(model::Location::InSpace(space, address)),
            _ => Err("only a place in memory has an address space".into()),
        }))
    }

    /// In parts, each with the bytes of the value that it holds, in rising order. What no part covers is not known.
    pub fn pieces(pieces: impl IntoIterator<Item = (std::ops::Range<u32>, Location)>) -> Self {
        let mut end = 0;
        let piece = |(bytes, Location(location)): (std::ops::Range<u32>, Location)| match location? {
            model::Location::Pieces(_) => Err("a piece is itself in pieces".into()),
            _ if bytes.is_empty() || bytes.start < std::mem::replace(&mut end, bytes.end) => {
                Err("a piece is empty, or starts inside the one before it".into())
            }
            location => Ok(Piece { offset: bytes.start, size: bytes.end - bytes.start, location }),
        };
        Self(pieces.into_iter().map(piece).collect::<Result<_, _>>().map(model::Location::Pieces))
    }
}
