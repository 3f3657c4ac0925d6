//! Black-box tests of the `wavegauge` binary, a module a topic.

mod analyze;
mod binaries;
mod causes;
mod dashboard;
mod docs;
mod gate;
mod help;
mod readme;
mod service;
mod support;
