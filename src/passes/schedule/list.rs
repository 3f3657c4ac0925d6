//! One run of the list scheduler over a region, from both ends, with the heuristics of LLVM's GCN strategy.

use std::cmp::Reverse;

use super::graph::{Graph, Kind};
use super::region::Region;
use super::tracker::{Counts, Tracker};
use super::zone::{Bias, Node, Policy, Work, Zone};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::mir::Function;
use crate::target::isa::SchedModel;

const TOP: usize = 0;
const BOTTOM: usize = 1;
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

/// How far past a threshold a candidate goes. Less is better, and VGPRs are less than SGPRs.
type Overshoot = Option<(Reverse<usize>, i32)>;

/// What counts for a pending candidate as well as an available one. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    bias: Reverse<i32>,
    excess: Overshoot,
    critical: Overshoot,
}

#[derive(Clone, Copy)]
struct Choice {
    node: u32,
    is_pending: bool,
}

pub struct ListScheduler<'a> {
    graph: &'a Graph,
    nodes: Vec<Node>,
    zones: [Zone; 2],
    tracker: Tracker<'a>,
    thresholds: Thresholds,
    total: Work,
    critical_path: u32,
    /// In a loop whose iterations could overlap, latency comes before all but pressure.
    latency_first: bool,
    met_high_pressure: bool,
}

impl<'a> ListScheduler<'a> {
    pub fn new(
        func: &Function<'_>,
        model: &SchedModel,
        region: &'a Region<'a>,
        graph: &'a Graph,
        clusters: &[Option<u32>],
        thresholds: Thresholds,
    ) -> Self {
        let describe = |(index, &unit): (usize, &u32)| {
            let data = &region.units[unit as usize];
            let resources = data.timing.map_or(&[][..], |timing| &timing.resources);
            let bias = match func.as_copy(data.inst) {
                Some((to, from)) if to.phys().or(from.phys()).is_some() => {
                    Bias::Copy([from.phys().is_some(), to.phys().is_some()])
                }
                None if func.opcode(data.inst).is_move_immediate()
                    && func.regs(data.inst).next().is_some_and(|def| def.phys().is_some()) =>
                {
                    Bias::Constant
                }
                _ => Bias::None,
            };
            Node {
                unit,
                timing: data.timing,
                micro_ops: data.micro_ops,
                can_stall: resources.iter().any(|&(resource, _)| !model.blocking[resource]),
                blocks: resources.iter().copied().find(|&(resource, _)| model.blocking[resource]),
                cluster: clusters.get(index).copied().flatten(),
                bias,
                ..Node::default()
            }
        };
        let mut nodes: Vec<Node> = region.order.iter().enumerate().map(describe).collect();
        let mut total = Work::default();
        nodes.iter().for_each(|node| total.add(node));
        nodes.push(Node { is_scheduled: true, ..Node::default() });
        for edge in &graph.edges {
            for (node, side) in [(edge.to, TOP), (edge.from, BOTTOM)] {
                let node = &mut nodes[node as usize];
                *if edge.kind == Kind::Cluster {
                    &mut node.weak_waiting[side]
                } else {
                    &mut node.waiting[side]
                } += 1;
            }
        }
        measure_distances(graph, &mut nodes);
        let critical_path = nodes.iter().map(|node| node.distance[TOP]).max().unwrap_or(0);
        let cycle = if func.successors(region.block).any(|next| next == region.block) {
            cyclic_path(region, &nodes)
        } else {
            0
        };
        Self {
            graph,
            zones: [Zone::new(TOP), Zone::new(BOTTOM)],
            tracker: Tracker::new(region, graph),
            thresholds,
            total,
            critical_path,
            latency_first: cycle > 0 && cycle < critical_path,
            met_high_pressure: false,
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
            self.schedule(side, choice);
        }
        let [top, bottom] = self.zones;
        Ok(Schedule {
            nodes: top.scheduled.into_iter().chain(bottom.scheduled.into_iter().rev()).collect(),
            met_high_pressure: self.met_high_pressure,
        })
    }

