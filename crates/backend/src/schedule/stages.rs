//! `machine-scheduler`: a forecast of LLVM's GCN scheduler.
//!
//! Like LLVM's, it works in stages towards the function's own starting occupancy (PR 219396): every region once;
//! those with the highest pressure again, without clusters, for one more wave; those that were held back again, if
//! occupancy has fallen anyway; and last, those from which sinking cheap values has taken some pressure. A schedule
//! that loses occupancy or adds spills is dropped. The strategies other than the default have only the first stage.

use analysis::{Abi, AliasAnalysis, Cfg, Liveness};
use ir::{Function, Inst};
use model::{Finding, FindingCode, Result, Stage as MirStage};
use target::Budget;
use target::isa::SchedModel;

use super::cluster::add_clusters;
use super::decode::regions;
use super::graph::Graph;
use super::list::{ListScheduler, Thresholds};
use super::pipeline::{self, add_pipelines};
use super::region::{Region, Rewrite};
use super::region_pressure::RegPressure;
use super::remat::{self, Sinking};
use super::strategy::Strategy;
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "machine-scheduler",
    summary: "Orders each region as LLVM would, trading latency against register pressure",
    stages: &[MirStage::Ssa, MirStage::PreRa],
    run,
};

/// LLVM stays this far below each threshold, and this much further when it is trying for one more wave.
const ERROR_MARGIN: u32 = 3;
const HIGH_PRESSURE_BIAS: u32 = 7;
/// A memory-bound function may drop to this many waves for the sake of latency.
const MEMORY_BOUND_WAVES: u32 = 4;
/// How many more stalled cycles in a hundred a schedule without clusters may have.
const STALL_ALLOWANCE: u64 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Initial,
    Unclustered,
    LowOccupancy,
    /// With the waves that it is meant to reach, unless it is to reduce spills.
    AfterSinking(Option<u32>),
}

#[derive(Clone, Copy, Default)]
struct RegionFlags {
    high_pressure: bool,
    spills: bool,
}

/// What the stages hand on to each other.
#[derive(Clone)]
struct Progress {
    /// The waves that every region so far allows.
    waves: u32,
    flags: Vec<RegionFlags>,
    /// A hint whose pipeline was not followed.
    unfollowed: Option<Inst>,
}

pub(super) fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let mut progress = Progress {
        waves: context.abi.budget.starting_occupancy,
        flags: Vec::new(),
        unfollowed: None,
    };
    let mut pressures = Vec::new();
    let liveness = context.liveness.take().map_or_else(|| liveness_of(func, context), Ok)?;
    let mut changes = with_regions(func, context, &liveness, |scheduler, regions| {
        progress.flags = vec![RegionFlags::default(); regions.len()];
        scheduler.first_three_stages(regions, &mut progress)?;
        if scheduler.strategy == Strategy::MaxOccupancy {
            pressures = regions
                .iter()
                .map(|region| (region.block, region.span.clone(), region.pressure()))
                .collect();
        }
        Ok(())
    })?;
    // An order that keeps every dependence leaves the same lanes live between blocks.
    match remat::plan(func, context, &liveness, &pressures, progress.waves)? {
        Some(sinking) => {
            drop(liveness);
            changes += sink(func, context, &sinking, &mut progress)?;
        }
        None => context.liveness = Some(liveness),
    }
    record_occupancy(func, progress.waves);
    context.findings.extend(unmodelled_request(func, context, progress.unfollowed));
    Ok(changes)
}

pub(super) fn liveness_of(func: &Function<'_>, context: &Context<'_>) -> Result<Liveness> {
    Liveness::new(func, &Cfg::new(func), context.deadline)
}

/// The error is the name of a strategy that we do not follow.
fn strategy(abi: &Abi) -> Result<Strategy, &str> {
    let name = abi.sched_strategy.as_deref();
    name.map_or(Ok(Strategy::MaxOccupancy), |name| name.parse().map_err(|_| name))
}

fn unmodelled_request(
    func: &Function<'_>,
    context: &Context<'_>,
    hint: Option<Inst>,
) -> Option<Finding> {
    let request = match strategy(context.abi) {
        Err(name) => format!("the '{name:.40}' scheduling strategy"),
        Ok(_) => format!("a pipeline with {}", func.opcode_name(hint?)),
    };
    let message = format!(
        "the function asks for {request}, which the forecast does not follow: gate on its binary or its allocated MIR"
    );
    Some(
        Finding::new(FindingCode::ScheduleNotModelled, message)
            .at(hint.and_then(|hint| func.line(hint))),
    )
}

/// Later passes read it to decide how many registers they may spend.
pub(super) fn record_occupancy(func: &mut Function<'_>, waves: u32) {
    func.info.occupancy = func.info.occupancy.and(Some(waves));
}

