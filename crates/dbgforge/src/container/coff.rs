//! The header, sections and symbols that COFF objects and PE images share.

use std::borrow::Cow;

use crate::error::Fault;
use crate::model::{self, Position, Range};
use crate::support::bytes::{Put, array_at, u16_at, u32_at, until_zero};
use crate::target::Architecture;

pub const FILE_HEADER_SIZE: usize = 20;
pub const SECTION_HEADER_SIZE: usize = 40;
const SYMBOL_SIZE: usize = 18;

#[derive(Clone, Debug, Default)]
pub struct SectionHeader {
    pub short_name: [u8; 8],
    pub virtual_size: u32,
    pub rva: u32,
    pub file_size: u32,
    pub file_offset: u32,
    /// Pointers to and counts of relocations and line numbers.
    pub unused: [u8; 12],
    pub flags: u32,
}

impl SectionHeader {
    pub const CODE: u32 = 0x20;
    pub const INITIALIZED: u32 = 0x40;
    pub const UNINITIALIZED: u32 = 0x80;
    pub const DISCARDABLE: u32 = 0x0200_0000;
    pub const EXECUTE: u32 = 0x2000_0000;
    pub const READ: u32 = 0x4000_0000;
    pub const WRITE: u32 = 0x8000_0000;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            short_name: array_at(bytes, 0)?,
            virtual_size: u32_at(bytes, 8)?,
            rva: u32_at(bytes, 12)?,
            file_size: u32_at(bytes, 16)?,
            file_offset: u32_at(bytes, 20)?,
            unused: array_at(bytes, 24)?,
            flags: u32_at(bytes, 36)?,
        })
    }

    /// A plain header for a section of an image.
    pub fn of(section: &model::Section) -> Self {
        let mut short_name = [0; 8];
        short_name.iter_mut().zip(section.name.bytes()).for_each(|(place, byte)| *place = byte);
        let kind = if section.is_code { Self::CODE | Self::EXECUTE } else { Self::INITIALIZED };
        Self {
            short_name,
            virtual_size: section.range.len() as u32,
            rva: section.range.start.0 as u32,
            flags: kind | Self::READ,
            ..Self::default()
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.bytes(&self.short_name).u32(self.virtual_size).u32(self.rva).u32(self.file_size).u32(self.file_offset);
        out.bytes(&self.unused).u32(self.flags);
    }

    /// Objects, and the images of some old linkers, have no virtual size.
    pub fn size(&self) -> u32 {
        if self.virtual_size == 0 { self.file_size } else { self.virtual_size }
    }

    pub fn virtual_end(&self) -> u64 {
        u64::from(self.rva) + u64::from(self.size())
    }

    /// The section as a part of an image.
    pub fn describe(&self, name: &str) -> model::Section {
        let range = Range::new(Position(self.rva.into()), Position(self.virtual_end()));
        model::Section { name: name.into(), range, is_code: self.flags & (Self::CODE | Self::EXECUTE) != 0 }
    }

    /// Empty for a section with no bytes in the file.
    pub fn file_range(&self) -> std::ops::Range<usize> {
        let start = self.file_offset as usize;
        start..start + if start == 0 { 0 } else { self.file_size as usize }
    }
}

pub struct Section<'a> {
    pub name: Cow<'a, str>,
    pub header: SectionHeader,
    /// Without the padding that follows it in the file.
    pub data: &'a [u8],
}

impl Section<'_> {
    /// What follows `.debug_` or `.zdebug_` in the name.
    pub fn debug_suffix(&self) -> Option<&str> {
        self.name.strip_prefix(".debug_").or_else(|| self.name.strip_prefix(".zdebug_"))
    }

    /// The name of a section of DWARF without its prefix: `info` for `.zdebug_info`. A program may read any
    /// other section with that prefix, as it does `.debug_gdb_scripts`, which lld shortens to `.debug_g`.
    pub fn debug_name(&self) -> Option<&str> {
        const DWARF_SECTIONS: &str = "abbrev addr aranges cu_index frame gnu_pubnames gnu_pubtypes info line \
            line_str loc loclists macinfo macro names pubnames pubtypes ranges rnglists str str_offsets sup tu_index \
            types funcnames typenames varnames weaknames sfnames srcinfo";
        let name = self.debug_suffix()?;
        let stem = name.strip_suffix(".dwo").unwrap_or(name);
        DWARF_SECTIONS.split(' ').any(|known| known == stem).then_some(name)
    }
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub section: &'a Section<'a>,
    pub offset: u32,
    pub is_external: bool,
}

pub struct Coff<'a> {
    pub machine: u16,
    pub optional_header: &'a [u8],
    pub section_table_offset: usize,
    pub sections: Vec<Section<'a>>,
    /// Where the symbols and the strings behind them lie in the file.
    pub symbol_table: Option<std::ops::Range<usize>>,
    symbols: &'a [u8],
    strings: &'a [u8],
}

