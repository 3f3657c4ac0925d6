//! The peak of a region as LLVM's GCN scheduler measures it, and what it concludes from one.

use target::Budget;
use target::isa::{Bank, LaneMask};

use super::region::{Local, Ref, Region};

/// Live dwords by bank, and the whole sizes of the tuples that have any lane live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegPressure {
    pub dwords: [u32; 4],
    tuples: [u32; 4],
}

impl RegPressure {
    /// Accounts for a register whose live lanes change.
    #[inline]
    pub fn update(&mut self, bank: Bank, tuple_weight: u32, before: LaneMask, after: LaneMask) {
        let (dwords, tuples) = (&mut self.dwords[bank as usize], &mut self.tuples[bank as usize]);
        let change = u32::from(!after.is_empty()).wrapping_sub(u32::from(!before.is_empty()));
        if tuple_weight == 0 {
            *dwords = dwords.wrapping_add(change);
        } else {
            *dwords = *dwords + after.dwords() - before.dwords();
            *tuples = tuples.wrapping_add(change.wrapping_mul(tuple_weight));
        }
    }

    fn raise_to(&mut self, other: &Self, bank: Bank) {
        let bank = bank as usize;
        self.dwords[bank] = self.dwords[bank].max(other.dwords[bank]);
        self.tuples[bank] = self.tuples[bank].max(other.tuples[bank]);
    }

    pub fn sgprs(&self) -> u32 {
        self.dwords[Bank::Sgpr as usize]
    }

    /// AV registers are taken to end up in VGPRs.
    pub fn arch_vgprs(&self) -> u32 {
        self.dwords[Bank::Vgpr as usize] + self.dwords[Bank::Av as usize]
    }

    pub fn agprs(&self) -> u32 {
        self.dwords[Bank::Agpr as usize].max(self.dwords[Bank::Av as usize])
    }

    pub fn total_vgprs(&self, budget: &Budget) -> u32 {
        budget.target.total_vgprs(self.arch_vgprs(), self.dwords[Bank::Agpr as usize])
    }

    pub fn waves(&self, budget: &Budget) -> u32 {
        budget
            .target
            .waves_with_sgprs(self.sgprs())
            .min(budget.target.waves_with_vgprs(self.total_vgprs(budget)))
    }

    /// The SGPRs and the vector registers that are over the budget. Spilled SGPRs take lanes of VGPRs.
    pub fn excess(&self, budget: &Budget) -> (u32, u32) {
        let sgprs = self.sgprs().saturating_sub(budget.sgprs);
        let for_spills = sgprs.div_ceil(budget.target.wave_size);
        let per_file = if budget.target.has_shared_vgpr_file() {
            budget.target.addressable_vgprs()
        } else {
            budget.total_vgprs
        };
        let vectors = (self.total_vgprs(budget) + for_spills).saturating_sub(budget.total_vgprs)
            + (self.arch_vgprs() + for_spills).saturating_sub(per_file)
            + self.agprs().saturating_sub(per_file);
        (sgprs, vectors)
    }

    /// More waves come first, then fewer spills, then fewer tuples, then fewer registers.
    pub fn is_better_than(&self, other: &Self, budget: &Budget) -> bool {
        let by_sgprs = |pressure: &Self| {
            budget.target.waves_with_sgprs(pressure.sgprs())
                < budget.target.waves_with_vgprs(pressure.total_vgprs(budget))
        };
        let sgprs_first = by_sgprs(self) && by_sgprs(other);
        let key = |pressure: &Self| {
            let [sgpr, vgpr, agpr, av] = pressure.tuples;
            let (excess_sgprs, excess_vectors) = pressure.excess(budget);
            let vector = (vgpr + av).max(agpr);
            let rest = if sgprs_first {
                (sgpr, vector, pressure.sgprs())
            } else {
                (vector, sgpr, pressure.total_vgprs(budget))
            };
            (std::cmp::Reverse(pressure.waves(budget)), excess_vectors, excess_sgprs, rest)
        };
        key(self) < key(other)
    }
}

impl Region<'_> {
    /// The peak of the current order.
    pub fn pressure(&self) -> RegPressure {
        *self.known_pressure.get_or_init(|| self.peak(&self.order))
    }

    /// Each figure's maximum over `order`. An instruction's sources count as still live when its results appear.
    pub fn peak(&self, order: &[u32]) -> RegPressure {
        let mut live: Vec<LaneMask> = self.locals.iter().map(|local| local.live_out).collect();
        let (mut pressure, mut peak) = (self.pressure_at_end, self.pressure_at_end);
        for &unit in order.iter().rev() {
            let refs = self.refs(unit);
            let (defs, uses) = refs.split_at(refs.iter().take_while(|each| each.is_def).count());
            let mut step = |each: &Ref, change: fn(&Ref, LaneMask) -> LaneMask, raises: bool| {
                let before = live[each.reg as usize];
                let after = change(each, before);
                if after != before
                    && let local @ Local { vreg: Some(_), .. } = &self.locals[each.reg as usize]
                {
                    live[each.reg as usize] = after;
                    pressure.update(local.bank, local.tuple_weight, before, after);
                    if raises {
                        peak.raise_to(&pressure, local.bank);
                    }
                }
            };
            // First everything that the instruction names comes alive, and then its results go, unless it reads them.
            defs.iter().for_each(|def| step(def, |def, live| live | def.lanes, true));
            uses.iter().for_each(|each| step(each, |each, live| live | each.live, true));
            defs.iter().for_each(|def| step(def, |def, live| live & !def.lanes, false));
            for def in defs {
                for each in uses.iter().filter(|each| each.reg == def.reg) {
                    step(each, |each, live| live | each.live, false);
                }
            }
        }
        peak
    }
}
