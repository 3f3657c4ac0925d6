//! Keeps uploads from filling the disk, and gives space back after a deletion.
//!
//! A Postgres with no room for its log stops, and cannot start again. So where the disk is ours to
//! see, uploads end while a reserve is left for reading, for finishing jobs and for deleting.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use sqlx::AssertSqlSafe;

use super::{Error, Result, Store};
use crate::service::postgres::Ballast;

/// How long a Postgres that said its disk was full is believed, if no upload succeeds meanwhile.
const FULL_FOR: Duration = Duration::from_secs(60);
/// With no room for this, the service is not ready.
const SMALL_UPLOAD: usize = 4 << 20;
/// Those that grow with uploads.
const LARGE_TABLES: [&str; 8] = [
    "blobs",
    "results",
    "pages",
    "page_texts",
    "page_kernels",
    "result_pages",
    "slots",
    "inherited_slots",
];

#[derive(Debug, Default)]
pub struct Room {
    /// The ballast on our own Postgres's disk, and the bytes to keep free there.
    disk: Option<(Ballast, u64)>,
    refused_at: Mutex<Option<Instant>>,
}

impl Room {
    pub fn on_disk(ballast: Ballast, reserve: u64) -> Self {
        Self { disk: Some((ballast, reserve)), ..Self::default() }
    }

    /// The bytes that are free or ballast, and the reserve.
    fn free(&self) -> Option<(u64, u64)> {
        let (ballast, reserve) = self.disk.as_ref()?;
        Some((ballast.free_bytes().ok()? + ballast.size(), *reserve))
    }

    /// A disk that has filled meanwhile is found out by the next upload.
    pub(super) fn restore_ballast(&self) {
        if let Some((ballast, _)) = &self.disk {
            ballast.restore().ok();
        }
    }

    /// Notes whether Postgres had room for an upload.
    pub(super) fn note<T>(&self, outcome: &Result<T>) {
        let mut refused_at = self.refused_at.lock().expect("nothing panics under the lock");
        match outcome {
            Ok(_) => *refused_at = None,
            Err(Error::Full(_)) if self.disk.is_none() => *refused_at = Some(Instant::now()),
            Err(_) => {}
        }
    }
}

impl Store {
    /// Fails unless uploads can be taken.
    pub async fn check_room(&self) -> Result<()> {
        let refused_at = *self.room.refused_at.lock().expect("nothing panics under the lock");
        if refused_at.is_some_and(|time| time.elapsed() < FULL_FOR) {
            return Err(Error::Full("Postgres has just refused an upload".into()));
        }
        self.require_room(SMALL_UPLOAD).await
    }

    pub(super) async fn require_room(&self, bytes: usize) -> Result<()> {
        let Some((free, reserve)) = self.room.free() else { return Ok(()) };
        let wanted = reserve + bytes as u64;
        if free >= wanted {
            self.room.restore_ballast();
            return Ok(());
        }
        // Deleted files leave holes in their table, which new ones fill.
        if free >= reserve / 2 && free + self.holes().await? >= wanted + reserve / 2 {
            return Ok(());
        }
        Err(Error::Full(format!(
            "{} MiB are free, and {} MiB are kept for cleaning up",
            free >> 20,
            reserve >> 20
        )))
    }

    /// The bytes of the files' table that hold nothing, at the least.
    async fn holes(&self) -> Result<u64> {
        let query = sqlx::query_scalar!(
            r#"select greatest(0, pg_table_size('blobs') - coalesce(sum(octet_length(zstd) + 200), 0) * 1.1)::bigint as "bytes!" from blobs"#
        );
        Ok(query.fetch_one(&self.pool).await? as u64)
    }

    /// Makes deleted rows' space usable, and returns it to the disk where much is gone and a copy of the rest fits.
    pub(super) async fn reclaim(&self) -> Result<()> {
        for table in LARGE_TABLES {
            sqlx::raw_sql(AssertSqlSafe(format!("vacuum {table}"))).execute(&self.pool).await?;
        }
        let size = sqlx::query_scalar!(r#"select pg_total_relation_size('blobs') as "bytes!""#)
            .fetch_one(&self.pool)
            .await? as u64;
        let holes = self.holes().await?;
        // The copy is written to the log as well.
        let fits = self
            .room
            .free()
            .is_some_and(|(free, reserve)| free > 2 * size.saturating_sub(holes) + reserve / 4);
        if fits && holes > size / 4 {
            sqlx::raw_sql("vacuum full blobs").execute(&self.pool).await?;
        }
        self.room.restore_ballast();
        Ok(())
    }
}
