//! For a terminal or a CI log.

use comfy_table::{Table, presets};
use model::figures::COMPARED;

use super::screen::{self, Section};
use super::words::{self, printable};
use crate::{Comparison, KernelStatus, Length, Row};

/// Rows that did not regress are listed up to this many.
const OTHER_ROWS: usize = 50;

/// The verdict and what it is about.
pub fn opening(comparison: &Comparison) -> Vec<String> {
    let mut lines = vec![words::headline(comparison)];
    lines.extend(screen::context(comparison, printable));
    lines.extend([words::summary(comparison), words::coverage(comparison)]);
    lines
}

pub fn render(comparison: &Comparison) -> String {
    let mut lines = opening(comparison);
    if screen::sums_up_rows(comparison) {
        lines.push(targets(comparison));
        lines.extend(screen::rows(comparison).iter().map(section));
        lines.extend(reasons(comparison));
    } else {
        lines.extend(reasons(comparison));
        lines.extend(rows(comparison));
    }
    if screen::sums_up_reasons(comparison) {
        lines.push(format!("\n{}", screen::FOOTNOTE));
    }
    lines.join("\n") + "\n"
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    format!("\n{}", table.trim_fmt())
}

pub fn targets(comparison: &Comparison) -> String {
    let targets = screen::targets(comparison).into_iter();
    table(screen::TARGETS_HEADER, targets.map(|row| row.map(|it| printable(&it))))
}

pub fn totals(comparison: &Comparison) -> Option<String> {
    let totals = words::totals(comparison);
    (!totals.is_empty()).then(|| table(words::TOTALS_HEADER, totals))
}

pub fn section<T>(section: &Section<'_, T>) -> String {
    let mut text = format!("\n{}", section.title);
    for item in &section.items {
        text += &format!("\n  {}", printable(&item.line));
        for detail in &item.details {
            text += &format!("\n      {}", printable(detail));
        }
    }
    text
}

fn reasons(comparison: &Comparison) -> Vec<String> {
    if screen::sums_up_reasons(comparison) {
        return screen::reasons(comparison).iter().map(section).collect();
    }
    let mut lines = Vec::new();
    for (label, list) in [("cannot tell", &comparison.reasons), ("warning", &comparison.warnings)] {
        lines.extend(list.first().map(|_| String::new()));
        lines.extend(
            list.iter().map(|r| format!("{label} [{}]: {}", r.code, printable(&r.message))),
        );
    }
    lines
}

/// With the totals under them.
fn rows(comparison: &Comparison) -> Vec<String> {
    let mut lines = Vec::new();
    for group in comparison.groups.iter().flatten() {
        let [status, build, kernels] = words::group(group);
        let name = words::shorten(&group.template, 200);
        lines.push(String::new());
        lines.push(printable(&format!("[{status}] {name} ({build}): {kernels}")));
        if !group.changes.is_empty() {
            lines.push(format!("    the worst: {}", group.changes));
        }
    }
    let is_listed = |row: &&Row| comparison.groups.is_none() && words::is_news(row);
    let rows: Vec<_> = comparison.kernels.iter().filter(is_listed).collect();
    let regressed = rows.iter().filter(|row| row.status == KernelStatus::Regressed).count();
    let most = if comparison.length == Length::All { rows.len() } else { regressed + OTHER_ROWS };
    let (shown, hidden) = rows.split_at(rows.len().min(most));
    lines.extend(kernels(shown));
    if !hidden.is_empty() {
        let more = words::count(hidden.len(), "more kernel");
        lines.push(format!("\n… and {more}, which --all lists."));
    }
    lines.extend(totals(comparison));
    lines
}

pub fn kernels(rows: &[&Row]) -> Vec<String> {
    let mut lines = Vec::new();
    for (row, name) in rows.iter().zip(words::labels(rows, 120)) {
        let (status, build, basis) = (words::status(row), words::build(row), words::basis(row));
        lines.push(String::new());
        lines.push(printable(&format!("[{status}] {name} in {} ({build}, {basis})", row.module)));
        lines.extend(
            words::details(row, COMPARED).iter().map(|line| format!("    {}", printable(line))),
        );
    }
    lines
}
