//! Finds the files whose kernels another file holds, so that each kernel counts once.
//!
//! Names only say where to look. The proof is in the contents: the same bytes, or the same kernels at a later stage.
//! A file's original is always earlier in some strict order, so no ring of files can stand for each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::OnceLock;

use formats::Signature;
use model::Result;
use rayon::prelude::*;
use target::TargetId;

use super::extent::Extent;
use super::file::{File, Stage};
use super::{Module, fault, names};

/// For each file, the index of one that holds its code.
pub fn originals(files: &[File]) -> Result<Vec<Option<usize>>> {
    let mut originals = copies(files)?;
    included(files, &mut originals);
    earlier_stages(files, &mut originals);
    linked(files, &mut originals)?;
    Ok(originals)
}

/// For each module, what the binaries that repeat it would be called if they differed from it.
pub fn repeats(
    files: &[File],
    originals: &[Option<usize>],
    modules: &[Module],
) -> BTreeMap<String, BTreeSet<String>> {
    let mut modules_of: HashMap<&Path, BTreeSet<&String>> = HashMap::new();
    for module in modules {
        for file in &module.files {
            modules_of.entry(file.path()).or_default().insert(&module.name);
        }
    }
    let mut repeats: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, &original) in files.iter().zip(originals).filter(|(file, _)| file.kind.is_binary()) {
        let chain = std::iter::successors(original, |&index| originals[index]);
        let Some(holder) = chain.last().map(|index| &files[index]) else { continue };
        for &module in modules_of.get(holder.path()).into_iter().flatten() {
            let own = repeats.entry(module.clone()).or_default();
            own.insert(format!("{}.{}", file.name, names::extension(&file.place.stable)));
            // Two versions of a library keep their whole paths.
            if file.stage == Some(Stage::Library) {
                own.insert(file.place.relative.clone());
            }
        }
    }
    repeats
}

fn hash(file: &File, contents: &Extent) -> Result<u128> {
    contents.hash().map_err(|error| fault(file.path(), error))
}

/// Links to a library, and copies of it, come to one name.
fn copies(files: &[File]) -> Result<Vec<Option<usize>>> {
    let mut namesakes: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, file) in files.iter().enumerate() {
        let slot = (&file.name, &file.variant, &file.target, &file.options.target);
        namesakes.entry((slot, file.stage, file.contents.size())).or_default().push(index);
    }
    let mut originals = vec![None; files.len()];
    for group in namesakes.into_values().filter(|group| group.len() > 1) {
        let mut by_path = HashMap::new();
        let mut by_hash = HashMap::new();
        for index in group {
            let file = &files[index];
            let mut first = *by_path.entry(&file.place.real_path).or_insert(index);
            if first == index && !file.objects.is_empty() && !file.in_manifest {
                first = *by_hash.entry(hash(file, &file.contents)?).or_insert(index);
            }
            originals[index] = Some(first).filter(|&first| first != index);
        }
    }
    Ok(originals)
}

/// A library of macros is read as part of the assembly that includes it.
fn included(files: &[File], originals: &mut [Option<usize>]) {
    let all = BTreeSet::from_iter(files.iter().flat_map(|file| &file.included));
    let mut includers = HashMap::new();
    for (index, file) in
        files.iter().enumerate().filter(|(_, it)| !all.contains(&it.place.real_path))
    {
        includers.extend(file.included.iter().map(|path| (path, index)));
    }
    for (file, original) in files.iter().zip(originals).filter(|(file, _)| file.is_fragment) {
        *original = original.or(includers.get(&file.place.real_path).copied());
    }
}

/// Where the later stages of a file's kernels are looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    Name(&'a str, &'a Option<String>),
    Folder(Option<&'a Path>),
    Build,
}

/// Where a file's later stages may be. Any further, and a kernel could pass for an unrelated one of its name.
fn scopes<'a>(file: &'a File, kernels: &[Signature]) -> Vec<Scope<'a>> {
    let mut scopes = vec![Scope::Name(&file.name, &file.variant)];
    if file.in_manifest {
        return scopes;
    }
    let has_no_processor = file.is_ir() && kernels.iter().all(|kernel| kernel.target.is_none());
    if file.is_ir() {
        // `k.optimized.ll` is compiled to `k.hsaco`.
        let stems = file.name.match_indices('.').map(|(dot, _)| &file.name[..dot]);
        scopes.extend(stems.map(|stem| Scope::Name(stem, &file.variant)));
    }
    // A compiler's dumps are numbered, and IR with no processor cannot be compiled by itself.
    if !kernels.is_empty() && (has_no_processor || file.stage == Some(Stage::HostIr)) {
        scopes.push(Scope::Folder(file.path().parent()));
    }
    if file.stage == Some(Stage::Log) && !file.place.is_named {
        scopes.push(Scope::Build);
    }
    scopes
}

/// What `--save-temps` leaves, a kernel's IR beside its code, and a log beside the binaries that it tells of.
fn earlier_stages(files: &[File], originals: &mut [Option<usize>]) {
    let mut stages =
        Stages { files, kernels: vec![OnceLock::new(); files.len()], groups: HashMap::new() };
    let mut open = Vec::new();
    for (index, file) in files.iter().enumerate() {
        if originals[index].is_some() || !file.has_code() || file.is_relocatable {
            continue;
        }
        open.push(index);
        let scopes = [
            Scope::Name(&file.name, &file.variant),
            Scope::Folder(file.path().parent()),
            Scope::Build,
        ];
        // IR stands only for the bitcode of its own name.
        for scope in &scopes[..if file.is_ir() { 1 } else { 3 }] {
            let group = stages.groups.entry(*scope).or_default();
            group.members.push(index);
            group.latest = group.latest.max(file.stage);
        }
    }
    let found: Vec<_> = open.par_iter().map(|&index| stages.later_stage(index)).collect();
    for (index, original) in open.into_iter().zip(found) {
        originals[index] = original;
    }
}

