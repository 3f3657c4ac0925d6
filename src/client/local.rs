//! Builds that are analysed here, with no server.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use analyzer::explain::Subject;
use compare::{Outcome, Row, Side, Slot};
use inventory::{Build, Fate, Module, batches};
use model::{Error, Limits, Options, Result, Unread};
use rayon::prelude::*;

use super::{Failure, Llc, progress};

/// Room for the forecasts of a module with as many functions as one may have.
const FORECAST_BYTES: usize = 512 << 20;

/// As [`Build::find`], for a target that may be a list. IR is then a module for each.
pub fn find_build(
    paths: &[PathBuf],
    variant: Option<&str>,
    options: &Options,
    exclude: &[String],
) -> Result<Build> {
    let find = |target: Option<&str>| {
        let options = Options { target: target.map(str::to_owned), ..options.clone() };
        Build::find(paths, variant, &options, exclude)
    };
    let mut targets = options.target.iter().flat_map(|list| list.split(',')).map(str::trim);
    let mut build = find(targets.next())?;
    let others = Vec::from_iter(targets.filter(|target| !target.is_empty()));
    if others.is_empty() {
        return Ok(build);
    }
    for target in others {
        let Build { modules, fates, .. } = find(Some(target))?;
        build.modules.extend(modules);
        build.fates.records.extend(fates.records);
        for (of, names) in fates.repeats {
            build.fates.repeats.entry(of).or_default().extend(names);
        }
    }
    // A manifest's own target gives the same module each time.
    let mut slots = BTreeSet::new();
    build.modules.retain(|it| {
        slots.insert((it.name.clone(), it.variant.clone(), it.target().map(str::to_owned)))
    });
    // What one target excludes, another may take.
    let records = &mut build.fates.records;
    let is_excluded = |fate: &Fate| matches!(fate, Fate::Excluded { .. });
    let taken = records.iter().filter(|it| !is_excluded(&it.fate));
    let taken = BTreeSet::from_iter(taken.map(|it| (it.path.clone(), it.target.clone())));
    records.retain(|it| {
        !is_excluded(&it.fate) || !taken.contains(&(it.path.clone(), it.target.clone()))
    });
    records.sort();
    records.dedup();
    build.files = build.fates.count(&[]);
    Ok(build)
}

/// Two files, folders or archives, with their modules named so that they pair.
pub fn find_sides(paths: [&Path; 2], options: &Options, exclude: &[String]) -> Result<[Build; 2]> {
    let find = |path: &Path| {
        find_build(&[path.to_owned()], None, options, exclude)?.require_modules(path.display())
    };
    let (base, head) = rayon::join(|| find(paths[0]), || find(paths[1]));
    let mut builds = [base?, head?];
    // An archive's own name is no part of its members', so that it compares with any other, or with a folder.
    for (build, _) in builds.iter_mut().zip(paths).filter(|(_, path)| path.is_file()) {
        let mut archive = String::new();
        for module in build.modules.iter_mut().filter(|module| module.is_named_for_an_archive()) {
            archive = module.name.drain(..module.name.find('/').map_or(0, |at| at + 1)).collect();
        }
        let inside = |name: &String| name.strip_prefix(&archive).unwrap_or(name).to_owned();
        let repeats = build.fates.repeats.iter();
        build.fates.repeats =
            repeats.map(|(of, names)| (inside(of), names.iter().map(inside).collect())).collect();
    }
    // Two files are two versions of one module, whatever they are called.
    let is_one_module =
        |build: &Build| build.modules.iter().all(|m| m.name == build.modules[0].name);
    if paths.iter().any(|path| path.is_file()) && builds.iter().all(is_one_module) {
        let name = builds[1].modules[0].name.clone();
        for module in &mut builds[0].modules {
            module.name.clone_from(&name);
        }
    }
    Ok(builds)
}

