//! One kernel's figures along a branch.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use compare::words::short_commit;
use compare::{Filter, Notes, Verdict};
use model::figures::{self, Figure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::kernel::Title;
use super::links::{KernelId, Links, url};
use super::lists::Menu;
use super::position::Position;
use super::{Fields, Page, Shell, parts, project, render};
use crate::service::comparison::parse_policy;
use crate::service::history::graph::Node;
use crate::service::http::auth::Readable;
use crate::service::http::{App, Problem, Result};
use crate::service::progress::Waiter;
use crate::service::store::{CommitStatus, Project};
use crate::service::trends::{self, Point, Trend, TrendQuery};

const POINTS_A_PAGE: u32 = 1000;

/// What the list of changes tells of, each with its word there.
const LISTED: [(&str, Figure); 8] = [
    ("waves", figures::WAVES),
    ("waves per CU or WGP", figures::WAVES_PER_CU),
    ("VGPRs", figures::VGPRS),
    ("SGPRs", figures::SGPRS),
    ("LDS", figures::LDS),
    ("VGPR spills", figures::VGPR_SPILLS),
    ("SGPR spills", figures::SGPR_SPILLS),
    ("scratch", figures::SCRATCH),
];

#[derive(Deserialize)]
pub struct Window {
    branch: Option<String>,
    /// Only this commit and those before it.
    until: Option<String>,
    #[serde(default)]
    trail: String,
}

/// A point, and what happened since the one before.
#[derive(Serialize)]
struct Step {
    commit: String,
    time: String,
    date: String,
    basis: String,
    waves: Option<i64>,
    total_vgprs: Option<i64>,
    sgprs: Option<i64>,
    vgpr_spills: Option<i64>,
    sgpr_spills: Option<i64>,
    lds_bytes: Option<i64>,
    lower_bound: bool,
    /// A forecast's, under the names of the fields above.
    ranges: BTreeMap<&'static str, [u32; 2]>,
    regressed: bool,
    /// Commits with no figures lie between it and the point before.
    follows_gap: bool,
    /// The compiler, if it is another than before.
    new_compiler: Option<String>,
    url: String,
    #[serde(skip)]
    changes: Vec<String>,
    #[serde(skip)]
    explain_url: String,
}

/// What a point's commit is held against, so that the comparison has no other commit's changes.
struct Predecessor<'a> {
    /// The nearest commit that has the kernel, of its own or inherited. Empty for the first point.
    commit: &'a str,
    /// Commits that have no figures for it lie between the two points.
    is_past_gap: bool,
}

/// One for each point, of which a commit has one at most.
async fn predecessors<'a>(app: &App, trend: &'a Trend) -> Result<Vec<Predecessor<'a>>> {
    let with_point = FxHashSet::from_iter(trend.points.iter().map(|point| &point.commit));
    let others = trend.commits.iter().filter(|node| !with_point.contains(&node.name));
    let others = app.store.summaries(&Vec::from_iter(others.map(|node| node.id))).await?;
    let heirs = others.iter().filter(|it| it.partial && it.status == CommitStatus::Complete);
    let heirs = FxHashSet::from_iter(heirs.map(|summary| summary.id));

    let mut found = Vec::new();
    let mut last: Option<&Node> = None;
    let mut is_past_gap = false;
    for node in &trend.commits {
        is_past_gap |= last.zip(node.parents.first()).is_some_and(|(last, &up)| up != last.id);
        if with_point.contains(&node.name) {
            found.push(Predecessor { commit: last.map_or("", |last| &last.name), is_past_gap });
            is_past_gap = false;
            last = Some(node);
        } else if last.is_some() && heirs.contains(&node.id) {
            last = Some(node);
        }
    }
    Ok(found)
}

