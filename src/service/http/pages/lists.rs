//! What surrounds a long list: its search box, its choices and its pages.

use std::collections::BTreeSet;

use askama::Template;

use super::{links, parts};
use crate::service::store::Slot;

const ROWS_A_PAGE: usize = 100;

/// A choice among links, of which one is the page that shows it.
pub struct Choice {
    pub label: String,
    pub url: String,
    pub is_current: bool,
}

#[derive(Template)]
#[template(path = "menu.html")]
pub struct Menu {
    pub label: &'static str,
    pub choices: Vec<Choice>,
}

impl Menu {
    /// An empty target stands for all. There is nothing to choose among fewer than two.
    pub fn of_targets<'a>(
        targets: impl Iterator<Item = &'a str>,
        current: &'a str,
        page: impl Fn(&str) -> String,
    ) -> Self {
        let targets = BTreeSet::from_iter(targets.chain(["", current]));
        let choice = |&target: &&str| Choice {
            label: if target.is_empty() { "all" } else { target }.to_owned(),
            url: page(target),
            is_current: target == current,
        };
        let is_needed = targets.len() > 2 || !current.is_empty();
        Self {
            label: "Target",
            choices: targets.iter().filter(|_| is_needed).map(choice).collect(),
        }
    }

    fn current(&self) -> &str {
        self.choices.iter().find(|choice| choice.is_current).map_or("none", |choice| &choice.label)
    }
}

pub fn target_of(slot: &Slot) -> &str {
    slot.target.as_deref().unwrap_or_default()
}

#[derive(Template)]
#[template(path = "filters.html")]
pub struct Filters {
    pub search: String,
    /// The list with no search, whose other parameters a new search keeps.
    pub unsearched_url: String,
    pub targets: Menu,
    pub choices: Vec<Choice>,
}

impl Filters {
    fn kept(&self) -> Vec<(String, String)> {
        links::pairs_of(self.unsearched_url.split(['?', '#']).nth(1).unwrap_or_default())
    }
}

#[derive(Template)]
#[template(path = "pager.html")]
pub struct Pager {
    shown: String,
    previous_url: Option<String>,
    next_url: Option<String>,
}

impl Pager {
    /// The page of `items` that starts at `offset`, and the way to the others.
    pub fn cut<'a, T>(
        items: &'a [T],
        offset: usize,
        noun: &str,
        page: impl Fn(usize) -> String,
    ) -> (&'a [T], Self) {
        let start = offset.min(items.len());
        let end = items.len().min(start + ROWS_A_PAGE);
        let mut shown = parts::count(items.len(), noun);
        if end - start < items.len() {
            let [first, last] = [start + 1, end].map(parts::amount);
            shown = format!("{first} to {last} of {shown}");
        }
        let pager = Self {
            shown,
            previous_url: (start > 0).then(|| page(start.saturating_sub(ROWS_A_PAGE))),
            next_url: (end < items.len()).then(|| page(end)),
        };
        (&items[start..end], pager)
    }
}

/// An offset as a link has it. The first page's is left out.
pub fn offset(offset: usize) -> String {
    if offset > 0 { offset.to_string() } else { String::new() }
}
