//! The search of a build: its paths in, its modules out.

mod extent;
mod files;
mod manifest;
mod modules;
mod names;
mod repeats;
mod triton;

use std::fmt::Display;
use std::path::Path;

pub use extent::Extent;
use model::{Error, Result};
pub use modules::{Build, Module, batches};

fn fault(path: &Path, what: impl Display) -> Error {
    Error::bad_input(format!("{}: {what}", path.display()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| fault(path, error))
}
