//! `wavegauge-manifest.json`, in which a build names its own modules and says how they launch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use model::text::decode;
use model::{Error, Launch, Launches, Options, Result};
use serde::Deserialize;

use super::extent::Extent;
use super::file::File;
use super::names::Exclusions;
use super::place::{Bounds, Place};
use super::search::Found;
use super::{Fate, fault, walk};

pub const FILE_NAME: &str = "wavegauge-manifest.json";

const MOST_BYTES: usize = 32 << 20;
/// Entries can list one folder many times over.
const MOST_LISTED: usize = 250_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListedModule {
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

/// Gives the files that the manifests list their modules' names. Those on disk are read even if a pattern excludes them.
pub fn apply(mut found: Found, bounds: &Bounds) -> Result<Found> {
    let mut manifests = std::mem::take(&mut found.manifests);
    let mut seen = BTreeSet::new();
    manifests.retain(|(place, _)| seen.insert(place.real_path.clone()));
    if manifests.is_empty() {
        return Ok(found);
    }
    found.files.sort_by(|a, b| a.place.real_path.cmp(&b.place.real_path));
    found.settled.sort();
    let mut lister = Lister { found: &found, bounds, searched: BTreeMap::new(), count: 0 };
    let mut listed = Found::default();
    for (place, contents) in manifests {
        let modules = parse(&contents).map_err(|error| error.in_file(&place.path))?.modules;
        for entry in modules {
            listed.add(lister.module(&place, entry).map_err(|error| error.in_file(&place.path))?);
        }
    }
    // What the manifest's search made of a file stands in place of what the first search did.
    let files = listed.files.iter().map(|file| file.place.real_path.clone());
    let paths =
        BTreeSet::from_iter(files.chain(listed.settled.iter().map(|(path, _)| path.clone())));
    found.files.retain(|file| !paths.contains(&file.place.real_path));
    found.settled.retain(|(path, _)| !paths.contains(path));
    listed.add(found);
    Ok(listed)
}

fn parse(contents: &Extent) -> Result<Manifest> {
    if contents.size() > MOST_BYTES {
        return Err(Error::too_large(format!("it is over {} MiB", MOST_BYTES >> 20)));
    }
    let bytes = contents.read().map_err(|error| Error::bad_input(error.to_string()))?;
    serde_json::from_str(&decode(&bytes)).map_err(|error| Error::bad_input(error.to_string()))
}

/// Finds the files that manifests list.
struct Lister<'a> {
    found: &'a Found,
    bounds: &'a Bounds,
    /// By real path.
    searched: BTreeMap<PathBuf, Found>,
    count: usize,
}

impl Lister<'_> {
    fn module(&mut self, manifest: &Place, entry: ListedModule) -> Result<Found> {
        let mut own = Found::default();
        for name in &entry.files {
            let more = self.listed(manifest, name)?;
            self.count += more.files.len() + more.settled.len();
            if self.count > MOST_LISTED {
                return Err(Error::too_large(format!(
                    "the manifests list over {MOST_LISTED} files"
                )));
            }
            own.add(more);
        }
        let may_have_code = |fate: &Fate| {
            matches!(fate, Fate::Unread { .. } | Fate::Excluded { module: Some(_), .. })
        };
        let has_code = own.files.iter().any(File::has_code)
            || own.settled.iter().any(|(_, record)| may_have_code(&record.fate));
        if entry.name.is_empty() || !has_code {
            return Err(Error::bad_input(format!(
                "module '{}' needs a name and a file of code",
                entry.name
            )));
        }
        entry.claim(&mut own)?;
        Ok(own)
    }

    fn listed(&mut self, manifest: &Place, name: &Path) -> Result<Found> {
        if manifest.depth > 0 {
            let members = at_or_below(self.found, &beside(&manifest.real_path, name));
            if members.files.is_empty() && members.settled.is_empty() {
                return Err(fault(name, "No such file inside the archive"));
            }
            return Ok(members);
        }
        let root = manifest.path.with_file_name("").join(name);
        let real_path = self.bounds.resolve(&root).map_err(|error| fault(name, error))?;
        if !self.searched.contains_key(&real_path) {
            let relative = beside(Path::new(&manifest.relative), name);
            let found = walk::search(
                &root,
                &relative.to_string_lossy(),
                self.bounds,
                &Exclusions::new(&[]),
            )?;
            self.searched.insert(real_path.clone(), found);
        }
        Ok(self.searched[&real_path].clone())
    }
}

/// `found` is in the order of its real paths.
fn at_or_below(found: &Found, root: &Path) -> Found {
    fn run<T: Clone>(all: &[T], root: &Path, path: fn(&T) -> &Path) -> Vec<T> {
        let from = &all[all.partition_point(|it| path(it) < root)..];
        from.iter().take_while(|it| path(it).starts_with(root)).cloned().collect()
    }
    Found {
        files: run(&found.files, root, |file| &file.place.real_path),
        settled: run(&found.settled, root, |(path, _)| path),
        ..Found::default()
    }
}

/// The path `name`, from the folder of `file`. It is worked out without a look at the disk.
fn beside(file: &Path, name: &Path) -> PathBuf {
    let mut path = file.parent().unwrap_or(file).to_owned();
    for part in name.components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::Normal(part) => path.push(part),
            _ => {}
        }
    }
    path
}

impl ListedModule {
    fn claim(self, found: &mut Found) -> Result<()> {
        let mut launches: Option<Launches> = None;
        for KernelLaunch { kernel, dynamic_lds, workgroup_size } in self.launches {
            launches
                .get_or_insert_default()
                .push(&kernel, Launch { workgroup_size, dynamic_lds })
                .map_err(Error::bad_input)?;
        }
        let options = Options {
            target: self.target,
            features: self.features,
            dynamic_lds: self.dynamic_lds,
            workgroup_size: self.workgroup_size,
            launches,
            ..Options::default()
        };
        for file in &mut found.files {
            file.name.clone_from(&self.name);
            file.variant.clone_from(&self.variant);
            file.options.clone_from(&options);
            file.in_manifest = true;
        }
        for (_, record) in &mut found.settled {
            if let Fate::Unread { module, .. } = &mut record.fate {
                module.clone_from(&self.name);
            }
        }
        Ok(())
    }
}
