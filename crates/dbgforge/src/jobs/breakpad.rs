//! `dbgforge breakpad`: a symbol file for Breakpad, Crashpad and Sentry.

use std::path::{Path, PathBuf};

use super::input::{DebugInfo, Format, OpenOptions, Purpose};
use super::path_map::PathMap;
use crate::breakpad::{Module, SymbolWriter};
use crate::container::coff::require_known_abi;
use crate::container::object;
use crate::container::pe::{Image, PdbIdentity};
use crate::convert::{Driver, Progress};
use crate::model::path::file_name;
use crate::model::{Position, from_hex};
use crate::support::files::{self, Mapping, bare_name, folder_of};
use crate::support::staging::commit_all;
use crate::target::Platform;
use crate::{Error, ErrorKind, Report, Result};

/// How to write a symbol file. The default writes `app.sym` beside `app.exe`, and `libz.so.sym` beside `libz.so`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BreakpadOptions {
    /// Where the file goes.
    pub output: Option<PathBuf>,
    /// Without `output`, it goes to `NAME/ID/NAME.sym` in this folder, where stack walkers seek it.
    pub store: Option<PathBuf>,
    /// How the input's debug information is found.
    pub open: OpenOptions,
    /// Folders of source files, each with the folder that is named in its place.
    pub path_map: Vec<(String, String)>,
    /// Hears how far the job is.
    pub progress: Option<Progress>,
    /// An image that names no PDB is taken to get `app.exe.pdb`, as in a folder that also has `app.dll`.
    pub(crate) keeps_extension: bool,
}

/// What [`write_breakpad`] did for one program.
#[derive(Debug)]
pub struct BreakpadOutcome {
    file: PathBuf,
    name: String,
    id: String,
    report: Report,
}

