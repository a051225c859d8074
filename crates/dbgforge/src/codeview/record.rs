//! The framing that all records share, and the kinds of record.

use crate::support::bytes::{Put, set_u16, u16_at, until_zero};

/// Readers refuse a longer record.
pub const MAX_LENGTH: usize = 0xff00;
/// Leaves room in a record for the fixed fields and a unique name.
pub const MAX_NAME_LENGTH: usize = 0xfe00;

pub mod leaf {
    pub const MODIFIER: u16 = 0x1001;
    pub const POINTER: u16 = 0x1002;
    pub const PROCEDURE: u16 = 0x1008;
    pub const MEMBER_FUNCTION: u16 = 0x1009;
    pub const ARGUMENT_LIST: u16 = 0x1201;
    pub const FIELD_LIST: u16 = 0x1203;
    pub const BIT_FIELD: u16 = 0x1205;
    pub const METHOD_LIST: u16 = 0x1206;
    pub const BASE_CLASS: u16 = 0x1400;
    pub const INDEX: u16 = 0x1404;
    pub const ENUMERATOR: u16 = 0x1502;
    pub const ARRAY: u16 = 0x1503;
    pub const CLASS: u16 = 0x1504;
    pub const STRUCTURE: u16 = 0x1505;
    pub const UNION: u16 = 0x1506;
    pub const ENUM: u16 = 0x1507;
    pub const MEMBER: u16 = 0x150d;
    pub const STATIC_MEMBER: u16 = 0x150e;
    pub const OVERLOADED_METHOD: u16 = 0x150f;
    pub const NESTED_TYPE: u16 = 0x1510;
    pub const METHOD: u16 = 0x1511;
    pub const FUNCTION_ID: u16 = 0x1601;
    pub const METHOD_ID: u16 = 0x1602;
}

pub mod symbol {
    pub const END: u16 = 0x0006;
    pub const FRAME: u16 = 0x1012;
    pub const OBJECT_NAME: u16 = 0x1101;
    pub const BLOCK: u16 = 0x1103;
    pub const CONSTANT: u16 = 0x1107;
    pub const TYPE_NAME: u16 = 0x1108;
    pub const LOCAL_DATA: u16 = 0x110c;
    pub const GLOBAL_DATA: u16 = 0x110d;
    pub const PUBLIC: u16 = 0x110e;
    pub const LOCAL_PROCEDURE: u16 = 0x110f;
    pub const GLOBAL_PROCEDURE: u16 = 0x1110;
    pub const LOCAL_THREAD_DATA: u16 = 0x1112;
    pub const GLOBAL_THREAD_DATA: u16 = 0x1113;
    pub const PROCEDURE_REFERENCE: u16 = 0x1125;
    pub const LOCAL_PROCEDURE_REFERENCE: u16 = 0x1127;
    pub const COMPILER: u16 = 0x113c;
    pub const LOCAL: u16 = 0x113e;
    pub const IN_REGISTER: u16 = 0x1141;
    pub const PIECE_IN_REGISTER: u16 = 0x1143;
    pub const REGISTER_RELATIVE: u16 = 0x1145;
    pub const INLINE_SITE: u16 = 0x114d;
    pub const INLINE_SITE_END: u16 = 0x114e;
}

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
    fields(out.u16(0).u16(kind)).align(4);
    seal(out, start)
}

/// Appends a type record, and returns its offset.
#[inline]
pub fn put_type(out: &mut Vec<u8>, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> usize {
    let start = out.len();
    pad_leaf(fields(out.u16(0).u16(kind)));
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
    out.bytes(&[0xf3, 0xf2, 0xf1][(out.len() + 3) % 4..]);
}

pub trait PutField: Put {
    /// A name, cut to fit a record.
    #[inline]
    fn name(&mut self, name: &str) -> &mut Self {
        self.c_string(&name[..name.floor_char_boundary(MAX_NAME_LENGTH)])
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

/// The length of the numeric leaf that `bytes` start with.
fn number_length(bytes: &[u8]) -> usize {
    match u16_at(bytes, 0).unwrap_or(0) {
        ..0x8000 => 2,
        0x8002 => 4,
        0x8003 | 0x8004 => 6,
        _ => 10,
    }
}

/// One whole record of ours.
#[derive(Clone, Copy)]
pub struct Record<'a>(pub &'a [u8]);

pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || bytes.split_off(..usize::from(u16_at(bytes, 0)?) + 2).map(Record))
}

impl<'a> Record<'a> {
    pub fn kind(self) -> u16 {
        u16_at(self.0, 2).unwrap_or(0)
    }

    /// The name of a symbol of a kind that the globals or publics list.
    pub fn symbol_name(self) -> &'a [u8] {
        let start = match self.kind() {
            symbol::TYPE_NAME => 8,
            symbol::CONSTANT => 8 + number_length(&self.0[8..]),
            _ => 14,
        };
        until_zero(&self.0[start..])
    }

    /// The name under which readers seek the class, union or enum that a type record defines.
    pub fn defined_name(self) -> Option<&'a [u8]> {
        let start = match self.kind() {
            leaf::CLASS | leaf::STRUCTURE => 20 + number_length(&self.0[20..]),
            leaf::UNION => 12 + number_length(&self.0[12..]),
            leaf::ENUM => 16,
            _ => return None,
        };
        let (properties, name) = (u16_at(self.0, 6)?, until_zero(&self.0[start..]));
        let key = if properties & property::SCOPED == 0 { name } else { until_zero(&self.0[start + name.len() + 1..]) };
        (properties & property::FORWARD_REFERENCE == 0).then_some(key)
    }
}
