//! What is worth telling a user about a function, besides its figures.

mod unknown;

use serde::{Deserialize, Serialize};

use super::{Abi, Cfg, PressureCurve};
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
pub fn in_function(
    func: &Function<'_>,
    _abi: &Abi,
    _cfg: &Cfg,
    _pressure: &PressureCurve,
) -> Vec<Finding> {
    unknown::instructions(func).into_iter().collect()
}
