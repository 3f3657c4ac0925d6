//! A commit's kernels, ranked.

use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use model::figures::{LDS, SGPR_SPILLS, SGPRS, VGPR_SPILLS, VGPRS, WAVES};
use model::template_of;
use serde::Deserialize;
use strum::VariantArray;

use super::links::Links;
use super::lists::{self, Choice, Filters, Menu, Pager, target_of};
use super::parts::{self, Commit, KernelItem};
use super::position::Position;
use super::ranking::Ranking;
use super::{Fields, Page, Shell, project, render};
use crate::service::http::auth::Readable;
use crate::service::http::{App, Result};
use crate::service::store::{KernelRow, Slot};

/// Which kernels a list has. What is empty leaves none out.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub search: String,
    pub template: String,
    pub target: String,
    pub order: Ranking,
    pub offset: usize,
}

impl Selection {
    pub fn url(&self, links: &Links) -> String {
        self.url_of("/kernels", links)
    }

    pub fn url_of(&self, page: &str, links: &Links) -> String {
        let pairs = [
            ("search", &*self.search),
            ("template", &self.template),
            ("target", &self.target),
            ("order", self.order.into()),
            ("offset", &lists::offset(self.offset)),
        ];
        links.pinned(page, &pairs)
    }

    pub fn first_page(&self) -> Self {
        Self { offset: 0, ..self.clone() }
    }

    /// The search box and the choice of targets, on a page that takes a selection.
    pub fn filters(&self, page: &str, links: &Links, slots: &[Slot]) -> Filters {
        let for_target = |target: &str| {
            Self { target: target.to_owned(), ..self.first_page() }.url_of(page, links)
        };
        Filters {
            search: self.search.clone(),
            unsearched_url: Self { search: String::new(), ..self.first_page() }.url_of(page, links),
            targets: Menu::of_targets(slots.iter().map(target_of), &self.target, for_target),
            choices: Vec::new(),
        }
    }

    /// Narrows `slots` to the target, and gives their kernels that fit, in any of the lists.
    pub async fn kernels(&self, app: &App, slots: &mut Vec<Slot>) -> Result<Vec<KernelRow>> {
        let Self { search, template, target, .. } = self;
        slots.retain(|slot| target.is_empty() || target_of(slot) == target);
        // The database finds the template's words, and we the template.
        let words = format!("{search} {}", template.replace(['<', '…', '>'], " "));
        let mut kernels = app.store.kernel_rows(slots, &words).await?;
        kernels.retain(|row| template.is_empty() || template_of(&row.display_name) == *template);
        Ok(kernels)
    }
}

#[derive(Template)]
#[template(path = "kernels.html")]
struct KernelList {
    shell: Shell,
    branches: Menu,
    commit: Commit,
    latest_url: Option<String>,
    filters: Filters,
    template: String,
    all_templates_url: String,
    kernels: Vec<KernelItem>,
    pager: Pager,
}

pub async fn list_kernels(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
    Fields(selection): Fields<Selection>,
) -> Page {
    let Some(view) = position.open(&app, &project).await? else {
        return project::empty("Trends", &project);
    };
    let links = &view.links;
    // Whoever is sent this page's address must see the same figures.
    if position.commit != links.commit {
        return Ok(Redirect::to(&selection.url(links)).into_response());
    }
    let mut slots = view.slots(&app).await?;
    let mut filters = selection.filters("/kernels", links, &slots);
    let kernels = selection.kernels(&app, &mut slots).await?;
    for &order in Ranking::VARIANTS {
        let is_current = order == selection.order;
        let is_rare = matches!(order, Ranking::CannotLaunch | Ranking::Stubs);
        if is_current || !is_rare || order.count(&kernels) > 0 {
            let url = Selection { order, ..selection.first_page() }.url(links);
            filters.choices.push(Choice { label: order.label().to_owned(), url, is_current });
        }
    }

    let listed = selection.order.apply(&kernels);
    let page = |offset| Selection { offset, ..selection.clone() }.url(links);
    let (rows, pager) = Pager::cut(&listed, selection.offset, "kernel", page);
    let elsewhere = |links: &Links| selection.first_page().url(links);
    render(KernelList {
        shell: Shell::project("Trends", "Trends", links),
        branches: view.branches(&app, elsewhere).await?,
        commit: view.describe(),
        latest_url: view.latest_url(elsewhere),
        filters,
        template: selection.template.clone(),
        all_templates_url: Selection { template: String::new(), ..selection.first_page() }
            .url(links),
        kernels: KernelItem::list(rows, &slots, &view.commit.name, links),
        pager,
    })
}