pub fn architecture_of(machine: u16) -> Result<Architecture, Fault> {
    match machine {
        0x14c => Ok(Architecture::X86),
        0x8664 => Ok(Architecture::X64),
        0xaa64 => Ok(Architecture::Arm64),
        // ARM, Thumb and ARMv7; RISC-V; LoongArch.
        0x1c0 | 0x1c2 | 0x1c4 | 0x5032 | 0x6232 => Ok(Architecture::Other32),
        0x200 | 0x5064 | 0x6264 => Ok(Architecture::Other64),
        _ => Err(Fault::unsupported(format_args!("is for the unknown machine {machine:#06x}"))),
    }
}

/// For the jobs that write.
pub fn require_known_abi(architecture: Architecture) -> Result<(), Fault> {
    if architecture.has_known_abi() {
        return Ok(());
    }
    Err(Fault::unsupported(format_args!("is for {architecture}; only x86, x64 and ARM64 are converted")))
}

pub fn machine_of(architecture: Architecture) -> u16 {
    match architecture {
        Architecture::X86 => 0x14c,
        Architecture::X64 => 0x8664,
        Architecture::Arm64 => 0xaa64,
        _ => 0,
    }
}

/// `size` bytes at `offset`. The fault says that `what` is cut off.
pub fn part(file: &[u8], offset: usize, size: usize, what: impl std::fmt::Display) -> Result<&[u8], Fault> {
    file.get(offset..).and_then(|rest| rest.get(..size)).ok_or_else(|| {
        let end = offset as u64 + size as u64;
        Fault::malformed(format_args!("is cut short: {what} ends at byte {end}, and the file has {}", file.len()))
    })
}

impl<'a> Coff<'a> {
    /// Reads the file whose COFF header is at `offset`.
    pub fn parse(file: &'a [u8], offset: usize) -> Result<Self, Fault> {
        let header = part(file, offset, FILE_HEADER_SIZE, "the file header")?;
        let short = |at| u16_at(header, at).unwrap_or_default();
        let long = |at| u32_at(header, at).unwrap_or_default() as usize;
        let optional_header = part(file, offset + FILE_HEADER_SIZE, short(16).into(), "the optional header")?;
        let section_table_offset = offset + FILE_HEADER_SIZE + optional_header.len();
        let table = part(file, section_table_offset, usize::from(short(2)) * SECTION_HEADER_SIZE, "the section table")?;
        let mut coff = Coff {
            machine: short(0),
            optional_header,
            section_table_offset,
            sections: Vec::new(),
            symbol_table: None,
            symbols: &[],
            strings: &[],
        };
        let headers: Vec<_> = table.chunks(SECTION_HEADER_SIZE).filter_map(SectionHeader::parse).collect();
        for (number, header) in (1..).zip(&headers) {
            let range = header.file_range();
            part(file, range.start, range.len(), format_args!("section {number}"))?;
        }
        if long(8) != 0 {
            coff.symbols = part(file, long(8), long(12).saturating_mul(SYMBOL_SIZE), "the symbol table")?;
            let strings = long(8) + coff.symbols.len();
            coff.strings = part(file, strings, u32_at(file, strings).unwrap_or(0) as usize, "the string table")?;
            coff.symbol_table = Some(long(8)..strings + coff.strings.len());
        }
        for (header, raw) in headers.into_iter().zip(table.chunks(SECTION_HEADER_SIZE)) {
            let data = &file[header.file_range()];
            let data = &data[..data.len().min(header.size() as usize)];
            let name = String::from_utf8_lossy(until_zero(&raw[..8]));
            let long_name = name.strip_prefix('/').and_then(|offset| coff.string(offset.parse().ok()?));
            coff.sections.push(Section { name: long_name.map_or(name, String::from_utf8_lossy), header, data });
        }
        Ok(coff)
    }

    fn string(&self, offset: usize) -> Option<&'a [u8]> {
        self.strings.get(offset..).map(until_zero)
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The external and static symbols that lie in a section.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        const EXTERNAL: u8 = 2;
        const STATIC: u8 = 3;
        const WEAK_EXTERNAL: u8 = 105;
        let mut rest = self.symbols;
        let records = std::iter::from_fn(move || {
            let record = rest.get(..SYMBOL_SIZE)?;
            rest = rest.get(SYMBOL_SIZE * (1 + usize::from(record[17]))..).unwrap_or_default();
            Some(record)
        });
        records.filter(|record| matches!(record[16], EXTERNAL | STATIC | WEAK_EXTERNAL)).filter_map(|record| {
            let name = match u32_at(record, 0)? {
                0 => self.string(u32_at(record, 4)? as usize)?,
                _ => until_zero(&record[..8]),
            };
            let section = self.sections.get(usize::from(u16_at(record, 12)?).checked_sub(1)?)?;
            Some(Symbol { name, section, offset: u32_at(record, 8)?, is_external: record[16] != STATIC })
        })
    }
}
