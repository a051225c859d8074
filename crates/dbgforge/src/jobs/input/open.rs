//! Tells a file's format by its content, and starts the reader for it.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::combined::combine;
use super::dwarf::DwarfFiles;
use super::find::{self, parse_image};
use super::{DebugInfo, Format, OpenOptions, nvidia};
use crate::codeview::read::ObjectReader;
use crate::container::pe::Image;
use crate::container::{Binary, DeviceCode, object};
use crate::convert::Driver;
use crate::dwarf::read::Sections;
use crate::error::Fault;
use crate::model::path::file_name;
use crate::program::{Collected, Program};
use crate::support::files;
use crate::target::{Architecture, Platform};
use crate::unwind::CallFrames;
use crate::{Error, ErrorKind, Report, Result, Rule, json, pdb, ptx, spirv};

/// What a PDB of another build means.
#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    /// An error.
    Required,
    /// A finding.
    Checked,
}

struct Opening<'a> {
    path: &'a Path,
    options: &'a OpenOptions,
    identity: Identity,
    report: Report,
    /// The files that were looked at, beside the two that the result names.
    inputs: Vec<PathBuf>,
}

pub fn open(path: &Path, options: &OpenOptions, identity: Identity) -> Result<DebugInfo> {
    let path = &find::in_bundle(path);
    open_bytes(path, files::map(path)?, options, identity)
}

