//! The sentences that the formats share. None of them is escaped yet.

use std::collections::BTreeSet;

use model::figures::{self, Figure};

use crate::{
    Cause, Comparison, ComparisonBasis, Coverage, Entry, Group, KernelStatus, Row, Total, Verdict,
    harm, occupancy,
};
pub use model::text::{count, printable, shorten};
use model::{FindingCode, FunctionReport, Rules, distinct_labels};
use target::{Footprint, LaunchBound};

pub fn short_commit(id: &str) -> &str {
    let is_hash = id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &id[..12] } else { id }
}

pub fn headline(comparison: &Comparison) -> String {
    let summary = &comparison.summary;
    let kernels = |number: u32| count(number as usize, "kernel");
    let verdict = match comparison.verdict {
        Verdict::Regression => {
            format!("Regression: {} got worse", kernels(summary.regressed - summary.waived))
        }
        Verdict::Inconclusive => "Inconclusive: a regression cannot be ruled out".to_owned(),
        Verdict::Pass if summary.waived > 0 => {
            format!("Pass: {} waived", count(summary.waived as usize, "regression"))
        }
        Verdict::Pass => "Pass: no kernel regressed".to_owned(),
    };
    if comparison.looser_policy.is_empty() { verdict } else { verdict + ", under a looser policy" }
}

/// The comparison's page, in the dashboard at `root`.
pub fn dashboard_link(root: &str, project: &str, base: Option<&str>, head: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let quote = |text| percent_encoding::utf8_percent_encode(text, KEPT);
    let base = base.map_or(String::new(), |base| format!("&base={}", quote(base)));
    format!(
        "{}/projects/{}/compare?head={}{base}",
        root.trim_end_matches('/'),
        quote(project),
        quote(head)
    )
}

/// What was compared with what. `quote` marks up the names in it.
pub fn context(comparison: &Comparison, quote: impl Fn(&str) -> String) -> Vec<String> {
    let commit =
        |id: &Option<String>| id.as_deref().map_or("nothing".into(), |id| quote(short_commit(id)));
    let mut first =
        format!("Compared {} with {}", commit(&comparison.head), commit(&comparison.base));
    if let Some(baseline) = &comparison.baseline {
        first += &format!(", its baseline on {}", quote(&baseline.branch));
        if baseline.skipped > 0 {
            let nearer = count(baseline.skipped as usize, "nearer commit");
            let ids = baseline.skipped_commits.iter().take(3).map(|id| quote(short_commit(id)));
            let more = if baseline.skipped > 3 { ", …" } else { "" };
            first += &format!(" ({nearer} skipped: {}{more})", Vec::from_iter(ids).join(", "));
        }
    }
    first.push('.');
    if let Some(basis) = comparison.basis {
        first += match basis {
            ComparisonBasis::Measured => " Figures are measured.",
            ComparisonBasis::Predicted => " Figures are predicted.",
            ComparisonBasis::Mixed => {
                " Some figures are measured, and others predicted from MIR: each kernel says which."
            }
        };
    }
    let compilers = comparison.compiler_changes.iter().map(|change| {
        let (base, head) = (
            quote(&compiler(&change.base, &change.head)),
            quote(&compiler(&change.head, &change.base)),
        );
        let modules = count(change.modules as usize, "module");
        format!("The compiler changed from {base} to {head} in {modules}.")
    });
    let unchecked = [looser_policy(comparison, &quote), excluded_code(comparison, &quote)];
    let renames = comparison.inferred_renames.iter().map(|rename| {
        let edit = match (rename.base.as_str(), rename.head.as_str()) {
            (base, "") => format!("lost {}", quote(base)),
            ("", head) => format!("gained {}", quote(head)),
            (base, head) => format!("have {} for {}", quote(head), quote(base)),
        };
        format!(
            "Paired as renamed: {} whose names {edit}.",
            count(rename.kernels as usize, "kernel")
        )
    });
    let lines = std::iter::once(first).chain(unchecked.into_iter().flatten());
    lines.chain(renames).chain(compilers).collect()
}

