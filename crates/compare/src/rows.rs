//! What is worked out from finished rows: their order, their basis and their counts.

use std::cmp::Reverse;

use model::Basis;
use model::figures;

use super::{Cause, ComparisonBasis, Coverage, KernelStatus, Row, Side, Summary, occupancy};

/// Sorts rows worst first: by status, share of GPU time, gravest cause, then the harm: what is in loops before what runs once.
pub fn rank(row: &Row) -> impl Ord {
    let harm = row.base.as_ref().zip(row.head.as_ref()).filter(|(b, h)| !b.is(h)).map(|(b, h)| {
        let rise = |figure: figures::Figure| {
            figure.both(b, h).map_or(0, |(before, after)| i64::from(after) - i64::from(before))
        };
        let lost_permille = occupancy::reported(b, h).map_or(0, |(before, after)| {
            (i64::from(before) - i64::from(after)) * 1000 / i64::from(before.max(1))
        });
        let lost_matrix = row.noted.contains(&Cause::MatrixLost);
        let in_loops = rise(figures::LOOP_SCRATCH).max(0)
            << h.mix.as_ref().map_or(0, |mix| mix.scratch_depth.min(8));
        (
            h.stub != b.stub,
            !h.stub,
            lost_matrix,
            in_loops,
            row.noted.len(),
            rise(figures::SCRATCH),
            rise(figures::VGPR_SPILLS),
            lost_permille,
            rise(figures::VGPRS),
        )
    });
    let identity = (&row.module, &row.target, &row.variant, &row.name);
    let cause = row.causes.first();
    (
        row.status,
        row.waived.is_some(),
        Reverse(row.share_percent.map(f64::to_bits)),
        cause,
        row.doubts.is_empty(),
        Reverse(harm.unwrap_or_default()),
        identity,
    )
}

pub fn basis(rows: &[Row]) -> Option<ComparisonBasis> {
    let mut bases = rows.iter().flat_map(|row| row.base.iter().chain(&row.head)).map(|e| e.basis);
    let first = bases.next()?;
    Some(match first {
        _ if bases.any(|basis| basis != first) => ComparisonBasis::Mixed,
        Basis::Measured => ComparisonBasis::Measured,
        Basis::Predicted => ComparisonBasis::Predicted,
    })
}

pub fn summarize<'a>(rows: impl Iterator<Item = &'a Row>) -> Summary {
    let mut summary = Summary::default();
    for row in rows {
        *match row.status {
            KernelStatus::Regressed => &mut summary.regressed,
            KernelStatus::Uncompared => &mut summary.uncompared,
            KernelStatus::Changed => &mut summary.changed,
            KernelStatus::Improved => &mut summary.improved,
            KernelStatus::Added => &mut summary.added,
            KernelStatus::Removed => &mut summary.removed,
            KernelStatus::Unchanged => &mut summary.unchanged,
        } += 1;
        summary.waived += u32::from(row.waived.is_some());
    }
    summary
}

pub fn coverage(rows: &[Row], base: &Side, head: &Side) -> Coverage {
    let heads = || rows.iter().filter(|row| row.head.is_some());
    let is_judged = |row: &&Row| row.doubts.is_empty() && row.status != KernelStatus::Uncompared;
    let without_base = heads().filter(is_judged).filter(|row| row.base.is_none()).count() as u32;
    let judged = heads().filter(is_judged).count() as u32 - without_base;
    // Where the head has no result for a module, only the base tells which kernels it has.
    let unknown = |row: &&Row| row.head.is_none() && row.status == KernelStatus::Uncompared;
    let all = (heads().count() + rows.iter().filter(unknown).count()) as u32;
    Coverage {
        base_files: base.files.clone(),
        head_files: head.files.clone(),
        modules: head.slots.len() as u32,
        judged,
        not_judged: all - judged - without_base,
        without_base,
    }
}
