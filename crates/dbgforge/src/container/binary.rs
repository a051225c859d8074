//! What debug information needs of an image or object, whatever its container.

use bytes::Bytes;

use crate::model::{Layout, Position, Range, Symbol, Text};

#[derive(Clone, Debug)]
pub struct DebugLink {
    pub name: String,
    pub crc: u32,
}

#[derive(Clone)]
pub struct Binary {
    pub layout: Layout,
    /// Sorted.
    pub symbols: Vec<Symbol>,
    /// Each section of code that the file holds, with its start; sorted.
    pub code: Vec<(Position, Bytes)>,
    /// Inflated and relocated, under their names without a prefix: `info` for `.debug_info`.
    pub dwarf: Vec<(Text, Bytes)>,
    /// An object's CodeView, relocated so that an offset is a whole position.
    pub codeview_symbols: Vec<Bytes>,
    pub codeview_types: Vec<Bytes>,
    /// `.eh_frame`, and its address.
    pub exception_frames: (Bytes, u64),
    /// The code that the platform's own unwind table covers; `None` for a table that is not read.
    pub unwind_table: Option<Vec<Range>>,
    pub build_id: Option<Vec<u8>>,
    pub link: Option<DebugLink>,
}

impl Binary {
    pub fn empty(layout: Layout) -> Self {
        Self {
            layout,
            symbols: Vec::new(),
            code: Vec::new(),
            dwarf: Vec::new(),
            codeview_symbols: Vec::new(),
            codeview_types: Vec::new(),
            exception_frames: Default::default(),
            unwind_table: Some(Vec::new()),
            build_id: None,
            link: None,
        }
    }

    pub fn dwarf_section(&self, name: &str) -> Option<&Bytes> {
        self.dwarf.iter().find(|(known, data)| known == name && !data.is_empty()).map(|(_, data)| data)
    }

    /// Takes over what was split off into a debug file.
    pub fn join(&mut self, debug: Binary) {
        self.dwarf = debug.dwarf;
        if !debug.symbols.is_empty() {
            self.symbols = debug.symbols;
        }
    }
}

/// Whether a reader uses the DWARF section of this name. The rest is not worth inflating.
pub type SectionFilter = fn(&str) -> bool;
