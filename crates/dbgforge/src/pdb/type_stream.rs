//! The streams of types and of ids, with their hashes.

use std::io::{self, Seek, Write};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::hash::{name_hash, record_hash};
use super::msf::{Msf, NO_STREAM};
use crate::codeview::record::{FIRST_INDEX, Record, leaf, records};
use crate::codeview::write::TypeRecords;
use crate::support::bytes::Put;
use crate::support::fingerprint::Fingerprint;

pub const TYPES: usize = 2;
pub const IDS: usize = 4;
pub const BUCKETS: u32 = 0x3ffff;
/// Readers seek a record from the nearest of the offsets that are listed this far apart.
const SEEK_DISTANCE: usize = 8192;
/// Added records are kept in runs of this size, which are hashed in parallel.
const RUN_SIZE: usize = 1 << 18;

pub struct TypeStream {
    runs: Vec<Vec<u8>>,
    next_index: u32,
    added: HashMap<Fingerprint, u32>,
}

/// What readers need beside the records.
pub struct TypeHashes {
    hashes: Vec<u8>,
    offsets: Vec<u8>,
}

/// A definition is found by its name, which is how a forward reference leads to it; its source line by its index.
pub fn hash_of(record: Record) -> u32 {
    let key = match record.kind() {
        leaf::TYPE_LINE | leaf::TYPE_LINE_IN_MODULE => record.0.get(4..8),
        _ => record.defined_name(),
    };
    key.map_or_else(|| record_hash(record.0), name_hash)
}

impl TypeStream {
    pub fn new(runs: Vec<TypeRecords>) -> Self {
        let next_index = FIRST_INDEX + runs.iter().map(|run| run.count).sum::<u32>();
        Self { runs: runs.into_iter().map(|run| run.bytes).collect(), next_index, added: HashMap::new() }
    }

    /// The index of a record, which is appended unless it was before.
    pub fn intern(&mut self, record: &[u8], print: Fingerprint) -> u32 {
        *self.added.entry(print).or_insert_with(|| {
            match self.runs.last_mut().filter(|run| run.len() < RUN_SIZE) {
                Some(run) => run.extend_from_slice(record),
                None => self.runs.push(record.to_vec()),
            }
            self.next_index += 1;
            self.next_index - 1
        })
    }

    pub fn hash(&self) -> TypeHashes {
        let hash_run = |run: &Vec<u8>| {
            records(run).flat_map(|record| (hash_of(record) % BUCKETS).to_le_bytes()).collect::<Vec<u8>>()
        };
        let hashes = self.runs.par_iter().map(hash_run).collect::<Vec<_>>().concat();
        let (mut offsets, mut offset, mut next_listed) = (Vec::new(), 0usize, 0);
        for (index, record) in (FIRST_INDEX..).zip(self.runs.iter().flat_map(|run| records(run))) {
            if offset >= next_listed {
                offsets.u32(index).u32(offset as u32);
                next_listed = (offset + 1).next_multiple_of(SEEK_DISTANCE);
            }
            offset += record.0.len();
        }
        TypeHashes { hashes, offsets }
    }

    pub fn write<W: Write + Seek>(
        &self,
        TypeHashes { hashes, offsets }: &TypeHashes,
        msf: &mut Msf<W>,
        stream: usize,
    ) -> io::Result<()> {
        const VERSION: u32 = 20040203;
        const HEADER_SIZE: u32 = 56;
        let hash_stream = msf.add(&[hashes, offsets])?;
        let size: usize = self.runs.iter().map(Vec::len).sum();
        let (hashes, offsets) = (hashes.len() as u32, offsets.len() as u32);
        let mut header = Vec::new();
        header.u32(VERSION).u32(HEADER_SIZE).u32(FIRST_INDEX).u32(self.next_index).u32(size as u32);
        header.u16(hash_stream).u16(NO_STREAM).u32(4).u32(BUCKETS);
        header.u32(0).u32(hashes).u32(hashes).u32(offsets).u32(hashes + offsets).u32(0);
        msf.set(stream, &[&header].into_iter().chain(&self.runs).map(Vec::as_slice).collect::<Vec<_>>())
    }
}
