//! Primitive types: CodeView's built-in ones, and stand-ins for those that WinDbg cannot show.

use super::type_records::{FieldList, Index, Tag, TypeRecords};
use crate::codeview::constants::*;
use crate::codeview::record::PutField;
use crate::model::{Encoding, Primitive, TypeId};
use crate::support::bytes::Put;

/// The indexes of built-in types.
pub mod simple {
    pub const NONE: u32 = 0;
    pub const VOID: u32 = 0x03;
    pub const UNTRANSLATED: u32 = 0x07;
    pub const HRESULT: u32 = 0x08;
    pub const LONG: u32 = 0x12;
    pub const I64: u32 = 0x13;
    pub const U16: u32 = 0x21;
    pub const UNSIGNED_LONG: u32 = 0x22;
    pub const U64: u32 = 0x23;
    pub const BOOL: u32 = 0x30;
    pub const FLOAT: u32 = 0x40;
    pub const DOUBLE: u32 = 0x41;
    pub const FLOAT80: u32 = 0x42;
    pub const CHAR: u32 = 0x70;
    pub const WIDE_CHAR: u32 = 0x71;
    pub const INT: u32 = 0x74;

    pub fn array_index(pointer_size: u8) -> u32 {
        if pointer_size == 8 { U64 } else { UNSIGNED_LONG }
    }

    pub fn integer(size: u32, signed: bool) -> Option<u32> {
        let (with_sign, without) = match size {
            1 => (0x10, 0x20),
            2 => (0x11, U16),
            4 => (INT, 0x75),
            8 => (I64, U64),
            _ => return None,
        };
        Some(if signed { with_sign } else { without })
    }
}

const PUBLIC: u16 = 3;

struct StandIns<'a> {
    id: TypeId,
    records: &'a mut TypeRecords,
    first: u32,
}

/// A stand-in goes into `records`, whose first has the index `first`. The built-in natvis shows its value.
pub fn index_of(id: TypeId, primitive: &Primitive, records: &mut TypeRecords, first: u32) -> Option<u32> {
    let mut stand_ins = StandIns { id, records, first };
    let size = primitive.size;
    Some(match (primitive.encoding, size, &*primitive.name) {
        (_, 2, "wchar_t") => simple::WIDE_CHAR,
        // CodeView's `char` has a sign. Fortran's and Ada's characters are text and no numbers.
        (Encoding::Signed | Encoding::SignedCharacter, 1, "char") | (_, 1, "character") => simple::CHAR,
        (Encoding::Signed, 4, "long") => simple::LONG,
        (Encoding::Unsigned, 4, "unsigned long") => simple::UNSIGNED_LONG,
        (Encoding::Boolean, 1, _) => simple::BOOL,
        (Encoding::Boolean, ..) => {
            stand_ins.enumeration(&format!("bool{}", 8 * u64::from(size)), size, &["false", "true"])?
        }
        (Encoding::Unicode, ..) => stand_ins.enumeration(&format!("char{}_t", 8 * u64::from(size)), size, &[])?,
        (Encoding::Signed, 16, _) => {
            stand_ins.structure("__int128_t", size, &[("low", simple::U64, 0), ("high", simple::I64, 8)])
        }
        (Encoding::Unsigned, 16, _) => {
            stand_ins.structure("__uint128_t", size, &[("low", simple::U64, 0), ("high", simple::U64, 8)])
        }
        (Encoding::Signed | Encoding::SignedCharacter, ..) => simple::integer(size, true)?,
        (Encoding::Unsigned | Encoding::UnsignedCharacter, ..) => simple::integer(size, false)?,
        (Encoding::Float | Encoding::ExtendedFloat, ..) => {
            stand_ins.float(primitive.encoding == Encoding::ExtendedFloat, size)?
        }
        (Encoding::Complex | Encoding::ExtendedComplex, ..) => {
            let part = stand_ins.float(primitive.encoding == Encoding::ExtendedComplex, size / 2)?;
            let name = match part {
                simple::FLOAT => "__complex_float",
                simple::DOUBLE => "__complex_double",
                _ => "__complex_wide",
            };
            stand_ins.structure(name, size, &[("re", part, 0), ("im", part, size / 2)])
        }
    })
}

/// A debugger would show a bare array of characters up to the next zero byte.
pub fn counted_string(id: TypeId, size: u32, characters: u32, records: &mut TypeRecords, first: u32) -> u32 {
    StandIns { id, records, first }.structure(&format!("__string<{size}>"), size, &[("characters", characters, 0)])
}

impl StandIns<'_> {
    fn float(&mut self, is_extended: bool, size: u32) -> Option<u32> {
        // The built-in 80-bit float has no padding, so an array of it would have the wrong stride.
        let extended =
            [("value", simple::FLOAT80, 0), ("mantissa", simple::U64, 0), ("sign_and_exponent", simple::U16, 8)];
        Some(match size {
            _ if is_extended => self.structure("__float80", size, &extended),
            4 => simple::FLOAT,
            8 => simple::DOUBLE,
            16 => self.structure("__float128", size, &[("low", simple::U64, 0), ("high", simple::U64, 8)]),
            _ => return None,
        })
    }

    fn structure(&mut self, name: &str, size: u32, members: &[(&str, u32, u32)]) -> u32 {
        let mut list = FieldList::default();
        for &(name, ty, offset) in members {
            list.add_member(name, Index::Global(ty), offset.into());
        }
        self.define(LF_STRUCTURE, name, size, list)
    }

    fn enumeration(&mut self, name: &str, size: u32, values: &[&str]) -> Option<u32> {
        let mut list = FieldList::default();
        for (value, name) in (0..).zip(values) {
            list.add(LF_ENUMERATE, |out| out.u16(PUBLIC).number(value).name(name));
        }
        Some(self.define(LF_ENUM, name, simple::integer(size, false)?, list))
    }

    fn define(&mut self, kind: u16, name: &str, extent: u32, mut list: FieldList) -> u32 {
        let tag = Tag::of_stand_in(kind, name, self.id);
        self.first + self.records.add_tag(&tag, extent.into(), Some(&mut list)).0
    }
}
