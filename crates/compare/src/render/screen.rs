//! A large comparison summed up for one screen, in text or Markdown. Nothing here is escaped yet.
//!
//! Every part has a fixed most of lines, so the whole has too.

use std::collections::BTreeSet;
use std::hash::Hash;

use model::figures::{COMPARED, Figure, PER_ITERATION, SCRATCH, VGPR_SPILLS};
use model::template_of;
use rustc_hash::FxHashMap;

use super::words::{self, count, shorten};
use crate::{Cause, Comparison, KernelStatus, Length, Reason, Row, Summary, TargetSummary};

/// Up to so many rows or reasons are listed one by one.
const FEW_ROWS: usize = 20;
const FEW_REASONS: usize = 5;

const CONTEXT_LINES: usize = 8;
const TARGETS: usize = 10;
/// Groups of regressions that show their worst kernel, with so many lines of it.
const DETAILED: usize = 8;
const DETAILS: usize = 6;
/// Further groups of regressions, and those of each other section.
const BRIEF: usize = 10;
const OTHERS: usize = 4;
const KINDS: usize = 6;

pub const FOOTNOTE: &str = "--all lists every kernel that changed and every reason; --kernel and --only-target narrow this.";

pub const TARGETS_HEADER: [&str; 7] =
    ["Target", "Regressed", "Improved", "Added", "Removed", "VGPR spills", "Scratch bytes"];

pub struct Section<'a, T> {
    pub title: String,
    pub items: Vec<Item<'a, T>>,
}

pub struct Item<'a, T> {
    pub line: String,
    pub details: Vec<String>,
    /// The rows or reasons that it sums up.
    pub members: Vec<&'a T>,
}

pub fn sums_up_rows(comparison: &Comparison) -> bool {
    let mut news = comparison.kernels.iter().filter(|row| words::is_news(row));
    comparison.length == Length::Screen && news.nth(FEW_ROWS).is_some()
}

pub fn sums_up_reasons(comparison: &Comparison) -> bool {
    let has_many = comparison.reasons.len() + comparison.warnings.len() > FEW_REASONS;
    comparison.length != Length::All && (has_many || sums_up_rows(comparison))
}

pub fn context(comparison: &Comparison, quote: impl Fn(&str) -> String) -> Vec<String> {
    let mut lines = words::context(comparison, quote);
    if comparison.length != Length::All && lines.len() > CONTEXT_LINES {
        let rest = lines.split_off(CONTEXT_LINES - 1);
        lines.push(format!("… and {} more changes of compiler.", rest.len()));
    }
    lines
}

/// The cells of the table by target. Its figures are sums over the kernels that both sides have, and that work in the head.
pub fn targets(comparison: &Comparison) -> Vec<[String; 7]> {
    let cells = |name: String, targets: &[TargetSummary]| {
        let kernels = |of: fn(&Summary) -> u32| {
            targets.iter().map(|target| of(&target.summary)).sum::<u32>().to_string()
        };
        let sum = |figure: Figure| {
            let totals = targets.iter().flat_map(|target| &target.totals);
            let totals = totals.filter(|total| total.figure == figure.name);
            let base: u64 = totals.clone().map(|total| total.base).sum();
            let head: u64 = totals.map(|total| total.head).sum();
            if base == head { head.to_string() } else { format!("{base} → {head}") }
        };
        [
            name,
            kernels(|it| it.regressed),
            kernels(|it| it.improved),
            kernels(|it| it.added),
            kernels(|it| it.removed),
            sum(VGPR_SPILLS),
            sum(SCRATCH),
        ]
    };
    let (shown, rest) = comparison.targets.split_at(comparison.targets.len().min(TARGETS));
    let mut lines =
        Vec::from_iter(shown.chunks(1).map(|one| cells(shorten(&one[0].target, 40), one)));
    if !rest.is_empty() {
        lines.push(cells(count(rest.len(), "other"), rest));
    }
    lines
}

pub fn rows(comparison: &Comparison) -> Vec<Section<'_, Row>> {
    let such = |is_such: fn(&Row) -> bool| {
        Vec::from_iter(comparison.kernels.iter().filter(|row| is_such(row)))
    };
    let mut spilling = such(|row| {
        let is_new =
            row.was_stub() || (row.base.is_none() && row.status != KernelStatus::Uncompared);
        is_new && !row.latest().stub && spills(row) > 0
    });
    spilling.sort_by_key(|row| std::cmp::Reverse(spills(row)));
    let sections = [
        regressions(&such(|row| row.fails() && !became_stub(row))),
        by_template("Now stubs, in which every path traps", &such(became_stub), |_| None),
        by_template("New kernels and former stubs that spill", &spilling, |worst| {
            Some(format!("up to {}", count(spills(worst) as usize, "VGPR spill")))
        }),
        by_template("Waived", &such(|row| row.waived.is_some() && !became_stub(row)), |worst| {
            worst.waived.as_deref().map(|reason| shorten(reason, 100))
        }),
    ];
    sections.into_iter().filter(|section| !section.items.is_empty()).collect()
}

fn spills(row: &Row) -> u32 {
    row.latest().resources.vgpr_spills.unwrap_or(0)
}

