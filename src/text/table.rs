//! A report for a person to read in a terminal.

use std::fmt::Write;
use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};
use model::text::printable;
use model::{
    Finding, FindingCode, FunctionKind, FunctionReport, Occupancy, Report, Severity,
    distinct_labels, figures,
};

use super::explain::loop_cost;

pub const NAME_WIDTH: usize = 60;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub module: &'a str,
    pub target: &'a str,
    pub function: &'a FunctionReport,
}

pub fn table(report: &Report) -> String {
    let all = report.functions.iter().map(|function| Row {
        module: "",
        target: &function.target.cpu,
        function,
    });
    rows(&Vec::from_iter(all), false) + &unread(report)
}

pub fn unread(report: &Report) -> String {
    report
        .unread
        .iter()
        .map(|why| format!("warning: not all was read: {}\n", printable(why)))
        .collect()
}

/// The columns of `figures` are set flush right.
pub fn layout(
    header: &[&str],
    figures: Range<usize>,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if figures.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

fn cells(label: &str, Row { module, target, function }: Row<'_>) -> Vec<String> {
    let used = &function.resources;
    let figure = |value: Option<u32>| value.map_or("?".to_owned(), |value| value.to_string());
    let floor =
        |value| format!("{}{}", if function.lower_bound { ">=" } else { "" }, figure(value));
    let range = |of: figures::Figure| match of.range(function).filter(|_| of.spans_levels(function))
    {
        Some([low, high]) => format!(" ({low}–{high})"),
        None => String::new(),
    };
    let launched = function.occupancy.as_ref().filter(|_| function.kind != FunctionKind::Function);
    vec![
        label.to_owned(),
        printable(target),
        function.basis.name().to_owned(),
        launched.map_or("-".to_owned(), |it| {
            format!("{}/{}{}", it.waves, it.hardware_waves, range(figures::WAVES))
        }),
        // The AGPRs are among these, as wherever text says "VGPRs".
        floor(used.total_vgprs.or(used.vgprs)),
        floor(used.agprs),
        floor(used.sgprs),
        match used.dynamic_lds_bytes {
            Some(0) => figure(used.lds_bytes),
            dynamic => format!("{}+{}", figure(used.lds_bytes), figure(dynamic)),
        },
        floor(used.scratch_bytes),
        figure(used.vgpr_spills) + &range(figures::VGPR_SPILLS),
        launched.map(|occupancy| occupancy.limited_by.join(", ")).unwrap_or_default(),
        launched.and_then(next_level).unwrap_or_default(),
        function.share_percent.map_or("-".to_owned(), |share| format!("{share:.1}%")),
        printable(module),
    ]
}

/// The rows as a table, with their findings under it.
pub fn rows(rows: &[Row<'_>], with_modules: bool) -> String {
    #[rustfmt::skip]
    let header = [
        "Function", "Target", "Basis", "Waves", "VGPRs", "AGPRs", "SGPRs", "LDS", "Scratch", "Spills", "Limited by",
        "Next level", "GPU time", "Module",
    ];
    let with_shares = rows.iter().any(|row| row.function.share_percent.is_some());
    let shown =
        [(12, with_shares), (13, with_modules)].into_iter().filter(|(_, is_shown)| *is_shown);
    let columns = Vec::from_iter((0..12).chain(shown.map(|(column, _)| column)));
    let names = Vec::from_iter(rows.iter().map(|row| row.function.display_name.as_str()));
    let labels =
        Vec::from_iter(distinct_labels(&names, NAME_WIDTH).iter().map(|label| printable(label)));
    let all = labels.iter().zip(rows).map(|(label, &row)| {
        let mut cells = cells(label, row);
        columns.iter().map(|&column| std::mem::take(&mut cells[column])).collect()
    });
    let mut text =
        layout(&Vec::from_iter(columns.iter().map(|&column| header[column])), 3..10, all);
    for (name, &Row { function, .. }) in labels.iter().zip(rows) {
        if let (Some(reach), Some(occupancy)) = (&function.within_reach, &function.occupancy)
            && reach.waves > occupancy.waves
        {
            let _ = writeln!(text, "note: {name}: {}", reach.note);
        }
        if let Some(cost) = function.hot_loop().filter(|_| !function.stub).and_then(loop_cost) {
            let _ = writeln!(text, "note: {name}: its hot loop {cost}");
        }
        for finding in function.findings.iter().filter(|finding| is_worth_a_line(function, finding))
        {
            let severity = match finding.severity {
                Severity::Info => "note",
                Severity::Warning => "warning",
                Severity::Error => "error",
            };
            let line = finding.line.map(|line| format!(", line {line}")).unwrap_or_default();
            let _ = writeln!(
                text,
                "{severity}: {name}{line}: {} [{}]",
                printable(&finding.message),
                finding.code
            );
        }
    }
    text
}

/// Nearly every kernel has a cheap value at its peak, but it only matters where registers do.
fn is_worth_a_line(function: &FunctionReport, finding: &Finding) -> bool {
    let mut limits = function.occupancy.iter().flat_map(|occupancy| &occupancy.limited_by);
    finding.code != FindingCode::LongCheapRange
        || function.resources.vgpr_spills > Some(0)
        || limits.any(|limit| limit.ends_with("gpr"))
}

fn next_level(occupancy: &Occupancy) -> Option<String> {
    let level = occupancy.next_level?;
    let amounts =
        [(level.total_vgprs, "VGPRs"), (level.sgprs, "SGPRs"), (level.lds_bytes, "B of LDS")];
    let amounts: Vec<String> =
        amounts.iter().filter_map(|&(amount, unit)| Some(format!("{} {unit}", amount?))).collect();
    Some(format!("{} at {}", level.waves?, amounts.join(", ")))
}
