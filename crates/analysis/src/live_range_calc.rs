//! Finds the blocks in which the lanes of one register are live. All liveness in the project is solved here.
//!
//! A lane is live at a point if it is read later, and is defined on some path that leads there. The second half
//! matters on AMDGPU: code often names a whole tuple of which it has defined only a part, and the other parts must
//! not count as live all the way back to the entry.
//!
//! The caller describes what each block does to the register. Two worklists then run to a fixed point: one back from
//! the reads, and one forward from the definitions through the blocks that the first one reached. Sets only grow, so
//! the order of the visits does not change the answer. No other block is looked at, so the cost is the size of the
//! answer and not that of the function.
//!
//! The "register" is any 64 lanes: a virtual register for [`super::Liveness`] and the allocator's intervals, or 64
//! units of the physical registers for [`super::phys_liveness`].
//!
//! LLVM's `LiveRangeCalc` does the same walk once for each sub-range, and numbers values as it goes. Here all lanes
//! go together, and those who need values number them afterwards.

use target::isa::LaneMask;

/// The edges between blocks, which are known by their indices.
pub trait FlowGraph {
    fn predecessors(&self, block: u32) -> impl Iterator<Item = u32>;
    fn successors(&self, block: u32) -> impl Iterator<Item = u32>;
}

/// What one block does to the register.
#[derive(Clone, Copy, Default)]
pub struct BlockEffect {
    /// Read before any write.
    pub exposed: LaneMask,
    /// Written, or made undefined.
    pub killed: LaneMask,
    /// Written, and still defined at the end.
    pub defined: LaneMask,
}

impl BlockEffect {
    #[inline]
    pub fn read(&mut self, lanes: LaneMask) {
        self.exposed |= lanes & !self.killed;
    }

    /// Those of `killed` that are not `written` become undefined.
    #[inline]
    pub fn write(&mut self, written: LaneMask, killed: LaneMask) {
        self.killed |= killed;
        self.defined = (self.defined & !killed) | written;
    }
}

/// The register in one block. A caller may add to `read_out` and `defined_in` what the edges do not show, such as a
/// PHI's operands or the function's arguments.
#[derive(Clone, Copy, Default)]
pub struct BlockLiveness {
    is_listed: bool,
    pub effect: BlockEffect,
    /// The lanes that are read after the block's start, and after its end.
    pub read_in: LaneMask,
    pub read_out: LaneMask,
    /// Those of `read_in` that are defined at the start: what is live into the block.
    pub defined_in: LaneMask,
}

impl BlockLiveness {
    /// What is live out of the block.
    #[inline]
    pub fn defined_out(&self) -> LaneMask {
        ((self.defined_in & !self.effect.killed) | self.effect.defined) & self.read_out
    }
}

/// Scratch space that serves one register after another. It is clean again after [`Self::drain`].
pub struct LiveRangeCalc {
    blocks: Vec<BlockLiveness>,
    /// The blocks that are not in their default state.
    listed: Vec<u32>,
    pending: Vec<u32>,
}

impl LiveRangeCalc {
    pub fn new(blocks: usize) -> Self {
        let blocks = vec![BlockLiveness::default(); blocks];
        Self { blocks, listed: Vec::new(), pending: Vec::new() }
    }

    #[inline]
    pub fn block_mut(&mut self, block: u32) -> &mut BlockLiveness {
        let state = &mut self.blocks[block as usize];
        if !std::mem::replace(&mut state.is_listed, true) {
            self.listed.push(block);
        }
        state
    }

    /// Fills in `read_in` and `read_out`. `on_read_in` hears of each block whose `read_in` is not empty.
    pub fn follow_reads(&mut self, graph: &impl FlowGraph, mut on_read_in: impl FnMut(u32)) {
        (0..self.listed.len()).for_each(|at| self.add_read_out(self.listed[at], LaneMask::NONE));
        while let Some(block) = self.pending.pop() {
            on_read_in(block);
            let lanes = self.blocks[block as usize].read_in;
            graph.predecessors(block).for_each(|each| self.add_read_out(each, lanes));
        }
    }

    #[inline]
    fn add_read_out(&mut self, block: u32, lanes: LaneMask) {
        let state = self.block_mut(block);
        state.read_out |= lanes;
        let read_in = state.effect.exposed | (state.read_out & !state.effect.killed);
        if std::mem::replace(&mut state.read_in, read_in) != read_in {
            self.pending.push(block);
        }
    }

    /// Fills in `defined_in`, after [`Self::follow_reads`].
    pub fn follow_definitions(&mut self, graph: &impl FlowGraph) {
        // Callers list blocks in layout order, so this starts from the top and seldom comes to a block twice.
        let passes_on = |block: &&u32| !self.blocks[**block as usize].defined_out().is_empty();
        self.pending.extend(self.listed.iter().rev().filter(passes_on));
        while let Some(block) = self.pending.pop() {
            let lanes = self.blocks[block as usize].defined_out();
            for successor in graph.successors(block) {
                let state = &mut self.blocks[successor as usize];
                if !state.defined_in.covers(lanes & state.read_in) {
                    state.defined_in |= lanes & state.read_in;
                    self.pending.push(successor);
                }
            }
        }
    }

    /// Makes [`Self::drain`] go by block index.
    pub fn sort(&mut self) {
        // A register that is live in many of the blocks is quicker to find in them again.
        if 8 * self.listed.len() < self.blocks.len() {
            return self.listed.sort_unstable();
        }
        self.listed.clear();
        self.listed.extend(
            (0..).zip(&self.blocks).filter(|(_, state)| state.is_listed).map(|(block, _)| block),
        );
    }

    /// Visits each block that was described or reached.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(u32, BlockLiveness)) {
        for block in self.listed.drain(..) {
            visit(block, std::mem::take(&mut self.blocks[block as usize]));
        }
    }
}
