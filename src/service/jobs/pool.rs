//! The bounded pool of threads on which every analysis runs, off the async threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use model::{Deadline, Error, Limits, Result};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::oneshot;

#[derive(Clone, Debug)]
pub struct AnalysisPool {
    threads: Arc<ThreadPool>,
    limits: Limits,
    timeout: Duration,
}

impl AnalysisPool {
    pub(super) fn new(
        threads: usize,
        limits: Limits,
        timeout: Duration,
    ) -> Result<Self, ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20);
        let threads = builder.thread_name(|number| format!("analysis-{number}")).build()?;
        Ok(Self { threads: Arc::new(threads), limits, timeout })
    }

    /// Runs `work` when a thread is free, and its time starts then. A panic is an internal error.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Limits) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let limits = self.limits;
        let timeout = self.timeout;
        let span = tracing::Span::current();
        self.threads.spawn_fifo(move || {
            // The client may have left while this waited.
            if sender.is_closed() {
                return;
            }
            let limits = Limits { deadline: Deadline::after(timeout), ..limits };
            let outcome = catch_unwind(AssertUnwindSafe(|| span.in_scope(|| work(&limits))));
            let outcome = outcome.unwrap_or_else(|panic| {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                Err(Error::internal(format!("wavegauge has a bug: it panicked with '{message}'")))
            });
            sender.send(outcome).ok();
        });
        receiver.await.unwrap_or_else(|_| Err(Error::internal("the analysis was abandoned")))
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use model::ErrorKind;

    fn pool(timeout: Duration) -> AnalysisPool {
        AnalysisPool::new(2, Limits::default(), timeout).unwrap()
    }

    #[tokio::test]
    async fn a_job_that_panics_fails_alone() {
        let pool = pool(Duration::from_secs(60));
        let sum = |bad: u32| {
            pool.run(move |_| {
                let check = |&n: &u32| assert_ne!(n, bad, "function {n}");
                Ok((0..10).into_par_iter().inspect(check).sum::<u32>())
            })
        };
        let (panicked, beside) = tokio::join!(sum(7), sum(99));
        let error = panicked.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Internal);
        assert!(error.message.contains("function 7"), "{error}");
        assert_eq!((beside, sum(99).await), (Ok(45), Ok(45)));
    }

    #[tokio::test]
    async fn a_job_that_runs_too_long_is_stopped() {
        let pool = pool(Duration::from_millis(5));
        let endless = pool.run::<()>(|limits| {
            loop {
                limits.deadline.check()?;
            }
        });
        assert_eq!(endless.await.unwrap_err().kind, ErrorKind::Timeout);
    }
}
