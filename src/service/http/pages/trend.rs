//! One kernel's figures along a branch.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use compare::words::short_commit;
use compare::{Filter, Notes, Verdict};
use model::display_name;
use model::figures::{self, Figure};
use serde::{Deserialize, Serialize};

use super::links::{KernelId, Links};
use super::parts::{self, Choice};
use super::project::branch_choices;
use super::{Fields, HtmlResult, Shell, render};
use crate::service::comparison::parse_policy;
use crate::service::http::auth::Readable;
use crate::service::http::{App, Problem, Result};
use crate::service::progress::Waiter;
use crate::service::store::{Line, Project};
use crate::service::trends::{self, Point, TrendQuery};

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
    /// Only the commits before this one.
    before: Option<String>,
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
    vgprs: Option<i64>,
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

impl Step {
    fn new(before: Option<&Point>, point: &Point, id: &KernelId, links: &Links) -> Self {
        let (value, base) =
            (|figure| point.figures.get(figure), before.map_or("", |before| &before.commit));
        let new_compiler = before.filter(|before| before.compiler != point.compiler);
        Self {
            commit: short_commit(&point.commit).to_owned(),
            time: parts::time(point.time),
            date: point.time.format("%-d %b").to_string(),
            basis: point.basis.clone(),
            waves: value(&figures::WAVES),
            vgprs: value(&figures::VGPRS),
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
                        ("vgprs", it.total_vgprs),
                        ("vgpr_spills", it.vgpr_spills),
                    ]
                })
                .collect(),
            regressed: false,
            follows_gap: false,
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
    branches: Vec<Choice>,
    branch: String,
    name: String,
    slot: String,
    /// Oldest first, as JSON.
    points: String,
    latest_url: Option<String>,
    /// The steps at which something changed, newest first.
    events: Vec<Step>,
    pending: usize,
    newer_url: Option<String>,
    older_url: Option<String>,
    permanent_url: String,
    csv_url: String,
}

pub async fn show_trend(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(mut id): Fields<KernelId>,
    Fields(Window { branch, before, until, trail }): Fields<Window>,
) -> HtmlResult {
    let mut links = Links::new(&project, branch.as_deref());
    if let Some(commit) = &until {
        links.commit = Some(app.store.commit(&project, commit).await?.name);
    }
    let query = TrendQuery {
        module: Some(id.module.clone()),
        kernel: Some(id.kernel.clone()),
        target: Some(id.target.clone()).filter(|target| !target.is_empty()),
        variant: Some(id.variant.clone()),
        functions: true,
    };
    let branch = branch.unwrap_or(project.default_branch.clone());
    let line = match &links.commit {
        Some(commit) => Line::from_commit(&project, &branch, commit),
        None => Line::of_branch(&project, &branch, before.as_deref(), None),
    };
    // One more point than is shown, for the oldest to be held against.
    let limit = POINTS_A_PAGE as usize + 1;
    let mut trend =
        trends::trend(&app.store, &project, &line, &query, limit, &mut Waiter::none()).await?;
    // A URL that was typed may fit several targets or overloads, and a chart is of one kernel.
    if let Some(latest) = trend.points.last() {
        let series = latest.identity();
        trend.points.retain(|point| point.identity() == series);
        (id.target, id.kernel) = (series.target, series.kernel);
    }

    let earlier = std::iter::once(None).chain(trend.points.iter().map(Some));
    let steps = earlier.zip(&trend.points).map(|(old, new)| Step::new(old, new, &id, &links));
    let mut steps: Vec<Step> = steps.collect();
    for place in regressions(&app, &project, &trend.points).await? {
        steps[place].regressed = true;
    }
    let commits = Vec::from_iter(trend.points.iter().map(|point| point.commit.clone()));
    let parents = app.store.first_parents(&project, &commits).await?;
    for (step, pair) in steps.iter_mut().skip(1).zip(commits.windows(2)) {
        step.follows_gap = parents.get(&pair[1]).is_some_and(|parent| *parent != pair[0]);
    }
    let older = trend
        .next_cursor
        .as_ref()
        .map(|cursor| commits.first().filter(|_| commits.len() > 1).unwrap_or(cursor));
    steps.drain(..usize::from(older.is_some() && commits.len() > 1));
    let place = ("until", links.commit.as_deref().or(before.as_deref()));
    let [newer_url, older_url] =
        links.neighbours("/trend", &id.pairs(), place, &trail, older.map(String::as_str));
    let is_event = |step: &Step| !step.changes.is_empty() || step.new_compiler.is_some();
    let (name, pairs) = (display_name(&id.kernel), id.pairs());
    let api = format!("/v1/projects/{}/trends", project.name);
    render(TrendPage {
        shell: Shell::project(&name, "Trends", &links),
        branches: branch_choices(&app, &project, &links, |links| links.trend(&id)).await?,
        slot: id.slot(),
        points: serde_json::to_string(&steps).map_err(Problem::internal)?,
        latest_url: trend
            .points
            .last()
            .map(|point| links.kernel(&point.commit, &at(point, &id), &[])),
        events: steps.into_iter().rev().filter(is_event).collect(),
        pending: trend.pending,
        newer_url,
        older_url,
        permanent_url: links.page(
            "/trend",
            &[&pairs[..], &[("until", commits.last().map_or("", String::as_str))]].concat(),
        ),
        csv_url: super::links::url(
            &api,
            &[&pairs[..], &[("branch", &branch), ("format", "csv")]].concat(),
        ),
        name,
        branch,
    })
}
