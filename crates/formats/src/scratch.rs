//! What a compiled kernel's scratch holds. A binary states only the sum, so the parts are inferred.

use model::{FindingCode, ScratchKind, ScratchUse, display_name};

use super::Kernel;
use super::code::Survey;

/// What alignment, saved registers and the slot for scavenging one can add to the spills.
const FRAME_SLACK: u64 = 64;

pub fn uses(kernel: &Kernel, survey: &Survey) -> Vec<ScratchUse> {
    let mut uses = Vec::new();
    // Hand-written assembly does not say whether it spills.
    if let Some(spills) = kernel.vgpr_spills.filter(|_| kernel.scratch_bytes > 0) {
        if spills > 0 {
            uses.push(ScratchUse::new(ScratchKind::Spills, None));
        }
        uses.extend(private_array(kernel, spills, survey));
    }
    if let Some(callee) = survey.stack_user.as_ref().filter(|_| kernel.scratch_bytes > 0) {
        let name = Some(display_name(&callee.name).to_string());
        uses.push(ScratchUse { name, ..ScratchUse::new(ScratchKind::CalleeStack, None) });
    }
    if kernel.uses_dynamic_stack {
        uses.push(ScratchUse::new(ScratchKind::DynamicStack, None));
    } else if let [only] = &mut uses[..] {
        only.bytes = Some(kernel.scratch_bytes);
    }
    uses
}

fn private_array(kernel: &Kernel, spills: u32, survey: &Survey) -> Option<ScratchUse> {
    let array = ScratchUse::new(ScratchKind::PrivateArray, None);
    if kernel.uses_dynamic_stack {
        return None;
    }
    if let Some(shape) = survey.shape.as_ref().filter(|it| spills == 0 && it.mix.all.scratch > 0) {
        let in_loop = shape.slow_code.iter().find(|it| it.code == FindingCode::LoopScratch);
        return Some(ScratchUse {
            source: in_loop.and_then(|it| it.place.source.clone()),
            ..array
        });
    }
    let most_for_spills = 4 * u64::from(spills) + FRAME_SLACK;
    let is_all_its_own = survey.is_complete && survey.stack_user.is_none();
    (is_all_its_own && u64::from(kernel.scratch_bytes) > most_for_spills).then_some(array)
}

/// Puts the arrays that debug information or MIR declares in place of any that was inferred.
pub fn name_arrays(uses: &mut Vec<ScratchUse>, declared: &[ScratchUse]) {
    if declared.is_empty() {
        return;
    }
    let inferred = uses.extract_if(.., |each| each.kind == ScratchKind::PrivateArray).last();
    for each in uses.iter_mut() {
        each.bytes = None;
    }
    uses.extend_from_slice(declared);
    if let [only] = &mut uses[..] {
        only.bytes = only.bytes.or(inferred.and_then(|array| array.bytes));
    }
}
