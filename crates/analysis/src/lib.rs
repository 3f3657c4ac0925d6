//! Facts computed from a function. An analysis is a value: a pass that changes what it describes computes it again.

mod abi;
mod alias;
mod call_graph;
mod cfg;
mod dominators;
pub mod findings;
mod fingerprint;
mod frequency;
mod live_range_calc;
mod liveness;
mod loops;
mod phys_liveness;
mod phys_pressure;
mod pressure;
mod resources;
mod segment;
mod shape;
#[cfg(test)]
mod tests;

pub use abi::Abi;
pub use alias::{AliasAnalysis, Location, overlap};
pub use call_graph::add_callees;
pub use cfg::Cfg;
pub use dominators::DomTree;
pub use fingerprint::fingerprint;
pub use frequency::block_frequencies;
pub use live_range_calc::{BlockLiveness, FlowGraph, LiveRangeCalc};
pub use liveness::Liveness;
pub use loops::{Loop, Loops};
pub use pressure::{LiveLanes, PressureCurve};
pub use resources::{Floor, ResourceUse};
pub use segment::{Segment, Segments};
pub use shape::shape;
