//! What is worth telling a user about a function, besides its figures.

mod cheap_range;
mod m0;
mod sgpr_cliff;
#[cfg(test)]
mod tests;
mod unknown;

use serde::{Deserialize, Serialize};

pub use self::sgpr_cliff::{SGPR_CLIFF, sgpr_cliff};
use super::{Cfg, PressureCurve};
use crate::mir::Function;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Finding {
    pub code: String,
    pub severity: Severity,
    pub message: String,
    /// A line of the MIR file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Finding {
    pub fn new(code: &str, severity: Severity, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), severity, message: message.into(), line: None }
    }

    pub fn at(self, line: Option<u32>) -> Self {
        Self { line, ..self }
    }
}

/// The findings in a function as it was posted.
pub fn in_function(func: &Function<'_>, cfg: &Cfg, pressure: &PressureCurve) -> Vec<Finding> {
    let mut findings = m0::clobbered_reads(func, cfg);
    findings.extend(cheap_range::through_peaks(func, pressure));
    findings.extend(unknown::instructions(func));
    findings
}
