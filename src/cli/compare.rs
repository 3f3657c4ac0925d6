//! `wavegauge compare`: the gate, on two commits that the service holds, two local builds, one of each, or one corpus
//! under two compilers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use compare::{Comparison, Filter, Format, KernelStatus, Notes, Policy, Side, Verdict};
use inventory::Build;
use model::Options;
use rayon::prelude::*;

use super::flags::{AnalysisFlags, one_of};
use super::policy::Search;
use super::{Failure, Outcome, Status, bisect, files};
use crate::client::compilers::{Sides, corpus};
use crate::client::{self, CommentFlags, Commit, Service, ServiceFlags, StoredSide};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_parser = one_of::<Format>(), default_value = "text")]
    format: Format,
    /// Exit as `git bisect run` wants, on the kernels that --kernel names alone: 0 if they are no worse, 1 if one is,
    /// even with a waiver, and 125 if this build cannot be judged.
    #[arg(long, requires = "kernel", conflicts_with_all = ["comment", "status", "limit", "group"])]
    bisect: bool,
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
    /// Alone, with two compilers, the LLVM IR that both build.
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
    #[arg(long, value_name = "NAME", requires = "compiler", conflicts_with = "base")]
    base_compiler: Option<String>,
    #[command(flatten, next_help_heading = "Commits on a server")]
    commits: Commits,
    #[command(flatten, next_help_heading = "Analysis of local files")]
    analysis: AnalysisFlags,
    #[command(flatten, next_help_heading = "Compilers of LLVM IR")]
    sides: Sides,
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

pub fn run(Arguments { format, bisect, subjects, comment, rows }: Arguments) -> Outcome {
    let filter = rows.into();
    if bisect {
        let judge = || {
            let (_, [report, json]) = subjects.compare([format, Format::Json], &filter, None)?;
            files::print(&report)?;
            bisect::status(&json)
        };
        return judge().map_err(|failure| Failure { status: Status::Skip, ..failure });
    }
    let comment = comment.comment.is_some().then_some(&comment);
    let (verdict, [report]) = subjects.compare([format], &filter, comment)?;
    files::print(&match format {
        Format::Sarif => compare::onto_files(&report, &client::Repository::tracked_files()),
        _ => report,
    })?;
    Ok(match verdict {
        Verdict::Pass => Status::Success,
        Verdict::Regression => Status::Regression,
        Verdict::Inconclusive => Status::Inconclusive,
    })
}

impl Subjects {
    /// The whole comparison.
    pub fn json(&self) -> Result<String, Failure> {
        let (_, [json]) = self.compare([Format::Json], &Filter::default(), None)?;
        Ok(json)
    }

    /// The verdict, and the report in each format.
    fn compare<const N: usize>(
        &self,
        formats: [Format; N],
        filter: &Filter,
        comment: Option<&CommentFlags>,
    ) -> Result<(Verdict, [String; N]), Failure> {
        let is_stored = self.before.is_none() || self.commits.base.is_some();
        if is_stored && self.sides.names_a_base() {
            return Err(Failure::bad_input(
                "--base-llc and --base-llc-flags are for local LLVM IR",
            ));
        }
        let is_review = !is_stored && self.sides.are_two();
        let (mut comparison, head) = match (&self.before, &self.after, &self.commits.base) {
            (None, ..) => return self.ask_service(formats, filter, comment),
            (Some(before), after, _) if is_review => {
                self.compare_compilers(before, after.as_deref(), filter)?
            }
            (Some(before), Some(after), _) => self.compare_builds([before, after], filter)?,
            (Some(path), None, Some(base)) => self.compare_with_commit(base, path, filter)?,
            (Some(_), None, None) => {
                return Err(Failure::bad_input(
                    "name a second build, a stored commit with --base, or a second compiler with --base-llc or --llc-flags",
                ));
            }
        };
        let rows = Vec::from_iter(comparison.rows_to_annotate(formats[0]));
        rows.into_par_iter().for_each(|(row, seeks_cure)| {
            client::annotate(row, seeks_cure, &head, &self.sides.head)
        });

        let render = |format| {
            let render = if is_review { compare::render_review } else { compare::render };
            render(&comparison, format)
                .map_err(|error| Failure::bad_input(format!("cannot write the report: {error}")))
        };
        if let Some(comment) = comment {
            comment.publish(&render(Format::Markdown)?);
        }
        Ok((comparison.verdict, in_each(formats, render)?))
    }

