//! Structural rules that every pass must keep. Tests check them between passes.

use cranelift_entity::{EntitySet, SecondaryMap};
use model::{Error, Result, Stage};
use target::isa::LaneMask;

use super::{Block, Function, Inst, InstFlags, VReg, print_inst};

/// `dominates` answers for two blocks, and is asked only of a function in SSA.
pub fn verify(func: &Function<'_>, dominates: impl Fn(Block, Block) -> bool) -> Result<()> {
    let broken = |inst: Inst, rule: &str| {
        func.locate(Error::internal(format!("{rule}: {}", print_inst(func, inst))), inst)
    };
    let mut in_layout = EntitySet::new();
    let mut predecessors: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    for &block in &func.layout {
        if !in_layout.insert(block) {
            return Err(Error::internal(format!(
                "bb.{} is laid out twice",
                func.blocks[block].number
            )));
        }
        func.successors(block).for_each(|successor| predecessors[successor].push(block));
    }
    let mut placed = EntitySet::new();
    let mut definitions: SecondaryMap<VReg, Option<(Block, usize)>> = SecondaryMap::new();
    for &block in &func.layout {
        let data = &func.blocks[block];
        if !func.successors(block).all(|successor| in_layout.contains(successor)) {
            return Err(Error::internal(format!(
                "bb.{} has a successor that was deleted",
                data.number
            )));
        }
        let (mut past_phis, mut in_terminators) = (false, false);
        for (position, &inst) in data.insts.iter().enumerate() {
            let opcode = func.opcode(inst);
            if !placed.insert(inst) {
                return Err(broken(inst, "an instruction is in two places"));
            } else if func.regs(inst).filter(|reg| reg.is_def()).ne(func.defs(inst)) {
                return Err(broken(inst, "an operand was made a definition in place"));
            } else if opcode.is_phi() && past_phis {
                return Err(broken(inst, "a PHI follows another kind of instruction"));
            } else if in_terminators
                && !opcode.is_terminator()
                && !opcode.is_debug()
                && !func.has_side_effects(inst)
            {
                return Err(broken(inst, "an instruction follows a terminator"));
            }
            past_phis |= !opcode.is_phi();
            in_terminators |= opcode.is_terminator() && !func.has_flag(inst, InstFlags::IN_BUNDLE);
            if opcode.is_phi() {
                let mut from: Vec<Block> = func.phi_inputs(inst).map(|(_, from)| from).collect();
                let mut expected = predecessors[block].clone();
                for blocks in [&mut from, &mut expected] {
                    blocks.sort_unstable();
                    blocks.dedup();
                }
                if from != expected {
                    return Err(broken(inst, "a PHI's blocks are not the predecessors"));
                }
            } else if opcode.is_branch() {
                let mut targets = func.operands(inst).iter().filter_map(|operand| operand.block());
                if !targets
                    .all(|target| func.successors(block).any(|successor| successor == target))
                {
                    return Err(broken(inst, "a branch's target is not a successor"));
                }
            }
            for (vreg, lanes, reg) in func.vreg_operands(inst) {
                if lanes != reg.sub.lanes(LaneMask::ALL) && !reg.sub.is_whole() {
                    return Err(broken(inst, "a sub-register index is outside its register"));
                }
                if reg.is_def() {
                    definitions[vreg] = Some((block, position));
                }
            }
        }
    }
    let is_ssa = func.stage() <= Stage::Ssa;
    for &block in &func.layout {
        for (position, &inst) in func.blocks[block].insts.iter().enumerate() {
            let reaches = |vreg: VReg, block: Block, position: usize| match definitions[vreg] {
                Some((home, defined_at)) if home == block => !is_ssa || defined_at < position,
                Some((home, _)) => !is_ssa || dominates(home, block),
                None => false,
            };
            let is_sound = if func.opcode(inst).is_phi() {
                let mut inputs = func.phi_inputs(inst).filter(|(reg, _)| reg.reads());
                inputs.all(|(reg, from)| {
                    reg.vreg().is_none_or(|vreg| reaches(vreg, from, usize::MAX))
                })
            } else {
                func.vreg_operands(inst)
                    .all(|(vreg, _, reg)| !reg.reads() || reaches(vreg, block, position))
            };
            if !is_sound {
                return Err(broken(inst, "a use is not reached by a definition"));
            }
        }
    }
    Ok(())
}
