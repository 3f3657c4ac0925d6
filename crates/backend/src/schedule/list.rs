//! One run of the list scheduler over a region, from both ends, with the heuristics of LLVM's GCN strategy.

use std::num::NonZeroU32;

use model::{Deadline, Result};

use super::distances::{cyclic_path, measure_distances};
use super::graph::{DepKind, Edge, Graph};
use super::ranking::{self, Watch};
use super::region::Region;
use super::strategy::{Merits, Situation, Strategy};
use super::tracker::{Counts, PressureTracker, Round};
use super::zone::{BOTTOM, Bias, CandPolicy, Node, ResourceCounts, SchedBoundary, TOP};

/// Within this many VGPRs of spilling, LLVM watches VGPRs and not SGPRs.
const VGPR_WATCH_MARGIN: i32 = 16;

/// The pressures at which the scheduler expects to spill, and to lose a wave.
#[derive(Clone, Copy)]
pub struct Thresholds {
    pub excess: Counts,
    pub critical: Counts,
}

pub struct Schedule {
    /// Nodes, first to last.
    pub nodes: Vec<u32>,
    /// Some candidate would have reached a threshold.
    pub met_high_pressure: bool,
}

/// Weighs what counts for a pending candidate as well as an available one.
struct CandidatePressure<'t, 'a, const SIDE: usize> {
    /// None while no candidate could reach a threshold.
    round: Option<Round<'t, 'a>>,
    thresholds: Thresholds,
    /// The set whose excess counts.
    watched: Option<usize>,
    /// Not 0 once some candidate has reached a threshold.
    overshoots: u64,
}

impl<const SIDE: usize> CandidatePressure<'_, '_, SIDE> {
    /// See [`Merits::urgency`].
    #[inline(always)]
    fn urgency(&mut self, node: &Node) -> u64 {
        let bias = ((1 - node.bias(SIDE)) as u64) << 62;
        let Some(round) = &mut self.round else { return bias };
        let (next, Thresholds { excess, critical }) = (round.with(node.unit), self.thresholds);
        // 0 below the limit. Any number of VGPRs past it is less than any number of SGPRs.
        let overshoot = |limits: Counts, set: usize| {
            u64::try_from(next[set] - limits[set]).map_or(0, |past| (2 - set as u64) << 29 | past)
        };
        let past_critical = if next[0] - critical[0] <= next[1] - critical[1] {
            overshoot(critical, 1)
        } else {
            overshoot(critical, 0)
        };
        let past_excess = match self.watched {
            None => 0,
            Some(0) => overshoot(excess, 0),
            Some(_) => overshoot(excess, 1),
        };
        self.overshoots |= past_excess | past_critical;
        bias | past_excess << 31 | past_critical
    }
}

/// Orders by `high`, and then by `low`, in one comparison.
fn pack(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[derive(Clone, Copy, PartialEq)]
struct Candidate {
    node: u32,
    is_pending: bool,
}

pub struct ListScheduler<'a> {
    graph: &'a Graph,
    nodes: Vec<Node>,
    zones: [SchedBoundary; 2],
    tracker: PressureTracker<'a>,
    thresholds: Thresholds,
    total: ResourceCounts,
    critical_path: u32,
    strategy: Strategy,
    /// [`ranking`] has this strategy, and room for this region's figures.
    fits_ranking: bool,
    latency_first: bool,
    met_high_pressure: bool,
    has_physical_copies: bool,
    /// The bottom's last choice, if the top was taken instead.
    passed_over: Option<u32>,
    released: Vec<u32>,
}

