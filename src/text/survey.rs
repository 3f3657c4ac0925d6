//! Thousands of kernels at a glance: a summary, and the rows that were asked for, one by one or by template.

use std::collections::{BTreeMap, BTreeSet};

use model::figures::{self, Figure};
use model::text::{count, printable};
use model::{Files, FunctionKind, FunctionReport, Profile, Report, distinct_labels, template_of};
use serde::Serialize;
use target::relaunch;
use wildmatch::WildMatch;

use super::table::{self, Row};

/// With more rows than this, a table opens with a summary and shows only the worst.
const LARGE: usize = 200;
const WORST_SHOWN: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Selection {
    /// List only kernels whose symbol or demangled name matches. * stands for any text and ? for one character.
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// List only kernels that spill VGPRs, or use scratch and do not say why.
    #[arg(long)]
    spills: bool,
    /// List only kernels that 4 more VGPRs or SGPRs, or 512 more bytes of LDS, would cost a wave.
    #[arg(long)]
    near_cliff: bool,
    /// Put the worst by this figure first. Over 200 rows are sorted by spills, then waves.
    #[arg(long, value_name = "FIGURE")]
    sort: Option<Order>,
    /// List only the first N rows, or with 0, all. Of over 200, a table shows 30 by default.
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Give the instances of a template one row for each target.
    #[arg(long)]
    pub group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    Spills,
    Waves,
    Vgprs,
    Sgprs,
    Lds,
    Scratch,
    Instructions,
    Headroom,
    Name,
}

impl Selection {
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

impl Order {
    /// The worst has the least. What cannot launch goes last, as autotuners leave many such.
    fn rank(self, function: &FunctionReport) -> impl Ord {
        let of = |figure: Figure| i64::from((figure.of)(function).unwrap_or(0));
        let waves = (figures::WAVES.of)(function).map_or(i64::MAX, i64::from);
        let first = match self {
            Self::Spills => -of(figures::VGPR_SPILLS),
            Self::Waves => waves,
            Self::Vgprs => -of(figures::VGPRS),
            Self::Sgprs => -of(figures::SGPRS),
            Self::Lds => -of(figures::LDS),
            Self::Scratch => -of(figures::SCRATCH),
            Self::Instructions => -of(figures::INSTRUCTIONS),
            Self::Headroom => function.margin().map_or(i64::MAX, |margin| margin.width().into()),
            Self::Name => return ((false, 0, 0, 0), &function.display_name),
        };
        let is_idle = waves == 0 || function.kind == FunctionKind::Function;
        ((is_idle, first, waves, -of(figures::VGPRS)), &function.display_name)
    }
}

/// Gives each kernel its share of the GPU time and its longest running launch. Returns whether any had run.
pub fn follow_profile(profile: &Profile, reports: &mut [&mut Report]) -> bool {
    let runs = profile.runs(reports.iter().flat_map(|report| &report.functions));
    for report in reports {
        for function in &mut report.functions {
            let static_lds = function.resources.lds_bytes.unwrap_or(0);
            if let Some(&launch) = runs.launches(&function.name, function, &[static_lds]).first() {
                relaunch(function, report.rules, launch);
            }
            function.share_percent = runs.share_percent(function);
        }
    }
    !runs.is_empty()
}

/// The instances of one template for one target.
#[derive(Serialize)]
pub struct Group<'a> {
    template: String,
    target: &'a str,
    kernels: usize,
    spilling: usize,
    /// The least and the most of each.
    waves: Option<[u32; 2]>,
    total_vgprs: Option<[u32; 2]>,
    vgpr_spills: Option<[u32; 2]>,
    /// The first of its kernels in the order that was asked for.
    worst: &'a str,
}

