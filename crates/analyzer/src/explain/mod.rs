//! Where a function's register pressure comes from. Pure functions: no HTTP, no SQL.
//!
//! It describes the MIR as it was posted, whose lines and register names the user can look up, or else the binary's
//! instructions. What the passes made of the MIR comes from the report, so no pass runs here.

mod explanation;
mod levels;
mod listing;
mod matching;
mod slots;
mod spills;
#[cfg(test)]
mod tests;
mod values;
mod versions;

use std::ops::Range;

use serde::Deserialize;

pub use explanation::*;
pub use levels::calculator_curves;
pub use listing::Listing;
pub use values::{Value, live_at};
use versions::Version;
pub use versions::{Subject, Versions, chosen, named};

use model::{FunctionReport, Limits, Options, Result, Stage, pair_loops};
use target::{Target, TargetId};

/// What to explain, as query parameters give it.
#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Question {
    /// A symbol or demangled name. By default, the module's worst-off kernel.
    pub kernel: Option<String>,
    /// The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
    pub base_kernel: Option<String>,
    /// Whose peak to explain. By default vector, unless only SGPRs limit the kernel.
    pub registers: Option<RegisterFile>,
    /// List the values that are live at this line, rather than at the peak. A binary has an instruction a line, from 1.
    pub line: Option<u32>,
    /// Look at the binary's instructions, even where the module has MIR.
    #[serde(default)]
    pub code: bool,
    /// Leave out the pressure at each instruction and block.
    #[serde(default)]
    pub brief: bool,
}

/// A stretch of a long listing.
#[derive(Clone, Copy, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// Leave out this many of the listing's first rows.
    pub offset: Option<usize>,
    /// Give at most this many. By default, all.
    pub limit: Option<usize>,
}

impl Page {
    pub fn of(self, rows: usize) -> Range<usize> {
        let start = self.offset.unwrap_or(0).min(rows);
        start..start + self.limit.unwrap_or(rows).min(rows - start)
    }
}

pub fn explain(
    head: Subject<'_>,
    base: Option<Subject<'_>>,
    question: &Question,
    page: Page,
    limits: &Limits,
) -> Result<Explanation> {
    let versions = Versions::open(head, base, question, limits)?;
    let function = versions.head.function;
    let file = question.registers.unwrap_or_else(|| limiting_file(function));
    let (budget, listing) = versions.head.read(file, limits)?;
    let need = allocated_need(&versions.head, budget.target, limits)?;
    let overflow = levels::overflow(function, budget.target, need);
    let mut explanation = Explanation {
        function: function.clone(),
        functions: head.report.functions.iter().map(FunctionName::of).collect(),
        unread: head.report.unread.clone(),
        overridden_target: overridden_target(head, function),
        file,
        of_code: listing.as_ref().is_some_and(Listing::is_code),
        doubt: versions.head.doubt(),
        // A binary does not say what its compiler was allowed.
        budget: (listing.is_some() && function.stage.is_some()).then_some(match file {
            RegisterFile::Vector => budget.total_vgprs,
            RegisterFile::Scalar => budget.sgprs,
        }),
        thresholds: levels::thresholds(function, budget.target, file),
        peak: None,
        at: None,
        live: Vec::new(),
        source_lines: Vec::new(),
        passes: Vec::new(),
        to_stop_spilling: overflow,
        shed: levels::shed(function, overflow),
        curves: levels::function_curves(budget, function),
        base: None,
        callee: callee_peak(&versions, budget.target, limits)?,
        loops: Vec::new(),
        compiled_loops: Vec::new(),
        spills: Vec::new(),
        blocks: Vec::new(),
        profile: Vec::new(),
        instructions: Vec::new(),
    };
    if let Some(listing) = &listing {
        let at = question.line.map_or(Ok(listing.peak), |line| listing.at_line(line))?;
        explanation.peak = Some(listing.instruction(listing.peak));
        explanation.at = Some(listing.instruction(at));
        explanation.live =
            values::live_at(listing, at).iter().map(|value| value.describe(listing)).collect();
        explanation.source_lines = listing.source_lines(&explanation.live);
        explanation.loops = listing.loop_pressures();
        if !listing.is_code() {
            explanation.passes = peak_moves(function, budget.target, file);
        }
        if !question.brief {
            explanation.spills = spills::slots(listing);
            explanation.blocks = listing.blocks();
            explanation.profile = listing.rows.iter().map(|&row| listing.registers(row)).collect();
            explanation.instructions =
                page.of(listing.rows.len()).map(|index| listing.instruction(index)).collect();
        }
    }
    let former = versions.base.as_ref().map(|base| base.function);
    explanation.compiled_loops = compiled_loops(former, function, &explanation.loops);
    if let Some(base) = &versions.base {
        limits.deadline.check()?;
        let before = base.listing(file, limits)?;
        let both = before
            .as_ref()
            .zip(listing.as_ref())
            .filter(|(before, after)| before.is_code() == after.is_code());
        let [removed, added] =
            both.map(|(before, after)| matching::unmatched([before, after])).unwrap_or_default();
        let (of_code, peak) = before.map_or((false, None), |before| {
            (before.is_code(), Some(before.instruction(before.peak)))
        });
        explanation.base =
            Some(PeakDifference { function: base.function.clone(), of_code, peak, added, removed });
    }
    Ok(explanation)
}

