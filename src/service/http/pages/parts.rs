//! What several pages show, ready for their templates.

use askama::Template;
use chrono::{DateTime, Utc};
use compare::words;
use model::figures::{DYNAMIC_LDS, Figure, LDS, Unit, VGPR_SPILLS, WAVES};
use model::{Margin, Occupancy, Range, Rules, distinct_labels};
use target::{Os, Target, TargetId};

use super::links::{KernelId, Links};
use crate::service::store::{CommitStatus, CommitSummary, KernelRow, Slot};

/// A name past this loses what it shares with the others in its list.
pub const LABEL_WIDTH: usize = 60;

/// Waves as a row of pips: solid if measured, outlined if predicted.
#[derive(Template)]
#[template(path = "gauge.html")]
pub struct Gauge {
    pub waves: Option<i64>,
    pub most: i64,
    pub basis: String,
    /// The fewest and the most waves that a forecast allows.
    pub range: Option<[u32; 2]>,
}

impl Gauge {
    /// `target` is a slot's: a processor or a target id.
    pub fn new(waves: Option<i64>, target: &str, basis: &str, range: Option<Range>) -> Self {
        let processor = TargetId::new(target).processor();
        let most = processor.map(|each| Target::new(each, Os::Hsa, Rules::Current).max_waves());
        Self {
            waves,
            most: most.map_or(waves.unwrap_or(0), i64::from),
            basis: basis.to_owned(),
            range: range.map(|range| range.waves),
        }
    }

    fn pip(&self, pip: i64) -> &'static str {
        match self.range.map_or([self.waves.unwrap_or(0); 2], |range| range.map(i64::from)) {
            [fewest, _] if pip < fewest => "on",
            [_, most] if pip < most => "maybe",
            _ => "",
        }
    }
}

/// A kernel in a list of one commit's.
pub struct KernelItem {
    pub row: KernelRow,
    pub label: String,
    pub slot: String,
    pub gauge: Gauge,
    pub trend_url: String,
    pub explain_url: String,
}

impl KernelItem {
    pub fn list(rows: &[&KernelRow], slots: &[Slot], commit: &str, links: &Links) -> Vec<Self> {
        let labels = distinct_labels(
            &Vec::from_iter(rows.iter().map(|row| &*row.display_name)),
            LABEL_WIDTH,
        );
        let describe = |(row, label): (&&KernelRow, String)| {
            let id = KernelId::of(&slots[row.slot], &row.name);
            Self {
                slot: id.slot(),
                gauge: Gauge::new(
                    row.figures.get(&WAVES),
                    &id.target,
                    &row.basis,
                    row.forecast.map(|range| range.0),
                ),
                label: words::shorten(&label, 4 * LABEL_WIDTH),
                trend_url: links.trend(&id),
                explain_url: links.kernel(commit, &id, &[]),
                row: KernelRow::clone(row),
            }
        };
        rows.iter().zip(labels).map(describe).collect()
    }

    pub fn value(&self, figure: &Figure) -> Option<i64> {
        self.row.figures.get(figure)
    }

    pub fn show(&self, figure: &Figure) -> String {
        let is_unsized = *figure == LDS && self.value(&DYNAMIC_LDS).is_none();
        let value = self::figure(figure, self.value(figure)) + if is_unsized { " + ?" } else { "" };
        match self.gauge.range.filter(|[fewest, most]| *figure == WAVES && fewest < most) {
            Some([fewest, most]) => format!("{value} ({fewest}–{most})"),
            None if *figure == WAVES && self.row.lower_bound => format!("≤ {value}"),
            None => value,
        }
    }

    /// A figure that calls make a floor.
    pub fn floor(&self, figure: &Figure) -> String {
        format!("{}{}", if self.row.lower_bound { "≥ " } else { "" }, self.show(figure))
    }

    /// What may be added of the resource that is nearest to costing a wave.
    pub fn headroom(&self) -> String {
        match self.row.margin() {
            Some(Margin::Vgprs(vgprs)) => count(vgprs as usize, "VGPR"),
            Some(Margin::Sgprs(sgprs)) => count(sgprs as usize, "SGPR"),
            Some(Margin::LdsBytes(0)) => "no LDS".to_owned(),
            Some(Margin::LdsBytes(amount)) => format!("{} of LDS", bytes(Some(amount.into()))),
            None => "–".to_owned(),
        }
    }
}

/// A commit in a list.
pub struct Commit {
    pub name: String,
    pub time: String,
    pub branches: Vec<String>,
    pub modules: String,
    /// How far along it is, unless it is complete.
    pub progress: Option<String>,
    pub url: String,
    pub compare_url: String,
    pub verdict_url: String,
}

impl Commit {
    pub fn new(summary: CommitSummary, links: &Links) -> Self {
        let CommitSummary { slots, pending, failed, .. } = summary;
        let shards = summary.shard_counts();
        Self {
            name: words::short_commit(&summary.commit).to_owned(),
            time: summary.time.map(time).unwrap_or_default(),
            modules: count(slots as usize, "module"),
            progress: match summary.status {
                CommitStatus::Empty => Some("nothing posted".to_owned()),
                CommitStatus::Uploading => Some(format!("{} of {} shards in", shards.0, shards.1)),
                CommitStatus::Analyzing => Some(format!("{pending} being analysed")),
                CommitStatus::Failed => Some(format!("{failed} failed")),
                CommitStatus::Complete => None,
            },
            url: links.commit(&summary.commit),
            compare_url: links.compare("", &summary.commit),
            verdict_url: links.verdict(&summary.commit),
            branches: summary.branches,
        }
    }
}

