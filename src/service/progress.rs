//! Lets requests wait for work that any process on the database may finish.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::store::{Error, Job, JobState, PROGRESS_CHANNEL, Result, Store};

/// A notification is lost while the listener is disconnected, so waiters also look this often.
const POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Signals>);

#[derive(Debug, Default)]
struct Signals {
    advanced: watch::Sender<()>,
    reconnected: watch::Sender<()>,
    stopping: watch::Sender<bool>,
}

/// One request's wait. Make it before the first look, so that nothing slips between the two.
pub struct Waiter {
    progress: Progress,
    advanced: watch::Receiver<()>,
    woke: Instant,
    end: Instant,
}

impl Progress {
    pub(super) fn follow(pool: PgPool) -> Self {
        let progress = Self::default();
        let signals = Arc::clone(&progress.0);
        tokio::spawn(async move {
            let mut first = true;
            while !pool.is_closed() {
                if let Err(error) = relay(&pool, &signals, std::mem::take(&mut first)).await {
                    tracing::debug!(%error, "not listening for finished jobs");
                }
                sleep(POLL).await;
            }
        });
        progress
    }

    pub fn waiter(&self, wait: Duration) -> Waiter {
        let (advanced, now) = (self.0.advanced.subscribe(), Instant::now());
        Waiter { progress: self.clone(), advanced, woke: now, end: now + wait }
    }

    /// Tells the process to drain: waits end, and workers take no more jobs.
    pub fn stop(&self) {
        self.0.stopping.send_replace(true);
    }

    pub fn is_stopping(&self) -> bool {
        *self.0.stopping.borrow()
    }

    pub fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut stopping = self.0.stopping.subscribe();
        async move { drop(stopping.wait_for(|&stopping| stopping).await) }
    }

    /// Ends when the database is back after an outage.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        let mut reconnected = self.0.reconnected.subscribe();
        async move { drop(reconnected.changed().await) }
    }
}

impl Waiter {
    /// For a caller that takes what is ready.
    pub fn none() -> Self {
        Progress::default().waiter(Duration::ZERO)
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.end || self.progress.is_stopping()
    }

    /// Sleeps until another look is worth while. False once the wait is over.
    pub async fn again(&mut self) -> bool {
        if self.is_over() {
            return false;
        }
        // However fast jobs finish, all waiters together spend at most a fifth of the time looking.
        let (now, waiters) = (Instant::now(), self.progress.0.advanced.receiver_count() as u32);
        let rest = ((now - self.woke) * (8 * waiters - 4)).min(POLL);
        sleep_until(self.end.min(now + rest)).await;
        tokio::select! {
            _ = self.advanced.changed() => {}
            () = self.progress.stopped() => {}
            () = sleep_until(self.end.min(now + POLL)) => {}
        }
        self.woke = Instant::now();
        true
    }
}

/// The job once it is done or has failed, or as it stands when the wait is over.
pub async fn await_job(store: &Store, id: i64, mut waiter: Waiter) -> Result<Job> {
    loop {
        let job = store.find_job(id).await?;
        let job = job.ok_or_else(|| Error::NotFound(format!("there is no job {id}")))?;
        if matches!(job.state, JobState::Done | JobState::Failed) || !waiter.again().await {
            return Ok(job);
        }
    }
}

async fn relay(pool: &PgPool, signals: &Signals, first: bool) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.eager_reconnect(false);
    listener.listen(PROGRESS_CHANNEL).await?;
    if !first {
        signals.reconnected.send_replace(());
    }
    while listener.try_recv().await?.is_some() {
        signals.advanced.send_replace(());
    }
    Ok(())
}
