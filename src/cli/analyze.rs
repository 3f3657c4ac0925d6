//! `wavegauge analyze`: a report on each file, or on the modules of a build, with no server.

use std::path::{Path, PathBuf};

use inventory::Build;
use model::Files;
use model::text::printable;
use model::{Excluded, Limits, Profile, Report};
use rayon::prelude::*;
use serde::Serialize;

use super::flags::{AnalysisFlags, Format};
use super::policy::Search;
use super::{Failure, Outcome, Status, files};
use crate::client::{self, Llc};
use crate::text;
use crate::text::survey::{self, Selection, Survey};

/// Enough to keep the cores busy, and few enough that reports appear as the work goes on.
const FILES_AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub struct Arguments {
    /// Each file is a module of its own, and folders and archives are searched. - is standard input.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Another file of the same module: its assembly, code object or Triton launch file.
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// JSON is one line for each module and target.
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    search: Search,
    #[command(flatten, next_help_heading = "Rows")]
    selection: Selection,
    #[command(flatten, next_help_heading = "Analysis")]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

/// A report, with where it is from.
#[derive(Serialize)]
struct ModuleReport {
    module: String,
    module_target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(flatten)]
    report: Report,
}

impl Arguments {
    fn searches(&self, path: &Path) -> bool {
        self.attach.is_empty() && files::is_searched(path)
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let is_several = arguments.files.len() > 1;
    if is_several && !arguments.attach.is_empty() {
        return Err(Failure::bad_input("--attach adds to one module: give one FILE with it"));
    }
    let profile = arguments.search.profile()?;
    if !arguments.selection.is_plain()
        || profile.is_some()
        || arguments.files.iter().any(|path| arguments.searches(path))
    {
        return survey(&arguments, profile);
    }
    let reports = arguments.files.chunks(FILES_AT_ONCE).flat_map(|paths| match paths {
        [path] => vec![analyze(path, &arguments)],
        _ => paths.par_iter().map(|path| analyze(path, &arguments)).collect(),
    });
    for (index, (path, report)) in arguments.files.iter().zip(reports).enumerate() {
        let report = report?;
        files::print(&match arguments.format {
            Format::Json => files::json_line(&report)?,
            Format::Text if is_several => {
                format!(
                    "{}{}:\n{}",
                    if index > 0 { "\n" } else { "" },
                    files::shown(path),
                    text::table::table(&report)
                )
            }
            Format::Text => text::table::table(&report),
        })?;
    }
    Ok(Status::Success)
}

fn analyze(path: &Path, arguments: &Arguments) -> Result<Report, Failure> {
    let options = arguments.analysis.options();
    let contents = files::read_module(path, &arguments.attach, &options, &arguments.llc)?;
    let contents = Vec::from_iter(contents.iter().map(Vec::as_slice));
    analyzer::analyze(&contents, &options, &Limits::default())
        .map_err(|it| files::in_file(path, it))
}

/// Takes all the modules together, so that their kernels can be summed up, sorted and grouped.
fn survey(arguments: &Arguments, profile: Option<Profile>) -> Outcome {
    let exclude = arguments.search.exclusions(&arguments.search.policy()?.0);
    let mut modules = Vec::new();
    let mut tally = Files::default();
    for path in &arguments.files {
        if !arguments.searches(path) {
            let module = path.display().to_string();
            let report = analyze(path, arguments)?;
            let module_target =
                report.functions.first().map(|it| it.target.cpu.clone()).unwrap_or_default();
            modules.push(ModuleReport { module, module_target, variant: None, report });
            tally.read += 1;
            continue;
        }
        let build =
            Build::find(std::slice::from_ref(path), None, &arguments.analysis.options(), &exclude)?;
        let [side] =
            client::analyze_builds(&[build.require_modules(path.display())?], &arguments.llc)?;
        tally.add(side.files);
        for slot in side.slots {
            let module = slot.module.clone();
            let module_target = slot.target.clone();
            let variant = slot.variant.clone();
            if let Some(report) = slot.into_report() {
                modules.push(ModuleReport { module, module_target, variant, report });
            }
        }
    }
    if let Some(profile) = &profile {
        let mut reports = Vec::from_iter(modules.iter_mut().map(|each| &mut each.report));
        if !survey::follow_profile(profile, &mut reports) {
            eprintln!("warning: the profile has none of these kernels, so it was not used");
        }
    }
    let reports = modules
        .iter()
        .map(|each| (each.module.as_str(), each.module_target.as_str(), &each.report));
    let survey = Survey::new(reports, &arguments.selection);
    match arguments.format {
        Format::Text => files::print(&survey.text(&tally))?,
        Format::Json if arguments.selection.group => {
            files::print(&files::json_line(&survey.groups())?)?
        }
        Format::Json => {
            for (module, kept) in modules.iter().zip(survey.chosen()) {
                let functions = kept.into_iter().cloned().collect();
                let report = Report { functions, ..module.report.without_functions() };
                files::print(&files::json_line(&ModuleReport {
                    module: module.module.clone(),
                    module_target: module.module_target.clone(),
                    variant: module.variant.clone(),
                    report,
                })?)?;
            }
        }
    }
    for Excluded { path, rule, .. } in &tally.excluded {
        eprintln!("note: {}", printable(&format!("device code in {path} was excluded by {rule}")));
    }
    files::warn_of_unread(&tally.unread);
    Ok(if tally.unread.is_empty() { Status::Success } else { Status::Inconclusive })
}
