//! Plain sections and relocations, for a compiler that writes its own objects.

use super::tables::Destination;
use super::write::Written;
use super::{DebugFormat, Model, WriteOptions};
use crate::codeview::write::natvis_file;
use crate::container::{Fixup, NewSection, RelocationKind, SectionKind, Target};
use crate::{Report, Result};

/// What [`Model::write`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sections<'a> {
    /// In COFF, several may have one name.
    pub sections: Vec<Section<'a>>,
    /// A file for the linker's `/natvis`. With it, CodeView shows tagged unions and numbers that it has no type for as values.
    pub natvis: String,
    /// What they hold, and what was left out.
    pub report: Report,
}

/// A section for an object.
#[derive(Debug)]
#[non_exhaustive]
pub struct Section<'a> {
    /// As the platform's format has it. In Mach-O, the segment is `__DWARF` or, for an unwind table, `__TEXT`.
    pub name: &'static str,
    /// Whether it is loaded.
    pub kind: SectionKind,
    /// In bytes.
    pub alignment: u32,
    /// Each field that is to be relocated holds zero.
    pub bytes: Vec<u8>,
    /// By rising offset.
    pub relocations: Vec<Relocation<'a>>,
    /// The section is to be a COMDAT that is associated with the one of this symbol.
    pub comdat: Option<&'a str>,
}

/// A field that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation<'a> {
    /// Into the section.
    pub offset: usize,
    /// What it takes of its target.
    pub kind: RelocationKind,
    /// What it refers to.
    pub target: RelocationTarget<'a>,
    /// Added to the target. A format whose relocations have no addends wants it in the field.
    pub addend: i64,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget<'a> {
    /// One of the model's symbols.
    Symbol(&'a str),
    /// The start of the section with this index in [`Sections::sections`].
    Section(usize),
}

impl Model {
    /// The sections of debug information and the unwind tables, for the model's own platform.
    pub fn write(&self, options: &WriteOptions) -> Result<Sections<'_>> {
        self.for_own_object(|to| self.sections_for(to, options))
    }

    /// The unwind tables alone.
    pub fn write_unwind_tables(&self) -> Result<Sections<'_>> {
        self.for_own_object(|to| {
            let mut written = Written { sections: Vec::new(), natvis: String::new(), report: Report::default() };
            self.add_unwind_tables(
                &self.checked(to, true)?,
                to,
                DebugFormat::Dwarf5,
                &mut written.sections,
                &mut written.report,
            )?;
            Ok(written)
        })
    }

    fn for_own_object(&self, write: impl FnOnce(&Destination) -> Result<Written>) -> Result<Sections<'_>> {
        let comdat_of = |position| {
            let anchor = (!self.comdats.is_empty()).then(|| self.anchor_of(position))??.0;
            Some(self.anchors[anchor].position).filter(|start| self.comdats.binary_search(start).is_ok())
        };
        let code = self.own_code();
        let to = Destination {
            comdat_of: &comdat_of,
            has_own_tables: true,
            is_memory: false,
            ..Destination::in_memory(self.layout.platform, &code)
        };
        let Written { sections, natvis, report } = write(&to)?;
        Ok(Sections {
            sections: sections.into_iter().map(|section| self.with_names(section)).collect::<Result<_>>()?,
            natvis: natvis_file([&*natvis]),
            report,
        })
    }

    pub(super) fn with_names(
        &self,
        NewSection { name, kind, alignment, bytes, fixups, follows }: NewSection,
    ) -> Result<Section<'_>> {
        let mut relocations = Vec::with_capacity(fixups.len());
        for Fixup { offset, kind, target, addend } in fixups {
            let (target, beyond) = match target {
                Target::Section(index) => (RelocationTarget::Section(index), 0),
                Target::Program(position) => {
                    self.symbol_of(position).map(|(name, beyond)| (RelocationTarget::Symbol(name), beyond))?
                }
            };
            let addend = if kind == RelocationKind::SectionIndex16 { 0 } else { addend.wrapping_add(beyond as i64) };
            relocations.push(Relocation { offset, kind, target, addend });
        }
        let comdat = follows.map(|position| self.symbol_of(position)).transpose()?.map(|symbol| symbol.0);
        Ok(Section { name, kind, alignment, bytes, relocations, comdat })
    }
}
