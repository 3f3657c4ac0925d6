//! Carries out a split.
//!
//! A plan says which piece holds the value at each point. Wherever that changes while the range is live, the value
//! is copied or computed again, so a plan is sound as long as the pieces agree across each edge of the CFG.

use ir::VReg;

use super::super::program::{Kind, Node};
use super::super::slot::SlotIndex;
use super::super::state::{Allocation, Stage};
use super::super::values::{Value, components};
use super::super::{edit, remat};
use super::UseBlock;

/// The piece that has whatever no other was given.
pub const COMPLEMENT: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The pieces never overlap.
    Partition,
    /// The complement is likely to be spilled, so it keeps a value once it has it, by the fewest copies.
    Size,
    /// The same, unless those copies would run more often.
    Speed,
}

#[derive(Clone, Copy)]
struct Cut {
    block: u32,
    /// The first point that belongs to `piece`.
    from: SlotIndex,
    piece: usize,
    /// Where the copy goes. None at a block's entry.
    copy_before: Option<Node>,
}

/// A copy that a plan calls for.
#[derive(Clone, Copy)]
struct Transfer {
    before: Node,
    from: usize,
    to: usize,
}

pub struct SplitEditor {
    pub vreg: VReg,
    mode: Mode,
    pieces: usize,
    /// In order within each block.
    cuts: Vec<Cut>,
}

impl SplitEditor {
    pub fn new(vreg: VReg, mode: Mode) -> Self {
        Self { vreg, mode, pieces: 1, cuts: Vec::new() }
    }

    pub fn open(&mut self) -> usize {
        self.pieces += 1;
        self.pieces - 1
    }

    pub fn is_empty(&self) -> bool {
        self.pieces == 1
    }

    fn piece_at(&self, block: u32, point: SlotIndex) -> usize {
        let earlier =
            &self.cuts[..self.cuts.partition_point(|cut| (cut.block, cut.from) <= (block, point))];
        earlier.last().filter(|cut| cut.block == block).map_or(COMPLEMENT, |cut| cut.piece)
    }

    /// Plans a piece for one block's accesses, if that can help.
    pub(super) fn isolate(&mut self, alloc: &mut Allocation<'_, '_>, uses: &UseBlock) {
        let range = &alloc.ranges[self.vreg];
        // One instruction alone is worth a piece only if what is left can then take a wider class.
        let is_worthwhile = uses.first != uses.last
            || (alloc.registers.can_widen(range.class)
                && ((uses.live_in && uses.live_out)
                    || (alloc.as_copy(uses.first).is_none()
                        && (uses.has_def || {
                            let original = &alloc.ranges[range.original].interval;
                            !original.is_live_at(alloc.program.slot(uses.first).dead())
                        }))));
        if is_worthwhile {
            let piece = self.open();
            self.cut(alloc, uses.block, uses.first, piece);
            self.leave_after(alloc, uses.block, uses.last);
        }
    }

    /// The value comes into the block in `piece`.
    pub(super) fn enter(&mut self, alloc: &Allocation<'_, '_>, block: u32, piece: usize) {
        self.cuts.push(Cut {
            block,
            from: alloc.program.block(block).start,
            piece,
            copy_before: None,
        });
    }

    /// `piece` takes over before a node, or as near to that as a copy can go.
    pub(super) fn cut(
        &mut self,
        alloc: &Allocation<'_, '_>,
        block: u32,
        before: Node,
        piece: usize,
    ) {
        let (program, info) = (&alloc.program, alloc.program.block(block));
        let top = program.next(if alloc.scalar { info.label } else { info.prologue_end });
        let last = self.cuts.last().filter(|cut| cut.block == block && cut.copy_before.is_some());
        let floor = last.map_or(top, |cut| program.node_at(cut.from));
        let before = if program.slot(before) < program.slot(floor) { floor } else { before };
        let before = program.earlier(before, info.terminator);
        self.cuts.push(Cut { block, from: program.slot(before), piece, copy_before: Some(before) });
    }

