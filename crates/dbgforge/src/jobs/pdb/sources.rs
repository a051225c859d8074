//! What a PDB says of its source files: their checksums, their text, and where a server has them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use hashbrown::HashSet;

use super::PdbOptions;
use super::source_link::SourceLink;
use crate::Report;
use crate::container::pe::Image;
use crate::jobs::embeddable::Embeddable;
use crate::jobs::path_map::PathMap;
use crate::jobs::source_text::{self, has_checksum};
use crate::model::{File, Text};
use crate::pdb::{SourceStreams, Sources};
use crate::support::files::has_extension;

/// Of GCC's languages. A hash can give a short secret away, so any other file must be one that could be embedded.
const SOURCE_EXTENSIONS: &str =
    "c h cc cp cpp cxx c++ hh hpp hxx h++ inl ipp tcc m mm s f for f90 f95 f03 f08 adb ads d";

/// The latest moment at which an image can have been linked. Copying or converting it renews only the file's time.
pub fn link_time(path: &Path, image: &Image) -> Option<SystemTime> {
    let modified = path.metadata().and_then(|file| file.modified()).ok()?;
    let stamp = image.time_stamp();
    // A reproducible build has a stamp that says nothing.
    if stamp == 0 || std::env::var("SOURCE_DATE_EPOCH").is_ok_and(|epoch| epoch.parse() == Ok(stamp)) {
        return Some(modified);
    }
    Some(modified.min(SystemTime::UNIX_EPOCH + Duration::from_secs(u64::from(stamp) + 1)))
}

enum Content {
    /// It was not asked for, or the file is not there.
    Absent,
    Embedded(Vec<u8>),
    /// It lies where nothing may be embedded from.
    Withheld,
    /// It may not be what was compiled.
    Changed,
}

struct SourceFile {
    checksum: Option<[u8; 16]>,
    content: Content,
    /// Its real path.
    found: Option<PathBuf>,
}

pub struct SourceFiles<'a> {
    embeds: bool,
    link_time: Option<SystemTime>,
    path_map: PathMap<'a>,
    source_link: Option<&'a SourceLink>,
    embeddable: LazyLock<Embeddable, Box<dyn FnOnce() -> Embeddable + Send + 'a>>,
    /// By the path and the checksum that the input records.
    seen: Mutex<Seen>,
}

type Seen = BTreeMap<(Text, Option<[u8; 16]>), SourceFile>;

impl<'a> SourceFiles<'a> {
    pub fn new(
        image: &'a Path,
        link_time: Option<SystemTime>,
        source_link: Option<&'a SourceLink>,
        options: &'a PdbOptions,
    ) -> Self {
        let mapped = options.path_map.iter().map(|(_, to)| Path::new(to));
        Self {
            embeds: options.embed_sources,
            link_time,
            path_map: PathMap::new(&options.path_map),
            source_link,
            embeddable: LazyLock::new(Box::new(move || Embeddable::new(image, mapped, &options.source_dirs))),
            seen: Mutex::default(),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The files on the disk that the PDB was made from.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.seen().values().filter_map(|file| file.found.clone()).collect()
    }

    fn is_older_than_image(&self, path: &Path) -> bool {
        let modified = path.metadata().and_then(|file| file.modified());
        modified.is_ok_and(|modified| self.link_time.is_some_and(|linked| modified <= linked))
    }

    /// A relative or moved path may lead to another file of that name, so only the compiler's own path counts.
    fn checksum_on_disk(&self, file: &File) -> Option<([u8; 16], PathBuf)> {
        if file.md5.is_some() || !Path::new(&file.path).is_absolute() {
            return None;
        }
        let found = source_text::find_unmoved(&file.path)?;
        let may_hash = has_extension(&found, SOURCE_EXTENSIONS.split(' ')) || self.embeddable.allows(&found);
        if !may_hash || !self.is_older_than_image(&found) {
            return None;
        }
        Some((md5::compute(source_text::read(&found)?).0, found))
    }

    fn content_of(&self, file: &File, found: Option<&Path>) -> Content {
        if let Some(text) = &file.text {
            return Content::Embedded(text.as_bytes().to_vec());
        }
        let Some(found) = found else { return Content::Absent };
        if !self.embeddable.allows(found) {
            return Content::Withheld;
        }
        let Some(bytes) = source_text::read(found) else { return Content::Absent };
        let is_compiled = file.md5.map_or_else(|| self.is_older_than_image(found), |md5| has_checksum(&bytes, md5));
        if is_compiled { Content::Embedded(bytes.to_vec()) } else { Content::Changed }
    }

    fn examine(&self, file: &File) -> SourceFile {
        let (checksum, found) = self.checksum_on_disk(file).unzip();
        let checksum = file.md5.or(checksum);
        if !self.embeds {
            return SourceFile { checksum, content: Content::Absent, found };
        }
        let found = source_text::find_unmoved(&file.path).or_else(|| source_text::find(&file.path, &self.path_map));
        SourceFile { checksum, content: self.content_of(file, found.as_deref()), found }
    }
}

impl Sources for SourceFiles<'_> {
    fn checksum(&self, file: &File) -> Option<[u8; 16]> {
        let key = (file.path.clone(), file.md5);
        if let Some(known) = self.seen().get(&key) {
            return known.checksum;
        }
        let examined = self.examine(file);
        self.seen().entry(key).or_insert(examined).checksum
    }

    fn streams(&self, report: &mut Report) -> SourceStreams {
        let mut embedded = Vec::new();
        let mut paths = Vec::new();
        // Readers ignore the letter case of a path, so a text would be shown for each file that has its key.
        let mut keys = HashSet::new();
        let mut shared_keys = HashSet::new();
        for ((recorded, _), file) in self.seen().iter_mut() {
            let path = self.path_map.moved(recorded);
            if !keys.insert(path.to_ascii_lowercase()) {
                shared_keys.insert(path.to_ascii_lowercase());
            }
            match std::mem::replace(&mut file.content, Content::Absent) {
                Content::Absent => {}
                Content::Embedded(text) => embedded.push((path.to_string(), text)),
                Content::Withheld => report.withheld_sources.push(recorded.to_string()),
                Content::Changed => report.warn(format!("{recorded} is not embedded: it has changed since the build")),
            }
            paths.push(path);
        }
        let is_ambiguous = |path: &str| shared_keys.contains(path.to_ascii_lowercase().as_str());
        for (path, _) in embedded.extract_if(.., |(path, _)| is_ambiguous(path)) {
            report.warn(format!("{path} is not embedded: another source file has the same name in the PDB"));
        }
        report.embedded_sources.extend(embedded.iter().map(|(path, _)| path.clone()));
        paths.dedup();
        SourceStreams {
            embedded,
            source_link: self.source_link.map(SourceLink::to_json),
            source_server: self.source_link.and_then(|link| link.to_source_server(&paths)),
        }
    }
}
