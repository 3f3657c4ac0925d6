//! Two compilers on one corpus, laid out for the review of a patch: the totals first, then the worst kernels.

use std::io;

use model::figures::{COMPARED, Figure, INSTRUCTIONS, SCRATCH, SGPRS, VGPR_SPILLS, VGPRS, WAVES};

use super::screen::{self, Item, Section};
use super::{Format, markdown, text, words};
use crate::{Comparison, KernelStatus, Length, Reason, ReasonCode, Row, TargetSummary};

const WORST_KERNELS: usize = 10;
const FAILURES: usize = 20;

const BY_TARGET: [Figure; 6] = [WAVES, VGPRS, SGPRS, VGPR_SPILLS, SCRATCH, INSTRUCTIONS];

/// As [`super::render`], for two sides that differ only in their compiler.
pub fn render_review(comparison: &Comparison, format: Format) -> io::Result<String> {
    match format {
        Format::Text if comparison.groups.is_none() => Ok(as_text(comparison)),
        Format::Markdown if comparison.groups.is_none() => Ok(as_markdown(comparison)),
        _ => super::render(comparison, format),
    }
}

fn as_text(comparison: &Comparison) -> String {
    let mut lines = text::opening(comparison);
    lines.extend(problems(comparison).iter().map(text::section));
    lines.extend((!comparison.targets.is_empty()).then(|| text::targets(comparison)));
    lines.extend(text::totals(comparison));
    let (rows, rest) = worst(comparison);
    lines.extend(text::kernels(&rows));
    lines.extend(rest.map(|rest| format!("\n{rest}")));
    lines.join("\n") + "\n"
}

fn as_markdown(comparison: &Comparison) -> String {
    let mut out = markdown::opening(comparison, " ");
    out.extend(problems(comparison).iter().map(markdown::section));
    if !comparison.targets.is_empty() {
        let headings = BY_TARGET.map(|figure| figure.label).join(" | ");
        out += &format!(
            "| Target | Kernels | {headings} |\n|---|{}\n",
            "--:|".repeat(BY_TARGET.len() + 1)
        );
        out.extend(comparison.targets.iter().map(target_row));
        out += "\n";
    }
    out += &markdown::totals(comparison);
    let (rows, rest) = worst(comparison);
    if !rows.is_empty() {
        out += &format!("\n**Kernels, the worst first**\n\n{}", markdown::HEADER);
        let labels = words::labels(&rows, 100);
        out.extend(rows.iter().zip(labels).map(|(row, label)| markdown::table_row(row, &label)));
    }
    out.extend(rest.map(|rest| format!("\n{rest}\n")));
    out
}

fn target_row(TargetSummary { target, summary, totals }: &TargetSummary) -> String {
    let mut cells = vec![
        markdown::plain(target),
        format!("{} regressed<br>{} improved", summary.regressed, summary.improved),
    ];
    for figure in BY_TARGET {
        let Some((_, total)) = COMPARED.iter().zip(totals).find(|(it, _)| **it == figure) else {
            continue;
        };
        cells.push(match total.helped + total.hurt {
            0 => total.head.to_string(),
            _ => format!(
                "{} → {}<br>{} helped, {} hurt",
                total.base, total.head, total.helped, total.hurt
            ),
        });
    }
    format!("| {} |\n", cells.join(" | "))
}

/// The modules that were not compiled, each by name, and then the other reasons by kind.
fn problems(comparison: &Comparison) -> Vec<Section<'_, Reason>> {
    let is_all = comparison.length == Length::All;
    let (failures, others): (Vec<_>, Vec<_>) =
        comparison.reasons.iter().partition(|reason| reason.code == ReasonCode::CompileFailed);
    let mut sections = Vec::new();
    if let Some(first) = failures.first() {
        let shown = if is_all { failures.len() } else { failures.len().min(FAILURES) };
        let lines = failures[..shown].iter().map(|it| it.without_advice());
        let more = (failures.len() > shown)
            .then(|| format!("… and {} more, which --all lists", failures.len() - shown));
        let items = lines
            .chain(more)
            .map(|line| Item { line, details: Vec::new(), members: Vec::new() })
            .collect();
        sections.push(Section {
            title: format!("Not compiled [{}]. {}", first.code, first.advice),
            items,
        });
    }
    let warnings = Vec::from_iter(&comparison.warnings);
    sections.extend(screen::reasons_by_kind(&others, &warnings, is_all));
    sections
}

/// The rows to list, and a sentence for the rest.
fn worst(comparison: &Comparison) -> (Vec<&Row>, Option<String>) {
    let is_listed = |row: &&Row| row.status != KernelStatus::Uncompared && words::is_news(row);
    let mut rows = Vec::from_iter(comparison.kernels.iter().filter(is_listed));
    if comparison.length != Length::Screen || rows.len() <= WORST_KERNELS {
        return (rows, None);
    }
    let more = words::count(rows.split_off(WORST_KERNELS).len(), "more kernel");
    (rows, Some(format!("… and {more}, which --all lists.")))
}
