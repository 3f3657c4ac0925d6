//! Waves per SIMD, and what limits them.

use model::{Levels, Occupancy};

use super::{Bounds, Budget, RegisterCounts, Target};

/// What a function takes when it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Extras included.
    pub sgprs: u32,
    /// See [`Target::total_vgprs`]. More than the budget's can mean that no workgroup fits.
    pub total_vgprs: u32,
    pub lds_bytes: u32,
    pub dynamic_lds_bytes: u32,
    /// The size at launch, where it is known.
    pub workgroup_size: Option<u32>,
}

impl Budget {
    pub fn occupancy(&self, usage: &Usage) -> Occupancy {
        let allowed = self.required_workgroup_size.map_or(self.workgroup_sizes, Bounds::exactly);
        let padded = waves_with_registers(self.target, self.padding);
        Dispatch::new(self.target, allowed, usage)
            .padded_to(padded, usage.lds_bytes, self.workgroup_sizes)
            .occupancy_at(usage.workgroup_size)
    }
}

pub(super) fn waves_with_registers(target: Target, registers: RegisterCounts) -> u32 {
    target.waves_with_sgprs(registers.sgprs).min(target.waves_with_vgprs(registers.vgprs))
}

/// A kernel as the hardware sees it.
#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    target: Target,
    allowed: Bounds,
    /// Those that it may be launched with.
    sizes: Bounds,
    registers: RegisterCounts,
    lds_bytes: u32,
    /// The waves that the registers reserved beyond those in use leave.
    padded: u32,
    /// The waves that `amdgpu-waves-per-eu` leaves.
    cap: u32,
}

impl Dispatch {
    pub(super) fn new(target: Target, sizes: Bounds, usage: &Usage) -> Self {
        Self {
            target,
            allowed: sizes,
            sizes,
            padded: target.max_waves(),
            registers: RegisterCounts { sgprs: usage.sgprs, vgprs: usage.total_vgprs },
            lds_bytes: usage.lds_bytes.saturating_add(usage.dynamic_lds_bytes),
            cap: target.max_waves(),
        }
    }

    /// The compiler reserved registers to hold the kernel to `waves`, having seen this LDS and these sizes.
    pub(super) fn padded_to(self, waves: u32, static_lds: u32, sizes: Bounds) -> Self {
        // Padding that only mirrors the static LDS goes away with it, so it is no limit of its own.
        let is_limit = waves < self.target.waves_with_workgroups(static_lds, sizes).max;
        Self { padded: waves, cap: if is_limit { waves } else { self.cap }, ..self }
    }

    /// With no size, over all that the kernel allows.
    pub(super) fn occupancy_at(self, size: Option<u32>) -> Occupancy {
        let launched = Self { sizes: size.map_or(self.allowed, Bounds::exactly), ..self };
        if size.is_some_and(|size| !self.allowed.contains(size)) {
            return launched.cannot_launch(vec!["workgroup-size"], None);
        }
        launched.occupancy()
    }

    fn register_waves(&self) -> u32 {
        waves_with_registers(self.target, self.registers).min(self.padded)
    }

    fn occupancy(&self) -> Occupancy {
        let (target, padded, by_registers) = (self.target, self.padded, self.register_waves());
        let each = target.waves_per_workgroup(self.sizes.min);
        let for_one_workgroup = each.div_ceil(target.simds_per_cu());
        let lds_overflows = self.lds_bytes > target.max_lds_bytes();
        if lds_overflows || by_registers < for_one_workgroup {
            let mut causes = self.register_limits(for_one_workgroup - 1);
            causes.extend(lds_overflows.then_some("lds"));
            causes.extend((padded < for_one_workgroup).then_some("waves-per-eu"));
            return self.cannot_launch(causes, self.level(for_one_workgroup));
        }

        let by_workgroups = target.waves_with_workgroups(self.lds_bytes, self.sizes);
        let waves = by_workgroups.max.min(by_registers);
        let workgroups = self.size().map(|size| {
            let have_registers = by_registers * target.simds_per_cu() / each;
            target.workgroups_per_cu(self.lds_bytes, size).min(have_registers)
        });
        Occupancy {
            waves,
            min_waves: by_workgroups.min.min(waves),
            hardware_waves: target.max_waves(),
            workgroup_size: self.size(),
            workgroup_sizes: Some([self.allowed.min, self.allowed.max]),
            register_waves: Some(self.register_waves()),
            workgroups_per_cu: workgroups,
            waves_per_cu: workgroups.map(|workgroups| workgroups * each),
            limited_by: self.limits(waves).into_iter().map(str::to_owned).collect(),
            next_level: self.level(target.next_waves(waves, self.sizes)),
            headroom: Some(self.headroom(waves, workgroups)),
        }
    }