/// Lets `reorder` change the order of the function's regions, and then puts the function in that order.
pub(super) fn with_regions(
    func: &mut Function<'_>,
    context: &Context<'_>,
    liveness: &Liveness,
    reorder: impl for<'f> FnOnce(&Scheduler<'_, 'f>, &mut [Region<'f>]) -> Result<()>,
) -> Result<u32> {
    let rewrites: Vec<Rewrite> = {
        let aliases = AliasAnalysis::new(context.ir, &func.name);
        let model = SchedModel::of(context.target.processor);
        let mut regions = regions(func, model, liveness);
        let strategy = strategy(context.abi).unwrap_or(Strategy::MaxOccupancy);
        reorder(
            &Scheduler { func, context, budget: &context.abi.budget, aliases: &aliases, strategy },
            &mut regions,
        )?;
        regions.iter().filter_map(|region| region.rewrite(func)).collect()
    };
    Ok(rewrites.into_iter().map(|rewrite| rewrite.apply(func)).sum())
}

/// The last stage. If it was meant to win a wave and does not, it is undone.
fn sink(
    func: &mut Function<'_>,
    context: &Context<'_>,
    sinking: &Sinking,
    progress: &mut Progress,
) -> Result<u32> {
    let (before, mut after) = (func.clone(), progress.clone());
    let moved = sinking.apply(func);
    let mut reached = 0;
    let changes =
        with_regions(func, context, &liveness_of(func, context)?, |scheduler, regions| {
            let budget = scheduler.budget;
            let (affected, spills): (Vec<bool>, Vec<bool>) = regions
                .iter()
                .map(|region| (sinking.affects(region), scheduler.spills(&region.pressure())))
                .unzip();
            after.flags = spills
                .into_iter()
                .map(|spills| RegionFlags { spills, high_pressure: false })
                .collect();
            let ends = regions.iter().filter(|region| sinking.has_an_end_in(region));
            reached = ends
                .map(|region| region.pressure().waves(budget))
                .fold(budget.waves_per_eu.max, u32::min);
            after.waves = after.waves.max(reached);
            for (index, region) in
                regions.iter_mut().enumerate().filter(|(index, _)| affected[*index])
            {
                scheduler.schedule(
                    Stage::AfterSinking(sinking.waves),
                    region,
                    index,
                    &mut after,
                )?;
            }
            Ok(())
        })?;
    if sinking.waves.is_some_and(|wanted| reached.max(after.waves) < wanted) {
        *func = before;
        return Ok(0);
    }
    *progress = after;
    Ok(moved + changes)
}

pub(super) struct Scheduler<'a, 'f> {
    pub func: &'f Function<'f>,
    pub context: &'a Context<'a>,
    pub budget: &'a Budget,
    pub aliases: &'a AliasAnalysis<'f>,
    strategy: Strategy,
}

