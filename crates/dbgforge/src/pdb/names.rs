//! The `/names` stream.

use super::hash::{name_hash, probe};
use crate::codeview::strings::Strings;
use crate::support::bytes::{Put, until_zero};

pub fn stream(Strings { bytes, offsets, .. }: &Strings) -> Vec<u8> {
    const SIGNATURE: u32 = 0xeffe_effe;
    const HASH_VERSION: u32 = 1;
    let hashes = offsets.iter().map(|&offset| name_hash(until_zero(&bytes[offset as usize..])));
    let table = probe(hashes, offsets.len() * 2 + 1);
    let mut out = Vec::new();
    out.u32(SIGNATURE).u32(HASH_VERSION).u32(bytes.len() as u32).bytes(bytes).u32(table.len() as u32);
    table
        .iter()
        .fold(&mut out, |out, bucket| out.u32(bucket.map_or(0, |index| offsets[index])))
        .u32(offsets.len() as u32);
    out
}
