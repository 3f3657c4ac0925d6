//! Occupancy, register pressure and spills of AMD GPU kernels, from LLVM Machine IR.
//!
//! The stable interfaces are the command line and the HTTP API; `docs/architecture.md` maps the code.

mod analysis;
mod artifact;
mod cli;
mod client;
mod compare;
mod deadline;
mod error;
mod limits;
mod mir;
mod passes;
mod report;
mod target;

pub use cli::run_command_line;
