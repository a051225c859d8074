//! Verifies a PDB, and that it belongs to its image.

use std::borrow::Borrow;
use std::path::Path;

use crate::codeview::write::NEEDS;
use crate::convert::Driver;
use crate::jobs::input::{DebugInfo, OpenOptions, identity_difference, parse_image};
use crate::jobs::path_map::PathMap;
use crate::jobs::verify::{self, Writing, errors};
use crate::pdb::read_ages;
use crate::program::Program;
use crate::support::files;
use crate::{Error, ErrorKind, PdbOptions, Report, Result};

/// What keeps a debugger from pairing the image at `file`, which goes by `name`, with the PDB.
pub fn pairing(file: &Path, name: &Path, pdb: &Path) -> Result<Vec<String>> {
    let bytes = files::map(file)?;
    let mut report = Report::default();
    let image = parse_image(name, &bytes)?;
    image.lint(&name.display().to_string(), &mut report);
    let identities = image.pdb_record().zip(read_ages(&files::map(pdb)?));
    let difference = identities.and_then(|(record, found)| identity_difference(record.identity, found));
    difference.into_iter().for_each(|cause| report.find(crate::Rule::ImageIdentity, name.display(), cause));
    Ok(errors(&report.findings))
}

/// A PDB whose image has no DWARF left has nothing to be compared with, and is only checked.
pub fn kept(pdb: &Path) -> Result<()> {
    let faults = errors(DebugInfo::open(pdb, &OpenOptions::default())?.check(&Driver::default()).findings());
    let Some(first) = faults.first() else { return Ok(()) };
    let error = Error::new(ErrorKind::Unverified, pdb, format_args!("matches the image, and is damaged: {first}"));
    Err(error
        .with_details(faults)
        .advise("Nothing was written. Convert the unstripped image again, or restore the PDB."))
}

/// As [`crate::jobs::verify::contents`].
pub fn contents<'p, P: Borrow<Program<'p>>>(
    read_original: impl FnOnce() -> Result<P>,
    pdb: &Path,
    options: &PdbOptions,
    driver: &Driver,
    report: &mut Report,
) -> Result<Vec<String>> {
    let path_map = PathMap::new(&options.path_map);
    let writing = Writing {
        image: None,
        needs: NEEDS,
        path_of: &|path| path_map.moved(path),
        dot_replacement: options.dot_replacement,
    };
    verify::contents(read_original, pdb, &writing, driver, report)
}
