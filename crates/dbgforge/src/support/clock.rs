//! When a job's phases end.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub wall: Instant,
    /// That of all the process's threads so far.
    pub processor: Duration,
}

impl Moment {
    pub fn now() -> Self {
        Self {
            wall: Instant::now(),
            processor: ProcessTime::try_now().map(|time| time.as_duration()).unwrap_or_default(),
        }
    }
}
