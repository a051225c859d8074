//! The string table of the `/names` stream.

use hashbrown::HashMap;

use super::hash::{name_hash, probe};
use crate::support::bytes::{Put, until_zero};

pub struct Names {
    strings: Vec<u8>,
    offsets: Vec<u32>,
    known: HashMap<String, u32>,
}

impl Names {
    pub fn new() -> Self {
        Self { strings: vec![0], offsets: Vec::new(), known: HashMap::from([(String::new(), 0)]) }
    }

    pub fn intern(&mut self, name: &str) -> u32 {
        *self.known.entry_ref(name).or_insert_with(|| {
            let offset = self.strings.len() as u32;
            self.strings.c_string(name);
            self.offsets.push(offset);
            offset
        })
    }

    /// The strings, each at its offset.
    pub fn strings(&self) -> &[u8] {
        &self.strings
    }

    pub fn to_stream(&self) -> Vec<u8> {
        const SIGNATURE: u32 = 0xeffe_effe;
        const HASH_VERSION: u32 = 1;
        let hashes = self.offsets.iter().map(|&offset| name_hash(until_zero(&self.strings[offset as usize..])));
        let table = probe(hashes, self.offsets.len() * 2 + 1);
        let mut out = Vec::new();
        out.u32(SIGNATURE)
            .u32(HASH_VERSION)
            .u32(self.strings.len() as u32)
            .bytes(&self.strings)
            .u32(table.len() as u32);
        table
            .iter()
            .fold(&mut out, |out, bucket| out.u32(bucket.map_or(0, |index| self.offsets[index])))
            .u32(self.offsets.len() as u32);
        out
    }
}