fn overridden_target(subject: Subject<'_>, function: &FunctionReport) -> Option<String> {
    // Only MIR can be taken for another processor than its own.
    subject.options.target.as_ref().and(function.stage)?;
    let files = Vec::from_iter(subject.files.iter().map(Vec::as_slice));
    let own = crate::module_target(&files, &Options::default())?;
    let own = TargetId::new(&own).processor().ok()?.name;
    (own != function.target.cpu).then(|| own.to_owned())
}

fn compiled_loops(
    base: Option<&FunctionReport>,
    head: &FunctionReport,
    listed: &[LoopPressure],
) -> Vec<CompiledLoop> {
    let before = Vec::from_iter(base.iter().flat_map(|base| base.loops.iter().flatten()));
    let after = Vec::from_iter(head.loops.iter().flatten());
    let mut origins = vec![None; after.len()];
    for pair in pair_loops(&Vec::from_iter(listed.iter().map(|each| &each.report)), &after) {
        if let [origin, Some(compiled)] = pair {
            origins[compiled] = origin;
        }
    }
    let describe = |[old, new]: [Option<usize>; 2]| CompiledLoop {
        base: old.map(|at| before[at].clone()),
        head: new.map(|at| after[at].clone()),
        listed: new.and_then(|at| origins[at]),
    };
    pair_loops(&before, &after).into_iter().map(describe).collect()
}

/// The VGPRs that a function which spills would need. Its binary decides, so that MIR beside it changes nothing.
fn allocated_need(version: &Version<'_>, target: Target, limits: &Limits) -> Result<Option<u32>> {
    if version.function.resources.vgpr_spills <= Some(0) {
        return Ok(None);
    }
    let code = version.read_code(None, limits)?;
    let listing = match &code {
        Some(code) => Listing::of_code(code, target, RegisterFile::Vector, limits.deadline)?,
        None if version.function.stage == Some(Stage::PostRa) => {
            version.listing(RegisterFile::Vector, limits)?
        }
        None => None,
    };
    listing.map_or(Ok(None), |listing| slots::need(&listing, limits.deadline))
}

fn callee_peak(
    versions: &Versions<'_>,
    target: Target,
    limits: &Limits,
) -> Result<Option<CalleePeak>> {
    let Some(callee) = &versions.head.function.callee else { return Ok(None) };
    let base_registers = match &versions.base {
        Some(base) => base.with_callee(&callee.name, target, limits, |listing| {
            listing.registers(listing.rows[listing.peak])
        })?,
        None => None,
    };
    versions.head.with_callee(&callee.name, target, limits, |listing| CalleePeak {
        peak: listing.instruction(listing.peak),
        live: live_at(listing, listing.peak).iter().map(|it| it.describe(listing)).collect(),
        base_registers,
    })
}

fn limiting_file(function: &FunctionReport) -> RegisterFile {
    let limits = function.occupancy.iter().flat_map(|occupancy| &occupancy.limited_by);
    let limited_by = |file: &str| limits.clone().any(|limit| limit == file);
    if limited_by("sgpr") && !limited_by("vgpr") && function.resources.vgpr_spills <= Some(0) {
        RegisterFile::Scalar
    } else {
        RegisterFile::Vector
    }
}

fn peak_moves(function: &FunctionReport, target: Target, file: RegisterFile) -> Vec<PeakMove> {
    let mut peak = file.count(target, function.pressure.unwrap_or_default());
    let moves = function.passes.iter().map(|pass| {
        let to = file.count(target, pass.pressure);
        PeakMove { name: pass.name.clone(), from: std::mem::replace(&mut peak, to), to }
    });
    moves.filter(|each| each.from != each.to).collect()
}
