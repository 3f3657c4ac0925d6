//! What to change so that a kernel gets more waves or fewer spills.
//!
//! `trials` compiles a kernel's MIR again under other attributes or another schedule. `launch` finds what helps with no
//! new compilation, `handoff` the values that could leave the peak, and `wording` says each in the kernel's language.

mod handoff;
mod launch;
#[cfg(test)]
mod tests;
mod trials;
mod wording;

use std::cmp::Reverse;

use model::{AdviceOption, Basis, Change, FunctionKind, FunctionReport, Limits, Result, Stage};
use serde::{Deserialize, Serialize};
use target::LaunchBound;

use super::ModuleFiles;
use super::explain::{LiveValue, Subject, named};
pub use wording::Language;

/// What to advise on, as query parameters give it.
#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AdviceQuestion {
    /// A symbol or demangled name. By default, every kernel.
    pub kernel: Option<String>,
    /// The language to write the changes in. By default, the one that the files show.
    #[param(inline)]
    pub language: Option<Language>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Advice {
    pub functions: Vec<KernelAdvice>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct KernelAdvice {
    pub name: String,
    pub display_name: String,
    /// Its figures as it is.
    pub waves: Option<u32>,
    pub total_vgprs: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub basis: Basis,
    /// Best first. Empty if nothing helps.
    pub options: Vec<AdviceOption>,
    /// Values that hold registers across the peak for nothing, largest first. No figure is claimed for them.
    pub handoffs: Vec<Handoff>,
    /// What was not tried, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Handoff {
    pub value: LiveValue,
    /// It would be better in AGPRs. Otherwise it is cheap to compute again.
    pub to_agprs: bool,
    /// What to do, and where.
    pub advice: String,
}

pub fn advise(subject: Subject<'_>, question: &AdviceQuestion, limits: &Limits) -> Result<Advice> {
    let kernels = match &question.kernel {
        Some(name) => vec![named(subject.report, name, "the module")?],
        None => subject
            .report
            .functions
            .iter()
            .filter(|each| each.kind != FunctionKind::Function)
            .collect(),
    };
    let module = ModuleFiles::read(
        &Vec::from_iter(subject.files.iter().map(Vec::as_slice)),
        subject.options,
        limits,
    )?;
    let language = question.language.unwrap_or_else(|| Language::of(&module));
    let mut functions =
        Vec::from_iter(kernels.iter().map(|kernel| KernelAdvice::without_options(kernel)));
    for (advice, kernel) in functions.iter_mut().zip(&kernels) {
        advice.options = launch::options(kernel, subject.report.rules, language);
        if let Some(why) = why_not_tried(kernel) {
            advice.notes.extend(is_held_back(kernel).then(|| why.to_owned()));
            let bound = LaunchBound::of(kernel, subject.report.rules)
                .filter(|_| language != Language::Triton);
            advice
                .options
                .extend(bound.map(|bound| wording::untried_bound(bound, kernel, language)));
        }
    }
    if let Some((source, options)) = module.mir() {
        let analysis = super::Analysis::new(source, options, limits)?;
        let (tried, mut advice): (Vec<_>, Vec<_>) = (kernels.iter().copied().zip(&mut functions))
            .filter(|(kernel, _)| why_not_tried(kernel).is_none() && is_held_back(kernel))
            .unzip();
        for ((advice, options), kernel) in
            advice.iter_mut().zip(trials::options(&analysis, &tried, language)?).zip(&tried)
        {
            advice.options.extend(options);
            advice.handoffs = handoff::idle_values(&analysis, source, kernel, limits)?;
            advice.notes.extend(
                advice
                    .handoffs
                    .iter()
                    .any(|each| each.to_agprs)
                    .then(|| handoff::UNRELEASED.to_owned()),
            );
        }
    }
    functions.iter_mut().for_each(KernelAdvice::sort);
    Ok(Advice { functions })
}

/// The best option that would give a kernel back the waves and the spills that it had.
pub fn cure(
    subject: Subject<'_>,
    base: &FunctionReport,
    name: &str,
    limits: &Limits,
) -> Result<Option<AdviceOption>> {
    let advice =
        advise(subject, &AdviceQuestion { kernel: Some(name.to_owned()), language: None }, limits)?;
    let (waves, spills) = (base.occupancy.as_ref().map(|it| it.waves), base.resources.vgpr_spills);
    let undoes = |option: &AdviceOption| {
        option.waves >= waves && option.vgpr_spills.is_some() && option.vgpr_spills <= spills
    };
    Ok(advice.functions.into_iter().flat_map(|function| function.options).find(undoes))
}

/// Whether its registers, or what its compiler was asked for, cost it anything.
fn is_held_back(kernel: &FunctionReport) -> bool {
    let mut limits = kernel.occupancy.iter().flat_map(|occupancy| &occupancy.limited_by);
    let is_limited = limits.any(|limit| matches!(&**limit, "vgpr" | "sgpr" | "waves-per-eu"));
    !kernel.stub && (is_limited || kernel.resources.vgpr_spills > Some(0))
}

fn why_not_tried(kernel: &FunctionReport) -> Option<&'static str> {
    match kernel.stage {
        Some(Stage::Ssa | Stage::PreRa) if kernel.lower_bound => {
            Some("Its figures are only a floor, so no other compilation of it was tried.")
        }
        Some(Stage::Ssa | Stage::PreRa)
            if kernel.findings.iter().any(|each| each.code.is_about_the_forecast()) =>
        {
            Some("The forecast cannot follow this kernel, so no other compilation of it was tried.")
        }
        Some(Stage::Ssa | Stage::PreRa) => None,
        _ => Some(
            "To try other compilations of it, give its MIR from -stop-before=machine-scheduler, or its LLVM IR.",
        ),
    }
}

impl KernelAdvice {
    fn without_options(kernel: &FunctionReport) -> Self {
        Self {
            name: kernel.name.clone(),
            display_name: kernel.display_name.clone(),
            waves: kernel.occupancy.as_ref().map(|occupancy| occupancy.waves),
            total_vgprs: kernel.resources.total_vgprs,
            vgpr_spills: kernel.resources.vgpr_spills,
            basis: kernel.basis,
            options: Vec::new(),
            handoffs: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// A line of source comes before a schedule that no flag gives exactly.
    fn sort(&mut self) {
        self.options.sort_by_key(|option| {
            let is_schedule = matches!(option.change, Change::Schedule(_));
            (
                option.waves.is_none(),
                option.vgpr_spills,
                is_schedule,
                Reverse(option.waves),
                option.costs.len(),
            )
        });
    }

    /// Gives each option the figures of the kernel as `compile` builds it with the option's attribute, and drops
    /// those that then do not help.
    pub fn verify<E>(
        &mut self,
        mut compile: impl FnMut(&[String; 2]) -> Result<FunctionReport, E>,
    ) -> Result<(), E> {
        for mut option in std::mem::take(&mut self.options) {
            if let Some(built) = option.attribute.as_ref().map(&mut compile).transpose()? {
                let built = Self::without_options(&built);
                (option.waves, option.total_vgprs, option.vgpr_spills, option.basis) =
                    (built.waves, built.total_vgprs, built.vgpr_spills, built.basis);
                if !(built.vgpr_spills < self.vgpr_spills
                    || (built.vgpr_spills == self.vgpr_spills && built.waves > self.waves))
                {
                    let outcome = option.outcome().unwrap_or_default();
                    self.notes.push(format!(
                        "{} was forecast to help, but llc makes {outcome} of it.",
                        option.source
                    ));
                    continue;
                }
            }
            self.options.push(option);
        }
        self.sort();
        Ok(())
    }
}
