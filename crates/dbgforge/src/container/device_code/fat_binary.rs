//! CUDA's fat binaries. NVIDIA does not describe them, so the tests hold this against cuobjdump.

use bytes::Bytes;

use super::{Compression, DeviceCode, slice};
use crate::support::fields::Fields;

pub const MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];

const PTX: u16 = 1;
const CUBIN: u16 = 2;

const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTANDARD: u64 = 0x8000;
/// The code is for this one GPU, or for its family.
const SPECIFIC: u64 = 0x10_0000;
const OF_FAMILY: u64 = 0x20_0000;

/// Returns its size.
pub fn read(bytes: &Bytes, out: &mut Vec<DeviceCode>) -> Option<usize> {
    let mut header = Fields(bytes);
    let start = header.skip(6)?.u16()?;
    let mut entries = slice(bytes, start.into(), header.sized(8)?)?;
    let size = usize::from(start) + entries.len();
    while !entries.is_empty() {
        let mut header = Fields(&entries);
        let kind = header.u16()?;
        let header_size = header.skip(2)?.u32().filter(|&size| size >= 64)?;
        let mut stored = slice(&entries, header_size.into(), header.sized(8)?)?;
        let compressed_size = header.u32()?;
        let number = header.skip(8)?.u32()?;
        let flags = header.skip(8)?.sized(8)?;
        let inflated_size = header.skip(8)?.sized(8)?;
        entries = entries.slice(header_size as usize + stored.len()..);

        let methods = [(ZLIB, Compression::Zlib), (LZ4, Compression::Lz4), (ZSTANDARD, Compression::Zstandard)];
        let packing = methods.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, it)| (it, 0..inflated_size));
        if packing.is_some() {
            stored.truncate(compressed_size as usize);
        }
        let prefix = match kind {
            PTX => "compute",
            CUBIN => "sm",
            // The linker has yet to compile the others.
            _ => continue,
        };
        let suffix = [(SPECIFIC, "a"), (OF_FAMILY, "f")].into_iter().find(|(flag, _)| flags & flag != 0);
        let gpu = format!("{prefix}_{number}{}", suffix.map_or("", |(_, letter)| letter));
        out.push(DeviceCode { gpu, is_intermediate: kind == PTX, stored, packing });
    }
    Some(size)
}
