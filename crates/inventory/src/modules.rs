//! Gathers a build's files into modules, each with a name that the next build will give it too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use formats::FileKind;
use model::Options;
use model::{Files, Unread};
use target::TargetId;
use wildmatch::WildMatch;

use super::files::{self, File, Finish, Found};
use super::{Error, Result, fault, manifest, repeats, triton};

/// What fills one slot.
#[derive(Clone)]
pub struct Module {
    pub name: String,
    pub variant: Option<String>,
    pub options: Options,
    pub files: Vec<File>,
}

/// What a search found: the modules by name, and what became of every file.
pub struct Build {
    pub modules: Vec<Module>,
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
        let exclude =
            Vec::from_iter(exclude.iter().map(|text| WildMatch::new(text.trim_matches('/'))));
        let Found { mut files, triton_ir, mut tally, wrapped, .. } = find_files(paths, &exclude)?;
        let all = count(&files);
        if !files.iter().any(|file| file.finish == Finish::Library) {
            tally.skipped -= wrapped.len() as u32;
            tally.unread.extend(wrapped);
        }
        if let Some(wanted) = options.target.as_deref().filter(|id| !id.trim().is_empty()) {
            files.retain(|file| !is_for_another_target(file, wanted.trim()));
        }
        triton::name_modules(&mut files, &triton_ir)?;
        repeats::drop_logs(&mut files);
        repeats::drop_intermediate_ir(&mut files);
        repeats::drop_copies(&mut files)?;

        let mut groups: BTreeMap<_, Vec<File>> = BTreeMap::new();
        for mut file in files {
            file.variant = file.variant.or(variant.map(str::to_owned));
            groups.entry((file.name.clone(), file.variant.clone())).or_default().push(file);
        }
        let mut modules = Vec::new();
        for (target, files) in
            groups.into_values().flat_map(|files| split_by_target(files, options))
        {
            modules.extend(Module::new(files, target, options)?);
        }
        repeats::drop_linked(&mut modules)?;
        tally.read = count(modules.iter().flat_map(|module| &module.files));
        tally.skipped += all - tally.read;
        Ok(Self { modules, files: tally })
    }

    /// Fails if there is nothing to look at in `place`.
    pub fn require_modules(self, place: impl std::fmt::Display) -> Result<Self> {
        if !self.modules.is_empty() {
            return Ok(self);
        }
        let unread =
            self.files.unread.iter().take(5).map(|file| format!("\n  {}: {}", file.path, file.why));
        let message = format!(
            "no MIR, LLVM IR or AMDGPU binary was found in {place}{}",
            String::from_iter(unread)
        );
        Err(Error::bad_input(message))
    }
}

fn count<'a>(files: impl IntoIterator<Item = &'a File>) -> u32 {
    BTreeSet::from_iter(files.into_iter().map(|file| &file.path)).len() as u32
}

/// A file that was named for itself is left for the analyzer to refuse.
fn is_for_another_target(file: &File, wanted: &str) -> bool {
    let processor =
        |id| TargetId::new(id).processor().map_or(TargetId::new(id).processor_name(), |it| it.name);
    let is_bound =
        file.is_relocatable || file.kind.is_binary() || file.kind == FileKind::LaunchFile;
    let is_named = file.in_manifest || (file.is_named && !file.is_relocatable);
    is_bound
        && !is_named
        && !file.targets.is_empty()
        && file.targets.iter().all(|own| processor(own) != processor(wanted))
}

fn find_files(paths: &[PathBuf], exclude: &[WildMatch]) -> Result<Found> {
    let mut found = Found::default();
    for path in paths {
        found.add(files::walk(path, exclude)?);
    }
    let mut listed = Found::default();
    for manifest in BTreeSet::from_iter(&found.manifests) {
        listed.add(manifest::load(manifest)?);
    }
    let paths: BTreeSet<PathBuf> = listed.files.iter().map(|file| file.real_path.clone()).collect();
    found.files.retain(|file| !paths.contains(&file.real_path));
    found.files.splice(0..0, listed.files);
    found.triton_ir.extend(listed.triton_ir);
    found.tally.unread.extend(listed.tally.unread);
    // Links to one file under two names stay two modules: which name came first could change.
    let mut seen = BTreeSet::new();
    let key = |f: &File| {
        (f.real_path.clone(), f.name.clone(), f.variant.clone(), f.options.target.clone())
    };
    found.files.retain(|file| seen.insert(key(file)));
    Ok(found)
}

