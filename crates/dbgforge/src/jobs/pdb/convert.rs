//! Streams an image's units through the CodeView writer into a PDB.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::dwarf_files::{self, SplitFiles, damaged, dwarf_sections};
use super::path_map::PathMap;
use super::symbols::{symbols_and_publics, undescribed_functions, undescribed_main};
use super::{Attachments, DebugSource, Job, parse_image};
use crate::codeview::write::{
    Context, FrameData, Spelling, builtin_natvis, frame_data, shared_globals, write_module, write_types,
};
use crate::container::coff::SectionHeader;
use crate::container::pe::Image;
use crate::dwarf::read::{Opened, Program, Reader, Sections};
use crate::model::{Position, Range, Section, Symbol};
use crate::pdb::{Contents, PAGE_SIZES, PdbWriter, is_too_large};
use crate::support::files::Staged;
use crate::support::pipeline::in_order;
use crate::target::Architecture;
use crate::unwind::{CallFrames, Code, FrameSection};
use crate::{Error, ErrorKind, Omission, Report, Result};

/// The share of the time that passes before the first unit is written.
const SCAN_SHARE: f64 = 0.4;

pub struct Conversion<'a> {
    pub job: &'a Job<'a>,
    pub source: &'a DebugSource,
    /// Of the image as it will be.
    pub sections: &'a [SectionHeader],
    pub attachments: &'a Attachments,
}

/// All that is known before the first byte of the PDB is written.
struct Input<'a> {
    reader: &'a Reader<'a>,
    program: Program<'a>,
    publics: &'a [Symbol<'a>],
}

