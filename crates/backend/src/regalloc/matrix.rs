//! What occupies each physical register, as in LLVM's `LiveRegMatrix`: assigned ranges, the code's own physical
//! operands, and calls.

use std::ops::ControlFlow;

use analysis::Segments;
use ir::VReg;
use smallvec::SmallVec;
use target::isa::{Bank, LaneMask, PhysReg, RegSet};

use super::interval::LiveInterval;
use super::interval_union::LiveIntervalUnion;
use super::slot::SlotIndex;

/// The calls that have one mask.
pub struct Calls {
    pub preserved: RegSet,
    pub slots: Vec<SlotIndex>,
}

impl Calls {
    pub fn between(&self, start: SlotIndex, end: SlotIndex) -> &[SlotIndex] {
        let from = &self.slots[self.slots.partition_point(|&slot| slot < start)..];
        &from[..from.partition_point(|&slot| slot < end)]
    }
}

/// The first and the last point of a block at which a register is taken.
pub type Interference = Option<(SlotIndex, SlotIndex)>;

pub struct LiveRegMatrix {
    /// By 16-bit unit, an index into `unions`. Unless `has_halves`, a dword is kept under its lower unit.
    cells: Vec<u16>,
    /// The first stays empty, for the cells that nothing has taken yet.
    unions: Vec<LiveIntervalUnion>,
    /// For each cell, a stretch that is known to be taken. It answers most queries, which come in layout order.
    blockers: Vec<(SlotIndex, SlotIndex)>,
    /// Some vector range's halves are live apart.
    has_halves: bool,
    /// By dword of the unit space, where the code names the register itself.
    fixed: Vec<Option<Box<LiveInterval>>>,
    pub named: RegSet,
    pub calls: Vec<Calls>,
}

impl LiveRegMatrix {
    pub fn new(has_halves: bool, fixed: Vec<Option<Box<LiveInterval>>>, calls: Vec<Calls>) -> Self {
        let mut named = RegSet::default();
        for (dword, _) in fixed.iter().enumerate().filter(|(_, interval)| interval.is_some()) {
            named.insert(PhysReg { first: 2 * dword as u16, count: 2 });
        }
        let (cells, unions) = (vec![0; PhysReg::UNITS], vec![LiveIntervalUnion::default()]);
        let blockers = vec![Default::default(); PhysReg::UNITS];
        Self { cells, unions, blockers, has_halves, fixed, named, calls }
    }

    /// How many 16-bit units each of the register's cells has.
    pub fn cell_width(&self, reg: PhysReg) -> usize {
        if self.has_halves && (reg.count == 1 || reg.bank() != Bank::Sgpr) { 1 } else { 2 }
    }

    /// Each cell of a register, with the lanes of a range that it would hold.
    #[inline]
    fn cells_of(&self, reg: PhysReg) -> impl Iterator<Item = (usize, LaneMask)> + use<> {
        let (shift, lanes) = if self.cell_width(reg) == 1 { (0, 1) } else { (1, 3) };
        let offsets = (0..(usize::from(reg.count) + shift) >> shift).map(move |cell| cell << shift);
        offsets.map(move |offset| (usize::from(reg.first) + offset, LaneMask(lanes << offset)))
    }

    fn union(&self, cell: usize) -> &LiveIntervalUnion {
        &self.unions[usize::from(self.cells[cell])]
    }

    fn union_mut(&mut self, cell: usize) -> &mut LiveIntervalUnion {
        if self.cells[cell] == 0 {
            self.cells[cell] = self.unions.len() as u16;
            self.unions.push(LiveIntervalUnion::default());
        }
        &mut self.unions[usize::from(self.cells[cell])]
    }

    pub fn unions(&self, reg: PhysReg) -> impl Iterator<Item = (&LiveIntervalUnion, LaneMask)> {
        self.cells_of(reg).map(|(cell, lanes)| (self.union(cell), lanes))
    }

    /// The code's own uses of each dword of a register.
    pub fn fixed(&self, reg: PhysReg) -> impl Iterator<Item = (usize, &LiveInterval)> {
        reg.dword_units().filter_map(|dword| Some((dword, self.fixed[dword].as_deref()?)))
    }

    #[inline]
    pub fn assign(&mut self, vreg: VReg, interval: &LiveInterval, reg: PhysReg) {
        for (cell, lanes) in self.cells_of(reg) {
            self.union_mut(cell).occupy(interval, lanes, vreg);
            if let Some(last) = interval.segments.last().filter(|last| last.value.overlaps(lanes)) {
                self.blockers[cell] = (last.start, last.end);
            }
        }
    }

    pub fn unassign(&mut self, interval: &LiveInterval, reg: PhysReg) {
        for (cell, lanes) in self.cells_of(reg) {
            self.union_mut(cell).vacate(interval, lanes);
            self.blockers[cell] = Default::default();
        }
    }

