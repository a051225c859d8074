//! The framing that all records share, and the kinds of record.

use crate::model::{CallingConvention, Constant};
use crate::support::bytes::{Put, set_u16, u16_at};
use crate::support::fields::Fields;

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
pub const OWN_PRODUCER: &str = "dbgforge ";
/// Names the structure, never defined, that stands in a signature for a type which CodeView cannot express.
pub const UNKNOWN_TYPE_NAME: &str = "__unknown_type";
/// Starts the unique names that we give to types.
pub const OWN_UNIQUE_PREFIX: &str = ".?AU_";

pub mod subsection {
    pub const SYMBOLS: u32 = 0xf1;
    pub const LINES: u32 = 0xf2;
    pub const STRINGS: u32 = 0xf3;
    pub const FILE_CHECKSUMS: u32 = 0xf4;
    pub const FRAME_DATA: u32 = 0xf5;
    pub const INLINEE_LINES: u32 = 0xf6;
}

pub mod leaf {
    pub const VIRTUAL_TABLE_SHAPE: u16 = 0x000a;
    pub const MODIFIER: u16 = 0x1001;
    pub const POINTER: u16 = 0x1002;
    pub const PROCEDURE: u16 = 0x1008;
    pub const MEMBER_FUNCTION: u16 = 0x1009;
    pub const ARGUMENT_LIST: u16 = 0x1201;
    pub const FIELD_LIST: u16 = 0x1203;
    pub const BIT_FIELD: u16 = 0x1205;
    pub const METHOD_LIST: u16 = 0x1206;
    pub const BASE_CLASS: u16 = 0x1400;
    pub const VIRTUAL_BASE: u16 = 0x1401;
    pub const INDIRECT_VIRTUAL_BASE: u16 = 0x1402;
    pub const INDEX: u16 = 0x1404;
    pub const VIRTUAL_TABLE_POINTER: u16 = 0x1409;
    pub const ENUMERATOR: u16 = 0x1502;
    pub const ARRAY: u16 = 0x1503;
    pub const CLASS: u16 = 0x1504;
    pub const STRUCTURE: u16 = 0x1505;
    pub const UNION: u16 = 0x1506;
    pub const ENUM: u16 = 0x1507;
    pub const PRECOMPILED: u16 = 0x1509;
    pub const MEMBER: u16 = 0x150d;
    pub const STATIC_MEMBER: u16 = 0x150e;
    pub const OVERLOADED_METHOD: u16 = 0x150f;
    pub const NESTED_TYPE: u16 = 0x1510;
    pub const METHOD: u16 = 0x1511;
    pub const TYPE_SERVER: u16 = 0x1515;
    pub const INTERFACE: u16 = 0x1519;
    pub const FUNCTION_ID: u16 = 0x1601;
    pub const METHOD_ID: u16 = 0x1602;
    pub const STRING_ID: u16 = 0x1605;
    pub const TYPE_LINE: u16 = 0x1606;
    pub const TYPE_LINE_IN_MODULE: u16 = 0x1607;
}

pub mod symbol {
    pub const END: u16 = 0x0006;
    /// As `CONSTANT`, with a length before its name.
    pub const S_CONSTANT_ST: u16 = 0x1002;
    pub const FRAME: u16 = 0x1012;
    pub const OBJECT_NAME: u16 = 0x1101;
    pub const THUNK: u16 = 0x1102;
    pub const BLOCK: u16 = 0x1103;
    pub const WITH: u16 = 0x1104;
    pub const REGISTER: u16 = 0x1106;
    pub const CONSTANT: u16 = 0x1107;
    pub const TYPE_NAME: u16 = 0x1108;
    pub const OFFSET_FROM_FRAME_POINTER: u16 = 0x110b;
    pub const LOCAL_DATA: u16 = 0x110c;
    pub const GLOBAL_DATA: u16 = 0x110d;
    pub const PUBLIC: u16 = 0x110e;
    pub const LOCAL_PROCEDURE: u16 = 0x110f;
    pub const GLOBAL_PROCEDURE: u16 = 0x1110;
    pub const OFFSET_FROM_REGISTER: u16 = 0x1111;
    pub const LOCAL_THREAD_DATA: u16 = 0x1112;
    pub const GLOBAL_THREAD_DATA: u16 = 0x1113;
    pub const PROCEDURE_REFERENCE: u16 = 0x1125;
    pub const LOCAL_PROCEDURE_REFERENCE: u16 = 0x1127;
    pub const GLOBAL_MANAGED_PROCEDURE: u16 = 0x112a;
    pub const LOCAL_MANAGED_PROCEDURE: u16 = 0x112b;
    pub const SEPARATED_CODE: u16 = 0x1132;
    pub const COMPILER: u16 = 0x113c;
    pub const LOCAL: u16 = 0x113e;
    pub const IN_REGISTER: u16 = 0x1141;
    pub const FRAME_RELATIVE: u16 = 0x1142;
    pub const PIECE_IN_REGISTER: u16 = 0x1143;
    pub const FRAME_RELATIVE_THROUGHOUT: u16 = 0x1144;
    pub const REGISTER_RELATIVE: u16 = 0x1145;
    pub const LOCAL_PROCEDURE_WITH_ID: u16 = 0x1146;
    pub const GLOBAL_PROCEDURE_WITH_ID: u16 = 0x1147;
    pub const BUILD_INFORMATION: u16 = 0x114c;
    pub const INLINE_SITE: u16 = 0x114d;
    pub const INLINE_SITE_END: u16 = 0x114e;
    pub const PROCEDURE_END: u16 = 0x114f;
    pub const COUNTED_INLINE_SITE: u16 = 0x115d;
    pub const REGISTER_RELATIVE_INDIRECT: u16 = 0x1177;

