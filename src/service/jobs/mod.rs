//! The workers that take jobs from the queue, and the threads that analyse. Knows nothing of HTTP.

mod pool;
mod webhook;
mod worker;

use std::num::NonZeroUsize;
use std::time::Duration;

pub use pool::AnalysisPool;
pub use worker::run_workers;

use analyzer::Forecasts;
use model::Limits;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "jobs")]
pub struct Settings {
    /// Jobs to run at once. By default, two a thread, as each also waits for the database. A server with 0 leaves them to `wavegauge worker`.
    #[arg(long, env = "WAVEGAUGE_WORKERS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=256))]
    workers: Option<u32>,
    /// Threads that analyse. By default, one a core.
    #[arg(long, env = "WAVEGAUGE_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How long a worker may be silent before its jobs go to another.
    #[arg(long, env = "WAVEGAUGE_WORKER_TIMEOUT", value_name = "SECONDS", default_value = "15")]
    #[arg(value_parser = seconds)]
    worker_timeout: Duration,

    #[command(flatten)]
    pub webhook: webhook::Settings,

    /// How long one analysis may take.
    #[arg(long, env = "WAVEGAUGE_JOB_TIMEOUT", value_name = "SECONDS", default_value = "120")]
    #[arg(value_parser = seconds, help_heading = "Limits")]
    job_timeout: Duration,
    /// Memory for the forecasts of functions, which a later module then need not make again. 0 keeps none.
    #[arg(long, env = "WAVEGAUGE_MAX_FORECAST_BYTES", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = 256 << 20)]
    max_forecast_bytes: u32,
    /// Functions in a module.
    #[arg(long, env = "WAVEGAUGE_MAX_FUNCTIONS", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Limits::default().functions)]
    max_functions: usize,
    /// Basic blocks in a function.
    #[arg(long, env = "WAVEGAUGE_MAX_BLOCKS", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Limits::default().blocks)]
    max_blocks: usize,
    /// The highest number of a virtual register.
    #[arg(long, env = "WAVEGAUGE_MAX_REGISTER_NUMBER", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Limits::default().register_number)]
    max_register_number: u32,
    /// Depth of brackets and of YAML collections.
    #[arg(long, env = "WAVEGAUGE_MAX_NESTING", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Limits::default().nesting)]
    max_nesting: usize,
    /// Bytes in a function's name.
    #[arg(long, env = "WAVEGAUGE_MAX_NAME_BYTES", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Limits::default().name_length)]
    max_name_bytes: usize,
    /// Bytes that a compressed offload bundle unpacks to.
    #[arg(long, env = "WAVEGAUGE_MAX_BUNDLE_BYTES", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Limits::default().unpacked_bytes)]
    max_bundle_bytes: usize,
}

impl Settings {
    pub fn workers(&self) -> u32 {
        self.workers.unwrap_or_else(|| (2 * self.threads()).min(64) as u32)
    }

    fn forecasts(&self) -> Option<Forecasts> {
        (self.max_forecast_bytes > 0).then(|| Forecasts::new(self.max_forecast_bytes as usize))
    }

    fn threads(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub fn pool(&self) -> Result<AnalysisPool, rayon::ThreadPoolBuildError> {
        let limits = Limits {
            functions: self.max_functions,
            blocks: self.max_blocks,
            register_number: self.max_register_number,
            nesting: self.max_nesting,
            name_length: self.max_name_bytes,
            unpacked_bytes: self.max_bundle_bytes,
            ..Limits::default()
        };
        AnalysisPool::new(self.threads(), limits, self.job_timeout)
    }
}

/// Reads a flag's value, which may have a fraction.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (1e-6..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, above 0 and up to 86400")
}
