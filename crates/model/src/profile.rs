//! How a real run launched its kernels, and where its GPU time went.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::names::signature;
use super::spelling::{identifier, name_key, signature_key};
use super::{FunctionKind, FunctionReport, KernelId, Launch};
use super::{display_name, openmp_region, stem, without_hashes};

/// A kernel trace, summed up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The longest running first.
    pub launches: Vec<ProfiledLaunch>,
}

/// The dispatches of one kernel with one workgroup size and one amount of LDS.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfiledLaunch {
    /// As the profiler has it: mangled, demangled, or cut to its identifier.
    pub kernel: String,
    pub workgroup_size: Option<u32>,
    /// Static and dynamic together.
    pub lds_bytes: Option<u32>,
    /// The static part, rounded up. It says nothing of the launch, and is not used.
    pub lds_block_bytes: Option<u32>,
    /// The dynamic part alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_lds_bytes: Option<u32>,
    /// Rounded up to 512. Whether it has the dynamic part depends on the profiler's release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounded_lds_bytes: Option<u32>,
    pub nanoseconds: u64,
}

/// The distinct launches that are kept of one kernel. Each costs a comparison of its own.
const MAX_LAUNCHES: usize = 64;

/// What profilers put after the name of a kernel's descriptor.
const SUFFIXES: [&str; 4] = [" [clone .kd]", " (.kd)", " [.kd]", ".kd"];

/// A form in which a kernel's name and the profiler's may be equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    /// Without OpenMP's ids, which are those of a source file on one disk.
    Symbol(String),
    Signature(String),
    Name(String),
    /// What is left of the name under all of pairing's rules.
    Family(String),
    /// All that a profiler prints if it is told to cut names short.
    Identifier(String),
    /// The identifier of a name that fits no instance. It may be any's in a spelling that we do not know, or none's.
    AnyInstance(String),
}

/// What a profiler says of a launch's LDS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lds {
    Total(u32),
    Dynamic(u32),
    Rounded(u32),
}

/// The dispatches that go by one key.
#[derive(Debug, Default)]
struct Run {
    nanoseconds: f64,
    /// How many kernels it may be of.
    kernels: usize,
    is_guess: bool,
    /// Workgroup size and LDS, the longest running first.
    launches: Vec<(Option<u32>, Option<Lds>)>,
    has_more_launches: bool,
}

/// A profile, matched with the kernels of a build. It takes room for each kernel and each name, not for each pair.
#[derive(Debug, Default)]
pub struct Runs {
    runs: Vec<Run>,
    /// Places in `runs`, by kernel name.
    by_kernel: FxHashMap<String, Vec<usize>>,
    nanoseconds: f64,
    /// The time under names that fit no kernel.
    unmatched: f64,
}

/// A policy's renames. None leaves the name as it is.
type Rename<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A build's kernels, by each of their keys.
struct Index<'a> {
    kernels: FxHashMap<Key, Vec<&'a str>>,
    rename: Rename<'a>,
}

impl<'a> Index<'a> {
    fn new(functions: impl Iterator<Item = &'a FunctionReport>, rename: Rename<'a>) -> Self {
        let mut index = Self { kernels: FxHashMap::default(), rename };
        let mut seen = FxHashSet::default();
        for function in functions {
            if function.kind == FunctionKind::Function || !seen.insert(&function.name) {
                continue;
            }
            let shown = KernelId::parse(&function.display_name).symbol;
            let name = name_key(shown);
            let keys = [
                symbol_key(function.symbol()),
                index.family(function.symbol(), shown),
                Key::Identifier(identifier(&name).to_owned()),
                Key::AnyInstance(identifier(&name).to_owned()),
                Key::Name(name),
            ];
            for key in keys {
                index.kernels.entry(key).or_default().push(&function.name);
            }
        }
        // Demangling is slow, so parameters are read only where they are needed.
        let is_overloaded = |key: &Key, names: &[_]| matches!(key, Key::Name(_)) && names.len() > 1;
        let overloads = index.kernels.iter().filter(|(key, names)| is_overloaded(key, names));
        for name in Vec::from_iter(overloads.flat_map(|(_, names)| names.iter().copied())) {
            let key = signature_key(&signature(KernelId::parse(name).symbol));
            index.kernels.entry(Key::Signature(key)).or_default().push(name);
        }
        index
    }

