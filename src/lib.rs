//! Occupancy, register pressure and spills of AMD GPU kernels, from LLVM Machine IR and binaries.
//!
//! The stable interfaces are the command line and the HTTP API; `docs/architecture.md` maps the code.

mod cli;
mod client;
mod service;
mod text;

pub use cli::run_command_line;
