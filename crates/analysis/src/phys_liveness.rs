//! Which SGPRs, VGPRs and AGPRs are live between blocks, by the same rule as for virtual registers.
//!
//! Registers are counted in 16-bit units, and each 64 of those go through [`LiveRangeCalc`] as if they were the lanes
//! of one register. Operands are decoded once, since pressure reads them again. Unreachable blocks pass nothing on.
//!
//! It reads only blocks, edges and physical operands, so a function that was decoded from a binary will do. Where
//! LLVM's `LivePhysRegs` trusts each block's `liveins` list, this follows the reads, and takes the lists only as word
//! that a register holds a value. In a function without the lists, every register may hold one at the entry.

use cranelift_entity::EntityRef;
use ir::{Block, Function, Inst, Operand};
use model::{Deadline, Result};
use target::isa::{Bank, LaneMask, PhysReg, RegSet};

use super::Cfg;
use super::live_range_calc::{BlockEffect, FlowGraph, LiveRangeCalc};

/// One word of each of a block's sets.
#[derive(Clone, Copy, Default)]
struct Word {
    live_in: u64,
    live_out: u64,
    /// Something is read that no path defines.
    reads_undefined: bool,
}

/// The edges that leave reachable blocks.
struct ReachableEdges<'a> {
    func: &'a Function<'a>,
    cfg: &'a Cfg,
}

impl FlowGraph for ReachableEdges<'_> {
    fn predecessors(&self, block: u32) -> impl Iterator<Item = u32> {
        let all = self.cfg.predecessors(Block::from_u32(block)).iter();
        all.filter(|&&each| self.cfg.is_reachable(each)).map(|each| each.as_u32())
    }

    /// Nothing is live out of an unreachable block, so it is never asked about.
    fn successors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.func.successors(Block::from_u32(block)).map(Block::as_u32)
    }
}

/// One block's part in one word of a [`RegSet`].
struct Summary {
    word: usize,
    block: Block,
    effect: BlockEffect,
    /// The units that the block is said to receive.
    given: LaneMask,
}

/// An operand's units in one word of a [`RegSet`]. A use has only those that hold a value, since a tuple may name
/// parts that nothing has defined.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct RegUnitOperand {
    pub bits: u64,
    pub word: u8,
    pub bank: Bank,
    pub is_early_clobber: bool,
}

pub struct PhysLiveness {
    /// The words of a [`RegSet`] in which some block reads what it has not written: a few of the 48, as a rule.
    in_use: Vec<usize>,
    /// Those words, for each block.
    words: Vec<Word>,
    /// The operands, decoded once. For each instruction: where its definitions start, where its reads do, and their end.
    operands: Vec<RegUnitOperand>,
    stretches: Vec<[u32; 3]>,
}

