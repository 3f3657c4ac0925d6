//! A function's blocks and edges, and its instructions without their operands.
//!
//! That is all that the mix and the costs of loops need, and a library has too many instructions to make a function of each kernel.

use cranelift_entity::{EntitySet, SecondaryMap};
use model::Mix;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use target::isa::{Action, Bank, Kind, Op, Opcode, Tally, Unit, Work};

use super::{Block, Function, Inst, Operand};

/// The operand of `s_trap` that ends the program. A debugger's trap returns.
pub const FATAL_TRAP: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub opcode: Opcode,
    /// In machine code. In assembly it is the line, and in MIR the instruction's index.
    pub address: u32,
    /// A wait's immediate. For a constant lane of a VGPR that is read or written, one more than that VGPR's number.
    pub operand: u16,
    /// Those of its [`Work`], for which its operands count too.
    pub unit: Unit,
    pub bytes: u8,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutlineBlock {
    /// The places of its instructions among the function's.
    pub first: u32,
    pub end: u32,
    pub mix: Mix,
    pub successors: SmallVec<[Block; 2]>,
    /// No wave that enters it gets past it.
    pub traps: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub layout: Vec<Block>,
    pub blocks: SecondaryMap<Block, OutlineBlock>,
    /// A jump goes to a place that is not known, so edges may be missing.
    pub has_unknown_jump: bool,
    pub steps: Vec<Step>,
    /// False in MIR.
    pub has_waits: bool,
    /// The `operand`s of the steps that write a constant lane. Only the spill of an SGPR does that.
    pub spill_vgprs: FxHashSet<u16>,
}

impl Step {
    #[inline]
    pub fn new(opcode: Opcode, address: u32, operand: u16, work: Work) -> Self {
        Self { opcode, address, operand, unit: work.unit, bytes: work.bytes }
    }

    #[inline]
    pub fn work(self) -> Work {
        Work { unit: self.unit, bytes: self.bytes, action: Action::None }
    }
}

impl Outline {
    pub fn of(func: &Function<'_>) -> Self {
        let mut outline = Self { layout: func.layout.clone(), ..Self::default() };
        for &block in &func.layout {
            let first = outline.steps.len() as u32;
            let mut tally = Tally::default();
            let mut traps = false;
            // Nothing follows a call that never returns.
            let mut is_dead_end = false;
            for &inst in &func.blocks[block].insts {
                if !func.affects_liveness(inst) {
                    continue;
                }
                let opcode = func.opcode(inst);
                let mut step = Step::new(opcode, inst.as_u32(), 0, Work::default());
                if !opcode.is_meta() && !opcode.is_phi() {
                    let work = func.work(inst);
                    step = Step::new(opcode, step.address, func.lane_vgpr(inst), work);
                    tally.add(work);
                    traps |= work.action == Action::Trap
                        && func.operands(inst).first() == Some(&Operand::Imm(FATAL_TRAP.into()));
                    is_dead_end = (is_dead_end || opcode.is_call()) && !opcode.is_terminator();
                }
                if opcode.kind() == Kind::WriteLane && step.operand != 0 {
                    outline.spill_vgprs.insert(step.operand);
                }
                outline.steps.push(step);
            }
            let successors = SmallVec::from_iter(func.successors(block));
            traps |= is_dead_end && successors.is_empty();
            let end = outline.steps.len() as u32;
            outline.blocks[block] =
                OutlineBlock { first, end, mix: tally.mix(), successors, traps };
        }
        outline
    }

    /// Each with its place among the function's.
    #[inline]
    pub fn steps_of(&self, block: Block) -> impl DoubleEndedIterator<Item = (u32, &Step)> {
        let OutlineBlock { first, end, .. } = self.blocks[block];
        (first..end).zip(&self.steps[first as usize..end as usize])
    }

    /// A block that traps, if every path from the entry meets one.
    pub fn certain_trap(&self) -> Option<Block> {
        if self.has_unknown_jump || !self.blocks.values().any(|block| block.traps) {
            return None;
        }
        let mut seen = EntitySet::new();
        let mut pending = vec![self.layout[0]];
        let mut trap = None;
        while let Some(block) = pending.pop() {
            let data = &self.blocks[block];
            if data.traps {
                trap = trap.or(Some(block));
            } else if data.successors.is_empty() {
                return None;
            } else {
                pending.extend(data.successors.iter().filter(|&&next| seen.insert(next)));
            }
        }
        trap
    }
}

impl Function<'_> {
    /// See [`Step::operand`].
    fn lane_vgpr(&self, inst: Inst) -> u16 {
        let place = match self.opcode(inst).kind() {
            Kind::WriteLane => 0,
            Kind::ReadLane => 1,
            _ => return 0,
        };
        let operands = self.operands(inst);
        let vgpr = operands.get(place).and_then(|it| it.reg()?.phys()?.numbered());
        match (vgpr, operands.get(2)) {
            (Some((_, number)), Some(Operand::Imm(_))) => number as u16 + 1,
            _ => 0,
        }
    }

    /// What an instruction does, with what only its operands show.
    #[inline]
    pub fn work(&self, inst: Inst) -> Work {
        let opcode = self.opcode(inst);
        let first = || {
            let reg = self.regs(inst).next()?;
            let virtual_reg =
                reg.vreg().map(|vreg| (self.vregs[vreg].bank, self.vregs[vreg].lanes.dwords()));
            virtual_reg.or(reg.phys().map(|phys| (phys.bank(), phys.dwords())))
        };
        let descriptor = self.info.scratch_descriptor;
        if opcode.op() == Op::COPY {
            let is_scalar = first().is_some_and(|(bank, _)| bank == Bank::Sgpr);
            Work { unit: if is_scalar { Unit::Salu } else { Unit::Valu }, ..Work::default() }
        } else if opcode.is_image() {
            Work { bytes: first().map_or(0, |(_, dwords)| 4 * dwords as u8), ..opcode.work() }
        } else if opcode.is_buffer()
            && descriptor.is_some()
            && self.regs(inst).any(|reg| reg.phys() == descriptor)
        {
            opcode.work().in_private_segment()
        } else {
            opcode.work()
        }
    }
}
