//! Adds sections to an ELF file. A table that changes is written anew behind the rest.

use hashbrown::HashMap;

use super::{CUT_SHORT, Place, TOO_LARGE, unsupported};
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::Position;
use crate::support::bytes::{Put, set_u32, u32_at};
use crate::support::fields::Fields;
use crate::target::Architecture;

const SYMBOLS: u32 = 2;

const RELA: u32 = 4;
const REL: u32 = 9;
const GROUP: u32 = 17;
const LONG_INDEXES: u32 = 18;
const SIGNIFICANT_ADDRESSES: u32 = 0x6fff_4c03;
/// From this section on, its number stands elsewhere.
const FIRST_LONG_INDEX: usize = 0xff00;

#[derive(Clone, Copy, Default)]
pub struct ElfSection {
    pub name: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
}

impl ElfSection {
    pub const DATA: u32 = 1;

    fn for_contents(section: &NewSection, architecture: Architecture) -> Self {
        const X64_UNWIND: u32 = 0x7000_0001;
        const LOADED: u64 = 2;
        let is_unwind = section.kind == SectionKind::Unwind;
        let kind = if is_unwind && architecture == Architecture::X64 { X64_UNWIND } else { Self::DATA };
        Self { kind, flags: if is_unwind { LOADED } else { 0 }, alignment: section.alignment.into(), ..Self::default() }
    }
}

pub struct ElfFile {
    bytes: Vec<u8>,
    /// The size of an address.
    word: usize,
    sections: Vec<ElfSection>,
    names_index: usize,
    names: Vec<u8>,
}

impl ElfFile {
    #[cfg(feature = "jit")]
    pub fn machine(architecture: Architecture) -> u16 {
        [3, 62, 183].get(architecture as usize).copied().unwrap_or(0)
    }

    /// A linked file with nothing in it.
    #[cfg(feature = "jit")]
    pub fn empty(architecture: Architecture) -> Self {
        const EXECUTABLE: u16 = 2;
        const STRINGS: u32 = 3;
        let word = usize::from(architecture.pointer_size());
        let mut bytes = b"\x7fELF".to_vec();
        bytes.bytes(&[word as u8 / 4, 1, 1]).align(16).u16(EXECUTABLE).u16(Self::machine(architecture)).u32(1);
        bytes.resize(28 + 3 * word, 0);
        bytes.u16(40 + 3 * word as u16).u32(0).u16(16 + 6 * word as u16).u32(0);
        let sections =
            vec![ElfSection::default(), ElfSection { name: 1, kind: STRINGS, alignment: 1, ..ElfSection::default() }];
        Self { bytes, word, sections, names_index: 1, names: b"\0.strtab\0".to_vec() }
    }

    fn parse(file: &[u8]) -> Option<Self> {
        let word = 4 * usize::from(*file.get(4).filter(|class| matches!(class, 1 | 2))?);
        let mut header = Fields(file.get(24 + 2 * word..)?);
        let mut table = Fields(file.get(usize::try_from(header.sized(word)?).ok()?..)?);
        let count = header.skip(12)?.u16()?;
        let names_index = header.u16()?;
        let mut next = || {
            Some(ElfSection {
                name: table.u32()?,
                kind: table.u32()?,
                flags: table.sized(word)?,
                address: table.sized(word)?,
                offset: table.sized(word)?,
                size: table.sized(word)?,
                link: table.u32()?,
                info: table.u32()?,
                alignment: table.sized(word)?,
                entry_size: table.sized(word)?,
            })
        };
        let first = next()?;
        let count = if count == 0 { first.size } else { count.into() };
        let names_index = if names_index == u16::MAX { first.link as usize } else { names_index.into() };
        let sections: Vec<_> = [Some(first)].into_iter().chain((1..count).map(|_| next())).collect::<Option<_>>()?;
        let mut elf = Self { bytes: file.to_vec(), word, sections, names_index, names: Vec::new() };
        elf.names = elf.contents(names_index)?.to_vec();
        Some(elf)
    }

