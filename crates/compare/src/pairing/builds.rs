//! Modules that are separate builds of the same kernels, such as `lib_rocm62` and `lib_rocm714`.
//!
//! When one goes and another comes, no kernel has moved.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Side, Slot, SlotKey};

/// The slots that went and came, among those whose names differ only in digits and that share a kernel on one side.
pub fn separate<'a>(base: &'a Side, head: &'a Side) -> FxHashSet<SlotKey<'a>> {
    let mut families: BTreeMap<_, [Vec<&Slot>; 2]> = BTreeMap::new();
    for (index, side) in [base, head].into_iter().enumerate() {
        for slot in &side.slots {
            let family = slot.module.replace(|c: char| c.is_ascii_digit(), "");
            families.entry((family, &slot.target, &slot.variant)).or_default()[index].push(slot);
        }
    }
    let mut apart = FxHashSet::default();
    for sides in families.values() {
        let [before, after] =
            sides.each_ref().map(|slots| FxHashSet::from_iter(slots.iter().map(|&it| it.key())));
        let is_replaced = !before.is_subset(&after) && !after.is_subset(&before);
        if is_replaced && sides.iter().any(|slots| share_a_kernel(slots)) {
            apart.extend(before.symmetric_difference(&after));
        }
    }
    apart
}

fn share_a_kernel(slots: &[&Slot]) -> bool {
    let mut holders = FxHashMap::default();
    for slot in slots {
        for function in slot.report().into_iter().flat_map(|report| &report.functions) {
            // Triton's `matmul/w4-s2` is a configuration, which an edit does turn into another.
            let is_configuration = slot.module.split('/').any(|part| part == function.name);
            if !is_configuration && holders.insert(&function.name, &slot.module).is_some() {
                return true;
            }
        }
    }
    false
}