/// Beside the spills of SGPRs, those of VGPRs must say what they are of.
pub fn heading(figure: &Figure) -> &'static str {
    if *figure == VGPR_SPILLS { figure.label } else { figure.heading }
}

/// A value in its figure's unit.
pub fn figure(figure: &Figure, value: Option<i64>) -> String {
    match figure.unit {
        Unit::Count => number(value),
        Unit::Bytes => bytes(value),
    }
}

/// `12,345`, or `?` for what is not known.
pub fn number(value: Option<i64>) -> String {
    let Some(value) = value else { return "?".to_owned() };
    let mut text = value.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// In KiB where that is exact.
pub fn bytes(value: Option<i64>) -> String {
    match value {
        Some(0) | None => number(value),
        Some(bytes) if bytes % 1024 == 0 => format!("{} KiB", number(Some(bytes / 1024))),
        _ => format!("{} B", number(value)),
    }
}

/// `12,345`.
pub fn amount(amount: usize) -> String {
    number(Some(amount as i64))
}

/// `1 kernel`, `12,345 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", amount(number), if number == 1 { "" } else { "s" })
}

/// A limit on occupancy, for a reader who is new to it.
#[derive(Clone, Copy)]
pub struct Limit {
    pub code: &'static str,
    pub name: &'static str,
    pub note: &'static str,
    /// Why it keeps a kernel from launching.
    pub dead: &'static str,
}

#[rustfmt::skip]
pub const LIMITS: [Limit; 6] = [
    Limit { code: "vgpr", name: "VGPRs", note: "", dead: "One workgroup's waves need more VGPRs than there are." },
    Limit { code: "sgpr", name: "SGPRs", note: "", dead: "One workgroup's waves need more SGPRs than there are." },
    Limit { code: "lds", name: "LDS", note: "", dead: "It needs more LDS than a workgroup can have." },
    Limit { code: "workgroup-size", name: "workgroup size", note: "Workgroups of this size do not fill the SIMDs.", dead: "It was not compiled for this workgroup size." },
    Limit { code: "waves-per-eu", name: "its waves-per-eu", note: "Its waves_per_eu attribute sets a maximum, which the compiler holds it to by reserving more registers than it uses.", dead: "Its waves_per_eu attribute allows fewer waves than one workgroup has." },
    Limit { code: "hardware", name: "the hardware", note: "That is full occupancy: a SIMD has no slot for another wave.", dead: "" },
];

fn limit(code: &str) -> Option<&'static Limit> {
    LIMITS.iter().find(|limit| limit.code == code)
}

/// What limits occupancy, in words.
pub fn limits(limited_by: &[String]) -> String {
    Vec::from_iter(limited_by.iter().map(|code| limit(code).map_or(&**code, |limit| limit.name)))
        .join(" and ")
}

pub fn explain_limits(occupancy: &Occupancy) -> String {
    let known = occupancy.limited_by.iter().filter_map(|code| limit(code));
    Vec::from_iter(known.map(|limit| if occupancy.waves == 0 { limit.dead } else { limit.note }))
        .join(" ")
}

pub fn time(time: DateTime<Utc>) -> String {
    time.format("%-d %b %Y, %H:%M UTC").to_string()
}

pub fn date(time: DateTime<Utc>) -> String {
    time.format("%-d %b").to_string()
}

/// One of the API's messages, which start in lower case and have no full stop.
pub fn sentence(text: &str) -> String {
    let first = text.split(' ').next().unwrap_or_default();
    // Any other first word may be a name.
    let is_ours = ["a", "no", "the", "there", "this"].contains(&first);
    let start = if is_ours { text[..1].to_uppercase() + &text[1..] } else { text.to_owned() };
    if text.contains('\n') || text.ends_with('.') { start } else { start + "." }
}

/// A message as HTML, with what it has between backticks as code.
pub fn prose(text: &str) -> impl Template {
    #[derive(Template)]
    #[template(path = "prose.html")]
    struct Prose<'a> {
        /// Text and code by turns.
        parts: Vec<&'a str>,
    }

    let is_paired = text.matches('`').count().is_multiple_of(2);
    Prose { parts: if is_paired { text.split('`').collect() } else { vec![text] } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_exact_and_the_unknown_is_no_zero() {
        let numbers = [Some(0), Some(999), Some(1000), Some(1_234_567), None].map(number);
        assert_eq!(numbers, ["0", "999", "1,000", "1,234,567", "?"]);
        assert_eq!([Some(32_768), Some(1025), None].map(bytes), ["32 KiB", "1,025 B", "?"]);
    }

    #[test]
    fn backticks_mark_code_and_all_stays_text() {
        let html = |text| prose(text).to_string();
        assert_eq!(html("waive `a<b`."), "waive <code>a&#60;b</code>.");
        assert_eq!(html("one ` alone"), "one ` alone");
    }
}
