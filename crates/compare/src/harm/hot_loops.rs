//! Holds each loop that matters against what it became: its cycles, its pipelining and the widths of its accesses.

use model::{BusyUnit, Cycles, LoopReport, Waits, pair_loops};
use target::{Family, Processor};

use super::{Cause, Code, Harm, narrower};

/// Of its work, the least that a pipelined loop has its loads in flight for.
const PIPELINED_PERCENT: u32 = 33;

/// A loop with what the rules need to know of those inside it.
struct Nest<'a> {
    report: &'a LoopReport,
    has_hot_inside: bool,
    /// The work of each loop directly inside it. An iteration counts those once, so its own figures move with them.
    inner_work: Vec<Work>,
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Matrix(u64),
    Bytes(u32),
    Instructions(u32),
}

impl Work {
    fn of(report: &LoopReport) -> Self {
        match report.cycles {
            Some(cycles) if cycles.matrix_operations > 0 => Self::Matrix(cycles.matrix_operations),
            Some(cycles) if cycles.bytes > 0 => Self::Bytes(cycles.bytes),
            _ => Self::Instructions(report.mix.instructions),
        }
    }
}

impl Nest<'_> {
    fn matters(&self) -> bool {
        self.report.is_hot() || self.has_hot_inside
    }
}

fn nests(code: Code<'_>) -> Vec<Nest<'_>> {
    let mut nests: Vec<Nest<'_>> = Vec::new();
    let mut parents = Vec::new();
    // The last loop so far at each depth.
    let mut open: Vec<usize> = Vec::new();
    for report in code.real_loops() {
        open.truncate(report.depth.saturating_sub(1) as usize);
        parents.push(open.last().copied());
        open.push(nests.len());
        nests.push(Nest { report, has_hot_inside: false, inner_work: Vec::new() });
    }
    for (inner, parent) in parents.into_iter().enumerate().rev() {
        let Some(parent) = parent else { continue };
        let work = Work::of(nests[inner].report);
        nests[parent].has_hot_inside |= nests[inner].matters();
        nests[parent].inner_work.push(work);
    }
    nests
}

/// The harms of the heaviest loops come first.
pub(super) fn compare(base: Code<'_>, head: Code<'_>, cycles_percent: u32) -> Vec<Harm> {
    /// Bounds the work for each loop.
    const MOST_NEW_LOOPS: usize = 16;
    let [old, new] = [base, head].map(nests);
    let [old_reports, new_reports] =
        [&old, &new].map(|side| Vec::from_iter(side.iter().map(|it| it.report)));
    let mut pairs = pair_loops(&old_reports, &new_reports);
    pairs.sort_by_key(|[_, after]| std::cmp::Reverse(after.map(|at| new[at].report.weight)));
    let unpaired =
        pairs.iter().filter(|[before, _]| before.is_none()).filter_map(|[_, after]| *after);
    let fresh =
        Vec::from_iter(unpaired.map(|at| &new[at]).filter(|it| it.matters()).take(MOST_NEW_LOOPS));

    let stored_after =
        |side: Code<'_>| side.mix.all.store_bytes.saturating_sub(side.in_loops.store_bytes);
    let rules = Rules {
        allowed: 1.0 + f64::from(cycles_percent) / 100.0,
        tile_growth: growth(stored_after(base).into(), stored_after(head).into()),
        matrix_holds_valu: Processor::named(&head.function.target.cpu)
            .is_ok_and(|it| matches!(it.family, Family::Gfx11 | Family::Gfx12)),
        few_cycles: head.function.target.wave_size / 4,
        has_same_waves: base.function.target.wave_size == head.function.target.wave_size,
    };
    let mut harms = Vec::new();
    for [before, after] in pairs {
        let Some(before) = before.map(|at| &old[at]) else { continue };
        let after = after.map(|at| &new[at]);
        if !before.matters() && !after.is_some_and(Nest::matters) {
            continue;
        }
        // Unrolling leaves a loop for the remainder, which is more like the base's than the one that does the work.
        // So a harm holds only if each new loop with such work has it too.
        let kind = |nest: &Nest<'_>| std::mem::discriminant(&Work::of(nest.report));
        let is_alike = |nest: &&Nest<'_>| {
            kind(nest) == kind(before) && nest.report.depth == before.report.depth
        };
        let heirs = Vec::from_iter(after.into_iter().chain(fresh.iter().copied().filter(is_alike)));
        for rule in [Rules::pipelining_lost, Rules::narrower, Rules::slower] {
            let found: Option<Vec<Harm>> =
                heirs.iter().map(|heir| rule(&rules, before, heir)).collect();
            harms.extend(found.into_iter().flatten().next());
        }
    }
    harms
}

/// By what factor an amount of work grew. Work that shrank is taken as the same: a loop that drops a load, or does a
/// smaller tile, takes more cycles for each byte and is no slower.
fn growth(before: u64, after: u64) -> f64 {
    if before == 0 { 1.0 } else { (after as f64 / before as f64).max(1.0) }
}

struct Rules {
    allowed: f64,
    /// Of what the kernel stores after its loops. A larger tile does more arithmetic for each byte that it loads.
    tile_growth: f64,
    /// Those of a handful of instructions.
    few_cycles: u32,
    has_same_waves: bool,
    /// RDNA 3 and 4 run no vector instruction beside a matrix one.
    matrix_holds_valu: bool,
}

