//! The regression that `blame` or `reduce` looks into.

use std::path::PathBuf;

use compare::Cause;
use model::figures::Figure;

use super::flags::{AnalysisFlags, one_of};
use super::policy::Search;
use super::{Failure, files};
use crate::client::compilers::{Case, Question, Sides, figure_named};

#[derive(clap::Args)]
pub struct CaseFlags {
    /// LLVM IR or bitcode. - is standard input.
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// A symbol or demangled name. By default, the only kernel.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Which of the regression's causes to follow. By default, the gravest.
    #[arg(long, value_parser = one_of::<Cause>())]
    cause: Option<Cause>,
    /// Follow a figure that got worse, such as total_vgprs or instructions, whether or not that fails the gate.
    #[arg(long, value_name = "NAME", value_parser = figure, conflicts_with = "cause")]
    figure: Option<Figure>,
    /// By default, the nearest wavegauge.toml from here up to the repository's root.
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Compilers")]
    sides: Sides,
    #[command(flatten, next_help_heading = "Analysis")]
    analysis: AnalysisFlags,
}

fn figure(name: &str) -> Result<Figure, String> {
    figure_named(name).ok_or_else(|| {
        let names = Vec::from_iter(model::figures::STORED.iter().map(|figure| figure.name));
        format!("it is not one of {}", names.join(", "))
    })
}

impl CaseFlags {
    pub fn open(&self) -> Result<Case, Failure> {
        let question = Question {
            path: &self.path,
            file: &files::read(&self.path)?,
            kernel: self.kernel.as_deref(),
            options: self.analysis.options(),
            policy_file: Search::of_policy(self.policy.clone()).policy()?.1,
            cause: self.cause,
            figure: self.figure,
        };
        Ok(Case::open(&question, &self.sides)?)
    }
}
