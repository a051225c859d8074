//! An image as a [`Binary`].

use bytes::Bytes;

use super::{Directory, Image};
use crate::container::binary::{Binary, SectionFilter};
use crate::container::coff::{Section, SectionHeader};
use crate::container::inflate::without_gnu_compression;
use crate::container::{ReadOnlyData, device_code};
use crate::model::{Position, Range, RangeSet};
use crate::support::bytes::u32_at;
use crate::support::parallel;
use crate::target::Architecture;

/// The code of each entry of `.pdata`. On ARM64 only its start is read.
pub fn unwind_table(table: &[u8], architecture: Architecture) -> Vec<Range> {
    let position = |entry: &[u8], at| u32_at(entry, at).map(|rva| Position(rva.into()));
    match architecture {
        Architecture::X64 => {
            table.chunks(12).filter_map(|entry| Some(Range::new(position(entry, 0)?, position(entry, 4)?))).collect()
        }
        Architecture::Arm64 => table
            .chunks(8)
            .filter_map(|entry| position(entry, 0))
            .map(|start| Range::new(start, start.plus(4)))
            .collect(),
        _ => Vec::new(),
    }
}

impl Image<'_> {
    /// Those that hold GPU code.
    pub fn gpu_sections(&self, file: &Bytes) -> Vec<Bytes> {
        let own = self.coff.sections.iter().filter(|section| device_code::is_section(section.name.as_bytes()));
        own.map(|section| file.slice_ref(section.data)).collect()
    }

    /// `file` holds the bytes that the image was parsed from.
    pub fn to_binary(&self, file: &Bytes, is_used: SectionFilter) -> Result<Binary, String> {
        let mut binary = Binary::empty(self.layout());
        binary.device_code = self.gpu_sections(file);
        let used =
            Vec::from_iter(self.coff.sections.iter().filter(|section| section.debug_name().is_some_and(is_used)));
        let load = |(_, section): (usize, &&Section)| {
            let inflated = without_gnu_compression(&section.name, section.data)?;
            let data = inflated.map_or_else(|| file.slice_ref(section.data), Bytes::from);
            Ok((section.debug_name().unwrap_or_default().into(), data))
        };
        let sorted_symbols = || {
            let mut symbols = self.symbols(&binary.layout);
            symbols.sort_unstable();
            symbols.dedup();
            symbols
        };
        let (dwarf, symbols) =
            parallel::join(|| parallel::map::<_, _, Result<_, String>>(&used, 1, load), sorted_symbols);
        binary.dwarf = dwarf?;
        binary.symbols = symbols.into();
        let is_code = SectionHeader::CODE | SectionHeader::EXECUTE;
        let code = self.program_sections().filter(|code| code.header.flags & is_code != 0 && !code.data.is_empty());
        binary.code = code.map(|code| (Position(code.header.rva.into()), file.slice_ref(code.data))).collect();
        // Without a string table, the name is cut to eight letters.
        if let Some(frames) = self.coff.section(".eh_frame").or_else(|| self.coff.section(".eh_fram")) {
            binary.exception_frames.push((file.slice_ref(frames.data), self.address_of(frames)));
        }
        let table =
            self.directory(Directory::Exceptions).and_then(|(rva, size)| self.bytes_at(rva)?.get(..size as usize));
        binary.unwind_table = Some(unwind_table(table.unwrap_or_default(), self.architecture));
        binary.runtime_functions.extend(table.map(|table| file.slice_ref(table)));
        let held = self.program_sections().filter(|section| !section.data.is_empty());
        binary.unwind_data = held.map(|data| (Position(data.header.rva.into()), file.slice_ref(data.data))).collect();
        binary.read_only = self.read_only_data(file);
        binary.debug_id = self.pdb_record().map(|record| record.identity);
        binary.code_id = Some(self.code_id());
        binary.link = self.debug_link();
        Ok(binary)
    }

    fn read_only_data(&self, file: &Bytes) -> ReadOnlyData {
        const IMAGE_SCN_MEM_DISCARDABLE: u32 = 0x0200_0000;
        const IMAGE_SCN_MEM_WRITE: u32 = 0x8000_0000;
        let range =
            |(rva, size): (u32, u32)| Range::new(Position(rva.into()), Position(u64::from(rva) + u64::from(size)));
        let changing = [
            Directory::Imports,
            Directory::Resources,
            Directory::Debug,
            Directory::LoadConfiguration,
            Directory::ImportAddresses,
        ];
        let debug_records = self.debug_entries().into_iter().map(|entry| (entry.rva, entry.size));
        let changing: RangeSet =
            changing.into_iter().filter_map(|it| self.directory(it)).chain(debug_records).map(range).collect();
        let mut runs = Vec::new();
        for section in self.program_sections() {
            if section.header.flags & (SectionHeader::EXECUTE | IMAGE_SCN_MEM_WRITE | IMAGE_SCN_MEM_DISCARDABLE) == 0 {
                let whole = range((section.header.rva, section.data.len() as u32));
                for run in changing.gaps(whole) {
                    let bytes = &section.data[run.start.since(whole.start) as usize..][..run.len() as usize];
                    runs.push((run.start, file.slice_ref(bytes)));
                }
            }
        }
        let addresses = self.base..self.base.saturating_add(self.size_in_memory().into());
        ReadOnlyData { runs, addresses, pointer_size: self.architecture.pointer_size() }
    }
}
