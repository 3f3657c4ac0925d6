//! Whether one kernel got better or worse, and what keeps us from knowing.
//!
//! A cause is given only if it holds across both sides' ranges, and at every workgroup size that may be the real one.
//! One that holds for only some of those is a doubt.

use model::figures::{SCRATCH, VGPR_SPILLS, VGPRS, WAVES};
use model::{Basis, FindingCode, FunctionReport, Options};

use super::doubt::{Doubt, Missing};
use super::harm::{self, Harm};
use super::occupancy::{self, Step, Steps};
use super::pairing::SlotKernel;
use super::policy::Tolerance;
use super::{Cause, Entry, KernelStatus, Policy};

pub struct Judgement {
    pub status: KernelStatus,
    pub causes: Vec<Cause>,
    pub harms: Vec<Harm>,
    pub gains: Vec<&'static str>,
    /// Each with the cause that it may hide, if a waiver of that cause makes it moot.
    pub doubts: Vec<(Doubt, Option<Cause>)>,
    /// The runs of workgroup sizes at which occupancy fell, if it did not fall at all of them.
    pub worse_at: Vec<[u32; 2]>,
    /// A gated figure got better, across the ranges.
    better: bool,
    /// One may have got worse, if only within the tolerance.
    worse: bool,
}

impl Judgement {
    pub fn of(status: KernelStatus) -> Self {
        Self {
            status,
            causes: Vec::new(),
            harms: Vec::new(),
            gains: Vec::new(),
            doubts: Vec::new(),
            worse_at: Vec::new(),
            better: false,
            worse: false,
        }
    }

    /// Of a kernel that the base lacks.
    pub fn of_new(head: &FunctionReport) -> Self {
        let mut judgement = Self::of(KernelStatus::Added);
        if !head.stub {
            judgement.launch(None, head, true);
        }
        judgement
    }

    pub fn of_pair(base: &SlotKernel<'_>, head: &SlotKernel<'_>, policy: &Policy) -> Self {
        let mut judgement = Self::of(KernelStatus::Unchanged);
        if base.entry.is(&head.entry) {
            return judgement;
        }
        let mismatch = mismatch(&base.entry, &head.entry).or_else(|| other_options(base, head));
        let (base, head) = (&base.entry, &head.entry);
        if mismatch.is_none() && same_code(base, head) {
            return judgement;
        }
        // A stub does no work, so its figures are nothing to gain or lose against.
        if base.stub || head.stub {
            if !head.stub {
                judgement.launch(None, head, true);
            } else if !base.stub {
                judgement.harms.push(Harm::became_stub(head));
                judgement.causes.extend(policy.gate.harms().find(|&it| it == Cause::BecameStub));
            }
            let is_same = base.stub == head.stub && same_figures(base, head);
            return Self {
                status: if is_same { KernelStatus::Unchanged } else { KernelStatus::Changed },
                ..judgement
            };
        }
        // The same instructions under the same limits get the same registers, whatever those are.
        let with_ranges = !same_instructions(base, head) || base.limits != head.limits;
        if !cannot_launch(base) {
            judgement.launch(Some(base), head, with_ranges);
        }
        if let Some(doubt) = mismatch {
            judgement.doubts.push((doubt, None));
        } else {
            if with_ranges && (is_triton_dump(base) || is_triton_dump(head)) {
                judgement.doubt_registers(Doubt::TritonDump);
            } else if !base.lower_bound || head.lower_bound {
                // Otherwise, what is over a floor may be what the base really had.
                judgement.spills(base, head, policy.tolerance, with_ranges);
                judgement.occupancy(base, head, policy.tolerance, with_ranges);
            }
            judgement.doubt_figures(base, head);
            judgement.loops(base, head, policy);
        }
        judgement.causes.sort_unstable();
        let is_sure = judgement.doubts.iter().all(|(doubt, _)| matches!(doubt, Doubt::Unknown(_)));
        judgement.status = if !judgement.causes.is_empty() {
            KernelStatus::Regressed
        } else if judgement.better && !judgement.worse && is_sure {
            KernelStatus::Improved
        } else if mismatch.is_none() && judgement.harms.is_empty() && same_figures(base, head) {
            KernelStatus::Unchanged
        } else {
            KernelStatus::Changed
        };
        judgement
    }

    pub fn conclude(&mut self, cause: Cause, is_certain: bool, is_possible: bool) {
        if is_certain && !self.causes.contains(&cause) {
            self.causes.push(cause);
        } else if is_possible && !is_certain {
            self.doubts.push((Doubt::Forecast, Some(cause)));
        }
    }

    /// `base` is the kernel as it was, if it did any work.
    fn launch(&mut self, base: Option<&FunctionReport>, head: &FunctionReport, with_ranges: bool) {
        let [fewest, most] = match WAVES.range(head).filter(|_| with_ranges && head.range.is_some())
        {
            Some(range) => range,
            None => [u32::from(!cannot_launch(head)); 2],
        };
        let aborts = |it: &FunctionReport| it.finding(&FindingCode::LaunchBoundTooLarge).is_some();
        let newly_aborts = aborts(head) && !base.is_some_and(aborts);
        self.conclude(Cause::CannotLaunch, most == 0 || newly_aborts, fewest == 0);
    }

