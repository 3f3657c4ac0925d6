//! `wavegauge reduce`: the smallest IR on which the head's compiler is still worse in the same way.

use std::path::PathBuf;
use std::time::Duration;

use compare::words;
use model::text::{count, line_ends, printable};

use super::case::CaseFlags;
use super::{Failure, Outcome, Status, files};
use crate::client::compilers::reduce;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the test.
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// When to stop, and write the smallest so far.
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
    /// By default, the one beside the base's llc, beside the head's, or on the PATH.
    #[arg(long, value_name = "PROGRAM")]
    llvm_reduce: Option<PathBuf>,
    #[command(flatten)]
    case: CaseFlags,
}

pub fn run(Arguments { output, time_limit, llvm_reduce, case }: Arguments) -> Outcome {
    // Better to find out now that it cannot be written.
    let folder = std::path::absolute(&output).map_err(|error| files::in_file(&output, error))?;
    tempfile::tempfile_in(folder.parent().unwrap_or(&folder))
        .map_err(|error| files::in_file(&output, error))?;

    let case = case.open()?;
    let symptom = case.symptom.ok_or_else(|| {
        Failure::bad_input(format!(
            "{} shows no such regression under these compilers, so there is nothing to reduce",
            case.row.latest().display_name
        ))
    })?;
    let before = count(line_ends(&case.text), "line");
    eprintln!("Reducing {before}, for up to {time_limit} s.");
    let reduced =
        reduce::reduce(&case, symptom, llvm_reduce, Duration::from_secs(time_limit.into()))?;
    std::fs::write(&output, &reduced.text).map_err(|error| files::in_file(&output, error))?;

    let after = count(line_ends(&reduced.text), "line");
    let mut lines = vec![format!(
        "Wrote {after} to {}: {}.",
        files::shown(&output),
        words::changes(&reduced.row)
    )];
    lines
        .extend(reduced.unfinished.map(|why| printable(&format!("It may get smaller, as {why}."))));
    files::print(&(lines.join("\n") + "\n")).map(|()| Status::Success)
}

#[derive(clap::Args)]
pub struct TestArguments {
    folder: PathBuf,
    candidate: PathBuf,
}

/// To llvm-reduce, success means that the candidate is interesting.
pub fn test(TestArguments { folder, candidate }: TestArguments) -> Outcome {
    Ok(if reduce::test(&folder, &candidate)? { Status::Success } else { Status::Inconclusive })
}
