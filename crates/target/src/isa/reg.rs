//! Physical registers, sub-register indices and lanes, all measured in 16-bit units.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Range};

use super::{columns, find_row, number};

/// Sorted rows of `name first-unit unit-count`, for the registers that have no number.
const SPECIAL: &str = include_str!("tables/registers.txt");

/// A register file. `Av` is for classes that may go in either vector file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bank {
    Sgpr,
    Vgpr,
    Agpr,
    Av,
}

/// The 16-bit parts of a virtual register, lowest first. The widest register has 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
// Live sets pair a mask with a 32-bit register, and are most of the memory that a large function takes.
#[repr(Rust, packed(4))]
pub struct LaneMask(pub u64);

impl LaneMask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);
    const LOW_HALVES: u64 = 0x5555_5555_5555_5555;

    /// The lowest `count` lanes.
    pub fn first(count: u32) -> Self {
        if count >= 64 { Self::ALL } else { Self((1 << count) - 1) }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn count(self) -> u32 {
        if self.0 < 4 { (self.0 as u32).div_ceil(2) } else { self.0.count_ones() }
    }

    /// How many 32-bit registers have a lane in the mask.
    pub fn dwords(self) -> u32 {
        // Most registers are one dword wide, and baseline x86-64 has no population count instruction.
        if self.0 < 4 { u32::from(self.0 != 0) } else { self.occupied_dwords().count_ones() }
    }

    /// The lower bit of each 32-bit register that has a lane in the mask.
    pub fn occupied_dwords(self) -> u64 {
        (self.0 | self.0 >> 1) & Self::LOW_HALVES
    }

    /// The indices of the 32-bit registers that have a lane in the mask.
    pub fn dword_indices(self) -> impl Iterator<Item = u32> {
        let mut rest = self.occupied_dwords();
        std::iter::from_fn(move || {
            let lane = (rest != 0).then(|| rest.trailing_zeros())?;
            rest &= rest - 1;
            Some(lane / 2)
        })
    }
}

impl BitAnd for LaneMask {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for LaneMask {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for LaneMask {
    type Output = Self;
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitAndAssign for LaneMask {
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for LaneMask {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// A sub-register index: `count` lanes from `offset`. No lanes stands for the whole register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SubReg {
    pub offset: u8,
    pub count: u8,
}

impl SubReg {
    pub const WHOLE: Self = Self { offset: 0, count: 0 };

    pub fn dwords(first: u32, count: u32) -> Self {
        Self { offset: 2 * first as u8, count: 2 * count as u8 }
    }

    /// Reads `sub1`, `sub2_sub3`, `hi16`, `sub1_lo16`, or any run of those that TableGen has joined into one name.
    pub fn parse(name: &str) -> Option<Self> {
        let (first, count) = joined_units(name)?;
        (first + count <= 64).then_some(Self { offset: first as u8, count: count as u8 })
    }

    pub fn is_whole(self) -> bool {
        self.count == 0
    }

    /// The lanes that the index selects of a register whose lanes are `all`.
    #[inline]
    pub fn lanes(self, all: LaneMask) -> LaneMask {
        // No lanes and 64 lanes both shift by nothing, so the whole register needs no branch.
        LaneMask((u64::MAX >> (self.count.wrapping_neg() % 64)) << self.offset) & all
    }

    /// The index of `inner` within the part that `self` selects.
    pub fn compose(self, inner: Self) -> Self {
        if inner.is_whole() {
            self
        } else {
            Self { offset: self.offset + inner.offset, count: inner.count }
        }
    }
}

impl fmt::Display for SubReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.offset, self.count) {
            (0, 1) => f.write_str("lo16"),
            (1, 1) => f.write_str("hi16"),
            (offset, count) if count > 1 && (offset | count) % 2 == 1 => {
                let halves =
                    (offset..offset + count).map(|offset| Self { offset, count: 1 }.to_string());
                f.write_str(&Vec::from_iter(halves).join("_"))
            }
            _ => write_numbered(f, "sub", self.offset.into(), self.count.into()),
        }
    }
}

/// A physical register or tuple: a run of 16-bit units in one space that holds every bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhysReg {
    pub first: u16,
    pub count: u8,
}