impl Step {
    fn new(
        before: Option<&Point>,
        point: &Point,
        predecessor: &Predecessor<'_>,
        id: &KernelId,
        links: &Links,
    ) -> Self {
        let value = |figure| point.figures.get(figure);
        let base = predecessor.commit;
        let new_compiler = before.filter(|before| before.compiler != point.compiler);
        Self {
            commit: short_commit(&point.commit).to_owned(),
            time: parts::time(point.time),
            date: parts::date(point.time),
            basis: point.basis.clone(),
            waves: value(&figures::WAVES),
            total_vgprs: value(&figures::VGPRS),
            sgprs: value(&figures::SGPRS),
            vgpr_spills: value(&figures::VGPR_SPILLS),
            sgpr_spills: value(&figures::SGPR_SPILLS),
            lds_bytes: value(&figures::LDS),
            lower_bound: point.lower_bound,
            ranges: point
                .range
                .iter()
                .flat_map(|it| {
                    [
                        ("waves", it.waves),
                        ("total_vgprs", it.total_vgprs),
                        ("vgpr_spills", it.vgpr_spills),
                    ]
                })
                .collect(),
            regressed: false,
            follows_gap: predecessor.is_past_gap,
            new_compiler: new_compiler.map(|_| point.compiler.clone().unwrap_or("unknown".into())),
            url: links.compare(base, &point.commit),
            changes: before.map(|before| changes(before, point)).unwrap_or_default(),
            explain_url: links.kernel(&point.commit, &at(point, id), &[("base", base)]),
        }
    }
}

/// The kernel as it was called at that point.
fn at(point: &Point, id: &KernelId) -> KernelId {
    KernelId { module: point.module.clone(), kernel: point.kernel.clone(), ..id.clone() }
}

/// The places of the points that are regressions from the one before, under their commits' policies.
async fn regressions(app: &App, project: &Project, points: &[Point]) -> Result<Vec<usize>> {
    let is_step = |&at: &usize| points[at].differs_from(&points[at - 1]);
    let places = Vec::from_iter((1..points.len()).filter(is_step));
    let ends: Vec<&Point> = places.iter().flat_map(|&at| &points[at - 1..=at]).collect();
    let sides = trends::sides_of_points(&app.store, &ends).await?;
    let commits = Vec::from_iter(ends.iter().map(|point| point.commit.clone()));
    let policies = app.store.policies(project, &commits).await?;
    let policy =
        |point: &Point| policies.get(&point.commit).map(|text| parse_policy(text)).transpose();
    let profile = app.store.profile(project, None).await?.map(Arc::new);
    let filter = Filter { functions: true, ..Filter::default() };
    let mut regressions = Vec::new();
    for (at, sides) in places.into_iter().zip(sides.chunks(2)) {
        let base_policy = policy(&points[at - 1])?.map(Arc::new);
        let notes = Notes { profile: profile.clone(), base_policy, ..Notes::default() };
        let policy = policy(&points[at])?.unwrap_or_default();
        if compare::compare(&sides[0], &sides[1], notes, &policy, &filter).verdict
            == Verdict::Regression
        {
            regressions.push(at);
        }
    }
    Ok(regressions)
}

fn changes(before: &Point, after: &Point) -> Vec<String> {
    let describe = |point: &Point| {
        let figures =
            LISTED.map(|(word, figure)| (word, parts::figure(&figure, point.figures.get(&figure))));
        let rules = point.rules.clone().unwrap_or_default();
        figures.into_iter().chain([("basis", point.basis.clone()), ("rules", rules)])
    };
    let pairs = describe(before).zip(describe(after)).filter(|(old, new)| old != new);
    pairs.map(|((label, from), (_, to))| format!("{label} {from} → {to}")).collect()
}

#[derive(Template)]
#[template(path = "trend.html")]
struct TrendPage {
    shell: Shell,
    branches: Menu,
    title: Title,
    slot: String,
    commit: parts::Commit,
    /// Oldest first.
    steps: Vec<Step>,
    /// The same, as JSON.
    points: String,
    explain_url: Option<String>,
    /// The comparison that shows the kernel as removed, if the commit no longer has it.
    removal_url: Option<String>,
    pending: usize,
    newer_url: Option<String>,
    older_url: Option<String>,
    permanent_url: String,
    csv_url: Option<String>,
}