    /// The complement takes over after a node. If that only reads, the copy goes first, to keep the piece short.
    pub(super) fn leave_after(&mut self, alloc: &mut Allocation<'_, '_>, block: u32, node: Node) {
        let (slot, next) = (alloc.program.slot(node), alloc.program.next(node));
        let interval = &mut alloc.ranges[self.vreg].interval;
        let only_reads =
            interval.access_at(&alloc.program, node).is_some_and(|each| !each.writes());
        let is_live = interval.is_live_at(slot.dead());
        let is_terminator = slot >= alloc.program.slot(alloc.program.block(block).terminator);
        if is_terminator
            && !is_live
            && !interval.is_live_at(alloc.program.block(block).end.before())
        {
            return;
        }
        self.cut(alloc, block, next, COMPLEMENT);
        if let [.., previous, last] = &mut self.cuts[..]
            && self.mode != Mode::Partition
            && only_reads
            && is_live
            && last.copy_before == Some(next)
            && previous.from <= slot
        {
            last.copy_before = Some(node);
        }
    }

    /// Replaces the range by its pieces and queues them. `stage_of` is given each one's number and live blocks.
    pub(super) fn finish(
        mut self,
        alloc: &mut Allocation<'_, '_>,
        stage_of: impl Fn(usize, usize) -> Stage,
    ) {
        let parent = self.vreg;
        self.cuts.sort_by_key(|cut| cut.block);
        let pieces: Vec<VReg> =
            (0..self.pieces).map(|_| edit::create_sibling(alloc, parent)).collect();
        for access in alloc.ranges[parent].interval.accesses.clone() {
            let node = &alloc.program.nodes[access.node];
            edit::hand_over(alloc, access, parent, pieces[self.piece_at(node.block, node.slot)]);
        }
        let transfers = self.transfers(alloc);
        for Transfer { before, from, to } in transfers {
            let point = alloc.program.slot(before).before();
            match remat::cheap_candidate(alloc, parent, point) {
                Some(recipe) => remat::rematerialize(alloc, recipe, before, pieces[to]),
                None => {
                    let lanes = alloc.ranges[parent].interval.lanes_at(point);
                    edit::insert(
                        alloc,
                        before,
                        Kind::Copy { to: pieces[to], from: pieces[from], lanes },
                    );
                }
            }
        }
        edit::retire(alloc, parent);
        edit::shrink(alloc, pieces.clone());
        let mut parts: Vec<(usize, VReg)> = pieces.iter().copied().enumerate().collect();
        for (number, &piece) in pieces.iter().enumerate() {
            parts.extend(separate(alloc, piece).into_iter().map(|part| (number, part)));
        }
        for (number, part) in parts {
            let mut runs = alloc.ranges[part].interval.runs(&alloc.program);
            runs.dedup_by_key(|run| run.block);
            alloc.ranges[part].stage = stage_of(number, runs.len());
            edit::admit(alloc, part);
        }
    }

    fn transfers(&self, alloc: &Allocation<'_, '_>) -> Vec<Transfer> {
        let interval = &alloc.ranges[self.vreg].interval;
        let (mut transfers, mut returns) = (Vec::new(), Vec::new());
        for cuts in self.cuts.chunk_by(|a, b| a.block == b.block) {
            let mut holder = COMPLEMENT;
            for cut in cuts {
                let from = std::mem::replace(&mut holder, cut.piece);
                let Some(before) = cut.copy_before.filter(|_| from != cut.piece) else { continue };
                let point = alloc.program.slot(before).before();
                if !interval.is_live_at(point) {
                    continue;
                }
                if cut.piece == COMPLEMENT
                    && self.mode != Mode::Partition
                    && remat::cheap_candidate(alloc, self.vreg, point).is_none()
                    && let Some(value) = alloc.value_at(self.vreg, point)
                {
                    returns.push((
                        value,
                        alloc.program.block(cut.block).tree_order,
                        transfers.len(),
                    ));
                }
                transfers.push(Some(Transfer { before, from, to: cut.piece }));
            }
        }
        returns.sort_unstable();
        for group in returns.chunk_by(|a, b| a.0 == b.0) {
            let copies: Vec<usize> = group.iter().map(|each| each.2).collect();
            self.thin_returns(alloc, group[0].0, &copies, &mut transfers);
        }
        transfers.into_iter().flatten().collect()
    }