    /// Whether no assigned range is in the way.
    pub fn is_vacant(&mut self, interval: &LiveInterval, reg: PhysReg) -> bool {
        self.first_vacant(interval, &[reg]).is_some()
    }

    /// The position of the first register that is.
    #[inline]
    pub fn first_vacant(&mut self, interval: &LiveInterval, regs: &[PhysReg]) -> Option<usize> {
        let first = interval.segments.first().filter(|first| first.value.0 & 1 != 0);
        let (from, to) =
            first.map_or((SlotIndex(0), SlotIndex(0)), |first| (first.start, first.end));
        let mut at = 0;
        loop {
            at += regs[at..].iter().position(|reg| {
                let (start, end) = self.blockers[usize::from(reg.first)];
                end <= from || to <= start
            })?;
            if self.search(interval, regs[at]) {
                return Some(at);
            }
            at += 1;
        }
    }

    #[inline]
    fn search(&mut self, interval: &LiveInterval, reg: PhysReg) -> bool {
        // Most ranges are one stretch of one cell.
        if let [only] = interval.segments[..]
            && usize::from(reg.count) <= self.cell_width(reg)
            && only.value.0 & 1 != 0
        {
            let cell = usize::from(reg.first);
            let conflict =
                self.union(cell).first_after(only.start).filter(|it| it.start < only.end);
            let Some(blocker) = conflict.map(|it| (it.start, it.end)) else { return true };
            self.blockers[cell] = blocker;
            return false;
        }
        self.search_cells(interval, reg)
    }

    fn search_cells(&mut self, interval: &LiveInterval, reg: PhysReg) -> bool {
        let is_blocked = |(cell, lanes): (usize, LaneMask)| {
            let (start, end) = self.blockers[cell];
            match &interval.segments[..] {
                [only] => start < only.end && only.start < end && only.value.overlaps(lanes),
                _ => start < end && interval.overlaps(lanes, start, end),
            }
        };
        if self.cells_of(reg).any(is_blocked) {
            return false;
        }
        for (cell, lanes) in self.cells_of(reg) {
            if let Some(conflict) = self.union(cell).first_conflict(interval, lanes) {
                self.blockers[cell] = (conflict.start, conflict.end);
                return false;
            }
        }
        true
    }

    /// The ranges in the way, once for each cell that they are in. None if a cell has `limit` of them, or
    /// `settles` is true of one.
    pub fn occupants(
        &self,
        interval: &LiveInterval,
        reg: PhysReg,
        limit: usize,
        mut settles: impl FnMut(VReg) -> bool,
    ) -> Option<SmallVec<[VReg; 16]>> {
        let mut found: SmallVec<[VReg; 16]> = SmallVec::new();
        for (union, lanes) in self.unions(reg) {
            let first = found.len();
            let too_many = union.conflicts(interval, lanes, |segment| {
                if settles(segment.value) {
                    return ControlFlow::Break(());
                }
                if !found[first..].contains(&segment.value) {
                    found.push(segment.value);
                }
                if found.len() - first < limit {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            if too_many.is_some() {
                return None;
            }
        }
        Some(found)
    }

    /// Whether some range has any part of the register.
    pub fn is_assigned(&self, reg: PhysReg) -> bool {
        reg.units().any(|cell| !self.union(cell).is_empty())
    }

    /// The registers that outlast every call that the interval spans, if it spans any.
    pub fn preserved_across(&self, interval: &LiveInterval) -> Option<Box<RegSet>> {
        let is_spanned = |calls: &&Calls| {
            interval.segments.iter().any(|each| !calls.between(each.start, each.end).is_empty())
        };
        let mut spanned = self.calls.iter().filter(is_spanned);
        let mut preserved = Box::new(spanned.next()?.preserved.clone());
        spanned.for_each(|calls| preserved.intersect_with(&calls.preserved));
        Some(preserved)
    }

    /// Where anything has any part of the register, between two points.
    pub fn interference(&self, reg: PhysReg, start: SlotIndex, end: SlotIndex) -> Interference {
        let mut found: Interference = None;
        let mut add = |first: SlotIndex, last: SlotIndex| {
            found = Some(found.map_or((first, last), |(a, b)| (a.min(first), b.max(last))));
        };
        for (union, _) in self.unions(reg) {
            if let Some(first) = union.first_after(start).filter(|first| first.start < end) {
                let last = if first.end >= end { Some(first) } else { union.last_before(end) };
                add(first.start, last.unwrap_or(first).end);
            }
        }
        for (_, LiveInterval { segments, .. }) in self.fixed(reg) {
            let from = segments.ending_after(start);
            let within = &from[..from.partition_point(|each| each.start < end)];
            within.first().zip(within.last()).into_iter().for_each(|(a, b)| add(a.start, b.end));
        }
        for calls in self.calls.iter().filter(|calls| !calls.preserved.contains(reg)) {
            let within = calls.between(start, end);
            within.first().zip(within.last()).into_iter().for_each(|(&a, b)| add(a, b.dead()));
        }
        found
    }
}
