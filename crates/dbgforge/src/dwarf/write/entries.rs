//! Entries, and the abbreviations that they turn out to need.

use gimli::constants::*;
use hashbrown::HashMap;

use super::lines::FileNumbers;
use super::{Form, Part, patch_length};
use crate::container::{NewSection, RelocationKind, Target};
use crate::model::{Range, SourceLine, TypeId};
use crate::support::bytes::{Put, set_u32, u32_at};
use crate::target::Platform;

/// Stands for an entry that may not be written yet.
#[derive(Clone, Copy)]
pub enum Label {
    /// In the current unit.
    Local(u32),
    AmongTypes(u32),
    /// At this offset into the finished section.
    Placed(u32),
}

impl From<TypeId> for Label {
    fn from(id: TypeId) -> Self {
        Self::AmongTypes(id.index() as u32)
    }
}

pub struct Entries {
    form: Form,
    info: NewSection,
    abbreviations: NewSection,
    codes: HashMap<Vec<u8>, u64>,
    /// Of the current entry, without its code.
    abbreviation: Vec<u8>,
    entry: usize,
    unit: usize,
    has_types: bool,
    files: FileNumbers,
    /// Overrules `files`, unless it is empty.
    pub file_numbers: Vec<u64>,
    /// Of each label's entry.
    pub offsets: Vec<u32>,
    /// The fields that hold a label until the unit ends.
    near_references: Vec<u32>,
    /// Those that hold one until the types are written.
    far_references: Vec<u32>,
}

impl Entries {
    pub fn new(form: Form, types: usize) -> Self {
        Self {
            form,
            info: form.section(Part::Info),
            abbreviations: form.section(Part::Abbreviations),
            codes: HashMap::new(),
            abbreviation: Vec::new(),
            entry: 0,
            unit: 0,
            has_types: false,
            files: FileNumbers::default(),
            file_numbers: Vec::new(),
            offsets: vec![0; types],
            near_references: Vec::new(),
            far_references: Vec::new(),
        }
    }

    /// Returns its offset.
    pub fn start_unit(&mut self, has_types: bool, files: FileNumbers) -> usize {
        let Form { version, architecture, .. } = self.form;
        self.unit = self.info.bytes.len();
        self.has_types = has_types;
        self.files = files;
        self.info.bytes.u32(0).u16(version);
        if version < 5 {
            self.form.put_offset(&mut self.info, Part::Abbreviations, 0).u8(architecture.pointer_size());
        } else {
            self.info.bytes.u8(DW_UT_compile.0).u8(architecture.pointer_size());
            self.form.put_offset(&mut self.info, Part::Abbreviations, 0);
        }
        self.unit
    }

    pub fn end_unit(&mut self) {
        patch_length(&mut self.info.bytes, self.unit);
        for field in std::mem::take(&mut self.near_references) {
            let offset = self.offset_referred_to_at(field) - self.unit as u32;
            set_u32(&mut self.info.bytes, field as usize, offset);
        }
    }

    fn offset_referred_to_at(&self, field: u32) -> u32 {
        self.offsets[u32_at(&self.info.bytes, field as usize).unwrap_or(0) as usize]
    }

    /// Of the current entry.
    pub fn entry_offset(&self) -> u32 {
        self.entry as u32
    }

    /// For an entry among the types, or else in the current unit.
    pub fn new_label(&mut self, is_among_types: bool) -> Label {
        self.offsets.push(0);
        let index = self.offsets.len() as u32 - 1;
        if is_among_types { Label::AmongTypes(index) } else { Label::Local(index) }
    }

    pub fn start(&mut self, tag: DwTag) -> &mut Self {
        self.entry = self.info.bytes.len();
        self.info.bytes.u8(0);
        self.abbreviation.clear();
        // The standard's tags take one byte.
        self.abbreviation.u8(tag.0 as u8).u8(DW_CHILDREN_no.0);
        self
    }

    /// Has `label` stand for the current entry.
    pub fn bind(&mut self, label: impl Into<Label>) -> &mut Self {
        if let Label::Local(index) | Label::AmongTypes(index) = label.into() {
            self.offsets[index as usize] = self.entry as u32;
        }
        self
    }

    /// Ends an entry that has no children.
    pub fn end(&mut self) {
        let next = self.codes.len() as u64 + 1;
        let code = *self.codes.entry_ref(&self.abbreviation[..]).or_insert_with(|| {
            self.abbreviations.bytes.uleb(next).bytes(&self.abbreviation).u16(0);
            next
        });
        if code < 0x80 {
            self.info.bytes[self.entry] = code as u8;
            return;
        }
        let mut digits = Vec::new();
        let entry = self.entry;
        let growth = digits.uleb(code).len() - 1;
        self.info.bytes.splice(entry..=entry, digits);
        for fixup in self.info.fixups.iter_mut().rev().take_while(|fixup| fixup.offset > entry) {
            fixup.offset += growth;
        }
        for fields in [&mut self.near_references, &mut self.far_references] {
            fields
                .iter_mut()
                .rev()
                .take_while(|field| **field as usize > entry)
                .for_each(|field| *field += growth as u32);
        }
    }

    /// Ends an entry whose children follow, until [`Self::close`].
    pub fn open(&mut self) {
        self.abbreviation[1] = DW_CHILDREN_yes.0;
        self.end();
    }

