//! Changes to a kernel's loops that slow it down and leave its occupancy and spills alone.

use model::{FunctionReport, Mix};

use super::Cause;

/// The mixes in all and in loops of both sides, if they can be held against each other.
fn mixes(base: &FunctionReport, head: &FunctionReport) -> Option<[(Mix, Mix); 2]> {
    let (base, head) =
        base.mix.as_ref().zip(head.mix.as_ref()).filter(|(base, head)| base.basis == head.basis)?;
    Some([(base.all, base.in_loops?), (head.all, head.in_loops?)])
}

/// None if a side's loops are not known.
pub fn changes(base: &FunctionReport, head: &FunctionReport) -> Option<Vec<Cause>> {
    let [(all_before, before), (all_after, after)] = mixes(base, head)?;
    let bytes = |moved: u32, loads: u32| u64::from(moved) * u64::from(loads);
    let is_narrower = bytes(after.load_bytes, before.loads) < bytes(before.load_bytes, after.loads);
    let changes = [
        (Cause::LoopScratch, after.scratch > before.scratch),
        // A loop that is unrolled whole keeps them.
        (
            Cause::MatrixLost,
            before.matrix > 0 && after.matrix == 0 && all_after.matrix < all_before.matrix,
        ),
        (Cause::NarrowerLoads, after.loads > before.loads && is_narrower),
    ];
    Some(changes.into_iter().filter_map(|(cause, holds)| holds.then_some(cause)).collect())
}

/// The change in words, with its figures.
pub fn describe(cause: Cause, base: &FunctionReport, head: &FunctionReport) -> Option<String> {
    let [(_, before), (_, after)] = mixes(base, head)?;
    let width = |mix: Mix| {
        format!(
            "{} of {:.1} bytes",
            mix.loads,
            f64::from(mix.load_bytes) / f64::from(mix.loads.max(1))
        )
    };
    Some(match cause {
        Cause::LoopScratch => format!(
            "scratch instructions in loops went from {} to {}",
            before.scratch, after.scratch
        ),
        Cause::MatrixLost => {
            format!("its loops had {} matrix instructions, and have none", before.matrix)
        }
        Cause::NarrowerLoads => {
            format!("the loads in loops went from {} to {}", width(before), width(after))
        }
        _ => return None,
    })
}

/// Where a kernel's scratch is used, which says how much its spills cost.
pub fn scratch_place(function: &FunctionReport) -> Option<String> {
    let mix = function.mix.as_ref().filter(|mix| mix.all.scratch > 0)?;
    Some(match mix.in_loops?.scratch {
        0 => "no loop uses the scratch".to_owned(),
        inside => format!(
            "{inside} of {} scratch instructions are in loops, down to depth {}",
            mix.all.scratch, mix.scratch_depth
        ),
    })
}
