//! The DBI stream.

use hashbrown::HashSet;

use crate::model::Text;
use crate::pdb::msf::NO_STREAM;
use crate::support::fields::{Fields, words};

/// Slots in the list of optional streams.
pub const ADDRESS_MAP: usize = 4;
pub const SECTION_HEADERS: usize = 5;
pub const FRAME_DATA: usize = 9;

pub struct ModuleEntry {
    pub name: Text,
    pub stream: usize,
    pub symbols_size: usize,
    pub old_lines_size: usize,
    pub subsections_size: usize,
}

pub struct Contribution {
    pub section: u16,
    pub offset: u32,
    pub size: u32,
    pub module: u16,
}

pub struct Dbi {
    pub age: u32,
    pub machine: u16,
    pub globals_stream: usize,
    pub publics_stream: usize,
    pub records_stream: usize,
    pub modules: Vec<ModuleEntry>,
    pub contributions: Vec<Contribution>,
    pub section_map_length: usize,
    optional_streams: Vec<u16>,
}

impl Dbi {
    pub fn parse(stream: &[u8]) -> Option<Self> {
        let mut fields = Fields(stream);
        let age = fields.skip(8)?.u32()?;
        let [globals_stream, publics_stream, records_stream] =
            [fields.u32()?, fields.u32()?, fields.u32()?].map(|word| word as usize & 0xffff);
        let sizes: Vec<_> = words(fields.bytes(32)?).map(|size| size as usize).collect();
        let machine = fields.skip(2)?.u16()?;
        let modules = modules(fields.skip(4)?.bytes(sizes[0])?)?;
        let contributions = contributions(Fields(fields.bytes(sizes[1])?));
        let section_map_length = fields.bytes(sizes[2])?.len().saturating_sub(4) / 20;
        let optional = fields.skip(sizes[3])?.skip(sizes[4])?.skip(sizes[7])?.bytes(sizes[6])?;
        let optional_streams = optional.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Some(Self {
            age,
            machine,
            globals_stream,
            publics_stream,
            records_stream,
            modules,
            contributions,
            section_map_length,
            optional_streams,
        })
    }

    pub fn optional_stream(&self, slot: usize) -> Option<usize> {
        self.optional_streams.get(slot).filter(|&&stream| stream != NO_STREAM).map(|&stream| stream.into())
    }
}

/// Some linkers put a word before the records of frame data.
pub fn frame_records(stream: &[u8]) -> &[u8] {
    &stream[stream.len() % crate::codeview::read::FRAME_RECORD_SIZE..]
}

fn modules(bytes: &[u8]) -> Option<Vec<ModuleEntry>> {
    let mut fields = Fields(bytes);
    let mut modules = Vec::new();
    let mut streams = HashSet::new();
    while !fields.is_empty() {
        // A stream that many modules named would be read as many times.
        let stream = Some(fields.skip(34)?.u16()?).filter(|&stream| streams.insert(stream)).unwrap_or(NO_STREAM).into();
        let [symbols_size, old_lines_size, subsections_size] =
            [fields.u32()?, fields.u32()?, fields.u32()?].map(|size| size as usize);
        let name = fields.skip(16)?.text()?;
        let _archive = fields.c_string()?;
        fields.align_in(bytes);
        modules.push(ModuleEntry { name, stream, symbols_size, old_lines_size, subsections_size });
    }
    Some(modules)
}

fn contributions(mut fields: Fields) -> Vec<Contribution> {
    const WITH_COFF_SECTION: u32 = 0xeffe_0000 + 20140516;
    let size = if fields.u32() == Some(WITH_COFF_SECTION) { 32 } else { 28 };
    let parse = |mut fields: Fields| {
        let section = fields.u16()?;
        let offset = fields.skip(2)?.u32()?;
        let size = fields.u32()?;
        Some(Contribution { section, offset, size, module: fields.skip(4)?.u16()? })
    };
    fields.0.chunks(size).map(Fields).filter_map(parse).collect()
}
