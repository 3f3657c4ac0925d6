//! Kernels' figures along a line of commits.
//!
//! Slots are read for each commit, but figures only once for each result, and most commits share theirs.
//! All points come from one analyzer revision, so an upgrade never shows as a step, but for those whose files
//! are gone.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use analyzer::REVISION;
use chrono::{DateTime, Utc};
use compare::Place;
use model::{Range, Report};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::{IntoParams, ToSchema};

use super::figures::{Figures, name_hash};
use super::line::Line;
use super::reports::Detail;
use super::{Project, Result, Store, names};
use crate::service::history::graph::Node;

const OUTLINES_AT_ONCE: usize = 8;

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
    pub(super) entry: (i64, usize),
    #[serde(skip)]
    pub(super) revision: Option<i32>,
}

struct Module {
    id: i64,
    name: String,
    target: String,
    variant: Option<String>,
}

struct SlotRow {
    commit_id: i64,
    module_id: i64,
    result_id: i64,
    compiler: Option<String>,
}

struct ResultRow {
    id: i64,
    revision: Option<i32>,
    has_files: bool,
    rules: Option<String>,
    compiler: Option<String>,
    kernels: Vec<KernelRow>,
}

#[derive(FromRow)]
struct KernelRow {
    result_id: i64,
    #[sqlx(try_from = "i32")]
    position: usize,
    name: String,
    display_name: String,
    basis: String,
    lower_bound: bool,
    forecast: Option<sqlx::types::Json<Range>>,
    #[sqlx(flatten)]
    figures: Figures,
}

/// The newest commits of a line, as many as make a page, and what their slots refer to.
#[derive(Default)]
struct Window {
    /// Newest first.
    commits: Vec<(Node, Vec<SlotRow>)>,
    /// The line has older commits.
    more: bool,
    results: FxHashMap<i64, ResultRow>,
}

impl ResultRow {
    fn is_current(&self, revision: i32) -> bool {
        self.revision == Some(revision) || !self.has_files
    }
}

impl Point {
    pub(super) fn place(&self) -> Place {
        let (module, target, variant) =
            (self.module.clone(), self.target.clone(), self.variant.clone());
        Place { module, target, variant, kernel: self.kernel.clone() }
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
        report
            .iter_mut()
            .flat_map(|report| &mut report.functions)
            .for_each(|it| it.name.clone_from(&kernel));
        let outcome =
            report.map(Arc::new).map_or(compare::Outcome::Pending, compare::Outcome::Done);
        let slot = compare::Slot::new(module, target, variant, outcome);
        let slot = compare::Slot { compiler: self.compiler.clone(), ..slot };
        compare::Side::whole(Some(self.commit.clone()), vec![slot])
    }
}

impl Store {
    /// The newest points of a branch from before the cursor: whole commits, until there are `limit`.
    pub async fn trend(
        &self,
        project: &Project,
        branch: Option<&str>,
        query: &TrendQuery,
        since: Option<DateTime<Utc>>,
        (cursor, limit): (Option<&str>, u32),
        wait: Duration,
    ) -> Result<Trend> {
        let line =
            Line::of_branch(project, branch.unwrap_or(&project.default_branch), cursor, since);
        self.points(project, &line, query, limit as usize, wait).await
    }

    /// The newest points of a branch up to a commit, with what is ready.
    pub async fn trend_until(
        &self,
        project: &Project,
        branch: &str,
        query: &TrendQuery,
        end: Bound<&str>,
        limit: u32,
    ) -> Result<Trend> {
        let line = match end {
            Bound::Included(commit) => Line::from_commit(project, branch, commit),
            Bound::Excluded(commit) => Line::of_branch(project, branch, Some(commit), None),
            Bound::Unbounded => Line::of_branch(project, branch, None, None),
        };
        self.points(project, &line, query, limit as usize, Duration::ZERO).await
    }

    pub(super) async fn points(
        &self,
        project: &Project,
        line: &Line,
        query: &TrendQuery,
        limit: usize,
        wait: Duration,
    ) -> Result<Trend> {
        let (mut trend, nodes) = self.points_by_name(project, line, query, limit, wait).await?;
        if query.kernel.is_some() {
            trend.pending += self.follow(project, &nodes, &mut trend.points).await?;
        }
        Ok(trend)
    }

