//! `wavegauge-manifest.json`, in which a build names its own modules and says how they launch.

use std::path::{Path, PathBuf};

use model::text::decode;
use model::{Launch, Launches, Options};
use serde::Deserialize;

use super::files::{self, File, Found};
use super::{Result, fault, read};

pub const FILE_NAME: &str = "wavegauge-manifest.json";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    modules: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    /// Files or folders, relative to the manifest.
    files: Vec<PathBuf>,
    variant: Option<String>,
    target: Option<String>,
    features: Option<String>,
    dynamic_lds: Option<u32>,
    workgroup_size: Option<u32>,
    #[serde(default)]
    launches: Vec<KernelLaunch>,
}

/// How the kernels that match a pattern are launched.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KernelLaunch {
    kernel: String,
    dynamic_lds: Option<u32>,
    workgroup_size: Option<u32>,
}

/// The files that the manifest lists, each under its module's name.
pub fn load(path: &Path) -> Result<Found> {
    let bytes = read(path)?;
    let manifest: Manifest =
        serde_json::from_str(&decode(&bytes)).map_err(|error| fault(path, error))?;
    let folder = path.parent().unwrap_or(path);
    let mut all = Found::default();
    for entry in manifest.modules {
        let (before, mut launches) = (all.files.len(), None);
        for KernelLaunch { kernel, dynamic_lds, workgroup_size } in &entry.launches {
            let launch = Launch { workgroup_size: *workgroup_size, dynamic_lds: *dynamic_lds };
            launches
                .get_or_insert_with(Launches::default)
                .push(kernel, launch)
                .map_err(|error| fault(path, error))?;
        }
        let options = Options {
            target: entry.target,
            features: entry.features,
            dynamic_lds: entry.dynamic_lds,
            workgroup_size: entry.workgroup_size,
            launches,
            ..Options::default()
        };
        for listed in &entry.files {
            let mut found = files::walk(&folder.join(listed), &[])?;
            for file in &mut found.files {
                (file.name, file.variant, file.in_manifest) =
                    (entry.name.clone(), entry.variant.clone(), true);
                file.options = Options {
                    target: options.target.clone().or(file.options.target.take()),
                    ..options.clone()
                };
            }
            all.add(found);
        }
        if entry.name.is_empty() || !all.files[before..].iter().any(File::has_code) {
            return Err(fault(
                path,
                format!("module '{}' needs a name and a file of code", entry.name),
            ));
        }
    }
    Ok(all)
}
