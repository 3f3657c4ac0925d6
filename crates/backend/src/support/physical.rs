//! The physical registers of a function that is not allocated yet: which are constant, and which cross blocks.

use analysis::Abi;
use ir::{Block, Function, Inst, Operand, RegOperand};
use target::isa::{Op, PhysReg, RegSet, Role};

use super::DefUse;

pub struct PhysFacts {
    written: RegSet,
    /// Read in some block that neither defines them first nor lists them in `liveins`.
    unlisted: RegSet,
    set_aside: RegSet,
    /// Some instruction is one of `sets_exec_directly`.
    pub has_direct_exec_write: bool,
}

impl PhysFacts {
    pub fn new(func: &Function<'_>, abi: &Abi) -> Self {
        let mut facts = Self {
            written: RegSet::default(),
            unlisted: RegSet::default(),
            set_aside: RegSet::default(),
            has_direct_exec_write: false,
        };
        abi.reserved.iter().for_each(|&reg| facts.set_aside.insert(reg));
        let trusts_lists = func.tracks_liveness();
        let entry_is_target =
            func.layout.iter().any(|&block| func.successors(block).any(|to| to == func.entry()));
        for &block in &func.layout {
            let has_predecessors = block != func.entry() || entry_is_target;
            let mut known = RegSet::default();
            if trusts_lists {
                func.blocks[block].liveins.iter().for_each(|&(reg, _)| known.insert(reg));
            }
            for &inst in &func.blocks[block].insts {
                let mut defines = false;
                for (operand, reg) in func.regs(inst).filter_map(|reg| Some((reg, reg.phys()?))) {
                    defines |= operand.is_def();
                    if has_predecessors && operand.reads() && !known.contains(reg) {
                        facts.unlisted.insert(reg);
                    }
                }
                if defines {
                    for reg in func.defs(inst).filter_map(RegOperand::phys) {
                        known.insert(reg);
                        facts.written.insert(reg);
                    }
                    facts.has_direct_exec_write |= sets_exec_directly(func, inst);
                }
            }
        }
        facts
    }

    /// Its value may matter where no operand says so.
    pub fn is_reserved(&self, reg: PhysReg) -> bool {
        match reg.numbered() {
            Some(_) => self.set_aside.overlaps(reg),
            None => reg != PhysReg::SCC && !PhysReg::VCC.contains(reg),
        }
    }

    /// Nothing writes it, and the allocator will not.
    pub fn is_constant(&self, reg: PhysReg) -> bool {
        !self.written.overlaps(reg) && (self.is_reserved(reg) || reg == PhysReg::SCC)
    }

    /// Every register that may be live into one of the block's successors.
    pub fn live_out(&self, func: &Function<'_>, block: Block) -> RegSet {
        let mut live = RegSet::default();
        if func.successors(block).len() > 0 {
            live.union_with(&self.unlisted);
        }
        for successor in func.successors(block) {
            func.blocks[successor].liveins.iter().for_each(|&(reg, _)| live.insert(reg));
        }
        live
    }
}

/// Writes EXEC, and is not one of the pseudos of structured control flow. Under those alone, a block runs for
/// no thread that did not run the blocks that dominate it.
pub fn sets_exec_directly(func: &Function<'_>, inst: Inst) -> bool {
    func.regs(inst)
        .any(|reg| reg.is_def() && reg.phys().is_some_and(|reg| reg.overlaps(PhysReg::EXEC)))
        && !func.opcode(inst).is_si_pseudo()
}

/// Whether `operand` is a use of EXEC that only says which threads take part, so that the instruction may as
/// well run for more of them.
pub fn ignores_exec(func: &Function<'_>, index: &DefUse, inst: Inst, operand: RegOperand) -> bool {
    let opcode = func.opcode(inst);
    if operand.phys() != Some(PhysReg::EXEC) || !operand.is_implicit() || !opcode.is_valu() {
        return false;
    }
    if !opcode.is_compare() {
        return opcode.op() != Op::V_READFIRSTLANE_B32;
    }
    // A comparison gives 0 for a thread that is off, which shows unless every use masks it anyway.
    // LLVM does not know `$exec_lo` for such a mask.
    let masks = |user: Inst| match func.op(user) {
        Op::S_AND_SAVEEXEC_B32 | Op::S_AND_SAVEEXEC_B64 => true,
        Op::S_AND_B32 | Op::S_AND_B64 => {
            func.regs(user).any(|reg| reg.reads() && reg.phys() == Some(PhysReg::EXEC))
        }
        _ => false,
    };
    let result = func.named_operand(inst, Role::Sdst).as_ref().and_then(Operand::reg);
    result.and_then(RegOperand::vreg).is_some_and(|mask| index.users(func, mask).all(masks))
}

/// Turns the physical registers that are read after `inst` into those that are read from just before it.
pub fn step_back(func: &Function<'_>, inst: Inst, read: &mut RegSet) {
    if func.affects_liveness(inst) {
        let named = func.operands(inst).iter().filter_map(Operand::physical_reg);
        named.clone().filter(|(_, operand)| operand.is_def()).for_each(|(reg, _)| read.remove(reg));
        named.filter(|(_, operand)| operand.reads()).for_each(|(reg, _)| read.insert(reg));
    }
}
