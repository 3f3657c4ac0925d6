//! Two commits side by side, under the head's policy.

use askama::Template;
use axum::extract::State;
use axum::response::IntoResponse;
use compare::{Comparison, Filter, Format, KernelStatus, words};
use serde::Deserialize;
use strum::VariantArray;

use super::links::Links;
use super::lists::{self, Choice, Filters, Menu, Pager};
use super::position::Position;
use super::rows::{COLUMNS, Cure, Row};
use super::summary::{self, Outline, Part, Summary};
use super::{Fields, Page, Shell, parts, project, render};
use crate::service::comparison::{self, Base};
use crate::service::http::auth::Readable;
use crate::service::http::{App, Result, stored};
use crate::service::progress::Waiter;
use crate::service::store::{Project, blocking};

const SUGGESTED: u32 = 50;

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

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Request {
    /// By default, the head's baseline.
    base: String,
    /// By default, the branch's head.
    head: String,
    /// By default, all but the unchanged.
    status: Option<KernelStatus>,
    target: String,
    /// Only the rows of this group of the summary.
    group: Option<usize>,
    search: String,
    offset: usize,
}

impl Request {
    fn url(&self, links: &Links) -> String {
        let pairs = [
            ("base", &*self.base),
            ("head", &self.head),
            ("status", self.status.map_or("", KernelStatus::name)),
            ("target", &self.target),
            ("group", &self.group.map_or(String::new(), |group| group.to_string())),
            ("search", &self.search),
            ("offset", &lists::offset(self.offset)),
        ];
        links.page("/compare", &pairs) + "#rows"
    }

    fn first_page(&self) -> Self {
        Self { offset: 0, ..self.clone() }
    }

    fn all_rows(&self) -> Self {
        Self { base: self.base.clone(), head: self.head.clone(), ..Self::default() }
    }

    fn filters(&self, comparison: &Comparison, found: &[&compare::Row], links: &Links) -> Filters {
        let mut choices = Vec::new();
        for status in [None].into_iter().chain(KernelStatus::VARIANTS.iter().copied().map(Some)) {
            let count = found.iter().filter(|row| has_status(row, status)).count();
            if count > 0 || status.is_none() || status == self.status {
                let name = status.map_or("that moved", KernelStatus::name);
                choices.push(Choice {
                    label: format!("{} {name}", parts::amount(count)),
                    url: Self { status, ..self.first_page() }.url(links),
                    is_current: status == self.status,
                });
            }
        }
        let targets = comparison.targets.iter().map(|each| &*each.target);
        let for_target =
            |target: &str| Self { target: target.to_owned(), ..self.first_page() }.url(links);
        Filters {
            search: self.search.clone(),
            unsearched_url: Self { search: String::new(), ..self.first_page() }.url(links),
            targets: Menu::of_targets(targets, &self.target, for_target),
            choices,
        }
    }
}

#[derive(Template)]
#[template(path = "compare_form.html")]
struct Form {
    base: String,
    head: String,
    branch: String,
    /// Recent branches and commits.
    suggestions: Vec<String>,
}

impl Form {
    async fn new(app: &App, project: &Project, request: &Request, links: &Links) -> Result<Self> {
        let branches = app.store.active_branches(project, SUGGESTED).await?;
        let commits = app.store.commits(project, None, None, SUGGESTED).await?.items;
        let branches = branches.into_iter().map(|branch| branch.name);
        Ok(Self {
            base: request.base.clone(),
            head: request.head.clone(),
            branch: links.branch.clone().unwrap_or_default(),
            suggestions: branches
                .chain(commits.into_iter().map(|summary| summary.commit))
                .collect(),
        })
    }
}

#[derive(Template)]
#[template(path = "compare.html")]
struct ComparePage {
    shell: Shell,
    form: Form,
    outline: Outline,
    summary: Summary,
    filters: Filters,
    /// The group that the rows are narrowed to.
    group: Option<String>,
    all_rows_url: String,
    has_kernels: bool,
    rows: Vec<Row>,
    pager: Pager,
    totals: Vec<[String; 5]>,
}

/// The form again, with what is wrong with it.
#[derive(Template)]
#[template(path = "compare_refused.html")]
struct RefusedPage {
    shell: Shell,
    form: Form,
    fault: String,
}

pub async fn show_comparison(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(mut position): Fields<Position>,
    Fields(mut request): Fields<Request>,
) -> Page {
    let mut links = Links::new(&project, position.branch.as_deref());
    if request.head.is_empty() {
        let Some(head) = position.find(&app, &project).await? else {
            return project::empty("Compare", &project);
        };
        request.head = head.name;
    }
    let form = Form::new(&app, &project, &request, &links).await?;
    let base = Some(&*request.base).filter(|base| !base.is_empty());
    let mut comparison = match run(&app, &project, base, &request.head).await {
        Err(problem) if problem.status().is_client_error() => {
            let shell = Shell::project("Compare", "Compare", &links);
            let page = RefusedPage { shell, form, fault: parts::sentence(&problem.detail) };
            return Ok((problem.status(), render(page)?).into_response());
        }
        outcome => outcome?,
    };
    // A branch may move on, and the page's links must open the rows that it counted.
    if let Some(head) = comparison.head.clone().filter(|_| comparison.coverage.modules > 0) {
        request.head.clone_from(&head);
        position.commit = Some(head);
        links = position.open(&app, &project).await?.map_or(links, |view| view.links);
    }
    if let Some(base) = comparison.base.as_ref().filter(|_| !request.base.is_empty()) {
        request.base.clone_from(base);
    }
    stored::annotate(&app, &project, &mut comparison, Format::Text).await;

    let group = request.group.and_then(|place| summary::groups(&comparison).nth(place));
    let (group, mut found) = match group {
        Some(group) => (Some(group.line), group.members),
        None => (None, Vec::from_iter(&comparison.kernels)),
    };
    let search = request.search.to_lowercase();
    found.retain(|row| {
        (request.target.is_empty() || row.target == request.target) && mentions(row, &search)
    });
    let filters = request.filters(&comparison, &found, &links);
    found.retain(|row| has_status(row, request.status));
    let page = |offset| Request { offset, ..request.clone() }.url(&links);
    let (shown, pager) = Pager::cut(&found, request.offset, "kernel", page);
    let part_url = |part: Part<'_>| match part {
        Part::Target(target, status) => {
            Request { target: target.to_owned(), status: Some(status), ..request.all_rows() }
                .url(&links)
        }
        Part::Group(place) => Request { group: Some(place), ..request.all_rows() }.url(&links),
    };
    let title = format!("Compare {}", words::short_commit(&request.head));
    render(ComparePage {
        shell: Shell::project(&title, "Compare", &links),
        form,
        outline: Outline::new(&comparison),
        summary: Summary::new(&comparison, part_url),
        filters,
        group,
        all_rows_url: request.all_rows().url(&links),
        has_kernels: !comparison.kernels.is_empty(),
        rows: Row::list(shown, &comparison, &links),
        pager,
        totals: words::totals(&comparison),
    })
}

fn has_status(row: &compare::Row, status: Option<KernelStatus>) -> bool {
    status.map_or(words::is_news(row), |status| status == row.status)
}

/// Whether each word of `search`, which is in lower case, is in one of the row's names.
fn mentions(row: &compare::Row, search: &str) -> bool {
    let variant = row.variant.as_deref().unwrap_or_default();
    let names = [&*row.name, &row.latest().display_name, &row.module, &row.target, variant];
    search
        .split_whitespace()
        .all(|word| names.iter().any(|name| name.to_lowercase().contains(word)))
}
