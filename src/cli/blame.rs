//! `wavegauge blame`: the pass of llc that makes a kernel worse.

use super::case::CaseFlags;
use super::flags::Format;
use super::{Outcome, Status, files};
use crate::client::compilers::blame;
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    case: CaseFlags,
}

pub fn run(Arguments { format, case }: Arguments) -> Outcome {
    let case = case.open()?;
    let blame = blame::blame(&case)?;
    files::print(&match format {
        Format::Text => text::blame::text(&blame, &case),
        Format::Json => files::json_line(&blame)?,
    })?;
    let is_unsolved = case.symptom.is_some() && blame.passes.is_empty();
    Ok(if is_unsolved { Status::Inconclusive } else { Status::Success })
}