    /// With the commits that were read, oldest first.
    pub(super) async fn points_by_name(
        &self,
        project: &Project,
        line: &Line,
        query: &TrendQuery,
        limit: usize,
        wait: Duration,
    ) -> Result<(Trend, Vec<Node>)> {
        let mut waiter = self.progress.waiter(wait);
        loop {
            let modules = self.modules(project, query).await?;
            let window = self.window(line.clone(), &modules, query, limit).await?;
            let revision =
                window.results.values().filter_map(|r| r.revision).fold(REVISION, i32::max);
            let behind: Vec<i64> = (window.results.values())
                .filter(|result| !result.is_current(revision))
                .map(|result| result.id)
                .collect();
            self.refresh(Some(project.id), &behind, revision).await?;
            if behind.is_empty() || !waiter.again().await {
                let oldest = window.commits.last().filter(|_| window.more);
                let nodes = window.commits.iter().rev().map(|(node, _)| node.clone()).collect();
                let trend = Trend {
                    next_cursor: oldest.map(|(node, _)| node.name.clone()),
                    points: window.points(&modules, revision),
                    pending: behind.len(),
                };
                return Ok((trend, nodes));
            }
        }
    }

    /// Each point's kernel as a side of its own, so that `compare` can judge a step between two.
    pub async fn sides_of_points(&self, points: &[&Point]) -> Result<Vec<compare::Side>> {
        let mut sides = Vec::new();
        // A few at a time, as a result from before pages has to be read whole.
        for points in points.chunks(OUTLINES_AT_ONCE) {
            let wanted = Vec::from_iter(points.iter().map(|point| point.entry));
            let entries = self.entries(&wanted, Detail::Outline).await?;
            sides.extend(points.iter().zip(entries).map(|(point, report)| point.as_side(report)));
        }
        Ok(sides)
    }

    /// How many modules have ever had the kernel, of those that the query allows.
    pub(super) async fn count_modules(
        &self,
        project: &Project,
        query: &TrendQuery,
    ) -> Result<usize> {
        Ok(self.modules(project, query).await?.len())
    }

    /// By name, target and variant.
    async fn modules(&self, project: &Project, query: &TrendQuery) -> Result<Vec<Module>> {
        let by_kernel = query.kernel.as_deref().filter(|_| query.module.is_none());
        let text = |value: &Option<String>| value.as_deref().map(names::storable);
        let select = sqlx::query_as!(
            Module,
            "select id, name, target, nullif(variant, '') as variant from modules
             where project_id = $1 and ($2::text is null or name = $2)
               and ($3::text is null or target = $3) and ($4::text is null or variant = $4)
               and ($5::bigint is null or id = any (array(
                   select distinct module_id from slots where result_id = any (array(
                       select result_id from kernels where name_hash = $5 or display_hash = $5)))))
             order by name, target, modules.variant",
            project.id,
            text(&query.module),
            text(&query.target),
            text(&query.variant),
            by_kernel.map(name_hash)
        );
        Ok(select.fetch_all(&self.pool).await?)
    }

