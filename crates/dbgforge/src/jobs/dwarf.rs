//! `dbgforge dwarf`: DWARF from an image's PDB, in a debug file or in a copy of the image.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::input::{DebugInfo, Format, OpenOptions, parse_image};
use super::path_map::PathMap;
use super::verify::{self, Writing};
use crate::container::coff::require_known_abi;
use crate::container::pe::{Image, checksum};
use crate::convert::{Driver, Progress};
use crate::dwarf::write::{LinkedDwarf, LinkedWriter};
use crate::model::{Position, Symbol, Text};
use crate::program::{Needs, Program};
use crate::support::files::{self, Mapping, bare_name, folder_of, real_path};
use crate::support::staging::{Staged, commit_all};
use crate::target::Architecture;
use crate::{Error, ErrorKind, Report, Result, pdb};

/// How to make DWARF from a PDB. The default writes `app.exe.debug` beside `app.exe`, which stays as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DwarfOptions {
    /// Where the debug file goes. With `image_out`, none is written unless this is given.
    pub output: Option<PathBuf>,
    /// Writes a copy of the image with the DWARF in it.
    pub image_out: Option<PathBuf>,
    /// Reads this PDB, and not the one that the image names.
    pub debug_file: Option<PathBuf>,
    /// As in [`OpenOptions`].
    pub symbols: Vec<String>,
    /// Folders of source files, each with the folder that the DWARF names in its place.
    pub path_map: Vec<(String, String)>,
    /// Reads the DWARF back, checks it and compares it with the PDB. An error, or a loss that the
    /// report does not count, fails the job with [`ErrorKind::Unverified`].
    pub verify: bool,
    /// Hears how far the job is.
    pub progress: Option<Progress>,
}

/// What [`write_dwarf`] did.
#[derive(Debug)]
pub struct DwarfOutcome {
    pdb: PathBuf,
    debug_file: Option<PathBuf>,
    image: Option<PathBuf>,
    load_advice: Option<String>,
    report: Report,
}

impl DwarfOutcome {
    /// The PDB that was read.
    pub fn pdb(&self) -> &Path {
        &self.pdb
    }

    /// The debug file that was written, if one was.
    pub fn debug_file(&self) -> Option<&Path> {
        self.debug_file.as_deref()
    }

    /// The copy of the image, if one was written.
    pub fn image(&self) -> Option<&Path> {
        self.image.as_deref()
    }

    /// How to make gdb load the debug file.
    pub fn load_advice(&self) -> Option<&str> {
        self.load_advice.as_deref()
    }