    /// Keeps as few as will do of the copies of one value into the complement, which are in dominator-tree order.
    fn thin_returns(
        &self,
        alloc: &Allocation<'_, '_>,
        value: Value,
        copies: &[usize],
        transfers: &mut Vec<Option<Transfer>>,
    ) {
        let program = &alloc.program;
        let def = &program.nodes[value.node(program)];
        let starts_there = self.piece_at(def.block, def.slot) == COMPLEMENT;
        let (mut kept, mut total): (Vec<(usize, u32)>, f64) = (Vec::new(), 0.0);
        for &copy in copies {
            let Some(transfer) = transfers[copy] else { continue };
            let block = program.block_at(program.slot(transfer.before).before());
            let is_covered = |&(_, above): &(usize, u32)| {
                program.dominates(program.block(above).label, program.block(block).start.reg())
            };
            total += program.block(block).frequency;
            if starts_there || kept.last().is_some_and(is_covered) {
                transfers[copy] = None;
            } else {
                kept.push((copy, block));
            }
        }
        if kept.len() < 2 {
            return;
        }
        let Some(common) = program.common_dominator(kept.iter().map(|each| each.1)) else { return };
        let block = outside_loops(alloc, common, def.block);
        let before = program.block(block).terminator;
        let point = program.slot(before).before();
        let from = self.piece_at(block, program.slot(before));
        if (self.mode == Mode::Size || program.block(block).frequency <= total)
            && from != COMPLEMENT
            && alloc.ranges[self.vreg].interval.is_live_at(point)
            && alloc.value_at(self.vreg, point) == Some(value)
        {
            kept.into_iter().for_each(|(copy, _)| transfers[copy] = None);
            transfers.push(Some(Transfer { before, from, to: COMPLEMENT }));
        }
    }
}

/// The dominator of `block` that is in the fewest loops and still dominated by `limit`.
fn outside_loops(alloc: &Allocation<'_, '_>, block: u32, limit: u32) -> u32 {
    let (program, limit) = (&alloc.program, alloc.program.block(limit).block);
    let above_loop = |&block: &ir::Block| {
        let inner = program
            .loops
            .innermost(block)
            .filter(|&inner| !program.loops.contains(inner, limit))?;
        let above = program.dominators.parent(program.loops.header(inner))?;
        program.dominators.dominates(limit, above).then_some(above)
    };
    let candidates = std::iter::successors(Some(program.block(block).block), above_loop);
    candidates
        .min_by_key(|&each| program.loops.depth(each))
        .map_or(block, |each| program.index_of(each))
}

/// Makes a range of each part of `vreg` that is not connected to its first.
fn separate(alloc: &mut Allocation<'_, '_>, vreg: VReg) -> Vec<VReg> {
    let numbers = components(&alloc.program, &alloc.ranges[vreg].interval);
    let count = numbers.iter().copied().max().unwrap_or(0);
    let parts: Vec<VReg> = (0..count).map(|_| edit::create_sibling(alloc, vreg)).collect();
    if count > 0 {
        let accesses = std::mem::take(&mut alloc.ranges[vreg].interval.accesses);
        for (access, number) in accesses.into_iter().zip(numbers) {
            edit::hand_over(
                alloc,
                access,
                vreg,
                number.checked_sub(1).map_or(vreg, |at| parts[at]),
            );
        }
        parts.iter().chain([&vreg]).for_each(|&part| alloc.rebuild(part));
    }
    parts
}
