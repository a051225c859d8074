//! Opens a Windows image or a PDB, and finds the other.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::combined::combine;
use super::find::{self, parse_image};
use super::open::{Identity, Opening, about};
use super::search::Wanted;
use super::{DebugInfo, Format, Purpose};
use crate::container::Binary;
use crate::container::pe::{Image, PdbRecord};
use crate::dwarf::read::Sections;
use crate::model::path::file_name;
use crate::support::files::{self, Mapping};
use crate::{Error, ErrorKind, Result, Rule, pdb};

fn to_binary(path: &Path, image: &Image, bytes: &Bytes) -> Result<Binary> {
    image.to_binary(bytes, Sections::uses).map_err(|cause| Error::damaged(path, cause))
}

/// Adds what another tool's PDB has beside the image's DWARF. Ours was made from that DWARF.
fn with_linker_s_pdb(mut info: DebugInfo, binary: &Binary, file: &Path) -> DebugInfo {
    let Some(mapping) = Mapping::open(file).ok().filter(|it| !pdb::is_written_by_dbgforge(&it.bytes())) else {
        return info;
    };
    info.select(None);
    match pdb::Reader::new(&mapping, info.base(), Some(binary), &mut info.report).map_err(about(file)) {
        Ok(reader) => info.program = combine(info.program, reader.into_program()),
        Err(error) => info.report.warn(error.to_string()),
    }
    info
}

