//! Black-box tests of the `wavegauge` binary, a module a topic.

mod binaries;
