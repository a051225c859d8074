//! Writes a DLL that has no entry point and imports nothing.

use super::debug_directory::{ENTRY_SIZE, Entry};
use super::{Directory, PdbRecord};
use crate::container::coff::{SectionHeader, machine_of};
use crate::support::bytes::{Put, set_u32};
use crate::target::Architecture;

const PAGE_SIZE: u32 = 0x1000;
const FILE_ALIGNMENT: usize = 0x200;
const HEADERS_SIZE: usize = 0x400;
const DOS_HEADER_SIZE: usize = 0x40;
const DIRECTORY_COUNT: usize = 16;
const READ_ONLY: u32 = SectionHeader::INITIALIZED | SectionHeader::READ;

pub struct NewDll {
    architecture: Architecture,
    pub sections: Vec<SectionHeader>,
    file: Vec<u8>,
    directories: [(u32, u32); DIRECTORY_COUNT],
}

impl NewDll {
    pub const FIRST_RVA: u32 = PAGE_SIZE;

    pub fn new(architecture: Architecture) -> Self {
        Self { architecture, sections: Vec::new(), file: vec![0; HEADERS_SIZE], directories: Default::default() }
    }

    /// The address at which it would like to be.
    pub fn base(architecture: Architecture) -> u64 {
        if architecture.pointer_size() == 8 { 0x1_8000_0000 } else { 0x1000_0000 }
    }

    /// Where the section starts that follows one which ends at `end`.
    pub fn rva_after(end: u32) -> u32 {
        end.next_multiple_of(PAGE_SIZE)
    }

    pub fn next_rva(&self) -> u32 {
        self.sections.last().map_or(Self::FIRST_RVA, |last| Self::rva_after(last.virtual_end() as u32))
    }

    /// Zeros follow `bytes` up to `size`. An empty section is left out.
    pub fn add_section(&mut self, name: &str, flags: u32, bytes: &[u8], size: u32) {
        if size == 0 {
            return;
        }
        let mut header = SectionHeader { virtual_size: size, rva: self.next_rva(), flags, ..SectionHeader::default() };
        header.short_name[..name.len()].copy_from_slice(name.as_bytes());
        header.file_offset = if bytes.is_empty() { 0 } else { self.file.len() as u32 };
        header.file_size = bytes.len().next_multiple_of(FILE_ALIGNMENT) as u32;
        let end = self.file.len() + header.file_size as usize;
        self.file.bytes(bytes).resize(end, 0);
        self.sections.push(header);
    }

    pub fn add_read_only(&mut self, name: &str, bytes: &[u8]) {
        self.add_section(name, READ_ONLY, bytes, bytes.len() as u32);
    }

