//! Reads the `.json` in which Triton keeps what it needs to launch a kernel.

use model::text::decode;
use model::{Error, Result, Tuning};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub kernel: String,
    /// The processor or target id.
    pub target: String,
    pub wave_size: u32,
    pub workgroup_size: u32,
    pub dynamic_lds_bytes: u32,
    pub compiler: Option<String>,
    pub tuning: Tuning,
}

#[derive(Deserialize)]
struct File {
    name: String,
    /// An object, or in some releases a list or nothing.
    #[serde(default)]
    target: Value,
    #[serde(default)]
    arch: Value,
    warp_size: Option<u32>,
    backend_name: Option<String>,
    num_warps: u32,
    #[serde(default)]
    num_stages: Value,
    #[serde(default)]
    waves_per_eu: Value,
    #[serde(default)]
    matrix_instr_nonkdim: Value,
    shared: u32,
    triton_version: Option<String>,
}

impl Launch {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let file: File = serde_json::from_str(&decode(bytes)).map_err(|error| {
            Error::bad_input(format!(
                "the Triton launch file is damaged: {:.300}",
                error.to_string()
            ))
        })?;
        let stated = |key: &str, place: usize| file.target.get(key).or(file.target.get(place));
        let backend = stated("backend", 0).and_then(Value::as_str).or(file.backend_name.as_deref());
        // NVIDIA's processors are numbers, or start with `sm`.
        let arch = stated("arch", 1).unwrap_or(&file.arch).as_str();
        let Some(target) = arch.filter(|arch| arch.starts_with("gfx")) else {
            let backend = backend.unwrap_or("unnamed");
            return Err(Error::unsupported(format!(
                "the Triton launch file is for the '{backend:.40}' back end, not for an AMD GPU"
            )));
        };
        let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
        let wave_size = stated("warp_size", 2).and_then(number).or(file.warp_size);
        let wave_size =
            wave_size.ok_or_else(|| Error::bad_input("the Triton launch file has no warp_size"))?;
        let workgroup_size = file.num_warps.checked_mul(wave_size).filter(|&size| size > 0);
        Ok(Self {
            kernel: file.name.clone(),
            target: target.to_owned(),
            wave_size,
            workgroup_size: workgroup_size.ok_or_else(|| {
                Error::bad_input(format!("the Triton launch file has {} warps", file.num_warps))
            })?,
            dynamic_lds_bytes: file.shared,
            tuning: Tuning {
                waves_per_eu: number(&file.waves_per_eu),
                num_warps: Some(file.num_warps),
                num_stages: number(&file.num_stages),
                matrix_instr_nonkdim: number(&file.matrix_instr_nonkdim),
            },
            compiler: file.triton_version.map(|version| super::label(&format!("Triton {version}"))),
        })
    }
}
