//! Groups of registers that have been joined: a union-find in which each member lies at an offset in its parent.

use std::ops::Range;

use analysis::Segments;
use cranelift_entity::EntityRef;
use ir::{Function, RegOperand};
use rustc_hash::FxHashMap;
use target::Target;
use target::isa::{RegClass, SubReg};

use super::ranges::{Segment, SubRange, Tracked};
use super::values::Values;

/// The first nodes are the function's registers. Later ones are tuples made for two that overlap in part.
#[derive(Clone, Copy)]
struct Node {
    parent: u32,
    /// In lanes, within the parent.
    offset: u8,
    /// None for a register that is left alone.
    class: Option<RegClass>,
    first_track: u32,
    stays_whole: bool,
    has_members: bool,
}

/// Some lanes of a group.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub group: usize,
    pub class: RegClass,
    pub lanes: SubReg,
}

pub struct Groups {
    nodes: Vec<Node>,
    pub tracks: Vec<SubRange>,
    values: Values,
    part_shift: u32,
    aligned: bool,
    classes: FxHashMap<(RegClass, RegClass, SubReg), Option<RegClass>>,
    merged: Vec<Segment>,
}

/// The widths, in lanes, for which LLVM has a sub-register index at every offset.
pub fn has_index(lanes: u8) -> bool {
    matches!(lanes, 1 | 2 | 4 | 6 | 8 | 10 | 12 | 16 | 32)
}

impl Groups {
    pub fn new(
        func: &Function<'_>,
        tracked: &Tracked,
        tracks: Vec<SubRange>,
        values: Values,
        target: Target,
    ) -> Self {
        let nodes = func.vregs.iter().map(|(vreg, data)| Node {
            parent: vreg.as_u32(),
            offset: 0,
            class: data.class.filter(|_| !tracked.parts(vreg).is_empty()),
            first_track: tracked.parts(vreg).start as u32,
            stays_whole: tracked.stays_whole.contains(vreg),
            has_members: false,
        });
        Self {
            nodes: nodes.collect(),
            tracks,
            values,
            part_shift: tracked.part_shift,
            aligned: target.needs_aligned_vgprs(),
            classes: FxHashMap::default(),
            merged: Vec::new(),
        }
    }

    /// Where an operand lies. None for a register that is left alone.
    pub fn place(&mut self, reg: RegOperand) -> Option<Place> {
        let start = reg.vreg()?.index();
        let own = self.nodes.get(start)?.class?;
        let (mut node, mut offset) = (start, 0);
        while self.nodes[node].parent as usize != node {
            // Path halving. A root's offset is 0.
            let parent = self.nodes[self.nodes[node].parent as usize];
            self.nodes[node].parent = parent.parent;
            self.nodes[node].offset += parent.offset;
            offset += self.nodes[node].offset;
            node = parent.parent as usize;
        }
        let lanes = SubReg { offset, count: own.lanes() as u8 }.compose(reg.sub);
        Some(Place { group: node, class: self.nodes[node].class?, lanes })
    }

    /// The tracks of a place's parts.
    pub fn parts(&self, place: Place) -> Range<usize> {
        let first = self.nodes[place.group].first_track as usize
            + usize::from(place.lanes.offset >> self.part_shift);
        first..first + usize::from(place.lanes.count >> self.part_shift)
    }

    pub fn all_parts(&self, place: Place) -> Range<usize> {
        self.parts(Place { lanes: SubReg { offset: 0, count: place.class.lanes() as u8 }, ..place })
    }

    pub fn lanes_per_part(&self) -> usize {
        1 << self.part_shift
    }

    pub fn has_members(&self, place: Place) -> bool {
        self.nodes[place.group].has_members
    }

    pub fn coincide(&mut self, to: RegOperand, from: RegOperand) -> bool {
        self.place(to).is_some_and(|to| Some(to) == self.place(from))
    }

    /// Whether the operand is in `class` whichever register its group gets.
    pub fn is_within(&mut self, reg: RegOperand, class: RegClass) -> bool {
        self.place(reg).is_some_and(|place| {
            class.lanes() == u32::from(place.lanes.count)
                && self.holding(place.class, class, place.lanes.offset) == Some(place.class)
        })
    }

    /// The largest class within `outer` that has a register of `inner` at `offset`.
    fn holding(&mut self, outer: RegClass, inner: RegClass, offset: u8) -> Option<RegClass> {
        if outer.lanes() == inner.lanes() {
            return outer.common_subclass(inner);
        }
        let index = SubReg { offset, count: inner.lanes() as u8 };
        *self.classes.entry((outer, inner, index)).or_insert_with(|| {
            has_index(index.count).then(|| outer.matching_superclass(inner, index))?
        })
    }