    fn spills(&mut self, base: &Entry, head: &Entry, tolerance: Tolerance, with_ranges: bool) {
        let mut is_certain = false;
        let mut is_possible = false;
        for (figure, allowed) in
            [(VGPR_SPILLS, tolerance.vgpr_spills), (SCRATCH, tolerance.scratch_bytes)]
        {
            let range = |function| match with_ranges {
                true => figure.range(function),
                false => (figure.of)(function).map(|value| [value; 2]),
            };
            let Some((before, after)) = range(base).zip(range(head)) else { continue };
            self.better |= after[1] < before[0];
            self.worse |= after[1] > before[0];
            is_certain |= after[0].saturating_sub(before[1]) > allowed;
            is_possible |= after[1].saturating_sub(before[0]) > allowed;
        }
        self.conclude(Cause::Spills, is_certain, is_possible);
    }

    fn occupancy(&mut self, base: &Entry, head: &Entry, tolerance: Tolerance, with_ranges: bool) {
        let Some(movement) = occupancy::movement(base, head, with_ranges) else { return };
        // Occupancy without the launch's LDS is only a ceiling, so it proves no change from a
        // figure that has it.
        let (before, after) = movement.overall.at_worst;
        self.better |= after > before && !only_first_lacks_lds(head, base);
        if only_first_lacks_lds(base, head) || cannot_launch(head) {
            return;
        }
        let is_loss = |(before, after): Step| {
            let allowed = u64::from(before) * u64::from(tolerance.occupancy_percent);
            u64::from(before.saturating_sub(after)) * 100 > allowed
        };
        self.worse |= movement.each_launch().any(|steps| steps.at_worst.1 < steps.at_worst.0);
        let is_certain = movement.always(|steps| is_loss(steps.at_best));
        let is_unsure = |steps: Steps| is_loss(steps.at_worst) && !is_loss(steps.at_best);
        self.conclude(Cause::Occupancy, is_certain, movement.each_launch().any(is_unsure));
        if !movement.always(|steps| is_loss(steps.likely)) {
            self.worse_at = movement.sizes_where(is_loss);
            if !self.worse_at.is_empty() {
                self.doubts.push((Doubt::Launch, Some(Cause::Occupancy)));
            }
        }
    }

    fn loops(&mut self, base: &FunctionReport, head: &FunctionReport, policy: &Policy) {
        let percent = policy.tolerance.loop_cycles_percent;
        let Some(mut harms) = harm::find(base, head, percent) else {
            if !same_instructions(base, head) {
                let hidden = policy.gate.harms().filter(|&cause| cause != Cause::BecameStub);
                self.doubts
                    .extend(hidden.map(|cause| (Doubt::Unknown(Missing::Loops), Some(cause))));
            }
            return;
        };
        // Triton compiles what it ships anew, and only the choice of instructions is sure to be the same.
        if is_triton_dump(base) || is_triton_dump(head) {
            harms.retain(|harm| matches!(harm.cause, Cause::MatrixLost | Cause::AtomicLoop));
        }
        for harm in harms.iter().filter(|harm| policy.gate.harms().any(|it| it == harm.cause)) {
            // Which values are spilled is the allocator's doing, so a forecast proves it only where it proves the spills.
            let is_forecast = head.range.is_some()
                && harm.cause == Cause::LoopScratch
                && head.resources.vgpr_spills > Some(0)
                && !self.causes.contains(&Cause::Spills);
            self.conclude(harm.cause, !is_forecast, true);
        }
        if !self.causes.is_empty() || !harms.is_empty() {
            let reversed = harm::find(head, base, percent).into_iter().flatten();
            self.gains.extend(reversed.filter_map(|harm| harm::as_a_gain(harm.cause)));
            if WAVES.both(base, head).is_some_and(|(before, after)| after > before)
                && !harms.is_empty()
            {
                self.gains.insert(0, "more waves");
            }
        }
        self.worse |= !harms.is_empty();
        self.harms = harms;
    }

    /// What the two entries themselves say is missing or unsure.
    fn doubt_figures(&mut self, base: &FunctionReport, head: &FunctionReport) {
        self.doubts.extend(missing_figure(base, head).map(|figure| (Doubt::Unknown(figure), None)));
        let is_unsure =
            |side: &FunctionReport| side.doubts().any(|(doubt, _)| doubt == model::Doubt::Unsure);
        if base.callees_fingerprint != head.callees_fingerprint && same_instructions(base, head) {
            self.doubts.push((Doubt::Callees, Some(Cause::Spills)));
        }
        if (base.lower_bound || head.lower_bound) && !same_kernel(base, head) {
            self.doubt_registers(Doubt::Floor);
        }
        if is_unsure(base) || is_unsure(head) {
            self.doubt_registers(Doubt::NotModelled);
        }
    }

