//! Black-box tests of the `wavegauge` binary, a module a topic.

mod analyze;
mod binaries;
mod gate;
#[cfg(feature = "service")]
mod service;
mod support;
