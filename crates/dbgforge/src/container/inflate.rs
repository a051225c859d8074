//! Compressed sections.

use std::io::Read;

/// Offsets into a section of debug information have 32 bits.
pub const MAX_SIZE: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub enum Compression {
    Zlib,
    Zstandard,
}

/// An error continues a sentence about the section.
pub fn inflate(compression: Compression, data: &[u8], size: u64) -> Result<Vec<u8>, String> {
    if size > MAX_SIZE {
        return Err("claims to inflate to more than 4 GiB".to_owned());
    }
    // The claimed size is trusted only as far as the input bears it out.
    let mut inflated = Vec::with_capacity((size as usize).min(data.len().saturating_mul(16)));
    let outcome = match compression {
        Compression::Zlib => flate2::bufread::ZlibDecoder::new(data).take(size).read_to_end(&mut inflated).map(drop),
        Compression::Zstandard => inflate_frames(data, size, &mut inflated),
    };
    match outcome {
        Ok(()) if inflated.len() as u64 == size => Ok(inflated),
        Ok(()) => Err(format!("inflates to {} bytes, not {size}", inflated.len())),
        Err(error) => Err(format!("cannot be inflated: {error}")),
    }
}

/// lld compresses a section in parallel, as several frames.
fn inflate_frames(mut data: &[u8], size: u64, out: &mut Vec<u8>) -> std::io::Result<()> {
    while !data.is_empty() && (out.len() as u64) < size {
        let frame = ruzstd::decoding::StreamingDecoder::new(&mut data).map_err(std::io::Error::other)?;
        frame.take(size - out.len() as u64).read_to_end(out)?;
    }
    Ok(())
}

/// The contents of a section, inflated if it has GNU's header.
pub fn without_gnu_compression(name: &str, data: &[u8]) -> Result<Option<Vec<u8>>, String> {
    let Some((size, rest)) = data.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk) else { return Ok(None) };
    // GNU tools keep the plain name; a string section may merely start with these letters.
    let size = u64::from_be_bytes(*size);
    if size > MAX_SIZE && !name.starts_with(".zdebug_") {
        return Ok(None);
    }
    inflate(Compression::Zlib, rest, size).map(Some).map_err(|cause| format!("section {name} {cause}"))
}
