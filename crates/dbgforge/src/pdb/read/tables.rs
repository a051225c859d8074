//! The streams that hold or index names, types and symbols.

use bytes::Bytes;

use crate::container::pe::PdbIdentity;
use crate::pdb::symbol_index::{BUCKETS, RECORD_SIZE_IN_MEMORY};
use crate::support::bytes::until_zero;
use crate::support::fields::{Fields, words};

/// The numbers of the bits that are set.
fn set_bits(bytes: &[u8]) -> impl Iterator<Item = usize> {
    (0..8 * bytes.len()).filter(|bit| bytes[bit / 8] >> (bit % 8) & 1 != 0)
}

pub struct NamedStream {
    pub bucket: usize,
    pub name: Bytes,
    pub stream: usize,
}

pub struct Info {
    pub identity: PdbIdentity,
    pub named: Vec<NamedStream>,
    pub bucket_count: usize,
    /// Sorted. A search for a name goes on past these buckets too.
    pub deleted: Vec<usize>,
    pub features: Vec<u32>,
}

impl Info {
    pub fn parse(stream: &Bytes) -> Option<Self> {
        const MAX_NAME_LENGTH: usize = 1 << 12;
        let mut fields = Fields(stream);
        let age = fields.skip(8)?.u32()?;
        let guid = fields.array()?;
        let names = fields.counted(1)?;
        let bucket_count = fields.skip(4)?.u32()? as usize;
        let present = fields.counted(4)?;
        let deleted = set_bits(fields.counted(4)?).collect();
        let entry = |bucket| {
            let name = names.get(fields.u32()? as usize..)?;
            let name = stream.slice_ref(until_zero(&name[..name.len().min(MAX_NAME_LENGTH)]));
            Some(NamedStream { bucket, name, stream: fields.u32()? as usize })
        };
        let named = set_bits(present).map(entry).collect::<Option<_>>()?;
        let features = words(fields.0).collect();
        Some(Self { identity: PdbIdentity { guid, age }, named, bucket_count, deleted, features })
    }

    pub fn stream_named(&self, name: &str) -> Option<usize> {
        self.named.iter().find(|named| named.name == name).map(|named| named.stream)
    }
}

#[derive(Default)]
pub struct NameTable {
    pub strings: Bytes,
    pub hash_version: u32,
    /// The offset of each bucket's string, or zero.
    pub buckets: Vec<u32>,
}

impl NameTable {
    pub fn parse(stream: &Bytes) -> Option<Self> {
        let mut fields = Fields(stream);
        let hash_version = fields.skip(4)?.u32()?;
        let strings = stream.slice_ref(fields.counted(1)?);
        Some(Self { strings, hash_version, buckets: words(fields.counted(4)?).collect() })
    }
}

#[derive(Default)]
pub struct TypeHeader {
    pub end_index: u32,
    pub hash_stream: usize,
    pub bucket_count: u32,
    /// The offset and size of the hashes, and of the records' offsets, in the hash stream.
    pub hashes: (usize, usize),
    pub offsets: (usize, usize),
}

impl TypeHeader {
    /// The header, and the records behind it.
    pub fn parse(stream: &Bytes) -> Option<(Self, Bytes)> {
        let header: Vec<_> = words(stream.get(..56)?).map(|word| word as usize).collect();
        let records = stream.slice_ref(stream.get(header[1]..)?.get(..header[4])?);
        let end_index = header[3] as u32;
        let hash_stream = header[5] & 0xffff;
        let bucket_count = header[7] as u32;
        let hashes = (header[8], header[9]);
        let offsets = (header[10], header[11]);
        Some((Self { end_index, hash_stream, bucket_count, hashes, offsets }, records))
    }
}

#[derive(Default)]
pub struct SymbolTable {
    /// Of the records, in the table's order.
    pub offsets: Vec<u32>,
    /// Each bucket that is used, and the index of its first entry.
    pub buckets: Vec<(usize, usize)>,
    /// For publics: the records' offsets by rising address.
    pub by_address: Vec<u32>,
}

impl SymbolTable {
    pub fn of_globals(stream: &[u8]) -> Option<Self> {
        if stream.is_empty() {
            return Some(Self::default());
        }
        let mut fields = Fields(stream);
        let entries_size = fields.skip(8)?.u32()? as usize;
        let buckets_size = fields.u32()? as usize;
        let offsets = words(fields.bytes(entries_size)?).step_by(2).map(|offset| offset.wrapping_sub(1)).collect();
        let (used, starts) = fields.bytes(buckets_size)?.split_at_checked(BUCKETS / 8 + 4).unwrap_or_default();
        let starts = words(starts).map(|start| (start / RECORD_SIZE_IN_MEMORY) as usize);
        Some(Self { offsets, buckets: set_bits(used).zip(starts).collect(), by_address: Vec::new() })
    }

    pub fn of_publics(stream: &[u8]) -> Option<Self> {
        if stream.is_empty() {
            return Some(Self::default());
        }
        let mut fields = Fields(stream);
        let table_size = fields.u32()? as usize;
        let map_size = fields.u32()? as usize;
        let table = Self::of_globals(fields.skip(20)?.bytes(table_size)?)?;
        Some(Self { by_address: words(fields.bytes(map_size)?).collect(), ..table })
    }
}
