//! Compares the kernels of two commits and gives a verdict. Pure functions: no HTTP, no SQL.
//!
//! Slots pair by module, target and variant, and kernels by name (`pairing`). Each pair is judged
//! alone (`judge`), then the policy has its say (`ledger`). Whatever keeps us from judging a kernel
//! (`doubt`) or a module (`modules`) becomes a reason, and a comparison with a reason never passes.

mod accept;
mod budget;
mod comparison;
mod doubt;
mod entry;
mod filter;
mod follow;
mod gate;
mod groups;
mod harm;
mod input;
mod judge;
mod ledger;
mod libraries;
mod looser;
mod modules;
mod occupancy;
mod pairing;
mod policy;
mod reason;
mod render;
mod rows;
#[cfg(test)]
mod tests;
mod totals;
mod waiver;

use std::collections::BTreeMap;

pub use accept::{Acceptance, accept};
pub use comparison::*;
pub use entry::Entry;
pub use filter::Filter;
pub use follow::{Place, displaced, former_names};
pub use groups::Group;
pub use input::{Notes, Outcome, Side, SideState, Slot};
pub use libraries::has_kernels;
pub use policy::Policy;
pub use reason::{Reason, ReasonCode};
pub use render::{Format, count, render, render_review, screen, words, write};
pub use render::{inert, onto_files};

use gate::Gate;
use input::SlotKey;
use ledger::Ledger;

/// The response header that carries the verdict, so that a client can read it in any format.
pub const VERDICT_HEADER: &str = "wavegauge-verdict";

/// Compares `head` with `base`. The filter chooses rows; the verdict and the sums cover them all.
pub fn compare(
    base: &Side,
    head: &Side,
    notes: Notes,
    policy: &Policy,
    filter: &Filter,
) -> Comparison {
    let base_policy = notes.base_policy.as_deref();
    let mut ledger = Ledger::new(policy, base_policy, notes.reasons, notes.warnings);
    ledger.follow_profile(notes.profile.as_deref(), [base, head]);
    let mut comparison = Gate::new(ledger, filter.functions).run(base, head, notes.baseline);
    comparison.looser_policy = base_policy.map_or(Vec::new(), |base| looser::changes(base, policy));
    filter.apply(&mut comparison);
    comparison
}

/// Each module, target and variant with its slot on either side.
fn slot_pairs<'a>(
    base: &'a Side,
    head: &'a Side,
) -> impl Iterator<Item = (Option<&'a Slot>, Option<&'a Slot>)> {
    let mut slots: BTreeMap<_, (Option<&Slot>, Option<&Slot>)> = BTreeMap::new();
    for slot in &base.slots {
        slots.entry(slot.key()).or_default().0 = Some(slot);
    }
    for slot in &head.slots {
        slots.entry(slot.key()).or_default().1 = Some(slot);
    }
    slots.into_values()
}
