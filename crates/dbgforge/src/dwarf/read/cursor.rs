//! Reads numbers and strings from a section, and says where that failed.

use std::fmt;

use crate::support::bytes::{array_at, first_zero, little_endian};

/// What is wrong with the DWARF, and where.
#[derive(Clone, Debug)]
pub struct Damage(Box<(String, String)>);

pub type Result<T> = std::result::Result<T, Damage>;

impl Damage {
    #[cold]
    pub fn new(section: &str, offset: u64, cause: impl fmt::Display) -> Self {
        Self(Box::new((format!("{section}+{offset:#x}"), cause.to_string())))
    }

    /// Reports that `what` is left out for this damage.
    pub fn report_skipped(&self, what: &str, report: &mut crate::Report) {
        report.lose(what, &self.0.0, &self.0.1);
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    data: &'a [u8],
    pub offset: usize,
    section: &'static str,
}

impl<'a> Cursor<'a> {
    /// `data` starts where the section does, so that offsets in errors are the section's.
    #[inline]
    pub fn new(section: &'static str, data: &'a [u8], offset: u64) -> Self {
        Self { data, offset: usize::try_from(offset).unwrap_or(usize::MAX).min(data.len()), section }
    }

    #[cold]
    pub fn damage(&self, cause: impl fmt::Display) -> Damage {
        Damage::new(self.section, self.offset as u64, cause)
    }

    #[cold]
    fn cut_short(&self) -> Damage {
        self.damage("the data ends too early")
    }

    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.offset >= self.data.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.data.get(self.offset..).unwrap_or_default()
    }

    #[inline]
    pub fn bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        let bytes = usize::try_from(length)
            .ok()
            .and_then(|length| self.rest().get(..length))
            .ok_or_else(|| self.cut_short())?;
        self.offset += bytes.len();
        Ok(bytes)
    }

    /// A cursor over the next `length` bytes, which this one passes.
    pub fn split(&mut self, length: u64) -> Result<Self> {
        let offset = self.offset;
        self.bytes(length)?;
        Ok(Self { data: &self.data[..self.offset.min(self.data.len())], offset, section: self.section })
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let array = array_at(self.data, self.offset).ok_or_else(|| self.cut_short())?;
        self.offset += N;
        Ok(array)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        let byte = *self.data.get(self.offset).ok_or_else(|| self.cut_short())?;
        self.offset += 1;
        Ok(byte)
    }

    /// A number of up to eight bytes.
    #[inline(always)]
    pub fn sized(&mut self, size: u8) -> Result<u64> {
        Ok(match size {
            1 => self.u8()?.into(),
            2 => u16::from_le_bytes(self.array()?).into(),
            4 => u32::from_le_bytes(self.array()?).into(),
            8 => u64::from_le_bytes(self.array()?),
            _ => self.oddly_sized(size)?,
        })
    }

    #[cold]
    fn oddly_sized(&mut self, size: u8) -> Result<u64> {
        Ok(little_endian(self.bytes(size.into())?))
    }

    /// An element of the table of numbers that starts here.
    #[inline]
    pub fn element(mut self, index: u64, size: u8) -> Result<u64> {
        self.bytes(index.saturating_mul(size.into()))?;
        self.sized(size)
    }

    #[inline]
    pub fn uleb(&mut self) -> Result<u64> {
        match self.u8()? {
            byte @ ..0x80 => Ok(byte.into()),
            byte => Ok(self.long_leb(byte)?.0),
        }
    }

    /// The same, for offsets into a function: they have one or two bytes, in no order that a processor could predict.
    #[inline(always)]
    pub fn short_uleb(&mut self) -> Result<u64> {
        let Some([low, high]) = array_at(self.data, self.offset).filter(|[low, high]| low & high < 0x80) else {
            return self.uleb();
        };
        self.offset += 1 + usize::from(low >> 7);
        Ok(u64::from(low & 0x7f) | u64::from(high * (low >> 7)) << 7)
    }

    #[inline]
    pub fn sleb(&mut self) -> Result<i64> {
        let (value, bits) = match self.u8()? {
            byte @ ..0x80 => (byte.into(), 7),
            byte => self.long_leb(byte)?,
        };
        let spare = 64u32.saturating_sub(bits);
        Ok((value << spare) as i64 >> spare)
    }

    /// The low 64 bits of a number, and how many bits it had.
    #[inline]
    fn long_leb(&mut self, first: u8) -> Result<(u64, u32)> {
        let mut value = u64::from(first & 0x7f);
        for shift in (7..140).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f).checked_shl(shift).unwrap_or(0);
            if byte < 0x80 {
                return Ok((value, shift + 7));
            }
        }
        Err(self.damage("a number does not end"))
    }

    #[inline]
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let rest = self.rest();
        let length = first_zero(rest).ok_or_else(|| self.cut_short())?;
        self.offset += length + 1;
        Ok(&rest[..length])
    }

    /// Reads the length that starts a unit or table. Returns what it covers, and the size of offsets there.
    pub fn unit(&mut self) -> Result<(Self, u8)> {
        let (length, offset_size) = match self.sized(4)? {
            0xffff_ffff => (self.sized(8)?, 8),
            length => (length, 4),
        };
        Ok((self.split(length)?, offset_size))
    }
}
