//! Pressure after allocation, in SGPRs, VGPRs and AGPRs, by the same rule as for virtual registers.
//!
//! It steps back through a block from what is live at its end, like LLVM's `LiveRegUnits`. A register counts while
//! either of its halves is live.

use super::counts::BankCounts;
use super::phys_liveness::{PhysLiveness, RegUnitOperand};
use crate::ir::{Block, Inst};
use crate::model::Pressure;
use crate::target::isa::{LaneMask, RegSet};

/// What is live at one point, with a running count by bank.
pub struct LiveUnits {
    pub units: RegSet,
    counts: BankCounts,
}

/// How many of the operand's dwords have no unit in `word`.
#[inline(always)]
fn absent_dwords(operand: &RegUnitOperand, word: u64) -> u32 {
    let absent = LaneMask(operand.bits).occupied_dwords() & !LaneMask(word).occupied_dwords();
    LaneMask(absent >> (absent.trailing_zeros() % 64)).count()
}

impl LiveUnits {
    pub fn at_end(liveness: &PhysLiveness, block: Block) -> Self {
        let (units, mut counts) = (liveness.live_out(block), BankCounts::default());
        for (word, bank) in liveness.shared_words() {
            counts.add(bank, LaneMask(units.words[word]).dwords());
        }
        Self { units, counts }
    }

    #[inline(always)]
    fn insert(&mut self, operand: &RegUnitOperand) {
        let word = &mut self.units.words[usize::from(operand.word)];
        self.counts.add(operand.bank, absent_dwords(operand, *word));
        *word |= operand.bits;
    }

    /// Moves from just after `inst` to just before it, and returns the pressure at it.
    #[inline(always)]
    pub fn step_back(&mut self, liveness: &PhysLiveness, inst: Inst) -> Pressure {
        let (defs, reads) = liveness.operands(inst);
        defs.iter().for_each(|def| self.insert(def));
        let (after, mut has_early_clobber) = (self.counts, false);
        for def in defs {
            let word = &mut self.units.words[usize::from(def.word)];
            let gone = RegUnitOperand { bits: def.bits & *word, ..*def };
            *word &= !def.bits;
            self.counts.add(def.bank, absent_dwords(&gone, *word).wrapping_neg());
            has_early_clobber |= def.is_early_clobber;
        }
        reads.iter().for_each(|read| self.insert(read));
        let mut before = self.counts;
        if has_early_clobber {
            for def in defs.iter().filter(|def| def.is_early_clobber) {
                before.add(def.bank, absent_dwords(def, self.units.words[usize::from(def.word)]));
            }
        }
        after.max(before).pressure()
    }
}
