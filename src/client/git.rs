//! What git knows of the commit that was built.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Failure, Result};

/// How far back a baseline is looked for.
const ANCESTORS: usize = 1000;

/// Fails if there is a repository here that git will not read, as when another user owns it.
pub fn check_access() -> Result<()> {
    let output = command(&["rev-parse", "--git-dir"]).env("LC_ALL", "C").output();
    let Some(output) = output.ok().filter(|output| !output.status.success()) else { return Ok(()) };
    match String::from_utf8_lossy(&output.stderr).trim() {
        said if said.contains("not a git repository") => Ok(()),
        said => Err(Failure::bad_input(format!("git refuses to read this repository:\n{said}"))),
    }
}

/// The repository that we are in.
pub struct Repository {
    pub root: PathBuf,
    /// The URL of `origin`, or empty.
    pub origin: String,
}

impl Repository {
    pub fn current() -> Result<Self> {
        check_access()?;
        let root = git(&["rev-parse", "--show-toplevel"])
            .ok_or_else(|| Failure::bad_input("this is no git repository"))?;
        let origin = git(&["remote", "get-url", "origin"]).unwrap_or_default();
        Ok(Self { root: root.into(), origin })
    }

    /// The files that it tracks, from its root. None outside a repository.
    pub fn tracked_files() -> Vec<String> {
        let listed = git(&["ls-files", "-z", "--full-name", ":/"]).unwrap_or_default();
        listed.split_terminator('\0').map(str::to_owned).collect()
    }
}

pub fn resolve(name: &str) -> Option<String> {
    git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
}

pub fn committed_at(id: &str) -> Option<String> {
    git(&["log", "-1", "--no-show-signature", "--format=%cI", id, "--"])
}

pub fn current_branch() -> Option<String> {
    Some(git(&["symbolic-ref", "--quiet", "HEAD"])?.strip_prefix("refs/heads/")?.to_owned())
}

pub fn origin_head() -> Option<String> {
    let target = git(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"])?;
    Some(target.strip_prefix("refs/remotes/origin/")?.to_owned())
}

/// None if the clone lacks the branch, or the branch has the commit already.
pub fn merge_base(id: &str, branch: &str) -> Option<String> {
    let remote = resolve(&format!("refs/remotes/origin/{branch}"));
    let tip = remote.or_else(|| resolve(&format!("refs/heads/{branch}")))?;
    git(&["merge-base", id, &tip]).filter(|base| base != id)
}

/// Whether a tracked file differs from the commit that is checked out.
pub fn has_uncommitted_changes() -> bool {
    git(&["status", "--porcelain", "--untracked-files=no"]).is_some_and(|files| !files.is_empty())
}

/// `start` and its first parents, up to the nearest that touches a path which matches one of `sources`.
pub fn untouched(start: &str, sources: &[String]) -> Option<Vec<String>> {
    // A submodule is one path, with nothing below it.
    let patterns = sources.iter().flat_map(|pattern| [pattern, pattern.trim_end_matches("/*")]);
    let patterns =
        Vec::from_iter(patterns.map(|pattern| format!(":(top){}", pattern.replace('[', "\\["))));
    let mut arguments = vec!["rev-list", "--first-parent", "--max-count=1", start, "--"];
    arguments.extend(patterns.iter().map(String::as_str));
    let touching = git(&arguments)?;
    let mut range = format!("{touching}..{start}");
    if touching.is_empty() {
        eprintln!(
            "warning: no file of {start} matches the policy's [baseline] sources: is a pattern misspelt?"
        );
        range = start.to_owned();
    }
    let since =
        git(&["rev-list", "--first-parent", &format!("--max-count={ANCESTORS}"), &range, "--"])?;
    Some(since.lines().map(str::to_owned).collect())
}

/// A file as a commit has it, and empty if it has none. None if the clone lacks the commit.
pub fn file_at(commit: &str, path: &Path) -> Option<Vec<u8>> {
    let commit = resolve(commit)?;
    let name = format!("{commit}:./{}", path.file_name()?.to_str()?);
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let output = command(&["cat-file", "blob", &name]).current_dir(folder).output().ok()?;
    Some(output.stdout)
}

/// Read from the commit object, which keeps them even where a shallow clone ends.
pub fn parents(id: &str) -> Vec<String> {
    let object = git(&["cat-file", "commit", id]).unwrap_or_default();
    let headers = object.lines().take_while(|line| !line.is_empty());
    headers.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
}

/// First parents, nearest first.
pub fn ancestry(id: &str) -> Vec<String> {
    let limit = format!("--max-count={ANCESTORS}");
    let listed = git(&["rev-list", "--first-parent", &limit, id, "--"]).unwrap_or_default();
    let mut ancestry: Vec<String> = listed.lines().skip(1).map(str::to_owned).collect();
    let beyond = parents(ancestry.last().map_or(id, String::as_str)).into_iter().next();
    if beyond.is_some() && ancestry.is_empty() {
        eprintln!(
            "warning: this clone has one commit; fetch more, so that a baseline can be found"
        );
    }
    ancestry.extend(beyond);
    ancestry
}

/// The recent ancestors that `ancestry` does not describe in full: each one's id, then its parents'.
pub fn merged(id: &str, ancestry: &[String]) -> Vec<Vec<String>> {
    let on_line: HashSet<&str> = ancestry.iter().map(String::as_str).chain([id]).collect();
    let limit = format!("--max-count={}", 2 * ANCESTORS);
    let listed = git(&["rev-list", "--parents", &limit, id, "--"]).unwrap_or_default();
    let commits = listed.lines().map(|line| Vec::from_iter(line.split(' ').map(str::to_owned)));
    commits.filter(|ids| ids.len() > 1 + usize::from(on_line.contains(&*ids[0]))).collect()
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(arguments).stdin(Stdio::null());
    command
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = command(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
