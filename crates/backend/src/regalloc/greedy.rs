//! The main loop, after LLVM's `RegAllocGreedy`.
//!
//! Ranges leave a priority queue and take the first free register. One that finds none evicts lighter ranges; failing
//! that it waits for the others to be placed, is split, and is at last spilled. Each step moves a range, or the pieces
//! that replace it, to a later [`Stage`], and evictions follow rising cascade numbers, so the loop ends.
//!
//! LLVM's last resort is a bounded search for a recolouring, and then an error. Ours tries one level, and then goes
//! past the budget and says so, since a figure with a finding is of more use than none.

use ir::{Reg, VReg};
use model::{Finding, FindingCode, Result};
use target::isa::{PhysReg, RegClass};

use super::evict::{self, Evictor, TOO_MANY_OCCUPANTS};
use super::order::AllocationOrder;
use super::spill::Spiller;
use super::split::Splitter;
use super::state::{Allocation, Stage};
use super::{edit, hints, hoist, queue, weights};
use crate::Context;

/// What the main loop keeps from one range to the next.
#[derive(Default)]
pub struct Greedy {
    evictor: Evictor,
    splitter: Splitter,
    pub spiller: Spiller,
    /// The ranges that got a register other than their hint.
    broken_hints: Vec<VReg>,
    /// The first class that got a register past the budget, and the first that got none of its own.
    over_budget: Option<RegClass>,
    pub unallocatable: Option<RegClass>,
}

impl Greedy {
    /// Allocates every SGPR range, or every vector range.
    pub fn allocate(&mut self, alloc: &mut Allocation<'_, '_>, scalar: bool) -> Result<()> {
        (alloc.scalar, alloc.all_weighed) = (scalar, false);
        for vreg in alloc.ranges.keys() {
            if alloc.ranges[vreg].is_in_use() && alloc.ranges[vreg].is_scalar() == scalar {
                hints::find(alloc, vreg);
                queue::enqueue(alloc, vreg);
            }
        }
        let mut steps = 0u32;
        while let Some(vreg) = alloc.queue.pop() {
            if steps.is_multiple_of(64) {
                alloc.deadline.check()?;
            }
            steps = steps.wrapping_add(1);
            if alloc.ranges[vreg].is_in_use() && alloc.ranges[vreg].phys.is_none() {
                self.select_or_split(alloc, vreg);
                edit::make_room(alloc);
            }
        }
        hints::recolor(alloc, std::mem::take(&mut self.broken_hints))?;
        hoist::hoist_spills(alloc, &self.spiller);
        Ok(())
    }

    fn select_or_split(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg) {
        let order = AllocationOrder::new(alloc, vreg);
        if let Some(free) = order.first_free(alloc) {
            return self.assign_or_improve(alloc, &order, free);
        }
        let stage = alloc.ranges[vreg].stage;
        if stage != Stage::Split
            && let Some(reg) = self.evictor.try_evict(alloc, &order)
        {
            if hints::simple(alloc, vreg).is_some_and(|hint| hint != Reg::Phys(reg)) {
                self.broken_hints.push(vreg);
            }
            return;
        }
        if stage < Stage::Split {
            // Once the shorter ranges have their registers, it is known what to split around.
            alloc.ranges[vreg].stage = Stage::Split;
            return queue::enqueue(alloc, vreg);
        }
        weights::weigh_all(alloc);
        if order.registers.is_empty() {
            return self.last_chance(alloc, &order);
        }
        if stage < Stage::Spill && self.splitter.try_split(alloc, &order) {
            return;
        }
        if weights::is_spillable(alloc, vreg) {
            self.spiller.spill(alloc, vreg)
        } else {
            self.last_chance(alloc, &order)
        }
    }

    /// If `free` misses a hint to a physical register, tries to clear that register or to split around it.
    fn assign_or_improve(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        order: &AllocationOrder,
        free: PhysReg,
    ) {
        let vreg = order.vreg;
        if let Some(Reg::Phys(hint)) = hints::simple(alloc, vreg)
            && order.hints.contains(&hint)
            && !order.hints.contains(&free)
        {
            if self.evictor.try_evict_from_hint(alloc, order, hint)
                || self.splitter.try_split_around_hint(alloc, vreg, hint)
            {
                return;
            }
            self.broken_hints.push(vreg);
        }
        alloc.assign(vreg, free);
    }

    /// For a range that cannot be spilled: moves or spills whatever is in some register, and failing that goes past
    /// the budget, where LLVM would stop with an error.
    fn last_chance(&mut self, alloc: &mut Allocation<'_, '_>, order: &AllocationOrder) {
        if order
            .candidates()
            .any(|reg| order.is_usable(alloc, reg) && self.clear(alloc, order.vreg, reg))
        {
            return;
        }
        let class = alloc.ranges[order.vreg].class;
        match class.members().find(|&reg| alloc.registers.exists(reg) && order.is_free(alloc, reg))
        {
            Some(reg) => {
                self.over_budget.get_or_insert(class);
                alloc.assign(order.vreg, reg);
            }
            None => {
                self.unallocatable.get_or_insert(class);
                alloc.ranges[order.vreg].stage = Stage::Replaced;
                alloc.ranges[order.vreg].phys = class.members().next();
            }
        }
    }

    /// Gives `reg` to `vreg` if each range there can go to another register or be spilled.
    fn clear(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg, reg: PhysReg) -> bool {
        let Some(others) = evict::interfering(alloc, vreg, reg, TOO_MANY_OCCUPANTS) else {
            return false;
        };
        let homes: Vec<(VReg, PhysReg)> =
            others.iter().filter_map(|&other| Some((other, alloc.unassign(other)?))).collect();
        alloc.assign(vreg, reg);
        let is_cleared = others.iter().all(|&other| {
            let order = AllocationOrder::new(alloc, other);
            let free = order.first_free(alloc).inspect(|&free| alloc.assign(other, free));
            free.is_some() || weights::is_spillable(alloc, other)
        });
        if is_cleared {
            for other in others {
                if alloc.ranges[other].phys.is_none() && alloc.ranges[other].is_in_use() {
                    self.spiller.spill(alloc, other);
                }
            }
        } else {
            others.into_iter().chain([vreg]).for_each(|each| _ = alloc.unassign(each));
            homes.into_iter().for_each(|(other, home)| alloc.assign(other, home));
        }
        is_cleared
    }

    /// The finding for input on which LLVM would run out of registers.
    pub fn shortfall(&self, context: &Context<'_>) -> Option<Finding> {
        let class = self.unallocatable.or(self.over_budget)?;
        let outcome = match self.unallocatable {
            Some(_) => {
                "nor anywhere else, so the figures are a floor and the allocated code is wrong"
            }
            None => "so the figures count registers past it",
        };
        let budget = &context.abi.budget;
        let message = format!(
            "a value of class {} finds no register within the budget of {} SGPRs, {} VGPRs and {} AGPRs on {}, \
             {outcome}: a compiler would stop with an error",
            class.name(),
            budget.sgprs,
            budget.vgprs,
            budget.agprs,
            context.target.name(),
        );
        Some(Finding::new(FindingCode::OutOfRegisters, message))
    }
}