    /// Joins the two sides of a copy if it can.
    pub fn join(&mut self, to: RegOperand, from: RegOperand) -> Option<()> {
        let (to, from) = (self.place(to)?, self.place(from)?);
        if to.group == from.group {
            return None;
        }
        // Each whole group, as it would lie in the joined one.
        let meeting = to.lanes.offset.max(from.lanes.offset);
        let mut sides = [from, to].map(|side| {
            let (offset, count) = (meeting - side.lanes.offset, side.class.lanes() as u8);
            Place { lanes: SubReg { offset, count }, ..side }
        });
        if sides[1].lanes.count > sides[0].lanes.count {
            sides.swap(0, 1);
        }
        let [wide, narrow] = sides;
        let width = sides.iter().map(|side| side.lanes.offset + side.lanes.count).max()?;
        let grows = |side: &Place| side.lanes.count < width;
        if sides.iter().any(|side| grows(side) && self.nodes[side.group].stays_whole) {
            return None;
        }
        let outer = if grows(&wide) {
            let widest = RegClass::widest(wide.class.bank(), width.into(), self.aligned)?;
            self.holding(widest, wide.class, wide.lanes.offset)?
        } else {
            wide.class
        };
        let class = self.holding(outer, narrow.class, narrow.lanes.offset);
        let class = class.filter(|class| class.is_allocatable())?;
        let shared = narrow.lanes.offset.max(wide.lanes.offset)
            ..sides.iter().map(|side| side.lanes.offset + side.lanes.count).min()?;
        let track = |side: Place, lane: u8| {
            let part = usize::from((lane - side.lanes.offset) >> self.part_shift);
            &self.tracks[self.nodes[side.group].first_track as usize + part]
        };
        let mut shared = shared.step_by(self.lanes_per_part());
        self.values.commit();
        if shared.any(|lane| interfere(track(wide, lane), track(narrow, lane), &mut self.values)) {
            self.values.roll_back();
            return None;
        }
        let root = if grows(&wide) { self.add_tuple(wide, width) } else { wide.group };
        self.absorb(root, narrow);
        self.nodes[root].class = Some(class);
        Some(())
    }

    fn add_tuple(&mut self, member: Place, width: u8) -> usize {
        let (root, first_track) = (self.nodes.len(), self.tracks.len());
        self.tracks.resize(first_track + usize::from(width >> self.part_shift), SubRange::new());
        let (parent, first_track) = (root as u32, first_track as u32);
        self.nodes.push(Node { parent, first_track, ..self.nodes[member.group] });
        self.absorb(root, member);
        root
    }

    /// `member` is a whole group, with its lanes as they lie in `root`.
    fn absorb(&mut self, root: usize, member: Place) {
        let destination = self.parts(Place { group: root, ..member });
        for (to, from) in destination.zip(self.all_parts(member)) {
            let mut short = std::mem::take(&mut self.tracks[from]);
            if short.len() > self.tracks[to].len() {
                std::mem::swap(&mut short, &mut self.tracks[to]);
            }
            merge(&mut self.tracks[to], &short, &mut self.values, &mut self.merged);
        }
        let node = &mut self.nodes[member.group];
        (node.parent, node.offset) = (root as u32, member.lanes.offset);
        self.nodes[root].stays_whole |= self.nodes[member.group].stays_whole;
        self.nodes[root].has_members = true;
    }
}

/// Whether the tracks hold different values at some point.
fn interfere(first: &[Segment], second: &[Segment], values: &mut Values) -> bool {
    let (short, mut long) =
        if first.len() < second.len() { (first, second) } else { (second, first) };
    short.iter().any(|segment| {
        long = long.ending_after(segment.start);
        let mut overlapping = long.iter().take_while(|other| other.start < segment.end);
        overlapping.any(|other| {
            !values.reconcile(other.value, segment.value, other.start.max(segment.start))
        })
    })
}

/// Only the stretch of `long` that `short` touches is rebuilt.
fn merge(long: &mut SubRange, short: &[Segment], values: &mut Values, merged: &mut Vec<Segment>) {
    let (Some(first), Some(last)) = (short.first(), short.last()) else { return };
    let stretch = long.partition_point(|other| other.end < first.start)
        ..long.partition_point(|other| other.start <= last.end);
    merged.clear();
    merged.extend(long.drain(stretch.clone()));
    merged.extend_from_slice(short);
    merged.sort_by_key(|segment| segment.start);
    merged.dedup_by(|next, kept| {
        let continues =
            next.start <= kept.end && values.find(next.value) == values.find(kept.value);
        if continues {
            kept.end = kept.end.max(next.end);
        }
        continues
    });
    long.insert_from_slice(stretch.start, merged);
}
