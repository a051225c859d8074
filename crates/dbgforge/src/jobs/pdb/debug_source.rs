//! Finds an image's debug information, and makes sure that it is of the same build.

use std::path::{Path, PathBuf};

use super::PdbOptions;
use crate::container::pe::Image;
use crate::jobs::input::{check_same_build, parse_image};
use crate::model::path::file_name;
use crate::pdb::read_identity;
use crate::support::files::{self, Mapping, folder_of, real_path};
use crate::{Error, ErrorKind, Result};

pub enum DebugSource {
    Own,
    File {
        path: PathBuf,
        mapping: Mapping,
    },
    SymbolsOnly,
    /// The DWARF is gone, and the PDB that was made from it is in place.
    Converted,
}

impl DebugSource {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            _ => None,
        }
    }

    pub fn find(path: &Path, image: &Image, pdb: &Path, options: &PdbOptions) -> Result<Self> {
        if let Some(file) = options.debug_file.as_deref().filter(|file| real_path(file) != real_path(path)) {
            return Self::open(file, path, image, options);
        }
        if image.has_dwarf() {
            if options.publics_only && options.strip && options.debug_out.is_none() {
                let error =
                    Error::new(ErrorKind::Refused, path, "has DWARF, which would be stripped without being converted");
                return Err(error.advise("Leave out --publics-only, or save the DWARF with --debug-out."));
            }
            return Ok(if options.publics_only { Self::SymbolsOnly } else { Self::Own });
        }
        let link = image.debug_link().map(|link| link.name);
        let neighbours = options.neighbours();
        let mut linked = link.iter().flat_map(|name| neighbours.linked_file_places(path, file_name(name)));
        if !options.publics_only
            && let Some(file) = linked.find(|file| file.is_file() && real_path(file) != real_path(path))
        {
            return Self::open(&file, path, image, options);
        }
        let record = image.pdb_record();
        let existing = files::map(pdb).ok().and_then(|bytes| read_identity(&bytes));
        if record.as_ref().zip(existing).is_some_and(|(record, existing)| record.identity.guid == existing.guid) {
            return Ok(Self::Converted);
        }
        if options.publics_only {
            return Ok(Self::SymbolsOnly);
        }
        if image.has_embedded_codeview() {
            let cause =
                "has old CodeView debug information, as from Digital Mars or Delphi, which dbgforge does not handle";
            return Err(Error::new(ErrorKind::Unsupported, path, cause).advise("dbgforge converts only DWARF."));
        }
        let advice = match (&link, record.filter(|record| !record.name.is_empty())) {
            (Some(link), _) => format!(
                "It links to {link}, which is not in {}. Pass --debug-file, or build with -g.",
                folder_of(path).display()
            ),
            (None, Some(record)) => format!(
                "It already names {}, and {} {}. Name this build's PDB with -o, or rebuild with -g.",
                record.name,
                pdb.display(),
                if existing.is_some() { "is from another build" } else { "is missing or not whole" }
            ),
            (None, None) => {
                "Build it with -g and without -s, or pass --debug-file. --publics-only makes a PDB of just its symbols."
                    .to_owned()
            }
        };
        Err(Error::new(ErrorKind::NoDebugInformation, path, "has no DWARF debug information").advise(advice))
    }

    fn open(file: &Path, path: &Path, image: &Image, options: &PdbOptions) -> Result<Self> {
        let mapping = Mapping::open(file)?;
        let debug = parse_image(file, mapping.as_ref())?;
        check_same_build((path, image), (file, &debug))?;
        if !debug.has_dwarf() && (!options.publics_only || (options.strip && image.has_dwarf())) {
            return Err(Error::new(ErrorKind::NoDebugInformation, file, "has no DWARF debug information"));
        }
        Ok(Self::File { path: file.to_owned(), mapping })
    }
}
