//! Entries, whose attributes are decoded only when asked for.

use gimli::constants::*;

use super::abbrev::{Abbrev, Attr, Extent, Spec};
use super::cursor::{Cursor, Damage, Result};
use super::units::{Dwarf, Unit};
use crate::model::{Constant, MAX_SCOPE_DEPTH, Text, text_of};
use crate::support::bytes::u32_at;

/// The ends of this many variable-size attributes are remembered; later ones are found again.
const MARKS: u8 = 3;
/// Stands for a mark that is too far from its entry.
const FAR: u64 = 0xffff;

/// An entry anywhere in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryRef {
    pub unit: u32,
    /// Into the unit's section.
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Block(&'a [u8]),
    Address(u64),
    AddressIndex(u64),
    String(&'a [u8]),
    StringOffset(u64),
    LineStringOffset(u64),
    StringIndex(u64),
    UnitOffset(u64),
    InfoOffset(u64),
    TypeSignature(u64),
    ListIndex(u64),
    SupplementaryStringOffset(u64),
    SupplementaryInfoOffset(u64),
    Unknown,
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn read(form: DwForm, extent: Extent, cursor: &mut Cursor<'a>) -> Result<Self> {
        let number = match extent {
            Extent::Fixed(0) => return Ok(Self::Unsigned(1)),
            Extent::Fixed(16) => return cursor.bytes(16).map(Self::Block),
            Extent::Fixed(size) => cursor.sized(size)?,
            Extent::Leb if form == DW_FORM_sdata => return cursor.sleb().map(Self::Signed),
            Extent::Leb | Extent::Indirect => cursor.uleb()?,
            Extent::String => return cursor.string().map(Self::String),
            Extent::Block(size) => {
                let length = if size == 0 { cursor.uleb()? } else { cursor.sized(size)? };
                return cursor.bytes(length).map(Self::Block);
            }
        };
        Ok(match form {
            DW_FORM_ref1 | DW_FORM_ref2 | DW_FORM_ref4 | DW_FORM_ref8 | DW_FORM_ref_udata => Self::UnitOffset(number),
            DW_FORM_data1 | DW_FORM_data2 | DW_FORM_data4 | DW_FORM_data8 | DW_FORM_udata | DW_FORM_flag
            | DW_FORM_sec_offset => Self::Unsigned(number),
            DW_FORM_addr => Self::Address(number),
            DW_FORM_addrx
            | DW_FORM_addrx1
            | DW_FORM_addrx2
            | DW_FORM_addrx3
            | DW_FORM_addrx4
            | DW_FORM_GNU_addr_index => Self::AddressIndex(number),
            DW_FORM_strp => Self::StringOffset(number),
            DW_FORM_line_strp => Self::LineStringOffset(number),
            DW_FORM_strx | DW_FORM_strx1 | DW_FORM_strx2 | DW_FORM_strx3 | DW_FORM_strx4 | DW_FORM_GNU_str_index => {
                Self::StringIndex(number)
            }
            DW_FORM_ref_addr => Self::InfoOffset(number),
            DW_FORM_ref_sig8 => Self::TypeSignature(number),
            DW_FORM_loclistx | DW_FORM_rnglistx => Self::ListIndex(number),
            DW_FORM_strp_sup | DW_FORM_GNU_strp_alt => Self::SupplementaryStringOffset(number),
            DW_FORM_ref_sup4 | DW_FORM_ref_sup8 | DW_FORM_GNU_ref_alt => Self::SupplementaryInfoOffset(number),
            _ => Self::Unknown,
        })
    }

    #[inline]
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Unsigned(number) => Some(number),
            Self::Signed(number) => Some(number as u64),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub unit: &'a Unit<'a>,
    abbrev: &'a Abbrev,
    pub offset: u32,
    /// Where the next entry starts.
    pub end: u32,
    /// Where the attributes start, then where each of the first steps ends: 16 bits each, from `offset`.
    /// As one number they stay in a register. An array is stored in parts and copied whole, which stalls the processor.
    marks: u64,
}

impl<'a> Entry<'a> {
    /// The entry at `offset`, or `None` for the one-byte entry that ends a list of children.
    #[inline(always)]
    pub fn read(unit: &'a Unit<'a>, offset: u32) -> Result<Option<Self>> {
        let mut cursor = unit.cursor(offset);
        let code = cursor.uleb()?;
        if code == 0 {
            return Ok(None);
        }
        let abbrev =
            unit.abbrevs.get(code).ok_or_else(|| unit.damage(offset, format_args!("unknown abbreviation {code}")))?;
        let mut marks = cursor.offset as u64 - u64::from(offset);
        let mut shift = 0;
        for step in unit.abbrevs.steps(abbrev) {
            cursor.offset += usize::from(step.gap);
            step.extent.skip(&mut cursor, unit.encoding)?;
            shift += 16;
            marks |= FAR.min(cursor.offset as u64 - u64::from(offset)).unbounded_shl(shift);
        }
        cursor.bytes(abbrev.tail.into())?;
        Ok(Some(Self { unit, abbrev, offset, end: cursor.offset as u32, marks }))
    }

    #[inline]
    pub fn tag(&self) -> DwTag {
        self.abbrev.tag
    }

    #[inline]
    pub fn has_children(&self) -> bool {
        self.abbrev.has_children
    }

    #[inline]
    pub fn has(&self, attribute: Attr) -> bool {
        self.abbrev.has(attribute)
    }

    /// The attributes that may keep the reader from understanding the entry.
    #[inline]
    pub fn suspects(&self) -> &'a [DwAt] {
        self.unit.abbrevs.suspects(self.abbrev)
    }

    #[inline]
    pub fn at(&self) -> EntryRef {
        EntryRef { unit: self.unit.index, offset: self.offset }
    }

    pub fn damage(&self, cause: impl std::fmt::Display) -> Damage {
        self.unit.damage(self.offset, cause)
    }

    /// Reading the entry has checked that its attributes are whole, so this cannot fail.
    #[inline(always)]
    pub fn value(&self, attribute: Attr) -> Option<Value<'a>> {
        let spec = self.unit.abbrevs.spec(self.abbrev, attribute)?;
        if spec.form == DW_FORM_implicit_const {
            return Some(Value::Signed(spec.implicit));
        }
        if let Some(mark) = self.mark(spec.steps)
            && !matches!(spec.extent, Extent::Indirect)
        {
            return Value::read(spec.form, spec.extent, &mut self.unit.cursor(mark + u32::from(spec.gap))).ok();
        }
        self.distant_value(attribute)
    }

    /// Where the first `steps` steps end, if that is remembered.
    #[inline(always)]
    fn mark(&self, steps: u8) -> Option<u32> {
        let distance = (steps <= MARKS).then(|| self.marks >> (16 * steps) & FAR)?;
        (distance != FAR).then(|| self.offset + distance as u32)
    }

    #[cold]
    fn distant_value(&self, attribute: Attr) -> Option<Value<'a>> {
        let spec = self.unit.abbrevs.spec(self.abbrev, attribute)?;
        let mut cursor = self.unit.cursor(self.mark(0)?);
        for step in &self.unit.abbrevs.steps(self.abbrev)[..spec.steps.into()] {
            cursor.offset += usize::from(step.gap);
            step.extent.skip(&mut cursor, self.unit.encoding).ok()?;
        }
        cursor.offset += usize::from(spec.gap);
        let (form, extent) = match spec.extent {
            Extent::Indirect => Extent::indirect(&mut cursor, self.unit.encoding).ok()?,
            extent => (spec.form, extent),
        };
        Value::read(form, extent, &mut cursor).ok()
    }

    #[inline(always)]
    pub fn number(&self, attribute: Attr) -> Option<u64> {
        if self.has(attribute) { self.present_number(attribute) } else { None }
    }

    /// The form of an attribute and the bytes from its start on, if they are quick to find.
    #[inline(always)]
    fn raw(&self, attribute: Attr) -> Option<(DwForm, &'a [u8])> {
        let spec = self.unit.abbrevs.spec(self.abbrev, attribute)?;
        Some((spec.form, self.unit.bytes_from(self.mark(spec.steps)? + u32::from(spec.gap))))
    }

    fn present_number(&self, attribute: Attr) -> Option<u64> {
        match self.raw(attribute) {
            Some((DW_FORM_data1, &[byte, ..])) => Some(byte.into()),
            Some((DW_FORM_flag_present, _)) => Some(1),
            Some((DW_FORM_data2, &[low, high, ..])) => Some(u16::from_le_bytes([low, high]).into()),
            _ => self.value(attribute)?.number(),
        }
    }

    #[inline]
    pub fn flag(&self, attribute: Attr) -> bool {
        let is_set = |spec: &Spec| {
            spec.form == DW_FORM_flag_present || self.present_number(attribute).is_some_and(|flag| flag != 0)
        };
        self.unit.abbrevs.spec(self.abbrev, attribute).is_some_and(is_set)
    }

    #[inline]
    pub fn string(&self, attribute: Attr) -> Option<&'a [u8]> {
        if self.has(attribute) { self.present_string(attribute) } else { None }
    }

    fn present_string(&self, attribute: Attr) -> Option<&'a [u8]> {
        let spec = self.unit.abbrevs.spec(self.abbrev, attribute)?;
        match (spec.form, self.mark(spec.steps), self.mark(spec.steps + 1)) {
            (DW_FORM_string, Some(start), Some(end)) => {
                let start = start + u32::from(spec.gap);
                self.unit.bytes_from(start).get(..(end - start - 1) as usize)
            }
            (DW_FORM_strp, Some(start), _) if self.unit.encoding.offset_size == 4 => {
                self.unit.string(Value::StringOffset(u32_at(self.unit.bytes_from(start), spec.gap.into())?.into()))
            }
            _ => self.unit.string(self.value(attribute)?),
        }
    }

    /// A string attribute, or empty text.
    pub fn text(&self, attribute: Attr) -> Text {
        text_of(self.string(attribute).unwrap_or_default())
    }

    pub fn address(&self, attribute: Attr) -> Option<u64> {
        match self.value(attribute)? {
            Value::Address(address) => Some(address),
            Value::AddressIndex(index) => self.unit.indexed_address(index).ok(),
            _ => None,
        }
    }

    /// Producers extend a fixed-size constant with zeros, and use a signed form for negative ones.
    pub fn constant(&self, attribute: Attr) -> Option<Constant> {
        match self.value(attribute)? {
            Value::Block(bytes) => Some(Constant::Bytes(bytes.into())),
            // The type may be wider than 64 bits.
            Value::Signed(number @ ..0) => Some(Constant::Bytes(i128::from(number).to_le_bytes().into())),
            value => value.number().map(Constant::Bits),
        }
    }

    /// As [`Self::constant`], for a value that is known to have a sign. LLVM gives a negative discriminant
    /// the shortest fixed-size form that holds it, where GCC would use a signed one.
    pub fn signed_constant(&self, attribute: Attr) -> Option<Constant> {
        let spec = self.unit.abbrevs.spec(self.abbrev, attribute)?;
        match (spec.extent, self.value(attribute)?) {
            (Extent::Fixed(size @ 1..8), Value::Unsigned(bits)) => {
                let spare = 64 - 8 * size;
                Some(Constant::Bits(((bits << spare) as i64 >> spare) as u64))
            }
            _ => self.constant(attribute),
        }
    }

    #[inline(always)]
    pub fn reference(&self, attribute: Attr, dwarf: &Dwarf) -> Option<EntryRef> {
        match self.raw(attribute) {
            Some((DW_FORM_ref4, bytes)) => self.unit.entry_ref(u32_at(bytes, 0)?.into()),
            Some((DW_FORM_ref_addr, bytes)) if self.unit.encoding.has_short_references() => {
                dwarf.entry_in_info(self.unit, u32_at(bytes, 0)?.into())
            }
            _ if self.has(attribute) => self.present_reference(attribute, dwarf),
            _ => None,
        }
    }

    fn present_reference(&self, attribute: Attr, dwarf: &Dwarf) -> Option<EntryRef> {
        match self.value(attribute)? {
            Value::UnitOffset(offset) => self.unit.entry_ref(offset),
            Value::InfoOffset(offset) => dwarf.entry_in_info(self.unit, offset),
            Value::SupplementaryInfoOffset(offset) => dwarf.entry_in_supplement(offset),
            Value::TypeSignature(signature) => dwarf.type_with_signature(signature),
            _ => None,
        }
    }

    /// The entry that this one is an instance, a definition or a stand-in of.
    #[inline]
    pub fn source(&self, dwarf: &Dwarf) -> Option<EntryRef> {
        self.reference(
            [Attr::Origin, Attr::Specification, Attr::Signature].into_iter().find(|&link| self.has(link))?,
            dwarf,
        )
    }

    #[inline]
    pub fn has_code(&self) -> bool {
        self.has(Attr::LowPc) || self.has(Attr::Ranges)
    }
}

