//! `branch-folder`: removes needless blocks and branches, and keeps one copy of what several blocks share.
//!
//! A prefix that both successors of a branch share is hoisted, and a tail that the ways into a block share is
//! merged. Neither takes in a `nomerge` instruction (PR 219842). Unlike LLVM's, the pass keeps the blocks in their
//! order, merges no tails of blocks that branch two ways, and mends PHIs, so it is sound in SSA too.
//!
//! Of 255 kernels it changed 130 after `finalize-isel` and 231 before the scheduler, where `llc-22 -run-pass` changed
//! 131 and 231.

mod prefix;
mod tails;
#[cfg(test)]
mod tests;

use analysis::Cfg;
use ir::{Block, Function, Inst, Operand, RegFlags};
use model::{Deadline, Result, Stage};
use target::isa::Op;

use crate::support::{
    Exit, Expression, Graph, PhysFacts, intersect_flags, may_merge, phi_operands_without, phis,
};
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "branch-folder",
    summary: "Hoists common prefixes, merges common tails, and removes empty blocks and needless branches",
    stages: &[Stage::Ssa, Stage::PreRa, Stage::PostRa],
    run,
};

/// Each step makes work for the others, but less each time. The bound keeps the total linear.
const MOST_ROUNDS: usize = 8;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let mut changes = 0;
    for _ in 0..MOST_ROUNDS {
        let (cfg, facts) = (Cfg::new(func), PhysFacts::new(func, context.abi));
        let mut folder = Folder {
            graph: Graph::open(func),
            func,
            facts,
            deadline: context.deadline,
            changes: 0,
        };
        folder.remove_unreachable(&cfg);
        for &block in &cfg.reverse_postorder {
            context.deadline.check()?;
            folder.simplify(block);
        }
        folder.merge_tails()?;
        cfg.reverse_postorder.iter().rev().for_each(|&block| folder.hoist_prefix(block));
        let Folder { graph, changes: made, .. } = folder;
        graph.close(func);
        changes += made;
        if made == 0 {
            break;
        }
    }
    for position in 1..func.layout.len() {
        changes += u32::from(fall_through(func, func.layout[position - 1], func.layout[position]));
    }
    Ok(changes)
}

struct Folder<'a, 's> {
    func: &'a mut Function<'s>,
    graph: Graph,
    facts: PhysFacts,
    deadline: Deadline,
    changes: u32,
}

impl Folder<'_, '_> {
    fn remove_unreachable(&mut self, cfg: &Cfg) {
        let func = &mut *self.func;
        let unreachable: Vec<Block> =
            func.layout.iter().copied().filter(|&block| !cfg.is_reachable(block)).collect();
        // A block that is entered in some hidden way may lead to any of the others.
        if unreachable.is_empty() || unreachable.iter().any(|&block| self.graph.is_pinned(block)) {
            return;
        }
        unreachable.iter().for_each(|&block| self.graph.remove(func, block));
        self.changes += unreachable.len() as u32;
        for &block in &cfg.reverse_postorder {
            for phi in phis(func, block).to_vec() {
                let operands = phi_operands_without(func, phi, |from| !cfg.is_reachable(from));
                func.set_operands(phi, &operands);
            }
        }
    }

    fn simplify(&mut self, block: Block) {
        let func = &mut *self.func;
        if let Some(Exit { start, conditional: Some((_, taken)), otherwise }) =
            Graph::exit(func, block)
            && otherwise == Some(taken)
        {
            self.graph.end_with_jump(func, block, start, taken);
            self.changes += 1;
        }
        while self.graph.absorb_successor(func, block) {
            self.changes += 1;
        }
        let is_empty = || {
            func.blocks[block]
                .insts
                .iter()
                .filter(|&&inst| !func.opcode(inst).is_debug())
                .nth(1)
                .is_none()
        };
        // An edge into PHIs needs a block for their copies.
        if let Some(to) = Graph::plain_successor(func, block)
            && to != block
            && is_empty()
            && !self.graph.is_pinned(block)
            && phis(func, to).is_empty()
        {
            for from in self.graph.predecessors(block).clone() {
                self.graph.redirect(func, from, block, to);
            }
            self.graph.remove(func, block);
            self.changes += 1;
        }
    }
}

/// Drops a branch to the next block, turning a conditional one round if that is the one. True if it did.
fn fall_through(func: &mut Function<'_>, block: Block, next: Block) -> bool {
    let Some(Exit { conditional, otherwise: Some(otherwise), .. }) = Exit::of(func, block) else {
        return false;
    };
    if otherwise != next {
        let Some((branch, _)) = conditional.filter(|&(_, taken)| taken == next) else {
            return false;
        };
        let Some(opposite) = Exit::opposite(func.opcode(branch)) else { return false };
        func.insts[branch].opcode = opposite;
        func.operands_mut(branch)[0] = Operand::Block(otherwise);
    }
    let last = func.blocks[block].insts.iter().rposition(|&inst| func.op(inst) == Op::S_BRANCH);
    last.map(|position| func.blocks[block].insts.remove(position)).is_some()
}

/// Whether one instruction may stand for this one and others like it.
fn is_shareable(func: &Function<'_>, inst: Inst) -> bool {
    let opcode = func.opcode(inst);
    let marks_a_place = (opcode.is_meta() && !matches!(opcode.op(), Op::IMPLICIT_DEF | Op::KILL))
        || func.text(func.insts[inst].trailer).contains("instr-symbol");
    may_merge(func, inst)
        && !(marks_a_place || opcode.is_phi() || opcode.is_inline_asm() || func.is_bundled(inst))
}

/// They do the same, to the same registers.
fn are_alike(func: &Function<'_>, first: Inst, second: Inst) -> bool {
    func.spelling(first) == func.spelling(second)
        && Expression::with_results(func, first) == Expression::with_results(func, second)
}

/// Makes what `kept` says of itself true where `gone` ran too.
fn unite(func: &mut Function<'_>, kept: Inst, gone: Inst) {
    intersect_flags(func, kept, gone);
    let theirs: Vec<RegFlags> = func.regs(gone).map(|reg| reg.flags).collect();
    for (reg, flags) in func.regs_mut(kept).zip(theirs) {
        for flag in [RegFlags::KILLED, RegFlags::DEAD, RegFlags::RENAMABLE] {
            reg.flags.set(flag, reg.flags.contains(flag) && flags.contains(flag));
        }
    }
    let [ours, theirs] = [kept, gone].map(|inst| func.text(func.insts[inst].memory));
    if ours != theirs {
        // With no memory operand, an access may be to anything.
        let is_known = !ours.is_empty()
            && !theirs.is_empty()
            && func.mem_operands(kept).count() < MOST_ACCESSES;
        let both = if is_known { format!("{ours}, {theirs}") } else { String::new() };
        func.insts[kept].memory = func.add_text(&both);
    }
}

/// LLVM's alias queries give up on an instruction with more memory operands than this.
const MOST_ACCESSES: usize = 16;
