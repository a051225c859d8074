//! Reads an image's DWARF, and has its PDB written and verified.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::existing::matching_publics;
use super::symbols::{missing_debug_flag, publics, undescribed_functions};
use super::write::{Plan, SCAN_SHARE};
use super::{Attachments, DebugSource, Job, PdbOptions, verify};
use crate::codeview::write::{FrameData, frame_data};
use crate::container::coff::SectionHeader;
use crate::container::pe::Image;
use crate::dwarf::read::{Detail, Program, Sections, attribute_named};
use crate::jobs::input::{DwarfFiles, parse_image, pdb_places};
use crate::model::{Range, Section};
use crate::support::files::Mapping;
use crate::support::staging::Staged;
use crate::target::Architecture;
use crate::{Error, ErrorKind, Omission, Report, Result};

pub struct Conversion<'a> {
    pub job: &'a Job<'a>,
    pub source: &'a DebugSource,
    /// Of the image as it will be.
    pub sections: &'a [SectionHeader],
    pub attachments: &'a Attachments,
}

/// Passes the job's progress on, and keeps a large input from staying in the process's memory whole.
struct ProgressAndPaging<'a> {
    options: &'a PdbOptions,
    input: &'a Mapping,
    released: AtomicUsize,
}

impl ProgressAndPaging<'_> {
    fn tell(&self, share: f64) {
        const STEP: f64 = (8 << 20) as f64;
        const LARGE: usize = 64 << 20;
        self.options.tell(share);
        let steps = (share * self.input.as_ref().len() as f64 / STEP) as usize;
        if self.input.as_ref().len() > LARGE && self.released.fetch_max(steps, Ordering::Relaxed) < steps {
            self.input.release();
        }
    }
}

impl Conversion<'_> {
    /// Also returns what verification found, if it was asked for.
    pub fn run(&self, pdb: &Staged) -> Result<(Report, Vec<String>)> {
        let Job { image, options, .. } = *self.job;
        let is_used = if options.publics_only { |name: &str| name == "frame" } else { Sections::uses };
        let load = |path, image: &Image, mapping: &Mapping| {
            image.to_binary(&mapping.bytes(), is_used).map_err(|cause| Error::damaged(path, cause))
        };
        let mut binary = load(self.job.path, image, self.job.mapping)?;
        let mut input = self.job.mapping;
        if let DebugSource::File { path, mapping } = self.source {
            binary.join(load(path, &parse_image(path, mapping.as_ref())?, mapping)?);
            input = mapping;
        }
        if binary.symbols.is_empty() {
            let recorded = image.pdb_record().map(|record| pdb_places(self.job.path, &record.name));
            let mut places = recorded.into_iter().flatten().chain([options.pdb_path(self.job.path)]);
            binary.symbols =
                places.find_map(|pdb| matching_publics(&pdb, self.job.record.identity)).unwrap_or_default();
        }
        let path = self.source.path().unwrap_or(self.job.path);
        let mut files = DwarfFiles::of_image(binary, path)?;
        for name in &options.ignored_attributes {
            let unknown = || {
                Error::new(ErrorKind::Refused, path, format_args!("cannot have an attribute named \"{name}\""))
                    .advise("Name it as the report does: DW_AT_endianity, or by a number such as 0x3e10.")
            };
            files.ignored_attributes.push(attribute_named(name).ok_or_else(unknown)?);
        }
        let progress = ProgressAndPaging { options, input, released: AtomicUsize::new(0) };
        let mut report = Report::default();
        let exports = image.exports(&files.binary.layout);
        let (reader, publics) = rayon::join(
            || files.read(self.job.path, Detail::Plain, |share| progress.tell(SCAN_SHARE * share), &mut report),
            || publics(&files.binary.symbols, &exports),
        );
        if options.publics_only && publics.is_empty() {
            return Err(Error::new(ErrorKind::NoDebugInformation, path, "has neither symbols nor exports"));
        }
        progress.tell(SCAN_SHARE);
        let header_of = |section: &Section| {
            self.sections.iter().find(|header| u64::from(header.rva) == section.range.start.0).cloned()
        };
        let plan = Plan {
            source: &reader,
            code: &files.code,
            last_unit: &|| undescribed_functions(reader.program, &reader.described),
            global_names: &reader.global_names().with_symbols(&publics),
            identity: self.job.record.identity,
            machine: image.coff.machine,
            sections: &files.binary.layout.sections.iter().filter_map(header_of).collect::<Vec<_>>(),
            publics: &publics,
            frame_data: &all_frame_data(reader.program, &mut report),
            attachments: self.attachments,
            options,
            on_progress: &|share| progress.tell(share),
        };
        report.absorb(pdb.write(|file| plan.write(file))?);
        let unread = report.unread_input();
        if report.units == 0 && !options.publics_only {
            return Err(Error::damaged(path, unread.first().map_or("its DWARF has no unit", String::as_str)));
        }
        if options.strict && !unread.is_empty() {
            let error = Error::new(ErrorKind::Malformed, path, "has debug information that is damaged or missing");
            return Err(error.with_details(unread).advise("Without --strict, the rest is converted."));
        }
        if !options.publics_only
            && let Some(warning) = missing_debug_flag(reader.program, &exports, &reader.described)
        {
            report.warn(warning);
        }
        report.drop_repeated_warnings();
        let faults = options.verify.then(|| verify::contents(&reader, pdb.temporary_path(), options, &mut report));
        if options.verify {
            report.end_phase("verify");
        }
        reader.discard();
        Ok((report, faults.transpose()?.unwrap_or_default()))
    }
}

/// Only x86 unwinds by the PDB.
fn all_frame_data(Program { layout, frames, code, .. }: Program, report: &mut Report) -> Vec<FrameData> {
    if layout.architecture != Architecture::X86 {
        return Vec::new();
    }
    let extents: Vec<Range> = frames.extents().collect();
    let describe = |&extent: &Range| frame_data(&frames.rules_in(&[extent].into_iter().collect()), code);
    let all: Vec<Option<FrameData>> = extents.par_iter().flat_map_iter(describe).collect();
    report.omit_many(Omission::FrameRule, all.iter().filter(|data| data.is_none()).count() as u64);
    all.into_iter().flatten().collect()
}
