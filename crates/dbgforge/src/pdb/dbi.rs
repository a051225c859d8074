//! The DBI stream: the list of modules, the code that each has, and the other streams' numbers.

use super::msf::NO_STREAM;
use super::names;
use crate::codeview::strings::Strings;
use crate::codeview::write::SectionOffset;
use crate::container::coff::SectionHeader;
use crate::model::{Layout, Range, Text};
use crate::support::bytes::Put;

pub const STREAM: usize = 3;

pub struct ModuleInfo {
    pub name: Text,
    pub stream: u16,
    pub symbols_size: u32,
    pub subsections_size: u32,
    /// Offsets into the names.
    pub files: Vec<u32>,
    pub code: Vec<Range>,
}

pub struct Dbi<'a> {
    pub age: u32,
    pub machine: u16,
    pub layout: &'a Layout,
    pub sections: &'a [SectionHeader],
    pub modules: &'a [ModuleInfo],
    pub names: &'a Strings,
    pub globals_stream: u16,
    pub publics_stream: u16,
    pub records_stream: u16,
    pub sections_stream: u16,
    pub frame_data_stream: u16,
}

impl Dbi<'_> {
    pub fn to_parts(&self) -> [Vec<u8>; 7] {
        const VERSION: u32 = 19990903;
        /// The new format, by toolset 14.11.
        const BUILD: u16 = 0x8000 | 14 << 8 | 11;
        let modules = self.module_list();
        let contributions = self.contributions();
        let map = self.section_map();
        let files = self.file_lists();
        let edit_names = names::stream(&Strings::new());
        let mut optional_streams = [NO_STREAM; 11];
        (optional_streams[5], optional_streams[9]) = (self.sections_stream, self.frame_data_stream);
        let optional_streams: Vec<u8> = optional_streams.into_iter().flat_map(u16::to_le_bytes).collect();

        let mut header = Vec::new();
        header.u32(u32::MAX).u32(VERSION).u32(self.age);
        header.u16(self.globals_stream).u16(BUILD).u16(self.publics_stream).u16(0).u16(self.records_stream).u16(0);
        let sizes = [
            modules.len(),
            contributions.len(),
            map.len(),
            files.len(),
            0,
            0,
            optional_streams.len(),
            edit_names.len(),
        ];
        sizes.into_iter().fold(&mut header, |header, size| header.u32(size as u32)).u16(0).u16(self.machine).u32(0);
        [header, modules, contributions, map, files, edit_names, optional_streams]
    }

    fn put_contribution<'o>(&self, out: &'o mut Vec<u8>, code: Option<Range>, module: usize) -> &'o mut Vec<u8> {
        let Some(code) = code else { return out.u32(0xffff).u32(0).i32(-1).u32(0).u32(0xffff).u32(0).u32(0) };
        let SectionOffset { section, offset } = SectionOffset::of(code.start, self.layout);
        let flags = self.sections.get(usize::from(section).wrapping_sub(1)).map_or(0, |section| section.flags);
        out.u32(section.into()).u32(offset).u32(code.len() as u32).u32(flags).u32(module as u32).u32(0).u32(0)
    }

    fn module_list(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (index, module) in self.modules.iter().enumerate() {
            self.put_contribution(out.u32(0), module.code.first().copied(), index);
            out.u16(0).u16(module.stream).u32(module.symbols_size).u32(0).u32(module.subsections_size);
            out.u16(listed_files(module).len() as u16).u16(0).u32(0).u32(0).u32(0);
            out.c_string(&module.name).c_string(&module.name).align(4);
        }
        out
    }

    /// DIA searches these by address, and finds no lines unless they are sorted.
    fn contributions(&self) -> Vec<u8> {
        const VERSION: u32 = 0xeffe_0000 + 19970605;
        let modules = self.modules.iter().enumerate();
        let mut all: Vec<_> =
            modules.flat_map(|(index, module)| module.code.iter().map(move |&code| (code, index))).collect();
        all.sort_unstable();
        let mut out = Vec::new();
        all.into_iter().fold(out.u32(VERSION), |out, (code, module)| self.put_contribution(out, Some(code), module));
        out
    }

    fn section_map(&self) -> Vec<u8> {
        const SELECTOR_32: u16 = 0x108;
        const ABSOLUTE_32: u16 = 0x208;
        // Read, write and execute, from the section's three highest bits.
        let access = |flags: u32| (flags >> 30 & 3 | (flags >> 29 & 1) << 2) as u16;
        let entries = self
            .sections
            .iter()
            .map(|section| (SELECTOR_32 | access(section.flags), section.size()))
            .chain([(ABSOLUTE_32, u32::MAX)]);
        let count = self.sections.len() as u16 + 1;
        let mut out = Vec::new();
        out.u16(count).u16(count);
        for (number, (flags, size)) in (1..).zip(entries) {
            out.u16(flags).u16(0).u16(0).u16(number).u16(u16::MAX).u16(u16::MAX).u32(0).u32(size);
        }
        out
    }

    fn file_lists(&self) -> Vec<u8> {
        let counts = || self.modules.iter().map(|module| listed_files(module).len() as u16);
        let mut out = Vec::new();
        // Readers add the counts up themselves, since the total and the starts may wrap.
        out.u16(self.modules.len() as u16).u16(counts().fold(0, u16::wrapping_add));
        let starts = counts().scan(0u16, |start, count| Some(std::mem::replace(start, start.wrapping_add(count))));
        starts.chain(counts()).fold(&mut out, Put::u16);
        self.modules.iter().flat_map(listed_files).copied().fold(&mut out, Put::u32).bytes(&self.names.bytes).align(4);
        out
    }
}

fn listed_files(module: &ModuleInfo) -> &[u32] {
    &module.files[..module.files.len().min(u16::MAX.into())]
}
