//! Writes the model as CodeView records.

mod adapt;
mod derived;
mod fields;
mod frame_data;
mod globals;
mod hoist;
mod lines;
mod locals;
mod module;
mod natvis;
mod pieces;
mod placement;
mod primitives;
mod procedure;
mod spelling;
mod type_records;
mod types;

pub use frame_data::{FrameData, frame_data};
pub use globals::{put_public, shared_globals};
pub use module::{Module, ModuleWriter, Shared, linker_module};
pub use natvis::{builtin_natvis, tag_member_name};
pub use spelling::Spelling;
pub use types::{TypeIndexes, report_absent, write_types};

use crate::model::{Layout, Position, Text, TypeTable};
use crate::support::bytes::Put;
use crate::unwind::Code;

/// What all modules of a program are written against.
pub struct Context<'a> {
    pub layout: &'a Layout,
    pub code: &'a Code,
    pub types: &'a TypeTable,
    pub indexes: &'a TypeIndexes,
    pub spelling: &'a Spelling,
    /// Where the debugger will find a source file.
    pub path_of: &'a (dyn Fn(&str) -> Text + Sync),
}

/// A position as CodeView has it. Sections count from 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SectionOffset {
    pub section: u16,
    pub offset: u32,
}

impl SectionOffset {
    #[inline]
    pub fn of(position: Position, layout: &Layout) -> Self {
        layout
            .locate_data(position)
            .map_or_else(Self::default, |(section, offset)| Self { section: section as u16 + 1, offset: offset as u32 })
    }

    #[inline]
    fn put(self, out: &mut Vec<u8>) -> &mut Vec<u8> {
        out.u32(self.offset).u16(self.section)
    }
}
