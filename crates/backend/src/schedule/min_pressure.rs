//! `min-pressure-scheduler`: a search for the order that needs the fewest registers, whatever its latency.
//!
//! Each region is swept from the top and from the bottom in turn. A sweep takes at once whatever frees registers and
//! otherwise keeps to a reference order, which is the result of the sweep before. The search starts from a few
//! orders, and makes at most `STARTS` times `MOST_SWEEPS` sweeps of O(n log n) each. Since tuples and alignment can
//! make a lower peak cost more registers, the result is allocated, and dropped unless it beats LLVM's own order.
//!
//! With `llc-22` finishing its schedules, 31 of 277 kernels got more waves than LLVM gives them, and none got fewer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use analysis::ResourceUse;
use ir::Function;
use model::{Pressure, Result, Stage};
use target::isa::Bank;
use target::{Budget, Usage};

use super::graph::Graph;
use super::region::Region;
use super::region_pressure::RegPressure;
use super::stages::{self, Scheduler};
use super::values::Values;
use crate::{Context, Pass, regalloc};

pub static PASS: Pass = Pass {
    name: "min-pressure-scheduler",
    summary: "Searches for the order with the fewest registers, whatever its latency",
    stages: &[Stage::Ssa, Stage::PreRa],
    run,
};

const STARTS: usize = 5;
const MOST_SWEEPS: usize = 8;
/// What a vector register is worth in SGPRs, unless SGPRs are what limits the region.
const VECTOR_WEIGHT: i32 = 4;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let changes = stages::run(func, context)?;
    let (mut searched, mut waves) = (func.clone(), context.abi.budget.starting_occupancy);
    let liveness =
        context.liveness.take().map_or_else(|| stages::liveness_of(func, context), Ok)?;
    let more = stages::with_regions(&mut searched, context, &liveness, |scheduler, regions| {
        for region in regions {
            search(scheduler, region)?;
            waves = waves.min(region.pressure().waves(scheduler.budget));
        }
        Ok(())
    })?;
    // Later passes spend whatever registers this many waves leave.
    stages::record_occupancy(&mut searched, waves.max(func.info.occupancy.unwrap_or(0)));
    if more == 0
        || (!func.has_ssa_forms()
            && allocated_cost(&searched, context)? >= allocated_cost(func, context)?)
    {
        return Ok(changes);
    }
    *func = searched;
    Ok(changes + more)
}

/// Less is better: spills come first, since no gain in waves makes up for them.
fn allocated_cost(func: &Function<'_>, context: &Context<'_>) -> Result<(u32, Reverse<u32>, u32)> {
    let (mut func, abi) = (func.clone(), context.abi);
    (regalloc::PASS.run)(
        &mut func,
        &mut Context { findings: Vec::new(), verify: false, liveness: None, ..*context },
    )?;
    let used = ResourceUse::new(&func, context.ir, abi, Pressure::default());
    let usage = Usage {
        sgprs: context.target.total_sgprs(used.sgprs, used.uses_vcc, used.uses_flat_scratch),
        total_vgprs: context.target.total_vgprs(used.vgprs, used.agprs),
        lds_bytes: abi.lds_bytes,
        ..Usage::default()
    };
    Ok((used.vgpr_spills, Reverse(abi.budget.occupancy(&usage).waves), usage.total_vgprs))
}

fn search<'f>(scheduler: &Scheduler<'_, 'f>, region: &mut Region<'f>) -> Result<()> {
    let budget = scheduler.budget;
    let Some(graph) = (region.units.len() > 2)
        .then(|| Graph::new(scheduler.func, region, scheduler.aliases))
        .flatten()
    else {
        return Ok(());
    };
    let values = Values::new(region);
    let current: Vec<u32> = (0..graph.exit()).collect();
    let (peak, area) = values.measure(&current);
    let target = budget.target;
    let sgprs_limit = target.waves_with_sgprs(peak.sgprs())
        <= target.waves_with_vgprs(peak.total_vgprs(budget)).min(budget.starting_occupancy - 1);
    let sweeper = Sweeper {
        graph: &graph,
        values: &values,
        vector_weight: if sgprs_limit { 1 } else { VECTOR_WEIGHT },
    };

    // Instructions are numbered as they were read, so this is the order from before any scheduling.
    let mut source = current.clone();
    source.sort_by_key(|&node| region.units[region.order[node as usize] as usize].inst);
    let starts: [Vec<u32>; STARTS] = [
        sweeper.sweep(&current, Direction::Up, 1),
        sweeper.sweep(&source, Direction::Up, 1),
        sweeper.sweep(&source, Direction::Up, i32::MAX),
        sweeper.sweep(&source, Direction::Down, i32::MAX),
        depth_first(&graph, &values, &source),
    ];
    let mut best = (cost(&peak, area, budget), current);
    for mut order in starts {
        let mut previous = None;
        for sweep in 0..MOST_SWEEPS {
            scheduler.context.deadline.check()?;
            let (peak, area) = values.measure(&order);
            let cost = cost(&peak, area, budget);
            if cost < best.0 {
                best = (cost, order.clone());
            }
            if sweep % 2 == 0 && previous.replace(cost).is_some_and(|previous| previous <= cost) {
                break;
            }
            order = sweeper.sweep(
                &order,
                if sweep % 2 == 0 { Direction::Down } else { Direction::Up },
                1,
            );
        }
    }
    region.order = best.1.iter().map(|&node| region.order[node as usize]).collect();
    region.known_graph = None;
    region.known_pressure = values.measure(&best.1).0.into();
    Ok(())
}

