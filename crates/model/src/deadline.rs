//! A time limit that long loops poll, since a thread cannot be killed.

use std::time::{Duration, Instant};

use super::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NONE: Self = Self(None);

    pub fn after(limit: Duration) -> Self {
        Self(Instant::now().checked_add(limit))
    }

    /// Reads the clock, so call it once a block or every few thousand steps.
    pub fn instant(self) -> Option<Instant> {
        self.0
    }

    pub fn check(self) -> Result<()> {
        match self.0 {
            Some(end) if Instant::now() >= end => {
                Err(Error::new(ErrorKind::Timeout, "the analysis ran past its time limit"))
            }
            _ => Ok(()),
        }
    }
}
