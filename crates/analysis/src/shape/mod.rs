//! What a function's code is like: its instruction mix, its loops and their costs, and whether it is a stub.
//!
//! `loops` lists natural loops. `in_loops` counts every cycle, so that it holds one with two entries as well.
//! Nothing is simulated: `cycles` counts what each unit has to do, and `waits` the work between a load and its wait.

mod counts;
mod cycles;
mod slow_code;
mod waits;

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Outline};
use model::{Accesses, Basis, FunctionMix, LoopReport, Mix, Shape};
use target::Target;

use self::cycles::Paths;
use super::{Cfg, DomTree, Loop, Loops};

/// A loop's path goes through those inside it, so this bounds how often an instruction is looked at.
const MAX_LEVELS: u32 = 8;
/// What we take a loop's trip count to be, in weighing it against the loop around it.
const TRIPS: f64 = 8.0;

/// The mix is given as measured, and not as from MIR: the caller knows if it is otherwise.
pub fn shape(outline: &Outline, target: Target) -> Shape {
    let blocks = &outline.blocks;
    let mut accesses = Accesses::default();
    let mut in_loops = Mix::default();
    let mut loops = Vec::new();
    let is_followed = !outline.has_unknown_jump && !outline.layout.is_empty();
    let goes_back = |&block: &Block| {
        blocks[block].successors.iter().any(|&to| blocks[to].first <= blocks[block].first)
    };
    if is_followed && outline.layout.iter().any(goes_back) {
        let cfg =
            Cfg::from_successors(&outline.layout, |block| blocks[block].successors.iter().copied());
        in_loops = sum(outline, on_cycles(&cfg));
        loops = natural_loops(outline, &cfg, target, &mut accesses);
    } else {
        for step in &outline.steps {
            counts::add_access(&mut accesses, step);
        }
    }
    let deepest = loops.iter().filter(|each| each.mix.scratch > 0).map(|each| each.depth).max();
    let mix = FunctionMix {
        all: sum(outline, outline.layout.iter().copied()),
        in_loops: is_followed.then_some(in_loops),
        in_callees: None,
        accesses: Some(accesses),
        scratch_depth: deepest.unwrap_or((in_loops.scratch > 0).into()),
        basis: Basis::Measured,
        from_mir: false,
    };
    let trap = outline.certain_trap();
    let slow_code = match trap {
        Some(block) => vec![slow_code::stub(outline, block)],
        None => slow_code::in_loops(outline, &loops, target),
    };
    Shape { mix, loops: is_followed.then_some(loops), is_stub: trap.is_some(), slow_code }
}

fn sum(outline: &Outline, blocks: impl IntoIterator<Item = Block>) -> Mix {
    let mut mix = Mix::default();
    for block in blocks {
        mix += outline.blocks[block].mix;
    }
    mix
}

/// The second half of Kosaraju's search for strongly connected components.
fn on_cycles(cfg: &Cfg) -> Vec<Block> {
    let mut placed = EntitySet::new();
    let mut cyclic = Vec::new();
    for &root in &cfg.reverse_postorder {
        if !placed.insert(root) {
            continue;
        }
        let start = cyclic.len();
        let mut next = start;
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

/// In the order of the code, an outer loop before those in it. Adds all the function's accesses to `accesses`.
fn natural_loops(
    outline: &Outline,
    cfg: &Cfg,
    target: Target,
    accesses: &mut Accesses,
) -> Vec<LoopReport> {
    let loops = Loops::new(cfg, &DomTree::new(cfg));
    let empty = |each| LoopReport {
        depth: loops.depth(loops.header(each)),
        first: u32::MAX,
        ..LoopReport::default()
    };
    let mut reports = Vec::from_iter(loops.iter().map(empty));
    let place = |each: Loop| each.as_u32() as usize;
    let mut paths = Paths::new(outline, cfg, &loops, target);
    for &block in &outline.layout {
        if let Some(innermost) = loops.innermost(block) {
            counts::add_block(&mut reports[place(innermost)], outline, block);
        } else {
            for (_, step) in outline.steps_of(block) {
                counts::add_access(accesses, step);
            }
        }
    }

    let mut levels_inside: SecondaryMap<Loop, u32> = SecondaryMap::new();
    let mut weights = vec![0.0; reports.len()];
    for each in loops.iter() {
        // Inner loops come first, so a loop's report is whole by its turn, and its parent's is later in the list.
        let (done, later) = reports.split_at_mut(place(each) + 1);
        let report = &mut done[place(each)];
        if levels_inside[each] == 0 {
            report.kind = counts::kind(outline, loops.blocks(each), report);
        }
        if levels_inside[each] < MAX_LEVELS {
            let path = paths.through(each);
            report.cycles = Some(path.cycles);
            if outline.has_waits {
                [report.load_waits, report.lds_waits] = waits::along(outline, &path, target);
            }
            if report.kind.is_none() {
                weights[place(each)] =
                    f64::from(path.own) * TRIPS.powi(report.depth.min(64) as i32);
            }
        }
        if let Some(parent) = loops.parent(each) {
            later[place(parent) - place(each) - 1].absorb(report);
            levels_inside[parent] = levels_inside[parent].max(levels_inside[each] + 1);
        } else {
            *accesses += report.accesses;
        }
    }
    let heaviest = weights.iter().copied().fold(1.0, f64::max);
    for (report, weight) in reports.iter_mut().zip(weights) {
        report.weight = (weight / heaviest * f64::from(LoopReport::HOTTEST)) as u32;
    }
    reports.retain(|each| each.first <= each.last);
    for report in reports.iter_mut().filter(|each| each.is_hot()) {
        report.place = Some(slow_code::dearest(outline, report));
    }
    reports.sort_by_key(|each| (each.first, each.depth));
    reports
}
