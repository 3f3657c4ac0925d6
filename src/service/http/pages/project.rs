//! The list of projects, and a project's overview, kernels and commits.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use futures_util::TryFutureExt;
use model::figures::{LDS, SGPRS, VGPR_SPILLS, VGPRS, WAVES};
use model::template_of;
use serde::Deserialize;

use super::compare::{self, Outline};
use super::links::{Links, url};
use super::parts::{self, Choice, Commit, KernelItem};
use super::ranking::{Census, Ranking};
use super::{Fields, HtmlResult, Shell, render};
use crate::service::comparison::inheritance;
use crate::service::http::auth::{Caller, Readable};
use crate::service::http::{App, Problem, Result};
use crate::service::store::{self, Project};

const PROJECTS_A_PAGE: u32 = 30;
const COMMITS_A_PAGE: u32 = 20;
const KERNELS_A_PAGE: u32 = 100;
const OVERVIEW_ROWS: u32 = 5;
/// More than a project has that is ever pruned.
const BRANCHES_OFFERED: u32 = 5000;

#[derive(Default, Deserialize)]
pub struct Position {
    pub branch: Option<String>,
    /// By default, the branch's head.
    pub commit: Option<String>,
    cursor: Option<String>,
    #[serde(default)]
    trail: String,
}

impl Position {
    /// None if the project has no commits. One that has no default branch shows its newest.
    pub async fn find(&self, app: &App, project: &Project) -> Result<Option<store::Commit>> {
        if let Some(commit) = &self.commit {
            return Ok(Some(app.store.commit(project, commit).await?));
        }
        let name = self.branch.as_deref().unwrap_or(&project.default_branch);
        let head = match (app.store.branch_head(project, name).await?, &self.branch) {
            (Some(head), _) => Some(head),
            (None, None) => {
                app.store.commits(project, None, None, 1).await?.items.pop().map(|c| c.commit)
            }
            (None, Some(_)) => {
                let detail = format!("there is no branch {name:?} in {}", project.name);
                return Err(Problem::new(StatusCode::NOT_FOUND, detail));
            }
        };
        let Some(head) = head else { return Ok(None) };
        Ok(Some(app.store.commit(project, &head).await?))
    }

    /// The commit, and links that stay at it, on a branch that has it.
    pub async fn open(
        &self,
        app: &App,
        project: &Project,
    ) -> Result<(Links, Option<store::Commit>)> {
        let (mut links, commit) =
            (Links::new(project, self.branch.as_deref()), self.find(app, project).await?);
        if let Some(commit) = commit.as_ref().filter(|_| self.commit.is_some()) {
            let branches = app.store.summary(commit.id).await?.branches;
            let mut wanted = self
                .branch
                .iter()
                .chain([&project.default_branch])
                .filter(|name| branches.contains(name));
            let branch = wanted.next().or(branches.first()).or(self.branch.as_ref());
            links = Links {
                commit: Some(commit.name.clone()),
                ..Links::new(project, branch.map(String::as_str))
            };
        }
        Ok((links, commit))
    }
}

/// The same page on each active branch.
pub async fn branch_choices(
    app: &App,
    project: &Project,
    current: &Links,
    page: impl Fn(&Links) -> String,
) -> Result<Vec<Choice>> {
    let branches = app.store.active_branches(project, BRANCHES_OFFERED).await?;
    let mut names: Vec<String> = branches.into_iter().map(|branch| branch.name).collect();
    names.extend(current.branch.clone().filter(|name| !names.contains(name)));
    let choice = |name: String| {
        let links = Links::new(project, Some(&name));
        Choice { url: page(&links), is_current: links.branch == current.branch, label: name }
    };
    Ok(names.into_iter().map(choice).collect())
}

#[derive(Template)]
#[template(path = "projects.html")]
struct ProjectList {
    shell: Shell,
    projects: Vec<(Project, Option<Commit>)>,
    next_url: Option<String>,
    is_anonymous: bool,
}

