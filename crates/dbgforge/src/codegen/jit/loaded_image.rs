//! A model's DLL, loaded into this process.

// The system loads it through its C interface.
#![allow(unsafe_code)]

use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::System::LibraryLoader::LoadLibraryW;

use crate::codegen::{Image, Model};
use crate::{Error, ErrorKind, Report, Result};

/// A model's code, which runs from [a DLL](Model::image), so that Windows' debuggers find its PDB.
///
/// The two files lie in a new folder among the user's temporary files. Dropping it unloads the code, and removes them.
#[derive(Debug)]
#[must_use = "dropping it unloads the code"]
pub struct LoadedImage {
    base: usize,
    /// Without the files' contents.
    image: Image,
    path: PathBuf,
    _folder: TempDir,
}

impl LoadedImage {
    /// Debuggers call the module `name`. `address_of` gives the addresses of the symbols that are not to be in the DLL.
    pub fn new(model: &Model, name: &str, address_of: impl Fn(&str) -> Option<u64>) -> Result<Self> {
        model.require_this_host()?;
        if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it)) {
            let cause = format_args!("cannot be loaded as {name:?}: a module's name has letters, digits, _ and -");
            return Err(Error::new(ErrorKind::Unsupported, &model.path, cause));
        }
        let folder = TempDir::with_prefix("dbgforge-").map_err(|error| Error::writing(&std::env::temp_dir(), error))?;
        let path = folder.path().join(format!("{name}.dll"));
        let mut image = model.image(&path.to_string_lossy(), address_of)?;
        for (path, contents) in [(&path.with_extension("pdb"), &mut image.pdb), (&path, &mut image.dll)] {
            fs::write(path, std::mem::take(contents)).map_err(|error| Error::writing(path, error))?;
        }
        let wide: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
        // SAFETY: the path ends in a zero. The DLL has no entry point and no imports, so no code runs.
        let base = unsafe { LoadLibraryW(wide.as_ptr()) }.expose_provenance();
        if base == 0 {
            return Err(Error::new(
                ErrorKind::Io,
                &path,
                format_args!("cannot be loaded: {}", io::Error::last_os_error()),
            ));
        }
        Ok(Self { base, image, path, _folder: folder })
    }

    /// That of a function or global in the DLL.
    pub fn address_of(&self, symbol: &str) -> Option<u64> {
        Some(self.base as u64 + u64::from(self.image.offset_of(symbol)?))
    }

    /// The DLL's. Its PDB lies beside it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the PDB holds, and what was left out.
    pub fn report(&self) -> &Report {
        &self.image.report
    }
}

impl Drop for LoadedImage {
    fn drop(&mut self) {
        // SAFETY: it was loaded once, by `new`.
        unsafe { FreeLibrary(std::ptr::with_exposed_provenance_mut(self.base)) };
    }
}
