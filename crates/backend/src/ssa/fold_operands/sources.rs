//! Where a register's value came from, through copies, moves and REG_SEQUENCEs.

use analysis::Loops;
use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, InstFlags, Operand, RegFlags, RegOperand, VReg};
use smallvec::SmallVec;
use target::isa::{Bank, Op, PhysReg, SubReg};

use crate::lower::two_address;

/// Copies are folded before their users, so a longer chain only goes through many tuples.
const MOST_STEPS: usize = 6;

#[derive(Clone, Copy)]
pub enum Source {
    Register(RegOperand),
    /// An immediate or a frame index.
    Constant(Operand),
}

impl Source {
    pub fn operand(self) -> Operand {
        match self {
            Self::Register(reg) => reg.into(),
            Self::Constant(constant) => constant,
        }
    }
}

/// Other holders of one value, nearest first. Only the last can be a constant.
pub type Chain = SmallVec<[Source; 4]>;

#[derive(Clone, Copy)]
struct Definition {
    inst: Inst,
    block: Block,
    rank: u32,
}

pub struct Sources<'a> {
    loops: &'a Loops,
    /// Of the registers that only pass a value on.
    definitions: SecondaryMap<VReg, Option<Definition>>,
    count: u32,
    read: EntitySet<VReg>,
}

/// An operand's bank and its width in lanes.
pub fn shape(func: &Function<'_>, reg: RegOperand) -> Option<(Bank, u8)> {
    let Some(vreg) = reg.vreg() else { return reg.phys().map(|reg| (reg.bank(), reg.count)) };
    let class = func.vregs[vreg].class.filter(|class| class.name() != "vreg_1")?;
    Some((class.bank(), if reg.sub.is_whole() { class.lanes() as u8 } else { reg.sub.count }))
}

fn is_move(func: &Function<'_>, inst: Inst) -> bool {
    let opcode = func.opcode(inst);
    let implicit = usize::from(opcode.implicit_uses() == [PhysReg::EXEC]);
    let is_plain = || {
        matches!(
            opcode.op(),
            Op::COPY
                | Op::S_MOV_B32
                | Op::S_MOV_B64
                | Op::S_MOV_B64_IMM_PSEUDO
                | Op::V_MOV_B32_e32
                | Op::V_MOV_B32_e64
                | Op::V_MOV_B64_e32
                | Op::V_MOV_B64_PSEUDO
                | Op::V_ACCVGPR_WRITE_B32_e64
                | Op::AV_MOV_B32_IMM_PSEUDO
                | Op::AV_MOV_B64_IMM_PSEUDO
        )
    };
    func.operands(inst).len() == 2 + implicit && is_plain()
}

impl<'a> Sources<'a> {
    pub fn new(func: &Function<'_>, loops: &'a Loops) -> Self {
        let uses = func.all_insts().flat_map(|inst| func.regs(inst)).filter(|reg| reg.is_use());
        let mut read = EntitySet::new();
        read.extend(uses.filter_map(RegOperand::vreg));
        Self { loops, definitions: SecondaryMap::new(), count: 0, read }
    }

    /// Whether anything used the register when the pass began.
    pub fn is_read(&self, reg: RegOperand) -> bool {
        reg.vreg().is_none_or(|vreg| self.read.contains(vreg))
    }

    /// Takes note of an instruction that will not change again.
    pub fn define(&mut self, func: &Function<'_>, block: Block, inst: Inst) {
        if (func.op(inst) == Op::REG_SEQUENCE || is_move(func, inst))
            && !(func.is_bundled(inst) || func.has_flag(inst, InstFlags::NO_MERGE))
            && let Some(Operand::Reg(to)) = func.operands(inst).first()
            && let Some(vreg) = to.vreg().filter(|_| to.is_def())
        {
            self.count += 1;
            self.definitions[vreg] = Some(Definition { inst, block, rank: self.count });
        }
    }