impl BreakpadOutcome {
    /// The symbol file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The module's name, as a minidump has it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The module's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the file holds, and what was left out.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// Writes the symbol file of a program, a library or a debug file. With a store, a universal binary gets one for each
/// processor.
pub fn write_breakpad(path: impl AsRef<Path>, options: &BreakpadOptions) -> Result<Vec<BreakpadOutcome>> {
    let opening =
        OpenOptions { accepts_symbols_only: true, is_for_host: true, purpose: Purpose::Stacks, ..options.open.clone() };
    let path = path.as_ref();
    if options.store.is_none() || options.output.is_some() {
        return Ok(vec![write_one(path, DebugInfo::open(path, &opening)?, options)?]);
    }
    DebugInfo::open_members(path, &opening).map(|info| write_one(path, info?, options)).collect()
}

fn write_one(path: &Path, info: DebugInfo, options: &BreakpadOptions) -> Result<BreakpadOutcome> {
    let program = &info.program;
    require_known_abi(program.layout.architecture).map_err(|fault| fault.in_file(path))?;
    if !program.layout.is_linked || !matches!(info.format(), Format::Dwarf | Format::Pdb | Format::Symbols) {
        return Err(Error::new(
            ErrorKind::Unsupported,
            info.path(),
            "is no linked program, so no minidump refers to it",
        ));
    }
    let mut report = info.report().clone();
    let module = match program.layout.platform {
        Platform::Windows => windows_module(&info, options, &mut report)?,
        _ => unix_module(path, &info)?,
    };
    if program.layout.code_ranges().next().is_some_and(|code| !program.code.holds(code.start)) {
        report.warn("it lacks the code and its unwind tables; give the program, with this file beside it".to_owned());
    }
    let stem =
        module.name.len().checked_sub(4).filter(|&at| module.name.as_bytes()[at..].eq_ignore_ascii_case(b".pdb"));
    let own_name = format!("{}.sym", &module.name[..stem.unwrap_or(module.name.len())]);
    let file = match (&options.output, &options.store) {
        (Some(file), _) => file.clone(),
        (None, Some(store)) => store.join(&module.name).join(&module.id).join(own_name),
        (None, None) => path.with_file_name(own_name),
    };
    if options.output.is_some() || may_replace(&file, &module, &info, &mut report)? {
        if options.output.is_none() {
            std::fs::create_dir_all(folder_of(&file)).map_err(|error| Error::writing(&file, error))?;
        }
        let path_map = PathMap::new(&options.path_map);
        let path_of = &|path: &str| path_map.moved(path);
        let writer = |out| SymbolWriter::new(program, &module, path_of, out, folder_of(&file));
        let (staged, ()) = Driver::timed(options.progress.clone()).stage(program, &file, writer, &mut report)?;
        commit_all(vec![staged], &program.inputs)?;
    }
    report.drop_repeated_warnings();
    Ok(BreakpadOutcome { file, name: module.name, id: module.id, report })
}

/// A file of another kind is refused, and one of this build stays if only it has lines.
fn may_replace(file: &Path, module: &Module, info: &DebugInfo, report: &mut Report) -> Result<bool> {
    if !file.exists() {
        return Ok(true);
    }
    let bytes = files::map(file)?;
    if !bytes.is_empty() && !bytes.starts_with(b"MODULE ") {
        let error = Error::new(ErrorKind::Refused, file, "exists, and is no Breakpad symbol file");
        return Err(error.advise("To replace it, name it with -o."));
    }
    let has = |text: &str| memchr::memmem::find(&bytes[..bytes.len().min(4096)], text.as_bytes()).is_some();
    let knows_more = info.format() == Format::Symbols && has(&module.id) && has("\nFILE ");
    if knows_more {
        report.warn(format!("{} stays, since it has lines and the new one would not", file.display()));
    }
    Ok(!knows_more)
}

/// A recorded name must not lead out of the store.
fn plain(name: &str) -> Option<String> {
    let name = file_name(name);
    (!matches!(name, "" | "." | "..") && !name.contains(':')).then(|| name.to_owned())
}

fn windows_module(info: &DebugInfo, options: &BreakpadOptions, report: &mut Report) -> Result<Module> {
    let program = &info.program;
    let mapping = Mapping::open(info.path())?;
    let bytes = mapping.bytes();
    let image = Image::parse(&bytes).ok();
    let recorded = image.as_ref().and_then(Image::pdb_record).and_then(|record| plain(&record.name));
    if image.is_some() && recorded.is_none() {
        let advice =
            "run `dbgforge pdb` on these very bytes before you ship them, which gives the image this name and id";
        report.warn(format!("it names no PDB, so no minidump will lead to the symbol file; {advice}"));
    }
    let identity = program.debug_id.unwrap_or_else(|| PdbIdentity::of_contents(&mapping));
    let is_image = |input: &&PathBuf| files::map(input).is_ok_and(|bytes| bytes.starts_with(b"MZ"));
    let image_name = if image.is_some() {
        Some(bare_name(info.path()))
    } else {
        program.inputs.iter().find(is_image).map(|input| bare_name(input))
    };
    let real = files::through_link(info.path());
    let pdb = if options.keeps_extension { real.with_added_extension("pdb") } else { real.with_extension("pdb") };
    Ok(Module {
        name: recorded.unwrap_or_else(|| bare_name(&pdb)),
        id: identity.key(),
        code_id: program.code_id.as_ref().zip(image_name).map(|(id, name)| format!("{} {name}", id.to_uppercase())),
        origin: Position(0),
    })
}

fn unix_module(path: &Path, info: &DebugInfo) -> Result<Module> {
    const HASHED: usize = 4096;
    let program = &info.program;
    let text = program.layout.sections.iter().find(|section| section.name == ".text");
    let mut guid = [0; 16];
    match (program.code_id.as_deref().and_then(from_hex), text.and_then(|text| program.code.from(text.range.start))) {
        (Some(id), _) => guid.iter_mut().zip(id).for_each(|(to, byte)| *to = byte),
        // What Breakpad makes of a program without a build id.
        (None, Some(code)) => code.iter().take(HASHED).enumerate().for_each(|(at, byte)| guid[at % 16] ^= byte),
        (None, None) => {
            return Err(Error::new(ErrorKind::Unsupported, path, "has no build id, and no code to make one of"));
        }
    }
    // Breakpad and Crashpad record a library by its soname. A bundle's own name may be `Name.app.dSYM`.
    let soname = files::map(info.path()).ok().and_then(|bytes| plain(&object::soname(&bytes)?));
    let name = soname.unwrap_or_else(|| bare_name(if path.is_dir() { info.path() } else { path }));
    Ok(Module {
        name: [".debug", ".dSYM"].iter().find_map(|ending| plain(name.strip_suffix(ending)?)).unwrap_or(name),
        id: match program.layout.platform {
            Platform::Apple => format!("{:032X}0", u128::from_be_bytes(guid)),
            _ => PdbIdentity { guid, age: 0 }.key(),
        },
        code_id: program.code_id.as_deref().map(str::to_uppercase),
        origin: Position(info.load_address()),
    })
}
