//! Bounds on one analysis. Input past one of them is refused before it costs time or memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Deadline, Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub deadline: Deadline,
    /// Functions in a module.
    pub functions: usize,
    /// Basic blocks in a function.
    pub blocks: usize,
    /// The highest number that a virtual register may have.
    pub register_number: u32,
    /// Depth of brackets and of YAML collections.
    pub nesting: usize,
    /// Bytes in a function's name.
    pub name_length: usize,
    /// Bytes that one compressed offload bundle may unpack to. A library has one for each source file.
    pub unpacked_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            deadline: Deadline::NONE,
            functions: 100_000,
            blocks: 200_000,
            register_number: 16_000_000,
            nesting: 64,
            name_length: 65_536,
            unpacked_bytes: 1 << 30,
        }
    }
}

/// What is left of the bytes that one file may unpack to. Entries can overlap, nest or be compressed, so its own size
/// does not bound the work.
#[derive(Debug)]
pub struct Allowance {
    whole: u64,
    left: AtomicU64,
}

impl Allowance {
    /// Libraries of kernels shrink to a thirtieth at best.
    pub fn for_file(size: usize) -> Self {
        let whole = (size as u64).saturating_mul(200).saturating_add(256 << 20).min(64 << 30);
        Self { whole, left: AtomicU64::new(whole) }
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        let left = self.left.update(Relaxed, Relaxed, |left| left.saturating_sub(bytes));
        let refusal = || {
            format!("it unpacks to over {} MiB, the most for a file of its size", self.whole >> 20)
        };
        if bytes <= left { Ok(()) } else { Err(Error::too_large(refusal())) }
    }

    pub fn is_spent(&self) -> bool {
        self.left.load(Relaxed) == 0
    }
}
