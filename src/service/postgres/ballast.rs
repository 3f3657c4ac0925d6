//! A file that only takes up space, so that a clean-up has some when something else has filled the disk.
//!
//! Postgres must write its log to delete a row, and even to start.

use std::fs::{self, File};
use std::io::{Result, Write};
use std::path::{Path, PathBuf};

/// Four segments of the log.
const MOST_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub struct Ballast {
    path: PathBuf,
    bytes: u64,
}

impl Ballast {
    /// It is a quarter of the disk's reserve, at most.
    pub fn new(data_dir: &Path, reserve: u64) -> Self {
        Self { path: data_dir.join("ballast"), bytes: (reserve / 4).min(MOST_BYTES) }
    }

    pub fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Writes it, if it is not there and leaves as much again free.
    pub fn restore(&self) -> Result<()> {
        if self.size() >= self.bytes || self.free_bytes()? < 2 * self.bytes {
            return Ok(());
        }
        // A file system that compresses would store zeros in no space.
        let mut noise = vec![0; 1 << 20];
        getrandom::fill(&mut noise).map_err(std::io::Error::other)?;
        let mut file = File::create(&self.path)?;
        for _ in 0..self.bytes.div_ceil(noise.len() as u64) {
            file.write_all(&noise)?;
        }
        Ok(())
    }

    /// Deletes it if the disk has less free than it takes, and says whether it did.
    pub fn drop_if_full(&self) -> Result<bool> {
        let is_needed = self.size() > 0 && self.free_bytes()? < self.size();
        if is_needed {
            fs::remove_file(&self.path)?;
        }
        Ok(is_needed)
    }

    /// Of its disk, without what it takes itself.
    #[allow(clippy::useless_conversion, reason = "the types differ between systems")]
    pub fn free_bytes(&self) -> Result<u64> {
        let disk = nix::sys::statvfs::statvfs(self.path.parent().unwrap_or(&self.path))?;
        Ok(u64::from(disk.blocks_available()) * u64::from(disk.fragment_size()))
    }
}