pub fn open_bytes(path: &Path, bytes: Bytes, options: &OpenOptions, identity: Identity) -> Result<DebugInfo> {
    let opening = Opening { path, options, identity, report: Report::default(), inputs: Vec::new() };
    if bytes.starts_with(b"MZ") {
        return opening.image(&bytes);
    }
    if object::is_object(&bytes) {
        return opening.object(&bytes);
    }
    match () {
        _ if !pdb::is_pdb(&bytes) && !json::is_json(&bytes) && !spirv::is_spirv(&bytes) && !ptx::is_ptx(&bytes) => {
            files::refuse_utf16(path, &bytes)?;
            Err(unknown_format(path, &bytes))
        }
        _ if options.debug_file.is_some() => {
            Err(Error::new(ErrorKind::Refused, path, "is no image, so it has no debug file"))
        }
        _ if pdb::is_pdb(&bytes) => opening.lone_pdb(bytes),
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

fn about(path: &Path) -> impl Fn(Fault) -> Error {
    move |fault| fault.in_file(path)
}

fn unknown_format(path: &Path, bytes: &[u8]) -> Error {
    let unsupported = |cause: &str, advice: &str| Error::new(ErrorKind::Unsupported, path, cause).advise(advice);
    if let Some(code) = DeviceCode::of_file(bytes) {
        return unsupported(&format!("is a {}, which is not read", code.name()), code.advice());
    }
    match bytes {
        [] => Error::new(ErrorKind::Malformed, path, "is empty"),
        [b'!', b'<', ..] => {
            unsupported("is an archive", "Only `check` and `object` take one. Take its objects out with `ar x`.")
        }
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => unsupported("holds several programs", "Take one out with `lipo -thin`."),
        [0x07, 0x23, 0x02, 0x03, ..] => unsupported("is big-endian SPIR-V", "Write it anew with `spirv-opt`."),
        [b'B', b'S', b'J', b'B', ..] => Error::new(ErrorKind::Unsupported, path, "is a portable PDB, for .NET"),
        _ => Error::new(
            ErrorKind::Malformed,
            path,
            "is no PE, COFF, ELF or Mach-O file, and no PDB, PTX, SPIR-V or JSON model",
        ),
    }
}

fn to_binary(path: &Path, image: &Image, bytes: &Bytes) -> Result<Binary> {
    image.to_binary(bytes, Sections::uses).map_err(|cause| Error::damaged(path, cause))
}

/// The result for the first of the places that can be used, or else the failure of the first that exists.
fn first_usable<T>(places: &[PathBuf], mut load: impl FnMut(&Path) -> Result<T>) -> Option<Result<T>> {
    let mut results = places.iter().filter(|place| place.is_file()).map(|place| load(place));
    Some(results.next()?.or_else(|error| results.find_map(Result::ok).ok_or(error)))
}

/// Adds what another tool's PDB has beside the image's DWARF. Ours was made from that DWARF.
fn with_linker_s_pdb(mut info: DebugInfo, file: &Path) -> DebugInfo {
    let Some(bytes) = files::map(file).ok().filter(|bytes| !pdb::is_written_by_dbgforge(bytes)) else { return info };
    match pdb::Reader::new(bytes, info.base(), &mut info.report).map_err(about(file)) {
        Ok(reader) => info.program = combine(info.program, reader.into_program()),
        Err(error) => info.report.warn(error.to_string()),
    }
    info
}

impl Opening<'_> {
    fn finish(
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
        if let Some(code) = binary.and_then(|binary| binary.device_code) {
            self.report.warn(format!("its {} is not read. {}", code.name(), code.advice()));
        }
        // x86 on Windows has no table, and falls back on the frame pointer.
        let has_table = |binary: &&Binary| {
            (binary.layout.platform, binary.layout.architecture) != (Platform::Windows, Architecture::X86)
                && !binary.layout.architecture.is_gpu()
        };
        let unwound = binary.filter(has_table).and_then(|binary| {
            let frames = (binary.layout.platform != Platform::Windows).then(|| CallFrames::new(binary));
            Some(binary.unwind_table.clone()?.into_iter().chain(frames.iter().flat_map(CallFrames::extents)).collect())
        });
        DebugInfo {
            path: self.path.to_owned(),
            debug_path: debug_path.to_owned(),
            format,
            program,
            unwound,
            other_pdb: None,
            has_program: true,
            report: self.report,
            source_names: Default::default(),
            anchors: Default::default(),
            index: Default::default(),
        }
    }

    /// `read` also gives the code, in a form that tells whether two files have the same.
    fn collected(
        mut self,
        format: Format,
        read: impl FnOnce(&mut Report) -> Result<(Collected, Binary)>,
    ) -> Result<DebugInfo> {
        let path = self.path;
        let (source, binary) = read(&mut self.report)?;
        Ok(self.finish(path, format, source.into_program(), Some(&binary)))
    }

    fn dwarf(mut self, debug_path: &Path, binary: Binary) -> Result<DebugInfo> {
        if binary.dwarf_section("info").is_none() {
            return Err(Error::new(ErrorKind::NoDebugInformation, debug_path, "has no DWARF debug information"));
        }
        let files = DwarfFiles::of_image(binary.clone(), debug_path)?;
        let program = files.into_program(self.path, &Driver::default(), &mut self.report);
        if program.unit_count() == 0 && self.identity == Identity::Required {
            return Err(Error::damaged(debug_path, self.report.warnings().next().unwrap_or("its DWARF has no unit")));
        }
        Ok(self.finish(debug_path, Format::Dwarf, program, Some(&binary)))
    }

    fn nothing_found(&self, binary: &Binary, places: &[PathBuf]) -> Error {
        if let Some(code) = binary.device_code {
            let cause = format!("has no debug information for its host code, and its {} is not read", code.name());
            return Error::new(ErrorKind::NoDebugInformation, self.path, cause).advise(code.advice());
        }
        let advice = match places.first() {
            Some(place) => format!("{} is missing. Pass --debug-file, or build with -g.", place.display()),
            None => "Build it with -g and without -s, or pass --debug-file.".to_owned(),
        };
        Error::new(ErrorKind::NoDebugInformation, self.path, "has no debug information").advise(advice)
    }

    fn object(mut self, bytes: &Bytes) -> Result<DebugInfo> {
        let path = self.path;
        let mut binary = object::read(bytes, Sections::uses).map_err(about(path))?;
        if binary.layout.architecture == Architecture::Sass {
            return self.collected(Format::Dwarf, |report| Ok((nvidia::read_cubin(path, &binary, report), binary)));
        }
        let load = |file: &Path| {
            let bytes = files::map(file)?;
            let debug = object::read(&bytes, Sections::uses).map_err(about(file))?;
            find::check_same_binary((path, &binary), (file, &debug), &bytes).map(|()| (file.to_owned(), debug))
        };
        let (file, debug) = match &self.options.debug_file {
            Some(file) => load(&find::in_bundle(file))?,
            None if binary.dwarf_section("info").is_some() => return self.dwarf(path, binary),
            None if !binary.codeview_symbols.is_empty() => {
                let reader = ObjectReader::new(&binary, files::bare_name(path), &mut self.report);
                let reader = reader.map_err(about(path))?;
                return Ok(self.finish(path, Format::CodeView, reader.into_program(), Some(&binary)));
            }
            None => {
                let places = if binary.layout.is_linked { find::debug_file_places(path, &binary) } else { Vec::new() };
                let is_named = binary.link.is_some() || binary.layout.platform == Platform::Apple;
                first_usable(&places, load)
                    .ok_or_else(|| self.nothing_found(&binary, if is_named { &places } else { &[] }))??
            }
        };
        binary.join(debug);
        self.dwarf(&file, binary)
    }

    fn image(mut self, bytes: &Bytes) -> Result<DebugInfo> {
        let path = self.path;
        let image = parse_image(self.path, bytes)?;
        let mut binary = to_binary(path, &image, bytes)?;
        let pdbs = image.pdb_record().map_or_else(Vec::new, |record| find::pdb_places(path, &record.name));
        let is_ours = |file: &&PathBuf| {
            let identity = files::map(file).ok().and_then(|bytes| pdb::read_identity(&bytes));
            identity.map(|identity| identity.guid) == image.pdb_record().map(|record| record.identity.guid)
        };
        let pdb = pdbs.iter().find(is_ours);
        let is_named = image.pdb_record().is_some_and(|record| !record.name.is_empty());
        let stale_pdb = pdbs.iter().find(|file| is_named && file.is_file());
        self.inputs.extend(pdb.or(stale_pdb).cloned());
        let places = find::debug_file_places(path, &binary);
        let linked = places.iter().find(|file| file.is_file());
        if image.has_dwarf() && self.options.debug_file.is_none() {
            // `check` takes the two apart.
            let is_combined = self.identity == Identity::Required;
            let info = DebugInfo { other_pdb: pdb.or(stale_pdb).cloned(), ..self.dwarf(path, binary)? };
            return Ok(match pdb {
                Some(pdb) if is_combined => with_linker_s_pdb(info, pdb),
                _ => info,
            });
        }
        let named_pdbs = if is_named { pdbs.as_slice() } else { &[] };
        let wanted = || named_pdbs.iter().chain(&places).cloned().collect::<Vec<_>>();
        let file = self.options.debug_file.as_ref().or(pdb).or(linked).or(stale_pdb);
        let file = &file.ok_or_else(|| self.nothing_found(&binary, &wanted()))?.clone();
        let bytes = files::map(file)?;
        if !bytes.starts_with(b"MZ") {
            return self.pdb(file, bytes, binary.layout.base, Some((path, &image, &binary)));
        }
        let debug = parse_image(file, &bytes)?;
        find::check_same_build((path, &image), (file, &debug))?;
        binary.join(to_binary(file, &debug, &bytes)?);
        self.dwarf(file, binary)
    }

    /// An image beside the PDB that names it tells whether it is current, and supplies the code.
    fn lone_pdb(self, bytes: Bytes) -> Result<DebugInfo> {
        let path = self.path;
        let guid = pdb::read_identity(&bytes).map(|identity| identity.guid);
        let rank = |file: PathBuf| {
            let bytes = files::map(&file).ok()?;
            let record = Image::parse(&bytes).ok()?.pdb_record()?;
            let is_stale = Some(record.identity.guid) != guid;
            let is_named = file_name(&record.name).eq_ignore_ascii_case(&files::bare_name(path));
            (!is_stale || (is_named && self.identity == Identity::Checked)).then_some((is_stale, file, bytes))
        };
        let Some((_, file, image_bytes)) = find::image_places(path).filter_map(rank).min_by_key(|found| found.0) else {
            return self.pdb(path, bytes, 0, None);
        };
        let image = parse_image(&file, &image_bytes)?;
        let binary = image.to_binary(&image_bytes, |_| false).map_err(|cause| Error::damaged(&file, cause))?;
        self.pdb(path, bytes, 0, Some((&file, &image, &binary)))
    }

    fn pdb(
        mut self,
        file: &Path,
        bytes: Bytes,
        base: u64,
        image: Option<(&Path, &Image, &Binary)>,
    ) -> Result<DebugInfo> {
        let reader = pdb::Reader::new(bytes, base, &mut self.report).map_err(about(file))?;
        let identity = reader.identity();
        let program = reader.into_program();
        let Some((image_path, image, binary)) = image else {
            return Ok(self.finish(file, Format::Pdb, program, None));
        };
        self.inputs.push(image_path.to_owned());
        image.lint(&image_path.display().to_string(), &mut self.report);
        let difference = match image.pdb_record() {
            Some(record) => find::identity_difference(record.identity, identity),
            None if program.layout.code_ranges().eq(binary.layout.code_ranges()) => None,
            None => Some("its code is at other addresses".to_owned()),
        };
        let binary = difference.is_none().then_some(binary);
        match difference {
            Some(cause) if self.identity == Identity::Checked => {
                self.report.find(
                    Rule::ImageIdentity,
                    format_args!("{}, for {}", file.display(), image_path.display()),
                    cause,
                );
            }
            difference => find::from_another_build(file, image_path, difference)?,
        }
        Ok(self.finish(file, Format::Pdb, program, binary))
    }
}
