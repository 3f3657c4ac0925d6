//! How the head's policy lets more through than the base's, so that a reviewer sees it beside the verdict.

use super::policy::{BaselineRules, GateRules, OnPredicted, OnUnknown, Tolerance};
use super::{Policy, waiver};

/// A phrase for each change that could turn a red or an inconclusive verdict into a pass. The widest come first.
pub fn changes(base: &Policy, head: &Policy) -> Vec<String> {
    // Every key is named, so that a new one does not compile until it is handled here.
    let Policy {
        predicted,
        unknown,
        tolerance: Tolerance { occupancy_percent, vgpr_spills, scratch_bytes, loop_cycles_percent },
        gate: GateRules { also: _, ignore: _, min_share_percent },
        baseline: BaselineRules { sources },
        exclude,
        launches,
        renames,
        budgets,
        waivers: _,
    } = head;
    let mut changes = Vec::new();

    match (base.predicted, predicted) {
        (OnPredicted::Gate | OnPredicted::Inconclusive, OnPredicted::Warn) => {
            changes.push("predicted is now warn".to_owned());
        }
        (OnPredicted::Inconclusive, OnPredicted::Gate) => {
            changes.push("predicted is now gate".to_owned());
        }
        _ => {}
    }
    if (base.unknown, *unknown) == (OnUnknown::Inconclusive, OnUnknown::Warn) {
        changes.push("unknown is now warn".to_owned());
    }
    let allowances: [(&str, f64, f64); _] = [
        ("occupancy_percent", base.tolerance.occupancy_percent.into(), (*occupancy_percent).into()),
        ("vgpr_spills", base.tolerance.vgpr_spills.into(), (*vgpr_spills).into()),
        ("scratch_bytes", base.tolerance.scratch_bytes.into(), (*scratch_bytes).into()),
        (
            "loop_cycles_percent",
            base.tolerance.loop_cycles_percent.into(),
            (*loop_cycles_percent).into(),
        ),
        ("min_share_percent", base.gate.min_share_percent, *min_share_percent),
    ];
    for (key, before, after) in allowances {
        if after > before {
            changes.push(format!("{key} rose from {before} to {after}"));
        }
    }
    for cause in base.gate.harms().filter(|&cause| head.gate.harms().all(|kept| kept != cause)) {
        changes.push(format!("{} no longer gates", cause.name()));
    }

    // With no sources, no skipped commit is trusted. With some, the fewer there are, the more are.
    if base.baseline.sources.is_empty() && !sources.is_empty() {
        changes.push(format!("baseline sources are now only {}", sources.join(", ")));
    } else if !sources.is_empty() {
        for pattern in lacking(&base.baseline.sources, sources) {
            changes.push(format!("baseline sources lost {pattern}"));
        }
    }
    for pattern in lacking(exclude, &base.exclude) {
        changes.push(format!("exclude gained {pattern}"));
    }

    for budget in &base.budgets {
        for (figure, bound) in budget.bounds() {
            if !budgets.iter().any(|kept| kept.is_as_tight_as(budget, figure, bound)) {
                let kernels = budget.selector().describe();
                let label = figure.label;
                changes.push(format!("the budget of {bound} {label} for {kernels} was eased"));
            }
        }
    }
    // Any launch can hide a loss, and the first to give a fact wins, so their order counts too.
    let kept = launches.iter().zip(&base.launches).take_while(|(new, old)| new == old).count();
    if let Some(rule) = launches.get(kept).or(base.launches.get(kept)) {
        changes.push(format!("the launches differ, from that for {}", rule.selector().describe()));
    }
    if *renames != base.renames {
        changes.push("the renames differ".to_owned());
    }

    let predecessors = waiver::predecessors(&base.waivers, &head.waivers);
    for (waiver, predecessor) in head.waivers.iter().zip(predecessors) {
        let kind = if waiver.standing { "standing waiver" } else { "waiver" };
        let kernels = waiver.selector().describe();
        match predecessor {
            None => changes.push(format!("a new {kind} for {kernels}")),
            Some(earlier) if waiver.goes_beyond(earlier) => {
                changes.push(format!("a wider {kind} for {kernels}"));
            }
            Some(_) => {}
        }
    }
    changes
}

/// The patterns of `these` that `those` lacks.
fn lacking<'a>(these: &'a [String], those: &[String]) -> impl Iterator<Item = &'a String> {
    let those = rustc_hash::FxHashSet::from_iter(those);
    these.iter().filter(move |pattern| !those.contains(pattern))
}