pub async fn list_projects(
    State(app): State<App>,
    caller: Caller,
    Fields(Position { cursor, .. }): Fields<Position>,
) -> HtmlResult {
    let (all, own) = (caller.is_anyone(), caller.project());
    let page = app.store.projects(all, own, cursor.as_deref(), PROJECTS_A_PAGE).await?;
    let mut projects = Vec::new();
    for project in page.items {
        let head = Position::default();
        let latest = match head.find(&app, &project).await? {
            Some(commit) => Some(app.store.summary(commit.id).await?),
            None => None,
        };
        let latest = latest.map(|summary| Commit::new(summary, &Links::new(&project, None)));
        projects.push((project, latest));
    }
    render(ProjectList {
        shell: Shell::site("Projects", "Projects"),
        projects,
        next_url: page.next.map(|cursor| url("/", &[("cursor", &cursor)])),
        is_anonymous: matches!(caller, Caller::Anonymous),
    })
}

#[derive(Template)]
#[template(path = "empty.html")]
struct EmptyProject {
    shell: Shell,
    project: String,
}

pub fn empty(section: &'static str, links: &Links) -> HtmlResult {
    let shell = Shell::project(section, section, links);
    render(EmptyProject { shell, project: links.project.clone() })
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    shell: Shell,
    branches: Vec<Choice>,
    commit: Commit,
    outline: Outline,
    regressions: Vec<compare::Row>,
    census: Census,
    spilling: Vec<KernelItem>,
    near_cliff: Vec<KernelItem>,
    commits: Vec<Commit>,
    commits_url: String,
    /// All kernels, those that spill, all by nearness to a cliff, those at full occupancy, and those at a cliff.
    kernel_urls: [String; 5],
    /// The commit has no module.
    is_bare: bool,
    project: String,
    is_public: bool,
    badge_url: String,
    branch_url: String,
}

pub async fn show_overview(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
) -> HtmlResult {
    let (links, commit) = position.open(&app, &project).await?;
    let Some(commit) = commit else { return empty("Overview", &links) };
    let slots = inheritance::slots(&app.store, &project, &commit).await?;
    let (comparison, kernels, recent) = tokio::try_join!(
        compare::run(&app, &project, None, &commit.name),
        app.store.kernel_rows(&slots, "").err_into(),
        history(&app, &project, &links, None, OVERVIEW_ROWS),
    )?;
    let top = |ranking: Ranking| {
        let mut rows = ranking.apply(&kernels);
        rows.truncate(OVERVIEW_ROWS as usize);
        KernelItem::list(&rows, &slots, &commit.name, &links)
    };
    let regressed = Vec::from_iter(comparison.kernels.iter().filter(|row| row.fails()).take(3));
    render(Overview {
        shell: Shell::project("Overview", "Overview", &links),
        branches: branch_choices(&app, &project, &links, |links| links.page("", &[])).await?,
        commit: Commit::new(app.store.summary(commit.id).await?, &links),
        outline: Outline::new(&comparison),
        regressions: compare::Row::list(&regressed, &comparison, &links),
        census: Census::of(&kernels),
        spilling: top(Ranking::Spills),
        near_cliff: top(Ranking::Cliff),
        commits: recent.items,
        commits_url: links.page("/commits", &[]),
        kernel_urls: ["", "spills", "cliff", "full", "at-cliff"]
            .map(|order| links.pinned("/kernels", &[("order", order)])),
        is_bare: slots.is_empty(),
        is_public: project.public,
        badge_url: links.page("/badge.svg", &[]),
        branch_url: links.page("", &[]),
        project: project.name,
    })
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    search: String,
    #[serde(default)]
    order: Ranking,
    #[serde(default)]
    offset: u32,
    /// Only its instances, and only this target, as the library's cells ask.
    #[serde(default)]
    template: String,
    #[serde(default)]
    target: String,
}

