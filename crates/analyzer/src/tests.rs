//! Ties [`REVISION`] to results: stored reports are only analysed again when it rises.

use std::collections::BTreeMap;
use std::path::Path;

use model::{Limits, Options};
use serde_json::Value;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::{REVISION, analyze};

const GOLDEN: &str = "crates/analyzer/src/golden.txt";
const HEADING: &str = "\n== ";

/// The revision, then each input's report under its path and a hash of its bytes.
fn reports(root: &Path) -> String {
    let mut text = format!("revision {REVISION}\n");
    let folders = ["examples", "tests/binaries"];
    let entries = folders.map(|folder| WalkDir::new(root.join(folder)).sort_by_file_name());
    for entry in entries.into_iter().flatten() {
        let path = entry.unwrap().into_path();
        if !path.extension().is_some_and(|it| it == "mir" || it == "hsaco" || it == "s") {
            continue;
        }
        let file = std::fs::read(&path).unwrap();
        let report = analyze(&[&file], &Options::default(), &Limits::default()).unwrap();
        let name = path.strip_prefix(root).unwrap().display();
        text += &format!("{HEADING}{name} (input {:08x})\n", xxh3_64(&file) as u32);

        let mut module = report.without_functions();
        module.analyzer.clear();
        text += &format!("{}\n", words(&serde_json::to_value(module).unwrap()));
        for function in &report.functions {
            text += &format!("{}\n", function.name);
            write_fields(&serde_json::to_value(function).unwrap(), &mut text);
        }
    }
    text
}

/// A line for the plain fields, then one for each field that has parts, and for each item of a list.
fn write_fields(function: &Value, text: &mut String) {
    let mut plain = function.as_object().unwrap().clone();
    plain.retain(|_, value| !value.is_object() && !value.is_array());
    *text += &format!("  {}\n", words(&plain.into()));
    for (key, value) in function.as_object().unwrap() {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for item in items.iter().filter(|item| value.is_array() || item.is_object()) {
            *text += &format!("  {key}: {}\n", words(item));
        }
    }
}

/// JSON without its punctuation and its null fields.
fn words(value: &Value) -> String {
    let Value::Object(fields) = value else { return value.to_string().replace('"', "") };
    let known = fields.iter().filter(|(_, value)| !value.is_null());
    let fields = known.map(|(key, value)| match value {
        Value::Object(_) => format!("{key}=({})", words(value)),
        _ => format!("{key}={}", words(value)),
    });
    Vec::from_iter(fields).join(" ")
}

fn revision_and_reports(text: &str) -> (i32, BTreeMap<&str, &str>) {
    let first = text.lines().next().and_then(|line| line.strip_prefix("revision "));
    let reports = text.split(HEADING).skip(1).filter_map(|section| section.split_once('\n'));
    (first.and_then(|number| number.parse().ok()).expect("no revision"), reports.collect())
}

/// It may only if the revision rose, or no input that both have got another report.
fn may_replace(golden: &str, now: &str) -> bool {
    let (old_revision, old) = revision_and_reports(golden);
    let (new_revision, new) = revision_and_reports(now);
    let is_same = old.iter().all(|(input, report)| new.get(input).is_none_or(|it| it == report));
    new_revision > old_revision || (new_revision == old_revision && is_same)
}

#[test]
fn golden_reports_change_only_with_the_revision() {
    let root = &Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let golden = std::fs::read_to_string(root.join(GOLDEN)).unwrap().replace("\r\n", "\n");
    let now = reports(root);
    let differing = golden.lines().zip(now.lines()).filter(|(old, new)| old != new).take(5);
    let diff = String::from_iter(differing.map(|(old, new)| format!("-{old}\n+{new}\n")));
    assert!(may_replace(&golden, &now), "{diff}\nreports changed: raise analyzer::REVISION");
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(root.join(GOLDEN), &now).unwrap();
    } else {
        let update = "UPDATE_GOLDEN=1 cargo test -p wavegauge-analyzer golden";
        assert!(golden == now, "{diff}\nif that is meant, run `{update}`");
    }
}

#[test]
fn a_golden_report_is_rewritten_only_under_a_higher_revision() {
    let file = |revision, input, report| format!("revision {revision}\n{HEADING}{input}\n{report}");
    let golden = file(7, "a", "waves=8");
    assert!(!may_replace(&golden, &file(7, "a", "waves=4")));
    assert!(!may_replace(&golden, &file(6, "a", "waves=8")));
    assert!(may_replace(&golden, &file(8, "a", "waves=4")));
    assert!(may_replace(&golden, &file(7, "b", "waves=4")));
}
