//! The stretches of a function over which something, such as a register, is not written.
//!
//! If one point dominates another of the same region, no path from the first to the second has a write.

use analysis::{Cfg, Loops};
use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Function, Inst};

/// A region, named by where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    /// At the function's entry, or where paths from different regions meet.
    Start(Block),
    After(Inst),
}

pub struct Regions {
    at_start: SecondaryMap<Block, Option<Region>>,
    at_end: SecondaryMap<Block, Option<Region>>,
}

impl Regions {
    pub fn new(
        func: &Function<'_>,
        cfg: &Cfg,
        loops: &Loops,
        writes: impl Fn(Inst) -> bool,
    ) -> Self {
        let mut last_write: SecondaryMap<Block, Option<Inst>> = SecondaryMap::new();
        let mut writing_loops = EntitySet::new();
        for &block in &cfg.reverse_postorder {
            last_write[block] =
                func.blocks[block].insts.iter().copied().rfind(|&inst| writes(inst));
            let mut around = last_write[block].and(loops.innermost(block));
            while let Some(each) = around.filter(|&each| writing_loops.insert(each)) {
                around = loops.parent(each);
            }
        }
        let mut regions = Self { at_start: SecondaryMap::new(), at_end: SecondaryMap::new() };
        for &block in &cfg.reverse_postorder {
            let quiet_loop = loops
                .innermost(block)
                .filter(|&each| loops.header(each) == block && !writing_loops.contains(each));
            let mut incoming = cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| cfg.is_reachable(from))
                .filter(|&&from| !quiet_loop.is_some_and(|each| loops.contains(each, from)))
                .map(|&from| regions.at_end[from]);
            let first = incoming.next().flatten();
            let agreed = first.filter(|_| incoming.all(|region| region == first));
            let start = agreed.unwrap_or(Region::Start(block));
            regions.at_start[block] = Some(start);
            regions.at_end[block] = Some(last_write[block].map_or(start, Region::After));
        }
        regions
    }

    pub fn at_start(&self, block: Block) -> Region {
        self.at_start[block].unwrap_or(Region::Start(block))
    }

    pub fn at_end(&self, block: Block) -> Region {
        self.at_end[block].unwrap_or(Region::Start(block))
    }
}
