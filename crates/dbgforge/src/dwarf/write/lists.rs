//! Lists of ranges and of locations, and the index of units by address.

use gimli::constants::*;

use super::{Form, Part, patch_length};
use crate::container::NewSection;
use crate::model::{Position, Range};
use crate::support::bytes::Put;
use crate::target::{Architecture, Platform};

pub struct List {
    form: Form,
    out: NewSection,
    base_code: u8,
    /// Of the current list, once it has an entry: its offset and its base.
    current: Option<(usize, Position)>,
}

impl List {
    fn new(form: Form, part: Part, base_code: u8) -> Self {
        Self { form, out: form.section(part), base_code, current: None }
    }

    /// `base` starts the part of a function that holds `range`: the linker moves each part on its own.
    pub fn add(&mut self, base: Position, range: Range) {
        let Self { form, out, .. } = self;
        let size = form.address_size();
        let is_old = form.version < 5;
        if out.bytes.is_empty() && !is_old {
            out.bytes.u32(0).u16(form.version).u8(size as u8).u8(0).u32(0);
        }
        let start = self.current.map_or(out.bytes.len(), |current| current.0);
        if form.is_ptx() {
            self.current = Some((start, base));
            return [range.start, range.end].into_iter().for_each(|position| _ = form.put_address(out, position));
        }
        if self.current.replace((start, base)) != Some((start, base)) {
            if is_old {
                out.bytes.sized(u64::MAX, size)
            } else {
                out.bytes.u8(self.base_code)
            };
            form.put_address(out, base);
        }
        let start = range.start.since(base);
        let end = range.end.since(base);
        // Both kinds of list have this code for a pair.
        if is_old {
            out.bytes.sized(start, size).sized(end, size)
        } else {
            out.bytes.u8(DW_RLE_offset_pair.0).uleb(start).uleb(end)
        };
    }

    pub fn add_location(&mut self, base: Position, range: Range, expression: &NewSection) {
        self.add(base, range);
        let out = &mut self.out.bytes;
        let length = expression.bytes.len();
        if self.form.version < 5 {
            out.u16(length as u16)
        } else {
            out.uleb(length as u64)
        };
        self.out.append(expression);
    }

    /// The list's offset, unless it is empty.
    pub fn end(&mut self) -> Option<usize> {
        let (start, _) = self.current.take()?;
        self.out.bytes.bytes(&[0; 16][..if self.form.version < 5 { 2 * self.form.address_size() } else { 1 }]);
        Some(start)
    }

    fn finish(mut self) -> NewSection {
        if self.form.version >= 5 && !self.out.bytes.is_empty() {
            patch_length(&mut self.out.bytes, 0);
        }
        self.out
    }
}

pub struct Lists {
    pub ranges: List,
    pub locations: List,
    addresses: NewSection,
}

impl Lists {
    pub fn new(form: Form) -> Self {
        Self {
            ranges: List::new(form, Part::Ranges, DW_RLE_base_address.0),
            locations: List::new(form, Part::Locations, DW_LLE_base_address.0),
            addresses: form.section(Part::Addresses),
        }
    }

    /// Returns the offset of the list of the unit's code.
    pub fn add_unit(&mut self, unit: usize, code: &[Range]) -> Option<usize> {
        let form = self.ranges.form;
        let out = &mut self.addresses;
        // elfutils finds a unit only by the index. dsymutil makes its own.
        // AMDGPU's objects are read unlinked, and llvm-symbolizer does not relocate the index.
        if form.platform != Platform::Apple && form.architecture != Architecture::AmdGpu && !code.is_empty() {
            let start = out.bytes.len();
            let size = form.address_size();
            out.bytes.u32(0).u16(2);
            form.put_offset(out, Part::Info, unit).u8(size as u8).u8(0).u32(0);
            for range in code {
                form.put_address(out, range.start).sized(range.len(), size);
            }
            patch_length(out.bytes.sized(0, size).sized(0, size), start);
        }
        code.iter().for_each(|&range| self.ranges.add(range.start, range));
        self.ranges.end()
    }

    pub fn finish(self) -> [NewSection; 3] {
        [self.ranges.finish(), self.locations.finish(), self.addresses]
    }
}
