//! Drops the files of a build tree whose code is read from another, so that each kernel counts once.

use std::collections::{BTreeMap, BTreeSet};

use formats::FileKind;

use super::extent::Extent;
use super::files::{File, Finish};
use super::{Module, Result, fault};

fn hash(file: &File, contents: &Extent) -> Result<u128> {
    Ok(xxhash_rust::xxh3::xxh3_128(&contents.view().map_err(|error| fault(&file.path, error))?))
}

/// LLVM IR beside what it was compiled to, such as `k.optimized.ll` beside `k.hsaco`, is no module.
pub fn drop_intermediate_ir(files: &mut Vec<File>) {
    let compiled = files.iter().filter(|file| file.has_code() && !file.is_llvm_ir());
    let compiled: BTreeSet<String> = compiled.map(|file| file.name.clone()).collect();
    files.retain(|file| {
        let stems = file.name.match_indices('.').map(|(dot, _)| &file.name[..dot]);
        let mut names = stems.filter(|_| !file.in_manifest).chain([file.name.as_str()]);
        !file.is_llvm_ir() || file.is_relocatable || !names.any(|name| compiled.contains(name))
    });
}

/// A log says less than the binaries beside it, and only of what was rebuilt.
pub fn drop_logs(files: &mut Vec<File>) {
    if files.iter().any(|file| file.kind.is_binary() && file.kind != FileKind::Log) {
        files.retain(|file| file.kind != FileKind::Log || file.is_expected || file.in_manifest);
    }
}

/// Links to a library, and copies of it, come to one name. Binaries that share a name and differ keep their paths.
pub fn drop_copies(files: &mut Vec<File>) -> Result<()> {
    let mut namesakes: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, file) in
        files.iter().enumerate().filter(|(_, file)| !file.objects.is_empty() && !file.in_manifest)
    {
        namesakes
            .entry((file.name.clone(), file.finish, file.targets.clone()))
            .or_default()
            .push(index);
    }
    let mut copies = BTreeSet::new();
    for group in namesakes.into_values().filter(|group| group.len() > 1) {
        let (mut paths, mut hashes, mut distinct) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for index in group {
            let file = &files[index];
            match paths.insert(&file.real_path) && hashes.insert(hash(file, &file.contents)?) {
                true => distinct.push(index),
                false => _ = copies.insert(index),
            }
        }
        for &index in distinct.iter().filter(|_| distinct.len() > 1) {
            let file = &mut files[index];
            file.name = if file.finish == Finish::Library {
                file.relative.clone()
            } else {
                file.name.clone()
            };
        }
    }
    let mut index = 0..;
    files.retain(|_| index.next().is_some_and(|index| !copies.contains(&index)));
    Ok(())
}

/// Drops each module that is a lone binary, all of whose code objects are in a more finished one, byte for byte.
pub fn drop_linked(modules: &mut Vec<Module>) -> Result<()> {
    let mut by_size: BTreeMap<_, Vec<(&File, &Extent)>> = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for file in modules.iter().flat_map(|module| &module.files) {
        if file.finish >= Finish::Bundle && seen.insert((&file.path, &file.variant)) {
            for (target, object) in &file.objects {
                by_size
                    .entry((&file.variant, target, object.size()))
                    .or_default()
                    .push((file, object));
            }
        }
    }
    let mut hashes = BTreeMap::new();
    let mut hash_of = |file, object: &Extent| match hashes.get(&std::ptr::from_ref(object)) {
        Some(&known) => Ok(known),
        None => hash(file, object)
            .inspect(|&known| _ = hashes.insert(std::ptr::from_ref(object), known)),
    };
    let mut is_repeat = Vec::new();
    for module in modules.iter() {
        let lone = module.files.first().filter(|file| module.files.len() == 1 && !file.in_manifest);
        let mut all = lone.is_some_and(|file| !file.objects.is_empty());
        for (file, (target, object)) in
            lone.iter().flat_map(|&file| file.objects.iter().map(move |it| (file, it)))
        {
            let mut is_held = false;
            for &(other, held) in
                by_size.get(&(&file.variant, target, object.size())).into_iter().flatten()
            {
                is_held = is_held
                    || (all
                        && other.finish > file.finish
                        && hash_of(other, held)? == hash_of(file, object)?);
            }
            all &= is_held;
        }
        is_repeat.push(all);
    }
    let mut is_repeat = is_repeat.into_iter();
    modules.retain(|_| is_repeat.next() == Some(false));
    Ok(())
}
