//! Splitting a range into pieces that may each find a register, after LLVM's `RAGreedy::trySplit` and `SplitKit`.
//!
//! A range in one block is cut around a dense run of its uses, or else around single instructions. A longer one is cut
//! around a region of the CFG, or else around each block that uses it. A strategy only chooses where to cut: `editor`
//! makes the cuts, and is right wherever they are.

mod editor;
mod local;
mod placement;
mod region;

use ir::VReg;
use target::isa::PhysReg;

use self::editor::{COMPLEMENT, Mode, SplitEditor};
use self::placement::SpillPlacement;
use super::order::AllocationOrder;
use super::program::{Node, Program};
use super::slot::SlotIndex;
use super::state::{Allocation, Stage};

/// No real kernel's range is split this many times over. Stopping here bounds the work on any input.
const MOST_GENERATIONS: u8 = 64;

/// A stretch of a block in which the range is live and accessed.
#[derive(Clone, Copy)]
struct UseBlock {
    block: u32,
    first: Node,
    last: Node,
    live_in: bool,
    live_out: bool,
    has_def: bool,
}

/// Where a range is accessed, and where it only passes through.
struct SplitAnalysis {
    vreg: VReg,
    /// Each access that reads or writes, and the point at which it does.
    uses: Vec<(Node, SlotIndex)>,
    use_blocks: Vec<UseBlock>,
    through: Vec<u32>,
}

impl SplitAnalysis {
    fn new(alloc: &Allocation<'_, '_>, vreg: VReg) -> Self {
        let (interval, program) = (&alloc.ranges[vreg].interval, &alloc.program);
        let mut analysis =
            Self { vreg, uses: Vec::new(), use_blocks: Vec::new(), through: Vec::new() };
        let accesses = interval.accesses.iter().filter(|each| each.reads() || each.writes());
        let mut accesses = accesses.map(|each| (each, program.slot(each.node))).peekable();
        for run in interval.runs(program) {
            let (first, mut has_def) = (analysis.uses.len(), false);
            while let Some((access, slot)) = accesses.next_if(|each| each.1 < run.end) {
                if slot >= run.start.base() {
                    analysis
                        .uses
                        .push((access.node, if access.early { slot.early() } else { slot.reg() }));
                    has_def |= access.writes();
                }
            }
            let info = program.block(run.block);
            let (live_in, live_out) = (run.start == info.start, run.end == info.end);
            match analysis.uses[first..].first().zip(analysis.uses.last()) {
                Some((&(first, _), &(last, _))) => {
                    analysis.use_blocks.push(UseBlock {
                        block: run.block,
                        first,
                        last,
                        live_in,
                        live_out,
                        has_def,
                    });
                }
                None => analysis.through.push(run.block),
            }
        }
        analysis
    }
}

#[derive(Default)]
pub struct Splitter {
    /// Made for the first range that is split by region. Most functions have none.
    placement: Option<SpillPlacement>,
}

impl Splitter {
    fn placement(&mut self, program: &Program) -> &mut SpillPlacement {
        self.placement.get_or_insert_with(|| SpillPlacement::new(program))
    }

    /// Splits so that the range has its hinted register where it is copied, if the new copies are in colder blocks.
    pub fn try_split_around_hint(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        vreg: VReg,
        hint: PhysReg,
    ) -> bool {
        let range = &alloc.ranges[vreg];
        if range.stage >= Stage::Split2
            || range.generation >= MOST_GENERATIONS
            || range.interval.is_local(&alloc.program)
        {
            return false;
        }
        let placement = self.placement(&alloc.program);
        region::try_split_around_hint(alloc, placement, vreg, hint)
    }

    /// Returns whether the range was replaced by pieces.
    pub fn try_split(&mut self, alloc: &mut Allocation<'_, '_>, order: &AllocationOrder) -> bool {
        let range = &alloc.ranges[order.vreg];
        if range.generation >= MOST_GENERATIONS {
            return false;
        }
        let analysis = SplitAnalysis::new(alloc, order.vreg);
        if range.interval.is_local(&alloc.program) {
            local::try_local_split(alloc, order, &analysis)
                || local::try_instruction_split(alloc, &analysis)
        } else {
            (range.stage < Stage::Split2
                && region::try_region_split(
                    alloc,
                    self.placement(&alloc.program),
                    order,
                    &analysis,
                ))
                || try_block_split(alloc, &analysis)
        }
    }
}

/// Gives the accesses of each block a piece of their own. What is left goes straight on to be spilled.
fn try_block_split(alloc: &mut Allocation<'_, '_>, analysis: &SplitAnalysis) -> bool {
    let mut editor = SplitEditor::new(analysis.vreg, Mode::Speed);
    analysis.use_blocks.iter().for_each(|each| editor.isolate(alloc, each));
    if editor.is_empty() {
        return false;
    }
    editor.finish(alloc, |piece, _| if piece == COMPLEMENT { Stage::Spill } else { Stage::New });
    true
}
