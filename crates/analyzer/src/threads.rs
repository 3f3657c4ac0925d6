//! The threads on which a module's functions are compiled.

use std::num::NonZeroUsize;

use model::Result;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

/// Runs `work` on the caller's pool if it has one, or else on at most `most` threads.
pub fn up_to<T: Send>(most: usize, work: impl FnOnce() -> T + Send) -> T {
    let count = if most > 1 && !is_in_pool() { most.min(allowed()) } else { 1 };
    if count > 1
        && let Ok(pool) = ThreadPoolBuilder::new().num_threads(count).build()
    {
        return pool.install(work);
    }
    work()
}

/// In parallel on a pool's thread. The error is that of the first item to have one, whichever thread comes to it first.
pub fn map<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<U> + Send + Sync,
) -> Result<Vec<U>> {
    if is_in_pool() {
        items.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
    } else {
        items.into_iter().map(work).collect()
    }
}

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// The size of rayon's global pool. Asking rayon would start it.
fn allowed() -> usize {
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count() -> usize {
        if is_in_pool() { rayon::current_num_threads() } else { 1 }
    }

    #[test]
    fn no_more_threads_start_than_the_work_repays_or_the_machine_allows() {
        let counts = [0, 1, 2, 10_000].map(|most| up_to(most, count));
        assert_eq!(counts, [1, 1, allowed().min(2), allowed()]);
    }

    #[test]
    fn a_callers_pool_is_used_as_it_is() {
        let pool = ThreadPoolBuilder::new().num_threads(5).build().unwrap();
        assert_eq!(pool.install(|| up_to(1, count)), 5);
    }
}