    fn contents(&mut self, index: usize) -> Option<&mut [u8]> {
        let section = self.sections.get(index)?;
        self.bytes.get_mut(usize::try_from(section.offset).ok()?..)?.get_mut(..usize::try_from(section.size).ok()?)
    }

    fn replace(&mut self, index: usize, contents: &[u8]) {
        let section = &mut self.sections[index];
        section.offset = self.bytes.align(8).len() as u64;
        section.size = contents.len() as u64;
        self.bytes.bytes(contents);
    }

    fn name(&mut self, name: &str) -> u32 {
        (self.names.c_string(name).len() - name.len() - 1) as u32
    }

    /// Without contents, the header keeps its size.
    pub fn add(&mut self, name: &str, header: ElfSection, contents: Option<&[u8]>) -> usize {
        let name = self.name(name);
        self.sections.push(ElfSection { name, ..header });
        contents.into_iter().for_each(|contents| self.replace(self.sections.len() - 1, contents));
        self.sections.len() - 1
    }

    fn put_symbol(&self, out: &mut Vec<u8>, name: u32, info: u8, section: u16, [value, size]: [u64; 2]) {
        match self.word {
            4 => out.u32(name).u32(value as u32).u32(size as u32).u8(info).u8(0).u16(section),
            _ => out.u32(name).u8(info).u8(0).u16(section).sized(value, 8).sized(size, 8),
        };
    }

    fn symbol_size(&self) -> usize {
        8 + 2 * self.word
    }

