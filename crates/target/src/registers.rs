//! How register counts and waves per SIMD bound each other, as LLVM models it.

use super::{Family, Generation, Rule, Target};

const TRAP_HANDLER_SGPRS: u32 = 16;
const DYNAMIC_VGPR_BLOCKS: u32 = 8;

pub(super) fn round_down(amount: u32, granule: u32) -> u32 {
    amount / granule * granule
}

impl Target {
    /// The most waves that a SIMD holds.
    pub fn max_waves(self) -> u32 {
        match self.family() {
            _ if self.has_shared_vgpr_file() => 8,
            Family::Gfx101 => 20,
            _ if self.generation() >= Generation::Gfx10 => 16,
            _ => 10,
        }
    }

    /// From gfx10 on, every wave has a full set of SGPRs.
    pub fn sgprs_limit_waves(self) -> bool {
        self.generation() < Generation::Gfx10
    }

    /// The numbered SGPRs that an instruction can name.
    pub fn addressable_sgprs(self) -> u32 {
        match self.generation() {
            _ if self.processor.has_sgpr_init_bug() => 96,
            Generation::Gfx6 | Generation::Gfx7 => 104,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => 106,
        }
    }

    /// A wave's share of the SGPR file. The budget and its inverse both come from here.
    fn sgpr_share(self, waves: u32) -> u32 {
        let (file, granule) =
            if self.generation() < Generation::Gfx8 { (512, 8) } else { (800, 16) };
        let reserve = if self.trap_handler { TRAP_HANDLER_SGPRS } else { 0 };
        round_down((file / waves.max(1)).saturating_sub(reserve), granule)
    }

    /// The most SGPRs, extras included, that the compiler allows itself for `waves` waves.
    pub fn max_sgprs(self, waves: u32) -> u32 {
        match self.generation() {
            Generation::Gfx6 | Generation::Gfx7 => self.max_addressable_sgprs(waves),
            Generation::Gfx8 | Generation::Gfx9 => self.sgpr_share(waves).min(112),
            _ => 108,
        }
    }

    /// The same, cut to the SGPRs that have a number.
    pub fn max_addressable_sgprs(self, waves: u32) -> u32 {
        let addressable = self.addressable_sgprs();
        if self.sgprs_limit_waves() { self.sgpr_share(waves).min(addressable) } else { addressable }
    }

    /// The fewest SGPRs that keep a kernel from running more than `waves` waves.
    pub fn min_sgprs(self, waves: u32) -> u32 {
        if !self.sgprs_limit_waves() || waves >= self.max_waves() {
            return 0;
        }
        (self.sgpr_share(waves + 1) + 1).min(self.addressable_sgprs())
    }

    /// The waves that fit when each takes `sgprs`, extras included.
    pub fn waves_with_sgprs(self, sgprs: u32) -> u32 {
        (2..=self.max_waves()).rev().find(|&waves| sgprs <= self.sgprs_that_fit(waves)).unwrap_or(1)
    }

    /// The largest count for which [`Self::waves_with_sgprs`] is at least `waves`.
    pub(super) fn sgprs_that_fit(self, waves: u32) -> u32 {
        // LLVM 22's table knows neither the granule nor the trap handler.
        match (self.generation(), waves) {
            _ if !self.sgprs_limit_waves() => u32::MAX,
            _ if self.follows(Rule::SgprWavesFromBudget) => self.sgpr_share(waves),
            (Generation::Gfx6 | Generation::Gfx7, 6..=10) => 128 - 8 * waves,
            (Generation::Gfx8 | Generation::Gfx9, 10) => 80,
            (Generation::Gfx8 | Generation::Gfx9, 9) => 88,
            (Generation::Gfx8 | Generation::Gfx9, 8) => 100,
            _ => u32::MAX,
        }
    }

    /// The VGPRs of a SIMD, and the granule in which waves get them.
    pub fn vgpr_file(self) -> (u32, u32) {
        let (file, granule) = match self.family() {
            _ if self.has_shared_vgpr_file() => (512, 8),
            _ if self.generation() < Generation::Gfx10 => (256, 4),
            Family::Gfx101 => (512, 4),
            _ if self.processor.has_large_vgpr_file() => (768, 12),
            _ => (512, 8),
        };
        let scale = 64 / self.wave_size;
        (file * scale, self.dynamic_vgpr_block.unwrap_or(granule * scale))
    }

    /// The VGPRs that an instruction can name, AGPRs aside.
    pub fn addressable_vgprs(self) -> u32 {
        if self.family() == Family::Gfx125 { 1024 } else { 256 }
    }

    /// The most that [`Self::total_vgprs`] can be.
    pub fn addressable_total_vgprs(self) -> u32 {
        match self.dynamic_vgpr_block {
            Some(block) => block * DYNAMIC_VGPR_BLOCKS,
            None if self.has_shared_vgpr_file() => 512,
            None => self.addressable_vgprs(),
        }
    }

    /// The waves that fit when each takes `total_vgprs`.
    pub fn waves_with_vgprs(self, total_vgprs: u32) -> u32 {
        let (file, granule) = self.vgpr_file();
        (file / granule / total_vgprs.div_ceil(granule).max(1)).clamp(1, self.max_waves())
    }

    fn vgpr_share(self, waves: u32) -> u32 {
        let (file, granule) = self.vgpr_file();
        round_down(file / waves.max(1), granule)
    }

    /// The largest total for which [`Self::waves_with_vgprs`] is at least `waves`.
    pub(super) fn vgprs_that_fit(self, waves: u32) -> u32 {
        self.vgpr_share(waves).min(self.addressable_total_vgprs())
    }

    fn vgprs_ignore_waves(self) -> bool {
        self.dynamic_vgpr_block.is_some() && self.follows(Rule::UnboundedDynamicVgprs)
    }

    /// The most VGPRs in total that the compiler allows itself for `waves` waves.
    pub fn max_vgprs(self, waves: u32) -> u32 {
        self.vgprs_that_fit(if self.vgprs_ignore_waves() { 1 } else { waves })
    }

    /// The fewest VGPRs that keep a kernel from running more waves than the level of `waves`.
    pub fn min_vgprs(self, waves: u32) -> u32 {
        if self.vgprs_ignore_waves()
            || waves >= self.max_waves()
            || self.vgpr_share(waves) == self.vgpr_share(self.max_waves())
        {
            return 0;
        }
        let addressable = self.addressable_total_vgprs();
        let waves = waves.max(self.waves_with_vgprs(addressable));
        let level_above = self.vgpr_share(waves) - self.vgpr_file().1;
        (1 + level_above.min(self.vgpr_share(waves + 1))).min(addressable)
    }
}
