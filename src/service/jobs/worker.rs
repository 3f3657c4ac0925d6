//! Runs jobs on graphile_worker, which hands each to one worker and takes it back from a dead one.
//!
//! The library refunds the attempt of a worker that died, and may run a job twice. So attempts are
//! counted in the result's own row, and storing an outcome is safe to repeat.

use std::sync::Arc;
use std::time::{Duration, Instant};

use analyzer::{Forecasts, Versions};
use backon::{ConstantBuilder, Retryable};
use futures_util::future::join_all;
use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use model::{Error, Limits, Options, Report};
use serde::{Deserialize, Serialize};
use tokio::sync::RwLock;
use tokio::time::sleep;
use tracing::Instrument;

use super::webhook::{Notify, Webhook};
use super::{AnalysisPool, Settings};
use crate::service::Service;
use crate::service::metrics::METRICS;
use crate::service::progress::Progress;
use crate::service::store::{self, Input, Packed, QUEUE_SCHEMA, Store, TASK};

const MOST_ATTEMPTS: i32 = 3;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

type Analyzer = fn(&Versions, &[&[u8]], &Options, &Limits) -> Result<Report, Error>;

#[derive(Clone, Debug)]
struct Worker {
    store: Store,
    progress: Progress,
    pool: AnalysisPool,
    /// A job that a worker died under runs alone, so that only the one that kills it is failed.
    isolation: Arc<RwLock<()>>,
    analyzer: Analyzer,
    forecasts: Option<Forecasts>,
    webhook: Option<Webhook>,
}

#[derive(Deserialize, Serialize)]
struct Analyze {
    result: i64,
    /// Small modules share a job.
    #[serde(default)]
    beside: Vec<i64>,
}

impl TaskHandler for Analyze {
    const IDENTIFIER: &'static str = TASK;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let worker = context.get_ext::<Worker>().expect("the worker was given to the queue");
        worker.run(&[vec![self.result], self.beside].concat()).await
    }
}

/// Takes jobs until the process is told to stop, then finishes those that it has.
pub async fn run_workers(
    Service { store, progress, .. }: Service,
    pool: AnalysisPool,
    settings: Settings,
    webhook: Option<Webhook>,
) {
    let worker = Worker {
        store,
        progress,
        pool,
        isolation: Arc::default(),
        analyzer: Versions::analyze,
        forecasts: settings.forecasts(),
        webhook,
    };
    while settings.workers() > 0 && !worker.progress.is_stopping() {
        if let Err(error) = worker.serve(&settings).await {
            tracing::warn!(%error, "the workers lost the queue, and will try again");
            sleep(RETRY_PAUSE).await;
        }
    }
}

impl Worker {
    async fn serve(
        &self,
        settings: &Settings,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let progress = &self.progress;
        // The library stops listening for new jobs after an outage, so it is started afresh.
        let stopped = progress.stopped();
        let reconnected = progress.reconnected();
        let end = async move {
            tokio::select! {
                () = stopped => {}
                () = reconnected => {}
            }
        };
        let options = match self.webhook.clone() {
            Some(webhook) => WorkerOptions::default().define_job::<Notify>().add_extension(webhook),
            None => WorkerOptions::default(),
        };
        let queue = options
            .pg_pool(self.store.pool().clone())
            .schema(QUEUE_SCHEMA)
            .concurrency(settings.workers() as usize)
            .define_job::<Analyze>()
            .add_extension(self.clone())
            .heartbeat_interval(settings.worker_timeout / 5)
            .sweep_interval(settings.worker_timeout / 5)
            .sweep_threshold(settings.worker_timeout)
            .recovery_delay(Duration::ZERO)
            .listen_os_shutdown_signals(false)
            .shutdown_signal(end)
            .shutdown_grace_period(settings.job_timeout + Duration::from_secs(10))
            .shutdown_interrupted_job_retry_delay(Duration::ZERO)
            .init()
            .await?;
        Ok(queue.run().await?)
    }

    /// An error here is the database's, and the queue tries the job again.
    async fn run(&self, ids: &[i64]) -> store::Result<()> {
        let unfinished = self.store.unfinished(ids).await?;
        let (fresh, tried): (Vec<_>, Vec<_>) =
            unfinished.into_iter().partition(|&(_, attempts)| attempts == 0);
        if fresh.is_empty() && tried.is_empty() {
            return self.store.skip_job().await;
        }
        if !fresh.is_empty() {
            let _beside = self.isolation.read().await;
            self.attempt(&Vec::from_iter(fresh.into_iter().map(|(id, _)| id))).await?;
        }
        for (id, attempts) in tried {
            let _alone = self.isolation.write().await;
            if attempts < MOST_ATTEMPTS {
                self.attempt(&[id]).await?;
            } else {
                let error = Error::internal(format!(
                    "the worker died each of the {MOST_ATTEMPTS} times that it analysed this module; \
                     it may have run out of memory"
                ));
                self.finish(vec![(id, Err(error))], Instant::now()).await?;
            }
        }
        Ok(())
    }

