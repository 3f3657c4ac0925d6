//! For a pull request's comment or a job's summary.

use model::figures;

use super::screen::{self, Section};
use super::words::{self, printable, shorten};
use crate::{Comparison, Group, Length, Reason, Row, Verdict};

/// GitHub refuses a comment of over 65,536 characters. This leaves room for a comment's marker and its link.
const MAX_BYTES: usize = 63_000;
/// A row's remarks are cut to this many, each of bounded length.
const LISTED: usize = 10;
/// Five sections leave room for what stands above them.
const MAX_SECTION_BYTES: usize = 10_000;
/// No row is shorter.
const ROW_BYTES: usize = 50;

const GROUP_HEADER: &str = "| Template | Status | Kernels | The worst |\n|---|---|--:|---|\n";
pub const HEADER: &str = "\
| Kernel | Status | Waves | VGPRs | SGPRs | LDS bytes | VGPR spills | Scratch bytes | Notes |
|---|---|--:|--:|--:|--:|--:|--:|---|
";

/// The verdict and what it is about. `separator` comes between the sentences of the context.
pub fn opening(comparison: &Comparison, separator: &str) -> String {
    let mark = match comparison.verdict {
        Verdict::Pass => '✅',
        Verdict::Regression => '❌',
        Verdict::Inconclusive => '❔',
    };
    let mut out = format!("## {mark} {}\n\n", words::headline(comparison));
    out += &screen::context(comparison, |name| code(name, 100)).join(separator);
    out + &format!("\n\n{} {}\n\n", words::summary(comparison), words::coverage(comparison))
}

pub fn render(comparison: &Comparison) -> String {
    let separator = if screen::sums_up_rows(comparison) { " " } else { "\n\n" };
    let mut out = opening(comparison, separator);
    if screen::sums_up_rows(comparison) {
        out +=
            &format!("| {} |\n|---|--:|--:|--:|--:|--:|--:|\n", screen::TARGETS_HEADER.join(" | "));
        for cells in screen::targets(comparison) {
            out += &format!("| {} |\n", cells.map(|cell| plain(&cell)).join(" | "));
        }
        out.push('\n');
        for part in screen::rows(comparison) {
            out += &section(&part);
        }
        return format!("{out}{}{}\n", reasons(comparison), screen::FOOTNOTE);
    }
    out += &reasons(comparison);
    let room = if comparison.length == Length::All { usize::MAX } else { MAX_BYTES };

    let totals = totals(comparison);
    let rows: Vec<&Row> = comparison.kernels.iter().filter(|row| words::is_news(row)).collect();
    let (header, noun, lines) = match &comparison.groups {
        Some(groups) => {
            (GROUP_HEADER, "more template", Vec::from_iter(groups.iter().map(group_row)))
        }
        None => {
            let labels = words::labels(&rows[..rows.len().min(room / ROW_BYTES)], 100);
            (
                HEADER,
                "more kernel",
                rows.iter().zip(labels).map(|(row, label)| table_row(row, &label)).collect(),
            )
        }
    };
    let all = comparison.groups.as_ref().map_or(rows.len(), Vec::len);
    if all > 0 {
        const FOOTNOTE_BYTES: usize = 100;
        out += header;
        for (index, line) in lines.into_iter().enumerate() {
            if out.len() + line.len() + FOOTNOTE_BYTES + totals.len() > room {
                let more = words::count(all - index, noun);
                out += &format!("\n… and {more}, which --all lists.\n");
                break;
            }
            out += &line;
        }
        out.push('\n');
    }
    out + &totals
}

pub fn section<T>(section: &Section<'_, T>) -> String {
    let mut out = format!("**{}**\n\n", section.title);
    for item in &section.items {
        let lines =
            Vec::from_iter([&item.line].into_iter().chain(&item.details).map(|it| plain(it)));
        let text = format!("- {}\n", lines.join("<br>"));
        if out.len() + text.len() > MAX_SECTION_BYTES {
            out += "- … and more, which --all lists\n";
            break;
        }
        out += &text;
    }
    out + "\n"
}

