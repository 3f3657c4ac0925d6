//! The commit that another is held against.
//!
//! A commit that is on a branch's line is held against what the branch was before it. Any other is held against its
//! merge base with the branch. [`candidates`] lists the ancestors that may serve, and a [`Search`] visits them, nearest
//! first. If the true baseline has no results, the search says so, and goes on to one that can stand in for it.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::graph::{Graph, Node};
use super::shards::CommitStatus;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    OnLine,
    /// It came to the branch through a merge.
    Merged,
    /// It was never posted, so it may be the branch's newest commit or one of the head's own.
    Unknown,
}

/// What is known of a commit that was posted.
#[derive(Clone, Debug, Default)]
pub struct Posted {
    pub status: CommitStatus,
    /// Its upload stopped halfway so long ago that its job is taken for dead.
    pub is_abandoned: bool,
    /// The branches that it was posted to.
    pub branches: Vec<String>,
    /// What the branch that is searched pointed at before this commit was pushed to it.
    pub before: Option<String>,
}

/// The ancestors of `commit` that a branch has or may have, nearest first. `reached` is all that its line descends from.
pub fn candidates<'a>(
    commit: i64,
    ancestors: &'a Graph,
    line: &'a [Node],
    reached: &FxHashSet<i64>,
) -> Vec<(&'a Node, Placement)> {
    let is_ancestor = |node: &&Node| node.id != commit && ancestors.contains(node.id);
    let on_line = Vec::from_iter(line.iter().rev().filter(is_ancestor));
    // A branch that has gone on another way does not have these.
    let has_forked =
        line.last().is_some_and(|tip| !ancestors.contains(tip.id)) && !on_line.is_empty();
    let unposted = (ancestors.first_parents(commit))
        .take_while(|node| !has_forked && !reached.contains(&node.id))
        .filter(|node| node.id != commit && node.uploaded_at.is_none());
    // The commits of a topic that has been merged are not each other's baselines.
    let merged = (ancestors.descendants(on_line.first().map(|node| node.id)).into_iter())
        .filter(|node| reached.contains(&node.id) && !reached.contains(&commit));
    (unposted.map(|node| (node, Placement::Unknown)))
        .chain(merged.map(|node| (node, Placement::Merged)))
        .chain(on_line.into_iter().map(|node| (node, Placement::OnLine)))
        .collect()
}

/// What a search found.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The baseline, or what stands in for it.
    pub commit: Option<Node>,
    /// The upload of that commit was given up.
    pub is_abandoned: bool,
    /// The true baseline, if it has no results.
    pub missing: Option<String>,
    /// The nearer ancestors that are or may be the right one.
    pub skipped: Vec<String>,
    /// Nothing said what the branch was before the push, and it may have been one of those.
    pub is_guess: bool,
}

/// Which candidate comes next.
enum Wanted {
    Any,
    Only(i64),
    /// One that did not come by a fast-forward from another branch: from any, or from one of these.
    FormerTip(Option<Vec<String>>),
}

pub struct Search<'a> {
    branch: &'a str,
    /// The ancestors that touch none of the kernels' sources.
    unchanged: &'a [String],
    wanted: Wanted,
    pub found: Found,
}

impl<'a> Search<'a> {
    /// For the first candidate.
    pub fn new(branch: &'a str, unchanged: &'a [String]) -> Self {
        Self { branch, unchanged, wanted: Wanted::Any, found: Found::default() }
    }

    /// For a commit that was pushed to the branch, which was at `before` if that is known.
    pub fn of_push(mut self, pushed: &Posted, before: Option<i64>) -> Self {
        self.wanted = match before {
            Some(commit) => Wanted::Only(commit),
            None => Wanted::FormerTip(self.came_from(pushed).map(<[_]>::to_vec)),
        };
        self
    }

