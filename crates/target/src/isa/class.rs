//! Register classes.

use std::sync::OnceLock;

use super::index::{self, CLASS_NAME_LENGTHS, CLASS_SLOTS, CLASSES};
use super::{Bank, PhysReg, SubReg, columns, number, runs};

/// One of the three sets that LLVM's generic pressure tracker keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PressureSet {
    Sgpr,
    Agpr,
    Vgpr,
}

struct ClassInfo {
    class: RegClass,
    allocatable: bool,
    priority: u8,
    weight: u8,
    pressure_set: Option<PressureSet>,
    members: Runs,
    subclasses: Runs,
}

/// A column that is decoded when a pass asks: reading needs none of its thousand or so numbers.
struct Runs(&'static str, OnceLock<Vec<u16>>);

impl Runs {
    fn get(&self) -> &[u16] {
        self.1.get_or_init(|| {
            let mut numbers = Vec::with_capacity(1024);
            runs(self.0).for_each(|number| numbers.push(number as u16));
            numbers
        })
    }
}

#[inline]
fn name_of(row: usize) -> &'static str {
    &CLASSES.at(row)[..u32::from_le_bytes(CLASS_NAME_LENGTHS[row]) as usize]
}

impl ClassInfo {
    #[inline]
    fn of(id: u16) -> &'static Self {
        static DECODED: [OnceLock<Box<ClassInfo>>; CLASSES.count()] =
            [const { OnceLock::new() }; _];
        DECODED[usize::from(id)].get_or_init(|| Box::new(Self::decode(id, CLASSES.at(id.into()))))
    }

    fn decode(id: u16, row: &'static str) -> Self {
        let [_, bits, banks, allocatable, priority, weight, pressure_set, members, subclasses] =
            columns(row, ' ');
        let bank = match banks {
            "v" | "sv" => Bank::Vgpr,
            "a" => Bank::Agpr,
            "va" => Bank::Av,
            _ => Bank::Sgpr,
        };
        let lanes = if bits == "1" { 2 } else { (number::<u16>(bits) / 16) as u8 };
        Self {
            class: RegClass { id, lanes, bank },
            allocatable: allocatable == "1",
            priority: number(priority),
            weight: number(weight),
            pressure_set: match pressure_set {
                "SReg_32" => Some(PressureSet::Sgpr),
                "VGPR_32" => Some(PressureSet::Vgpr),
                "AGPR_32" => Some(PressureSet::Agpr),
                _ => None,
            },
            members: Runs(members, OnceLock::new()),
            subclasses: Runs(subclasses, OnceLock::new()),
        }
    }
}

/// It carries its width and bank, which are asked for at nearly every operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RegClass {
    pub(super) id: u16,
    lanes: u8,
    bank: Bank,
}

impl std::hash::Hash for RegClass {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl RegClass {
    /// The class in a row of the table.
    pub(super) fn at(id: u16) -> Self {
        ClassInfo::of(id).class
    }

    /// Looks a class up by its name in MIR, such as `vreg_64_align2`.
    pub fn named(name: &str) -> Option<Self> {
        let row = index::hashed(CLASS_SLOTS, name).find(|&row| name_of(row) == name)?;
        Some(Self::at(row as u16))
    }

    /// The class itself, or else the one whose name it extends: other releases have subclasses that ours lacks.
    pub fn nearest(name: &str) -> Option<Self> {
        let prefixes = name.rmatch_indices('_').map(|(end, _)| &name[..end]);
        std::iter::once(name).chain(prefixes).find_map(Self::named)
    }

    /// The widest allocatable class of a bank for values of this many lanes.
    pub fn widest(bank: Bank, lanes: u32, aligned: bool) -> Option<Self> {
        let bits = 16 * lanes;
        let align = if aligned && bits > 32 { "_align2" } else { "" };
        Self::named(&match (bank, bits) {
            (Bank::Sgpr, ..=64) => format!("sreg_{bits}"),
            (Bank::Sgpr, _) => format!("sgpr_{bits}"),
            (Bank::Vgpr, ..=32) => format!("vgpr_{bits}"),
            (Bank::Vgpr, _) => format!("vreg_{bits}{align}"),
            (Bank::Agpr, ..=32) => format!("agpr_{bits}"),
            (Bank::Agpr, _) => format!("areg_{bits}{align}"),
            (Bank::Av, _) => format!("av_{bits}{align}"),
        })
    }