    async fn attempt(&self, ids: &[i64]) -> store::Result<()> {
        let started = Instant::now();
        let ids = self.store.start_jobs(ids).await?;
        let inputs = self.through_outages(|| self.store.inputs(&ids)).await?;
        let analyze =
            |(id, input)| async move { (id, self.analyze(input).instrument(span(id)).await) };
        self.finish(join_all(inputs.into_iter().map(analyze)).await, started).await
    }

    async fn finish(
        &self,
        outcomes: Vec<(i64, Result<Packed, Error>)>,
        started: Instant,
    ) -> store::Result<()> {
        let mut packed = Vec::new();
        let mut errors = Vec::new();
        for (id, outcome) in outcomes {
            errors.push((id, outcome.as_ref().err().cloned()));
            packed.push((id, outcome.unwrap_or_else(|error| Packed::error(&error))));
        }
        self.through_outages(|| self.store.finish_jobs(&packed)).await?;
        for (id, error) in errors {
            span(id).in_scope(|| record(error.as_ref(), started.elapsed()));
        }
        Ok(())
    }

    async fn analyze(&self, input: Input) -> Result<Packed, Error> {
        let internal = |error: std::io::Error| Error::internal(error.to_string());
        let analyzer = self.analyzer;
        let forecasts = self.forecasts.clone();
        let work = self.pool.run(move |limits| {
            let files = input.unpack().map_err(internal)?;
            let files: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
            let report = analyzer(&Versions::new(forecasts), &files, &input.options, limits)?;
            Packed::report(report).map_err(internal)
        });
        work.await
    }

    /// Sits out an outage of the database, which must not use up one of the job's attempts.
    async fn through_outages<T, F>(&self, step: impl Fn() -> F) -> store::Result<T>
    where
        F: Future<Output = store::Result<T>>,
    {
        let is_outage = |error: &store::Error| {
            use store::Error::{Collision, Full, Unavailable};
            matches!(error, Unavailable(_) | Collision(_) | Full(_)) && !self.progress.is_stopping()
        };
        step.retry(ConstantBuilder::new().with_delay(RETRY_PAUSE).without_max_times())
            .when(is_outage)
            .await
    }
}

fn span(id: i64) -> tracing::Span {
    tracing::info_span!("job", id)
}

fn record(error: Option<&Error>, took: Duration) {
    let milliseconds = took.as_millis() as u64;
    let outcome = if error.is_some() { "failed" } else { "done" };
    METRICS.job_seconds.with_label_values(&[outcome]).observe(took.as_secs_f64());
    match error {
        None => tracing::info!(milliseconds, "job done"),
        Some(error) => {
            let kind: &str = error.kind.into();
            METRICS.job_failures.with_label_values(&[kind]).inc();
            tracing::warn!(milliseconds, kind, error = error.message, "job failed");
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;
    use crate::service::progress::await_job;
    use crate::service::store::{CommitFacts, Contents, JobState, Label, TestDatabase, Upload};
    use model::ErrorKind;

    const KERNEL: &str = include_str!("../../../examples/allocated/before/fir.mir");

    async fn post(store: &Store, name: &str) -> i64 {
        let upload = Upload {
            project: "demo".into(),
            commit: "a".into(),
            facts: CommitFacts::default(),
            run: None,
        };
        let contents =
            Contents::new(vec![format!("# {name}\n{KERNEL}").into()], Options::default());
        let modules = vec![(Label { name: name.into(), ..Label::default() }, contents)];
        store.upload(&upload, store.upload_order().await.unwrap(), modules, 100).await.unwrap()[0]
    }

    #[tokio::test]
    async fn a_job_that_panics_is_failed_at_once_and_the_worker_goes_on() {
        let database = TestDatabase::start().await;
        let Service { store, progress, .. } = &database.service;
        let flags = Settings::augment_args(Command::new("worker"));
        let flags = flags.get_matches_from(["worker", "--workers=2", "--threads=1"]);
        let settings = Settings::from_arg_matches(&flags).unwrap();
        let worker = Worker {
            store: store.clone(),
            progress: progress.clone(),
            pool: settings.pool().unwrap(),
            isolation: Arc::default(),
            webhook: None,
            forecasts: None,
            analyzer: |_, files, options, limits| {
                assert!(!files[0].starts_with(b"# cursed"), "a bug in a pass");
                analyzer::analyze(files, options, limits)
            },
        };

        let finished = async |id| {
            await_job(store, id, progress.waiter(Duration::from_secs(90))).await.unwrap()
        };
        let cursed = post(store, "cursed").await;
        let beside = post(store, "beside").await;
        let watch = async {
            let cursed = finished(cursed).await;
            let beside = finished(beside).await;
            let later = finished(post(store, "later").await).await;
            progress.stop();
            [cursed, beside, later]
        };
        let (served, jobs) = tokio::join!(worker.serve(&settings), watch);
        served.unwrap();
        let outcomes = jobs.each_ref().map(|job| (job.state, job.attempts));
        assert_eq!(outcomes, [(JobState::Failed, 1), (JobState::Done, 1), (JobState::Done, 1)]);
        let error = jobs[0].error.as_ref().unwrap();
        assert_eq!(error.kind, ErrorKind::Internal);
        assert!(error.message.contains("a bug in a pass"), "{error}");
    }
}
