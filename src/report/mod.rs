//! Bytes and options in, report out: the one entry point that the command line and the workers share.

mod model;
mod options;

pub use model::*;
pub use options::Options;

use crate::error::{Error, Result};
use crate::limits::Limits;

/// Rises whenever the same input would give another report. Stored results are keyed by it.
pub const REVISION: i32 = 1;

/// Analyses the files of one module. Functions run in parallel on the current rayon pool.
pub fn analyze(_files: &[&[u8]], _options: &Options, _limits: &Limits) -> Result<Report> {
    Err(Error::internal("the MIR reader is not built yet"))
}

/// The MIR after the passes.
pub fn optimize(_file: &[u8], _options: &Options, _limits: &Limits) -> Result<String> {
    Err(Error::internal("the MIR reader is not built yet"))
}

/// The processor that a module is for, found without analysing it. It names the module's slot.
pub fn module_target(_files: &[&[u8]], options: &Options) -> Option<String> {
    options.target.clone()
}

/// A pass as `GET /v1/passes` lists it.
#[derive(Clone, Debug, serde::Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct PassDescription {
    pub name: &'static str,
    pub summary: &'static str,
    /// The stages that it runs on.
    pub stages: Vec<Stage>,
    /// Whether a default pipeline has it.
    pub default: bool,
}

pub fn passes() -> Vec<PassDescription> {
    Vec::new()
}
