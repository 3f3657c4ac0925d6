//! A change as each language spells it.

use model::{AdviceOption, Change};
use serde::Deserialize;

use crate::ModuleFiles;

/// llc's.
pub const SINK_FLAG: &str = "-sink-insts-to-avoid-spills";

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

/// With no figures.
pub fn option(change: Change, language: Language) -> AdviceOption {
    AdviceOption {
        attribute: attribute(change),
        costs: Vec::from_iter(condition(change)),
        ..AdviceOption::new(change, source(change, language))
    }
}

pub fn attribute(change: Change) -> Option<[String; 2]> {
    let (key, value) = match change {
        Change::WavesPerEu(waves @ 1..) => ("amdgpu-waves-per-eu", waves.to_string()),
        Change::WorkgroupSize(size) => ("amdgpu-flat-work-group-size", format!("1,{size}")),
        Change::Schedule(_) => ("amdgpu-sched-strategy", "iterative-minreg".to_owned()),
        _ => return None,
    };
    Some([key.to_owned(), value])
}

fn source(change: Change, language: Language) -> String {
    use Language::{Hip, Opencl, Triton};
    let sign = |is_on: bool| if is_on { '+' } else { '-' };
    match (change, language) {
        (Change::WavesPerEu(0), Hip | Opencl) => {
            "remove amdgpu_waves_per_eu, or the second argument of __launch_bounds__".to_owned()
        }
        (Change::WavesPerEu(0), Language::LlvmIr) => "remove \"amdgpu-waves-per-eu\"".to_owned(),
        (Change::NumWarps(warps), _) => format!("num_warps={warps}"),
        (Change::NumStages(stages), _) => format!("num_stages={stages}"),
        (Change::MatrixInstrNonkdim(size), _) => format!("matrix_instr_nonkdim={size}"),
        (Change::SinkIntoLoop(_), Hip | Opencl) => format!("-mllvm {SINK_FLAG}"),
        (Change::SinkIntoLoop(_), _) => SINK_FLAG.to_owned(),
        (Change::PrivateArray(_), _) => {
            "unroll the loops that index the private array, or index it by constants only"
                .to_owned()
        }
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
        (Change::WaveSize(64), Hip | Opencl) => "-mwavefrontsize64".to_owned(),
        (Change::WaveSize(_), Hip | Opencl) => "-mno-wavefrontsize64".to_owned(),
        (Change::WaveSize(size), _) => format!("\"target-features\"=\"+wavefrontsize{size}\""),
        _ => attribute(change)
            .map(|[key, value]| format!("\"{key}\"=\"{value}\""))
            .unwrap_or_default(),
    }
}

/// What a change takes for granted.
fn condition(change: Change) -> Option<String> {
    Some(match change {
        Change::WorkgroupSize(size) => {
            format!("it can then be launched with {size} work-items at most")
        }
        Change::LdsBytes(_) => "its registers must not grow".to_owned(),
        Change::WaveSize(_) => "the code must not depend on the wave's width".to_owned(),
        Change::Schedule(_) => "a schedule with fewer registers exists, which LLVM may not find, \
                                and which hides less latency"
            .to_owned(),
        Change::SinkIntoLoop(vgprs) => format!(
            "{vgprs} VGPRs at the peak hold values from before the loop, which each iteration would compute again"
        ),
        _ => return None,
    })
}