impl<'a> ListScheduler<'a> {
    pub fn new(
        region: &'a Region<'a>,
        graph: &'a Graph,
        clusters: &[Option<u32>],
        thresholds: Thresholds,
        strategy: Strategy,
    ) -> Self {
        let describe = |(index, &unit): (usize, &u32)| {
            let data = &region.units[unit as usize];
            Node {
                unit,
                micro_ops: data.micro_ops as u16,
                cycles: data.latency as u16,
                is_load: data.may_load,
                cluster: clusters.get(index).and_then(|&first| NonZeroU32::new(first? + 1)),
                bias: data.bias,
                ..Node::new(data.timing)
            }
        };
        let mut nodes = Vec::with_capacity(region.order.len() + 1);
        nodes.extend(region.order.iter().enumerate().map(describe));
        let mut total = ResourceCounts::default();
        nodes.iter().for_each(|node| total.add(node));
        nodes.push(Node { is_scheduled: true, ..Node::new(None) });
        for edge in &graph.edges {
            let (to, from) = (edge.to as usize, edge.from as usize);
            if edge.kind == DepKind::Cluster {
                nodes[to].weak_waiting[TOP] += 1;
                nodes[from].weak_waiting[BOTTOM] += 1;
            } else {
                nodes[to].waiting[TOP] += 1;
                nodes[from].waiting[BOTTOM] += 1;
            }
        }
        measure_distances(graph, &mut nodes);
        let critical_path = nodes.iter().map(|node| node.distance[TOP]).max().unwrap_or(0);
        let cycle = if region.is_loop { cyclic_path(region, &nodes) } else { 0 };
        let tracker = PressureTracker::new(region, graph);
        Self {
            graph,
            fits_ranking: strategy == Strategy::MaxOccupancy
                && critical_path < ranking::LONGEST_PATH
                && tracker.largest_step.iter().all(|&step| step < ranking::LARGEST_STEP),
            zones: [TOP, BOTTOM].map(|side| SchedBoundary::new(side, region.order.len())),
            tracker,
            thresholds,
            total,
            critical_path,
            strategy,
            latency_first: cycle > 0 && cycle < critical_path,
            met_high_pressure: false,
            has_physical_copies: nodes.iter().any(|node| node.bias != Bias::NONE),
            passed_over: None,
            released: Vec::new(),
            nodes,
        }
    }

    pub fn run(mut self, deadline: Deadline) -> Result<Schedule> {
        let exit = self.graph.exit();
        for (side, id) in
            (0..exit).map(|id| (TOP, id)).chain((0..exit).rev().map(|id| (BOTTOM, id)))
        {
            if self.nodes[id as usize].waiting[side] == 0 {
                self.zones[side].release(id, &self.nodes[id as usize]);
            }
        }
        self.release_neighbours(exit, BOTTOM);
        for step in 0..exit {
            if step % 1024 == 1023 {
                deadline.check()?;
            }
            let (side, choice) = self.pick();
            if side == TOP { self.schedule::<TOP>(choice) } else { self.schedule::<BOTTOM>(choice) }
        }
        let [top, bottom] = self.zones;
        Ok(Schedule {
            nodes: top.scheduled.into_iter().chain(bottom.scheduled.into_iter().rev()).collect(),
            met_high_pressure: self.met_high_pressure,
        })
    }

    fn pick(&mut self) -> (usize, Candidate) {
        for side in [BOTTOM, TOP] {
            let zone = &mut self.zones[side];
            zone.refresh(&self.nodes);
            if let ([only], []) = (&zone.available[..], zone.considered_pending()) {
                return (side, Candidate { node: *only, is_pending: false });
            }
        }
        let policy = self.policy(BOTTOM);
        // With no policy, LLVM keeps that choice, and forgets that it was pending.
        let kept = self
            .passed_over
            .take()
            .filter(|&id| policy == CandPolicy::default() && !self.nodes[id as usize].is_scheduled);
        let bottom = match kept {
            Some(node) => Candidate { node, is_pending: false },
            None => self.best::<BOTTOM>(policy),
        };
        // Between the zones, only bias and clusters count, and the bottom wins a tie.
        let claim = |this: &Self, side: usize, id: u32| {
            let node = &this.nodes[id as usize];
            (node.bias(side), node.cluster.is_some() && node.cluster == this.zones[side].cluster)
        };
        let bottom_claim = claim(self, BOTTOM, bottom.node);
        let may_reach_threshold = !self.met_high_pressure && self.is_near_threshold(TOP);
        let has_no_claim = (!self.has_physical_copies && self.zones[TOP].cluster.is_none())
            || (self.zones[TOP].attached == 0 && bottom_claim >= (0, false));
        if !bottom.is_pending
            && !may_reach_threshold
            && (has_no_claim
                || self.zones[TOP].available.iter().all(|&id| claim(self, TOP, id) <= bottom_claim))
        {
            return (BOTTOM, bottom);
        }
        let policy = self.policy(TOP);
        let top = self.best::<TOP>(policy);
        if bottom.is_pending || (!top.is_pending && claim(self, TOP, top.node) > bottom_claim) {
            self.passed_over = Some(bottom.node);
            (TOP, top)
        } else {
            (BOTTOM, bottom)
        }
    }