    /// What the DWARF holds, and what was left out.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// Writes the DWARF of an EXE or DLL that has a PDB.
pub fn write_dwarf(image: impl AsRef<Path>, options: &DwarfOptions) -> Result<DwarfOutcome> {
    let (outputs, inputs, outcome) = stage(image.as_ref(), options)?;
    commit_all(outputs, &inputs)?;
    Ok(outcome)
}

fn open_pdb(path: &Path, image: &Image, options: &DwarfOptions) -> Result<DebugInfo> {
    let mut opening = OpenOptions {
        debug_file: options.debug_file.clone(),
        symbols: options.symbols.clone(),
        is_for_host: true,
        ..OpenOptions::default()
    };
    if image.has_dwarf() && options.image_out.is_some() {
        let error = Error::new(ErrorKind::Refused, path, "has DWARF of its own, which a copy would lose");
        return Err(error.advise("Leave out --image-out, or strip the image first."));
    }
    let mut info = DebugInfo::open(path, &opening)?;
    if let Some(pdb) = info.other_pdb.take() {
        opening.debug_file = Some(pdb);
        info = DebugInfo::open(path, &opening)?;
    }
    if info.format() != Format::Pdb {
        return Err(Error::new(ErrorKind::NoDebugInformation, info.debug_path(), "has DWARF already, and is no PDB"));
    }
    Ok(info)
}

/// Only what we wrote is replaced unasked. `objcopy --only-keep-debug` makes files of that name too.
fn check_replaceable(file: &Path) -> Result<()> {
    let is_ours = |bytes: bytes::Bytes| {
        let start = Image::parse(&bytes)
            .ok()
            .and_then(|image| Some(image.coff.section(".debug_info")?.data.get(13..22)? == b"dbgforge "));
        bytes.is_empty() || start == Some(true)
    };
    if file.exists() && !files::map(file).is_ok_and(is_ours) {
        let error = Error::new(ErrorKind::Refused, file, "exists, and `dbgforge dwarf` did not write it");
        return Err(error.advise("To replace it, name it with -o."));
    }
    Ok(())
}

/// The outputs, the files that were read, and the outcome. Windows cannot replace a file that is still mapped.
fn stage(path: &Path, options: &DwarfOptions) -> Result<(Vec<Staged>, Vec<PathBuf>, DwarfOutcome)> {
    let bytes = files::map(path)?;
    if pdb::is_pdb(&bytes) {
        let error = Error::new(ErrorKind::Unsupported, path, "is a PDB, which lacks the code and its unwind tables");
        return Err(error.advise("Give the EXE or DLL, with this as its --debug-file."));
    }
    let image = parse_image(path, &bytes)?;
    require_known_abi(image.architecture).map_err(|fault| fault.in_file(path))?;
    if image.program_sections().all(|section| section.data.is_empty() || section.name == ".buildid") {
        return Err(Error::new(ErrorKind::Unsupported, path, "is a debug file, which lacks the code")
            .advise("Give the EXE or DLL."));
    }
    let by_default =
        (options.output.is_none() && options.image_out.is_none()).then(|| path.with_added_extension("debug"));
    by_default.as_deref().map(check_replaceable).transpose()?;
    let debug_file = options.output.clone().or(by_default);
    if let Some((file, copy)) =
        debug_file.as_ref().zip(options.image_out.as_ref()).filter(|(a, b)| real_path(a) == real_path(b))
    {
        return Err(Error::new(
            ErrorKind::Refused,
            file,
            format_args!("would be both the debug file and {}", copy.display()),
        ));
    }
    let debug_out = debug_file.as_deref().map(Staged::new).transpose()?;
    let image_out = options.image_out.as_deref().map(Staged::new).transpose()?;
    let first = debug_file.as_deref().or(options.image_out.as_deref()).unwrap_or(path);

    let info = open_pdb(path, &image, options)?;
    let program = &info.program;
    let mut report = info.report().clone();
    report.ledger = options.verify.then(Vec::new);
    let path_map = PathMap::new(&options.path_map);
    // gdb on Linux takes a backslash for a part of the name.
    let path_of = &|path: &str| Text::from(path_map.moved(path).replace('\\', "/"));
    let driver = Driver::timed(options.progress.clone());
    driver.page_out(&Mapping::open(info.debug_path())?);
    let written = driver.write(program, LinkedWriter::new(program, folder_of(first), path_of), &mut report);
    let mut dwarf = written.map_err(|error| Error::writing(first, error))?;

    let symbols = symbols(program, std::mem::take(&mut dwarf.functions));
    for (staged, keeps_program) in [(&debug_out, false), (&image_out, true)] {
        if let Some(staged) = staged {
            write_file(staged, path, &image, &mut dwarf, &symbols, keeps_program)?;
        }
    }
    if image_out.is_some() && image.is_signed() {
        report.warn("the copy has no signature, since the DWARF would break it".to_owned());
    }
    let outputs: Vec<_> = debug_out.into_iter().chain(image_out).collect();
    if options.verify
        && let Some(output) = outputs.first()
    {
        let writing =
            Writing { image: debug_file.is_some().then_some(path), needs: Needs::ALL, path_of, dot_replacement: None };
        let faults =
            verify::contents(|| Ok(program), output.temporary_path(), &writing, &driver.unobserved(), &mut report)?;
        verify::conclude(path, "DWARF", faults)?;
    }
    report.drop_repeated_warnings();
    let load_advice = debug_file.as_deref().map(|file| load_advice(path, &image, file));
    let outcome = DwarfOutcome {
        pdb: info.debug_path().to_owned(),
        debug_file,
        image: options.image_out.clone(),
        load_advice,
        report,
    };
    Ok((outputs, program.inputs.clone(), outcome))
}

/// Each function under its own name, and the publics of the other code. Symbolizers trust these above the DWARF.
fn symbols(program: &Program, mut functions: Vec<(Position, Text)>) -> Vec<Symbol> {
    functions.par_sort_unstable();
    let is_described =
        |symbol: &Symbol| functions.binary_search_by_key(&symbol.position, |function| function.0).is_ok();
    let others = program.symbols.par_iter().filter(|symbol| !is_described(symbol));
    let mut symbols: Vec<_> = others
        .map(|symbol| Symbol { linkage_name: symbol.source_name(&program.layout).full().into(), ..symbol.clone() })
        .collect();
    symbols.extend(functions.into_iter().map(|(position, linkage_name)| Symbol {
        position,
        linkage_name,
        is_code: true,
    }));
    // Readers take an underscore off.
    if program.layout.architecture == Architecture::X86 {
        symbols.iter_mut().for_each(|symbol| symbol.linkage_name.insert(0, '_'));
    }
    symbols.par_sort_unstable();
    symbols
}

fn write_file(
    staged: &Staged,
    path: &Path,
    image: &Image,
    dwarf: &mut LinkedDwarf,
    symbols: &[Symbol],
    keeps_program: bool,
) -> Result<()> {
    let added: Vec<_> = dwarf.sections.iter().map(|section| (section.name, section.size)).collect();
    let layout = image.with_dwarf(&added, symbols, keeps_program).map_err(|fault| match keeps_program {
        true => fault.in_file(path).advise("Leave out --image-out to write a debug file."),
        false => fault.in_file(path),
    })?;
    staged.write(|mut out: &File| {
        out.write_all(&layout.head)?;
        for section in &mut dwarf.sections {
            section.file.rewind()?;
            io::copy(section.file.get_mut(), &mut out)?;
            out.write_all(&vec![0; (section.size.next_multiple_of(layout.alignment) - section.size) as usize])?;
        }
        out.write_all(&layout.tail)?;
        if keeps_program { out.set_permissions(path.metadata()?.permissions()) } else { Ok(()) }
    })?;
    let Some(offset) = layout.checksum_offset else { return Ok(()) };
    let sum = checksum(std::iter::once(&files::map(staged.temporary_path())?[..]));
    staged.write(|mut out| out.seek(SeekFrom::Start(offset as u64)).and_then(|_| out.write_all(&sum.to_le_bytes())))
}

fn load_advice(path: &Path, image: &Image, debug_file: &Path) -> String {
    let quoted = |text: String| serde_json::Value::from(text).to_string();
    let file = quoted(debug_file.to_string_lossy().replace('\\', "/"));
    if image.is_dll() {
        let name = quoted(bare_name(path));
        format!(
            "In gdb, once the DLL is loaded, run: python gdb.lookup_objfile({name}).add_separate_debug_file({file})"
        )
    } else {
        format!("In gdb, before the program starts, run: symbol-file {file}")
    }
}
