//! Tells a file's format by its content, and starts the reader for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::dwarf::DwarfFiles;
use super::members::{Member, members};
use super::search::Search;
use super::{DebugInfo, Format, OpenOptions, Purpose, find, gpu, nvidia, refusal, symbols_only};
use crate::container::{Binary, device_code, object, wasm};
use crate::convert::Driver;
use crate::dwarf::read::Selection;
use crate::error::Fault;
use crate::model::Layout;
use crate::model::path::file_name;
use crate::program::{Collected, Program};
use crate::support::files;
use crate::target::{Architecture, Platform};
use crate::unwind::CallFrames;
use crate::{Error, ErrorKind, Report, Result, json, pdb, ptx, spirv};

/// So many bytes of entries are all read in a few hundredths of a second.
const SMALL_DWARF: usize = 4 << 20;

/// What a PDB of another build means.
#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    /// An error.
    Required,
    /// A finding.
    Checked,
}

pub(super) struct Opening<'a> {
    pub path: &'a Path,
    /// The file that holds it, which differs for a member.
    pub file: &'a Path,
    pub options: &'a OpenOptions,
    pub identity: Identity,
    pub report: Report,
    /// The files that were looked at, beside the two that the result names.
    pub inputs: Vec<PathBuf>,
}

pub type Members<'a> = Box<dyn Iterator<Item = Result<DebugInfo>> + 'a>;

pub fn open(path: &Path, options: &OpenOptions, identity: Identity) -> Result<DebugInfo> {
    const SHOWN: usize = 8;
    let mut all = open_all(path, options, identity);
    let first = all.next().unwrap_or_else(|| Err(no_member(path)))?;
    let others: Vec<_> = all.take(SHOWN).map(|other| other.ok().and_then(|other| other.member)).collect();
    if others.is_empty() || (options.member.is_some() && !first.is_gpu_member()) {
        return Ok(first);
    }
    let more = if others.len() == SHOWN { ", and more" } else { "" };
    let option = if first.is_gpu_member() { "--gpu" } else { "--member" };
    let names: Vec<_> = first.member.into_iter().chain(others.into_iter().flatten()).take(SHOWN).collect();
    let error = Error::new(ErrorKind::Refused, path, format_args!("has several members: {}{more}", names.join(", ")));
    Err(error.advise(format!("Choose one with {option}.")))
}

fn no_member(path: &Path) -> Error {
    Error::new(ErrorKind::NoDebugInformation, path, "has no member with debug information")
}

pub fn open_all<'a>(path: &Path, options: &'a OpenOptions, identity: Identity) -> Members<'a> {
    let path = find::in_bundle(path);
    let bytes = match Search(&options.symbols).check().and_then(|()| files::map(&path)) {
        Ok(bytes) => bytes,
        Err(error) => return only(Err(error)),
    };
    let on_gpu = || match gpu::list(&path, &bytes, options.member.as_deref()) {
        Ok(all) => gpu::open_all(&path, all, options, identity),
        Err(error) => only(Err(error)),
    };
    if options.gpu.is_some() || device_code::is_container(&bytes) {
        return on_gpu();
    }
    let mut on_host = open_on_host(path.clone(), bytes.clone(), options, identity).peekable();
    if !options.is_for_host && lacks_debug_information(on_host.peek()) {
        let mut on_gpu = on_gpu().peekable();
        if !lacks_debug_information(on_gpu.peek()) {
            return Box::new(on_gpu);
        }
    }
    Box::new(on_host)
}

fn only<'a>(result: Result<DebugInfo>) -> Members<'a> {
    Box::new(std::iter::once(result))
}

fn lacks_debug_information(first: Option<&Result<DebugInfo>>) -> bool {
    first.is_none_or(|first| match first {
        Ok(info) => info.format == Format::Symbols,
        Err(error) => error.kind() == ErrorKind::NoDebugInformation,
    })
}

