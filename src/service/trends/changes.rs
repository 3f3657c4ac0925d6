//! The first bad commit: where along a range each of a kernel's figures changed.

use chrono::{DateTime, Utc};
use model::figures::OF_THE_MIX;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Point, Trend, TrendQuery};
use crate::service::history::graph::Node;
use crate::service::progress::Waiter;
use crate::service::store::{Error, Line, Project, Result, Store};

/// Bounds the memory of one request. Far more than a kernel has in a project's life.
const MAX_POINTS: usize = 500_000;

#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangeQuery {
    /// The kernel's symbol or demangled name.
    pub kernel: String,
    /// Only this module.
    pub module: Option<String>,
    /// Only this target.
    pub target: Option<String>,
    /// Only this variant.
    pub variant: Option<String>,
    /// Look at the commits after this one. By default, all.
    pub from: Option<String>,
    /// Look up to this commit or branch. By default, the head of `branch`.
    pub to: Option<String>,
    /// The branch whose history is searched. By default, the project's default branch.
    pub branch: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Changes {
    /// Oldest first.
    pub changes: Vec<Change>,
    /// Results that were left out, because they are being analysed.
    pub pending: usize,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Change {
    /// The first commit with the new figures.
    pub commit: String,
    pub time: DateTime<Utc>,
    /// The last commit with the old ones.
    pub previous: String,
    /// Commits between the two that have no figures for the kernel. Any of them may be the cause.
    pub skipped: usize,
    pub module: String,
    pub target: String,
    pub variant: Option<String>,
    pub kernel: String,
    pub basis: String,
    pub previous_basis: String,
    pub compiler: Option<String>,
    pub previous_compiler: Option<String>,
    pub figures: Vec<FigureChange>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FigureChange {
    /// As a trend's points name it.
    pub figure: &'static str,
    pub from: Option<i64>,
    pub to: Option<i64>,
}

pub async fn changes(
    store: &Store,
    project: &Project,
    query: ChangeQuery,
    waiter: &mut Waiter,
) -> Result<Changes> {
    let branch = query.branch.as_deref().unwrap_or(&project.default_branch);
    let to = query.to.as_deref().unwrap_or(branch);
    let ChangeQuery { kernel, module, target, variant, .. } = query.clone();
    let series = TrendQuery { kernel: Some(kernel), module, target, variant, functions: true };
    let within = match &query.from {
        Some(from) => points_within(store, project, branch, [from, to], &series, waiter).await?,
        None => None,
    };
    let (line, trend) = match within {
        Some((line, trend)) => (line, Some(trend)),
        None => (line_to(store, project, branch, to).await?, None),
    };
    let places: FxHashMap<&str, usize> =
        line.iter().enumerate().map(|(place, node)| (node.name.as_str(), place)).collect();
    let start = match &query.from {
        Some(from) => {
            let from = store.commit(project, from).await?.name;
            *places.get(from.as_str()).ok_or_else(|| {
                Error::Invalid(format!("{from} is not in the first-parent history of {to}"))
            })?
        }
        None => 0,
    };

    let trend = match trend {
        Some(trend) => trend,
        None => {
            super::trend(store, project, &Line::of_nodes(&line), &series, MAX_POINTS, waiter)
                .await?
        }
    };
    if trend.points.is_empty() && trend.pending == 0 {
        let kernel = &query.kernel;
        return Err(Error::NotFound(format!("no commit up to {to} has a kernel {kernel:?}")));
    }

    let mut latest = FxHashMap::default();
    let mut changes = Vec::new();
    for point in &trend.points {
        let Some(before) = latest.insert(point.identity(), point) else { continue };
        let place = places[point.commit.as_str()];
        if place > start && point.differs_from(before) {
            let skipped = (place - places[before.commit.as_str()]).saturating_sub(1);
            changes.extend(
                Some(Change::between(before, point, skipped))
                    .filter(|change| !change.figures.is_empty()),
            );
        }
    }
    Ok(Changes { changes, pending: trend.pending })
}

/// A range's commits and points. None unless `from` has figures for every series, since those of one that it
/// lacks may be from long before.
async fn points_within(
    store: &Store,
    project: &Project,
    branch: &str,
    [from, to]: [&str; 2],
    series: &TrendQuery,
    waiter: &mut Waiter,
) -> Result<Option<(Vec<Node>, Trend)>> {
    let (last, first) = (store.commit(project, to).await?, store.commit(project, from).await?);
    let branch = if last.name.starts_with(to) { branch } else { to };
    let Some(line) = store.stretch(project, branch, [&first.name, &last.name]).await? else {
        return Ok(None);
    };
    let trend =
        super::trend(store, project, &Line::of_nodes(&line), series, MAX_POINTS, waiter).await?;
    let at_first = || trend.points.iter().filter(|point| point.commit == first.name);
    let known = FxHashSet::from_iter(at_first().map(Point::identity));
    let modules = FxHashSet::from_iter(at_first().map(|it| (&it.module, &it.target, &it.variant)));
    let is_whole = !known.is_empty()
        && trend.points.iter().all(|point| known.contains(&point.identity()))
        && modules.len() >= super::modules(store, project, series).await?.len();
    Ok(is_whole.then_some((line, trend)))
}

/// The history that ends at a commit or a branch, oldest first.
async fn line_to(
    store: &Store,
    project: &Project,
    branch: &str,
    reference: &str,
) -> Result<Vec<Node>> {
    let end = store.commit(project, reference).await?.id;
    // A branch's line has also the commits that came with no ancestry.
    let posted_to = store.summary(end).await?.branches;
    let branches = posted_to.iter().map(String::as_str);
    for branch in [reference, branch].into_iter().chain(branches) {
        let mut line = store.line(project, branch).await?;
        if let Some(place) = line.iter().position(|node| node.id == end) {
            line.truncate(place + 1);
            return Ok(line);
        }
    }
    Ok(store.ancestors(end).await?.into_line())
}

impl Change {
    fn between(before: &Point, after: &Point, skipped: usize) -> Self {
        let figures = (before.figures.iter().zip(after.figures.iter()))
            .filter(|((_, from), (_, to))| from != to)
            // A result from an older release has no mix, and the kernel did not change by gaining one.
            .filter(|((figure, from), (_, to))| {
                !OF_THE_MIX.contains(figure) || from.and(*to).is_some()
            })
            .map(|((figure, from), (_, to))| FigureChange { figure: figure.name, from, to });
        Self {
            commit: after.commit.clone(),
            time: after.time,
            previous: before.commit.clone(),
            skipped,
            module: after.module.clone(),
            target: after.target.clone(),
            variant: after.variant.clone(),
            kernel: after.kernel.clone(),
            basis: after.basis.clone(),
            previous_basis: before.basis.clone(),
            compiler: after.compiler.clone(),
            previous_compiler: before.compiler.clone(),
            figures: figures.collect(),
        }
    }
}
