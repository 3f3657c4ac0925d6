//! `si-opt-vgpr-liverange`: frees, in the first arm of a divergent branch, the VGPRs that only the second arm needs.
//!
//! A wave runs both arms, so the CFG has such a value live through the first. But the threads of the first arm never
//! run the second, and write only their own part of a register. A PHI between the arms says so: it has the value
//! when the first arm is skipped, and nothing after it.
//!
//! Unlike LLVM's, it leaves waterfall loops alone, and values that an instruction reads from other threads.

use analysis::{Cfg, DomTree, Liveness};
use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, Operand, Property, RegFlags, RegOperand, VReg};
use model::{Result, Stage};
use rustc_hash::{FxHashMap, FxHashSet};
use target::isa::{Bank, Op};

use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "si-opt-vgpr-liverange",
    summary: "Ends the live ranges of VGPRs in the arm of a divergent branch that does not need them",
    stages: &[Stage::Ssa],
    run,
};

/// A value that is freed in a first arm may then die in a branch within that arm, so each level of nesting can
/// take a round. The bound keeps the work linear.
const MOST_ROUNDS: usize = 8;

/// `head` ends in SI_IF, and goes to `flow` through the first arm or past it. `flow` ends in SI_ELSE.
struct IfElse {
    head: Block,
    flow: Block,
    join: Block,
}

fn target_of(func: &Function<'_>, block: Block, op: Op) -> Option<Block> {
    let terminators = &func.blocks[block].insts[func.first_terminator(block)..];
    let branch = terminators.iter().find(|&&inst| func.op(inst) == op)?;
    func.operands(*branch).iter().find_map(Operand::block)
}

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    if func.layout.iter().all(|&block| target_of(func, block, Op::SI_ELSE).is_none()) {
        return Ok(0);
    }
    let cfg = Cfg::new(func);
    let dominators = DomTree::new(&cfg);
    let mut changes = 0;
    for _ in 0..MOST_ROUNDS {
        match add_phis(func, &cfg, &dominators, context)? {
            0 => break,
            added => changes += added,
        }
        func.properties.set(Property::NoPhis, false);
    }
    Ok(changes)
}

fn add_phis(
    func: &mut Function<'_>,
    cfg: &Cfg,
    dominators: &DomTree,
    context: &Context<'_>,
) -> Result<u32> {
    let liveness = Liveness::new(func, cfg, context.deadline)?;
    // A value that some instruction reads from other threads is needed in all of them.
    let mut shared = EntitySet::new();
    for inst in func
        .all_insts()
        .filter(|&inst| func.is_convergent(inst) && !func.opcode(inst).is_inline_asm())
    {
        shared.extend(func.regs(inst).filter(|reg| reg.is_use()).filter_map(RegOperand::vreg));
    }

    // Each value's PHIs, outer ones first.
    let mut renamed: FxHashMap<VReg, Vec<(Block, VReg)>> = FxHashMap::default();
    let mut phis: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    let name_in = |names: &[(Block, VReg)], block: Block| {
        names.iter().rfind(|(flow, _)| dominators.dominates(*flow, block)).map(|&(_, name)| name)
    };
    for &flow in &dominators.preorder {
        let Some(shape) = if_else(func, cfg, dominators, flow) else { continue };
        context.deadline.check()?;
        for vreg in only_for_second_arm(func, &liveness, &shape) {
            let Some(class) = func.vregs[vreg].class.filter(|_| !shared.contains(vreg)) else {
                continue;
            };
            let (names, name) = (renamed.entry(vreg).or_default(), func.create_vreg(class));
            let before = name_in(names, shape.head).unwrap_or(vreg);
            let mut operands = vec![Operand::def(name)];
            for &from in cfg.predecessors(flow) {
                let flags = if from == shape.head { RegFlags::empty() } else { RegFlags::UNDEF };
                operands.extend([RegOperand::new(before, flags).into(), Operand::Block(from)]);
            }
            phis[flow].push(func.create_inst(Op::PHI.opcode(), &operands));
            names.push((flow, name));
        }
    }

    let mut changes = 0;
    for block in func.layout.clone() {
        context.deadline.check()?;
        for position in 0..func.blocks[block].insts.len() {
            let inst = func.blocks[block].insts[position];
            let is_phi = func.opcode(inst).is_phi();
            let mut operands = func.operands_mut(inst).iter_mut().peekable();
            while let Some(operand) = operands.next() {
                let from = operands.peek().and_then(|next| next.block()).filter(|_| is_phi);
                if let Some(reg) = operand.reg_mut().filter(|reg| reg.is_use())
                    && let Some(names) = reg.vreg().and_then(|vreg| renamed.get(&vreg))
                    && let Some(name) = name_in(names, from.unwrap_or(block))
                {
                    reg.reg = name.into();
                }
            }
        }
        changes += phis[block].len() as u32;
        func.blocks[block].insts.splice(..0, phis[block].iter().copied());
    }
    Ok(changes)
}