    fn pick(&mut self) -> (usize, Choice) {
        for side in [BOTTOM, TOP] {
            let zone = &mut self.zones[side];
            zone.refresh(&self.nodes);
            if let ([only], []) = (&zone.available[..], zone.considered_pending()) {
                return (side, Choice { node: *only, is_pending: false });
            }
        }
        let bottom = self.best(BOTTOM);
        // Between the zones, only bias and clusters count, and the bottom wins a tie.
        let claim = |this: &Self, side: usize, id: u32| {
            let node = &this.nodes[id as usize];
            (node.bias(side), node.cluster.is_some() && node.cluster == this.zones[side].cluster)
        };
        let bottom_claim = claim(self, BOTTOM, bottom.node);
        let may_reach_threshold = !self.met_high_pressure && self.is_near_threshold(TOP);
        if !bottom.is_pending
            && !may_reach_threshold
            && self.zones[TOP].available.iter().all(|&id| claim(self, TOP, id) <= bottom_claim)
        {
            return (BOTTOM, bottom);
        }
        let top = self.best(TOP);
        if bottom.is_pending || (!top.is_pending && claim(self, TOP, top.node) > bottom_claim) {
            (TOP, top)
        } else {
            (BOTTOM, bottom)
        }
    }

    fn pressure(&self, side: usize) -> Counts {
        if side == TOP { self.tracker.top } else { self.tracker.bottom }
    }

    fn is_near_threshold(&self, side: usize) -> bool {
        (0..2).any(|set| {
            self.pressure(side)[set] + self.tracker.largest_step[set]
                >= self.thresholds.critical[set]
        })
    }

    fn urgency(&self, side: usize, node: &Node, is_near: bool) -> Urgency {
        let mut urgency = Urgency { bias: Reverse(node.bias(side)), excess: None, critical: None };
        if is_near {
            let (now, next, Thresholds { excess, critical }) =
                (self.pressure(side), self.tracker.with(node.unit, side == TOP), self.thresholds);
            let watched = if now[1] + VGPR_WATCH_MARGIN >= excess[1] {
                Some(1)
            } else {
                (now[0] >= excess[0]).then_some(0)
            };
            let over = |limits: Counts, set: usize| {
                (next[set] >= limits[set]).then(|| (Reverse(set), next[set] - limits[set]))
            };
            urgency.excess = watched.and_then(|set| over(excess, set));
            urgency.critical =
                over(critical, usize::from(next[0] - critical[0] <= next[1] - critical[1]));
        }
        urgency
    }

    fn best(&mut self, side: usize) -> Choice {
        let policy = self.zones[side].policy(&self.nodes, &self.total, self.critical_path);
        let (zone, is_near) = (&self.zones[side], self.is_near_threshold(side));
        let latency = |node: &Node| {
            (node.distance[side].max(zone.scheduled_latency()), Reverse(node.distance[1 - side]))
        };
        let mut met_high_pressure = false;
        let mut urgency = |node: &Node| {
            let urgency = self.urgency(side, node, is_near);
            met_high_pressure |= urgency.excess.is_some() || urgency.critical.is_some();
            urgency
        };
        let rank = |&id: &u32| {
            let node = &self.nodes[id as usize];
            (
                urgency(node),
                self.latency_first.then(|| latency(node)),
                if node.can_stall { node.ready_cycle[side].saturating_sub(zone.cycle) } else { 0 },
                node.cluster.is_none() || node.cluster != zone.cluster,
                node.weak_waiting[side],
                resource_rank(node, policy),
                (policy.reduce_latency && !self.latency_first).then(|| latency(node)),
                if side == TOP { id } else { !id },
            )
        };
        let Some((most_urgent, .., resources, _, id)) = zone.available.iter().map(rank).min()
        else {
            unreachable!("a graph has no cycle")
        };
        let (mut best, mut choice) = (
            (most_urgent, resources),
            Choice { node: if side == TOP { id } else { !id }, is_pending: false },
        );
        for &id in zone.considered_pending() {
            let rank = (
                urgency(&self.nodes[id as usize]),
                resource_rank(&self.nodes[id as usize], policy),
            );
            if rank < best {
                (best, choice) = (rank, Choice { node: id, is_pending: true });
            }
        }
        self.met_high_pressure |= met_high_pressure;
        choice
    }

    fn schedule(&mut self, side: usize, Choice { node: id, is_pending }: Choice) {
        let node = &mut self.nodes[id as usize];
        if is_pending {
            self.zones[side].wait_for(node);
        }
        for zone in self.zones.iter_mut().filter(|zone| node.waiting[zone.side] == 0) {
            zone.remove(id, node);
        }
        node.is_scheduled = true;
        node.ready_cycle[side] = node.ready_cycle[side].max(self.zones[side].cycle);
        self.zones[side].issue(id, node);
        self.tracker.schedule(node.unit, side == TOP);
        self.gather_physical_copies(id, side);
        self.release_neighbours(id, side);
    }

