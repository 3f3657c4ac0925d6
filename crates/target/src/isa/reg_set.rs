//! Sets of physical register units, and the named masks of what a call preserves.

use super::{LaneMask, PhysReg, columns, runs};

/// Rows of `name preserved-units`.
const MASKS: &str = include_str!("tables/masks.txt");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegSet {
    /// A bit for each unit.
    pub words: [u64; PhysReg::UNITS / 64],
}

impl Default for RegSet {
    fn default() -> Self {
        Self { words: [0; _] }
    }
}

impl RegSet {
    pub fn everything() -> Self {
        Self { words: [u64::MAX; _] }
    }

    /// The registers that a mask such as `csr_amdgpu` preserves.
    pub fn named_mask(name: &str) -> Option<Self> {
        let [_, preserved] =
            MASKS.lines().map(|row| columns(row, ' ')).find(|[key, _]| *key == name)?;
        let mut set = Self::default();
        runs(preserved).for_each(|unit| set.insert(PhysReg { first: unit as u16, count: 1 }));
        Some(set)
    }

    /// The word of a register's first unit, its bits in that word, and for the few that straddle two, in the next.
    #[inline]
    pub fn bits(reg: PhysReg) -> (usize, u64, Option<u64>) {
        let shift = reg.first % 64;
        if reg.count == 2 && shift < 63 {
            return (usize::from(reg.first / 64), 3 << shift, None);
        }
        let bits = LaneMask::first(reg.count.into()).0;
        let rest = (shift + u16::from(reg.count) > 64).then(|| bits >> (64 - shift));
        (usize::from(reg.first / 64), bits << shift, rest)
    }

    /// Past the end of the unit space there is nothing.
    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn update(&mut self, reg: PhysReg, change: impl Fn(u64, u64) -> u64) {
        let (at, bits, rest) = Self::bits(reg);
        let mut apply = |at: usize, bits: u64| {
            if let Some(word) = self.words.get_mut(at) {
                *word = change(*word, bits);
            }
        };
        apply(at, bits);
        if let Some(bits) = rest {
            apply(at + 1, bits);
        }
    }

    #[inline]
    pub fn insert(&mut self, reg: PhysReg) {
        self.update(reg, |word, bits| word | bits);
    }

    #[inline]
    pub fn remove(&mut self, reg: PhysReg) {
        self.update(reg, |word, bits| word & !bits);
    }

    /// Whether every unit of the register is in the set.
    #[inline]
    pub fn contains(&self, reg: PhysReg) -> bool {
        let (at, bits, rest) = Self::bits(reg);
        bits & !self.word(at) == 0 && rest.is_none_or(|bits| bits & !self.word(at + 1) == 0)
    }

    #[inline]
    pub fn overlaps(&self, reg: PhysReg) -> bool {
        let (at, bits, rest) = Self::bits(reg);
        bits & self.word(at) != 0 || rest.is_some_and(|bits| bits & self.word(at + 1) != 0)
    }

    /// Returns whether the set grew.
    pub fn union_with(&mut self, other: &Self) -> bool {
        let mut added = 0;
        for (word, other) in self.words.iter_mut().zip(other.words) {
            added |= other & !*word;
            *word |= other;
        }
        added != 0
    }

    pub fn intersect_with(&mut self, other: &Self) {
        self.words.iter_mut().zip(other.words).for_each(|(word, other)| *word &= other);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.words.iter_mut().zip(other.words).for_each(|(word, other)| *word &= !other);
    }

    /// The 32-bit registers that have a unit in the set, in order.
    pub fn dwords(&self) -> impl Iterator<Item = PhysReg> + '_ {
        self.words.iter().enumerate().flat_map(|(word, &bits)| {
            let dwords = LaneMask(bits).dword_indices();
            dwords.map(move |dword| PhysReg {
                first: (64 * word as u32 + 2 * dword) as u16,
                count: 2,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_convention_preserves_striped_vgprs_and_not_m0() {
        let mask = RegSet::named_mask("csr_amdgpu").unwrap();
        let preserved = ["vgpr40", "vgpr48", "sgpr33", "m0"]
            .map(|name| mask.contains(PhysReg::parse(name).unwrap()));
        assert_eq!(preserved, [true, false, true, false]);
    }

    #[test]
    fn a_tuple_may_straddle_two_words() {
        let mut set = RegSet::default();
        set.insert(PhysReg::parse("vgpr31_vgpr32").unwrap());
        assert_eq!(
            set.dwords().map(|reg| reg.to_string()).collect::<Vec<_>>(),
            ["vgpr31", "vgpr32"]
        );
    }
}
