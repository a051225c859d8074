//! The sections and symbols of the program that the debug information describes.

use super::{Language, Position, QualifiedName, Range, Text, demangle};
use crate::target::{Architecture, Platform};

#[derive(Clone, Debug)]
pub struct Section {
    pub name: Text,
    pub range: Range,
    pub is_code: bool,
}

/// Where the program's parts lie.
#[derive(Clone, Debug)]
pub struct Layout {
    pub architecture: Architecture,
    pub platform: Platform,
    /// Whether positions stand for addresses. In an object they mean something only within a section.
    pub is_linked: bool,
    /// The address of position zero.
    pub base: u64,
    /// Sorted by position.
    pub sections: Vec<Section>,
    /// The first values of thread-local variables.
    pub thread_template: Option<Range>,
}

impl Layout {
    /// Whether thread-locals are given by their offsets, and not by places in the template.
    pub fn has_thread_offsets(&self) -> bool {
        self.is_linked && self.platform == Platform::SystemV
    }

    /// The place of a thread-local's first value.
    pub fn thread_local_at(&self, offset: u64) -> Option<Position> {
        let position = self.thread_template?.start.plus(offset);
        self.locate(position).map(|_| position)
    }

    pub fn code_ranges(&self) -> impl Iterator<Item = Range> {
        self.sections.iter().filter(|section| section.is_code).map(|section| section.range)
    }

    /// The index of the section that holds `position`, and the offset into it.
    #[inline]
    pub fn locate(&self, position: Position) -> Option<(usize, u64)> {
        // Nearly all that is asked for is code, which comes first.
        if let Some(first) = self.sections.first().filter(|first| first.range.contains(position)) {
            return Some((0, position.since(first.range.start)));
        }
        let index = self.sections.partition_point(|section| section.range.start <= position).checked_sub(1)?;
        let section = &self.sections[index];
        section.range.contains(position).then(|| (index, position.since(section.range.start)))
    }

    /// As [`Self::locate`], but a value of no size may also lie at a section's end.
    #[inline]
    pub fn locate_data(&self, position: Position) -> Option<(usize, u64)> {
        let at_end =
            || self.locate(Position(position.0.checked_sub(1)?)).map(|(section, offset)| (section, offset + 1));
        self.locate(position).or_else(at_end)
    }

    /// The position of data at `address`. What the linker dropped has an address outside the program.
    pub fn data_at(&self, address: u64) -> Option<Position> {
        let position = Position(address.checked_sub(self.base)?);
        self.locate_data(position).map(|_| position)
    }

    /// The code between two addresses, if it starts in a section of code.
    #[inline]
    pub fn code_between(&self, start: u64, end: u64) -> Option<Range> {
        let start = Position(start.checked_sub(self.base)?);
        let section = match self.sections.first() {
            Some(first) if first.range.contains(start) => first,
            _ => &self.sections[self.locate(start)?.0],
        };
        section
            .is_code
            .then(|| Range::new(start, Position(end.saturating_sub(self.base)).min(section.range.end).max(start)))
    }
}

/// A name that the linker knew.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub position: Position,
    pub linkage_name: Text,
    pub is_code: bool,
}

impl Symbol {
    /// A name for code that has lines and no function.
    pub fn name_of_code(symbol: Option<&Self>, start: Position, layout: &Layout) -> QualifiedName {
        let by_position = || QualifiedName::new("", &format!("code_{:x}", start.0), Language::Other);
        symbol.map_or_else(by_position, |symbol| symbol.source_name(layout))
    }

    /// Whether two names of one address stand for the same function of the source.
    pub fn is_alias_of(&self, other: &Self) -> bool {
        // Without decoration, a symbol version and GCC's `.localalias`.
        let [a, b] = [self, other].map(|it| {
            let name = it.linkage_name.trim_start_matches('_').trim_end_matches(".localalias");
            if name.starts_with(['?', '@']) { name } else { name.split('@').next().unwrap_or(name) }.as_bytes()
        });
        let Some(at) = a.iter().zip(b).position(|(a, b)| a != b) else { return a.len() == b.len() };
        // Itanium's variants of a constructor or destructor differ in one digit.
        a.starts_with(b"Z")
            && matches!((&a[..at], a[at], b[at]), ([.., b'C' | b'D'] | [.., b'C', b'I'], b'1'..=b'5', b'1'..=b'5'))
            && a[at + 1..] == b[at + 1..]
    }

    pub fn source_name(&self, layout: &Layout) -> QualifiedName {
        let is_decorated = match layout.platform {
            Platform::Windows => layout.architecture == Architecture::X86,
            platform => platform == Platform::Apple,
        };
        // ptxas calls a kernel's copy of a function `$KERNEL$FUNCTION`.
        let copied = if layout.architecture == Architecture::Sass { self.linkage_name.strip_prefix('$') } else { None };
        let name = copied.and_then(|rest| rest.split_once('$')).map_or(&*self.linkage_name, |parts| parts.1);
        demangle(name).unwrap_or_else(|| {
            let undecorated = if is_decorated { name.strip_prefix('_').unwrap_or(name) } else { name };
            QualifiedName::new("", undecorated, Language::Other)
        })
    }
}