    /// Adds the symbol table of an [`Self::empty`] file: each function's name, section, address and size.
    #[cfg(feature = "jit")]
    pub fn name_functions<'a>(&mut self, functions: impl Iterator<Item = (&'a str, u16, [u64; 2])>) {
        const GLOBAL_FUNCTION: u8 = 0x12;
        let mut table = vec![0; self.symbol_size()];
        for (name, section, extent) in functions {
            let name = self.name(name);
            self.put_symbol(&mut table, name, GLOBAL_FUNCTION, section, extent);
        }
        let link = self.names_index as u32;
        let entry_size = self.symbol_size() as u64;
        self.add(
            ".symtab",
            ElfSection { kind: SYMBOLS, link, info: 1, alignment: 8, entry_size, ..ElfSection::default() },
            Some(&table),
        );
    }

    /// Gives each of `sections` a symbol. Local symbols come first, so all others move. Returns the first new one's index.
    fn add_section_symbols(&mut self, table: usize, sections: &[usize]) -> Option<usize> {
        const SECTION: u8 = 3;
        let first = self.sections[table].info as usize;
        let size = self.symbol_size();
        let count = sections.len() as u32;
        let mut symbols = self.contents(table)?.to_vec();
        let mut added = Vec::new();
        let old_count = Some(symbols.len() / size).filter(|&old| (1..=old).contains(&first))?;
        for &section in sections {
            self.put_symbol(
                &mut added,
                0,
                SECTION,
                if section < FIRST_LONG_INDEX { section as u16 } else { u16::MAX },
                [0; 2],
            );
        }
        symbols.splice(first * size..first * size, added);
        self.replace(table, &symbols);
        self.sections[table].info += count;
        if sections.iter().any(|&section| section >= FIRST_LONG_INDEX)
            && self.sections.iter().all(|other| other.kind != LONG_INDEXES)
        {
            let header = ElfSection {
                kind: LONG_INDEXES,
                link: table as u32,
                alignment: 4,
                entry_size: 4,
                ..ElfSection::default()
            };
            self.add(".symtab_shndx", header, Some(&vec![0; 4 * old_count]));
        }
        let moved = |symbol: u32| if symbol < first as u32 { Some(symbol) } else { symbol.checked_add(count) };
        for index in 0..self.sections.len() {
            let ElfSection { kind, link, info, .. } = self.sections[index];
            let word = self.word;
            match kind {
                _ if link as usize != table => {}
                GROUP => self.sections[index].info = moved(info)?,
                REL | RELA => {
                    let (at, shift) = if word == 8 { (12, 0) } else { (4, 8) };
                    for entry in self.contents(index)?.chunks_exact_mut(word * if kind == RELA { 3 } else { 2 }) {
                        let field = u32_at(entry, at)?;
                        set_u32(entry, at, moved(field >> shift)? << shift | field & ((1 << shift) - 1));
                    }
                }
                LONG_INDEXES => {
                    let mut indexes =
                        Some(self.contents(index)?.to_vec()).filter(|indexes| indexes.len() >= 4 * first)?;
                    let long = |&section: &usize| if section < FIRST_LONG_INDEX { 0 } else { section as u32 };
                    indexes.splice(4 * first..4 * first, sections.iter().map(long).flat_map(u32::to_le_bytes));
                    self.replace(index, &indexes);
                }
                SIGNIFICANT_ADDRESSES => {
                    let mut old = &*self.contents(index)?;
                    let mut new = Vec::new();
                    while let Some(length) = old.iter().position(|&byte| byte < 0x80) {
                        let digits = old.split_off(..=length)?.iter().rev();
                        new.uleb(moved(digits.fold(0, |number, &byte| number << 7 | u32::from(byte & 0x7f)))?.into());
                    }
                    self.replace(index, &new);
                }
                _ => {}
            }
        }
        Some(first)
    }

    pub fn finish(mut self) -> Vec<u8> {
        let names = std::mem::take(&mut self.names);
        let word = self.word;
        let count = self.sections.len();
        self.replace(self.names_index, &names);
        self.sections[0].size = if count < FIRST_LONG_INDEX { 0 } else { count as u64 };
        let start = self.bytes.align(8).len() as u64;
        let out = &mut self.bytes;
        for section in &self.sections {
            out.u32(section.name).u32(section.kind);
            [section.flags, section.address, section.offset, section.size]
                .into_iter()
                .fold(&mut *out, |out, field| out.sized(field, word));
            out.u32(section.link).u32(section.info).sized(section.alignment, word).sized(section.entry_size, word);
        }
        out[24 + 2 * word..][..word].copy_from_slice(&start.to_le_bytes()[..word]);
        let names_index = if self.names_index < FIRST_LONG_INDEX { self.names_index as u32 } else { 0xffff };
        set_u32(out, 36 + 3 * word, if count < FIRST_LONG_INDEX { count as u32 } else { 0 } | names_index << 16);
        self.bytes
    }
}

fn relocation_type(kind: RelocationKind, architecture: Architecture) -> Option<u32> {
    if architecture == Architecture::AmdGpu {
        return [(RelocationKind::SectionOffset32, 6), (RelocationKind::Address64, 3)]
            .into_iter()
            .find(|it| it.0 == kind)
            .map(|it| it.1);
    }
    let [x86, x64, arm64] = match kind {
        RelocationKind::Address32 | RelocationKind::SectionOffset32 => [1, 10, 258],
        RelocationKind::Address64 => [0, 1, 257],
        RelocationKind::Relative32 => [2, 2, 261],
        RelocationKind::Relative64 => return None,
        RelocationKind::ThreadOffset32 => [32, 21, 0],
        RelocationKind::SectionIndex16 | RelocationKind::ImageOffset32 => return None,
    };
    [x86, x64, arm64].get(architecture as usize).copied().filter(|&number| number != 0)
}

