//! What to change so that a kernel gets more waves or fewer spills.
//!
//! `trials` compiles a kernel's MIR again under other attributes or another schedule. `launch` finds what helps with no
//! new compilation, `causes` what a report points to, `handoff` the values that could leave the peak, and `wording` says
//! each in the kernel's language.

mod causes;
mod handoff;
mod launch;
#[cfg(test)]
mod tests;
mod trials;
mod wording;

use std::cmp::Reverse;

use analysis::Abi;
use model::text::printable;
use model::{
    AdviceOption, Basis, Change, FunctionKind, FunctionReport, Limits, Report, Result, Rules, Stage,
};
use serde::{Deserialize, Serialize};
use target::Footprint;

use super::explain::{Listing, LiveValue, RegisterFile, Subject, live_at, named};
use super::{Analysis, ModuleFiles};
pub use causes::Base;
pub use wording::{Language, SINK_FLAG};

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
    pub scratch_bytes: Option<u32>,
    pub basis: Basis,
    /// Best first. Empty if nothing helps.
    pub options: Vec<AdviceOption>,
    /// Values that hold registers across the peak for nothing, largest first. No figure is claimed for them.
    pub handoffs: Vec<Handoff>,
    /// What else bears on it, and what was not tried.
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
    advise_against(subject, None, question, limits)
}

