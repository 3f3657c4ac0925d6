//! What comes before allocation: a look at whether it is possible, and LLVM's `amdgpu-pre-ra-optimizations`.

use cranelift_entity::{EntityRef, EntitySet};
use ir::{Function, Inst, Operand};
use model::{Finding, FindingCode};
use rustc_hash::FxHashMap;
use target::isa::{Bank, LaneMask, Op, RegClass, SubReg};

use super::slot::SlotIndex;
use super::state::Allocation;
use super::{clauses, edit};
use crate::Context;

/// Why a function cannot be allocated, and where.
type Obstacle = (&'static str, Option<Inst>);

/// An allocatable class for each virtual register.
pub fn classes(func: &mut Function<'_>) -> Result<Vec<RegClass>, Obstacle> {
    if func.insts.len() + func.layout.len() >= SlotIndex::MOST_ANCHORS {
        return Err(("the function is too long", None));
    }
    let usable = |class: RegClass| match class.is_allocatable() && class.members().next().is_some()
    {
        true => Some(class),
        false => RegClass::widest(class.bank(), class.lanes(), false),
    };
    let mut known = FxHashMap::default();
    let mut usable = |class| *known.entry(class).or_insert_with(|| usable(class));
    let classes: Vec<Option<RegClass>> =
        func.vregs.values().map(|data| usable(data.class?)).collect();
    let mut loose_ties = Vec::new();
    for inst in func.all_insts() {
        let obstacle = |text| Err((text, Some(inst)));
        if matches!(func.op(inst), Op::PHI | Op::REG_SEQUENCE | Op::INSERT_SUBREG) {
            return obstacle("run phi-node-elimination and twoaddressinstruction first");
        }
        let operands = func.operands(inst);
        for (index, operand) in operands.iter().enumerate() {
            let Operand::Reg(reg) = operand else { continue };
            if let Some(vreg) = reg.vreg() {
                if classes[vreg.index()].is_none() {
                    return obstacle("a register has no class that we know");
                } else if !reg.sub.is_whole()
                    && !func.vregs[vreg].lanes.covers(reg.sub.lanes(LaneMask::ALL))
                {
                    return obstacle("a sub-register index is outside its register");
                }
            }
            let Some(def) = reg.tied_to() else { continue };
            let tied = operands.get(def).and_then(Operand::reg);
            match tied.filter(|def| {
                (def.reg, def.sub) != (reg.reg, reg.sub) && def.vreg().or(reg.vreg()).is_some()
            }) {
                Some(def) if reg.is_undef() => loose_ties.push((inst, index, def)),
                Some(_) => {
                    return obstacle("tied operands differ: run twoaddressinstruction first");
                }
                None => {}
            }
        }
    }
    for (inst, index, def) in loose_ties {
        if let Some(reg) = func.operands_mut(inst)[index].reg_mut() {
            (reg.reg, reg.sub) = (def.reg, def.sub);
        }
    }
    let unused = RegClass::widest(Bank::Vgpr, 2, false);
    Ok(classes.into_iter().filter_map(|class| class.or(unused)).collect())
}

/// Makes one instruction of the two that set the halves of a 64-bit SGPR constant, so that it can be repeated.
pub fn join_constants(func: &mut Function<'_>) {
    let (mov, joined) = (Op::S_MOV_B32.opcode(), Op::S_MOV_B64_IMM_PSEUDO.opcode());
    // The first half that was seen of each register, and then both.
    let (mut halves, mut pairs) = (FxHashMap::default(), Vec::new());
    for &block in &func.layout {
        for &inst in &func.blocks[block].insts {
            if func.opcode(inst) == mov
                && let [Operand::Reg(to), Operand::Imm(value)] = *func.operands(inst)
                && !func.is_bundled(inst)
                && let Some(vreg) =
                    to.vreg().filter(|&vreg| to.is_def() && func.vregs[vreg].lanes.dwords() == 2)
                && (0..2).any(|half| to.sub == SubReg::dwords(half, 1))
            {
                let bits = i64::from(value as u32) << (16 * to.sub.offset);
                match halves.insert(vreg, (block, to.sub, inst, bits)) {
                    Some((home, sub, first, others)) if home == block && sub != to.sub => {
                        pairs.push((vreg, first, inst, bits | others));
                    }
                    _ => {}
                }
            }
        }
    }
    if pairs.is_empty() {
        return;
    }
    let mut defs = vec![0u8; func.vregs.len()];
    let defined = func.all_insts().flat_map(|inst| func.vreg_defs(inst));
    defined.for_each(|(vreg, ..)| defs[vreg.index()] = defs[vreg.index()].saturating_add(1));
    let mut removed = EntitySet::new();
    for (vreg, first, second, value) in pairs.into_iter().filter(|pair| defs[pair.0.index()] == 2) {
        func.insts[first].opcode = joined;
        func.set_operands(first, &[Operand::def(vreg), Operand::Imm(value)]);
        removed.insert(second);
    }
    if !removed.is_empty() {
        func.blocks
            .values_mut()
            .for_each(|block| block.insts.retain(|&inst| !removed.contains(inst)));
    }
}

/// Says so if a stated `amdgpu-agpr-alloc` leaves too few AGPRs for the mode 2 handoffs. If it leaves none,
/// their results go in VGPRs.
pub fn respect_agpr_bound(alloc: &mut Allocation<'_, '_>, context: &mut Context<'_>) {
    let bounded = alloc.func.all_insts().take_while(|_| context.abi.has_agpr_bound);
    let handoffs: Vec<Inst> =
        bounded.filter(|&inst| alloc.func.op(inst) == Op::REGALLOC_HANDOFF_AGPR).collect();
    let Some(&first) = handoffs.first() else { return };
    let needed = clauses::pressures(alloc).iter().map(|each| each.agpr).fold(1, u32::max);
    let allowed = context.abi.budget.agprs;
    if needed <= allowed {
        return;
    }
    let outcome =
        if allowed == 0 { "its result stays in a VGPR" } else { "some values move out of them" };
    let message = format!(
        "amdgpu-agpr-alloc leaves {allowed} AGPRs, and the function needs {needed} with its mode 2 handoff, \
             so {outcome}"
    );
    let finding = Finding::new(FindingCode::AgprAllocTooSmall, message);
    context.findings.push(finding.at(alloc.func.line(first)));
    if allowed == 0 {
        handoffs
            .iter()
            .for_each(|&inst| alloc.func.insts[inst].opcode = Op::REGALLOC_HANDOFF_AV.opcode());
        for vreg in alloc.ranges.keys() {
            if alloc.ranges[vreg].class.bank() == Bank::Agpr {
                edit::inflate(alloc, vreg);
            }
        }
    }
}
