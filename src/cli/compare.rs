//! `wavegauge compare`: the gate, on two commits that the service holds, two local builds, or one of each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use compare::{Comparison, Filter, Format, KernelStatus, Notes, Policy, Side, Verdict};
use inventory::Build;
use model::Options;
use rayon::prelude::*;

use super::flags::{AnalysisFlags, one_of};
use super::policy::Search;
use super::{Failure, Outcome, Status, files};
use crate::client::{self, CommentFlags, Commit, Llc, Service, ServiceFlags, StoredSide};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_parser = one_of::<Format>(), default_value = "text")]
    format: Format,
    #[command(flatten)]
    subjects: Subjects,
    #[command(flatten, next_help_heading = "Pull requests")]
    comment: CommentFlags,
    #[command(flatten, next_help_heading = "Rows")]
    rows: RowFlags,
}

#[derive(clap::Args)]
pub struct Subjects {
    /// A file, folder or archive to compare AFTER with, with no server. With --base, the build to hold against that commit.
    before: Option<PathBuf>,
    /// The newer one.
    after: Option<PathBuf>,
    #[command(flatten)]
    pub search: Search,
    /// BEFORE's policy, whose waivers of a regression are spent. By default in a CI job, the baseline's from git.
    #[arg(long, value_name = "FILE", requires = "after")]
    base_policy: Option<PathBuf>,
    /// The name and version of the compiler of the newer local build, as a forecast cannot show what a new one does.
    #[arg(long, value_name = "NAME", requires = "before")]
    compiler: Option<String>,
    /// That of BEFORE.
    #[arg(long, value_name = "NAME", requires_all = ["after", "compiler"])]
    base_compiler: Option<String>,
    #[command(flatten, next_help_heading = "Commits on a server")]
    commits: Commits,
    #[command(flatten, next_help_heading = "Analysis of local files")]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

#[derive(clap::Args)]
struct Commits {
    /// A commit's id, a unique prefix or a branch. By default, the head's baseline.
    #[arg(long, value_name = "COMMIT", conflicts_with = "after")]
    base: Option<String>,
    /// By default, the commit checked out.
    #[arg(long, value_name = "COMMIT", conflicts_with = "before")]
    head: Option<String>,
    /// The branch to look for the baseline on. By default, the one that the pull or merge request targets, else the
    /// default branch.
    #[arg(long, value_name = "BRANCH", conflicts_with_all = ["before", "base"])]
    into: Option<String>,
    /// How long to wait for uploads and analyses that are under way, and for a baseline that has no results.
    #[arg(long, value_name = "SECONDS", default_value_t = 300, conflicts_with = "after")]
    wait: u64,
    #[command(flatten)]
    service: ServiceFlags,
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
    /// In text and Markdown, list every kernel that changed and every reason, however many there are.
    #[arg(long, conflicts_with = "comment")]
    all: bool,
}

impl From<RowFlags> for Filter {
    fn from(flags: RowFlags) -> Self {
        let RowFlags { status, module, kernel, target, variant, limit, functions, group, all } =
            flags;
        Self { status, module, kernel, target, variant, limit, functions, group, all }
    }
}

pub fn run(Arguments { format, subjects, comment, rows }: Arguments) -> Outcome {
    let comment = comment.comment.is_some().then_some(&comment);
    let (verdict, report) = subjects.compare(format, &rows.into(), comment)?;
    files::print(&report)?;
    Ok(match verdict {
        Verdict::Pass => Status::Success,
        Verdict::Regression => Status::Regression,
        Verdict::Inconclusive => Status::Inconclusive,
    })
}

impl Subjects {
    /// The whole comparison.
    pub fn json(&self) -> Result<String, Failure> {
        Ok(self.compare(Format::Json, &Filter::default(), None)?.1)
    }

    fn compare(
        &self,
        format: Format,
        filter: &Filter,
        comment: Option<&CommentFlags>,
    ) -> Result<(Verdict, String), Failure> {
        let (mut comparison, head) = match (&self.before, &self.after, &self.commits.base) {
            (None, ..) => return self.ask_service(format, filter, comment),
            (Some(before), Some(after), _) => self.compare_builds([before, after], filter)?,
            (Some(path), None, Some(base)) => self.compare_with_commit(base, path, filter)?,
            (Some(_), None, None) => {
                return Err(Failure::bad_input(
                    "name a second build, or a stored commit with --base",
                ));
            }
        };
        let rows = Vec::from_iter(comparison.rows_to_annotate(format));
        rows.into_par_iter().for_each(|row| client::annotate(row, &head, &self.llc));

        let unwritten = |error| Failure::bad_input(format!("cannot write the report: {error}"));
        let render = |format| compare::render(&comparison, format).map_err(unwritten);
        if let Some(comment) = comment {
            comment.publish(&render(Format::Markdown)?);
        }
        Ok((comparison.verdict, render(format)?))
    }

