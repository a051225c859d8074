//! What a PDB says of its source files: their checksums, their text, and where a server has them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use hashbrown::{HashMap, HashSet};

use super::PdbOptions;
use super::source_link::SourceLink;
use crate::Report;
use crate::container::pe::Image;
use crate::jobs::embeddable::Embeddable;
use crate::jobs::path_map::PathMap;
use crate::jobs::source_text::{self, has_checksum};
use crate::model::{File, Text};
use crate::pdb::{Reader, SourceStreams, Sources, embedded_key};
use crate::program::Needs;
use crate::support::files::{Mapping, has_extension};
use crate::support::parallel::on_one_thread;

const SECOND: Duration = Duration::from_secs(1);

/// Of GCC's languages. A hash can give a short secret away, so any other file must be one that could be embedded.
const SOURCE_EXTENSIONS: &str =
    "c h cc cp cpp cxx c++ hh hpp hxx h++ inl ipp tcc m mm s f for f90 f95 f03 f08 adb ads d";

/// When an image was linked, at the latest.
#[derive(Clone, Copy)]
pub struct LinkTime {
    latest: SystemTime,
    /// The second in which it was linked. Without that, `latest` is only the time of the file, which a copy renews.
    stamp: Option<SystemTime>,
}

impl LinkTime {
    pub fn of(path: &Path, image: &Image) -> Option<Self> {
        let modified = path.metadata().and_then(|file| file.modified()).ok()?;
        let stamp = image.time_stamp();
        let stamped = SystemTime::UNIX_EPOCH + Duration::from_secs(stamp.into());
        // A reproducible build has zero, a fixed date or a hash for its stamp.
        let is_fixed = std::env::var("SOURCE_DATE_EPOCH").is_ok_and(|epoch| epoch.parse() == Ok(stamp));
        let is_stamped = stamp != 0 && !is_fixed && stamped <= modified + SECOND;
        Some(Self {
            latest: if is_stamped { modified.min(stamped + SECOND) } else { modified },
            stamp: is_stamped.then_some(stamped),
        })
    }
}

/// Without a stamp, only the file's time tells a later run which sources are newer than the link. So an edit moves it
/// just enough for tools that copy changed files.
pub fn time_after_edit(path: &Path, image: &Image) -> Option<SystemTime> {
    let linked = LinkTime::of(path, image).filter(|linked| linked.stamp.is_none())?;
    Some(SystemTime::now().min(linked.latest + SECOND))
}

enum Content {
    /// It was not asked for, or the file is not there.
    Absent,
    Embedded(Vec<u8>),
    /// It lies where nothing may be embedded from.
    Withheld,
    /// It may not be what was compiled.
    Changed,
    /// Its path is relative, and nothing says that the file in the current folder is the one.
    Unplaced,
}

struct SourceFile {
    checksum: Option<[u8; 16]>,
    content: Content,
    /// Its real path.
    found: Option<PathBuf>,
}

pub struct SourceFiles<'a> {
    embeds: bool,
    link_time: Option<LinkTime>,
    path_map: PathMap<'a>,
    source_link: Option<&'a SourceLink>,
    embeddable: Lazy<'a, Embeddable>,
    /// Those of the PDB that an earlier run wrote for this build.
    earlier_files: Lazy<'a, Vec<File>>,
    /// By the path and the checksum that the input records.
    seen: Mutex<Seen>,
}

type Lazy<'a, T> = LazyLock<T, Box<dyn FnOnce() -> T + Send + 'a>>;
type Seen = BTreeMap<(Text, Option<[u8; 16]>), SourceFile>;

/// It runs inside a unit's job, which must not use the thread pool.
fn files_of(pdb: &Path) -> Option<Vec<File>> {
    on_one_thread(|| {
        let mut report = Report::default();
        let program = Reader::new(&Mapping::open(pdb).ok()?, 0, None, &mut report).ok()?.into_program();
        Some(program.units(Needs::BASIC, &mut report).flat_map(|unit| unit.into_owned().files).collect())
    })
}