/// How the head's policy lets more through than the base's, if it does.
pub fn looser_policy(comparison: &Comparison, quote: impl Fn(&str) -> String) -> Option<String> {
    let changes = comparison.looser_policy.iter().map(|change| quote(change));
    enumerate("The policy is looser than the base's", changes)
}

/// The device code that a rule left out of the head, if any. What the base did not exclude comes first.
pub fn excluded_code(comparison: &Comparison, quote: impl Fn(&str) -> String) -> Option<String> {
    let Coverage { base_files, head_files, .. } = &comparison.coverage;
    let before = BTreeSet::from_iter(base_files.excluded.iter().map(|file| &file.path));
    let mut files = Vec::from_iter(&head_files.excluded);
    files.sort_by_key(|file| (before.contains(&file.path), &file.path));
    let files = files.iter().map(|file| format!("{} by {}", quote(&file.path), quote(&file.rule)));
    enumerate("Device code was excluded, and not checked", files)
}

fn enumerate(subject: &str, items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    const SHOWN: usize = 20;
    let more = match items.len().saturating_sub(SHOWN) {
        0 => String::new(),
        more => format!("; and {more} more, which the json format lists"),
    };
    let shown = Vec::from_iter(items.take(SHOWN));
    (!shown.is_empty()).then(|| format!("{subject}: {}{more}.", shown.join("; ")))
}

/// `1 regressed, 40 unchanged`.
pub fn summary(comparison: &Comparison) -> String {
    let s = &comparison.summary;
    let regressed = match s.waived {
        0 => "regressed".to_owned(),
        waived => format!("regressed ({waived} waived)"),
    };
    let counts = [
        (s.regressed, regressed.as_str()),
        (s.uncompared, "not compared"),
        (s.changed, "changed"),
        (s.improved, "improved"),
        (s.added, "added"),
        (s.removed, "removed"),
        (s.unchanged, "unchanged"),
    ];
    let parts: Vec<String> =
        counts.iter().filter(|(n, _)| *n > 0).map(|(n, status)| format!("{n} {status}")).collect();
    format!("Kernels: {}.", if parts.is_empty() { "none".to_owned() } else { parts.join(", ") })
}

/// `Covered: 41 kernels judged and 2 not, in 3 modules; 5 files read, 90 skipped and 1 not read.`
pub fn coverage(comparison: &Comparison) -> String {
    let coverage = &comparison.coverage;
    let mut text = format!("Covered: {} judged", count(coverage.judged as usize, "kernel"));
    if coverage.not_judged > 0 {
        text += &format!(" and {} not,", coverage.not_judged);
    }
    text += &format!(" in {}", count(coverage.modules as usize, "module"));
    if coverage.without_base > 0 {
        text += &format!(", and {} with no base", coverage.without_base);
    }
    let files = &coverage.head_files;
    if files.read > 0 || !files.unread.is_empty() {
        text +=
            &format!("; {} read, {} skipped", count(files.read as usize, "file"), files.skipped);
    }
    if files.duplicates > 0 {
        text += &format!(" ({})", count(files.duplicates as usize, "duplicate"));
    }
    if !files.unread.is_empty() {
        text += &format!(" and {} not read", files.unread.len());
    }
    text + "."
}

/// `a`, `a, b`, or `a, b, c and 4 more kernels`.
pub fn some_of(names: &[&str]) -> String {
    const SHOWN: usize = 3;
    let labels = distinct_labels(&names[..names.len().min(SHOWN)], 80);
    let shown = Vec::from_iter(labels.iter().map(|label| shorten(label, 200))).join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {}", count(more, "more kernel")),
    }
}

/// `1 to 448, 512 work-items`: the sizes in any of the runs.
pub fn sizes<'a>(runs: impl Iterator<Item = &'a [u32; 2]>) -> String {
    let mut runs = Vec::from_iter(runs.copied());
    runs.sort_unstable();
    runs.dedup_by(|next, run| {
        let joins = next[0] <= run[1] + 1;
        run[1] = if joins { run[1].max(next[1]) } else { run[1] };
        joins
    });
    let spell = |&[first, last]: &[u32; 2]| match first == last {
        true => first.to_string(),
        false => format!("{first} to {last}"),
    };
    format!("{} work-items", Vec::from_iter(runs.iter().map(spell)).join(", "))
}

