//! `wavegauge opt`: the MIR after the passes.

use std::path::PathBuf;

use super::{Outcome, Status, files};
use crate::limits::Limits;
use crate::report::{self, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// - is standard input.
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: Arguments) -> Outcome {
    let mir =
        report::optimize(&files::read(&arguments.file)?, &arguments.options, &Limits::default());
    files::print(&mir.map_err(|error| files::in_file(&arguments.file, error))?)?;
    Ok(Status::Success)
}
