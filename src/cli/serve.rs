//! `wavegauge serve`: the API and workers in one process.

use std::sync::Arc;
use std::time::Duration;

use super::database::{DatabaseFlags, Role};
use super::runtime::{self, LogFlags};
use super::{Failure, Outcome, Status};
use crate::service::http::{self, Access, Admission, App};
use crate::service::jobs;

/// How long requests have to finish once the jobs have. A client that never reads must not hold us.
const LAST_REQUESTS: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Arguments {
    /// The address and port. Any address but loopback needs tokens, or --no-auth.
    #[arg(
        long,
        env = "WAVEGAUGE_LISTEN",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:8080"
    )]
    listen: String,
    /// Let anyone who can reach the service read and write every project.
    #[arg(long, env = "WAVEGAUGE_NO_AUTH", value_parser = clap::builder::BoolishValueParser::new())]
    no_auth: bool,
    /// Fill an empty database with a history of the example kernels.
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    jobs: jobs::Settings,
    #[command(flatten)]
    limits: http::Limits,
}

pub fn run(arguments: Arguments) -> Outcome {
    arguments.log.start();
    runtime::block_on(serve(arguments))
}

async fn serve(arguments: Arguments) -> Outcome {
    let database = arguments.database.open(Role::Server, arguments.jobs.workers()).await?;
    let mut service = database.service.clone();
    let webhook = arguments.jobs.webhook.attach(&mut service.store).map_err(Failure::bad_input)?;
    let (listener, address) = runtime::bind(&arguments.listen).await?;
    let access = if arguments.no_auth {
        Access::Open
    } else if address.ip().is_loopback() {
        Access::Loopback
    } else if service.store.has_tokens().await? {
        Access::Tokens
    } else {
        return Err(Failure::bad_input(format!(
            "{address} is not loopback, and there are no tokens. Make one with \
             'wavegauge token create --project NAME --scope write', or pass --no-auth"
        )));
    };

    if arguments.demo {
        http::demo::fill(&service.store).await?;
    }
    runtime::drain_on_signal(service.progress.clone())?;
    let pool = arguments.jobs.pool().map_err(Failure::bad_input)?;
    let header_timeout = arguments.limits.header_timeout;
    let admission = Arc::new(Admission::new(arguments.limits));
    let app = App { service: service.clone(), pool: pool.clone(), access, admission };
    let stop = service.progress.stopped();
    let server = tokio::spawn(http::serve(listener, http::router(app), header_timeout, stop));
    tracing::info!("listening on http://{address}");

    jobs::run_workers(service.clone(), pool, arguments.jobs, webhook).await;
    service.progress.stopped().await;
    if tokio::time::timeout(LAST_REQUESTS, server).await.is_err() {
        tracing::warn!("some requests were cut off");
    }
    Ok(Status::Success)
}
