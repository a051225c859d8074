//! Gives the pages of large inputs back to the system as a job passes over them, and its free memory too.

use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

use crate::support::files::Mapping;
use crate::support::parallel;

/// Pages are given back each time that about so many bytes have been passed.
const STEP: f64 = (4 << 20) as f64;
/// The same for free memory, which costs more to take back.
const FREE_MEMORY_STEP: f64 = (24 << 20) as f64;

/// Has the allocator return the calling thread's free memory. Only the program knows its allocator.
pub static RELEASE_FREE_MEMORY: OnceLock<fn()> = OnceLock::new();

#[derive(Default)]
pub struct Paging(RwLock<Vec<Mapping>>);

impl Paging {
    pub fn add(&self, input: &Mapping) {
        if input.is_large() {
            self.0.write().unwrap_or_else(PoisonError::into_inner).push(input.clone());
        }
    }

    fn has_large_input(&self) -> bool {
        !self.0.read().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub fn clear(&self) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub fn release(&self) {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().for_each(Mapping::release);
    }

    /// The next phase needs blocks of other sizes. For a small input, that wastes too little to matter.
    pub fn release_free_memory(&self) {
        if self.has_large_input()
            && let Some(&release) = RELEASE_FREE_MEMORY.get()
        {
            parallel::on_each_thread(release);
        }
    }

    /// `shares` are those of a pass over each input.
    pub fn pass_over(&self, shares: Range<f64>) {
        for input in self.0.read().unwrap_or_else(PoisonError::into_inner).iter() {
            let steps_at = |share: f64, step: f64| (share * input.as_ref().len() as f64 / step) as u64;
            let passes = |step| steps_at(shares.start, step) != steps_at(shares.end, step);
            if passes(STEP) {
                input.release();
            }
            if passes(FREE_MEMORY_STEP)
                && let Some(release) = RELEASE_FREE_MEMORY.get()
            {
                release();
            }
        }
    }
}
