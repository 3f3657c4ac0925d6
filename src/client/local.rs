//! Builds that are analysed here, with no server.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use analyzer::explain::Subject;
use compare::{Outcome, Row, Side, Slot};
use inventory::{Build, Module, batches};
use model::{Limits, Options, Result};
use rayon::prelude::*;

use super::{Llc, progress};

/// Two files, folders or archives, with their modules named so that they pair.
pub fn find_sides(paths: [&Path; 2], options: &Options, exclude: &[String]) -> Result<[Build; 2]> {
    let find = |path: &Path| {
        Build::find(&[path.to_owned()], None, options, exclude)?.require_modules(path.display())
    };
    let (base, head) = rayon::join(|| find(paths[0]), || find(paths[1]));
    let mut builds = [base?, head?];
    // An archive's own name is no part of its members', so that it compares with any other, or with a folder.
    for (build, path) in builds.iter_mut().zip(paths) {
        let members = build
            .modules
            .iter_mut()
            .filter(|module| path.is_file() && module.files[0].path != path);
        members.for_each(|module| {
            _ = module.name.drain(..module.name.find('/').map_or(0, |slash| slash + 1))
        });
    }
    // Two files are two versions of one module, whatever they are called.
    let is_one_module =
        |build: &Build| build.modules.iter().all(|m| m.name == build.modules[0].name);
    if paths.iter().any(|path| path.is_file()) && builds.iter().all(is_one_module) {
        let name = builds[1].modules[0].name.clone();
        builds[0].modules.iter_mut().for_each(|module| module.name.clone_from(&name));
    }
    Ok(builds)
}

/// Looks into the head's files for the cure and the source line of a row that regressed.
pub fn annotate(row: &mut Row, head: &Build, llc: &Llc) {
    let is_rows = |module: &&Module| {
        (&module.name, &module.variant) == (&row.module, &row.variant)
            && module.target().is_none_or(|target| target == row.target)
    };
    let Some((module, entry)) = head.modules.iter().find(is_rows).zip(row.head.as_ref()) else {
        return;
    };
    let Ok(files) = llc.read(module) else { return };
    let subject = Subject { files: &files, options: &module.options, report: entry.report() };
    (row.cure, row.source) =
        analyzer::annotate(subject, row.base.as_deref(), entry, &Limits::default());
}

pub fn analyze_builds<const N: usize>(builds: &[Build; N], llc: &Llc) -> Result<[Side; N]> {
    let mut versions: BTreeMap<_, Vec<(usize, &Module)>> = BTreeMap::new();
    for (side, build) in builds.iter().enumerate() {
        for module in &build.modules {
            versions.entry((&module.name, module.target())).or_default().push((side, module));
        }
    }
    let (versions, mut sides) = (
        Vec::from_iter(versions.into_values()),
        builds.each_ref().map(|_| Side::whole(None, Vec::new())),
    );
    let bar = progress("analysing", versions.len());
    let analyze = |modules: &Vec<(usize, &Module)>| (analyze_versions(modules, llc), bar.inc(1)).0;
    let mut slots = Vec::new();
    for batch in batches(&versions, usize::MAX, |modules| modules[0].1.size()) {
        slots.par_extend(batch.par_iter().with_max_len(1).map(analyze));
    }
    bar.finish_and_clear();
    sides.iter_mut().zip(builds).for_each(|(side, build)| side.files = build.files.clone());
    for (&(side, module), slot) in versions.iter().flatten().zip(slots.into_iter().flatten()) {
        match slot {
            Ok(slot) => sides[side].slots.push(slot),
            Err(failure) => sides[side].files.add_unread(module.excuse(failure)?),
        }
    }
    Ok(sides)
}

/// Equal files are analysed once and share their report, as stored results do.
fn analyze_versions(modules: &[(usize, &Module)], llc: &Llc) -> Vec<Result<Slot>> {
    let mut known: Vec<(_, Outcome, String)> = Vec::new();
    let versions = analyzer::Versions::default();
    let mut analyze = |module: &Module| {
        let files = llc.read(module)?;
        let files: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let hashes = Vec::from_iter(files.iter().map(|file| xxhash_rust::xxh3::xxh3_128(file)));
        let input = (hashes, module.options.clone());
        let at = known.iter().position(|(earlier, ..)| *earlier == input).unwrap_or(known.len());
        if at == known.len() {
            let report = versions.analyze(&files, &module.options, &Limits::default());
            let outcome = Outcome::Done(Arc::new(report.map_err(|error| module.fault(error))?));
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
