//! How a kernel's occupancy moved, over the workgroup sizes that both sides allow.

use model::FunctionReport;
use model::figures::{WAVES, WAVES_PER_CU};
use target::{Bounds, Footprint};

use super::Entry;

/// Occupancy before and after, in one unit: waves per CU at a known size, else per SIMD at the best.
pub type Step = (u32, u32);

pub struct Movement {
    /// As reported.
    pub likely: Step,
    /// From the worse end of the base's range to the better end of the head's.
    pub at_best: Step,
    pub at_worst: Step,
    /// The step at each size, by the sizes that it holds for. Empty where only one size counts.
    pub by_size: Vec<(Bounds, Step)>,
}

/// None if a side has no occupancy. Unless `with_ranges`, forecasts are taken as they are.
pub fn movement(base: &Entry, head: &Entry, with_ranges: bool) -> Option<Movement> {
    let reported = reported(base, head)?;
    let footprint = |entry: &Entry| Footprint::of(entry, entry.report().rules);
    let launches = reported.0 > 0 && reported.1 > 0;
    let Some((before, after)) = footprint(base).zip(footprint(head)).filter(|_| launches) else {
        return Some(Movement::only(reported));
    };
    let ([base_worse, base_better], [head_worse, head_better]) = match with_ranges {
        true => (before.extremes(base), after.extremes(head)),
        false => ([before; 2], [after; 2]),
    };
    let common = Bounds {
        min: before.sizes.min.max(after.sizes.min),
        max: before.sizes.max.min(after.sizes.max),
    };
    let sizes = if common.min <= common.max { [common; 2] } else { [before.sizes, after.sizes] };
    let is_known = sizes.iter().all(|sizes| sizes.min == sizes.max);
    let at_sizes = |before: Footprint, after: Footprint, [old, new]: [u32; 2]| {
        per_cu(base, head, (before.waves_per_cu(old), after.waves_per_cu(new)))
    };
    let step = |before: Footprint, after: Footprint| match is_known {
        true => at_sizes(before, after, sizes.map(|sizes| sizes.max)),
        false => (before.waves(sizes[0]), after.waves(sizes[1])),
    };
    let mut by_size = Vec::new();
    if common.min < common.max && before != after {
        // Occupancy moves only where a workgroup takes one more wave.
        let wave = before.target.wave_size.min(after.target.wave_size);
        let mut min = common.min;
        while min <= common.max {
            let max = min.next_multiple_of(wave).min(common.max);
            by_size.push((Bounds { min, max }, at_sizes(before, after, [max; 2])));
            min = max + 1;
        }
    }
    Some(Movement {
        likely: step(before, after),
        at_best: step(base_worse, head_better),
        at_worst: step(base_better, head_worse),
        by_size,
    })
}

impl Movement {
    fn only(step: Step) -> Self {
        Self { likely: step, at_best: step, at_worst: step, by_size: Vec::new() }
    }

    /// The runs of sizes at which the step is a loss.
    pub fn sizes_where(&self, is_loss: impl Fn(Step) -> bool) -> Vec<[u32; 2]> {
        let mut runs: Vec<[u32; 2]> = Vec::new();
        for (sizes, _) in self.by_size.iter().filter(|(_, step)| is_loss(*step)) {
            match runs.last_mut() {
                Some([_, last]) if *last + 1 == sizes.min => *last = sizes.max,
                _ => runs.push([sizes.min, sizes.max]),
            }
        }
        runs
    }
}

/// Each side's own figure: per CU where both have it, else per SIMD.
pub fn reported(base: &FunctionReport, head: &FunctionReport) -> Option<Step> {
    let known = WAVES_PER_CU.both(base, head).map(|step| per_cu(base, head, step));
    known.or_else(|| WAVES.both(base, head))
}

/// A WGP's count is for two CUs, so a side in CU mode counts twice against it.
fn per_cu(base: &FunctionReport, head: &FunctionReport, (before, after): Step) -> Step {
    match (base.target.cu_mode, head.target.cu_mode) {
        (true, false) => (2 * before, after),
        (false, true) => (before, 2 * after),
        _ => (before, after),
    }
}
