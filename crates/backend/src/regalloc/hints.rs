//! Hints: the registers that would make a range's copies needless.
//!
//! They are gathered as by LLVM's `VirtRegAuxInfo`, and those that were missed are tried again at the end, as by
//! `RAGreedy::tryHintsRecoloring`. A hint is only ever a preference.

use std::collections::BTreeSet;

use ir::{Reg, VReg};
use model::Result;
use smallvec::SmallVec;
use target::isa::{Bank, PhysReg};

use super::order::AllocationOrder;
use super::program::Node;
use super::state::Allocation;
use super::weights;

/// Takes each `preferred-register`, and pairs the 16-bit ranges with the 32-bit ones that they are copied to.
pub fn take_stated(alloc: &mut Allocation<'_, '_>) {
    for &(vreg, hint) in &alloc.func.hints {
        alloc.ranges[vreg].hints.push(hint);
    }
    for node in alloc.program.nodes.keys().filter(|_| alloc.target.true16) {
        let Some((to, from)) =
            alloc.as_copy(node).and_then(|(to, from)| to.vreg().zip(from.vreg()))
        else {
            continue;
        };
        match [to, from]
            .map(|vreg| (alloc.ranges[vreg].class.bank(), alloc.ranges[vreg].class.lanes()))
        {
            [(Bank::Vgpr, 2), (Bank::Vgpr, 1)] => alloc.half_hints.extend([(to, from), (from, to)]),
            [(Bank::Vgpr, 1), (Bank::Vgpr, 2)] => alloc.half_hints.extend([(to, from)]),
            _ => {}
        }
    }
}

/// The best hint, unless the range is paired with a half.
pub fn simple(alloc: &Allocation<'_, '_>, vreg: VReg) -> Option<Reg> {
    alloc.ranges[vreg].hints.first().copied().filter(|_| !alloc.half_hints.contains_key(&vreg))
}

/// The register that would make a copy of `vreg` needless.
#[inline]
pub fn from_copy(alloc: &Allocation<'_, '_>, node: Node, vreg: VReg) -> Option<Reg> {
    let (to, from) = alloc.as_copy(node)?;
    let (own, other) = if to.vreg() == Some(vreg) { (to, from) } else { (from, to) };
    match other.reg {
        _ if own.vreg() != Some(vreg) || other.reg == own.reg => None,
        Reg::Virt(other) if alloc.ranges[other].is_scalar() && !alloc.scalar => None,
        Reg::Virt(_) => (own.sub == other.sub).then_some(other.reg),
        Reg::Phys(reg) => {
            let class = alloc.ranges[vreg].class;
            let first = reg.first.checked_sub(own.sub.offset.into())?;
            let whole = PhysReg { first, count: class.lanes() as u8 };
            let fits = whole.sub(own.sub) == reg || (whole.count == 1 && reg.count == 2);
            (fits && class.contains(whole) && alloc.registers.allows(whole))
                .then_some(Reg::Phys(whole))
        }
        Reg::None => None,
    }
}

/// Hints from copies replace one that the input stated. Physical ones come first, then the busiest.
pub fn find(alloc: &mut Allocation<'_, '_>, vreg: VReg) {
    let mut hints: SmallVec<[(Reg, f32); 4]> = SmallVec::new();
    for access in &alloc.ranges[vreg].interval.accesses {
        if let Some(hint) = from_copy(alloc, access.node, vreg) {
            hints.push((hint, weights::access_weight(alloc, vreg, access)));
        }
    }
    if hints.is_empty() {
        return;
    }
    let key = |reg: Reg| match reg {
        Reg::Phys(reg) => (false, alloc.registers.callee_saved.overlaps(reg), reg.first.into()),
        Reg::Virt(vreg) => (true, false, vreg.as_u32()),
        Reg::None => (true, true, 0),
    };
    hints.sort_by_key(|hint| key(hint.0));
    hints.dedup_by(|later, kept| {
        kept.1 += if later.0 == kept.0 { later.1 } else { 0.0 };
        later.0 == kept.0
    });
    hints.sort_by(|a, b| key(a.0).0.cmp(&key(b.0).0).then(b.1.total_cmp(&a.1)));
    alloc.ranges[vreg].hints = hints.into_iter().map(|hint| hint.0).collect();
}

/// Spreads the register of each range that missed its hint to the ranges that it is copied to and from, where
/// that leaves no more copies to run.
pub fn recolor(alloc: &mut Allocation<'_, '_>, broken_hints: Vec<VReg>) -> Result<()> {
    let mut started = BTreeSet::new();
    for first in broken_hints {
        let Some(reg) = alloc.ranges[first].phys.filter(|_| started.insert(first)) else {
            continue;
        };
        alloc.deadline.check()?;
        let (mut pending, mut seen) = (vec![first], BTreeSet::from([first]));
        while let Some(vreg) = pending.pop() {
            let range = &alloc.ranges[vreg];
            let Some(current) = range.phys.filter(|_| range.is_in_use()) else { continue };
            if current != reg {
                let order = range.class.contains(reg).then(|| AllocationOrder::new(alloc, vreg));
                if !order.is_some_and(|order| order.is_free(alloc, reg)) {
                    continue;
                }
            }
            let partners: Vec<(Reg, f64)> = alloc.copy_partners(vreg).collect();
            let copies_with = |reg: PhysReg| -> f64 {
                let apart = partners.iter().filter(|each| alloc.resolve(each.0) != Some(reg));
                apart.map(|each| each.1).sum()
            };
            if copies_with(current) < copies_with(reg) {
                continue;
            }
            if current != reg {
                alloc.unassign(vreg);
                alloc.assign(vreg, reg);
            }
            for (partner, _) in partners {
                if let Reg::Virt(partner) = partner
                    && alloc.ranges[partner].is_scalar() == alloc.scalar
                    && seen.insert(partner)
                {
                    pending.push(partner);
                }
            }
        }
    }
    Ok(())
}