impl PhysLiveness {
    pub fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        let mut this = Self {
            in_use: Vec::new(),
            words: Vec::new(),
            operands: Vec::with_capacity(3 * func.insts.len()),
            stretches: vec![[0; 3]; func.insts.len()],
        };
        let summaries = this.summarize_blocks(func);
        this.solve(&ReachableEdges { func, cfg }, &summaries, deadline)?;
        func.layout.iter().for_each(|&block| this.drop_undefined_reads(func, block));
        Ok(this)
    }

    /// Also adds the instruction to what its block has read before writing it, and to what it has written.
    #[inline(always)]
    fn decode(
        &mut self,
        func: &Function<'_>,
        inst: Inst,
        exposed: &mut RegSet,
        written: &mut RegSet,
    ) {
        let (start, mut reads) = (self.operands.len(), self.operands.len());
        for (reg, operand) in func.operands(inst).iter().filter_map(Operand::physical_reg) {
            let Some((bank, _)) = reg.numbered() else { continue };
            let mut add = |word: usize, bits: u64| {
                let units =
                    RegUnitOperand { bits, word: word as u8, bank, is_early_clobber: false };
                if operand.is_def() {
                    let is_early_clobber = operand.is_early_clobber();
                    self.operands.push(RegUnitOperand { is_early_clobber, ..units });
                    reads += 1;
                    // Only an implicit definition comes after a read.
                    if reads < self.operands.len() {
                        self.operands[reads - 1..].rotate_right(1);
                    }
                } else if operand.reads() {
                    self.operands.push(units);
                    exposed.words[word] |= bits & !written.words[word];
                }
            };
            let (word, bits, rest) = RegSet::bits(reg);
            add(word, bits);
            if let Some(bits) = rest {
                add(word + 1, bits);
            }
        }
        define(&self.operands[start..reads], written);
        self.stretches[inst.index()] = [start, reads, self.operands.len()].map(|at| at as u32);
    }

    /// The definitions, and the reads.
    #[inline(always)]
    pub fn operands(&self, inst: Inst) -> (&[RegUnitOperand], &[RegUnitOperand]) {
        let [start, reads, end] = self.stretches[inst.index()].map(|at| at as usize);
        (&self.operands[start..reads], &self.operands[reads..end])
    }

    /// By word, and then in layout order. Also decodes the operands, and finds the words that are in use.
    fn summarize_blocks(&mut self, func: &Function<'_>) -> Vec<Summary> {
        let lists_liveins = func.tracks_liveness();
        let (mut summaries, mut read) = (Vec::new(), RegSet::default());
        for &block in &func.layout {
            let (mut exposed, mut written) = (RegSet::default(), RegSet::default());
            for &inst in
                func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst))
            {
                self.decode(func, inst, &mut exposed, &mut written);
            }
            read.union_with(&exposed);
            let takes_all = block == func.entry() && !lists_liveins;
            let mut given = if takes_all { RegSet::everything() } else { RegSet::default() };
            func.blocks[block].liveins.iter().for_each(|&(reg, _)| given.insert(reg));
            for word in 0..given.words.len() {
                let [exposed, written, given] =
                    [&exposed, &written, &given].map(|set| LaneMask(set.words[word]));
                if !(exposed | written | given).is_empty() {
                    let effect = BlockEffect { exposed, killed: written, defined: written };
                    summaries.push(Summary { word, block, effect, given });
                }
            }
        }
        self.in_use = (0..read.words.len()).filter(|&word| read.words[word] != 0).collect();
        summaries.retain(|summary| read.words[summary.word] != 0);
        summaries.sort_by_key(|summary| summary.word);
        summaries
    }

    fn solve(
        &mut self,
        edges: &ReachableEdges<'_>,
        summaries: &[Summary],
        deadline: Deadline,
    ) -> Result<()> {
        let (width, blocks) = (self.in_use.len(), edges.func.blocks.len());
        self.words = vec![Word::default(); width * blocks];
        let mut calc = LiveRangeCalc::new(blocks);
        for (column, summaries) in summaries.chunk_by(|a, b| a.word == b.word).enumerate() {
            deadline.check()?;
            for summary in summaries {
                let state = calc.block_mut(summary.block.as_u32());
                (state.effect, state.defined_in) = (summary.effect, summary.given);
            }
            calc.follow_reads(edges, |_| {});
            calc.follow_definitions(edges);
            calc.drain(|block, state| {
                self.words[width * block as usize + column] = Word {
                    live_in: state.defined_in.0,
                    live_out: state.defined_out().0,
                    reads_undefined: !state.defined_in.covers(state.effect.exposed),
                };
            });
        }
        Ok(())
    }

    fn drop_undefined_reads(&mut self, func: &Function<'_>, block: Block) {
        let words = &self.words[self.in_use.len() * block.index()..][..self.in_use.len()];
        if !words.iter().any(|word| word.reads_undefined) {
            return;
        }
        let mut defined = self.set(block, |word| word.live_in);
        for &inst in &func.blocks[block].insts {
            let [start, reads, end] = self.stretches[inst.index()].map(|at| at as usize);
            for units in &mut self.operands[reads..end] {
                units.bits &= defined.words[usize::from(units.word)];
            }
            define(&self.operands[start..reads], &mut defined);
        }
    }

    fn set(&self, block: Block, bits: impl Fn(&Word) -> u64) -> RegSet {
        let mut set = RegSet::default();
        for (word, &at) in self.words[self.in_use.len() * block.index()..].iter().zip(&self.in_use)
        {
            set.words[at] = bits(word);
        }
        set
    }

    pub fn live_out(&self, block: Block) -> RegSet {
        self.set(block, |word| word.live_out)
    }

    /// The words in which a register can be live between blocks, each with its bank.
    pub fn shared_words(&self) -> impl Iterator<Item = (usize, Bank)> + '_ {
        self.in_use.iter().map(|&word| (word, PhysReg { first: 64 * word as u16, count: 1 }.bank()))
    }
}

#[inline]
fn define(defs: &[RegUnitOperand], defined: &mut RegSet) {
    for units in defs {
        defined.words[usize::from(units.word)] |= units.bits;
    }
}