    pub fn doubt_registers(&mut self, doubt: Doubt) {
        self.doubts.extend([Cause::Spills, Cause::Occupancy].map(|cause| (doubt, Some(cause))));
    }
}

pub fn is_triton_dump(function: &FunctionReport) -> bool {
    function.finding(&FindingCode::TritonDump).is_some()
}

/// Why two entries' figures cannot be held against each other.
pub fn mismatch(base: &Entry, head: &Entry) -> Option<Doubt> {
    if base.basis != head.basis {
        Some(Doubt::Basis)
    } else {
        (base.report().rules != head.report().rules).then_some(Doubt::Rules)
    }
}

/// An option that one side was analysed with and the other not, and that moved this kernel's figures.
/// A launch that both sides state is a fact of the build, and is judged as one.
fn other_options(base: &SlotKernel<'_>, head: &SlotKernel<'_>) -> Option<Doubt> {
    let (old, new) = (&base.slot.options, &head.slot.options);
    let (base, head) = (&*base.entry, &*head.entry);
    let one_has = |has: fn(&Options) -> bool| has(old) != has(new);
    let size = |function: &FunctionReport| function.occupancy.as_ref()?.workgroup_size;
    let [lds_before, lds_after] = [base, head].map(|side| side.resources.dynamic_lds_bytes);
    let is_forecast = head.basis == Basis::Predicted;
    let name = if is_forecast && old.pipeline() != new.pipeline() {
        "passes"
    } else if old.features != new.features && (is_forecast || base.target != head.target) {
        "features"
    } else if one_has(|options| options.dynamic_lds.is_some() || options.launches.is_some())
        && lds_before.zip(lds_after).is_some_and(|(before, after)| before != after)
    {
        "dynamic_lds"
    } else if one_has(|options| options.workgroup_size.is_some() || options.launches.is_some())
        && size(base).zip(size(head)).is_some_and(|(before, after)| before != after)
    {
        "workgroup_size"
    } else {
        return None;
    };
    Some(Doubt::Options(name))
}

pub fn cannot_launch(function: &FunctionReport) -> bool {
    function.occupancy.as_ref().is_some_and(|o| o.waves == 0 || o.waves_per_cu == Some(0))
}

fn same_instructions(base: &FunctionReport, head: &FunctionReport) -> bool {
    base.fingerprint.is_some() && base.fingerprint == head.fingerprint
}

/// Whether both entries are known to be of the same code, launched the same way.
pub fn same_code(base: &Entry, head: &Entry) -> bool {
    base.is(head)
        || (same_kernel(base, head) && base.callees_fingerprint == head.callees_fingerprint)
}

/// The same, but for what it may call unseen.
fn same_kernel(base: &FunctionReport, head: &FunctionReport) -> bool {
    same_instructions(base, head) && base.limits == head.limits && same_figures(base, head)
}

/// The first gated figure that either entry lacks.
fn missing_figure(base: &FunctionReport, head: &FunctionReport) -> Option<Missing> {
    // The host sizes an LDS argument, so no change to the kernel can. Whatever the size, a head with the same
    // arguments and no more static LDS is then no worse than its occupancy without them shows.
    let has_same_buffers = head.lds_arguments.is_some()
        && base.lds_arguments == head.lds_arguments
        && base.resources.dynamic_lds_bytes == head.resources.dynamic_lds_bytes
        && head.resources.lds_bytes <= base.resources.lds_bytes;
    // On a processor that we have no model of, what takes no more of anything has no fewer waves.
    let takes_no_more = VGPRS.both(base, head).is_some_and(|(before, after)| after <= before)
        && head.resources.sgprs <= base.resources.sgprs
        && head.resources.lds_bytes <= base.resources.lds_bytes
        && base.target == head.target;
    [head, base].into_iter().find_map(|function| {
        let resources = &function.resources;
        if function.occupancy.is_none() && !takes_no_more {
            Some(Missing::Occupancy)
        } else if resources.dynamic_lds_bytes.is_none() && !has_same_buffers {
            Some(Missing::DynamicLds)
        } else {
            // Spills go to scratch, so where they are not counted, scratch gates for them.
            resources.scratch_bytes.is_none().then_some(Missing::Scratch)
        }
    })
}

fn only_first_lacks_lds(first: &FunctionReport, second: &FunctionReport) -> bool {
    first.resources.dynamic_lds_bytes.is_none()
        && second.resources.dynamic_lds_bytes.is_some_and(|bytes| bytes > 0)
}

fn same_figures(base: &FunctionReport, head: &FunctionReport) -> bool {
    base.resources == head.resources
        && base.pressure == head.pressure
        && base.occupancy == head.occupancy
        && base.target == head.target
        && base.lower_bound == head.lower_bound
}
