//! A commit at a glance: its verdict, its kernels in trouble, and how their numbers moved up to it.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use compare::words::short_commit;
use model::Margin;
use model::figures::{VGPR_SPILLS, WAVES};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::kernels::Selection;
use super::links::Links;
use super::lists::{Menu, target_of};
use super::parts::{self, Commit, KernelItem};
use super::position::Position;
use super::ranking::Ranking;
use super::rows::Row;
use super::summary::Outline;
use super::{Fields, Page, Shell, project, render};
use crate::service::http::App;
use crate::service::http::auth::Readable;
use crate::service::progress::Waiter;
use crate::service::store::{CommitStatus, KernelRow, Sums};
use crate::service::trends::{self, TotalsQuery};

const ROWS: usize = 5;
const REGRESSIONS: usize = 3;
const COMMITS_CHARTED: usize = 60;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    shell: Shell,
    branches: Menu,
    commit: Commit,
    latest_url: Option<String>,
    outline: Outline,
    regressions: Vec<Row>,
    /// With those that are waived.
    regressed: usize,
    regressed_url: String,
    kernels: Vec<KernelRow>,
    spilling: Vec<KernelItem>,
    near_cliff: Vec<KernelItem>,
    commits: Vec<Commit>,
    links: Links,
    /// The commit has no module.
    is_bare: bool,
    project: String,
    is_public: bool,
}

impl Overview {
    fn count(&self, order: Ranking) -> usize {
        order.count(&self.kernels)
    }

    fn url(&self, order: Ranking) -> String {
        Selection { order, ..Selection::default() }.url(&self.links)
    }

    fn measured(&self) -> usize {
        Ranking::Name.count(self.kernels.iter().filter(|kernel| kernel.basis == "measured"))
    }
}

pub async fn show_overview(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
) -> Page {
    let Some(view) = position.open(&app, &project).await? else {
        return project::empty("Overview", &project);
    };
    let links = &view.links;
    let name = &view.commit.name;
    let slots = view.slots(&app).await?;
    let (comparison, kernels, recent) = tokio::try_join!(
        super::compare::run(&app, &project, None, name),
        async { Ok(app.store.kernel_rows(&slots, "").await?) },
        project::history(&app, &view, ROWS),
    )?;
    let top = |ranking: Ranking| {
        let mut rows = ranking.apply(&kernels);
        rows.truncate(ROWS);
        KernelItem::list(&rows, &slots, name, links)
    };
    let failing = comparison.kernels.iter().filter(|row| row.fails());
    render(Overview {
        shell: Shell::project("Overview", "Overview", links),
        branches: view.branches(&app, |links| links.page("", &[])).await?,
        commit: view.describe(),
        latest_url: view.latest_url(|links| links.page("", &[])),
        outline: Outline::new(&comparison),
        regressions: Row::list(&Vec::from_iter(failing.take(REGRESSIONS)), &comparison, links),
        regressed: comparison.summary.regressed as usize,
        regressed_url: links.pinned("/compare", &[("status", "regressed")]) + "#rows",
        spilling: top(Ranking::Spills),
        near_cliff: top(Ranking::Cliff),
        kernels,
        commits: recent.items,
        links: links.clone(),
        is_bare: slots.is_empty(),
        is_public: project.public,
        project: project.name,
    })
}

/// What the overview's charts are drawn from.
#[derive(Serialize)]
struct History {
    /// Oldest first.
    steps: Vec<Step>,
    /// Results that are being analysed, whose commits are left out.
    pending: usize,
}

#[derive(Serialize)]
struct Step {
    commit: String,
    time: String,
    date: String,
    url: String,
    /// A module failed or has yet to come, so a fall in its sums may be no gain.
    is_incomplete: bool,
    targets: BTreeMap<String, Sums>,
}

pub async fn list_totals(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
) -> Page {
    let Some(view) = position.open(&app, &project).await? else {
        return Ok(Json(History { steps: Vec::new(), pending: 0 }).into_response());
    };
    let targets = BTreeSet::from_iter(view.slots(&app).await?.iter().map(target_of)).len();
    let line = view.line(&app).await?;
    let rows = COMMITS_CHARTED * targets.max(1);
    let query = TotalsQuery::by_target();
    let found =
        trends::totals(&app.store, &project, &line, &query, rows, &mut Waiter::none()).await?;

    let commits = Vec::from_iter(found.totals.chunk_by(|a, b| a.commit == b.commit));
    let ids = Vec::from_iter(commits.iter().map(|rows| rows[0].sums.commit_id));
    let summaries = app.store.summaries(&ids).await?.into_iter();
    let incomplete = FxHashSet::from_iter(
        summaries.filter(|it| it.status != CommitStatus::Complete).map(|it| it.id),
    );
    let steps = commits.into_iter().map(|rows| Step {
        commit: short_commit(&rows[0].commit).to_owned(),
        time: parts::time(rows[0].time),
        date: parts::date(rows[0].time),
        url: view.links.compare("", &rows[0].commit),
        is_incomplete: incomplete.contains(&rows[0].sums.commit_id),
        targets: (rows.iter())
            .map(|row| (row.sums.target.clone().unwrap_or_default(), row.sums.clone()))
            .collect(),
    });
    Ok(Json(History { steps: steps.collect(), pending: found.pending }).into_response())
}
