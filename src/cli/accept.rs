//! `wavegauge accept`: writes the waivers for the current comparison into the policy.

use model::text::{count, printable};

use super::compare::Subjects;
use super::files::{self, in_file};
use super::{Failure, Outcome, Status, policy};

#[derive(clap::Args)]
pub struct Arguments {
    /// Why the regressions are meant. Each waiver records it.
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    subjects: Subjects,
}

pub fn run(Arguments { reason, subjects }: Arguments) -> Outcome {
    if reason.trim().is_empty() {
        return Err(Failure::bad_input("--reason is empty: say why the regressions are meant"));
    }
    let path = subjects.search.policy_path().unwrap_or_else(policy::default_path);
    let (_, file) = subjects.search.policy()?;
    let accepted = compare::accept(&subjects.json()?, &file, &reason)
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
    for reason in &accepted.unanswered {
        lines.push(format!("Still inconclusive: {}", printable(reason)));
    }
    files::print(&(lines.join("\n") + "\n"))?;
    Ok(if accepted.unanswered.is_empty() { Status::Success } else { Status::Inconclusive })
}
