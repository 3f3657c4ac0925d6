//! Kernels' figures along a line of commits.
//!
//! All points come from one analyzer revision, so an upgrade never shows as a step, but for those whose files
//! are gone.

mod changes;
mod follow;
mod totals;
mod window;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use compare::Place;
use model::{Range, Report};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::history::graph::Node;
use super::progress::Waiter;
use super::store::{Figures, Line, ModuleRow, Project, Result, Store};
pub use changes::{ChangeQuery, Changes, changes};
pub use totals::{TotalRow, Totals, TotalsQuery, totals};
use window::Window;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TrendQuery {
    /// Only this module.
    pub module: Option<String>,
    /// Only the kernel with this symbol or demangled name. It is followed through renames and moves.
    pub kernel: Option<String>,
    /// Only this target.
    pub target: Option<String>,
    /// Only this variant.
    pub variant: Option<String>,
    /// Include device functions. One that `kernel` names is always included.
    #[serde(default)]
    pub functions: bool,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Trend {
    /// Oldest first.
    pub points: Vec<Point>,
    /// Results that have no points yet, because they are being analysed.
    pub pending: usize,
    /// Gives the points before these.
    pub next_cursor: Option<String>,
    /// Those that were read, with or without points, oldest first.
    #[serde(skip)]
    pub commits: Vec<Node>,
}

/// One kernel at one commit.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Point {
    pub commit: String,
    pub time: DateTime<Utc>,
    pub module: String,
    pub target: String,
    pub variant: Option<String>,
    /// The symbol.
    pub kernel: String,
    pub display_name: String,
    pub basis: String,
    pub lower_bound: bool,
    pub rules: Option<String>,
    pub compiler: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Where the compiled figures are likely to lie. Absent when they are measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
    /// The kernel that the request named, where this is that kernel before or after a rename or a move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<Place>,
    /// The stored result that it is from, and its place among that report's functions.
    #[serde(skip)]
    entry: (i64, usize),
    #[serde(skip)]
    revision: Option<i32>,
}

impl Point {
    fn place(&self) -> Place {
        Place {
            module: self.module.clone(),
            target: self.target.clone(),
            variant: self.variant.clone(),
            kernel: self.kernel.clone(),
        }
    }

    /// A step between two analyzers' figures, as after pruning, may be no change of the kernel's.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.revision == other.revision && self.figures != other.figures
    }

    /// What the points of one kernel share, whatever it was called at each.
    pub fn identity(&self) -> Place {
        self.series.clone().unwrap_or_else(|| self.place())
    }

    fn as_side(&self, mut report: Option<Report>) -> compare::Side {
        let Place { module, target, variant, kernel } = self.identity();
        if let Some(report) = &mut report {
            report.functions[0].name = kernel;
        }
        let outcome =
            report.map(Arc::new).map_or(compare::Outcome::Pending, compare::Outcome::Done);
        let slot = compare::Slot::new(module, target, variant, outcome);
        let slot = compare::Slot { compiler: self.compiler.clone(), ..slot };
        compare::Side::whole(Some(self.commit.clone()), vec![slot])
    }
}

/// The newest points of a line: whole commits, until there are `limit`.
pub async fn trend(
    store: &Store,
    project: &Project,
    line: &Line,
    query: &TrendQuery,
    limit: usize,
    waiter: &mut Waiter,
) -> Result<Trend> {
    let mut trend = points_by_name(store, project, line, query, limit, waiter).await?;
    if query.kernel.is_some() {
        follow::follow(store, project, &mut trend).await?;
    }
    Ok(trend)
}

/// Each point's kernel as a side of its own, so that `compare` can judge a step between two.
pub async fn sides_of_points(store: &Store, points: &[&Point]) -> Result<Vec<compare::Side>> {
    let mut sides = Vec::new();
    // Each may bring a whole page of its report into memory.
    for points in points.chunks(64) {
        let entries =
            store.entries(&Vec::from_iter(points.iter().map(|point| point.entry))).await?;
        sides.extend(points.iter().zip(entries).map(|(point, report)| point.as_side(report)));
    }
    Ok(sides)
}

async fn points_by_name(
    store: &Store,
    project: &Project,
    line: &Line,
    query: &TrendQuery,
    limit: usize,
    waiter: &mut Waiter,
) -> Result<Trend> {
    loop {
        let modules = modules(store, project, query).await?;
        let mut window = Window::default();
        window.read(store, line.clone(), &modules, query, limit).await?;
        if let Some(trend) = window.finish(store, project, &modules, waiter).await? {
            return Ok(trend);
        }
    }
}

/// Those that the query allows, and that have ever had its kernel.
async fn modules(store: &Store, project: &Project, query: &TrendQuery) -> Result<Vec<ModuleRow>> {
    let by_kernel = query.kernel.as_deref().filter(|_| query.module.is_none());
    let slot = [&query.module, &query.target, &query.variant].map(Option::as_deref);
    store.modules(project, slot, by_kernel).await
}
