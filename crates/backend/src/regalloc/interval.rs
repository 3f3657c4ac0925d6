//! Live intervals, lane by lane.
//!
//! An interval is a function of its register's accesses alone. Whatever edits the code changes those and builds the
//! interval again, at a cost in proportion to the blocks that it covers.

use analysis::{BlockLiveness, LiveRangeCalc, Segments};
use smallvec::SmallVec;
use target::isa::LaneMask;

use super::program::{Node, Program};
use super::slot::SlotIndex;

/// What one node does to one register.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub node: Node,
    pub read: LaneMask,
    pub written: LaneMask,
    /// The lanes that are not written become undefined.
    pub resets: bool,
    /// The result is written before the operands are read.
    pub early: bool,
    /// What is read must outlast the writing of the node's results.
    pub late: bool,
}

impl Access {
    pub fn reading(node: Node, read: LaneMask) -> Self {
        Self { node, read, written: LaneMask::NONE, resets: false, early: false, late: false }
    }

    pub fn defining(node: Node, written: LaneMask) -> Self {
        Self { written, resets: true, ..Self::reading(node, LaneMask::NONE) }
    }

    pub fn reads(&self) -> bool {
        !self.read.is_empty()
    }

    pub fn writes(&self) -> bool {
        !self.written.is_empty()
    }

    fn killed(&self) -> LaneMask {
        if self.resets { LaneMask::ALL } else { self.written }
    }
}

/// Its value is the lanes that are live.
pub type Segment = analysis::Segment<SlotIndex, LaneMask>;

/// A stretch of one block in which some lane is always live.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub block: u32,
    pub start: SlotIndex,
    pub end: SlotIndex,
}

#[derive(Clone, Debug, Default)]
pub struct LiveInterval {
    /// Both are in layout order.
    pub accesses: SmallVec<[Access; 2]>,
    pub segments: SmallVec<[Segment; 1]>,
}

impl LiveInterval {
    #[inline]
    pub fn lanes_at(&self, point: SlotIndex) -> LaneMask {
        let segment = match &self.segments[..] {
            [only] => Some(only).filter(|only| only.start <= point && point < only.end),
            segments => segments.segment_at(point),
        };
        segment.map_or(LaneMask::NONE, |segment| segment.value)
    }

    pub fn is_live_at(&self, point: SlotIndex) -> bool {
        !self.lanes_at(point).is_empty()
    }

    /// Whether any of `lanes` is live between two points.
    pub fn overlaps(&self, lanes: LaneMask, start: SlotIndex, end: SlotIndex) -> bool {
        self.segments.overlapping(start, end).any(|segment| segment.value.overlaps(lanes))
    }

    /// The length, in the units of `SlotIndex::index`.
    pub fn size(&self) -> u32 {
        self.segments.iter().map(|each| each.end.index().saturating_sub(each.start.index())).sum()
    }

    /// Whether it starts and ends inside one block.
    pub fn is_local(&self, program: &Program) -> bool {
        self.segments.first().zip(self.segments.last()).is_some_and(|(first, last)| {
            let block = program.block(program.block_at(first.start));
            block.start < first.start && last.end < block.end
        })
    }

    /// The index of the first access whose node does not start before the point.
    pub fn first_access_from(&self, program: &Program, point: SlotIndex) -> usize {
        self.accesses.partition_point(|access| program.slot(access.node) < point)
    }

    pub fn access_at(&mut self, program: &Program, node: Node) -> Option<&mut Access> {
        let at = self.first_access_from(program, program.slot(node));
        self.accesses.get_mut(at).filter(|access| access.node == node)
    }

    pub fn add(&mut self, program: &Program, access: Access) {
        match self.access_at(program, access.node) {
            Some(known) => {
                known.read |= access.read;
                known.late |= access.late;
            }
            None => {
                let at = self.first_access_from(program, program.slot(access.node));
                self.accesses.insert(at, access);
            }
        }
    }

    pub fn remove(&mut self, program: &Program, node: Node) {
        if self.access_at(program, node).is_some() {
            self.accesses.remove(self.first_access_from(program, program.slot(node)));
        }
    }

