//! A change to a kernel that would help it, as clients read it. Fields are only ever added.

use serde::Serialize;

use super::Basis;
use super::text::count;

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    MinPressure,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct AdviceOption {
    pub change: Change,
    /// The figures that it leads to. Null where a binary alone cannot tell.
    pub waves: Option<u32>,
    pub total_vgprs: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub basis: Basis,
    /// What to write, in the kernel's language.
    pub source: String,
    /// The function attribute of LLVM IR that does it, as a key and a value. Null if there is none.
    pub attribute: Option<[String; 2]>,
    /// What it may cost in speed, and what it takes for granted.
    pub costs: Vec<String>,
}

impl AdviceOption {
    /// `5 waves, 96 VGPRs and no spills`.
    pub fn outcome(&self) -> Option<String> {
        let spills = match self.vgpr_spills {
            Some(0) => " and no spills".to_owned(),
            Some(spills) => format!(" and {}", count(spills as usize, "spill")),
            None => String::new(),
        };
        Some(format!(
            "{}, {} VGPRs{spills}",
            count(self.waves? as usize, "wave"),
            self.total_vgprs?
        ))
    }
}
