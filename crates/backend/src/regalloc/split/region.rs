//! Splitting a range that spans blocks around the region in which one register is free for it.

use ir::VReg;
use target::isa::PhysReg;

use super::super::matrix::Interference;
use super::super::order::AllocationOrder;
use super::super::slot::SlotIndex;
use super::super::state::{Allocation, Stage};
use super::super::weights;
use super::editor::{COMPLEMENT, Mode, SplitEditor};
use super::placement::{BorderConstraint, SpillPlacement};
use super::{SplitAnalysis, UseBlock};

/// LLVM gives up growing a region after looking at this many blocks.
const GROWTH_BUDGET: usize = 10_000;
/// A split around a hint must cost less than this share of the copies that it saves.
const HINT_SPLIT_SHARE: f64 = 0.75;

/// The edges on which the value would be in a register.
struct SplitCandidate {
    /// None for the compact region, which only leaves out the blocks that do not use the value.
    reg: Option<PhysReg>,
    bundles: Vec<u32>,
    /// How often the copies would run.
    cost: f64,
}

impl SplitCandidate {
    fn has(&self, bundle: u32) -> bool {
        self.bundles.binary_search(&bundle).is_ok()
    }
}

/// The piece that holds the value at one end of a block, and what is in its way there.
type End = Option<(usize, Interference)>;

pub(super) fn try_region_split(
    alloc: &mut Allocation<'_, '_>,
    placement: &mut SpillPlacement,
    order: &AllocationOrder,
    analysis: &SplitAnalysis,
) -> bool {
    let compact = (!analysis.through.is_empty())
        .then(|| evaluate(alloc, placement, analysis, None, f64::INFINITY));
    let compact = compact.flatten();
    // Without a compact region to fall back on, a region must beat a load or store in each block.
    let spill_cost = |uses: &UseBlock| {
        let count = 1 + u8::from(uses.live_in && uses.live_out && uses.has_def);
        f64::from(count) * alloc.program.block(uses.block).frequency
    };
    let mut limit = match compact {
        Some(_) => f64::INFINITY,
        None => analysis.use_blocks.iter().map(spill_cost).sum(),
    };
    let mut best = None;
    for reg in order.candidates() {
        if let Some(region) = evaluate(alloc, placement, analysis, Some(reg), limit) {
            limit = region.cost;
            best = Some(region);
        }
    }
    let regions: Vec<SplitCandidate> = best.into_iter().chain(compact).collect();
    split_around(alloc, placement, analysis, regions)
}

pub(super) fn try_split_around_hint(
    alloc: &mut Allocation<'_, '_>,
    placement: &mut SpillPlacement,
    vreg: VReg,
    hint: PhysReg,
) -> bool {
    let range = &alloc.ranges[vreg];
    let saved = range.interval.accesses.iter().filter(|access| {
        let other = alloc.full_copy_partner(access.node, vreg);
        other.and_then(|other| alloc.resolve(other)) == Some(hint)
            && (access.writes()
                || !range.interval.is_live_at(alloc.program.slot(access.node).reg()))
    });
    let saved: f64 = saved.map(|access| alloc.program.block_of(access.node).frequency).sum();
    if saved <= 0.0 {
        return false;
    }
    let analysis = SplitAnalysis::new(alloc, vreg);
    let region = evaluate(alloc, placement, &analysis, Some(hint), HINT_SPLIT_SHARE * saved);
    split_around(alloc, placement, &analysis, region.into_iter().collect())
}

fn interference(alloc: &Allocation<'_, '_>, reg: Option<PhysReg>, block: u32) -> Interference {
    let info = alloc.program.block(block);
    alloc.matrix.interference(reg?, info.start, info.end)
}

/// What a block that uses the value wants at its two ends, and how many copies it needs even if it gets that.
fn border_constraints(
    alloc: &Allocation<'_, '_>,
    uses: &UseBlock,
    interference: Interference,
) -> ([BorderConstraint; 2], u8) {
    let (program, info) = (&alloc.program, alloc.program.block(uses.block));
    let wants =
        |live: bool| if live { BorderConstraint::PrefReg } else { BorderConstraint::DontCare };
    let mut constraints =
        [wants(uses.live_in), wants(uses.live_out && !alloc.is_implicit_def(uses.last))];
    let Some((from, to)) = interference else { return (constraints, 0) };
    let (first, last) = (program.slot(uses.first).reg(), program.slot(uses.last).reg());
    if uses.live_in && from < first {
        constraints[0] = if from <= info.start {
            BorderConstraint::MustSpill
        } else {
            BorderConstraint::PrefSpill
        };
    }
    let is_too_late = to >= program.slot(info.terminator);
    if uses.live_out && (is_too_late || to > last) {
        constraints[1] =
            if is_too_late { BorderConstraint::MustSpill } else { BorderConstraint::PrefSpill };
    }
    (
        constraints,
        u8::from(uses.live_in && from < last)
            + u8::from(uses.live_out && (is_too_late || to > first)),
    )
}

