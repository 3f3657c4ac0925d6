//! What the rows of a large table decode to, each kept from its first use.

use std::sync::OnceLock;

const CHUNK: usize = 64;

type Chunk<T> = [OnceLock<Box<T>>; CHUNK];

/// In chunks that are made when wanted: a static cell for every row would cost a page fault for each few that are used.
pub struct Decoded<T, const CHUNKS: usize>([OnceLock<Box<Chunk<T>>>; CHUNKS]);

pub const fn chunks(rows: usize) -> usize {
    rows.div_ceil(CHUNK)
}

impl<T, const CHUNKS: usize> Decoded<T, CHUNKS> {
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; _])
    }

    #[inline]
    pub fn get(&self, row: usize, decode: impl FnOnce() -> T) -> &T {
        let chunk = self.0[row / CHUNK].get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        chunk[row % CHUNK].get_or_init(|| Box::new(decode()))
    }
}
