//! Chooses the writers for a model.

use indexmap::IndexMap;

use super::Model;
use crate::codeview::write::{CodeViewSections, ObjectWriter};
use crate::container::{ComdatOf, NewSection, without_empty};
use crate::convert::Driver;
use crate::dwarf::write::DwarfWriter;
use crate::model::{Function, Layout};
use crate::target::{Architecture, Platform};
use crate::unwind::{Code, EhFrame, WindowsTables, arm64_entries_of_code, arm64_entries_of_rules, prologue};
use crate::{Error, ErrorKind, Omission, Report, Result};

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

/// What the place that the sections go to decides.
pub(super) struct Destination<'a> {
    pub platform: Platform,
    pub code: &'a Code,
    pub comdat_of: ComdatOf<'a>,
    pub has_unwind_entry: &'a (dyn Fn(&Function) -> bool + Sync),
    pub takes_unwind_tables: bool,
    /// Whether the compiler may add unwind entries that cannot be seen from here.
    pub has_own_tables: bool,
    /// Whether no linker comes after, so that the code may lie anywhere.
    pub is_memory: bool,
}

pub(super) struct Written {
    pub sections: Vec<NewSection>,
    /// Its entries.
    pub natvis: String,
    pub report: Report,
}

impl Model {
    pub(super) fn sections_for(&self, to: &Destination, options: &WriteOptions) -> Result<Written> {
        let program = &self.to_program(to.platform, to.code.clone());
        let layout = &program.layout;
        let driver = Driver::on_this_thread();
        let mut report = self.report.clone();
        let format = options.format_for(to.platform);
        let is_amd = layout.architecture == Architecture::AmdGpu && to.platform == Platform::SystemV;
        if options.directives_only || (!layout.architecture.has_known_abi() && !is_amd) {
            let cause = "cannot be written so: PTX is only attached to its text, directives are only for PTX, and of GPUs only AMDGPU has objects, in ELF";
            return Err(Error::new(ErrorKind::Unsupported, &self.path, cause));
        }
        let adds_tables = !options.omit_unwind_tables && to.takes_unwind_tables;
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
                let Ok(sections) =
                    driver.write(program, DwarfWriter::new(program, version, has_call_frames), &mut report);
                (without_empty(sections), String::new())
            }
        };
        if !options.omit_unwind_tables && !is_amd {
            self.add_unwind_tables(layout, to, format, &mut sections, &mut report)?;
        }
        Ok(Written { sections, natvis, report })
    }

    fn add_unwind_tables(
        &self,
        layout: &Layout,
        to: &Destination,
        format: DebugFormat,
        sections: &mut Vec<NewSection>,
        report: &mut Report,
    ) -> Result<()> {
        let lacking =
            self.functions().filter_map(|(_, function, name)| Some((function, function.steps.as_ref()?, name)));
        let lacking = lacking.filter(|(function, ..)| !(to.has_unwind_entry)(function));
        match (to.platform, layout.architecture) {
            (Platform::Windows, Architecture::X64 | Architecture::Arm64) => {
                let mut tables = IndexMap::new();
                for (function, steps, name) in lacking {
                    let tables = tables
                        .entry((to.comdat_of)(function.entry))
                        .or_insert_with_key(|&comdat| WindowsTables::new(comdat));
                    let unfit = |cause| {
                        Error::new(
                            ErrorKind::Unsupported,
                            &self.path,
                            format_args!("has a frame that Windows cannot unwind: function {name}: {cause}"),
                        )
                    };
                    if layout.architecture == Architecture::X64 {
                        tables.add(function.ranges().hull(), steps).map_err(unfit)?;
                    } else {
                        add_arm64_entries(function, to.code, tables).map_err(unfit)?;
                    }
                }
                tables.into_values().for_each(|tables| tables.finish(sections));
            }
            // CodeView has the frame data.
            (Platform::Windows, Architecture::X86) if format == DebugFormat::CodeView => {}
            _ if !to.takes_unwind_tables => {
                report.omit_many(
                    Omission::UnwindEntry,
                    lacking.filter(|(_, steps, _)| !prologue(steps).is_empty()).count() as u64,
                );
            }
            (platform, _) => {
                let mut table = EhFrame::new(layout, to.is_memory || platform == Platform::Windows);
                lacking.for_each(|(function, ..)| table.add(&function.frame));
                sections.extend(table.finish());
            }
        }
        Ok(())
    }
}

/// Steps do not say where an epilogue loads each register, nor need they have every epilogue. The code shows both.
fn add_arm64_entries(function: &Function, code: &Code, tables: &mut WindowsTables) -> Result<(), String> {
    let range = function.ranges().hull();
    let of_code = || arm64_entries_of_code(code.from(range.start)?.get(..range.len() as usize)?).ok();
    let entries = match of_code().filter(|entries| !entries.is_empty()) {
        Some(entries) => entries,
        None => arm64_entries_of_rules(&function.frame, range).map_err(|(at, cause)| format!("at {at}, {cause}"))?,
    };
    tables.add_arm64(range.start, &entries);
    Ok(())
}
