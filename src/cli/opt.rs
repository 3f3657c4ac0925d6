//! `wavegauge opt`: the MIR after the passes.

use std::path::PathBuf;

use model::Limits;

use super::flags::AnalysisFlags;
use super::{Outcome, Status, files};
use crate::client::Llc;

#[derive(clap::Args)]
pub struct Arguments {
    /// MIR or LLVM IR. - is standard input.
    file: PathBuf,
    #[command(flatten)]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

pub fn run(arguments: Arguments) -> Outcome {
    let file = files::read(&arguments.file)?;
    let file = arguments.llc.to_mir(&arguments.file, file, &arguments.analysis.options())?;
    let mir = analyzer::optimize(&file, &arguments.analysis.options(), &Limits::default());
    files::print(&mir.map_err(|error| files::in_file(&arguments.file, error))?)?;
    Ok(Status::Success)
}
