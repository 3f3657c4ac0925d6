//! `wavegauge submit`: posts a build's modules to its commit.

use std::io::Write;
use std::path::PathBuf;

use compare::{count, has_kernels};
use indicatif::HumanBytes;
use inventory::{Build, Module};
use model::{Limits, Options};
use rayon::iter::Either;
use rayon::prelude::*;

use super::files::warn_of_unread;
use super::flags::AnalysisFlags;
use super::policy::Search;
use super::{Failure, Outcome, Status};
use crate::client::{self, Commit, CommitFlags, Llc, Plan, Sent, Service, ServiceFlags, Uploader};

/// As many as one request names.
const MODULES_AT_ONCE: usize = 200;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, and folders and archives to search.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    search: Search,
    /// Tells this build from others of the same modules and target, such as by its flags.
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The compiler's name and version, so that a comparison can say when it changed.
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
    /// This job's name, when several jobs post to one commit.
    #[arg(long, value_name = "NAME", requires = "shards")]
    shard: Option<String>,
    /// How many jobs post to the commit. It is complete when they all have.
    #[arg(long, value_name = "N", requires = "shard", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,
    /// Only what changed was built: the commit inherits the other modules from its baseline.
    #[arg(long)]
    partial: bool,
    /// Succeed with no kernels, as a shard or a partial build may have none.
    #[arg(long)]
    allow_empty: bool,
    /// List the modules and what became of every other file, and post nothing.
    #[arg(long)]
    dry_run: bool,
    /// Uploads at a time.
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: u16,
    #[command(flatten, next_help_heading = "Service")]
    service: ServiceFlags,
    #[command(flatten, next_help_heading = "Commit")]
    commit: CommitFlags,
    #[command(flatten, next_help_heading = "Analysis")]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

pub fn run(arguments: Arguments) -> Outcome {
    let variant = arguments.variant.as_deref();
    let ((policy, policy_file), profile) =
        (arguments.search.policy()?, arguments.search.profile()?);
    let exclude = arguments.search.exclusions(&policy);
    let mut build =
        client::find_build(&arguments.paths, variant, &arguments.analysis.options(), &exclude)?;
    if !arguments.allow_empty {
        let paths: Vec<_> = arguments.paths.iter().map(|path| path.display().to_string()).collect();
        build = build.require_modules(paths.join(", "))?;
    }
    if arguments.dry_run {
        return super::files::print(&super::listing::text(&build)).map(|()| Status::Success);
    }
    let Build { modules, files, fates } = build;
    warn_of_unread(&files.unread);

    let service = Service::new(&arguments.service)?;
    let commit = Commit::detect(arguments.commit)?;
    if !arguments.allow_empty && !any_may_have_kernels(&modules, &arguments.llc) {
        return Err(modules[0]
            .fault(
                "neither this nor any other module has a kernel or a shader; \
             pass --allow-empty to post device functions alone",
            )
            .into());
    }
    // Even a lone job is a shard, so that the commit is not complete if the job dies halfway.
    let plan = Plan {
        shard: arguments.shard.as_deref().unwrap_or("all"),
        shards: arguments.shards.unwrap_or(1),
        partial: arguments.partial,
        variant,
        policy: &policy_file,
        sources: &policy.baseline.sources,
    };
    let run = service.begin(&commit, &plan, &files)?;
    if let Some(profile) = &profile {
        service.put_profile(&run, profile)?;
    }

    let progress = client::progress("uploading", modules.len());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.into()).build();
    let pool = pool.map_err(Failure::bad_input)?;
    let uploader =
        Uploader { service: &service, run: &run, compiler: arguments.compiler.as_deref() };
    let mut sent = Sent::default();
    let mut unread = Vec::new();
    for batch in inventory::batches(&modules, MODULES_AT_ONCE, Module::size) {
        let read = batch.par_iter().map(|module| match arguments.llc.read(module) {
            Ok(contents) => Ok(Either::Left((module, contents))),
            Err(error) => client::unread_or_stop(module, error).map(Either::Right),
        });
        let (contents, failed): (Vec<_>, Vec<_>) = read.collect::<model::Result<_>>()?;
        unread.extend(failed);
        pool.install(|| uploader.post(contents, &mut sent))?;
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();
    if !unread.is_empty() {
        warn_of_unread(&unread);
        service.amend(&run, &fates.count(&unread))?;
    }
    service.complete(&run)?;

    let branch = commit.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
    let modules = count(sent.modules, "module");
    let bytes = HumanBytes(sent.bytes as u64);
    let sent = match sent.known {
        0 => bytes.to_string(),
        known => format!("{bytes}; the service had {known} already"),
    };
    let _ = writeln!(std::io::stdout(), "Submitted {modules} ({sent}) for {}{branch}.", commit.id);
    Ok(Status::Success)
}

/// The smallest are tried first, as one is enough.
fn any_may_have_kernels(modules: &[Module], llc: &Llc) -> bool {
    let mut modules = Vec::from_iter(modules);
    modules.sort_by_cached_key(|module| module.size());
    modules.into_iter().any(|module| may_have_kernels(module, llc))
}

/// A module that cannot be read may have some. Its upload or its job will say what is wrong with it.
fn may_have_kernels(module: &Module, llc: &Llc) -> bool {
    let Ok(files) = llc.read(module) else { return true };
    let files: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
    let options = Options { passes: Some("none".into()), reach: false, ..module.options.clone() };
    analyzer::analyze(&files, &options, &Limits::default()).ok().is_none_or(|it| has_kernels(&it))
}
