//! Names the kernels of one symbol that a library has from several source files, whatever order they were linked in.

use std::cmp::Reverse;

use model::{KernelId, Tag};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::Kernel;

/// The kernels of some code objects as one list. Equal ones, such as the copies of a template instance, count once.
/// Where those of a symbol differ, each gets a [`Tag`].
pub fn join(objects: Vec<Vec<Kernel>>) -> Vec<Kernel> {
    let neighbours = neighbours(&objects);
    let mut kernels: Vec<(Kernel, Option<Tag>)> = Vec::new();
    let mut places: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    let mut seen_callees = FxHashSet::default();
    for (object, tag) in objects.into_iter().zip(neighbours) {
        for kernel in object {
            let key = (kernel.name.clone(), kernel.fingerprint, kernel.total_vgprs);
            let alike = places.entry(key).or_default();
            if let Some(&at) = alike.iter().find(|&&at| is_copy(&kernel, &kernels[at].0)) {
                let (first, tag) = &mut kernels[at];
                first.copies += 1;
                // Each copy calls the functions of its own code object, so all different ones count.
                if let Some((sum, more)) =
                    first.callees_fingerprint.as_mut().zip(kernel.callees_fingerprint)
                    && seen_callees.insert((at, more))
                {
                    *sum = sum.wrapping_add(more);
                }
                // A kernel that several files have is named for none of them.
                *tag = None;
            } else {
                seen_callees.extend(kernel.callees_fingerprint.map(|hash| (kernels.len(), hash)));
                alike.push(kernels.len());
                kernels.push((kernel, tag));
            }
        }
    }

    let mut by_symbol: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for ((name, ..), alike) in places {
        by_symbol.entry(name).or_default().extend(alike);
    }
    for mut namesakes in by_symbol.into_values().filter(|namesakes| namesakes.len() > 1) {
        namesakes.sort_by_key(|&at| {
            let (it, tag) = &kernels[at];
            let cost = (it.scratch_bytes, it.total_vgprs, it.lds_bytes);
            (tag.is_some(), Reverse(it.copies), cost, it.fingerprint)
        });
        for (rank, at) in (1..).zip(namesakes) {
            let (kernel, tag) = &mut kernels[at];
            let tag = tag.or((rank > 1).then_some(Tag::Rank(rank)));
            kernel.name = KernelId { symbol: &kernel.name, tag }.to_string();
        }
    }
    kernels.into_iter().map(|(kernel, _)| kernel).collect()
}

/// For each code object, a tag from a kernel that no other has.
fn neighbours(objects: &[Vec<Kernel>]) -> Vec<Option<Tag>> {
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    for kernel in objects.iter().flatten() {
        *counts.entry(&kernel.name).or_default() += 1;
    }
    let neighbour = |kernels: &Vec<Kernel>| {
        let own = kernels.iter().map(|kernel| &*kernel.name).filter(|name| counts[name] == 1);
        own.min().map(|name| Tag::Neighbour(xxh3_64(name.as_bytes()) as u32))
    };
    objects.iter().map(neighbour).collect()
}

fn is_copy(kernel: &Kernel, of: &Kernel) -> bool {
    Kernel { copies: of.copies, callees_fingerprint: of.callees_fingerprint, ..kernel.clone() }
        == *of
}
