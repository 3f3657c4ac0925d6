//! `wavegauge accept`: writes the waivers for the current comparison into the policy.

use compare::Filter;
use model::text::{count, printable};

use super::compare::Subjects;
use super::files::{self, in_file};
use super::{Failure, Outcome, Status, policy};

#[derive(clap::Args)]
pub struct Arguments {
    /// Why the regressions are meant. Each waiver records it.
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Accept only kernels whose symbol or demangled name matches. * stands for any text and ? for one character.
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// Accept only kernels of modules that match.
    #[arg(long, value_name = "PATTERN")]
    module: Option<String>,
    /// Accept only kernels for targets that match.
    #[arg(long, value_name = "PATTERN")]
    only_target: Option<String>,
    /// Accept only kernels of variants that match.
    #[arg(long, value_name = "PATTERN")]
    variant: Option<String>,
    #[command(flatten)]
    subjects: Subjects,
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { reason, kernel, module, only_target: target, variant, subjects } = arguments;
    if reason.trim().is_empty() {
        return Err(Failure::bad_input("--reason is empty: say why the regressions are meant"));
    }
    let path = subjects.search.policy_path().unwrap_or_else(policy::default_path);
    let (_, file) = subjects.search.policy()?;
    let only = Filter { kernel, module, target, variant, ..Filter::default() };
    let accepted = compare::accept(&subjects.json()?, &file, &reason, &only)
        .map_err(|error| in_file(&path, error))?;

    let mut lines = Vec::new();
    if accepted.waivers.is_empty() {
        lines.push("There is no regression to accept.".to_owned());
    } else {
        std::fs::write(&path, &accepted.file).map_err(|error| in_file(&path, error))?;
        let waivers = count(accepted.waivers.len(), "waiver");
        let path = printable(&path.to_string_lossy());
        lines.push(format!("Added {waivers} to {path}. Commit it with the change.\n"));
        lines.extend(accepted.waivers);
    }
    if accepted.left_out > 0 {
        lines.push(format!(
            "Not accepted: {} that the patterns leave out.",
            count(accepted.left_out, "regression")
        ));
    }
    for reason in &accepted.unanswered {
        lines.push(format!("Still inconclusive: {}", printable(reason)));
    }
    files::print(&(lines.join("\n") + "\n"))?;
    Ok(if accepted.unanswered.is_empty() { Status::Success } else { Status::Inconclusive })
}
