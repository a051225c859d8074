//! Finds the programs below a folder.

use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use object::read::macho::{FatArch, MachOFatFile32};
use object::{Object, ObjectKind, ObjectSection};
use walkdir::WalkDir;

use crate::Error;
use crate::container::pe::{Image, PdbRecord};
use crate::jobs::input::identity_difference;
use crate::model::path::file_name;
use crate::pdb::{is_pdb, read_ages};
use crate::support::files::{self, bare_name, folder_of, has_extension};

/// Each list is sorted.
#[derive(Default)]
pub struct Tree {
    /// Windows images, without the debug files that have their form.
    pub images: Vec<PathBuf>,
    /// ELF and Mach-O programs and libraries.
    pub other_programs: Vec<PathBuf>,
    /// By their names in lower case.
    pdbs: HashMap<String, Vec<PathBuf>>,
    /// How many images have each stem in a folder.
    stems: HashMap<(PathBuf, String), usize>,
    /// Symbolic links to images outside the folder. An edit through one could reach the system's files.
    pub outside_links: Vec<PathBuf>,
    pub errors: Vec<Error>,
}

pub fn lower_case_name(path: &Path) -> String {
    bare_name(path).to_lowercase()
}

/// Whether it lies at `NAME/KEY/NAME`, where other builds rely on its bytes.
fn is_in_store(path: &Path, image: &Image) -> bool {
    let folder = folder_of(path);
    let mut keys = [image.code_id()].into_iter().chain(image.pdb_record().map(|record| record.identity.key()));
    keys.any(|key| bare_name(folder).eq_ignore_ascii_case(&key))
        && lower_case_name(folder_of(folder)) == lower_case_name(path)
}

fn stem_of(image: &Path) -> (PathBuf, String) {
    (folder_of(image).to_owned(), lower_case_name(&image.with_extension("")))
}

pub fn is_pdb_of(record: &PdbRecord, pdb: &Path) -> bool {
    let found = files::map(pdb).ok().and_then(|bytes| read_ages(&bytes));
    found.is_some_and(|found| identity_difference(record.identity, found).is_none())
}

/// A debug file keeps only the headers of the code.
fn is_linked_program(file: &[u8]) -> bool {
    let Ok(file) = object::File::parse(file) else { return false };
    let has_code = file.section_by_name(".text").is_none_or(|code| code.file_range().is_some());
    has_code && !matches!(file.kind(), ObjectKind::Relocatable | ObjectKind::Core)
}

/// Java's class files have the magic number of a universal binary, so its first member decides.
fn is_other_program(file: &[u8]) -> bool {
    match MachOFatFile32::parse(file) {
        Ok(universal) => universal.arches().first().is_some_and(|first| first.data(file).is_ok_and(is_linked_program)),
        Err(_) => is_linked_program(file),
    }
}

/// A debug file may be a whole copy of its image, so only the other files of the tree tell it from one.
#[derive(Default)]
struct DebugFileHints {
    /// In lower case.
    linked_names: HashSet<String>,
    /// The name and CRC in each link to a file that has the name of its own image.
    links_to_own_name: HashMap<String, HashSet<u32>>,
    /// The keys of the images that have no DWARF.
    stripped_builds: HashSet<String>,
    /// The keys of those that have DWARF, and no extension of an image.
    odd_copies: HashMap<PathBuf, String>,
}

impl DebugFileHints {
    fn add(&mut self, path: &Path, image: &Image) {
        if let Some(link) = image.debug_link() {
            let name = file_name(&link.name).to_lowercase();
            if name == lower_case_name(path) {
                self.links_to_own_name.entry(name).or_default().insert(link.crc);
            } else {
                self.linked_names.insert(name);
            }
        }
        let Some(key) = image.pdb_record().map(|record| record.identity.key()) else { return };
        if !image.has_dwarf() {
            self.stripped_builds.insert(key);
        } else if !has_extension(path, Image::EXTENSIONS) {
            self.odd_copies.insert(path.to_owned(), key);
        }
    }

    fn is_debug_file(&self, path: &Path) -> bool {
        let name = lower_case_name(path);
        let has_one_of =
            |crcs: &HashSet<u32>| files::map(path).is_ok_and(|bytes| crcs.contains(&crc32fast::hash(&bytes)));
        self.linked_names.contains(&name)
            || self.links_to_own_name.get(&name).is_some_and(has_one_of)
            || self.odd_copies.get(path).is_some_and(|key| self.stripped_builds.contains(key))
    }
}

impl Tree {
    /// Files are known by their contents. No symbolic link is followed.
    pub fn below(root: &Path) -> Self {
        let mut tree = Self::default();
        let mut hints = DebugFileHints::default();
        // A file that dbgforge is still writing has such a name.
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = bare_name(entry.path());
            let holds_debug_files = entry.file_type().is_dir() && (name == ".debug" || name.ends_with(".dSYM"));
            !holds_debug_files && !name.starts_with(".dbgforge-")
        };
        for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            match entry {
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    let cause = error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into());
                    tree.errors.push(Error::reading(&path, cause));
                }
                Ok(entry) if has_extension(entry.path(), ["debug", "dbg"]) => {}
                Ok(entry) if entry.file_type().is_symlink() => tree.add_link(entry.into_path(), root),
                Ok(entry) if entry.file_type().is_file() => tree.add_file(entry.into_path(), &mut hints),
                Ok(_) => {}
            }
        }
        tree.images.retain(|image| !hints.is_debug_file(image));
        tree.images.iter().for_each(|image| *tree.stems.entry(stem_of(image)).or_default() += 1);
        tree
    }

    /// Whether another image beside it differs only in its extension, so that the two cannot share the name of a PDB.
    pub fn shares_its_stem(&self, image: &Path) -> bool {
        self.stems.get(&stem_of(image)).is_some_and(|&count| count > 1)
    }

    /// The PDB of an image's build: beside it, elsewhere in the tree, or where the image says.
    pub fn pdb_of(&self, image: &Path, record: &PdbRecord) -> Option<PathBuf> {
        let name = match file_name(&record.name) {
            "" => lower_case_name(&image.with_extension("pdb")),
            name => name.to_lowercase(),
        };
        let mut places = self.pdbs.get(&name).cloned().unwrap_or_default();
        places.sort_by_key(|pdb| folder_of(pdb) != folder_of(image));
        places.extend(files::local_path(&record.name).map(|recorded| folder_of(image).join(recorded)));
        places.into_iter().find(|pdb| is_pdb_of(record, pdb))
    }

    fn add_link(&mut self, path: PathBuf, root: &Path) {
        let leads_out = !files::real_path(&path).starts_with(files::real_path(root));
        if leads_out && files::map(&path).is_ok_and(|bytes| Image::has_signature(&bytes)) {
            self.outside_links.push(path);
        }
    }

    fn add_file(&mut self, path: PathBuf, hints: &mut DebugFileHints) {
        let bytes = match files::map(&path) {
            Ok(bytes) => bytes,
            Err(error) => return self.errors.push(error),
        };
        if is_pdb(&bytes) {
            self.pdbs.entry(lower_case_name(&path)).or_default().push(path);
        } else if Image::has_signature(&bytes) {
            // The job says what is wrong with a damaged one.
            let Ok(image) = Image::parse(&bytes) else { return self.images.push(path) };
            hints.add(&path, &image);
            if !image.lacks_its_code() && !is_in_store(&path, &image) {
                self.images.push(path);
            }
        } else if is_other_program(&bytes) {
            self.other_programs.push(path);
        }
    }
}
