//! SARIF 2.1.0, as GitHub's code scanning reads it: a result for each reason, and for each regression that is not waived.

use std::collections::BTreeSet;
use std::io;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::words::{self, printable};
use crate::{Comparison, KernelStatus, Reason, Row, Verdict};

/// GitHub refuses a run with more. The worst come first, and the last result says how many were left out.
const MAX_RESULTS: usize = 25_000;
const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// Code scanning shows no result that has no file. One with no source line is put on the policy that it broke.
const POLICY: &str = "wavegauge.toml";

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
struct Run<'a> {
    tool: Tool<'a>,
    properties: Properties,
    results: &'a [Alert<'a>],
}

#[derive(Serialize)]
struct Tool<'a> {
    driver: Driver<'a>,
}

#[derive(Serialize)]
struct Driver<'a> {
    name: &'static str,
    version: &'static str,
    rules: Vec<Rule<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rule<'a> {
    id: &'a str,
    short_description: Message,
}

#[derive(Serialize)]
struct Properties {
    verdict: Verdict,
    /// GitHub ignores `suppressions`, and would make an alert of each of these.
    waived: u32,
}

/// SARIF's `result`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Alert<'a> {
    rule_id: String,
    level: &'static str,
    message: Message,
    locations: [Location<'a>; 1],
    partial_fingerprints: Fingerprints,
}

#[derive(Serialize)]
struct Message {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fingerprints {
    /// The only one that GitHub reads.
    primary_location_line_hash: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Location<'a> {
    physical_location: Place,
    #[serde(skip_serializing_if = "Option::is_none")]
    logical_locations: Option<[Function<'a>; 1]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    artifact_location: Artifact,
    region: Region,
}

#[derive(Serialize, Deserialize)]
struct Artifact {
    uri: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    kind: &'static str,
    name: &'a str,
    decorated_name: &'a str,
}

pub fn write(comparison: &Comparison, out: impl io::Write) -> io::Result<()> {
    let mut results = Vec::from_iter(comparison.reasons.iter().map(|each| reason(each, "error")));
    let is_alert = |row: &&Row| row.status == KernelStatus::Regressed && row.waived.is_none();
    results.par_extend(comparison.kernels.par_iter().filter(is_alert).map(regression));
    for (rule, text) in [
        ("looser-policy", words::looser_policy(comparison, str::to_owned)),
        ("excluded-code", words::excluded_code(comparison, str::to_owned)),
    ] {
        results.extend(text.map(|text| Alert::new(rule, "warning", &text, "")));
    }
    results.extend(comparison.warnings.iter().map(|each| reason(each, "warning")));
    if results.len() > MAX_RESULTS {
        let text = format!("{} more results are left out.", results.len() - MAX_RESULTS + 1);
        results.truncate(MAX_RESULTS - 1);
        results.push(Alert::new("more-results", "note", &text, ""));
    }

    let ids = BTreeSet::from_iter(results.iter().map(|each| each.rule_id.as_str()));
    let rule = |id| Rule { id, short_description: Message { text: id.replace('-', " ") } };
    let rules = ids.into_iter().map(rule).collect();
    let run = Run {
        tool: Tool {
            driver: Driver { name: "wavegauge", version: env!("CARGO_PKG_VERSION"), rules },
        },
        properties: Properties { verdict: comparison.verdict, waived: comparison.summary.waived },
        results: &results,
    };
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    Ok(serde_json::to_writer(out, &Log { schema, version: "2.1.0", runs: [run] })?)
}

fn regression(row: &Row) -> Alert<'_> {
    let name = &row.latest().display_name;
    let build = format!("({}, {})", row.module, words::build(row));
    let mut text = format!("{name} {build} {}", words::status(row));
    for line in [words::changes(row)].iter().chain(&words::remarks(row)) {
        text.extend(["; ", line].into_iter().filter(|_| !line.is_empty()));
    }
    let rule = row.causes.first().map_or("regressed", |cause| cause.name());
    let level = if row.fails() { "error" } else { "note" };
    let mut alert = Alert::new(rule, level, &text, &format!("{} {build}", row.name));
    let [location] = &mut alert.locations;
    location.logical_locations =
        Some([Function { kind: "function", name, decorated_name: &row.name }]);
    if let Some(source) = &row.source {
        location.physical_location = Place::new(&source.file, source.line);
    }
    alert
}

fn reason(reason: &Reason, level: &'static str) -> Alert<'static> {
    let subject = reason.module.as_deref().unwrap_or(&reason.message);
    Alert::new(&reason.code.to_string(), level, &reason.message, subject)
}

impl Alert<'_> {
    /// `subject` tells the result from the rule's others, from one commit to the next.
    fn new(rule: &str, level: &'static str, text: &str, subject: &str) -> Self {
        let mut escaped = String::with_capacity(text.len());
        for c in printable(text).chars() {
            // Braces would be placeholders, and brackets links.
            match c {
                '{' | '}' => escaped.push(c),
                '[' | ']' => escaped.push('\\'),
                _ => {}
            }
            escaped.push(c);
        }
        let hash = format!("{:016x}:1", xxh3_64(subject.as_bytes()));
        Self {
            rule_id: rule.to_owned(),
            level,
            message: Message { text: escaped },
            locations: [Location {
                physical_location: Place::new(POLICY, 1),
                logical_locations: None,
            }],
            partial_fingerprints: Fingerprints { primary_location_line_hash: hash },
        }
    }
}

impl Place {
    fn new(file: &str, line: u32) -> Self {
        let path = utf8_percent_encode(file.trim_start_matches("./"), NOT_IN_PATH);
        let uri = if file.starts_with('/') { format!("file://{path}") } else { path.to_string() };
        Self { artifact_location: Artifact { uri }, region: Region { start_line: line.max(1) } }
    }

