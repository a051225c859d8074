//! Entries, and the abbreviations that they turn out to need.

use gimli::constants::*;
use hashbrown::HashMap;

use super::lines::FileNumbers;
use super::{Form, Part, patch_length};
use crate::container::{NewSection, RelocationKind, Target};
use crate::model::{Range, SourceLine, TypeId};
use crate::support::bytes::{Put, set_u32};
use crate::target::Platform;

/// Stands for an entry that may not be written yet.
#[derive(Clone, Copy)]
pub struct Label {
    index: usize,
    is_among_types: bool,
}

impl From<TypeId> for Label {
    fn from(id: TypeId) -> Self {
        Self { index: id.index(), is_among_types: true }
    }
}

struct Reference {
    field: usize,
    label: usize,
    /// The start of the unit that it counts from, unless it counts from the section's.
    unit: Option<usize>,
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
    offsets: Vec<usize>,
    references: Vec<Reference>,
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
            references: Vec::new(),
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
    }

    /// For an entry among the types, or else in the current unit.
    pub fn new_label(&mut self, is_among_types: bool) -> Label {
        self.offsets.push(0);
        Label { index: self.offsets.len() - 1, is_among_types }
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
        self.offsets[label.into().index] = self.entry;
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
        let fixups = self.info.fixups.iter_mut().rev().map(|fixup| &mut fixup.offset);
        let references = self.references.iter_mut().rev().map(|reference| &mut reference.field);
        fixups
            .take_while(|at| **at > entry)
            .chain(references.take_while(|at| **at > entry))
            .for_each(|at| *at += growth);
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
        let is_near = self.has_types || !label.is_among_types;
        self.references.push(Reference {
            field: self.info.bytes.len(),
            label: label.index,
            unit: is_near.then_some(self.unit),
        });
        self.attribute(name, if is_near { DW_FORM_ref4 } else { DW_FORM_ref_addr }, |out| out.bytes.u32(0))
    }

    pub fn finish(mut self) -> [NewSection; 2] {
        for Reference { field, label, unit } in self.references {
            let offset = self.offsets[label] - unit.unwrap_or(0);
            match unit.is_some() || self.form.platform == Platform::Apple {
                true => set_u32(&mut self.info.bytes, field, offset as u32),
                false => self.info.refer_at(
                    field,
                    RelocationKind::SectionOffset32,
                    Target::Section(Part::Info as usize),
                    offset as i64,
                ),
            }
        }
        self.info.fixups.sort_by_key(|fixup| fixup.offset);
        self.abbreviations.bytes.extend((!self.codes.is_empty()).then_some(0));
        [self.info, self.abbreviations]
    }
}