    /// The other branches that a commit was posted to, if it was never posted to this one.
    fn came_from<'s>(&self, posted: &'s Posted) -> Option<&'s [String]> {
        let branches = &posted.branches[..];
        (!branches.is_empty() && branches.iter().all(|name| name != self.branch))
            .then_some(branches)
    }

    /// `posted` is None for a commit that was never posted.
    pub fn visit(
        &mut self,
        node: &Node,
        placement: Placement,
        posted: Option<&Posted>,
    ) -> ControlFlow<()> {
        if matches!(self.wanted, Wanted::Only(commit) if commit != node.id) {
            return ControlFlow::Continue(());
        }
        let is_unchanged = self.unchanged.contains(&node.name);
        if self.may_be_of_the_same_push(posted) {
            self.found.is_guess |= !is_unchanged;
        } else if let Some(posted) = posted.filter(|posted| self.serves(posted, is_unchanged)) {
            self.found.commit = Some(node.clone());
            self.found.is_abandoned = posted.is_abandoned;
            return ControlFlow::Break(());
        } else if is_unchanged && self.found.missing.is_none() {
            // It stands for its first parent, which on a line comes next.
            self.wanted = match (placement, node.parents.first()) {
                (Placement::Merged, Some(&parent)) => Wanted::Only(parent),
                _ => Wanted::Any,
            };
        } else {
            self.miss(&node.name);
            return ControlFlow::Continue(());
        }
        self.found.skipped.push(node.name.clone());
        ControlFlow::Continue(())
    }

    /// Notes a commit that should have had results.
    pub fn miss(&mut self, commit: &str) {
        self.found.missing.get_or_insert_with(|| commit.to_owned());
        self.found.skipped.push(commit.to_owned());
        self.wanted = Wanted::Any;
    }

    fn may_be_of_the_same_push(&self, posted: Option<&Posted>) -> bool {
        let Wanted::FormerTip(own) = &self.wanted else { return false };
        let Some(posted) = posted else { return true };
        self.came_from(posted).is_some_and(|others| {
            own.as_ref().is_none_or(|own| own.iter().any(|name| others.contains(name)))
        })
    }

    /// The true baseline serves with whatever it has, as no other commit can make up for what it lacks.
    fn serves(&self, posted: &Posted, is_unchanged: bool) -> bool {
        let is_true = self.found.missing.is_none();
        match posted.status {
            CommitStatus::Complete | CommitStatus::Analyzing => true,
            CommitStatus::Uploading if !posted.is_abandoned => is_true,
            CommitStatus::Uploading | CommitStatus::Failed => is_true && !is_unchanged,
            CommitStatus::Empty => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::history::testing::graph;

    type Commits<'a> = &'a [(char, &'a str, i64)];

    /// `baseline skipped missing`, for the last commit. `main` is the tip of the branch.
    fn search(
        commits: Commits<'_>,
        main: char,
        unchanged: &str,
        posted: impl Fn(char) -> Posted,
    ) -> String {
        let head = commits[commits.len() - 1].0;
        let below = |tip: char| {
            let reached = graph(commits).ancestors_of([tip as i64]);
            let kept = commits.iter().filter(|commit| reached.contains(&(commit.0 as i64)));
            (graph(&Vec::from_iter(kept.copied())), reached)
        };
        let (ancestors, _) = below(head);
        let (branch, reached) = below(main);
        let line = branch.into_line();
        let unchanged = Vec::from_iter(unchanged.chars().map(String::from));
        let mut search = Search::new("main", &unchanged);
        if head == main {
            let before = posted(head).before.map(|name| i64::from(name.as_bytes()[0]));
            search = search.of_push(&posted(head), before);
        }
        for (node, placement) in candidates(head as i64, &ancestors, &line, &reached) {
            let posted = node.uploaded_at.map(|_| posted(node.id as u8 as char));
            if search.visit(node, placement, posted.as_ref()).is_break() {
                break;
            }
        }
        let Found { commit, skipped, missing, .. } = search.found;
        let commit = commit.map(|node| node.name).unwrap_or_default();
        format!("{commit} {} {}", skipped.concat(), missing.unwrap_or_default()).trim().to_owned()
    }

    fn on(branch: &str) -> Posted {
        let branches = vec![branch.to_owned()];
        Posted { status: CommitStatus::Complete, branches, ..Posted::default() }
    }

    #[test]
    fn a_topic_is_held_against_its_merge_base() {
        let stacked = [('a', "", 1), ('t', "a", 2), ('m', "at", 3), ('u', "t", 4)];
        assert_eq!(search(&stacked, 'm', "", |_| on("any")), "t");
        assert_eq!(search(&[('a', "", 1)], 'a', "", |_| on("main")), "");
    }

    #[test]
    fn a_merge_base_with_no_results_is_missing_unless_it_changed_no_source() {
        let forked = [('a', "", 1), ('B', "a", 2), ('c', "B", 3), ('F', "B", 4), ('g', "F", 5)];
        assert_eq!(search(&forked, 'c', "", |_| on("main")), "a B B");
        assert_eq!(search(&forked, 'c', "B", |_| on("main")), "a B");
        // Nothing shows that F is not main's.
        let ahead = [('a', "", 1), ('F', "a", 4), ('g', "F", 5)];
        assert_eq!(search(&ahead, 'a', "", |_| on("main")), "a F F");
    }

    #[test]
    fn a_push_is_held_against_the_tip_before_it() {
        let commits = [('a', "", 1), ('B', "a", 2), ('c', "B", 3), ('d', "c", 4)];
        for (before, found) in
            [(None, "a cB"), (Some("a"), "a"), (Some("B"), "a B B"), (Some("c"), "c")]
        {
            let posted = |commit| Posted {
                before: before.filter(|_| commit == 'd').map(str::to_owned),
                ..on(if commit == 'c' { "topic" } else { "main" })
            };
            assert_eq!(search(&commits, 'd', "", posted), found);
        }
    }

    #[test]
    fn a_baseline_that_failed_is_still_the_baseline_but_no_stand_in() {
        let posted = |commit| match commit {
            'b' => Posted { status: CommitStatus::Failed, ..on("main") },
            _ => on("main"),
        };
        assert_eq!(search(&[('a', "", 1), ('b', "a", 2), ('c', "b", 3)], 'b', "", posted), "b");
        let skipped = [('a', "", 1), ('b', "a", 2), ('C', "b", 3), ('d', "C", 4)];
        assert_eq!(search(&skipped, 'b', "", posted), "a Cb C");
    }
}
