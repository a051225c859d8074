//! How long the phases of a job take.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Phase {
    pub name: &'static str,
    pub wall: Duration,
    /// That of all the process's threads.
    pub processor: Duration,
}

pub struct Phases {
    start: Instant,
    processor_at_start: Duration,
    ended: Mutex<Vec<Phase>>,
}

#[cfg(feature = "jobs")]
fn processor_time() -> Duration {
    cpu_time::ProcessTime::try_now().map(|time| time.as_duration()).unwrap_or_default()
}

#[cfg(not(feature = "jobs"))]
fn processor_time() -> Duration {
    Duration::ZERO
}

impl Phases {
    pub fn start() -> Self {
        Self { start: Instant::now(), processor_at_start: processor_time(), ended: Mutex::default() }
    }

    pub fn end(&self, name: &'static str) {
        let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        let wall = self.start.elapsed().saturating_sub(ended.iter().map(|phase| phase.wall).sum());
        let earlier = self.processor_at_start + ended.iter().map(|phase| phase.processor).sum::<Duration>();
        ended.push(Phase { name, wall, processor: processor_time().saturating_sub(earlier) });
    }

    pub fn ended(&self) -> Vec<Phase> {
        self.ended.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