    /// Moves the copies that feed only this node's physical operands, or that read only its results, next to it.
    fn gather_physical_copies(&mut self, id: u32, side: usize) {
        let graph = self.graph;
        let physical =
            |edge: &&super::graph::Edge| edge.kind == Kind::PhysicalData && edge.to != graph.exit();
        let mut gather = |copy: u32, is_exclusive: bool| {
            let scheduled = &mut self.zones[side].scheduled;
            if is_exclusive
                && self.nodes[copy as usize].bias != Bias::None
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

    fn release_neighbours(&mut self, id: u32, side: usize) {
        let (graph, cycle) = (self.graph, self.nodes[id as usize].ready_cycle[side]);
        let mut release = |next: u32, kind: Kind, latency: u16| {
            let node = &mut self.nodes[next as usize];
            if kind == Kind::Cluster {
                node.weak_waiting[side] -= 1;
                return;
            }
            node.ready_cycle[side] = node.ready_cycle[side].max(cycle + u32::from(latency));
            node.waiting[side] -= 1;
            if node.waiting[side] == 0 && !node.is_scheduled {
                self.zones[side].release(next, node);
            }
        };
        if side == TOP {
            graph.edges_out_of(id).for_each(|edge| release(edge.to, edge.kind, edge.latency));
        } else {
            graph.edges_into(id).for_each(|edge| release(edge.from, edge.kind, edge.latency));
        }
    }
}

fn resource_rank(node: &Node, policy: Policy) -> (u32, Reverse<u32>) {
    let cycles = |wanted: Option<usize>| {
        wanted
            .and_then(|wanted| node.resources().iter().find(|(resource, _)| *resource == wanted))
            .map_or(0, |used| used.1)
    };
    (cycles(policy.relieve), Reverse(cycles(policy.demand)))
}

/// Sets each node's longest path from the top and from the bottom.
fn measure_distances(graph: &Graph, nodes: &mut [Node]) {
    let mut waiting: Vec<u32> =
        nodes.iter().map(|node| node.waiting[TOP] + node.weak_waiting[TOP]).collect();
    let mut order: Vec<u32> =
        (0..nodes.len() as u32).filter(|&id| waiting[id as usize] == 0).collect();
    let mut next = 0;
    while let Some(&id) = order.get(next) {
        next += 1;
        for edge in graph.edges_out_of(id) {
            let distance = nodes[id as usize].distance[TOP] + u32::from(edge.latency);
            nodes[edge.to as usize].distance[TOP] =
                nodes[edge.to as usize].distance[TOP].max(distance);
            waiting[edge.to as usize] -= 1;
            if waiting[edge.to as usize] == 0 {
                order.push(edge.to);
            }
        }
    }
    for &id in order.iter().rev() {
        let paths = graph
            .edges_out_of(id)
            .map(|edge| nodes[edge.to as usize].distance[BOTTOM] + u32::from(edge.latency));
        nodes[id as usize].distance[BOTTOM] = paths.max().unwrap_or(0);
    }
}

/// The longest latency that one iteration of a single-block loop hands to the next.
fn cyclic_path(region: &Region<'_>, nodes: &[Node]) -> u32 {
    let mut defs: Vec<Option<(usize, usize)>> = vec![None; region.locals.len()];
    for (index, &unit) in region.order.iter().enumerate() {
        for def in region.refs(unit).iter().filter(|each| each.is_def) {
            defs[def.reg as usize] =
                Some((defs[def.reg as usize].map_or(index, |(first, _)| first), index));
        }
    }
    let uses = region
        .order
        .iter()
        .enumerate()
        .flat_map(|(index, &unit)| region.refs(unit).iter().map(move |each| (index, each)));
    let carried = uses.filter_map(|(index, each)| {
        let (local, (first, last)) = (&region.locals[each.reg as usize], defs[each.reg as usize]?);
        let is_carried = !each.is_def
            && index < first
            && !local.live_out.is_empty()
            && !local.defined_above
            && !local.defined_below;
        let (user, def, latency) =
            (&nodes[index], &nodes[last], region.units[nodes[last].unit as usize].latency);
        let by_depth = (def.distance[TOP] + latency).saturating_sub(user.distance[TOP]);
        is_carried.then_some(
            by_depth.min((user.distance[BOTTOM] + latency).saturating_sub(def.distance[BOTTOM])),
        )
    });
    carried.max().unwrap_or(0)
}