    /// Orders registers as they were defined.
    pub fn rank(&self, reg: RegOperand) -> Option<u32> {
        Some(self.definitions[reg.vreg()?]?.rank)
    }

    /// What could stand in for a use in `block`.
    pub fn of(&self, func: &Function<'_>, block: Block, mut reg: RegOperand) -> Chain {
        let mut chain = Chain::new();
        while chain.len() < MOST_STEPS
            && let Some(source) = self.step(func, block, reg)
        {
            chain.push(source);
            let Source::Register(next) = source else { break };
            reg = next;
        }
        chain
    }

    fn step(&self, func: &Function<'_>, block: Block, reg: RegOperand) -> Option<Source> {
        let vreg = reg.vreg().filter(|_| reg.reads())?;
        let definition = self.definitions[vreg]?;
        let (bank, lanes) = shape(func, reg)?;
        let width = func.vregs[vreg].class?.lanes() as u8;
        let wanted = SubReg { offset: reg.sub.offset, count: lanes };
        let whole = SubReg { offset: 0, count: width };
        let (from, place) = match func.operands(definition.inst)[..] {
            _ if wanted.offset + lanes > width => return None,
            _ if func.op(definition.inst) == Op::REG_SEQUENCE => {
                let (_, parts) = two_address::parts(func, definition.inst)?;
                if let Some(pair) = self.pair_of_constants(func, &parts).filter(|_| wanted == whole)
                {
                    return Some(Source::Constant(Operand::Imm(pair)));
                }
                parts.into_iter().find(|(_, place)| {
                    place.offset <= wanted.offset
                        && wanted.offset + lanes <= place.offset + place.count
                })?
            }
            [_, Operand::Reg(from), ..] => (from, whole),
            [_, Operand::Imm(value), ..] => {
                let value = match (width, wanted.offset, lanes) {
                    (4, 0, 4) => value,
                    (2 | 4, 0, 2) => (value as i32).into(),
                    (4, 2, 2) => value >> 32,
                    _ => return None,
                };
                return Some(Source::Constant(Operand::Imm(value)));
            }
            [_, index @ Operand::FrameIndex(_), ..] if (width, lanes) == (2, 2) => {
                return Some(Source::Constant(index));
            }
            _ => return None,
        };
        let (from_bank, from_lanes) = shape(func, from)?;
        // Threads leave a loop at different times, and each keeps the scalar value that it last copied.
        let leaves_loop = || {
            let around = self.loops.innermost(definition.block);
            around.is_some_and(|around| !self.loops.contains(around, block))
        };
        let holds_same = match (from_bank == Bank::Sgpr, bank == Bank::Sgpr) {
            (true, false) => !leaves_loop(),
            (false, true) => false,
            _ => true,
        };
        let inner = SubReg { offset: wanted.offset - place.offset, count: lanes };
        let sub = if lanes == from_lanes { from.sub } else { from.sub.compose(inner) };
        (holds_same && from_lanes == place.count && from.reads() && from.vreg().is_some())
            .then(|| Source::Register(RegOperand::new(from.reg, RegFlags::empty()).with_sub(sub)))
    }

    /// The value of two halves that are both 0 or both -1. LLVM joins no others.
    fn pair_of_constants(
        &self,
        func: &Function<'_>,
        parts: &[(RegOperand, SubReg)],
    ) -> Option<i64> {
        let half = |dword: u32| {
            let (reg, _) = parts.iter().find(|part| part.1 == SubReg::dwords(dword, 1))?;
            let definition =
                self.definitions[reg.vreg().filter(|_| reg.reads() && reg.sub.is_whole())?]?;
            func.operands(definition.inst).get(1)?.imm()
        };
        let (low, high) = (half(0).filter(|_| parts.len() == 2)?, half(1)?);
        let value = high << 32 | i64::from(low as u32);
        (value == 0 || value == -1).then_some(value)
    }
}
