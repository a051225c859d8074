//! Loads the sections of an image's DWARF, and of the `.dwo` files that it refers to.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::container::coff::Coff;
use crate::dwarf::read::{Sections, SplitFile};
use crate::model::path::file_name;
use crate::{Error, ErrorKind, Result};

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

/// Where the compiler wrote the file, else beside the image. Files are read and not mapped:
/// a large program has more of them than a process may have maps.
pub fn read(file: &SplitFile, image: &Path) -> Result<(PathBuf, Vec<u8>)> {
    let recorded = Path::new(&file.directory).join(&file.name);
    let places = [recorded.clone(), image.with_file_name(&file.name), image.with_file_name(file_name(&file.name))];
    let missing =
        || Error::new(ErrorKind::Io, &recorded, format_args!("was not found, nor beside {}", image.display()));
    let path = places.into_iter().find(|path| path.is_file()).ok_or_else(missing)?;
    let bytes = std::fs::read(&path).map_err(|error| Error::reading(&path, error))?;
    Ok((path, bytes))
}

pub fn parse<'a>(path: &Path, bytes: &'a [u8]) -> Result<Sections<'a>> {
    dwarf_sections(&Coff::parse(bytes, 0).map_err(|cause| Error::new(ErrorKind::Malformed, path, cause))?, path)
}
