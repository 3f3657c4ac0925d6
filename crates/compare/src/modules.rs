//! The reasons that lie in whole files and modules: what is absent, unread, failed or left unpaired.

use std::collections::{BTreeMap, BTreeSet};

use model::FunctionReport;
use rustc_hash::FxHashMap;

use super::ledger::Ledger;
use super::pairing::{Pairing, SlotKernel, may_be_worse, stem};
use super::waiver::Waivable;
use super::words::some_of;
use super::{Outcome, Reason, ReasonCode, Side, SideState, Slot, has_kernels};

pub fn check_side(ledger: &mut Ledger<'_>, side: &Side, role: &str) {
    let name = format!("the {role}, {},", side.commit.as_deref().unwrap_or("unnamed"));
    ledger.reasons.extend(match &side.state {
        SideState::Complete if !side.slots.is_empty() => None,
        SideState::Complete | SideState::NoData => {
            Some(Reason::new(ReasonCode::NoData, format!("{name} has no results")))
        }
        SideState::Incomplete(why) => {
            Some(Reason::new(ReasonCode::Incomplete, format!("{name} is not complete: {why}")))
        }
        SideState::AwaitsBaseline(commit) => {
            let message =
                format!("the {role} needs {commit}, which is still being posted or analysed");
            Some(Reason::new(ReasonCode::BaselinePending, message))
        }
        SideState::StandIn(why) => Some(Reason::new(ReasonCode::BaselineMissing, why)),
        SideState::NoBaseline(why) => {
            Some(Reason::new(ReasonCode::NoBaseline, format!("no baseline was found: {why}")))
        }
    });
    for slot in &side.slots {
        let mut add = |code, what: &str| {
            let message = format!("{} of the {role} {what}", slot.label());
            ledger.reasons.push(Reason::new(code, message).in_module(&slot.module));
        };
        match &slot.outcome {
            Outcome::Done(_) => {}
            Outcome::Failed(error) => {
                add(ReasonCode::FailedJob, &format!("could not be analysed: {error}"));
            }
            Outcome::Uncompiled(error) => {
                add(ReasonCode::CompileFailed, &format!("was not compiled: {error}"));
            }
            Outcome::Pending => add(ReasonCode::Incomplete, "is still being analysed"),
        }
        if slot.is_contested {
            add(ReasonCode::SlotConflict, "was posted by two shards, with different files");
        }
    }
}

/// What neither side could read is said once.
pub fn check_unread(ledger: &mut Ledger<'_>, base: &Side, head: &Side) {
    let mut said = BTreeSet::new();
    for (side, role) in [(head, "head"), (base, "base")] {
        let files = side.files.unread.iter().map(|file| ((&*file.path, "", None), &file.why));
        let in_modules = side.slots.iter().flat_map(|slot| {
            slot.report().into_iter().flat_map(|report| &report.unread).map(|why| (slot.key(), why))
        });
        for (key, why) in files.chain(in_modules).filter(|&(key, why)| said.insert((key.0, why))) {
            let message = format!("{} of the {role} was not read in full: {why}", key.0);
            ledger.waivable(
                key,
                Waivable::UnreadFile,
                Reason::new(ReasonCode::UnreadFile, message),
            );
        }
    }
}

/// A launch that both sides state may change like any other fact of the build, but not unseen.
pub fn check_options(ledger: &mut Ledger<'_>, base: &Slot, head: &Slot) {
    let (old, new) = (&base.options, &head.options);
    let changes = [
        ("dynamic_lds", old.dynamic_lds != new.dynamic_lds),
        ("workgroup_size", old.workgroup_size != new.workgroup_size),
        ("launches", old.launches != new.launches),
    ];
    for (name, _) in changes.into_iter().filter(|(_, differs)| *differs) {
        let message = format!("{} was analysed with another `{name}` than before", head.label());
        let advice = "Check that it is how the kernels are now launched.";
        let warning = Reason::advising(ReasonCode::OptionsDiffer, message, advice);
        ledger.warnings.push(warning.in_module(&head.module));
    }
}

/// The head's kernels by processor and symbol.
type BySymbol<'a> = FxHashMap<(&'a str, std::borrow::Cow<'a, str>), Vec<&'a SlotKernel<'a>>>;

fn by_symbol<'a>(kernels: impl Iterator<Item = &'a SlotKernel<'a>>) -> BySymbol<'a> {
    let mut found = BySymbol::default();
    for kernel in kernels {
        found.entry((&kernel.entry.target.cpu, stem(&kernel.entry))).or_default().push(kernel);
    }
    found
}

fn functions<'a>(
    kernels: &'a [&'a SlotKernel<'a>],
) -> impl Iterator<Item = &'a FunctionReport> + Clone {
    kernels.iter().map(|kernel| &*kernel.entry)
}