impl Opening<'_> {
    pub fn image(mut self, bytes: &Bytes) -> Result<DebugInfo> {
        let path = self.path;
        let image = parse_image(self.path, bytes)?;
        let mut binary = to_binary(path, &image, bytes)?;
        let pdbs = image
            .pdb_record()
            .map_or_else(Vec::new, |record| find::Neighbours::default().pdb_places(path, &record.name));
        let is_ours = |file: &&PathBuf| {
            let identity = files::map(file).ok().and_then(|bytes| pdb::read_identity(&bytes));
            identity.map(|identity| identity.guid) == image.pdb_record().map(|record| record.identity.guid)
        };
        let pdb = pdbs.iter().find(is_ours);
        let is_named = image.pdb_record().is_some_and(|record| !record.name.is_empty());
        let stale_pdb = pdbs.iter().find(|file| is_named && file.is_file());
        self.inputs.extend(pdb.or(stale_pdb).cloned());
        if image.has_dwarf() && self.options.debug_file.is_none() {
            // `check` takes the two apart.
            let is_combined = self.identity == Identity::Required;
            let info = DebugInfo { other_pdb: pdb.or(stale_pdb).cloned(), ..self.dwarf(path, binary.clone())? };
            return Ok(match pdb {
                Some(pdb) if is_combined => with_linker_s_pdb(info, &binary, pdb),
                _ => info,
            });
        }
        let places = find::debug_file_places(path, &binary);
        let linked = if self.options.purpose == Purpose::Crash { self.linked_file(&image, &places) } else { None };
        let linked = linked.and_then(Result::ok);
        let near =
            self.options.debug_file.as_ref().or(linked.as_ref()).or(pdb).or(places.iter().find(|file| file.is_file()));
        let found = match near {
            _ if self.options.purpose == Purpose::Unwinding => None,
            Some(file) => Some(file.clone()),
            None => self.search_for(&image).transpose()?.or(stale_pdb.cloned()),
        };
        let Some(file) = &found else {
            if binary.symbols.is_empty() {
                let mut exports = image.exports(&binary.layout);
                exports.sort_unstable();
                binary.symbols = exports.into();
            }
            return self.without_debug_information(&binary, if is_named { pdbs.first() } else { places.first() });
        };
        let bytes = files::map(file)?;
        if !bytes.starts_with(b"MZ") {
            return self.pdb(file, binary.layout.base, Some((path, &image, &binary)));
        }
        let debug = parse_image(file, &bytes)?;
        find::check_same_build((path, &image), (file, &debug))?;
        binary.join(to_binary(file, &debug, &bytes)?);
        self.dwarf(file, binary)
    }

    /// The image's PDB, or else its debug file, in the user's places.
    fn search_for(&self, image: &Image) -> Option<Result<PathBuf>> {
        let path = self.path;
        let pdb = image.pdb_record().and_then(|record| {
            let own_name = files::bare_name(&path.with_extension("pdb"));
            let name = Some(file_name(&record.name)).filter(|name| !name.is_empty()).unwrap_or(&own_name);
            self.search().find(&[], &Wanted::Keyed { name, key: record.identity.key() }, |file| {
                let ages = pdb::read_ages(&files::map(file)?)
                    .ok_or_else(|| Error::new(ErrorKind::Malformed, file, "is no sound PDB"))?;
                find::from_another_build(file, path, find::identity_difference(record.identity, ages))?;
                Ok(file.to_owned())
            })
        });
        if matches!(pdb, Some(Ok(_))) { pdb } else { self.linked_file(image, &[]).or(pdb) }
    }

    /// The file of the image's `.gnu_debuglink`, among `usual` or in the user's places.
    fn linked_file(&self, image: &Image, usual: &[PathBuf]) -> Option<Result<PathBuf>> {
        let link = image.debug_link()?;
        let name = file_name(&link.name);
        let check = |file: &Path| {
            find::check_same_build((self.path, image), (file, &parse_image(file, &files::map(file)?)?))?;
            Ok(file.to_owned())
        };
        let by_name = self.search().find(usual, &Wanted::Dwarf { name: Some(name), build_id: None }, check);
        if matches!(by_name, Some(Ok(_))) {
            return by_name;
        }
        // `pdb --store` keeps it under the key of the PDB.
        let in_store =
            |record: PdbRecord| self.search().find(&[], &Wanted::Keyed { name, key: record.identity.key() }, check);
        image.pdb_record().and_then(in_store).or(by_name)
    }

    /// An image beside the PDB that names it tells whether it is current, and supplies the code.
    pub fn lone_pdb(self, bytes: &Bytes) -> Result<DebugInfo> {
        let path = self.path;
        let guid = pdb::read_identity(bytes).map(|identity| identity.guid);
        let rank = |file: PathBuf| {
            let bytes = files::map(&file).ok()?;
            let record = Image::parse(&bytes).ok()?.pdb_record()?;
            let is_stale = Some(record.identity.guid) != guid;
            let is_named = file_name(&record.name).eq_ignore_ascii_case(&files::bare_name(path));
            (!is_stale || (is_named && self.identity == Identity::Checked)).then_some((is_stale, file, bytes))
        };
        let Some((_, file, image_bytes)) = find::image_places(path).filter_map(rank).min_by_key(|found| found.0) else {
            return self.pdb(path, 0, None);
        };
        let image = parse_image(&file, &image_bytes)?;
        let binary = image.to_binary(&image_bytes, |_| false).map_err(|cause| Error::damaged(&file, cause))?;
        self.pdb(path, 0, Some((&file, &image, &binary)))
    }

    fn pdb(mut self, file: &Path, base: u64, image: Option<(&Path, &Image, &Binary)>) -> Result<DebugInfo> {
        let mapping = Mapping::open(file)?;
        let bytes = mapping.bytes();
        if !pdb::is_pdb(&bytes) {
            return Err(super::refusal::unknown_format(file, &bytes));
        }
        let identities = image.and_then(|(_, image, _)| image.pdb_record()).zip(pdb::read_ages(&bytes));
        let mut difference = identities.and_then(|(record, found)| find::identity_difference(record.identity, found));
        let code = if difference.is_none() { image.map(|(_, _, binary)| binary) } else { None };
        let program = pdb::Reader::new(&mapping, base, code, &mut self.report).map_err(about(file))?.into_program();
        let Some((image_path, image, binary)) = image else {
            return Ok(self.finish(file, Format::Pdb, program, None));
        };
        self.inputs.push(image_path.to_owned());
        image.lint(&image_path.display().to_string(), &mut self.report);
        if image.pdb_record().is_none() && program.layout.code_ranges().ne(binary.layout.code_ranges()) {
            difference = Some("its code is at other addresses".to_owned());
        }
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
