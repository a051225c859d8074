//! Compressed sections.

use std::io::Read;

/// Offsets into a section of debug information have 32 bits.
pub const MAX_SIZE: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub enum Compression {
    Zlib,
    Zstandard,
    /// One block, with no frame.
    Lz4,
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
        Compression::Lz4 => inflate_block(data, size).map(|block| inflated = block),
    };
    match outcome {
        Ok(()) if inflated.len() as u64 == size => Ok(inflated),
        Ok(()) => Err(format!("inflates to {} bytes, not {size}", inflated.len())),
        Err(error) => Err(format!("cannot be inflated: {error}")),
    }
}

/// Only some of what `data` inflates to. What comes before it is not kept, and what follows is not inflated.
pub fn inflate_part(compression: Compression, data: &[u8], range: std::ops::Range<u64>) -> Result<Vec<u8>, String> {
    if range.start == 0 || range.end > MAX_SIZE {
        return inflate(compression, data, range.end);
    }
    let read = || {
        let mut stream = stream(compression, data)?;
        std::io::copy(&mut stream.by_ref().take(range.start), &mut std::io::sink())?;
        let mut part = Vec::new();
        stream.take(range.end - range.start).read_to_end(&mut part).map(|_| part)
    };
    let part = read().map_err(|error| format!("cannot be inflated: {error}"))?;
    Some(part).filter(|part| part.len() as u64 == range.end - range.start).ok_or_else(|| "is cut short".to_owned())
}

/// Of zlib, or of one frame of Zstandard.
pub fn stream(compression: Compression, data: &[u8]) -> std::io::Result<Box<dyn Read + '_>> {
    match compression {
        Compression::Zlib => Ok(Box::new(flate2::bufread::ZlibDecoder::new(data))),
        Compression::Zstandard => {
            Ok(Box::new(ruzstd::decoding::StreamingDecoder::new(data).map_err(std::io::Error::other)?))
        }
        Compression::Lz4 => Err(std::io::ErrorKind::Unsupported.into()),
    }
}

fn inflate_block(data: &[u8], size: u64) -> std::io::Result<Vec<u8>> {
    /// The format's own.
    const MAX_RATIO: usize = 255;
    lz4_flex::block::decompress(data, (size as usize).min(data.len().saturating_mul(MAX_RATIO)))
        .map_err(std::io::Error::other)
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
