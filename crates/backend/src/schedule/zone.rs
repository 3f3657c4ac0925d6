//! One end of a schedule in progress: its ready instructions, its clock, and the resources that it has used.
//!
//! Every AMDGPU model issues one micro-operation a cycle, in order, and has one of each resource.

use std::collections::BinaryHeap;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use ir::{Function, Inst};
use target::isa::Timing;

pub const TOP: usize = 0;
pub const BOTTOM: usize = 1;
/// LLVM chooses among this many ready instructions at most.
pub const READY_LIMIT: usize = 256;
const MOST_RESOURCES: usize = Timing::MOST_RESOURCES;

/// What both zones know of a node. Arrays are indexed by [`SchedBoundary::side`].
#[derive(Clone)]
pub struct Node {
    pub unit: u32,
    pub timing: &'static Timing,
    pub micro_ops: u16,
    pub cycles: u16,
    pub is_load: bool,
    /// As its timing has them.
    pub can_stall: bool,
    pub can_block: bool,
    pub cluster: Option<NonZeroU32>,
    pub is_scheduled: bool,
    /// The longest path to it from each end.
    pub distance: [u32; 2],
    pub ready_cycle: [u32; 2],
    /// Edges, and cluster edges, from each side that are not yet satisfied.
    pub waiting: [u32; 2],
    pub weak_waiting: [u32; 2],
    pub bias: Bias,
}

/// Copies and moves that touch physical registers are kept next to what is on the physical side.
/// For each side: the bias while the node waits for something on the other, and once it does not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Bias([[i8; 2]; 2]);

impl Bias {
    pub const NONE: Self = Self([[0; 2]; 2]);

    #[inline]
    pub fn of(func: &Function<'_>, inst: Inst) -> Self {
        match func.as_copy(inst) {
            Some((to, from)) if to.phys().or(from.phys()).is_some() => {
                Self([from, to].map(|near| if near.phys().is_some() { [1, 1] } else { [1, -1] }))
            }
            None if func.opcode(inst).is_move_immediate()
                && func.regs(inst).next().is_some_and(|def| def.phys().is_some()) =>
            {
                Self([[-1, -1], [1, 1]])
            }
            _ => Self::NONE,
        }
    }
}

impl Node {
    /// None stands for what the model leaves out.
    pub fn new(timing: Option<&'static Timing>) -> Self {
        static NO_RESOURCES: LazyLock<Timing> = LazyLock::new(Timing::default);
        let timing = timing.unwrap_or_else(|| &NO_RESOURCES);
        Self {
            unit: 0,
            timing,
            micro_ops: 0,
            cycles: 0,
            is_load: false,
            can_stall: timing.can_stall,
            can_block: timing.blocks.is_some(),
            cluster: None,
            is_scheduled: false,
            distance: [0; 2],
            ready_cycle: [0; 2],
            waiting: [0; 2],
            weak_waiting: [0; 2],
            bias: Bias::NONE,
        }
    }

    fn is_attached(&self) -> bool {
        (self.bias != Bias::NONE) | self.cluster.is_some()
    }

    /// The cycles for which it would wait for its operands.
    #[inline(always)]
    pub fn stall(&self, side: usize, cycle: u32) -> u32 {
        self.ready_cycle[side].saturating_sub(cycle) * u32::from(self.can_stall)
    }

    /// Higher goes first.
    #[inline(always)]
    pub fn bias(&self, side: usize) -> i32 {
        self.bias.0[side][usize::from(self.waiting[1 - side] == 0)].into()
    }
}

/// Micro-operations and the cycles of each resource.
#[derive(Clone, Copy, Default)]
pub struct ResourceCounts {
    micro_ops: u32,
    cycles: [u32; MOST_RESOURCES],
}

impl ResourceCounts {
    pub fn add(&mut self, node: &Node) {
        self.micro_ops += u32::from(node.micro_ops);
        self.cycles
            .iter_mut()
            .zip(node.timing.cycles)
            .for_each(|(sum, more)| *sum += u32::from(more));
    }

