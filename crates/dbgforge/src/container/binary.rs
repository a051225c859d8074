//! What debug information needs of an image or object, whatever its container.

use std::sync::Arc;

use bytes::Bytes;

use super::ReadOnlyData;
use super::pe::PdbIdentity;
use crate::model::{Layout, Position, Range, Symbol, Text};
use crate::support::bytes::u32_at;

#[derive(Clone, Debug)]
pub struct DebugLink {
    pub name: String,
    pub crc: u32,
}

/// Leads to the file that holds a part of the DWARF, as after `dwz -m`.
#[derive(Clone, Debug)]
pub struct SupplementaryLink {
    /// Empty in that file itself.
    pub name: String,
    /// Its build id, or the checksum that both have.
    pub id: Vec<u8>,
}

#[derive(Clone)]
pub struct Binary {
    pub layout: Layout,
    /// Sorted.
    pub symbols: Arc<[Symbol]>,
    /// Each section of code that the file holds, with its start; sorted.
    pub code: Vec<(Position, Bytes)>,
    /// Inflated and relocated, under their names without a prefix: `info` for `.debug_info`.
    pub dwarf: Vec<(Text, Bytes)>,
    /// An object's CodeView, relocated so that an offset is a whole position.
    pub codeview_symbols: Vec<Bytes>,
    pub codeview_types: Vec<Bytes>,
    /// Each `.eh_frame`, and its address.
    pub exception_frames: Vec<(Bytes, u64)>,
    /// The code that the platform's own unwind table covers; `None` for a table that is not read.
    pub unwind_table: Option<Vec<Range>>,
    /// Each `.pdata`, relocated so that an RVA is a position.
    pub runtime_functions: Vec<Bytes>,
    /// The sections that those may refer to, each with its start; sorted.
    pub unwind_data: Vec<(Position, Bytes)>,
    /// Only of a Windows image.
    pub read_only: ReadOnlyData,
    pub debug_id: Option<PdbIdentity>,
    /// As symbol servers spell it.
    pub code_id: Option<String>,
    pub build_id: Option<Vec<u8>>,
    pub link: Option<DebugLink>,
    pub supplementary_file: Option<SupplementaryLink>,
    /// `.gnu_debugdata`: an ELF file with the symbols of functions, compressed with xz.
    pub mini_debug_info: Option<Bytes>,
    /// The address of the first byte that is loaded, which an offset into the module counts from.
    pub load_address: u64,
    /// The sections that hold code for GPUs.
    pub device_code: Vec<Bytes>,
}

impl Binary {
    pub fn empty(layout: Layout) -> Self {
        Self {
            load_address: layout.base,
            mini_debug_info: None,
            layout,
            symbols: Arc::default(),
            code: Vec::new(),
            dwarf: Vec::new(),
            codeview_symbols: Vec::new(),
            codeview_types: Vec::new(),
            exception_frames: Vec::new(),
            unwind_table: Some(Vec::new()),
            runtime_functions: Vec::new(),
            unwind_data: Vec::new(),
            read_only: ReadOnlyData::default(),
            debug_id: None,
            code_id: None,
            build_id: None,
            link: None,
            supplementary_file: None,
            device_code: Vec::new(),
        }
    }

    pub fn dwarf_section(&self, name: &str) -> Option<&Bytes> {
        self.dwarf.iter().find(|(known, data)| known == name && !data.is_empty()).map(|(_, data)| data)
    }

    /// Even without `-g`, compilers for Microsoft's targets name themselves in a first subsection of symbols.
    pub fn has_codeview(&self) -> bool {
        let has_more = |section: &Bytes| {
            u32_at(section, 8).is_some_and(|length| section.len().saturating_sub(16) > length as usize)
        };
        !self.codeview_types.iter().all(|types| types.len() <= 4) || self.codeview_symbols.iter().any(has_more)
    }

    /// Takes over what was split off into a debug file.
    pub fn join(&mut self, debug: Binary) {
        self.dwarf = debug.dwarf;
        self.supplementary_file = debug.supplementary_file;
        if !debug.symbols.is_empty() {
            self.symbols = debug.symbols;
        }
    }
}

/// Whether a reader uses the DWARF section of this name. The rest is not worth inflating.
pub type SectionFilter = fn(&str) -> bool;
