//! Which commit a build is of, from flags, git, and the variables of GitHub Actions and GitLab.
//!
//! git comes before the variables, since the checkout is what was built.

use std::path::Path;

use serde::Serialize;

use super::ci::{Job, variable};
use super::{Failure, Result, git};

#[derive(clap::Args)]
pub struct CommitFlags {
    /// The commit that was built. By default, the one checked out.
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    /// Its branch. By default, from the CI's variables or from git.
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// When the branch was set to it, in RFC 3339, so that a reset moves the branch back. By default,
    /// from the CI job of a push.
    #[arg(long, value_name = "TIME")]
    pushed_at: Option<String>,
    /// What the branch was before the push, which the commit is then held against. By default, from the CI job of a push.
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    /// The branch that the commit is to be merged into. By default, from the CI job of a pull or merge request.
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// A parent, where there is no git repository to ask. Repeat it for a merge.
    #[arg(long = "parent", value_name = "ID")]
    parents: Vec<String>,
    /// When it was committed, in RFC 3339.
    #[arg(long, value_name = "TIME")]
    committed_at: Option<String>,
    /// Post the build as the commit's although tracked files have changed, as when the build itself changes them.
    #[arg(long)]
    allow_dirty: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Commit {
    #[serde(skip)]
    pub id: String,
    pub branch: Option<String>,
    pushed_at: Option<String>,
    before: Option<String>,
    target_branch: Option<String>,
    default_branch: Option<String>,
    origin_head: Option<String>,
    committed_at: Option<String>,
    parents: Vec<String>,
    /// First parents, nearest first.
    ancestry: Vec<String>,
    merged: Vec<Vec<String>>,
}

/// What the commit is built on, which the service cannot tell from ancestry alone.
#[derive(Debug, Serialize)]
pub struct Lineage {
    merge_base: Option<String>,
    /// The likely baselines, and the commits before them, that touch none of the kernels' sources.
    unchanged: Vec<String>,
}

/// The policy file at `path`, as the commit that this CI job's is held against has it.
pub fn policy_of_baseline(path: &Path) -> Option<Vec<u8>> {
    let job = Job::current()?;
    let head = git::resolve("HEAD")?;
    let target = job.target_branch.as_ref().or(job.default_branch.as_ref());
    let is_on_target = job.request.is_none() && job.branch.as_ref() == target;
    let merge_base = target.filter(|_| !is_on_target).and_then(|it| git::merge_base(&head, it));
    // GitHub checks a request out as a merge into its target, and a shallow clone has no branch for that.
    let parents = git::parents(&head);
    let merged_into = parents.first().filter(|_| job.request.is_some() && parents.len() == 2);
    let before = job.before.filter(|_| is_on_target);
    git::file_at(&merge_base.or(job.merge_base).or(merged_into.cloned()).or(before)?, path)
}

impl Commit {
    /// `default_branch` is the project's, and `sources` are the policy's.
    pub fn lineage(&self, default_branch: &str, sources: &[String]) -> Lineage {
        let into = self.target_branch.as_deref().unwrap_or(default_branch);
        let job = Job::current().filter(|job| job.target_branch.as_deref() == Some(into));
        let stated = job.and_then(|job| job.merge_base);
        let found = git::resolve(&self.id).and_then(|id| git::merge_base(&id, into));
        let merge_base = found.or(stated).filter(|_| self.branch.as_deref() != Some(into));

        let mut unchanged = Vec::new();
        let starts = [merge_base.as_ref(), self.before.as_ref(), self.parents.first()];
        for start in starts.into_iter().flatten().filter(|_| !sources.is_empty()) {
            let Some(start) = git::resolve(start) else { continue };
            unchanged.extend(git::untouched(&start, sources).unwrap_or_default());
        }
        unchanged.sort_unstable();
        unchanged.dedup();
        Lineage { merge_base, unchanged }
    }

    /// The id of the commit that this directory or CI job is at.
    pub fn current_id() -> Result<String> {
        git::check_access()?;
        git::resolve("HEAD").or_else(|| Job::current()?.commit).ok_or_else(|| {
            Failure::bad_input(
                "this is no git repository and no CI job, so the commit has to be named",
            )
        })
    }

    /// The branch that this CI job's pull or merge request targets.
    pub fn current_target() -> Option<String> {
        Job::current()?.target_branch
    }

    pub fn detect(flags: CommitFlags) -> Result<Self> {
        let id = match flags.commit {
            Some(name) => git::resolve(&name).unwrap_or(name),
            None => Self::current_id()?,
        };
        let in_git = git::resolve(&id).is_some();
        let job = Job::current();
        let is_users_checkout = job.is_none() && git::resolve("HEAD").as_ref() == Some(&id);
        let must_be_clean = is_users_checkout && !flags.allow_dirty && variable("CI").is_none();
        if must_be_clean && git::has_uncommitted_changes() {
            return Err(Failure::bad_input(format!(
                "this checkout has uncommitted changes, so its build would replace the figures of {id}. \
                 To try them, run `wavegauge compare --base {} PATH`, which stores nothing. \
                 To post it anyway, pass --allow-dirty",
                git::current_branch().unwrap_or_else(|| id.clone())
            )));
        }
        // In a job, the checkout's branch may be a fork's of the same name as ours.
        let checked_out = git::current_branch().filter(|_| is_users_checkout);
        let job = job.unwrap_or_default();
        let is_jobs_commit = job.commit.as_ref() == Some(&id);
        let jobs_branch = job.branch.filter(|_| is_jobs_commit);
        let branch = flags.branch.or(job.request).or(jobs_branch.clone()).or(checked_out);
        let is_jobs_push = branch.is_some() && branch == jobs_branch;
        let before = flags.before.map(|name| git::resolve(&name).unwrap_or(name));
        let mut commit = Self {
            pushed_at: flags.pushed_at.or(job.pushed_at.filter(|_| is_jobs_push)),
            before: before.or(job.before.filter(|_| is_jobs_push)),
            target_branch: flags.into.or(job.target_branch),
            default_branch: job.default_branch,
            origin_head: git::origin_head(),
            committed_at: flags.committed_at.or_else(|| match in_git {
                true => git::committed_at(&id),
                false => job.committed_at.filter(|_| is_jobs_commit),
            }),
            parents: flags.parents,
            branch,
            id,
            ..Self::default()
        };
        if commit.parents.is_empty() && in_git {
            commit.parents = git::parents(&commit.id);
            commit.ancestry = git::ancestry(&commit.id);
            commit.merged = git::merged(&commit.id, &commit.ancestry);
        } else if commit.parents.is_empty() {
            git::check_access()?;
            eprintln!(
                "warning: git does not know {}, so no baseline can be found; pass --parent",
                commit.id
            );
        }
        Ok(commit)
    }
}
