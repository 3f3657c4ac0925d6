//! Which physical registers are live between blocks, by the same rule as for virtual ones.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::deadline::Deadline;
use crate::error::Result;
use crate::mir::{Block, Function, Inst};
use crate::target::isa::{PhysReg, RegSet};

#[derive(Clone, Default)]
struct BlockSets {
    /// Read before any write, and written.
    exposed: RegSet,
    written: RegSet,
    read_after_start: RegSet,
    read_after_end: RegSet,
    defined_at_start: RegSet,
}

pub struct PhysLiveness {
    blocks: SecondaryMap<Block, BlockSets>,
}

impl PhysLiveness {
    pub fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        let mut blocks: SecondaryMap<Block, BlockSets> =
            SecondaryMap::with_capacity(func.blocks.len());
        for &block in &func.layout {
            let sets = &mut blocks[block];
            for &inst in func.blocks[block].insts.iter().rev() {
                Self::step_back(func, inst, &mut sets.exposed);
                Self::defs(func, inst).for_each(|reg| sets.written.insert(reg));
            }
            sets.read_after_start = sets.exposed.clone();
            func.blocks[block]
                .liveins
                .iter()
                .for_each(|&(reg, _)| sets.defined_at_start.insert(reg));
        }
        // Without the promise of `liveins` lists, whatever is read must have come from the caller.
        if func.header.get("tracksRegLiveness").flag() != Some(true) {
            blocks[func.entry()].defined_at_start = RegSet::everything();
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            deadline.check()?;
            for &block in cfg.reverse_postorder.iter().rev() {
                let mut read = RegSet::default();
                func.successors(block)
                    .for_each(|successor| _ = read.union_with(&blocks[successor].read_after_start));
                let sets = &mut blocks[block];
                sets.read_after_end = read.clone();
                read.subtract(&sets.written);
                changed |= sets.read_after_start.union_with(&read);
            }
            for &block in &cfg.reverse_postorder {
                let defined = blocks[block].defined_at_end();
                func.successors(block).for_each(|successor| {
                    changed |= blocks[successor].defined_at_start.union_with(&defined)
                });
            }
        }
        Ok(Self { blocks })
    }

    pub fn live_in(&self, block: Block) -> RegSet {
        let mut live = self.blocks[block].read_after_start.clone();
        live.intersect_with(&self.blocks[block].defined_at_start);
        live
    }

    pub fn live_out(&self, block: Block) -> RegSet {
        let mut live = self.blocks[block].defined_at_end();
        live.intersect_with(&self.blocks[block].read_after_end);
        live
    }

    /// What is read after the block, whether or not anything defines it: reserved registers are here too.
    pub fn read_after(&self, block: Block) -> &RegSet {
        &self.blocks[block].read_after_end
    }

    /// Turns the registers that are read after `inst` into those that are read from just before it.
    pub fn step_back(func: &Function<'_>, inst: Inst, read: &mut RegSet) {
        Self::defs(func, inst).for_each(|reg| read.remove(reg));
        Self::uses(func, inst).for_each(|reg| read.insert(reg));
    }

    pub(super) fn defs<'a>(
        func: &'a Function<'_>,
        inst: Inst,
    ) -> impl Iterator<Item = PhysReg> + 'a {
        let counts = func.affects_liveness(inst);
        func.regs(inst).filter(move |reg| counts && reg.is_def()).filter_map(|reg| reg.phys())
    }

    pub(super) fn uses<'a>(
        func: &'a Function<'_>,
        inst: Inst,
    ) -> impl DoubleEndedIterator<Item = PhysReg> + 'a {
        let counts = func.affects_liveness(inst);
        func.regs(inst).filter(move |reg| counts && reg.reads()).filter_map(|reg| reg.phys())
    }
}

impl BlockSets {
    fn defined_at_end(&self) -> RegSet {
        let mut defined = self.defined_at_start.clone();
        defined.union_with(&self.written);
        defined
    }
}
