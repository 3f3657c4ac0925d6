//! What an instruction computes, apart from the virtual registers that it puts the results in.

use std::hash::{Hash, Hasher};

use ir::{Function, Inst, Operand, Reg, RegFlags, RegOperand};
use rustc_hash::FxHasher;
use smallvec::SmallVec;
use target::isa::{Opcode, Role};

/// In an unpacked instruction, this bit of the first source's modifiers selects a half of the result.
const RESULT_HALF: i64 = 8;

#[derive(PartialEq, Eq)]
pub struct Expression {
    opcode: Opcode,
    operands: SmallVec<[Operand; 12]>,
}

impl Expression {
    pub fn of(func: &Function<'_>, inst: Inst) -> Self {
        Self::new(func, inst, false)
    }

    /// Equal only for instructions that also put their results in the same registers.
    pub fn with_results(func: &Function<'_>, inst: Inst) -> Self {
        Self::new(func, inst, true)
    }

    fn new(func: &Function<'_>, inst: Inst, names_results: bool) -> Self {
        let bare = |operand: &Operand| match *operand {
            Operand::Reg(reg) => {
                let is_result = reg.is_def() && reg.vreg().is_some();
                let name = if is_result && !names_results { Reg::None } else { reg.reg };
                let meaning = reg.flags & (RegFlags::DEF | RegFlags::UNDEF);
                RegOperand::new(name, meaning).with_sub(reg.sub).into()
            }
            other => other,
        };
        Self { opcode: func.opcode(inst), operands: func.operands(inst).iter().map(bare).collect() }
    }

    /// The same for both orders of a commutable instruction's sources.
    pub fn canonical(func: &Function<'_>, inst: Inst) -> Self {
        let mut this = Self::of(func, inst);
        this.order_sources();
        this
    }

    fn order_sources(&mut self) -> Option<()> {
        let (opcode, commuted) = (self.opcode, self.opcode.commuted()?);
        let position = |role| opcode.operand_index(role).filter(|&at| at < self.operands.len());
        let sources = [position(Role::Src0)?, position(Role::Src1)?];
        let modifiers = [Role::Src0Modifiers, Role::Src1Modifiers].map(position);
        let modifier = |side: usize| modifiers[side].and_then(|at| self.operands[at].imm());
        let rank = |side: usize| (hash_of(self.operands[sources[side]]), modifier(side));
        if (opcode.name(), rank(0)) <= (commuted.name(), rank(1)) {
            return None;
        }
        // These treat their sources differently through operands that a swap would leave behind.
        let selects_half = (modifier(0).unwrap_or(0) ^ modifier(1).unwrap_or(0)) & RESULT_HALF != 0
            && !opcode.is_packed();
        if selects_half || opcode.is_sdwa() || opcode.is_dpp() {
            return None;
        }
        match modifiers {
            [Some(first), Some(second)] => self.operands.swap(first, second),
            _ if modifier(0).or(modifier(1)).unwrap_or(0) != 0 => return None,
            _ => {}
        }
        self.operands.swap(sources[0], sources[1]);
        self.opcode = commuted;
        Some(())
    }

    /// Equal for equal expressions, and the same from run to run.
    pub fn key(&self) -> u64 {
        hash_of((self.opcode.name(), &self.operands[..]))
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}
