//! A commit's kernels at a glance: a row for each template, and a column for each target.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use model::figures::WAVES;
use model::{FunctionReport, Profile, TargetReport, template_of};

use super::kernels::Selection;
use super::links::Links;
use super::lists::{Filters, Menu, Pager, target_of};
use super::parts::{self, Commit};
use super::position::Position;
use super::ranking::Ranking;
use super::{Fields, Page, Shell, project, render};
use crate::service::http::App;
use crate::service::http::auth::Readable;
use crate::service::store::{KernelRow, blocking};

/// The gravest first, each with the class and the words of its count.
const TROUBLES: [(Ranking, &str, &str); 3] = [
    (Ranking::CannotLaunch, "worse", "cannot launch"),
    (Ranking::Spills, "worse", "spilling"),
    (Ranking::AtCliff, "near", "at a cliff"),
];

/// A template's instances, for all targets.
struct Family {
    template: String,
    /// Of the GPU time in the project's profile.
    share_percent: Option<f64>,
    kernels: Vec<KernelRow>,
}

struct TemplateRow {
    template: String,
    share_percent: Option<f64>,
    /// By column.
    cells: Vec<Cell>,
}

/// The instances of a template for one target, or for all.
#[derive(Default)]
struct Cell {
    waves: Option<String>,
    is_predicted: bool,
    is_troubled: bool,
    counts: Vec<Count>,
}

struct Count {
    text: String,
    class: &'static str,
    url: String,
}

#[derive(Template)]
#[template(path = "library.html")]
struct LibraryPage {
    shell: Shell,
    branches: Menu,
    commit: Commit,
    latest_url: Option<String>,
    filters: Filters,
    /// The targets, of which an empty one stands for all.
    columns: Vec<String>,
    has_shares: bool,
    rows: Vec<TemplateRow>,
    pager: Pager,
}

impl Cell {
    /// `selection` lists these kernels and no others.
    fn new(kernels: &[&KernelRow], selection: &Selection, links: &Links) -> Self {
        let working = || kernels.iter().filter(|kernel| !kernel.is_stub());
        let waves = || working().filter_map(|kernel| kernel.figures.get(&WAVES));
        let count = |order: Ranking, class, words: &dyn Fn(usize) -> String| {
            let number = Some(order.count(kernels.iter().copied())).filter(|&number| number > 0)?;
            let url = Selection { order, ..selection.clone() }.url(links);
            Some(Count { text: words(number), class, url })
        };
        let mut counts = Vec::new();
        for (order, class, words) in TROUBLES {
            counts.extend(count(order, class, &|number| {
                format!("{} {words}", parts::amount(number))
            }));
        }
        let is_troubled = !counts.is_empty();
        counts.extend(count(Ranking::Occupancy, "", &|number| parts::count(number, "kernel")));
        counts.extend(count(Ranking::Stubs, "muted", &|number| parts::count(number, "stub")));
        Self {
            waves: waves().min().zip(waves().max()).map(|(least, most)| match least < most {
                true => format!("{least} to {most} waves"),
                false => parts::count(most as usize, "wave"),
            }),
            is_predicted: working().any(|kernel| kernel.basis == "predicted"),
            is_troubled,
            counts,
        }
    }
}

pub async fn show_library(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
    Fields(selection): Fields<Selection>,
) -> Page {
    let Some(view) = position.open(&app, &project).await? else {
        return project::empty("Library", &project);
    };
    let links = &view.links;
    let page = |offset| Selection { offset, ..selection.clone() }.url_of("/library", links);
    if position.commit != links.commit {
        return Ok(Redirect::to(&page(selection.offset)).into_response());
    }
    let mut slots = view.slots(&app).await?;
    let filters = selection.filters("/library", links, &slots);
    let kernels = selection.kernels(&app, &mut slots).await?;
    let target = |kernel: &KernelRow| target_of(&slots[kernel.slot]);
    let columns = columns(&kernels, target);
    let profile = app.store.profile(&project, Some(view.commit.id)).await?;
    let families = blocking(move || families(kernels, profile.as_ref())).await;

    let (shown, pager) = Pager::cut(&families, selection.offset, "template", page);
    let describe = |family: &Family| {
        let cell = |column: &String| {
            let is_in = |kernel: &&KernelRow| column.is_empty() || target(kernel) == column;
            let target = if column.is_empty() { &selection.target } else { column };
            let only = Selection {
                template: family.template.clone(),
                target: target.clone(),
                ..selection.first_page()
            };
            Cell::new(&Vec::from_iter(family.kernels.iter().filter(is_in)), &only, links)
        };
        TemplateRow {
            template: family.template.clone(),
            share_percent: family.share_percent,
            cells: columns.iter().map(cell).collect(),
        }
    };
    let elsewhere = |links: &Links| selection.first_page().url_of("/library", links);
    render(LibraryPage {
        shell: Shell::project("Library", "Library", links),
        branches: view.branches(&app, elsewhere).await?,
        commit: view.describe(),
        latest_url: view.latest_url(elsewhere),
        filters,
        has_shares: families.iter().any(|family| family.share_percent.is_some()),
        rows: shown.iter().map(describe).collect(),
        columns,
        pager,
    })
}

/// Sorts those in most trouble first.
fn trouble<'a>(kernels: impl Iterator<Item = &'a KernelRow> + Clone) -> Reverse<[usize; 3]> {
    Reverse(TROUBLES.map(|(order, ..)| order.count(kernels.clone())))
}

/// The targets in most trouble first. Several have a column for all before them.
fn columns<'a>(kernels: &[KernelRow], target: impl Fn(&KernelRow) -> &'a str) -> Vec<String> {
    let mut by_target: BTreeMap<&str, Vec<&KernelRow>> = BTreeMap::new();
    for kernel in kernels {
        by_target.entry(target(kernel)).or_default().push(kernel);
    }
    let mut targets = Vec::from_iter(by_target);
    targets.sort_by_cached_key(|(_, kernels)| trouble(kernels.iter().copied()));
    let all = (targets.len() > 1).then(String::new);
    all.into_iter().chain(targets.into_iter().map(|(target, _)| target.to_owned())).collect()
}

/// The hottest first, then those in most trouble.
fn families(kernels: Vec<KernelRow>, profile: Option<&Profile>) -> Vec<Family> {
    // A profile knows a kernel by its names alone.
    let named = |kernel: &KernelRow| {
        let target = TargetReport { cpu: String::new(), wave_size: 0, cu_mode: false };
        FunctionReport::new(&kernel.name, target)
    };
    let mut by_template: BTreeMap<String, (Vec<KernelRow>, Vec<FunctionReport>)> = BTreeMap::new();
    for kernel in kernels {
        let (rows, functions) = by_template.entry(template_of(&kernel.display_name)).or_default();
        functions.extend(profile.map(|_| named(&kernel)));
        rows.push(kernel);
    }
    let runs = profile.map(|it| it.runs(by_template.values().flat_map(|(_, functions)| functions)));

    let mut families = Vec::new();
    for (template, (kernels, functions)) in by_template {
        let share_percent =
            runs.as_ref().and_then(|runs| runs.joint_share_percent(functions.iter()));
        families.push(Family { template, share_percent, kernels });
    }
    families.sort_by_cached_key(|family| {
        (Reverse(family.share_percent.map(f64::to_bits)), trouble(family.kernels.iter()))
    });
    families
}
