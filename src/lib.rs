//! Occupancy, register pressure and spills of AMD GPU kernels, from LLVM Machine IR.
//!
//! The stable interfaces are the command line and the HTTP API; `docs/architecture.md` maps the code.

// Parts of the analyzer have no caller but the service.
#![cfg_attr(not(feature = "service"), allow(dead_code, unused_imports))]

mod analysis;
#[cfg(feature = "service")]
mod api;
mod artifact;
mod cli;
mod client;
mod compare;
mod deadline;
mod error;
mod explain;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
#[cfg(feature = "service")]
mod jobs;
mod limits;
#[cfg(feature = "service")]
mod metrics;
mod mir;
mod passes;
mod report;
#[cfg(feature = "service")]
mod store;
mod target;
#[cfg(feature = "service")]
mod web;

pub use cli::run_command_line;