/// The best region for a register, if its copies would run less often than `limit`.
fn evaluate(
    alloc: &Allocation<'_, '_>,
    placement: &mut SpillPlacement,
    analysis: &SplitAnalysis,
    reg: Option<PhysReg>,
    limit: f64,
) -> Option<SplitCandidate> {
    let frequency = |block: u32| alloc.program.block(block).frequency;
    placement.reset();
    let (mut cost, mut wanted) = (0.0, Vec::with_capacity(analysis.use_blocks.len()));
    for uses in &analysis.use_blocks {
        let (constraints, copies) =
            border_constraints(alloc, uses, interference(alloc, reg, uses.block));
        cost += f64::from(copies) * frequency(uses.block);
        if cost >= limit {
            return None;
        }
        placement.constrain(uses.block, constraints, frequency(uses.block));
        wanted.push(constraints);
    }
    if !placement.start() {
        return None;
    }
    let reached = grow(alloc, placement, analysis, reg)?;
    let mut region = SplitCandidate { reg, bundles: placement.in_register(), cost };
    for (uses, constraints) in analysis.use_blocks.iter().zip(wanted) {
        let ends = placement
            .ends(uses.block)
            .into_iter()
            .zip(constraints)
            .zip([uses.live_in, uses.live_out]);
        let denied = ends.filter(|&((bundle, constraint), live)| {
            live && region.has(bundle) != (constraint == BorderConstraint::PrefReg)
        });
        region.cost += denied.count() as f64 * frequency(uses.block);
    }
    for (block, is_blocked) in reached {
        let copies = match placement.ends(block).map(|bundle| region.has(bundle)) {
            [true, true] => 2 * u8::from(is_blocked),
            [entry, exit] => u8::from(entry != exit),
        };
        region.cost += f64::from(copies) * frequency(block);
    }
    (!region.bundles.is_empty() && region.cost < limit).then_some(region)
}

/// Adds the blocks without uses that border the region, until it stops growing. Returns them, each with whether
/// the register is taken there.
fn grow(
    alloc: &Allocation<'_, '_>,
    placement: &mut SpillPlacement,
    analysis: &SplitAnalysis,
    reg: Option<PhysReg>,
) -> Option<Vec<(u32, bool)>> {
    let (mut is_reached, mut reached) = (vec![false; analysis.through.len()], Vec::new());
    let mut looked_at = 0;
    loop {
        let known = reached.len();
        for block in placement.frontier() {
            looked_at += 1;
            if let Ok(at) = analysis.through.binary_search(&block)
                && !std::mem::replace(&mut is_reached[at], true)
            {
                reached.push((block, false));
            }
        }
        if looked_at >= GROWTH_BUDGET {
            return None;
        } else if reached.len() == known {
            return Some(reached);
        }
        for (block, is_blocked) in &mut reached[known..] {
            let info = alloc.program.block(*block);
            let spill = |must: bool| {
                if must { BorderConstraint::MustSpill } else { BorderConstraint::PrefSpill }
            };
            match interference(alloc, reg, *block) {
                None if reg.is_none() => placement.constrain(
                    *block,
                    [BorderConstraint::PrefSpill; 2],
                    2.0 * info.frequency,
                ),
                None => placement.link(*block, info.frequency),
                // The value could not leave the register before the block has restored EXEC.
                Some(_) if !alloc.scalar && info.prologue_end != info.label => return None,
                Some((from, to)) => {
                    let constraints = [
                        spill(from <= info.start),
                        spill(to >= alloc.program.slot(info.terminator)),
                    ];
                    placement.constrain(*block, constraints, info.frequency);
                    *is_blocked = true;
                }
            }
        }
        placement.settle();
    }
}

