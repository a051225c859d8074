//! `dbgforge pdb`: a PDB from an image's DWARF, and the record in the image that names it.

mod attachments;
#[cfg(feature = "basic-cli")]
pub mod batch;
mod convert;
mod debug_source;
mod existing;
mod libraries;
mod options;
mod outputs;
#[cfg(test)]
mod round_trip;
mod source_link;
mod sources;
mod store;
mod symbols;
mod verify;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use self::attachments::Attachments;
use self::convert::{Conversion, Converted};
use self::debug_source::DebugSource;
pub use self::options::{PdbOptions, PdbOutcome};
use self::store::Store;
use super::input::parse_image;
use crate::container::coff::require_known_abi;
use crate::container::pe::{Edit, Edited, Image, PdbIdentity, PdbRecord};
use crate::container::{DebugLink, Spliced};
use crate::convert::Driver;
use crate::model::path::file_name;
use crate::support::files::{self, FileVersion, Mapping, bare_name, real_path};
use crate::support::staging::{Staged, commit_all};
use crate::{Error, ErrorKind, Report, Result};

/// Writes the PDB of an EXE or DLL that has DWARF.
///
/// Every output is complete before the first takes its name, and the image comes last: a failure
/// leaves no stripped image without its PDB. If the image is replaced meanwhile, the job starts anew.
pub fn write_pdb(image: impl AsRef<Path>, options: &PdbOptions) -> Result<PdbOutcome> {
    let path = image.as_ref();
    let pool = options.threads.map(|threads| pool_of(threads, path)).transpose()?;
    write_pdb_on(pool.as_ref(), path, options)
}

fn write_pdb_on(pool: Option<&rayon::ThreadPool>, path: &Path, options: &PdbOptions) -> Result<PdbOutcome> {
    const ATTEMPTS: usize = 3;
    for _ in 0..ATTEMPTS {
        let version = FileVersion::of(path);
        let driver = Driver::timed(options.progress.clone());
        // Windows cannot replace a file that is mapped, so the inputs are closed before the commit.
        let Finished { outputs, inputs, mut outcome } = match pool {
            None => stage(path, options, &driver),
            Some(pool) => pool.install(|| stage(path, options, &driver)),
        }?;
        driver.close_inputs();
        let _turn = files::lock(path);
        if FileVersion::of(path) == version {
            commit_all(outputs, &inputs)?;
            driver.end_phase("finish");
            outcome.phases = driver.phases();
            return Ok(outcome);
        }
    }
    Err(Error::new(ErrorKind::Io, path, "keeps changing while it is converted").advise("Wait for the link to end."))
}

fn pool_of(threads: NonZeroUsize, path: &Path) -> Result<rayon::ThreadPool> {
    /// More only wait for each other.
    const THREADS_PER_CORE: usize = 8;
    let threads = threads.get().min(THREADS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from));
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| {
        Error::new(ErrorKind::Io, path, format_args!("cannot be converted, as {threads} threads do not start: {error}"))
    })
}

struct Job<'a> {
    path: &'a Path,
    mapping: &'a Mapping,
    image: &'a Image<'a>,
    options: &'a PdbOptions,
    driver: &'a Driver,
    record: PdbRecord,
}

/// A job whose outputs only lack their names.
struct Finished {
    outputs: Vec<Staged>,
    inputs: Vec<PathBuf>,
    outcome: PdbOutcome,
}

