//! Which database a command uses, and opening it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use sqlx::postgres::PgConnectOptions;

use super::runtime::block_on;
use super::{Failure, Outcome, Status};
use crate::service::disk::Disk;
use crate::service::postgres::{Ballast, Embedded};
use crate::service::{Service, store};

#[derive(Args)]
struct Flags {
    /// A Postgres to use. With none, wavegauge keeps its own in the data folder.
    #[arg(long, env = "DATABASE_URL", value_name = "URL", hide_env_values = true, global = true)]
    database_url: Option<String>,
    /// The data folder. By default, ~/.local/share/wavegauge. As a flag, it overrules DATABASE_URL.
    #[arg(long, env = "WAVEGAUGE_DATA_DIR", value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
    /// Bytes to keep free on the data folder's disk. Uploads are refused once they would leave less.
    #[arg(long, env = "WAVEGAUGE_DISK_RESERVE", value_name = "BYTES", default_value_t = 256 << 20, global = true)]
    #[arg(value_parser = clap::value_parser!(u64).range(..=1 << 60))]
    disk_reserve: u64,
}

/// The flags, once it is settled which of the two places they mean.
pub struct DatabaseFlags(Flags);

/// What a command does about the data folder's own Postgres.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Starts it, and no other process may have.
    Server,
    /// Uses the server's.
    Worker,
    /// Uses the server's if that is running, else starts it for the while.
    Admin,
    /// The same, and it deletes, so it may use the ballast of a full disk.
    Cleanup,
}

/// The service, and the Postgres that must outlive it.
pub struct Database {
    pub service: Service,
    _embedded: Option<Embedded>,
}

// Written out, as only the matches tell a flag from a variable.
impl FromArgMatches for DatabaseFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Flags::from_arg_matches(matches)?;
        let is_flag = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
        if is_flag("data_dir") && is_flag("database_url") {
            let message = "--data-dir and --database-url name two databases: give one\n";
            return Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message));
        }
        flags.database_url.take_if(|url| url.is_empty() || is_flag("data_dir"));
        Ok(Self(flags))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl Args for DatabaseFlags {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}

impl DatabaseFlags {
    pub async fn open(&self, role: Role, workers: u32) -> Result<Database, Failure> {
        let Flags { database_url, data_dir, disk_reserve } = &self.0;
        if let Some(url) = database_url {
            let service = Service::open(parse_url(url)?, workers, Disk::new(None, 0)).await?;
            return Ok(Database { service, _embedded: None });
        }
        let folder = data_dir.clone().unwrap_or_else(Embedded::default_dir);
        let ballast = Ballast::new(&folder, *disk_reserve);
        let embedded = start(&folder, role, &ballast).await.map_err(|error| {
            Failure::bad_input(format!("cannot use the data folder {}: {error}", folder.display()))
        })?;
        tracing::info!(folder = %folder.display(), "using the embedded Postgres");
        let disk = Disk::new(Some(ballast), *disk_reserve);
        let service = Service::open(embedded.connect_options(), workers, disk).await?;
        Ok(Database { service, _embedded: Some(embedded) })
    }

    /// Runs a short command against the database.
    pub fn administer(
        &self,
        role: Role,
        command: impl AsyncFnOnce(&Service) -> Outcome,
    ) -> Outcome {
        block_on(async { command(&self.open(role, 0).await?.service).await })
    }
}

fn parse_url(url: &str) -> Result<PgConnectOptions, Failure> {
    let is_postgres = ["postgres://", "postgresql://"].iter().any(|start| url.starts_with(start));
    url.parse().ok().filter(|_| is_postgres).ok_or_else(|| {
        Failure::bad_input("DATABASE_URL must be such as postgres://user:password@host/database")
    })
}

async fn start(folder: &Path, role: Role, ballast: &Ballast) -> std::io::Result<Embedded> {
    if role == Role::Worker {
        let advice = "no server runs there. Set DATABASE_URL, or pass its --data-dir";
        return Embedded::join(folder).map_err(|_| std::io::Error::other(advice));
    }
    let was_full = role == Role::Cleanup && ballast.drop_if_full()?;
    match Embedded::start(folder).await {
        Err(error) if role != Role::Server && error.kind() == ErrorKind::ResourceBusy => {
            let embedded = Embedded::join(folder)?;
            if was_full {
                embedded.await_restart().await;
            }
            Ok(embedded)
        }
        Err(error) if ballast.free_bytes().is_ok_and(|free| free < 1 << 20) => {
            let advice = "Its disk is full: make room with `wavegauge admin prune`";
            Err(std::io::Error::other(format!("{error}\n{advice}")))
        }
        started => started,
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        let unreachable = matches!(error, store::Error::Unavailable(_));
        let status = if unreachable { Status::Unreachable } else { Status::BadInput };
        Self { status, message: error.to_string() }
    }
}
