//! Reads CodeView records into the model. Faults that a debugger would trip over are reported on the way.

mod faults;
mod frame_data;
mod frame_program;
mod globals;
mod imports;
mod locals;
mod locations;
mod members;
mod module;
mod msvc;
mod object;
mod places;
mod primitives;
mod procedure;
mod subsections;
mod table;
mod types;

pub use frame_data::{FRAME_RECORD_SIZE, frame_rules, framed_functions};
pub use globals::{global_of, typedef_of};
pub use imports::{Imports, read_exports};
pub use module::{Module, read_module};
pub use object::{ObjectReader, TypeServer, described_code, type_server_of};
pub use subsections::split_subsections;
pub use table::RecordTable;
pub use types::Types;

use std::sync::Arc;

use crate::model::{Layout, Position, Range, Symbol};
use crate::support::fields::Fields;
use crate::unwind::{Code, Frames};

/// What all modules of a program are read against.
pub struct Context {
    pub layout: Layout,
    /// Sorted.
    pub symbols: Arc<[Symbol]>,
    pub types: Types,
    /// In an object these are the types' own records.
    pub ids: RecordTable,
    /// Of the image or object, if that is at hand.
    pub code: Code,
    pub unwind_tables: Frames,
    /// x86's; sorted and disjoint.
    pub frame_data: Vec<frame_data::FrameRecord>,
    pub framed_functions: Vec<Range>,
}

impl Context {
    pub fn to_frames(&self) -> Frames {
        Frames::listed(self.frame_data.iter().map(|(rule, _)| rule.clone()).collect(), self.framed_functions.clone())
    }

    /// Reads an offset and a section. The inner `None` is code or data that the linker dropped.
    fn position(&self, fields: &mut Fields) -> Option<Option<Position>> {
        let offset = fields.u32()?;
        let section = fields.u16()?;
        Some(position_of(&self.layout, section, offset))
    }
}

/// Sections count from 1. An object has been relocated so that an offset is a whole position.
pub fn position_of(layout: &Layout, section: u16, offset: u32) -> Option<Position> {
    let section = layout.sections.get(usize::from(section).checked_sub(1)?)?;
    Some(if layout.is_linked { section.range.start.plus(offset.into()) } else { Position(offset.into()) })
}