/// The numbered files: name, and the dwords that each takes in the unit space.
const FILES: [(&str, Range<u32>); 4] =
    [("sgpr", 0..106), ("vgpr", 256..1280), ("agpr", 1280..1536), ("ttmp", 108..124)];

impl PhysReg {
    /// The size of the unit space.
    pub const UNITS: usize = 2 * 1536;

    pub const VCC: Self = Self { first: 212, count: 4 };
    pub const VCC_LO: Self = Self { first: 212, count: 2 };
    pub const M0: Self = Self { first: 248, count: 2 };
    pub const SCC: Self = Self { first: 250, count: 2 };
    pub const EXEC: Self = Self { first: 252, count: 4 };
    /// Reads as 0, and drops what is written to it.
    pub const NULL: Self = Self { first: 324, count: 4 };
    pub const FLAT_SCR: Self = Self { first: 504, count: 4 };
    pub const MODE: Self = Self { first: 508, count: 2 };

    /// `dwords` registers of a bank, from number `index`. `Av` is taken as `Vgpr`.
    pub fn tuple(bank: Bank, index: u32, dwords: u32) -> Self {
        let file = match bank {
            Bank::Sgpr => 0,
            Bank::Vgpr | Bank::Av => 1,
            Bank::Agpr => 2,
        };
        Self { first: 2 * (FILES[file].1.start + index) as u16, count: 2 * dwords as u8 }
    }

    /// Reads a name without its `$`.
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "exec" => return Some(Self::EXEC),
            "mode" => return Some(Self::MODE),
            "scc" => return Some(Self::SCC),
            "m0" => return Some(Self::M0),
            "vcc" => return Some(Self::VCC),
            "vcc_lo" => return Some(Self::VCC_LO),
            "exec_lo" => return Some(Self { count: 2, ..Self::EXEC }),
            "flat_scr" => return Some(Self::FLAT_SCR),
            _ => {}
        }
        if let Some((prefix, dwords)) = FILES.iter().find(|(prefix, _)| name.starts_with(prefix))
            && let Some((first, count)) = numbered_units(name, prefix)
        {
            let fits = count <= 64 && first + count <= 2 * dwords.len() as u32;
            return fits
                .then_some(Self { first: (2 * dwords.start + first) as u16, count: count as u8 });
        }
        let [_, first, count] = columns(find_row(SPECIAL, name)?, ' ');
        Some(Self { first: number(first), count: number(count) })
    }

    pub fn units(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.count)
    }

    /// The dwords of the unit space that the register touches.
    pub fn dword_units(self) -> Range<usize> {
        self.units().start / 2..self.units().end.div_ceil(2)
    }

    pub fn dwords(self) -> u32 {
        self.dword_units().len() as u32
    }

    /// The bank and first number of an SGPR, VGPR or AGPR. VCC and the like have none.
    #[inline]
    pub fn numbered(self) -> Option<(Bank, u32)> {
        let dword = u32::from(self.first / 2);
        let within = |file: usize, bank| {
            FILES[file].1.contains(&dword).then(|| (bank, dword - FILES[file].1.start))
        };
        within(1, Bank::Vgpr).or_else(|| within(0, Bank::Sgpr)).or_else(|| within(2, Bank::Agpr))
    }

    /// Every register that is no VGPR or AGPR is scalar.
    pub fn bank(self) -> Bank {
        self.numbered().map_or(Bank::Sgpr, |(bank, _)| bank)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.units().start < other.units().end && other.units().start < self.units().end
    }

    pub fn contains(self, other: Self) -> bool {
        self.first <= other.first && other.units().end <= self.units().end
    }

    #[expect(clippy::should_implement_trait, reason = "it is LLVM's word for a part of a register")]
    pub fn sub(self, index: SubReg) -> Self {
        if index.is_whole() {
            self
        } else {
            Self { first: self.first + u16::from(index.offset), count: index.count }
        }
    }
}

/// Prints the name without its `$`.
impl fmt::Display for PhysReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = u32::from(self.first);
        if let Some((prefix, dwords)) =
            FILES.iter().find(|(_, dwords)| dwords.contains(&(first / 2)))
        {
            return write_numbered(f, prefix, first - 2 * dwords.start, self.count.into());
        }
        static NAMES: std::sync::LazyLock<rustc_hash::FxHashMap<(u16, u8), &str>> =
            std::sync::LazyLock::new(|| {
                let rows = SPECIAL.lines().map(|row| columns(row, ' '));
                rows.map(|[name, first, count]| ((number(first), number(count)), name)).collect()
            });
        f.write_str(NAMES.get(&(self.first, self.count)).unwrap_or(&"noreg"))
    }
}

