//! The part of LLVM's `si-optimize-exec-masking` that frees an SGPR. A divergent branch is allocated as
//!
//! ```text
//! saved = COPY $exec
//! mask = S_AND_B64 saved, condition
//! $exec = S_MOV_B64_term mask
//! ```
//!
//! and then becomes `saved = S_AND_SAVEEXEC_B64 condition`, which has no need of `mask`.

use ir::{Block, Function, Inst, Operand, Reg, RegFlags};
use target::isa::{Bank, Op, PhysReg};

/// How many instructions LLVM looks back for the copy of EXEC.
const WINDOW: usize = 25;

pub fn fold(func: &mut Function<'_>) {
    for block in func.layout.clone() {
        fold_block(func, block);
    }
}

/// The two sides of a copy or move between registers.
fn as_move(func: &Function<'_>, inst: Inst) -> Option<(PhysReg, PhysReg)> {
    let is_move = matches!(func.op(inst), Op::COPY | Op::S_MOV_B32_term | Op::S_MOV_B64_term);
    match func.operands(inst) {
        [Operand::Reg(to), Operand::Reg(from), ..] if is_move => to.phys().zip(from.phys()),
        _ => None,
    }
}

fn fold_block(func: &mut Function<'_>, block: Block) -> Option<()> {
    let insts = &func.blocks[block].insts;
    let first_terminator = func.first_terminator(block);
    let (set, (exec, mask)) = (first_terminator..insts.len()).find_map(|at| {
        Some((at, as_move(func, insts[at]).filter(|each| each.0.first == PhysReg::EXEC.first)?))
    })?;
    let (copy, saved) = (set.saturating_sub(WINDOW)..set)
        .rev()
        .find_map(|at| Some((at, as_move(func, insts[at]).filter(|each| each.1 == exec)?.0)))?;
    let logic = (copy + 1..set).find(|&at| func.modifies_phys(insts[at], mask))?;
    let opcode = func.opcode(insts[logic]).saveexec_form()?;
    let condition = match *func.operands(insts[logic]) {
        [Operand::Reg(to), a, b, ..] if to.phys() == Some(mask) => {
            let is_saved =
                |operand: Operand| operand.reg().is_some_and(|reg| reg.phys() == Some(saved));
            // The instruction's EXEC operand is its second.
            let commutes = func.opcode(insts[logic]).is_commutable();
            [(a, b), (b, a)]
                .into_iter()
                .find(|&(other, own)| commutes && is_saved(own) && !is_saved(other))?
                .0
        }
        _ => return None,
    };

    let touches =
        |inst: Inst, reg: PhysReg| func.reads_phys(inst, reg) || func.modifies_phys(inst, reg);
    let disturbs_saved = |&inst: &Inst| touches(inst, saved) || func.modifies_phys(inst, exec);
    // A vector copy depends on EXEC without naming it.
    let cannot_follow = |&inst: &Inst| {
        let is_vector = |reg: PhysReg| reg.bank() != Bank::Sgpr;
        let is_part = |reg: PhysReg| reg != mask && reg.overlaps(mask);
        touches(inst, exec)
            || func.modifies_phys(inst, mask)
            || func
                .regs(inst)
                .filter_map(|reg| reg.phys())
                .any(|reg| is_vector(reg) || is_part(reg))
    };
    let is_live_out = func
        .successors(block)
        .flat_map(|next| &func.blocks[next].liveins)
        .any(|livein| livein.0.overlaps(mask));
    if saved.overlaps(mask)
        || mask.overlaps(PhysReg::EXEC)
        || insts[copy..=set].iter().any(|&inst| func.is_bundled(inst))
        || insts[copy + 1..logic].iter().any(disturbs_saved)
        || insts[logic + 1..set].iter().any(cannot_follow)
        || insts[first_terminator..set]
            .iter()
            .any(|&inst| func.opcode(inst).without_term().is_none())
        || insts[set + 1..].iter().any(|&inst| func.reads_phys(inst, mask))
        || is_live_out
    {
        return None;
    }

    for at in logic + 1..set {
        let inst = func.blocks[block].insts[at];
        for reg in func.regs_mut(inst).filter(|reg| reg.phys() == Some(mask)) {
            reg.reg = Reg::Phys(exec);
            reg.flags.set(RegFlags::KILLED | RegFlags::RENAMABLE, false);
        }
    }
    let folded = func.build_inst(opcode, &[Operand::def(saved), condition]);
    let insts = &mut func.blocks[block].insts;
    insts[logic] = folded;
    insts.remove(set);
    insts.remove(copy);
    Some(())
}
