//! The service: its database, its workers and its HTTP interface.
//!
//! `store` holds the SQL, and `postgres` runs a server for it when the operator names none. `history` has the rules
//! for branches and baselines, which `comparison` and `trends` apply to what is stored. `jobs` and `http` are on top.

pub mod comparison;
pub mod disk;
mod history;
pub mod http;
pub mod jobs;
mod metrics;
pub mod postgres;
pub mod progress;
pub mod store;
mod trends;
mod upgrade;
mod watchdog;

use std::sync::Arc;

use sqlx::postgres::PgConnectOptions;

use disk::Disk;
use progress::Progress;
use store::Store;
use watchdog::Watchdog;

/// What the requests and the jobs of one process share, cheap to clone.
#[derive(Clone, Debug)]
pub struct Service {
    pub store: Store,
    pub progress: Progress,
    pub watchdog: Watchdog,
    pub disk: Arc<Disk>,
}

impl Service {
    /// Connects, and brings what is stored up to date. `workers` is how many jobs this process runs at once.
    pub async fn open(options: PgConnectOptions, workers: u32, disk: Disk) -> store::Result<Self> {
        let store = Store::open(options, workers).await?;
        upgrade::convert(&store).await?;
        let progress = Progress::follow(store.pool().clone());
        let watchdog = Watchdog::follow(store.pool());
        Ok(Self { store, progress, watchdog, disk: Arc::new(disk) })
    }
}
