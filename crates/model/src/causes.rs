//! Why a kernel has its figures: what its compiler was asked for, what it calls, and what its scratch holds.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::text::{printable, shorten};
use super::{FunctionReport, SourceLine};

/// What the compiler was asked for. Each is absent if the files do not show it: a binary alone shows none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Tuning {
    /// The fewest waves per SIMD, or 0 if the compiler was left to choose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waves_per_eu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_warps: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_stages: Option<u32>,
    /// Triton's shape of matrix instruction, or 0 if it was left to choose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrix_instr_nonkdim: Option<u32>,
}

impl Tuning {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    LaunchBound,
    WavesPerEu,
    NumWarps,
    NumStages,
    MatrixInstrNonkdim,
    WaveSize,
    /// 1 for CU mode, 0 for WGP mode.
    CuMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct ChangedInput {
    pub input: InputKind,
    pub base: u32,
    pub head: u32,
}

impl InputKind {
    const ALL: [Self; 7] = [
        Self::LaunchBound,
        Self::WavesPerEu,
        Self::NumWarps,
        Self::NumStages,
        Self::MatrixInstrNonkdim,
        Self::WaveSize,
        Self::CuMode,
    ];

    fn of(self, kernel: &FunctionReport) -> Option<u32> {
        let tuning = kernel.tuning;
        match self {
            // Triton's bound only follows its warps.
            Self::LaunchBound if tuning.num_warps.is_some() => None,
            Self::LaunchBound => Some(kernel.occupancy.as_ref()?.workgroup_sizes?[1]),
            Self::WavesPerEu => tuning.waves_per_eu,
            Self::NumWarps => tuning.num_warps,
            Self::NumStages => tuning.num_stages,
            Self::MatrixInstrNonkdim => tuning.matrix_instr_nonkdim,
            Self::WaveSize => Some(kernel.target.wave_size),
            Self::CuMode => Some(kernel.target.cu_mode.into()),
        }
    }
}

/// Those that both versions show, and that differ.
pub fn changed_inputs(base: &FunctionReport, head: &FunctionReport) -> Vec<ChangedInput> {
    let both = |input: InputKind| {
        Some(ChangedInput { input, base: input.of(base)?, head: input.of(head)? })
    };
    InputKind::ALL.into_iter().filter_map(both).filter(|it| it.base != it.head).collect()
}

/// `launch bound 256 → 1024`.
impl fmt::Display for ChangedInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.input {
            InputKind::LaunchBound => "launch bound",
            InputKind::WavesPerEu => "waves_per_eu",
            InputKind::NumWarps => "num_warps",
            InputKind::NumStages => "num_stages",
            InputKind::MatrixInstrNonkdim => "matrix_instr_nonkdim",
            InputKind::WaveSize => "wave size",
            InputKind::CuMode => "mode",
        };
        let spell = |value: u32| match (self.input, value) {
            (InputKind::CuMode, 0) => "WGP".to_owned(),
            (InputKind::CuMode, _) => "CU".to_owned(),
            (_, 0) => "unset".to_owned(),
            _ => value.to_string(),
        };
        write!(f, "{name} {} → {}", spell(self.base), spell(self.head))
    }
}

/// A function that a kernel reaches, and that takes more VGPRs than the kernel's own code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Callee {
    pub name: String,
    pub display_name: String,
    pub total_vgprs: u32,
    /// What the kernel's own code takes.
    pub caller_vgprs: u32,
}

/// `its callee journal takes 267 VGPRs`, safe to print.
impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = printable(&self.display_name);
        write!(f, "its callee {} takes {} VGPRs", shorten(&name, 60), self.total_vgprs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ScratchKind {
    Spills,
    PrivateArray,
    CalleeStack,
    DynamicStack,
}

/// A part of a function's scratch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ScratchUse {
    pub kind: ScratchKind,
    /// For a work-item. Absent if the files do not tell this part from the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u32>,
    /// The array's or the callee's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where the array is declared, or else used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
}

impl ScratchUse {
    pub fn new(kind: ScratchKind, bytes: Option<u32>) -> Self {
        Self { kind, bytes, name: None, source: None }
    }
}

/// `the private array window at fir.hip:12 (288 bytes)`, safe to print.
impl fmt::Display for ScratchUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_deref().map(printable);
        match (self.kind, name.as_deref().map(|name| shorten(name, 60))) {
            (ScratchKind::Spills, _) => write!(f, "spills"),
            (ScratchKind::PrivateArray, None) => write!(f, "a private array"),
            (ScratchKind::PrivateArray, Some(name)) => write!(f, "the private array {name}"),
            (ScratchKind::CalleeStack, None) => write!(f, "a callee's stack"),
            (ScratchKind::CalleeStack, Some(name)) => write!(f, "the stack of its callee {name}"),
            (ScratchKind::DynamicStack, _) => write!(f, "a stack that is sized at run time"),
        }?;
        if let Some(source) = &self.source {
            write!(f, " at {source}")?;
        }
        if let Some(bytes) = self.bytes {
            write!(f, " ({bytes} bytes)")?;
        }
        Ok(())
    }
}
