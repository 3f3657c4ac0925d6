//! The threads on which a module's functions are compiled.

use std::num::NonZeroUsize;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Threads {
    Current,
    Pool,
}

impl Threads {
    /// Runs `work` on the caller's pool if it has one, or else on at most `most` threads.
    pub fn up_to<T: Send>(most: usize, work: impl FnOnce(Self) -> T + Send) -> T {
        if rayon::current_thread_index().is_some() {
            return work(Self::Pool);
        }
        match pool(most) {
            Some(pool) => pool.install(|| work(Self::Pool)),
            None => work(Self::Current),
        }
    }

    /// The error is that of the first item to have one, whichever thread comes to it first.
    pub fn map<T: Send, U: Send>(
        self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>> {
        match self {
            Self::Current => items.into_iter().map(work).collect(),
            Self::Pool => items.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect(),
        }
    }
}

fn pool(most: usize) -> Option<ThreadPool> {
    let count = if most > 1 { most.min(allowed()) } else { 1 };
    (count > 1).then(|| ThreadPoolBuilder::new().num_threads(count).build().ok()).flatten()
}

/// The size of rayon's global pool. Asking rayon would start it.
fn allowed() -> usize {
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(threads: Threads) -> usize {
        match threads {
            Threads::Current => 1,
            Threads::Pool => rayon::current_num_threads(),
        }
    }

    #[test]
    fn no_more_threads_start_than_the_work_repays_or_the_machine_allows() {
        let counts = [0, 1, 2, 10_000].map(|most| Threads::up_to(most, count));
        assert_eq!(counts, [1, 1, allowed().min(2), allowed()]);
    }

    #[test]
    fn a_callers_pool_is_used_as_it_is() {
        let pool = ThreadPoolBuilder::new().num_threads(5).build().unwrap();
        assert_eq!(pool.install(|| Threads::up_to(1, count)), 5);
    }
}