fn open_on_host<'a>(path: PathBuf, bytes: Bytes, options: &'a OpenOptions, identity: Identity) -> Members<'a> {
    let mut members = match members(&path, &bytes) {
        None => return only(open_bytes(&path, bytes, options, identity)),
        Some(Err(error)) => return only(Err(error)),
        Some(Ok(members)) => members,
    };
    if let Some(wanted) = &options.member {
        members.retain(|member| member.name == *wanted || file_name(&member.name) == wanted);
        return match members.first() {
            Some(_) => Box::new(members.into_iter().map(move |member| open_member(&path, &member, options, identity))),
            None => only(Err(Error::new(ErrorKind::Refused, &path, format_args!("has no member {wanted}")))),
        };
    }
    // Archives hold all kinds of files. Why one was passed over matters only if all were.
    let mut members = members.into_iter();
    let mut failure = Some(no_member(&path));
    Box::new(std::iter::from_fn(move || {
        for member in members.by_ref() {
            let is_program = member.bytes().is_ok_and(|bytes| object::is_object(&bytes) || wasm::is_wasm(&bytes));
            match open_member(&path, &member, options, identity) {
                Err(error) if error.kind() == ErrorKind::Unsupported => failure = failure.take().and(Some(error)),
                Err(error) if error.kind() == ErrorKind::NoDebugInformation => {}
                Err(error) if error.kind() == ErrorKind::Malformed && !is_program => {}
                result => {
                    failure = None;
                    return Some(result);
                }
            }
        }
        failure.take().map(Err)
    }))
}

fn open_member(file: &Path, member: &Member, options: &OpenOptions, identity: Identity) -> Result<DebugInfo> {
    let inputs = [file].into_iter().chain(member.own_file()).map(Path::to_owned).collect();
    let opening = Opening { path: &member.path, file, options, identity, report: Report::default(), inputs };
    let bytes = member.bytes()?;
    if !object::is_object(&bytes) && !wasm::is_wasm(&bytes) {
        return Err(refusal::unknown_format(&member.path, &bytes));
    }
    Ok(DebugInfo { member: Some(member.name.clone()), ..opening.object(&bytes)? })
}

pub fn open_bytes(path: &Path, bytes: Bytes, options: &OpenOptions, identity: Identity) -> Result<DebugInfo> {
    let opening = Opening { path, file: path, options, identity, report: Report::default(), inputs: Vec::new() };
    if bytes.starts_with(b"MZ") {
        return opening.image(&bytes);
    }
    if object::is_object(&bytes) || wasm::is_wasm(&bytes) {
        return opening.object(&bytes);
    }
    match () {
        _ if !pdb::is_pdb(&bytes) && !json::is_json(&bytes) && !spirv::is_spirv(&bytes) && !ptx::is_ptx(&bytes) => {
            let unknown = refusal::unknown_format(path, &bytes);
            if unknown.kind() == ErrorKind::Malformed {
                files::refuse_utf16(path, &bytes)?;
            }
            Err(unknown)
        }
        _ if options.debug_file.is_some() => {
            Err(Error::new(ErrorKind::Refused, path, "is no image, so it has no debug file"))
        }
        _ if pdb::is_pdb(&bytes) => opening.lone_pdb(&bytes),
        _ if spirv::is_spirv(&bytes) => opening.collected(Format::SpirV, |report| {
            spirv::read(&bytes, report).map_err(|cause| Error::damaged(path, cause))
        }),
        _ if !json::is_json(&bytes) => opening.collected(Format::Ptx, |report| nvidia::read_ptx(path, &bytes, report)),
        _ => {
            let reader = json::Reader::new(&bytes).map_err(about(path))?;
            let has_program = reader.has_program;
            Ok(DebugInfo { has_program, ..opening.finish(path, Format::Json, reader.into_program(), None) })
        }
    }
}

pub(super) fn about(path: &Path) -> impl Fn(Fault) -> Error {
    move |fault| fault.in_file(path)
}

