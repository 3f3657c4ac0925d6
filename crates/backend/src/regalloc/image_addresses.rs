//! LLVM's `amdgpu-nsa-reassign`. On GFX10 and GFX11 an image instruction is shorter if its address operands are in
//! consecutive VGPRs, so they are moved there if that costs no occupancy.

use ir::{Reg, VReg};
use model::Result;
use target::isa::{Bank, PhysReg, Role};

use super::clauses;
use super::order::AllocationOrder;
use super::program::{Kind, Node};
use super::state::Allocation;
use crate::Context;

pub fn gather(alloc: &mut Allocation<'_, '_>, context: &Context<'_>) -> Result<()> {
    let images: Vec<Vec<VReg>> =
        alloc.program.nodes.keys().filter_map(|node| movable_addresses(alloc, node)).collect();
    let mut images_of = rustc_hash::FxHashMap::<VReg, Vec<usize>>::default();
    for (index, addresses) in images.iter().enumerate() {
        addresses.iter().for_each(|&vreg| images_of.entry(vreg).or_default().push(index));
    }
    let limit = alloc.target.max_vgprs(clauses::scheduled_waves(alloc, context));
    for addresses in &images {
        if are_consecutive(alloc, addresses) {
            continue;
        }
        alloc.deadline.check()?;
        let sharers = addresses.iter().flat_map(|vreg| &images_of[vreg]).map(|&at| &images[at]);
        let settled: Vec<_> = sharers.filter(|other| are_consecutive(alloc, other)).collect();
        let homes: Vec<PhysReg> =
            addresses.iter().filter_map(|&vreg| alloc.unassign(vreg)).collect();
        let place = free_stretch(alloc, addresses, limit);
        assign_all(alloc, addresses, place.as_ref().unwrap_or(&homes));
        if !settled.iter().all(|other| are_consecutive(alloc, other)) {
            assign_all(alloc, addresses, &homes);
        }
    }
    Ok(())
}

fn assign_all(alloc: &mut Allocation<'_, '_>, vregs: &[VReg], regs: &[PhysReg]) {
    vregs.iter().for_each(|&vreg| _ = alloc.unassign(vreg));
    vregs.iter().zip(regs).for_each(|(&vreg, &reg)| alloc.assign(vreg, reg));
}

fn are_consecutive(alloc: &Allocation<'_, '_>, vregs: &[VReg]) -> bool {
    let first = |vreg: VReg| alloc.ranges[vreg].phys.map_or(0, |reg| reg.first);
    vregs.windows(2).all(|pair| first(pair[0]) + 2 == first(pair[1]))
}

/// The lowest VGPRs under `limit` that are free for the ranges in turn.
fn free_stretch(
    alloc: &mut Allocation<'_, '_>,
    vregs: &[VReg],
    limit: u32,
) -> Option<Vec<PhysReg>> {
    let orders: Vec<_> = vregs.iter().map(|&vreg| AllocationOrder::new(alloc, vreg)).collect();
    (0..(limit + 1).saturating_sub(vregs.len() as u32)).find_map(|first| {
        let regs = (first..).map(|index| PhysReg::tuple(Bank::Vgpr, index, 1));
        let free = orders.iter().zip(regs).map(|(order, reg)| {
            let would_be_saved =
                alloc.registers.callee_saved.contains(reg) && !alloc.matrix.is_assigned(reg);
            let is_allowed =
                alloc.registers.allows(reg) && alloc.ranges[order.vreg].class.contains(reg);
            (is_allowed && !would_be_saved && order.is_free(alloc, reg)).then_some(reg)
        });
        free.collect()
    })
}

/// An image instruction's separate addresses, if each is a whole VGPR of its own that no hint holds in place.
fn movable_addresses(alloc: &Allocation<'_, '_>, node: Node) -> Option<Vec<VReg>> {
    let inst = alloc.program.only_inst(alloc.func, node)?;
    let opcode = Some(alloc.func.opcode(inst)).filter(|opcode| opcode.is_image())?;
    if alloc.program.nodes[node].kind != Kind::Code || !opcode.is_nsa() {
        return None;
    }
    let positions = opcode.operand_index(Role::Vaddr0)?..opcode.operand_index(Role::Srsrc)?;
    let mut addresses = Vec::new();
    for operand in alloc.func.operands(inst).get(positions)? {
        let vreg = operand.reg()?.vreg().filter(|vreg| !addresses.contains(vreg))?;
        let range = &alloc.ranges[vreg];
        let is_pinned = range.hints.contains(&Reg::Phys(range.phys?));
        if range.class.lanes() != 2 || range.original != vreg || !range.is_in_use() || is_pinned {
            return None;
        }
        addresses.push(vreg);
    }
    Some(addresses)
}
