//! Finds the programs below a folder.

use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use object::read::macho::{FatArch, MachOFatFile32};
use object::{Object, ObjectKind};
use walkdir::WalkDir;

use crate::Error;
use crate::container::pe::Image;
use crate::model::path::file_name;
use crate::pdb::is_pdb;
use crate::support::files::{self, bare_name, folder_of, has_extension};

/// Each list is sorted.
#[derive(Default)]
pub struct Tree {
    /// Windows images, without the debug files that have their form.
    pub images: Vec<PathBuf>,
    /// ELF and Mach-O programs and libraries.
    pub other_programs: Vec<PathBuf>,
    pub pdbs: Vec<PathBuf>,
    /// Symbolic links to images outside the folder. An edit through one could reach the system's files.
    pub outside_links: Vec<PathBuf>,
    pub errors: Vec<Error>,
}

pub fn lower_case_name(path: &Path) -> String {
    bare_name(path).to_lowercase()
}

/// Whether it lies at `NAME/KEY/NAME`, where other builds rely on its bytes.
fn is_in_store(path: &Path, image: &Image) -> bool {
    let key = folder_of(path);
    bare_name(key).eq_ignore_ascii_case(&image.code_id()) && lower_case_name(folder_of(key)) == lower_case_name(path)
}

fn is_linked_program(file: &[u8]) -> bool {
    object::File::parse(file).is_ok_and(|file| matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic))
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
    /// The keys of the images that have no DWARF.
    stripped_builds: HashSet<String>,
    /// The keys of those that have DWARF, and no extension of an image.
    odd_copies: HashMap<PathBuf, String>,
}

impl DebugFileHints {
    fn add(&mut self, path: &Path, image: &Image) {
        let linked = image.debug_link().map(|link| file_name(&link.name).to_lowercase());
        self.linked_names.extend(linked.filter(|linked| *linked != lower_case_name(path)));
        let Some(key) = image.pdb_record().map(|record| record.identity.key()) else { return };
        if !image.has_dwarf() {
            self.stripped_builds.insert(key);
        } else if !has_extension(path, Image::EXTENSIONS) {
            self.odd_copies.insert(path.to_owned(), key);
        }
    }

    fn is_debug_file(&self, path: &Path) -> bool {
        self.linked_names.contains(&lower_case_name(path))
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
            let is_bundle = entry.file_type().is_dir() && has_extension(entry.path(), ["dSYM"]);
            !is_bundle && !bare_name(entry.path()).starts_with(".dbgforge-")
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
        tree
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
            self.pdbs.push(path);
        } else if Image::has_signature(&bytes) {
            // The job says what is wrong with a damaged one.
            let Ok(image) = Image::parse(&bytes) else { return self.images.push(path) };
            hints.add(&path, &image);
            let is_among_debug_files = lower_case_name(folder_of(&path)) == ".debug";
            if !is_among_debug_files && !image.lacks_its_code() && !is_in_store(&path, &image) {
                self.images.push(path);
            }
        } else if is_other_program(&bytes) {
            self.other_programs.push(path);
        }
    }
}
