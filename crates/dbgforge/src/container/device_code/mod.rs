//! The containers in which GPU code comes alone, or inside a host's file.

mod fat_binary;
mod offload;

use std::io::Read;

use bytes::Bytes;

use super::inflate::{self, Compression};

/// One GPU's code. Its bytes are inflated only when they are asked for.
#[derive(Clone)]
pub struct DeviceCode {
    /// Such as `sm_80`, `compute_80` for PTX, or `gfx90a:xnack-`.
    pub gpu: String,
    /// Whether a driver has yet to compile it.
    pub is_intermediate: bool,
    stored: Bytes,
    /// How `stored` is compressed, and where in the result the code lies.
    packing: Option<(Compression, std::ops::Range<u64>)>,
}

impl DeviceCode {
    /// An error continues a sentence about it.
    pub fn bytes(&self) -> Result<Bytes, String> {
        let mut bytes = match &self.packing {
            Some((compression, range)) => inflate::inflate_part(*compression, &self.stored, range.clone())?.into(),
            None => self.stored.clone(),
        };
        // PTX ends in zeros.
        if self.gpu.starts_with("compute_") {
            bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(bytes.len()));
        }
        Ok(bytes)
    }
}

pub fn is_container(bytes: &[u8]) -> bool {
    [fat_binary::MAGIC, offload::BUNDLE_MAGIC, offload::COMPRESSED_MAGIC, offload::BINARY_MAGIC]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}

/// An image may have the name cut to eight letters.
pub fn is_section(name: &[u8]) -> bool {
    [&b".nv_fatb"[..], b"__nv_rel", b"__nv_fatbin", b".hip_fat", b".llvm.of"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// All in a file or section, where a linker has put one container after another. An error says where and what.
pub fn read(contents: &Bytes) -> Result<Vec<DeviceCode>, String> {
    let mut all = Vec::new();
    let mut offset = 0;
    while let Some(padding) = contents[offset..].iter().position(|&byte| byte != 0) {
        offset += padding;
        let rest = contents.slice(offset..);
        let size = match () {
            _ if rest.starts_with(fat_binary::MAGIC) => fat_binary::read(&rest, &mut all),
            _ if rest.starts_with(offload::BUNDLE_MAGIC) => offload::read_bundle(&rest, &mut all),
            _ if rest.starts_with(offload::COMPRESSED_MAGIC) => offload::read_compressed_bundle(&rest, &mut all),
            _ if rest.starts_with(offload::BINARY_MAGIC) => offload::read_binary(&rest, &mut all),
            _ => None,
        };
        let unfit = || format!("its container of GPU code at {offset:#x} is cut short, or of an unknown version");
        offset += size.filter(|size| (1..=rest.len()).contains(size)).ok_or_else(unfit)?;
    }
    Ok(all)
}

fn slice(bytes: &Bytes, start: u64, size: u64) -> Option<Bytes> {
    Some(bytes.slice_ref(bytes.get(usize::try_from(start).ok()?..)?.get(..usize::try_from(size).ok()?)?))
}

fn read_number(from: &mut impl Read) -> Option<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
}
