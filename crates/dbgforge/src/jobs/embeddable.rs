//! Where a page or a PDB may take source text from. Debug information can name any file, and those get shared.

use std::env;
use std::path::{Component, Path, PathBuf};

use crate::support::files::folder_of;
use crate::{Error, Result};

const REPOSITORY_MARKS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// All are real paths.
pub struct Embeddable {
    /// Those that the user has named.
    named: Vec<PathBuf>,
    /// The compilers' `INCLUDE`.
    includes: Vec<PathBuf>,
    /// The current folder, the input's, their repositories, and those that paths are moved to.
    projects: Vec<PathBuf>,
    /// The folders above the programs on the path, such as `/usr`.
    prefixes: Vec<PathBuf>,
    home: Option<PathBuf>,
}

fn real_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect()
}

fn listed_in(variable: &str) -> Vec<PathBuf> {
    real_paths(env::split_paths(&env::var_os(variable).unwrap_or_default()))
}

fn repository_of(folder: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| REPOSITORY_MARKS.iter().any(|mark| folder.join(mark).exists());
    folder.ancestors().find(is_root).map(Path::to_owned)
}

fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.components().map(Component::as_os_str).map(|name| name.to_str().unwrap_or("?"))
}

/// As in `include/stdio.h`, `lib/gcc/…/include/stddef.h` or `x86_64-w64-mingw32/include/windows.h`.
fn is_header(below_prefix: &Path) -> bool {
    let first = names(below_prefix).next().unwrap_or_default();
    let is_target = first.ends_with("-mingw32") || first.contains("-linux-");
    let is_toolchain = is_target || matches!(first, "include" | "lib" | "lib64" | "share" | "targets");
    is_toolchain && names(below_prefix).any(|name| name == "include")
}

impl Embeddable {
    /// A misspelt folder must not look like one that lacks the files.
    pub fn check_named(named: &[PathBuf]) -> Result<()> {
        named.iter().try_for_each(|folder| folder.read_dir().map(drop).map_err(|error| Error::reading(folder, error)))
    }

    /// `mapped` are the folders to which the input's paths are moved.
    pub fn new<'a>(input: &'a Path, mapped: impl Iterator<Item = &'a Path>, named: &[PathBuf]) -> Self {
        let mut projects = real_paths([Path::new("."), folder_of(input)]);
        projects.extend(projects.clone().iter().filter_map(|folder| repository_of(folder)));
        projects.extend(real_paths(mapped));
        Self {
            named: real_paths(named),
            includes: listed_in("INCLUDE"),
            projects,
            prefixes: listed_in("PATH").iter().filter_map(|folder| Some(folder.parent()?.to_owned())).collect(),
            home: real_paths(env::home_dir()).pop(),
        }
    }

    /// `file` must be a real path, so that no link or `..` leads out of a folder.
    pub fn allows(&self, file: &Path) -> bool {
        self.named.iter().any(|folder| file.starts_with(folder))
            || self.projects.iter().any(|folder| self.is_in_project(file, folder))
            || self.is_of_toolchain(file)
    }

    pub fn is_of_toolchain(&self, file: &Path) -> bool {
        let is_below = |prefix: &PathBuf| !self.holds_home(prefix) && file.strip_prefix(prefix).is_ok_and(is_header);
        self.includes.iter().any(|folder| file.starts_with(folder)) || self.prefixes.iter().any(is_below)
    }

    /// Such a folder is neither a project nor a toolchain.
    fn holds_home(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }

    /// Hidden files hold keys and settings.
    fn is_in_project(&self, file: &Path, folder: &Path) -> bool {
        let Ok(below) = file.strip_prefix(folder) else { return false };
        !names(below).any(|name| name.starts_with('.')) && (!self.holds_home(folder) || names(below).count() == 1)
    }
}