/// With a base, it says what to put back, and is by default only about the kernels that got worse.
pub fn advise_against(
    subject: Subject<'_>,
    base: Option<&Base<'_>>,
    question: &AdviceQuestion,
    limits: &Limits,
) -> Result<Advice> {
    let report = subject.report;
    let is_wanted = |kernel: &&FunctionReport| {
        let got_worse =
            |base: &Base<'_>| base.former(kernel).is_some_and(|it| causes::got_worse(it, kernel));
        kernel.kind != FunctionKind::Function && base.is_none_or(got_worse)
    };
    let kernels = match &question.kernel {
        Some(name) => vec![named(report, name, "the module")?],
        None => report.functions.iter().filter(is_wanted).collect(),
    };
    let files = Vec::from_iter(subject.files.iter().map(Vec::as_slice));
    let module = ModuleFiles::read(&files, subject.options, limits)?;
    let language = question.language.unwrap_or_else(|| Language::of(&module));
    let from_reports = |kernel: &&FunctionReport| KernelAdvice::new(kernel, report, base, language);
    let mut functions = Vec::from_iter(kernels.iter().map(from_reports));

    if let Some((source, options)) = module.mir() {
        let analysis = Analysis::new(source, options, limits)?;
        let (tried, advice): (Vec<_>, Vec<_>) = (kernels.iter().copied().zip(&mut functions))
            .filter(|(kernel, _)| why_not_tried(kernel).is_none() && is_held_back(kernel))
            .unzip();
        let found = trials::options(&analysis, &tried, language)?;
        for ((advice, options), kernel) in advice.into_iter().zip(found).zip(tried) {
            advice.add_trials(options);
            let (func, ir) = (analysis.parse(&kernel.name)?, &analysis.module.ir);
            let target = Abi::new(&func, ir, analysis.target_sources())?.budget.target;
            let file = RegisterFile::Vector;
            if let Some(listing) = Listing::of_mir(func, source, ir, target, file, limits.deadline)?
            {
                advice.add_peak(&listing, kernel, language);
            }
        }
    }
    for advice in &mut functions {
        advice.sort();
    }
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
        let keeps_scratch =
            option.vgpr_spills == Some(0) && option.scratch_bytes > base.resources.scratch_bytes;
        let spills_no_more = option.vgpr_spills.is_some() && option.vgpr_spills <= spills;
        !option.likely && option.waves >= waves && spills_no_more && !keeps_scratch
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
    /// All that needs no look at the kernel's code.
    fn new(
        kernel: &FunctionReport,
        report: &Report,
        base: Option<&Base<'_>>,
        language: Language,
    ) -> Self {
        let mut advice = Self {
            name: kernel.name.clone(),
            display_name: kernel.display_name.clone(),
            waves: kernel.occupancy.as_ref().map(|occupancy| occupancy.waves),
            total_vgprs: kernel.resources.total_vgprs,
            vgpr_spills: kernel.resources.vgpr_spills,
            scratch_bytes: kernel.resources.scratch_bytes,
            basis: kernel.basis,
            options: Vec::new(),
            handoffs: Vec::new(),
            notes: Vec::new(),
        };
        let former = base.and_then(|base| Some((base.report, base.former(kernel)?)));
        let former = former.filter(|(_, former)| causes::got_worse(former, kernel));
        if let Some((base, former)) = former {
            advice.add_base(former, kernel, [base, report], language);
        }
        let mut others = launch::options(kernel, report.rules, language);
        others.extend(causes::private_arrays(kernel, language));
        if let Some(callee) = kernel.callee.as_ref().filter(|_| is_held_back(kernel)) {
            let own = callee.caller_vgprs;
            advice
                .notes
                .push(format!("Its own code takes {own} VGPRs, but {callee}: start there."));
        }
        advice.notes.extend(causes::out_of_registers(kernel, report.rules));
        if let Some(why) = why_not_tried(kernel) {
            others.extend(causes::bound(kernel, report.rules, language));
            if is_held_back(kernel) && former.is_none() {
                advice.notes.push(why.to_owned());
            }
        }
        others.retain(|other| advice.options.iter().all(|own| own.change != other.change));
        advice.options.extend(others);
        advice
    }

    fn add_base(
        &mut self,
        former: &FunctionReport,
        kernel: &FunctionReport,
        reports: [&Report; 2],
        language: Language,
    ) {
        if former.stub || kernel.stub {
            let note = match kernel.stub {
                true => {
                    "It is a stub that only traps: if it is launched on this target, put back \
                         the conditions that it is built under."
                }
                false => {
                    "In the base it was a stub that only traps, so there is nothing to put back."
                }
            };
            return self.notes.push(note.to_owned());
        }
        self.options = causes::put_back(former, kernel, reports[1].rules, language);
        let had = AdviceOption::outcome_of(former);
        self.notes.extend(had.map(|had| format!("The base had {had}.")));
        if let [Some(from), Some(to)] = reports.map(|report| report.compiler.as_deref())
            && from != to
        {
            let [from, to] = [from, to].map(printable);
            self.notes.push(format!("The compiler changed from {from} to {to}: try the former."));
        } else if self.options.is_empty() {
            let note = "No input that the files state has changed, so look at the source and the \
                        flags: explain --base shows what is new at the peak.";
            self.notes.push(note.to_owned());
        }
    }

    fn add_trials(&mut self, options: Vec<AdviceOption>) {
        for option in options {
            // Most of these do spill once they are compiled, so they are no options.
            if let Some(outcome) = option.outcome()
                && option.likely
                && option.vgpr_spills > Some(0)
            {
                let source = option.source;
                self.notes.push(format!(
                    "{source} is worth a try: the forecast is {outcome}, and its range reaches no spills."
                ));
            } else {
                self.options.retain(|own| own.change != option.change);
                self.options.push(option);
            }
        }
    }

    fn add_peak(&mut self, listing: &Listing<'_>, kernel: &FunctionReport, language: Language) {
        let live = live_at(listing, listing.peak);
        // Triton passes no such flag on to LLVM.
        let hoisted =
            handoff::hoisted_vgprs(listing, &live).filter(|_| language != Language::Triton);
        self.options.extend(hoisted.map(|it| wording::option(Change::SinkIntoLoop(it), language)));
        self.handoffs = handoff::idle_values(listing, &live, kernel);
        if self.handoffs.iter().any(|each| each.to_agprs) {
            self.notes.push(handoff::UNRELEASED.to_owned());
        }
    }

    /// Those with figures come first, and of them the sure ones.
    fn sort(&mut self) {
        self.options.sort_by_key(|option| {
            let costs = option.waves.map(|_| option.costs.len());
            let figures = (option.vgpr_spills, Reverse(option.waves), costs);
            (option.waves.is_none(), option.likely, figures)
        });
    }

    /// Gives each option the figures of the kernel as `compile` builds it, and drops those that then do not help.
    /// `compile` gives None for an option that it cannot apply.
    pub fn verify<E>(
        &mut self,
        rules: Rules,
        mut compile: impl FnMut(&AdviceOption) -> Result<Option<FunctionReport>, E>,
    ) -> Result<(), E> {
        for option in std::mem::take(&mut self.options) {
            let Some(built) = compile(&option)? else {
                self.options.push(option);
                continue;
            };
            let option = AdviceOption {
                basis: built.basis,
                likely: false,
                ..option.with_figures_of(&built)
            };
            let step = Footprint::of(&built, rules).zip(self.waves);
            let step = step.map(|(it, waves)| it.target.next_waves(waves, it.sizes));
            let has_more_waves = step.is_some() && option.waves >= step;
            if option.vgpr_spills < self.vgpr_spills
                || (option.vgpr_spills == self.vgpr_spills && has_more_waves)
            {
                self.options.push(option);
            } else {
                let outcome = option.outcome().unwrap_or_default();
                self.notes.push(format!("{} does not help: llc makes {outcome}.", option.source));
            }
        }
        self.sort();
        Ok(())
    }
}
