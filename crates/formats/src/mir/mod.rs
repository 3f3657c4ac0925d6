//! Machine IR as LLVM writes it.

mod info;
mod print;
mod read;
mod yaml;

pub use print::print_module;
pub use read::{Document, Module};

/// A function with one of each form that the reader knows, as the printer lays it out.
pub const EVERY_FORM: &str = include_str!("read/every_form.mir");

/// Reads the first function of a test's MIR.
pub fn parse_function(text: &str) -> ir::Function<'_> {
    let limits = model::Limits::default();
    let module = Module::split(text, &limits).unwrap_or_else(|error| panic!("{error}"));
    module.documents[0].parse(&limits).unwrap_or_else(|error| panic!("{error}"))
}

/// Wraps a test's blocks, indented by anything, in a function named `f`.
pub fn with_body(body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{lines}...\n")
}
