//! Owns a job's threads, the order of its results, its progress and the staging of its output.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::paging::Paging;
use super::phases::{Phase, Phases};
use super::{Encoder, Writer};
use crate::model::Unit;
use crate::program::{Needs, Program};
use crate::support::files::Mapping;
use crate::support::parallel;
use crate::support::staging::Staged;
use crate::{Error, Report};

/// A listener to a job's progress.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(f64) + Send + Sync>);

impl Progress {
    /// `listener` is called from any thread with the share of the work that is done, from 0 to 1.
    pub fn new(listener: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub(crate) fn report(&self, share: f64) {
        self.0(share);
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

/// By default it uses the current thread pool. Its clones drive the same job.
#[derive(Clone)]
pub struct Driver {
    is_parallel: bool,
    progress: Option<Progress>,
    /// The shares of the whole job at which this driver's work starts and ends.
    stretch: Range<f64>,
    paging: Arc<Paging>,
    phases: Option<Arc<Phases>>,
}

/// Work that goes over the whole input once.
pub struct Pass<'a> {
    driver: &'a Driver,
    stretch: Range<f64>,
    size: u64,
    done: AtomicU64,
}

fn between(stretch: &Range<f64>, share: f64) -> f64 {
    stretch.start + share * (stretch.end - stretch.start)
}

impl Pass<'_> {
    /// Any thread may say that some more steps are done.
    pub fn advance(&self, steps: u64) {
        let before = self.done.fetch_add(steps, Ordering::Relaxed);
        let [from, to] = [before, before + steps].map(|done| done as f64 / self.size.max(1) as f64);
        if let Some(progress) = &self.driver.progress {
            progress.report(between(&self.driver.stretch, between(&self.stretch, to)));
        }
        self.driver.paging.pass_over(from..to);
    }
}

impl Default for Driver {
    fn default() -> Self {
        Self { is_parallel: true, progress: None, stretch: 0.0..1.0, paging: Arc::default(), phases: None }
    }
}

impl Driver {
    /// For a compiler's process, where the threads of a pool would stay, and be lost in its forks.
    pub fn on_this_thread() -> Self {
        Self { is_parallel: false, ..Self::default() }
    }

    /// One that times the job's phases from now on.
    pub fn timed(progress: Option<Progress>) -> Self {
        Self { progress, phases: Some(Arc::new(Phases::start())), ..Self::default() }
    }

    /// The driver for the work between two shares of the job.
    pub fn for_stretch(&self, stretch: Range<f64>) -> Self {
        Self { stretch, ..self.clone() }
    }

    /// The driver for work that counts neither as progress nor as phases of its own.
    pub fn unobserved(&self) -> Self {
        Self { progress: None, phases: None, ..self.clone() }
    }

    /// Keeps a large input from staying in the process's memory whole.
    pub fn page_out(&self, input: &Mapping) {
        self.paging.add(input);
        self.release_free_memory();
    }

    /// The end of each phase does this too.
    pub fn release_free_memory(&self) {
        self.paging.release_free_memory();
    }

    pub fn close_inputs(&self) {
        self.paging.clear();
    }

    /// Starts a pass over the input, in `size` steps, between two shares of this driver's work.
    pub fn pass(&self, stretch: Range<f64>, size: u64) -> Pass<'_> {
        self.paging.release();
        Pass { driver: self, stretch, size, done: AtomicU64::new(0) }
    }

    pub fn end_phase(&self, name: &'static str) {
        self.release_free_memory();
        if let Some(phases) = &self.phases {
            phases.end(name);
        }
    }

    pub fn phases(&self) -> Vec<Phase> {
        self.phases.as_deref().map(Phases::ended).unwrap_or_default()
    }

    pub fn write<'p, W: Writer<'p>>(
        &self,
        program: &'p Program,
        mut writer: W,
        report: &mut Report,
    ) -> Result<W::Output, W::Error> {
        let encoder = writer.start(program, report)?;
        self.end_phase("write types");
        let count = program.unit_count();
        let length = encoder.units_per_part();
        let encode = |part: usize, report: &mut Report| {
            encoder.encode(program, part * length..count.min((part + 1) * length), report)
        };
        self.in_order(
            count.div_ceil(length),
            encode,
            W::Encoder::size_of,
            |part, report| writer.add(part, report),
            report,
        )?;
        self.end_phase("convert units");
        let output = writer.finish(encoder, report)?;
        self.end_phase("write tables");
        Ok(output)
    }

    /// The same into a file, which takes its name when the caller commits it. `writer_for` gets the file.
    pub fn stage<'p, W: Writer<'p, Error = io::Error>>(
        &self,
        program: &'p Program,
        path: &Path,
        writer_for: impl FnOnce(File) -> io::Result<W>,
        report: &mut Report,
    ) -> Result<(Staged, W::Output), Error> {
        let staged = Staged::new(path)?;
        let output = staged.write(|file| self.write(program, writer_for(file.try_clone()?)?, report))?;
        Ok((staged, output))
    }

    /// For a job that writes no format: `each` sees the sound units on any thread, and `add` its results in order.
    pub fn map_units<'p, T: Send, E: Send>(
        &self,
        program: &'p Program,
        needs: Needs,
        each: impl Fn(Cow<'p, Unit>, &mut Report) -> T + Sync,
        mut add: impl FnMut(T) -> Result<(), E> + Send,
        report: &mut Report,
    ) -> Result<(), E> {
        let read = |number, report: &mut Report| Some(each(program.source.unit(number, needs, report)?, report));
        self.in_order(program.unit_count(), read, |_| 0, |result, _| result.map_or(Ok(()), &mut add), report)
    }

    fn in_order<T: Send, E: Send>(
        &self,
        count: usize,
        produce: impl Fn(usize, &mut Report) -> T + Sync,
        size_of: impl Fn(&T) -> usize + Sync,
        mut consume: impl FnMut(T, &mut Report) -> Result<(), E> + Send,
        report: &mut Report,
    ) -> Result<(), E> {
        let pass = self.pass(0.0..1.0, count as u64);
        let blank = report.branch();
        let produce = |number| {
            let mut report = blank.clone();
            let part = produce(number, &mut report);
            pass.advance(1);
            (part, report)
        };
        let consume = |(part, of_part)| {
            report.absorb(of_part);
            consume(part, report)
        };
        if self.is_parallel {
            parallel::in_order(count, produce, |(part, _)| size_of(part), consume)
        } else {
            (0..count).map(produce).try_for_each(consume)
        }
    }
}
