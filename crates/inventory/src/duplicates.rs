//! Finds the files whose kernels another file holds, so that each kernel counts once.
//!
//! Names only say where to look. The proof is in the contents: the same bytes, or the same kernels at a later stage.
//! A file's original is always earlier in some strict order, so no ring of files can stand for each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use formats::Signature;
use model::Result;
use rayon::prelude::*;
use target::TargetId;

use super::extent::Extent;
use super::fault;
use super::file::{File, Stage};

/// For each file, the index of one that holds its code.
pub fn originals(files: &[File]) -> Result<Vec<Option<usize>>> {
    let mut originals = copies(files)?;
    included(files, &mut originals);
    earlier_stages(files, &mut originals);
    linked(files, &mut originals)?;
    Ok(originals)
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

/// Any further, and a kernel could pass for an unrelated one of its name.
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
    let is_open = |index: &usize| {
        originals[*index].is_none() && files[*index].has_code() && !files[*index].is_relocatable
    };
    let open = Vec::from_iter((0..files.len()).filter(is_open));
    let mut members: HashMap<Scope<'_>, Vec<usize>> = HashMap::new();
    for &index in &open {
        let file = &files[index];
        members.entry(Scope::Name(&file.name, &file.variant)).or_default().push(index);
        if !file.is_ir() {
            members.entry(Scope::Folder(file.path().parent())).or_default().push(index);
            members.entry(Scope::Build).or_default().push(index);
        }
    }
    // Only the files that may be duplicates, and then the scopes that they look in, are read.
    let mut latest: HashMap<Scope<'_>, Option<Stage>> = HashMap::new();
    for (scope, members) in &members {
        latest.insert(*scope, members.iter().filter_map(|&index| files[index].stage).max());
    }
    let may_be_duplicate = |index: &&usize| {
        let file = &files[**index];
        let scope = match file.stage {
            Some(Stage::Mir) => return false,
            Some(Stage::Bitcode | Stage::LlvmIr | Stage::Log | Stage::HostIr) => Scope::Build,
            _ => Scope::Name(&file.name, &file.variant),
        };
        [scope, Scope::Name(&file.name, &file.variant)]
            .iter()
            .any(|scope| latest.get(scope).is_some_and(|&latest| latest > file.stage))
    };
    let read = |&index: &usize| Some((index, files[index].signatures()?));
    let suspects: Vec<_> = open.par_iter().filter(may_be_duplicate).filter_map(read).collect();
    let mut holders = BTreeSet::new();
    let mut searched = std::collections::HashSet::new();
    for (index, kernels) in &suspects {
        for scope in scopes(&files[*index], kernels).into_iter().filter(|it| searched.insert(*it)) {
            holders.extend(members.get(&scope).into_iter().flatten());
        }
    }
    for (index, _) in &suspects {
        holders.remove(index);
    }
    let others: Vec<_> = holders.par_iter().filter_map(read).collect();
    let kernels_of =
        HashMap::<_, _>::from_iter(suspects.iter().chain(&others).map(|(at, all)| (*at, all)));
    let mut by_symbol: HashMap<_, Vec<(usize, &Signature)>> = HashMap::new();
    for scope in searched {
        for index in members.get(&scope).into_iter().flatten() {
            for kernel in kernels_of.get(index).copied().into_iter().flatten() {
                by_symbol.entry((scope, &*kernel.symbol)).or_default().push((*index, kernel));
            }
        }
    }

    for (index, kernels) in &suspects {
        let file = &files[*index];
        let is_later = |&other: &usize| {
            let other = &files[other];
            other.stage > file.stage && (!other.is_ir() || other.name == file.name)
        };
        let holder_in = |scope: Scope<'_>| {
            if kernels.is_empty() {
                let is_alike = |&other: &usize| targets_agree(file, &files[other]);
                return members.get(&scope)?.iter().copied().filter(is_later).find(is_alike);
            }
            let holder_of = |kernel: &Signature| {
                let namesakes = by_symbol.get(&(scope, &*kernel.symbol))?;
                let found =
                    namesakes.iter().find(|(other, it)| is_later(other) && it.matches(kernel));
                found.map(|(other, _)| *other)
            };
            kernels.iter().map(holder_of).collect::<Option<Vec<_>>>()?.first().copied()
        };
        originals[*index] = scopes(file, kernels).into_iter().find_map(holder_in);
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
