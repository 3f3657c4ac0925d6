//! Twins that read or write physical registers. These are not in SSA, so the code between the two decides.

use ir::{Block, Inst, RegFlags};
use smallvec::SmallVec;
use target::isa::PhysReg;

use super::{Cse, Site};
use crate::support::ignores_exec;

/// How many instructions LLVM's AMDGPU back end looks through for a write or a read.
const LOOK_AHEAD: usize = 500;

type Registers = SmallVec<[PhysReg; 4]>;

impl Cse<'_, '_> {
    /// The physical results that later code would take from `twin`. None if the twin cannot stand in.
    pub(super) fn inherited_registers(&self, site: Site, twin: Site) -> Option<Registers> {
        let func = &*self.func;
        let (mut read, mut written, mut live) =
            (Registers::new(), Registers::new(), Registers::new());
        for (operand, reg) in func.regs(site.inst).filter_map(|reg| Some((reg, reg.phys()?))) {
            if operand.is_def() {
                written.push(reg);
                if !operand.is_dead() && !self.is_overwritten_unread(reg, site) {
                    live.push(reg);
                }
            } else if !(self.facts.is_constant(reg)
                || (site.exec == twin.exec && ignores_exec(func, &self.index, site.inst, operand)))
            {
                read.push(reg);
            }
        }
        if read.is_empty() && live.is_empty() {
            return Some(live);
        }
        let updates_in_place =
            written.iter().any(|def| read.iter().any(|used| used.overlaps(*def)));
        // Only SCC may become live between blocks: the allocator needs the others.
        let ties_down = site.block != twin.block && live.iter().any(|&reg| reg != PhysReg::SCC);
        read.extend_from_slice(&live);
        let from = (twin.block, twin.position as usize);
        (!updates_in_place
            && !ties_down
            && self.survive(&read, from, site.block, site.position as usize))
        .then_some(live)
    }

    /// The instructions of a stretch of a block that are still there, but for debug ones.
    fn present<'i>(&'i self, insts: &'i [Inst]) -> impl Iterator<Item = Inst> + 'i {
        let counts =
            |&inst: &Inst| self.index.block(inst).is_some() && !self.func.opcode(inst).is_debug();
        insts.iter().copied().filter(counts)
    }

    fn is_overwritten_unread(&self, reg: PhysReg, site: Site) -> bool {
        let func = &*self.func;
        let after = &func.blocks[site.block].insts[site.position as usize + 1..];
        let next = self
            .present(after)
            .take(LOOK_AHEAD)
            .find(|&inst| func.reads_phys(inst, reg) || func.modifies_phys(inst, reg));
        next.is_some_and(|inst| {
            let covers = |def: PhysReg| def.contains(reg);
            !func.reads_phys(inst, reg)
                && func
                    .regs(inst)
                    .any(|operand| operand.is_def() && operand.phys().is_some_and(covers))
        })
    }

    /// The stretches strictly between two places, if they are in one block or in a block and its only predecessor.
    fn between(
        &self,
        (from, after): (Block, usize),
        to: Block,
        before: usize,
    ) -> Option<[&[Inst]; 2]> {
        let insts = |block: Block| &self.func.blocks[block].insts;
        if from == to {
            Some([insts(to).get(after + 1..before)?, &[]])
        } else if self.cfg.predecessors(to) == [from] {
            Some([insts(from).get(after + 1..)?, &insts(to)[..before]])
        } else {
            None
        }
    }

    /// Whether the registers keep their values from just after one place to just before another that is near.
    pub(super) fn survive(
        &self,
        regs: &[PhysReg],
        from: (Block, usize),
        to: Block,
        before: usize,
    ) -> bool {
        let func = &*self.func;
        let Some([first, second]) = self.between(from, to, before) else { return false };
        // Deleted instructions do not count towards the look-ahead, but stepping over them is work too.
        if first.len() + second.len() > 8 * LOOK_AHEAD {
            return false;
        }
        self.present(first).chain(self.present(second)).enumerate().all(|(count, inst)| {
            count + 1 < LOOK_AHEAD
                && !func.opcode(inst).is_call()
                && !regs.iter().any(|&reg| func.modifies_phys(inst, reg))
        })
    }

    /// Mends flags and `liveins` now that `regs` are live from `twin` to where `site` was.
    pub(super) fn keep_live(&mut self, regs: &[PhysReg], site: Site, twin: Site) {
        if regs.is_empty() {
            return;
        }
        let from = (twin.block, twin.position as usize);
        let stretch =
            self.between(from, site.block, site.position as usize).unwrap_or_default().concat();
        for inst in stretch.into_iter().chain([twin.inst]) {
            for operand in self.func.regs_mut(inst) {
                if operand.phys().is_some_and(|named| regs.iter().any(|reg| reg.overlaps(named))) {
                    operand.flags.set(RegFlags::KILLED | RegFlags::DEAD, false);
                }
            }
        }
        let liveins = &mut self.func.blocks[site.block].liveins;
        for &reg in regs.iter().filter(|_| site.block != twin.block) {
            if !liveins.contains(&(reg, None)) {
                liveins.push((reg, None));
            }
        }
    }
}
