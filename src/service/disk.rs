//! Keeps uploads from filling the disk, and gives space back after a deletion.
//!
//! A Postgres with no space for its log stops, and cannot start again. So where the disk is ours to
//! see, uploads end while a reserve is left for reading, for finishing jobs and for deleting.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::postgres::Ballast;
use super::store::{Error, Result, Store, UPLOAD_CONNECTIONS};

/// How long a Postgres that said its disk was full is believed, if no upload succeeds meanwhile.
const FULL_FOR: Duration = Duration::from_secs(60);
/// With no space for this, the service is not ready.
const SMALL_UPLOAD: usize = 4 << 20;

#[derive(Debug)]
pub struct Disk {
    /// None for the disk of another's Postgres, which we cannot see.
    ballast: Option<Ballast>,
    /// The bytes to keep free.
    reserve: u64,
    /// Only so many writes can have passed the check of free space at once.
    writers: Semaphore,
    refused_at: Mutex<Option<Instant>>,
}

impl Disk {
    pub fn new(ballast: Option<Ballast>, reserve: u64) -> Self {
        let writers = Semaphore::new(UPLOAD_CONNECTIONS as usize);
        Self { ballast, reserve, writers, refused_at: Mutex::default() }
    }

    /// Runs a write of about that many bytes, if there is space for it.
    pub async fn admit<T>(
        &self,
        store: &Store,
        bytes: usize,
        write: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let _permit = self.writers.acquire().await;
        self.require_space(store, bytes).await?;
        let outcome = write.await;
        let mut refused_at = self.refused_at.lock().expect("nothing panics under the lock");
        match outcome {
            Ok(_) if bytes > 0 => *refused_at = None,
            Err(Error::Full(_)) if self.ballast.is_none() => *refused_at = Some(Instant::now()),
            _ => {}
        }
        outcome
    }

    /// Fails unless uploads can be taken.
    pub async fn check(&self, store: &Store) -> Result<()> {
        let refused_at = *self.refused_at.lock().expect("nothing panics under the lock");
        if refused_at.is_some_and(|time| time.elapsed() < FULL_FOR) {
            return Err(Error::Full("Postgres has just refused an upload".into()));
        }
        self.require_space(store, SMALL_UPLOAD).await
    }

    /// Makes deleted rows' space usable, and returns it to the disk where much is gone and a copy of the rest fits.
    pub async fn reclaim(&self, store: &Store) -> Result<()> {
        store.vacuum().await?;
        let files = store.file_space().await?;
        // The copy is written to the log as well.
        let needed = 2 * files.total.saturating_sub(files.unused) + self.reserve / 4;
        if self.free().is_some_and(|free| free > needed) && files.unused > files.total / 4 {
            store.compact_files().await?;
        }
        self.restore_ballast();
        Ok(())
    }

    async fn require_space(&self, store: &Store, bytes: usize) -> Result<()> {
        let Some(free) = self.free() else { return Ok(()) };
        let wanted = self.reserve + bytes as u64;
        if free >= wanted {
            self.restore_ballast();
            return Ok(());
        }
        // Deleted files leave holes in their table, which new ones fill.
        let margin = self.reserve / 2;
        if free >= margin && free + store.file_space().await?.unused >= wanted + margin {
            return Ok(());
        }
        Err(Error::Full(format!(
            "{} MiB are free, and {} MiB are kept for cleaning up",
            free >> 20,
            self.reserve >> 20
        )))
    }

    /// The bytes that are free or ballast.
    fn free(&self) -> Option<u64> {
        let ballast = self.ballast.as_ref()?;
        Some(ballast.free_bytes().ok()? + ballast.size())
    }

    /// A disk that has filled meanwhile is found out by the next upload.
    fn restore_ballast(&self) {
        if let Some(ballast) = &self.ballast {
            ballast.restore().ok();
        }
    }
}
