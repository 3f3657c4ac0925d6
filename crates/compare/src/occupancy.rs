//! How a kernel's occupancy moved, over the workgroup sizes that both sides allow.

use model::FunctionReport;
use model::figures::{WAVES, WAVES_PER_CU};
use target::{Bounds, Footprint};

use super::Entry;

/// The workgroup size of most launches, and OpenCL's default bound.
const USUAL_SIZE: u32 = 256;

/// Occupancy before and after, in one unit: waves per CU at a known size, else per SIMD at the best.
pub type Step = (u32, u32);

/// A step as it is reported, and at the ends of the forecasts' ranges.
#[derive(Clone, Copy)]
pub struct Steps {
    pub likely: Step,
    /// From the worse end of the base's range to the better end of the head's.
    pub at_best: Step,
    pub at_worst: Step,
}

pub struct Movement {
    pub overall: Steps,
    /// At each size at which the base can launch. Empty where only one size counts.
    pub by_size: Vec<(Bounds, Steps)>,
}

/// None if a side has no occupancy. Unless `with_ranges`, forecasts are taken as they are.
pub fn movement(base: &Entry, head: &Entry, with_ranges: bool) -> Option<Movement> {
    let reported = reported(base, head)?;
    let footprint = |entry: &Entry| Footprint::of(entry, entry.report().rules);
    let launches = reported.0 > 0 && reported.1 > 0;
    let Some((before, after)) = footprint(base).zip(footprint(head)).filter(|_| launches) else {
        let overall = Steps { likely: reported, at_best: reported, at_worst: reported };
        return Some(Movement { overall, by_size: Vec::new() });
    };
    let [base_worse, base_better] = if with_ranges { before.extremes(base) } else { [before; 2] };
    let [head_worse, head_better] = if with_ranges { after.extremes(head) } else { [after; 2] };
    let steps = |step: &dyn Fn(Footprint, Footprint) -> Step| Steps {
        likely: step(before, after),
        at_best: step(base_worse, head_better),
        at_worst: step(base_better, head_worse),
    };
    let at_sizes = |old: u32, new: u32| {
        steps(&|before, after| {
            per_cu(base, head, (before.waves_per_cu(old), after.waves_per_cu(new)))
        })
    };

    let common = Bounds {
        min: before.sizes.min.max(after.sizes.min),
        max: before.sizes.max.min(after.sizes.max),
    };
    let [old, new] =
        if common.min <= common.max { [common; 2] } else { [before.sizes, after.sizes] };
    let overall = if old.min == old.max && new.min == new.max {
        at_sizes(old.max, new.max)
    } else {
        steps(&|before, after| (before.waves(old), after.waves(new)))
    };
    let mut by_size = Vec::new();
    if common.min < common.max {
        // Occupancy moves only where a workgroup takes one more wave.
        let wave = before.target.wave_size.min(after.target.wave_size);
        let mut min = common.min;
        while min <= common.max {
            let max = min.next_multiple_of(wave).min(common.max);
            by_size.push((Bounds { min, max }, at_sizes(max, max)));
            min = max + 1;
        }
        by_size.retain(|(_, steps)| steps.likely.0 > 0);
    }
    Some(Movement { overall, by_size })
}

impl Movement {
    /// The steps of all the launches that may be the real one.
    pub fn each_launch(&self) -> impl Iterator<Item = Steps> {
        let only = self.by_size.is_empty().then_some(self.overall);
        self.by_size.iter().map(|&(_, steps)| steps).chain(only)
    }

    /// Whether the loss is there however the kernel is launched, in practice. Whole workgroups hide a lost wave at a
    /// few odd sizes, such as 576, so it is enough that the best falls, and so do the usual size and the launch bound.
    pub fn always(&self, is_loss: impl Fn(Steps) -> bool) -> bool {
        let usual = self.by_size.iter().find(|(sizes, _)| sizes.max >= USUAL_SIZE);
        let mut likeliest = usual.into_iter().chain(self.by_size.last()).map(|&(_, steps)| steps);
        self.each_launch().all(&is_loss) || is_loss(self.overall) && likeliest.all(&is_loss)
    }

    /// The runs of sizes at which the step is a loss.
    pub fn sizes_where(&self, is_loss: impl Fn(Step) -> bool) -> Vec<[u32; 2]> {
        let mut runs: Vec<[u32; 2]> = Vec::new();
        for (sizes, _) in self.by_size.iter().filter(|(_, steps)| is_loss(steps.likely)) {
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
