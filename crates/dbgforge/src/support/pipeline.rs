//! Parallel work whose results are consumed in order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// So many results, or bytes of them, may wait for each thread. That bounds memory, and hides one slow item.
const RESULTS_PER_THREAD: usize = 64;
const BYTES_PER_THREAD: usize = 4 << 20;

struct State<T, C, E> {
    started: usize,
    consumed: usize,
    ready: BTreeMap<usize, T>,
    ready_bytes: usize,
    /// Taken by the thread that is consuming.
    consumer: Option<C>,
    error: Option<E>,
    stopped: bool,
}

struct Shared<T, C, E> {
    state: Mutex<State<T, C, E>>,
    moved: Condvar,
}

impl<T, C, E> Shared<T, C, E> {
    fn lock(&self) -> MutexGuard<'_, State<T, C, E>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A worker that panics must not leave the others waiting for its item.
struct StopOnExit<'a, T, C, E>(&'a Shared<T, C, E>);

impl<T, C, E> Drop for StopOnExit<'_, T, C, E> {
    fn drop(&mut self) {
        self.0.lock().stopped = true;
        self.0.moved.notify_all();
    }
}

/// Runs `produce` on `0..count` in parallel and gives the results to `consume` in order.
/// `produce` and `consume` must not use the thread pool themselves.
pub fn in_order<T: Send, E: Send, C: FnMut(T) -> Result<(), E> + Send>(
    count: usize,
    produce: impl Fn(usize) -> T + Sync,
    size_of: impl Fn(&T) -> usize + Sync,
    consume: C,
) -> Result<(), E> {
    let threads = rayon::current_num_threads();
    let state = State {
        started: 0,
        consumed: 0,
        ready: BTreeMap::new(),
        ready_bytes: 0,
        consumer: Some(consume),
        error: None,
        stopped: false,
    };
    let shared = Shared { state: Mutex::new(state), moved: Condvar::new() };
    rayon::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|_| work(&shared, count, threads, &produce, &size_of));
        }
    });
    shared.lock().error.take().map_or(Ok(()), Err)
}

fn work<T, E, C: FnMut(T) -> Result<(), E>>(
    shared: &Shared<T, C, E>,
    count: usize,
    threads: usize,
    produce: impl Fn(usize) -> T,
    size_of: impl Fn(&T) -> usize,
) {
    let _stop = StopOnExit(shared);
    let mut state = shared.lock();
    while !state.stopped && state.started < count {
        if state.started >= state.consumed + threads * RESULTS_PER_THREAD
            || state.ready_bytes > threads * BYTES_PER_THREAD
        {
            state = shared.moved.wait(state).unwrap_or_else(PoisonError::into_inner);
            continue;
        }
        let index = state.started;
        state.started += 1;
        drop(state);
        let result = produce(index);
        state = shared.lock();
        state.ready_bytes += size_of(&result);
        state.ready.insert(index, result);

        let Some(mut consume) = state.consumer.take() else { continue };
        loop {
            let next = state.consumed;
            let Some(result) = state.ready.remove(&next) else { break };
            state.ready_bytes -= size_of(&result);
            drop(state);
            let outcome = consume(result);
            state = shared.lock();
            if let Err(error) = outcome {
                state.error = Some(error);
                return;
            }
            state.consumed += 1;
            shared.moved.notify_all();
        }
        state.consumer = Some(consume);
    }
}

#[cfg(test)]
mod tests {
    use super::in_order;

    #[test]
    fn results_arrive_in_order_and_an_error_ends_the_run() {
        let mut seen = Vec::new();
        let consume = |item| {
            seen.push(item);
            if item == 1400 { Err("full") } else { Ok(()) }
        };
        assert_eq!(in_order(1000, |index| index * 2, |item| item << 14, consume), Err("full"));
        assert_eq!(seen, (0..=700).map(|index| index * 2).collect::<Vec<_>>());
    }
}
