//! Why the store could not do what was asked.

use sqlx::migrate::MigrateError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The request contradicts what is stored.
    #[error("{0}")]
    Conflict(String),
    #[error("the project has {0} jobs in the queue, which is the limit")]
    QueueFull(u32),
    #[error(
        "the database's disk is full: {0}. Free space with `wavegauge admin prune` or `delete-project`"
    )]
    Full(String),
    #[error("the database cannot be reached: {0}")]
    Unavailable(sqlx::Error),
    /// Postgres rolled the transaction back in favour of another.
    #[error("another change got in the way of this one: try again")]
    Collision(sqlx::Error),
    #[error("{0}")]
    Database(sqlx::Error),
    #[error("the database could not be migrated: {0}")]
    Migration(String),
    #[error("stored data is damaged: {0}")]
    Damaged(#[from] std::io::Error),
}

impl Error {
    pub(super) fn bad_cursor() -> Self {
        Self::Invalid("the cursor is not one that this list gave".into())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls};
        let Some(cause) = error.as_database_error() else {
            let is_outage = matches!(error, Io(_) | Tls(_) | PoolTimedOut | PoolClosed);
            return if is_outage { Self::Unavailable(error) } else { Self::Database(error) };
        };
        // SQLSTATEs: connection lost, read-only standby, out of resources, not ready, shut down.
        const OUTAGES: [&str; 5] = ["08", "25006", "53", "55", "57"];
        const DISK_FULL: &str = "53100";
        const ROLLED_BACK: &str = "40";
        let code = cause.code().unwrap_or_default();
        if code == DISK_FULL {
            Self::Full(cause.message().to_owned())
        } else if code.starts_with(ROLLED_BACK) {
            Self::Collision(error)
        } else if OUTAGES.iter().any(|class| code.starts_with(class)) {
            Self::Unavailable(error)
        } else {
            Self::Database(error)
        }
    }
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        Self::Migration(match error {
            MigrateError::VersionMissing(number) => {
                format!("it has migration {number} from a newer wavegauge; upgrade this one")
            }
            other => other.to_string(),
        })
    }
}
