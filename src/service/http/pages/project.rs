//! The list of projects, and that of a project's commits.

use askama::Template;
use axum::extract::State;
use serde::Deserialize;

use super::links::{Links, url};
use super::lists::Menu;
use super::parts::Commit;
use super::position::{Position, View};
use super::{Fields, Page, Shell, render};
use crate::service::http::auth::{Caller, Readable};
use crate::service::http::{App, Result};
use crate::service::store::{Paged, Project};

const PROJECTS_A_PAGE: u32 = 30;
const COMMITS_A_PAGE: usize = 20;

#[derive(Deserialize)]
pub struct Paging {
    cursor: Option<String>,
    #[serde(default)]
    trail: String,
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
    Fields(Paging { cursor, .. }): Fields<Paging>,
) -> Page {
    let page = app
        .store
        .projects(caller.is_anyone(), caller.project(), cursor.as_deref(), PROJECTS_A_PAGE)
        .await?;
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

pub fn empty(section: &'static str, project: &Project) -> Page {
    let shell = Shell::project(section, section, &Links::new(project, None));
    render(EmptyProject { shell, project: project.name.clone() })
}

#[derive(Template)]
#[template(path = "commits.html")]
struct CommitList {
    shell: Shell,
    branches: Menu,
    commits: Vec<Commit>,
    newer_url: Option<String>,
    older_url: Option<String>,
}

pub async fn list_commits(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
    Fields(Paging { trail, .. }): Fields<Paging>,
) -> Page {
    let Some(view) = position.open(&app, &project).await? else {
        return empty("Commits", &project);
    };
    let page = history(&app, &view, COMMITS_A_PAGE).await?;
    let newest =
        Position { commit: None, branch: view.branch.clone() }.find(&app, &project).await?;
    let is_newest = newest.is_some_and(|newest| newest.id == view.commit.id);
    let here = ("commit", Some(&*view.commit.name).filter(|_| !is_newest));
    let [newer_url, older_url] =
        view.links.neighbours("/commits", &[], here, &trail, page.next.as_deref());
    render(CommitList {
        shell: Shell::project("Commits", "Commits", &view.links),
        branches: view.branches(&app, |links| links.page("/commits", &[])).await?,
        commits: page.items,
        newer_url,
        older_url,
    })
}

/// The commit and those before it, newest first: on its branch, or by time if it has none. `next` is the one after.
pub async fn history(app: &App, view: &View, limit: usize) -> Result<Paged<Commit>> {
    let mut commits = if view.branch.is_some() {
        let nodes = view.line(app).await?.take(&app.store, limit + 1).await?;
        app.store.summaries(&Vec::from_iter(nodes.iter().map(|node| node.id))).await?
    } else {
        let older = app.store.commits(&view.project, None, Some(&view.commit.name), limit as u32);
        [vec![view.summary.clone()], older.await?.items].concat()
    };
    let next = commits.get(limit).map(|summary| summary.commit.clone());
    commits.truncate(limit);
    let items = commits.into_iter().map(|summary| Commit::new(summary, &view.links)).collect();
    Ok(Paged { items, next })
}
