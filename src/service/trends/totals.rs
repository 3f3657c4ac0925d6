//! A library over time: sums for each commit of a line, and each group of its kernels.

use chrono::{DateTime, Utc};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::service::progress::Waiter;
use crate::service::store::{Error, Grouping, Line, Project, Result, Store, Sums};

/// The commits that one query sums at most.
const BATCH: usize = 64;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TotalsQuery {
    /// Any of target, module, variant and template, with commas between. By default, a commit is one group.
    by: Option<String>,
    /// Only this module.
    module: Option<String>,
    /// Only this target.
    target: Option<String>,
    /// Only this variant.
    variant: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Totals {
    /// Oldest first.
    pub totals: Vec<TotalRow>,
    /// Results that are being analysed. Their commits are left out, as a part of a sum would look like a gain.
    pub pending: usize,
    /// Gives the rows before these.
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TotalRow {
    pub commit: String,
    pub time: DateTime<Utc>,
    #[serde(flatten)]
    pub sums: Sums,
}

impl TotalsQuery {
    pub fn by_target() -> Self {
        Self { by: Some("target".to_owned()), ..Self::default() }
    }

    fn grouping(&self) -> Result<Grouping> {
        let mut by = Grouping::default();
        for name in self.by.iter().flat_map(|list| list.split(',')) {
            match name {
                "target" => by.target = true,
                "module" => by.module = true,
                "variant" => by.variant = true,
                "template" => by.template = true,
                _ => {
                    let known = "target, module, variant and template";
                    return Err(Error::Invalid(format!("`by` takes {known}, not {name:?}")));
                }
            }
        }
        Ok(by)
    }
}

/// The newest rows of a line: whole commits, until there are `limit`.
pub async fn totals(
    store: &Store,
    project: &Project,
    line: &Line,
    query: &TotalsQuery,
    limit: usize,
    waiter: &mut Waiter,
) -> Result<Totals> {
    loop {
        let totals = page(store, project, line.clone(), query, limit).await?;
        if totals.pending == 0 || !waiter.again().await {
            return Ok(totals);
        }
    }
}

async fn page(
    store: &Store,
    project: &Project,
    mut line: Line,
    query: &TotalsQuery,
    limit: usize,
) -> Result<Totals> {
    let by = query.grouping()?;
    let slot = [&query.module, &query.target, &query.variant].map(Option::as_deref);
    let modules = Vec::from_iter(store.modules(project, slot, None).await?.iter().map(|it| it.id));
    let mut page = Totals::default();
    let mut pending = FxHashSet::default();
    // A commit with no rows counts as one, so that a page reads no more commits than its limit.
    let mut used = 0;
    let mut most_rows = limit;
    while !line.has_ended() && !modules.is_empty() && used < limit {
        let batch = line.take(store, ((limit - used) / most_rows).clamp(1, BATCH)).await?;
        let mut commits = Vec::from_iter(batch.iter().map(|node| node.id));
        let outdated = store.outdated_results(&commits, &modules).await?;
        let waiting = FxHashSet::from_iter(outdated.iter().map(|&(commit, _)| commit));
        commits.retain(|commit| !waiting.contains(commit));
        pending.extend(outdated.into_iter().map(|(_, result)| result));

        let mut by_commit: FxHashMap<i64, Vec<Sums>> = FxHashMap::default();
        for sums in store.sums(&commits, &modules, by).await? {
            by_commit.entry(sums.commit_id).or_default().push(sums);
        }
        most_rows = by_commit.values().map(Vec::len).max().unwrap_or(1);
        for node in batch {
            let groups = by_commit.remove(&node.id).unwrap_or_default();
            used += groups.len().max(1);
            let time = node.time.unwrap_or_default();
            let row = |sums| TotalRow { commit: node.name.clone(), time, sums };
            page.totals.extend(groups.into_iter().rev().map(row));
            page.next_cursor = Some(node.name);
        }
    }
    page.totals.reverse();
    page.next_cursor.take_if(|_| line.has_ended());
    page.pending = pending.len();
    store.refresh(Some(project.id), &Vec::from_iter(pending)).await?;
    Ok(page)
}