    fn info(self) -> &'static ClassInfo {
        ClassInfo::of(self.id)
    }

    #[inline]
    pub fn name(self) -> &'static str {
        name_of(self.id.into())
    }

    /// The width in 16-bit lanes. A lane mask's class, whose width follows the wave size, counts as 32 bits.
    pub fn lanes(self) -> u32 {
        self.lanes.into()
    }

    pub fn bank(self) -> Bank {
        self.bank
    }

    pub fn is_allocatable(self) -> bool {
        self.info().allocatable
    }

    /// LLVM's `AllocationPriority`: higher goes first.
    pub fn priority(self) -> u32 {
        self.info().priority.into()
    }

    /// The set that LLVM's generic tracker charges for a live register of this class, and by how much.
    pub fn pressure(self) -> Option<(PressureSet, u32)> {
        let info = self.info();
        info.pressure_set.map(|set| (set, info.weight.into()))
    }

    fn first_units(self) -> &'static [u16] {
        self.info().members.get()
    }

    /// The members in ascending order: SGPRs, special registers, VGPRs, AGPRs.
    pub fn members(self) -> impl Iterator<Item = PhysReg> {
        let count = self.lanes() as u8;
        self.first_units().iter().map(move |&first| PhysReg { first, count })
    }

    /// Those that start at one of some units.
    pub fn members_from(self, units: std::ops::Range<u16>) -> impl Iterator<Item = PhysReg> {
        let (all, count) = (self.first_units(), self.lanes);
        let [start, end] =
            [units.start, units.end].map(|unit| all.partition_point(|&first| first < unit));
        all[start..end].iter().map(move |&first| PhysReg { first, count })
    }

    pub fn contains(self, reg: PhysReg) -> bool {
        u32::from(reg.count) == self.lanes() && self.first_units().binary_search(&reg.first).is_ok()
    }

    pub fn has_subclass(self, other: Self) -> bool {
        self.info().subclasses.get().binary_search(&other.id).is_ok()
    }

    /// The class itself and its subclasses, largest first.
    pub fn subclasses(self) -> impl Iterator<Item = Self> {
        self.info().subclasses.get().iter().copied().map(Self::at)
    }

    /// The largest class within both.
    pub fn common_subclass(self, other: Self) -> Option<Self> {
        if self == other {
            Some(self)
        } else {
            let theirs = other.info().subclasses.get();
            let mut ours = self.info().subclasses.get().iter();
            ours.find(|id| theirs.binary_search(id).is_ok()).map(|&id| Self::at(id))
        }
    }

    /// The largest subclass in each of whose members the part at `index` belongs to `part`.
    pub fn matching_superclass(self, part: Self, index: SubReg) -> Option<Self> {
        if index.is_whole() {
            return self.common_subclass(part);
        }
        if u32::from(index.offset + index.count) > self.lanes() {
            return None;
        }
        self.subclasses().find(|class| class.members().all(|reg| part.contains(reg.sub(index))))
    }
}

impl std::fmt::Debug for RegClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(name: &str) -> RegClass {
        RegClass::named(name).unwrap()
    }

    #[test]
    fn every_row_decodes_and_is_found_by_its_name() {
        for each in (0..CLASSES.count() as u16).map(RegClass::at) {
            assert!(each.lanes() <= 64 && class(each.name()) == each, "{each:?}");
        }
    }

    #[test]
    fn classes_meet_as_in_llvm() {
        assert_eq!(
            class("av_64_align2").common_subclass(class("vreg_64")),
            Some(class("vreg_64_align2"))
        );
        assert_eq!(class("sreg_32").common_subclass(class("vgpr_32")), None);
        let low_half = class("av_64").matching_superclass(class("vgpr_32"), SubReg::dwords(0, 1));
        assert_eq!(low_half, Some(class("vreg_64")));
    }

    #[test]
    fn a_later_releases_subclass_counts_as_its_parent() {
        assert_eq!(RegClass::nearest("vreg_128_align2_future"), Some(class("vreg_128_align2")));
        assert_eq!(RegClass::nearest("gr32"), None);
    }
}
