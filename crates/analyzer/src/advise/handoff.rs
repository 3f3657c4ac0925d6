//! The values that hold VGPRs across a kernel's peak and are not needed there.

use analysis::Abi;
use model::{FunctionReport, Limits, Result, Rules};
use target::isa::Bank;

use super::Handoff;
use crate::Analysis;
use crate::explain::{Listing, RegisterFile, live_at};

pub const UNRELEASED: &str =
    "No released LLVM has llvm.amdgcn.regalloc.handoff. wavegauge forecasts LLVM IR that uses it.";
const MOST_LISTED: usize = 8;

pub fn idle_values(
    analysis: &Analysis<'_>,
    source: &str,
    kernel: &FunctionReport,
    limits: &Limits,
) -> Result<Vec<Handoff>> {
    let (func, ir) = (analysis.parse(&kernel.name)?, &analysis.module.ir);
    let target = Abi::new(&func, ir, analysis.target_sources())?.budget.target;
    let Some(listing) =
        Listing::of_mir(func, source, ir, target, RegisterFile::Vector, limits.deadline)?
    else {
        return Ok(Vec::new());
    };
    let (func, resources) = (&listing.func, &kernel.resources);
    // In a shared file an AGPR costs what a VGPR does, until the VGPRs that can be named run out.
    let has_spare_agprs = target.has_matrix_instructions()
        && match target.has_shared_vgpr_file() {
            true => {
                resources.vgpr_spills > Some(0)
                    && resources.vgprs == Some(target.addressable_vgprs())
                    && resources.total_vgprs > resources.vgprs
            }
            false => resources.agprs < resources.vgprs,
        };
    let describe = |value: &crate::explain::Value| {
        let (definition, value) = (listing.rows[value.definition?].inst, value.describe(&listing));
        let (vreg, ..) = func
            .vreg_defs(definition)
            .next()
            .filter(|&(vreg, ..)| func.vregs[vreg].bank != Bank::Agpr)?;
        let is_used_at_the_peak =
            func.vreg_operands(listing.rows[listing.peak].inst).any(|(other, ..)| other == vreg);
        let writes =
            func.all_insts().filter(|&inst| func.vreg_defs(inst).any(|(other, ..)| other == vreg));
        let is_constant = || func.vreg_reads(definition).next().is_none() && writes.count() == 1;
        let is_cheap = func.is_cheap_to_recompute(definition, Rules::Current) && is_constant();
        if is_used_at_the_peak || !value.idle_in_loop || !(is_cheap || has_spare_agprs) {
            return None;
        }
        let [made, used] = [&value.definition, &value.last_use].map(|at| {
            at.as_ref().map(|at| {
                at.source
                    .as_ref()
                    .map_or(format!("line {} of the MIR", at.line), ToString::to_string)
            })
        });
        let advice = match is_cheap {
            true => format!("compute it after the loop, at {}, and not at {}", used?, made?),
            false => format!(
                "hand it to AGPRs (mode 2) after {}, and back (mode 1) before {}",
                made?, used?
            ),
        };
        Some(Handoff { value, to_agprs: !is_cheap, advice })
    };
    let values = live_at(&listing, listing.peak);
    // Each look at a value goes through the function, so only the largest get one.
    let idle = values.iter().filter(|value| value.idle_in_loop).take(8 * MOST_LISTED);
    Ok(idle.filter_map(describe).take(MOST_LISTED).collect())
}