fn became_stub(row: &Row) -> bool {
    row.noted.contains(&Cause::BecameStub)
}

/// The items that share a key, in the order of each one's first.
fn gather<'a, T, K: Eq + Hash>(
    items: impl Iterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    let mut places = FxHashMap::default();
    for item in items {
        let place = *places.entry(key(item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}

fn template(row: &Row) -> String {
    template_of(&row.latest().display_name)
}

/// `a`, `a, b`, or `a, b, c and 4 more`.
fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let names = BTreeSet::from_iter(names);
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(|name| shorten(name, 60))).join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `scan<…>: 12 kernels on gfx90a, gfx942`.
fn members(group: &[&Row]) -> String {
    let targets = some_of(group.iter().map(|row| row.target.as_str()));
    format!("{}: {} on {targets}", shorten(&template(group[0]), 100), count(group.len(), "kernel"))
}

fn rest<'a>(groups: &[Vec<&'a Row>], shown: usize) -> Option<Item<'a, Row>> {
    let rest = groups.get(shown..).filter(|rest| !rest.is_empty())?;
    let kernels = count(rest.iter().map(Vec::len).sum(), "more kernel");
    let line = format!("… and {kernels} in {}", count(rest.len(), "group"));
    Some(Item { line, details: Vec::new(), members: rest.concat() })
}

fn regressions<'a>(rows: &[&'a Row]) -> Section<'a, Row> {
    let key = |row: &Row| (template(row), row.causes[0].name(), row.changed_inputs.clone());
    let groups = gather(rows.iter().copied(), key);
    let mut items = Vec::new();
    for (index, group) in groups.iter().enumerate().take(DETAILED + BRIEF) {
        let worst = group[0];
        let mut line = format!("[{}] {}", worst.causes[0].name(), members(group));
        let mut details = Vec::new();
        if index < DETAILED {
            let name = shorten(&worst.latest().display_name, 160);
            let (module, build, basis) = (&worst.module, words::build(worst), words::basis(worst));
            let label = if group.len() > 1 { "the worst: " } else { "" };
            details.push(format!("{label}{name} in {module} ({build}, {basis})"));
            let lines = words::details(worst, &COMPARED[..COMPARED.len() - PER_ITERATION.len()]);
            details.extend(lines.iter().take(DETAILS).map(|it| shorten(it, 400)));
        } else if let Some(inputs) = words::inputs(worst) {
            line += &format!("; {inputs}");
        }
        items.push(Item { line, details, members: group.clone() });
    }
    items.extend(rest(&groups, DETAILED + BRIEF));
    Section {
        title: format!("Regressions, the worst first ({})", count(rows.len(), "kernel")),
        items,
    }
}

/// `note` is given each template's first row.
fn by_template<'a>(
    title: &str,
    rows: &[&'a Row],
    note: fn(&Row) -> Option<String>,
) -> Section<'a, Row> {
    let groups = gather(rows.iter().copied(), template);
    let item = |group: &Vec<&'a Row>| {
        let note = note(group[0]).map_or(String::new(), |note| format!("; {note}"));
        Item { line: members(group) + &note, details: Vec::new(), members: group.clone() }
    };
    let items = groups.iter().take(OTHERS).map(item).chain(rest(&groups, OTHERS)).collect();
    Section { title: format!("{title} ({})", count(rows.len(), "kernel")), items }
}

/// Each kind of reason and warning once, with its first case and what to do.
pub fn reasons(comparison: &Comparison) -> Option<Section<'_, Reason>> {
    let reasons = Vec::from_iter(&comparison.reasons);
    reasons_by_kind(&reasons, &Vec::from_iter(&comparison.warnings), false)
}

/// With `all`, each is a kind of its own.
pub fn reasons_by_kind<'a>(
    reasons: &[&'a Reason],
    warnings: &[&'a Reason],
    all: bool,
) -> Option<Section<'a, Reason>> {
    let mut items = Vec::new();
    for (label, list) in [("cannot tell", reasons), ("warning", warnings)] {
        let kinds = gather(list.iter().copied(), |reason| {
            (reason.code.to_string(), if all { &reason.message } else { &reason.advice })
        });
        for kind in kinds {
            let Reason { code, message, advice, .. } = kind[0];
            let mut line = format!("{label} [{code}]");
            let mut first = shorten(&message.replacen(&format!(" {advice}"), "", 1), 400);
            if kind.len() > 1 {
                let modules = BTreeSet::from_iter(kind.iter().flat_map(|reason| &reason.module));
                line += &format!(", {} times", kind.len());
                if modules.len() > 1 {
                    line += &format!(" in {} modules", modules.len());
                }
                first.insert_str(0, "the first: ");
            }
            items.push(Item {
                line: format!("{line}: {advice}"),
                details: vec![first],
                members: kind,
            });
        }
    }
    if items.len() > KINDS && !all {
        let rest = items.split_off(KINDS);
        let line = format!("… and {}", count(rest.len(), "more kind"));
        let members = rest.into_iter().flat_map(|item| item.members).collect();
        items.push(Item { line, details: Vec::new(), members });
    }
    (!items.is_empty()).then(|| Section { title: "Reasons and warnings".to_owned(), items })
}
