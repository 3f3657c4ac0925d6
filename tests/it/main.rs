//! Black-box tests of the `wavegauge` binary, a module a topic.

mod binaries;
#[cfg(feature = "service")]
mod service;
mod support;
