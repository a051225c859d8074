//! Finds the text of source files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::ViewOptions;
use crate::jobs::embeddable::Embeddable;
use crate::jobs::input::DebugInfo;
use crate::jobs::path_map::PathMap;
use crate::jobs::source_text::{self, has_checksum};
use crate::model::{File, Text, path};
use crate::support::text::with_line_feeds;
use crate::{Report, Result};

#[derive(Default)]
pub struct SourceFile {
    pub path: String,
    /// Empty if it was not read.
    pub lines: Vec<String>,
    /// The file on the disk, unless the text is from debug information.
    pub found: Option<PathBuf>,
    /// Whether that is not the file that was compiled.
    pub differs: bool,
    /// Whether it lies where a page may not embed from.
    pub is_withheld: bool,
    /// Whether it is the user's, and not the toolchain's or the runtime's. Only a page asks.
    pub is_own: bool,
    /// The lines that have instructions or inlined calls.
    pub used: BTreeSet<u32>,
}

pub struct Sources<'a> {
    path_map: PathMap<'a>,
    /// The files of `--source-from`, its main one first.
    supplied: Vec<File>,
    /// Only for a page.
    embeddable: Option<Embeddable>,
    pub files: IndexMap<Text, SourceFile>,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
}

fn lines_of(text: &str) -> Vec<String> {
    with_line_feeds(text.trim_start_matches('\u{feff}')).lines().map(str::to_owned).collect()
}

impl<'a> Sources<'a> {
    pub fn new(input: &Path, options: &'a ViewOptions) -> Result<Self> {
        let other = options.source_from.as_ref().map(|path| DebugInfo::open(path, &Default::default())).transpose()?;
        Embeddable::check_named(&options.source_dirs)?;
        let mapped = options.path_map.iter().map(|(_, to)| Path::new(to));
        Ok(Self {
            path_map: PathMap::new(&options.path_map),
            inputs: other.iter().flat_map(|info| info.program.inputs.clone()).collect(),
            supplied: other.map(|info| info.files()).unwrap_or_default(),
            embeddable: options.html.then(|| Embeddable::new(input, mapped, &options.source_dirs)),
            files: IndexMap::new(),
        })
    }

    /// Its index in `files`.
    pub fn add(&mut self, file: &File, report: &mut Report) -> usize {
        self.files.get_index_of(&file.path).unwrap_or_else(|| {
            let found = self.load(file);
            if found.differs {
                report.warn(format!("{} differs from the file that was compiled", found.path));
            }
            self.inputs.extend(found.found.clone());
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
        let shown = match supplied {
            Some(supplied) if is_nameless => &supplied.path,
            _ => &file.path,
        };
        let embedded: Option<&Arc<str>> = file.text.as_ref().or(supplied.and_then(|it| it.text.as_ref()));
        let mut source = SourceFile { path: shown.to_string(), ..SourceFile::default() };
        if let Some(text) = embedded {
            source.lines = lines_of(text);
            source.is_own = !self.embeddable.as_ref().is_some_and(|it| it.is_of_toolchain(Path::new(shown.as_str())));
            return source;
        }
        let Some(found) = source_text::find(shown, &self.path_map) else { return source };
        source.is_withheld = self.embeddable.as_ref().is_some_and(|embeddable| !embeddable.allows(&found));
        source.is_own = !source.is_withheld && !self.embeddable.as_ref().is_some_and(|it| it.is_of_toolchain(&found));
        if !source.is_withheld
            && let Some(bytes) = source_text::read(&found)
        {
            source.differs = file.md5.is_some_and(|md5| !has_checksum(&bytes, md5));
            source.lines = lines_of(&String::from_utf8_lossy(&bytes));
        }
        source.found = Some(found);
        source
    }
}
