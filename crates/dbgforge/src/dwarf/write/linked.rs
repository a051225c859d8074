//! DWARF 5 for a linked image. The types come first, so each later unit is made on its own, on any thread.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::nesting::nest_calls;
use super::parameters::match_signatures;
use super::placed::PlacedTypes;
use super::{Part, UnitWriter};
use crate::Report;
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::convert::{Encoder, Writer};
use crate::model::*;
use crate::program::{Needs, Program};
use crate::unwind::DebugFrame;

const VERSION: u16 = 5;
/// `.debug_frame` follows the others.
const FRAMES: usize = Part::Addresses as usize + 1;

/// It waits in a temporary file, since all of them together may be larger than memory should be.
pub struct LinkedSection {
    pub name: &'static str,
    pub size: u32,
    pub file: BufWriter<File>,
}

pub struct LinkedDwarf {
    pub sections: Vec<LinkedSection>,
    /// The entry and name of each function.
    pub functions: Vec<(Position, Text)>,
}

pub struct LinkedWriter<'p> {
    program: &'p Program<'p>,
    /// For the temporary files.
    folder: &'p Path,
    path_of: &'p (dyn Fn(&str) -> Text + Sync),
    written: LinkedDwarf,
    /// The code of the functions so far.
    described: Vec<Range>,
}

pub struct UnitEncoder<'p> {
    placed: PlacedTypes,
    path_of: &'p (dyn Fn(&str) -> Text + Sync),
}

/// Offsets into its sections count from its own parts of them.
#[derive(Default)]
pub struct EncodedUnit {
    sections: Vec<NewSection>,
    functions: Vec<(Position, Text)>,
    code: Vec<Range>,
}

impl<'p> LinkedWriter<'p> {
    /// `path_of` gives the path that a source file gets.
    pub fn new(program: &'p Program, folder: &'p Path, path_of: &'p (dyn Fn(&str) -> Text + Sync)) -> Self {
        let written = LinkedDwarf { sections: Vec::new(), functions: Vec::new() };
        Self { program, folder, path_of, written, described: Vec::new() }
    }

    fn append(&mut self, mut parts: Vec<NewSection>) -> io::Result<()> {
        let Layout { base, thread_template, .. } = self.program.layout;
        let sections = &mut self.written.sections;
        for part in parts.iter().skip(sections.len()) {
            let file = BufWriter::with_capacity(1 << 16, tempfile::tempfile_in(self.folder)?);
            sections.push(LinkedSection { name: part.name, size: 0, file });
        }
        for part in &mut parts {
            for fixup in &part.fixups {
                let target = match (fixup.target, fixup.kind) {
                    (Target::Section(index), _) => sections[index].size.into(),
                    (Target::Program(position), RelocationKind::SectionOffset32) => {
                        position.since(thread_template.unwrap_or_default().start)
                    }
                    (Target::Program(position), _) => base.wrapping_add(position.0),
                };
                NewSection::fill(&mut part.bytes, fixup, (target as i64).wrapping_add(fixup.addend));
            }
        }
        for (section, part) in sections.iter_mut().zip(parts) {
            let size = u32::try_from(part.bytes.len()).ok().and_then(|more| section.size.checked_add(more));
            section.size = size.ok_or_else(|| io::Error::other(format!("{} would pass 4 GiB", section.name)))?;
            section.file.write_all(&part.bytes)?;
        }
        Ok(())
    }
}

fn frames_of(program: &Program, code: &[Range]) -> NewSection {
    let mut table = DebugFrame::new(program.layout.architecture, FRAMES);
    code.iter().for_each(|&range| table.add(&program.rules_in(range)));
    table.finish()
}

impl Encoder<'_> for UnitEncoder<'_> {
    type Part = EncodedUnit;