    fn add_directory(&mut self, directory: Directory, name: &str, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.directories[directory as usize] = (self.next_rva(), bytes.len() as u32);
            self.add_read_only(name, bytes);
        }
    }

    pub fn add_unwind_entries(&mut self, entries: &[u8]) {
        self.add_directory(Directory::Exceptions, ".pdata", entries);
    }

    /// Each is a name and an RVA. The table has numbers for the first 65,535.
    pub fn add_exports(&mut self, dll_name: &str, mut exports: Vec<(&str, u32)>) {
        const DIRECTORY_SIZE: u32 = 40;
        exports.sort_unstable();
        exports.truncate(u16::MAX.into());
        let count = exports.len() as u32;
        let addresses = self.next_rva() + DIRECTORY_SIZE;
        let [names, ordinals, texts] = [4, 8, 10].map(|size| addresses + size * count);
        let mut out = Vec::new();
        out.bytes(&[0; 12]).u32(texts).u32(1).u32(count).u32(count).u32(addresses).u32(names).u32(ordinals);
        exports.iter().fold(&mut out, |out, export| out.u32(export.1));
        let mut text = texts + dll_name.len() as u32 + 1;
        for (name, _) in &exports {
            out.u32(text);
            text += name.len() as u32 + 1;
        }
        (0..count).fold(&mut out, |out, ordinal| out.u16(ordinal as u16)).c_string(dll_name);
        exports.iter().fold(&mut out, |out, export| out.c_string(export.0));
        self.add_directory(Directory::Exports, ".edata", &out);
    }

    pub fn add_pdb_record(&mut self, record: &PdbRecord) {
        let record = record.to_bytes();
        let mut entry = Entry::codeview();
        entry.size = record.len() as u32;
        entry.rva = self.next_rva() + ENTRY_SIZE as u32;
        entry.file_offset = (self.file.len() + ENTRY_SIZE) as u32;
        self.directories[Directory::Debug as usize] = (self.next_rva(), ENTRY_SIZE as u32);
        let mut out = Vec::new();
        entry.write(&mut out);
        self.add_read_only(".rdata", out.bytes(&record));
    }

    /// `fields` are the sorted RVAs of those that hold an address in the image.
    pub fn add_base_relocations(&mut self, fields: &[u32]) {
        const IMAGE_REL_BASED_HIGHLOW: u16 = 3;
        const IMAGE_REL_BASED_DIR64: u16 = 10;
        let kind = if self.architecture.pointer_size() == 8 { IMAGE_REL_BASED_DIR64 } else { IMAGE_REL_BASED_HIGHLOW };
        let mut out = Vec::new();
        for page in fields.chunk_by(|a, b| a / PAGE_SIZE == b / PAGE_SIZE) {
            let start = out.len();
            out.u32(page[0] / PAGE_SIZE * PAGE_SIZE).u32(0);
            let size =
                page.iter().fold(&mut out, |out, rva| out.u16(kind << 12 | (rva % PAGE_SIZE) as u16)).align(4).len()
                    - start;
            set_u32(&mut out, start + 4, size as u32);
        }
        self.add_directory(Directory::Relocations, ".reloc", &out);
    }

    /// Where [`Self::finish`] leaves a time stamp of zero.
    pub const TIME_STAMP_OFFSET: usize = DOS_HEADER_SIZE + 8;

    pub fn finish(&self) -> Vec<u8> {
        /// Executable, aware of large addresses, and a DLL.
        const CHARACTERISTICS: u16 = 0x2022;
        /// It can be moved, also to high addresses, and runs no data.
        const DLL_CHARACTERISTICS: u16 = 0x0160;
        const CONSOLE: u16 = 3;
        let word = usize::from(self.architecture.pointer_size());
        let size_of = |flag: u32| self.sections.iter().filter(|it| it.flags & flag != 0).map(|it| it.file_size).sum();
        let mut optional = Vec::new();
        optional.u16(if word == 8 { 0x20b } else { 0x10b }).u8(14).u8(0);
        optional
            .u32(size_of(SectionHeader::CODE))
            .u32(size_of(SectionHeader::INITIALIZED))
            .u32(0)
            .u32(0)
            .u32(Self::FIRST_RVA);
        optional
            .sized(0, 8 - word)
            .sized(Self::base(self.architecture), word)
            .u32(PAGE_SIZE)
            .u32(FILE_ALIGNMENT as u32);
        // The versions of the system, the image and the subsystem.
        [6, 0, 0, 0, 6, 0].into_iter().fold(&mut optional, Put::u16);
        optional.u32(0).u32(self.next_rva()).u32(HEADERS_SIZE as u32).u32(0).u16(CONSOLE).u16(DLL_CHARACTERISTICS);
        // The sizes of the stack and the heap.
        [1 << 20, 1 << 12, 1 << 20, 1 << 12].into_iter().fold(&mut optional, |out, size| out.sized(size, word));
        optional.u32(0).u32(DIRECTORY_COUNT as u32);
        self.directories.iter().fold(&mut optional, |out, &(rva, size)| out.u32(rva).u32(size));

        let mut headers = Vec::with_capacity(self.file.len());
        headers.bytes(b"MZ").resize(DOS_HEADER_SIZE - 4, 0);
        headers
            .u32(DOS_HEADER_SIZE as u32)
            .bytes(b"PE\0\0")
            .u16(machine_of(self.architecture))
            .u16(self.sections.len() as u16);
        headers.bytes(&[0; 12]).u16(optional.len() as u16).u16(CHARACTERISTICS).bytes(&optional);
        self.sections.iter().for_each(|section| section.write(&mut headers));
        headers.extend_from_slice(&self.file[headers.len()..]);
        headers
    }
}
