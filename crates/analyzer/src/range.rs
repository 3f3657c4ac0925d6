//! Where a forecast's figures are likely to lie once the kernel is compiled.
//!
//! The widths come from holding forecasts against compiled kernels; `docs/reference/accuracy.md` says how often they
//! hold. They are narrow for the compiler that the passes follow, and wider for others and for earlier MIR.

use analysis::ResourceUse;
use ir::IrModule;
use model::{Doubt, FunctionReport, Range, Stage};
use target::Budget;

/// The release that the passes follow.
const FOLLOWED: u32 = 22;

/// How far the compiler may stray from the forecast, below and above.
#[derive(Clone, Copy)]
struct Spread {
    vgpr_percent: [u32; 2],
    least_vgprs: u32,
    spill_percent: [u32; 2],
}

const SAME_RELEASE: Spread =
    Spread { vgpr_percent: [1, 1], least_vgprs: 1, spill_percent: [10, 40] };
const FROM_SSA: Spread = Spread { vgpr_percent: [2, 3], least_vgprs: 2, ..SAME_RELEASE };
const OTHER_RELEASE: Spread =
    Spread { vgpr_percent: [10, 10], least_vgprs: 2, spill_percent: [50, 100] };
/// Each stage fills the groups anew from the last one's order, so one tie that goes the other way changes much.
const SCHED_GROUPS: Spread = Spread { vgpr_percent: [20, 10], ..OTHER_RELEASE };
const NOT_FOLLOWED: Spread =
    Spread { vgpr_percent: [25, 25], least_vgprs: 4, spill_percent: [100, 100] };

/// The range of waves is left for [`super::module::settle`]. With it comes how many more VGPRs the
/// compiler may want. None if the report has no figures.
pub fn of(
    report: &FunctionReport,
    budget: &Budget,
    ir: &IrModule<'_>,
    used: &ResourceUse,
) -> Option<(Range, u32)> {
    let (vgprs, spills) = report.resources.total_vgprs.zip(report.resources.vgpr_spills)?;
    let is_allocated = report.stage == Some(Stage::PostRa);
    let was_allocated = is_allocated || report.passes.iter().any(|pass| pass.name == "regalloc");
    let error = match release(ir) {
        _ if !was_allocated || report.doubts().any(|(doubt, _)| doubt == Doubt::Unsure) => {
            NOT_FOLLOWED
        }
        _ if is_allocated => SAME_RELEASE,
        _ if used.has_sched_groups => SCHED_GROUPS,
        FOLLOWED if report.stage == Some(Stage::Ssa) => FROM_SSA,
        FOLLOWED => SAME_RELEASE,
        _ => OTHER_RELEASE,
    };
    let share = |value: u32, percent: u32| (u64::from(value) * u64::from(percent) / 100) as u32;
    let [below, above] =
        error.vgpr_percent.map(|percent| share(vgprs, percent).max(error.least_vgprs));
    let [fewer, more] =
        error.spill_percent.map(|percent| share(spills, percent).max(spills.min(2)));
    let wanted = vgprs + above;
    let most = budget.total_vgprs.max(vgprs);
    let mut overflow = wanted.saturating_sub(most);
    if let Some(parked) = parked_in_agprs(report, budget).filter(|_| spills == 0) {
        overflow = (overflow + parked + share(parked, error.spill_percent[1])).saturating_sub(most);
    }
    let least_spills = spills.saturating_sub(fewer);
    let range = Range {
        total_vgprs: [
            if least_spills > 0 { vgprs } else { vgprs.saturating_sub(below) },
            wanted.min(most),
        ],
        waves: [0; 2],
        vgpr_spills: [least_spills, spills.saturating_add(more).saturating_add(overflow)],
    };
    Some((range, wanted - vgprs))
}

/// Where AGPRs are a file of their own that the kernel has no other use for, what the VGPRs cannot hold goes there
/// before it goes to scratch. The amount is as unsure as a number of spills.
pub fn parked_in_agprs(report: &FunctionReport, budget: &Budget) -> Option<u32> {
    let is_apart = budget.target.has_matrix_instructions() && budget.target.total_vgprs(8, 8) == 8;
    report.resources.agprs.filter(|_| is_apart && report.mix.is_some_and(|mix| mix.all.matrix == 0))
}

/// Releases after 22 name the processor in the triple. MIR that names no compiler is taken for the followed one's.
fn release(ir: &IrModule<'_>) -> u32 {
    let stated = || ir.compiler()?.split_once("clang version ")?.1.split('.').next()?.parse().ok();
    match ir.triple {
        Some(triple) if triple.starts_with("amdgpu") => FOLLOWED + 1,
        _ => stated().unwrap_or(FOLLOWED),
    }
}
