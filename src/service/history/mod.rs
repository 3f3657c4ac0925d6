//! The rules for branches, baselines, shards and unread files. Pure functions: the store reads what they need.

pub mod baseline;
pub mod files;
pub mod graph;
pub mod shards;
#[cfg(test)]
mod testing;
