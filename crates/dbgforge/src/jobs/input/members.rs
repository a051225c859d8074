//! Files that hold several others: archives and universal binaries.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use object::FileKind;
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};

use crate::container::archive::{is_archive, member_path};
use crate::support::files::{self, local_path};
use crate::{Error, Result};

pub struct Member {
    /// What `--member` takes: a file's name, or a processor's. In a universal archive it is both, as in `arm64/a.o`.
    pub name: String,
    /// As linkers name one: `libz.a(inflate.o)`.
    pub path: PathBuf,
    /// In seconds, or 0.
    pub modified: u64,
    contents: Contents,
}

enum Contents {
    Held(Bytes),
    /// A thin archive only names its files.
    Named(PathBuf),
}

impl Member {
    pub fn bytes(&self) -> Result<Bytes> {
        match &self.contents {
            Contents::Held(bytes) => Ok(bytes.clone()),
            Contents::Named(path) => files::map(path),
        }
    }

    /// The file that holds its bytes, if the archive does not.
    pub fn own_file(&self) -> Option<&Path> {
        if let Contents::Named(path) = &self.contents { Some(path) } else { None }
    }
}

/// A Java class starts as a universal binary does, and has its version where that has a count.
pub fn is_java_class(bytes: &[u8]) -> bool {
    matches!(bytes, [0xca, 0xfe, 0xba, 0xbe, a, b, c, d, ..] if u32::from_be_bytes([*a, *b, *c, *d]) >= 45)
}

/// `None` for any other file.
pub fn members(path: &Path, bytes: &Bytes) -> Option<Result<Vec<Member>>> {
    let found = match FileKind::parse(&bytes[..]) {
        _ if is_java_class(bytes) => return None,
        _ if is_archive(bytes) => of_archive(path, "", bytes),
        Ok(FileKind::MachOFat32) => of_universal::<object::macho::FatArch32>(path, bytes),
        Ok(FileKind::MachOFat64) => of_universal::<object::macho::FatArch64>(path, bytes),
        _ => return None,
    };
    Some(found.map_err(|cause| Error::damaged(path, cause)))
}

fn of_archive(path: &Path, prefix: &str, bytes: &Bytes) -> object::Result<Vec<Member>> {
    let mut members = Vec::new();
    for member in ArchiveFile::parse(&bytes[..])?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        let contents = match local_path(&name) {
            _ if !member.is_thin() => Contents::Held(bytes.slice_ref(member.data(&bytes[..])?)),
            Some(file) => Contents::Named(path.with_file_name("").join(file)),
            None => continue,
        };
        let name = format!("{prefix}{name}");
        members.push(Member { path: member_path(path, &name), name, modified: member.date().unwrap_or(0), contents });
    }
    Ok(members)
}

/// As Apple's tools name it.
fn processor_name(slice: &impl FatArch) -> String {
    use object::Architecture::*;
    match (slice.architecture(), slice.cpusubtype().0 & 0xff) {
        (X86_64, 8) => "x86_64h".to_owned(),
        (Aarch64, 2) => "arm64e".to_owned(),
        (Aarch64, _) => "arm64".to_owned(),
        (Arm, 9) => "armv7".to_owned(),
        (Arm, 11) => "armv7s".to_owned(),
        (Arm, 12) => "armv7k".to_owned(),
        (other, _) => format!("{other:?}").to_lowercase(),
    }
}

fn of_universal<A: FatArch>(path: &Path, bytes: &Bytes) -> object::Result<Vec<Member>> {
    /// Apple's own limit is lower.
    const MAX_SLICES: usize = 44;
    let mut members = Vec::new();
    for slice in MachOFatFile::<A>::parse(&bytes[..])?.arches().iter().take(MAX_SLICES) {
        let name = processor_name(slice);
        let contents = bytes.slice_ref(slice.data(&bytes[..])?);
        if is_archive(&contents) {
            members.extend(of_archive(path, &format!("{name}/"), &contents)?);
        } else {
            members.push(Member {
                path: member_path(path, &name),
                name,
                modified: 0,
                contents: Contents::Held(contents),
            });
        }
    }
    Ok(members)
}