impl TrendPage {
    /// The steps at which something changed, newest first.
    fn events(&self) -> impl Iterator<Item = &Step> {
        let is_event = |step: &&Step| {
            step.regressed || !step.changes.is_empty() || step.new_compiler.is_some()
        };
        self.steps.iter().rev().filter(is_event)
    }
}

pub async fn show_trend(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(mut id): Fields<KernelId>,
    Fields(Window { branch, until, trail }): Fields<Window>,
) -> Page {
    let Some(view) = (Position { branch, commit: until }).open(&app, &project).await? else {
        return project::empty("Trends", &project);
    };
    let links = &view.links;
    let query = TrendQuery {
        module: Some(id.module.clone()),
        kernel: Some(id.kernel.clone()),
        target: Some(id.target.clone()).filter(|target| !target.is_empty()),
        variant: Some(id.variant.clone()),
        functions: true,
    };
    let line = view.line(&app).await?;
    // One more point than is shown, for the oldest to be held against.
    let limit = POINTS_A_PAGE as usize + 1;
    let mut trend =
        trends::trend(&app.store, &project, &line, &query, limit, &mut Waiter::none()).await?;
    // A URL that was typed may fit several targets or overloads, and a chart is of one kernel.
    if let Some(latest) = trend.points.last() {
        let series = latest.identity();
        trend.points.retain(|point| point.identity() == series);
        trend.points.dedup_by(|a, b| a.commit == b.commit);
        id.target = series.target;
        id.kernel = series.kernel;
    }
    let points = &trend.points;

    let mut steps = Vec::new();
    for (at, predecessor) in predecessors(&app, &trend).await?.iter().enumerate() {
        steps.push(Step::new(points[..at].last(), &points[at], predecessor, &id, links));
    }
    for place in regressions(&app, &project, points).await? {
        steps[place].regressed = true;
    }
    let mut older = trend.next_cursor.as_deref();
    if older.is_some() && points.len() > 1 {
        older = Some(&points[0].commit);
        steps.remove(0);
    }
    let here = ("until", Some(&*view.commit.name).filter(|_| !view.is_latest));
    let [newer_url, older_url] = links.neighbours("/trend", &id.pairs(), here, &trail, older);

    let latest = points.last().map(|point| (&point.commit, at(point, &id)));
    let slots = view.slots(&app).await?;
    let title = Title::new(&app, slots, latest.as_ref().map_or(&id, |(_, id)| id)).await?;
    let may_be_gone =
        !title.is_found && view.summary.status == CommitStatus::Complete && trend.pending == 0;
    let removal = latest.as_ref().filter(|(commit, _)| may_be_gone && **commit != view.commit.name);
    let api = format!("/v1/projects/{}/trends", project.name);
    let csv = |branch: &str| {
        url(&api, &[&id.pairs()[..], &[("branch", branch), ("format", "csv")]].concat())
    };
    render(TrendPage {
        shell: Shell::project(&title.name, "Trends", links),
        branches: view.branches(&app, |links| links.trend(&id)).await?,
        title,
        slot: id.slot(),
        commit: view.describe(),
        points: serde_json::to_string(&steps).map_err(Problem::internal)?,
        steps,
        explain_url: latest.as_ref().map(|(commit, id)| links.kernel(commit, id, &[])),
        removal_url: removal.map(|(commit, id)| {
            links.pinned("/compare", &[("base", commit), ("search", &id.kernel)]) + "#rows"
        }),
        pending: trend.pending,
        newer_url,
        older_url,
        permanent_url: links.trend(&id),
        csv_url: view.branch.as_deref().map(csv),
    })
}
