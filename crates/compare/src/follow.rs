//! Follows a kernel through a rename or a move, by the pairing that a comparison uses.

use std::sync::Arc;

use model::Report;
use rustc_hash::FxHashMap;

use super::pairing::Pairing;
use super::{Outcome, Side, Slot, slot_pairs};

/// Where a kernel is on one side.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, utoipa::ToSchema,
)]
#[schema(as = KernelPlace)]
pub struct Place {
    pub module: String,
    pub target: String,
    pub variant: Option<String>,
    pub kernel: String,
}

/// The functions whose name or module is another in the head: each one's place before and after.
pub fn displaced(base: &Side, head: &Side) -> Vec<[Place; 2]> {
    let mut pairing = Pairing::default();
    for (before, after) in slot_pairs(base, head) {
        let [before, after] =
            [before, after].map(|slot| slot.map_or(Vec::new(), |s| s.kernels(true)));
        pairing.add_slot(before, after);
    }
    let pairs =
        pairing.finish(base, head, &[]).pairs.into_iter().map(|pair| [pair.base, pair.head]);
    let pairs =
        pairs.filter(|[a, b]| (&a.slot.module, &a.entry.name) != (&b.slot.module, &b.entry.name));
    let places = pairs.map(|pair| {
        pair.map(|kernel| Place {
            module: kernel.slot.module.clone(),
            target: kernel.slot.target.clone(),
            variant: kernel.slot.variant.clone(),
            kernel: kernel.entry.name.clone(),
        })
    });
    places.collect()
}

/// The name in `base` of each function that has another in `head`.
pub fn former_names(base: &Arc<Report>, head: &Arc<Report>) -> FxHashMap<String, String> {
    let [base, head] = [base, head].map(|report| {
        let outcome = Outcome::Done(Arc::clone(report));
        Side::whole(None, vec![Slot::new(String::new(), String::new(), None, outcome)])
    });
    displaced(&base, &head).into_iter().map(|[then, now]| (now.kernel, then.kernel)).collect()
}
