//! A commit's kernels at a glance: a row for each template, and a column for each target.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::extract::State;
use model::figures::WAVES;
use model::{FunctionReport, Profile, TargetReport, template_of};
use serde::Deserialize;

use super::links::Links;
use super::parts::{self, Choice, Commit};
use super::project::{self, Position, branch_choices};
use super::{Fields, HtmlResult, Shell, render};
use crate::service::comparison::inheritance;
use crate::service::http::App;
use crate::service::http::auth::Readable;
use crate::service::store::{KernelRow, Slot, blocking};

const TEMPLATES_A_PAGE: usize = 100;

#[derive(Deserialize)]
pub struct Request {
    #[serde(default)]
    search: String,
    #[serde(default)]
    offset: usize,
}

struct TemplateRow {
    template: String,
    /// Of the GPU time in the project's profile.
    share_percent: Option<f64>,
    /// By target.
    cells: Vec<Cell>,
}

/// The instances of a template for one target.
#[derive(Clone, Default)]
struct Cell {
    kernels: usize,
    waves: Option<[i64; 2]>,
    is_predicted: bool,
    spilling: usize,
    at_cliff: usize,
    /// All of them, those that spill, and those at a cliff.
    urls: [String; 3],
}

#[derive(Template)]
#[template(path = "library.html")]
struct LibraryPage {
    shell: Shell,
    branches: Vec<Choice>,
    commit: Commit,
    search: String,
    hidden: Vec<(&'static str, String)>,
    choices: Vec<Choice>,
    targets: Vec<String>,
    has_shares: bool,
    rows: Vec<TemplateRow>,
    shown: String,
    previous_url: Option<String>,
    next_url: Option<String>,
}

impl Cell {
    fn add(&mut self, kernel: &KernelRow) {
        self.kernels += 1;
        self.is_predicted |= kernel.basis == "predicted";
        self.spilling += usize::from(kernel.spills());
        self.at_cliff += usize::from(kernel.is_at_cliff());
        if let Some(waves) = kernel.figures.get(&WAVES) {
            let [least, most] = self.waves.unwrap_or([waves; 2]);
            self.waves = Some([least.min(waves), most.max(waves)]);
        }
    }

    fn waves(&self) -> String {
        match self.waves {
            Some([least, most]) if least < most => format!("{least} to {most} waves"),
            Some([waves, _]) => compare::count(waves as usize, "wave"),
            None => "? waves".to_owned(),
        }
    }
}

pub async fn show_library(
    State(app): State<App>,
    Readable(project): Readable,
    Fields(position): Fields<Position>,
    Fields(Request { search, offset }): Fields<Request>,
) -> HtmlResult {
    let (links, commit) = position.open(&app, &project).await?;
    let Some(commit) = commit else { return project::empty("Library", &links) };
    let slots = inheritance::slots(&app.store, &project, &commit).await?;
    let kernels = app.store.kernel_rows(&slots, &search).await?;
    let (profile, kernel_count) =
        (app.store.profile(&project, Some(commit.id)).await?, kernels.len());
    let (targets, all) = blocking(move || group(&kernels, &slots, profile.as_ref())).await;

    let (total, end) = (all.len(), offset.saturating_add(TEMPLATES_A_PAGE));
    let has_shares = all.iter().any(|row| row.share_percent.is_some());
    let mut rows = Vec::from_iter(all.into_iter().skip(offset).take(TEMPLATES_A_PAGE));
    for row in &mut rows {
        for (cell, target) in row.cells.iter_mut().zip(&targets) {
            let only = [("template", &*row.template), ("target", target)];
            cell.urls = ["", "spills", "at-cliff"]
                .map(|order| links.pinned("/kernels", &[&only[..], &[("order", order)]].concat()));
        }
    }
    let page = |offset: usize| {
        links.pinned("/library", &[("search", &search), ("offset", &offset.to_string())])
    };
    let on_branch = |links: &Links| links.page("/library", &[("search", &search)]);
    render(LibraryPage {
        shell: Shell::project("Library", "Library", &links),
        branches: branch_choices(&app, &project, &links, on_branch).await?,
        commit: Commit::new(app.store.summary(commit.id).await?, &links),
        shown: format!(
            "{}, of {}",
            parts::span(offset.min(total), rows.len(), total, "template"),
            parts::span(0, kernel_count, kernel_count, "kernel")
        ),
        previous_url: (offset > 0).then(|| page(offset.saturating_sub(TEMPLATES_A_PAGE))),
        next_url: (total > end).then(|| page(end)),
        hidden: links.hidden(),
        choices: Vec::new(),
        search,
        targets,
        has_shares,
        rows,
    })
}

/// The targets, and the templates: the hottest first, then those with the most to lose.
fn group(
    kernels: &[KernelRow],
    slots: &[Slot],
    profile: Option<&Profile>,
) -> (Vec<String>, Vec<TemplateRow>) {
    let target_of = |kernel: &KernelRow| slots[kernel.slot].target.as_deref().unwrap_or_default();
    let targets = Vec::from_iter(BTreeSet::from_iter(kernels.iter().map(target_of)));
    let mut templates: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        templates.entry(template_of(&kernel.display_name)).or_default().push(index);
    }
    // A profile knows a kernel by its names alone.
    let named = |kernel: &KernelRow| {
        FunctionReport::new(
            &kernel.name,
            TargetReport { cpu: String::new(), wave_size: 0, cu_mode: false },
        )
    };
    let functions = Vec::from_iter(kernels.iter().filter(|_| profile.is_some()).map(named));
    let runs = profile.map(|profile| profile.runs(functions.iter()));

    let mut rows = Vec::from_iter(templates.into_iter().map(|(template, members)| {
        let mut cells = vec![Cell::default(); targets.len()];
        for kernel in members.iter().map(|&index| &kernels[index]) {
            cells[targets.partition_point(|&target| target < target_of(kernel))].add(kernel);
        }
        let share_percent = runs.as_ref().and_then(|runs| {
            runs.joint_share_percent(members.iter().map(|&index| &functions[index]))
        });
        TemplateRow { template, share_percent, cells }
    }));
    rows.sort_by_cached_key(|row| {
        let sum = |of: fn(&Cell) -> usize| row.cells.iter().map(of).sum::<usize>();
        Reverse((
            row.share_percent.map(f64::to_bits),
            sum(|cell| cell.spilling),
            sum(|cell| cell.at_cliff),
        ))
    });
    (targets.into_iter().map(str::to_owned).collect(), rows)
}
