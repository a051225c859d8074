//! Converts many images at once: those that the user names, and those below folders.

mod order;
mod plan;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use self::plan::{Action, Task};
use super::store::Store;
use super::{PdbOptions, PdbOutcome, pool_of, write_pdb_on};
use crate::model::path::file_name;
use crate::support::files;
use crate::support::staging::commit_all;
use crate::{Error, ErrorKind, Progress, Report, Result};

/// Why an image below a folder was left as it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Skip {
    NoDwarf,
    Signed,
    OwnPdb,
    OtherProcessor,
    OutsideLink,
}

pub enum Outcome {
    Converted(Box<PdbOutcome>),
    Skipped {
        reason: Skip,
        /// The one that matches the image, if it was found.
        pdb: Option<PathBuf>,
        report: Box<Report>,
    },
    Failed(Error),
}

/// An image of this size keeps all threads busy, and has the memory to itself.
const LARGE_IMAGE: u64 = 64 << 20;

/// The outcomes are in the order of `inputs`, and by name below a folder.
pub fn write_pdbs(inputs: &[PathBuf], options: &PdbOptions, is_serial: bool) -> Result<Vec<(PathBuf, Outcome)>> {
    let (tasks, errors) = plan::plan(inputs, options);
    let pool = options.threads.map(|threads| pool_of(threads, &inputs[0])).transpose()?;
    let threads = pool.as_ref().map_or_else(rayon::current_num_threads, rayon::ThreadPool::current_num_threads);
    // A job also waits for the disk, and has parts that only one thread can do.
    let at_once = if is_serial || threads == 1 { 1 } else { 2 * threads };
    let meter =
        Meter { progress: options.progress.clone(), total: tasks.iter().map(|task| task.size).sum(), done: 0.into() };
    let meter = Arc::new(meter);
    let run = |&index: &usize| (index, run(&tasks[index], pool.as_ref(), &meter));
    let mut outcomes = Vec::new();
    for stage in order::stages(&tasks) {
        let (large, small): (Vec<_>, Vec<_>) = stage.into_iter().partition(|&index| tasks[index].size > LARGE_IMAGE);
        outcomes.extend(large.iter().map(run));
        outcomes.extend(map_on_threads(&small, at_once, run));
    }
    outcomes.sort_by_key(|(index, _)| *index);
    let outcomes = outcomes.into_iter().map(|(index, outcome)| (tasks[index].image.clone(), outcome));
    Ok(outcomes.chain(errors.into_iter().map(|error| (error.path().to_owned(), Outcome::Failed(error)))).collect())
}

/// The pool's own threads will not do: one that waits in a job would start another, without a bound on memory.
fn map_on_threads<T: Sync, R: Send>(items: &[T], threads: usize, each: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || Vec::from_iter(std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)).map(&each)));
    std::thread::scope(|scope| {
        // If a thread does not start, the others do its share.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads.min(items.len())).filter_map(start).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

/// Adds up the progress of all jobs, each weighed by the size of its image.
struct Meter {
    progress: Option<Progress>,
    total: u64,
    done: AtomicU64,
}

impl Meter {
    fn listener_for(self: &Arc<Self>, size: u64) -> Option<Progress> {
        let whole = self.progress.clone()?;
        let meter = Arc::clone(self);
        let own = AtomicU64::new(0);
        Some(Progress::new(move |share| {
            let now = (share * size as f64) as u64;
            let gain = now.saturating_sub(own.fetch_max(now, Ordering::Relaxed));
            let done = meter.done.fetch_add(gain, Ordering::Relaxed) + gain;
            whole.report(done as f64 / meter.total.max(1) as f64);
        }))
    }
}

fn run(task: &Task, pool: Option<&rayon::ThreadPool>, meter: &Arc<Meter>) -> Outcome {
    let progress = meter.listener_for(task.size);
    let outcome = match &task.action {
        Action::Convert => convert(task, pool, progress.clone()),
        Action::Skip(reason) => skip(task, *reason),
        Action::Refuse { cause, advice } => Err(Error::new(ErrorKind::Refused, &task.image, cause).advise(*advice)),
    };
    progress.inspect(|progress| progress.report(1.0));
    outcome.unwrap_or_else(Outcome::Failed)
}

fn convert(task: &Task, pool: Option<&rayon::ThreadPool>, progress: Option<Progress>) -> Result<Outcome> {
    let options = PdbOptions { progress, ..task.options.clone() };
    if let Some(folder) = &task.debug_folder {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
    }
    match write_pdb_on(pool, &task.image, &options) {
        Ok(outcome) => Ok(Outcome::Converted(Box::new(outcome))),
        Err(error) if task.is_named => Err(error),
        Err(error) if error.kind() == ErrorKind::NoDebugInformation => skip(task, Skip::NoDwarf),
        // The linker's PDB knows more than the DWARF, which is then only that of MinGW's runtime.
        Err(error) if error.kind() == ErrorKind::Refused && task.pdb.as_deref() == Some(error.path()) => {
            skip(task, Skip::OwnPdb)
        }
        Err(error) => Err(error),
    }
}

fn skip(task: &Task, reason: Skip) -> Result<Outcome> {
    let mut report = Report::default();
    if let Some(store) = &task.options.store
        && !matches!(reason, Skip::OtherProcessor | Skip::OutsideLink)
    {
        store_untouched(task, store, &mut report)?;
    }
    Ok(Outcome::Skipped { reason, pdb: task.pdb.clone(), report: Box::new(report) })
}

fn store_untouched(task: &Task, folder: &Path, report: &mut Report) -> Result<()> {
    let store = Store(folder);
    let mut outputs = Vec::new();
    if let Some((pdb, record)) = task.pdb.as_ref().zip(task.record.as_ref()) {
        let name = if record.name.is_empty() { files::bare_name(pdb) } else { file_name(&record.name).to_owned() };
        outputs.extend(store.add_pdb(&name, &record.identity.key(), pdb, task.options.replace_pdb, report)?);
    }
    outputs.extend(store.add_image(&task.image, &task.image, report)?);
    commit_all(outputs, &[&task.image])
}
