//! Turns two sides into rows, reasons and a verdict, under a policy.

use std::collections::{BTreeMap, BTreeSet};

use model::{Basis, FunctionKind};

use super::doubt::Doubt;
use super::harm::Harm;
use super::judge::{self, Judgement};
use super::ledger::Ledger;
use super::pairing::{Pair, Pairing, SlotKernel, stem};
use super::policy::{OnPredicted, OnUnknown};
use super::rows::{basis, rank, summarize};
use super::*;

pub struct Gate<'a> {
    ledger: Ledger<'a>,
    with_functions: bool,
    rows: Vec<Row>,
    /// Device functions that grew, each with whether its module has kernels too.
    grown_functions: Vec<(Reason, bool)>,
    compiler_changes: BTreeMap<(String, String), u32>,
    /// The rows that each doubt is about. It gives one reason for a slot.
    doubts: BTreeMap<(SlotKey<'a>, Doubt), (&'a Slot, Vec<usize>)>,
}

impl<'a> Gate<'a> {
    pub fn new(ledger: Ledger<'a>, with_functions: bool) -> Self {
        Self {
            ledger,
            with_functions,
            rows: Vec::new(),
            grown_functions: Vec::new(),
            compiler_changes: BTreeMap::new(),
            doubts: BTreeMap::new(),
        }
    }

    pub fn run(mut self, base: &'a Side, head: &'a Side, baseline: Option<Baseline>) -> Comparison {
        modules::check_side(&mut self.ledger, base, "base");
        modules::check_side(&mut self.ledger, head, "head");
        modules::check_unread(&mut self.ledger, base, head);

        let mut pairing = Pairing::default();
        let mut emptied = Vec::new();
        for (before, after) in slot_pairs(base, head) {
            // A file too broken to name its target may be that of any.
            let may_be_broken = |side: &Side| {
                let own = before.or(after).map(|slot| (&slot.module, &slot.variant));
                side.slots.iter().any(|it| {
                    it.target.is_empty()
                        && it.report().is_none()
                        && Some((&it.module, &it.variant)) == own
                })
            };
            let is_known = |slot: Option<&Slot>, side: &Side| {
                slot.map_or_else(
                    || side.is_whole() && !may_be_broken(side),
                    |slot| slot.report().is_some(),
                )
            };
            let (old, new) = (self.kernels(before), self.kernels(after));
            let is_emptied = match (before, after) {
                (Some(before), Some(after)) => self.check_slots(before, after),
                (_, after) => after.is_none() && is_known(None, head),
            };
            emptied.extend(before.filter(|_| is_emptied).map(|slot| (slot, after.is_some())));
            if is_known(before, base) && is_known(after, head) {
                pairing.add_slot(old, new);
            } else {
                for kernel in old {
                    self.add_row(Judgement::of(KernelStatus::Uncompared), Some(kernel), None);
                }
                for kernel in new {
                    self.add_row(Judgement::of(KernelStatus::Uncompared), None, Some(kernel));
                }
            }
        }
        let pairing = pairing.finish(base, head, &self.ledger.policy.renames);
        modules::check_leftovers(&mut self.ledger, &pairing, &emptied);

        // An autotuner tries configurations that are too large, and drops them.
        let heads = pairing.pairs.iter().map(|pair| &pair.head).chain(&pairing.added);
        let tuned = |kernel: &SlotKernel<'_>| {
            (kernel.entry.target.cpu.clone(), stem(&kernel.entry).into_owned())
        };
        let has_dead = pairing.added.iter().any(|kernel| judge::cannot_launch(&kernel.entry));
        let launched = heads.filter(|kernel| has_dead && !judge::cannot_launch(&kernel.entry));
        let launched = BTreeSet::from_iter(launched.map(tuned));

