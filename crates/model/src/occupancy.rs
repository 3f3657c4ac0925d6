//! A kernel's occupancy, as reports state it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Occupancy {
    /// Waves on the fullest SIMD, at the best workgroup size allowed. 0 if the kernel cannot launch.
    pub waves: u32,
    /// The same at the worst workgroup size allowed.
    pub min_waves: u32,
    /// The most that the processor holds on a SIMD.
    pub hardware_waves: u32,
    /// Null when the size is only known as a range.
    pub workgroup_size: Option<u32>,
    /// The least and the greatest size that the kernel allows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workgroup_sizes: Option<[u32; 2]>,
    /// The waves that a SIMD has registers for, whatever the workgroups need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub register_waves: Option<u32>,
    /// In WGP mode, a CU here is the pair that a workgroup can spread over.
    pub workgroups_per_cu: Option<u32>,
    /// Whole workgroups under every limit.
    pub waves_per_cu: Option<u32>,
    /// `vgpr`, `sgpr`, `lds`, `workgroup-size`, `waves-per-eu` or `hardware`.
    pub limited_by: Vec<String>,
    /// What to get down to for more waves, in whole workgroups of the known size or the launch bound. Null if no more can be had.
    pub next_level: Option<Levels>,
    /// What may be added before a workgroup is lost, or if their size is not known, a wave.
    pub headroom: Option<Levels>,
}

/// An amount of each resource that bears on occupancy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Levels {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waves: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_vgprs: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sgprs: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lds_bytes: Option<u32>,
}
