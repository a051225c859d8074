//! The debug directory, and the record in it that names the PDB.

use super::{Directory, Image};
use crate::support::bytes::{Put, array_at, u32_at, until_zero};

pub const ENTRY_SIZE: usize = 28;
const CODEVIEW: u32 = 2;

/// What ties an image to its PDB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PdbIdentity {
    pub guid: [u8; 16],
    pub age: u32,
}

impl PdbIdentity {
    /// The one that an image gets which has none.
    pub fn of_contents(image: &crate::support::files::Mapping) -> Self {
        Self { guid: image.fingerprint().to_bytes(), age: 1 }
    }

    /// As symbol servers spell it: the GUID, whose first three fields are little-endian, and the age.
    pub fn key(self) -> String {
        let Self { mut guid, age } = self;
        [0..4, 4..6, 6..8].into_iter().for_each(|field| guid[field].reverse());
        format!("{:032X}{age:X}", u128::from_be_bytes(guid))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PdbRecord {
    pub identity: PdbIdentity,
    /// Empty where the linker wrote only a build id.
    pub name: String,
}

impl PdbRecord {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_prefix(b"RSDS")?;
        let identity = PdbIdentity { guid: array_at(bytes, 0)?, age: u32_at(bytes, 16)? };
        Some(Self { identity, name: String::from_utf8_lossy(until_zero(&bytes[20..])).into_owned() })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = b"RSDS".to_vec();
        bytes.bytes(&self.identity.guid).u32(self.identity.age).c_string(&self.name);
        bytes
    }
}

#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// Flags, time stamp and version.
    head: [u8; 12],
    kind: u32,
    pub size: u32,
    pub rva: u32,
    pub file_offset: u32,
}

impl Entry {
    pub fn codeview() -> Self {
        Self { kind: CODEVIEW, ..Self::default() }
    }

    pub fn is_codeview(&self) -> bool {
        self.kind == CODEVIEW
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            head: array_at(bytes, 0)?,
            kind: u32_at(bytes, 12)?,
            size: u32_at(bytes, 16)?,
            rva: u32_at(bytes, 20)?,
            file_offset: u32_at(bytes, 24)?,
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.bytes(&self.head).u32(self.kind).u32(self.size).u32(self.rva).u32(self.file_offset);
    }
}

impl Image<'_> {
    pub(super) fn debug_entries(&self) -> Vec<Entry> {
        let table = self.directory(Directory::Debug).and_then(|(rva, size)| self.bytes_at(rva)?.get(..size as usize));
        table.unwrap_or_default().chunks(ENTRY_SIZE).filter_map(Entry::parse).collect()
    }

    /// The RVAs of the directory and its records. One is where a section ended before it took ours.
    pub(super) fn stamp_starts(&self) -> Vec<u64> {
        let records = self.debug_entries().into_iter().filter(Entry::is_codeview).take(1).map(|entry| entry.rva);
        records.chain(self.directory(Directory::Debug).map(|(rva, _)| rva)).map(u64::from).collect()
    }

    /// The bytes of the entry that leads to CodeView information.
    fn codeview_bytes(&self) -> Option<&[u8]> {
        let entry = self.debug_entries().into_iter().find(Entry::is_codeview)?;
        let mapped = Some(entry.rva).filter(|&rva| rva != 0).and_then(|rva| self.bytes_at(rva));
        mapped.or_else(|| self.file.get(entry.file_offset as usize..))?.get(..entry.size as usize)
    }

    pub fn pdb_record(&self) -> Option<PdbRecord> {
        PdbRecord::parse(self.codeview_bytes()?)
    }

    /// Whether the image holds CodeView itself, as Digital Mars' and Borland's linkers write it.
    pub fn has_embedded_codeview(&self) -> bool {
        let is_old = |bytes: &[u8]| {
            matches!(bytes, [b'N', b'B', b'0', ..] | [b'N', b'B', b'1', b'1', ..] | [b'F', b'B', b'0', ..])
        };
        self.codeview_bytes().is_some_and(is_old) || self.coff.section(".debug").is_some()
    }
}
