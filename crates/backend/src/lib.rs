//! The passes, the default pipelines, and the manager that runs them.

mod lower;
mod post_ra;
mod regalloc;
mod schedule;
mod ssa;
mod support;
#[cfg(test)]
pub mod testing;

use analysis::{Abi, Cfg, DomTree, Liveness, PressureCurve};
use ir::{Function, IrModule};
use model::{Deadline, Error, Finding, FindingCode, Pressure, Result, Stage};
use target::Target;

/// What a pass may know besides its function.
pub struct Context<'a> {
    pub ir: &'a IrModule<'a>,
    pub abi: &'a Abi,
    pub target: Target,
    pub deadline: Deadline,
    /// Check each pass's work. Tests always do, and so does any build when `WAVEGAUGE_VERIFY` is set.
    pub verify: bool,
    pub findings: Vec<Finding>,
    /// The function's liveness, if it is known. Only `machine-scheduler` is given it, and keeps it true or drops it.
    pub liveness: Option<Liveness>,
}

pub struct Pass {
    /// LLVM's name, where LLVM has the pass.
    pub name: &'static str,
    pub summary: &'static str,
    /// The stages on which it is sound.
    pub stages: &'static [Stage],
    /// Returns how many changes it made: 0 only if the function is as it was.
    pub run: fn(&mut Function<'_>, &mut Context<'_>) -> Result<u32>,
}

impl PartialEq for Pass {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// In the order of a compiler's pipeline.
pub static PASSES: &[&Pass] = &[
    // Before instruction selection ends.
    &ssa::select_handoff::PASS,
    // In SSA.
    &ssa::merge_m0::PASS,
    &ssa::optimize_phis::PASS,
    &ssa::dead_mi::PASS,
    &ssa::early_ifcvt::PASS,
    &ssa::machine_licm::PASS,
    &ssa::machine_cse::PASS,
    &ssa::machine_sink::PASS,
    &ssa::fold_operands::PASS,
    &ssa::vgpr_live_range::PASS,
    // Out of SSA.
    &lower::phi_elimination::PASS,
    &lower::two_address::PASS,
    &lower::coalescer::PASS,
    // Scheduling.
    &schedule::MACHINE_SCHEDULER,
    &schedule::MIN_PRESSURE_SCHEDULER,
    // Allocation, and after it.
    &regalloc::PASS,
    &post_ra::post_ra_pseudos::PASS,
    &post_ra::branch_folder::PASS,
];

static GENERIC_PIPELINE: [&Pass; 1] = [&ssa::select_handoff::PASS];
/// As in LLVM, hoisting and CSE run again on the moves that folding makes.
static SSA_PIPELINE: [&Pass; 12] = [
    &ssa::merge_m0::PASS,
    &ssa::optimize_phis::PASS,
    &ssa::dead_mi::PASS,
    &ssa::machine_licm::PASS,
    &ssa::machine_cse::PASS,
    &ssa::machine_sink::PASS,
    &ssa::fold_operands::PASS,
    &ssa::dead_mi::PASS,
    &ssa::machine_licm::PASS,
    &ssa::machine_cse::PASS,
    &ssa::dead_mi::PASS,
    &ssa::vgpr_live_range::PASS,
];
static OUT_OF_SSA: [&Pass; 3] =
    [&lower::phi_elimination::PASS, &lower::two_address::PASS, &lower::coalescer::PASS];
static BACK_END: [&Pass; 3] =
    [&schedule::MACHINE_SCHEDULER, &regalloc::PASS, &post_ra::post_ra_pseudos::PASS];

pub fn is_default(pass: &Pass) -> bool {
    [&GENERIC_PIPELINE[..], &SSA_PIPELINE, &OUT_OF_SSA, &BACK_END]
        .iter()
        .any(|passes| passes.contains(&pass))
}

fn named(name: &str) -> Option<&'static Pass> {
    PASSES.iter().copied().find(|pass| pass.name == name)
}

