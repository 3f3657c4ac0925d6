//! How LDS and the workgroup size bound waves per SIMD, as LLVM models it.
//!
//! "CU" means the SIMDs that one workgroup can spread over: in WGP mode, a pair of CUs.

use super::registers::round_down;
use super::{Family, Generation, Rule, Target};

pub const MAX_WORKGROUP_SIZE: u32 = 1024;

/// An inclusive range of workgroup sizes or of waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

impl Bounds {
    pub fn exactly(value: u32) -> Self {
        Self { min: value, max: value }
    }

    pub fn contains(self, value: u32) -> bool {
        (self.min..=self.max).contains(&value)
    }
}

impl Target {
    pub fn simds_per_cu(self) -> u32 {
        if self.processor.has_wgp_mode() && self.cu_mode { 2 } else { 4 }
    }

    /// The most LDS that one workgroup can have.
    pub fn max_lds_bytes(self) -> u32 {
        1024 * match self.family() {
            Family::Gfx6 => 32,
            Family::Gfx950 => 160,
            Family::Gfx125 => 320,
            Family::Gfx13 if self.cu_mode => 96,
            Family::Gfx13 => 192,
            _ => 64,
        }
    }

    fn lds_bytes_per_cu(self) -> u32 {
        let pooled = !self.cu_mode && self.family() != Family::Gfx13;
        self.max_lds_bytes() * if pooled { 2 } else { 1 }
    }

    #[inline(always)]
    pub fn lds_granule(self) -> u32 {
        match self.family() {
            _ if !self.follows(Rule::LdsGranule) => 1,
            _ if self.processor.has_coarse_lds() => 1280,
            Family::Gfx6 => 256,
            Family::Gfx125 => 2048,
            Family::Gfx101 => 512,
            _ if self.generation() >= Generation::Gfx10 => 1024,
            _ => 512,
        }
    }

    /// The workgroups whose LDS fits in a CU; at least one.
    #[inline(always)]
    pub(super) fn workgroups_with_lds(self, lds_bytes: u32) -> u32 {
        let granule = self.lds_granule();
        let granules = self.lds_bytes_per_cu() / granule;
        granules.checked_div(lds_bytes.div_ceil(granule)).map_or(u32::MAX, |groups| groups.max(1))
    }

    /// The most LDS that each of `workgroups` can have.
    #[inline(always)]
    pub(super) fn lds_that_fits(self, workgroups: u32) -> u32 {
        if workgroups <= 1 {
            return self.max_lds_bytes();
        }
        round_down(self.lds_bytes_per_cu() / workgroups, self.lds_granule())
            .min(self.max_lds_bytes())
    }

    pub fn waves_per_workgroup(self, workgroup_size: u32) -> u32 {
        workgroup_size.div_ceil(self.wave_size).max(1)
    }

    pub(super) fn wave_slots_per_cu(self) -> u32 {
        self.max_waves() * self.simds_per_cu()
    }

    /// The workgroups that a CU has wave slots, barriers and LDS for.
    #[inline(always)]
    pub(super) fn workgroups_per_cu(self, lds_bytes: u32, workgroup_size: u32) -> u32 {
        let barriers = if self.cu_mode { 16 } else { 32 };
        let groups = match self.waves_per_workgroup(workgroup_size) {
            // A workgroup of one wave needs no barrier.
            1 => self.wave_slots_per_cu(),
            waves => (self.wave_slots_per_cu() / waves).clamp(1, barriers),
        };
        groups.min(self.workgroups_with_lds(lds_bytes))
    }

    /// The fewest and the most waves on a SIMD over a range of workgroup sizes, registers aside.
    #[inline]
    pub fn waves_with_workgroups(self, lds_bytes: u32, sizes: Bounds) -> Bounds {
        if lds_bytes > self.lds_bytes_per_cu() {
            return Bounds::exactly(1);
        }
        let slots = self.wave_slots_per_cu();
        let at = |size| {
            let (groups, each) =
                (self.workgroups_per_cu(lds_bytes, size), self.waves_per_workgroup(size));
            (groups, each, groups * each)
        };
        let (small_groups, small_each, small_waves) = at(sizes.min);
        let (large_groups, large_each, large_waves) = at(sizes.max);
        let (fewest, most) = if large_waves >= small_waves {
            (small_waves, large_waves)
        } else {
            // Large workgroups pack worse here, and the extremes can lie between the two sizes:
            // shrink the large ones while no other fits, and grow the small ones while all do.
            let spread = large_each - small_each;
            let needed = large_groups * slots.div_ceil(large_groups + 1);
            let shrink = (large_waves.saturating_sub(needed) / large_groups).min(spread);
            let grow = (slots.saturating_sub(small_waves) / small_groups).min(spread);
            (large_waves - large_groups * shrink, small_waves + small_groups * grow)
        };
        let simds = self.simds_per_cu();
        Bounds {
            min: (fewest / simds).clamp(1, self.max_waves()),
            max: most.div_ceil(simds).clamp(1, self.max_waves()),
        }
    }

    /// The fewest waves on a SIMD, above `waves`, that hold one more workgroup.
    ///
    /// A kernel with a launch bound is taken to be launched at it. With none, some size gains from any wave.
    pub fn next_waves(self, waves: u32, sizes: Bounds) -> u32 {
        if sizes.min < sizes.max && sizes.max == MAX_WORKGROUP_SIZE {
            return waves + 1;
        }
        let workgroups = waves * self.simds_per_cu() / self.waves_per_workgroup(sizes.max);
        self.waves_for(workgroups + 1, sizes.max)
    }

    /// The waves that workgroups of this size put on the fullest SIMD.
    pub fn waves_for(self, workgroups: u32, size: u32) -> u32 {
        (workgroups * self.waves_per_workgroup(size)).div_ceil(self.simds_per_cu())
    }
}
