//! Two commits side by side, under the head's policy.

use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use compare::{Comparison, Filter, Format, KernelStatus, Reason, words};
use model::FunctionReport;
use model::figures::{self, Figure};
use serde::Deserialize;

use super::links::{KernelId, Links};
use super::parts::{self, Choice, Gauge};
use super::project::{self, Position};
use super::{Fields, Shell, render};
use crate::service::comparison::{self, Base};
use crate::service::http::auth::Readable;
use crate::service::http::{App, Result, stored};
use crate::service::progress::Waiter;
use crate::service::store::{Project, blocking};

const ROWS_A_PAGE: usize = 100;
const REASONS_SHOWN: usize = 20;
const SUGGESTED: u32 = 50;

const COLUMNS: [Figure; 7] = [
    figures::WAVES_PER_CU,
    figures::VGPRS,
    figures::SGPRS,
    figures::LDS,
    figures::VGPR_SPILLS,
    figures::SCRATCH,
    figures::INSTRUCTIONS,
];

/// Only these are coloured: a few more registers that cost no wave are no harm.
const GATED: [Figure; 4] =
    [figures::WAVES, figures::WAVES_PER_CU, figures::VGPR_SPILLS, figures::SCRATCH];

pub async fn run(
    app: &App,
    project: &Project,
    base: Option<&str>,
    head: &str,
) -> Result<Comparison> {
    let base = base.map_or(Base::Found(None), Base::Named);
    let sides = comparison::sides(&app.store, Some(project), base, head, Waiter::none()).await?;
    Ok(blocking(move || sides.compare(&Filter::default())).await)
}

