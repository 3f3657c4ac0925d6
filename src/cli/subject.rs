//! The module that `explain`, `diff` or `advise` looks into, and its earlier version.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use analyzer::explain::{self, Question, Subject};
use inventory::Build;
use model::{Limits, Options, Report};
use rustc_hash::FxHashMap;

use super::{Failure, files};
use crate::client::Llc;

/// A path, with the files that are attached to it.
pub type Source<'a> = (&'a Path, &'a [PathBuf]);

pub struct Module {
    files: Vec<Vec<u8>>,
    options: Options,
    report: Arc<Report>,
}

pub struct Modules {
    pub head: Module,
    pub base: Option<Module>,
    /// The name in the base of each kernel that has another in the head.
    pub former_names: FxHashMap<String, String>,
}

impl Modules {
    /// The question is made to name the kernel in the base.
    pub fn read(
        head: Source<'_>,
        base: Option<Source<'_>>,
        question: &mut Question,
        options: &Options,
        llc: &Llc,
    ) -> Result<Self, Failure> {
        let former = question.base_kernel.as_deref().or(question.kernel.as_deref());
        let (read_head, read_base) = rayon::join(
            || Module::read(head, question.kernel.as_deref(), options, llc),
            || base.map(|base| Module::read(base, former, options, llc)).transpose(),
        );
        let mut modules =
            Self { head: read_head?, base: read_base?, former_names: FxHashMap::default() };
        if let Some(base) = modules.base.as_ref().filter(|_| question.base_kernel.is_none()) {
            let chosen = explain::chosen(&modules.head.report, Some(&base.report), question);
            let name = &chosen.map_err(|error| files::in_file(head.0, error))?.name;
            modules.former_names = compare::former_names(&base.report, &modules.head.report);
            question.base_kernel = modules.former_names.get(name).cloned();
        }
        Ok(modules)
    }
}

impl Module {
    pub fn read(
        (path, attached): Source<'_>,
        kernel: Option<&str>,
        options: &Options,
        llc: &Llc,
    ) -> Result<Self, Failure> {
        let (files, options) = match attached.is_empty() && files::is_searched(path) {
            true => {
                let module = find(path, kernel, options, llc)?;
                (llc.read(&module)?, module.options)
            }
            false => (files::read_module(path, attached, options, llc)?, options.clone()),
        };
        let slices: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let report = analyzer::analyze(&slices, &options, &Limits::default());
        Ok(Self {
            report: Arc::new(report.map_err(|error| files::in_file(path, error))?),
            files,
            options,
        })
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { files: &self.files, options: &self.options, report: &self.report }
    }
}

/// The one module of a build that has the kernel.
fn find(
    path: &Path,
    kernel: Option<&str>,
    options: &Options,
    llc: &Llc,
) -> Result<inventory::Module, Failure> {
    let mut modules = Build::find(&[path.to_owned()], None, options, &[])?
        .require_modules(path.display())?
        .modules;
    let is_one =
        |modules: &[inventory::Module]| modules.iter().all(|module| module.name == modules[0].name);
    if let Some(kernel) = kernel.filter(|_| !is_one(&modules)) {
        let has_it = |module: &inventory::Module| {
            let files = llc.read(module).ok()?;
            let report = analyzer::analyze(
                &Vec::from_iter(files.iter().map(Vec::as_slice)),
                &module.options,
                &Limits::default(),
            )
            .ok()?;
            Some(
                report
                    .functions
                    .iter()
                    .any(|each| each.name == kernel || each.display_name == kernel),
            )
        };
        modules.retain(|module| has_it(module) == Some(true));
    }
    let list = |names: Vec<&str>| compare::words::some_of(&names).replace("more kernel", "other");
    let fault = match &modules[..] {
        [_] => return Ok(modules.remove(0)),
        [] => format!("no module has a function '{}'", kernel.unwrap_or_default()),
        _ if is_one(&modules) => {
            let targets = Vec::from_iter(modules.iter().filter_map(inventory::Module::target));
            format!("it has code for {}: choose one with --target", targets.join(", "))
        }
        _ => format!(
            "it has the modules {}: give one's file, or a --kernel and --target that only one has",
            list(modules.iter().map(|module| &*module.name).collect())
        ),
    };
    Err(files::in_file(path, fault))
}
