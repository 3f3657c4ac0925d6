//! A launch bound that makes a kernel spill, or that it cannot keep, as far as its report shows.

use std::fmt;

use model::{Finding, FindingCode, FunctionKind, FunctionReport, Rules};

use super::{Footprint, MAX_WORKGROUP_SIZE};

/// The allocator leaves a few registers of its budget unused, for alignment.
const SLACK: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchBound {
    /// The VGPRs that the largest workgroup leaves a work-item.
    cap: u32,
    /// The largest size that leaves more, or the one that the kernel is launched with; and how many.
    pub size: u32,
    allowed: u32,
}

impl LaunchBound {
    pub fn of(kernel: &FunctionReport, rules: Rules) -> Option<Self> {
        let target = Footprint::of(kernel, rules)?.target;
        let occupancy = kernel.occupancy.as_ref()?;
        let vgprs_at = |size| target.max_vgprs(target.waves_for(1, size));
        let cap = vgprs_at(MAX_WORKGROUP_SIZE);
        let [min, max] = occupancy.workgroup_sizes?;
        let is_capped = (cap - SLACK..=cap).contains(&kernel.resources.total_vgprs?)
            && kernel.resources.vgpr_spills > Some(0);
        let size = occupancy.workgroup_size.unwrap_or(MAX_WORKGROUP_SIZE / 2);
        let is_widest =
            kernel.kind == FunctionKind::Kernel && min < max && max == MAX_WORKGROUP_SIZE;
        (is_widest && is_capped && vgprs_at(size) > cap).then(|| Self {
            cap,
            size,
            allowed: vgprs_at(size),
        })
    }
}

impl fmt::Display for LaunchBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cap, size, allowed } = self;
        write!(
            f,
            "it spills at the {cap} VGPRs that workgroups of up to 1,024 leave it; a launch bound of {size} would allow {allowed}"
        )
    }
}

/// The waves that a kernel was asked to keep, if it spills at their budget although its workgroups would allow more.
pub fn waves_held_to(kernel: &FunctionReport, rules: Rules) -> Option<u32> {
    let target = Footprint::of(kernel, rules)?.target;
    let [_, bound] = kernel.occupancy.as_ref()?.workgroup_sizes?;
    let vgprs = kernel.resources.total_vgprs.filter(|_| kernel.resources.vgpr_spills > Some(0))?;
    let waves = target.waves_with_vgprs(vgprs);
    let cap = target.max_vgprs(waves);
    let allowed = target.max_vgprs(target.waves_for(1, bound));
    (vgprs + SLACK >= cap && cap + SLACK < allowed).then_some(waves)
}

/// Says so if a kernel of unknown launch size has too many registers for the largest workgroup that it allows.
pub fn launch_bound_too_large(kernel: &FunctionReport) -> Option<Finding> {
    let Footprint { target, sizes, register_waves, .. } = Footprint::of(kernel, Rules::default())?;
    let largest = register_waves * target.simds_per_cu() * target.wave_size;
    if kernel.kind != FunctionKind::Kernel || !(sizes.min..sizes.max).contains(&largest) {
        return None;
    }
    let message = format!(
        "it allows workgroups of {}, but its registers leave room for {largest} work-items, and a \
         larger launch aborts: give it a launch bound of {largest} or less",
        sizes.max
    );
    Some(Finding::new(FindingCode::LaunchBoundTooLarge, message))
}
