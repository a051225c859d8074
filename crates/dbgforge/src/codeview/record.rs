//! The framing that all records share.

use crate::codeview::constants::*;
use crate::model::{CallingConvention, Constant};
use crate::support::bytes::{Put, set_u16, u16_at};
use crate::support::fields::Fields;
use crate::support::fingerprint::Fingerprint;

/// Readers refuse a longer record.
pub const MAX_LENGTH: usize = 0xff00;
/// Leaves room in a record for the fixed fields and a unique name.
pub const MAX_NAME_LENGTH: usize = 0xfe00;
/// Readers take a longer def-range as damaged.
pub const MAX_RANGE_LENGTH: u64 = 0xf000;
/// Lower indexes stand for built-in types.
pub const FIRST_INDEX: u32 = 0x1000;
/// Starts a module's symbols, and an object's sections.
pub const SIGNATURE: u32 = 4;
/// Starts the producer's name in the linker's module of our PDBs. The version follows.
/// The member through which our natvis shows a type.
pub const VIEW_MEMBER: &str = "__view";
/// The template of our structures that hold a variable at an offset, which a reference cannot say.
pub const MEMBER_WRAPPER: &str = "__member";
/// The template of our structures that reach from a string's pointer to its length.
pub const STRING_WRAPPER: &str = "__text";
pub const OWN_PRODUCER: &str = "dbgforge ";
/// Names the structure, never defined, that stands in a signature for a type which CodeView cannot express.
pub const UNKNOWN_TYPE_NAME: &str = "__unknown_type";
/// Starts the unique names that we give to types.
pub const OWN_UNIQUE_PREFIX: &str = ".?AU_";

/// The values of `CV_call_e`.
pub const CALLING_CONVENTIONS: [(CallingConvention, u8); 5] = [
    (CallingConvention::C, 0x00),
    (CallingConvention::Fastcall, 0x04),
    (CallingConvention::Stdcall, 0x07),
    (CallingConvention::Thiscall, 0x0b),
    (CallingConvention::Vectorcall, 0x18),
];

/// Properties of a class, union or enum.
pub mod property {
    pub const FORWARD_REFERENCE: u16 = 0x80;
    /// Readers then seek the definition by its unique name.
    pub const SCOPED: u16 = 0x100;
    pub const HAS_UNIQUE_NAME: u16 = 0x200;
}

