//! A model, and what is written of it.

// The constants are for the header. Here, each is an index into the list beside it.
#![allow(dead_code)]

use std::collections::HashMap;
use std::ffi::CString;

use dbgforge::Report;
use dbgforge::codegen::*;

use crate::boundary::*;

/// A `DBGFORGE_FORMAT_`. The usual one is CodeView for COFF, DWARF 5 for ELF, and DWARF 4 for Mach-O.
pub type dbgforge_format = u32;
pub const DBGFORGE_FORMAT_USUAL: dbgforge_format = 0;
pub const DBGFORGE_FORMAT_CODEVIEW: dbgforge_format = 1;
pub const DBGFORGE_FORMAT_DWARF4: dbgforge_format = 2;
pub const DBGFORGE_FORMAT_DWARF5: dbgforge_format = 3;

const FORMATS: [Option<DebugFormat>; 4] =
    [None, Some(DebugFormat::CodeView), Some(DebugFormat::Dwarf4), Some(DebugFormat::Dwarf5)];

/// A flag for writing.
pub const DBGFORGE_OMIT_UNWIND_TABLES: u32 = 1;
/// A flag for PTX: only `.file` and `.loc` are written.
pub const DBGFORGE_DIRECTIVES_ONLY: u32 = 2;

/// A `DBGFORGE_RELOCATION_`; docs/generators.md gives the types of relocation that each stands for.
pub type dbgforge_relocation_kind = u32;
pub const DBGFORGE_RELOCATION_ADDRESS32: dbgforge_relocation_kind = 0;
pub const DBGFORGE_RELOCATION_ADDRESS64: dbgforge_relocation_kind = 1;
pub const DBGFORGE_RELOCATION_RELATIVE32: dbgforge_relocation_kind = 2;
pub const DBGFORGE_RELOCATION_SECTION_OFFSET32: dbgforge_relocation_kind = 3;
pub const DBGFORGE_RELOCATION_SECTION_INDEX16: dbgforge_relocation_kind = 4;
pub const DBGFORGE_RELOCATION_IMAGE_OFFSET32: dbgforge_relocation_kind = 5;
pub const DBGFORGE_RELOCATION_THREAD_OFFSET32: dbgforge_relocation_kind = 6;
pub const DBGFORGE_RELOCATION_RELATIVE64: dbgforge_relocation_kind = 7;

pub(crate) const RELOCATION_KINDS: [RelocationKind; 8] = {
    use RelocationKind::*;
    [Address32, Address64, Relative32, SectionOffset32, SectionIndex16, ImageOffset32, ThreadOffset32, Relative64]
};

/// A verified description of some code.
pub struct dbgforge_model(pub(crate) Model);

/// A field that the linker fills in. It holds zero.
#[repr(C)]
pub struct dbgforge_relocation {
    pub offset: usize,
    pub kind: dbgforge_relocation_kind,
    /// NULL if it refers to the start of the section with the index `section`.
    pub symbol: dbgforge_text,
    pub section: usize,
    pub addend: i64,
}

#[repr(C)]
pub struct dbgforge_section {
    pub name: dbgforge_text,
    /// Whether it is an unwind table, which the program has in memory.
    pub is_loaded: bool,
    pub alignment: u32,
    pub bytes: *const u8,
    pub size: usize,
    pub relocations: *const dbgforge_relocation,
    pub relocation_count: usize,
    /// NULL, or the symbol of the COMDAT that the section is to be associated with.
    pub comdat: dbgforge_text,
}

/// How much was left out for one reason.
#[repr(C)]
pub struct dbgforge_omission {
    /// It stays the same in later releases.
    pub name: dbgforge_text,
    pub description: dbgforge_text,
    pub count: u64,
}

/// Sections, an object, a DLL with its PDB, or JSON. What is got from it lasts until it is freed.
#[derive(Default)]
pub struct dbgforge_output {
    sections: Vec<dbgforge_section>,
    object: Vec<u8>,
    pub(crate) image: Option<Image>,
    natvis: CString,
    omissions: Vec<dbgforge_omission>,
    /// What the others point into.
    contents: Vec<(Vec<u8>, Vec<dbgforge_relocation>)>,
    texts: HashMap<String, CString>,
}

impl dbgforge_output {
    pub(crate) fn new(natvis: &str, report: &Report) -> Self {
        let mut output = Self { natvis: c_string(natvis), ..Self::default() };
        for (reason, count) in report.omissions() {
            let name = output.text(Some(reason.name()));
            let description = output.text(Some(&reason.to_string()));
            output.omissions.push(dbgforge_omission { name, description, count });
        }
        output
    }

    fn text(&mut self, text: Option<&str>) -> dbgforge_text {
        let Some(text) = text else { return dbgforge_text(std::ptr::null()) };
        let known = self.texts.get(text).map(|known| known.as_ptr());
        dbgforge_text(known.unwrap_or_else(|| self.texts.entry(text.to_owned()).or_insert(c_string(text)).as_ptr()))
    }

    fn relocation(
        &mut self,
        Relocation { offset, kind, target, addend, .. }: Relocation,
    ) -> Result<dbgforge_relocation> {
        let (symbol, section) = match target {
            RelocationTarget::Symbol(name) => (Some(name), 0),
            RelocationTarget::Section(index) => (None, index),
        };
        let kind =
            RELOCATION_KINDS.iter().position(|&known| known == kind).ok_or("the C API lacks a kind of relocation")?
                as u32;
        Ok(dbgforge_relocation { offset, kind, symbol: self.text(symbol), section, addend })
    }