fn reasons(comparison: &Comparison) -> String {
    match screen::sums_up_reasons(comparison) {
        true => screen::reasons(comparison).iter().map(section).collect(),
        false => {
            list("What could not be judged", &comparison.reasons)
                + &list("Warnings", &comparison.warnings)
        }
    }
}

fn list(title: &str, reasons: &[Reason]) -> String {
    if reasons.is_empty() {
        return String::new();
    }
    let mut out = format!("**{title}**\n\n");
    for reason in reasons {
        out += &format!("- {}: {}\n", code(&reason.code.to_string(), 40), plain(&reason.message));
    }
    out + "\n"
}

fn group_row(group: &Group) -> String {
    let [status, build, _] = words::group(group);
    format!(
        "| {}<br>{} | {status} | {} | {} |\n",
        code(&group.template, 120),
        code(&build, 60),
        group.kernels,
        group.changes
    )
}

pub fn table_row(row: &Row, label: &str) -> String {
    let name = code(label, 300);
    let module = code(&row.module, 120);
    let kernel = format!("{name}<br>{module} {}", code(&words::build(row), 60));
    let mut waves = words::figure(row, &figures::WAVES);
    let sides = row.base.as_deref().zip(row.head.as_deref());
    if sides.and_then(|(b, h)| figures::WAVES_PER_CU.both(b, h)).is_some_and(|(b, h)| b != h) {
        waves += &format!(
            "<br>({} {})",
            words::figure(row, &figures::WAVES_PER_CU),
            words::label(row, &figures::WAVES_PER_CU).trim_start_matches("waves ")
        );
    }
    let status =
        if row.fails() { format!("**{}**", words::status(row)) } else { words::status(row) };
    let mut cells = vec![kernel, format!("{status}<br>{}", words::basis(row)), waves];
    let costs =
        [figures::VGPRS, figures::SGPRS, figures::LDS, figures::VGPR_SPILLS, figures::SCRATCH];
    cells.extend(costs.iter().map(|figure| words::figure(row, figure)));
    let remarks: Vec<String> = words::remarks(row).iter().take(LISTED).map(|r| plain(r)).collect();
    cells.push(remarks.join("<br>"));
    format!("| {} |\n", cells.join(" | "))
}

pub fn totals(comparison: &Comparison) -> String {
    let lines: String = words::totals(comparison)
        .iter()
        .map(|cells| format!("| {} |\n", cells.join(" | ")))
        .collect();
    match lines.is_empty() {
        true => lines,
        false => {
            format!("| {} |\n|---|--:|--:|--:|--:|\n{lines}", words::TOTALS_HEADER.join(" | "))
        }
    }
}

/// A name as code, in which nothing is a link or a mention.
fn code(name: &str, most: usize) -> String {
    let name = shorten(&printable(name), most);
    // These three could end a code span or a table cell, and dialects disagree on their escapes.
    if name.contains(['`', '|', '\\']) || name.trim().is_empty() {
        let entity = |c: char| match c.is_ascii_punctuation() {
            true => format!("&#{};", c as u32),
            false => c.to_string(),
        };
        return format!("<code>{}</code>", name.chars().map(entity).collect::<String>());
    }
    format!("`{name}`")
}

/// A sentence that may quote names.
pub fn plain(text: &str) -> String {
    let mut out = String::new();
    for c in shorten(&printable(text), 450)
        .replace("://", ":\u{200b}//")
        .replace("www.", "www\u{200b}.")
        .chars()
    {
        match c {
            // GitHub finds mentions and issue numbers after it has undone escapes.
            '@' | '#' => out.extend([c, '\u{200b}']),
            '|' => out += "&#124;",
            '\\' => out += "&#92;",
            '`' | '*' | '_' | '~' | '[' | ']' | '<' | '>' | '&' | '$' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}
