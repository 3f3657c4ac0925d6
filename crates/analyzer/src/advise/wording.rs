//! A change as each language spells it.

use model::{AdviceOption, Change, FunctionReport};
use serde::Deserialize;
use target::LaunchBound;

use crate::ModuleFiles;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    strum::VariantArray,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Language {
    Hip,
    Opencl,
    Triton,
    LlvmIr,
}

impl Language {
    /// A binary with no launch file is taken for HIP's.
    pub fn of(module: &ModuleFiles<'_>) -> Self {
        let Some((mir, _)) = module.mir().filter(|_| !module.has_launch_file()) else {
            return if module.has_launch_file() { Self::Triton } else { Self::Hip };
        };
        let ir = mir.split("\n...").next().unwrap_or(mir);
        if ir.contains("@global_smem") || ir.contains("producer: \"triton\"") {
            Self::Triton
        } else if ir.contains("!kernel_arg_addr_space") {
            Self::Opencl
        } else if ir.contains("clang version") {
            Self::Hip
        } else {
            Self::LlvmIr
        }
    }
}

pub fn attribute(change: Change) -> Option<[String; 2]> {
    let (key, value) = match change {
        Change::WavesPerEu(waves) => ("amdgpu-waves-per-eu", waves.to_string()),
        Change::WorkgroupSize(size) => ("amdgpu-flat-work-group-size", format!("1,{size}")),
        Change::Schedule(_) => ("amdgpu-sched-strategy", "iterative-minreg".to_owned()),
        Change::LdsBytes(_) | Change::WaveSize(_) | Change::CuMode(_) => return None,
    };
    Some([key.to_owned(), value])
}

pub fn source(change: Change, language: Language) -> String {
    use Language::{Hip, Opencl, Triton};
    let sign = |is_on: bool| if is_on { '+' } else { '-' };
    match (change, language) {
        (Change::WavesPerEu(waves), Hip | Opencl) => {
            format!("__attribute__((amdgpu_waves_per_eu({waves})))")
        }
        (Change::WavesPerEu(waves), Triton) => format!("waves_per_eu={waves}"),
        (Change::WorkgroupSize(size), Hip) => format!("__launch_bounds__({size})"),
        (Change::WorkgroupSize(size), Opencl) => {
            format!("__attribute__((amdgpu_flat_work_group_size(1, {size})))")
        }
        (Change::Schedule(_), Hip | Opencl) => {
            "-mllvm -amdgpu-sched-strategy=iterative-minreg".to_owned()
        }
        (Change::Schedule(_), Triton) => {
            "llvm_fn_attrs=\"amdgpu-sched-strategy=iterative-minreg\"".to_owned()
        }
        (Change::LdsBytes(bytes), Triton) => {
            format!("smaller blocks or fewer num_stages, for at most {bytes} bytes of LDS")
        }
        (Change::LdsBytes(bytes), _) => format!("use at most {bytes} bytes of LDS"),
        (Change::CuMode(is_on), Hip | Opencl) => {
            if is_on { "-mcumode" } else { "-mno-cumode" }.to_owned()
        }
        (Change::CuMode(is_on), _) => format!("\"target-features\"=\"{}cumode\"", sign(is_on)),
        (Change::WaveSize(_), Hip | Opencl) => "-mno-wavefrontsize64".to_owned(),
        (Change::WaveSize(size), _) => format!("\"target-features\"=\"+wavefrontsize{size}\""),
        _ => attribute(change)
            .map(|[key, value]| format!("\"{key}\"=\"{value}\""))
            .unwrap_or_default(),
    }
}

/// What a change takes for granted.
pub fn condition(change: Change) -> Option<String> {
    Some(match change {
        Change::WavesPerEu(_) | Change::CuMode(_) => return None,
        Change::WorkgroupSize(size) => {
            format!("it can then be launched with {size} work-items at most")
        }
        Change::LdsBytes(_) => "its registers must not grow".to_owned(),
        Change::WaveSize(_) => "the code must not depend on the wave's width".to_owned(),
        Change::Schedule(_) => {
            "the figures are for our own schedule, which hides less latency; this is LLVM's nearest"
                .to_owned()
        }
    })
}

/// What the descriptor shows, for a kernel that cannot be compiled again.
pub fn untried_bound(
    bound: LaunchBound,
    kernel: &FunctionReport,
    language: Language,
) -> AdviceOption {
    let change = Change::WorkgroupSize(bound.size);
    AdviceOption {
        change,
        waves: None,
        total_vgprs: None,
        vgpr_spills: None,
        basis: kernel.basis,
        source: source(change, language),
        attribute: attribute(change),
        costs: [bound.to_string()].into_iter().chain(condition(change)).collect(),
    }
}