impl<'a> SourceFiles<'a> {
    pub fn new(
        image: &'a Path,
        link_time: Option<LinkTime>,
        earlier_pdb: Option<&'a Path>,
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
            earlier_files: LazyLock::new(Box::new(move || earlier_pdb.and_then(files_of).unwrap_or_default())),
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

    fn is_older_than_image(&self, path: &Path, md5: [u8; 16]) -> bool {
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        let Some((modified, linked)) = modified.zip(self.link_time) else { return false };
        // Within the stamp's second only the file's time can tell, and an earlier run has renewed that.
        let was_refused = || {
            let earlier = &*self.earlier_files;
            !earlier.is_empty() && earlier.iter().all(|file| file.md5 != Some(md5))
        };
        modified <= linked.latest && !(linked.stamp.is_some_and(|stamp| modified >= stamp) && was_refused())
    }

    /// A relative or moved path may lead to another file of that name, so only the compiler's own path counts.
    fn checksum_on_disk(&self, file: &File) -> Option<([u8; 16], PathBuf)> {
        if file.md5.is_some() || !Path::new(&file.path).is_absolute() || self.link_time?.stamp.is_none() {
            return None;
        }
        let found = source_text::find_unmoved(&file.path)?;
        if !has_extension(&found, SOURCE_EXTENSIONS.split(' ')) && !self.embeddable.allows(&found) {
            return None;
        }
        let md5 = md5::compute(source_text::read(&found)?).0;
        self.is_older_than_image(&found, md5).then_some((md5, found))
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
        let is_compiled = match file.md5 {
            Some(md5) => has_checksum(&bytes, md5),
            None => self.is_older_than_image(found, md5::compute(&bytes).0),
        };
        if is_compiled { Content::Embedded(bytes.to_vec()) } else { Content::Changed }
    }

    fn examine(&self, file: &File) -> SourceFile {
        let (checksum, found) = self.checksum_on_disk(file).unzip();
        let checksum = file.md5.or(checksum);
        if !self.embeds {
            return SourceFile { checksum, content: Content::Absent, found };
        }
        let is_certain = file.md5.is_some() || Path::new(&file.path).is_absolute();
        let is_moved = self.path_map.moved(&file.path) != file.path;
        let unmoved = source_text::find_unmoved(&file.path);
        if !is_certain && !is_moved && file.text.is_none() && unmoved.is_some() {
            return SourceFile { checksum, content: Content::Unplaced, found: None };
        }
        let found = unmoved.filter(|_| is_certain).or_else(|| source_text::find(&file.path, &self.path_map));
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
        let mut texts = HashMap::new();
        let mut disputed_keys = HashSet::new();
        for ((recorded, _), file) in self.seen().iter_mut() {
            let path = self.path_map.moved(recorded);
            let text = if let Content::Embedded(text) = &file.content { Some(md5::compute(text)) } else { None };
            match texts.insert(embedded_key(&path), text) {
                // Units from two compilers may record one file with and without a checksum.
                Some(earlier) if earlier == text && text.is_some() => file.content = Content::Absent,
                Some(_) => drop(disputed_keys.insert(embedded_key(&path))),
                None => {}
            }
            match std::mem::replace(&mut file.content, Content::Absent) {
                Content::Absent => {}
                Content::Embedded(text) => embedded.push((path.to_string(), text)),
                Content::Withheld => report.withheld_sources.push(recorded.to_string()),
                Content::Changed => report.warn(format!("{recorded} is not embedded: it has changed since the build")),
                Content::Unplaced => {
                    report.warn(format!("{recorded} is not embedded: its path is relative; pass --path-map .=FOLDER"));
                }
            }
            paths.push(path);
        }
        let is_ambiguous = |path: &str| disputed_keys.contains(&embedded_key(path));
        for (path, _) in embedded.extract_if(.., |(path, _)| is_ambiguous(path)) {
            report.warn(format!("{path} is not embedded: another source file has the same name in the PDB"));
        }
        report.embedded_sources.extend(embedded.iter().map(|(path, _)| path.clone()));
        paths.dedup();
        if self.source_link.is_some_and(|link| paths.iter().all(|path| link.url_of(path).is_none())) {
            report
                .warn("no source file matches the Source Link file, whose paths are those after --path-map".to_owned());
        }
        SourceStreams {
            embedded,
            source_link: self.source_link.map(SourceLink::to_json),
            source_server: self.source_link.and_then(|link| link.to_source_server(&paths)),
        }
    }
}
