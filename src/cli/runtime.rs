//! What the service's commands share: logging, listening, and stopping on a signal.

use std::io::IsTerminal;
use std::net::SocketAddr;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::{Failure, Outcome};
use crate::service::progress::Progress;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct LogFlags {
    /// How to write the log to standard error. RUST_LOG sets its level.
    #[arg(long, env = "WAVEGAUGE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    pub fn start(self) {
        // The queue logs each job and each migration again, and sqlx each slow wait for a lock.
        const LEVELS: &str = "warn,wavegauge=info,sqlx=error";
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| LEVELS.into());
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        let log = log.with_target(false).log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}

pub fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::bad_input)?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

pub async fn bind(address: &str) -> Result<(TcpListener, SocketAddr), Failure> {
    let cannot = |error| Failure::bad_input(format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(cannot)?;
    let bound = listener.local_addr().map_err(cannot)?;
    Ok((listener, bound))
}

/// The first SIGTERM or Ctrl-C drains the process. The second ends it at once, which loses nothing.
pub fn drain_on_signal(progress: Progress) -> Result<(), Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::bad_input)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::bad_input)?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if progress.is_stopping() {
                std::process::exit(130);
            }
            tracing::info!("draining: finishing the requests and jobs under way");
            progress.stop();
        }
    });
    Ok(())
}
