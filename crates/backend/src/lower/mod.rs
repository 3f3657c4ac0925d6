//! The passes that take a function out of SSA form.

pub mod coalescer;
pub mod phi_elimination;
pub mod two_address;
