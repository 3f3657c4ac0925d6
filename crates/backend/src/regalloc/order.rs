//! The registers to try for a range, and whether it may have one: LLVM's `AllocationOrder`, with the checks of
//! `LiveRegMatrix` that no eviction can cure, against calls and against registers that the code names itself.

use std::rc::Rc;

use analysis::Segments;
use ir::{Reg, VReg};
use smallvec::SmallVec;
use target::isa::{LaneMask, PhysReg, RegSet};

use super::slot::SlotIndex;
use super::state::Allocation;

/// A range that wants a register, with the registers to try.
pub struct AllocationOrder {
    pub vreg: VReg,
    pub hints: SmallVec<[PhysReg; 4]>,
    pub registers: Rc<[PhysReg]>,
    preserved: Option<Box<RegSet>>,
}

impl AllocationOrder {
    pub fn new(alloc: &mut Allocation<'_, '_>, vreg: VReg) -> Self {
        let range = &alloc.ranges[vreg];
        let order = alloc.registers.order(range.class);
        let mut hints = SmallVec::new();
        let mut add = |reg: PhysReg| {
            if range.class.contains(reg) && alloc.registers.allows(reg) && !hints.contains(&reg) {
                hints.push(reg);
            }
        };
        match alloc.half_hints.get(&vreg).map(|&other| alloc.ranges[other].phys) {
            Some(Some(other)) => {
                add(PhysReg { first: other.first, count: range.class.lanes() as u8 })
            }
            // Only a low half can share a register with the whole that it is copied to.
            Some(None) if range.class.lanes() == 1 => {
                hints.extend(order.iter().copied().filter(|reg| reg.first % 2 == 0));
            }
            Some(None) => {}
            None => range.hints.iter().filter_map(|&hint| alloc.resolve(hint)).for_each(add),
        }
        Self {
            vreg,
            hints,
            registers: order,
            preserved: alloc.matrix.preserved_across(&range.interval),
        }
    }

    pub fn candidates(&self) -> impl Iterator<Item = PhysReg> + '_ {
        let others = self.registers.iter().filter(|reg| !self.hints.contains(reg));
        self.hints.iter().chain(others).copied()
    }

    pub fn first_free(&self, alloc: &mut Allocation<'_, '_>) -> Option<PhysReg> {
        for mut regs in [&self.hints[..], &self.registers] {
            while let Some(at) = alloc.matrix.first_vacant(&alloc.ranges[self.vreg].interval, regs)
            {
                if self.is_usable(alloc, regs[at]) {
                    return Some(regs[at]);
                }
                regs = &regs[at + 1..];
            }
        }
        None
    }

    #[inline]
    pub fn is_free(&self, alloc: &mut Allocation<'_, '_>, reg: PhysReg) -> bool {
        alloc.matrix.is_vacant(&alloc.ranges[self.vreg].interval, reg) && self.is_usable(alloc, reg)
    }

    /// Whether the register would be free if other ranges gave way.
    pub fn is_usable(&self, alloc: &Allocation<'_, '_>, reg: PhysReg) -> bool {
        self.preserved.as_ref().is_none_or(|preserved| preserved.contains(reg))
            && !(alloc.matrix.named.overlaps(reg) && meets_named_register(alloc, self.vreg, reg))
    }
}

fn meets_named_register(alloc: &Allocation<'_, '_>, vreg: VReg, reg: PhysReg) -> bool {
    let interval = &alloc.ranges[vreg].interval;
    alloc.matrix.fixed(reg).any(|(dword, fixed)| {
        // The lanes of the range that would lie in this dword, given the dword's own.
        let in_range = |lanes: LaneMask| match (2 * dword).checked_sub(reg.first.into()) {
            Some(offset) => LaneMask(lanes.0 << offset),
            None => LaneMask(lanes.0 >> 1),
        };
        interval.segments.iter().any(|own| {
            let others = fixed.segments.overlapping(own.start, own.end);
            others.filter(|other| in_range(other.value).overlaps(own.value)).any(|other| {
                let (start, end) = (own.start.max(other.start), own.end.min(other.end));
                let is_rewritten = [interval, fixed].into_iter().any(|each| {
                    let later = &each.accesses[each.first_access_from(&alloc.program, start)..];
                    let written_at = later.iter().filter(|access| access.writes()).map(|access| {
                        let slot = alloc.program.slot(access.node);
                        if access.early { slot.early() } else { slot.reg() }
                    });
                    written_at.take(1).any(|slot| slot < end)
                });
                is_rewritten || !starts_as_copy(alloc, vreg, reg, start, end)
            })
        })
    })
}

/// A range may overlap a named register for as long as one is a copy of the other.
fn starts_as_copy(
    alloc: &Allocation<'_, '_>,
    vreg: VReg,
    reg: PhysReg,
    start: SlotIndex,
    end: SlotIndex,
) -> bool {
    let place = |side: ir::RegOperand| match side.reg {
        Reg::Virt(each) => (each == vreg).then(|| reg.sub(side.sub)),
        _ => side.phys(),
    };
    start == start.reg()
        && end <= alloc.program.block(alloc.program.block_at(start)).end
        && alloc.as_copy(alloc.program.node_at(start)).is_some_and(|(to, from)| {
            to.reg != from.reg && place(to).is_some() && place(to) == place(from)
        })
}
