//! Facts about the hardware and the compiler's model of it. Knows nothing of MIR text.

mod budget;
mod calculator;
mod id;
pub mod isa;
mod launch;
mod launch_bound;
mod occupancy;
mod processor;
mod registers;
mod resolve;
mod rule;
mod subtarget;
#[cfg(test)]
mod tests;
mod workgroups;

pub use budget::{Budget, FunctionFacts, RegisterCounts};
pub use calculator::{
    OccupancyQuery, TargetDescription, calculate_occupancy, occupancy_caveats, targets,
};
pub use id::TargetId;
pub use launch::{Footprint, relaunch};
pub use launch_bound::{LaunchBound, launch_bound_too_large, waves_held_to};
pub use occupancy::Usage;
pub use processor::{Family, Generation, Processor};
pub use resolve::TargetSources;
pub use rule::Rule;
pub use subtarget::{Os, Target};
pub use workgroups::{Bounds, MAX_WORKGROUP_SIZE};