    async fn window(
        &self,
        mut line: Line,
        modules: &[Module],
        query: &TrendQuery,
        limit: usize,
    ) -> Result<Window> {
        let modules: Vec<i64> = modules.iter().map(|module| module.id).collect();
        let (mut window, mut points) = (Window::default(), 0);
        // A named kernel has about one point in a slot. Otherwise a slot may have thousands.
        let most = (limit / modules.len().max(1)).max(1);
        let mut batch_size = if query.kernel.is_some() { most } else { 1 };
        while !line.has_ended() && !modules.is_empty() && points < limit {
            let batch = line.take(self, batch_size).await?;
            batch_size = (batch_size * 4).min(most);

            let commits: Vec<i64> = batch.iter().map(|node| node.id).collect();
            let rows = sqlx::query_as!(
                SlotRow,
                "select commit_id, module_id, result_id, compiler from slots
                 where commit_id = any ($1) and module_id = any ($2)",
                &commits,
                &modules
            )
            .fetch_all(&self.pool)
            .await?;
            self.read_results(&mut window.results, &rows, query).await?;

            let mut by_commit: FxHashMap<i64, Vec<SlotRow>> = FxHashMap::default();
            for row in rows {
                by_commit.entry(row.commit_id).or_default().push(row);
            }
            window.more = !line.has_ended();
            for node in batch {
                if points >= limit {
                    window.more = true;
                    break;
                }
                let slots = by_commit.remove(&node.id).unwrap_or_default();
                let results = slots.iter().filter_map(|slot| window.results.get(&slot.result_id));
                points += results.map(|result| result.kernels.len()).sum::<usize>();
                window.commits.push((node, slots));
            }
        }
        Ok(window)
    }

    /// Adds the slots' results to those that are read already.
    async fn read_results(
        &self,
        results: &mut FxHashMap<i64, ResultRow>,
        slots: &[SlotRow],
        query: &TrendQuery,
    ) -> Result<()> {
        let mut ids: Vec<i64> = slots
            .iter()
            .map(|slot| slot.result_id)
            .filter(|id| !results.contains_key(id))
            .collect();
        if ids.is_empty() {
            return Ok(());
        }
        ids.sort_unstable();
        ids.dedup();
        let select = sqlx::query!(
            "select id, revision, has_files, rules, compiler from results where id = any ($1)",
            &ids
        );
        for row in select.fetch_all(&self.pool).await? {
            let (id, revision, rules, compiler) = (row.id, row.revision, row.rules, row.compiler);
            let (has_files, kernels) = (row.has_files, Vec::new());
            results.insert(id, ResultRow { id, revision, has_files, rules, compiler, kernels });
        }

        // The columns are those of the table of figures, so these two are checked only when they run.
        let select = match &query.kernel {
            Some(kernel) => sqlx::query_as(
                "select * from kernels
                 where result_id = any ($1) and (name_hash = $2 or display_hash = $2)
                   and $3 in (name, display_name)
                 order by position",
            )
            .bind(&ids)
            .bind(name_hash(kernel))
            .bind(names::storable(kernel)),
            None => sqlx::query_as(
                "select * from kernels where result_id = any ($1) and ($2 or kind <> 'function')
                 order by position",
            )
            .bind(&ids)
            .bind(query.functions),
        };
        let kernels: Vec<KernelRow> = select.fetch_all(&self.pool).await?;
        for kernel in kernels {
            if let Some(result) = results.get_mut(&kernel.result_id) {
                result.kernels.push(kernel);
            }
        }
        Ok(())
    }
}

impl Window {
    fn points(self, modules: &[Module], revision: i32) -> Vec<Point> {
        let places: FxHashMap<i64, usize> =
            modules.iter().enumerate().map(|(place, module)| (module.id, place)).collect();
        let mut points = Vec::new();
        for (node, mut slots) in self.commits.into_iter().rev() {
            slots.sort_by_key(|slot| places[&slot.module_id]);
            for slot in slots {
                let result = self.results.get(&slot.result_id);
                let Some(result) = result.filter(|r| r.is_current(revision)) else {
                    continue;
                };
                let module = &modules[places[&slot.module_id]];
                points.extend(result.kernels.iter().map(|kernel| Point {
                    commit: node.name.clone(),
                    range: kernel.forecast.map(|range| range.0),
                    time: node.time.unwrap_or_default(),
                    module: module.name.clone(),
                    target: module.target.clone(),
                    variant: module.variant.clone(),
                    kernel: kernel.name.clone(),
                    display_name: kernel.display_name.clone(),
                    basis: kernel.basis.clone(),
                    lower_bound: kernel.lower_bound,
                    rules: result.rules.clone(),
                    compiler: slot.compiler.clone().or_else(|| result.compiler.clone()),
                    figures: kernel.figures,
                    series: None,
                    entry: (kernel.result_id, kernel.position),
                    revision: result.revision,
                }));
            }
        }
        points
    }
}
