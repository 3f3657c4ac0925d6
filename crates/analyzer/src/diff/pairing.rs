//! Which loop of one version became which of the other.

use model::LoopReport;

/// Past this many pairs to weigh, loops are paired by their order alone.
const MAX_CELLS: usize = 1 << 22;
/// Out of 1,000. Loops that are less alike than this are two loops.
const LEAST_LIKENESS: u32 = 200;

/// Every loop once, in order. The pairs are those that keep the order and are most alike in sum.
pub fn pair(base: &[LoopReport], head: &[LoopReport]) -> Vec<[Option<LoopReport>; 2]> {
    let width = head.len() + 1;
    if (base.len() + 1) * width > MAX_CELLS {
        return (0..base.len().max(head.len()))
            .map(|at| [base.get(at).copied(), head.get(at).copied()])
            .collect();
    }
    // Where the nests have one shape, a loop is its counterpart however much it changed.
    let is_same_nest = base.iter().map(|each| each.depth).eq(head.iter().map(|each| each.depth));
    let score = |old: usize, new: usize| match likeness(&base[old], &head[new]) {
        found if is_same_nest && old == new => Some(found + LEAST_LIKENESS),
        found => Some(found).filter(|&found| found >= LEAST_LIKENESS),
    };
    let mut best = vec![0; (base.len() + 1) * width];
    for (old, new) in
        (0..base.len()).rev().flat_map(|old| (0..head.len()).rev().map(move |new| (old, new)))
    {
        let at = old * width + new;
        best[at] = score(old, new)
            .map_or(0, |score| score + best[at + width + 1])
            .max(best[at + width])
            .max(best[at + 1]);
    }
    let (mut pairs, mut old, mut new) = (Vec::new(), 0, 0);
    while old < base.len() || new < head.len() {
        let at = old * width + new;
        let takes = match (old < base.len(), new < head.len()) {
            (true, true) if best[at] == best[at + width] => (true, false),
            (true, true) if best[at] == best[at + 1] => (false, true),
            takes => takes,
        };
        pairs.push([takes.0.then(|| base[old]), takes.1.then(|| head[new])]);
        (old, new) = (old + usize::from(takes.0), new + usize::from(takes.1));
    }
    pairs
}

fn likeness(base: &LoopReport, head: &LoopReport) -> u32 {
    let counts = base
        .mix
        .counts()
        .zip(head.mix.counts())
        .map(|((_, old), (_, new))| (u64::from(old), u64::from(new)));
    let (shared, all) = counts
        .fold((0, 1), |(shared, all), (old, new)| (shared + old.min(new), all + old.max(new)));
    (1000 * shared / all) as u32 / (1 + base.depth.abs_diff(head.depth))
}
