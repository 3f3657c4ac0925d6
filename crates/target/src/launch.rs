//! A reported kernel's occupancy under another launch, worked out from its report alone.

use model::{FindingCode, FunctionKind, FunctionReport, Launch, Rules, figures};

use super::occupancy::{Dispatch, waves_with_registers};
use super::{Bounds, Os, Processor, RegisterCounts, Target, Usage};

/// What a kernel takes of a CU, whatever the size of its workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub target: Target,
    /// The sizes that it may be launched with: one, if that is known.
    pub sizes: Bounds,
    pub register_waves: u32,
    pub lds_bytes: u32,
}

impl Footprint {
    /// None if the report has no occupancy.
    pub fn of(function: &FunctionReport, rules: Rules) -> Option<Self> {
        let occupancy = function.occupancy.as_ref()?;
        let processor = Processor::named(&function.target.cpu).ok()?;
        let (wave_size, cu_mode) = (function.target.wave_size, function.target.cu_mode);
        let [min, max] = occupancy.workgroup_sizes?;
        Some(Self {
            target: Target { wave_size, cu_mode, ..Target::new(processor, Os::Hsa, rules) },
            sizes: occupancy.workgroup_size.map_or(Bounds { min, max }, Bounds::exactly),
            register_waves: occupancy.register_waves?,
            lds_bytes: (figures::LDS.of)(function).unwrap_or(0),
        })
    }

    /// The same kernel at the worse and at the better end of its forecast's range.
    pub fn extremes(self, function: &FunctionReport) -> [Self; 2] {
        let (Some(range), Some(waves)) = (function.range, (figures::WAVES.of)(function)) else {
            return [self; 2];
        };
        // Where LDS is the limit, the range of waves does not show what the registers leave.
        let by_vgprs = self.target.waves_with_vgprs(range.total_vgprs[1]).max(1);
        let fewest = if range.waves[0] < waves { range.waves[0] } else { by_vgprs.max(waves) };
        [fewest.min(self.register_waves), range.waves[1].max(self.register_waves)]
            .map(|register_waves| Self { register_waves, ..self })
    }

    /// Waves on the fullest SIMD, at the best of these sizes.
    pub fn waves(self, sizes: Bounds) -> u32 {
        self.target.waves_with_workgroups(self.lds_bytes, sizes).max.min(self.register_waves)
    }

    /// The waves of the whole workgroups that a CU holds, or a WGP in WGP mode.
    pub fn waves_per_cu(self, size: u32) -> u32 {
        let each = self.target.waves_per_workgroup(size);
        let have_registers = self.register_waves * self.target.simds_per_cu() / each;
        self.target.workgroups_per_cu(self.lds_bytes, size).min(have_registers) * each
    }
}

/// Gives a kernel the facts of `launch` that its own files left open. Returns whether there were any.
pub fn relaunch(function: &mut FunctionReport, rules: Rules, launch: Launch) -> bool {
    let (Some(footprint), Some(before)) = (Footprint::of(function, rules), &function.occupancy)
    else {
        return false;
    };
    let resources = &mut function.resources;
    let size = before.workgroup_size.or(launch.workgroup_size);
    let own_lds = resources.dynamic_lds_bytes;
    let dynamic_lds = own_lds.filter(|&bytes| bytes > 0).or(launch.dynamic_lds).or(own_lds);
    if function.kind == FunctionKind::Function
        || (size, dynamic_lds) == (before.workgroup_size, own_lds)
    {
        return false;
    }
    resources.dynamic_lds_bytes = dynamic_lds;

    let target = footprint.target;
    let allowed = before.workgroup_sizes.map_or(footprint.sizes, |[min, max]| Bounds { min, max });
    let used = RegisterCounts {
        sgprs: resources.sgprs.unwrap_or(0),
        vgprs: resources.total_vgprs.unwrap_or(0),
    };
    let usage = Usage {
        sgprs: used.sgprs,
        total_vgprs: used.vgprs,
        lds_bytes: resources.lds_bytes.unwrap_or(0),
        dynamic_lds_bytes: dynamic_lds.unwrap_or(0),
        workgroup_size: size,
    };
    let mut dispatch = Dispatch::new(target, allowed, &usage);
    if footprint.register_waves < waves_with_registers(target, used) {
        dispatch = dispatch.padded_to(footprint.register_waves, usage.lds_bytes, allowed);
    }
    let after = dispatch.occupancy_at(size);

    let extremes = footprint.extremes(function);
    if let Some(range) = &mut function.range {
        let lds_bytes = usage.lds_bytes.saturating_add(usage.dynamic_lds_bytes);
        let sizes = size.map_or(allowed, Bounds::exactly);
        let waves =
            |end| if after.waves == 0 { 0 } else { Footprint { lds_bytes, ..end }.waves(sizes) };
        range.waves = extremes.map(waves);
    }
    function.occupancy = Some(after);
    if size.is_some() {
        function.findings.retain(|finding| finding.code != FindingCode::LaunchBoundTooLarge);
    }
    if dynamic_lds.is_some() {
        function.findings.retain(|finding| finding.code != FindingCode::DynamicLdsUnknown);
    }
    true
}