/// The verdict, and why.
pub struct Outline {
    pub verdict: &'static str,
    pub headline: String,
    pub context: Vec<String>,
    /// Each with its title.
    pub lists: [(&'static str, Vec<String>); 2],
}

impl Outline {
    pub fn new(comparison: &Comparison) -> Self {
        let list = |all: &[Reason]| {
            let more = all.len().saturating_sub(REASONS_SHOWN);
            let shown = all.iter().take(REASONS_SHOWN).map(|each| parts::sentence(&each.message));
            shown
                .chain((more > 0).then(|| format!("And {more} more, which the API lists.")))
                .collect()
        };
        Self {
            verdict: comparison.verdict.name(),
            headline: words::headline(comparison),
            context: [words::context(comparison, str::to_owned), vec![words::coverage(comparison)]]
                .concat(),
            lists: [
                ("What could not be judged", list(&comparison.reasons)),
                ("Warnings", list(&comparison.warnings)),
            ],
        }
    }
}

pub struct Row {
    pub name: String,
    pub label: String,
    pub slot: String,
    pub status: &'static str,
    pub causes: String,
    pub remarks: Vec<String>,
    pub basis: String,
    pub gauge: Gauge,
    pub waves: Cell,
    pub cells: Vec<Cell>,
    pub url: String,
}

/// One figure on both sides.
#[derive(Template)]
#[template(path = "cell.html")]
pub struct Cell {
    pub label: &'static str,
    /// None if it is the same as after, or there is no other side.
    pub before: Option<String>,
    pub after: String,
    /// `better`, `worse` or empty.
    pub direction: &'static str,
}

impl Cell {
    fn new(row: &compare::Row, figure: &Figure) -> Self {
        let show = |function: &FunctionReport| {
            let value = (figure.of)(function).map(i64::from);
            match figure.text(function) {
                _ if *figure == figures::WAVES_PER_CU
                    && value.is_some()
                    && !function.target.cu_mode =>
                {
                    format!("{}/WGP", figure.text(function))
                }
                text => text.replacen(
                    &value.unwrap_or(-1).to_string(),
                    &parts::figure(figure, value),
                    1,
                ),
            }
        };
        let after = show(row.latest());
        let is_gated = GATED.contains(figure);
        let sides = row.base.as_ref().zip(row.head.as_ref());
        let comparable = sides.filter(|(base, head)| is_gated && base.basis == head.basis);
        let direction = match comparable.and_then(|(base, head)| figure.both(base, head)) {
            Some((from, to)) if figure.is_worse(to, from) => "worse",
            Some((from, to)) if from != to => "better",
            _ => "",
        };
        Self {
            label: figure.heading,
            before: row.base.as_deref().map(show).filter(|text| *text != after),
            after,
            direction,
        }
    }
}

impl Row {
    pub fn list(rows: &[&compare::Row], comparison: &Comparison, links: &Links) -> Vec<Self> {
        let labels = words::labels(rows, parts::LABEL_WIDTH);
        rows.iter()
            .zip(labels)
            .map(|(row, label)| Self::new(row, &label, comparison, links))
            .collect()
    }

    fn new(row: &compare::Row, label: &str, comparison: &Comparison, links: &Links) -> Self {
        let latest = row.latest();
        let id = KernelId {
            module: row.module.clone(),
            kernel: latest.name.clone(),
            target: row.target.clone(),
            variant: row.variant.clone().unwrap_or_default(),
        };
        let [base, head] = [&comparison.base, &comparison.head].map(|c| c.as_deref().unwrap_or(""));
        let renamed_from = row.renamed_from.as_deref().unwrap_or_default();
        let waves = latest.occupancy.as_ref().map(|occupancy| occupancy.waves.into());
        Self {
            name: latest.display_name.clone(),
            label: words::shorten(label, 4 * parts::LABEL_WIDTH),
            slot: id.slot(),
            status: row.status.name(),
            causes: words::causes(row, ", "),
            remarks: words::remarks(row),
            basis: words::basis(row),
            gauge: Gauge::new(waves, &row.target, latest.basis.name(), latest.range),
            waves: Cell::new(row, &figures::WAVES),
            cells: COLUMNS.iter().map(|figure| Cell::new(row, figure)).collect(),
            url: match (&row.base, &row.head) {
                (Some(_), Some(_)) => {
                    links.kernel(head, &id, &[("base", base), ("base_kernel", renamed_from)])
                }
                (Some(_), None) => links.kernel(base, &id, &[]),
                (None, _) => links.kernel(head, &id, &[]),
            },
        }
    }
}

#[derive(Deserialize)]
pub struct Request {
    base: Option<String>,
    /// By default, the branch's head.
    head: Option<String>,
    /// By default, all but the unchanged.
    status: Option<KernelStatus>,
    #[serde(default)]
    search: String,
    #[serde(default)]
    offset: usize,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct ComparePage {
    shell: Shell,
    base: String,
    head: String,
    branch: String,
    suggestions: Vec<String>,
    outline: Outline,
    search: String,
    /// What a new search keeps.
    hidden: Vec<(&'static str, String)>,
    choices: Vec<Choice>,
    rows: Vec<Row>,
    totals: Vec<[String; 5]>,
    shown: String,
    previous_url: Option<String>,
    next_url: Option<String>,
}

/// The form again, with what is wrong with it.
#[derive(Template)]
#[template(path = "compare_refused.html")]
struct RefusedPage {
    shell: Shell,
    base: String,
    head: String,
    branch: String,
    suggestions: Vec<String>,
    fault: String,
}

/// What the commit fields offer: recent branches and commits.
async fn suggestions(app: &App, project: &Project) -> Result<Vec<String>> {
    let branches =
        app.store.active_branches(project, SUGGESTED).await?.into_iter().map(|branch| branch.name);
    let commits = app.store.commits(project, None, None, SUGGESTED).await?.items;
    Ok(branches.chain(commits.into_iter().map(|summary| summary.commit)).collect())
}

pub async fn show_comparison(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
    Fields(Request { base, head, status, search, offset }): Fields<Request>,
) -> Result<Response> {
    let mut links = Links::new(&project, position.branch.as_deref());
    let (is_pinned, branch) = (head.is_some(), links.branch.clone().unwrap_or_default());
    let suggestions = suggestions(&app, &project).await?;
    let head = match head {
        Some(head) => head,
        None => match position.find(&app, &project).await? {
            Some(commit) => commit.name,
            None => return Ok(project::empty("Compare", &links)?.into_response()),
        },
    };
    let mut comparison = match run(&app, &project, base.as_deref(), &head).await {
        Err(problem) if problem.status().is_client_error() => {
            let (shell, fault) =
                (Shell::project("Compare", "Compare", &links), parts::sentence(&problem.detail));
            let page = RefusedPage {
                shell,
                base: base.unwrap_or_default(),
                head,
                branch,
                suggestions,
                fault,
            };
            return Ok((problem.status(), render(page)?).into_response());
        }
        outcome => outcome?,
    };
    links.commit = comparison.head.clone().filter(|_| is_pinned && comparison.coverage.modules > 0);
    stored::annotate(&app, &project, &mut comparison, Format::Text).await;
    let base = base.unwrap_or_default();

    let lowered = search.to_lowercase();
    let found = comparison.kernels.iter().filter(|row| mentions(row, &lowered));
    let with = |status: Option<KernelStatus>| {
        let fits =
            move |row: &&compare::Row| status.map_or(words::is_news(row), |s| s == row.status);
        found.clone().filter(fits)
    };
    let page = |status: Option<KernelStatus>, offset: usize| {
        let offset = if offset > 0 { offset.to_string() } else { String::new() };
        let status = status.map_or("", KernelStatus::name);
        let commits = [("base", &*base), ("head", &head)];
        let filters = [("status", status), ("search", &search), ("offset", &offset)];
        links.page("/compare", &[&commits[..], &filters].concat())
    };
    let statuses = <KernelStatus as strum::VariantArray>::VARIANTS.iter().copied().map(Some);
    let choices = std::iter::once(None).chain(statuses).filter_map(|each| {
        let count = with(each).count();
        (count > 0 || each.is_none() || each == status).then(|| Choice {
            label: match (parts::number(Some(count as i64)), each) {
                (count, Some(status)) => format!("{count} {}", status.name()),
                (_, None) => "All that moved".to_owned(),
            },
            url: page(each, 0),
            is_current: each == status,
        })
    });

    let shown = with(status).skip(offset).take(ROWS_A_PAGE);
    let rows = Row::list(&Vec::from_iter(shown), &comparison, &links);
    let (total, end) = (with(status).count(), offset.saturating_add(ROWS_A_PAGE));
    let page = render(ComparePage {
        shell: Shell::project(
            &format!("Compare {}", words::short_commit(&head)),
            "Compare",
            &links,
        ),
        outline: Outline::new(&comparison),
        choices: choices.collect(),
        totals: words::totals(&comparison),
        shown: parts::span(offset.min(total), rows.len(), total, "kernel"),
        previous_url: (offset > 0).then(|| page(status, offset.saturating_sub(ROWS_A_PAGE))),
        next_url: (total > end).then(|| page(status, end)),
        rows,
        hidden: vec![
            ("base", base.clone()),
            ("head", head.clone()),
            ("status", status.map_or("", KernelStatus::name).to_owned()),
            ("branch", branch.clone()),
        ],
        branch,
        suggestions,
        base,
        head,
        search,
    });
    Ok(page?.into_response())
}

/// Whether each word of `search`, which is in lower case, is in one of the row's names.
fn mentions(row: &compare::Row, search: &str) -> bool {
    let variant = row.variant.as_deref().unwrap_or_default();
    let names = [&*row.name, &row.latest().display_name, &row.module, &row.target, variant];
    search
        .split_whitespace()
        .all(|word| names.iter().any(|name| name.to_lowercase().contains(word)))
}
