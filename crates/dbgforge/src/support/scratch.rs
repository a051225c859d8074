//! Working memory that threads borrow in turn, so that it is allocated once and stays in the cache.

use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub struct ScratchPool<T>(Mutex<Vec<T>>);

impl<T: Default> ScratchPool<T> {
    /// The value is as the last `job` left it.
    pub fn with<R>(&self, job: impl FnOnce(&mut T) -> R) -> R {
        let spare = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scratch = spare().pop().unwrap_or_default();
        let result = job(&mut scratch);
        spare().push(scratch);
        result
    }
}