    /// LLVM's verifier warns of an empty list of children.
    pub fn open_if(&mut self, has_children: bool) -> bool {
        if has_children {
            self.open()
        } else {
            self.end()
        }
        has_children
    }

    pub fn close(&mut self) {
        self.info.bytes.u8(0);
    }

    #[inline]
    fn attribute(
        &mut self,
        name: DwAt,
        form: DwForm,
        value: impl FnOnce(&mut NewSection) -> &mut Vec<u8>,
    ) -> &mut Self {
        self.abbreviation.uleb(name.0.into()).u8(form.0 as u8);
        value(&mut self.info);
        self
    }

    /// An empty one is left out.
    pub fn text(&mut self, name: DwAt, text: &str) -> &mut Self {
        if text.is_empty() { self } else { self.attribute(name, DW_FORM_string, |out| out.bytes.c_string(text)) }
    }

    pub fn number(&mut self, name: DwAt, number: u64) -> &mut Self {
        self.attribute(name, DW_FORM_udata, |out| out.bytes.uleb(number))
    }

    pub fn optional(&mut self, name: DwAt, number: Option<u64>) -> &mut Self {
        number.into_iter().fold(self, |out, number| out.number(name, number))
    }

    /// One of up to 64 bits, with a sign or without.
    pub fn integer(&mut self, name: DwAt, number: i128) -> &mut Self {
        match number {
            ..0 => self.attribute(name, DW_FORM_sdata, |out| out.bytes.sleb(number as i64)),
            _ => self.number(name, number as u64),
        }
    }

    pub fn flag(&mut self, name: DwAt, is_set: bool) -> &mut Self {
        match is_set {
            false => self,
            true if self.form.is_ptx() => self.attribute(name, DW_FORM_flag, |out| out.bytes.u8(1)),
            true => self.attribute(name, DW_FORM_flag_present, |out| &mut out.bytes),
        }
    }

    pub fn block(&mut self, name: DwAt, bytes: &[u8]) -> &mut Self {
        self.attribute(name, DW_FORM_block, |out| out.bytes.uleb(bytes.len() as u64).bytes(bytes))
    }

    pub fn expression(&mut self, name: DwAt, expression: &NewSection) -> &mut Self {
        let form = if self.form.is_ptx() { DW_FORM_block } else { DW_FORM_exprloc };
        self.attribute(name, form, |out| {
            out.bytes.uleb(expression.bytes.len() as u64);
            out.append(expression)
        })
    }

    pub fn offset(&mut self, name: DwAt, into: Part, offset: usize) -> &mut Self {
        let form = self.form;
        self.attribute(name, if form.is_ptx() { DW_FORM_data4 } else { DW_FORM_sec_offset }, |out| {
            form.put_offset(out, into, offset)
        })
    }

    pub fn code(&mut self, range: Range) -> &mut Self {
        let form = self.form;
        self.attribute(DW_AT_low_pc, DW_FORM_addr, |out| form.put_address(out, range.start));
        if form.is_ptx() {
            return self.attribute(DW_AT_high_pc, DW_FORM_addr, |out| form.put_address(out, range.end));
        }
        self.attribute(DW_AT_high_pc, DW_FORM_data4, |out| out.bytes.u32(range.len() as u32))
    }

    /// For a unit whose lists each name their own base.
    pub fn no_base(&mut self) -> &mut Self {
        let size = self.form.address_size();
        self.attribute(DW_AT_low_pc, DW_FORM_addr, |out| out.bytes.sized(0, size))
    }

    pub fn source_line(&mut self, [file, line, column]: [DwAt; 3], at: Option<SourceLine>) -> &mut Self {
        let Some(at) = at else { return self };
        let number = self.file_numbers.get(at.file.index()).copied().unwrap_or_else(|| self.files.get(at.file));
        self.number(file, number).number(line, at.line.into());
        self.optional(column, (at.column != 0).then_some(at.column.into()))
    }

    pub fn reference(&mut self, name: DwAt, label: Label) -> &mut Self {
        let field = self.info.bytes.len() as u32;
        let (form, number) = match label {
            Label::Placed(offset) => (DW_FORM_ref_addr, offset),
            Label::AmongTypes(index) if !self.has_types => {
                self.far_references.push(field);
                (DW_FORM_ref_addr, index)
            }
            Label::AmongTypes(index) | Label::Local(index) => match self.offsets[index as usize] as usize {
                written if written > self.unit => (DW_FORM_ref4, (written - self.unit) as u32),
                _ => {
                    self.near_references.push(field);
                    (DW_FORM_ref4, index)
                }
            },
        };
        self.attribute(name, form, |out| out.bytes.u32(number))
    }

    pub fn finish(mut self) -> [NewSection; 2] {
        for field in std::mem::take(&mut self.far_references) {
            let offset = self.offset_referred_to_at(field);
            let is_final = self.form.platform == Platform::Apple;
            set_u32(&mut self.info.bytes, field as usize, if is_final { offset } else { 0 });
            if !is_final {
                let info = Target::Section(Part::Info as usize);
                self.info.refer_at(field as usize, RelocationKind::SectionOffset32, info, offset.into());
            }
        }
        self.info.fixups.sort_by_key(|fixup| fixup.offset);
        self.abbreviations.bytes.extend((!self.codes.is_empty()).then_some(0));
        [self.info, self.abbreviations]
    }
}