/// The unread file that a failure to read a module leaves, or the failure if it should stop the run.
pub fn unread_or_stop(module: &Module, error: Error) -> Result<Unread> {
    let Some(unread) = module.unread(&error) else { return Err(error) };
    if error.tool_output.is_some() {
        eprintln!("warning: {}", Failure::from(error));
    }
    Ok(unread)
}

/// Looks into the head's files for the cure and the source line of a row that regressed.
pub fn annotate(row: &mut Row, seeks_cure: bool, head: &Build, llc: &Llc) {
    let is_rows = |module: &&Module| {
        (&module.name, &module.variant) == (&row.module, &row.variant)
            && module.target().is_none_or(|target| target == row.target)
    };
    let Some((module, entry)) = head.modules.iter().find(is_rows).zip(row.head.as_ref()) else {
        return;
    };
    let Ok(files) = llc.read(module) else { return };
    let subject = Subject { files: &files, options: &module.options, report: entry.report() };
    let base = row.base.as_deref().filter(|_| seeks_cure);
    (row.cure, row.source) = analyzer::annotate(subject, base, entry, &Limits::default());
}

pub fn analyze_builds<const N: usize>(builds: &[Build; N], llc: &Llc) -> Result<[Side; N]> {
    let mut versions: BTreeMap<_, Vec<(usize, &Module)>> = BTreeMap::new();
    for (side, build) in builds.iter().enumerate() {
        for module in &build.modules {
            versions.entry((&module.name, module.target())).or_default().push((side, module));
        }
    }
    let versions = Vec::from_iter(versions.into_values());
    let bar = progress("analysing", versions.len());
    let analyze = |modules: &Vec<(usize, &Module)>| {
        let slots = analyze_versions(modules, llc);
        bar.inc(1);
        slots
    };
    let mut slots = Vec::new();
    for batch in batches(&versions, usize::MAX, |modules| modules[0].1.size()) {
        slots.par_extend(batch.par_iter().with_max_len(1).map(analyze));
    }
    bar.finish_and_clear();

    let mut sides = builds.each_ref().map(|_| Side::whole(None, Vec::new()));
    let mut failures = builds.each_ref().map(|_| Vec::new());
    for (&(side, module), slot) in versions.iter().flatten().zip(slots.into_iter().flatten()) {
        match slot {
            Ok(slot) => sides[side].slots.push(slot),
            Err(error) => failures[side].push(unread_or_stop(module, error)?),
        }
    }
    for ((side, build), failures) in sides.iter_mut().zip(builds).zip(&failures) {
        side.files = build.fates.count(failures);
    }
    Ok(sides)
}

/// Equal files are analysed once and share their report, as stored results do.
fn analyze_versions(modules: &[(usize, &Module)], llc: &Llc) -> Vec<Result<Slot>> {
    let mut known: Vec<(_, Outcome, String)> = Vec::new();
    let forecasts = (modules.len() > 1).then(|| analyzer::Forecasts::new(FORECAST_BYTES));
    let versions = analyzer::Versions::new(forecasts);
    let mut analyze = |module: &Module| {
        let files = llc.read(module)?;
        let files: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let hashes = Vec::from_iter(files.iter().map(|file| xxhash_rust::xxh3::xxh3_128(file)));
        let input = (hashes, module.options.clone());
        let at = known.iter().position(|(earlier, ..)| *earlier == input).unwrap_or(known.len());
        if at == known.len() {
            let report = versions.analyze(&files, &module.options, &Limits::default());
            let report = report.map_err(|error| error.in_file(module.files[0].path()))?;
            let outcome = Outcome::Done(Arc::new(report));
            known.push((
                input,
                outcome,
                analyzer::module_target(&files, &module.options).unwrap_or_default(),
            ));
        }
        let (_, outcome, target) = known[at].clone();
        let slot = Slot::new(module.name.clone(), target, module.variant.clone(), outcome);
        Ok(Slot { options: module.options.clone(), ..slot })
    };
    modules.iter().map(|(_, module)| analyze(module)).collect()
}
