//! Which loop of one version became which of the other.

use super::LoopReport;

/// Past this many pairs to weigh, loops are paired by their order alone.
const MAX_CELLS: usize = 1 << 18;
/// Out of 1,000. Loops that are less alike than this are two loops.
const LEAST_LIKENESS: u32 = 200;

/// The place of every loop once, in order. The pairs are those that keep the order and are most alike in sum.
pub fn pair_loops(base: &[&LoopReport], head: &[&LoopReport]) -> Vec<[Option<usize>; 2]> {
    let width = head.len() + 1;
    // Where the nests have one shape, a loop is its counterpart however much it changed.
    let is_same_nest = base.iter().map(|each| each.depth).eq(head.iter().map(|each| each.depth));
    if (base.len() + 1) * width > MAX_CELLS {
        let places = |at| [base, head].map(|side| (at < side.len()).then_some(at));
        return (0..base.len().max(head.len())).map(places).collect();
    }
    let score = |old: usize, new: usize| match likeness(base[old], head[new]) {
        found if is_same_nest && old == new => Some(found + LEAST_LIKENESS),
        found => Some(found).filter(|&found| found >= LEAST_LIKENESS),
    };
    let mut best = vec![0; (base.len() + 1) * width];
    for old in (0..base.len()).rev() {
        for new in (0..head.len()).rev() {
            let at = old * width + new;
            let paired = score(old, new).map_or(0, |score| score + best[at + width + 1]);
            best[at] = paired.max(best[at + width]).max(best[at + 1]);
        }
    }
    let mut pairs = Vec::new();
    let (mut old, mut new) = (0, 0);
    while old < base.len() || new < head.len() {
        let at = old * width + new;
        let (takes_old, takes_new) = match (old < base.len(), new < head.len()) {
            (true, true) if best[at] == best[at + width] => (true, false),
            (true, true) if best[at] == best[at + 1] => (false, true),
            takes => takes,
        };
        pairs.push([takes_old.then_some(old), takes_new.then_some(new)]);
        old += usize::from(takes_old);
        new += usize::from(takes_new);
    }
    pairs
}

fn likeness(base: &LoopReport, head: &LoopReport) -> u32 {
    let (mut shared, mut all) = (0, 1);
    for ((_, old), (_, new)) in base.mix.counts().zip(head.mix.counts()) {
        shared += u64::from(old.min(new));
        all += u64::from(old.max(new));
    }
    (1000 * shared / all) as u32 / (1 + base.depth.abs_diff(head.depth))
}
