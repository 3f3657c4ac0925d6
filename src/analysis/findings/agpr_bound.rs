//! `agpr-bound-too-small`: a stated `amdgpu-agpr-alloc` leaves no room for what is handed off to AGPRs.

use super::{Finding, Severity};
use crate::analysis::{Abi, Pressure};
use crate::mir::Function;
use crate::target::isa::Op;

pub fn too_small(func: &Function<'_>, abi: &Abi, peak: Pressure) -> Option<Finding> {
    let allowed = abi.budget.agprs;
    if !abi.has_agpr_bound || peak.agpr <= allowed {
        return None;
    }
    let handoff = func.all_insts().find(|&inst| func.op(inst) == Op::HandoffAgpr)?;
    let message = format!(
        "amdgpu-agpr-alloc allows {allowed} AGPRs, but with its mode 2 handoffs the function has {} \
         live at once: raise the bound, or remove it",
        peak.agpr
    );
    Some(Finding::new("agpr-bound-too-small", Severity::Warning, message).at(func.line(handoff)))
}
