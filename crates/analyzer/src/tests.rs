//! Ties [`REVISION`] to results: stored reports are only analysed again when it rises.

use std::path::Path;

use model::{Limits, Options};
use walkdir::WalkDir;

use super::{REVISION, analyze};

const GOLDEN: &str = "crates/analyzer/src/golden.txt";
/// The revision of the latest release, whose reports users have stored.
const RELEASED: i32 = 1;

/// The revision, then a hash of each example's report.
fn reports(root: &Path) -> String {
    let mut text = format!("revision {REVISION}\n");
    for entry in WalkDir::new(root.join("examples")).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if !path.extension().is_some_and(|extension| extension == "mir" || extension == "hsaco") {
            continue;
        }
        let file = std::fs::read(&path).unwrap();
        let mut report = analyze(&[&file], &Options::default(), &Limits::default()).unwrap();
        report.analyzer.clear();
        let hash = xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&report).unwrap());
        text += &format!("{hash:016x} {}\n", path.strip_prefix(root).unwrap().display());
    }
    text
}

#[test]
fn golden_reports_change_only_with_the_revision() {
    let root = &Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let now = reports(root);
    if std::env::var_os("UPDATE_GOLDEN").is_some() && REVISION > RELEASED {
        std::fs::write(root.join(GOLDEN), &now).unwrap();
    }
    let golden = std::fs::read_to_string(root.join(GOLDEN)).unwrap();
    assert!(
        golden.lines().eq(now.lines()),
        "reports changed: raise analyzer::REVISION above {RELEASED}, then run \
         `UPDATE_GOLDEN=1 cargo test --lib golden`. They are now:\n{now}"
    );
}
