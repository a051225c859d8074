//! Repairs one COFF object.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::procedures::{bare_procedures, function_name};
use super::{ObjectOptions, ObjectOutcome, UnwindNote};
use crate::codeview::read::described_code;
use crate::codeview::write::{CodeViewSections, ObjectWriter, write_bare};
use crate::container::coff::require_known_abi;
use crate::container::object::{self, Linked, ObjectNames};
use crate::container::{Binary, ComdatOf, NewSection, Place, append, without_dwarf};
use crate::convert::Driver;
use crate::dwarf::read::Sections;
use crate::jobs::input::DwarfFiles;
use crate::model::{Anchors, Function, RangeSet};
use crate::program::{Needs, Program};
use crate::unwind::{CallFrames, Code, Landmarks, Shortfall, recover, recover_arm64};
use crate::{Error, ErrorKind, Omission, Report, Result};

#[derive(Default)]
struct Converted {
    sections: Vec<NewSection>,
    code: RangeSet,
    natvis: String,
    /// Whether every unit could be read, so that the DWARF can go.
    is_whole: bool,
}

fn convert(
    path: &Path,
    binary: &Binary,
    comdat_of: ComdatOf,
    inputs: &mut Vec<PathBuf>,
    report: &mut Report,
) -> Converted {
    if binary.dwarf_section("info").is_none() || binary.has_codeview() {
        return Converted::default();
    }
    let driver = Driver::default();
    let mut program = DwarfFiles::new(binary.clone()).into_program(path, &driver, report);
    inputs.append(&mut program.inputs);
    let Ok(CodeViewSections { sections, natvis }) = driver.write(&program, ObjectWriter::new(comdat_of), report);
    let is_whole = report.units() > 0 && report.unread_input().is_empty();
    let code = if is_whole { program.described_code() } else { code_of_sound_units(&program) };
    Converted { sections, code, natvis, is_whole }
}

fn code_of_sound_units(program: &Program) -> RangeSet {
    let mut code = Vec::new();
    for unit in program.units(Needs::BASIC, &mut Report::default()) {
        code.extend(unit.functions.iter().flat_map(Function::code));
    }
    code.into_iter().collect()
}

/// `None` if nothing is to be changed. `member` is its name in an archive.
pub fn repair(
    path: &Path,
    member: Option<&str>,
    bytes: &Bytes,
    options: &ObjectOptions,
    outcome: &mut ObjectOutcome,
) -> Result<Option<Vec<u8>>> {
    let binary = object::read(bytes, Sections::uses).map_err(|fault| fault.in_file(path))?;
    require_known_abi(binary.layout.architecture).map_err(|fault| fault.in_file(path))?;
    let layout = &binary.layout;
    // The stubs of an import library are the linker's business.
    if layout.sections.iter().any(|section| section.name.starts_with(".idata$")) {
        return Ok(None);
    }
    let damaged = |cause: String| Error::damaged(path, cause);
    let names = ObjectNames::new(bytes, &binary).map_err(damaged)?;
    let linked = Linked::new(bytes, layout.architecture).map_err(damaged)?;
    let comdat_of = |position| {
        let (section, _) = layout.locate_data(position)?;
        if !names.at(position)?.is_comdat {
            return None;
        }
        Some(layout.sections[section].range.start)
    };
    let mut report = Report::default();
    let Converted { mut sections, code, natvis, is_whole } =
        convert(path, &binary, &comdat_of, &mut outcome.inputs, &mut report);
    outcome.natvis.push(natvis);

    let landmarks = Landmarks::new(layout, &linked);
    let frames = CallFrames::new(&binary);
    let mut recovery =
        recover(&landmarks, &frames, &binary.unwind_table.iter().flatten().copied().collect(), &comdat_of);
    recover_arm64(&binary, &linked, &comdat_of, &mut recovery);
    let anchors = Anchors::new(layout, &binary.symbols);
    for (function, shortfall, fault) in recovery.shortfalls {
        report.omit_many(Omission::UnwindEntry, (shortfall == Shortfall::NoEntry).into());
        let function = function_name(function, &linked, layout, &anchors);
        let place = anchors.spell(fault.at).into();
        outcome.notes.push(UnwindNote {
            member: member.map(str::to_owned),
            function,
            shortfall,
            place,
            cause: fault.cause,
        });
    }
    let described: RangeSet = code.into_iter().chain(described_code(&binary)).collect();
    let procedures = bare_procedures(&linked, &recovery.starts, &described, layout, &Code::of(&binary), &anchors);
    sections.extend(write_bare(&procedures, &comdat_of));
    recovery.tables.into_iter().for_each(|tables| tables.finish(&mut sections));
    outcome.named_functions += procedures.len() as u64;
    outcome.unwound_functions += recovery.functions;

    let repaired = (!sections.is_empty()).then(|| {
        let locate = |position| names.at(position).map_or(Place::default(), |named| named.place);
        let longer = append(bytes, (layout.architecture, layout.platform), sections, &locate)?;
        if options.keep_dwarf || !is_whole {
            return Ok(longer);
        }
        Ok(without_dwarf(&longer)?.unwrap_or_else(|| {
            report.warn("its DWARF stays, since the program refers to it".to_owned());
            longer
        }))
    });
    outcome.objects += u64::from(repaired.is_some());
    outcome.report.absorb(report.about(member));
    repaired
        .transpose()
        .map_err(|cause: String| Error::new(ErrorKind::Unsupported, path, format_args!("cannot be added to: {cause}")))
}
