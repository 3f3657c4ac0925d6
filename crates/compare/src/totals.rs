//! Each compared figure, summed over the kernels that both sides have. To become a stub is no gain.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use model::figures::{COMPARED, PER_ITERATION};

use super::rows::summarize;
use super::{Row, TargetSummary, Total, judge};

/// One total for each of [`COMPARED`], in that order.
pub fn totals<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<Total> {
    let empty = COMPARED.iter().map(|figure| Total { figure: figure.name, ..Total::default() });
    let mut totals: Vec<Total> = empty.collect();
    for row in rows {
        let (Some(base), Some(head)) = (&row.base, &row.head) else { continue };
        if head.stub || judge::mismatch(base, head).is_some() {
            continue;
        }
        for (figure, total) in COMPARED.iter().zip(&mut totals) {
            let Some((before, after)) = figure.both(base, head) else { continue };
            total.base += u64::from(before);
            total.head += u64::from(after);
            if before != after {
                total.affected_base += u64::from(before);
                total.affected_head += u64::from(after);
                if !PER_ITERATION.contains(figure) {
                    total.helped += u32::from(figure.is_worse(before, after));
                    total.hurt += u32::from(figure.is_worse(after, before));
                }
            }
        }
    }
    totals
}

/// Those with the most regressions first, then those with the most changes. What a former stub now takes is in the sums.
pub fn by_target(rows: &[Row]) -> Vec<TargetSummary> {
    let mut by_target: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in rows {
        by_target.entry(&row.target).or_default().push(row);
    }
    let mut targets = Vec::from_iter(by_target.into_iter().map(|(target, rows)| TargetSummary {
        target: target.to_owned(),
        summary: summarize(rows.iter().copied()),
        totals: totals(rows.into_iter()),
    }));
    targets.sort_by_key(|TargetSummary { summary, .. }| {
        Reverse((summary.regressed, summary.changed + summary.improved))
    });
    targets
}
