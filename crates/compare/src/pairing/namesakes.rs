//! Pairs several kernels of one symbol: `static` kernels of a library, or a function's OpenMP regions.
//!
//! What tells them apart is used first. The rest pair in order of cost, the way that is kindest to the
//! head, so that a regression among them is one under any pairing.

use std::cmp::Reverse;
use std::hash::Hash;

use model::figures::{Figure, LDS, SCRATCH, VGPR_SPILLS, VGPRS, WAVES};
use model::{FunctionReport, Tag, openmp_region};
use rustc_hash::FxHashMap;

/// Indices into the base and the head, and whether the pair is a guess that may hide a regression.
type Match = (usize, usize, bool);

struct Namesakes<'a> {
    kernels: [&'a [&'a FunctionReport]; 2],
    /// How many copies of each kernel have no partner yet.
    spare: [Vec<u32>; 2],
    pairs: Vec<Match>,
}

/// Unless `may_guess`, kernels that nothing tells apart stay unpaired.
pub fn pair(base: &[&FunctionReport], head: &[&FunctionReport], may_guess: bool) -> Vec<Match> {
    let spare = [base, head].map(|kernels| kernels.iter().map(|each| each.copies.max(1)).collect());
    let mut group = Namesakes { kernels: [base, head], spare, pairs: Vec::new() };
    let figures = |f: &FunctionReport| [WAVES, VGPRS, LDS, VGPR_SPILLS, SCRATCH].map(|x| (x.of)(f));
    group.pair_equal(|f| f.id().tag.filter(|tag| matches!(tag, Tag::Neighbour(_))));
    group.pair_equal(|f| Some((f.fingerprint.as_ref()?, figures(f))));
    group.pair_regions();
    group.pair_equal(|f| Some(figures(f)));
    group.pair_by_cost(may_guess);
    group.pairs
}

impl<'a> Namesakes<'a> {
    fn left(&self, side: usize) -> Vec<usize> {
        (0..self.spare[side].len()).filter(|&at| self.spare[side][at] > 0).collect()
    }

    /// Pairs equal copies off against each other, and unequal ones one at a time.
    fn join(&mut self, base: usize, head: usize, is_guess: bool) {
        let copies = self.spare[0][base].min(self.spare[1][head]);
        self.spare[0][base] -= copies;
        self.spare[1][head] -= copies;
        self.pairs.push((base, head, is_guess));
    }

    /// Pairs two lists in their order, until one has no copy left.
    fn zip(&mut self, base: &[usize], head: &[usize], is_guess: bool) {
        let (mut base, mut head) = (base.iter().peekable(), head.iter().peekable());
        while let (Some(&&before), Some(&&after)) = (base.peek(), head.peek()) {
            self.join(before, after, is_guess);
            base.next_if(|_| self.spare[0][before] == 0);
            head.next_if(|_| self.spare[1][after] == 0);
        }
    }

    fn pair_equal<K: Hash + Eq>(&mut self, key: impl Fn(&'a FunctionReport) -> Option<K>) {
        let mut equal: FxHashMap<K, [Vec<usize>; 2]> = FxHashMap::default();
        for side in 0..2 {
            for at in self.left(side) {
                if let Some(key) = key(self.kernels[side][at]) {
                    equal.entry(key).or_default()[side].push(at);
                }
            }
        }
        for [base, head] in equal.into_values() {
            self.zip(&base, &head, false);
        }
    }

    /// An edit moves a function's regions to other lines, and keeps their order.
    fn pair_regions(&mut self) {
        let [base, head] = [0, 1].map(|side| {
            let place = |at: usize| Some((openmp_region(self.kernels[side][at].symbol())?.1, at));
            let mut places = Vec::from_iter(self.left(side).into_iter().filter_map(place));
            places.sort_unstable();
            Vec::from_iter(places.into_iter().map(|(_, at)| at))
        });
        if base.len() == head.len() {
            self.zip(&base, &head, false);
        }
    }

    fn pair_by_cost(&mut self, may_guess: bool) {
        let [mut base, mut head] = [0, 1].map(|side| self.left(side));
        let [before, after] = self.kernels;
        let is_twin = |(a, b): (&FunctionReport, &FunctionReport)| {
            a.fingerprint.is_some()
                && (&a.fingerprint, a.resources) == (&b.fingerprint, b.resources)
        };
        if let ([first, others @ ..], &[only]) = (&base[..], &head[..])
            && others.iter().all(|&other| is_twin((before[*first], before[other])))
        {
            return self.join(*first, only, false);
        } else if !may_guess {
            return;
        }
        let is_guess =
            may_be_worse(base.iter().map(|&at| before[at]), head.iter().map(|&at| after[at]));
        let cost = |f: &'a FunctionReport| {
            ((SCRATCH.of)(f), Reverse((WAVES.of)(f)), (VGPRS.of)(f), &f.fingerprint)
        };
        base.sort_by_key(|&at| cost(before[at]));
        head.sort_by_key(|&at| cost(after[at]));
        // What is left over is the base's cheapest, or the head's dearest.
        let copies = |side: usize| self.spare[side].iter().map(|&n| u64::from(n)).sum::<u64>();
        if copies(0) > copies(1) {
            base.reverse();
            head.reverse();
        }
        self.zip(&base, &head, is_guess);
    }
}

/// Whether any kernel of `head` would or might be a regression, if it were any kernel of `base`.
pub fn may_be_worse<'a>(
    base: impl Iterator<Item = &'a FunctionReport> + Clone,
    head: impl Iterator<Item = &'a FunctionReport> + Clone,
) -> bool {
    let extreme = |figure: Figure, kernels: &mut dyn Iterator<Item = &'a FunctionReport>, most| {
        let ends = kernels.filter_map(|each| figure.range(each)).flatten();
        if most { ends.max() } else { ends.min() }
    };
    let is_worse = |figure: Figure| {
        let best = extreme(figure, &mut base.clone(), figure.more_is_better);
        let worst = extreme(figure, &mut head.clone(), !figure.more_is_better);
        worst.zip(best).is_some_and(|(worst, best)| figure.is_worse(worst, best))
    };
    let is_vague = |each: &FunctionReport| each.lower_bound || each.occupancy.is_none();
    // More LDS costs waves at some workgroup size.
    [WAVES, VGPR_SPILLS, SCRATCH, LDS].into_iter().any(is_worse)
        || (base.clone().next().is_some() && head.clone().any(is_vague))
}
