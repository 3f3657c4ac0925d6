//! Splitting a range that lies in one block: around a dense run of its accesses, or around each of them.

use analysis::Segments;
use target::isa::{LaneMask, PhysReg};

use super::super::order::AllocationOrder;
use super::super::slot::SlotIndex;
use super::super::state::{Allocation, Stage};
use super::super::weights::normalize;
use super::SplitAnalysis;
use super::editor::{Mode, SplitEditor};

/// LLVM's margin, which keeps rounding from deciding between nearly equal weights.
const HYSTERESIS: f32 = 2007.0 / 2048.0;

/// A run of accesses, and by how much its piece would outweigh what is in its way.
#[derive(Clone, Copy)]
struct Window {
    first: usize,
    last: usize,
    margin: f32,
}

impl Window {
    /// How many gaps the piece would have between its instructions, copies included.
    fn gaps(first: usize, last: usize, of: usize) -> usize {
        usize::from(first != 0) + last - first + usize::from(last != of)
    }
}

/// Cuts out the run of accesses that is best placed to evict its way into some register.
pub(super) fn try_local_split(
    alloc: &mut Allocation<'_, '_>,
    order: &AllocationOrder,
    analysis: &SplitAnalysis,
) -> bool {
    let ([block], [_, _, _, ..]) = (&analysis.use_blocks[..], &analysis.uses[..]) else {
        return false;
    };
    let frequency = alloc.program.block(block.block).frequency as f32;
    let must_shrink = alloc.ranges[analysis.vreg].stage >= Stage::Split2;
    let (mut weights, mut best) = (vec![0.0; analysis.uses.len() - 1], None);
    for reg in order.candidates() {
        gap_weights(alloc, analysis, reg, &mut weights);
        find_window(analysis, &weights, frequency, must_shrink, &mut best);
    }
    let Some(Window { first, last, .. }) = best else { return false };
    let mut editor = SplitEditor::new(analysis.vreg, Mode::Partition);
    let piece = editor.open();
    editor.cut(alloc, block.block, analysis.uses[first].0, piece);
    editor.leave_after(alloc, block.block, analysis.uses[last].0);
    let is_no_smaller = Window::gaps(first, last, weights.len()) >= weights.len();
    editor.finish(
        alloc,
        |each, _| {
            if each == piece && is_no_smaller { Stage::Split2 } else { Stage::New }
        },
    );
    true
}

/// The heaviest range that holds `reg` between each two accesses. One at an access counts on both sides.
fn gap_weights(
    alloc: &Allocation<'_, '_>,
    analysis: &SplitAnalysis,
    reg: PhysReg,
    weights: &mut [f32],
) {
    let (uses, interval) = (&analysis.uses, &alloc.ranges[analysis.vreg].interval);
    let (start, end) = (uses[0].1, uses[uses.len() - 1].1);
    weights.fill(0.0);
    let mut add = |from: SlotIndex, to: SlotIndex, weight: f32| {
        let first = uses[1..].partition_point(|each| each.1.dead() < from);
        for (gap, next) in weights[first..].iter_mut().zip(&uses[first + 1..]) {
            *gap = gap.max(weight);
            if next.1.base() >= to {
                break;
            }
        }
    };
    for (union, _) in alloc.matrix.unions(reg) {
        for each in union.after(start).take_while(|each| each.start < end) {
            add(each.start, each.end, alloc.ranges[each.value].weight);
        }
    }
    for (_, fixed) in alloc.matrix.fixed(reg) {
        for each in fixed.segments.overlapping(start, end) {
            add(each.start, each.end, f32::INFINITY);
        }
    }
    for calls in alloc.matrix.calls.iter().filter(|calls| !calls.preserved.contains(reg)) {
        let spanned = calls.between(start, end).iter().filter(|&&call| interval.is_live_at(call));
        spanned.for_each(|&call| add(call, call.dead(), f32::INFINITY));
    }
}

/// Gives a piece to each instruction that narrows the range's class, or that ends some of its lanes.
pub(super) fn try_instruction_split(
    alloc: &mut Allocation<'_, '_>,
    analysis: &SplitAnalysis,
) -> bool {
    let (vreg, class) = (analysis.vreg, alloc.ranges[analysis.vreg].class);
    let can_widen = alloc.registers.can_widen(class);
    if analysis.uses.len() < 2 || !(can_widen || alloc.ranges[vreg].has_parts) {
        return false;
    }
    let widest = alloc.registers.widened(class);
    let mut editor = SplitEditor::new(vreg, Mode::Size);
    for &(node, _) in &analysis.uses {
        let helps = if alloc.full_copy_partner(node, vreg).is_some() {
            false
        } else if can_widen {
            let mut insts = alloc.program.insts(node).iter();
            let narrowed = insts.try_fold(widest, |class, &inst| {
                alloc.registers.constrain(alloc.func, inst, vreg, class)
            });
            narrowed
                .is_none_or(|class| alloc.registers.count(class) != alloc.registers.count(widest))
        } else {
            let is_lane_copy = alloc.as_copy(node).is_some_and(|(to, from)| to.sub == from.sub);
            let interval = &mut alloc.ranges[vreg].interval;
            let live = interval.lanes_at(alloc.program.slot(node).reg());
            !is_lane_copy
                && interval.access_at(&alloc.program, node).is_some_and(|access| {
                    let is_partial = access.writes() && !access.resets;
                    !live.covers(if is_partial { LaneMask::ALL } else { access.read })
                })
        };
        if helps {
            let (piece, block) = (editor.open(), alloc.program.nodes[node].block);
            editor.cut(alloc, block, node, piece);
            editor.leave_after(alloc, block, node);
        }
    }
    if editor.is_empty() {
        return false;
    }
    editor.finish(alloc, |_, _| Stage::Spill);
    true
}

/// Slides a window over the accesses: it grows while its piece would outweigh the gaps in it, and else shrinks.
fn find_window(
    analysis: &SplitAnalysis,
    weights: &[f32],
    frequency: f32,
    must_shrink: bool,
    best: &mut Option<Window>,
) {
    let (mut first, mut last, mut heaviest) = (0, 1, weights[0]);
    while first != 0 || last != weights.len() {
        let gaps = Window::gaps(first, last, weights.len());
        let copies = (gaps - (last - first)) as u32;
        let length = analysis.uses[last].1.index().saturating_sub(analysis.uses[first].1.index());
        let weight =
            normalize(frequency * (gaps + 1) as f32, length + copies * SlotIndex::INSTRUCTION);
        if (!must_shrink || gaps < weights.len()) && weight * HYSTERESIS >= heaviest {
            if weight - heaviest > best.map_or(0.0, |best| best.margin) {
                *best = Some(Window { first, last, margin: HYSTERESIS * (weight - heaviest) });
            }
        } else {
            first += 1;
            if weights[first - 1] >= heaviest {
                heaviest = weights[first..last].iter().copied().fold(0.0, f32::max);
            }
            if first < last {
                continue;
            }
        }
        let Some(&next) = weights.get(last) else { break };
        (heaviest, last) = (heaviest.max(next), last + 1);
    }
}
