//! Says what a file is that dbgforge does not read.

use std::path::Path;

use super::members::is_java_class;
use crate::{Error, ErrorKind};

const LINK_FIRST: &str =
    "It has no machine code yet. Read the linked program, or compile without link-time optimisation.";

pub fn unknown_format(path: &Path, bytes: &[u8]) -> Error {
    let starts = |magic: &[u8]| bytes.starts_with(magic);
    let (cause, advice) = match bytes {
        [] => return Error::new(ErrorKind::Malformed, path, "is empty"),
        [0x07, 0x23, 0x02, 0x03, ..] => ("is big-endian SPIR-V", Some("Write it anew with `spirv-opt`.")),
        [0, 0, 0xff, 0xff, 0, 0, ..] => ("is an entry of an import library, which has no code", None),
        [0, 0, 0xff, 0xff, ..] => ("is an object of Microsoft's link-time code generation (/GL)", Some(LINK_FIRST)),
        _ if starts(b"BC\xc0\xde") || starts(b"\xde\xc0\x17\x0b") => {
            ("is LLVM bitcode, as -flto writes it", Some(LINK_FIRST))
        }
        _ if starts(b"BSJB") => ("is a portable PDB, for .NET", None),
        _ if is_java_class(bytes) => ("is a Java class", None),
        _ if starts(b"MDMP") => ("is a minidump", Some("Read it with `dbgforge crash`.")),
        _ if starts(b"MODULE ") => ("is a Breakpad symbol file", Some("Give the file that it was made from.")),
        _ if starts(b"MSCF") => {
            ("is a cabinet, as symbol stores compress their files", Some("Unpack it with `cabextract` or `expand`."))
        }
        _ if starts(b"PK\x03\x04") || starts(b"SYSB") => ("is a zip file", Some("Unpack it first.")),
        _ if starts(b"\x1f\x8b") || starts(b"\xfd7zXZ") || starts(b"\x28\xb5\x2f\xfd") => {
            ("is compressed", Some("Unpack it first."))
        }
        _ if starts(b"dyld_v1") => ("is Apple's cache of shared libraries", None),
        _ if starts(b"version https://git-lfs") => {
            ("is a pointer of Git LFS", Some("Fetch the file with `git lfs pull`."))
        }
        _ => {
            let cause = "is no PE, COFF, ELF or Mach-O file, and no PDB, WebAssembly, PTX, SPIR-V or JSON model";
            return Error::new(ErrorKind::Malformed, path, cause);
        }
    };
    advice.into_iter().fold(Error::new(ErrorKind::Unsupported, path, cause), Error::advise)
}

/// GCC's own form of the program, with the first part of its DWARF.
pub fn gcc_lto_object(path: &Path) -> Error {
    Error::new(ErrorKind::Unsupported, path, "is an object of GCC's link-time optimisation (-flto)").advise(LINK_FIRST)
}
