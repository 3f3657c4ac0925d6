//! Which commit a page is about, and on which branch.

use analyzer::REVISION;
use axum::http::StatusCode;
use serde::Deserialize;

use super::links::Links;
use super::lists::{Choice, Menu};
use super::parts;
use crate::service::comparison::inheritance;
use crate::service::http::{App, Problem, Result};
use crate::service::store::{self, CommitSummary, Line, Project, Slot};

/// More than a project has that is ever pruned.
const BRANCHES_OFFERED: u32 = 5000;

#[derive(Default, Deserialize)]
pub struct Position {
    pub branch: Option<String>,
    /// By default, the branch's head.
    pub commit: Option<String>,
}

/// A position that was found.
pub struct View {
    pub project: Project,
    pub commit: store::Commit,
    pub summary: CommitSummary,
    /// One that has the commit, if any does.
    pub branch: Option<String>,
    /// The branch has no newer commit.
    pub is_latest: bool,
    /// They stay at the commit, so that what they open has the figures that the page has.
    pub links: Links,
}

impl Position {
    /// None if the project has no commits. One whose default branch has none shows its newest.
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

    pub async fn open(&self, app: &App, project: &Project) -> Result<Option<View>> {
        let Some(commit) = self.find(app, project).await? else { return Ok(None) };
        let summary = app.store.summary(commit.id).await?;
        let branch = self.branch_with(app, project, &summary).await?;
        let head = match &branch {
            Some(branch) => app.store.branch_head(project, branch).await?,
            None => None,
        };
        Ok(Some(View {
            project: project.clone(),
            is_latest: head.is_none_or(|head| head == commit.name),
            links: Links {
                commit: Some(commit.name.clone()),
                ..Links::new(project, branch.as_deref())
            },
            commit,
            summary,
            branch,
        }))
    }

    /// The branch that was asked for has the commits that it forked from, although they were posted to another.
    async fn branch_with(
        &self,
        app: &App,
        project: &Project,
        commit: &CommitSummary,
    ) -> Result<Option<String>> {
        if let Some(branch) = &self.branch
            && (commit.branches.contains(branch)
                || app.store.line(project, branch).await?.iter().any(|node| node.id == commit.id))
        {
            return Ok(Some(branch.clone()));
        }
        let default = commit.branches.iter().find(|&name| *name == project.default_branch);
        Ok(default.or(commit.branches.first()).cloned())
    }
}

impl View {
    /// The commit as a page's heading has it.
    pub fn describe(&self) -> parts::Commit {
        parts::Commit::new(self.summary.clone(), &self.links)
    }

    /// Its slots. Those that an earlier release analysed are queued, as a comparison would queue them.
    pub async fn slots(&self, app: &App) -> Result<Vec<Slot>> {
        let slots = inheritance::slots(&app.store, &self.project, &self.commit).await?;
        let outdated = slots.iter().filter(|slot| slot.revision != Some(REVISION));
        let outdated = Vec::from_iter(outdated.map(|slot| slot.job));
        app.store.refresh(Some(self.project.id), &outdated).await?;
        Ok(slots)
    }

    /// The commit and those before it: on its branch's line, or else its own ancestors.
    pub async fn line(&self, app: &App) -> Result<Line> {
        if let Some(branch) = &self.branch {
            let mut line = Line::from_commit(&self.project, branch, &self.commit.name);
            match line.take(&app.store, 0).await {
                // A force-push took it off the branch.
                Err(store::Error::Invalid(_)) => {}
                outcome => return Ok(outcome.map(|_| line)?),
            }
        }
        Ok(Line::of_nodes(&app.store.ancestors(self.commit.id).await?.into_line()))
    }

    /// The same page at the head of its branch, unless this is that.
    pub fn latest_url(&self, page: impl Fn(&Links) -> String) -> Option<String> {
        (!self.is_latest).then(|| page(&Links { commit: None, ..self.links.clone() }))
    }

    /// The same page at the head of each active branch.
    pub async fn branches(&self, app: &App, page: impl Fn(&Links) -> String) -> Result<Menu> {
        let branches = app.store.active_branches(&self.project, BRANCHES_OFFERED).await?;
        let mut names = Vec::from_iter(branches.into_iter().map(|branch| branch.name));
        names.extend(self.branch.clone().filter(|name| !names.contains(name)));
        let choice = |name: String| Choice {
            url: page(&Links::new(&self.project, Some(&name))),
            is_current: self.branch.as_ref() == Some(&name),
            label: name,
        };
        Ok(Menu { label: "Branch", choices: names.into_iter().map(choice).collect() })
    }
}
