//! The one or two versions of a function that a question is about, read as far as their instructions.

use std::cmp::Reverse;

use analysis::Abi;
use formats::CodeListing;
use model::{Error, FunctionKind, FunctionReport, Limits, Options, Report, Result};
use rustc_hash::FxHashMap;
use target::{Budget, Target};

use super::{Listing, Question, RegisterFile};
use crate::{Analysis, ModuleFiles};

/// A module that has been analysed.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub files: &'a [Vec<u8>],
    pub options: &'a Options,
    pub report: &'a Report,
}

pub struct Versions<'a> {
    pub head: Version<'a>,
    pub base: Option<Version<'a>>,
}

pub struct Version<'a> {
    pub function: &'a FunctionReport,
    module: ModuleFiles<'a>,
    /// The binary's instructions, where they are looked at in place of the MIR.
    code: Option<CodeListing>,
}

impl<'a> Versions<'a> {
    pub fn open(
        head: Subject<'a>,
        base: Option<Subject<'a>>,
        question: &Question,
        limits: &Limits,
    ) -> Result<Self> {
        let function = chosen(head.report, base.map(|base| base.report), question)?;
        let former = |base: Subject<'a>| {
            let name = question.base_kernel.as_ref().unwrap_or(&function.name);
            Version::open(base, named(base.report, name, "the base")?, limits)
        };
        let (mut head, mut base) =
            (Version::open(head, function, limits)?, base.map(former).transpose()?);
        // Both sides are looked at alike, where they can be.
        let sides = || base.iter().chain([&head]);
        let wants_code = sides().all(|side| side.module.binary().is_some())
            && (question.code || sides().any(|side| side.module.mir().is_none()));
        for side in base
            .iter_mut()
            .chain([&mut head])
            .filter(|side| wants_code || side.module.mir().is_none())
        {
            side.code = side.read_code(None, limits)?;
        }
        Ok(Self { head, base })
    }
}

impl<'a> Version<'a> {
    fn open(subject: Subject<'a>, function: &'a FunctionReport, limits: &Limits) -> Result<Self> {
        let files: Vec<&[u8]> = subject.files.iter().map(Vec::as_slice).collect();
        Ok(Self {
            function,
            module: ModuleFiles::read(&files, subject.options, limits)?,
            code: None,
        })
    }

    /// The function's instructions in the module's binary, or those of a `callee` of it.
    pub fn read_code(&self, callee: Option<&str>, limits: &Limits) -> Result<Option<CodeListing>> {
        let Some((file, target)) = self.module.binary() else { return Ok(None) };
        let hash = self.function.fingerprint.as_ref();
        let fingerprint = hash.and_then(|hash| u64::from_str_radix(hash, 16).ok());
        file.listing(target, self.function.symbol(), fingerprint, callee, limits)
    }

    /// What `look` makes of a callee's listing. None if the module does not have it.
    pub fn with_callee<T>(
        &self,
        name: &str,
        target: Target,
        limits: &Limits,
        look: impl FnOnce(&Listing<'_>) -> T,
    ) -> Result<Option<T>> {
        let (file, deadline) = (RegisterFile::Vector, limits.deadline);
        if let Some((source, options)) = self.module.mir().filter(|_| self.code.is_none()) {
            let analysis = Analysis::new(source, options, limits)?;
            // The module was parsed for its report, so this fails only for a function that it lacks.
            let Ok(func) = analysis.parse(name) else { return Ok(None) };
            let ir = &analysis.module.ir;
            return Ok(Listing::of_mir(func, source, ir, target, file, deadline)?
                .as_ref()
                .map(look));
        }
        let Some(code) = self.read_code(Some(name), limits)? else { return Ok(None) };
        Ok(Listing::of_code(&code, target, file, deadline)?.as_ref().map(look))
    }

    pub fn doubt(&self) -> Option<String> {
        self.code.as_ref()?.doubt()
    }

    pub fn listing<'s>(
        &'s self,
        file: RegisterFile,
        limits: &'s Limits,
    ) -> Result<Option<Listing<'s>>> {
        Ok(self.read(file, limits)?.1)
    }

    /// The listing is None if the function has no instructions that we can read.
    pub fn read<'s>(
        &'s self,
        file: RegisterFile,
        limits: &'s Limits,
    ) -> Result<(Budget, Option<Listing<'s>>)> {
        let name = &*self.function.name;
        let of_code = |budget: Budget| {
            self.code
                .as_ref()
                .map(|code| Listing::of_code(code, budget.target, file, limits.deadline))
        };
        let Some((source, options)) = self.module.mir() else {
            let budget = self.module.binary_budget(name, limits)?;
            return Ok((budget, of_code(budget).transpose()?.flatten()));
        };
        let analysis = Analysis::new(source, options, limits)?;
        let (func, ir) = (analysis.parse(name)?, &analysis.module.ir);
        let budget = Abi::new(&func, ir, analysis.target_sources())?.budget;
        let listing = of_code(budget).unwrap_or_else(|| {
            Listing::of_mir(func, source, ir, budget.target, file, limits.deadline)
        });
        Ok((budget, listing?))
    }
}

/// The function that a question is about.
pub fn chosen<'a>(
    report: &'a Report,
    base: Option<&Report>,
    question: &Question,
) -> Result<&'a FunctionReport> {
    match &question.kernel {
        Some(name) => named(report, name, "the module"),
        None => worst_off(report, base),
    }
}

pub fn named<'a>(report: &'a Report, name: &str, place: &str) -> Result<&'a FunctionReport> {
    const SUGGESTED: usize = 8;
    if let Some(function) = report.functions.iter().find(|function| function.name == name) {
        return Ok(function);
    }
    let matches: Vec<_> = report.functions.iter().filter(|f| f.display_name == name).collect();
    let (fault, candidates) = match matches[..] {
        [only] => return Ok(only),
        [] => ("has no function", report.functions.iter().collect()),
        _ => ("has several functions named", matches),
    };
    let mut names: Vec<String> =
        candidates.iter().take(SUGGESTED).map(|each| format!("{:.200}", each.name)).collect();
    if candidates.len() > SUGGESTED {
        names.push(format!("and {} more", candidates.len() - SUGGESTED));
    }
    Err(Error::bad_option(format!("{place} {fault} '{name:.200}'; it has {}", names.join(", "))))
}

/// The kernel that grew most since the base, else that spills most, else that has the fewest waves.
fn worst_off<'a>(report: &'a Report, base: Option<&Report>) -> Result<&'a FunctionReport> {
    let size = |function: &FunctionReport| {
        let pressure = function.pressure.map(|pressure| pressure.vgpr + pressure.agpr);
        i64::from(pressure.or(function.resources.total_vgprs).unwrap_or(0))
    };
    let before: FxHashMap<&str, i64> =
        base.iter().flat_map(|base| &base.functions).map(|f| (f.name.as_str(), size(f))).collect();
    let worst = report.functions.iter().rev().max_by_key(|function| {
        (
            function.kind != FunctionKind::Function,
            before.get(function.name.as_str()).map(|before| size(function) - before),
            function.resources.vgpr_spills,
            Reverse(function.occupancy.as_ref().map(|occupancy| occupancy.waves)),
            size(function),
        )
    });
    worst.ok_or_else(|| Error::bad_input("the module has no functions"))
}
