//! Loads the sections of an image's DWARF, and of the `.dwo` files that it refers to.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::container::coff::Coff;
use crate::dwarf::read::{Opened, Sections, SplitFile};
use crate::model::path::file_name;
use crate::{Error, ErrorKind, Report, Result};

pub fn dwarf_sections<'a>(coff: &Coff<'a>, path: &Path) -> Result<Sections<'a>> {
    let used = coff
        .sections
        .par_iter()
        .filter_map(|section| Some((section.debug_name().filter(|name| Sections::uses(name))?, section)));
    let contents: Vec<_> = used.map(|(name, section)| (name, section.contents())).collect();
    let mut sections = Sections::default();
    for (name, data) in contents {
        sections.add(name, data.map_err(|cause| damaged(path, cause))?);
    }
    Ok(sections)
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Malformed, path, format_args!("is damaged: {cause}"))
}

/// The split files that were found. They are read and not mapped: a large program has more of
/// them than a process may have maps.
pub struct SplitFiles(Vec<(SplitFile, PathBuf, Vec<u8>)>);

impl SplitFiles {
    pub fn read(opened: &Opened, image: &Path, report: &mut Report) -> Self {
        let read = |file: SplitFile| {
            let path = find(&file, image)?;
            let bytes = std::fs::read(&path).map_err(|error| Error::reading(&path, error))?;
            Ok((file, path, bytes))
        };
        Self(without_failures(opened.split_files().into_par_iter().map(read).collect(), report))
    }

    pub fn parse(&self, report: &mut Report) -> Vec<(&SplitFile, Sections<'_>)> {
        let parsed = self.0.iter().map(|(file, path, bytes)| {
            let coff = Coff::parse(bytes, 0).map_err(|cause| Error::new(ErrorKind::Malformed, path, cause))?;
            Ok((file, dwarf_sections(&coff, path)?))
        });
        without_failures(parsed.collect(), report)
    }
}

pub fn join<'a>(opened: &mut Opened<'a>, files: &'a [(&SplitFile, Sections<'a>)], report: &mut Report) {
    for (file, sections) in files {
        if !opened.join(file, sections) {
            report.warn(format!("{} is from another build", file.name));
        }
    }
}

/// Where the compiler wrote the file, else beside the image.
fn find(file: &SplitFile, image: &Path) -> Result<PathBuf> {
    let recorded = Path::new(&file.directory).join(&file.name);
    let places = [recorded.clone(), image.with_file_name(&file.name), image.with_file_name(file_name(&file.name))];
    let missing =
        || Error::new(ErrorKind::Io, &recorded, format_args!("was not found, nor beside {}", image.display()));
    places.into_iter().find(|path| path.is_file()).ok_or_else(missing)
}

/// A split file that cannot be used costs only its unit.
fn without_failures<T>(results: Vec<Result<T>>, report: &mut Report) -> Vec<T> {
    results.into_iter().filter_map(|result| result.map_err(|error| report.warn(error.to_string())).ok()).collect()
}
