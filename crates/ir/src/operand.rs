//! Operands: small `Copy` values that compare and hash without their function.

use cranelift_entity::entity_impl;
use target::isa::{PhysReg, SubReg};

use super::{Block, VReg};

/// Interned operand text: equal symbols of one function have equal text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    /// `$noreg`.
    None,
    Phys(PhysReg),
    Virt(VReg),
}

impl From<VReg> for Reg {
    fn from(vreg: VReg) -> Self {
        Self::Virt(vreg)
    }
}

impl From<PhysReg> for Reg {
    fn from(reg: PhysReg) -> Self {
        Self::Phys(reg)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        const DEF = 1 << 0;
        const IMPLICIT = 1 << 1;
        const INTERNAL = 1 << 2;
        const DEAD = 1 << 3;
        const KILLED = 1 << 4;
        /// On a use, nothing is read. On a sub-register definition, the other lanes become undefined.
        const UNDEF = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        const RENAMABLE = 1 << 7;
        const DEBUG_USE = 1 << 8;
        /// The tie is not the opcode's own, so it is printed.
        const EXPLICIT_TIE = 1 << 9;
    }
}

impl RegFlags {
    /// How LLVM spells the flags that it prints, in its order.
    pub(super) const WORDS: &[(Self, &str)] = &[
        (Self::INTERNAL, "internal"),
        (Self::DEAD, "dead"),
        (Self::KILLED, "killed"),
        (Self::UNDEF, "undef"),
        (Self::EARLY_CLOBBER, "early-clobber"),
        (Self::RENAMABLE, "renamable"),
        (Self::DEBUG_USE, "debug-use"),
    ];

    pub fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(_, each)| *each == word).map(|&(flag, _)| flag)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub reg: Reg,
    pub sub: SubReg,
    pub flags: RegFlags,
    /// On a use, one more than the index of the definition that it is tied to; else 0.
    tie: u16,
}

impl RegOperand {
    pub fn new(reg: impl Into<Reg>, flags: RegFlags) -> Self {
        Self { reg: reg.into(), sub: SubReg::WHOLE, flags, tie: 0 }
    }

    pub fn with_sub(self, sub: SubReg) -> Self {
        Self { sub, ..self }
    }

    pub fn vreg(self) -> Option<VReg> {
        if let Reg::Virt(vreg) = self.reg { Some(vreg) } else { None }
    }

    pub fn phys(self) -> Option<PhysReg> {
        if let Reg::Phys(reg) = self.reg { Some(reg) } else { None }
    }

    pub fn is_def(self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    pub fn is_use(self) -> bool {
        !self.is_def()
    }

    /// A use that needs its register's value: not `undef`, and not of a debug instruction.
    pub fn reads(self) -> bool {
        !self.flags.intersects(RegFlags::DEF | RegFlags::UNDEF | RegFlags::DEBUG_USE)
    }

    pub fn is_implicit(self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    pub fn is_dead(self) -> bool {
        self.flags.contains(RegFlags::DEAD)
    }

    pub fn is_undef(self) -> bool {
        self.flags.contains(RegFlags::UNDEF)
    }

    pub fn is_early_clobber(self) -> bool {
        self.flags.contains(RegFlags::EARLY_CLOBBER)
    }

    /// The index of the definition whose register this use must share.
    pub fn tied_to(self) -> Option<usize> {
        usize::from(self.tie).checked_sub(1)
    }

    pub fn tie_to(&mut self, def: Option<u16>) {
        self.tie = def.map_or(0, |index| index + 1);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(RegOperand),
    Imm(i64),
    Block(Block),
    /// An index into the function's `stack`.
    FrameIndex(u32),
    SubRegIndex(SubReg),
    /// What a call preserves: an index into the function's `masks`.
    RegMask(u32),
    /// `@name`, with any target flags before it and any offset after it.
    Global(Symbol),
    /// Anything else, as written.
    Other(Symbol),
}

impl Operand {
    pub fn def(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::DEF))
    }

    pub fn use_of(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::empty()))
    }

    pub fn implicit_def(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::DEF | RegFlags::IMPLICIT))
    }

    pub fn implicit_use(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::IMPLICIT))
    }

    pub fn reg(&self) -> Option<RegOperand> {
        if let Self::Reg(reg) = self { Some(*reg) } else { None }
    }

    #[inline(always)]
    pub fn virtual_reg(&self) -> Option<(VReg, RegOperand)> {
        match *self {
            Self::Reg(reg @ RegOperand { reg: Reg::Virt(vreg), .. }) => Some((vreg, reg)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn physical_reg(&self) -> Option<(PhysReg, RegOperand)> {
        match *self {
            Self::Reg(reg @ RegOperand { reg: Reg::Phys(phys), .. }) => Some((phys, reg)),
            _ => None,
        }
    }

    pub fn reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    pub fn imm(&self) -> Option<i64> {
        if let Self::Imm(value) = self { Some(*value) } else { None }
    }

    pub fn block(&self) -> Option<Block> {
        if let Self::Block(block) = self { Some(*block) } else { None }
    }
}

impl From<RegOperand> for Operand {
    fn from(reg: RegOperand) -> Self {
        Self::Reg(reg)
    }
}
