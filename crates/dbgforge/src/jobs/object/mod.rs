//! `dbgforge object`: CodeView and unwind tables for COFF objects, before they are linked.

mod member;
mod procedures;

use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::codeview::write::natvis_file;
use crate::container::archive::{Archive, is_archive, member_path};
use crate::container::object;
use crate::support::files;
use crate::support::staging::{Staged, commit_all};
use crate::unwind::Shortfall;
use crate::{Error, ErrorKind, Report, Result};

/// How [`repair_object`] works.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ObjectOptions {
    /// Keeps the DWARF beside the CodeView that is made of it.
    pub keep_dwarf: bool,
    /// Writes a file here for the linker's `/natvis`. With it, tagged unions and containers show as values.
    pub natvis_out: Option<PathBuf>,
}

/// A function whose stack is not right at every instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UnwindNote {
    /// The archive's member that has it.
    pub member: Option<String>,
    /// Its name, or its section and offset.
    pub function: String,
    /// What it lacks.
    pub shortfall: Shortfall,
    /// The instruction that decided it, as a symbol and an offset.
    pub place: String,
    /// Why.
    pub cause: String,
}

/// What [`repair_object`] did.
#[derive(Debug, Default)]
pub struct ObjectOutcome {
    report: Report,
    objects: u64,
    named_functions: u64,
    unwound_functions: u64,
    notes: Vec<UnwindNote>,
    natvis: Vec<String>,
    inputs: Vec<PathBuf>,
}

impl ObjectOutcome {
    /// What was made of the DWARF, and what was left out.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// How many objects were changed.
    pub fn changed_objects(&self) -> u64 {
        self.objects
    }

    /// How many functions had no debug information, and got a name and a size.
    pub fn named_functions(&self) -> u64 {
        self.named_functions
    }

    /// How many functions got unwind entries.
    pub fn unwound_functions(&self) -> u64 {
        self.unwound_functions
    }

    /// The functions that got no entry, or one that does not hold everywhere.
    pub fn unwind_notes(&self) -> &[UnwindNote] {
        &self.notes
    }
}

/// Gives a COFF object, or each one in an archive, CodeView from its DWARF and its symbols, and the x64 and ARM64 unwind
/// entries that it lacks. The output may be the input.
pub fn repair_object(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ObjectOptions,
) -> Result<ObjectOutcome> {
    let input = input.as_ref();
    let mut outcome = ObjectOutcome::default();
    // Windows cannot replace a file that is mapped, so the input is closed first.
    let bytes = repair_file(input, &files::map(input)?, options, &mut outcome)?;
    let natvis = natvis_file(std::mem::take(&mut outcome.natvis).iter().map(String::as_str));
    // A second run finds no DWARF, and must not empty what the first one wrote.
    let side = options.natvis_out.as_deref().filter(|path| outcome.report.counts.units > 0 || !path.exists());
    let side = side.map(|path| Staged::with(path, natvis.as_bytes())).transpose()?;
    let repaired = Staged::with(output.as_ref(), &bytes[..])?.succeeding(input);
    outcome.inputs.push(input.to_owned());
    commit_all(side.into_iter().chain([repaired]).collect(), &outcome.inputs)?;
    Ok(outcome)
}

fn repair_file(path: &Path, bytes: &Bytes, options: &ObjectOptions, outcome: &mut ObjectOutcome) -> Result<Vec<u8>> {
    if object::is_coff(bytes) {
        return Ok(member::repair(path, None, bytes, options, outcome)?.unwrap_or_else(|| bytes.to_vec()));
    }
    if !is_archive(bytes) {
        let advice = match bytes.starts_with(b"MZ") {
            true => "It is linked already: use `dbgforge pdb`.",
            false => "Give a compiler's output for Windows, or a library of such.",
        };
        return Err(Error::new(ErrorKind::Malformed, path, "is no COFF object and no archive").advise(advice));
    }
    let mut archive = Archive::parse(bytes).map_err(|fault| fault.in_file(path))?;
    for index in 0..archive.members.len() {
        let member = &archive.members[index];
        let name = archive.name_of(&archive.members[index]);
        const SHORT_IMPORT: &[u8] = &[0, 0, 0xff, 0xff, 0, 0];
        if object::is_coff(&member.contents) && member.is_file() {
            let repaired = member::repair(&member_path(path, &name), Some(&name), &member.contents, options, outcome)?;
            repaired.into_iter().for_each(|repaired| archive.members[index].contents = repaired.into());
        } else if member.is_file() && !member.contents.starts_with(SHORT_IMPORT) {
            outcome.report.warn(format!("{name} is no COFF object, and stays as it is"));
        }
    }
    archive.to_bytes().map_err(|fault| fault.in_file(path))
}
