//! The streams of types and of ids, with their hashes.

use std::io::{self, Seek, Write};

use hashbrown::HashMap;

use super::hash::{name_hash, record_hash};
use super::msf::{Msf, NO_STREAM, OpenStream};
use crate::codeview::constants::*;
use crate::codeview::record::{FIRST_INDEX, Record, records};
use crate::support::bytes::Put;
use crate::support::fingerprint::Fingerprint;

pub const TYPES: usize = 2;
pub const IDS: usize = 4;
pub const BUCKETS: u32 = 0x3ffff;
/// Readers seek a record from the nearest of the offsets that are listed this far apart.
const SEEK_DISTANCE: usize = 8192;
const HEADER_SIZE: usize = 56;

/// Records go to the file as they come.
pub struct TypeStream {
    stream: OpenStream,
    size: usize,
    hashes: Vec<u8>,
    offsets: Vec<u8>,
    next_listed: usize,
    interned: HashMap<Fingerprint, u32>,
}

/// A definition is found by its name, which is how a forward reference leads to it; its source line by its index.
pub fn hash_of(record: Record) -> u32 {
    let key = match record.kind() {
        LF_UDT_SRC_LINE | LF_UDT_MOD_SRC_LINE => record.0.get(4..8),
        _ => record.defined_name(),
    };
    key.map_or_else(|| record_hash(record.0), name_hash)
}

impl TypeStream {
    pub fn new() -> Self {
        let stream = OpenStream::with_header(HEADER_SIZE);
        Self { stream, size: 0, hashes: Vec::new(), offsets: Vec::new(), next_listed: 0, interned: HashMap::new() }
    }

    fn next_index(&self) -> u32 {
        FIRST_INDEX + (self.hashes.len() / 4) as u32
    }

    pub fn append<W: Write + Seek>(&mut self, run: &[u8], msf: &mut Msf<W>) -> io::Result<()> {
        for record in records(run) {
            if self.size >= self.next_listed {
                let index = self.next_index();
                self.offsets.u32(index).u32(self.size as u32);
                self.next_listed = (self.size + 1).next_multiple_of(SEEK_DISTANCE);
            }
            self.hashes.u32(hash_of(record) % BUCKETS);
            self.size += record.0.len();
        }
        msf.append(&mut self.stream, run)
    }

    /// The index of a record, which is appended unless it was before.
    pub fn intern<W: Write + Seek>(&mut self, record: &[u8], print: Fingerprint, msf: &mut Msf<W>) -> io::Result<u32> {
        let next = self.next_index();
        let index = *self.interned.entry(print).or_insert(next);
        if index == next {
            self.append(record, msf)?;
        }
        Ok(index)
    }

    pub fn finish<W: Write + Seek>(self, msf: &mut Msf<W>, number: usize) -> io::Result<()> {
        const VERSION: u32 = 20040203;
        let hash_stream = msf.add(&[&self.hashes, &self.offsets])?;
        let hashes = self.hashes.len() as u32;
        let offsets = self.offsets.len() as u32;
        let mut header = Vec::new();
        header.u32(VERSION).u32(HEADER_SIZE as u32).u32(FIRST_INDEX).u32(self.next_index()).u32(self.size as u32);
        header.u16(hash_stream).u16(NO_STREAM).u32(4).u32(BUCKETS);
        header.u32(0).u32(hashes).u32(hashes).u32(offsets).u32(hashes + offsets).u32(0);
        msf.close(number, self.stream, &header)
    }
}