    fn encode(&self, program: &Program, units: std::ops::Range<usize>, report: &mut Report) -> EncodedUnit {
        let needs = Needs { source_text: false, findings: false, ..Needs::ALL };
        let unit = program.source.unit(units.start, needs, report).map(Cow::into_owned);
        let Some(mut unit) = unit.filter(|unit| !unit.functions.is_empty() || !unit.globals.is_empty()) else {
            return EncodedUnit::default();
        };
        // Where `C:` starts no absolute path, gdb would put the unit's folder before each.
        unit.directory.clear();
        unit.name = (self.path_of)(&unit.name);
        unit.files.iter_mut().for_each(|file| file.path = (self.path_of)(&file.path));
        unit.functions.iter_mut().for_each(|function| nest_calls(&mut function.scopes, report));
        match_signatures(&mut unit, program.types(), report);
        let mut writer = UnitWriter::new(program, VERSION, &|_| false, Some(&self.placed));
        writer.report = report.branch();
        writer.unit(&unit, false);
        let mut sections = writer.finish(report);
        let code: Vec<_> = unit.functions.iter().flat_map(|function| function.ranges().iter()).collect();
        sections.push(frames_of(program, &code));
        let starts =
            unit.functions.iter().flat_map(|function| function.ranges().iter().map(move |part| (part.start, function)));
        EncodedUnit {
            sections,
            functions: starts.map(|(start, function)| (start, unit.name_of(function).into())).collect(),
            code,
        }
    }

    fn size_of(unit: &EncodedUnit) -> usize {
        unit.sections.iter().map(|section| section.bytes.len() + size_of_val(&section.fixups[..])).sum()
    }
}

/// C's types read the same in a unit of C++, but there a structure's name also stands alone.
fn language_of_types(types: &TypeTable) -> Language {
    let is_of_cpp = |ty: &Type| {
        ty.name().is_some_and(|name| !name.scope().is_empty())
            || matches!(ty, Type::Aggregate(class) if !class.methods.is_empty() || !class.bases.is_empty())
    };
    if types.iter().any(|(_, ty)| is_of_cpp(ty)) { Language::Cpp } else { Language::C }
}

impl<'p> Writer<'p> for LinkedWriter<'p> {
    type Encoder = UnitEncoder<'p>;
    type Output = LinkedDwarf;
    type Error = io::Error;

    fn start(&mut self, program: &'p Program, report: &mut Report) -> io::Result<Self::Encoder> {
        let types = program.types();
        let mut writer = UnitWriter::new(program, VERSION, &|_| false, None);
        writer.report = report.branch();
        writer.declared = Some(PlacedTypes::default());
        writer.queue.add_all(types);
        let producer = concat!("dbgforge ", env!("CARGO_PKG_VERSION")).into();
        writer.unit(
            &Unit { name: "<types>".into(), producer, language: language_of_types(types), ..Unit::default() },
            true,
        );
        let mut placed = writer.declared.take().unwrap_or_default();
        placed.offsets = writer.queue.offsets(&writer.out.offsets);
        placed.names.sort_unstable();
        self.append(writer.finish(report))?;
        Ok(UnitEncoder { placed, path_of: self.path_of })
    }

    fn add(&mut self, mut unit: EncodedUnit, _: &mut Report) -> io::Result<()> {
        self.written.functions.append(&mut unit.functions);
        self.described.append(&mut unit.code);
        self.append(unit.sections)
    }

    fn finish(mut self, _: Self::Encoder, _: &mut Report) -> io::Result<LinkedDwarf> {
        let described: RangeSet = self.described.drain(..).collect();
        let rest: Vec<_> =
            self.program.frames.extents().into_iter().flat_map(|extent| described.gaps(extent)).collect();
        let empty = self.written.sections.iter().take(FRAMES).map(|it| NewSection::new(it.name, SectionKind::Debug, 1));
        self.append(empty.chain([frames_of(self.program, &rest)]).collect())?;
        self.written.sections.retain(|section| section.size > 0);
        Ok(self.written)
    }
}
