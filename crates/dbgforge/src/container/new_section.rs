//! Sections that a writer has made, before they are in an object.

use crate::model::Position;
use crate::support::bytes::Put;
use crate::target::Architecture;

/// What a section is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SectionKind {
    /// Only debuggers read it, so it is not loaded.
    Debug,
    /// It is loaded, as data that is only read.
    Unwind,
}

/// What a relocation asks the linker for, of its target plus its addend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationKind {
    /// The address, in 32 bits.
    Address32,
    /// The address, in 64 bits.
    Address64,
    /// The distance from the start of the relocated field.
    Relative32,
    /// The same in 64 bits, for Mach-O.
    Relative64,
    /// The offset into the target's section: `SECREL` in COFF, and a plain 32-bit address in ELF.
    SectionOffset32,
    /// The number of the target's section: `SECTION` in COFF.
    SectionIndex16,
    /// The offset from the image's base: `ADDR32NB` in COFF.
    ImageOffset32,
    /// The offset into each thread's storage: `R_386_TLS_LDO_32` or `R_X86_64_DTPOFF32`.
    ThreadOffset32,
}

impl RelocationKind {
    /// Of the relocated field, in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::SectionIndex16 => 2,
            Self::Address64 | Self::Relative64 => 8,
            _ => 4,
        }
    }

    pub(crate) fn address(architecture: Architecture) -> Self {
        if architecture.pointer_size() == 8 { Self::Address64 } else { Self::Address32 }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    Program(Position),
    /// The start of another new section, by its index.
    Section(usize),
}

#[derive(Clone, Copy)]
pub struct Fixup {
    pub offset: usize,
    pub kind: RelocationKind,
    pub target: Target,
    pub addend: i64,
}

pub struct NewSection {
    pub name: &'static str,
    pub kind: SectionKind,
    pub alignment: u32,
    /// Each field that is to be relocated holds zero.
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// In COFF, the linker keeps the section only if it keeps the COMDAT that holds this position.
    pub follows: Option<Position>,
}

impl NewSection {
    pub fn new(name: &'static str, kind: SectionKind, alignment: u32) -> Self {
        Self { name, kind, alignment, bytes: Vec::new(), fixups: Vec::new(), follows: None }
    }

    /// Appends a field that is to be relocated.
    #[inline]
    pub fn refer(&mut self, kind: RelocationKind, target: Target, addend: i64) -> &mut Vec<u8> {
        self.refer_at(self.bytes.len(), kind, target, addend);
        self.bytes.sized(0, kind.size())
    }

    #[inline]
    pub fn refer_at(&mut self, offset: usize, kind: RelocationKind, target: Target, addend: i64) {
        self.fixups.push(Fixup { offset, kind, target, addend });
    }

    pub fn append(&mut self, other: &NewSection) -> &mut Vec<u8> {
        let start = self.bytes.len();
        self.fixups.extend(other.fixups.iter().map(|&fixup| Fixup { offset: start + fixup.offset, ..fixup }));
        self.bytes.bytes(&other.bytes)
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.fixups.clear();
    }

    /// Stores a number in a fixup's field.
    pub(crate) fn fill(bytes: &mut [u8], fixup: &Fixup, value: i64) {
        bytes[fixup.offset..][..fixup.kind.size()].copy_from_slice(&value.to_le_bytes()[..fixup.kind.size()]);
    }
}

/// Removes the empty sections, to which nothing refers.
pub fn without_empty(mut sections: Vec<NewSection>) -> Vec<NewSection> {
    let kept = sections
        .iter()
        .scan(0, |count, section| Some(std::mem::replace(count, *count + usize::from(!section.bytes.is_empty()))));
    let indexes: Vec<usize> = kept.collect();
    sections.retain(|section| !section.bytes.is_empty());
    for fixup in sections.iter_mut().flat_map(|section| &mut section.fixups) {
        if let Target::Section(index) = &mut fixup.target {
            *index = indexes[*index];
        }
    }
    sections
}

/// Gives the start of the COMDAT that holds a position, if one does.
pub type ComdatOf<'a> = &'a (dyn Fn(Position) -> Option<Position> + Sync);
