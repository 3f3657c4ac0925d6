//! Pressure after allocation, in SGPRs, VGPRs and AGPRs, by the same rule as for virtual registers.

use super::PhysLiveness;
use super::pressure::{Counts, Pressure, larger};
use crate::mir::{Block, Function, Inst, Operand};
use crate::target::isa::{Bank, LaneMask, PhysReg};

/// An operand that counts towards pressure.
#[derive(Clone, Copy)]
struct Touch {
    reg: PhysReg,
    bank: Bank,
    /// Of a use, those that hold a value: a tuple may name parts that nothing has defined.
    lanes: LaneMask,
}

/// What is live at one point, with a running count by bank.
pub struct LiveUnits {
    /// The live halves of each dword of the unit space.
    halves: [u8; PhysReg::UNITS / 2],
    counts: Counts,
    /// A block's operands in order, and for each instruction where its uses and its definitions start, and
    /// whether any of those is early-clobber.
    touches: Vec<Touch>,
    starts: Vec<(u32, u32, bool)>,
}

impl Default for LiveUnits {
    fn default() -> Self {
        Self { halves: [0; _], counts: [0; 4], touches: Vec::new(), starts: Vec::new() }
    }
}

impl LiveUnits {
    pub fn dwords(&self) -> impl Iterator<Item = PhysReg> {
        let live = (0..).zip(&self.halves).filter(|(_, halves)| **halves != 0);
        live.map(|(dword, _)| PhysReg { first: 2 * dword, count: 2 })
    }

    #[inline(always)]
    fn update(&mut self, Touch { reg, bank, lanes }: Touch, live: bool) {
        let count = &mut self.counts[bank as usize];
        let mut change = |halves: &mut u8, lanes: u64| {
            let after = if live { *halves | lanes as u8 & 3 } else { *halves & !(lanes as u8 & 3) };
            *count = *count + u32::from(after != 0) - u32::from(*halves != 0);
            *halves = after;
        };
        // Shifting by the register's first half lines its lanes up with the dwords.
        let mut lanes = lanes.0 << (reg.first % 2);
        match &mut self.halves[reg.dword_units()] {
            [only] => change(only, lanes),
            tuple => tuple.iter_mut().for_each(|halves| {
                change(halves, lanes);
                lanes >>= 2;
            }),
        }
    }

    fn decode(&mut self, func: &Function<'_>, liveness: &PhysLiveness, block: Block) {
        let mut defined = liveness.live_in(block);
        self.touches.clear();
        self.starts.clear();
        for &inst in &func.blocks[block].insts {
            let uses = self.touches.len() as u32;
            for reg in PhysLiveness::uses(func, inst) {
                if let Some((bank, _)) = reg.numbered() {
                    self.touches.push(Touch { reg, bank, lanes: defined.lanes(reg) });
                }
            }
            let (defs, mut has_early) = (self.touches.len() as u32, false);
            for (reg, operand) in func.operands(inst).iter().filter_map(Operand::physical_reg) {
                has_early |= operand.is_early_clobber();
                if operand.is_def()
                    && func.affects_liveness(inst)
                    && let Some((bank, _)) = reg.numbered()
                {
                    self.touches.push(Touch {
                        reg,
                        bank,
                        lanes: LaneMask::first(reg.count.into()),
                    });
                    defined.insert(reg);
                }
            }
            self.starts.push((uses, defs, has_early));
        }
    }

    /// Visits a block's instructions, last first, with the pressure at each and what is live just before it.
    pub fn walk(
        &mut self,
        func: &Function<'_>,
        liveness: &PhysLiveness,
        block: Block,
        mut visit: impl FnMut(Inst, Pressure, &Self),
    ) {
        self.decode(func, liveness, block);
        (self.halves, self.counts) = ([0; _], [0; 4]);
        let live_out = liveness.live_out(block);
        for reg in live_out.dwords() {
            if let Some((bank, _)) = reg.numbered() {
                self.update(Touch { reg, bank, lanes: live_out.lanes(reg) }, true);
            }
        }
        let mut end = self.touches.len();
        for (position, &inst) in func.blocks[block].insts.iter().enumerate().rev() {
            let (uses, defs, has_early) = self.starts[position];
            let (uses, defs) = (uses as usize..defs as usize, defs as usize..end);
            end = uses.start;
            defs.clone().for_each(|at| self.update(self.touches[at], true));
            let after = self.counts;
            defs.for_each(|at| self.update(self.touches[at], false));
            uses.for_each(|at| self.update(self.touches[at], true));
            let before = if has_early { self.with_early_clobbers(func, inst) } else { self.counts };
            visit(inst, larger(after, before), self);
        }
    }

    fn with_early_clobbers(&self, func: &Function<'_>, inst: Inst) -> Counts {
        let mut counts = self.counts;
        for reg in func.regs(inst).filter(|reg| reg.is_early_clobber()).filter_map(|reg| reg.phys())
        {
            if let Some((bank, _)) = reg.numbered() {
                counts[bank as usize] +=
                    reg.dword_units().filter(|&dword| self.halves[dword] == 0).count() as u32;
            }
        }
        counts
    }
}