impl Rules {
    /// The busiest unit's cycles, and its name.
    fn busiest(&self, cycles: Cycles) -> (u32, &'static str) {
        let together = cycles.units.matrix.saturating_add(cycles.units.valu);
        if self.matrix_holds_valu && cycles.units.matrix > 0 && together > cycles.floor() {
            (together, "the matrix unit and the VALU")
        } else {
            (cycles.floor(), cycles.bound.label())
        }
    }

    fn slower(&self, base: &Nest<'_>, head: &Nest<'_>) -> Option<Harm> {
        // What an outer loop does around a hot one is a prologue and an epilogue.
        if !self.has_same_waves || base.has_hot_inside || base.inner_work != head.inner_work {
            return None;
        }
        let (before, after) = base.report.cycles.zip(head.report.cycles)?;
        // The base's path may skip work that always ran, so it is no measure of a loop that got shorter.
        let whole = base.report.mix.instructions;
        if before.instructions < whole && head.report.mix.instructions < whole {
            return None;
        }
        let (old_floor, old_unit) = self.busiest(before);
        let (new_floor, new_unit) = self.busiest(after);
        let floor = f64::from(old_floor);
        let (cycles, due) = match (Work::of(base.report), Work::of(head.report)) {
            (Work::Matrix(old), Work::Matrix(new)) => {
                // The matrix unit's own rate does not depend on the tile, so there less work is due fewer cycles.
                let due = floor * new as f64 / old as f64;
                let is_dearer = f64::from(after.units.matrix) > due * self.allowed;
                (new_floor, if is_dearer { due } else { floor * growth(old, new) })
            }
            (_, Work::Matrix(_)) => return None,
            _ if before.bytes > 0 && after.bytes > 0 => (
                new_floor,
                floor * growth(before.bytes.into(), after.bytes.into()) * self.tile_growth,
            ),
            // With nothing to measure its work by, a loop can only be seen to have dearer instructions.
            (Work::Instructions(_), Work::Instructions(_)) if is_all_valu(base.report, before) => {
                let more = growth(base.report.mix.valu.into(), head.report.mix.valu.into());
                (after.units.valu, floor * more)
            }
            _ => return None,
        };
        let cycles = f64::from(cycles);
        if due == 0.0 || cycles <= due * self.allowed || cycles < due + f64::from(self.few_cycles) {
            return None;
        }
        let what = format!(
            "a hot loop takes {:.0}% more cycles for the same work: {new_floor} of {new_unit}, \
             where it took {old_floor} of {old_unit}",
            100.0 * (cycles / due - 1.0),
        );
        let source = head.report.place.as_ref().and_then(|place| place.source.clone());
        Some(Harm { cause: Cause::LoopCycles, what, source })
    }

    fn pipelining_lost(&self, base: &Nest<'_>, head: &Nest<'_>) -> Option<Harm> {
        let (before, after) =
            base.report.load_waits.as_ref().zip(head.report.load_waits.as_ref())?;
        let idle = after.idle_at.as_ref()?;
        // Below a half, the scheduler alone moves the cover by tens of percent, so nearly all of it has to go.
        let most_left = before.cover_percent / if before.cover_percent >= 50 { 2 } else { 8 };
        let is_lost = base.inner_work == head.inner_work
            && before.cover_percent >= PIPELINED_PERCENT
            && before.cover >= 2 * self.few_cycles
            && after.cover <= before.cover / 2
            && after.cover_percent <= most_left;
        // Cover also falls when the work that gave it is simply gone. Here it has to have moved behind the wait.
        let (old, new) = base.report.cycles.zip(head.report.cycles)?;
        let exposed = |cycles: Cycles, waits: &Waits| {
            (f64::from(cycles.units.matrix) + f64::from(cycles.units.valu))
                * f64::from(100 - waits.cover_percent.min(100))
                / 100.0
        };
        let due = exposed(old, before) * growth(old.bytes.into(), new.bytes.into());
        let has_moved = exposed(new, after) >= due + f64::from(before.cover) / 4.0;
        (is_lost && has_moved).then(|| Harm {
            cause: Cause::PipeliningLost,
            what: format!(
                "a hot loop's loads were in flight for {}% of its work, and now for {}%; it waits with nothing to do",
                before.cover_percent, after.cover_percent
            ),
            source: idle.source.clone(),
        })
    }

    fn narrower(&self, base: &Nest<'_>, head: &Nest<'_>) -> Option<Harm> {
        // A smaller tile may be laid out otherwise, which is no harm while its accesses take no longer.
        let traffic = |nest: &Nest<'_>| {
            nest.report.cycles.map(|it| u64::from(it.units.lds) + u64::from(it.units.vmem))
        };
        if (1..base.report.matrix_operations).contains(&head.report.matrix_operations)
            && traffic(head) <= traffic(base)
        {
            return None;
        }
        let [before, after] = [base.report, head.report].map(|it| (&it.accesses, &it.mix));
        let what = format!("a hot loop's {}", narrower(before, after)?);
        Some(Harm { cause: Cause::NarrowerLoads, what, source: None })
    }
}

/// Whether the VALU bounds it, and its cycles are of all its instructions.
fn is_all_valu(report: &LoopReport, cycles: Cycles) -> bool {
    cycles.bound == BusyUnit::Valu && cycles.instructions == report.mix.instructions
}
