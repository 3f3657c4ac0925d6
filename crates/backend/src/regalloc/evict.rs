//! Taking a register from other ranges, after LLVM's `DefaultEvictionAdvisor`.
//!
//! A range may evict those that weigh less. Of the registers where it could, it takes the one that breaks the fewest
//! hints, and then the one whose heaviest occupant is lightest. It hands its cascade number to those that it evicts,
//! and only evicts lower numbers, so no two ranges can take a register from each other for ever.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use ir::VReg;
use target::isa::PhysReg;

use super::order::AllocationOrder;
use super::state::{Allocation, Stage};
use super::{hints, queue, weights};

/// With this many ranges in one unit of a register, LLVM takes it that one of them is too heavy to evict.
pub const TOO_MANY_OCCUPANTS: usize = 10;
/// What LLVM charges, in broken hints, for an urgent eviction that goes against the cascade.
const CASCADE_PENALTY: u32 = 10;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct EvictionCost {
    broken_hints: u32,
    heaviest: f32,
}

impl EvictionCost {
    const ANY: Self = Self { broken_hints: u32::MAX, heaviest: 0.0 };
}

#[derive(Default)]
pub struct Evictor {
    /// 0 for a range that has had no part in an eviction.
    cascades: SecondaryMap<VReg, u32>,
    last_cascade: u32,
}

impl Evictor {
    /// The number that the range has, or would get.
    fn cascade(&self, vreg: VReg) -> u32 {
        if self.cascades[vreg] == 0 { self.last_cascade + 1 } else { self.cascades[vreg] }
    }

    /// Gives the range the register that is cheapest to clear.
    pub fn try_evict(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        order: &AllocationOrder,
    ) -> Option<PhysReg> {
        let (mut best, mut limit) = (None, EvictionCost::ANY);
        for reg in order.candidates() {
            if let Some(cost) = self.eviction_cost(alloc, order, reg, false, limit) {
                (best, limit) = (Some(reg), cost);
                if order.hints.contains(&reg) {
                    break;
                }
            }
        }
        best.inspect(|&reg| self.evict(alloc, order.vreg, reg))
    }

    /// Takes a hinted register, if that breaks no other range's hint.
    pub fn try_evict_from_hint(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        order: &AllocationOrder,
        hint: PhysReg,
    ) -> bool {
        let cost = self.eviction_cost(
            alloc,
            order,
            hint,
            true,
            EvictionCost { broken_hints: 1, heaviest: 0.0 },
        );
        cost.inspect(|_| self.evict(alloc, order.vreg, hint)).is_some()
    }

    /// What clearing a register would cost, if it is allowed and costs less than `limit`.
    fn eviction_cost(
        &self,
        alloc: &mut Allocation<'_, '_>,
        order: &AllocationOrder,
        reg: PhysReg,
        for_hint: bool,
        limit: EvictionCost,
    ) -> Option<EvictionCost> {
        let range = &alloc.ranges[order.vreg];
        // Most registers fail on the first heavy occupant. A weight depends on when it is first asked for, so the search
        // only ends there if none before it is still unknown.
        let mut all_weighed = range.weight.is_finite() && !for_hint;
        let too_heavy =
            if limit.broken_hints == 0 { range.weight.min(limit.heaviest) } else { range.weight };
        let is_too_heavy = |other: VReg| {
            all_weighed &= !alloc.ranges[other].weight.is_nan();
            all_weighed && alloc.ranges[other].weight >= too_heavy
        };
        let occupants =
            alloc.matrix.occupants(&range.interval, reg, TOO_MANY_OCCUPANTS, is_too_heavy)?;
        let (class, is_local) = (range.class, range.interval.is_local(&alloc.program));
        let cascade = self.cascade(order.vreg);
        let (weight, units) =
            (weights::weight(alloc, order.vreg), alloc.matrix.cell_width(reg) as u32);
        let mut cost = EvictionCost { broken_hints: 0, heaviest: 0.0 };
        let mut must_move = smallvec::SmallVec::<[VReg; 8]>::new();
        for other in occupants {
            let other_weight = weights::weight(alloc, other);
            let range = &alloc.ranges[other];
            let is_urgent = weight.is_infinite()
                && (other_weight.is_finite()
                    || alloc.registers.count(class) < alloc.registers.count(range.class));
            if range.stage == Stage::Done
                || self.cascades[other] == cascade
                || (self.cascades[other] > cascade && !is_urgent)
            {
                return None;
            }
            let breaks_hint =
                hints::simple(alloc, other).and_then(|hint| alloc.resolve(hint)) == range.phys;
            let penalty = if self.cascades[other] > cascade { CASCADE_PENALTY } else { 0 };
            cost.broken_hints += units * (penalty + u32::from(breaks_hint));
            cost.heaviest = cost.heaviest.max(other_weight);
            let gives_way =
                (for_hint && range.stage < Stage::Spill && !breaks_hint) || weight > other_weight;
            if cost >= limit || !(is_urgent || gives_way) {
                return None;
            }
            // For a mere saving, one local range displaces another only if that has somewhere to go.
            let is_mere_saving = !is_urgent && limit != EvictionCost::ANY && is_local;
            if is_mere_saving
                && range.interval.is_local(&alloc.program)
                && !must_move.contains(&other)
            {
                must_move.push(other);
            }
        }
        (order.is_usable(alloc, reg)
            && must_move.into_iter().all(|other| can_reassign(alloc, other, reg)))
        .then_some(cost)
    }

    fn evict(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg, reg: PhysReg) {
        let cascade = self.cascade(vreg);
        (self.cascades[vreg], self.last_cascade) = (cascade, self.last_cascade.max(cascade));
        let evicted = interfering(alloc, vreg, reg, usize::MAX).unwrap_or_default();
        for &other in &evicted {
            alloc.unassign(other);
            self.cascades[other] = cascade;
        }
        alloc.assign(vreg, reg);
        evicted.into_iter().for_each(|other| queue::enqueue(alloc, other));
    }
}

fn can_reassign(alloc: &mut Allocation<'_, '_>, vreg: VReg, from: PhysReg) -> bool {
    let range = &alloc.ranges[vreg];
    // LLVM does not look at lanes here.
    let mut whole = super::interval::LiveInterval::default();
    whole.segments.extend(range.interval.segments.iter().copied());
    whole.segments.iter_mut().for_each(|segment| segment.value = range.lanes());
    let order = alloc.registers.order(range.class);
    order.iter().any(|&reg| reg != from && alloc.matrix.is_vacant(&whole, reg))
}

pub fn interfering(
    alloc: &Allocation<'_, '_>,
    vreg: VReg,
    reg: PhysReg,
    limit: usize,
) -> Option<BTreeSet<VReg>> {
    Some(
        alloc
            .matrix
            .occupants(&alloc.ranges[vreg].interval, reg, limit, |_| false)?
            .into_iter()
            .collect(),
    )
}
