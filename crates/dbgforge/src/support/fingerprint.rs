//! A 128-bit hash that stands for the content it was made from.

use twox_hash::XxHash3_128;

/// Equal content gives equal fingerprints on every host; unequal content is taken to differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64, u64);

impl std::hash::Hash for Fingerprint {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.0 ^ self.1);
    }
}

#[inline]
fn fold(value: u64, multiplier: u64) -> u64 {
    let product = u128::from(value) * u128::from(multiplier);
    product as u64 ^ (product >> 64) as u64
}

impl Fingerprint {
    pub const ZERO: Fingerprint = Fingerprint(0, 0);

    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        let hash = XxHash3_128::oneshot(bytes);
        Self(hash as u64, (hash >> 64) as u64)
    }

    /// Two Feistel rounds: no state is lost, whatever is mixed in.
    #[inline]
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let first = self.0 ^ fold(self.1 ^ other.0 ^ 0x243f_6a88_85a3_08d3, 0x9e37_79b9_7f4a_7c15);
        let second = self.1 ^ fold(first ^ other.1 ^ 0x1319_8a2e_0370_7344, 0xd1b5_4a32_d192_ed03);
        Self(first.wrapping_add(other.1), second.wrapping_add(other.0))
    }

    #[inline]
    #[must_use]
    pub fn with(self, value: u64) -> Self {
        self.join(Self(value, 0))
    }

    #[inline]
    #[must_use]
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        self.join(Self::of(bytes))
    }

    #[inline]
    #[must_use]
    pub fn with_both(self, first: u64, second: u64) -> Self {
        self.join(Self(first, second))
    }

    /// A hash for a table that [`Self::shard`] chose.
    #[inline]
    pub fn table_hash(self) -> u64 {
        self.1
    }

    /// Which of `count` tables it goes into.
    #[inline]
    pub fn shard(self, count: usize) -> usize {
        (((self.0 >> 32) * count as u64) >> 32) as usize
    }

    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.0) | u128::from(self.1) << 64).to_le_bytes()
    }
}
