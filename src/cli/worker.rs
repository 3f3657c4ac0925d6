//! `wavegauge worker`: more workers, on any machine that reaches the database.

use std::time::Duration;

use super::database::{DatabaseFlags, Role};
use super::runtime::{self, LogFlags};
use super::{Failure, Outcome, Status};
use crate::service::{http, jobs};

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve /healthz, /readyz and /metrics at this address and port.
    #[arg(long, env = "WAVEGAUGE_WORKER_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    jobs: jobs::Settings,
}

pub fn run(arguments: Arguments) -> Outcome {
    arguments.log.start();
    runtime::block_on(work(arguments))
}

async fn work(arguments: Arguments) -> Outcome {
    let workers = arguments.jobs.workers();
    if workers == 0 {
        return Err(Failure::bad_input("a worker process needs --workers of at least 1"));
    }
    let database = arguments.database.open(Role::Worker, workers).await?;
    let mut service = database.service.clone();
    let webhook = arguments.jobs.webhook.attach(&mut service.store).map_err(Failure::bad_input)?;
    runtime::drain_on_signal(service.progress.clone())?;
    if let Some(address) = &arguments.listen {
        let (listener, address) = runtime::bind(address).await?;
        let probes = http::worker_router(service.clone());
        let timeout = Duration::from_secs(http::HEADER_TIMEOUT_SECONDS);
        tokio::spawn(http::serve(listener, probes, timeout, std::future::pending()));
        tracing::info!("listening on http://{address}");
    }
    tracing::info!(workers, "taking jobs");
    let pool = arguments.jobs.pool().map_err(Failure::bad_input)?;
    jobs::run_workers(service, pool, arguments.jobs, webhook).await;
    Ok(Status::Success)
}