    fn add(&mut self, Section { name, kind, alignment, bytes, relocations, comdat, .. }: Section) -> Result<()> {
        let relocations: Vec<_> = relocations.into_iter().map(|it| self.relocation(it)).collect::<Result<_>>()?;
        let section = dbgforge_section {
            name: self.text(Some(name)),
            is_loaded: kind == SectionKind::Unwind,
            alignment,
            bytes: bytes.as_ptr(),
            size: bytes.len(),
            relocations: relocations.as_ptr(),
            relocation_count: relocations.len(),
            comdat: self.text(comdat),
        };
        self.sections.push(section);
        self.contents.push((bytes, relocations));
        Ok(())
    }
}

pub fn read_model(model: Option<&dbgforge_model>) -> Result<&Model> {
    Ok(&model.ok_or("the model is NULL")?.0)
}

fn options(format: dbgforge_format, flags: u32) -> Result<WriteOptions> {
    let mut options = WriteOptions::default();
    options.format = choice(&FORMATS, format, "format")?;
    (options.omit_unwind_tables, options.directives_only) =
        choice(&[(false, false), (true, false), (false, true), (true, true)], flags, "flag")?;
    Ok(options)
}

pub unsafe fn lend<T>(items: Option<&[T]>, count: *mut usize) -> *const T {
    if !count.is_null() {
        // SAFETY: the caller gives room for a number.
        unsafe { count.write(items.map_or(0, <[T]>::len)) };
    }
    items.map_or(std::ptr::null(), <[T]>::as_ptr)
}

/// Reads a model from a JSON file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_model_open(
    path: dbgforge_text,
    out: *mut *mut dbgforge_model,
) -> Option<Box<dbgforge_error>> {
    // SAFETY: the caller promises `out`.
    unsafe { make(out, || Ok(dbgforge_model(Model::open(&*path.read()?)?))) }
}

/// Writes it to a JSON file.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_model_save(
    model: Option<&dbgforge_model>,
    path: dbgforge_text,
) -> Option<Box<dbgforge_error>> {
    to_error(|| Ok(read_model(model)?.save(&*path.read()?)?))
}

/// Makes its JSON, which `dbgforge_output_object` then gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_model_to_json(
    model: Option<&dbgforge_model>,
    out: *mut *mut dbgforge_output,
) -> Option<Box<dbgforge_error>> {
    let write = || Ok(dbgforge_output { object: read_model(model)?.to_json().into(), ..dbgforge_output::default() });
    // SAFETY: the caller promises `out`.
    unsafe { make(out, write) }
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_model_free(model: Option<Box<dbgforge_model>>) {
    drop(model);
}

/// Makes the sections of debug information and the unwind tables, for an object writer of your own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_model_write(
    model: Option<&dbgforge_model>,
    format: dbgforge_format,
    flags: u32,
    out: *mut *mut dbgforge_output,
) -> Option<Box<dbgforge_error>> {
    let write = || {
        let Sections { sections, natvis, report, .. } = read_model(model)?.write(&options(format, flags)?)?;
        let mut output = dbgforge_output::new(&natvis, &report);
        sections.into_iter().try_for_each(|section| output.add(section)).map(|()| output)
    };
    // SAFETY: the caller promises `out`.
    unsafe { make(out, write) }
}

/// Makes a copy of a COFF, ELF or Mach-O object, with the debug information and the unwind entries that it lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_model_attach(
    model: Option<&dbgforge_model>,
    object: *const u8,
    size: usize,
    format: dbgforge_format,
    flags: u32,
    out: *mut *mut dbgforge_output,
) -> Option<Box<dbgforge_error>> {
    // SAFETY: the caller promises the array.
    let object = unsafe { items(object, size) };
    let attach = || {
        let Attached { object, natvis, report, .. } = read_model(model)?.attach(object?, &options(format, flags)?)?;
        Ok(dbgforge_output { object, ..dbgforge_output::new(&natvis, &report) })
    };
    // SAFETY: the caller promises `out`.
    unsafe { make(out, attach) }
}

/// Those of `dbgforge_model_write`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_output_sections(
    output: Option<&dbgforge_output>,
    count: *mut usize,
) -> *const dbgforge_section {
    // SAFETY: the caller promises `count`.
    unsafe { lend(output.map(|output| &output.sections[..]), count) }
}

/// That of `dbgforge_model_attach`, or the text of `dbgforge_model_to_json`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_output_object(output: Option<&dbgforge_output>, count: *mut usize) -> *const u8 {
    // SAFETY: the caller promises `count`.
    unsafe { lend(output.map(|output| &output.object[..]), count) }
}

/// A file for the linker's `/natvis`. With it, CodeView shows tagged unions and numbers that it has no type for as values.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_output_natvis(output: Option<&dbgforge_output>) -> dbgforge_text {
    dbgforge_text(output.map_or(std::ptr::null(), |output| output.natvis.as_ptr()))
}

/// What was left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_output_omissions(
    output: Option<&dbgforge_output>,
    count: *mut usize,
) -> *const dbgforge_omission {
    // SAFETY: the caller promises `count`.
    unsafe { lend(output.map(|output| &output.omissions[..]), count) }
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_output_free(output: Option<Box<dbgforge_output>>) {
    drop(output);
}
