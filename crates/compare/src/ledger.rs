//! A policy at work: its launches, budgets and waivers, which of them were used, and the reasons so far.

use model::figures::{LDS, LOOP_SCRATCH, SCRATCH, SCRATCH_INSTRUCTIONS, VGPR_SPILLS, VGPRS, WAVES};
use model::{FunctionReport, Launch, Profile, Runs};

use super::doubt::{Doubt, Missing};
use super::judge::{Judgement, is_triton_dump};
use super::pairing::{SlotKernel, renamed};
use super::policy::Selector;
use super::waiver::{self, Waivable, Waiver};
use super::{Cause, Policy, Reason, ReasonCode, Side};

pub struct Ledger<'a> {
    pub policy: &'a Policy,
    pub reasons: Vec<Reason>,
    pub warnings: Vec<Reason>,
    runs: Runs,
    /// The profile goes by the head's names, as they fit it better than the base's.
    is_head_profiled: bool,
    used_launches: Vec<bool>,
    used_budgets: Vec<bool>,
    waivers: Vec<WaiverUse<'a>>,
}

struct WaiverUse<'a> {
    waiver: &'a Waiver,
    /// The same waiver in the base's policy.
    predecessor: Option<&'a Waiver>,
    is_used: bool,
    /// It would have waived something, if it were not spent.
    is_missed: bool,
}

impl WaiverUse<'_> {
    /// Whether it waives this cause in what `selects` says that a waiver is about.
    fn waives(&mut self, cause: Waivable, selects: impl Fn(&Waiver) -> bool) -> bool {
        let covers = |waiver: &Waiver| waiver.causes.contains(&cause) && selects(waiver);
        if !covers(self.waiver) {
            return false;
        }
        let lasts = self.waiver.standing || cause.recurs();
        let is_spent = !lasts && self.predecessor.is_some_and(covers);
        self.is_used |= !is_spent;
        self.is_missed |= is_spent;
        !is_spent
    }
}

impl<'a> Ledger<'a> {
    pub fn new(
        policy: &'a Policy,
        base_policy: Option<&'a Policy>,
        reasons: Vec<Reason>,
        warnings: Vec<Reason>,
    ) -> Self {
        let earlier = base_policy.map_or(&[][..], |base| &base.waivers);
        let waivers = policy.waivers.iter().zip(waiver::predecessors(earlier, &policy.waivers));
        let unused = |(waiver, predecessor)| WaiverUse {
            waiver,
            predecessor,
            is_used: false,
            is_missed: false,
        };
        Self {
            policy,
            reasons,
            warnings,
            runs: Runs::default(),
            is_head_profiled: false,
            used_launches: vec![false; policy.launches.len()],
            used_budgets: vec![false; policy.budgets.len()],
            waivers: waivers.map(unused).collect(),
        }
    }

    pub fn follow_profile(&mut self, profile: Option<&Profile>, sides: [&Side; 2]) {
        if let Some(profile) = profile {
            let rename = |name: &str| renamed(&self.policy.renames, name).map(String::from);
            let [base, head] = sides.map(|side| {
                let reports = side.slots.iter().filter_map(|slot| slot.report());
                profile.runs_with_renames(reports.flat_map(|report| &report.functions), &rename)
            });
            self.is_head_profiled =
                base.is_empty() || head.matched_percent() > base.matched_percent();
            self.runs = if self.is_head_profiled { head } else { base };
        }
        let fault = match profile {
            Some(_) if self.runs.is_empty() => {
                "the profile has none of these kernels, so it was not used"
            }
            None if self.policy.gate.min_share_percent > 0.0 => {
                "min_share_percent has no profile to go by, so every kernel is gated"
            }
            _ => return,
        };
        self.warnings.push(Reason::new(ReasonCode::NoProfile, fault));
    }

    /// The side of a pair that the profile knows by name.
    fn profiled<'f, T>(&self, base: &'f T, head: &'f T) -> &'f T {
        if self.is_head_profiled { head } else { base }
    }

    /// A kernel's share of the profile's GPU time.
    pub fn share_percent(
        &self,
        base: Option<&FunctionReport>,
        head: Option<&FunctionReport>,
    ) -> Option<f64> {
        self.runs.share_percent((*self.profiled(&base, &head))?)
    }

    /// The profile's launches of a kernel, the longest running first.
    pub fn profiled_launches(&self, base: &FunctionReport, head: &FunctionReport) -> Vec<Launch> {
        let static_lds = [base, head].map(|side| side.resources.lds_bytes.unwrap_or(0));
        let mut launches = self.runs.launches(&self.profiled(base, head).name, head, &static_lds);
        // LDS that the kernel shows no use for may be the static LDS of an older build, and must hide no loss.
        if head.resources.dynamic_lds_bytes == Some(0) {
            let with_lds = launches.iter().filter(|launch| launch.dynamic_lds > Some(0));
            let without = with_lds.map(|&launch| Launch { dynamic_lds: None, ..launch });
            launches.extend(Vec::from_iter(without));
        }
        launches
    }

    /// Why the policy lets these pass in a kernel that takes so little time, if it does.
    pub fn too_cold(
        &self,
        base: &FunctionReport,
        head: &FunctionReport,
        causes: &[Cause],
    ) -> Option<String> {
        let share = self.runs.most_share_percent(self.profiled(base, head));
        let least = self.policy.gate.min_share_percent;
        let is_gated = self.runs.is_empty()
            || share >= least
            || causes.iter().any(|cause| {
                matches!(cause, Cause::CannotLaunch | Cause::BecameStub | Cause::Budget)
            });
        (!is_gated).then(|| {
            format!("the policy gates kernels with {least}% of the GPU time, and it has {share}% at most")
        })
    }