/// Appends a symbol, and returns its offset.
#[inline]
pub fn put_symbol(out: &mut Vec<u8>, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> usize {
    let start = out.len();
    fields(out.u32(u32::from(kind) << 16)).align(4);
    patch_length(out, start)
}

/// Appends a type record, and returns its offset.
#[inline]
pub fn put_type(out: &mut Vec<u8>, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> usize {
    let start = out.len();
    pad_leaf(fields(out.u32(u32::from(kind) << 16)));
    patch_length(out, start)
}

#[inline]
fn patch_length(out: &mut [u8], start: usize) -> usize {
    assert!(out.len() - start <= MAX_LENGTH);
    let length = (out.len() - start - 2) as u16;
    set_u16(out, start, length);
    start
}

/// Each byte of a leaf's padding says how many are left.
#[inline]
pub fn pad_leaf(out: &mut Vec<u8>) {
    let length = out.len().next_multiple_of(4);
    out.u32(0xf1f2f3 >> (8 * ((out.len() + 3) % 4))).truncate(length);
}

pub trait PutField: Put {
    /// A name, cut to fit a record.
    #[inline]
    fn name(&mut self, name: &str) -> &mut Self {
        self.c_string(if name.len() <= MAX_NAME_LENGTH {
            name
        } else {
            &name[..name.floor_char_boundary(MAX_NAME_LENGTH)]
        })
    }

    /// A number of up to 64 bits, in a leaf that holds it.
    #[inline]
    fn number(&mut self, value: i128) -> &mut Self {
        let (leaf, size) = match value {
            0..0x8000 => return self.u16(value as u16),
            0x8000..0x1_0000 => (0x8002, 2),
            -0x8000_0000..0 => (0x8003, 4),
            0x1_0000..0x1_0000_0000 => (0x8004, 4),
            ..-0x8000_0000 => (0x8009, 8),
            _ => (0x800a, 8),
        };
        self.u16(leaf).bytes(&value.to_le_bytes()[..size])
    }
}

impl PutField for Vec<u8> {}

impl Fields<'_> {
    /// The bits of a numeric leaf, their size, and whether they are a signed integer.
    fn numeric_leaf(&mut self) -> Option<(u128, usize, bool)> {
        let (size, is_signed) = match self.u16()? {
            small @ ..0x8000 => return Some((small.into(), 2, false)),
            0x8000 => (1, true),
            0x8001 => (2, true),
            0x8002 => (2, false),
            0x8003 => (4, true),
            0x8004 | 0x8005 => (4, false),
            0x8009 => (8, true),
            0x8006 | 0x800a => (8, false),
            0x8007 => (10, false),
            0x8017 => (16, true),
            0x8008 | 0x8018 => (16, false),
            _ => return None,
        };
        Some((self.bytes(size)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)), size, is_signed))
    }

    /// A numeric leaf. Of a real number it gives the bits.
    pub fn number(&mut self) -> Option<i128> {
        let (bits, size, is_signed) = self.numeric_leaf()?;
        let spare = if is_signed { 128 - 8 * size } else { 0 };
        Some((bits << spare) as i128 >> spare)
    }

    pub fn constant(&mut self) -> Option<Constant> {
        let number = self.number()?;
        let fits = i64::try_from(number).is_ok() || u64::try_from(number).is_ok();
        Some(if fits { Constant::Bits(number as u64) } else { Constant::Bytes(number.to_le_bytes().into()) })
    }
}

/// One whole record.
#[derive(Clone, Copy)]
pub struct Record<'a>(pub &'a [u8]);

pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || bytes.split_off(..usize::from(u16_at(bytes, 0)?) + 2).map(Record))
}

impl<'a> Record<'a> {
    pub fn kind(self) -> u16 {
        u16_at(self.0, 2).unwrap_or(0)
    }

    /// What follows the kind.
    pub fn fields(self) -> Fields<'a> {
        Fields(self.0.get(4..).unwrap_or_default())
    }

    pub fn is_procedure(self) -> bool {
        matches!(self.kind(), S_LPROC32 | S_GPROC32 | S_LPROC32_ID | S_GPROC32_ID)
    }

    pub fn is_constant(self) -> bool {
        matches!(self.kind(), S_CONSTANT | S_CONSTANT_ST)
    }

    /// Whether it is a symbol that a later one ends.
    pub fn opens_scope(self) -> bool {
        self.is_procedure()
            || matches!(self.kind(), S_THUNK32 | S_BLOCK32 | S_WITH32 | S_SEPCODE | S_INLINESITE | S_INLINESITE2)
            || matches!(self.kind(), S_GMANPROC | S_LMANPROC)
    }

    /// The name of a symbol of a kind that the globals or publics list.
    pub fn indexed_name(self) -> Option<&'a [u8]> {
        let mut fields = self.fields();
        match self.kind() {
            S_UDT => fields.skip(4)?.c_string(),
            S_CONSTANT => fields.skip(4)?.number().and_then(|_| fields.c_string()),
            S_CONSTANT_ST => {
                let length = fields.skip(4)?.number().and_then(|_| fields.u8())?;
                fields.bytes(length.into())
            }
            S_LDATA32..=S_PUB32 | S_LTHREAD32 | S_GTHREAD32 | S_PROCREF..=S_LPROCREF => fields.skip(10)?.c_string(),
            _ => None,
        }
    }

    pub fn symbol_name(self) -> &'a [u8] {
        self.indexed_name().unwrap_or_default()
    }

    /// The name under which readers seek the class, union or enum that a type record defines.
    pub fn defined_name(self) -> Option<&'a [u8]> {
        let tag = TagRecord::parse(self).filter(|tag| !tag.is_forward())?;
        let has_unique_name = tag.properties & property::HAS_UNIQUE_NAME != 0;
        let is_unnamed = |mark: &[u8]| matches!(tag.name.strip_suffix(mark), Some([] | [.., b':', b':']));
        match tag.properties & property::SCOPED {
            _ if has_unique_name && (is_unnamed(b"<unnamed-tag>") || is_unnamed(b"__unnamed")) => None,
            0 => Some(tag.name),
            _ => has_unique_name.then_some(tag.unique_name),
        }
    }
}