    fn family(&self, symbol: &str, shown: &str) -> Key {
        let stem = stem(symbol);
        let name = if stem == symbol { shown } else { &stem };
        let renamed = (self.rename)(name);
        Key::Family(name_key(&without_hashes(renamed.as_deref().unwrap_or(name))))
    }

    /// The closest key that the profiler's name shares with a kernel.
    fn find(&self, name: &str, are_names_cut: bool) -> Option<Key> {
        let shown = display_name(name);
        let key = name_key(&shown);
        let bare = identifier(&key).to_owned();
        let is_bare = key.trim_start() == shown;
        let keys = [
            are_names_cut.then(|| Key::Identifier(bare.clone())),
            Some(symbol_key(name)),
            Some(Key::Signature(signature_key(name))),
            Some(Key::Name(key)),
            Some(self.family(name, &shown)),
            Some(if is_bare { Key::Identifier(bare) } else { Key::AnyInstance(bare) }),
        ];
        keys.into_iter().flatten().find(|key| self.kernels.contains_key(key))
    }

    /// The key of each of the profiler's names that fits a kernel.
    fn match_names<'p>(&self, profile: &'p Profile) -> FxHashMap<&'p str, Key> {
        let is_whole = |name: &str| name.starts_with("_Z") || name.contains(['(', '<', ':', '.']);
        let are_names_cut = !profile.launches.iter().any(|launch| is_whole(&launch.kernel));
        let mut keys = FxHashMap::default();
        for name in FxHashSet::from_iter(profile.launches.iter().map(ProfiledLaunch::name)) {
            let is_made_up = stem(name) != name;
            keys.extend(self.find(name, are_names_cut && !is_made_up).map(|key| (name, key)));
        }
        // Once one made-up number of a family has moved, another that still fits may be a different kernel's.
        let renumbered = FxHashSet::from_iter(keys.values().cloned());
        for (name, key) in keys.iter_mut().filter(|(name, _)| stem(name) != **name) {
            let family = self.family(name, name);
            if renumbered.contains(&family) {
                *key = family;
            }
        }
        keys
    }
}

fn symbol_key(symbol: &str) -> Key {
    let region = openmp_region(symbol).map(|region| format!("{region:?}"));
    Key::Symbol(region.unwrap_or_else(|| symbol.to_owned()))
}

impl ProfiledLaunch {
    fn name(&self) -> &str {
        SUFFIXES.iter().find_map(|suffix| self.kernel.strip_suffix(suffix)).unwrap_or(&self.kernel)
    }

    fn lds(&self) -> Option<Lds> {
        let dynamic = self.dynamic_lds_bytes.map(Lds::Dynamic);
        dynamic.or(self.lds_bytes.map(Lds::Total)).or(self.rounded_lds_bytes.map(Lds::Rounded))
    }
}

impl Profile {
    pub fn runs<'f>(&self, functions: impl Iterator<Item = &'f FunctionReport>) -> Runs {
        self.runs_with_renames(functions, &|_| None)
    }

    pub fn runs_with_renames<'f>(
        &self,
        functions: impl Iterator<Item = &'f FunctionReport>,
        rename: Rename<'f>,
    ) -> Runs {
        let index = Index::new(functions, rename);
        let keys = index.match_names(self);
        let mut matched = Runs::default();
        let mut places: FxHashMap<&Key, usize> = FxHashMap::default();
        for launch in &self.launches {
            matched.nanoseconds += launch.nanoseconds as f64;
            let Some(key) = keys.get(launch.name()) else {
                matched.unmatched += launch.nanoseconds as f64;
                continue;
            };
            let place =
                *places.entry(key).or_insert_with(|| matched.add_run(key, &index.kernels[key]));
            matched.runs[place].add(launch);
        }
        matched
    }
}

impl Run {
    /// Whether all of it is known to be one kernel's.
    fn is_sure(&self) -> bool {
        self.kernels == 1 && !self.is_guess
    }

    fn add(&mut self, launch: &ProfiledLaunch) {
        self.nanoseconds += launch.nanoseconds as f64;
        // Instances of a template often share a workgroup size, and seldom their LDS.
        let facts = (launch.workgroup_size, launch.lds().filter(|_| self.is_sure()));
        if self.launches.contains(&facts) {
            return;
        }
        if self.launches.len() < MAX_LAUNCHES {
            self.launches.push(facts);
        } else {
            self.has_more_launches = true;
        }
    }
}