    fn compare_builds(
        &self,
        paths: [&Path; 2],
        filter: &Filter,
    ) -> Result<(Comparison, Build), Failure> {
        if self.compiler.is_some() && self.base_compiler.is_none() {
            return Err(Failure::bad_input("--compiler needs --base-compiler to be held against"));
        }
        let (policy, _) = self.search.policy()?;
        let notes = Notes {
            profile: self.search.profile()?.map(Arc::new),
            base_policy: self.base_policy()?.map(Arc::new),
            ..Notes::default()
        };
        let builds =
            client::find_sides(paths, &self.analysis.options(), &self.search.exclusions(&policy))?;
        let [mut base, mut head] = client::analyze_builds(&builds, &self.llc)?;
        label(&mut base, paths[0], &self.base_compiler);
        label(&mut head, paths[1], &self.compiler);
        let [_, build] = builds;
        Ok((compare::compare(&base, &head, notes, &policy, filter), build))
    }

    /// The build is taken for the variant that the rows are limited to.
    fn compare_with_commit(
        &self,
        base: &str,
        path: &Path,
        filter: &Filter,
    ) -> Result<(Comparison, Build), Failure> {
        let (policy, _) = self.search.policy()?;
        let exclude = self.search.exclusions(&policy);
        let variant = filter.variant.as_deref().filter(|name| !name.is_empty());
        let build = Build::find(&[path.to_owned()], variant, &self.analysis.options(), &exclude)?;
        let builds = [build.require_modules(path.display())?];
        let mut base =
            StoredSide::fetch(&Service::new(&self.commits.service)?, base, self.commits.wait)?;
        if variant.is_some() {
            base.side.slots.retain(|slot| slot.variant.as_deref() == variant);
        }
        let [mut head] = client::analyze_builds(&builds, &self.llc)?;
        label(&mut head, path, &self.compiler);
        let notes = Notes {
            profile: self.search.profile()?.or(base.profile).map(Arc::new),
            base_policy: base.policy.map(Arc::new),
            ..Notes::default()
        };
        let [build] = builds;
        Ok((compare::compare(&base.side, &head, notes, &policy, filter), build))
    }

    fn base_policy(&self) -> Result<Option<Policy>, Failure> {
        if let Some(path) = &self.base_policy {
            return Policy::parse(&files::read(path)?)
                .map(Some)
                .map_err(|error| files::in_file(path, error));
        }
        let file = self.search.policy_path().and_then(|path| client::policy_of_baseline(&path));
        // A request may be there to mend it.
        Ok(file.and_then(|file| Policy::parse(&file).ok()))
    }

    fn ask_service(
        &self,
        format: Format,
        filter: &Filter,
        comment: Option<&CommentFlags>,
    ) -> Result<(Verdict, String), Failure> {
        if self.analysis.options() != Options::default() || !self.search.exclude.is_empty() {
            let message = "analysis options apply to local files; a commit has those that it was submitted with";
            return Err(Failure::bad_input(message));
        }
        let (_, policy) = self.search.policy()?;
        let profile = self.search.profile()?;
        let Commits { base, head, into, wait, service } = &self.commits;
        let service = Service::new(service)?;
        let into = into.clone().or_else(|| Commit::current_target().filter(|_| head.is_none()));
        let request = client::Request {
            base: base.as_deref(),
            head: &head.clone().map_or_else(Commit::current_id, Ok)?,
            into: into.as_deref(),
            policy: &policy,
            profile: profile.as_ref(),
            filter,
        };
        let (verdict, report) = service.compare(&request, format, *wait)?;
        if let Some(comment) = comment {
            let markdown = match format {
                Format::Markdown => report.clone(),
                _ => service.compare(&request, Format::Markdown, 0)?.1,
            };
            let link = service.link(&request);
            comment.publish(&format!("{markdown}\n[Open in the dashboard](<{link}>)\n"));
        }
        Ok((verdict, report))
    }
}

fn label(side: &mut Side, path: &Path, compiler: &Option<String>) {
    side.commit = Some(path.display().to_string());
    for slot in &mut side.slots {
        slot.compiler.clone_from(compiler);
    }
}
