//! Each compared figure, summed over the kernels that are no stub on either side.

use model::figures::{COMPARED, PER_ITERATION};

use super::{Row, Total, judge};

/// One total for each of [`COMPARED`], in that order.
pub fn totals(rows: &[Row]) -> Vec<Total> {
    let empty = COMPARED.iter().map(|figure| Total { figure: figure.name, ..Total::default() });
    let mut totals: Vec<Total> = empty.collect();
    for row in rows {
        let (Some(base), Some(head)) = (&row.base, &row.head) else { continue };
        if base.stub || head.stub || judge::mismatch(base, head).is_some() {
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
