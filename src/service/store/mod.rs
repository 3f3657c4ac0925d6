//! Everything that is kept in Postgres, and the SQL for it. Knows nothing of HTTP.

mod baseline;
mod branches;
mod cleanup;
mod commits;
mod contents;
mod conversions;
mod copy;
mod error;
mod figures;
mod graph;
mod kernels;
mod line;
pub mod names;
mod notices;
mod pages;
mod policies;
mod projects;
mod queue;
mod reports;
mod results;
mod shards;
mod slots;
mod status;
#[cfg(test)]
mod testing;
mod tokens;
mod totals;
mod trends;
mod uploads;

use std::time::Duration;

use graphile_worker::WorkerUtils;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};

pub use cleanup::{Pruning, Retention};
pub use commits::{Commit, CommitFacts};
pub use contents::Contents;
pub use error::{Error, Result};
pub use figures::{Figures, KernelRow};
pub use kernels::KernelFilter;
pub use line::Line;
pub use notices::NOTIFY_TASK;
pub use projects::{Branch, Project, ProjectPatch};
pub use queue::{QUEUE_SCHEMA, TASK};
pub use results::{Input, Job, JobState, Packed};
pub use slots::Slot;
pub use status::{CommitStatus, CommitSummary};
#[cfg(test)]
pub use testing::TestDatabase;
pub use tokens::{Grant, Scope};
pub use totals::{Grouping, Sums};
pub use trends::{ModuleRow, ResultRow, SlotRow};
pub use uploads::{Label, Repeat, Upload};

/// Uploads hold a connection while they compress, so only some of the pool is theirs.
pub const UPLOAD_CONNECTIONS: u32 = 8;
const READ_CONNECTIONS: u32 = 12;

/// Notified when a job or a shard finishes.
pub const PROGRESS_CHANNEL: &str = "wavegauge_progress";

/// Keys of Postgres advisory locks.
const MIGRATION_LOCK: i64 = 0x7761_7665_0001;
const CLEANUP_LOCK: i64 = 0x7761_7665_0002;

/// A handle on the database, cheap to clone.
#[derive(Clone, Debug)]
pub struct Store {
    pool: PgPool,
    /// This process queues notices for a webhook.
    notifies: bool,
}

/// Part of a list. `next` is the cursor for what follows.
#[derive(Debug)]
pub struct Paged<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl Store {
    /// Connects, and brings the schema up to date. `workers` is how many jobs this process runs at once.
    pub async fn open(options: PgConnectOptions, workers: u32) -> Result<Self> {
        // PgBouncer refuses the parameter, and we store no floats.
        let options = options.extra_float_digits(None);
        let mut connection = PgConnection::connect_with(&options).await?;
        let pool = PgPoolOptions::new()
            .max_connections(UPLOAD_CONNECTIONS + READ_CONNECTIONS + workers)
            .acquire_timeout(Duration::from_secs(5))
            .idle_timeout(Duration::from_secs(60))
            // One that has only just answered is not asked whether it is alive.
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > Duration::from_millis(20) {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .after_connect(|connection, _| {
                // Our queries are short index look-ups: compiling one costs more than running it.
                const SETTINGS: &str = "set jit = off; set random_page_cost = 1.1";
                Box::pin(async { sqlx::raw_sql(SETTINGS).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options);

        // One lock covers both schemas, so that servers can start together. Closing releases it.
        sqlx::query!("select pg_advisory_lock($1)", MIGRATION_LOCK)
            .execute(&mut connection)
            .await?;
        require_privileges(&mut connection).await?;
        let queue = WorkerUtils::new(pool.clone(), QUEUE_SCHEMA);
        queue.migrate().await.map_err(|error| Error::Migration(error.to_string()))?;
        sqlx::migrate!().run(&mut connection).await?;
        connection.close().await?;

        Ok(Self { pool, notifies: false })
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("select").execute(&self.pool).await?;
        Ok(())
    }
}

/// Wakes the waiting requests of every process when this transaction commits.
async fn announce_progress(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!("select pg_notify($1, '')", PROGRESS_CHANNEL).execute(connection).await?;
    Ok(())
}

/// Says what to grant, before a first migration fails halfway.
async fn require_privileges(connection: &mut PgConnection) -> Result<()> {
    let query = sqlx::query_scalar!(
        r#"select format('grant create on database %I to %I; grant usage, create on schema %I to %2$I;',
                         current_database(), current_user, coalesce(current_schema(), 'public')) as "grant!"
           where to_regclass('_sqlx_migrations') is null
             and (has_database_privilege(current_database(), 'create')
                  and has_schema_privilege(current_schema(), 'create')) is not true"#
    );
    match query.fetch_optional(connection).await? {
        Some(grant) => Err(Error::Migration(format!(
            "the user may not create our tables. As the database's owner, run: {grant}"
        ))),
        None => Ok(()),
    }
}

impl<T> Paged<T> {
    /// A page from a query that asked for one row more than `limit`.
    fn of(mut items: Vec<T>, limit: u32, cursor: impl Fn(&T) -> String) -> Self {
        let more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

/// Runs hashing, compression and the like off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
