//! Chooses the writers for a model.

use super::Model;
use super::tables::Destination;
use crate::codeview::write::{CodeViewSections, ObjectWriter};
use crate::container::{NewSection, without_empty};
use crate::convert::Driver;
use crate::dwarf::write::DwarfWriter;
use crate::model::Function;
use crate::program::InMemory;
use crate::target::{Architecture, Platform};
use crate::{Error, ErrorKind, Report, Result};

/// A format of debug information in objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugFormat {
    /// For COFF. The linker makes the PDB of it.
    CodeView,
    /// DWARF 4.
    Dwarf4,
    /// DWARF 5.
    Dwarf5,
}

/// How to write a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// By default CodeView for COFF, DWARF 5 for ELF, and DWARF 4 for Mach-O.
    pub format: Option<DebugFormat>,
    /// Writes no unwind tables, for a compiler that has its own.
    pub omit_unwind_tables: bool,
    /// For PTX, writes only `.file` and `.loc`, as `ptxas -lineinfo` needs them.
    pub directives_only: bool,
    /// Puts [the files' text](super::Builder::file_text) into DWARF 5, as LLVM does.
    pub embed_source: bool,
}

impl WriteOptions {
    pub(super) fn format_for(&self, platform: Platform) -> DebugFormat {
        self.format.unwrap_or(match platform {
            Platform::Windows => DebugFormat::CodeView,
            Platform::SystemV => DebugFormat::Dwarf5,
            Platform::Apple => DebugFormat::Dwarf4,
        })
    }
}

pub(super) struct Written {
    pub sections: Vec<NewSection>,
    /// Its entries.
    pub natvis: String,
    pub report: Report,
}

impl Model {
    pub(super) fn sections_for(&self, to: &Destination, options: &WriteOptions) -> Result<Written> {
        let adds_tables = !options.omit_unwind_tables && to.takes_unwind_tables;
        let checked = self.checked(to, adds_tables)?;
        let format = options.format_for(to.platform);
        let is_codeview = format == DebugFormat::CodeView;
        let types = is_codeview.then(|| Self::without_indirect_statics(&self.types, &self.units)).flatten();
        let source = InMemory { types: types.as_ref().unwrap_or(&self.types), units: &checked.units[..] };
        let program = &self.to_program(source, to.platform, to.code.clone());
        let layout = &program.layout;
        let driver = Driver::on_this_thread();
        let mut report = self.report.clone();
        let is_amd = layout.architecture == Architecture::AmdGpu && to.platform == Platform::SystemV;
        if options.directives_only || (!layout.architecture.has_known_abi() && !is_amd) {
            let cause = "cannot be written so: PTX is only attached to its text, directives are only for PTX, and of GPUs only AMDGPU has objects, in ELF";
            return Err(Error::new(ErrorKind::Unsupported, &self.path, cause));
        }
        let has_call_frames = &|function: &Function| {
            (to.has_unwind_entry)(function)
                || (adds_tables && function.steps.is_some())
                || (to.has_own_tables && function.frame.is_empty())
        };
        let (mut sections, natvis) = match format {
            DebugFormat::CodeView if to.platform != Platform::Windows => {
                return Err(Error::new(ErrorKind::Unsupported, &self.path, "can be written as CodeView only for COFF"));
            }
            DebugFormat::CodeView => {
                let Ok(CodeViewSections { sections, natvis }) =
                    driver.write(program, ObjectWriter::new(to.comdat_of), &mut report);
                (sections, natvis)
            }
            DebugFormat::Dwarf4 | DebugFormat::Dwarf5 => {
                let version = if format == DebugFormat::Dwarf4 { 4 } else { 5 };
                let writer = DwarfWriter::new(program, version, has_call_frames).embedding_source(options.embed_source);
                let Ok(sections) = driver.write(program, writer, &mut report);
                (without_empty(sections), String::new())
            }
        };
        if !options.omit_unwind_tables && !is_amd {
            self.add_unwind_tables(&checked, to, format, &mut sections, &mut report)?;
        }
        Ok(Written { sections, natvis, report })
    }
}
