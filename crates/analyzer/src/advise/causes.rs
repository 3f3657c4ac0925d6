//! The changes that a report alone suggests, with any earlier one. None is compiled, so none has figures.

use model::{
    AdviceOption, Change, ChangedInput, FunctionReport, InputKind, Report, Rules, ScratchKind,
    changed_inputs, figures,
};
use rustc_hash::FxHashMap;
use target::{Footprint, LaunchBound, waves_held_to};

use super::wording::{self, Language};

/// An earlier version of the module.
pub struct Base<'a> {
    pub report: &'a Report,
    kernels: FxHashMap<&'a str, &'a FunctionReport>,
    former_names: &'a FxHashMap<String, String>,
}

impl<'a> Base<'a> {
    /// `former_names` has the name in `report` of each kernel that has another since.
    pub fn new(report: &'a Report, former_names: &'a FxHashMap<String, String>) -> Self {
        let kernels = report.functions.iter().map(|kernel| (&*kernel.name, kernel)).collect();
        Self { report, kernels, former_names }
    }

    pub(super) fn former(&self, kernel: &FunctionReport) -> Option<&'a FunctionReport> {
        let name = self.former_names.get(&kernel.name).unwrap_or(&kernel.name);
        self.kernels.get(name.as_str()).copied()
    }
}

pub fn got_worse(base: &FunctionReport, head: &FunctionReport) -> bool {
    let is_known = figures::WAVES_PER_CU.both(base, head).is_some();
    let waves = match is_known && base.target == head.target {
        true => figures::WAVES_PER_CU,
        false => figures::WAVES,
    };
    [waves, figures::VGPR_SPILLS, figures::SCRATCH]
        .iter()
        .any(|figure| figure.both(base, head).is_some_and(|(from, to)| figure.is_worse(to, from)))
}

fn because(change: Change, reason: String, language: Language) -> AdviceOption {
    let mut option = wording::option(change, language);
    option.costs.insert(0, reason);
    option
}

pub fn private_arrays(kernel: &FunctionReport, language: Language) -> Option<AdviceOption> {
    let arrays = || kernel.scratch.iter().filter(|each| each.kind == ScratchKind::PrivateArray);
    arrays().next()?;
    let bytes = arrays().try_fold(0_u32, |sum, array| sum.checked_add(array.bytes?));
    let mut option = wording::option(Change::PrivateArray(bytes), language);
    option.costs.extend(arrays().map(|array| format!("scratch holds {array}")));
    option.costs.push("in registers, an array takes a VGPR for each 4 bytes".to_owned());
    Some(option)
}

/// The bound at whose budget a kernel spills, for one that cannot be compiled again.
pub fn bound(kernel: &FunctionReport, rules: Rules, language: Language) -> Option<AdviceOption> {
    if let Some(bound) = LaunchBound::of(kernel, rules).filter(|_| language != Language::Triton) {
        return Some(because(Change::WorkgroupSize(bound.size), bound.to_string(), language));
    }
    if let Some(waves) = waves_held_to(kernel, rules) {
        let reason = format!(
            "it spills at the VGPRs that {waves} waves leave it, although its workgroups would allow more"
        );
        return Some(because(Change::WavesPerEu(0), reason, language));
    }
    let target = Footprint::of(kernel, rules)?.target;
    let [_, size] = kernel.occupancy.as_ref()?.workgroup_sizes?;
    let [cap, allowed] = [size, size / 2].map(|size| target.max_vgprs(target.waves_for(1, size)));
    let is_capped =
        kernel.resources.vgpr_spills > Some(0) && kernel.resources.total_vgprs == Some(cap);
    let reason = format!(
        "it spills at the {cap} VGPRs that workgroups of {size} leave it; half the size would allow {allowed}"
    );
    (is_capped && allowed > cap && language != Language::Triton)
        .then(|| because(Change::WorkgroupSize(size / 2), reason, language))
}

/// Says so if a kernel spills with all the VGPRs that a wave can have.
pub fn out_of_registers(kernel: &FunctionReport, rules: Rules) -> Option<String> {
    let most = Footprint::of(kernel, rules)?.target.addressable_total_vgprs();
    (kernel.resources.vgpr_spills > Some(0) && kernel.resources.total_vgprs >= Some(most)).then(
        || {
            format!(
                "It spills with all {most} VGPRs that a wave can have, so no bound helps: give a \
             work-item less to hold. explain says how much, and what is live."
            )
        },
    )
}

/// Each changed input, as it was in the base.
pub fn put_back(
    base: &FunctionReport,
    head: &FunctionReport,
    rules: Rules,
    language: Language,
) -> Vec<AdviceOption> {
    let undo = |changed: ChangedInput| {
        let change = match changed.input {
            InputKind::LaunchBound => Change::WorkgroupSize(changed.base),
            InputKind::WavesPerEu => Change::WavesPerEu(changed.base),
            InputKind::NumWarps => Change::NumWarps(changed.base),
            InputKind::NumStages => Change::NumStages(changed.base),
            InputKind::MatrixInstrNonkdim => Change::MatrixInstrNonkdim(changed.base),
            InputKind::WaveSize => Change::WaveSize(changed.base),
            InputKind::CuMode => Change::CuMode(changed.base == 1),
        };
        because(change, format!("this puts back what changed: {changed}"), language)
    };
    let mut options = Vec::from_iter(changed_inputs(base, head).into_iter().map(undo));

    let is_limited_by = |kernel: &FunctionReport, limit: &str| {
        kernel.occupancy.iter().flat_map(|it| &it.limited_by).any(|each| each == limit)
    };
    if let Some((from, to)) = figures::LDS.both(base, head)
        && to > from
        && is_limited_by(head, "lds")
    {
        let reason = format!("this puts back what changed: LDS bytes {from} → {to}");
        options.push(because(Change::LdsBytes(from), reason, language));
    }
    // A binary does not state the attribute, but shows the budget that it set and the registers reserved for it.
    if head.tuning.waves_per_eu.is_none()
        && let Some(waves) = waves_held_to(head, rules)
        && let Some(target) = Footprint::of(base, rules).map(|it| it.target)
        && let Some(had) = base.resources.total_vgprs.filter(|&had| had > target.max_vgprs(waves))
    {
        let reason = format!(
            "this puts back what changed: it is now held to {waves} waves, and the base could take {had} VGPRs"
        );
        options.push(because(Change::WavesPerEu(target.waves_with_vgprs(had)), reason, language));
    }
    if head.tuning.waves_per_eu.is_none()
        && is_limited_by(head, "waves-per-eu")
        && !is_limited_by(base, "waves-per-eu")
    {
        let reason = "it now reserves registers that it does not use, to cap its waves".to_owned();
        options.push(because(Change::WavesPerEu(0), reason, language));
    }
    options
}
