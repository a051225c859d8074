//! Files embedded in the PDB: natvis and sources.

use std::io::{self, Seek, Write};

use super::hash::{put_table, record_hash};
use super::msf::Msf;
use crate::Report;
use crate::codeview::strings::Strings;
use crate::model::File;
use crate::support::bytes::Put;

/// Before the key of an embedded file, it gives the name of its stream.
pub const EMBEDDED_PREFIX: &str = "/src/files/";

/// Readers look an embedded file up under this form of its name.
pub fn embedded_key(name: &str) -> String {
    name.to_ascii_lowercase().replace('/', "\\")
}

/// Knows more of the source files than the program does.
pub trait Sources: Sync {
    /// Each module asks for each of its files.
    fn checksum(&self, file: &File) -> Option<[u8; 16]>;

    /// For the files that were asked for.
    fn streams(&self, report: &mut Report) -> SourceStreams;
}

#[derive(Default)]
pub struct SourceStreams {
    /// Paths and contents.
    pub embedded: Vec<(String, Vec<u8>)>,
    pub source_link: Option<String>,
    pub source_server: Option<String>,
}

/// Writes each `(name, contents)` and their directory, and returns the named streams.
pub fn embed<W: Write + Seek>(
    msf: &mut Msf<W>,
    names: &mut Strings,
    files: &[(String, Vec<u8>)],
) -> io::Result<Vec<(String, u16)>> {
    const VERSION: u32 = 19980827;
    const HEADER_SIZE: usize = 64;
    const ENTRY_SIZE: u32 = 40;
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let mut streams = Vec::new();
    let mut entries = Vec::new();
    for (name, contents) in files {
        let lower_case = embedded_key(name);
        let name = names.intern(name);
        let key = names.intern(&lower_case);
        let mut entry = Vec::new();
        entry
            .u32(ENTRY_SIZE)
            .u32(VERSION)
            .u32(record_hash(contents))
            .u32(contents.len() as u32)
            .u32(name)
            .u32(0)
            .u32(key);
        entry.resize(ENTRY_SIZE as usize, 0);
        entries.push((key & 0xffff, key, entry));
        streams.push((format!("{EMBEDDED_PREFIX}{lower_case}"), msf.add(&[contents])?));
    }
    let mut header = Vec::new();
    let mut table = Vec::new();
    put_table(&mut table, &entries);
    header.u32(VERSION).u32((HEADER_SIZE + table.len()) as u32).resize(HEADER_SIZE, 0);
    streams.push(("/src/headerblock".to_owned(), msf.add(&[&header, &table])?));
    Ok(streams)
}
