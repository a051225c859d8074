//! The sections of one file of DWARF.

use bytes::Bytes;

use super::cursor::Damage;
use super::headers::{MAX_PADDING, trailing_zeros, zeroed};
use crate::container::Binary;

#[derive(Default)]
pub struct Sections {
    pub(super) info: Bytes,
    pub(super) types: Bytes,
    pub(super) abbrev: Bytes,
    pub(super) addr: Bytes,
    pub(super) line: Bytes,
    pub(super) line_str: Bytes,
    pub(super) loc: Bytes,
    pub(super) loclists: Bytes,
    pub(super) ranges: Bytes,
    pub(super) rnglists: Bytes,
    pub(super) str: Bytes,
    pub(super) str_offsets: Bytes,
}

impl Sections {
    pub fn of(binary: &Binary) -> Self {
        let mut sections = Self::default();
        for (name, data) in &binary.dwarf {
            sections.add(name, data.clone());
        }
        sections
    }

    /// Whether the reader uses the section `.debug_NAME`.
    pub fn uses(name: &str) -> bool {
        name == "frame" || Self::default().add(name, Bytes::new())
    }

    /// Zeros read as empty names and tables, so their loss would not show otherwise. Lists and addresses may rightly
    /// end in zeros, where the linker dropped code.
    pub(super) fn zeroed_ends(&self) -> impl Iterator<Item = Damage> {
        let sections = [
            (".debug_abbrev", &self.abbrev),
            (".debug_line", &self.line),
            (".debug_line_str", &self.line_str),
            (".debug_str", &self.str),
        ];
        sections.into_iter().filter_map(|(name, data)| {
            let zeros = trailing_zeros(data);
            (zeros > MAX_PADDING).then(|| zeroed(name, data.len() - zeros, zeros))
        })
    }

    /// Takes the section `.debug_NAME`, if the reader uses it.
    fn add(&mut self, name: &str, data: Bytes) -> bool {
        match name {
            "info" => self.info = data,
            "types" => self.types = data,
            "abbrev" => self.abbrev = data,
            "addr" => self.addr = data,
            "line" => self.line = data,
            "line_str" => self.line_str = data,
            "loc" => self.loc = data,
            "loclists" => self.loclists = data,
            "ranges" => self.ranges = data,
            "rnglists" => self.rnglists = data,
            "str" => self.str = data,
            "str_offsets" => self.str_offsets = data,
            _ => return false,
        }
        true
    }
}
