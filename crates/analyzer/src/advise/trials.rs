//! Compiles kernels again, in rounds: each round tries every kernel's next change of one kind.

use std::collections::BTreeMap;

use backend::Pipeline;
use model::figures::{self, Figure};
use model::{AdviceOption, Change, FunctionReport, Result, Schedule};
use rustc_hash::FxHashMap;
use target::Bounds;

use super::wording::{self, Language};
use crate::Analysis;
use crate::module::{Analyzed, Trial, settle};
use crate::range::parked_in_agprs;

/// A kernel as it is reported, and as it is forecast.
struct Kernel<'a> {
    report: &'a FunctionReport,
    forecast: Analyzed,
}

#[derive(Clone, Copy, PartialEq)]
enum Search {
    MoreWaves,
    FewerWaves,
    LaunchBound,
    Schedule,
}

/// How much of a trial's range is better than the kernel as it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Help {
    Sure,
    Likely,
    None,
}

/// The best change of each kind that helps, and any better one that is likely to, for each kernel.
pub fn options(
    analysis: &Analysis<'_>,
    reports: &[&FunctionReport],
    language: Language,
) -> Result<Vec<Vec<AdviceOption>>> {
    let run = |trials: Vec<(&FunctionReport, Option<[String; 2]>)>, pipeline| {
        let attributes = trials
            .iter()
            .map(|(report, attribute)| (report.name.clone(), attribute.clone()))
            .collect();
        let mut done = FxHashMap::default();
        if !trials.is_empty() {
            done.extend(
                analysis
                    .trial(Trial { attributes }, pipeline)
                    .run()?
                    .into_iter()
                    .map(|each| (each.report.name.clone(), each)),
            );
        }
        let launched = |(report, _): &(&FunctionReport, _)| {
            done.remove(&report.name).map(|each| as_launched(each, report))
        };
        Ok::<_, model::Error>(Vec::from_iter(trials.iter().filter_map(launched)))
    };
    let forecasts = run(reports.iter().map(|&report| (report, None)).collect(), Pipeline::Default)?;
    let kernels = Vec::from_iter(
        reports.iter().zip(forecasts).map(|(report, forecast)| Kernel { report, forecast }),
    );

    let mut options = vec![Vec::new(); kernels.len()];
    for search in [Search::MoreWaves, Search::FewerWaves, Search::LaunchBound, Search::Schedule] {
        // Triton's workgroup size is part of its algorithm, so the MIR would be another.
        if search == Search::LaunchBound && language == Language::Triton {
            continue;
        }
        let mut open = Vec::from_iter(
            kernels
                .iter()
                .enumerate()
                .filter_map(|(at, kernel)| Some((at, search.next(kernel, &kernel.forecast)?))),
        );
        let mut best = BTreeMap::new();
        while !open.is_empty() {
            let is_schedule = search == Search::Schedule;
            let trials = open.iter().map(|&(at, change)| {
                (kernels[at].report, wording::attribute(change).filter(|_| !is_schedule))
            });
            let tried = run(
                trials.collect(),
                if is_schedule { Pipeline::MinPressure } else { Pipeline::Default },
            )?;
            for ((at, change), tried) in std::mem::take(&mut open).into_iter().zip(tried) {
                let kernel = &kernels[at];
                let help = kernel.help_from(&tried, search);
                let goes_on = !is_schedule && (help == Help::Sure || search != Search::MoreWaves);
                open.extend(
                    search
                        .next(kernel, &tried)
                        .filter(|&next| goes_on && next != change)
                        .map(|next| (at, next)),
                );
                if help != Help::None {
                    best.insert((at, help), kernel.option(change, &tried, help, language));
                }
            }
        }
        for ((at, _), option) in best {
            options[at].push(option);
        }
    }
    Ok(options)
}

/// With what the module's other files and the request say of the launch.
fn as_launched(mut tried: Analyzed, known: &FunctionReport) -> Analyzed {
    tried.report.resources.dynamic_lds_bytes = known.resources.dynamic_lds_bytes;
    settle(
        &mut tried.report,
        &tried.budget,
        known.occupancy.as_ref().and_then(|occupancy| occupancy.workgroup_size),
    );
    tried
}

fn of(figure: Figure, function: &FunctionReport) -> u32 {
    (figure.of)(function).unwrap_or(0)
}

/// The sizes that it may be launched with.
fn sizes(kernel: &Analyzed) -> Bounds {
    let size = kernel.report.occupancy.as_ref().and_then(|occupancy| occupancy.workgroup_size);
    size.map_or(kernel.budget.workgroup_sizes, Bounds::exactly)
}