/// Makes a piece for each region. A bundle that is in two belongs to the first.
fn split_around(
    alloc: &mut Allocation<'_, '_>,
    placement: &SpillPlacement,
    analysis: &SplitAnalysis,
    regions: Vec<SplitCandidate>,
) -> bool {
    if regions.is_empty() {
        return false;
    }
    weights::weigh_all(alloc);
    let mut editor = SplitEditor::new(analysis.vreg, Mode::Speed);
    let pieces: Vec<usize> = regions.iter().map(|_| editor.open()).collect();
    let ends = |alloc: &Allocation<'_, '_>, block: u32| -> [End; 2] {
        placement.ends(block).map(|bundle| {
            let at = regions.iter().position(|region| region.has(bundle))?;
            Some((pieces[at], interference(alloc, regions[at].reg, block)))
        })
    };
    for uses in &analysis.use_blocks {
        let [entry, exit] = ends(alloc, uses.block);
        match (entry.filter(|_| uses.live_in), exit.filter(|_| uses.live_out)) {
            (None, None) => editor.isolate(alloc, uses),
            (Some(entry), None) => split_reg_in(alloc, &mut editor, uses, entry),
            (None, Some(exit)) => split_reg_out(alloc, &mut editor, uses, exit),
            (entry, exit) => split_live_through(alloc, &mut editor, uses.block, [entry, exit]),
        }
    }
    analysis
        .through
        .iter()
        .for_each(|&block| split_live_through(alloc, &mut editor, block, ends(alloc, block)));
    let mut blocks: Vec<u32> = analysis.use_blocks.iter().map(|uses| uses.block).collect();
    blocks.dedup();
    let blocks = blocks.len() + analysis.through.len();
    editor.finish(alloc, |piece, live_blocks| match piece {
        COMPLEMENT => Stage::Spill,
        _ if pieces.contains(&piece) && live_blocks >= blocks => Stage::Split2,
        _ => Stage::New,
    });
    true
}

/// Plans a block that the value passes through, stepping aside where the registers are taken.
fn split_live_through(
    alloc: &Allocation<'_, '_>,
    editor: &mut SplitEditor,
    block: u32,
    ends: [End; 2],
) {
    let (program, info) = (&alloc.program, alloc.program.block(block));
    let node_at = |point: SlotIndex| program.node_at(point.max(info.start).min(info.end.before()));
    match ends {
        [None, None] => {}
        [Some((entry, _)), None] => {
            editor.enter(alloc, block, entry);
            editor.cut(alloc, block, info.label, COMPLEMENT);
        }
        [None, Some((exit, _))] => editor.cut(alloc, block, info.terminator, exit),
        [Some((entry, in_way)), Some((exit, out_way))] => {
            editor.enter(alloc, block, entry);
            let leave = in_way.map(|(from, _)| node_at(from));
            match leave.zip(out_way.map(|(_, to)| node_at(to))) {
                Some((leave, wait))
                    if entry == exit || program.slot(leave) <= program.slot(wait) =>
                {
                    editor.cut(alloc, block, leave, COMPLEMENT);
                    editor.cut(alloc, block, program.next(wait), exit);
                }
                _ => editor.cut(alloc, block, leave.unwrap_or(info.terminator), exit),
            }
        }
    }
}

/// Plans a block that the value enters in a register and does not leave in one.
fn split_reg_in(
    alloc: &mut Allocation<'_, '_>,
    editor: &mut SplitEditor,
    uses: &UseBlock,
    (piece, in_way): (usize, Interference),
) {
    editor.enter(alloc, uses.block, piece);
    let last = alloc.program.slot(uses.last);
    let needed_until = if uses.live_out { SlotIndex(last.dead().0 + 1) } else { last.reg() };
    if let Some((from, _)) = in_way.filter(|&(from, _)| from < needed_until) {
        let local = editor.open();
        let from = from.max(alloc.program.block(uses.block).start);
        editor.cut(alloc, uses.block, alloc.program.node_at(from), local);
    }
    editor.leave_after(alloc, uses.block, uses.last);
}

/// Plans a block that the value leaves in a register and does not enter in one.
fn split_reg_out(
    alloc: &Allocation<'_, '_>,
    editor: &mut SplitEditor,
    uses: &UseBlock,
    (piece, in_way): (usize, Interference),
) {
    let (program, first) = (&alloc.program, alloc.program.slot(uses.first));
    let needed_from = if uses.live_in { first.before() } else { first.reg() };
    let mut before = uses.first;
    if let Some((_, to)) = in_way.filter(|&(_, to)| to > needed_from) {
        let local = editor.open();
        editor.cut(alloc, uses.block, uses.first, local);
        before = program.next(program.node_at(to.min(program.block(uses.block).end.before())));
    }
    editor.cut(alloc, uses.block, before, piece);
}
