//! A policy at work: its launches, budgets and waivers, which of them were used, and the reasons so far.

use model::figures::{LDS, VGPR_SPILLS, WAVES};
use model::{FunctionReport, Launch, Profile, Runs};

use super::doubt::{Doubt, Missing};
use super::judge::Judgement;
use super::pairing::Kernel;
use super::policy::{Selector, Waivable};
use super::{Cause, Policy, Reason, ReasonCode, Side};

pub struct Ledger<'a> {
    pub policy: &'a Policy,
    pub reasons: Vec<Reason>,
    pub warnings: Vec<Reason>,
    pub runs: Runs<'a>,
    used_launches: Vec<bool>,
    used_budgets: Vec<bool>,
    used_waivers: Vec<bool>,
}

impl<'a> Ledger<'a> {
    pub fn new(policy: &'a Policy, reasons: Vec<Reason>, warnings: Vec<Reason>) -> Self {
        Self {
            policy,
            reasons,
            warnings,
            runs: Runs::default(),
            used_launches: vec![false; policy.launches.len()],
            used_budgets: vec![false; policy.budgets.len()],
            used_waivers: vec![false; policy.waivers.len()],
        }
    }

    pub fn follow_profile(&mut self, profile: Option<&'a Profile>, sides: [&Side; 2]) {
        let reports =
            sides.into_iter().flat_map(|side| &side.slots).filter_map(|slot| slot.report());
        self.runs = profile
            .map(|it| it.runs(reports.flat_map(|report| &report.functions)))
            .unwrap_or_default();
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

    /// A kernel's share of the profile's GPU time, under its name on either side.
    pub fn share_percent(
        &self,
        base: Option<&FunctionReport>,
        latest: &FunctionReport,
    ) -> Option<f64> {
        self.runs.share_percent(latest).or_else(|| self.runs.share_percent(base?))
    }

    /// The profile's launches of a kernel, the longest running first.
    pub fn profiled_launches(&self, base: &FunctionReport, head: &FunctionReport) -> Vec<Launch> {
        // Either side may be the one that was profiled. The smaller static part leaves a change in it to be seen.
        let static_lds = base.resources.lds_bytes.min(head.resources.lds_bytes).unwrap_or(0);
        let run = self.runs.of(head).or_else(|| self.runs.of(base));
        run.map_or(Vec::new(), |run| run.launches(head, static_lds))
    }

    /// Why the policy lets these pass in a kernel of this share, if it does.
    pub fn too_cold(&self, share_percent: Option<f64>, causes: &[Cause]) -> Option<String> {
        let (share, least) = (share_percent.unwrap_or(0.0), self.policy.gate.min_share_percent);
        let is_gated = self.runs.is_empty()
            || share >= least
            || causes.iter().any(|cause| matches!(cause, Cause::CannotLaunch | Cause::Budget));
        (!is_gated).then(|| {
            format!("the policy gates kernels with {least}% of the GPU time, and it has {share}%")
        })
    }

    /// Gives the kernel what the policy knows of its launch. Each fact is that of the first rule to give it.
    pub fn launch(&mut self, kernel: &mut Kernel<'_>) {
        let mut launch = Launch::default();
        for (rule, used) in self.policy.launches.iter().zip(&mut self.used_launches) {
            if rule.get_ref().selector().matches_kernel(kernel) {
                (launch, *used) = (launch.or(rule.get_ref().launch()), true);
            }
        }
        if launch != Launch::default() {
            kernel.entry.launch(launch);
        }
    }

    /// The budgets that the kernel breaks, in words. One that has not changed is held to them as it is forecast.
    pub fn hold_to_budgets(
        &mut self,
        kernel: &Kernel<'_>,
        has_changed: bool,
        judgement: &mut Judgement,
    ) -> Vec<String> {
        let (head, mut broken) = (&kernel.entry, Vec::new());
        for (budget, used) in self.policy.budgets.iter().zip(&mut self.used_budgets) {
            if !budget.get_ref().selector().matches_kernel(kernel) {
                continue;
            }
            *used = true;
            for (figure, bound) in budget.get_ref().bounds() {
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
    pub fn waive(&mut self, kernel: &Kernel<'_>, causes: &[Cause]) -> Option<String> {
        let mut open: Vec<Waivable> = causes.iter().map(|&cause| cause.into()).collect();
        let mut reasons = Vec::new();
        for (waiver, used) in self.policy.waivers.iter().zip(&mut self.used_waivers) {
            let waiver = waiver.get_ref();
            if open.iter().any(|cause| waiver.causes.contains(cause))
                && waiver.selector().matches_kernel(kernel)
            {
                open.retain(|cause| !waiver.causes.contains(cause));
                reasons.push(waiver.reason.as_str());
                *used = true;
            }
        }
        open.is_empty().then(|| reasons.join("; "))
    }

    /// Adds a reason about a module, target and variant, or a warning if the policy waives it.
    pub fn waivable(&mut self, key: (&str, &str, Option<&str>), cause: Waivable, reason: Reason) {
        let mut waivers = self.policy.waivers.iter().map(|waiver| waiver.get_ref()).enumerate();
        let mut reason = reason.in_module(key.0);
        match waivers.find(|(_, w)| w.causes.contains(&cause) && w.selector().matches_key(key)) {
            Some((index, waiver)) => {
                self.used_waivers[index] = true;
                reason.message += &format!(" (waived: {})", waiver.reason);
                self.warnings.push(reason);
            }
            None => self.reasons.push(reason),
        }
    }

    pub fn warn_of_unused_rules(&mut self) {
        let policy = self.policy;
        let mut warn =
            |code, used: &[bool], selectors: Vec<Selector<'_>>, [rule, fault]: [&str; 2]| {
                for (selector, _) in selectors.into_iter().zip(used).filter(|(_, used)| !**used) {
                    let message = format!("the {rule} for {} {fault}", selector.describe());
                    self.warnings.push(Reason::new(code, message));
                }
            };
        let launches = policy.launches.iter().map(|rule| rule.get_ref().selector()).collect();
        warn(
            ReasonCode::UnusedLaunch,
            &self.used_launches,
            launches,
            ["launch", "matches no kernel"],
        );
        let budgets = policy.budgets.iter().map(|rule| rule.get_ref().selector()).collect();
        warn(
            ReasonCode::UnusedBudget,
            &self.used_budgets,
            budgets,
            ["budget", "matches no kernel"],
        );
        let waivers = policy.waivers.iter().map(|rule| rule.get_ref().selector()).collect();
        warn(ReasonCode::UnusedWaiver, &self.used_waivers, waivers, ["waiver", "waives nothing"]);
    }
}
