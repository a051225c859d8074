//! Cuts a section into units, and finds the next one behind a damaged header.

use gimli::constants::*;

use super::abbrev::Encoding;
use super::cursor::{Cursor, Damage, Result};
use crate::support::bytes::u16_at;

#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub section: &'static str,
    /// The section, up to the unit's end.
    pub data: &'a [u8],
    pub start: u32,
    pub root: u32,
    pub encoding: Encoding,
    pub abbrev_offset: u64,
    /// Pairs a skeleton with its split unit.
    pub id: Option<u64>,
    /// A type unit's signature, and the offset of its type.
    pub ty: Option<(u64, u64)>,
}

impl<'a> Header<'a> {
    fn parse(section: &'static str, data: &'a [u8], start: usize, mut cursor: Cursor, offset_size: u8) -> Result<Self> {
        let version = cursor.sized(2)?;
        let (kind, address_size, abbrev_offset) = match version {
            5 => (DwUt(cursor.u8()?), cursor.u8()?, cursor.sized(offset_size)?),
            2..=4 => {
                let abbrev_offset = cursor.sized(offset_size)?;
                (if section == TYPES { DW_UT_type } else { DW_UT_compile }, cursor.u8()?, abbrev_offset)
            }
            _ => return Err(Damage::new(section, start as u64, format_args!("DWARF version {version} is unknown"))),
        };
        if !matches!(address_size, 4 | 8) {
            return Err(Damage::new(section, start as u64, format_args!("addresses have {address_size} bytes")));
        }
        let (id, ty) = match kind {
            DW_UT_skeleton | DW_UT_split_compile => (Some(cursor.sized(8)?), None),
            DW_UT_type | DW_UT_split_type => (None, Some((cursor.sized(8)?, cursor.sized(offset_size)?))),
            _ => (None, None),
        };
        let encoding = Encoding { version: version as u8, address_size, offset_size };
        let data = &data[..cursor.offset + cursor.rest().len()];
        Ok(Self { section, data, start: start as u32, root: cursor.offset as u32, encoding, abbrev_offset, id, ty })
    }
}

pub const INFO: &str = ".debug_info";
pub const TYPES: &str = ".debug_types";

/// Adds the headers of a section's units to `headers`.
pub fn read<'a>(section: &'static str, data: &'a [u8], headers: &mut Vec<Header<'a>>, damages: &mut Vec<Damage>) {
    let content_end = data.len() - trailing_zeros(data);
    let mut start = 0;
    let mut previous = None;
    while start < content_end {
        start = after_padding(data, start);
        let zeros = data[start..].iter().take_while(|&&byte| byte == 0).count();
        if zeros > MAX_PADDING {
            damages.push(zeroed(section, start, zeros));
            // A unit's length may start with zeros too.
            let after = start + zeros - 3;
            start = (after..content_end).find(|&at| starts_unit(data, at, content_end)).unwrap_or(content_end);
            continue;
        }
        let mut cursor = Cursor::new(section, data, start as u64);
        let header = match cursor.unit() {
            // Linkers pad between the parts of a section.
            Ok((unit, _)) if unit.is_at_end() => {
                start = cursor.offset;
                continue;
            }
            Ok((unit, size)) => Header::parse(section, data, start, unit, size),
            Err(_) => Err(Damage::new(section, start as u64, "a unit is longer than its section")),
        };
        match header {
            Ok(header) => {
                headers.push(header);
                previous = Some(std::mem::replace(&mut start, cursor.offset));
            }
            Err(damage) => {
                // The fault may be in the length of the unit before.
                let from = previous.take().unwrap_or(start);
                let next =
                    (from + 1..content_end).find(|&at| starts_unit(data, at, content_end)).unwrap_or(content_end);
                damages.push(match (next < start).then(|| headers.pop()) {
                    Some(_) => Damage::new(section, from as u64, "a unit's length reaches into the next"),
                    None => damage,
                });
                start = next;
            }
        }
    }
    if data.len().saturating_sub(start) > MAX_PADDING {
        damages.push(zeroed(section, start, data.len() - start));
    }
}

/// Producers and linkers align units with fewer zeros than this. More stand where data was lost.
pub const MAX_PADDING: usize = 16;

pub fn trailing_zeros(data: &[u8]) -> usize {
    data.iter().rev().take_while(|&&byte| byte == 0).count()
}

pub fn zeroed(section: &str, offset: usize, count: usize) -> Damage {
    Damage::new(section, offset as u64, format_args!("{count} bytes are zero where data should be"))
}

/// Chance gives one likely header, and hardly two in a row.
fn starts_unit(data: &[u8], start: usize, content_end: usize) -> bool {
    let end_of = |start: usize| {
        let mut cursor = Cursor::new(INFO, data, start as u64);
        // Spares making an error at nearly every byte.
        let version = start + if data.get(start..)?.starts_with(&[0xff; 4]) { 12 } else { 4 };
        u16_at(data, version).filter(|version| (2..=5).contains(version))?;
        let (unit, size) = cursor.unit().ok()?;
        Header::parse(INFO, data, start, unit, size).ok().map(|_| cursor.offset)
    };
    end_of(start).is_some_and(|end| end >= content_end || end_of(after_padding(data, end)).is_some())
}

/// GNU ld aligns each type unit to four bytes. The zeros could also start a length, so the version decides.
fn after_padding(data: &[u8], offset: usize) -> usize {
    let aligned = offset.next_multiple_of(4);
    let is_padding = data.get(offset..aligned).is_some_and(|gap| gap.iter().all(|&byte| byte == 0));
    if is_padding && !matches!(u16_at(data, offset + 4), Some(2..=5)) { aligned } else { offset }
}