    pub fn runs(&self, program: &Program) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for segment in &self.segments {
            let (mut block, mut start) = (program.block_at(segment.start), segment.start);
            while start < segment.end {
                let end = segment.end.min(program.block(block).end);
                match runs.last_mut() {
                    Some(last) if last.block == block && last.end == start => last.end = end,
                    _ => runs.push(Run { block, start, end }),
                }
                (block, start) = (block + 1, end);
            }
        }
        runs
    }

    /// The blocks that it is live into, with the lanes.
    pub fn live_ins<'a>(
        &'a self,
        program: &'a Program,
    ) -> impl Iterator<Item = (u32, LaneMask)> + 'a {
        self.segments.iter().flat_map(|segment| {
            let first = program.block_at(segment.start);
            let first = first + u32::from(program.block(first).start < segment.start);
            (first..=program.block_at(SlotIndex(segment.end.0 - 1)))
                .map(|block| (block, segment.value))
        })
    }

    #[inline]
    fn extend(&mut self, start: SlotIndex, end: SlotIndex, lanes: LaneMask) {
        match self.segments.last_mut() {
            _ if lanes.is_empty() || start >= end => {}
            Some(last) if last.end == start && last.value == lanes => last.end = end,
            _ => self.segments.push(Segment { start, end, value: lanes }),
        }
    }
}

/// Most registers are written once and then read whole, within one block.
fn only_segment(program: &Program, accesses: &[Access]) -> Option<Segment> {
    let [def, uses @ ..] = accesses else { return None };
    let (first, last) = (&program.nodes[def.node], &program.nodes[uses.last()?.node]);
    let is_plain = |each: &Access| {
        each.read == def.written && !(each.writes() || each.resets || each.early || each.late)
    };
    (def.writes() && !def.reads() && first.block == last.block && uses.iter().all(is_plain)).then(
        || Segment {
            start: if def.early { first.slot.early() } else { first.slot.reg() },
            end: last.slot.reg(),
            value: def.written,
        },
    )
}

/// The block that has all the accesses, if the first leaves nothing of what came before.
fn only_block(program: &Program, accesses: &[Access]) -> Option<u32> {
    let (first, last) = accesses.first().zip(accesses.last())?;
    let block = program.nodes[first.node].block;
    (first.resets && !first.reads() && program.nodes[last.node].block == block).then_some(block)
}

/// Scratch space for building intervals.
pub struct LiveIntervalCalc {
    blocks: LiveRangeCalc,
    read_later: Vec<LaneMask>,
}

impl LiveIntervalCalc {
    pub fn new(program: &Program) -> Self {
        Self { blocks: LiveRangeCalc::new(program.blocks.len()), read_later: Vec::new() }
    }

    pub fn build(&mut self, program: &Program, interval: &mut LiveInterval) {
        interval.segments.clear();
        if let Some(segment) = only_segment(program, &interval.accesses) {
            return interval.segments.push(segment);
        }
        if let Some(block) = only_block(program, &interval.accesses) {
            let (state, all) = (BlockLiveness::default(), 0..interval.accesses.len());
            return add_segments(program, interval, block, &state, all, &mut self.read_later);
        }
        for access in &interval.accesses {
            let effect = &mut self.blocks.block_mut(program.nodes[access.node].block).effect;
            effect.read(access.read);
            effect.write(access.written, access.killed());
        }
        self.blocks.follow_reads(program, |_| {});
        self.blocks.follow_definitions(program);
        self.blocks.sort();
        let mut first = 0;
        self.blocks.drain(|block, state| {
            let is_here = |access: &&Access| program.nodes[access.node].block == block;
            let end = first + interval.accesses[first..].iter().take_while(is_here).count();
            if first == end {
                let info = program.block(block);
                return interval.extend(info.start, info.end, state.defined_in & state.read_out);
            }
            add_segments(program, interval, block, &state, first..end, &mut self.read_later);
            first = end;
        });
    }
}

/// Adds one block's segments. `accesses` is its stretch of the interval's, and `read_later` is scratch space.
fn add_segments(
    program: &Program,
    interval: &mut LiveInterval,
    block: u32,
    state: &BlockLiveness,
    accesses: std::ops::Range<usize>,
    read_later: &mut Vec<LaneMask>,
) {
    let mut wanted = state.read_out;
    for access in interval.accesses[accesses.clone()].iter().rev() {
        read_later.push(wanted);
        wanted = (wanted & !access.killed()) | access.read;
    }
    let (mut from, mut defined) = (program.block(block).start, state.defined_in);
    for index in accesses {
        let (access, after) = (interval.accesses[index], read_later.pop().unwrap_or_default());
        let (slot, before) = (program.slot(access.node), defined & wanted);
        if access.early {
            interval.extend(from, slot.early(), before);
            interval.extend(slot.early(), slot.reg(), before | access.written);
        } else {
            interval.extend(from, slot.reg(), before);
        }
        defined = (defined & !access.killed()) | access.written;
        let held = if access.late { before & access.read } else { LaneMask::NONE };
        interval.extend(slot.reg(), slot.dead(), (defined & after) | access.written | held);
        (from, wanted) = (slot.dead(), after);
    }
    interval.extend(from, program.block(block).end, defined & wanted);
}
