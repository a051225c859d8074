//! Lays structures out as the platform's C compiler does.

use crate::model::{Encoding, Primitive};
use crate::target::{Architecture, Platform};

/// The size and alignment of a type, in bytes.
#[derive(Clone, Copy)]
pub struct Extent {
    pub size: u64,
    pub alignment: u64,
}

impl Extent {
    pub fn of_scalar(size: u64, architecture: Architecture, platform: Platform) -> Self {
        let natural = 1 << size.trailing_zeros().min(4);
        let is_loose = architecture == Architecture::X86 && platform != Platform::Windows && size < 16;
        Self { size, alignment: if is_loose { natural.min(4) } else { natural } }
    }

    pub fn of_primitive(primitive: &Primitive, architecture: Architecture, platform: Platform) -> Self {
        let parts = if matches!(primitive.encoding, Encoding::Complex | Encoding::ExtendedComplex) { 2 } else { 1 };
        let size = u64::from(primitive.size);
        Self { size, ..Self::of_scalar(size / parts, architecture, platform) }
    }
}

/// Places members one after another. It counts in bits, and saturates.
pub struct Packer {
    platform: Platform,
    is_union: bool,
    next: u64,
    end: u64,
    alignment: u64,
    /// Microsoft's bit fields share a unit only with those of their size: this size, and the unit's end.
    open_unit: Option<(u64, u64)>,
}

fn align(value: u64, alignment: u64) -> u64 {
    value.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
}

impl Packer {
    pub fn new(platform: Platform, is_union: bool) -> Self {
        Self { platform, is_union, next: 0, end: 0, alignment: 1, open_unit: None }
    }

    /// The member's offset in bits: `given`, or else the next that suits it.
    pub fn add(&mut self, extent: Extent, width: Option<u32>, given: Option<u64>) -> u64 {
        let unit = extent.size.saturating_mul(8);
        let alignment = 8 * extent.alignment;
        let bits = width.map_or(unit, u64::from);
        let open_unit = self.open_unit.take();
        let behind = align(open_unit.map_or(self.next, |(_, end)| end), alignment);
        let start = match (given, width) {
            (Some(given), _) => given,
            _ if self.is_union => 0,
            (_, None) => behind,
            _ if self.platform == Platform::Windows => {
                let shared = open_unit.filter(|&(size, end)| size == unit && self.next.saturating_add(bits) <= end);
                self.open_unit = Some(shared.unwrap_or((unit, behind.saturating_add(unit))));
                if shared.is_some() { self.next } else { behind }
            }
            _ if self.next % alignment + bits <= unit => self.next,
            _ => behind,
        };
        self.next = start.saturating_add(bits);
        self.end = self.end.max(self.open_unit.map_or(self.next, |(_, end)| end));
        self.alignment = self.alignment.max(extent.alignment);
        start
    }

    /// A size that is given outright may leave less alignment than the members ask for.
    pub fn finish(self, given: Option<u64>) -> Extent {
        let size = given.unwrap_or_else(|| align(self.end.div_ceil(8), self.alignment));
        Extent { size, alignment: self.alignment.min(1 << size.trailing_zeros().min(63)) }
    }
}
