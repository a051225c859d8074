//! Where an image's debug information may be, and whether a file is of the same build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use crate::container::pe::{Image, PdbIdentity};
use crate::container::{Binary, SupplementaryLink};
use crate::model::path::{file_name, is_absolute};
use crate::model::to_hex;
use crate::support::files::{folder_of, local_path, real_path};
use crate::target::{Architecture, Platform};
use crate::{Error, ErrorKind, Result};

const SYSTEM_DEBUG_FILES: &str = "/usr/lib/debug";

pub fn parse_image<'a>(path: &Path, bytes: &'a [u8]) -> Result<Image<'a>> {
    Image::parse(bytes).map_err(|fault| fault.in_file(path))
}

/// The files beside images. A folder is listed once, and only if a name is not there as it is spelt.
#[derive(Debug, Default)]
pub struct Neighbours(Mutex<HashMap<PathBuf, HashMap<String, OsString>>>);

/// By their names in lower case. Of two with one such name, the first in order counts.
fn files_in(folder: &Path) -> HashMap<String, OsString> {
    let mut files = HashMap::<String, OsString>::new();
    for name in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()) {
        let known = files.entry(name.to_string_lossy().to_lowercase()).or_insert_with(|| name.clone());
        if name < *known {
            *known = name;
        }
    }
    files
}

impl Neighbours {
    /// The file of this name in an image's folder. Windows, where the name was recorded, ignores letter case.
    pub fn find(&self, image: &Path, name: &str) -> PathBuf {
        let exact = image.with_file_name(name);
        if exact.exists() {
            return exact;
        }
        let mut folders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let files = folders.entry(folder_of(image).to_owned()).or_insert_with_key(|folder| files_in(folder));
        files.get(&name.to_lowercase()).map_or(exact, |name| image.with_file_name(name))
    }

    /// Where the PDB that an image records may be, best first.
    pub fn pdb_places(&self, image: &Path, recorded: &str) -> Vec<PathBuf> {
        own_paths(image).flat_map(|image| self.pdb_places_from(&image, recorded)).collect()
    }

    fn pdb_places_from(&self, image: &Path, recorded: &str) -> Vec<PathBuf> {
        if file_name(recorded).is_empty() {
            return vec![image.with_extension("pdb")];
        }
        let in_folder = |path: PathBuf| match is_absolute(recorded) {
            true => path,
            false => image.with_file_name(recorded.replace('\\', "/")),
        };
        [self.find(image, file_name(recorded))].into_iter().chain(local_path(recorded).map(in_folder)).collect()
    }

    /// Where near an image the file of its `.gnu_debuglink` may be.
    pub fn linked_file_places(&self, image: &Path, name: &str) -> impl Iterator<Item = PathBuf> {
        own_paths(image).flat_map(move |image| [self.find(&image, name), image.with_file_name(".debug").join(name)])
    }
}

pub fn beside(image: &Path, name: &str) -> PathBuf {
    Neighbours::default().find(image, name)
}

/// The path of an image as it was given and, if that is a symbolic link, the file's own.
fn own_paths(image: &Path) -> impl Iterator<Item = PathBuf> {
    [image.to_owned()].into_iter().chain(image.is_symlink().then(|| real_path(image)))
}

/// The images beside a PDB that have its name.
pub fn image_places(pdb: &Path) -> impl Iterator<Item = PathBuf> {
    Image::EXTENSIONS.iter().map(move |extension| pdb.with_extension(extension)).filter(|image| image.is_file())
}

/// Where the DWARF that was split from an image may be, best first.
pub fn debug_file_places(image: &Path, binary: &Binary) -> Vec<PathBuf> {
    let mut places = Vec::new();
    if let Some(name) = binary.link.as_ref().map(|link| file_name(&link.name)) {
        places.extend(Neighbours::default().linked_file_places(image, name));
        let real = real_path(image);
        let in_system = Path::new(SYSTEM_DEBUG_FILES).join(real.strip_prefix("/").unwrap_or(&real));
        places.push(in_system.with_file_name(name));
    }
    match (binary.layout.platform, binary.build_id.as_deref()) {
        (Platform::SystemV, Some(build_id)) => places.extend(in_build_id_tree(&system_build_ids(), build_id)),
        (Platform::Apple, _) => places.push(in_bundle(&image.with_added_extension("dSYM"))),
        _ => {}
    }
    places.retain(|place| real_path(place) != real_path(image));
    places
}

fn system_build_ids() -> PathBuf {
    Path::new(SYSTEM_DEBUG_FILES).join(".build-id")
}