#[derive(Template)]
#[template(path = "kernels.html")]
struct KernelList {
    shell: Shell,
    branches: Vec<Choice>,
    commit: Commit,
    search: String,
    /// What a new search keeps.
    hidden: Vec<(&'static str, String)>,
    /// What the list is narrowed to, and the URL of the whole.
    narrowed: Option<(String, String)>,
    choices: Vec<Choice>,
    kernels: Vec<KernelItem>,
    shown: String,
    previous_url: Option<String>,
    next_url: Option<String>,
}

pub async fn list_kernels(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
    Fields(Search { search, order, offset, template, target }): Fields<Search>,
) -> HtmlResult {
    const ORDERS: [(Ranking, &str, &str); 7] = [
        (Ranking::Occupancy, "", "Fewest waves"),
        (Ranking::Registers, "registers", "Most VGPRs"),
        (Ranking::Spills, "spills", "Spilling"),
        (Ranking::Cliff, "cliff", "Nearest a cliff"),
        (Ranking::AtCliff, "at-cliff", "At a cliff"),
        (Ranking::Full, "full", "At full occupancy"),
        (Ranking::Name, "name", "By name"),
    ];
    let (links, commit) = position.open(&app, &project).await?;
    let Some(commit) = commit else { return empty("Trends", &links) };
    let mut slots = inheritance::slots(&app.store, &project, &commit).await?;
    slots.retain(|slot| target.is_empty() || slot.target.as_ref() == Some(&target));
    let end = offset.saturating_add(KERNELS_A_PAGE);
    // The database finds the template's words, and we the template.
    let words = format!("{search} {}", template.replace(['<', '…', '>'], " "));
    let mut kernels = app.store.kernel_rows(&slots, &words).await?;
    kernels.retain(|row| template.is_empty() || template_of(&row.display_name) == template);
    let rows = order.apply(&kernels);
    let total = rows.len() as i64;
    let rows = &rows[rows.len().min(offset as usize)..rows.len().min(end as usize)];

    let kept = [("search", &*search), ("template", &template), ("target", &target)];
    let page = |order: &str, offset: u32| {
        let offset = if offset > 0 { offset.to_string() } else { String::new() };
        links.pinned("/kernels", &[&kept[..], &[("order", order), ("offset", &offset)]].concat())
    };
    let current = ORDERS.iter().find(|each| each.0 == order).map_or("", |each| each.1);
    let choices = ORDERS.map(|(ranking, name, label)| Choice {
        label: label.to_owned(),
        url: page(name, 0),
        is_current: ranking == order,
    });
    let on_branch =
        |links: &Links| links.page("/kernels", &[&kept[..], &[("order", current)]].concat());
    let only = Vec::from_iter([&*template, &target].into_iter().filter(|part| !part.is_empty()))
        .join(" for ");
    render(KernelList {
        shell: Shell::project("Trends", "Trends", &links),
        branches: branch_choices(&app, &project, &links, on_branch).await?,
        choices: choices.into(),
        shown: parts::span(offset as usize, rows.len(), total as usize, "kernel"),
        previous_url: (offset > 0).then(|| page(current, offset.saturating_sub(KERNELS_A_PAGE))),
        next_url: (total > end.into()).then(|| page(current, end)),
        kernels: KernelItem::list(rows, &slots, &commit.name, &links),
        commit: Commit::new(app.store.summary(commit.id).await?, &links),
        hidden: [
            vec![("order", current.to_owned()), ("template", template), ("target", target)],
            links.hidden(),
        ]
        .concat(),
        narrowed: (!only.is_empty()).then(|| (only, links.pinned("/kernels", &[]))),
        search,
    })
}

#[derive(Template)]
#[template(path = "commits.html")]
struct CommitList {
    shell: Shell,
    branches: Vec<Choice>,
    commits: Vec<Commit>,
    newer_url: Option<String>,
    older_url: Option<String>,
}

pub async fn list_commits(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
) -> HtmlResult {
    let (links, commit) = position.open(&app, &project).await?;
    if commit.is_none() {
        return empty("Commits", &links);
    }
    let page = history(&app, &project, &links, position.cursor.as_deref(), COMMITS_A_PAGE).await?;
    let cursor = ("cursor", position.cursor.as_deref());
    let [newer_url, older_url] =
        links.neighbours("/commits", &[], cursor, &position.trail, page.next.as_deref());
    render(CommitList {
        shell: Shell::project("Commits", "Commits", &links),
        branches: branch_choices(&app, &project, &links, |on| on.page("/commits", &[])).await?,
        commits: page.items,
        newer_url,
        older_url,
    })
}

/// A branch's commits, newest first, or all of them if there is no such branch.
async fn history(
    app: &App,
    project: &Project,
    links: &Links,
    cursor: Option<&str>,
    limit: u32,
) -> Result<store::Paged<Commit>> {
    let name = links.branch.as_deref().unwrap_or(&project.default_branch);
    let branch = app.store.branch_head(project, name).await?.map(|_| name);
    let page = app.store.commits(project, branch, cursor, limit).await?;
    let items = page.items.into_iter().map(|summary| Commit::new(summary, links)).collect();
    Ok(store::Paged { items, next: page.next })
}
