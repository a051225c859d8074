//! A symbol store, which has each file at `NAME/KEY/NAME`. Other builds rely on what it holds.

use std::fs;
use std::path::{Path, PathBuf};

use super::existing::loss_by_replacing;
use crate::jobs::input::parse_image;
use crate::support::files::{self, bare_name};
use crate::support::staging::Staged;
use crate::{Error, ErrorKind, Report, Result};

pub struct Store<'a>(pub &'a Path);

impl Store<'_> {
    fn place(&self, name: &str, key: &str) -> Result<PathBuf> {
        if matches!(name, "" | "." | "..") || name.contains(':') {
            return Err(Error::new(ErrorKind::Refused, self.0, format_args!("cannot hold a file named \"{name}\"")));
        }
        Ok(self.0.join(name).join(key).join(name))
    }

    /// A PDB of the same build stays if it knows more, unless `always_replaces`.
    pub fn add_pdb(
        &self,
        name: &str,
        key: &str,
        source: &Path,
        always_replaces: bool,
        report: &mut Report,
    ) -> Result<Option<Staged>> {
        let place = self.place(name, key)?;
        if has_contents(&place) && files::map(&place)? == files::map(source)? {
            return Ok(None);
        }
        if !always_replaces
            && has_contents(&place)
            && let Some(loss) = loss_by_replacing(&place, source)?
        {
            let place = place.display();
            report.warn(format!("{place} stays, since replacing it would lose {loss}; --replace-pdb replaces it"));
            return Ok(None);
        }
        copy(source, &place).map(Some)
    }

    /// The file of `--debug-out` is replaced by the next build, so only the store keeps that of each release.
    pub fn add_debug_file(&self, name: &str, key: &str, source: &Path) -> Result<Option<Staged>> {
        let place = self.place(name, key)?;
        if has_contents(&place) { Ok(None) } else { copy(source, &place).map(Some) }
    }

    /// Debuggers fetch the image too, when they open a minidump. Two builds may have one key.
    pub fn add_image(&self, path: &Path, source: &Path, report: &mut Report) -> Result<Option<Staged>> {
        let bytes = files::map(source)?;
        let image = parse_image(path, &bytes)?;
        let place = self.place(&bare_name(path), &image.code_id())?;
        if !has_contents(&place) {
            return copy(source, &place).map(Some);
        }
        if files::map(&place)? != bytes {
            report.warn(format!(
                "{} stays, and this image is not stored: they differ, and have the same time stamp and size; link with a time stamp to tell them apart",
                place.display()
            ));
        }
        Ok(None)
    }
}

fn has_contents(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.len() > 0)
}

fn copy(source: &Path, place: &Path) -> Result<Staged> {
    let folder = files::folder_of(place);
    fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
    Staged::copy_of(place, source)
}
