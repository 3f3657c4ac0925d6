//! Each compared figure, summed over the kernels.

use model::figures::COMPARED;

use super::{Row, Total, judge};

/// One total for each of [`COMPARED`], in that order.
pub fn totals(rows: &[Row]) -> Vec<Total> {
    let empty = COMPARED.iter().map(|figure| Total { figure: figure.name, ..Total::default() });
    let mut totals: Vec<Total> = empty.collect();
    for row in rows {
        let (Some(base), Some(head)) = (&row.base, &row.head) else { continue };
        if judge::mismatch(base, head).is_some() {
            continue;
        }
        for (figure, total) in COMPARED.iter().zip(&mut totals) {
            let Some((before, after)) = figure.both(base, head) else { continue };
            total.base += u64::from(before);
            total.head += u64::from(after);
            if before != after {
                total.affected_base += u64::from(before);
                total.affected_head += u64::from(after);
                match (after > before) == figure.more_is_better {
                    true => total.helped += 1,
                    false => total.hurt += 1,
                }
            }
        }
    }
    totals
}
