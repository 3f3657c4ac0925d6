//! Files that only repeated another's kernels in the base, and so were no module there.
//!
//! Once an object differs from a library that was not linked again, it is a module. Its kernels are then held against
//! the library's in the base, although those have partners already.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Pairing, Scope, SlotKernel, stem};
use crate::{Side, SlotKey};

impl<'a> Pairing<'a> {
    /// Returns the base's kernels that it paired.
    pub(super) fn pair_former_duplicates(
        &mut self,
        base: &Side,
    ) -> FxHashSet<(SlotKey<'a>, usize)> {
        let mut paired = FxHashSet::default();
        let known = FxHashSet::from_iter(base.slots.iter().map(|slot| slot.key()));
        let mut new_slots: BTreeMap<SlotKey<'a>, Vec<SlotKernel<'a>>> = BTreeMap::new();
        for kernel in self.added.extract_if(.., |kernel| !known.contains(&kernel.slot.key())) {
            new_slots.entry(kernel.slot.key()).or_default().push(kernel);
        }
        if new_slots.is_empty() {
            return paired;
        }
        let bases = self.pairs.iter().map(|pair| &pair.base).chain(&self.removed);
        let bases = Vec::from_iter(bases.cloned());
        let mut by_name: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, SlotKernel { slot, entry }) in bases.iter().enumerate() {
            for name in [stem(entry), Cow::from(&entry.display_name)] {
                by_name.entry((slot.key(), name)).or_default().push(index);
            }
        }
        let originals = originals(base);
        let mut strays: BTreeMap<_, [Vec<SlotKernel<'a>>; 2]> = BTreeMap::new();
        for ((module, target, variant), added) in new_slots {
            let recorded = originals.get(module).map_or(&[][..], Vec::as_slice);
            // Only binaries are recorded, and `k.ll` may have repeated `k`.
            let namesake = module.rsplit_once('.').map(|(name, _extension)| name);
            let mut candidates: Vec<usize> = Vec::new();
            for original in recorded.iter().copied().chain(namesake) {
                for SlotKernel { entry, .. } in &added {
                    for name in [stem(entry), Cow::from(&entry.display_name)] {
                        let key = ((original, target, variant), Cow::from(name.into_owned()));
                        candidates.extend(by_name.get(&key).into_iter().flatten());
                    }
                }
            }
            candidates.sort_unstable();
            candidates.dedup();
            let removed = candidates.into_iter().map(|index| bases[index].clone()).collect();
            let mut own = Pairing { removed, added, ..Pairing::default() };
            own.round(Scope::AcrossModules, &|f| Some(stem(f)), true);
            own.round(Scope::AcrossModules, &|f| Some(Cow::from(&f.display_name)), false);
            for &original in recorded.iter().filter(|_| !own.added.is_empty()) {
                strays.entry((original, target, variant)).or_default()[1].extend(own.added.clone());
            }
            paired.extend(own.pairs.iter().map(|pair| pair.base.id()));
            self.pairs.extend(own.pairs);
            self.added.extend(own.added);
        }
        for kernel in bases.iter().filter(|kernel| !paired.contains(&kernel.id())) {
            if let Some([lacking, _]) = strays.get_mut(&kernel.slot.key()) {
                lacking.push(kernel.clone());
            }
        }
        self.strays = strays.into_values().collect();
        paired
    }
}

/// The modules that each duplicate repeated. Its own module keeps its extension only if another has its name.
fn originals(base: &Side) -> FxHashMap<&str, Vec<&str>> {
    let mut originals: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    for (original, names) in &base.files.repeats {
        for name in names {
            originals.entry(name).or_default().push(original);
            if let Some((name, _extension)) = name.rsplit_once('.') {
                originals.entry(name).or_default().push(original);
            }
        }
    }
    originals
}