    /// Gives the kernel what the policy knows of its launch. Each fact is that of the first rule to give it.
    pub fn launch(&mut self, kernel: &mut SlotKernel<'_>) {
        let mut launch = Launch::default();
        for (rule, used) in self.policy.launches.iter().zip(&mut self.used_launches) {
            if rule.selector().matches_kernel(kernel) {
                launch = launch.or(rule.launch());
                *used = true;
            }
        }
        if launch != Launch::default() {
            kernel.entry.launch(launch);
        }
    }

    /// The budgets that the kernel breaks, in words. One that has not changed is held to them as it is forecast.
    pub fn hold_to_budgets(
        &mut self,
        kernel: &SlotKernel<'_>,
        has_changed: bool,
        judgement: &mut Judgement,
    ) -> Vec<String> {
        let head = &kernel.entry;
        let mut broken = Vec::new();
        for (budget, used) in self.policy.budgets.iter().zip(&mut self.used_budgets) {
            if !budget.selector().matches_kernel(kernel) {
                continue;
            }
            *used = true;
            if budget.excepts(kernel) {
                continue;
            }
            for (figure, bound) in budget.bounds() {
                let of_registers =
                    [WAVES, VGPRS, VGPR_SPILLS, SCRATCH, SCRATCH_INSTRUCTIONS, LOOP_SCRATCH];
                if has_changed && is_triton_dump(head) && of_registers.contains(&figure) {
                    judgement.doubts.push((Doubt::TritonDump, Some(Cause::Budget)));
                    continue;
                }
                let Some((value, range)) = (figure.of)(head).zip(figure.range(head)) else {
                    judgement.doubts.push((Doubt::Unknown(Missing::Budgeted), None));
                    continue;
                };
                let ends = if has_changed { range } else { [value; 2] };
                let breaks = ends.map(|end| figure.is_worse(end, bound));
                judgement.conclude(Cause::Budget, breaks == [true; 2], breaks.contains(&true));
                if breaks == [true; 2] {
                    let side = if figure.more_is_better { "under" } else { "over" };
                    broken
                        .push(format!("{}: {value} is {side} the budget of {bound}", figure.label));
                } else if [WAVES, LDS].contains(&figure)
                    && head.resources.dynamic_lds_bytes.is_none()
                {
                    judgement.doubts.push((Doubt::Unknown(Missing::DynamicLds), None));
                } else if head.lower_bound && ![LDS, VGPR_SPILLS].contains(&figure) {
                    judgement.doubts.push((Doubt::Floor, Some(Cause::Budget)));
                }
            }
        }
        broken
    }

    /// The reasons of the waivers that together cover all of these.
    pub fn waive(&mut self, kernel: &SlotKernel<'_>, causes: &[Cause]) -> Option<String> {
        let selects = |waiver: &Waiver| {
            waiver.selector().matches_kernel(kernel) && waiver.allows(&kernel.entry)
        };
        let mut open = causes.to_vec();
        let mut reasons = Vec::new();
        for rule in &mut self.waivers {
            let before = open.len();
            open.retain(|&cause| !rule.waives(cause.into(), selects));
            if open.len() < before {
                reasons.push(rule.waiver.reason.as_str());
            }
        }
        open.is_empty().then(|| reasons.join("; "))
    }

    /// Adds a reason about a module, target and variant, or a warning if the policy waives it.
    pub fn waivable(&mut self, key: (&str, &str, Option<&str>), cause: Waivable, reason: Reason) {
        let mut reason = reason.in_module(key.0);
        for rule in &mut self.waivers {
            if rule.waives(cause, |waiver| waiver.selector().matches_key(key)) {
                reason.message += &format!(" (waived: {})", rule.waiver.reason);
                return self.warnings.push(reason);
            }
        }
        self.reasons.push(reason);
    }

    pub fn warn_of_unused_rules(&mut self) {
        let unmatched = |code, rule: &str, selector: Selector<'_>| {
            Reason::new(code, format!("the {rule} for {} matches no kernel", selector.describe()))
        };
        for (rule, _) in self.policy.launches.iter().zip(&self.used_launches).filter(|it| !it.1) {
            self.warnings.push(unmatched(ReasonCode::UnusedLaunch, "launch", rule.selector()));
        }
        for (rule, _) in self.policy.budgets.iter().zip(&self.used_budgets).filter(|it| !it.1) {
            self.warnings.push(unmatched(ReasonCode::UnusedBudget, "budget", rule.selector()));
        }
        for rule in self.waivers.iter().filter(|rule| !rule.is_used && !rule.waiver.standing) {
            let subject = format!("the waiver for {}", rule.waiver.selector().describe());
            self.warnings.push(if rule.is_missed {
                let message = format!("{subject} is the base's too, so it covers no later change");
                let advice = "Run `wavegauge accept` if this one is meant, or set standing = true.";
                Reason::advising(ReasonCode::UnusedWaiver, message, advice)
            } else {
                Reason::new(ReasonCode::UnusedWaiver, format!("{subject} waives nothing"))
            });
        }
    }
}
