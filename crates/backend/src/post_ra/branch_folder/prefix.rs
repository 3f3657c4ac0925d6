//! Hoisting what both successors of a branch start with.

use ir::{Block, Function, Inst, Reg, RegFlags, RegOperand};

use super::{Folder, are_alike, is_shareable, unite};
use crate::support::{Graph, append, is_movable, is_mutable_load, terminators};

impl Folder<'_, '_> {
    pub(super) fn hoist_prefix(&mut self, block: Block) {
        let func = &mut *self.func;
        let Some(exit) = Graph::exit(func, block) else { return };
        let (Some((_, taken)), Some(otherwise)) = (exit.conditional, exit.otherwise) else {
            return;
        };
        let arms = [taken, otherwise];
        if taken == otherwise || arms.iter().any(|&arm| self.graph.sole_predecessor(arm).is_none())
        {
            return;
        }
        let code = |arm: Block| {
            func.blocks[arm].insts.iter().copied().filter(|&inst| !func.opcode(inst).is_debug())
        };
        let crossed = terminators(func, block);
        let can_rise = |&(first, second): &(Inst, Inst)| {
            let is_free = |inst| {
                is_shareable(func, inst) && is_movable(func, inst) && !is_mutable_load(func, inst)
            };
            is_free(first)
                && is_free(second)
                && are_alike(func, first, second)
                && !crossed.iter().any(|&terminator| depend(func, first, terminator))
        };
        let pairs: Vec<(Inst, Inst)> =
            code(taken).zip(code(otherwise)).take_while(can_rise).collect();
        for arm in arms {
            let (mut insts, mut left) = (std::mem::take(&mut func.blocks[arm].insts), pairs.len());
            insts.retain(|&inst| {
                let has_risen = left > 0 && !func.opcode(inst).is_debug();
                left -= usize::from(has_risen);
                !has_risen
            });
            func.blocks[arm].insts = insts;
        }
        for &(kept, gone) in &pairs {
            unite(func, kept, gone);
            func.regs_mut(kept).for_each(|reg| reg.flags.set(RegFlags::KILLED, false));
            let defs: Vec<RegOperand> = func.defs(kept).collect();
            for (def, reg) in defs.into_iter().filter_map(|def| Some((def, def.phys()?))) {
                for arm in arms {
                    let liveins = &mut func.blocks[arm].liveins;
                    liveins.retain(|&(listed, _)| !reg.contains(listed));
                    liveins.extend(
                        (!def.is_dead() && !self.facts.is_reserved(reg)).then_some((reg, None)),
                    );
                }
            }
        }
        if !pairs.is_empty() {
            self.changes += pairs.len() as u32;
            append(func, block, pairs.into_iter().map(|(kept, _)| kept));
        }
    }
}

/// One writes a register that the other names.
fn depend(func: &Function<'_>, first: Inst, second: Inst) -> bool {
    let meet = |first: Reg, second: Reg| match (first, second) {
        (Reg::Phys(first), Reg::Phys(second)) => first.overlaps(second),
        _ => first == second && first != Reg::None,
    };
    func.regs(first).any(|ours| {
        func.regs(second)
            .any(|theirs| (ours.is_def() || theirs.is_def()) && meet(ours.reg, theirs.reg))
    })
}
