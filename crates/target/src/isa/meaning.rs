//! What an operand's bits mean, packed in a word so that an instruction's operands can be summed up without a branch.

use std::hint::select_unpredictable;

use super::{Access, Bank, PhysReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Invalid,
    Reg(PhysReg),
    Number(i16),
    /// Of one word or two.
    Literal(u8),
    Other,
}

const VGPR: u32 = 1 << 0;
const AGPR: u32 = 1 << 1;
const SGPR: u32 = 1 << 2;
const EXEC: u32 = 1 << 3;
const LITERAL: u32 = 1 << 4;
const LONG: u32 = 1 << 5;
const INVALID: u32 = 1 << 6;
const NUMBER: u32 = 1 << 7;
const OTHER: u32 = 1 << 8;
const REGISTER: u32 = VGPR | AGPR | SGPR | EXEC;
const COUNT_SHIFT: u32 = 9;

/// Its kind, then a register's count of units. The high half is the number, or the register's last unit. Never 0.
#[derive(Clone, Copy)]
pub struct Packed(pub u32);

impl From<Meaning> for Packed {
    #[inline]
    fn from(meaning: Meaning) -> Self {
        Self(match meaning {
            Meaning::Reg(reg) => {
                let kind = match reg.numbered() {
                    Some((Bank::Vgpr, _)) => VGPR,
                    Some((Bank::Agpr, _)) => AGPR,
                    Some(_) => SGPR,
                    None => EXEC,
                };
                kind | u32::from(reg.count) << COUNT_SHIFT | (reg.units().end as u32 - 1) << 16
            }
            Meaning::Number(value) => NUMBER | u32::from(value.cast_unsigned()) << 16,
            Meaning::Literal(1) => LITERAL,
            Meaning::Literal(_) => LITERAL | LONG,
            Meaning::Invalid => INVALID,
            Meaning::Other => OTHER,
        })
    }
}

impl Packed {
    #[inline]
    pub fn unpack(self) -> Meaning {
        let (count, high) = (self.0 as u16 >> COUNT_SHIFT, (self.0 >> 16) as u16);
        match self.0 {
            bits if bits & REGISTER != 0 => {
                Meaning::Reg(PhysReg { first: high + 1 - count, count: count as u8 })
            }
            bits if bits & NUMBER != 0 => Meaning::Number(high.cast_signed()),
            bits if bits & LITERAL != 0 => Meaning::Literal(1 + u8::from(bits & LONG != 0)),
            INVALID => Meaning::Invalid,
            _ => Meaning::Other,
        }
    }
}

/// The part of an operand's meaning that a [`Footprint`] takes.
#[derive(Clone, Copy)]
pub struct Interest(u32);

impl Interest {
    /// `a16` is a modifier's name too.
    pub const MODIFIER: Self = Self(!REGISTER);

    pub fn of(access: Access) -> Self {
        Self(if access == Access::Read { !(SGPR | EXEC) } else { !0 })
    }
}

/// What an instruction's operands come to together.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    kinds: u32,
    /// Packed, which puts registers in the order of their last units.
    last_vgpr: u32,
    last_agpr: u32,
}

impl Footprint {
    #[inline(always)]
    pub(super) fn add(&mut self, meaning: Packed, interest: Interest) {
        let bits = meaning.0 & interest.0;
        self.kinds |= bits;
        self.last_vgpr = self.last_vgpr.max(select_unpredictable(bits & VGPR != 0, bits, 0));
        self.last_agpr = self.last_agpr.max(select_unpredictable(bits & AGPR != 0, bits, 0));
    }

    #[inline]
    pub fn add_register(&mut self, reg: PhysReg, access: Access) {
        self.add(Meaning::Reg(reg).into(), Interest::of(access));
    }

    pub(super) fn is_valid(self) -> bool {
        self.kinds & INVALID == 0
    }

    pub(super) fn literal_words(self) -> usize {
        (self.kinds & (LITERAL | LONG)).count_ones() as usize
    }

    /// One more than the number of the highest, or 0.
    pub fn vgprs(self) -> u16 {
        registers_up_to(self.last_vgpr, Bank::Vgpr)
    }

    pub fn agprs(self) -> u16 {
        registers_up_to(self.last_agpr, Bank::Agpr)
    }

    pub fn writes_scalar(self) -> bool {
        self.kinds & (SGPR | EXEC) != 0
    }

    pub fn writes_exec(self) -> bool {
        self.kinds & EXEC != 0
    }
}

#[inline]
fn registers_up_to(last: u32, bank: Bank) -> u16 {
    ((last >> 16) as u16 / 2 + 1).saturating_sub(PhysReg::tuple(bank, 0, 1).first / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reg(name: &str) -> PhysReg {
        PhysReg::parse(name).unwrap()
    }

    #[test]
    fn packing_loses_nothing() {
        let widest = PhysReg::tuple(Bank::Agpr, 224, 32);
        let registers = [reg("sgpr0"), reg("vgpr7_hi16"), PhysReg::EXEC, widest].map(Meaning::Reg);
        let others =
            [-16, 0, 64].map(Meaning::Number).into_iter().chain([1, 2].map(Meaning::Literal));
        for meaning in others.chain(registers).chain([Meaning::Invalid, Meaning::Other]) {
            assert_eq!(Packed::from(meaning).unpack(), meaning);
        }
    }

    #[test]
    fn a_footprint_has_each_files_highest_register_and_only_scalars_that_are_written() {
        let sum = |operands: &[(&str, Access)]| {
            let mut it = Footprint::default();
            operands.iter().for_each(|&(name, access)| it.add_register(reg(name), access));
            (it.vgprs(), it.agprs(), it.writes_scalar(), it.writes_exec())
        };
        use Access::{Both, Read, Write};
        assert_eq!(sum(&[("sgpr4", Read), ("exec", Read)]), (0, 0, false, false));
        assert_eq!(sum(&[("vgpr0_lo16", Read), ("sgpr4", Both)]), (1, 0, true, false));
        let wide = [("vgpr8_vgpr9", Read), ("agpr3", Write), ("vgpr8", Read), ("exec", Write)];
        assert_eq!(sum(&wide), (10, 4, true, true));
    }
}
