//! The instruction mix of a function and of its loops, and whether it is a stub.
//!
//! `loops` lists natural loops. `in_loops` counts every cycle, so that it holds one with two entries as well.

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Outline};
use model::{Basis, FunctionMix, LoopReport, Mix, Shape};

use super::{Cfg, DomTree, Loop, Loops};

/// The mix is given as measured, and not as from MIR: the caller knows if it is otherwise.
pub fn shape(outline: &Outline) -> Shape {
    let blocks = &outline.blocks;
    let mut mix = FunctionMix {
        all: sum(outline, outline.layout.iter().copied()),
        in_loops: None,
        in_callees: None,
        scratch_depth: 0,
        basis: Basis::Measured,
        from_mir: false,
    };
    if outline.has_unknown_jump || outline.layout.is_empty() {
        return Shape { mix, loops: None, is_stub: false };
    }
    let goes_back = |&block: &Block| {
        blocks[block].successors.iter().any(|&to| blocks[to].first <= blocks[block].first)
    };
    let (mut in_loops, mut loops) = (Mix::default(), Vec::new());
    if outline.layout.iter().any(goes_back) {
        let cfg =
            Cfg::from_successors(&outline.layout, |block| blocks[block].successors.iter().copied());
        (in_loops, loops) = (sum(outline, on_cycles(&cfg)), natural_loops(outline, &cfg));
    }
    let deepest = loops.iter().filter(|each| each.mix.scratch > 0).map(|each| each.depth).max();
    mix.scratch_depth = deepest.unwrap_or((in_loops.scratch > 0).into());
    mix.in_loops = Some(in_loops);
    Shape { mix, loops: Some(loops), is_stub: always_traps(outline) }
}

fn sum(outline: &Outline, blocks: impl IntoIterator<Item = Block>) -> Mix {
    let mut mix = Mix::default();
    blocks.into_iter().for_each(|block| mix += outline.blocks[block].mix);
    mix
}

/// The second half of Kosaraju's search for strongly connected components.
fn on_cycles(cfg: &Cfg) -> Vec<Block> {
    let (mut placed, mut cyclic) = (EntitySet::new(), Vec::new());
    for &root in &cfg.reverse_postorder {
        if !placed.insert(root) {
            continue;
        }
        let (start, mut next) = (cyclic.len(), cyclic.len());
        cyclic.push(root);
        while let Some(&block) = cyclic.get(next) {
            next += 1;
            let before = cfg.predecessors(block).iter().copied();
            cyclic.extend(before.filter(|&each| cfg.is_reachable(each) && placed.insert(each)));
        }
        if cyclic.len() == start + 1 && !cfg.predecessors(root).contains(&root) {
            cyclic.pop();
        }
    }
    cyclic
}

/// In the order of the code, an outer loop before those in it.
fn natural_loops(outline: &Outline, cfg: &Cfg) -> Vec<LoopReport> {
    let loops = Loops::new(cfg, &DomTree::new(cfg));
    let mut reports: SecondaryMap<Loop, Option<LoopReport>> = SecondaryMap::new();
    let add = |whole: &mut Option<LoopReport>, part: LoopReport| match whole {
        Some(whole) => {
            (whole.first, whole.last) = (whole.first.min(part.first), whole.last.max(part.last));
            whole.mix += part.mix;
        }
        None => *whole = Some(part),
    };
    for &block in &outline.layout {
        let data = &outline.blocks[block];
        if let Some(innermost) = loops.innermost(block).filter(|_| data.end > data.first) {
            add(
                &mut reports[innermost],
                LoopReport { depth: 0, first: data.first, last: data.end - 1, mix: data.mix },
            );
        }
    }
    let mut all = Vec::new();
    for each in loops.iter() {
        let Some(report) = reports[each] else { continue };
        loops.parent(each).into_iter().for_each(|parent| add(&mut reports[parent], report));
        all.push(LoopReport { depth: loops.depth(loops.header(each)), ..report });
    }
    all.sort_by_key(|each| (each.first, each.depth));
    all
}

fn always_traps(outline: &Outline) -> bool {
    if !outline.blocks.values().any(|block| block.traps) {
        return false;
    }
    let (mut seen, mut pending, mut meets_a_trap) =
        (EntitySet::new(), vec![outline.layout[0]], false);
    while let Some(block) = pending.pop() {
        let block = &outline.blocks[block];
        if block.traps {
            meets_a_trap = true;
        } else if block.successors.is_empty() {
            return false;
        } else {
            pending.extend(block.successors.iter().filter(|&&next| seen.insert(next)));
        }
    }
    meets_a_trap
}
