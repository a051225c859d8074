//! Finds and reads the source files that debug information names.

use std::path::PathBuf;

use bstr::ByteSlice;
use bytes::Bytes;

use super::path_map::PathMap;
use crate::support::files;

/// No one reads a larger source file.
const MAX_SIZE: usize = 64 << 20;

fn real_file(path: PathBuf) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|path| path.is_file())
}

/// The real path of the file at a recorded path.
pub fn find_unmoved(recorded: &str) -> Option<PathBuf> {
    real_file(files::local_path(recorded)?)
}

/// The same after the user's moves, which may lead to a share.
pub fn find(recorded: &str, path_map: &PathMap) -> Option<PathBuf> {
    let moved = path_map.moved(recorded);
    if moved == recorded { find_unmoved(recorded) } else { real_file(moved.as_str().into()) }
}

pub fn read(path: &std::path::Path) -> Option<Bytes> {
    files::map(path).ok().filter(|bytes| bytes.len() <= MAX_SIZE)
}

/// A checkout may have other line ends than the build had, and an editor may have added a byte-order mark.
pub fn has_checksum(bytes: &[u8], md5: [u8; 16]) -> bool {
    let plain = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).replace("\r\n", "\n");
    [bytes, &plain, &plain.replace("\n", "\r\n")].into_iter().any(|form| md5::compute(form).0 == md5)
}
