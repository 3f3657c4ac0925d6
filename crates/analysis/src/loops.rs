//! Natural loops and their nesting, as in LLVM's `MachineLoopInfo`.
//!
//! A loop is a header, with all blocks that reach one of its back edges without passing through it. Headers are taken
//! from the leaves of the dominator tree up, so inner loops are found first, and an outer loop's search steps over
//! each of them at once. A loop's blocks are one stretch of a shared list, so `contains` is a comparison.
//!
//! A cycle with two entries has no header and is no loop, as in LLVM. Unreachable blocks are in no loop.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use ir::Block;

use super::{Cfg, DomTree};

/// A loop comes before the loops around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop(u32);
entity_impl!(Loop);

struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// Its stretch of `Loops::members`.
    members: Range<usize>,
}

pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    /// The blocks of all loops, with each loop's in one stretch.
    members: Vec<Block>,
    positions: SecondaryMap<Block, Option<u32>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &DomTree) -> Self {
        let mut loops: PrimaryMap<Loop, LoopData> = PrimaryMap::new();
        let mut innermost: SecondaryMap<Block, Option<Loop>> = SecondaryMap::new();
        // A shortcut from each loop towards the outermost one found around it so far.
        let mut outer: PrimaryMap<Loop, Loop> = PrimaryMap::new();
        let mut sizes: SecondaryMap<Loop, usize> = SecondaryMap::new();
        let reachable =
            |block| cfg.predecessors(block).iter().copied().filter(|&each| cfg.is_reachable(each));
        for &header in dominators.preorder.iter().rev() {
            let mut pending: Vec<Block> =
                reachable(header).filter(|&latch| dominators.dominates(header, latch)).collect();
            if pending.is_empty() {
                continue;
            }
            let this = loops.push(LoopData { header, parent: None, depth: 1, members: 0..0 });
            outer.push(this);
            (innermost[header], sizes[this]) = (Some(this), 1);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = innermost[block] else {
                    innermost[block] = Some(this);
                    sizes[this] += 1;
                    pending.extend(reachable(block));
                    continue;
                };
                while outer[inner] != inner {
                    outer[inner] = outer[outer[inner]];
                    inner = outer[inner];
                }
                if inner != this {
                    (loops[inner].parent, outer[inner]) = (Some(this), this);
                    sizes[this] += sizes[inner];
                    pending.extend(reachable(loops[inner].header));
                }
            }
        }

        // Reverse postorder meets a header before the rest of its loop, so each loop can claim its stretch there.
        let total = loops
            .iter()
            .filter(|(_, data)| data.parent.is_none())
            .map(|(each, _)| sizes[each])
            .sum();
        let (mut members, mut positions) =
            (vec![dominators.preorder[0]; total], SecondaryMap::new());
        let (mut next_outermost, mut next): (usize, SecondaryMap<Loop, usize>) =
            (0, SecondaryMap::new());
        for &block in &cfg.reverse_postorder {
            let Some(this) = innermost[block] else { continue };
            if loops[this].header == block {
                let parent = loops[this].parent;
                let free = parent.map_or(&mut next_outermost, |parent| &mut next[parent]);
                let start = std::mem::replace(free, *free + sizes[this]);
                loops[this].members = start..start + sizes[this];
                loops[this].depth = parent.map_or(1, |parent| loops[parent].depth + 1);
                next[this] = start;
            }
            (members[next[this]], positions[block]) = (block, Some(next[this] as u32));
            next[this] += 1;
        }
        Self { loops, innermost, members, positions }
    }

    /// Inner loops first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// 0 outside every loop.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |each| self.loops[each].depth)
    }

    pub fn header(&self, of: Loop) -> Block {
        self.loops[of].header
    }

    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent
    }

    /// The header first, and inner loops' blocks included.
    pub fn blocks(&self, of: Loop) -> &[Block] {
        &self.members[self.loops[of].members.clone()]
    }

    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.positions[block]
            .is_some_and(|position| self.loops[outer].members.contains(&(position as usize)))
    }
}
