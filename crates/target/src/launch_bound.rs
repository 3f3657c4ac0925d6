//! Whether a kernel spills for want of a launch bound, as far as its report shows.

use std::fmt;

use model::{FunctionKind, FunctionReport, Rules};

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
        let (target, occupancy) =
            (Footprint::of(kernel, rules)?.target, kernel.occupancy.as_ref()?);
        let vgprs_at = |size| {
            target.max_vgprs(target.waves_per_workgroup(size).div_ceil(target.simds_per_cu()))
        };
        let (cap, [min, max]) = (vgprs_at(MAX_WORKGROUP_SIZE), occupancy.workgroup_sizes?);
        let is_capped = (cap - SLACK..=cap).contains(&kernel.resources.total_vgprs?)
            && kernel.resources.vgpr_spills > Some(0);
        let size = occupancy.workgroup_size.unwrap_or(MAX_WORKGROUP_SIZE / 2);
        let has_none =
            kernel.kind == FunctionKind::Kernel && min < max && max == MAX_WORKGROUP_SIZE;
        (has_none && is_capped && vgprs_at(size) > cap).then(|| Self {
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
            "it spills at the {cap} VGPRs that workgroups of 1,024 leave it, having no launch bound; a bound of {size} would allow {allowed}"
        )
    }
}
