//! Reads an image's DWARF, and has its PDB written and verified.

use std::path::Path;
use std::sync::Arc;

use super::existing::{is_own_match, matching_publics};
use super::libraries::Libraries;
use super::sources::{LinkTime, SourceFiles};
use super::symbols::{missing_debug_flag, publics};
use super::{Attachments, DebugSource, Job, PdbOptions, verify};
use crate::Report;
use crate::container::Binary;
use crate::container::coff::SectionHeader;
use crate::container::pe::Image;
use crate::convert::Driver;
use crate::dwarf::read::{Options, Sections, attribute_named};
use crate::jobs::input::{DwarfFiles, parse_image};
use crate::jobs::path_map::PathMap;
use crate::model::Symbol;
use crate::pdb::{PdbSettings, PdbWriter, Sources};
use crate::program::Program;
use crate::support::files::Mapping;
use crate::support::staging::Staged;
use crate::{Error, ErrorKind, Result};

/// The share of the time that passes before the first unit is written.
const READING_SHARE: f64 = 0.4;

pub struct Conversion<'a> {
    pub job: &'a Job<'a>,
    pub source: &'a DebugSource,
    /// Of the image as it will be.
    pub sections: &'a [SectionHeader],
    pub attachments: &'a Attachments,
}

#[derive(Default)]
pub struct Converted {
    pub pdb: Option<Staged>,
    pub report: Report,
    /// What verification found, if it was asked for.
    pub faults: Vec<String>,
    pub inputs: Vec<std::path::PathBuf>,
}

impl Conversion<'_> {
    fn load(&self) -> Result<Binary> {
        let Job { image, options, driver, .. } = *self.job;
        let is_used = if options.publics_only { |name: &str| name == "frame" } else { Sections::uses };
        let load = |path, image: &Image, mapping: &Mapping| {
            driver.page_out(mapping);
            image.to_binary(&mapping.bytes(), is_used).map_err(|cause| Error::damaged(path, cause))
        };
        let mut binary = load(self.job.path, image, self.job.mapping)?;
        if let DebugSource::File { path, mapping } = self.source {
            binary.join(load(path, &parse_image(path, mapping.as_ref())?, mapping)?);
        }
        if binary.symbols.is_empty() {
            let recorded =
                image.pdb_record().map(|record| self.job.options.neighbours().pdb_places(self.job.path, &record.name));
            let mut places = recorded.into_iter().flatten().chain([options.pdb_path(self.job.path)]);
            binary.symbols =
                places.find_map(|pdb| matching_publics(&pdb, self.job.record.identity)).unwrap_or_default();
        }
        binary.debug_id = Some(self.job.record.identity);
        Ok(binary)
    }

    pub fn run(&self, pdb_path: &Path) -> Result<Converted> {
        let Job { image, options, driver, .. } = *self.job;
        let path = self.source.path().unwrap_or(self.job.path);
        let binary = self.load()?;
        let exports = image.exports(&binary.layout);
        let libraries = Arc::new(Libraries::new(self.job.path, image, options)?);
        let read = |driver: &Driver, report: &mut Report| {
            let mut files = DwarfFiles::of_image(binary.clone(), path)?;
            files.options = dwarf_options(options, path)?;
            let libraries = Arc::clone(&libraries);
            files.options.complete_types = Some(Arc::new(move |types, report| libraries.complete(types, report)));
            Ok(files.into_program(self.job.path, driver, report))
        };
        let mut report = Report::default();
        let (program, publics) = rayon::join(
            || read(&driver.for_stretch(0.0..READING_SHARE), &mut report),
            || publics(&binary.symbols, &exports),
        );
        let mut program: Program = program?;
        if options.publics_only && publics.is_empty() {
            return Err(Error::new(ErrorKind::NoDebugInformation, path, "has neither symbols nor exports"));
        }
        let linked = LinkTime::of(self.job.path, image);
        let earlier_pdb = Some(pdb_path).filter(|pdb| is_own_match(pdb, self.job.record.identity));
        let sources =
            SourceFiles::new(self.job.path, linked, earlier_pdb, self.attachments.source_link.as_ref(), options);
        let natvis = &self.attachments.natvis;
        let contents = PdbContents { sections: self.sections, publics: &publics, natvis, sources: Some(&sources) };
        let pdb =
            stage_pdb(&program, pdb_path, contents, options, &driver.for_stretch(READING_SHARE..1.0), &mut report)?;

        let unread = report.unread_input();
        if report.units() == 0 && !options.publics_only {
            return Err(Error::damaged(path, unread.first().map_or("its DWARF has no unit", String::as_str)));
        }
        if options.strict && !unread.is_empty() {
            let error = Error::new(ErrorKind::Malformed, path, "has debug information that is damaged or missing");
            return Err(error.with_details(unread).advise("Without --strict, the rest is converted."));
        }
        if !options.publics_only
            && let Some(warning) = missing_debug_flag(&program, &exports)
        {
            report.warn(warning);
        }
        report.drop_repeated_warnings();
        let inputs = [std::mem::take(&mut program.inputs), libraries.imported.clone(), sources.inputs()].concat();
        let mut faults = Vec::new();
        if options.verify {
            drop(program);
            driver.release_free_memory();
            let read_again = || read(&driver.unobserved(), &mut Report::default());
            faults = verify::contents(read_again, pdb.temporary_path(), options, &driver.unobserved(), &mut report)?;
            driver.end_phase("verify");
        } else if cfg!(unix) {
            // Its tables have millions of parts, and no one needs to wait until they are freed. Windows could not
            // replace the input meanwhile, which they keep mapped.
            rayon::spawn(|| drop(program));
        }
        Ok(Converted { pdb: Some(pdb), report, faults, inputs })
    }
}

fn dwarf_options(options: &PdbOptions, path: &Path) -> Result<Options> {
    let attribute = |name: &String| {
        attribute_named(name).ok_or_else(|| {
            Error::new(ErrorKind::Refused, path, format_args!("cannot have an attribute named \"{name}\""))
                .advise("Name it as the report does: DW_AT_endianity, or by a number such as 0x3e10.")
        })
    };
    let ignored_attributes = options.ignored_attributes.iter().map(attribute).collect::<Result<_>>()?;
    Ok(Options { ignored_attributes, cuts_units: true, ..Options::default() })
}

/// As in [`PdbSettings`].
pub struct PdbContents<'a> {
    pub sections: &'a [SectionHeader],
    pub publics: &'a [Symbol],
    pub natvis: &'a [(String, Vec<u8>)],
    pub sources: Option<&'a dyn Sources>,
}

/// The PDB of any program.
pub fn stage_pdb(
    program: &Program,
    path: &Path,
    PdbContents { sections, publics, natvis, sources }: PdbContents,
    options: &PdbOptions,
    driver: &Driver,
    report: &mut Report,
) -> Result<Staged> {
    let path_map = PathMap::new(&options.path_map);
    let settings = PdbSettings {
        sections,
        publics,
        natvis,
        sources,
        path_of: &|path| path_map.moved(path),
        dot_replacement: options.dot_replacement,
        page_size: options.page_size,
    };
    report.ledger = options.verify.then(Vec::new);
    let (staged, overflow) = driver.stage(program, path, |file| PdbWriter::new(file, settings), report)?;
    match overflow {
        None => Ok(staged),
        Some(overflow) if options.page_size.is_some() => Err(Error::writing(path, overflow.to_error())),
        Some(overflow) => {
            let larger = Staged::new(path)?;
            larger.write(|to| overflow.repack(std::fs::File::open(staged.temporary_path())?, to))?;
            Ok(larger)
        }
    }
}
