//! A comparison's rows: their figures on both sides, and for a regression, its cause and what to do about it.

use askama::Template;
use compare::{Comparison, words};
use model::FunctionReport;
use model::figures::{self, Figure};

use super::links::{KernelId, Links};
use super::parts::{self, Gauge};

pub const COLUMNS: [Figure; 8] = [
    figures::WAVES_PER_CU,
    figures::VGPRS,
    figures::SGPRS,
    figures::LDS,
    figures::VGPR_SPILLS,
    figures::SGPR_SPILLS,
    figures::SCRATCH,
    figures::INSTRUCTIONS,
];

/// Only these are coloured: a few more registers that cost no wave are no harm.
const GATED: [Figure; 4] =
    [figures::WAVES, figures::WAVES_PER_CU, figures::VGPR_SPILLS, figures::SCRATCH];

pub struct Row {
    pub name: String,
    pub label: String,
    pub slot: String,
    pub status: &'static str,
    pub causes: String,
    pub remarks: Vec<String>,
    pub cure: Option<Cure>,
    /// The arguments of the `accept` command for this row alone, if it fails the gate.
    pub accept: Option<String>,
    pub basis: String,
    pub gauge: Gauge,
    pub waves: Cell,
    pub cells: Vec<Cell>,
    pub url: String,
}

/// Harm to the code has its cure among the remarks.
pub enum Cure {
    Known {
        source: String,
        outcome: String,
    },
    /// Looking for one costs an analysis or more, so the browser asks this URL once the row is in view.
    Wanted(String),
}

/// One figure on both sides.
#[derive(Template)]
#[template(path = "cell.html")]
pub struct Cell {
    pub label: &'static str,
    /// None if it is the same as after, or there is no other side.
    pub before: Option<String>,
    pub after: String,
    /// `better`, `worse` or empty.
    pub direction: &'static str,
}

impl Cell {
    fn new(row: &compare::Row, figure: &Figure) -> Self {
        let show = |function: &FunctionReport| {
            let value = (figure.of)(function).map(i64::from);
            match figure.text(function) {
                _ if *figure == figures::WAVES_PER_CU
                    && value.is_some()
                    && !function.target.cu_mode =>
                {
                    format!("{}/WGP", figure.text(function))
                }
                text => text.replacen(
                    &value.unwrap_or(-1).to_string(),
                    &parts::figure(figure, value),
                    1,
                ),
            }
        };
        let after = show(row.latest());
        let is_gated = GATED.contains(figure);
        let sides = row.base.as_ref().zip(row.head.as_ref());
        let comparable = sides.filter(|(base, head)| is_gated && base.basis == head.basis);
        let direction = match comparable.and_then(|(base, head)| figure.both(base, head)) {
            Some((from, to)) if figure.is_worse(to, from) => "worse",
            Some((from, to)) if from != to => "better",
            _ => "",
        };
        Self {
            label: parts::heading(figure),
            before: row.base.as_deref().map(show).filter(|text| *text != after),
            after,
            direction,
        }
    }
}

impl Row {
    pub fn list(rows: &[&compare::Row], comparison: &Comparison, links: &Links) -> Vec<Self> {
        let labels = words::labels(rows, parts::LABEL_WIDTH);
        let has_variants = comparison.kernels.iter().any(|row| row.variant.is_some());
        let describe = |(row, label): (&&compare::Row, String)| {
            let accept = row.fails().then(|| accept(row, comparison, links, has_variants));
            Self { accept, ..Self::new(row, &label, comparison, links) }
        };
        rows.iter().zip(labels).map(describe).collect()
    }

    fn new(row: &compare::Row, label: &str, comparison: &Comparison, links: &Links) -> Self {
        let latest = row.latest();
        let id = KernelId {
            module: row.module.clone(),
            kernel: latest.name.clone(),
            target: row.target.clone(),
            variant: row.variant.clone().unwrap_or_default(),
        };
        let [base, head] = [&comparison.base, &comparison.head].map(|c| c.as_deref().unwrap_or(""));
        let renamed_from = row.renamed_from.as_deref().unwrap_or_default();
        let waves = latest.occupancy.as_ref().map(|occupancy| occupancy.waves.into());
        let mut remarks = words::remarks(row);
        let cure = match &row.cure {
            Some(cure) => {
                remarks.retain(|remark| !remark.starts_with(&cure.source));
                let outcome =
                    format!("{} ({})", cure.outcome().unwrap_or_default(), cure.basis.name());
                Some(Cure::Known { source: cure.source.clone(), outcome })
            }
            None if row.fails() && !row.causes[0].is_harm() => {
                let former = row.base.as_ref().map(|former| (base, &*former.name));
                let (base, name) = former.unwrap_or_default();
                // Its name spares the service a search of both commits, which only one that moved needs.
                let name = if row.moved_from.is_some() { "" } else { name };
                let against = [("base", base), ("base_kernel", name)];
                Some(Cure::Wanted(links.api("advise", head, &id, &against)))
            }
            None => None,
        };
        Self {
            name: latest.display_name.clone(),
            label: words::shorten(label, 4 * parts::LABEL_WIDTH),
            slot: id.slot(),
            status: row.status.name(),
            causes: words::causes(row, ", "),
            remarks,
            cure,
            accept: None,
            basis: words::basis(row),
            gauge: Gauge::new(waves, &row.target, latest.basis.name(), latest.range),
            waves: Cell::new(row, &figures::WAVES),
            cells: COLUMNS.iter().map(|figure| Cell::new(row, figure)).collect(),
            url: match (&row.base, &row.head) {
                (Some(_), Some(_)) => {
                    links.kernel(head, &id, &[("base", base), ("base_kernel", renamed_from)])
                }
                (Some(_), None) => links.kernel(base, &id, &[("not_in_head", head)]),
                (None, _) => links.kernel(head, &id, &[("not_in_base", base)]),
            },
        }
    }
}

/// The reason is left empty, which the command refuses.
fn accept(
    row: &compare::Row,
    comparison: &Comparison,
    links: &Links,
    has_variants: bool,
) -> String {
    let flags = [
        ("project", Some(&*links.project)),
        ("base", comparison.base.as_deref().filter(|_| comparison.baseline.is_none())),
        ("head", comparison.head.as_deref()),
        ("module", Some(&row.module)),
        ("only-target", Some(&row.target)),
        ("variant", has_variants.then(|| row.variant.as_deref().unwrap_or_default())),
        ("kernel", Some(&row.name)),
        ("reason", Some("")),
    ];
    let given =
        flags.iter().filter_map(|&(flag, value)| Some(format!("--{flag}={}", for_shell(value?))));
    Vec::from_iter(given).join(" ")
}

fn for_shell(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/:+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    // As a pattern, `?` still matches what a terminal must not be given, and what some shells unquote.
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\'' | '\\');
    format!("'{}'", word.replace(is_unsafe, "?"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_word_of_a_command() {
        let words = ["gfx90a:xnack-", "", "a b;$(c)", "it's\n"].map(super::for_shell);
        assert_eq!(words, ["gfx90a:xnack-", "''", "'a b;$(c)'", "'it?s?'"]);
    }
}