fn names(kernels: &[&SlotKernel<'_>]) -> String {
    some_of(&Vec::from_iter(functions(kernels).map(|each| each.display_name.as_str())))
}

/// Looks at what the pairing left over. `emptied` are the base's slots that have no kernel in the head.
pub fn check_leftovers(ledger: &mut Ledger<'_>, pairing: &Pairing<'_>, emptied: &[(&Slot, bool)]) {
    let mut by_slot: BTreeMap<_, [Vec<&SlotKernel<'_>>; 2]> = BTreeMap::new();
    let heads = || pairing.pairs.iter().map(|pair| &pair.head).chain(&pairing.added);
    // A kernel is not lost if its twin in the base was judged in its place, as when links to a library become one module.
    let judged = heads().chain(
        pairing.pairs.iter().filter(|pair| !pair.head.slot.is_inherited).map(|pair| &pair.base),
    );
    let twins = if pairing.removed.is_empty() { BySymbol::default() } else { by_symbol(judged) };
    for kernel in &pairing.removed {
        // An instance of a template is in every object that uses it, and may be in one fewer now.
        let is_twin = |twin: &&SlotKernel<'_>| {
            twin.slot.key().1 == kernel.slot.key().1
                && twin.slot.variant == kernel.slot.variant
                && !twin.slot.is_inherited
                && twin.entry.fingerprint.is_some()
                && (&twin.entry.fingerprint, twin.entry.resources)
                    == (&kernel.entry.fingerprint, kernel.entry.resources)
        };
        let namesakes = twins.get(&(&*kernel.entry.target.cpu, stem(&kernel.entry)));
        if pairing.apart.contains(&kernel.slot.key())
            || !namesakes.is_some_and(|namesakes| namesakes.iter().any(is_twin))
        {
            by_slot.entry(kernel.slot.key()).or_default()[0].push(kernel);
        }
    }
    for kernel in &pairing.added {
        by_slot.entry(kernel.slot.key()).or_default()[1].push(kernel);
    }

    for &(slot, is_in_head) in emptied {
        let lost = by_slot.get_mut(&slot.key()).map(|[removed, _]| std::mem::take(removed));
        let is_found = slot.report().is_some_and(|report| has_kernels(report))
            && lost.is_none_or(|lost| lost.is_empty());
        let what = match is_in_head {
            true => "has kernels in the base but none in the head",
            false => "is in the base but not in the head",
        };
        if !is_found {
            let reason = Reason::new(ReasonCode::MissingModule, format!("{} {what}", slot.label()));
            ledger.waivable(slot.key(), Waivable::MissingModule, reason);
        }
    }

    let mut by_build: BTreeMap<_, [Vec<&SlotKernel<'_>>; 2]> = BTreeMap::new();
    for ((_, target, variant), [removed, added]) in by_slot {
        if let (Some(_), Some(first)) = (removed.first(), added.first()) {
            let (slot, lost, gained) = (first.slot.label(), names(&removed), names(&added));
            unpaired(ledger, first.slot, format!("{slot} lost {lost} and gained {gained}"));
        } else {
            let build = by_build.entry((target, variant)).or_default();
            build[0].extend(removed);
            build[1].extend(added);
        }
    }
    for [removed, added] in by_build.into_values() {
        if may_be_worse(functions(&removed), functions(&added)) {
            let (from, to) = (removed[0].slot, added[0].slot);
            let (lost, gained) = (names(&removed), names(&added));
            let what = format!("{} lost {lost}, and {} gained {gained}", from.label(), to.label());
            unpaired(ledger, from, what);
        }
    }
    for [lacking, strays] in &pairing.strays {
        let [lacking, strays] = [lacking, strays].map(Vec::from_iter);
        if may_be_worse(functions(&lacking), functions(&strays)) {
            let (original, own) = (lacking[0].slot.label(), strays[0].slot);
            let what =
                format!("{} repeated {original}, and now has {}", own.label(), names(&strays));
            unpaired(ledger, own, what);
        }
    }
    check_inherited(ledger, pairing);
}

fn unpaired(ledger: &mut Ledger<'_>, slot: &Slot, what: String) {
    let message = format!("{what}, which may be a rename that hides a regression");
    let reason = Reason::new(ReasonCode::UnpairedKernels, message);
    ledger.waivable(slot.key(), Waivable::UnpairedKernels, reason);
}

/// A partial build that names a module another way inherits the old one, beside which the new looks added.
fn check_inherited(ledger: &mut Ledger<'_>, pairing: &Pairing<'_>) {
    let heads = || pairing.pairs.iter().map(|pair| &pair.head);
    let added = Vec::from_iter(pairing.added.iter().filter(|kernel| !kernel.slot.is_inherited));
    if added.is_empty() {
        return;
    }
    let mut inherited: FxHashMap<_, Vec<&SlotKernel<'_>>> = FxHashMap::default();
    for kernel in heads().filter(|kernel| kernel.slot.is_inherited) {
        let cpu = &*kernel.entry.target.cpu;
        let file = kernel.slot.module.rsplit('/').next().unwrap_or_default();
        inherited.entry((cpu, true, stem(&kernel.entry))).or_default().push(kernel);
        inherited.entry((cpu, false, file.into())).or_default().push(kernel);
    }
    let known: BTreeSet<_> = pairing.pairs.iter().map(|pair| pair.base.slot.key()).collect();
    let mut said = BTreeSet::new();
    for kernel in added {
        let (cpu, slot) = (&*kernel.entry.target.cpu, kernel.slot);
        let file = slot.module.rsplit('/').next().unwrap_or_default();
        let by_file =
            || inherited.get(&(cpu, false, file.into())).filter(|_| !known.contains(&slot.key()));
        let Some(old) = inherited.get(&(cpu, true, stem(&kernel.entry))).or_else(by_file) else {
            continue;
        };
        if !said.contains(&slot.key()) && may_be_worse(functions(old), [&*kernel.entry].into_iter())
        {
            said.insert(slot.key());
            let (new, old) = (slot.label(), old[0].slot.label());
            let message =
                format!("{new} may be the inherited {old} under another name, and is worse");
            let advice = "Name it as the whole build does, or submit a whole build.";
            let reason = Reason::advising(ReasonCode::SlotConflict, message, advice);
            ledger.reasons.push(reason.in_module(&slot.module));
        }
    }
}
