//! The first bad commit: where along a range each of a kernel's figures changed.

use chrono::{DateTime, Utc};
use model::figures::OF_THE_MIX;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::follow::follow;
use super::window::Window;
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
    let from = match &query.from {
        Some(from) => Some(store.commit(project, from).await?.name),
        None => None,
    };
    let search = Search { store, project, branch, from: from.as_deref(), to, series };
    let (line, mut trend) = loop {
        if let Some(found) = search.read(waiter).await? {
            break found;
        }
    };
    follow(store, project, &mut trend).await?;
    let places: FxHashMap<&str, usize> =
        line.iter().enumerate().map(|(place, node)| (node.name.as_str(), place)).collect();
    let start = from.map_or(0, |from| places[from.as_str()]);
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

struct Search<'a> {
    store: &'a Store,
    project: &'a Project,
    branch: &'a str,
    from: Option<&'a str>,
    to: &'a str,
    series: TrendQuery,
}

impl Search<'_> {
    /// The commits that were searched, oldest first, and their points. None if it is worth reading them anew.
    async fn read(&self, waiter: &mut Waiter) -> Result<Option<(Vec<Node>, Trend)>> {
        let Self { store, project, to, ref series, .. } = *self;
        let modules = super::modules(store, project, series).await?;
        let mut line = self.range().await?;
        let mut window = Window::default();
        window.read(store, Line::of_nodes(&line), &modules, series, MAX_POINTS).await?;

        if !self.starts_whole(&window.points(&modules), modules.len()) {
            let mut earlier = line_to(store, project, self.branch, to).await?;
            if let Some(from) = self.from {
                let place = earlier.iter().position(|node| node.name == from).ok_or_else(|| {
                    Error::Invalid(format!("{from} is not in the first-parent history of {to}"))
                })?;
                if !line.is_empty() {
                    earlier.truncate(place);
                }
            }
            window.read(store, Line::of_nodes(&earlier), &modules, series, MAX_POINTS).await?;
            line.splice(..0, earlier);
        }
        Ok(window.finish(store, project, &modules, waiter).await?.map(|trend| (line, trend)))
    }

    /// The commits from `from` to `to`. Empty unless a walk back along the branch joins the two.
    async fn range(&self) -> Result<Vec<Node>> {
        let Some(from) = self.from else { return Ok(Vec::new()) };
        let last = self.store.commit(self.project, self.to).await?.name;
        let branch = if last.starts_with(self.to) { self.branch } else { self.to };
        Ok(self.store.stretch(self.project, branch, [from, &last]).await?.unwrap_or_default())
    }

    /// Whether `from` has figures for every series. Those of one that it lacks may be from long before.
    fn starts_whole(&self, points: &[Point], modules: usize) -> bool {
        let first = || points.iter().filter(|point| Some(&*point.commit) == self.from);
        let known = FxHashSet::from_iter(first().map(Point::identity));
        let slots = FxHashSet::from_iter(first().map(|it| (&it.module, &it.target, &it.variant)));
        !known.is_empty()
            && slots.len() >= modules
            && points.iter().all(|point| known.contains(&point.identity()))
    }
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
