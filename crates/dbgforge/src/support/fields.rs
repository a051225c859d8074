//! Reads little-endian fields one after another. `None` says that the bytes ran out.

use compact_str::CompactString;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn skip(&mut self, length: usize) -> Option<&mut Self> {
        self.bytes(length).map(|_| self)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_le_bytes)
    }

    /// A number of up to eight bytes.
    pub fn sized(&mut self, size: usize) -> Option<u64> {
        Some(super::bytes::little_endian(self.bytes(size)?))
    }

    /// As many bytes as the 32-bit number before them says, times `unit`.
    pub fn counted(&mut self, unit: usize) -> Option<&'a [u8]> {
        let count = self.u32()? as usize;
        self.bytes(count.checked_mul(unit)?)
    }

    pub fn c_string(&mut self) -> Option<&'a [u8]> {
        let length = memchr::memchr(0, self.0)?;
        self.bytes(length + 1).map(|text| &text[..length])
    }

    pub fn text(&mut self) -> Option<CompactString> {
        self.c_string().map(CompactString::from_utf8_lossy)
    }

    /// Passes the padding to a multiple of four bytes from the start of `whole`, which these end.
    pub fn align_in(&mut self, whole: &'a [u8]) {
        let offset = whole.len() - self.0.len();
        self.0 = whole.get(offset.next_multiple_of(4)..).unwrap_or_default();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub fn words(bytes: &[u8]) -> impl ExactSizeIterator<Item = u32> + Clone {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}
