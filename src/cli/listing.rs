//! What `submit --dry-run` prints: a build's modules with their files, and then what became of every other file.

use std::fmt::Write;

use inventory::{Build, Fate};
use model::text::printable;

use super::files::shown;

pub fn text(build: &Build) -> String {
    let mut text = String::new();
    for module in &build.modules {
        let labels = [module.target(), module.variant.as_deref()];
        let labels: String = labels.iter().flatten().map(|label| format!(" [{label}]")).collect();
        let _ = writeln!(text, "{}", printable(&format!("{}{labels}", module.name)));
        for file in &module.files {
            let _ = writeln!(text, "    {}", shown(file.path()));
        }
    }
    let mut sections =
        ["No device code", "Duplicates", "Excluded", "Unread"].map(|it| (it, String::new()));
    for record in &build.fates.records {
        let (section, proof) = match &record.fate {
            Fate::Read { .. } => continue,
            Fate::NoDeviceCode => (0, String::new()),
            Fate::Duplicate { of } => (1, format!(": of {}", of.display())),
            Fate::Excluded { rule, .. } => (2, format!(": by {rule}")),
            Fate::Unread { why, .. } => (3, format!(": {why}")),
        };
        let target = record.target.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
        let line = printable(&format!("{}{target}{proof}", record.path.display()));
        let _ = writeln!(sections[section].1, "    {line}");
    }
    for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        let _ = write!(text, "\n{heading}:\n{lines}");
    }
    text
}
