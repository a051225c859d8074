//! The sections of one file of DWARF.

use bytes::Bytes;

use super::cursor::Damage;
use super::headers::{MAX_PADDING, trailing_zeros, zeroed};
use crate::container::Binary;

/// The least that a disk loses.
const SECTOR: usize = 512;

/// The start and length of the first run of at least `least` zeros.
fn run_of_zeros(data: &[u8], least: usize) -> Option<(usize, usize)> {
    // Any such run covers one of these probes.
    let probes = (0..data.len()).step_by(least).filter(|&at| data[at] == 0);
    let run_around = |at: usize| {
        let start = at - trailing_zeros(&data[..at]);
        (start, data[start..].iter().take_while(|&&byte| byte == 0).count())
    };
    probes.map(run_around).find(|&(_, count)| count >= least)
}

#[derive(Clone, Default)]
pub struct Sections {
    pub(super) info: Bytes,
    pub(super) types: Bytes,
    pub(super) abbrev: Bytes,
    pub(super) addr: Bytes,
    frame: Bytes,
    pub(super) line: Bytes,
    pub(super) line_str: Bytes,
    pub(super) loc: Bytes,
    pub(super) loclists: Bytes,
    pub(super) ranges: Bytes,
    pub(super) rnglists: Bytes,
    pub(super) str: Bytes,
    pub(super) str_offsets: Bytes,
    pub(super) cu_index: Bytes,
    pub(super) tu_index: Bytes,
    /// The strings of the supplementary file.
    pub(super) supplementary_str: Option<Bytes>,
    /// The strings are then those of all its units.
    pub(super) is_part_of_package: bool,
}

impl Sections {
    pub fn of(binary: &Binary) -> Self {
        let mut sections = Self::default();
        for (name, data) in &binary.dwarf {
            sections.add(name, data.clone());
        }
        sections
    }

    /// Of a `.dwo` or `.dwp` file, which may hold the skeletons too.
    pub fn of_split(binary: &Binary) -> Self {
        if binary.dwarf_section("info.dwo").is_none() {
            return Self::of(binary);
        }
        let mut sections = Self::default();
        for (name, data) in &binary.dwarf {
            if let Some(name) = name.strip_suffix(".dwo").or(name.ends_with("_index").then_some(name)) {
                sections.add(name, data.clone());
            }
        }
        sections
    }

    pub fn take_strings_of(&mut self, supplement: &Sections) {
        self.supplementary_str = Some(supplement.str.clone());
    }

    /// Whether the reader uses the section `.debug_NAME`.
    pub fn uses(name: &str) -> bool {
        Self::default().add(name, Bytes::new())
    }

    /// Zeros read as empty names, tables and lists, so their loss would not show otherwise. Addresses and the ranges
    /// of DWARF 4 may rightly be zeros, where the linker dropped code.
    pub(super) fn zeroed_parts(&self) -> Vec<Damage> {
        let tables = [
            (".debug_abbrev", &self.abbrev),
            (".debug_line", &self.line),
            (".debug_line_str", &self.line_str),
            (".debug_str", &self.str),
        ];
        let lists = [
            (".debug_frame", &self.frame, SECTOR),
            (".debug_rnglists", &self.rnglists, SECTOR),
            (".debug_str_offsets", &self.str_offsets, SECTOR),
            // GCC's view numbers are mostly zeros.
            (".debug_loc", &self.loc, 4 * SECTOR),
            (".debug_loclists", &self.loclists, 4 * SECTOR),
        ];
        let mut damages = Vec::new();
        for (name, data) in tables {
            let zeros = trailing_zeros(data);
            let at_end = (zeros > MAX_PADDING).then(|| (data.len() - zeros, zeros));
            damages.extend(at_end.or_else(|| run_of_zeros(data, SECTOR)).map(|(at, count)| zeroed(name, at, count)));
        }
        for (name, data, least) in lists {
            damages.extend(run_of_zeros(data, least).map(|(at, count)| zeroed(name, at, count)));
        }
        damages
    }

    /// Takes the section `.debug_NAME`, if the reader uses it.
    fn add(&mut self, name: &str, data: Bytes) -> bool {
        match name {
            "info" => self.info = data,
            "types" => self.types = data,
            "abbrev" => self.abbrev = data,
            "addr" => self.addr = data,
            "frame" => self.frame = data,
            "line" => self.line = data,
            "line_str" => self.line_str = data,
            "loc" => self.loc = data,
            "loclists" => self.loclists = data,
            "ranges" => self.ranges = data,
            "rnglists" => self.rnglists = data,
            "str" => self.str = data,
            "str_offsets" => self.str_offsets = data,
            "cu_index" => self.cu_index = data,
            "tu_index" => self.tu_index = data,
            _ => return false,
        }
        true
    }
}