pub fn in_build_id_tree(tree: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    Some(tree.join(format!("{first:02x}/{}.debug", to_hex(rest))))
}

/// Where the supplementary file of a debug file may be. A relative name counts from that file's real folder.
pub fn supplement_places(debug_file: &Path, link: &SupplementaryLink) -> Vec<PathBuf> {
    let recorded = local_path(&link.name).map(|name| real_path(debug_file).with_file_name("").join(name));
    let others = [Some(beside(debug_file, file_name(&link.name))), in_build_id_tree(&system_build_ids(), &link.id)];
    [recorded].into_iter().chain(others).flatten().collect()
}

/// `app.exe.dwp`, as gdb seeks it, and `app.dwp`.
pub fn package_places(image: &Path) -> impl Iterator<Item = PathBuf> {
    own_paths(image).flat_map(|image| [image.with_added_extension("dwp"), image.with_extension("dwp")])
}

/// The DWARF file in a `.dSYM` folder, or else `path` itself.
pub fn in_bundle(path: &Path) -> PathBuf {
    let files = path.join("Contents/Resources/DWARF").read_dir().into_iter().flatten().flatten();
    files.map(|entry| entry.path()).min().unwrap_or_else(|| path.to_owned())
}

pub fn from_another_build(file: &Path, image: &Path, difference: Option<String>) -> Result<()> {
    let Some(difference) = difference else { return Ok(()) };
    let cause = format!("is from another build than {}: {difference}", image.display());
    Err(Error::new(ErrorKind::Mismatch, file, cause).advise("Use the file that was made with this image."))
}

/// What tells whether a program and a debug file are of one build.
struct Build<'a> {
    path: &'a Path,
    architecture: Architecture,
    id: Option<Vec<u8>>,
}

/// `crc` is the one that the image records for its debug file, whose contents are `bytes`. Only if there is neither
/// an id nor that does `section_difference` decide.
fn check_builds(
    image: Build,
    debug: Build,
    crc: Option<u32>,
    bytes: &[u8],
    section_difference: impl FnOnce() -> Option<String>,
) -> Result<()> {
    let difference = match (image.id.zip(debug.id), crc) {
        _ if debug.architecture != image.architecture => Some("it is for another processor".to_owned()),
        (Some((ours, theirs)), _) => (ours != theirs).then(|| "its build id differs".to_owned()),
        (None, Some(crc)) => {
            (crc != crc32fast::hash(bytes)).then(|| "its CRC is not the one that the image records".to_owned())
        }
        (None, None) => section_difference(),
    };
    from_another_build(debug.path, image.path, difference)
}

/// For a Windows image and its DWARF file, each with its path.
pub fn check_same_build((path, image): (&Path, &Image), (file, debug): (&Path, &Image)) -> Result<()> {
    let crc = image.debug_link().map(|link| link.crc);
    let build = |path, image: &Image| {
        // An image may get its id after its debug file was split off, and the CRC is the sharper test.
        let id = if crc.is_some() { None } else { image.pdb_record().map(|record| record.identity.key().into()) };
        Build { path, architecture: image.architecture, id }
    };
    check_builds(build(path, image), build(file, debug), crc, debug.bytes(), || image.section_difference(debug))
}

/// The same for ELF and Mach-O.
pub fn check_same_binary((path, image): (&Path, &Binary), (file, debug): (&Path, &Binary), bytes: &[u8]) -> Result<()> {
    let build =
        |path, binary: &Binary| Build { path, architecture: binary.layout.architecture, id: binary.build_id.clone() };
    let section_difference = || {
        let is_moved = image.layout.code_ranges().ne(debug.layout.code_ranges());
        is_moved.then(|| "its code is at other addresses".to_owned())
    };
    let crc = image.link.as_ref().map(|link| link.crc);
    check_builds(build(path, image), build(file, debug), crc, bytes, section_difference)
}

/// How a PDB's identity and DBI age differ from what an image asks for.
pub fn identity_difference(wanted: PdbIdentity, (found, dbi_age): (PdbIdentity, u32)) -> Option<String> {
    match () {
        _ if found.guid != wanted.guid => {
            Some(format!("its key is {}, and the image asks for {}", found.key(), wanted.key()))
        }
        _ if found.age < wanted.age => Some(format!("its age is {}, and the image asks for {}", found.age, wanted.age)),
        _ if dbi_age != wanted.age => {
            Some(format!("its DBI stream's age is {dbi_age}, and the image asks for {}", wanted.age))
        }
        _ => None,
    }
}
