//! A COFF object's tables, taken apart and put together again. One with too many sections becomes a big object.

use hashbrown::HashMap;

use crate::container::append::TOO_LARGE;
use crate::container::coff::{FILE_HEADER_SIZE, SECTION_HEADER_SIZE, SectionHeader};
use crate::container::{NewSection, SectionKind};
use crate::support::bytes::{Put, set_u32, u16_at, u32_at, until_zero};

const MAX_SMALL_SECTIONS: usize = 65_279;
const BIG_HEADER_SIZE: usize = 56;
const COMDAT: u32 = 0x1000;
pub const STATIC: u8 = 3;
pub const ASSOCIATIVE: u8 = 5;
pub const MANY_RELOCATIONS: u32 = 0x0100_0000;
const FILE: u8 = 103;
/// Those of a long name's offset, where seven decimal ones are too few.
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// A symbol or an auxiliary record, as a big object has it.
type Record = [u8; 20];

pub struct Object<'a> {
    machine: u16,
    time: u32,
    flags: u16,
    is_big: bool,
    pub headers: Vec<SectionHeader>,
    /// What the sections point into, and its offset.
    pub body: (&'a [u8], usize),
    pub symbols: Vec<Record>,
    strings: Vec<u8>,
    known_strings: HashMap<&'static str, u32>,
    /// By a section's number, the index of its own symbol.
    section_symbols: HashMap<usize, u32>,
}

/// Calls `each` on the index of every symbol, with its auxiliary records.
pub fn each_symbol(records: &mut [Record], mut each: impl FnMut(usize, &mut Record, &mut [Record])) {
    let mut rest = records;
    let mut index = 0;
    while let Some(symbol) = rest.split_off_first_mut() {
        let auxiliary = rest.split_off_mut(..usize::from(symbol[19]).min(rest.len())).unwrap_or_default();
        each(index, symbol, auxiliary);
        index += 1 + auxiliary.len();
    }
}

/// A file's name runs on through its records, whose size differs between the two forms.
fn repack_name(records: &mut [Record], from: usize, to: usize) {
    let name: Vec<u8> = records.iter().flat_map(|record| &record[..from]).copied().collect();
    records.fill([0; 20]);
    records.iter_mut().zip(name.chunks(to)).for_each(|(record, part)| record[..part.len()].copy_from_slice(part));
}

