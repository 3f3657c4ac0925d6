//! Partial redundancy: where one twin may run after the other without being dominated by it, a third is put in
//! their common dominator. Elimination then finds both redundant.

use std::cell::LazyCell;
use std::collections::hash_map::Entry;

use analysis::{Loops, block_frequencies};
use ir::{Block, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use model::Result;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::PhysReg;

use super::{Cse, is_candidate};
use crate::support::{Expression, append};

/// LLVM takes a block to be reachable once it has searched this many without an answer.
const MOST_SEARCHED: usize = 32;
/// The farthest that an expression is lifted up the dominator tree, which keeps the work linear.
const MOST_LEVELS: usize = 256;
/// Frequencies that should be equal differ by the rounding of branch probabilities.
const ROUNDING: f64 = 1e-6;

impl Cse<'_, '_> {
    pub(super) fn complete_partial_redundancies(
        &mut self,
        order: &[Block],
        loops: &Loops,
    ) -> Result<()> {
        let func = &*self.func;
        let frequency = LazyCell::new(|| block_frequencies(func, self.cfg, loops));
        let mut seen: FxHashMap<u64, (Inst, Block)> = FxHashMap::default();
        let mut lifted = Vec::new();
        for &block in order {
            self.deadline.check()?;
            for (position, &inst) in func.blocks[block].insts.iter().enumerate() {
                let Some(result) = self.liftable_result(inst) else { continue };
                let expression = Expression::of(func, inst);
                let (twin, other) = match seen.entry(expression.key()) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert((inst, block));
                        continue;
                    }
                };
                if !self.dominators.dominates(*other, block)
                    && let Some(above) =
                        std::iter::successors(Some(block), |&each| self.dominators.parent(each))
                            .take(MOST_LEVELS)
                            .find(|&each| self.dominators.dominates(each, *other))
                    && frequency[above] <= (frequency[block] + frequency[*other]) * (1.0 + ROUNDING)
                    && (may_reach(func, *other, block) || may_reach(func, block, *other))
                    && Expression::of(func, *twin) == expression
                    && self.has_sources_in(above, inst, block, position)
                    && self.pays(inst, block, result, None, above)
                {
                    *other = above;
                    lifted.push((above, inst, result));
                }
            }
        }
        drop(frequency);
        lifted.sort_by_key(|&(above, ..)| above);
        for group in lifted.chunk_by(|first, second| first.0 == second.0) {
            let copies: Vec<Inst> = group
                .iter()
                .filter_map(|&(above, inst, result)| self.duplicate(inst, result, above))
                .collect();
            self.changes += copies.len() as u32;
            append(self.func, group[0].0, copies);
        }
        Ok(())
    }

    /// The only result of an instruction that is safe to run early and worth keeping.
    fn liftable_result(&self, inst: Inst) -> Option<VReg> {
        let (func, opcode) = (&*self.func, self.func.opcode(inst));
        let liftable = !opcode.is_cheap_as_move(self.rules)
            && !opcode.is_not_duplicable()
            && !func.may_load(inst)
            && !func.is_convergent(inst)
            && is_candidate(func, inst)
            && func.defs(inst).count() == 1;
        func.operands(inst).first()?.reg().filter(|reg| liftable && reg.is_def())?.vreg()
    }

    /// Whether the instruction's sources hold the same values just before the terminators of `above`.
    fn has_sources_in(&self, above: Block, inst: Inst, block: Block, position: usize) -> bool {
        let func = &*self.func;
        let physical: SmallVec<[PhysReg; 4]> =
            func.regs(inst).filter_map(RegOperand::phys).collect();
        let mut sources = func.regs(inst).filter(|reg| reg.reads()).filter_map(RegOperand::vreg);
        sources
            .all(|vreg| self.index.def(vreg).is_some_and(|def| !func.opcode(def).is_terminator()))
            && (physical.is_empty()
                || self.survive(&physical, (above, func.first_terminator(above)), block, position))
    }

    fn duplicate(&mut self, inst: Inst, result: VReg, above: Block) -> Option<Inst> {
        let result = self.func.create_vreg(self.func.vregs[result].class?);
        let copy = self.func.clone_inst(inst);
        if let [Operand::Reg(def), ..] = self.func.operands_mut(copy) {
            def.reg = result.into();
        }
        self.func.regs_mut(copy).for_each(|reg| reg.flags.set(RegFlags::KILLED, false));
        self.index.add(self.func, copy, above);
        Some(copy)
    }
}

fn may_reach(func: &Function<'_>, from: Block, to: Block) -> bool {
    let (mut pending, mut searched) = (vec![from], SmallVec::<[Block; MOST_SEARCHED]>::new());
    while let Some(block) = pending.pop() {
        if !searched.contains(&block) {
            searched.push(block);
            if block == to || searched.len() == MOST_SEARCHED {
                return true;
            }
            pending.extend(func.successors(block));
        }
    }
    false
}
