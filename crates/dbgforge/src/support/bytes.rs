//! Little-endian integers in byte buffers.

/// The number in up to eight bytes.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Appends to a buffer; calls chain, so that a record reads as one line.
pub trait Put {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// Pads with zeros to a multiple of `alignment`.
    fn align(&mut self, alignment: usize) -> &mut Self;

    fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }
    fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }
    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }
    fn i32(&mut self, value: i32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }
    /// The low `size` bytes.
    #[inline]
    fn sized(&mut self, value: u64, size: usize) -> &mut Self {
        self.bytes(&value.to_le_bytes()[..size])
    }

    #[inline]
    fn uleb(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.u8(value as u8)
    }

    #[inline]
    fn sleb(&mut self, mut value: i64) -> &mut Self {
        while !(-0x40..0x40).contains(&value) {
            self.u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.u8(value as u8 & 0x7f)
    }

    fn c_string(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes()).u8(0)
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn align(&mut self, alignment: usize) -> &mut Self {
        let length = self.len().next_multiple_of(alignment);
        // For records, one store is quicker than a call to fill.
        if alignment == 4 {
            self.extend_from_slice(&[0; 4]);
            self.truncate(length);
        } else {
            self.resize(length, 0);
        }
        self
    }
}

#[inline]
pub fn array_at<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

pub fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    array_at(bytes, at).map(u16::from_le_bytes)
}

pub fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    array_at(bytes, at).map(u32::from_le_bytes)
}

pub fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    array_at(bytes, at).map(u64::from_le_bytes)
}

pub fn set_u16(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
}

pub fn set_u32(bytes: &mut [u8], at: usize, value: u32) {
    bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

/// Most names are so short that a call to `memchr` costs more than the search.
#[inline]
pub fn first_zero(bytes: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let Some(start) = array_at(bytes, 0).map(u128::from_le_bytes) else { return memchr::memchr(0, bytes) };
    match start.wrapping_sub(ONES) & !start & ONES << 7 {
        0 => memchr::memchr(0, &bytes[16..]).map(|at| at + 16),
        zeros => Some(zeros.trailing_zeros() as usize / 8),
    }
}

/// The bytes before the first zero, or all of them.
pub fn until_zero(bytes: &[u8]) -> &[u8] {
    &bytes[..first_zero(bytes).unwrap_or(bytes.len())]
}
