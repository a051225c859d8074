//! The sections of one file of DWARF.

use std::borrow::Cow;

#[derive(Default)]
pub struct Sections<'a> {
    /// A split file has one for each type unit.
    pub(super) info: Vec<Cow<'a, [u8]>>,
    pub(super) types: Vec<Cow<'a, [u8]>>,
    pub(super) abbrev: Cow<'a, [u8]>,
    pub(super) addr: Cow<'a, [u8]>,
    pub(super) line: Cow<'a, [u8]>,
    pub(super) line_str: Cow<'a, [u8]>,
    pub(super) loc: Cow<'a, [u8]>,
    pub(super) loclists: Cow<'a, [u8]>,
    pub(super) ranges: Cow<'a, [u8]>,
    pub(super) rnglists: Cow<'a, [u8]>,
    pub(super) str: Cow<'a, [u8]>,
    pub(super) str_offsets: Cow<'a, [u8]>,
}

impl<'a> Sections<'a> {
    /// Whether the reader uses the section `.debug_NAME`.
    pub fn uses(name: &str) -> bool {
        Self::default().add(name, Cow::default())
    }

    /// Takes the section `.debug_NAME` or `.debug_NAME.dwo`, if the reader uses it.
    pub fn add(&mut self, name: &str, data: Cow<'a, [u8]>) -> bool {
        match name.strip_suffix(".dwo").unwrap_or(name) {
            "info" => self.info.push(data),
            "types" => self.types.push(data),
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
