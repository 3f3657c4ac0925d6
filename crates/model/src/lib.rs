//! Plain data that crosses layers: the report, its figures and findings, options, errors and limits.

mod advice;
mod causes;
mod cliff;
mod deadline;
mod error;
pub mod figures;
mod files;
mod finding;
mod identity;
mod launch;
mod limits;
mod loop_pairs;
mod loops;
mod mix;
mod names;
mod occupancy;
mod options;
mod profile;
mod report;
mod rules;
mod spelling;
mod stored;
pub mod text;

pub use advice::{AdviceOption, Change, Schedule};
pub use causes::{
    Callee, ChangedInput, InputKind, ScratchKind, ScratchUse, Tuning, changed_inputs,
};
pub use cliff::Margin;
pub use deadline::Deadline;
pub use error::{Error, ErrorKind, Result};
pub use files::{Excluded, Files, Unread};
pub use finding::{Doubt, Finding, FindingCode, Severity};
pub use identity::{KernelId, Tag, openmp_region, stem, without_hashes, without_inductors_number};
pub use launch::{Launch, Launches};
pub use limits::{Allowance, Limits};
pub use loop_pairs::pair_loops;
pub use loops::{
    Accesses, BusyUnit, Cycles, LoopKind, LoopReport, Place, UnitCycles, Waits, Widths,
};
pub use mix::{FunctionMix, Mix, Shape, SlowCode};
pub use names::{display_name, distinct_labels, template_of};
pub use occupancy::{Levels, Occupancy};
pub use options::Options;
pub use profile::{Profile, ProfiledLaunch, Runs};
pub use report::*;
pub use rules::Rules;
pub use stored::{StoredBuild, StoredModule};