/// Whether a report for people should show the row.
pub fn is_news(row: &Row) -> bool {
    let is_stub =
        [&row.base, &row.head].iter().all(|side| side.as_ref().is_some_and(|side| side.stub));
    (row.status != KernelStatus::Unchanged && !is_stub)
        || row.renamed_from.is_some()
        || row.moved_from.is_some()
        || !row.doubts.is_empty()
}

/// The rows' names, with what a long one shares with the others left out.
pub fn labels(rows: &[&Row], width: usize) -> Vec<String> {
    distinct_labels(
        &Vec::from_iter(rows.iter().map(|row| row.latest().display_name.as_str())),
        width,
    )
}

/// `regressed: spills`, the target with any variant, and `12 kernels`.
pub fn group(group: &Group) -> [String; 3] {
    let causes = Vec::from_iter(group.causes.iter().map(|cause| cause.name())).join(", ");
    let status = [group.status.name(), &causes].join(if causes.is_empty() { "" } else { ": " });
    let build =
        Vec::from_iter([&group.target].into_iter().chain(&group.variant).map(String::as_str))
            .join(", ");
    [status, build, count(group.kernels as usize, "kernel")]
}

/// `gfx942` or `gfx942, fast-math`.
pub fn build(row: &Row) -> String {
    match &row.variant {
        Some(variant) => format!("{}, {variant}", row.target),
        None => row.target.clone(),
    }
}

/// `regressed: spills, occupancy`.
pub fn status(row: &Row) -> String {
    let name = if row.waived.is_some() { "waived" } else { row.status.name() };
    if row.causes.is_empty() { name.to_owned() } else { format!("{name}: {}", causes(row, ", ")) }
}

pub fn causes(row: &Row, separator: &str) -> String {
    row.causes.iter().map(|cause| cause.name()).collect::<Vec<_>>().join(separator)
}

pub fn basis(row: &Row) -> String {
    both_sides(row, |function| {
        let floor = if function.lower_bound { " (a floor)" } else { "" };
        format!("{}{floor}", function.basis.name())
    })
}

/// `8`, `8 → 4`, or each side as [`Figure::text`] has it.
pub fn figure(row: &Row, figure: &Figure) -> String {
    both_sides(row, |function| figure.text(function))
}

fn both_sides(row: &Row, show: impl Fn(&FunctionReport) -> String) -> String {
    let after = show(row.latest());
    match row.base.as_deref().map(show) {
        Some(before) if before != after => format!("{before} → {after}"),
        _ => after,
    }
}

/// In WGP mode, what is counted for a CU is counted for the pair that a workgroup spreads over.
pub fn label(row: &Row, figure: &Figure) -> String {
    let unit = both_sides(row, |side| if side.target.cu_mode { "CU" } else { "WGP" }.to_owned());
    figure.label.replace("CU", &unit)
}

/// The figures that moved, or the main ones of a kernel with one side.
pub fn changes(row: &Row) -> String {
    changes_in(row, figures::COMPARED)
}

fn changes_in(row: &Row, figures: &[Figure]) -> String {
    let shown = |figure: &&Figure| match (&row.base, &row.head) {
        (Some(base), Some(head)) if base.stub != head.stub => **figure == figures::INSTRUCTIONS,
        (Some(base), Some(head)) => {
            let is_unsure = |side: &FunctionReport| figure.spans_levels(side);
            (figure.of)(base) != (figure.of)(head)
                || (!row.doubts.is_empty() && (is_unsure(base) || is_unsure(head)))
        }
        _ if [figures::VGPR_SPILLS, figures::SCRATCH].contains(figure) => {
            !row.latest().stub && (figure.of)(row.latest()) > Some(0)
        }
        _ => [figures::WAVES, figures::VGPRS].contains(figure),
    };
    let show = |f: &Figure| format!("{} {}", label(row, f), figure(row, f));
    figures.iter().filter(shown).map(show).collect::<Vec<_>>().join(", ")
}

