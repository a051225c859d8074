//! What every reader fills and every writer takes.

mod in_memory;
mod source;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::in_memory::{Collected, InMemory};
pub use self::source::{Needs, Source, TypeDescriptor};
use crate::Report;
use crate::container::pe::PdbIdentity;
use crate::container::{Binary, ReadOnlyData};
use crate::model::{FrameBase, FrameRule, Layout, Position, Range, RangeSet, Symbol, TypeTable, Unit, overlapping};
use crate::target::{Architecture, Platform};
use crate::unwind::{Code, Frames};

/// A program or object with its debug information. Only the types are in memory; units are read on demand.
pub struct Program<'a> {
    pub layout: Layout,
    /// Sorted.
    pub symbols: Arc<[Symbol]>,
    pub code: Code,
    pub read_only: ReadOnlyData,
    pub frames: Frames,
    /// What ties a Windows image to its PDB.
    pub debug_id: Option<PdbIdentity>,
    /// What symbol servers know the image by.
    pub code_id: Option<String>,
    /// The files that it was read from, none of which an output may replace.
    pub inputs: Vec<PathBuf>,
    pub source: Box<dyn Source + 'a>,
}

impl<'a> Program<'a> {
    /// One of which only the debug information is known.
    pub fn new(layout: Layout, symbols: Arc<[Symbol]>, source: impl Source + 'a) -> Self {
        Self {
            code: Code::none(layout.architecture),
            layout,
            symbols,
            read_only: ReadOnlyData::default(),
            frames: Frames::default(),
            debug_id: None,
            code_id: None,
            inputs: Vec::new(),
            source: Box::new(source),
        }
    }

    /// Adds the code, the unwind tables and the ids of the file that is described.
    pub fn with_binary(mut self, binary: &Binary) -> Self {
        self.code = Code::of(binary);
        self.read_only = binary.read_only.clone();
        self.frames.add_tables_of(binary);
        self.debug_id = self.debug_id.or(binary.debug_id);
        self.code_id = binary.code_id.clone();
        self
    }

    pub fn types(&self) -> &TypeTable {
        self.source.types()
    }

    /// Whether the code at `entry` is that of several functions, which came out the same.
    pub fn is_folded(&self, entry: Position) -> bool {
        let symbols = overlapping(&self.symbols, Range::byte(entry), |it| Range::byte(it.position));
        symbols.windows(2).any(|pair| !pair[0].is_alias_of(&pair[1]))
    }

    pub fn unit_count(&self) -> usize {
        self.source.unit_count()
    }

    /// The units that are sound, one at a time.
    pub fn units<'s>(&'s self, needs: Needs, report: &mut Report) -> impl Iterator<Item = Cow<'s, Unit>> {
        (0..self.unit_count()).filter_map(move |number| self.source.unit(number, needs, report))
    }

    /// As [`Frames::rules_in`]. On Windows for x64 and ARM64, code without an entry leaves the stack pointer alone.
    pub fn rules_in(&self, code: Range) -> Vec<FrameRule> {
        let Layout { architecture, platform, .. } = self.layout;
        let has_table =
            platform == Platform::Windows && matches!(architecture, Architecture::X64 | Architecture::Arm64);
        let rules = self.frames.rules_in(code);
        if !rules.is_empty() || !has_table || !self.code.holds(code.start) || self.frames.has_runtime_function(code) {
            return rules;
        }
        let base = FrameBase::Offset(architecture.stack_pointer(), architecture.depth_at_entry());
        vec![FrameRule { range: code, base, saved: Vec::new() }]
    }

    /// The code that some unit describes.
    pub fn described_code(&self) -> RangeSet {
        self.source.extents().into_iter().map(|(range, _)| range).collect()
    }
}
