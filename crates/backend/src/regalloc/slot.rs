//! Points in the program's layout, spaced so that code can be inserted without moving any of them.

//USES

/// Each instruction has four points, as in LLVM's `SlotIndex`: its start, where early-clobber results are written,
/// where operands are read and results written, and where an unused result dies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotIndex(pub u64);

impl SlotIndex {
    const SPACING_BITS: u32 = 40;
    /// How many instructions and blocks the input may have.
    pub const MOST_ANCHORS: usize = 1 << (63 - Self::SPACING_BITS);
    /// The distance between two instructions, in the units of `index`.
    pub const INSTRUCTION: u32 = 16;

    pub fn of_anchor(anchor: usize) -> Self {
        Self((anchor as u64) << Self::SPACING_BITS)
    }

    /// The last of the input's instructions and labels that is not after this point.
    pub fn anchor(self) -> usize {
        (self.0 >> Self::SPACING_BITS) as usize
    }

    pub fn base(self) -> Self {
        Self(self.0 & !3)
    }

    pub fn early(self) -> Self {
        Self(self.0 & !3 | 1)
    }

    pub fn reg(self) -> Self {
        Self(self.0 & !3 | 2)
    }

    pub fn dead(self) -> Self {
        Self(self.0 | 3)
    }

    /// The last point before this instruction or label.
    pub fn before(self) -> Self {
        Self(self.base().0.saturating_sub(1))
    }

    /// The number that LLVM would give the point. Priorities and weights are in these units.
    pub fn index(self) -> u32 {
        ((self.0 >> (Self::SPACING_BITS - Self::INSTRUCTION.ilog2()) & !3) | self.0 & 3) as u32
    }
}
