//! Gives the pages of large inputs back to the system as a job passes over them.

use std::sync::{Mutex, PoisonError};

use crate::support::files::Mapping;

/// A smaller input is not worth reading twice.
const LARGE: usize = 64 << 20;
/// Pages are given back each time that about so many bytes have been passed.
const STEP: f64 = (8 << 20) as f64;

#[derive(Default)]
pub struct Paging(Mutex<Vec<Input>>);

struct Input {
    mapping: Mapping,
    /// The share of the current pass at which its pages were last given back.
    released_at: f64,
}

impl Paging {
    pub fn add(&self, mapping: &Mapping) {
        if mapping.as_ref().len() > LARGE {
            let input = Input { mapping: mapping.clone(), released_at: 0.0 };
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(input);
        }
    }

    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// The share falls when a new pass starts.
    pub fn advance_to(&self, share: f64) {
        // Another thread is at it.
        let Ok(mut inputs) = self.0.try_lock() else { return };
        for input in inputs.iter_mut() {
            if (share - input.released_at).abs() * input.mapping.as_ref().len() as f64 >= STEP {
                input.released_at = share;
                input.mapping.release();
            }
        }
    }
}
