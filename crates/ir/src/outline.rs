//! A function's blocks and edges, with a count of what each block does in place of its instructions.
//!
//! That is all that the instruction mix needs, and a library has too many instructions to make a function of each kernel.

use cranelift_entity::SecondaryMap;
use model::Mix;
use smallvec::SmallVec;
use target::isa::{Action, Bank, Op, Tally, Unit, Work};

use super::{Block, Function, Inst, Operand};

/// The operand of `s_trap` that ends the program. A debugger's trap returns.
pub const FATAL_TRAP: u32 = 2;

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
}

impl Outline {
    pub fn of(func: &Function<'_>) -> Self {
        let (mut blocks, mut end) = (SecondaryMap::with_capacity(func.blocks.len()), 0);
        for &block in &func.layout {
            let successors = func.successors(block).collect();
            let mut outline = OutlineBlock { first: end, successors, ..OutlineBlock::default() };
            let mut tally = Tally::default();
            for &inst in
                func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst))
            {
                end += 1;
                let opcode = func.opcode(inst);
                if !opcode.is_meta() && !opcode.is_phi() {
                    let work = func.work(inst);
                    tally.add(work);
                    outline.traps |= work.action == Action::Trap
                        && func.operands(inst).first() == Some(&Operand::Imm(FATAL_TRAP.into()));
                }
            }
            blocks[block] = OutlineBlock { end, mix: tally.mix(), ..outline };
        }
        Self { layout: func.layout.clone(), blocks, has_unknown_jump: false }
    }
}

impl Function<'_> {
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
