//! clang's offload bundles, which HIP has, and its offload binaries. Each reader returns its container's size.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;

use super::{Compression, DeviceCode, read_number, slice};
use crate::container::inflate;
use crate::support::bytes::until_zero;
use crate::support::fields::Fields;

pub const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
pub const BINARY_MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];

/// Far above real use.
const MAX_ENTRIES: u64 = 4096;
const MAX_ID_LENGTH: u64 = 4096;

struct Entry {
    /// `None` for the host.
    gpu: Option<String>,
    range: Range<u64>,
}

/// An id is the kind, a triple of four parts and the GPU, as in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
fn gpu_of(id: &str) -> Option<String> {
    let after_triple = id.splitn(5, '-').nth(4).filter(|_| !id.starts_with("host-"))?;
    // Old compilers wrote a triple of three parts.
    let gpu = if after_triple.starts_with("gfx") { after_triple } else { after_triple.split_once('-')?.1 };
    Some(gpu.to_owned())
}

/// With the size of the table.
fn entries(mut bundle: impl Read) -> Option<(Vec<Entry>, u64)> {
    let mut magic = [0; BUNDLE_MAGIC.len()];
    bundle.read_exact(&mut magic).ok().filter(|()| magic == BUNDLE_MAGIC)?;
    let mut all = Vec::new();
    let mut table_size = 32;
    for _ in 0..read_number(&mut bundle).filter(|&count| count <= MAX_ENTRIES)? {
        let start = read_number(&mut bundle)?;
        let end = start.checked_add(read_number(&mut bundle)?)?;
        let mut id = vec![0; read_number(&mut bundle).filter(|&length| length <= MAX_ID_LENGTH)? as usize];
        bundle.read_exact(&mut id).ok()?;
        table_size += 24 + id.len() as u64;
        all.push(Entry { gpu: gpu_of(&String::from_utf8_lossy(&id)), range: start..end });
    }
    Some((all, table_size))
}

pub fn read_bundle(bytes: &Bytes, out: &mut Vec<DeviceCode>) -> Option<usize> {
    let (entries, mut size) = entries(&bytes[..])?;
    for Entry { gpu, range } in entries {
        let stored = slice(bytes, range.start, range.end - range.start)?;
        size = size.max(range.end);
        out.extend(gpu.map(|gpu| DeviceCode { gpu, is_intermediate: false, stored, packing: None }));
    }
    size.try_into().ok()
}

/// The whole bundle is one stream, of which only the table is inflated here.
pub fn read_compressed_bundle(bytes: &Bytes, out: &mut Vec<DeviceCode>) -> Option<usize> {
    let mut header = Fields(bytes);
    let version = header.skip(4)?.u16()?;
    let compression = *[Compression::Zlib, Compression::Zstandard].get(usize::from(header.u16()?))?;
    let (size, header_size) = match version {
        1 => (bytes.len() as u64, 20),
        2 => (header.u32()?.into(), 24),
        3 => (header.sized(8)?, 32),
        _ => return None,
    };
    let stored = slice(bytes, header_size, size.checked_sub(header_size)?)?;
    for Entry { gpu, range } in entries(inflate::stream(compression, &stored).ok()?)?.0 {
        let packing = Some((compression, range));
        out.extend(gpu.map(|gpu| DeviceCode { gpu, is_intermediate: false, stored: stored.clone(), packing }));
    }
    size.try_into().ok()
}

pub fn read_binary(bytes: &Bytes, out: &mut Vec<DeviceCode>) -> Option<usize> {
    let mut header = Fields(bytes);
    header.skip(4)?.u32().filter(|&version| version == 1)?;
    let whole = slice(bytes, 0, header.sized(8)?)?;
    let from = |offset: u64| whole.get(usize::try_from(offset).ok()?..);
    let mut entry = Fields(from(header.sized(8)?)?);
    let mut strings = Fields(from(entry.skip(8)?.sized(8)?)?);
    let mut gpu = None;
    for _ in 0..entry.sized(8).filter(|&count| count <= MAX_ENTRIES)? {
        let key = from(strings.sized(8)?)?;
        let value = from(strings.sized(8)?)?;
        if key.starts_with(b"arch\0") {
            gpu = Some(value);
        }
    }
    let gpu = String::from_utf8_lossy(until_zero(gpu?)).into_owned();
    let stored = slice(&whole, entry.sized(8)?, entry.sized(8)?)?;
    out.push(DeviceCode { gpu, is_intermediate: false, stored, packing: None });
    Some(whole.len())
}