    fn pressure(&self, side: usize) -> Counts {
        if side == TOP { self.tracker.top } else { self.tracker.bottom }
    }

    /// For each set: whether some instruction could take it to a threshold.
    fn near_thresholds(&self, side: usize) -> [bool; 2] {
        let (now, step) = (self.pressure(side), self.tracker.largest_step);
        [0, 1].map(|set| now[set] + step[set] >= self.thresholds.critical[set])
    }

    fn is_near_threshold(&self, side: usize) -> bool {
        self.near_thresholds(side) != [false; 2]
    }

    #[inline(always)]
    fn policy(&mut self, side: usize) -> CandPolicy {
        self.zones[side].policy(&self.nodes, &self.total, self.critical_path)
    }

    fn best<const SIDE: usize>(&mut self, policy: CandPolicy) -> Candidate {
        let (zone, near, now) =
            (&self.zones[SIDE], self.near_thresholds(SIDE), self.pressure(SIDE));
        let situation = Situation {
            is_top: SIDE == TOP,
            latency_first: self.latency_first,
            reduce_latency: policy.reduce_latency,
        };
        if !self.fits_ranking
            || near == [true; 2]
            || policy.relieve.or(policy.demand).is_some()
            || !zone.considered_pending().is_empty()
        {
            return self.weigh_all::<SIDE>(policy, situation);
        }
        let set = usize::from(near[1]);
        let slack = self.thresholds.critical[set] - now[set];
        let mut round = near[set].then(|| self.tracker.begin_round(SIDE == TOP));
        let watch = round.as_mut().map(|round| Watch { round, set, slack });
        let (node, reaches_threshold) = match zone.attached {
            0 => ranking::best::<SIDE, false>(zone, &self.nodes, situation, watch),
            _ => ranking::best::<SIDE, true>(zone, &self.nodes, situation, watch),
        };
        self.met_high_pressure |= reaches_threshold;
        let (choice, met_high_pressure) =
            (Candidate { node, is_pending: false }, self.met_high_pressure);
        debug_assert!(
            self.weigh_all::<SIDE>(policy, situation) == choice
                && self.met_high_pressure == met_high_pressure
        );
        choice
    }

    #[inline(never)]
    fn weigh_all<const SIDE: usize>(
        &mut self,
        policy: CandPolicy,
        situation: Situation,
    ) -> Candidate {
        let side = SIDE;
        let (is_near, now) = (self.is_near_threshold(side), self.pressure(side));
        let (zone, thresholds) = (&self.zones[side], self.thresholds);
        let watched = if now[1] + VGPR_WATCH_MARGIN >= thresholds.excess[1] {
            Some(1)
        } else {
            (now[0] >= thresholds.excess[0]).then_some(0)
        };
        let round = is_near.then(|| self.tracker.begin_round(side == TOP));
        let mut pressure = CandidatePressure::<SIDE> { round, thresholds, watched, overshoots: 0 };
        let (strategy, scheduled_latency) = (self.strategy, zone.scheduled_latency());
        let (mut best, mut choice) = (None, Candidate { node: u32::MAX, is_pending: false });
        let mut least_urgent = u64::MAX;
        for &id in &zone.available {
            let node = &self.nodes[id as usize];
            let urgency = pressure.urgency(node);
            if urgency > least_urgent {
                continue;
            }
            let merits = Merits {
                urgency,
                stall: node.stall(side, zone.cycle),
                is_apart: node.cluster.is_none() || node.cluster != zone.cluster,
                weak_edges: node.weak_waiting[side],
                resources: resource_rank(node, policy),
                latency: pack(node.distance[side].max(scheduled_latency), !node.distance[1 - side]),
                order: if side == TOP { id } else { !id },
                cycles: node.cycles.into(),
                is_load: node.is_load,
            };
            if best.as_ref().is_none_or(|best| strategy.prefers(&merits, best, situation)) {
                (best, choice) = (Some(merits), Candidate { node: id, is_pending: false });
                if strategy != Strategy::MaxIlp {
                    least_urgent = urgency;
                }
            }
        }
        let mut best = best.map_or((u64::MAX, 0), |best| (best.urgency, best.resources));
        for &id in zone.considered_pending() {
            let node = &self.nodes[id as usize];
            let rank = (pressure.urgency(node), resource_rank(node, policy));
            if rank < best {
                (best, choice) = (rank, Candidate { node: id, is_pending: true });
            }
        }
        self.met_high_pressure |= pressure.overshoots != 0;
        choice
    }

