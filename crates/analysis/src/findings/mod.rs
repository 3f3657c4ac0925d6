//! What is worth telling a user about a function, besides its figures.

mod cheap_range;
mod m0;
mod sgpr_cliff;
#[cfg(test)]
mod tests;
mod unknown;

pub use self::sgpr_cliff::sgpr_cliff;
use ir::Function;
use model::Finding;

use super::{Cfg, PressureCurve};

/// The findings in a function as it was posted.
pub fn in_function(func: &Function<'_>, cfg: &Cfg, pressure: &PressureCurve) -> Vec<Finding> {
    let mut findings = m0::clobbered_reads(func, cfg);
    findings.extend(cheap_range::through_peaks(func, pressure));
    findings.extend(unknown::instructions(func));
    findings
}