impl Conversion<'_> {
    pub fn run(&self, pdb: &Staged) -> Result<Report> {
        let Job { image, options, .. } = *self.job;
        let (path, separate) = match self.source {
            DebugSource::File { path, bytes } => (path.as_path(), Some(parse_image(path, bytes)?)),
            _ => (self.job.path, None),
        };
        let debug = separate.as_ref().unwrap_or(image);
        let layout = image.layout();
        let debug_frame = debug.coff.sections.iter().find(|section| section.debug_name() == Some("frame"));
        let debug_frame = debug_frame
            .map(|section| section.contents())
            .transpose()
            .map_err(|cause| damaged(path, cause))?
            .unwrap_or_default();
        let (sections, ((symbols, publics), frames)) = rayon::join(
            || if options.publics_only { Ok(Sections::default()) } else { dwarf_sections(&debug.coff, path) },
            || {
                rayon::join(
                    || symbols_and_publics(image, debug, &layout),
                    || CallFrames::new(&layout, &debug_frame, exception_frames(image)),
                )
            },
        );
        if options.publics_only && publics.is_empty() {
            return Err(Error::new(ErrorKind::NoDebugInformation, path, "has neither symbols nor exports"));
        }

        let (sections, mut report) = (sections?, Report::default());
        let mut opened = Opened::new(&sections);
        let split_files = SplitFiles::read(&opened, self.job.path, &mut report);
        let split_sections = split_files.parse(&mut report);
        dwarf_files::join(&mut opened, &split_sections, &mut report);

        let code = image.program_sections().map(|section| (Position(section.header.rva.into()), section.data));
        let code = Code { architecture: layout.architecture, sections: code.collect() };
        let program = Program { layout: &layout, symbols: &symbols, frames: &frames, code: &code };
        let scanned = AtomicUsize::new(0);
        let on_scan = |units| self.tell(SCAN_SHARE * scanned.fetch_add(1, Ordering::Relaxed) as f64 / units as f64);
        let reader = Reader::new(opened, program, on_scan, &mut report);
        let input = Input { reader: &reader, program, publics: &publics };
        report.absorb(pdb.write(|file| self.write_with_fitting_pages(&input, file))?);
        if report.units == 0 && !options.publics_only {
            return Err(damaged(path, report.warnings().next().unwrap_or("its DWARF has no unit")));
        }
        if let Some(warning) = undescribed_main(program, &reader.described).filter(|_| !options.publics_only) {
            report.warn(warning);
        }
        Ok(report)
    }

    fn tell(&self, share: f64) {
        self.job.options.progress.iter().for_each(|progress| progress.tell(share));
    }

    /// Old readers know only the smallest pages, so larger ones are tried only when those run out.
    fn write_with_fitting_pages(&self, input: &Input, mut file: &File) -> io::Result<Report> {
        let mut page_size = self.job.options.page_size.unwrap_or(PAGE_SIZES[0]);
        loop {
            match self.write(input, file, page_size) {
                Err(error)
                    if is_too_large(&error)
                        && self.job.options.page_size.is_none()
                        && PAGE_SIZES.contains(&(2 * page_size)) =>
                {
                    file.rewind().and_then(|()| file.set_len(0))?;
                    page_size *= 2;
                }
                result => return result,
            }
        }
    }

    fn write(&self, &Input { reader, program, publics }: &Input, file: &File, page_size: u32) -> io::Result<Report> {
        let (&Job { image, options, .. }, layout) = (self.job, program.layout);
        let (mut report, spelling) = (Report::default(), Spelling::new(options.dot_replacement, &reader.types));
        let (records, indexes) = write_types(&reader.types, &spelling, &mut report);
        let context =
            Context { layout, code: program.code, types: &reader.types, indexes: &indexes, spelling: &spelling };
        let mut pdb = PdbWriter::new(file, page_size, records, &shared_globals(&context, &mut report))?;

        let (path_map, count) = (PathMap::new(&options.path_map), reader.unit_count());
        let convert_unit = |number: usize| {
            let (unit, mut report) = reader.unit(number);
            let module = unit.map(|mut unit| {
                path_map.apply(&mut unit);
                report.units += 1;
                write_module(unit, &context, &mut report)
            });
            (number, module, report)
        };
        in_order(count, convert_unit, |(number, module, unit_report)| {
            self.tell(SCAN_SHARE + (1.0 - SCAN_SHARE) * number as f64 / count as f64);
            report.absorb(unit_report);
            module.map_or(Ok(()), |module| pdb.add_module(module))
        })?;
        if let Some(unit) = undescribed_functions(program, &reader.described) {
            pdb.add_module(write_module(unit, &context, &mut report))?;
        }

        let header_of = |section: &Section| {
            self.sections.iter().find(|header| u64::from(header.rva) == section.range.start.0).cloned()
        };
        let natvis: Vec<_> =
            builtin_natvis(&context).into_iter().chain(self.attachments.natvis.iter().cloned()).collect();
        let contents = Contents {
            identity: self.job.record.identity,
            machine: image.coff.machine,
            layout,
            sections: &layout.sections.iter().filter_map(header_of).collect::<Vec<_>>(),
            publics,
            spelling: &spelling,
            frame_data: &all_frame_data(program, &mut report),
            natvis: &natvis,
            source_link: self.attachments.source_link.as_deref().map(str::as_bytes),
        };
        pdb.finish(&contents, &mut report)?;
        Ok(report)
    }
}

fn exception_frames<'a>(image: &Image<'a>) -> FrameSection<'a> {
    // Without a string table, the name is cut to eight letters.
    let section = image.coff.section(".eh_frame").or_else(|| image.coff.section(".eh_fram"));
    section.map_or_else(FrameSection::default, |section| FrameSection {
        data: section.data,
        address: image.address_of(section),
    })
}

/// Only x86 unwinds by the PDB.
fn all_frame_data(Program { layout, frames, .. }: Program, report: &mut Report) -> Vec<FrameData> {
    if layout.architecture != Architecture::X86 {
        return Vec::new();
    }
    let extents: Vec<Range> = frames.extents().collect();
    let describe = |&extent: &Range| frame_data(&frames.rules_in(&[extent].into_iter().collect()));
    let all: Vec<Option<FrameData>> = extents.par_iter().flat_map_iter(describe).collect();
    report.omit_many(Omission::FrameRule, all.iter().filter(|data| data.is_none()).count() as u64);
    all.into_iter().flatten().collect()
}