    fn of(&self, resource: Option<usize>) -> u32 {
        resource.map_or(self.micro_ops, |resource| self.cycles[resource])
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CandPolicy {
    pub reduce_latency: bool,
    pub relieve: Option<usize>,
    pub demand: Option<usize>,
}

#[derive(Default)]
pub struct SchedBoundary {
    /// [`TOP`] or [`BOTTOM`].
    pub side: usize,
    pub available: Vec<u32>,
    /// Ready, but for a busy resource or a full list.
    pub pending: Vec<u32>,
    /// The longest distance from the other end to a node of either list. Once that node has gone, it is only a bound.
    furthest: u32,
    is_furthest_gone: bool,
    /// The nodes that have been pending, under that distance. Scheduled ones are dropped as they come to the top.
    held_back: BinaryHeap<u64>,
    /// How many of `available` need a blocking resource.
    blocking: usize,
    /// How many of `available` have a bias or are in a cluster.
    pub attached: usize,
    pub cycle: u32,
    expected_latency: u32,
    dependent_latency: u32,
    done: ResourceCounts,
    /// None stands for the issue slots.
    critical: Option<usize>,
    is_resource_limited: bool,
    busy_until: [Option<u32>; MOST_RESOURCES],
    pub cluster: Option<NonZeroU32>,
    pub scheduled: Vec<u32>,
}

impl SchedBoundary {
    pub fn new(side: usize, nodes: usize) -> Self {
        let ready = nodes.min(READY_LIMIT);
        Self {
            side,
            available: Vec::with_capacity(ready),
            scheduled: Vec::with_capacity(nodes),
            ..Self::default()
        }
    }

    pub fn scheduled_latency(&self) -> u32 {
        self.expected_latency.max(self.cycle)
    }

    fn first_free_cycle(&self, node: &Node) -> u32 {
        let Some((resource, cycles)) = (if node.can_block { node.timing.blocks } else { None })
        else {
            return 0;
        };
        self.busy_until[resource]
            .map_or(0, |until| if self.side == 0 { until } else { until + cycles })
    }

    #[inline]
    pub fn release(&mut self, id: u32, node: &Node) {
        let distance = node.distance[1 - self.side];
        self.is_furthest_gone &= distance < self.furthest;
        self.furthest = self.furthest.max(distance);
        if !self.try_make_available(id, node) {
            self.hold_back(id, node);
        }
    }

    fn hold_back(&mut self, id: u32, node: &Node) {
        self.held_back.push(u64::from(node.distance[1 - self.side]) << 32 | u64::from(id));
        self.pending.push(id);
    }

    #[inline]
    fn try_make_available(&mut self, id: u32, node: &Node) -> bool {
        let can_issue =
            self.first_free_cycle(node) <= self.cycle && self.available.len() < READY_LIMIT;
        if can_issue {
            self.available.push(id);
            self.blocking += usize::from(node.can_block);
            self.attached += usize::from(node.is_attached());
        }
        can_issue
    }

    fn release_pending(&mut self, nodes: &[Node]) {
        let mut index = 0;
        while index < self.pending.len() && self.available.len() < READY_LIMIT {
            if self.try_make_available(self.pending[index], &nodes[self.pending[index] as usize]) {
                self.pending.swap_remove(index);
            } else {
                index += 1;
            }
        }
    }

    /// Brings the two lists up to date, and waits until something can issue.
    #[inline]
    pub fn refresh(&mut self, nodes: &[Node]) {
        self.release_pending(nodes);
        let mut index = 0;
        while self.blocking > 0 && index < self.available.len() {
            if self.first_free_cycle(&nodes[self.available[index] as usize]) > self.cycle {
                let id = self.available.swap_remove(index);
                self.hold_back(id, &nodes[id as usize]);
                self.blocking -= 1;
                self.attached -= usize::from(nodes[id as usize].is_attached());
            } else {
                index += 1;
            }
        }
        if self.available.is_empty()
            && let Some(cycle) =
                self.pending.iter().map(|&id| self.first_free_cycle(&nodes[id as usize])).min()
        {
            self.advance_to(cycle);
            self.release_pending(nodes);
        }
    }

    /// A pending instruction may be chosen too, unless the lists are long.
    pub fn considered_pending(&self) -> &[u32] {
        if self.available.len() + self.pending.len() <= READY_LIMIT { &self.pending } else { &[] }
    }

    pub fn remove(&mut self, id: u32, node: &Node) {
        self.is_furthest_gone |= node.distance[1 - self.side] == self.furthest;
        if let Some(index) = self.available.iter().rposition(|&each| each == id) {
            self.available.swap_remove(index);
            self.blocking -= usize::from(node.can_block);
            self.attached -= usize::from(node.is_attached());
        } else if let Some(index) = self.pending.iter().position(|&each| each == id) {
            self.pending.swap_remove(index);
        }
    }

    fn advance_to(&mut self, cycle: u32) {
        let cycle = cycle.max(self.cycle);
        self.dependent_latency = self.dependent_latency.saturating_sub(cycle - self.cycle);
        self.cycle = cycle;
        self.is_resource_limited = self.done.of(self.critical) > self.scheduled_latency();
    }

    /// Waits for a pending node's operands and resources.
    pub fn wait_for(&mut self, id: u32, nodes: &[Node]) {
        let node = &nodes[id as usize];
        self.advance_to(node.ready_cycle[self.side].max(self.first_free_cycle(node)));
        self.release_pending(nodes);
    }

    pub fn issue(&mut self, id: u32, node: &Node) {
        self.done.micro_ops += u32::from(node.micro_ops);
        if self.critical.is_some() && self.done.micro_ops > self.done.of(self.critical) {
            self.critical = None;
        }
        for &(resource, cycles) in &node.timing.resources {
            self.done.cycles[resource] += cycles;
            if self.done.cycles[resource] > self.done.of(self.critical) {
                self.critical = Some(resource);
            }
        }
        let cycle = self.cycle.max(node.ready_cycle[self.side]).max(self.first_free_cycle(node));
        if let Some((resource, cycles)) = node.timing.blocks {
            self.busy_until[resource] = Some(if self.side == 0 { cycle + cycles } else { cycle });
        }
        self.expected_latency = self.expected_latency.max(node.distance[self.side]);
        self.dependent_latency = self.dependent_latency.max(node.distance[1 - self.side]);
        self.advance_to(cycle + u32::from(node.micro_ops));
        self.cluster = node.cluster;
        self.scheduled.push(id);
    }

    fn find_furthest(&mut self, nodes: &[Node]) {
        let is_gone = |&entry: &u64| nodes[entry as u32 as usize].is_scheduled;
        while self.held_back.peek().is_some_and(is_gone) {
            self.held_back.pop();
        }
        let held_back = self.held_back.peek().map_or(0, |&entry| (entry >> 32) as u32);
        let distances = self.available.iter().map(|&id| nodes[id as usize].distance[1 - self.side]);
        (self.furthest, self.is_furthest_gone) = (distances.fold(held_back, u32::max), false);
    }

    /// Whether latency or a resource bounds what is left, and so what this zone should favour.
    #[inline]
    pub fn policy(
        &mut self,
        nodes: &[Node],
        total: &ResourceCounts,
        critical_path: u32,
    ) -> CandPolicy {
        let (mut bottleneck, mut most_left) = (None, total.micro_ops - self.done.micro_ops);
        let left: [u32; MOST_RESOURCES] =
            std::array::from_fn(|at| total.cycles[at] - self.done.cycles[at]);
        // As a rule the issue slots are, which one vector comparison shows.
        if left.iter().fold(false, |any, &each| any | (each > most_left)) {
            most_left = left.into_iter().fold(0, u32::max);
            bottleneck = left.iter().position(|&each| each == most_left);
        }
        // The bound will do if it is too low to change either answer.
        if self.is_furthest_gone
            && self.furthest > self.dependent_latency
            && self.furthest + 1 >= most_left
        {
            self.find_furthest(nodes);
        }
        let latency_left = self.furthest.max(self.dependent_latency);
        let rest_is_resource_limited = most_left > latency_left + 1;
        let differs = self.critical != bottleneck;
        CandPolicy {
            reduce_latency: !rest_is_resource_limited
                && self.cycle > 0
                && self.cycle + latency_left > critical_path,
            relieve: self.critical.filter(|_| differs && self.is_resource_limited),
            demand: bottleneck.filter(|_| differs && rest_is_resource_limited),
        }
    }
}