    fn schedule<const SIDE: usize>(&mut self, Candidate { node: id, is_pending }: Candidate) {
        let side = SIDE;
        if is_pending {
            self.zones[side].wait_for(id, &self.nodes);
        }
        let node = &mut self.nodes[id as usize];
        for zone in self.zones.iter_mut().filter(|zone| node.waiting[zone.side] == 0) {
            zone.remove(id, node);
        }
        node.is_scheduled = true;
        node.ready_cycle[side] = node.ready_cycle[side].max(self.zones[side].cycle);
        self.zones[side].issue(id, node);
        self.tracker.schedule(node.unit, side == TOP);
        if self.has_physical_copies {
            self.gather_physical_copies(id, side);
        }
        self.release_neighbours(id, side);
    }

    /// Moves the copies that feed only this node's physical operands, or that read only its results, next to it.
    fn gather_physical_copies(&mut self, id: u32, side: usize) {
        let graph = self.graph;
        let physical = |edge: &&Edge| edge.kind == DepKind::PhysicalData && edge.to != graph.exit();
        let mut gather = |copy: u32, is_exclusive: bool| {
            let scheduled = &mut self.zones[side].scheduled;
            if is_exclusive
                && self.nodes[copy as usize].bias != Bias::NONE
                && let Some(at) = scheduled.iter().rposition(|&each| each == copy)
            {
                let last = scheduled.len() - 1;
                scheduled[at..last].rotate_left(1);
            }
        };
        if side == TOP {
            graph.edges_into(id).filter(physical).for_each(|edge| {
                gather(edge.from, graph.edges_out_of(edge.from).all(|other| other.to == id))
            });
        } else {
            graph.edges_out_of(id).filter(physical).for_each(|edge| {
                gather(edge.to, graph.edges_into(edge.to).all(|other| other.from == id))
            });
        }
    }

    #[inline(always)]
    fn release_neighbours(&mut self, id: u32, side: usize) {
        let (graph, cycle) = (self.graph, self.nodes[id as usize].ready_cycle[side]);
        let (nodes, released) = (&mut self.nodes[..], &mut self.released);
        for (next, edge) in graph.neighbours(id, side == TOP) {
            let node = &mut nodes[next as usize];
            if edge.kind == DepKind::Cluster {
                node.weak_waiting[side] -= 1;
                continue;
            }
            node.ready_cycle[side] = node.ready_cycle[side].max(cycle + u32::from(edge.latency));
            node.waiting[side] -= 1;
            if node.waiting[side] == 0 && !node.is_scheduled {
                released.push(next);
            }
        }
        // In the order in which their edges were added, which decides ties between pending nodes.
        while let Some(next) = self.released.pop() {
            self.zones[side].release(next, &self.nodes[next as usize]);
        }
    }
}

#[inline(always)]
fn resource_rank(node: &Node, policy: CandPolicy) -> u64 {
    let cycles =
        |wanted: Option<usize>| wanted.map_or(0, |wanted| node.timing.cycles[wanted].into());
    pack(cycles(policy.relieve), !cycles(policy.demand))
}
