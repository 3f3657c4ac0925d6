//! What keeps us from judging a kernel, and the reason that it gives.

use super::policy::{OnPredicted, OnUnknown};
use super::{Policy, ReasonCode};

/// A figure that a kernel's entry can lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Missing {
    Occupancy,
    DynamicLds,
    Scratch,
    Budgeted,
    Loops,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Basis,
    Rules,
    /// The option of this name.
    Options(&'static str),
    Compiler,
    Predicted,
    Unknown(Missing),
    Floor,
    Callees,
    NotModelled,
    TritonDump,
    Forecast,
    Launch,
    Namesakes,
}

impl Doubt {
    pub fn code(self) -> ReasonCode {
        match self {
            Self::Basis => ReasonCode::BasisDiffers,
            Self::Rules => ReasonCode::RulesDiffer,
            Self::Options(_) => ReasonCode::OptionsDiffer,
            Self::Compiler => ReasonCode::CompilerDiffers,
            Self::Predicted => ReasonCode::Predicted,
            Self::Unknown(_) => ReasonCode::UnknownFigure,
            Self::Floor => ReasonCode::LowerBound,
            Self::Callees => ReasonCode::UngatedFunctions,
            Self::NotModelled | Self::TritonDump => ReasonCode::NotModelled,
            Self::Forecast => ReasonCode::ForecastUnsure,
            Self::Launch => ReasonCode::LaunchUnknown,
            Self::Namesakes => ReasonCode::UnpairedKernels,
        }
    }

    pub fn only_warns(self, policy: &Policy) -> bool {
        match self {
            Self::Unknown(_) | Self::Floor | Self::Callees | Self::Launch => {
                policy.unknown == OnUnknown::Warn
            }
            Self::Compiler | Self::Forecast | Self::NotModelled | Self::TritonDump => {
                policy.predicted == OnPredicted::Warn
            }
            Self::Basis | Self::Rules | Self::Options(_) | Self::Predicted | Self::Namesakes => {
                false
            }
        }
    }

    /// What it leaves open of a kernel.
    pub fn subject(self) -> &'static str {
        match self {
            Self::Unknown(Missing::Occupancy) | Self::Launch => "occupancy",
            Self::Unknown(Missing::DynamicLds) => "what dynamic LDS does to its occupancy",
            Self::Unknown(Missing::Scratch) => "scratch",
            Self::Unknown(Missing::Budgeted) => "a budgeted figure",
            Self::Unknown(Missing::Loops) => "its loops",
            Self::Callees => "its callees' stack",
            Self::Compiler => "what the new compiler does to it",
            Self::Predicted => "its compiled figures",
            Self::Basis | Self::Rules | Self::Options(_) => "its figures against the base's",
            Self::Floor
            | Self::NotModelled
            | Self::TritonDump
            | Self::Forecast
            | Self::Namesakes => "any further loss",
        }
    }

    /// What is the matter, and what to do if that is not what its code advises.
    pub fn words(self) -> (String, Option<&'static str>) {
        let (what, advice) = match self {
            Self::Options(name) => {
                return (format!("the two sides were analysed with different `{name}`"), None);
            }
            Self::Basis => ("one side is measured and the other predicted", None),
            Self::Rules => ("the two sides were analysed under different rules", None),
            Self::Compiler => (
                "the compiler changed, and predicted figures cannot show what its scheduler and \
                 allocator now do",
                None,
            ),
            Self::Predicted => {
                ("the figures are predicted, and the policy asks for measured ones", None)
            }
            Self::Unknown(Missing::DynamicLds) => (
                "the dynamic LDS size is not known",
                Some("Give it with --dynamic-lds, a manifest or a [[launch]] in the policy."),
            ),
            Self::Unknown(Missing::Occupancy) => (
                "the occupancy is not known",
                Some(
                    "Post later MIR or a binary that was built with -mcpu. If its processor is new, upgrade wavegauge.",
                ),
            ),
            Self::Unknown(Missing::Scratch) => ("the scratch size is not known", None),
            Self::Unknown(Missing::Budgeted) => ("the budgeted figure is not known", None),
            Self::Unknown(Missing::Loops) => (
                "the code changed, and a side's loops are not known",
                Some(
                    "Post assembly or MIR, or run `wavegauge admin reanalyze` if the base is from an older release.",
                ),
            ),
            Self::Floor => ("the figures are only a floor, so the real ones may be worse", None),
            Self::Callees => (
                "a device function that it may call changed, and a binary does not show how much \
                 stack that takes",
                Some("Inline the call, post allocated MIR, or waive `spills` for the kernel."),
            ),
            Self::TritonDump => (
                "the code changed, and Triton's dump is of another compile than the one that ships",
                Some("Post the code object, the .hsaco that lies in Triton's cache."),
            ),
            Self::NotModelled => ("the code changed, and the forecast could not follow it", None),
            Self::Forecast => {
                ("within the ranges of the forecast it may or may not have regressed", None)
            }
            Self::Launch => ("the workgroup size is not known, and occupancy fell", None),
            Self::Namesakes => (
                "several kernels of one name changed, and we cannot tell which became which",
                Some("Give them names of their own, or compare their objects before linking."),
            ),
        };
        (what.to_owned(), advice)
    }
}
