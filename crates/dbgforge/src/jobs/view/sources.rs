//! Finds the text of source files.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::ViewOptions;
use crate::jobs::input::DebugInfo;
use crate::jobs::path_map::PathMap;
use crate::model::{File, Text, path};
use crate::support::files;
use crate::{Report, Result};

/// No one reads a larger source file.
const MAX_SIZE: usize = 64 << 20;

#[derive(Serialize)]
pub struct SourceFile {
    pub path: String,
    /// Empty if it was not found.
    pub lines: Vec<String>,
    /// Whether the file on the disk is not the one that was compiled.
    pub differs: bool,
}

pub struct Sources<'a> {
    path_map: PathMap<'a>,
    /// The files of `--source-from`, its main one first.
    supplied: Vec<File>,
    pub files: IndexMap<Text, SourceFile>,
}

fn lines_of(text: &str) -> Vec<String> {
    text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect()
}

/// A checkout may have other line ends than the build had, and an editor may have added a byte-order mark.
fn has_checksum(bytes: &[u8], md5: [u8; 16]) -> bool {
    use bstr::ByteSlice;
    let plain = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).replace("\r\n", "\n");
    [bytes, &plain, &plain.replace("\n", "\r\n")].into_iter().any(|form| md5::compute(form).0 == md5)
}

impl<'a> Sources<'a> {
    pub fn new(options: &'a ViewOptions) -> Result<Self> {
        let other = options.source_from.as_ref().map(|path| DebugInfo::open(path, &Default::default())).transpose()?;
        let supplied = other.map(|info| info.files()).unwrap_or_default();
        Ok(Self { path_map: PathMap::new(&options.path_map), supplied, files: IndexMap::new() })
    }

    /// Its index in `files`.
    pub fn add(&mut self, file: &File, report: &mut Report) -> usize {
        self.files.get_index_of(&file.path).unwrap_or_else(|| {
            let found = self.load(file);
            if found.differs {
                report.warn(format!("{} differs from the file that was compiled", found.path));
            }
            self.files.insert_full(file.path.clone(), found).0
        })
    }

    fn load(&self, file: &File) -> SourceFile {
        let name = path::file_name(&file.path);
        let is_nameless = matches!(name, "<stdin>" | "-");
        let supplied = self
            .supplied
            .iter()
            .find(|it| is_nameless || it.path == file.path)
            .or_else(|| self.supplied.iter().find(|it| path::file_name(&it.path) == name));
        let shown = supplied.filter(|_| is_nameless).map_or(&file.path, |it| &it.path);
        let embedded: Option<&Arc<str>> = file.text.as_ref().or(supplied.and_then(|it| it.text.as_ref()));
        if let Some(text) = embedded {
            return SourceFile { path: shown.to_string(), lines: lines_of(text), differs: false };
        }
        // Opening a share would send the user's credentials to the host that the file names.
        let moved = Some(self.path_map.moved(shown)).filter(|moved| moved != shown || !moved.starts_with("\\\\"));
        let bytes = moved
            .and_then(|path| files::map(std::path::Path::new(path.as_str())).ok())
            .filter(|bytes| bytes.len() <= MAX_SIZE);
        let differs = bytes.as_ref().zip(file.md5).is_some_and(|(bytes, md5)| !has_checksum(bytes, md5));
        SourceFile {
            path: shown.to_string(),
            lines: bytes.map(|bytes| lines_of(&String::from_utf8_lossy(&bytes))).unwrap_or_default(),
            differs,
        }
    }
}