/// The record of a class, union or enum.
#[derive(Clone, Copy)]
pub struct TagRecord<'a> {
    properties: u16,
    /// The index of the list.
    pub members: u32,
    /// An enum has no size, and this type instead.
    pub underlying: Option<u32>,
    pub size: u64,
    pub name: &'a [u8],
    pub unique_name: &'a [u8],
}

impl<'a> TagRecord<'a> {
    #[inline]
    pub fn parse(record: Record<'a>) -> Option<Self> {
        if !matches!(record.kind(), LF_CLASS..=LF_ENUM | LF_INTERFACE | LF_CLASS2..=LF_INTERFACE2) {
            return None;
        }
        let mut fields = record.fields();
        // The newer kinds have 32 bits of properties, and count their members later.
        let properties = if record.kind() >= LF_CLASS2 { fields.u32()? as u16 } else { fields.skip(2)?.u16()? };
        let first = fields.u32()?;
        let (members, underlying, size) = match record.kind() {
            LF_CLASS | LF_STRUCTURE | LF_INTERFACE => (first, None, fields.skip(8)?.number()?),
            LF_UNION => (first, None, fields.number()?),
            LF_CLASS2 | LF_STRUCTURE2 | LF_INTERFACE2 => {
                let _count = fields.skip(8)?.number()?;
                (first, None, fields.number()?)
            }
            LF_UNION2 => {
                let _count = fields.number()?;
                (first, None, fields.number()?)
            }
            LF_ENUM => (fields.u32()?, Some(first), 0),
            _ => return None,
        };
        let name = fields.c_string()?;
        let unique_name = if properties & property::HAS_UNIQUE_NAME == 0 { &[] } else { fields.c_string()? };
        Some(Self { properties, members, underlying, size: size as u64, name, unique_name })
    }

    /// Whether it only serves our natvis or dynamic types.
    pub fn is_our_addition(&self) -> bool {
        let digits =
            self.unique_name.strip_prefix(OWN_UNIQUE_PREFIX.as_bytes()).and_then(|rest| rest.strip_suffix(b"@@"));
        let number = digits
            .filter(|digits| digits.len() > 8)
            .and_then(|digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        number.is_some_and(|number| number == number_of_addition(self.name))
    }

    pub fn is_forward(&self) -> bool {
        self.properties & property::FORWARD_REFERENCE != 0
    }

    /// What a forward reference and its definition have in common.
    pub fn key(&self) -> &'a [u8] {
        if self.unique_name.is_empty() { self.name } else { self.unique_name }
    }
}

/// The number in the unique name of a structure that only our PDB has, by which a reader knows it.
pub fn number_of_addition(name: &[u8]) -> u64 {
    // In an object, every named type has the plain hash of its name.
    Fingerprint::of(name).with_bytes(b"addition").table_hash()
}

/// Each whole record, with its offset.
pub fn placed_records(bytes: &[u8], first: usize) -> impl Iterator<Item = (usize, Record<'_>)> {
    let whole = records(bytes).take_while(|record| record.0.len() >= 4);
    whole.scan(first, |offset, record| Some((std::mem::replace(offset, *offset + record.0.len()), record)))
}
