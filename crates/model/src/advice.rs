//! A change to a kernel that would help it, as clients read it. Fields are only ever added.

use serde::Serialize;

use super::text::count;
use super::{Basis, FunctionReport, Resources};

/// One key, with the value to give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[schema(as = KernelChange)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The fewest waves per SIMD to ask the compiler for.
    WavesPerEu(u32),
    /// A launch bound, or the size to launch with.
    WorkgroupSize(u32),
    /// Static and dynamic together.
    LdsBytes(u32),
    WaveSize(u32),
    CuMode(bool),
    Schedule(Schedule),
    /// Compute in a loop what the compiler hoisted out of it. About this many VGPRs hold such values at the peak.
    SinkIntoLoop(u32),
    /// Keep the private arrays in registers. Their bytes, if they are known.
    PrivateArray(Option<u32>),
    NumWarps(u32),
    NumStages(u32),
    MatrixInstrNonkdim(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    MinPressure,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct AdviceOption {
    pub change: Change,
    /// The figures that it leads to. Null for a change that was neither modelled nor compiled.
    pub waves: Option<u32>,
    pub total_vgprs: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub scratch_bytes: Option<u32>,
    /// Measured only if the change was compiled.
    pub basis: Basis,
    /// The figures are within the forecast's range, but so are some that do not help.
    pub likely: bool,
    /// What to write, in the kernel's language.
    pub source: String,
    /// The function attribute of LLVM IR that does it, as a key and a value. Null if there is none.
    pub attribute: Option<[String; 2]>,
    /// What it may cost in speed, and what it takes for granted.
    pub costs: Vec<String>,
}

impl AdviceOption {
    /// One for which no figure is claimed.
    pub fn new(change: Change, source: String) -> Self {
        Self {
            change,
            waves: None,
            total_vgprs: None,
            vgpr_spills: None,
            scratch_bytes: None,
            basis: Basis::Predicted,
            likely: false,
            source,
            attribute: None,
            costs: Vec::new(),
        }
    }

    pub fn with_figures_of(self, kernel: &FunctionReport) -> Self {
        Self {
            waves: kernel.occupancy.as_ref().map(|occupancy| occupancy.waves),
            total_vgprs: kernel.resources.total_vgprs,
            vgpr_spills: kernel.resources.vgpr_spills,
            scratch_bytes: kernel.resources.scratch_bytes,
            ..self
        }
    }

    /// `5 waves, 96 VGPRs and no spills`.
    pub fn outcome(&self) -> Option<String> {
        let resources = Resources {
            total_vgprs: self.total_vgprs,
            vgpr_spills: self.vgpr_spills,
            scratch_bytes: self.scratch_bytes,
            ..Resources::default()
        };
        outcome(self.waves?, resources)
    }

    /// The same words for a kernel as it is.
    pub fn outcome_of(kernel: &FunctionReport) -> Option<String> {
        outcome(kernel.occupancy.as_ref()?.waves, kernel.resources)
    }
}

fn outcome(waves: u32, resources: Resources) -> Option<String> {
    let spills = match (resources.vgpr_spills, resources.scratch_bytes) {
        (Some(0), Some(bytes @ 1..)) => format!(" and {bytes} bytes in scratch"),
        (Some(0), _) => " and no spills".to_owned(),
        (Some(spills), _) => format!(" and {}", count(spills as usize, "spill")),
        (None, _) => String::new(),
    };
    Some(format!("{}, {} VGPRs{spills}", count(waves as usize, "wave"), resources.total_vgprs?))
}