    /// The object's name, the linker's environment, sections and exports, and lists that repeat the inline sites.
    pub const OF_NO_USE_TO_DEBUGGING: [u16; 6] = [OBJECT_NAME, 0x1136, 0x1137, 0x1138, 0x113d, 0x1168];
}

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
    seal(out, start)
}

/// Appends a type record, and returns its offset.
#[inline]
pub fn put_type(out: &mut Vec<u8>, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> usize {
    let start = out.len();
    pad_leaf(fields(out.u32(u32::from(kind) << 16)));
    seal(out, start)
}

#[inline]
fn seal(out: &mut [u8], start: usize) -> usize {
    debug_assert!(out.len() - start <= MAX_LENGTH);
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
        use symbol::*;
        matches!(self.kind(), LOCAL_PROCEDURE | GLOBAL_PROCEDURE | LOCAL_PROCEDURE_WITH_ID | GLOBAL_PROCEDURE_WITH_ID)
    }

    pub fn is_constant(self) -> bool {
        matches!(self.kind(), symbol::CONSTANT | symbol::S_CONSTANT_ST)
    }

    /// Whether it is a symbol that a later one ends.
    pub fn opens_scope(self) -> bool {
        use symbol::*;
        self.is_procedure()
            || matches!(self.kind(), THUNK | BLOCK | WITH | SEPARATED_CODE | INLINE_SITE | COUNTED_INLINE_SITE)
            || matches!(self.kind(), GLOBAL_MANAGED_PROCEDURE | LOCAL_MANAGED_PROCEDURE)
    }

    /// The name of a symbol of a kind that the globals or publics list.
    pub fn indexed_name(self) -> Option<&'a [u8]> {
        use symbol::*;
        let mut fields = self.fields();
        match self.kind() {
            TYPE_NAME => fields.skip(4)?.c_string(),
            CONSTANT => fields.skip(4)?.number().and_then(|_| fields.c_string()),
            S_CONSTANT_ST => {
                let length = fields.skip(4)?.number().and_then(|_| fields.u8())?;
                fields.bytes(length.into())
            }
            LOCAL_DATA..=PUBLIC
            | LOCAL_THREAD_DATA
            | GLOBAL_THREAD_DATA
            | PROCEDURE_REFERENCE..=LOCAL_PROCEDURE_REFERENCE => fields.skip(10)?.c_string(),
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
        if !matches!(record.kind(), leaf::CLASS..=leaf::ENUM | leaf::INTERFACE) {
            return None;
        }
        let mut fields = record.fields();
        let (properties, first) = (fields.skip(2)?.u16()?, fields.u32()?);
        let (members, underlying, size) = match record.kind() {
            leaf::CLASS | leaf::STRUCTURE | leaf::INTERFACE => (first, None, fields.skip(8)?.number()?),
            leaf::UNION => (first, None, fields.number()?),
            leaf::ENUM => (fields.u32()?, Some(first), 0),
            _ => return None,
        };
        let name = fields.c_string()?;
        let unique_name = if properties & property::HAS_UNIQUE_NAME == 0 { &[] } else { fields.c_string()? };
        Some(Self { properties, members, underlying, size: size as u64, name, unique_name })
    }

    pub fn is_forward(&self) -> bool {
        self.properties & property::FORWARD_REFERENCE != 0
    }

    /// What a forward reference and its definition have in common.
    pub fn key(&self) -> &'a [u8] {
        if self.unique_name.is_empty() { self.name } else { self.unique_name }
    }
}