    fn cannot_launch(&self, causes: Vec<&str>, next_level: Option<Levels>) -> Occupancy {
        Occupancy {
            waves: 0,
            min_waves: 0,
            hardware_waves: self.target.max_waves(),
            workgroup_size: self.size(),
            workgroup_sizes: Some([self.allowed.min, self.allowed.max]),
            register_waves: Some(self.register_waves()),
            workgroups_per_cu: self.size().map(|_| 0),
            waves_per_cu: self.size().map(|_| 0),
            limited_by: causes.into_iter().map(str::to_owned).collect(),
            next_level,
            headroom: None,
        }
    }

    fn size(&self) -> Option<u32> {
        (self.sizes.min == self.sizes.max).then_some(self.sizes.max)
    }

    fn waves_with_lds(&self, lds_bytes: u32) -> u32 {
        self.target.waves_with_workgroups(lds_bytes, self.sizes).max
    }

    /// The register files that allow no more than `waves`.
    fn register_limits(&self, waves: u32) -> Vec<&'static str> {
        let vgpr = self.target.waves_with_vgprs(self.registers.vgprs) <= waves;
        let sgpr = self.target.waves_with_sgprs(self.registers.sgprs) <= waves;
        [vgpr.then_some("vgpr"), sgpr.then_some("sgpr")].into_iter().flatten().collect()
    }

    fn limits(&self, waves: u32) -> Vec<&'static str> {
        if waves == self.target.max_waves() {
            return vec!["hardware"];
        }
        let mut limits = self.register_limits(waves);
        if self.waves_with_lds(0) <= waves {
            limits.push("workgroup-size");
        } else if self.waves_with_lds(self.lds_bytes) <= waves {
            limits.push("lds");
        }
        if self.cap <= waves || limits.is_empty() {
            limits.push("waves-per-eu");
        }
        limits
    }

    /// What must come down, and to how much, for at least `wanted` waves.
    fn level(&self, wanted: u32) -> Option<Levels> {
        let target = self.target;
        if wanted > self.cap {
            return None;
        }
        let lds_bytes = std::iter::once(self.lds_bytes.min(target.max_lds_bytes()))
            .chain((2..=target.wave_slots_per_cu()).map(|groups| target.lds_that_fits(groups)))
            .find(|&bytes| bytes <= self.lds_bytes && self.waves_with_lds(bytes) >= wanted)?;
        let registers = RegisterCounts {
            sgprs: self.registers.sgprs.min(target.sgprs_that_fit(wanted)),
            vgprs: self.registers.vgprs.min(target.vgprs_that_fit(wanted)),
        };
        let waves = waves_with_registers(target, registers).min(self.waves_with_lds(lds_bytes));
        let lowered = |to: u32, from: u32| (to < from).then_some(to);
        let level = Levels {
            waves: Some(waves.min(self.cap)),
            total_vgprs: lowered(registers.vgprs, self.registers.vgprs),
            sgprs: lowered(registers.sgprs, self.registers.sgprs),
            lds_bytes: lowered(lds_bytes, self.lds_bytes),
        };
        level.total_vgprs.or(level.sgprs).or(level.lds_bytes).map(|_| level)
    }

    /// With `workgroups`, what may be added before one of them is lost. Else before a wave is.
    fn headroom(&self, waves: u32, workgroups: Option<u32>) -> Levels {
        let target = self.target;
        let waves = workgroups.map_or(waves, |count| target.waves_for(count, self.sizes.max));
        let workgroups = workgroups.or_else(|| {
            // LDS for more workgroups than a CU can take anyway changes nothing.
            let most = target.workgroups_per_cu(self.lds_bytes, self.sizes.min);
            let keeps = |&count: &u32| self.waves_with_lds(target.lds_that_fits(count)) >= waves;
            (1..=most).rev().take_while(keeps).last()
        });
        let most_lds = workgroups.map(|count| target.lds_that_fits(count));
        // SGPRs are left out where no number of them can cost a wave.
        let most_sgprs = Some(target.sgprs_that_fit(waves)).filter(|&n| n < target.max_sgprs(1));
        Levels {
            waves: None,
            total_vgprs: Some(target.vgprs_that_fit(waves).saturating_sub(self.registers.vgprs)),
            sgprs: most_sgprs.map(|most| most.saturating_sub(self.registers.sgprs)),
            lds_bytes: Some(most_lds.unwrap_or(0).saturating_sub(self.lds_bytes)),
        }
    }
}
