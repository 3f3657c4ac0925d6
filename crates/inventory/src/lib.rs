//! The search of a build: its paths in, its modules out, and a [`Fate`] for every file.
//!
//! `walk` lists the files and `search` opens each. A file that holds no code to read gets its fate there. The others
//! are named (`manifest`, `triton`), and each then becomes a duplicate (`duplicates`) or part of a module (`modules`).

mod build;
mod duplicates;
mod extent;
mod fate;
mod file;
mod includes;
mod manifest;
mod modules;
mod names;
mod place;
mod search;
mod triton;
mod walk;

use std::fmt::Display;
use std::path::Path;

pub use build::Build;
pub use fate::{Fate, Fates, Record};
pub use includes::with_includes;
use model::Error;
pub use modules::{Module, batches};
pub use triton::launch_file_beside;

fn fault(path: &Path, what: impl Display) -> Error {
    Error::bad_input(what.to_string()).in_file(path)
}
