//! Builds a corpus with each side's compiler.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use compare::{Notes, Outcome, Reason, ReasonCode, Side, Slot};
use inventory::{Build, Module};
use model::text::printable;
use model::{Error, Limits, Options, Result};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BASE, HEAD, Sides, command_line};
use crate::client::llc::{self, Llc};
use crate::client::{find_build, progress};

/// The LLVM IR in a folder. Compiled code is excluded: it is the same for both sides, and it would stand for its IR.
pub fn find(path: &Path, options: &Options, mut exclude: Vec<String>) -> Result<Build> {
    loop {
        let build = find_build(&[path.to_owned()], None, options, &exclude)?;
        let mut compiled = FxHashSet::default();
        for module in &build.modules {
            for (file, bytes) in module.files.iter().zip(module.read()?) {
                if !llc::is_ir(&bytes) && formats::kind(&bytes) != formats::FileKind::LaunchFile {
                    compiled.insert(file.path());
                }
            }
        }
        let records = build.fates.records.iter().filter(|it| compiled.contains(&*it.path));
        let names = Vec::from_iter(records.map(|record| record.relative.clone()));
        if names.is_empty() && !build.modules.is_empty() {
            return Ok(build);
        }
        // Exclusion does not reach a file that was named, and leaves nothing if there is no IR.
        let known = FxHashSet::from_iter(&exclude);
        if names.iter().all(|name| known.contains(name)) {
            let fault =
                "two compilers need LLVM IR to build, and this is not a folder or file of that";
            return Err(Error::bad_input(fault).in_file(path));
        }
        exclude.extend(names);
    }
}

/// `names` stand for the compilers' own.
pub fn compile(
    builds: [&Build; 2],
    sides: &Sides,
    names: [Option<String>; 2],
    notes: &mut Notes,
) -> Result<[Side; 2]> {
    let [base, head] = sides.both();
    let llcs = [base.for_comparison()?, head.for_comparison()?];
    let tools = [llcs[BASE].tool()?, llcs[HEAD].tool()?];
    let mut versions = [llc::version(&tools[BASE])?, llc::version(&tools[HEAD])?];
    if versions[BASE] == versions[HEAD] {
        versions = [None, None];
    }
    let is_same_compiler = llcs[BASE].is_same_compiler(&llcs[HEAD]);
    if is_same_compiler {
        let message = "both sides have the same llc, libraries and flags";
        let advice =
            "Check that the head was rebuilt, and that the base does not load its libLLVM.";
        notes.warnings.push(Reason::advising(ReasonCode::SameCommit, message, advice));
    }

    let mut jobs = Vec::new();
    for (side, build) in builds.iter().enumerate() {
        jobs.extend(build.modules.iter().map(|module| (side, module)));
    }
    // The largest first, so that no core is left to finish one alone.
    jobs.sort_by_key(|(_, module)| Reverse(module.size()));
    let bar = progress("compiling", jobs.len());
    let done = jobs.into_iter().par_bridge().map(|(side, module)| {
        let slot = compile_module(module, &llcs[side]);
        if let Outcome::Uncompiled(why) = &slot.outcome {
            let warning = printable(&format!("{} was not compiled: {why}", module.name));
            bar.suspend(|| eprintln!("warning: {warning}"));
        }
        bar.inc(1);
        (side, module, slot)
    });
    let mut done: Vec<_> = done.collect();
    bar.finish_and_clear();
    done.sort_by_key(|&(_, module, _)| identity(module));

    // What failed takes its place beside the other side's result.
    let compiled = done.iter().filter(|(.., slot)| slot.report().is_some());
    let targets = FxHashMap::from_iter(
        compiled.map(|&(_, module, ref slot)| (identity(module), slot.target.clone())),
    );
    let mut results =
        builds.map(|build| Side { files: build.files.clone(), ..Side::whole(None, Vec::new()) });
    for (side, module, mut slot) in done {
        if slot.report().is_none()
            && let Some(target) = targets.get(&identity(module))
        {
            slot.target.clone_from(target);
        }
        results[side].slots.push(slot);
    }
    for (side, result) in results.iter_mut().enumerate() {
        let tool = &tools[side];
        let command = command_line(&tool.program.to_string_lossy(), tool);
        let name = names[side].as_ref().or(versions[side].as_ref()).unwrap_or(&command);
        for slot in &mut result.slots {
            slot.compiler = Some(name.clone());
        }
        result.commit = Some(command);
    }
    Ok(results)
}

fn identity(module: &Module) -> (&str, Option<&str>, Option<&str>) {
    (&module.name, module.target(), module.variant.as_deref())
}

fn compile_module(module: &Module, llc: &Llc) -> Slot {
    let options = &module.options;
    let mut target = module.target().unwrap_or_default().to_owned();
    let outcome = match llc.read(module) {
        Ok(files) => {
            let files = Vec::from_iter(files.iter().map(Vec::as_slice));
            target = analyzer::module_target(&files, options).unwrap_or(target);
            match analyzer::analyze(&files, options, &Limits::default()) {
                Ok(report) => Outcome::Done(Arc::new(report)),
                Err(error) => Outcome::Failed(error.to_string()),
            }
        }
        Err(error) => {
            let path = format!("{}: ", printable(&module.files[0].path().display().to_string()));
            Outcome::Uncompiled(llc::in_one_line(&error).replacen(&path, "", 1))
        }
    };
    let slot = Slot::new(module.name.clone(), target, module.variant.clone(), outcome);
    Slot { options: options.clone(), ..slot }
}
