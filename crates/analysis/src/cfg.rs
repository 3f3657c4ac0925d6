//! The control-flow graph: each block's predecessors, and two depth-first orders.
//!
//! It is built from a list of blocks and their successors alone, so it serves MIR and decoded machine code alike, and
//! so do the dominator tree and the loops, which read nothing else. The search follows successors in the order
//! given, as LLVM's `ReversePostOrderTraversal` does: passes that go by this order meet blocks as LLVM's do.

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Function};
use smallvec::SmallVec;

pub struct Cfg {
    predecessors: SecondaryMap<Block, SmallVec<[Block; 4]>>,
    /// The reachable blocks, each before its successors but for back edges.
    pub reverse_postorder: Vec<Block>,
    /// The reachable blocks as the search met them, each with the block that it came from.
    pub preorder: Vec<(Block, Block)>,
    reachable: EntitySet<Block>,
}

impl Cfg {
    pub fn new(func: &Function<'_>) -> Self {
        Self::from_successors(&func.layout, |block| func.successors(block))
    }

    /// `layout` has every block, the entry first.
    pub fn from_successors<I: Iterator<Item = Block>>(
        layout: &[Block],
        successors: impl Fn(Block) -> I,
    ) -> Self {
        let mut predecessors: SecondaryMap<Block, SmallVec<_>> =
            SecondaryMap::with_capacity(layout.len());
        for &block in layout {
            for successor in successors(block) {
                if predecessors[successor].last() != Some(&block) {
                    predecessors[successor].push(block);
                }
            }
        }
        let entry = layout[0];
        let (mut reverse_postorder, mut preorder, mut reachable) =
            (Vec::new(), vec![(entry, entry)], EntitySet::new());
        reachable.insert(entry);
        let mut stack = vec![(entry, successors(entry))];
        while let Some((block, unvisited)) = stack.last_mut() {
            if let Some(next) = unvisited.find(|&next| reachable.insert(next)) {
                preorder.push((next, *block));
                stack.push((next, successors(next)));
            } else {
                reverse_postorder.push(*block);
                stack.pop();
            }
        }
        reverse_postorder.reverse();
        Self { predecessors, reverse_postorder, preorder, reachable }
    }

    /// In layout order, each once, unreachable ones included.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.reachable.contains(block)
    }
}
