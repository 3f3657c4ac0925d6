//! A real Postgres that lives in a data folder, for when there is no `DATABASE_URL`.
//!
//! It listens on a Unix socket only, keeps fsync on, and is started again if it dies.

mod ballast;
mod cluster;
mod programs;

use std::fs::{self, File, TryLockError};
use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::sys::signal::{SIGINT, SIGKILL, SIGQUIT, kill};
use nix::unistd::Pid;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};

pub use ballast::Ballast;
use cluster::Cluster;

const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// A Postgres that was killed leaves backends that hold its memory for a moment, so the next may exit at first.
const MOST_FALSE_STARTS: u32 = 30;

/// Stops Postgres when dropped, if this process started it.
#[derive(Debug)]
pub struct Embedded {
    cluster: Arc<Cluster>,
    supervisor: Option<Supervisor>,
}

#[derive(Debug)]
struct Supervisor {
    stop: Sender<()>,
    thread: JoinHandle<()>,
    _lock: File,
}

impl Embedded {
    pub fn default_dir() -> PathBuf {
        let xdg =
            std::env::var_os("XDG_DATA_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let home = || Some(std::env::home_dir()?.join(".local/share"));
        xdg.or_else(home).unwrap_or_else(|| "/var/lib".into()).join("wavegauge")
    }

    /// Starts the folder's Postgres. Fails with [`ErrorKind::ResourceBusy`] if another process has.
    pub async fn start(data_dir: &Path) -> Result<Self> {
        fs::create_dir_all(data_dir)?;
        let lock = File::create(data_dir.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => error,
            TryLockError::WouldBlock => Error::new(
                ErrorKind::ResourceBusy,
                "another wavegauge is using it. Stop that one, or pass another --data-dir",
            ),
        })?;
        let cluster = Arc::new(Cluster::create(data_dir)?);
        if !cluster.try_lock()? {
            tracing::warn!("stopping the Postgres that a killed wavegauge left behind");
            stop_postgres(cluster.postmaster(), || cluster.try_lock())?;
        }
        let mut programs = programs::find(data_dir, cluster.version()).await?;
        // Under root, Postgres runs as another user, who cannot enter a private home.
        let is_hidden = programs.starts_with(data_dir) && !cluster.can_run(&programs);
        let copy = is_hidden.then(|| programs::copy_into_the_open(&mut programs)).transpose()?;
        if cluster.version().is_none() {
            cluster.initialize(&programs)?;
        }

        let (stop, stopped) = mpsc::channel();
        let exits = Arc::new(AtomicU32::new(0));
        // Postgres is told of its parent thread's death, so that thread must not be one of a pool.
        let thread = thread::spawn({
            let cluster = Arc::clone(&cluster);
            let exits = Arc::clone(&exits);
            move || {
                supervise(&cluster, &programs, &stopped, &exits);
                drop(copy);
            }
        });
        let embedded = Self { cluster, supervisor: Some(Supervisor { stop, thread, _lock: lock }) };
        // There is no time limit: recovery after a crash takes as long as it takes.
        while !embedded.is_up().await {
            if exits.load(Ordering::Relaxed) >= MOST_FALSE_STARTS {
                let log = fs::read_to_string(embedded.cluster.log()).unwrap_or_default();
                let mut last: Vec<&str> = log.lines().rev().take(4).collect();
                last.reverse();
                return Err(Error::other(format!("Postgres does not start:\n{}", last.join("\n"))));
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(embedded)
    }

    /// The Postgres that another process runs in the folder.
    pub fn join(data_dir: &Path) -> Result<Self> {
        Ok(Self { cluster: Arc::new(Cluster::open(data_dir)?), supervisor: None })
    }

    /// Good for as long as `self` lives.
    pub fn connect_options(&self) -> PgConnectOptions {
        self.cluster.connect_options()
    }

    /// Waits a while for a Postgres that its server is starting again.
    pub async fn await_restart(&self) {
        let end = Instant::now() + Duration::from_secs(60);
        while !self.is_up().await && Instant::now() < end {
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }

    async fn is_up(&self) -> bool {
        match PgConnection::connect_with(&self.connect_options()).await {
            Ok(connection) => connection.close().await.is_ok(),
            Err(_) => false,
        }
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        if let Some(Supervisor { stop, thread, _lock }) = self.supervisor.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

fn supervise(cluster: &Cluster, programs: &Path, stop: &Receiver<()>, exits: &AtomicU32) {
    let goes_on = || stop.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout);
    let run = || -> Result<()> {
        let mut postgres = cluster.server(programs)?.spawn()?;
        while goes_on() {
            if let Some(status) = postgres.try_wait()? {
                return Err(Error::other(format!("Postgres ended with {status}")));
            }
        }
        let id = Pid::from_raw(postgres.id().cast_signed());
        stop_postgres(Some(id), || Ok(postgres.try_wait()?.is_some()))
    };
    while let Err(error) = run() {
        tracing::warn!(%error, log = %cluster.log().display(), "starting Postgres again");
        exits.fetch_add(1, Ordering::Relaxed);
        if !goes_on() {
            break;
        }
    }
}

/// Asks for a fast shutdown, which Postgres can hang on while it recovers from a crash, and then insists. Its log
/// makes each of these safe.
fn stop_postgres(
    postmaster: Option<Pid>,
    mut has_ended: impl FnMut() -> Result<bool>,
) -> Result<()> {
    // On SIGQUIT, it gives its backends five seconds and then kills them. Killed sooner, it would leave them behind.
    for (signal, seconds) in [(SIGINT, 5), (SIGQUIT, 15), (SIGKILL, 5)] {
        if let Some(postmaster) = postmaster {
            // It may have ended just now.
            kill(postmaster, signal).ok();
        }
        let end = Instant::now() + Duration::from_secs(seconds);
        while Instant::now() < end {
            if has_ended()? {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
    Err(Error::other("a process of its Postgres does not end, even when it is killed"))
}
