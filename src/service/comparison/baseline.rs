//! Reads a commit's ancestors until its baseline is found.

use crate::service::history::baseline::{self, Found, Placement, Search};
use crate::service::history::graph::{Graph, Node};
use crate::service::store::{Commit, Project, Result, Store};

/// What the baseline is wanted for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Inheriting,
    /// With the branch that the request says the commit is to be merged into.
    Comparing(Option<&'a str>),
}

pub struct Baseline {
    pub found: Found,
    /// The branch that was searched.
    pub branch: String,
    /// The commit is on that branch.
    pub is_pushed: bool,
    /// Its push dropped commits from the branch.
    pub is_force_push: bool,
}

impl Baseline {
    /// Why nothing was found for the commit.
    pub fn why_none(&self, commit: &Commit) -> String {
        format!("no known ancestor of {} has results on {}", commit.name, self.branch)
    }
}

pub async fn find(
    store: &Store,
    project: &Project,
    commit: &Commit,
    purpose: Purpose<'_>,
) -> Result<Baseline> {
    let into = if let Purpose::Comparing(into) = purpose { into } else { None };
    let placing = store.placing(project, commit.id, into).await?;
    let branch = &placing.branch;
    let graph = store.branch_graph(project, branch).await?;
    let ancestors = match graph.up_to(commit.id) {
        Some(ancestors) => ancestors,
        None => store.ancestors(commit.id).await?,
    };
    let merge_base =
        placing.merge_base.filter(|&base| ancestors.contains(base) && base != commit.id);
    let (line, reached) = graph.line_through(merge_base, &ancestors);
    let mut candidates = baseline::candidates(commit.id, &ancestors, &line, &reached);
    let own = store.posted(&[commit.id], branch).await?.remove(&commit.id).unwrap_or_default();
    let before = own.before.as_ref().filter(|&name| *name != commit.name);
    let is_pushed = before.is_some() || line.iter().any(|node| node.id == commit.id);

    let mut search = Search::new(branch, &placing.unchanged);
    let mut is_force_push = false;
    let dropped;
    if let Some(before) = before {
        let tip = store.find_commit(project, before).await?.filter(|tip| tip.name == *before);
        match tip {
            Some(tip) if candidates.iter().any(|(node, _)| node.id == tip.id) => {
                search = search.of_push(&own, Some(tip.id));
            }
            // It is no known ancestor: the push dropped it, or the clone was too shallow to reach it.
            Some(tip) => {
                dropped = store.ancestors(tip.id).await?;
                is_force_push =
                    !ancestors.contains(tip.id) && dropped.ids().any(|id| ancestors.contains(id));
                candidates = first_parents(&dropped, tip.id);
            }
            None => search.miss(before),
        }
    } else if let (Some(merge_base), Purpose::Inheriting) = (merge_base, purpose) {
        // What the build left out is what its own git said, whatever has been merged since.
        candidates = first_parents(&ancestors, merge_base);
    } else if is_pushed {
        search = search.of_push(&own, None);
    } else if merge_base.is_some() {
        candidates.retain(|(_, placement)| *placement != Placement::Unknown);
    }
    visit(store, &mut search, &candidates, branch).await?;
    Ok(Baseline { found: search.found, branch: branch.clone(), is_pushed, is_force_push })
}

fn first_parents(graph: &Graph, tip: i64) -> Vec<(&Node, Placement)> {
    graph.first_parents(tip).map(|node| (node, Placement::OnLine)).collect()
}

async fn visit(
    store: &Store,
    search: &mut Search<'_>,
    mut candidates: &[(&Node, Placement)],
    branch: &str,
) -> Result<()> {
    // The nearest nearly always serves, and a commit's status costs a look at each of its slots.
    let mut batch_size = 1;
    while !candidates.is_empty() {
        let (batch, rest) = candidates.split_at(candidates.len().min(batch_size));
        let ids = Vec::from_iter(batch.iter().map(|(node, _)| node.id));
        let posted = store.posted(&ids, branch).await?;
        for &(node, placement) in batch {
            if search.visit(node, placement, posted.get(&node.id)).is_break() {
                return Ok(());
            }
        }
        candidates = rest;
        batch_size = (batch_size * 4).min(256);
    }
    Ok(())
}