        for pair in pairing.pairs {
            self.add_pair(pair);
        }
        for kernel in pairing.removed {
            self.add_row(Judgement::of(KernelStatus::Removed), Some(kernel), None);
        }
        for mut kernel in pairing.added {
            let launches = self.ledger.profiled_launches(&kernel.entry, &kernel.entry);
            if let Some(&launch) = launches.first() {
                kernel.entry.launch(launch);
            }
            let is_dropped = kernel.entry.resources.dynamic_lds_bytes > Some(0)
                && launched.contains(&tuned(&kernel));
            let mut judgement = if is_dropped {
                Judgement::of(KernelStatus::Added)
            } else {
                Judgement::of_new(&kernel.entry)
            };
            judgement.doubts.extend(self.wants_measured(&kernel.entry));
            self.add_row(judgement, None, Some(kernel));
        }
        Comparison { inferred_renames: pairing.inferred, ..self.finish(base, head, baseline) }
    }

    fn kernels(&mut self, slot: Option<&'a Slot>) -> Vec<SlotKernel<'a>> {
        let mut kernels = slot.map_or(Vec::new(), |slot| slot.kernels(self.with_functions));
        for kernel in &mut kernels {
            self.ledger.launch(kernel);
        }
        kernels
    }

    /// Looks at a slot that both sides have. Returns whether it has lost all its kernels.
    fn check_slots(&mut self, base: &Slot, head: &Slot) -> bool {
        let (Some(old), Some(new)) = (base.report(), head.report()) else { return false };
        modules::check_options(&mut self.ledger, base, head);
        if let Some(change) = compiler_change(base, head) {
            *self.compiler_changes.entry(change).or_default() += 1;
        }
        let is_emptied = has_kernels(old) && !has_kernels(new);
        if !is_emptied
            && !self.with_functions
            && let Some(name) = libraries::first_grown(old, new)
        {
            let message = format!(
                "the device function {name} of {} grew, which a kernel that calls it through a \
                 pointer or from another module does not show",
                head.label()
            );
            let reason = Reason::new(ReasonCode::UngatedFunctions, message).in_module(&head.module);
            self.grown_functions.push((reason, has_kernels(new)));
        }
        is_emptied
    }

    fn add_pair(&mut self, Pair { base, head, is_guess }: Pair<'a>) {
        let (mut judgement, [base, head]) = self.judge_as_launched([base, head]);
        if judge::mismatch(&base.entry, &head.entry).is_none() {
            if head.entry.basis == Basis::Predicted
                && compiler_change(base.slot, head.slot).is_some()
            {
                judgement.doubts.push((Doubt::Compiler, None));
            }
            if !judge::same_code(&base.entry, &head.entry) {
                judgement.doubts.extend(self.wants_measured(&head.entry));
            }
        }
        if is_guess {
            judgement.doubt_registers(Doubt::Namesakes);
        }
        self.add_row(judgement, Some(base), Some(head));
    }

    /// Judges the pair at each launch that the profile has, and keeps the worst, or of equals the longest running.
    fn judge_as_launched(&self, pair: [SlotKernel<'a>; 2]) -> (Judgement, [SlotKernel<'a>; 2]) {
        let judge = |pair: [SlotKernel<'a>; 2]| {
            (Judgement::of_pair(&pair[0], &pair[1], self.ledger.policy), pair)
        };
        let launches = self.ledger.profiled_launches(&pair[0].entry, &pair[1].entry);
        let launched = launches.into_iter().map(|launch| {
            let mut pair = pair.clone();
            for kernel in &mut pair {
                kernel.entry.launch(launch);
            }
            judge(pair)
        });
        let worst = launched.min_by_key(|(it, _)| {
            (it.causes.is_empty(), it.causes.first().copied(), it.doubts.is_empty())
        });
        worst.unwrap_or_else(|| judge(pair))
    }

    fn wants_measured(&self, entry: &Entry) -> Option<(Doubt, Option<Cause>)> {
        let is_wanted = self.ledger.policy.predicted == OnPredicted::Inconclusive;
        (is_wanted && entry.basis == Basis::Predicted).then_some((Doubt::Predicted, None))
    }

    fn add_row(
        &mut self,
        mut judgement: Judgement,
        base: Option<SlotKernel<'a>>,
        head: Option<SlotKernel<'a>>,
    ) {
        let Some(latest) = head.as_ref().or(base.as_ref()) else { return };
        let slot = latest.slot;
        let entry = &latest.entry;
        let mut over_budget = Vec::new();
        let is_stub = entry.stub && base.as_ref().is_none_or(|base| base.entry.stub);
        if head.is_some() && !is_stub && !self.ledger.policy.budgets.is_empty() {
            let is_same = base.as_ref().is_some_and(|base| judge::same_code(&base.entry, entry));
            over_budget = self.ledger.hold_to_budgets(latest, !is_same, &mut judgement);
        }
        let Judgement { mut status, causes, harms, gains, mut doubts, worse_at, .. } = judgement;
        if let Some(base) =
            base.as_ref().filter(|base| entry.stub && !base.entry.stub && causes.is_empty())
        {
            let message = format!(
                "{:.200} in {} is now a stub: every path through it traps",
                base.entry.display_name,
                slot.label()
            );
            self.ledger
                .warnings
                .push(Reason::new(ReasonCode::BecameStub, message).in_module(&slot.module));
        }
        let [before, after] = [&base, &head].map(|side| side.as_ref().map(|it| &*it.entry));
        let share_percent = self.ledger.share_percent(before, after);
        // A profile cannot know a kernel that is new.
        let waive = |ledger: &mut Ledger<'_>, causes: &[Cause]| {
            ledger.waive(latest, causes).or_else(|| ledger.too_cold(before?, entry, causes))
        };
        let mut waived = None;
        if !causes.is_empty() {
            status = KernelStatus::Regressed;
            waived = waive(&mut self.ledger, &causes);
            let gates = self.ledger.policy.predicted == OnPredicted::Gate;
            if waived.is_none() && entry.basis == Basis::Predicted && !gates {
                waived = Some("the policy does not fail on predicted figures".to_owned());
                doubts.extend(self.wants_measured(entry));
            }
        }
        // What a doubt may hide no longer matters if the kernel fails anyway, or that is waived.
        let fails = !causes.is_empty() && waived.is_none();
        let hidden = doubts.iter().filter_map(|&(_, hidden)| hidden);
        let possible = BTreeSet::from_iter(hidden.filter(|cause| fails && !causes.contains(cause)));
        doubts.retain(|(_, hidden)| {
            hidden.is_none_or(|cause| !fails && waive(&mut self.ledger, &[cause]).is_none())
        });
        let mut doubts = Vec::from_iter(doubts.into_iter().map(|(doubt, _)| doubt));
        doubts.sort_unstable();
        doubts.dedup();
        for &doubt in &doubts {
            let (_, rows) = self.doubts.entry((slot.key(), doubt)).or_insert((slot, Vec::new()));
            rows.push(self.rows.len());
        }

        let former =
            |now: &String, then: Option<&String>| then.filter(|then| *then != now).cloned();
        let first_harm = harms.iter().find(|harm| causes.first() == Some(&harm.cause));
        let source = first_harm.and_then(|harm| harm.source.clone());
        let pair = base.as_ref().zip(head.as_ref()).filter(|_| status != KernelStatus::Unchanged);
        let changed_inputs =
            pair.map_or(Vec::new(), |(base, head)| model::changed_inputs(&base.entry, &head.entry));
        let compilers = pair.and_then(|(base, head)| compiler_change(base.slot, head.slot));
        self.rows.push(Row {
            module: slot.module.clone(),
            name: entry.name.clone(),
            target: latest.target().to_owned(),
            variant: slot.variant.clone(),
            status,
            causes,
            changed_inputs,
            compilers: compilers.map(Into::into),
            possible_causes: possible.into_iter().collect(),
            noted: harms.iter().map(|harm| harm.cause).collect(),
            harm: harms.iter().map(Harm::sentence).collect(),
            gains,
            open: doubts.iter().map(|doubt| doubt.subject()).collect(),
            doubts: doubts.into_iter().map(Doubt::code).collect(),
            worse_at,
            over_budget,
            renamed_from: former(&entry.name, base.as_ref().map(|base| &base.entry.name)),
            moved_from: former(&slot.module, base.as_ref().map(|base| &base.slot.module)),
            waived,
            share_percent,
            cure: None,
            source,
            base: base.map(|kernel| kernel.entry),
            head: head.map(|kernel| kernel.entry),
        });
    }

    fn report_doubts(&mut self) {
        for ((_, doubt), (slot, rows)) in std::mem::take(&mut self.doubts) {
            let rows = Vec::from_iter(rows.into_iter().map(|row| &self.rows[row]));
            let names = Vec::from_iter(rows.iter().map(|row| row.latest().display_name.as_str()));
            let (mut what, advice) = doubt.words();
            if doubt == Doubt::Launch {
                what += &format!(" at {}", words::sizes(rows.iter().flat_map(|row| &row.worse_at)));
            }
            let message = format!("{} in {}: {what}", words::some_of(&names), slot.label());
            let advice = advice.unwrap_or(doubt.code().advice());
            let reason = Reason::advising(doubt.code(), message, advice).in_module(&slot.module);
            if doubt.only_warns(self.ledger.policy) {
                self.ledger.warnings.push(reason);
            } else {
                self.ledger.reasons.push(reason);
            }
        }
    }

    fn finish(mut self, base: &Side, head: &Side, baseline: Option<Baseline>) -> Comparison {
        self.report_doubts();
        let Self { mut ledger, mut rows, .. } = self;
        let heads = || rows.iter().flat_map(|row| &row.head);
        if ledger.reasons.is_empty() && heads().next().is_none() {
            ledger
                .reasons
                .push(Reason::new(ReasonCode::NoKernels, "the head has no kernel or shader"));
        }
        // Only a kernel whose figures are a floor can call what its own figures leave out.
        let may_be_called =
            heads().any(|head| head.lower_bound && head.kind != FunctionKind::Function);
        for (reason, is_beside_kernels) in self.grown_functions {
            if may_be_called && ledger.policy.unknown != OnUnknown::Warn {
                ledger.reasons.push(reason);
            } else if may_be_called || !is_beside_kernels {
                ledger.warnings.push(reason);
            }
        }
        ledger.warn_of_unused_rules();
        rows.sort_by(|a, b| rank(a).cmp(&rank(b)));
        // A loss against a stand-in may be that of a commit between the two. A budget needs no base.
        let is_true_base =
            !matches!(base.state, SideState::StandIn(_) | SideState::AwaitsBaseline(_));
        let fails =
            |row: &Row| row.fails() && (is_true_base || row.causes.contains(&Cause::Budget));
        let verdict = if rows.iter().any(fails) {
            Verdict::Regression
        } else if ledger.reasons.is_empty() {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
        let changes = self.compiler_changes.into_iter();
        Comparison {
            verdict,
            base: base.commit.clone(),
            head: head.commit.clone(),
            baseline,
            basis: basis(&rows),
            compiler_changes: changes
                .map(|((base, head), modules)| CompilerChange { base, head, modules })
                .collect(),
            inferred_renames: Vec::new(),
            reasons: ledger.reasons,
            warnings: ledger.warnings,
            looser_policy: Vec::new(),
            coverage: rows::coverage(&rows, base, head),
            summary: summarize(rows.iter()),
            totals: totals::totals(rows.iter().filter(|row| !row.was_stub())),
            targets: totals::by_target(&rows),
            length: Length::default(),
            groups: None,
            kernels: rows,
        }
    }
}

/// The uploader's names are held against each other, and so are the files'; never one of each.
fn compiler_change(base: &Slot, head: &Slot) -> Option<(String, String)> {
    let named = base.compiler.as_ref().zip(head.compiler.as_ref());
    let found = base.report()?.compiler.as_ref().zip(head.report()?.compiler.as_ref());
    let (before, after) = named.into_iter().chain(found).find(|(before, after)| before != after)?;
    Some((before.clone(), after.clone()))
}