/// `built differently: launch bound 256 → 1024`.
pub fn inputs(row: &Row) -> Option<String> {
    let mut changes = Vec::from_iter(row.changed_inputs.iter().map(ToString::to_string));
    if let Some([base, head]) = &row.compilers {
        changes.push(format!("compiler {} → {}", compiler(base, head), compiler(head, base)));
    }
    (!changes.is_empty()).then(|| format!("built differently: {}", changes.join(", ")))
}

/// A compiler's name, without the address and the commit of its source unless nothing else tells it from the other.
fn compiler(name: &str, other: &str) -> String {
    let brief = |name: &str| {
        let name = model::without_hashes(name).replace(['(', ')'], "");
        let words = name.split_whitespace().filter(|word| !word.contains("://"));
        Vec::from_iter(words).join(" ")
    };
    if brief(name) == brief(other) || !name.contains("://") { name.to_owned() } else { brief(name) }
}

/// The lines under a row's name: its inputs, its figures, and the remarks on those.
pub fn details(row: &Row, figures: &[Figure]) -> Vec<String> {
    let changes = Some(changes_in(row, figures)).filter(|changes| !changes.is_empty());
    inputs(row).into_iter().chain(changes).chain(consequences(row)).collect()
}

/// All but its figures.
pub fn remarks(row: &Row) -> Vec<String> {
    inputs(row).into_iter().chain(consequences(row)).collect()
}

/// What limits a regressed kernel and what would undo the harm, then what the policy had to say.
fn consequences(row: &Row) -> Vec<String> {
    let mut remarks =
        Vec::from_iter(row.share_percent.map(|share| format!("{share:.1}% of the GPU time")));
    let lost_waves = row.causes.iter().any(|c| matches!(c, Cause::Occupancy | Cause::CannotLaunch));
    if row.causes.contains(&Cause::CannotLaunch) {
        let finding = row.latest().finding(&FindingCode::LaunchBoundTooLarge);
        remarks.extend(finding.map(|finding| finding.message.clone()));
    }
    if lost_waves || row.causes.iter().any(|c| matches!(c, Cause::Spills | Cause::Budget)) {
        remarks.extend(callee(row));
    }
    if lost_waves {
        remarks.extend(way_back(row.latest()));
        remarks.extend(row.head.as_ref().and_then(sgpr_rules));
    }
    if row.causes.contains(&Cause::Spills) {
        remarks.extend(scratch_kinds(row.latest()));
        remarks.extend(spill_cause(row));
        remarks.extend(harm::scratch_place(row.latest()));
        remarks.extend(
            row.head
                .iter()
                .filter_map(|head| Some(LaunchBound::of(head, head.report().rules)?.to_string())),
        );
    }
    remarks.extend(row.cure.iter().filter_map(|cure| {
        Some(format!("{} would give {} ({})", cure.source, cure.outcome()?, cure.basis.name()))
    }));
    remarks.extend(row.harm.iter().cloned());
    if !row.gains.is_empty() {
        remarks.push(format!("in exchange, it has {}", row.gains.join(", and ")));
    }
    if let Some((_, head)) = row.base.as_ref().filter(|base| base.stub).zip(row.head.as_ref()) {
        let remark =
            if head.stub { "a stub that only traps" } else { "it was a stub that only trapped" };
        remarks.push(remark.to_owned());
    }
    if !row.worse_at.is_empty() {
        remarks.push(format!("occupancy fell at {}", sizes(row.worse_at.iter())));
    }
    if row.status == KernelStatus::Regressed {
        for (subject, code) in row.open.iter().zip(&row.doubts) {
            remarks.push(format!("not judged besides: {subject} [{code}]"));
        }
    } else if !row.doubts.is_empty() {
        let codes = Vec::from_iter(row.doubts.iter().map(ToString::to_string));
        remarks.push(format!("not judged: {}", codes.join(", ")));
    }
    remarks.extend(row.moved_from.iter().map(|module| format!("moved from {module}")));
    remarks.extend(row.over_budget.iter().cloned());
    remarks.extend(row.renamed_from.as_ref().zip(row.base.as_ref()).map(|(_, base)| {
        match base.display_name == row.latest().display_name {
            true => "its symbol changed, as when it takes other parameters".to_owned(),
            false => format!("renamed from {}", base.display_name),
        }
    }));
    remarks.extend(row.waived.iter().map(|reason| format!("waived: {reason}")));
    remarks
}

