//! For a terminal or a CI log.

use comfy_table::{Table, presets};

use super::words::{self, printable};
use crate::{Comparison, KernelStatus, Row};

/// Rows that did not regress are listed up to this many.
const OTHER_ROWS: usize = 50;

pub fn render(comparison: &Comparison) -> String {
    let mut lines = vec![words::headline(comparison)];
    lines.extend(words::context(comparison, printable));
    lines.extend([words::summary(comparison), words::coverage(comparison)]);
    for (label, list) in [("cannot tell", &comparison.reasons), ("warning", &comparison.warnings)] {
        lines.extend(list.first().map(|_| String::new()));
        lines.extend(
            list.iter().map(|r| format!("{label} [{}]: {}", r.code, printable(&r.message))),
        );
    }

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
    let (shown, hidden) = rows.split_at(rows.len().min(regressed + OTHER_ROWS));
    for (row, name) in shown.iter().zip(words::labels(shown, 120)) {
        let (status, build, basis) = (words::status(row), words::build(row), words::basis(row));
        lines.push(String::new());
        lines.push(printable(&format!("[{status}] {name} in {} ({build}, {basis})", row.module)));
        let details = std::iter::once(words::changes(row)).chain(words::remarks(row));
        lines.extend(details.filter(|d| !d.is_empty()).map(|d| format!("    {}", printable(&d))));
    }
    if !hidden.is_empty() {
        let more = words::count(hidden.len(), "more kernel");
        lines.push(format!("\n… and {more}, which the csv and json formats list."));
    }

    let totals = words::totals(comparison);
    if !totals.is_empty() {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(words::TOTALS_HEADER).add_rows(totals);
        lines.push(format!("\n{}", table.trim_fmt()));
    }
    lines.join("\n") + "\n"
}
