//! `sgpr-cliff`: the two rule sets give different occupancy for the same figures.

use model::{Finding, FindingCode, Rules};
use target::{Budget, Target, Usage};

pub fn sgpr_cliff(budget: &Budget, usage: &Usage) -> Option<Finding> {
    let [current, released] = [Rules::Current, Rules::Llvm22].map(|rules| {
        let mut other = Budget { target: Target { rules, ..budget.target }, ..*budget };
        // Each compiler pads the SGPR count by its own table.
        if budget.padding.sgprs == budget.target.min_sgprs(budget.waves_per_eu.max) {
            other.padding.sgprs = other.target.min_sgprs(budget.waves_per_eu.max);
        }
        (other.occupancy(usage).waves, other.target)
    });
    if current.0 == released.0 {
        return None;
    }
    let (fewer, more) =
        if current.0 < released.0 { (current, released) } else { (released, current) };
    let cause = if fewer.1.waves_with_sgprs(usage.sgprs) < more.0 {
        let fitting = (0..usage.sgprs).rfind(|&sgprs| fewer.1.waves_with_sgprs(sgprs) >= more.0);
        format!(
            "they count {} SGPRs differently, and {} or fewer would fit {} waves under both",
            usage.sgprs,
            fitting.unwrap_or(0),
            more.0
        )
    } else if fewer.1.waves_with_sgprs(budget.padding.sgprs) == fewer.0 {
        format!("they count the {} SGPRs that it reserves differently", budget.padding.sgprs)
    } else {
        let bytes = usage.lds_bytes.saturating_add(usage.dynamic_lds_bytes);
        format!("only the current ones round its {bytes} bytes of LDS up to the hardware's granule")
    };
    let message = format!(
        "occupancy is {} under the current rules and {} under LLVM 22's: {cause}",
        current.0, released.0
    );
    Some(Finding::new(FindingCode::SgprCliff, message))
}
