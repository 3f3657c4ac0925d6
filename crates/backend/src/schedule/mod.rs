//! The two schedulers, and the regions and dependence graphs that they share.
//!
//! `stages` follows LLVM's `GCNScheduleDAGMILive`: it cuts blocks into regions, schedules each with `list`, and tries again
//! under other limits while a wave can be won. `min_pressure` looks only for the fewest registers. Both reorder
//! instructions within a region and keep every edge of its `graph`, so the code computes the same.

mod access;
mod cluster;
mod decode;
mod distances;
mod graph;
mod kinds;
mod list;
mod lists;
mod min_pressure;
mod pipeline;
mod ranking;
mod region;
mod region_pressure;
mod remat;
mod stages;
mod strategy;
#[cfg(test)]
mod tests;
mod tracker;
mod values;
mod zone;

pub use min_pressure::PASS as MIN_PRESSURE_SCHEDULER;
pub use stages::PASS as MACHINE_SCHEDULER;