fn half_index(name: &str) -> Option<u32> {
    match name {
        "lo16" => Some(0),
        "hi16" => Some(1),
        _ => None,
    }
}

/// The first unit and the count of a sub-register index, whose parts must follow one another.
fn joined_units(name: &str) -> Option<(u32, u32)> {
    let (mut parts, mut run) = (name.split('_').peekable(), None);
    while let Some(part) = parts.next() {
        let (first, count) = match half_index(part) {
            Some(half) => (half, 1),
            None => {
                let dword = u32::from(part.strip_prefix("sub")?.parse::<u8>().ok()?);
                let half =
                    parts.next_if(|next| next.len() == 4 && next.ends_with("16")).map(half_index);
                half.map_or(Some((2 * dword, 2)), |half| Some((2 * dword + half?, 1)))?
            }
        };
        run = match run {
            None => Some((first, count)),
            Some((start, length)) if start + length == first => Some((start, length + count)),
            Some(_) => return None,
        };
    }
    run
}

/// The first unit and the count of `p3`, `p3_p4_p5` or `p3_hi16`, for a prefix `p`.
fn numbered_units(name: &str, prefix: &str) -> Option<(u32, u32)> {
    let index = |part: &str| part.strip_prefix(prefix)?.parse::<u16>().ok().map(u32::from);
    let mut parts = name.split('_');
    let first = index(parts.next()?)?;
    let mut dwords = 1;
    while let Some(part) = parts.next() {
        if let Some(half) = half_index(part) {
            return (dwords == 1 && parts.next().is_none()).then_some((2 * first + half, 1));
        }
        if index(part)? != first + dwords {
            return None;
        }
        dwords += 1;
    }
    Some((2 * first, 2 * dwords))
}

fn write_numbered(f: &mut fmt::Formatter<'_>, prefix: &str, first: u32, count: u32) -> fmt::Result {
    write!(f, "{prefix}{}", first / 2)?;
    if count == 1 {
        return f.write_str(["_lo16", "_hi16"][first as usize % 2]);
    }
    (first / 2 + 1..(first + count) / 2).try_for_each(|index| write!(f, "_{prefix}{index}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_a_round_trip() {
        let special = SPECIAL.lines().map(|row| columns::<1>(row, ' ')[0]);
        for name in
            special.chain(["sgpr105", "vgpr1023", "agpr4_agpr5_agpr6", "vgpr7_hi16", "ttmp4_ttmp5"])
        {
            assert_eq!(PhysReg::parse(name).unwrap().to_string(), name);
        }
        for name in ["sub0", "sub30_sub31", "lo16", "hi16", "sub3_hi16", "hi16_sub1_lo16"] {
            assert_eq!(SubReg::parse(name).unwrap().to_string(), name);
        }
    }

    #[test]
    fn registers_that_do_not_exist_are_refused() {
        for name in [
            "sgpr106",
            "agpr256",
            "vgpr1_vgpr3",
            "vgpr1_sgpr2",
            "vgpr",
            "vgpr1_lo16_hi16",
            "eax",
            "",
        ] {
            assert_eq!(PhysReg::parse(name), None, "{name}");
        }
        assert_eq!(["sub32", "sub1_sub3", "sub1_lo16_sub2"].map(SubReg::parse), [None; 3]);
    }

    #[test]
    fn constants_agree_with_the_table() {
        use PhysReg as R;
        let constants = [R::VCC, R::VCC_LO, R::M0, R::SCC, R::EXEC, R::NULL, R::FLAT_SCR, R::MODE];
        let names = ["vcc", "vcc_lo", "m0", "scc", "exec", "sgpr_null64", "flat_scr", "mode"];
        assert_eq!(constants.map(|reg| reg.to_string()), names);
    }

    #[test]
    fn a_register_counts_if_either_half_is_live() {
        assert_eq!(LaneMask(0b10_00_01).dwords(), 2);
        assert_eq!(LaneMask(0b10_00_11).dword_indices().collect::<Vec<_>>(), [0, 2]);
    }
}
