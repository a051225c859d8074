//! The info stream: the PDB's identity, and the streams that have names.

use super::hash::{name_hash, put_table};
use crate::container::pe::PdbIdentity;
use crate::support::bytes::{Put, u32_at};

pub const STREAM: usize = 1;
/// Without it, readers ignore the stream of ids.
pub const FEATURE_VC140: u32 = 20140508;

pub fn info_stream(identity: PdbIdentity, named_streams: &[(String, u16)]) -> Vec<u8> {
    const VERSION: u32 = 20000404;
    let mut names = Vec::new();
    let mut entries = Vec::new();
    for (name, stream) in named_streams {
        // This table cuts the hash to 16 bits before it takes the remainder.
        entries.push((
            name_hash(name.as_bytes()) & 0xffff,
            names.len() as u32,
            u32::from(*stream).to_le_bytes().to_vec(),
        ));
        names.c_string(name);
    }
    let mut out = Vec::new();
    out.u32(VERSION).u32(u32_at(&identity.guid, 0).unwrap_or(0)).u32(identity.age).bytes(&identity.guid);
    put_table(out.u32(names.len() as u32).bytes(&names), &entries);
    out.u32(0).u32(FEATURE_VC140);
    out
}