impl<'a> Opening<'a> {
    pub fn search(&self) -> Search<'a> {
        Search(&self.options.symbols)
    }

    pub fn finish(
        mut self,
        debug_path: &Path,
        format: Format,
        mut program: Program<'static>,
        binary: Option<&Binary>,
    ) -> DebugInfo {
        if let Some(binary) = binary {
            program = program.with_binary(binary);
        }
        program.inputs.extend(self.inputs.into_iter().chain([self.path.to_owned(), debug_path.to_owned()]));
        let gpu_code = gpu::in_containers(self.path, binary.map_or(&[], |binary| &binary.device_code));
        let gpu_code = gpu_code.unwrap_or_else(|error| {
            self.report.warn(error.to_string());
            Vec::new()
        });
        if !gpu_code.is_empty() && !self.options.is_for_host {
            self.report.warn(format!("it also has code for {}, which --gpu reads", gpu::gpu_names(&gpu_code)));
        }
        // x86 on Windows has no table, and falls back on the frame pointer.
        let has_table = |binary: &&Binary| {
            (binary.layout.platform, binary.layout.architecture) != (Platform::Windows, Architecture::X86)
                && binary.layout.architecture.has_known_abi()
        };
        let unwound = binary.filter(has_table).and_then(|binary| {
            let frames = (binary.layout.platform != Platform::Windows).then(|| CallFrames::new(binary));
            Some(binary.unwind_table.clone()?.into_iter().chain(frames.iter().flat_map(CallFrames::extents)).collect())
        });
        let load_address = match binary {
            Some(binary) if binary.layout.platform != Platform::Windows => binary.load_address,
            _ => program.layout.base,
        };
        DebugInfo {
            path: self.path.to_owned(),
            debug_path: debug_path.to_owned(),
            member: None,
            contents: None,
            object: None,
            format,
            load_address,
            program,
            unwound,
            other_pdb: None,
            has_program: true,
            report: self.report,
            source_names: Default::default(),
            described_names: Default::default(),
            deferred: None,
            anchors: Default::default(),
            index: Default::default(),
        }
    }

    /// `read` also gives the code, in a form that tells whether two files have the same.
    pub fn collected(
        mut self,
        format: Format,
        read: impl FnOnce(&mut Report) -> Result<(Collected, Binary)>,
    ) -> Result<DebugInfo> {
        let path = self.path;
        let (source, binary) = read(&mut self.report)?;
        Ok(self.finish(path, format, source.into_program(), Some(&binary)))
    }

    pub fn dwarf(mut self, debug_path: &Path, binary: Binary) -> Result<DebugInfo> {
        if binary.dwarf_section("info").is_none() {
            return Err(Error::new(ErrorKind::NoDebugInformation, debug_path, "has no DWARF debug information"));
        }
        let mut files = DwarfFiles::of_image(binary.clone(), debug_path)?;
        files.load_supplement(debug_path, self.search(), &mut self.report);
        files.options.reads_details = self.options.purpose == Purpose::Any;
        let files = Arc::new(files);
        let Layout { architecture, platform, is_linked, .. } = binary.layout;
        let selection = match self.options.purpose {
            Purpose::Addresses | Purpose::Crash if is_linked && files.size() > SMALL_DWARF => {
                let program = files.program(symbols_only::without_units(&binary).source);
                let deferred = Some((files, self.file.to_owned()));
                return Ok(DebugInfo { deferred, ..self.finish(debug_path, Format::Dwarf, program, Some(&binary)) });
            }
            // There a stack walker needs the size of the parameters.
            Purpose::Stacks if (architecture, platform) != (Architecture::X86, Platform::Windows) => {
                Selection::WithoutTypes
            }
            _ => Selection::All,
        };
        let program = files.program(files.source(self.file, selection, &Driver::default(), &mut self.report).0);
        if program.unit_count() == 0 && program.types().len() <= 2 && self.identity == Identity::Required {
            return Err(Error::damaged(debug_path, self.report.warnings().next().unwrap_or("its DWARF has no unit")));
        }
        Ok(self.finish(debug_path, Format::Dwarf, program, Some(&binary)))
    }

    /// `wanted` is the debug file that the program names.
    pub fn without_debug_information(mut self, binary: &Binary, wanted: Option<&PathBuf>) -> Result<DebugInfo> {
        let path = self.path;
        let advice = match wanted {
            Some(place) if self.options.symbols.is_empty() => {
                format!("{} is missing. Pass --debug-file or --symbols.", place.display())
            }
            Some(place) => {
                let id = binary.debug_id.map(|id| id.key()).or(binary.code_id.clone()).unwrap_or_default();
                format!("{} is missing, and no place of --symbols has it under the id {id}.", place.display())
            }
            None => "Build it with -g and without -s, or pass --debug-file.".to_owned(),
        };
        if self.options.purpose != Purpose::Unwinding
            && (!self.options.accepts_symbols_only || binary.symbols.is_empty())
        {
            let error = Error::new(ErrorKind::NoDebugInformation, path, "has no debug information");
            return Err(error.with_details(self.report.warnings().map(str::to_owned).collect()).advise(advice));
        }
        self.report.warn(format!("it has no debug information, so only its symbols are read. {advice}"));
        let program = symbols_only::program(binary, files::bare_name(path).into());
        Ok(self.finish(path, Format::Symbols, program, Some(binary)))
    }
}