    fn local_notes(&self) -> Result<Notes, Failure> {
        Ok(Notes {
            profile: self.search.profile()?.map(Arc::new),
            base_policy: self.base_policy()?.map(Arc::new),
            ..Notes::default()
        })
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
        let notes = self.local_notes()?;
        let builds =
            client::find_sides(paths, &self.analysis.options(), &self.search.exclusions(&policy))?;
        let [mut base, mut head] = client::analyze_builds(&builds, &self.sides.head)?;
        label(&mut base, paths[0], &self.base_compiler);
        label(&mut head, paths[1], &self.compiler);
        let [_, build] = builds;
        Ok((compare::compare(&base, &head, notes, &policy, filter), build))
    }

    fn compare_compilers(
        &self,
        before: &Path,
        after: Option<&Path>,
        filter: &Filter,
    ) -> Result<(Comparison, Build), Failure> {
        let (policy, _) = self.search.policy()?;
        let mut notes = self.local_notes()?;
        let options = self.analysis.options();
        let exclude = self.search.exclusions(&policy);
        let (base_build, build) = match after {
            Some(after) => {
                let [base, head] = client::find_sides([before, after], &options, &exclude)?;
                (Some(base), head)
            }
            None => (None, corpus::find(before, &options, exclude)?),
        };
        let builds = [base_build.as_ref().unwrap_or(&build), &build];
        let names = [self.base_compiler.clone(), self.compiler.clone()];
        let [base, head] = corpus::compile(builds, &self.sides, names, &mut notes)?;
        let mut comparison = compare::compare(&base, &head, notes, &policy, filter);
        // The sides are named for their compilers, so once is enough.
        for row in &mut comparison.kernels {
            row.compilers = None;
        }
        comparison.compiler_changes.retain(|change| Some(&change.head) != head.commit.as_ref());
        Ok((comparison, build))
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
        let build =
            client::find_build(&[path.to_owned()], variant, &self.analysis.options(), &exclude)?;
        let builds = [build.require_modules(path.display())?];
        let mut base =
            StoredSide::fetch(&Service::new(&self.commits.service)?, base, self.commits.wait)?;
        if variant.is_some() {
            base.side.slots.retain(|slot| slot.variant.as_deref() == variant);
        }
        let [mut head] = client::analyze_builds(&builds, &self.sides.head)?;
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

    fn ask_service<const N: usize>(
        &self,
        formats: [Format; N],
        filter: &Filter,
        comment: Option<&CommentFlags>,
    ) -> Result<(Verdict, [String; N]), Failure> {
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
        let (verdict, first) = service.compare(&request, formats[0], *wait)?;
        let fetch = |format| match format == formats[0] {
            true => Ok(first.clone()),
            false => service.compare(&request, format, 0).map(|(_, report)| report),
        };
        if let Some(comment) = comment {
            let markdown = fetch(Format::Markdown)?;
            let link = service.link(&request);
            comment.publish(&format!("{markdown}\n[Open in the dashboard](<{link}>)\n"));
        }
        Ok((verdict, in_each(formats, fetch)?))
    }
}

fn in_each<const N: usize>(
    formats: [Format; N],
    write: impl Fn(Format) -> Result<String, Failure>,
) -> Result<[String; N], Failure> {
    let mut reports = formats.map(|_| String::new());
    for (report, format) in reports.iter_mut().zip(formats) {
        *report = write(format)?;
    }
    Ok(reports)
}

fn label(side: &mut Side, path: &Path, compiler: &Option<String>) {
    side.commit = Some(path.display().to_string());
    for slot in &mut side.slots {
        slot.compiler.clone_from(compiler);
    }
}