fn way_back(head: &FunctionReport) -> Option<String> {
    let occupancy = head.occupancy.as_ref()?;
    let mut text = format!("limited by {}", occupancy.limited_by.join(" and "));
    let Some(next) = occupancy.next_level else { return Some(text) };
    let cuts: Vec<String> = [
        (figures::VGPRS, next.total_vgprs),
        (figures::SGPRS, next.sgprs),
        (figures::LDS, next.lds_bytes),
    ]
    .into_iter()
    .filter_map(|(figure, most)| {
        let excess = (figure.of)(head)?.checked_sub(most?).filter(|&excess| excess > 0)?;
        Some(format!("{} {} ({excess} fewer)", most?, figure.label))
    })
    .collect();
    if let (Some(waves), false) = (next.waves, cuts.is_empty()) {
        text += &format!("; {} would give {}", cuts.join(" and "), count(waves as usize, "wave"));
    }
    Some(text)
}

/// The callee that sets a kernel's registers, if it takes more than the kernel did.
fn callee(row: &Row) -> Option<String> {
    let callee = row.latest().callee.as_ref()?;
    let before = row.base.as_ref().and_then(|base| base.resources.total_vgprs);
    (Some(callee.total_vgprs) > before)
        .then(|| format!("{callee}, and its own code {}", callee.caller_vgprs))
}

/// Its author sees another occupancy in the compiler's remarks.
fn sgpr_rules(head: &Entry) -> Option<String> {
    let waves =
        |rules| Some(Footprint::of(head, rules)?.target.waves_with_sgprs(head.resources.sgprs?));
    let (own, released) = (waves(head.report().rules)?, waves(Rules::Llvm22)?);
    let is_limit = head.occupancy.as_ref()?.limited_by.iter().any(|limit| limit == "sgpr");
    (is_limit && released > own).then(|| {
        format!(
            "LLVM 22 prints up to {released} waves for these SGPRs, as its table ignores their granule \
             and the trap handler's 16; --rules llvm-22 follows it"
        )
    })
}

fn scratch_kinds(head: &FunctionReport) -> Option<String> {
    let kinds = Vec::from_iter(head.scratch.iter().map(ToString::to_string));
    (!kinds.is_empty()).then(|| format!("its scratch holds {}", kinds.join(", and ")))
}

fn spill_cause(row: &Row) -> Option<String> {
    let (base, head) = (row.base.as_ref()?, row.head.as_ref()?);
    if figures::VGPR_SPILLS.both(base, head).is_some_and(|(before, after)| after <= before) {
        let hint =
            if head.scratch.is_empty() { ": look for a private array or a call" } else { "" };
        return Some(format!("scratch grew with no more VGPR spills{hint}"));
    }
    if occupancy::reported(base, head).is_some_and(|(before, after)| after > before) {
        return Some("the higher occupancy is paid for with spills".to_owned());
    }
    let (pressure, limit) = (head.pressure?.vgpr, head.resources.total_vgprs?);
    (pressure > limit).then(|| format!("{pressure} VGPRs are live at the peak, and it has {limit}"))
}

/// The cells of each total that moved: figure, all kernels, affected kernels, helped, hurt.
pub fn totals(comparison: &Comparison) -> Vec<[String; 5]> {
    let movement = |before: u64, after: u64| match before {
        0 => format!("{before} → {after}"),
        _ => format!("{before} → {after} ({:+.2}%)", (after as f64 / before as f64 - 1.0) * 100.0),
    };
    let cells = |(figure, total): (&Figure, &Total)| {
        [
            figure.label.to_owned(),
            movement(total.base, total.head),
            movement(total.affected_base, total.affected_head),
            total.helped.to_string(),
            total.hurt.to_string(),
        ]
    };
    let totals = figures::COMPARED.iter().zip(&comparison.totals);
    totals.filter(|(_, total)| total.helped + total.hurt > 0).map(cells).collect()
}

pub const TOTALS_HEADER: [&str; 5] = ["Total", "All kernels", "Affected kernels", "Helped", "Hurt"];
