//! How often each block runs, from branch probabilities (Wu and Larus, 1994).
//!
//! It stands for LLVM's `MachineBlockFrequencyInfo`, whose figures weigh spills. LLVM spreads fixed-point mass where
//! this multiplies floats, so two weights that are nearly equal can come out in the other order.

use cranelift_entity::SecondaryMap;
use ir::{Block, Function};

use super::{Cfg, Loop, Loops};

/// LLVM's figure for a loop that never exits.
const MOST_ITERATIONS: f64 = 4096.0;
/// Loops nested deeper than this are taken to run once, which keeps the work linear and the figures finite.
const MOST_DEPTH: u32 = 8;

/// Runs of each block for one run of the function. Only IEEE basic operations are used, so every machine agrees.
pub fn block_frequencies(
    func: &Function<'_>,
    cfg: &Cfg,
    loops: &Loops,
) -> SecondaryMap<Block, f64> {
    let mut order: SecondaryMap<Block, usize> = SecondaryMap::new();
    cfg.reverse_postorder.iter().enumerate().for_each(|(index, &block)| order[block] = index);
    let mut iterations: SecondaryMap<Loop, f64> = SecondaryMap::with_default(1.0);
    let mut frequency: SecondaryMap<Block, f64> = SecondaryMap::new();
    for region in loops
        .iter()
        .filter(|&each| loops.depth(loops.header(each)) <= MOST_DEPTH)
        .map(Some)
        .chain([None])
    {
        let mut blocks =
            region.map_or(&cfg.reverse_postorder[..], |each| loops.blocks(each)).to_vec();
        blocks.sort_unstable_by_key(|&block| order[block]);
        blocks.iter().for_each(|&block| frequency[block] = 0.0);
        frequency[blocks[0]] = 1.0;
        let mut returning = 0.0;
        for &block in &blocks {
            if let Some(inner) =
                loops.innermost(block).filter(|&inner| loops.header(inner) == block)
            {
                frequency[block] *= iterations[inner];
            }
            let edges = &func.blocks[block].successors;
            let total =
                edges.iter().try_fold(0.0, |sum, edge| Some(sum + f64::from(edge.probability?)));
            for edge in edges {
                let share = match (edge.probability, total) {
                    (Some(probability), Some(total)) if total > 0.0 => {
                        f64::from(probability) / total
                    }
                    _ => 1.0 / edges.len() as f64,
                };
                let flow = frequency[block] * share;
                if order[edge.to] > order[block] {
                    frequency[edge.to] += flow;
                } else if edge.to == blocks[0] {
                    returning += flow;
                }
            }
        }
        if let Some(each) = region {
            iterations[each] = 1.0 / (1.0 - returning).max(1.0 / MOST_ITERATIONS);
        }
    }
    frequency
}
