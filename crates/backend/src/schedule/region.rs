//! Scheduling regions: the stretches of a block between instructions that nothing may cross.
//!
//! A region is decoded once into units and region-local registers. A schedule is then only an order of its units.

use std::cell::OnceCell;
use std::ops::Range;

use ir::{Block, Function, Inst, RegFlags, VReg};
use target::isa::{Bank, LaneMask, Op, PressureSet, Timing};

use super::access::Access;
use super::graph::Graph;
use super::region_pressure::RegPressure;
use super::zone::Bias;

/// A virtual register, or one dword of a physical register, that a region names.
pub struct Local {
    pub vreg: Option<VReg>,
    pub bank: Bank,
    /// Its size in dwords, or 0 if it is no tuple.
    pub tuple_weight: u32,
    /// What LLVM's generic tracker charges while any of it is live.
    pub charge: Option<(PressureSet, u32)>,
    pub live_out: LaneMask,
    /// Its block is a loop, and also defines it outside the region.
    pub defined_outside: bool,
}

/// All of one unit's definitions of a register, or all its uses.
#[derive(Clone, Copy)]
pub struct Ref {
    pub reg: u32,
    pub is_def: bool,
    /// A definition whose first operand names a sub-register.
    pub is_partial_def: bool,
    /// An implicit operand that the opcode does not have, which carries no latency.
    pub is_pseudo: bool,
    /// A definition's latency, or the cycles that a use adds to it.
    pub cycles: i16,
    pub lanes: LaneMask,
    /// The lanes of a use that hold a value, or of a definition that are read.
    pub live: LaneMask,
}

impl Ref {
    /// The register's live lanes above this reference, given those below it.
    pub fn live_before(&self, after: LaneMask) -> LaneMask {
        if self.is_def { after & !self.lanes } else { after | self.live }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    Load,
    Store,
    /// No memory access and no other barrier may cross it.
    Barrier,
}

pub struct Unit<'f> {
    pub inst: Inst,
    /// These four save a look at the instruction.
    pub op: Op,
    pub may_trap: bool,
    pub may_load: bool,
    pub bias: Bias,
    /// Its position in the block. Debug instructions that follow it move with it.
    pub position: u32,
    /// Definitions come first.
    pub refs: Range<u32>,
    pub timing: Option<&'static Timing>,
    pub latency: u32,
    pub micro_ops: u32,
    pub effect: Effect,
    pub access: Option<Box<Access<'f>>>,
}

pub struct Region<'f> {
    pub block: Block,
    /// Its block is its own successor.
    pub is_loop: bool,
    /// Its stretch of the block's instructions.
    pub span: Range<usize>,
    pub units: Vec<Unit<'f>>,
    pub locals: Vec<Local>,
    pub all_refs: Vec<Ref>,
    /// What the instruction that ends the region reads, and the physical registers that the successors need.
    pub exit_refs: Range<u32>,
    /// Everything that is live at the end, whether or not the region names it.
    pub pressure_at_end: RegPressure,
    /// The current schedule, and its peak. That of the first is seldom needed.
    pub order: Vec<u32>,
    pub known_pressure: OnceCell<RegPressure>,
    /// The graph of the current order, if a stage built it and changed neither.
    pub known_graph: Option<Box<Graph>>,
}

impl Region<'_> {
    #[inline]
    pub fn ref_indices(&self, unit: u32) -> Range<usize> {
        let refs = self.units.get(unit as usize).map_or(&self.exit_refs, |unit| &unit.refs);
        refs.start as usize..refs.end as usize
    }

    /// One past the last unit stands for the exit.
    #[inline]
    pub fn refs(&self, unit: u32) -> &[Ref] {
        &self.all_refs[self.ref_indices(unit)]
    }

    /// What it takes to put the function in the current order. None if it is in that order already.
    pub fn rewrite(&self, func: &Function<'_>) -> Option<Rewrite> {
        let moved = self.order.windows(2).filter(|pair| pair[1] != pair[0] + 1).count() as u32;
        if moved == 0 {
            return None;
        }
        let old = &func.blocks[self.block].insts;
        let start = |unit: u32| {
            self.units.get(unit as usize).map_or(self.span.end, |unit| unit.position as usize)
        };
        let mut insts = Vec::with_capacity(self.span.len());
        if self.units.len() == self.span.len() {
            insts.extend(self.order.iter().map(|&unit| old[self.span.start + unit as usize]));
        } else {
            insts.extend(&old[self.span.start..start(0)]);
            self.order.iter().for_each(|&unit| insts.extend(&old[start(unit)..start(unit + 1)]));
        }

        // A partial definition is `undef` exactly when no other lane is live across it.
        let (mut live, mut undef) =
            (self.locals.iter().map(|local| local.live_out).collect::<Vec<_>>(), Vec::new());
        for &unit in self.order.iter().rev() {
            for each in self.refs(unit) {
                let lanes = &mut live[each.reg as usize];
                *lanes = each.live_before(*lanes);
                if each.is_partial_def
                    && lanes.is_empty()
                    && let Some(vreg) = self.locals[each.reg as usize].vreg
                {
                    undef.push((self.units[unit as usize].inst, vreg));
                }
            }
        }
        Some(Rewrite { block: self.block, start: self.span.start, insts, undef, moved })
    }
}

pub struct Rewrite {
    block: Block,
    start: usize,
    insts: Vec<Inst>,
    undef: Vec<(Inst, VReg)>,
    moved: u32,
}

impl Rewrite {
    /// Returns how many instructions have a new neighbour.
    pub fn apply(self, func: &mut Function<'_>) -> u32 {
        for &inst in &self.insts {
            for reg in func.regs_mut(inst) {
                reg.flags.set(if reg.is_def() { RegFlags::UNDEF } else { RegFlags::KILLED }, false);
            }
        }
        for (inst, vreg) in self.undef {
            if let Some(first) =
                func.regs_mut(inst).find(|reg| reg.is_def() && reg.vreg() == Some(vreg))
            {
                first.flags.set(RegFlags::UNDEF, true);
            }
        }
        func.blocks[self.block].insts[self.start..][..self.insts.len()]
            .copy_from_slice(&self.insts);
        self.moved
    }
}