impl Search {
    /// What to try after `last`.
    fn next(self, kernel: &Kernel<'_>, last: &Analyzed) -> Option<Change> {
        let (budget, report) = (&last.budget, &last.report);
        let (target, occupancy) = (budget.target, report.occupancy.as_ref()?);
        let is_roomier =
            |waves: u32| target.max_vgprs(waves) > target.max_vgprs(budget.waves_per_eu.min);
        let spills = of(figures::VGPR_SPILLS, report) > 0;
        let more = target.next_waves(occupancy.waves, sizes(last));
        let can_have_more =
            more <= target.waves_with_workgroups(of(figures::LDS, report), sizes(last)).max;
        match self {
            Self::MoreWaves => (can_have_more && !spills).then_some(Change::WavesPerEu(more)),
            Self::FewerWaves if spills => {
                let fewest = target.waves_for(1, budget.workgroup_sizes.max);
                (fewest..budget.waves_per_eu.min)
                    .rev()
                    .find(|&waves| is_roomier(waves))
                    .map(Change::WavesPerEu)
            }
            Self::LaunchBound if spills && budget.required_workgroup_size.is_none() => {
                let is_the_cause =
                    budget.waves_per_eu.min == target.waves_for(1, budget.workgroup_sizes.max);
                let launched = kernel.report.occupancy.as_ref()?.workgroup_size;
                let sizes = launched.map_or(vec![512, 256, 128, 64], |size| vec![size]);
                let helps = |&size: &u32| {
                    is_the_cause
                        && size >= budget.workgroup_sizes.min
                        && is_roomier(target.waves_for(1, size))
                };
                sizes.into_iter().find(helps).map(Change::WorkgroupSize)
            }
            Self::Schedule => {
                (can_have_more || spills).then_some(Change::Schedule(Schedule::MinPressure))
            }
            Self::FewerWaves | Self::LaunchBound => None,
        }
    }
}

impl Kernel<'_> {
    /// A trial has to be better than both the forecast and any binary's figures.
    fn help_from(&self, tried: &Analyzed, search: Search) -> Help {
        let (report, Some(range)) = (&tried.report, tried.report.range) else { return Help::None };
        let now = |figure| [self.report, &self.forecast.report].map(|side| of(figure, side));
        let least_spills = [self.report, &self.forecast.report]
            .map(|side| figures::VGPR_SPILLS.range(side).map_or(0, |[least, _]| least));
        // An allocator that is held to a budget fills it, so the registers that are live say more than those that are named.
        let live = report.passes.last().map_or(0, |pass| {
            tried.budget.target.total_vgprs(pass.pressure.vgpr, pass.pressure.agpr)
        });
        let overflows = parked_in_agprs(report, &tried.budget) > Some(0);
        let is_tight = live + tried.margin > tried.budget.total_vgprs + 1 || overflows;
        let most_spills = if of(figures::VGPR_SPILLS, report) == 0 && !is_tight {
            0
        } else {
            range.vgpr_spills[1]
        };
        let [has_more_waves, may_have_more_waves] = range.waves.map(|waves| {
            let step = |&now: &u32| tried.budget.target.next_waves(now, sizes(tried));
            now(figures::WAVES).iter().all(|now| waves >= step(now))
        });
        let has_fewer_spills = now(figures::VGPR_SPILLS)
            .iter()
            .zip(least_spills)
            .all(|(&now, least)| most_spills < least.max(now.min(1)));
        let no_more_spills = least_spills.iter().all(|&least| most_spills <= least);
        let may_be_free = search == Search::MoreWaves && range.vgpr_spills[0] == 0 && !overflows;
        let is_unsure = report.doubts().any(|(doubt, _)| doubt == model::Doubt::Unsure);
        if is_unsure || of(figures::WAVES, report) == 0 {
            Help::None
        } else if has_fewer_spills || (has_more_waves && no_more_spills) {
            Help::Sure
        } else if may_have_more_waves && may_be_free {
            Help::Likely
        } else {
            Help::None
        }
    }

    fn option(
        &self,
        change: Change,
        tried: &Analyzed,
        help: Help,
        language: Language,
    ) -> AdviceOption {
        let mut option = wording::option(change, language);
        // The trial ran our own scheduler, which is not the one that the attribute chooses.
        if matches!(change, Change::Schedule(_)) {
            return option;
        }
        let (before, after) = (&self.forecast.report, &tried.report);
        let worse = [figures::WAVES, figures::SGPR_SPILLS, figures::LOOP_INSTRUCTIONS]
            .into_iter()
            .filter_map(|figure| {
                let (from, to) =
                    figure.both(before, after).filter(|&(from, to)| figure.is_worse(to, from))?;
                Some(format!("{} {from} → {to}", figure.label))
            });
        let mut costs = Vec::from_iter(worse);
        let (from, to) = (self.forecast.clustered_loads, tried.clustered_loads);
        costs.extend(
            (to < from).then(|| format!("loads that follow another in a clause {from} → {to}")),
        );
        costs.append(&mut option.costs);
        if self.report.resources.dynamic_lds_bytes.is_none()
            && of(figures::WAVES, after) > of(figures::WAVES, before)
        {
            costs.push("its dynamic LDS is not known, and may allow fewer waves".to_owned());
        }
        option = AdviceOption { costs, ..option.with_figures_of(after) };
        if let (Help::Likely, Change::WavesPerEu(waves)) = (help, change) {
            option.likely = true;
            option.waves = option.waves.max(Some(waves));
        }
        option
    }
}