/// The entries below one entry, in order.
pub struct Walk<'a> {
    unit: &'a Unit<'a>,
    offset: u32,
    /// How many lists of children are open at `offset`.
    open: usize,
}

impl<'a> Walk<'a> {
    pub fn below(parent: &Entry<'a>) -> Self {
        Self { unit: parent.unit, offset: parent.end, open: parent.has_children().into() }
    }

    /// The next entry, and its depth: 1 for a child.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(Entry<'a>, usize)>> {
        // Some producers leave out the ends of a unit's last lists.
        while self.open > 0 && self.offset < self.unit.end() {
            let Some(entry) = Entry::read(self.unit, self.offset)? else {
                self.offset += 1;
                self.open -= 1;
                continue;
            };
            let depth = self.open;
            if depth > MAX_SCOPE_DEPTH {
                return Err(entry.damage(format_args!("entries nest more than {MAX_SCOPE_DEPTH} deep")));
            }
            self.offset = entry.end;
            self.open += usize::from(entry.has_children());
            return Ok(Some((entry, depth)));
        }
        Ok(None)
    }

    /// Passes what lies below the entry that `next` gave last.
    #[inline(always)]
    pub fn skip_below(&mut self, entry: &Entry<'a>) -> Result<()> {
        if entry.has_children() {
            self.offset = Walk::below(entry).end()?;
            self.open -= 1;
        }
        Ok(())
    }

    pub fn end(mut self) -> Result<u32> {
        while self.next()?.is_some() {}
        Ok(self.offset)
    }

    /// The next child. The children of a parameter pack and of a variant count as the parent's own.
    #[inline(always)]
    pub fn next_child(&mut self) -> Result<Option<Entry<'a>>> {
        let Some((entry, _)) = self.next()? else { return Ok(None) };
        if !is_transparent(entry.tag()) {
            self.skip_below(&entry)?;
        }
        Ok(Some(entry))
    }
}

pub fn is_transparent(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_GNU_formal_parameter_pack | DW_TAG_variant_part | DW_TAG_variant)
}