impl Runs {
    fn add_run(&mut self, key: &Key, kernels: &[&str]) -> usize {
        let place = self.runs.len();
        for &name in kernels {
            self.by_kernel.entry(name.to_owned()).or_default().push(place);
        }
        let is_guess = matches!(key, Key::AnyInstance(_));
        self.runs.push(Run { kernels: kernels.len(), is_guess, ..Run::default() });
        place
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    fn places(&self, name: &str) -> &[usize] {
        self.by_kernel.get(name).map_or(&[], Vec::as_slice)
    }

    fn of(&self, name: &str) -> impl Iterator<Item = &Run> {
        self.places(name).iter().map(|&place| &self.runs[place])
    }

    /// To four places.
    fn percent(&self, nanoseconds: f64) -> f64 {
        (nanoseconds / self.nanoseconds.max(1.0) * 1e6).round() / 1e4
    }

    /// The share of the time that is known to be of one kernel or another.
    pub fn matched_percent(&self) -> f64 {
        self.percent(self.runs.iter().filter(|run| run.is_sure()).map(|run| run.nanoseconds).sum())
    }

    /// Of the GPU time. None for a kernel that did not run, or that the profile does not tell from others.
    pub fn share_percent(&self, function: &FunctionReport) -> Option<f64> {
        self.joint_share_percent([function].into_iter())
    }

    /// The share that is known to be among these kernels.
    pub fn joint_share_percent<'f>(
        &self,
        functions: impl Iterator<Item = &'f FunctionReport>,
    ) -> Option<f64> {
        let mut seen = FxHashSet::default();
        let mut members: FxHashMap<usize, usize> = FxHashMap::default();
        for function in functions.filter(|function| seen.insert(&function.name)) {
            for &place in self.places(&function.name) {
                *members.entry(place).or_default() += 1;
            }
        }
        let theirs = members.into_iter().filter_map(|(place, members)| {
            let run = &self.runs[place];
            (members == run.kernels && !run.is_guess).then_some(run.nanoseconds)
        });
        theirs.reduce(|sum, more| sum + more).map(|sum| self.percent(sum))
    }

    /// The most that the kernel's share can be. One that was not found may be under any name that fits no kernel.
    pub fn most_share_percent(&self, function: &FunctionReport) -> f64 {
        let was_found = self.of(&function.name).any(Run::is_sure);
        let runs = self.of(&function.name).filter(|run| !(was_found && run.is_guess));
        let unmatched = if was_found { 0.0 } else { self.unmatched };
        self.percent(runs.map(|run| run.nanoseconds).sum::<f64>() + unmatched)
    }

    /// The launches under `name` that `function` allows, the longest running first. `static_lds` is that of each build
    /// that may be the profiled one. A launch of which nothing is known stands for those that were too many to keep.
    pub fn launches(
        &self,
        name: &str,
        function: &FunctionReport,
        static_lds: &[u32],
    ) -> Vec<Launch> {
        let allowed = function.occupancy.as_ref().and_then(|it| it.workgroup_sizes);
        let [least, most] = allowed.unwrap_or([1, 1024]);
        let was_found = self.of(name).any(Run::is_sure);
        let mut launches = Vec::new();
        for run in self.of(name).filter(|run| run.is_sure() == was_found) {
            for &(workgroup_size, lds) in &run.launches {
                let dynamic_lds = lds.and_then(|lds| lds.dynamic_part(static_lds));
                let launch = Launch { workgroup_size, dynamic_lds };
                let is_allowed = workgroup_size.is_none_or(|size| (least..=most).contains(&size));
                if is_allowed && !launches.contains(&launch) {
                    launches.push(launch);
                }
            }
            if run.has_more_launches {
                launches.push(Launch::default());
            }
        }
        // Which of several sizes is this instance's, nothing says.
        if !was_found && launches.len() > 1 { Vec::new() } else { launches }
    }
}

impl Lds {
    fn dynamic_part(self, static_lds: &[u32]) -> Option<u32> {
        let rounds_to = |total: u32| static_lds.iter().any(|it| it.div_ceil(512) == total / 512);
        match self {
            Self::Dynamic(bytes) => Some(bytes),
            Self::Total(total) if static_lds.contains(&total) => Some(0),
            Self::Rounded(total) if rounds_to(total) => None,
            // The least static LDS is taken off, so that a growth in it stays to be seen.
            Self::Total(total) | Self::Rounded(total) => {
                Some(total.saturating_sub(static_lds.iter().copied().min().unwrap_or(0)))
            }
        }
    }
}

#[cfg(test)]
mod tests;