impl<'f> Scheduler<'_, 'f> {
    fn first_three_stages(
        &self,
        regions: &mut [Region<'f>],
        progress: &mut Progress,
    ) -> Result<()> {
        for (index, region) in regions.iter_mut().enumerate() {
            self.schedule(Stage::Initial, region, index, progress)?;
        }
        if self.strategy != Strategy::MaxOccupancy {
            return Ok(());
        }
        if progress.flags.iter().any(|flags| flags.high_pressure) {
            let (initial, mut has_begun) = (progress.waves, false);
            let hoped = (initial + 1).min(self.budget.waves_per_eu.max).max(initial);
            for (index, region) in
                regions.iter_mut().enumerate().filter(|(_, region)| region.units.len() > 1)
            {
                let can_still_gain = if has_begun { progress.waves } else { hoped } > initial;
                if progress.flags[index].spills
                    || (can_still_gain && region.pressure().waves(self.budget) == initial)
                {
                    if !std::mem::replace(&mut has_begun, true) {
                        progress.waves = hoped;
                    }
                    self.schedule(Stage::Unclustered, region, index, progress)?;
                }
            }
        }
        if progress.waves < self.budget.starting_occupancy {
            for (index, region) in regions.iter_mut().enumerate() {
                if progress.flags[index].high_pressure {
                    self.schedule(Stage::LowOccupancy, region, index, progress)?;
                }
            }
        }
        Ok(())
    }

    fn thresholds(&self, stage: Stage, waves: u32, spills: bool) -> Thresholds {
        let (target, excess) = (self.budget.target, self.budget.excess_limit);
        let (sgprs, vgprs) = (excess.sgprs + ERROR_MARGIN, excess.vgprs + ERROR_MARGIN);
        let granule = target.vgpr_file().1;
        // RDNA's file is so large that its share for one wave would be no guide to a region that spills.
        let vgprs_for_waves = if spills {
            (target.addressable_total_vgprs() / waves / granule).max(1) * granule
        } else {
            target.max_vgprs(waves)
        };
        let margin =
            ERROR_MARGIN + if stage == Stage::Unclustered { HIGH_PRESSURE_BIAS } else { 0 };
        let below = |limits: [u32; 2]| limits.map(|limit| limit.saturating_sub(margin) as i32);
        Thresholds {
            excess: below([sgprs, vgprs]),
            critical: below([
                target.max_addressable_sgprs(waves).min(sgprs),
                vgprs_for_waves.min(vgprs),
            ]),
        }
    }

    fn spills(&self, pressure: &RegPressure) -> bool {
        let per_file = self.budget.total_vgprs.min(self.budget.target.addressable_vgprs());
        pressure.total_vgprs(self.budget) > self.budget.total_vgprs
            || pressure.arch_vgprs().max(pressure.agprs()) > per_file
            || pressure.sgprs() > self.budget.sgprs
    }

    fn schedule(
        &self,
        stage: Stage,
        region: &mut Region<'f>,
        index: usize,
        progress: &mut Progress,
    ) -> Result<()> {
        let (func, budget) = (self.func, self.budget);
        self.context.deadline.check()?;
        let known = region.known_graph.take().map(|graph| *graph);
        let Some(mut graph) = known.or_else(|| {
            (region.units.len() > 1).then(|| Graph::new(func, region, self.aliases))?
        }) else {
            return Ok(());
        };
        let strategy = self.strategy;
        let mut hints =
            region.units.iter().filter(|unit| pipeline::is_hint(unit.op)).map(|unit| unit.inst);
        let hint = hints.next().filter(|_| strategy != Strategy::MaxMemoryClause);
        if hint.is_some() && add_pipelines(func, region, &mut graph).is_none() {
            progress.unfollowed = hint;
        }
        let clusters =
            if stage == Stage::Unclustered || hint.is_some() || strategy == Strategy::MaxIlp {
                Vec::new()
            } else {
                add_clusters(func, budget.target, region, self.aliases, strategy, &mut graph)
            };
        let aim = progress.waves.min(budget.starting_occupancy).max(1);
        let flags = &mut progress.flags[index];
        let thresholds = self.thresholds(stage, aim, flags.spills);
        let schedule = ListScheduler::new(region, &graph, &clusters, thresholds, strategy)
            .run(self.context.deadline)?;
        flags.high_pressure |= schedule.met_high_pressure;
        let order: Vec<u32> =
            schedule.nodes.iter().map(|&node| region.order[node as usize]).collect();
        let after = region.peak(&order);

        if after.sgprs() as i32 > thresholds.critical[0]
            || after.total_vgprs(budget) as i32 > thresholds.critical[1]
        {
            let before = region.pressure();
            let (waves_before, waves_after) =
                (before.waves(budget).min(aim), after.waves(budget).min(aim));
            let is_memory_bound = func.info.is_memory_bound;
            let may_drop =
                waves_after >= if is_memory_bound { aim.min(MEMORY_BOUND_WAVES) } else { aim };
            progress.waves = progress.waves.min(if may_drop {
                waves_after
            } else {
                waves_after.max(waves_before)
            });
            if self.spills(&after) {
                *flags = RegionFlags { high_pressure: true, spills: true };
            }
            let loses_waves = waves_after < progress.waves;
            let adds_spills = waves_after <= budget.waves_per_eu.min
                && flags.spills
                && !after.is_better_than(&before, budget);
            let is_worse = match stage {
                _ if strategy != Strategy::MaxOccupancy => adds_spills,
                Stage::Initial | Stage::LowOccupancy => {
                    after != before && (loses_waves || adds_spills)
                }
                Stage::Unclustered => {
                    let stalls =
                        |nodes: &mut dyn Iterator<Item = u32>| stall_share(region, &graph, nodes);
                    let is_too_slow = || {
                        let (old, new) = (
                            stalls(&mut (0..graph.exit())),
                            stalls(&mut schedule.nodes.iter().copied()),
                        );
                        u64::from(waves_after * 100 / waves_before)
                            * ((old + STALL_ALLOWANCE) * 100)
                            / new
                            / 100
                            < 100
                    };
                    loses_waves
                        || (adds_spills && waves_after <= before.waves(budget))
                        || (!flags.spills && is_too_slow())
                }
                Stage::AfterSinking(wanted) => {
                    loses_waves || adds_spills || wanted.is_some_and(|wanted| waves_after < wanted)
                }
            };
            if is_worse {
                if stage == Stage::Unclustered && hint.is_none() {
                    region.known_graph = Some(Box::new(graph));
                }
                return Ok(());
            }
        }
        (region.order, region.known_pressure) = (order, after.into());
        Ok(())
    }
}

/// The cycles in a hundred that an order spends waiting for operands; at least 1.
fn stall_share(region: &Region<'_>, graph: &Graph, nodes: &mut dyn Iterator<Item = u32>) -> u64 {
    let (mut ready, mut cycle, mut stalled) = (vec![0; region.order.len()], 0, 0);
    for node in nodes {
        let issue = graph
            .edges_into(node)
            .filter(|edge| edge.kind.is_data())
            .map(|edge| ready[edge.from as usize])
            .fold(cycle, u64::max);
        ready[node as usize] =
            issue + u64::from(region.units[region.order[node as usize] as usize].latency);
        (stalled, cycle) = (stalled + issue - cycle, issue + 1);
    }
    (stalled * 100 / cycle.max(1)).max(1)
}
