//! Names the kernels of one symbol that a library has from several source files, whatever order they were linked in.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Kernel;

/// The kernels of some code objects as one list. Equal ones, such as the copies of a template instance, count once.
///
/// Where those of a symbol differ, each gets a `#` and a tag: a hash of a kernel that only its own code object has,
/// which lasts from build to build, or failing that, its rank by cost.
pub fn join(objects: Vec<Vec<Kernel>>) -> Vec<Kernel> {
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    objects.iter().flatten().for_each(|kernel| *counts.entry(&kernel.name).or_default() += 1);
    let neighbour = |kernels: &Vec<Kernel>| {
        let own = kernels.iter().map(|kernel| &*kernel.name).filter(|name| counts[name] == 1);
        own.min().map(|name| xxh3_64(name.as_bytes()) as u32)
    };
    let tags = Vec::from_iter(objects.iter().map(neighbour));

    let (mut kernels, mut places) =
        (Vec::<(Kernel, Option<u32>)>::new(), FxHashMap::<_, Vec<usize>>::default());
    for (kernel, tag) in objects
        .into_iter()
        .zip(tags)
        .flat_map(|(all, tag)| all.into_iter().map(move |it| (it, tag)))
    {
        let alike = places
            .entry((kernel.name.clone(), kernel.fingerprint, kernel.total_vgprs))
            .or_default();
        match alike
            .iter()
            .find(|&&at| Kernel { copies: kernels[at].0.copies, ..kernel.clone() } == kernels[at].0)
        {
            // A kernel that several files have is named for none of them.
            Some(&at) => (kernels[at].0.copies, kernels[at].1) = (kernels[at].0.copies + 1, None),
            None => {
                alike.push(kernels.len());
                kernels.push((kernel, tag));
            }
        }
    }
    let mut by_symbol: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    places
        .into_iter()
        .for_each(|((name, ..), alike)| by_symbol.entry(name).or_default().extend(alike));
    for mut namesakes in by_symbol.into_values().filter(|namesakes| namesakes.len() > 1) {
        namesakes.sort_by_key(|&at| {
            let (it, tag) = &kernels[at];
            (
                tag.is_some(),
                Reverse(it.copies),
                it.scratch_bytes,
                it.total_vgprs,
                it.lds_bytes,
                it.fingerprint,
            )
        });
        for (rank, at) in namesakes.into_iter().enumerate() {
            let (kernel, tag) = &mut kernels[at];
            match tag {
                Some(tag) => kernel.name += &format!("#{tag:08x}"),
                None if rank > 0 => kernel.name += &format!("#{}", rank + 1),
                None => {}
            }
        }
    }
    kernels.into_iter().map(|(kernel, _)| kernel).collect()
}
