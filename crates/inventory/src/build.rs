//! The search from end to end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use formats::FileKind;
use model::text::printable;
use model::{Error, Files, Options, Result};
use target::TargetId;

use super::file::File;
use super::names::Exclusions;
use super::place::Bounds;
use super::search::Found;
use super::{Fate, Fates, Module, Record, duplicates, manifest, modules, triton, walk};

/// What a search found: the modules by name, and what became of every file.
pub struct Build {
    pub modules: Vec<Module>,
    pub fates: Fates,
    /// The count of the fates.
    pub files: Files,
}

impl Build {
    /// Searches files, folders and archives. `variant` and `options` stand where a manifest has none.
    pub fn find(
        paths: &[PathBuf],
        variant: Option<&str>,
        options: &Options,
        exclude: &[String],
    ) -> Result<Self> {
        let bounds = Bounds::of(paths)?;
        let exclude = Exclusions::new(exclude);
        let mut found = Found::default();
        let mut roots = BTreeSet::new();
        for path in
            paths.iter().filter(|path| roots.insert((path.canonicalize().ok(), path.file_name())))
        {
            let name = path.file_name().filter(|_| !path.is_dir()).unwrap_or_default();
            found.add(walk::search(path, &name.to_string_lossy(), &bounds, &exclude)?);
        }
        let Found { mut files, settled, triton_ir, .. } = manifest::apply(found, &bounds)?;
        triton::name_modules(&mut files, &triton_ir)?;
        triton::add_launch_files(&mut files)?;
        for file in &mut files {
            file.variant = file.variant.take().or(variant.map(str::to_owned));
            file.options = with_defaults(&file.options, options);
        }

        let mut records = Vec::from_iter(settled.into_iter().map(|(_, record)| record));
        let files = choose_targets(files, &mut records)?;
        let originals = duplicates::originals(&files)?;
        let mut distinct = Vec::new();
        for (file, original) in files.iter().zip(&originals) {
            match *original {
                Some(index) => records
                    .push(file.record(Fate::Duplicate { of: files[index].path().to_owned() })),
                None => distinct.push(file.clone()),
            }
        }
        let modules = modules::gather(distinct, &mut records)?;

        records.sort();
        records.dedup();
        let fates = Fates { records, repeats: duplicates::repeats(&files, &originals, &modules) };
        Ok(Self { modules, files: fates.count(&[]), fates })
    }

    /// Fails if there is nothing to look at in `place`.
    pub fn require_modules(self, place: impl std::fmt::Display) -> Result<Self> {
        if !self.modules.is_empty() {
            return Ok(self);
        }
        let mut message =
            printable(&format!("no MIR, LLVM IR or AMDGPU binary was found in {place}"));
        let unread = self.files.unread.iter().map(|it| format!("{}: {}", it.path, it.why));
        let excluded =
            self.files.excluded.iter().map(|it| format!("{}: excluded by {}", it.path, it.rule));
        for line in unread.chain(excluded).take(5) {
            message += &format!("\n  {}", printable(&line));
        }
        Err(Error::bad_input(message))
    }
}

fn with_defaults(own: &Options, defaults: &Options) -> Options {
    Options {
        target: own.target.clone().or(defaults.target.clone()),
        features: own.features.clone().or(defaults.features.clone()),
        dynamic_lds: own.dynamic_lds.or(defaults.dynamic_lds),
        workgroup_size: own.workgroup_size.or(defaults.workgroup_size),
        launches: own.launches.clone().or(defaults.launches.clone()),
        ..defaults.clone()
    }
}

/// The files whose target is wanted. The others are excluded, unless a manifest reads them under another name.
fn choose_targets(files: Vec<File>, records: &mut Vec<Record>) -> Result<Vec<File>> {
    let mut targets: BTreeMap<PathBuf, BTreeSet<String>> = BTreeMap::new();
    for file in files.iter().filter(|file| !file.is_relocatable) {
        targets.entry(file.path().to_owned()).or_default().extend(file.target.clone());
    }
    let mut chosen = Vec::new();
    let mut others = Vec::new();
    for mut file in files {
        if !is_wanted(&file, targets.get(file.path()))? {
            others.push(file);
            continue;
        }
        // The analyzer has to be told which part of a bundle to take.
        if file.is_relocatable || (file.has_other_targets && file.options.target.is_none()) {
            file.options.target = file.target.clone().or(file.options.target);
        }
        chosen.push(file);
    }
    let read = BTreeSet::from_iter(chosen.iter().map(|file| (file.path(), &file.target)));
    for file in others.iter().filter(|file| !read.contains(&(file.path(), &file.target))) {
        let source = if file.in_manifest { "the manifest's target" } else { "--target" };
        let rule = format!("{source} {}", file.options.target.as_deref().unwrap_or_default());
        let module = file.has_code().then(|| file.name.clone());
        records.push(file.record(Fate::Excluded { rule, module }));
    }
    Ok(chosen)
}

/// `all` are the targets of the file that this is part of. One that was named must have the target that is asked for.
fn is_wanted(file: &File, all: Option<&BTreeSet<String>>) -> Result<bool> {
    let wanted = file.options.target.as_deref().map(str::trim).filter(|id| !id.is_empty());
    let Some((wanted, own)) = wanted.zip(file.target.as_deref()) else { return Ok(true) };
    let is_alike = |own: &str| {
        let processor = |id| {
            TargetId::new(id).processor().map_or(TargetId::new(id).processor_name(), |it| it.name)
        };
        processor(own) == processor(wanted)
    };
    let is_named = file.in_manifest || file.place.is_named;
    match all.filter(|all| all.len() > 1) {
        _ if file.is_relocatable => Ok(is_alike(own)),
        Some(all) if is_named || all.iter().any(|id| is_alike(id)) => {
            let chosen = analyzer::choose_target(Vec::from_iter(all.iter().cloned()), Some(wanted));
            Ok(chosen.map_err(|error| error.in_file(file.path()))? == own)
        }
        // MIR and IR take the target that they are given.
        _ => Ok(is_named
            || is_alike(own)
            || !(file.kind.is_binary() || file.kind == FileKind::LaunchFile)),
    }
}
