//! Bytes and options in, report out: the one entry point that the command line and the workers share.

pub mod advise;
mod annotate;
mod causes;
pub mod diff;
pub mod explain;
mod forecast;
mod merge;
mod module;
mod order;
mod range;
mod reuse;
#[cfg(test)]
mod tests;
mod threads;

pub use annotate::annotate;
pub use merge::{ModuleFiles, choose as choose_target};
pub use module::Analysis;
pub use reuse::Forecasts;

use std::time::Duration;

use formats::{Surveys, mir};
use model::text::decode;
use model::{Deadline, Error, Limits, Options, Report, Result, Stage};

/// Rises whenever the same input would give another report. Stored results are keyed by it.
pub const REVISION: i32 = 9;

/// Analyses the files of one module. Functions run in parallel if the caller is on a rayon pool, or the file is large.
pub fn analyze(files: &[&[u8]], options: &Options, limits: &Limits) -> Result<Report> {
    ModuleFiles::read(files, options, limits)?.analyze(limits)
}

/// Analyses versions of one module in turn. A compiled kernel that they share is decoded once.
pub struct Versions {
    surveys: Surveys,
    forecasts: Option<Forecasts>,
}

impl Versions {
    /// With `forecasts`, a function of MIR that was seen before is not compiled again.
    pub fn new(forecasts: Option<Forecasts>) -> Self {
        Self { surveys: Surveys::new(analysis::shape), forecasts }
    }

    pub fn analyze(&self, files: &[&[u8]], options: &Options, limits: &Limits) -> Result<Report> {
        ModuleFiles::read(files, options, limits)?.analyze_beside(self, limits)
    }
}

/// The MIR after the passes.
pub fn optimize(file: &[u8], options: &Options, limits: &Limits) -> Result<String> {
    let source = decode(file);
    let analysis = Analysis::new(&source, options, limits)?;
    let functions = analysis.optimize()?;
    mir::print_module(analysis.module.preamble, &analysis.module.ir, &functions)
}

/// Gives `print` the text of each function of a module's binary, or of `kernel` and its callees. Returns how many there were.
pub fn disassemble(
    files: &[&[u8]],
    options: &Options,
    kernel: Option<&str>,
    limits: &Limits,
    print: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<usize> {
    let module = ModuleFiles::read(files, options, limits)?;
    let (file, target) =
        module.binary().ok_or_else(|| Error::bad_input("it has no machine code"))?;
    file.disassemble(target, kernel, limits, print)
}

/// The processor or target id that a module is for, found without analysing it. It names the module's slot.
pub fn module_target(files: &[&[u8]], options: &Options) -> Option<String> {
    let limits = Limits { deadline: Deadline::after(Duration::from_secs(10)), ..Limits::default() };
    let of = |files: &[&[u8]]| ModuleFiles::read(files, options, &limits).ok()?.target_id();
    // A module that will fail still gets the slot that its corrected upload will replace.
    of(files).or_else(|| files.iter().find_map(|&file| of(&[file])))
}

/// A pass as `GET /v1/passes` lists it.
#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct PassDescription {
    pub name: &'static str,
    pub summary: &'static str,
    /// The stages that it runs on.
    pub stages: Vec<Stage>,
    /// Whether a default pipeline has it.
    pub default: bool,
}

pub fn passes() -> Vec<PassDescription> {
    let describe = |pass: &&backend::Pass| PassDescription {
        name: pass.name,
        summary: pass.summary,
        stages: pass.stages.to_vec(),
        default: backend::is_default(pass),
    };
    backend::PASSES.iter().map(describe).collect()
}