/// Files are read for their kernels only when these are asked for, which for most builds is never.
struct Stages<'a> {
    files: &'a [File],
    kernels: Vec<OnceLock<Option<Vec<Signature>>>>,
    groups: HashMap<Scope<'a>, Group>,
}

/// The files of a scope.
#[derive(Default)]
struct Group {
    members: Vec<usize>,
    latest: Option<Stage>,
    /// Their kernels, each with its file.
    by_symbol: OnceLock<HashMap<String, Vec<(usize, Signature)>>>,
}

impl Stages<'_> {
    fn kernels(&self, index: usize) -> Option<&[Signature]> {
        self.kernels[index].get_or_init(|| self.files[index].signatures()).as_deref()
    }

    fn later_stage(&self, index: usize) -> Option<usize> {
        let file = &self.files[index];
        let has_later = |scope| self.groups.get(&scope).is_some_and(|it| it.latest > file.stage);
        let in_its_name = has_later(Scope::Name(&file.name, &file.variant));
        let is_worth_reading = match file.stage? {
            // MIR tells what no binary does.
            Stage::Mir => false,
            stage => in_its_name || (stage <= Stage::HostIr && has_later(Scope::Build)),
        };
        if !is_worth_reading {
            return None;
        }
        let kernels = self.kernels(index)?;
        let mut scopes = scopes(file, kernels).into_iter();
        scopes.find_map(|scope| self.holder(self.groups.get(&scope)?, file, kernels))
    }

    /// A file of the group that holds the first of `kernels`, if later stages there hold them all.
    fn holder(&self, group: &Group, file: &File, kernels: &[Signature]) -> Option<usize> {
        let is_later = |other: usize| {
            let other = &self.files[other];
            other.stage > file.stage && (!other.is_ir() || other.name == file.name)
        };
        if kernels.is_empty() {
            let mut later = group.members.iter().copied().filter(|&other| is_later(other));
            return later.find(|&other| targets_agree(file, &self.files[other]));
        }
        let by_symbol = group.by_symbol.get_or_init(|| {
            let mut by_symbol: HashMap<_, Vec<_>> = HashMap::new();
            for &member in &group.members {
                for kernel in self.kernels(member).unwrap_or_default() {
                    by_symbol
                        .entry(kernel.symbol.clone())
                        .or_default()
                        .push((member, kernel.clone()));
                }
            }
            by_symbol
        });
        let holder_of = |kernel: &Signature| {
            let mut namesakes = by_symbol.get(&kernel.symbol)?.iter();
            namesakes.find(|(other, it)| is_later(*other) && it.matches(kernel)).map(|it| it.0)
        };
        kernels.iter().map(holder_of).collect::<Option<Vec<_>>>()?.first().copied()
    }
}

fn targets_agree(one: &File, other: &File) -> bool {
    let targets = one.target.as_deref().zip(other.target.as_deref());
    targets.is_none_or(|(one, other)| TargetId::new(one).agrees_with(TargetId::new(other)))
}

/// A binary that is a module by itself, all of whose code objects went into a more finished one, byte for byte.
fn linked(files: &[File], originals: &mut [Option<usize>]) -> Result<()> {
    // Here a code object is the least finished of all.
    let finish = |file: &File| match file.stage {
        stage @ Some(Stage::Bundle | Stage::HostObject | Stage::Library) => stage,
        _ => None,
    };
    let open = Vec::from_iter((0..files.len()).filter(|&index| originals[index].is_none()));
    let mut by_size: HashMap<_, Vec<(usize, &Extent)>> = HashMap::new();
    let mut accompanied = BTreeSet::new();
    for &index in &open {
        let file = &files[index];
        for object in file.objects.iter().filter(|_| finish(file).is_some()) {
            let key = (&file.variant, &file.target, object.size());
            by_size.entry(key).or_default().push((index, object));
        }
        if !file.kind.is_binary() && !file.is_ir() {
            accompanied.insert((&file.name, &file.variant));
        }
    }
    // Objects are hashed when one of their size is first looked for. Each hash keeps its most finished holder.
    let mut by_hash = HashMap::new();
    let most_finished = open.iter().map(|&index| finish(&files[index])).max().flatten();
    for &index in &open {
        let file = &files[index];
        let is_alone = !file.in_manifest && !accompanied.contains(&(&file.name, &file.variant));
        for object in file.objects.iter().filter(|_| is_alone && finish(file) < most_finished) {
            let key = (&file.variant, &file.target, object.size());
            for (other, held) in by_size.remove(&key).unwrap_or_default() {
                let best = by_hash.entry((key, hash(&files[other], held)?)).or_insert(other);
                if finish(&files[other]) > finish(&files[*best]) {
                    *best = other;
                }
            }
            let holder = by_hash.get(&(key, hash(file, object)?)).copied();
            originals[index] = holder.filter(|&other| finish(&files[other]) > finish(file));
            if originals[index].is_none() {
                break;
            }
        }
    }
    Ok(())
}
