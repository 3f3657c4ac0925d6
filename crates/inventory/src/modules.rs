//! Gathers a build's files into modules, each with a name that the next build will give it too.

use std::collections::{BTreeMap, BTreeSet};

use formats::FileKind;
use model::text::printable;
use model::{Error, ErrorKind, Options, Result, Unread};
use target::TargetId;

use super::file::{File, Stage};
use super::{Fate, Record, manifest, names};

/// What fills one slot.
#[derive(Clone)]
pub struct Module {
    pub name: String,
    pub variant: Option<String>,
    pub options: Options,
    pub files: Vec<File>,
}

/// Every file goes into a module, but for a launch file with no code beside it. None of them is a duplicate.
pub fn gather(mut files: Vec<File>, records: &mut Vec<Record>) -> Result<Vec<Module>> {
    tell_libraries_apart(&mut files);
    let mut groups: BTreeMap<_, Vec<File>> = BTreeMap::new();
    for file in files {
        groups.entry((file.name.clone(), file.variant.clone())).or_default().push(file);
    }
    let mut modules = Vec::new();
    while let Some((_, files)) = groups.pop_first() {
        for files in split_by_target(files) {
            let (files, strangers) = split_off_strangers(files);
            // The longer name sorts after this one, so its group is still to come.
            for mut file in strangers {
                file.name = format!("{}.{}", file.name, names::extension(&file.place.stable));
                groups.entry((file.name.clone(), file.variant.clone())).or_default().push(file);
            }
            if !files.iter().any(File::has_code) {
                records.extend(files.iter().map(|file| file.record(Fate::NoDeviceCode)));
                continue;
            }
            let module = Module::new(files)?;
            let fate = Fate::Read { module: module.name.clone() };
            records.extend(module.files.iter().map(|file| file.record(fate.clone())));
            modules.push(module);
        }
    }
    Ok(modules)
}

/// Two versions of a library, side by side, keep their whole paths.
fn tell_libraries_apart(files: &mut [File]) {
    let mut namesakes: BTreeMap<_, Vec<&mut File>> = BTreeMap::new();
    for file in files.iter_mut().filter(|it| it.stage == Some(Stage::Library) && !it.in_manifest) {
        namesakes.entry((file.name.clone(), file.target.clone())).or_default().push(file);
    }
    for file in namesakes.into_values().filter(|group| group.len() > 1).flatten() {
        file.name.clone_from(&file.place.relative);
    }
}

/// Files of one name are one module, unless they hold the same kind of code for several processors.
fn split_by_target(files: Vec<File>) -> Vec<Vec<File>> {
    fn target(file: &File) -> Option<&str> {
        file.options.target.as_deref().or(file.target.as_deref())
    }
    let mut by_kind: BTreeMap<u8, BTreeSet<&str>> = BTreeMap::new();
    for file in &files {
        by_kind.entry(file.kind as u8).or_default().extend(target(file));
    }
    let Some(most) = by_kind.into_values().max_by_key(BTreeSet::len).filter(|all| all.len() > 1)
    else {
        return vec![files];
    };
    // MIR may name only the processor, where the binary built from it has a whole target id.
    let agree = |a: &str, b: &str| TargetId::new(a).agrees_with(TargetId::new(b));
    let mut all = Vec::from_iter(most);
    for target in files.iter().filter_map(target) {
        if !all.iter().any(|known| agree(known, target)) {
            all.push(target);
        }
    }
    let module = |id: &str| {
        let belongs = |file: &&File| match target(file) {
            Some(own) if file.has_other_targets && all.contains(&own) => own == id,
            own => own.is_none_or(|own| agree(own, id)),
        };
        files.iter().filter(belongs).cloned().collect()
    };
    all.iter().copied().map(module).collect()
}

/// A module has one binary, and IR only if it has nothing later. What is left over shares the name and holds other
/// kernels, as `gemm.so` may beside `gemm.co`.
fn split_off_strangers(files: Vec<File>) -> (Vec<File>, Vec<File>) {
    let latest =
        files.iter().filter(|file| !file.is_relocatable).filter_map(|file| file.stage).max();
    // Of `gemm.co` and `gemm.hsaco`, neither has the better claim.
    let is_unlisted_binary = |file: &File| file.kind.is_binary() && !file.in_manifest;
    let peers = files.iter().filter(|file| file.stage == latest);
    let extensions = BTreeSet::from_iter(peers.map(|it| names::extension(&it.place.stable)));
    if extensions.len() > 1 && files.iter().all(is_unlisted_binary) {
        return (Vec::new(), files);
    }
    files
        .into_iter()
        .partition(|file| !(file.kind.is_binary() || file.is_ir()) || file.stage == latest)
}

impl Module {
    fn new(mut files: Vec<File>) -> Result<Self> {
        files.sort_by_key(|file| file.kind as u8);
        let first = &files[0];
        if let Some(twins) = files.windows(2).find(|pair| pair[0].kind == pair[1].kind) {
            return Err(Error::bad_input(printable(&format!(
                "{} and {} would both be module '{}'. Keep them in differently named folders below \
                 the one that you pass, or name them in a {}",
                twins[0].path().display(),
                twins[1].path().display(),
                first.name,
                manifest::FILE_NAME
            ))));
        }
        let chosen = files.iter().find(|file| file.has_other_targets).unwrap_or(first);
        let options = Options { target: chosen.options.target.clone(), ..first.options.clone() };
        Ok(Self { name: first.name.clone(), variant: first.variant.clone(), options, files })
    }

    /// The contents of the module's files.
    pub fn read(&self) -> Result<Vec<Vec<u8>>> {
        self.files.iter().map(File::read).collect()
    }

    /// About what [`Self::read`] gives.
    pub fn size(&self) -> usize {
        self.files.iter().map(File::size).sum()
    }

    pub fn target(&self) -> Option<&str> {
        let in_files = || self.files.iter().rev().find_map(|file| file.target.as_deref());
        self.options.target.as_deref().or_else(in_files)
    }

    /// Whether its name starts with that of an archive that the user gave.
    pub fn is_named_for_an_archive(&self) -> bool {
        let file = &self.files[0];
        !file.in_manifest && file.place.depth > 0 && !file.place.is_named
    }

    pub fn fault(&self, what: impl std::fmt::Display) -> Error {
        super::fault(self.files[0].path(), what)
    }

    /// The unread file that a failure to read the module leaves. None if the failure should stop the run.
    pub fn unread(&self, error: &Error) -> Option<Unread> {
        let must_be_read = |file: &File| {
            let is_source = file.kind == FileKind::LlvmIr && file.place.depth == 0;
            let is_damaged = error.kind != ErrorKind::Unsupported;
            file.place.is_named
                || file.in_manifest
                || (is_damaged && (file.place.is_expected() || is_source))
        };
        if self.files.iter().any(must_be_read) {
            return None;
        }
        let file = &self.files[0];
        let prefix = format!("{}: ", printable(&file.path().display().to_string()));
        let why = error.message.strip_prefix(&prefix).unwrap_or(&error.message).to_owned();
        Some(Unread { path: file.place.relative.clone(), module: self.name.clone(), why })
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