impl<'a> Object<'a> {
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let is_big = file.starts_with(&[0, 0, 0xff, 0xff]);
        let (machine, time, count, symbols, start) = match is_big {
            true => (u16_at(file, 6)?, u32_at(file, 8)?, u32_at(file, 44)? as usize, 48, BIG_HEADER_SIZE),
            false => (
                u16_at(file, 0)?,
                u32_at(file, 4)?,
                u16_at(file, 2)?.into(),
                8,
                FILE_HEADER_SIZE + usize::from(u16_at(file, 16)?),
            ),
        };
        let table = file.get(start..)?.get(..count.checked_mul(SECTION_HEADER_SIZE)?)?;
        let body_start = start + table.len();
        let size = if is_big { 20 } else { 18 };
        let symbols_start = Some(u32_at(file, symbols)? as usize).filter(|&start| start != 0).unwrap_or(file.len());
        let (records, rest) =
            file.get(symbols_start..)?.split_at_checked((u32_at(file, symbols + 4)? as usize).checked_mul(size)?)?;
        let strings = rest.get(..u32_at(rest, 0).unwrap_or(0) as usize).filter(|strings| strings.len() >= 4);
        // The old tables are left behind only if something follows them.
        let body_end = if rest.len() == strings.map_or(0, <[u8]>::len) { symbols_start } else { file.len() };
        let mut object = Self {
            machine,
            time,
            flags: if is_big { 0 } else { u16_at(file, 18)? },
            is_big,
            headers: table.chunks(SECTION_HEADER_SIZE).map(SectionHeader::parse).collect::<Option<_>>()?,
            body: (file.get(body_start..body_end)?, body_start),
            symbols: Vec::new(),
            strings: strings.unwrap_or(&[0; 4]).to_vec(),
            known_strings: HashMap::new(),
            section_symbols: HashMap::new(),
        };
        let mut auxiliary = 0u8;
        for record in records.chunks(size) {
            let mut wide = [0; 20];
            wide[..size].copy_from_slice(record);
            if auxiliary == 0 && !is_big {
                let section = u16_at(record, 12)?;
                wide.copy_within(14..18, 16);
                set_u32(
                    &mut wide,
                    12,
                    if usize::from(section) > MAX_SMALL_SECTIONS { section as i16 as u32 } else { section.into() },
                );
            }
            auxiliary = auxiliary.checked_sub(1).unwrap_or(wide[19]);
            object.symbols.push(wide);
        }
        each_symbol(&mut object.symbols, |index, symbol, _| {
            if (symbol[18], symbol[19], u32_at(symbol, 8), u16_at(symbol, 16)) == (STATIC, 1, Some(0), Some(0)) {
                object.section_symbols.entry(u32_at(symbol, 12).unwrap_or(0) as usize).or_insert(index as u32);
            }
        });
        Some(object)
    }

    pub fn name_of<'h>(&'h self, header: &'h SectionHeader) -> &'h [u8] {
        let short = until_zero(&header.short_name);
        let offset = match short {
            [b'/', b'/', digits @ ..] => {
                digits.iter().try_fold(0, |sum, digit| Some(sum << 6 | DIGITS.iter().position(|it| it == digit)?))
            }
            [b'/', digits @ ..] => str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()),
            _ => None,
        };
        offset.and_then(|offset| self.strings.get(offset..)).map_or(short, until_zero)
    }

    /// A name as a symbol has it, and as a section's header has it.
    fn names(&mut self, name: &'static str) -> [[u8; 8]; 2] {
        let padded = |bytes: &[u8]| std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        if name.len() <= 8 {
            return [padded(name.as_bytes()); 2];
        }
        let offset = *self
            .known_strings
            .entry(name)
            .or_insert_with(|| (self.strings.c_string(name).len() - name.len() - 1) as u32);
        let in_base_64 = |place: usize| {
            if place < 2 { b'/' } else { DIGITS[(u64::from(offset) >> (6 * (7 - place)) & 63) as usize] }
        };
        let in_header =
            if offset < 10_000_000 { padded(format!("/{offset}").as_bytes()) } else { std::array::from_fn(in_base_64) };
        [(u64::from(offset) << 32).to_le_bytes(), in_header]
    }

    fn add_symbol(&mut self, name: [u8; 8], section: usize, auxiliary: Option<Record>) -> u32 {
        let mut record = [0; 20];
        record[..8].copy_from_slice(&name);
        set_u32(&mut record, 12, section as u32);
        (record[18], record[19]) = (STATIC, auxiliary.is_some().into());
        self.section_symbols.insert(section, self.symbols.len() as u32);
        self.symbols.extend([record].into_iter().chain(auxiliary));
        self.section_symbols[&section]
    }

    pub fn add_undefined(&mut self, name: &str) {
        const EXTERNAL: u8 = 2;
        let mut record = [0; 20];
        set_u32(&mut record, 4, self.strings.len() as u32);
        record[18] = EXTERNAL;
        self.strings.c_string(name);
        self.symbols.push(record);
    }

    pub fn symbol_of(&mut self, section: usize) -> u32 {
        self.section_symbols.get(&section).copied().unwrap_or_else(|| self.add_symbol(*b".Lstart\0", section, None))
    }

    /// Adds the header, which still lacks its offsets, and the symbol.
    pub fn declare(&mut self, section: &NewSection, leader: Option<usize>) {
        let leader =
            leader.filter(|&leader| self.headers.get(leader - 1).is_some_and(|header| header.flags & COMDAT != 0));
        let [in_symbol, short_name] = self.names(section.name);
        let count = section.fixups.len().min(0xffff) as u16;
        let flags = SectionHeader::INITIALIZED
            | SectionHeader::READ
            | (section.alignment.ilog2() + 1) << 20
            | if section.kind == SectionKind::Debug { SectionHeader::DISCARDABLE } else { 0 }
            | if leader.is_some() { COMDAT } else { 0 }
            | if count == 0xffff { MANY_RELOCATIONS } else { 0 };
        let mut header =
            SectionHeader { short_name, file_size: section.bytes.len() as u32, flags, ..SectionHeader::default() };
        header.unused[8..10].copy_from_slice(&count.to_le_bytes());
        self.headers.push(header);
        let mut definition = Vec::new();
        let number = leader.unwrap_or(0) as u32;
        definition.u32(section.bytes.len() as u32).u16(count).u16(0).u32(0).u16(number as u16);
        definition.u8(if leader.is_some() { ASSOCIATIVE } else { 0 }).u8(0).u32(number >> 16);
        self.add_symbol(in_symbol, self.headers.len(), definition.try_into().ok());
    }

    /// Where the body starts, behind the headers that there are now.
    pub fn head_size(&self) -> usize {
        (if self.needs_big_form() { BIG_HEADER_SIZE } else { FILE_HEADER_SIZE })
            + self.headers.len() * SECTION_HEADER_SIZE
    }

    fn needs_big_form(&self) -> bool {
        self.is_big || self.headers.len() > MAX_SMALL_SECTIONS
    }

    /// Changes each offset into the file that a header holds.
    pub fn move_contents(&mut self, moved: impl Fn(u32) -> u32) {
        let moved = |offset| if offset == 0 { 0 } else { moved(offset) };
        for header in &mut self.headers {
            header.file_offset = moved(header.file_offset);
            for at in [0, 4] {
                let offset = moved(u32_at(&header.unused, at).unwrap_or(0));
                set_u32(&mut header.unused, at, offset);
            }
        }
    }

    /// `out` has room for the headers, and then the body.
    pub fn finish(self, mut out: Vec<u8>) -> Result<Vec<u8>, String> {
        let is_big = self.needs_big_form();
        let mut head = Vec::with_capacity(self.head_size());
        self.put_header(is_big, u32::try_from(out.len()).map_err(|_| TOO_LARGE)?, &mut head);
        out[..head.len()].copy_from_slice(&head);
        self.put_symbols(is_big, &mut out);
        Ok(out)
    }

    fn put_header(&self, is_big: bool, symbols: u32, out: &mut Vec<u8>) {
        const BIG: [u8; 16] = object::pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0;
        let sections = self.headers.len() as u32;
        let count = self.symbols.len() as u32;
        match is_big {
            true => out
                .u32(0xffff_0000)
                .u16(2)
                .u16(self.machine)
                .u32(self.time)
                .bytes(&BIG)
                .bytes(&[0; 16])
                .u32(sections)
                .u32(symbols)
                .u32(count),
            false => {
                out.u16(self.machine).u16(sections as u16).u32(self.time).u32(symbols).u32(count).u16(0).u16(self.flags)
            }
        };
        self.headers.iter().for_each(|header| header.write(out));
    }

    fn put_symbols(mut self, is_big: bool, out: &mut Vec<u8>) {
        each_symbol(&mut self.symbols, |_, symbol, auxiliary| {
            if is_big && !self.is_big && symbol[18] == FILE {
                repack_name(auxiliary, 18, 20);
            }
            out.bytes(&symbol[..if is_big { 16 } else { 14 }]).bytes(&symbol[16..]);
            auxiliary.iter().fold(&mut *out, |out, record| out.bytes(&record[..if is_big { 20 } else { 18 }]));
        });
        out.u32(self.strings.len() as u32).bytes(&self.strings[4..]);
    }
}