fn if_else(func: &Function<'_>, cfg: &Cfg, dominators: &DomTree, flow: Block) -> Option<IfElse> {
    let (join, head) = (target_of(func, flow, Op::SI_ELSE)?, dominators.parent(flow)?);
    let predecessors = cfg.predecessors(flow);
    (target_of(func, head, Op::SI_IF) == Some(flow)
        && predecessors.contains(&head)
        && predecessors.iter().all(|&from| !dominators.dominates(flow, from))
        && dominators.dominates(flow, join))
    .then_some(IfElse { head, flow, join })
}

/// The vector registers that are live between the arms for the sake of the second alone.
fn only_for_second_arm(func: &Function<'_>, liveness: &Liveness, shape: &IfElse) -> Vec<VReg> {
    let is_phi = |inst: &&Inst| func.opcode(**inst).is_phi();
    let in_flow =
        func.blocks[shape.flow].insts.iter().skip_while(is_phi).flat_map(|&inst| func.regs(inst));
    let join_phis = func.blocks[shape.join].insts.iter().take_while(is_phi);
    let passed_on =
        join_phis.flat_map(|&phi| func.phi_inputs(phi)).filter(|input| input.1 == shape.flow);
    let read = in_flow.chain(passed_on.map(|(reg, _)| reg)).filter(|reg| reg.reads());
    let mut needed: FxHashSet<VReg> = read.filter_map(RegOperand::vreg).collect();
    needed.extend(liveness.live_in(shape.join).map(|(vreg, _)| vreg));
    let live = liveness.live_in(shape.flow).map(|(vreg, _)| vreg);
    live.filter(|vreg| func.vregs[*vreg].bank != Bank::Sgpr && !needed.contains(vreg)).collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::optimize_body;

    fn lines(second_arm: &str, join: &str) -> Vec<String> {
        let exec = "implicit-def $exec, implicit-def dead $scc, implicit $exec";
        let body = format!(
            "bb.0:
            %0:vgpr_32 = COPY $vgpr0
            %1:sreg_64 = COPY $sgpr0_sgpr1
            %2:sreg_64 = SI_IF %1, %bb.2, {exec}
            bb.1:
            S_NOP 0, implicit %0
            bb.2:
            %3:sreg_64 = SI_ELSE %2, %bb.4, {exec}
            bb.3:
            {second_arm}
            bb.4:
            {join}
            SI_END_CF %3, {exec}
            S_ENDPGM 0"
        );
        let lines = optimize_body(&body, "gfx90a", "si-opt-vgpr-liverange").into_iter();
        lines.filter(|line| line.contains("PHI") || line.contains("S_NOP")).collect()
    }

    const USE: &str = "S_NOP 1, implicit %0, implicit %1";

    #[test]
    fn a_vgpr_that_dies_in_the_second_arm_is_undefined_after_the_first() {
        let wanted = [
            "S_NOP 0, implicit %0",
            "%4:vgpr_32 = PHI %0, %bb.0, undef %0, %bb.1",
            "S_NOP 1, implicit %4, implicit %1",
        ];
        assert_eq!(lines(USE, ""), wanted);
        let passed_on = lines("", "%4:vgpr_32 = PHI undef %0, %bb.2, %0, %bb.3");
        assert!(passed_on[2].ends_with("%5, %bb.3"), "{passed_on:?}");
    }

    #[test]
    fn a_vgpr_that_the_first_arms_threads_still_need_is_left() {
        let cases = [
            (USE, "S_NOP 2, implicit %0"),
            (USE, "%4:vgpr_32 = PHI %0, %bb.2, %0, %bb.3"),
            ("%4:sreg_32 = V_READLANE_B32 %0, 5", ""),
        ];
        for (second_arm, join) in cases {
            assert!(!lines(second_arm, join).concat().contains("undef"), "{second_arm} {join}");
        }
    }
}
