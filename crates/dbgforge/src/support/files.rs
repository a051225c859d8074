//! Reading inputs, and the names of files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use memmap2::Mmap;

use super::fingerprint::Fingerprint;
use super::parallel;
use crate::{Error, ErrorKind, Result};

pub fn map(path: &Path) -> Result<Bytes> {
    Mapping::open(path).map(|mapping| mapping.bytes())
}

/// The message for text that an editor has saved as "Unicode".
pub fn refuse_utf16(path: &Path, bytes: &[u8]) -> Result<()> {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..0x80, 0, 1..0x80, 0, ..] | [0, 1..0x80, 0, 1..0x80, ..] => {
            Err(Error::new(ErrorKind::Unsupported, path, "is text in UTF-16").advise("Save it as UTF-8."))
        }
        _ => Ok(()),
    }
}

/// A path that an input records, unless it leads to a network share or a device. To open a share, Windows logs on
/// to whatever host the path names, with the user's credentials. Every such path must pass through here.
pub fn local_path(recorded: &str) -> Option<PathBuf> {
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'\\');
    let is_local = match recorded.as_bytes() {
        [b'\\', b'\\', b'?', b'\\', drive, b':', b'\\', ..] => drive.is_ascii_alphabetic(),
        [first, b'?', b'?', ..] => !is_separator(first),
        [first, second, ..] => !(is_separator(first) && is_separator(second)),
        _ => true,
    };
    is_local.then(|| recorded.into())
}

/// A file in memory.
#[derive(Clone)]
pub struct Mapping(Arc<(Mmap, File)>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0.0
    }
}

impl Mapping {
    pub fn bytes(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// Writes `pieces`. The system copies those that lie in this file, which then need no mapping.
    pub fn write_with<'a>(&self, pieces: impl Iterator<Item = &'a [u8]> + Clone, mut out: &File) -> io::Result<()> {
        let whole = self.as_ref().as_ptr_range();
        let mut file = &self.0.1;
        // It halves the time on ext4. Whatever makes it fail shows again in writing, or does not matter.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fallocate(
            out,
            rustix::fs::FallocateFlags::KEEP_SIZE,
            0,
            pieces.clone().map(|piece| piece.len() as u64).sum(),
        );
        for piece in pieces {
            if !whole.contains(&piece.as_ptr()) {
                out.write_all(piece)?;
                continue;
            }
            file.seek(SeekFrom::Start((piece.as_ptr().addr() - whole.start.addr()) as u64))?;
            if io::copy(&mut file.take(piece.len() as u64), &mut out)? < piece.len() as u64 {
                return Err(io::Error::other("its input has become shorter"));
            }
        }
        Ok(())
    }

    /// Whether it is worth keeping out of the process's memory.
    pub fn is_large(&self) -> bool {
        self.as_ref().len() > 64 << 20
    }

    /// Gives the pages that have been read back to the system's cache. They return when they are read again.
    pub fn release(&self) {
        self.release_part(self.as_ref());
    }

    /// The same for some bytes, if they are of this file and it is large.
    #[allow(unsafe_code)]
    pub fn release_part(&self, part: &[u8]) {
        let whole = self.as_ref().as_ptr_range();
        if self.is_large() && whole.contains(&part.as_ptr()) {
            // SAFETY: the map is read-only and shared, so each page comes back from the file as it was.
            #[cfg(unix)]
            let _ = unsafe {
                let offset = part.as_ptr().addr() - whole.start.addr();
                self.0.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, part.len())
            };
        }
    }

    /// Cuts `pieces` up for a single pass, and releases each part when the next is taken.
    pub fn passing<'a>(&self, pieces: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
        let mut previous = &[][..];
        let parts = pieces.flat_map(|piece| piece.chunks(4 << 20));
        parts.inspect(move |&part| self.release_part(std::mem::replace(&mut previous, part)))
    }

    /// The parts have a fixed size, so that the number of threads makes no difference.
    pub fn fingerprint(&self) -> Fingerprint {
        let hash = |(_, part): (usize, &&[u8])| {
            let hash = Fingerprint::of(part);
            self.release_part(part);
            hash
        };
        let hashes: Vec<_> = parallel::map(&Vec::from_iter(self.as_ref().chunks(1 << 20)), 1, hash);
        hashes.into_iter().fold(Fingerprint::ZERO, Fingerprint::join)
    }

    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            // Opening a pipe would wait for ever.
            if !fs::metadata(path)?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let file = File::open(path)?;
            // SAFETY: inputs can be gigabytes, so they are mapped. The map is read-only, and dbgforge
            // replaces files by renaming, which leaves a mapped file's bytes as they are.
            Ok((unsafe { Mmap::map(&file)? }, file))
        };
        open().map(|map| Self(Arc::new(map))).map_err(|error| Error::reading(path, error))
    }
}

/// Tells whether a file has been changed or replaced.
#[derive(PartialEq)]
pub struct FileVersion(u64, [Option<SystemTime>; 2]);

impl FileVersion {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file| Self(file.len(), [file.modified().ok(), file.created().ok()]))
    }
}

/// Has other runs wait until the result is dropped. Windows could not replace the file while it is open.
pub fn lock(path: &Path) -> Option<File> {
    cfg!(unix).then(|| File::open(path).ok().filter(|file| file.lock().is_ok()))?
}

pub fn bare_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn has_extension<'a>(path: &Path, extensions: impl IntoIterator<Item = &'a str>) -> bool {
    path.extension().is_some_and(|own| extensions.into_iter().any(|known| own.eq_ignore_ascii_case(known)))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that a path leads to, through links; it need not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || Some(fs::canonicalize(folder_of(path)).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

/// The file itself if `path` is a symbolic link, else `path` as it was given.
pub fn through_link(path: &Path) -> PathBuf {
    if path.is_symlink() { real_path(path) } else { path.to_owned() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_spelling_of_a_share_is_local() {
        let shares =
            [r"\\host\a", "//host/a", r"/\host/a", r"\/host", r"\\?\UNC\host\a", r"\??\UNC\host", r"\\.\pipe\a"];
        assert_eq!(shares.map(super::local_path), [const { None }; 7]);
        for path in [r"C:\a.c", r"\\?\C:\a.c", "/src/a.c", r"\src", "a.c", ""] {
            assert_eq!(super::local_path(path), Some(path.into()));
        }
    }
}
