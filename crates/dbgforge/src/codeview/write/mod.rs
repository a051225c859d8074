//! Writes the model as CodeView records.

mod adapt;
mod bare;
mod constants;
mod derived;
mod dynamic;
mod fields;
mod frame_data;
mod globals;
mod heap;
mod hoist;
mod lines;
mod locals;
mod module;
mod natvis;
mod object;
mod pieces;
mod placement;
mod primitives;
mod procedure;
mod shadowing;
mod spelling;
mod type_records;
mod types;
mod views;
mod virtual_bases;
mod wrappers;

pub use bare::{BareProcedure, write_bare};
pub use dynamic::dynamic_types;
pub use frame_data::{FrameData, caller_popped_bytes, frame_data};
pub use globals::{put_public, shared_globals};
pub use module::{Module, ModuleWriter, Scratch, Shared, linker_module, write_module};
pub use natvis::{builtin_natvis, follows_references, natvis_entries, natvis_file, tag_member_name};
pub use object::{CodeViewSections, ObjectWriter};
pub use shadowing::WeakGlobal;
pub use spelling::{Spelling, readable_type};
pub use types::{TypeIndexes, report_absent, write_types};

use std::sync::{Mutex, PoisonError};

use crate::container::ReadOnlyData;
use crate::model::{File, GlobalNames, Layout, Position, Text, TypeTable};
use crate::program::Needs;
use crate::support::bytes::Put;
use crate::unwind::Code;

/// CodeView has no use for anything that a reader may leave out.
pub const NEEDS: Needs = Needs::BASIC;

/// Gives the MD5 of a source file.
pub type ChecksumOf<'a> = dyn Fn(&File) -> Option<[u8; 16]> + Sync + 'a;

/// What all modules of a program are written against.
pub struct Context<'a> {
    pub layout: &'a Layout,
    pub code: &'a Code,
    pub read_only: &'a ReadOnlyData,
    pub types: &'a TypeTable,
    pub indexes: &'a TypeIndexes,
    pub spelling: &'a Spelling,
    /// Of all units, as far as they are known.
    pub global_names: &'a GlobalNames,
    /// Where the debugger will find a source file.
    pub path_of: &'a (dyn Fn(&str) -> Text + Sync),
    pub checksum_of: &'a ChecksumOf<'a>,
    /// Whether each call leaves the registers alone that the platform's convention says it does.
    pub keeps_registers: bool,
    /// For an object: the position behind each address so far. An address is its index, until it becomes a relocation.
    pub positions: Option<&'a Mutex<Vec<Position>>>,
}

impl Context<'_> {
    fn is_object(&self) -> bool {
        self.positions.is_some()
    }

    #[inline]
    fn address(&self, position: Position) -> SectionOffset {
        let Some(positions) = &self.positions else { return SectionOffset::of(position, self.layout) };
        let mut positions = positions.lock().unwrap_or_else(PoisonError::into_inner);
        positions.push(position);
        SectionOffset { section: 0, offset: positions.len() as u32 - 1 }
    }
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