pub fn append(
    file: &[u8],
    architecture: Architecture,
    mut sections: Vec<NewSection>,
    locate: &dyn Fn(Position) -> Place,
) -> Result<Vec<u8>, String> {
    const COMPACT_RELOCATIONS: u32 = 0x4000_0014;
    const NAMES_A_SECTION: u64 = 0x40;
    let mut elf = ElfFile::parse(file).ok_or(CUT_SHORT)?;
    if elf.sections.iter().any(|section| section.kind == COMPACT_RELOCATIONS)
        || elf.word != usize::from(architecture.pointer_size())
    {
        return Err("it has compact relocations, or is for an ABI with short pointers".to_owned());
    }
    let table = elf.sections.iter().position(|section| section.kind == SYMBOLS).ok_or("it has no symbol table")?;
    let first_new = elf.sections.len();
    let word = elf.word;
    for section in &sections {
        elf.add(section.name, ElfSection::for_contents(section, architecture), None);
    }
    let place_of = |fixup: &crate::container::Fixup| match fixup.target {
        Target::Section(index) => Place::of_section(first_new + index),
        Target::Program(position) => locate(position).as_target(),
    };
    let mut targets = Vec::new();
    let mut numbers = HashMap::new();
    for (section, _) in sections.iter().flat_map(|section| &section.fixups).filter_map(|fixup| place_of(fixup).section)
    {
        numbers.entry(section).or_insert_with(|| (targets.len(), targets.push(section)).0);
    }
    let first = elf.add_section_symbols(table, &targets).ok_or(CUT_SHORT)?;
    for (index, section) in (first_new..).zip(&mut sections) {
        let mut entries = Vec::with_capacity(3 * word * section.fixups.len());
        for fixup in &section.fixups {
            let place = place_of(fixup);
            let by_section = place.section.map(|(section, offset)| (first + numbers[&section], offset));
            let by_symbol =
                place.symbol.map(|(symbol, offset)| (symbol + if symbol < first { 0 } else { targets.len() }, offset));
            let found = by_section.or(by_symbol).zip(relocation_type(fixup.kind, architecture));
            let ((symbol, offset), kind) = found.ok_or_else(|| unsupported(fixup, section.name))?;
            let addend = fixup.addend.wrapping_add(offset as i64);
            if word == 8 {
                entries.sized(fixup.offset as u64, 8).u32(kind).u32(symbol as u32).sized(addend as u64, 8);
            } else {
                entries.u32(fixup.offset as u32).u32((symbol as u32) << 8 | kind);
                NewSection::fill(&mut section.bytes, fixup, addend);
            }
        }
        elf.replace(index, &section.bytes);
        let (prefix, kind, entry_size) = if word == 8 { (".rela", RELA, 24) } else { (".rel", REL, 8) };
        let link = table as u32;
        let info = index as u32;
        let alignment = word as u64;
        let header =
            ElfSection { kind, flags: NAMES_A_SECTION, link, info, alignment, entry_size, ..ElfSection::default() };
        if !entries.is_empty() {
            elf.add(&[prefix, section.name].concat(), header, Some(&entries));
        }
    }
    Some(elf.finish()).filter(|file| word == 8 || u32::try_from(file.len()).is_ok()).ok_or_else(|| TOO_LARGE.to_owned())
}

pub fn with_undefined_symbols(file: &[u8], names: &[&str]) -> Option<Vec<u8>> {
    const GLOBAL: u8 = 0x10;
    let mut elf = ElfFile::parse(file)?;
    let table = elf.sections.iter().position(|section| section.kind == SYMBOLS)?;
    let strings_index = elf.sections[table].link as usize;
    let mut symbols = elf.contents(table)?.to_vec();
    let mut strings = elf.contents(strings_index)?.to_vec();
    for name in names {
        elf.put_symbol(&mut symbols, strings.len().try_into().ok()?, GLOBAL, 0, [0; 2]);
        strings.c_string(name);
    }
    elf.replace(table, &symbols);
    // LLVM has one table for the names of symbols and of sections.
    if strings_index == elf.names_index {
        elf.names = strings;
    } else {
        elf.replace(strings_index, &strings);
    }
    if let Some(index) = elf.sections.iter().position(|section| section.kind == LONG_INDEXES) {
        let indexes = [elf.contents(index)?, &mut vec![0; 4 * names.len()]].concat();
        elf.replace(index, &indexes);
    }
    Some(elf.finish())
}