pub struct Survey<'a> {
    selection: &'a Selection,
    reports: Vec<(&'a str, &'a str, &'a Report)>,
    /// The rows that pass the filters, in order, each with its report's index.
    rows: Vec<(usize, Row<'a>)>,
}

impl<'a> Survey<'a> {
    /// Each report comes with its module's name and target.
    pub fn new(
        reports: impl Iterator<Item = (&'a str, &'a str, &'a Report)>,
        selection: &'a Selection,
    ) -> Self {
        let reports = Vec::from_iter(reports);
        let pattern = selection.kernel.as_deref().map(WildMatch::new);
        let is_wanted = |function: &&FunctionReport| {
            let names = [&function.name, function.symbol(), &function.display_name];
            pattern.as_ref().is_none_or(|pattern| names.iter().any(|name| pattern.matches(name)))
                && (!selection.spills || function.spills())
                && (!selection.near_cliff || function.is_at_cliff())
        };
        let mut rows = Vec::new();
        for (index, &(module, target, report)) in reports.iter().enumerate() {
            rows.extend(
                report
                    .functions
                    .iter()
                    .filter(is_wanted)
                    .map(|function| (index, Row { module, target, function })),
            );
        }
        Self { selection, reports, rows }
    }

    fn sorted(&self, worst_first: bool) -> Vec<(usize, Row<'a>)> {
        let mut rows = self.rows.clone();
        if let Some(order) = self
            .selection
            .sort
            .or((worst_first || self.selection.top.is_some()).then_some(Order::Spills))
        {
            rows.sort_by_cached_key(|(_, row)| order.rank(row.function));
        }
        if self.selection.sort.is_none() {
            rows.sort_by_key(|(_, row)| {
                std::cmp::Reverse(row.function.share_percent.map(f64::to_bits))
            });
        }
        rows
    }

    fn top(&self, by_default: usize) -> usize {
        self.selection.top.map_or(by_default, |top| if top == 0 { usize::MAX } else { top })
    }

    /// For each report, its functions that were asked for.
    pub fn chosen(&self) -> Vec<Vec<&'a FunctionReport>> {
        let mut chosen = vec![Vec::new(); self.reports.len()];
        for (at, row) in self.sorted(false).into_iter().take(self.top(usize::MAX)) {
            chosen[at].push(row.function);
        }
        chosen
    }

    pub fn groups(&self) -> Vec<Group<'a>> {
        let mut groups = self.all_groups();
        groups.truncate(self.top(usize::MAX));
        groups
    }

    fn all_groups(&self) -> Vec<Group<'a>> {
        let mut members: BTreeMap<_, (usize, Vec<&FunctionReport>)> = BTreeMap::new();
        for (place, (_, row)) in self.sorted(true).into_iter().enumerate() {
            let key = (template_of(&row.function.display_name), row.target);
            members.entry(key).or_insert((place, Vec::new())).1.push(row.function);
        }
        let mut members = Vec::from_iter(members);
        members.sort_by_key(|(_, (place, _))| *place);
        let group = |((template, target), (_, all)): (_, (_, Vec<&'a FunctionReport>))| {
            let span = |figure: Figure| {
                let values = || all.iter().filter_map(|function| (figure.of)(function));
                Some([values().min()?, values().max()?])
            };
            Group {
                template,
                target,
                kernels: all.len(),
                spilling: all.iter().filter(|function| function.spills()).count(),
                waves: span(figures::WAVES),
                total_vgprs: span(figures::VGPRS),
                vgpr_spills: span(figures::VGPR_SPILLS),
                worst: &all[0].name,
            }
        };
        members.into_iter().map(group).collect()
    }

    pub fn text(&self, files: &Files) -> String {
        let all: usize = self.reports.iter().map(|(.., report)| report.functions.len()).sum();
        let mut text = if all > LARGE { self.summary(files) } else { String::new() };
        let shown = |rows: usize| rows.min(self.top(if rows > LARGE { WORST_SHOWN } else { rows }));
        let (rows, noun) = if self.selection.group {
            let groups = self.all_groups();
            text += &group_table(&groups[..shown(groups.len())]);
            (groups.len(), "more template")
        } else {
            let rows = self.sorted(self.rows.len() > LARGE).into_iter().map(|(_, row)| row);
            let modules = BTreeSet::from_iter(self.reports.iter().map(|(module, ..)| module));
            text +=
                &table::rows(&Vec::from_iter(rows.take(shown(self.rows.len()))), modules.len() > 1);
            (self.rows.len(), "more kernel")
        };
        if shown(rows) < rows {
            text += &format!("… and {}; --top 0 lists all.\n", count(rows - shown(rows), noun));
        }
        text + &String::from_iter(self.reports.iter().map(|(.., report)| table::unread(report)))
    }

    fn summary(&self, files: &Files) -> String {
        let mut targets: BTreeMap<&str, Vec<&FunctionReport>> = BTreeMap::new();
        for (_, target, report) in &self.reports {
            targets
                .entry(target)
                .or_default()
                .extend(report.functions.iter().filter(|it| it.kind != FunctionKind::Function));
        }
        let kernels = count(targets.values().map(Vec::len).sum(), "kernel");
        let modules = count(
            BTreeSet::from_iter(self.reports.iter().map(|(module, ..)| module)).len(),
            "module",
        );
        let rows = targets.iter().map(|(target, all)| {
            let number = |test: fn(&FunctionReport) -> bool| {
                all.iter().filter(|it| test(it)).count().to_string()
            };
            let mut waves = Vec::from_iter(all.iter().filter_map(|it| (figures::WAVES.of)(it)));
            waves.sort_unstable();
            vec![
                printable(target),
                all.len().to_string(),
                number(FunctionReport::spills),
                number(FunctionReport::is_at_cliff),
                number(|it| (figures::WAVES.of)(it) == Some(0)),
                waves.get(waves.len() / 2).map_or("?".to_owned(), u32::to_string),
            ]
        });
        let header =
            ["Target", "Kernels", "Spill", "Near a cliff", "Cannot launch", "Median waves"];
        let files = format!(
            "{} read, {} skipped and {} not read",
            count(files.read as usize, "file"),
            files.skipped,
            files.unread.len()
        );
        format!("{kernels} in {modules}; {files}.\n\n{}\n", table::layout(&header, 1..6, rows))
    }
}

fn group_table(groups: &[Group<'_>]) -> String {
    let span = |span: Option<[u32; 2]>| match span {
        Some([least, most]) if least < most => format!("{least}–{most}"),
        span => span.map_or("?".to_owned(), |[only, _]| only.to_string()),
    };
    let labels = distinct_labels(
        &Vec::from_iter(groups.iter().map(|group| &*group.template)),
        table::NAME_WIDTH,
    );
    let rows = groups.iter().zip(labels).map(|(group, label)| {
        let mut cells = vec![
            printable(&label),
            printable(group.target),
            group.kernels.to_string(),
            group.spilling.to_string(),
        ];
        cells.extend([group.waves, group.total_vgprs, group.vgpr_spills].map(span));
        cells
    });
    table::layout(
        &["Template", "Target", "Kernels", "Spill", "Waves", "VGPRs", "Spills"],
        2..7,
        rows,
    )
}
