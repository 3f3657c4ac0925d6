//! `wavegauge compare`: the gate, on two commits that the service holds or on two local builds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use compare::{Filter, Format, KernelStatus, Notes, Policy, Verdict};
use model::{Options, Profile};
use rayon::prelude::*;

use super::flags::{AnalysisFlags, one_of};
use super::policy::Search;
use super::{Failure, Outcome, Status, files};
use crate::client::{self, Llc};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, folder or archive to compare AFTER with, with no server.
    #[arg(requires = "after")]
    before: Option<PathBuf>,
    /// The newer one.
    after: Option<PathBuf>,
    #[command(flatten)]
    search: Search,
    #[arg(long, value_parser = one_of::<Format>(), default_value = "text")]
    format: Format,
    #[command(flatten, next_help_heading = "Commits on a server")]
    commits: Commits,
    #[command(flatten, next_help_heading = "Pull requests")]
    comment: client::CommentFlags,
    #[command(flatten, next_help_heading = "Rows")]
    rows: RowFlags,
    #[command(flatten, next_help_heading = "Analysis of local files")]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

#[derive(clap::Args)]
struct Commits {
    /// A commit's id, a unique prefix or a branch. By default, the head's baseline.
    #[arg(long, value_name = "COMMIT", conflicts_with = "before")]
    base: Option<String>,
    /// By default, the commit checked out.
    #[arg(long, value_name = "COMMIT", conflicts_with = "before")]
    head: Option<String>,
    /// The branch to look for the baseline on. By default, the one that the pull or merge request targets, else the
    /// default branch.
    #[arg(long, value_name = "BRANCH", conflicts_with_all = ["before", "base"])]
    into: Option<String>,
    /// How long to wait for uploads and analyses that are under way.
    #[arg(long, value_name = "SECONDS", default_value_t = 300, conflicts_with = "before")]
    wait: u64,
    #[command(flatten)]
    service: client::ServiceFlags,
}

#[derive(Clone, clap::Args)]
struct RowFlags {
    /// List only kernels with these statuses, with commas between, such as regressed,improved.
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = one_of::<KernelStatus>())]
    status: Vec<KernelStatus>,
    /// List only modules that match. * stands for any text and ? for one character.
    #[arg(long, value_name = "PATTERN")]
    module: Option<String>,
    /// List only kernels whose symbol or demangled name matches.
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// List only targets that match.
    #[arg(long = "only-target", id = "only_target", value_name = "PATTERN")]
    target: Option<String>,
    /// List only variants that match.
    #[arg(long, value_name = "PATTERN")]
    variant: Option<String>,
    /// List at most this many kernels, worst first.
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Compare and gate device functions as well as kernels and shaders.
    #[arg(long)]
    functions: bool,
    /// Sum up the instances of each template: in place of the kernels in text and Markdown, and beside them in JSON.
    #[arg(long)]
    group: bool,
}

impl From<RowFlags> for Filter {
    fn from(flags: RowFlags) -> Self {
        let RowFlags { status, module, kernel, target, variant, limit, functions, group } = flags;
        Self { status, module, kernel, target, variant, limit, functions, group }
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let ((policy, policy_file), profile) =
        (arguments.search.policy()?, arguments.search.profile()?);
    let (verdict, report) = match arguments.before.as_deref().zip(arguments.after.as_deref()) {
        Some((before, after)) => compare_here(&arguments, [before, after], &policy, profile)?,
        None => ask_service(arguments, &policy_file, profile.as_ref())?,
    };
    files::print(&report)?;
    Ok(match verdict {
        Verdict::Pass => Status::Success,
        Verdict::Regression => Status::Regression,
        Verdict::Inconclusive => Status::Inconclusive,
    })
}

fn compare_here(
    arguments: &Arguments,
    paths: [&Path; 2],
    policy: &Policy,
    profile: Option<Profile>,
) -> Result<(Verdict, String), Failure> {
    let builds = client::find_sides(
        paths,
        &arguments.analysis.options(),
        &arguments.search.exclusions(policy),
    )?;
    let [mut base, mut head] = client::analyze_builds(&builds, &arguments.llc)?;
    [base.commit, head.commit] = paths.map(|path| Some(path.display().to_string()));
    let notes = Notes { profile: profile.map(Arc::new), ..Notes::default() };
    let mut comparison =
        compare::compare(&base, &head, notes, policy, &arguments.rows.clone().into());
    let rows = Vec::from_iter(comparison.rows_to_annotate(arguments.format));
    rows.into_par_iter().for_each(|row| client::annotate(row, &builds[1], &arguments.llc));

    let unwritten = |error| Failure::bad_input(format!("cannot write the report: {error}"));
    let render = |format| compare::render(&comparison, format).map_err(unwritten);
    if arguments.comment.comment.is_some() {
        arguments.comment.publish(&render(Format::Markdown)?);
    }
    Ok((comparison.verdict, render(arguments.format)?))
}

fn ask_service(
    arguments: Arguments,
    policy: &[u8],
    profile: Option<&Profile>,
) -> Result<(Verdict, String), Failure> {
    if arguments.analysis.options() != Options::default() || !arguments.search.exclude.is_empty() {
        let message =
            "analysis options apply to local files; a commit has those that it was submitted with";
        return Err(Failure::bad_input(message));
    }
    let Commits { base, head, into, wait, service } = arguments.commits;
    let service = client::Service::new(service)?;
    let into = into.or_else(|| client::Commit::current_target().filter(|_| head.is_none()));
    let head = head.map_or_else(client::Commit::current_id, Ok)?;
    let (base, into, filter) = (base.as_deref(), into.as_deref(), &arguments.rows.clone().into());
    let request = client::Request { base, head: &head, into, policy, profile, filter };
    let (verdict, report) = service.compare(&request, arguments.format, wait)?;
    if arguments.comment.comment.is_some() {
        let markdown = match arguments.format {
            Format::Markdown => report.clone(),
            _ => service.compare(&request, Format::Markdown, 0)?.1,
        };
        arguments.comment.publish(&format!(
            "{markdown}\n[Open in the dashboard](<{}>)\n",
            service.link(&request)
        ));
    }
    Ok((verdict, report))
}
