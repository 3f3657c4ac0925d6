//! The values that hold VGPRs across a kernel's peak and are not needed there.

use model::{FunctionReport, Rules};
use target::isa::{Bank, Unit};

use super::Handoff;
use crate::explain::{Listing, Value};

pub const UNRELEASED: &str =
    "No released LLVM has llvm.amdgcn.regalloc.handoff. wavegauge forecasts LLVM IR that uses it.";
const MOST_LISTED: usize = 8;
/// Fewer than a granule of VGPRs would seldom gain a wave.
const FEWEST_HOISTED: u32 = 8;

/// The VGPRs at a peak inside a loop that hold the results of arithmetic from before every loop, if they are many.
pub fn hoisted_vgprs(listing: &Listing<'_>, live: &[Value]) -> Option<u32> {
    let is_in_loop = |row: usize| listing.loops.depth(listing.rows[row].block) > 0;
    let is_hoisted = |value: &&Value| {
        value.definition.is_some_and(|row| {
            let inst = listing.rows[row].inst;
            let is_arithmetic = listing.func.work(inst).unit == Unit::Valu;
            !is_in_loop(row) && is_arithmetic && listing.func.as_copy(inst).is_none()
        })
    };
    let vgprs = live.iter().filter(is_hoisted).map(|value| value.registers).sum();
    (is_in_loop(listing.peak) && vgprs >= FEWEST_HOISTED).then_some(vgprs)
}

pub fn idle_values(listing: &Listing<'_>, live: &[Value], kernel: &FunctionReport) -> Vec<Handoff> {
    let target = listing.target;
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
    let describe = |value: &Value| {
        let (definition, value) = (listing.rows[value.definition?].inst, value.describe(listing));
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
    // Each look at a value goes through the function, so only the largest get one.
    let idle = live.iter().filter(|value| value.idle_in_loop).take(8 * MOST_LISTED);
    idle.filter_map(describe).take(MOST_LISTED).collect()
}
