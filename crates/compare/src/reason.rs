//! What keeps a comparison from passing, or deserves a look.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Reason {
    #[schema(value_type = String)]
    pub code: ReasonCode,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// The part of the message that says what to do.
    #[serde(skip)]
    pub advice: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ReasonCode {
    NoData,
    NoBaseline,
    Incomplete,
    FailedJob,
    CompileFailed,
    MissingModule,
    UnpairedKernels,
    NoKernels,
    UngatedFunctions,
    UnknownFigure,
    BasisDiffers,
    RulesDiffer,
    CompilerDiffers,
    Predicted,
    ForecastUnsure,
    LowerBound,
    NotModelled,
    LaunchUnknown,
    UnreadFile,
    OptionsDiffer,
    BaselinePending,
    BaselineMissing,
    SlotConflict,
    SameCommit,
    BecameStub,
    NoProfile,
    UnusedLaunch,
    UnusedBudget,
    UnusedWaiver,
}

impl ReasonCode {
    /// What to do about it, in one sentence.
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::NoData => "Submit that commit.",
            Self::NoBaseline => "Submit a commit of that branch, or fetch more history.",
            Self::Incomplete => {
                "Wait longer, or check that a worker runs and every shard finished."
            }
            Self::FailedJob => "Mend the file, and submit it again.",
            Self::CompileFailed => {
                "Mend the compiler, give IR that the older side reads, or exclude the file."
            }
            Self::MissingModule => "Build it, or waive `missing-module` if it is gone on purpose.",
            Self::UnpairedKernels => "Add a [[rename]] to the policy, or waive `unpaired-kernels`.",
            Self::NoKernels => "Post device code.",
            Self::UngatedFunctions => "Post linked binaries, or compare with --functions.",
            Self::UnknownFigure => "Post later MIR or a binary.",
            Self::BasisDiffers => "Post the same kinds of file on both sides.",
            Self::RulesDiffer | Self::OptionsDiffer => "Submit both with the same options.",
            Self::CompilerDiffers | Self::Predicted | Self::ForecastUnsure | Self::NotModelled => {
                "Post binaries or allocated MIR, whose figures are exact."
            }
            Self::LowerBound => {
                "Link or inline what it calls, or set unknown = \"warn\" in the policy."
            }
            Self::LaunchUnknown => {
                "Give the size in a [[launch]] of the policy, or in the manifest."
            }
            Self::UnreadFile => "Post it in a form that can be read, or exclude it.",
            Self::BaselinePending => "Compare again when it is complete, or wait longer.",
            Self::BaselineMissing => {
                "Build that commit. If CI skips commits that change no kernel, list the kernels' \
                 paths in the policy's [baseline] sources."
            }
            Self::SlotConflict => "Give each shard's build a variant or a module name of its own.",
            Self::BecameStub => "Check that nothing launches it on this target.",
            Self::SameCommit => "Name another base, if a change was meant to be checked.",
            Self::UnusedLaunch | Self::UnusedBudget => "Correct its patterns, or delete it.",
            Self::NoProfile => "Give a kernel trace of this build with --profile.",
            Self::UnusedWaiver => "Delete it.",
        }
    }
}

impl Reason {
    /// The message says what is the matter. What to do is added to it.
    pub fn new(code: ReasonCode, message: impl Into<String>) -> Self {
        Self::advising(code, message, code.advice())
    }

    pub fn advising(code: ReasonCode, message: impl Into<String>, advice: &str) -> Self {
        Self {
            code,
            message: format!("{}. {advice}", message.into()),
            module: None,
            advice: advice.to_owned(),
        }
    }

    /// The message, for a list whose heading has said what to do.
    pub fn without_advice(&self) -> String {
        self.message.replacen(&format!(" {}", self.advice), "", 1)
    }

    pub fn in_module(mut self, module: &str) -> Self {
        self.module = Some(module.to_owned());
        self
    }
}