fn stage(path: &Path, options: &PdbOptions, driver: &Driver) -> Result<Finished> {
    let mapping = Mapping::open(path)?;
    let bytes = mapping.bytes();
    let image = parse_image(path, &bytes)?;
    require_known_abi(image.architecture).map_err(|fault| fault.in_file(path))?;
    let pdb_path = options.pdb_path(path);
    let source = DebugSource::find(path, &image, &pdb_path, options)?;
    outputs::check(path, &pdb_path, source.path(), options)?;
    let attachments = Attachments::read(options)?;
    let job = Job {
        path,
        mapping: &mapping,
        image: &image,
        options,
        driver,
        record: record_for(&image, &mapping, &pdb_path, options),
    };

    let (debug_out, link) = job.stage_debug_file(&source)?.unzip();
    let edited = job.edit(link)?;
    let sections = edited.as_ref().map_or_else(
        || image.coff.sections.iter().map(|section| section.header.clone()).collect(),
        |edited| edited.sections.clone(),
    );
    let image_path = &options.image_path(path);
    let edited = edited.filter(|edited| !edited.is_unchanged() || options.image_out.is_some());
    existing::check_replaceable(&pdb_path, [path, image_path], job.record.identity)?;
    let filler = edited.as_ref().map_or(0, |edited| edited.filler);
    let was_current = matches!(source, DebugSource::Converted);
    if !was_current {
        // A PDB that cannot be written shows before the work is done.
        Staged::new(&pdb_path)?;
    }

    let conversion = Conversion { job: &job, source: &source, sections: &sections, attachments: &attachments };
    let (new_image, converted) = rayon::join(
        || edited.map(|edited| job.stage_image(edited, image_path)).transpose(),
        || if was_current { Ok(Converted::default()) } else { conversion.run(&pdb_path) },
    );
    let Converted { pdb, mut report, mut faults, mut inputs } = converted?;
    let new_image = new_image?;
    let pdb_source = pdb.as_ref().map_or(pdb_path.as_path(), Staged::temporary_path);
    let image_source = new_image.as_ref().map_or(path, Staged::temporary_path);
    job.check_unread_dwarf_is_kept(&source, &report)?;
    if !was_current && !options.replace_pdb {
        existing::check_nothing_is_lost(&pdb_path, pdb_source, path, job.record.identity)?;
        if new_image.is_some()
            && let Some(warning) = existing::displaced_pdb(path, &image, &pdb_path, pdb_source, &options.neighbours())?
        {
            report.warn(warning);
        }
    }
    if was_current && (options.verify || options.strict || options.store.is_some()) {
        verify::kept(&pdb_path)?;
    }
    if options.verify {
        faults.extend(verify::pairing(image_source, image_path, pdb_source)?);
        super::verify::conclude(path, "a PDB", faults)?;
    }
    let has_attachments = !options.natvis.is_empty() || options.source_link.is_some() || options.embed_sources;
    if was_current && (has_attachments || !options.path_map.is_empty()) {
        report.warn(
            "its DWARF is gone, so its PDB stays as it is: no path map, natvis, source or Source Link is added"
                .to_owned(),
        );
    }
    if let Some(file) = options.debug_out.as_ref().filter(|file| was_current && !file.exists()) {
        report.warn(format!("its DWARF is gone, so {} was not written", file.display()));
    }

    if filler > 0 {
        report.warn(format!(
            "the data that is appended to it must not move, so {filler} zero bytes replace what was stripped; \
             for a smaller file, strip before appending"
        ));
    }

    let attached = options.natvis.iter().chain(&options.source_link).chain(&options.types_from).map(PathBuf::as_path);
    inputs.extend([path].into_iter().chain(source.path()).chain(attached).map(Path::to_owned));

    let key = job.record.identity.key();
    let mut stored = Vec::new();
    if let Some(store) = options.store.as_deref().map(Store) {
        stored.extend(store.add_pdb(
            file_name(&job.record.name),
            &key,
            pdb_source,
            options.replace_pdb,
            &mut report,
        )?);
        if let Some((file, staged)) = options.debug_out.as_deref().zip(debug_out.as_ref()) {
            stored.extend(store.add_debug_file(&bare_name(file), &key, staged.temporary_path())?);
        }
        stored.extend(store.add_image(image_path, image_source, &mut report)?);
    }
    let load_advice = options.keep_image.then(|| load_advice(path, &image, &pdb_path)).flatten();
    let image = new_image.as_ref().map(|_| image_path.to_owned());
    let outputs = debug_out.into_iter().chain(pdb).chain(stored).chain(new_image).collect();
    let outcome = PdbOutcome { pdb: pdb_path, image, key, was_current, load_advice, report, phases: Vec::new() };
    Ok(Finished { outputs, inputs, outcome })
}

fn record_for(image: &Image, mapping: &Mapping, pdb_path: &Path, options: &PdbOptions) -> PdbRecord {
    let existing = image.pdb_record();
    let identity = existing.as_ref().map_or_else(|| PdbIdentity::of_contents(mapping), |record| record.identity);
    let kept_name = existing.map(|record| record.name).filter(|name| options.keep_image && !name.is_empty());
    PdbRecord { identity, name: kept_name.or_else(|| options.pdb_name.clone()).unwrap_or_else(|| bare_name(pdb_path)) }
}

