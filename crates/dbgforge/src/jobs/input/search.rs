//! Seeks a debug file in the places that the user names: folders, symbol stores, build-id trees and servers.

use std::path::{Path, PathBuf};

use super::find::{beside, in_build_id_tree, in_bundle};
use crate::model::to_hex;
use crate::{Error, ErrorKind, Result};

pub enum Wanted<'a> {
    /// A PDB by its GUID and age, or an image by its time stamp and size.
    Keyed {
        name: &'a str,
        key: String,
    },
    Dwarf {
        name: Option<&'a str>,
        build_id: Option<&'a [u8]>,
    },
}

/// A recorded name must not lead out of a folder.
fn is_plain(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains([':', '/', '\\'])
}

impl Wanted<'_> {
    /// The parts of its path on a symbol server or in debuginfod.
    fn path_on_server(&self) -> Option<[String; 3]> {
        match *self {
            Self::Keyed { name, ref key } => is_plain(name).then(|| [name.to_owned(), key.clone(), name.to_owned()]),
            Self::Dwarf { build_id, .. } => {
                Some(["buildid".to_owned(), to_hex(build_id.filter(|id| !id.is_empty())?), "debuginfo".to_owned()])
            }
        }
    }

    fn places_in(&self, folder: &Path) -> Vec<PathBuf> {
        let inside = |folder: &Path, name: &str| beside(&folder.join("_"), name);
        let mut places = Vec::new();
        match *self {
            Self::Keyed { name, ref key } if is_plain(name) => {
                // A large store has one more level, of each name's first two letters.
                let two_tier = inside(folder, &String::from_iter(name.chars().take(2)));
                for store in [folder, &two_tier] {
                    places.push([name, key, name].into_iter().fold(store.to_owned(), |path, part| inside(&path, part)));
                }
                places.push(inside(folder, name));
            }
            Self::Keyed { .. } => {}
            Self::Dwarf { name, build_id } => {
                if let Some(id) = build_id {
                    places.extend(
                        [folder, &folder.join(".build-id")].iter().filter_map(|tree| in_build_id_tree(tree, id)),
                    );
                    // The cache of debuginfod's client, and a copy of a server.
                    places
                        .extend([folder, &folder.join("buildid")].map(|tree| tree.join(to_hex(id)).join("debuginfo")));
                }
                if let Some(name) = name.filter(|name| is_plain(name)) {
                    places.extend(
                        ["", ".debug", ".dSYM"].map(|ending| in_bundle(&inside(folder, &format!("{name}{ending}")))),
                    );
                }
            }
        }
        places
    }
}

#[derive(Clone, Copy)]
pub struct Search<'a>(pub &'a [String]);

fn is_url(place: &str) -> bool {
    place
        .split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)))
}

/// A message must not show a password, or a token in the query.
pub(super) fn shown(url: &str) -> PathBuf {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let rest = rest.split('?').next().unwrap_or_default();
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..]).into()
}

impl Search<'_> {
    /// Where [`Self::find`] looks, for a message.
    pub fn shown(self) -> impl Iterator<Item = String> {
        self.0.iter().map(|place| if is_url(place) { shown(place).display().to_string() } else { place.clone() })
    }

    /// A misspelt place must not look like one that lacks the file.
    pub fn check(self) -> Result<()> {
        match self.0.iter().find(|place| !is_url(place) && !Path::new(place).is_dir()) {
            Some(place) => Err(Error::new(ErrorKind::Io, Path::new(place), "is no folder, and no http or https URL")),
            None => Ok(()),
        }
    }

    /// What `load` makes of the first file that it accepts, among `usual` and then in the user's places. Else the
    /// first failure, if there was one.
    pub fn find<T>(
        self,
        usual: &[PathBuf],
        wanted: &Wanted,
        mut load: impl FnMut(&Path) -> Result<T>,
    ) -> Option<Result<T>> {
        let mut failure = None;
        let mut note = |result: Result<T>| result.map_err(|error| _ = failure.get_or_insert(error)).ok();
        if let Some(found) = usual.iter().filter(|file| file.is_file()).find_map(|file| note(load(file))) {
            return Some(Ok(found));
        }
        for place in self.0 {
            let found = if is_url(place) {
                wanted.path_on_server().and_then(|path| fetch(place, &path, &mut load)).and_then(&mut note)
            } else {
                wanted
                    .places_in(Path::new(place))
                    .iter()
                    .filter(|file| file.is_file())
                    .find_map(|file| note(load(file)))
            };
            if found.is_some() {
                return found.map(Ok);
            }
        }
        failure.map(Err)
    }
}

#[cfg(feature = "network")]
use super::download::fetch;

#[cfg(not(feature = "network"))]
fn fetch<T>(_: &str, _: &[String], _: &mut impl FnMut(&Path) -> Result<T>) -> Option<Result<T>> {
    Some(Err(Error::new(
        ErrorKind::Unsupported,
        Path::new("--symbols"),
        "names a server, and dbgforge lacks its feature `network`",
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_is_shown() {
        assert_eq!(shown("https://me:p@ss@symbols.example/a@b/c?token=1"), Path::new("https://symbols.example/a@b/c"));
    }
}
