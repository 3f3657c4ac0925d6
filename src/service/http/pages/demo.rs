//! `serve --demo`: a history made of the kernels in `examples/`, which the workers then analyse like any other.

use std::collections::BTreeMap;

use chrono::{DurationRound, TimeDelta, Utc};
use model::{Options, Profile, ProfiledLaunch};

use crate::service::store::{CommitFacts, Contents, Label, Result, Store, Upload, blocking};

const PROJECT: &str = "examples";

/// A module's name and its files. With none, the module is removed.
type Module = (&'static str, &'static [&'static [u8]]);

macro_rules! module {
    ($name:literal: $($path:literal),+) => {
        ($name, &[$(include_bytes!(concat!("../../../../examples/", $path))),+])
    };
}

const SGEMM: Module = module!("sgemm": "before/sgemm.mir");
const HISTOGRAM: Module = module!("histogram": "before/histogram.mir");

/// Each commit's id and branch, and the modules that it changes. Each is the child of the one before.
/// `fir` comes with its code object, so its figures are measured; the others' are predicted.
static HISTORY: [(&str, &str, &[Module]); 14] = [
    (
        "first-kernels",
        "main",
        &[
            SGEMM,
            HISTOGRAM,
            module!("fir": "before/fir.mir", "binaries/before/fir.hsaco"),
            module!("nbody": "before/nbody.mir"),
            module!("blur": "before/blur.mir"),
        ],
    ),
    ("update-readme", "main", &[]),
    ("nbody-8-bodies", "main", &[module!("nbody": "after/nbody.mir")]),
    ("sgemm-6x8-tile", "main", &[module!("sgemm": "later/sgemm.mir")]),
    ("histogram-8-copies", "main", &[module!("histogram": "after/histogram.mir")]),
    ("wider-blur", "main", &[module!("blur": "later/blur.mir")]),
    ("revert-sgemm-tile", "main", &[SGEMM]),
    ("histogram-4-copies", "main", &[module!("histogram": "later/histogram.mir")]),
    ("fir-40-taps", "main", &[module!("fir": "after/fir.mir", "binaries/after/fir.hsaco")]),
    ("nbody-4-bodies", "main", &[module!("nbody": "later/nbody.mir")]),
    ("update-ci", "main", &[]),
    ("sgemm-8x8-tile", "main", &[module!("sgemm": "after/sgemm.mir")]),
    ("histogram-2-copies", "less-lds", &[HISTOGRAM]),
    ("remove-blur", "cleanup", &[("blur", &[])]),
];

/// Made up, like the history.
const GPU_TIME: [(&str, u64); 5] =
    [("sgemm", 58), ("fir", 21), ("nbody", 12), ("histogram", 6), ("blur", 3)];

/// Does nothing to a database that has a project.
pub async fn fill(store: &Store) -> Result<()> {
    if !store.projects(true, None, None, 1).await?.items.is_empty() {
        tracing::warn!("the database is not empty, so --demo adds nothing");
        return Ok(());
    }
    let now = Utc::now();
    let last = now.duration_trunc(TimeDelta::hours(1)).unwrap_or(now);
    let mut modules = BTreeMap::new();
    let mut parent = None;
    for (&(commit, branch, changes), days_ago) in HISTORY.iter().zip((0..HISTORY.len()).rev()) {
        modules.extend(changes.iter().copied());
        modules.retain(|_, files: &mut &[&[u8]]| !files.is_empty());
        let facts = CommitFacts {
            branch: Some(branch.to_owned()),
            committed_at: Some(last - TimeDelta::days(days_ago as i64)),
            parents: parent.replace(vec![commit.to_owned()]),
            ..CommitFacts::default()
        };
        let mut posted = Vec::new();
        for (&name, &files) in &modules {
            let files = files.iter().map(|file| file.to_vec()).collect();
            let contents = blocking(|| Contents::new(files, Options::default())).await;
            posted.push((Label { name: name.to_owned(), ..Label::default() }, contents));
        }
        let upload = Upload { project: PROJECT.into(), commit: commit.into(), facts, run: None };
        store.upload(&upload, store.upload_order().await?, posted, u32::MAX).await?;
    }
    let launch = |(kernel, nanoseconds): (&str, u64)| ProfiledLaunch {
        kernel: kernel.to_owned(),
        nanoseconds,
        ..ProfiledLaunch::default()
    };
    store.put_profile(PROJECT, None, &Profile { launches: GPU_TIME.map(launch).into() }).await?;
    tracing::info!("posted the example kernels' history to the project '{PROJECT}'");
    Ok(())
}
