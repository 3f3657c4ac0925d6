//! The two schedulers, and the regions and dependence graphs that they share.

mod access;
mod cluster;
mod graph;
mod list;
mod region;
mod region_pressure;
mod remat;
mod stages;
#[cfg(test)]
mod tests;
mod tracker;
mod zone;

pub use stages::PASS as MACHINE_SCHEDULER;
