//! Opens an ELF, Mach-O, COFF or WebAssembly file, and follows it to its debug information.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::members::members;
use super::open::{Opening, about};
use super::search::Wanted;
use super::{DebugInfo, Format, Purpose, debug_map, find, nvidia, refusal, symbols_only};
use crate::codeview::read::{ObjectReader, TypeServer, type_server_of};
use crate::container::pe::PdbIdentity;
use crate::container::{Binary, object, wasm};
use crate::dwarf::read::Sections;
use crate::model::path::file_name;
use crate::support::files;
use crate::target::{Architecture, Platform};
use crate::{Error, ErrorKind, Result, pdb};

fn read(path: &Path, bytes: &Bytes) -> Result<Binary> {
    let read = if wasm::is_wasm(bytes) { wasm::read } else { object::read };
    read(bytes, Sections::uses).map_err(about(path))
}

/// The debug file of `binary`, which in a universal file is one of its members.
fn load_debug_file(path: &Path, binary: &Binary, file: &Path) -> Result<Binary> {
    let load = |bytes: Bytes| {
        let debug = read(file, &bytes)?;
        find::check_same_binary((path, binary), (file, &debug), &bytes)?;
        match debug.dwarf_section("info") {
            Some(_) => Ok(debug),
            None => Err(Error::new(ErrorKind::NoDebugInformation, file, "has no DWARF debug information")),
        }
    };
    let bytes = files::map(file)?;
    let Some(members) = members(file, &bytes) else { return load(bytes) };
    let results = members?.into_iter().map(|member| load(member.bytes()?));
    results.reduce(Result::or).unwrap_or_else(|| Err(Error::damaged(file, "it has no member")))
}

impl Opening<'_> {
    pub fn object(self, bytes: &Bytes) -> Result<DebugInfo> {
        Ok(DebugInfo { object: Some(bytes.clone()), ..self.debug_information_of(bytes)? })
    }

    fn debug_information_of(self, bytes: &Bytes) -> Result<DebugInfo> {
        let path = self.path;
        let mut binary = read(path, bytes)?;
        if binary.layout.architecture == Architecture::Sass {
            return self.collected(Format::Dwarf, |report| Ok((nvidia::read_cubin(path, &binary, report), binary)));
        }
        if !binary.layout.is_linked && object::is_slim_lto(bytes) {
            return Err(refusal::gcc_lto_object(path));
        }
        if binary.dwarf_section("cu_index").is_some() && binary.dwarf_section("info.dwo").is_none() {
            let error = Error::new(ErrorKind::Unsupported, path, "is a package of split DWARF, which has no addresses");
            return Err(error.advise("Give the program, and keep this file beside it."));
        }
        let load = |file: &Path| load_debug_file(path, &binary, file).map(|debug| (file.to_owned(), debug));
        let (file, debug) = match &self.options.debug_file {
            _ if self.options.purpose == Purpose::Unwinding => return self.without_debug_information(&binary, None),
            Some(file) => load(&find::in_bundle(file))?,
            None if binary.dwarf_section("info").is_some() => return self.dwarf(path, binary),
            None if !binary.codeview_symbols.is_empty() => return self.codeview(&binary),
            None if object::has_stabs(bytes) => {
                return Err(Error::new(ErrorKind::Unsupported, path, "has STABS debug information, which is not read"));
            }
            None if !binary.layout.is_linked => return self.without_debug_information(&binary, None),
            None => {
                let places = find::debug_file_places(self.file, &binary);
                let own_name = files::bare_name(self.file);
                let name = binary.link.as_ref().map_or(&*own_name, |link| file_name(&link.name));
                let wanted = Wanted::Dwarf { name: Some(name), build_id: binary.build_id.as_deref() };
                match self.search().find(&places, &wanted, load) {
                    // The program itself may lie in a folder that is searched.
                    Some(Err(error)) if error.kind() == ErrorKind::NoDebugInformation => {
                        return self.stripped(bytes, binary, &places);
                    }
                    Some(found) => found?,
                    None => return self.stripped(bytes, binary, &places),
                }
            }
        };
        binary.join(debug);
        self.dwarf(&file, binary)
    }

    /// A program whose debug file is in none of `places`.
    fn stripped(mut self, bytes: &Bytes, mut binary: Binary, places: &[PathBuf]) -> Result<DebugInfo> {
        let path = self.path;
        if let Some(program) = debug_map::program(self.file, &binary, &object::debug_map(bytes), &mut self.report) {
            return Ok(self.finish(path, Format::Dwarf, program, Some(&binary)));
        }
        match binary.mini_debug_info.as_deref().map(symbols_only::mini_debug_info) {
            Some(Ok(mut symbols)) => {
                symbols.extend_from_slice(&binary.symbols);
                symbols.sort_unstable();
                symbols.dedup();
                binary.symbols = symbols.into();
            }
            Some(Err(cause)) => self.report.warn(format!("its .gnu_debugdata cannot be read: {cause}")),
            None => {}
        }
        let is_named = binary.link.is_some() || binary.layout.platform == Platform::Apple;
        self.without_debug_information(&binary, if is_named { places.first() } else { None })
    }

    fn codeview(mut self, binary: &Binary) -> Result<DebugInfo> {
        let path = self.path;
        let server = type_server_of(binary).and_then(|(guid, name)| self.type_server(guid, &name));
        let reader =
            ObjectReader::new(binary, files::bare_name(path), server, &mut self.report).map_err(about(path))?;
        Ok(self.finish(path, Format::CodeView, reader.into_program(), Some(binary)))
    }

    /// Its age grows with each object that the compiler adds.
    fn type_server(&mut self, guid: [u8; 16], name: &str) -> Option<TypeServer> {
        let search = self.search();
        let load = |file: &Path| match pdb::read_type_server(&files::map(file)?, &mut self.report) {
            Some((found, server)) if found == guid => Ok((file.to_owned(), server)),
            _ => Err(Error::new(ErrorKind::Mismatch, file, "is from another build")),
        };
        let wanted = Wanted::Keyed { name: file_name(name), key: PdbIdentity { guid, age: 1 }.key() };
        match search.find(&find::Neighbours::default().pdb_places(self.file, name), &wanted, load) {
            Some(Ok((file, server))) => {
                self.inputs.push(file);
                Some(server)
            }
            failure => {
                let cause =
                    failure.and_then(Result::err).map_or(format!("{name} was not found"), |error| error.to_string());
                self.report.warn(format!("its types are in a PDB (/Zi), and are missing: {cause}"));
                None
            }
        }
    }
}