/// Files of one name are one module, unless they hold the same kind of code for several processors.
/// The target is given where the analyzer has to be told which part of a bundle to take.
fn split_by_target(files: Vec<File>, options: &Options) -> Vec<(Option<String>, Vec<File>)> {
    let targets = |file: &File| match file.options.target.as_ref() {
        Some(target) => vec![target.clone()],
        None if options.target.is_some() => Vec::new(),
        None => file.targets.clone(),
    };
    let mut by_kind: BTreeMap<u8, BTreeSet<String>> = BTreeMap::new();
    for file in &files {
        by_kind.entry(file.kind as u8).or_default().extend(targets(file));
    }
    let Some(most) = by_kind.into_values().max_by_key(BTreeSet::len).filter(|all| all.len() > 1)
    else {
        return vec![(None, files)];
    };
    // MIR may name only the processor, where the binary built from it has a whole target id.
    let agree = |a: &str, b: &str| TargetId::new(a).agrees_with(TargetId::new(b));
    let mut all = Vec::from_iter(most);
    for target in files.iter().flat_map(targets) {
        if !all.iter().any(|known| agree(known, &target)) {
            all.push(target);
        }
    }
    let module = |target: String| {
        let belongs = |file: &&File| {
            let own = targets(file);
            own.is_empty() || own.iter().any(|own| agree(own, &target))
        };
        let files: Vec<File> = files.iter().filter(belongs).cloned().collect();
        (files.iter().any(|file| targets(file).len() > 1).then_some(target), files)
    };
    all.into_iter().map(module).collect()
}

impl Module {
    /// `None` for a launch file with no code beside it.
    fn new(
        mut files: Vec<File>,
        target: Option<String>,
        defaults: &Options,
    ) -> Result<Option<Self>> {
        // `--save-temps` leaves one module as assembly, as an object and linked: the last is what runs.
        let rank = |file: &File| (file.kind == FileKind::CodeObject, file.finish);
        let best = files.iter().filter(|file| file.kind.is_binary()).map(rank).max();
        files.retain(|file| !file.kind.is_binary() || Some(rank(file)) == best);
        if files.iter().any(|file| file.kind == FileKind::LlvmIr) {
            files.retain(|file| file.kind != FileKind::Bitcode);
        }
        files.sort_by_key(|file| file.kind as u8);

        let Some(first) = files.iter().find(|file| file.has_code()) else { return Ok(None) };
        if let Some(twins) = files.windows(2).find(|pair| pair[0].kind == pair[1].kind) {
            return Err(Error::bad_input(format!(
                "{} and {} would both be module '{}'. Keep them in differently named folders below \
                 the one that you pass, or name them in a {}",
                twins[0].path.display(),
                twins[1].path.display(),
                first.name,
                manifest::FILE_NAME
            )));
        }
        let own = first.options.clone();
        let options = Options {
            target: target.or(own.target).or(defaults.target.clone()),
            features: own.features.or(defaults.features.clone()),
            dynamic_lds: own.dynamic_lds.or(defaults.dynamic_lds),
            workgroup_size: own.workgroup_size.or(defaults.workgroup_size),
            launches: own.launches.or(defaults.launches.clone()),
            ..defaults.clone()
        };
        Ok(Some(Self { name: first.name.clone(), variant: first.variant.clone(), options, files }))
    }

    /// The contents of the module's files.
    pub fn read(&self) -> Result<Vec<Vec<u8>>> {
        self.files.iter().map(|file| file.read(self.options.target.as_deref())).collect()
    }

    /// About what [`Self::read`] gives.
    pub fn size(&self) -> usize {
        self.files.iter().map(|file| file.size() / file.targets.len().max(1)).sum()
    }

    pub fn target(&self) -> Option<&str> {
        let in_files = || self.files.iter().rev().find_map(|file| file.targets.first());
        self.options.target.as_ref().or_else(in_files).map(String::as_str)
    }

    pub fn fault(&self, what: impl std::fmt::Display) -> Error {
        fault(&self.files[0].path, what)
    }

    /// A error to read the module as a doubt, unless its files were sure to be device code.
    pub fn excuse(&self, error: Error) -> Result<Unread> {
        let file = &self.files[0];
        let is_source = |file: &File| file.kind == FileKind::LlvmIr && file.path.is_file();
        if self.files.iter().any(|file| file.is_expected || file.in_manifest || is_source(file)) {
            return Err(error);
        }
        let why = error
            .message
            .strip_prefix(&format!("{}: ", file.path.display()))
            .unwrap_or(&error.message);
        Ok(Unread { path: file.relative.clone(), module: self.name.clone(), why: why.to_owned() })
    }
}

/// Runs of up to `most` items that fit in memory together, however many cores would take them up.
pub fn batches<T>(
    mut items: &[T],
    most: usize,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    const BYTES_AT_ONCE: usize = 256 << 20;
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = items.iter().take(most).take_while(|item| {
            bytes += size(item);
            bytes <= BYTES_AT_ONCE
        });
        items.split_off(..fitting.count().max(1))
    })
}