/// Less is better. `area` is the pressure summed over the region, which rewards progress away from the peak too.
fn cost(peak: &RegPressure, area: u64, budget: &Budget) -> (u32, Reverse<u32>, u32, u64) {
    // The count that limits waves includes VCC and the like.
    let sgprs = budget.target.total_sgprs(peak.sgprs(), true, false);
    let waves = peak
        .waves(budget)
        .min(budget.target.waves_with_sgprs(sgprs))
        .min(budget.starting_occupancy);
    (peak.excess(budget).1, Reverse(waves), peak.total_vgprs(budget), area)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Down,
    Up,
}

struct Sweeper<'a> {
    graph: &'a Graph,
    values: &'a Values,
    vector_weight: i32,
}

impl Sweeper<'_> {
    /// Takes the ready node that adds least, where all that add `enough` or more count as equal, and among equals
    /// the one that comes first in `reference`.
    fn sweep(&self, reference: &[u32], direction: Direction, enough: i32) -> Vec<u32> {
        let (graph, values, count) = (self.graph, self.values, reference.len());
        let is_down = direction == Direction::Down;
        let weight =
            |value: u32| if values.bank(value) == Bank::Sgpr { 1 } else { self.vector_weight };
        let mut rank = vec![0; count];
        (0..).zip(reference).for_each(|(position, &node)| {
            rank[node as usize] = if is_down { position } else { u32::MAX - position }
        });
        let mut waiting = vec![0u32; count];
        for edge in graph.edges.iter().filter(|edge| edge.to != graph.exit()) {
            waiting[if is_down { edge.to } else { edge.from } as usize] += 1;
        }
        // Going down, a value's last reader frees it. Going up, the first reader to be taken brings it to life.
        let mut readers_left: Vec<u32> =
            values.all().map(|value| values.readers(value).len() as u32).collect();
        let is_at_stake = |value: u32, left: u32| {
            !values.is_live_out(value) && if is_down { left == 1 } else { true }
        };
        let growth = |node: u32| {
            let made: i32 = values.made_by(node).map(weight).sum();
            let read: i32 = values
                .read_by(node)
                .iter()
                .filter(|&&value| is_at_stake(value, readers_left[value as usize]))
                .map(|&value| weight(value))
                .sum();
            if is_down { made - read } else { read - made }
        };
        let mut growth: Vec<i32> = (0..count as u32).map(growth).collect();
        let key = |node: u32, growth: &[i32]| {
            Reverse((growth[node as usize].clamp(-1, enough), rank[node as usize], node))
        };
        let mut ready: BinaryHeap<_> = (0..count as u32)
            .filter(|&node| waiting[node as usize] == 0)
            .map(|node| key(node, &growth))
            .collect();

        let (mut order, mut is_taken) = (Vec::with_capacity(count), vec![false; count]);
        while let Some(Reverse((.., node))) = ready.pop() {
            // A node's growth only falls, so its best entry comes out first and the others are stale.
            if std::mem::replace(&mut is_taken[node as usize], true) {
                continue;
            }
            order.push(node);
            for &value in values.read_by(node).iter().filter(|&&value| !values.is_live_out(value)) {
                let (readers, left) = (values.readers(value), &mut readers_left[value as usize]);
                *left -= 1;
                if *left as usize == if is_down { 1 } else { readers.len() - 1 } {
                    for &reader in readers.iter().filter(|&&reader| !is_taken[reader as usize]) {
                        let before = key(reader, &growth);
                        growth[reader as usize] -= weight(value);
                        if waiting[reader as usize] == 0 && key(reader, &growth) != before {
                            ready.push(key(reader, &growth));
                        }
                    }
                }
            }
            let mut release = |next: u32| {
                waiting[next as usize] -= 1;
                if waiting[next as usize] == 0 {
                    ready.push(key(next, &growth));
                }
            };
            if is_down {
                graph
                    .edges_out_of(node)
                    .filter(|edge| edge.to != graph.exit())
                    .for_each(|edge| release(edge.to));
            } else {
                graph.edges_into(node).for_each(|edge| release(edge.from));
            }
        }
        if !is_down {
            order.reverse();
        }
        order
    }
}

/// Finishes one result after another, and each node's most demanding operand first (Sethi and Ullman, 1970).
fn depth_first(graph: &Graph, values: &Values, reference: &[u32]) -> Vec<u32> {
    let mut need = vec![0u32; reference.len()];
    let mut sources: Vec<Vec<u32>> = Vec::with_capacity(reference.len());
    for node in 0..graph.exit() {
        let mut own: Vec<u32> = graph.edges_into(node).map(|edge| edge.from).collect();
        own.sort_unstable_by_key(|&source| (Reverse(need[source as usize]), source));
        own.dedup();
        let mut held = 0;
        for &source in &own {
            need[node as usize] = need[node as usize].max(held + need[source as usize]);
            held += values.made_by(source).len() as u32;
        }
        need[node as usize] =
            need[node as usize].max(values.made_by(node).len() as u32).min(u16::MAX.into());
        own.reverse();
        sources.push(own);
    }
    let (mut order, mut is_seen) =
        (Vec::with_capacity(reference.len()), vec![false; reference.len()]);
    for &root in reference
        .iter()
        .filter(|&&node| graph.edges_out_of(node).all(|edge| edge.to == graph.exit()))
    {
        let mut stack = vec![root];
        while let Some(&node) = stack.last() {
            match sources[node as usize].pop() {
                Some(source) if !std::mem::replace(&mut is_seen[source as usize], true) => {
                    stack.push(source)
                }
                Some(_) => {}
                None => order.extend(stack.pop()),
            }
        }
    }
    order
}