    /// A compiler knows a file by its path on the build machine, or from the folder that it ran in.
    fn among(&self, files: &[String]) -> Self {
        let path = percent_decode_str(&self.artifact_location.uri).decode_utf8_lossy();
        match closest(&path, files) {
            Some(file) => Self::new(file, self.region.start_line),
            None => Self::new(closest(POLICY, files).unwrap_or(&files[0]), 1),
        }
    }
}

/// The one file whose path ends the most like `path`. An absolute path must have all of it, as a system header does not.
fn closest<'a>(path: &str, files: &'a [String]) -> Option<&'a String> {
    let mut alike = Vec::new();
    for file in files {
        let shared = file.rsplit('/').zip(path.rsplit('/')).take_while(|(a, b)| a == b).count();
        let is_whole = shared == file.split('/').count();
        if is_whole || (shared > 0 && !path.starts_with("file:")) {
            alike.push(((shared, is_whole), file));
        }
    }
    alike.sort_unstable();
    let (most, file) = alike.pop()?;
    alike.pop().is_none_or(|(next, _)| next < most).then_some(file)
}

/// A log of ours, from here or from the service, with each result moved onto one of a repository's `files`.
pub fn onto_files(log: &str, files: &[String]) -> String {
    // Inside a JSON string, these quotes would be escaped.
    const KEY: &str = "\"physicalLocation\":";
    let mut moved: FxHashMap<&str, String> = FxHashMap::default();
    let mut out = String::with_capacity(log.len());
    for part in log.split_inclusive(KEY) {
        let mut places = serde_json::Deserializer::from_str(part).into_iter::<Place>();
        let Some(Ok(place)) = places.next().filter(|_| !files.is_empty()) else {
            out += part;
            continue;
        };
        let (old, rest) = part.split_at(places.byte_offset());
        let spell = || serde_json::json!(place.among(files)).to_string();
        out.extend([moved.entry(old).or_insert_with(spell).as_str(), rest]);
    }
    out
}
