//! What the writers do on several threads. Without the feature `jobs` there is no pool, and they do it in turn.

#[cfg(not(feature = "jobs"))]
pub use self::in_turn::*;
#[cfg(feature = "jobs")]
pub use self::on_the_pool::*;

#[cfg(feature = "jobs")]
mod on_the_pool {
    use std::cell::Cell;

    use rayon::prelude::*;

    use crate::support::pipeline;

    thread_local! {
        static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    }

    pub fn join<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
        if IS_ALONE.get() { (first(), second()) } else { rayon::join(first, second) }
    }

    pub fn in_order<T: Send, E: Send>(
        count: usize,
        produce: impl Fn(usize) -> T + Sync,
        size_of: impl Fn(&T) -> usize + Sync,
        consume: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        if IS_ALONE.get() {
            return (0..count).map(produce).try_for_each(consume);
        }
        pipeline::in_order(count, produce, size_of, consume)
    }

    /// At most `chunk` items do not start the pool's threads, which are not wanted in a compiler's process.
    pub fn map<T: Sync, R: Send, C>(items: &[T], chunk: usize, each: impl Fn((usize, &T)) -> R + Sync + Send) -> C
    where
        C: FromIterator<R> + FromParallelIterator<R>,
    {
        match items.len() > chunk && !IS_ALONE.get() {
            true => items.par_iter().enumerate().with_min_len(chunk).map(each).collect(),
            false => items.iter().enumerate().map(each).collect(),
        }
    }

    pub fn sort<T: Ord + Send>(items: &mut [T]) {
        sort_by(items, T::cmp);
    }

    pub fn sort_by<T: Send>(items: &mut [T], order: impl Fn(&T, &T) -> std::cmp::Ordering + Sync) {
        if IS_ALONE.get() { items.sort_unstable_by(order) } else { items.par_sort_unstable_by(order) }
    }

    /// It does not wait for the others, which may be busy for long.
    pub fn on_each_thread(job: fn()) {
        rayon::spawn_broadcast(move |_| job());
        job();
    }

    /// Runs `job` without starting the global pool, whose threads would stay in a compiler's process, and be lost in its forks.
    pub fn on_one_thread<T>(job: impl FnOnce() -> T) -> T {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                IS_ALONE.set(self.0);
            }
        }
        let _restore = Restore(IS_ALONE.replace(true));
        job()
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

    pub fn sort_by<T>(items: &mut [T], order: impl Fn(&T, &T) -> std::cmp::Ordering) {
        items.sort_unstable_by(order);
    }

    pub fn on_each_thread(job: fn()) {
        job();
    }

    pub fn on_one_thread<T>(job: impl FnOnce() -> T) -> T {
        job()
    }
}
