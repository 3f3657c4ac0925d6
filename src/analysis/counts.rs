//! A count of registers for each bank.
//!
//! Every change is to all four at once, so that they stay in one vector register. Through memory, a read of all four
//! would have to wait for the write of one.

use crate::model::Pressure;
use crate::target::isa::Bank;

/// Signed, as baseline x86-64 compares only such vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(16))]
pub struct BankCounts([i32; 4]);

impl BankCounts {
    #[inline(always)]
    pub fn of(self, bank: Bank) -> u32 {
        self.0[bank as usize] as u32
    }

    /// `change` wraps to take some away.
    #[inline(always)]
    pub fn add(&mut self, bank: Bank, change: u32) {
        static ONLY: [BankCounts; 4] = [
            BankCounts([!0, 0, 0, 0]),
            BankCounts([0, !0, 0, 0]),
            BankCounts([0, 0, !0, 0]),
            BankCounts([0, 0, 0, !0]),
        ];
        *self = self.plus(Self(ONLY[bank as usize].0.map(|mask| mask & change as i32)));
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|bank| self.0[bank].wrapping_add(other.0[bank])))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|bank| self.0[bank].max(other.0[bank])))
    }

    /// LLVM takes any maximum for VGPR and AV classes apart, and only then adds them.
    #[inline(always)]
    pub fn pressure(self) -> Pressure {
        let vgpr = self.of(Bank::Vgpr) + self.of(Bank::Av);
        Pressure { sgpr: self.of(Bank::Sgpr), vgpr, agpr: self.of(Bank::Agpr) }
    }
}

impl From<BankCounts> for [u32; 4] {
    fn from(counts: BankCounts) -> Self {
        counts.0.map(i32::cast_unsigned)
    }
}
