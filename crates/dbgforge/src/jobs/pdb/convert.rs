//! Reads an image's DWARF, and has its PDB written and verified.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::symbols::{publics, undescribed_functions, undescribed_main};
use super::write::{Plan, SCAN_SHARE};
use super::{Attachments, DebugSource, Job, verify};
use crate::codeview::write::{FrameData, frame_data};
use crate::container::coff::SectionHeader;
use crate::container::pe::Image;
use crate::dwarf::read::{Detail, Program, Sections};
use crate::jobs::input::{DwarfFiles, parse_image};
use crate::model::{Range, Section};
use crate::support::files::Staged;
use crate::target::Architecture;
use crate::{Error, ErrorKind, Omission, Report, Result};

pub struct Conversion<'a> {
    pub job: &'a Job<'a>,
    pub source: &'a DebugSource,
    /// Of the image as it will be.
    pub sections: &'a [SectionHeader],
    pub attachments: &'a Attachments,
}

impl Conversion<'_> {
    /// Also returns what verification found, if it was asked for.
    pub fn run(&self, pdb: &Staged) -> Result<(Report, Vec<String>)> {
        let Job { image, options, .. } = *self.job;
        let is_used = if options.publics_only { |name: &str| name == "frame" } else { Sections::uses };
        let load =
            |path, image: &Image, bytes| image.to_binary(bytes, is_used).map_err(|cause| Error::damaged(path, cause));
        let mut binary = load(self.job.path, image, self.job.bytes)?;
        if let DebugSource::File { path, bytes } = self.source {
            binary.join(load(path, &parse_image(path, bytes)?, bytes)?);
        }
        let (path, files) = (self.source.path().unwrap_or(self.job.path), DwarfFiles::new(binary));
        let (scanned, mut report) = (AtomicUsize::new(0), Report::default());
        let on_scan = |units| options.tell(SCAN_SHARE * scanned.fetch_add(1, Ordering::Relaxed) as f64 / units as f64);
        let (reader, publics) = rayon::join(
            || files.read(self.job.path, Detail::Plain, on_scan, &mut report),
            || publics(&files.binary.symbols, image.exports(&files.binary.layout)),
        );
        if options.publics_only && publics.is_empty() {
            return Err(Error::new(ErrorKind::NoDebugInformation, path, "has neither symbols nor exports"));
        }
        let header_of = |section: &Section| {
            self.sections.iter().find(|header| u64::from(header.rva) == section.range.start.0).cloned()
        };
        let plan = Plan {
            source: &reader,
            code: &files.code,
            last_unit: &|| undescribed_functions(reader.program, &reader.described),
            identity: self.job.record.identity,
            machine: image.coff.machine,
            sections: &files.binary.layout.sections.iter().filter_map(header_of).collect::<Vec<_>>(),
            publics: &publics,
            frame_data: &all_frame_data(reader.program, &mut report),
            attachments: self.attachments,
            options,
        };
        report.absorb(pdb.write(|file| plan.write(file))?);
        if report.units == 0 && !options.publics_only {
            return Err(Error::damaged(path, report.warnings().next().unwrap_or("its DWARF has no unit")));
        }
        if let Some(warning) = undescribed_main(reader.program, &reader.described).filter(|_| !options.publics_only) {
            report.warn(warning);
        }
        let faults = options.verify.then(|| verify::contents(&reader, pdb.temporary_path(), options, &mut report));
        Ok((report, faults.transpose()?.unwrap_or_default()))
    }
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