fn load_advice(path: &Path, image: &Image, pdb_path: &Path) -> Option<String> {
    let pdb = bare_name(pdb_path);
    let module = bare_name(path);
    match image.pdb_record().map(|record| record.name) {
        Some(name) if file_name(&name).eq_ignore_ascii_case(&pdb) => None,
        Some(name) if !name.is_empty() => {
            Some(format!("{module} asks for {}: give the PDB that name.", file_name(&name)))
        }
        // WinDbg seeks no PDB for an empty name, and takes no other while it can read the image's header.
        Some(_) => Some(format!(
            "{module} has a build id and no PDB name, so only a minidump or the image opened with -z can use the PDB. \
             In WinDbg, with BASE as lm shows it, run: .reload /f /i {pdb}=BASE,{:#x}",
            image.size_in_memory()
        )),
        None => Some(format!(
            "{module} names no PDB. In WinDbg, put the PDB on the symbol path as {} and run: .reload /f /i {module}",
            bare_name(&path.with_extension("pdb"))
        )),
    }
}

impl<'a> Job<'a> {
    fn cannot_edit(&self, cause: String) -> Error {
        Error::new(ErrorKind::Unsupported, self.path, format_args!("cannot be edited: {cause}"))
            .advise("Pass --keep-image to write only the PDB.")
    }

    /// What was not read is in no PDB, so a strip may remove it only if another file has it.
    fn check_unread_dwarf_is_kept(&self, source: &DebugSource, report: &Report) -> Result<()> {
        let options = self.options;
        // With a debug file, `debug_out` saves that file and not the image's own DWARF.
        let is_saved = options.debug_out.is_some() && source.path().is_none();
        let removes_only_copy = options.strip
            && self.image.has_dwarf()
            && !is_saved
            && real_path(&options.image_path(self.path)) == real_path(self.path);
        let unread = report.unread_input();
        if !removes_only_copy || options.discard_unread || unread.is_empty() {
            return Ok(());
        }
        if let Some(file) = source.path() {
            let cause =
                format!("has DWARF that cannot be read, and stripping would remove that of {}", self.path.display());
            let error = Error::new(ErrorKind::Refused, file, cause).with_details(unread);
            return Err(error.advise("Nothing was written. Leave out --debug-file, or pass --discard-unread."));
        }
        let cause = "has DWARF that cannot be read, and stripping would remove its only copy";
        Err(Error::new(ErrorKind::Refused, self.path, cause).with_details(unread).advise(
            "Nothing was written. Save the DWARF with --debug-out, write the stripped image elsewhere with \
             --image-out, or pass --discard-unread.",
        ))
    }

    fn edit(&self, link: Option<DebugLink>) -> Result<Option<Edited<'a>>> {
        let is_named = self.image.pdb_record().as_ref() == Some(&self.record);
        if self.options.keep_image || (is_named && !self.options.strip && self.options.image_out.is_none()) {
            return Ok(None);
        }
        let edited = Edit { record: &self.record, strip: self.options.strip, link }.apply(self.image);
        if self.image.is_signed() && !edited.as_ref().is_ok_and(Edited::is_unchanged) {
            let error = Error::new(ErrorKind::Refused, self.path, "is signed, and an edit would break the signature");
            return Err(error.advise("Convert it before signing, or pass --keep-image to write only the PDB."));
        }
        edited.map(Some).map_err(|cause| self.cannot_edit(cause))
    }

    fn stage_image(&self, edited: Edited, path: &Path) -> Result<Staged> {
        let permissions = std::fs::metadata(self.path).map_err(|error| Error::reading(self.path, error))?.permissions();
        let file = edited.into_file(self.mapping).map_err(|cause| self.cannot_edit(cause))?;
        let staged = Staged::new(path)?.succeeding(self.path);
        staged
            .write(|out| self.mapping.write_with(file.pieces(), out).and_then(|()| out.set_permissions(permissions)))?;
        if real_path(path) == real_path(self.path)
            && let Some(time) = sources::time_after_edit(self.path, self.image)
        {
            staged.write(|out| out.set_modified(time))?;
        }
        Ok(staged)
    }

    /// The debug file is the image before stripping, so that it has the same build id.
    fn stage_debug_file(&self, source: &DebugSource) -> Result<Option<(Staged, DebugLink)>> {
        let Some(path) = &self.options.debug_out else { return Ok(None) };
        let file = match source {
            DebugSource::Converted => return Ok(None),
            DebugSource::File { mapping, .. } => Spliced::new(mapping.as_ref()),
            DebugSource::Own | DebugSource::SymbolsOnly => {
                let named = Edit { record: &self.record, strip: false, link: None }.apply(self.image);
                named.and_then(|named| named.into_file(self.mapping)).map_err(|cause| self.cannot_edit(cause))?
            }
        };
        let mut staged = Staged::new(path)?;
        staged.write(|out| self.mapping.write_with(file.pieces(), out))?;
        if let Some(original) = source.path() {
            staged = staged.succeeding(original);
        }
        Ok(Some((staged, DebugLink { name: bare_name(path), crc: file.crc32() })))
    }
}
