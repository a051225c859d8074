//! What the writers do on several threads. Without the feature `jobs` there is no pool, and they do it in turn.

#[cfg(not(feature = "jobs"))]
pub use self::in_turn::*;
#[cfg(feature = "jobs")]
pub use self::on_the_pool::*;

#[cfg(feature = "jobs")]
mod on_the_pool {
    pub use rayon::join;
    use rayon::prelude::*;

    pub use crate::support::pipeline::in_order;

    /// At most `chunk` items do not start the pool's threads, which are not wanted in a compiler's process.
    pub fn map<T: Sync, R: Send, C>(items: &[T], chunk: usize, each: impl Fn((usize, &T)) -> R + Sync + Send) -> C
    where
        C: FromIterator<R> + FromParallelIterator<R>,
    {
        match items.len() > chunk {
            true => items.par_iter().enumerate().with_min_len(chunk).map(each).collect(),
            false => items.iter().enumerate().map(each).collect(),
        }
    }

    pub fn sort<T: Ord + Send>(items: &mut [T]) {
        items.par_sort_unstable();
    }

    /// It does not wait for the others, which may be busy for long.
    pub fn on_each_thread(job: fn()) {
        rayon::spawn_broadcast(move |_| job());
        job();
    }

    /// Runs `job` without starting the global pool, whose threads would stay in a compiler's process, and be lost in its forks.
    pub fn on_one_thread<T: Send>(job: impl FnOnce() -> T + Send) -> T {
        match rayon::ThreadPoolBuilder::new().num_threads(1).build() {
            Ok(pool) => pool.install(job),
            Err(_) => job(),
        }
    }
}

#[cfg(not(feature = "jobs"))]
mod in_turn {
    pub fn join<A, B>(first: impl FnOnce() -> A, second: impl FnOnce() -> B) -> (A, B) {
        (first(), second())
    }

    pub fn in_order<T, E>(
        count: usize,
        produce: impl Fn(usize) -> T,
        _size_of: impl Fn(&T) -> usize,
        consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        (0..count).map(produce).try_for_each(consume)
    }

    pub fn map<T, R, C: FromIterator<R>>(items: &[T], _chunk: usize, each: impl Fn((usize, &T)) -> R) -> C {
        items.iter().enumerate().map(each).collect()
    }

    pub fn sort<T: Ord>(items: &mut [T]) {
        items.sort_unstable();
    }

    pub fn on_each_thread(job: fn()) {
        job();
    }

    pub fn on_one_thread<T>(job: impl FnOnce() -> T) -> T {
        job()
    }
}
