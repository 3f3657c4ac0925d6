//! Which physical registers are live between blocks, by the same rule as for virtual ones.

use cranelift_entity::EntityRef;

use super::Cfg;
use crate::deadline::Deadline;
use crate::error::Result;
use crate::mir::{Block, Function, Inst};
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
    /// The words of a [`RegSet`] in which the function reads anything. Most functions use a few of the 48.
    in_use: Vec<usize>,
    /// Those words, for each block.
    words: Vec<Word>,
}

impl PhysLiveness {
    pub fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        let mut read = RegSet::default();
        func.all_insts().flat_map(|inst| Self::uses(func, inst)).for_each(|reg| read.insert(reg));
        let in_use: Vec<usize> =
            (0..read.words.len()).filter(|&word| read.words[word] != 0).collect();
        let width = in_use.len();
        let mut words = vec![Word::default(); width * func.blocks.len()];
        // Without the promise of `liveins` lists, whatever is read must have come from the caller.
        let lists_liveins = func.header.get("tracksRegLiveness").flag() == Some(true);
        for &block in &func.layout {
            let (mut exposed, mut written) = (RegSet::default(), RegSet::default());
            for &inst in func.blocks[block].insts.iter().rev() {
                Self::step_back(func, inst, &mut exposed);
                Self::defs(func, inst).for_each(|reg| written.insert(reg));
            }
            let mut defined = if block == func.entry() && !lists_liveins {
                RegSet::everything()
            } else {
                RegSet::default()
            };
            func.blocks[block].liveins.iter().for_each(|&(reg, _)| defined.insert(reg));
            for (word, &at) in words[width * block.index()..].iter_mut().zip(&in_use) {
                (word.written, word.read_after_start) = (written.words[at], exposed.words[at]);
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