/// One run of a pass.
pub struct PassRun {
    pub name: &'static str,
    pub changes: u32,
    pub pressure: Pressure,
}

pub enum Pipeline {
    Default,
    /// The default, with `min-pressure-scheduler` in place of `machine-scheduler`.
    MinPressure,
    List(Vec<&'static Pass>),
}

impl Pipeline {
    const MOST_PASSES: usize = 64;

    /// Reads `default`, `none` or names with commas between.
    pub fn parse(text: &str) -> Result<Self> {
        let find = |name: &str| {
            named(name.trim()).ok_or_else(|| {
                let known: Vec<&str> = PASSES.iter().map(|pass| pass.name).collect();
                Error::bad_option(format!(
                    "there is no pass '{name:.80}': use default, none, or any of {}",
                    known.join(", ")
                ))
            })
        };
        match text.trim() {
            "default" => Ok(Self::Default),
            "none" => Ok(Self::List(Vec::new())),
            list if list.split(',').count() > Self::MOST_PASSES => Err(Error::bad_option(format!(
                "a list may have {} passes at most",
                Self::MOST_PASSES
            ))),
            list => list.split(',').map(find).collect::<Result<_>>().map(Self::List),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::List(passes) if passes.is_empty())
    }

    pub fn allocates(&self) -> bool {
        !matches!(self, Self::List(passes) if !passes.contains(&&regalloc::PASS))
    }

    fn passes(&self, func: &Function<'_>, stage: Stage) -> Vec<&'static Pass> {
        let passes = match (self, stage) {
            (Self::List(passes), _) => return passes.clone(),
            (_, Stage::Generic) => GENERIC_PIPELINE.to_vec(),
            (_, Stage::Ssa) => [&SSA_PIPELINE[..], &OUT_OF_SSA, &BACK_END].concat(),
            (_, Stage::PreRa) if func.has_ssa_forms() => [OUT_OF_SSA, BACK_END].concat(),
            (_, Stage::PreRa) => BACK_END.to_vec(),
            (_, Stage::PostRa) => Vec::new(),
        };
        let scheduler = |pass: &'static Pass| match self {
            Self::MinPressure if *pass == schedule::MACHINE_SCHEDULER => {
                &schedule::MIN_PRESSURE_SCHEDULER
            }
            _ => pass,
        };
        passes.into_iter().map(scheduler).collect()
    }

    /// `stage` and `pressure` are the function's as it comes in.
    pub fn run(
        &self,
        func: &mut Function<'_>,
        context: &mut Context<'_>,
        mut stage: Stage,
        mut pressure: Pressure,
    ) -> Result<Vec<PassRun>> {
        // A pass is not to blame for input that was already broken.
        let verifies = context.verify && verify(func).is_ok();
        let mut runs = Vec::new();
        for pass in self.passes(func, stage) {
            if !pass.stages.contains(&stage) {
                if matches!(self, Self::List(_)) {
                    let message = format!(
                        "{} was skipped: it does not run on {} MIR",
                        pass.name,
                        stage.name()
                    );
                    context.findings.push(Finding::new(FindingCode::PassSkipped, message));
                }
                continue;
            }
            context.deadline.check()?;
            context.liveness.take_if(|_| *pass != schedule::MACHINE_SCHEDULER);
            let changes = (pass.run)(func, context)?;
            if changes > 0 {
                (pressure, context.liveness) =
                    PressureCurve::peak(func, context.liveness.take(), context.deadline)?;
                stage = func.stage();
            }
            if verifies {
                verify(func).map_err(|error| Error {
                    message: format!("after {}: {}", pass.name, error.message),
                    ..error
                })?;
            }
            runs.push(PassRun { name: pass.name, changes, pressure });
        }
        Ok(runs)
    }
}

fn verify(func: &Function<'_>) -> Result<()> {
    let dominators = DomTree::new(&Cfg::new(func));
    ir::verify(func, |above, below| dominators.dominates(above, below))
}
