//! A comparison on one screen, in the words of the command line, with a link to what each part sums up.

use askama::Template;
use compare::{Comparison, KernelStatus, Reason, screen, words};

use super::parts;

const CASES_SHOWN: usize = 20;

/// The statuses that the table by target counts, after the target's name.
const COUNTED: [KernelStatus; 4] =
    [KernelStatus::Regressed, KernelStatus::Improved, KernelStatus::Added, KernelStatus::Removed];

/// The verdict, and why.
#[derive(Template)]
#[template(path = "outline.html")]
pub struct Outline {
    pub verdict: &'static str,
    headline: String,
    context: Vec<String>,
    kinds: Vec<Kind>,
    /// There are too many reasons to show unasked.
    is_folded: bool,
}

/// The reasons or warnings that call for one remedy.
struct Kind {
    line: String,
    cases: Vec<String>,
    more: usize,
}

impl Outline {
    pub fn new(comparison: &Comparison) -> Self {
        let kind = |item: screen::Item<'_, Reason>| {
            let case = |reason: &&Reason| match item.line.ends_with(&reason.advice) {
                true => parts::sentence(&reason.without_advice()),
                false => parts::sentence(&reason.message),
            };
            Kind {
                cases: item.members.iter().take(CASES_SHOWN).map(case).collect(),
                more: item.members.len().saturating_sub(CASES_SHOWN),
                line: item.line,
            }
        };
        let mut context = screen::context(comparison, str::to_owned);
        context.insert(1, words::coverage(comparison));
        let kinds = screen::reasons(comparison).into_iter().flat_map(|section| section.items);
        Self {
            verdict: comparison.verdict.name(),
            headline: words::headline(comparison),
            context,
            kinds: kinds.map(kind).collect(),
            is_folded: screen::sums_up_reasons(comparison),
        }
    }
}

/// Which rows a link of the summary opens.
pub enum Part<'a> {
    Target(&'a str, KernelStatus),
    /// Its place among [`groups`].
    Group(usize),
}

#[derive(Template)]
#[template(path = "summary.html")]
pub struct Summary {
    /// Each cell with the URL of the rows that it counts.
    targets: Vec<Vec<(String, Option<String>)>>,
    sections: Vec<Section>,
}

struct Section {
    title: String,
    groups: Vec<Group>,
}

struct Group {
    line: String,
    details: Vec<String>,
    kernels: usize,
    url: String,
}

/// The groups of all sections.
pub fn groups(comparison: &Comparison) -> impl Iterator<Item = screen::Item<'_, compare::Row>> {
    screen::rows(comparison).into_iter().flat_map(|section| section.items)
}

impl Summary {
    pub fn new(comparison: &Comparison, url: impl Fn(Part<'_>) -> String) -> Self {
        let mut targets = Vec::new();
        for (cells, own) in screen::targets(comparison).into_iter().zip(&comparison.targets) {
            // The last line may sum up several targets.
            let is_one = cells[0] == own.target;
            let link = |(column, cell): (usize, String)| {
                let status = column.checked_sub(1).and_then(|at| COUNTED.get(at));
                let status = status.filter(|_| is_one && cell != "0");
                (cell, status.map(|&status| url(Part::Target(&own.target, status))))
            };
            targets.push(cells.into_iter().enumerate().map(link).collect());
        }

        // A few rows are in view below, with the same details.
        let has_details = screen::sums_up_rows(comparison);
        let mut sections = Vec::new();
        let mut place = 0;
        for screen::Section { title, items } in screen::rows(comparison) {
            let mut groups = Vec::new();
            for screen::Item { line, details, members } in items {
                let details = if has_details { details } else { Vec::new() };
                groups.push(Group {
                    line,
                    details,
                    kernels: members.len(),
                    url: url(Part::Group(place)),
                });
                place += 1;
            }
            sections.push(Section { title, groups });
        }
        Self { targets, sections }
    }
}
