//! The sections and symbols of the program that the debug information describes.

use std::borrow::Cow;

use super::{Language, Position, QualifiedName, Range, demangle};
use crate::target::Architecture;

#[derive(Clone, Debug)]
pub struct Section {
    pub range: Range,
    pub is_code: bool,
}

/// Where the program's parts lie.
#[derive(Clone, Debug)]
pub struct Layout {
    pub architecture: Architecture,
    /// The address of position zero.
    pub base: u64,
    /// Sorted by position.
    pub sections: Vec<Section>,
    /// The first values of thread-local variables.
    pub thread_template: Option<Range>,
}

impl Layout {
    /// The index of the section that holds `position`, and the offset into it.
    pub fn locate(&self, position: Position) -> Option<(usize, u64)> {
        let index = self.sections.partition_point(|section| section.range.start <= position).checked_sub(1)?;
        let section = &self.sections[index];
        section.range.contains(position).then(|| (index, position.since(section.range.start)))
    }

    /// The position of data at `address`. What the linker dropped has an address outside the program.
    pub fn data_at(&self, address: u64) -> Option<Position> {
        let position = Position(address.checked_sub(self.base)?);
        self.locate(position).map(|_| position)
    }

    /// The code between two addresses, if it starts in a section of code.
    pub fn code_between(&self, start: u64, end: u64) -> Option<Range> {
        let start = Position(start.checked_sub(self.base)?);
        let section = &self.sections[self.locate(start)?.0];
        section
            .is_code
            .then(|| Range::new(start, Position(end.saturating_sub(self.base)).clamp(start, section.range.end)))
    }
}

/// A name that the linker knew.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol<'a> {
    pub position: Position,
    pub linkage_name: Cow<'a, str>,
    pub is_code: bool,
}

impl Symbol<'_> {
    pub fn source_name(&self, architecture: Architecture) -> QualifiedName {
        demangle(&self.linkage_name).unwrap_or_else(|| {
            let undecorated = self.linkage_name.strip_prefix('_').filter(|_| architecture == Architecture::X86);
            QualifiedName::new("", undecorated.unwrap_or(&self.linkage_name), Language::Other)
        })
    }
}
