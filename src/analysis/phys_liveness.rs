//! Which physical registers are live between blocks, by the same rule as for virtual ones.

use cranelift_entity::EntityRef;

use super::Cfg;
use crate::deadline::Deadline;
use crate::error::Result;
use crate::mir::{Block, Function, Inst, Operand, RegOperand};
use crate::target::isa::{PhysReg, RegSet};

/// One word of each of a block's sets.
#[derive(Clone, Copy, Default)]
struct Word {
    written: u64,
    read_after_start: u64,
    read_after_end: u64,
    defined_at_start: u64,
}

pub struct PhysLiveness {
    /// The words of a [`RegSet`] in which some block reads what it has not written. Most functions use a few of the 48.
    in_use: Vec<usize>,
    /// Those words, for each block.
    words: Vec<Word>,
}

impl PhysLiveness {
    pub fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        // Each word of a block in which it reads before it writes, or writes, with those two sets.
        let (mut effects, mut read) = (Vec::new(), RegSet::default());
        for &block in &func.layout {
            let (mut exposed, mut written) = (RegSet::default(), RegSet::default());
            for &inst in &func.blocks[block].insts {
                Self::uses(func, inst).for_each(|reg| exposed.insert_except(reg, &written));
                Self::defs(func, inst).for_each(|reg| written.insert(reg));
            }
            read.union_with(&exposed);
            let words = exposed.words.iter().zip(&written.words).enumerate();
            let touched = words.filter(|&(_, (exposed, written))| exposed | written != 0);
            effects.extend(touched.map(|(at, (&exposed, &written))| (block, at, exposed, written)));
        }
        let in_use: Vec<usize> =
            (0..read.words.len()).filter(|&word| read.words[word] != 0).collect();
        let width = in_use.len();
        let mut words = vec![Word::default(); width * func.blocks.len()];
        for (block, at, exposed, written) in effects {
            if let Ok(column) = in_use.binary_search(&at) {
                let word = &mut words[width * block.index() + column];
                (word.written, word.read_after_start) = (written, exposed);
            }
        }
        // Without the promise of `liveins` lists, whatever is read must have come from the caller.
        let lists_liveins = func.header.get("tracksRegLiveness").flag() == Some(true);
        for &block in &func.layout {
            let mut defined = if block == func.entry() && !lists_liveins {
                RegSet::everything()
            } else {
                RegSet::default()
            };
            func.blocks[block].liveins.iter().for_each(|&(reg, _)| defined.insert(reg));
            for (word, &at) in words[width * block.index()..].iter_mut().zip(&in_use) {
                word.defined_at_start = defined.words[at];
            }
        }

        // For each edge of a block and each word: the word's index on both sides.
        let across = |block: Block| {
            let ends = func
                .successors(block)
                .map(move |next| (width * block.index(), width * next.index()));
            ends.flat_map(move |(from, to)| (from..from + width).zip(to..))
        };
        let mut added = u64::MAX;
        while std::mem::take(&mut added) != 0 {
            deadline.check()?;
            for (from, to) in cfg.reverse_postorder.iter().rev().flat_map(|&block| across(block)) {
                let read = words[to].read_after_start;
                let word = &mut words[from];
                added |= read & !word.written & !word.read_after_start;
                word.read_after_end |= read;
                word.read_after_start |= read & !word.written;
            }
            for (from, to) in cfg.reverse_postorder.iter().flat_map(|&block| across(block)) {
                let defined = words[from].defined_at_start | words[from].written;
                added |= defined & !words[to].defined_at_start;
                words[to].defined_at_start |= defined;
            }
        }
        Ok(Self { in_use, words })
    }

    fn set(&self, block: Block, bits: impl Fn(&Word) -> u64) -> RegSet {
        let mut set = RegSet::default();
        for (word, &at) in self.words[self.in_use.len() * block.index()..].iter().zip(&self.in_use)
        {
            set.words[at] = bits(word);
        }
        set
    }

    pub fn live_in(&self, block: Block) -> RegSet {
        self.set(block, |word| word.read_after_start & word.defined_at_start)
    }

    pub fn live_out(&self, block: Block) -> RegSet {
        self.set(block, |word| word.read_after_end & (word.defined_at_start | word.written))
    }

    /// Turns the registers that are read after `inst` into those that are read from just before it.
    pub fn step_back(func: &Function<'_>, inst: Inst, read: &mut RegSet) {
        Self::defs(func, inst).for_each(|reg| read.remove(reg));
        Self::uses(func, inst).for_each(|reg| read.insert(reg));
    }

    #[inline]
    fn defs<'a>(func: &'a Function<'_>, inst: Inst) -> impl Iterator<Item = PhysReg> + 'a {
        Self::operands(func, inst).filter_map(|(phys, reg)| reg.is_def().then_some(phys))
    }

    #[inline]
    pub(super) fn uses<'a>(
        func: &'a Function<'_>,
        inst: Inst,
    ) -> impl Iterator<Item = PhysReg> + 'a {
        Self::operands(func, inst).filter_map(|(phys, reg)| reg.reads().then_some(phys))
    }

    #[inline]
    fn operands<'a>(
        func: &'a Function<'_>,
        inst: Inst,
    ) -> impl Iterator<Item = (PhysReg, RegOperand)> + 'a {
        let operands = if func.affects_liveness(inst) { func.operands(inst) } else { &[] };
        operands.iter().filter_map(Operand::physical_reg)
    }
}
