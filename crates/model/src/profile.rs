//! How a real run launched its kernels, and where its GPU time went.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::names::{identifier, signature_key};
use super::{FunctionKind, FunctionReport, Launch};

/// A kernel trace, summed up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The longest running first.
    pub launches: Vec<ProfiledLaunch>,
}

/// The dispatches of one kernel with one workgroup size and one amount of LDS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfiledLaunch {
    /// As the profiler has it: mangled, demangled, or cut to its identifier.
    pub kernel: String,
    pub workgroup_size: Option<u32>,
    /// Static and dynamic together.
    pub lds_bytes: Option<u32>,
    /// The same, or only the static part rounded up to 512 bytes: releases of the profiler differ.
    pub lds_block_bytes: Option<u32>,
    pub nanoseconds: u64,
}

/// What a profile says of one kernel.
#[derive(Debug, Default)]
pub struct Run<'a> {
    launches: Vec<&'a ProfiledLaunch>,
    /// Some launches may be of other instances of its template.
    is_shared: bool,
}

/// The runs of a build's kernels, by their symbols.
#[derive(Debug, Default)]
pub struct Runs<'a> {
    by_symbol: FxHashMap<String, Run<'a>>,
    nanoseconds: f64,
}

impl Profile {
    pub fn runs<'f>(&self, functions: impl Iterator<Item = &'f FunctionReport>) -> Runs<'_> {
        let mut symbols: [FxHashMap<String, FxHashSet<&str>>; 3] = Default::default();
        for function in functions.filter(|function| function.kind != FunctionKind::Function) {
            let key = signature_key(&function.display_name);
            let bare = identifier(&key).to_owned();
            for (by_name, name) in symbols.iter_mut().zip([function.symbol().to_owned(), key, bare])
            {
                by_name.entry(name).or_default().insert(function.symbol());
            }
        }
        let total: f64 = self.launches.iter().map(|launch| launch.nanoseconds as f64).sum();
        let mut runs: FxHashMap<String, Run<'_>> = FxHashMap::default();
        for launch in &self.launches {
            let name = launch.kernel.trim_end_matches(" [clone .kd]").trim_end_matches(".kd");
            let key = signature_key(name);
            let is_cut = key == name && identifier(&key) == key;
            // Demanglers spell some types differently, so a name that fits no instance may be any's.
            let exact = symbols[0].get(name).or_else(|| symbols[1].get(&key).filter(|_| !is_cut));
            let Some(found) = exact.or_else(|| symbols[2].get(identifier(&key))) else { continue };
            for &symbol in found {
                let run = runs.entry(symbol.to_owned()).or_default();
                run.is_shared |= found.len() > 1 || (exact.is_none() && !is_cut);
                run.launches.push(launch);
            }
        }
        Runs { by_symbol: runs, nanoseconds: total.max(1.0) }
    }
}

impl<'a> Runs<'a> {
    pub fn of(&self, function: &FunctionReport) -> Option<&Run<'a>> {
        self.by_symbol.get(function.symbol())
    }

    pub fn is_empty(&self) -> bool {
        self.by_symbol.is_empty()
    }

    /// Of the GPU time, and none for a kernel that did not run. Kernels that the profile does not tell apart each
    /// have the share of them all.
    pub fn share_percent(&self, function: &FunctionReport) -> Option<f64> {
        self.joint_share_percent([function].into_iter())
    }

    /// That of several kernels together, to four places.
    pub fn joint_share_percent<'f>(
        &self,
        functions: impl Iterator<Item = &'f FunctionReport>,
    ) -> Option<f64> {
        let mut seen = FxHashSet::default();
        let launches =
            functions.filter_map(|function| self.of(function)).flat_map(|run| &run.launches);
        let sum: f64 = launches
            .filter(|&&launch| seen.insert(std::ptr::from_ref(launch)))
            .map(|launch| launch.nanoseconds as f64)
            .sum();
        (!seen.is_empty()).then(|| (sum / self.nanoseconds * 1e6).round() / 1e4)
    }
}

impl Run<'_> {
    /// The kernel's launches, the longest running first. `static_lds` is that of the build that was profiled.
    pub fn launches(&self, function: &FunctionReport, static_lds: u32) -> Vec<Launch> {
        let [least, most] =
            function.occupancy.as_ref().and_then(|it| it.workgroup_sizes).unwrap_or([1, 1024]);
        let is_allowed = |size: u32| (least..=most).contains(&size);
        let needs_lds = function.resources.dynamic_lds_bytes.is_none() && !self.is_shared;
        let mut seen = FxHashSet::default();
        let launches =
            self.launches.iter().filter(|each| each.workgroup_size.is_none_or(is_allowed)).map(
                |each| {
                    let beyond_static = each
                        .lds_block_bytes
                        .filter(|&bytes| bytes > static_lds.saturating_add(511) / 512 * 512);
                    let total = each.lds_bytes.or(beyond_static).filter(|_| needs_lds);
                    Launch {
                        workgroup_size: each.workgroup_size,
                        dynamic_lds: total.map(|total| total.saturating_sub(static_lds)),
                    }
                },
            );
        let launches = Vec::from_iter(
            launches.filter(|launch| seen.insert((launch.workgroup_size, launch.dynamic_lds))),
        );
        // Which of several sizes is this instance's, nothing says.
        if self.is_shared && launches.len() > 1 { Vec::new() } else { launches }
    }
}
