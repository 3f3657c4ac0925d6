//! SARIF 2.1.0, for code scanning: a result for each regression and for each reason.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::words::{self, printable};
use crate::{Comparison, KernelStatus, Reason, Row};

/// GitHub refuses a run with more. The worst come first, and the last result says how many were left out.
const MAX_RESULTS: usize = 25_000;
const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// Code scanning shows no result that has no file.
const NOWHERE: &str = "wavegauge.toml";

pub fn render(comparison: &Comparison) -> String {
    let reasons = comparison.reasons.iter().map(|each| reason(each, "error"));
    let rows = comparison.kernels.iter().filter(|row| row.status == KernelStatus::Regressed);
    let warnings = comparison.warnings.iter().map(|each| reason(each, "warning"));
    let unchecked = [
        ("looser-policy", words::looser_policy(comparison, str::to_owned)),
        ("excluded-code", words::excluded_code(comparison, str::to_owned)),
    ];
    let unchecked = unchecked
        .into_iter()
        .filter_map(|(rule, text)| Some(result(rule, "warning", &text?, location(NOWHERE, 1), "")));
    let mut results =
        Vec::from_iter(reasons.chain(rows.map(regression)).chain(unchecked).chain(warnings));
    if results.len() > MAX_RESULTS {
        let text = format!("{} more results are left out.", results.len() - MAX_RESULTS + 1);
        results.truncate(MAX_RESULTS - 1);
        results.push(result("more-results", "note", &text, location(NOWHERE, 1), ""));
    }
    let ids = std::collections::BTreeSet::from_iter(
        results.iter().filter_map(|each| each["ruleId"].as_str()),
    );
    let rule = |id: &str| json!({"id": id, "shortDescription": {"text": id.replace('-', " ")}});
    let rules = Vec::from_iter(ids.into_iter().map(rule));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "wavegauge", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "properties": {"verdict": comparison.verdict},
            "results": results,
        }],
    });
    format!("{log}\n")
}

fn regression(row: &Row) -> Value {
    let subject = format!("{} ({}, {})", row.latest().display_name, row.module, words::build(row));
    let lines = [format!("{subject} {}", words::status(row)), words::changes(row)];
    let lines = lines.into_iter().chain(words::remarks(row)).filter(|line| !line.is_empty());
    let mut place = match &row.source {
        Some(source) => location(&source.file, source.line),
        None => location(&row.module, 1),
    };
    place["logicalLocations"] =
        json!([{"kind": "function", "name": row.latest().display_name, "decoratedName": row.name}]);
    let rule = row.causes.first().map_or("regressed", |cause| cause.name());
    let level = if row.fails() { "error" } else { "note" };
    let mut result = result(rule, level, &Vec::from_iter(lines).join("; "), place, &subject);
    if let Some(why) = &row.waived {
        result["suppressions"] = json!([{"kind": "external", "justification": why}]);
    }
    result
}

fn reason(reason: &Reason, level: &str) -> Value {
    let file = reason.module.as_deref().unwrap_or(NOWHERE);
    result(&reason.code.to_string(), level, &reason.message, location(file, 1), file)
}

/// `subject` tells the result from the rule's others, from one commit to the next.
fn result(rule: &str, level: &str, text: &str, location: Value, subject: &str) -> Value {
    // Braces would be placeholders, and brackets links.
    let text = printable(text)
        .replace('{', "{{")
        .replace('}', "}}")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({
        "ruleId": rule,
        "level": level,
        "message": {"text": text},
        "locations": [location],
        "partialFingerprints": {"subject/v1": format!("{:016x}", xxh3_64(subject.as_bytes()))},
    })
}

fn location(file: &str, line: u32) -> Value {
    let path = utf8_percent_encode(file.trim_start_matches("./"), NOT_IN_PATH);
    let uri = if file.starts_with('/') { format!("file://{path}") } else { path.to_string() };
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.max(1)}}})
}
