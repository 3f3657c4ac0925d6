//! What is worth telling a user about a function besides its figures, and the doubt that it casts on them.

use serde::{Deserialize, Serialize};

use super::SourceLine;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Finding {
    #[schema(value_type = String)]
    pub code: FindingCode,
    pub severity: Severity,
    pub message: String,
    /// A line of the MIR file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Where slow code comes from, if the file has debug information.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
}

/// `docs/reference/findings.md` says what each means and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingCode {
    M0Clobbered,
    LongCheapRange,
    SgprCliff,
    DynamicLdsUnknown,
    ExternalCall,
    IndirectCall,
    Recursion,
    DynamicStack,
    AgprAllocTooSmall,
    OutOfRegisters,
    NotAllocated,
    ScheduleNotModelled,
    GenericStage,
    UnknownInstruction,
    PassSkipped,
    UnknownProcessor,
    MetadataDisagrees,
    DifferentBuilds,
    FromLog,
    Undecoded,
    NoLaunchBounds,
    RegistersNotGranted,
    LaunchBoundTooLarge,
    TritonDump,
    Stub,
    Waterfall,
    AtomicLoop,
    LoopScratch,
    LoopSgprSpills,
    FlatAccess,
    AccumulatorCopies,
    NarrowLoads,
    NotPipelined,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// How far a function's figures can be trusted, where it is not fully.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The real figures are at least these.
    Floor,
    /// The real figures may lie on either side.
    Unsure,
    /// A figure is missing.
    Unknown,
}

impl FindingCode {
    fn meaning(&self) -> (Severity, Option<Doubt>) {
        use Doubt::{Floor, Unknown, Unsure};
        use Severity::{Error, Info, Warning};
        match self {
            Self::M0Clobbered | Self::RegistersNotGranted | Self::LaunchBoundTooLarge => {
                (Error, None)
            }
            Self::LongCheapRange | Self::UnknownInstruction | Self::PassSkipped | Self::FromLog => {
                (Info, None)
            }
            Self::Stub
            | Self::Waterfall
            | Self::AtomicLoop
            | Self::LoopScratch
            | Self::LoopSgprSpills
            | Self::FlatAccess
            | Self::AccumulatorCopies
            | Self::NarrowLoads
            | Self::NotPipelined => (Info, None),
            Self::SgprCliff
            | Self::AgprAllocTooSmall
            | Self::MetadataDisagrees
            | Self::DifferentBuilds
            | Self::Undecoded
            | Self::NoLaunchBounds
            | Self::TritonDump => (Warning, None),
            Self::ExternalCall | Self::IndirectCall | Self::Recursion | Self::DynamicStack => {
                (Warning, Some(Floor))
            }
            Self::OutOfRegisters => (Error, Some(Unsure)),
            Self::NotAllocated | Self::ScheduleNotModelled => (Warning, Some(Unsure)),
            Self::DynamicLdsUnknown | Self::GenericStage | Self::UnknownProcessor => {
                (Warning, Some(Unknown))
            }
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.meaning().1
    }

    /// What usually mends it. Only the findings of slow code have one.
    pub fn cure(&self) -> Option<&'static str> {
        Some(match self {
            Self::Stub => {
                "if it is launched on this target, look at the conditions that it is built under"
            }
            Self::Waterfall => {
                "if the descriptor, index or pointer is the same in all lanes, pass it through \
                 __builtin_amdgcn_readfirstlane"
            }
            Self::AtomicLoop => {
                "for floats, build with -munsafe-fp-atomics; else use a type and a scope that the \
                 hardware has an atomic for"
            }
            Self::LoopScratch => {
                "keep fewer values live across the loop, and index private arrays by constants only"
            }
            Self::LoopSgprSpills => {
                "keep fewer uniform values live across the loop, such as arguments and lane masks"
            }
            Self::FlatAccess => {
                "give the pointer its address space, or pass it as an argument of the kernel"
            }
            Self::AccumulatorCopies => {
                "build with -mllvm -amdgpu-mfma-vgpr-form, or keep other arithmetic off the accumulator"
            }
            Self::NarrowLoads => {
                "keep each lane's elements side by side, with pointers, strides and padding that \
                 are known multiples of 16 bytes"
            }
            Self::NotPipelined => {
                "load the next tile before the work on this one, as Triton's num_stages=2 does"
            }
            _ => return None,
        })
    }

    pub fn is_about_the_forecast(&self) -> bool {
        matches!(self, Self::OutOfRegisters | Self::NotAllocated | Self::ScheduleNotModelled)
    }
}

impl Finding {
    pub fn new(code: FindingCode, message: impl Into<String>) -> Self {
        Self { severity: code.meaning().0, code, message: message.into(), line: None, source: None }
    }

    pub fn at(self, line: Option<u32>) -> Self {
        Self { line, ..self }
    }

    /// For a function that has moved that many lines down its file.
    pub fn move_lines(&mut self, by: i32) {
        self.line = self.line.map(|line| line.saturating_add_signed(by));
        let lead = match self.code {
            FindingCode::LongCheapRange => "(line ",
            FindingCode::M0Clobbered => " at line ",
            _ => return,
        };
        let Some((before, rest)) = self.message.split_once(lead) else { return };
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        if let Ok(line) = rest[..rest.len() - after.len()].parse::<u32>() {
            self.message = format!("{before}{lead}{}{after}", line.saturating_add_signed(by));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_spelled_alike_in_json_and_in_text() {
        assert_eq!(FindingCode::M0Clobbered.to_string(), "m0-clobbered");
        assert_eq!(serde_json::to_value(FindingCode::M0Clobbered).unwrap(), "m0-clobbered");
    }
}
