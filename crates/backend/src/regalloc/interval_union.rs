//! Who holds one register or stack slot, over the whole function: LLVM's `LiveIntervalUnion`.

use std::cell::Cell;
use std::ops::ControlFlow;

use analysis::{Segment, Segments};
use ir::VReg;
use target::isa::LaneMask;

use super::interval::LiveInterval;
use super::slot::SlotIndex;

/// Its value is the range that has the register.
pub type UnionSegment = Segment<SlotIndex, VReg>;

/// Disjoint segments in order, in chunks so that an insertion moves few of them.
#[derive(Clone, Default)]
pub struct LiveIntervalUnion {
    /// No chunk is empty.
    chunks: Vec<Vec<UnionSegment>>,
    /// Where each chunk's last segment ends.
    ends: Vec<SlotIndex>,
    /// What the last search found. The next is often for a point nearby.
    last_found: Cell<(usize, usize)>,
}

impl LiveIntervalUnion {
    const CHUNK: usize = 64;

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The chunk and the index in it of the first segment that ends after `point`.
    #[inline(always)]
    fn seek(&self, point: SlotIndex) -> Option<(usize, usize)> {
        // Local ranges come in layout order, so many points are past everything.
        self.ends.last().filter(|&&end| point < end).map(|_| self.find(point))
    }

    fn find(&self, point: SlotIndex) -> (usize, usize) {
        let (chunk, at) = self.last_found.get();
        if let Some([first, second, third]) =
            self.chunks.get(chunk).and_then(|all| all.get(at.wrapping_sub(1)..)?.first_chunk())
            && (first.end <= point) & (point < third.end)
        {
            let found = (chunk, at + usize::from(second.end <= point));
            self.last_found.set(found);
            return found;
        }
        let chunk = self.ends.partition_point(|&end| end <= point);
        let found = (chunk, self.chunks[chunk].position_after(point));
        self.last_found.set(found);
        found
    }

    /// The first segment that ends after `point`.
    #[inline]
    pub fn first_after(&self, point: SlotIndex) -> Option<&UnionSegment> {
        self.seek(point).map(|(chunk, at)| &self.chunks[chunk][at])
    }

    /// The segments that end after `point`.
    pub fn after(&self, point: SlotIndex) -> impl Iterator<Item = &UnionSegment> {
        let (first, rest) = self.seek(point).map_or((&[][..], &[][..]), |(chunk, at)| {
            (&self.chunks[chunk][at..], &self.chunks[chunk + 1..])
        });
        first.iter().chain(rest.iter().flatten())
    }

    /// The last segment that starts before `point`.
    pub fn last_before(&self, point: SlotIndex) -> Option<&UnionSegment> {
        let Some((chunk, at)) = self.seek(point) else { return self.chunks.last()?.last() };
        let here = self.chunks[chunk][..=at].iter().rfind(|each| each.start < point);
        here.or_else(|| self.chunks[..chunk].last()?.last())
    }

    /// Visits each segment that overlaps `lanes` of the interval, once.
    pub fn conflicts<T>(
        &self,
        interval: &LiveInterval,
        lanes: LaneMask,
        mut visit: impl FnMut(&UnionSegment) -> ControlFlow<T>,
    ) -> Option<T> {
        let (mut segments, mut seen) = (&interval.segments[..], SlotIndex(0));
        while let Some(segment) = segments.first() {
            if !segment.value.overlaps(lanes) {
                segments = &segments[1..];
                continue;
            }
            let (chunk, at) = self.seek(segment.start.max(seen))?;
            let held = &self.chunks[chunk][at];
            if held.start < segment.end {
                if let ControlFlow::Break(result) = visit(held) {
                    return Some(result);
                }
                seen = held.end;
            }
            let passed = seen.max(held.start);
            segments = segments.ending_after(passed);
        }
        None
    }

    pub fn first_conflict(&self, interval: &LiveInterval, lanes: LaneMask) -> Option<UnionSegment> {
        self.conflicts(interval, lanes, |&segment| ControlFlow::Break(segment))
    }

    /// Takes the times at which `lanes` of the interval are live, which must be free.
    pub fn occupy(&mut self, interval: &LiveInterval, lanes: LaneMask, owner: VReg) {
        stretches(interval, lanes)
            .for_each(|(start, end)| self.insert(UnionSegment { start, end, value: owner }));
    }

    pub fn vacate(&mut self, interval: &LiveInterval, lanes: LaneMask) {
        for (start, _) in stretches(interval, lanes) {
            let Some((chunk, at)) = self.seek(start) else { continue };
            self.chunks[chunk].remove(at);
            match self.chunks[chunk].last() {
                Some(last) => self.ends[chunk] = last.end,
                None => drop((self.chunks.remove(chunk), self.ends.remove(chunk))),
            }
        }
    }

    #[inline]
    fn insert(&mut self, segment: UnionSegment) {
        if let Some((chunk, end)) = self.chunks.last_mut().zip(self.ends.last_mut())
            && *end <= segment.start
            && chunk.len() + 1 < Self::CHUNK
        {
            *end = segment.end;
            return chunk.push(segment);
        }
        self.insert_anywhere(segment);
    }

    fn insert_anywhere(&mut self, segment: UnionSegment) {
        let at_end = || Some((self.chunks.len().checked_sub(1)?, self.chunks.last()?.len()));
        let Some((chunk, at)) = self.seek(segment.start).or_else(at_end) else {
            (self.chunks, self.ends) =
                (vec![Vec::with_capacity(Self::CHUNK / 4)], vec![segment.end]);
            self.chunks[0].push(segment);
            return;
        };
        self.chunks[chunk].insert(at, segment);
        self.ends[chunk] = self.ends[chunk].max(segment.end);
        if self.chunks[chunk].len() == Self::CHUNK {
            let upper = self.chunks[chunk].split_off(Self::CHUNK / 2);
            self.ends.insert(chunk, self.chunks[chunk][Self::CHUNK / 2 - 1].end);
            self.chunks.insert(chunk + 1, upper);
        }
    }
}

/// The longest stretches in which any of `lanes` is live.
fn stretches(
    interval: &LiveInterval,
    lanes: LaneMask,
) -> impl Iterator<Item = (SlotIndex, SlotIndex)> {
    let mut rest = &interval.segments[..];
    std::iter::from_fn(move || {
        let first = rest.iter().position(|each| each.value.overlaps(lanes))?;
        let mut stretch = (rest[first].start, rest[first].end);
        rest = &rest[first + 1..];
        while let [next, later @ ..] = rest
            && next.start == stretch.1
            && next.value.overlaps(lanes)
        {
            (stretch.1, rest) = (next.end, later);
        }
        Some(stretch)
    })
}
