//! `wavegauge opt`: the MIR after the passes.

use std::path::PathBuf;

use super::llc::Llc;
use super::{Outcome, Status, files};
use crate::limits::Limits;
use crate::report::{self, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// - is standard input.
    file: PathBuf,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    llc: Llc,
}

pub fn run(arguments: Arguments) -> Outcome {
    let file = files::read(&arguments.file)?;
    let file = arguments.llc.to_mir(&arguments.file, file, &arguments.options)?;
    let mir = report::optimize(&file, &arguments.options, &Limits::default());
    files::print(&mir.map_err(|error| files::in_file(&arguments.file, error))?)?;
    Ok(Status::Success)
}
