//! Rematerialisation: computing a value again where it is needed, in place of keeping or loading it.
//!
//! As in LLVM's `LiveRangeEdit`, the instruction is the one that defined the value in the original register, and each
//! of its inputs must still hold the same value at the new place. So no other range is made longer.

use ir::{Inst, Reg, RegFlags, RegOperand, VReg};
use target::isa::{LaneMask, Op, PhysReg};

use super::interval::Access;
use super::program::{Kind, Node};
use super::slot::SlotIndex;
use super::state::Allocation;
use super::values::Value;

/// Whether the instruction only computes its first operand from the others, with the same result anywhere.
pub fn is_rematerializable(alloc: &Allocation<'_, '_>, inst: Inst) -> bool {
    let (func, opcode) = (&*alloc.func, alloc.func.opcode(inst));
    let is_eligible =
        opcode.is_rematerializable(alloc.target.rules) || opcode.op() == Op::IMPLICIT_DEF;
    let mut regs = func.regs(inst);
    let Some(result) =
        regs.next().filter(|reg| is_eligible && reg.is_def()).and_then(RegOperand::vreg)
    else {
        return false;
    };
    // Only the lanes that are on when a vector value is used matter, so EXEC may have changed.
    let is_constant = |reg: PhysReg| {
        (PhysReg::EXEC.contains(reg) && !alloc.ranges[result].is_scalar())
            || !(alloc.written.overlaps(reg) || alloc.registers.exists(reg))
    };
    regs.all(|reg| reg.is_use() && reg.tied_to().is_none() && reg.phys().is_none_or(is_constant))
        && !func.has_side_effects(inst)
        && !func.may_store(inst)
        && !func.may_raise_fp_exception(inst)
        && (!func.may_load(inst)
            || func.mem_operands(inst).next().is_some_and(|each| each.invariant))
}

/// An instruction that would give `vreg` the value that it has at `point`, if it were repeated there.
pub fn candidate(alloc: &Allocation<'_, '_>, vreg: VReg, point: SlotIndex) -> Option<Inst> {
    let original = alloc.ranges[vreg].original;
    let Value::Def(def) = alloc.value_at(original, point)? else { return None };
    let inst = alloc
        .program
        .only_inst(alloc.func, def)
        .filter(|&inst| is_rematerializable(alloc, inst))?;
    let is_available = |reg: RegOperand| {
        reg.vreg().is_none_or(|input| {
            let range = &alloc.ranges[input];
            alloc.program.nodes[def].kind == Kind::Code
                && reg.reads()
                && range.original != original
                && range.is_scalar() == alloc.scalar
                && range.is_in_use()
                && range.interval.lanes_at(point).covers(reg.sub.lanes(range.lanes()))
                && alloc.value_at(input, point).is_some_and(|value| {
                    alloc.value_at(input, alloc.program.slot(def).before()) == Some(value)
                })
        })
    };
    let mut regs = alloc.func.regs(inst);
    let result = regs.next()?;
    ((result.sub.is_whole() || result.is_undef()) && regs.all(is_available)).then_some(inst)
}

pub fn cheap_candidate(alloc: &Allocation<'_, '_>, vreg: VReg, point: SlotIndex) -> Option<Inst> {
    candidate(alloc, vreg, point)
        .filter(|&inst| alloc.func.opcode(inst).is_cheap_as_move(alloc.target.rules))
}

/// Inserts a copy of a `candidate` that defines `to`. Its inputs are live there already.
pub fn rematerialize(alloc: &mut Allocation<'_, '_>, recipe: Inst, before: Node, to: VReg) {
    let inst = alloc.func.clone_inst(recipe);
    alloc.repeats.push((inst, recipe));
    let node = alloc.program.insert(before, Kind::Code, Some(inst));
    for reg in alloc.func.regs_mut(inst) {
        if reg.is_def() {
            reg.reg = Reg::Virt(to);
            reg.flags.set(RegFlags::DEAD, false);
        }
        let Some(range) = reg.vreg().map(|vreg| &mut alloc.ranges[vreg]) else { continue };
        let lanes: LaneMask = reg.sub.lanes(range.lanes());
        let access = if reg.is_def() {
            Access { early: reg.is_early_clobber(), ..Access::defining(node, lanes) }
        } else {
            Access::reading(node, lanes)
        };
        range.interval.add(&alloc.program, access);
    }
}
