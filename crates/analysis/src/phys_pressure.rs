//! Pressure after allocation, in SGPRs, VGPRs and AGPRs, by the same rule as for virtual registers.
//!
//! It steps back through a block from what is live at its end, like LLVM's `LiveRegUnits`. A register counts while
//! either of its halves is live.

use ir::{Block, Inst};
use model::Pressure;
use target::isa::{LaneMask, RegSet};

use super::phys_liveness::{PhysLiveness, RegUnitOperand};
use super::pressure::{Counts, larger};

/// What is live at one point, with a running count by bank.
pub struct LiveUnits {
    pub units: RegSet,
    counts: Counts,
}

/// How many dwords have a unit in `more` and none in `fewer`.
#[inline(always)]
fn dwords_between(fewer: u64, more: u64) -> u32 {
    let added = LaneMask(more).occupied_dwords() & !LaneMask(fewer).occupied_dwords();
    if added & added.wrapping_sub(1) == 0 { u32::from(added != 0) } else { added.count_ones() }
}

impl LiveUnits {
    pub fn at_end(liveness: &PhysLiveness, block: Block) -> Self {
        let (units, mut counts) = (liveness.live_out(block), [0; 4]);
        for (word, bank) in liveness.shared_words() {
            counts[bank as usize] += LaneMask(units.words[word]).dwords();
        }
        Self { units, counts }
    }

    #[inline(always)]
    fn insert(&mut self, operand: &RegUnitOperand) {
        let word = &mut self.units.words[usize::from(operand.word)];
        if operand.bits & !*word != 0 {
            self.counts[operand.bank as usize] += dwords_between(*word, *word | operand.bits);
            *word |= operand.bits;
        }
    }

    /// Moves from just after `inst` to just before it, and returns the pressure at it.
    #[inline(always)]
    pub fn step_back(&mut self, liveness: &PhysLiveness, inst: Inst) -> Pressure {
        let (defs, reads) = liveness.operands(inst);
        defs.iter().for_each(|def| self.insert(def));
        let (after, mut has_early_clobber) = (self.counts, false);
        for def in defs {
            let word = &mut self.units.words[usize::from(def.word)];
            self.counts[def.bank as usize] -= dwords_between(*word & !def.bits, *word);
            *word &= !def.bits;
            has_early_clobber |= def.is_early_clobber;
        }
        reads.iter().for_each(|read| self.insert(read));
        let mut before = self.counts;
        if has_early_clobber {
            for def in defs.iter().filter(|def| def.is_early_clobber) {
                let word = self.units.words[usize::from(def.word)];
                before[def.bank as usize] += dwords_between(word, word | def.bits);
            }
        }
        larger(after, before)
    }
}
