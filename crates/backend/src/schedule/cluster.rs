//! The edges that LLVM adds to keep instructions together: memory clauses, and compares next to their selects.

use analysis::AliasAnalysis;
use ir::Function;
use target::isa::{Op, Role};
use target::{Generation, Rule, Target};

use super::graph::{DepKind, Graph};
use super::region::{Region, Unit};
use super::strategy::Strategy;

/// LLVM's default for `amdgpu-max-memory-cluster-dwords`.
const CLUSTER_DWORDS: u32 = 8;
/// Past this product of accesses and instructions, LLVM stops asking whether two accesses depend on each other.
const FAST_CLUSTER_THRESHOLD: usize = 1_001_000;
/// Visits that searches of the graph may make for each node, after which nothing more is clustered.
const SEARCH_STEPS_PER_NODE: usize = 4096;
/// The cycles that LLVM puts between the two halves of a split barrier.
const BARRIER_WAIT_LATENCY: u16 = 16;
/// LLVM 22 puts this many between a load and a fence. Later releases put the load's latency.
const LLVM_22_FENCE_LATENCY: u16 = 2000;
const CONDITION_USERS: [Op; 4] =
    [Op::V_CNDMASK_B32_e64, Op::V_ADDC_U32_e64, Op::V_SUBB_U32_e64, Op::V_SUBBREV_U32_e64];

/// Adds the edges, and returns each node's cluster, unless none can have one.
pub fn add_clusters<'f>(
    func: &Function<'_>,
    target: Target,
    region: &Region<'f>,
    aliases: &AliasAnalysis<'f>,
    strategy: Strategy,
    graph: &mut Graph,
) -> Vec<Option<u32>> {
    let nodes = region.order.len();
    let has_no_part = |unit: &Unit<'_>| {
        unit.access.is_none()
            && !CONDITION_USERS.contains(&unit.op)
            && !matches!(unit.op, Op::ATOMIC_FENCE | Op::S_BARRIER_WAIT)
    };
    if region.units.iter().all(has_no_part) {
        return Vec::new();
    }
    let mut clusters = Clusters {
        func,
        region,
        aliases,
        graph,
        of_node: vec![None; nodes],
        rank: (0..=nodes as u32).collect(),
        by_rank: (0..=nodes as u32).collect(),
        visited: vec![0; nodes + 1],
        search: 0,
        steps_left: SEARCH_STEPS_PER_NODE * nodes,
        stack: Vec::new(),
    };
    clusters.accesses(true);
    if target.generation() >= Generation::Gfx11 {
        clusters.accesses(false);
    }
    if strategy == Strategy::MaxOccupancy {
        (0..nodes as u32).for_each(|node| clusters.fuse_with_condition(node));
    }
    (0..nodes as u32).for_each(|node| clusters.delay_barrier(node, target));
    clusters.of_node
}

struct Clusters<'a, 'f> {
    func: &'a Function<'a>,
    region: &'a Region<'f>,
    aliases: &'a AliasAnalysis<'f>,
    graph: &'a mut Graph,
    of_node: Vec<Option<u32>>,
    /// A topological order, which bounds each search and is repaired as edges are added (Pearce and Kelly, 2006).
    rank: Vec<u32>,
    by_rank: Vec<u32>,
    visited: Vec<u32>,
    search: u32,
    steps_left: usize,
    stack: Vec<u32>,
}

impl<'a, 'f> Clusters<'a, 'f> {
    fn unit(&self, node: u32) -> &'a Unit<'f> {
        &self.region.units[self.region.order[node as usize] as usize]
    }

    /// Also true once the searches have used up their steps. When false, it has marked all that `from` reaches
    /// between the two.
    fn reaches(&mut self, from: u32, to: u32) -> bool {
        let bound = self.rank[to as usize];
        if self.rank[from as usize] >= bound {
            return from == to;
        }
        self.search += 1;
        self.visited[from as usize] = self.search;
        self.stack.clear();
        self.stack.push(from);
        let (rank, visited, search) = (&self.rank[..], &mut self.visited[..], self.search);
        while let Some(node) = self.stack.pop() {
            for (next, _) in self.graph.neighbours(node, true) {
                if next == to || self.steps_left == 0 {
                    return true;
                }
                self.steps_left -= 1;
                if rank[next as usize] < bound
                    && std::mem::replace(&mut visited[next as usize], search) != search
                {
                    self.stack.push(next);
                }
            }
        }
        false
    }

    /// Adds an edge unless it would close a cycle.
    fn try_add(&mut self, from: u32, to: u32, kind: DepKind) -> bool {
        if self.reaches(to, from) {
            return false;
        }
        let (low, high) = (self.rank[to as usize] as usize, self.rank[from as usize] as usize);
        if low < high {
            self.steps_left = self.steps_left.saturating_sub((high - low) / 4);
            let mut next = low;
            for rank in low..=high {
                let node = self.by_rank[rank];
                if self.visited[node as usize] == self.search {
                    self.stack.push(node);
                } else {
                    (self.by_rank[next], self.rank[node as usize]) = (node, next as u32);
                    next += 1;
                }
            }
            for (rank, node) in (next..).zip(self.stack.drain(..)) {
                (self.by_rank[rank], self.rank[node as usize]) = (node, rank as u32);
            }
        }
        self.graph.add(from, to, kind, 0);
        true
    }

    /// The nodes at the far ends of some edges, each once, in the order in which the edges were added.
    fn ends(&mut self, ends: Vec<u32>) -> Vec<u32> {
        self.search += 1;
        ends.into_iter()
            .rev()
            .filter(|&node| {
                std::mem::replace(&mut self.visited[node as usize], self.search) != self.search
            })
            .collect()
    }

    fn accesses(&mut self, loads: bool) {
        let (func, nodes) = (self.func, self.region.order.len());
        let addressing = |node: u32| {
            self.unit(node).access.as_ref().and_then(|access| access.addressing.as_ref())
        };
        let is_wanted = |&(node, _): &(u32, _)| {
            if loads { self.unit(node).may_load } else { func.may_store(self.unit(node).inst) }
        };
        let accesses: Vec<_> = (0..nodes as u32)
            .filter_map(|node| Some((node, addressing(node)?)))
            .filter(is_wanted)
            .collect();
        if accesses.len() < 2 {
            return;
        }
        // The quick way takes accesses that wait for the same instruction to be independent.
        let is_quick = accesses.len() * nodes >= FAST_CLUSTER_THRESHOLD;
        let group = |node: u32| {
            let orders = |kind| {
                matches!(
                    kind,
                    DepKind::Hazard | DepKind::Memory | DepKind::Barrier | DepKind::Cluster
                )
            };
            let edges = self.graph.edges_into(node).filter(|edge| {
                orders(edge.kind) && (loads || func.may_store(self.unit(edge.from).inst))
            });
            if is_quick { edges.last().map(|edge| edge.from) } else { None }
        };
        let mut sorted: Vec<_> = accesses
            .iter()
            .map(|&(node, each)| (group(node), &each.bases[..], each.offset, node, each.bytes))
            .collect();
        sorted.sort_unstable();
        for group in sorted.chunk_by(|a, b| a.0 == b.0) {
            self.chain(
                &group.iter().map(|&(.., node, bytes)| (node, bytes)).collect::<Vec<_>>(),
                loads,
                is_quick,
            );
        }
    }

    /// Joins each access, in address order, to the next one that is free.
    fn chain(&mut self, accesses: &[(u32, u32)], loads: bool, is_quick: bool) {
        let most_dwords = self.func.info.max_memory_cluster_dwords.unwrap_or(CLUSTER_DWORDS);
        // The length and the bytes of the cluster that ends in each access.
        let mut so_far: Vec<Option<(u32, u32)>> = vec![None; accesses.len()];
        for (index, &(node, bytes)) in accesses.iter().enumerate() {
            // In a chain of lookups, each depends on the last that did, which is a short search away.
            let mut dependent = None;
            let is_free = |&next: &usize| {
                let other = accesses[next].0;
                if so_far[next].is_some() || is_quick {
                    return so_far[next].is_none();
                }
                if dependent.is_some_and(|last| self.reaches(last, other))
                    || self.reaches(node, other)
                {
                    dependent = Some(other);
                    return false;
                }
                !self.reaches(other, node)
            };
            let Some(next) = (index + 1..accesses.len()).find(is_free) else { continue };
            let (partner, (length, total)) =
                (accesses[next].0, so_far[index].unwrap_or((1, bytes)));
            let (length, total) = (length + 1, total + accesses[next].1);
            let pair = self.unit(node).access.as_ref().zip(self.unit(partner).access.as_ref());
            let (first, second) = (node.min(partner), node.max(partner));
            if (total / length).div_ceil(4) * length > most_dwords
                || !pair.is_some_and(|(a, b)| a.shares_base_with(b, self.aliases))
                || !self.try_add(first, second, DepKind::Cluster)
            {
                continue;
            }
            // Nothing that depends on the first load, or that the second store needs, may come between the two.
            if loads {
                let users = self.ends(self.graph.edges_out_of(first).map(|edge| edge.to).collect());
                users
                    .into_iter()
                    .for_each(|user| _ = self.try_add(second, user, DepKind::Artificial));
            } else {
                let sources =
                    self.ends(self.graph.edges_into(second).map(|edge| edge.from).collect());
                sources
                    .into_iter()
                    .for_each(|source| _ = self.try_add(source, first, DepKind::Artificial));
            }
            let cluster = Some(so_far[index].and(self.of_node[node as usize]).unwrap_or(node));
            (self.of_node[node as usize], self.of_node[partner as usize]) = (cluster, cluster);
            so_far[next] = Some((length, total));
        }
    }

    /// A condition that is defined right before its use is likely to get VCC, and with it the short encoding.
    fn fuse_with_condition(&mut self, second: u32) {
        let (func, inst) = (self.func, self.unit(second).inst);
        let is_user = CONDITION_USERS.contains(&self.unit(second).op);
        let Some(condition) =
            is_user.then(|| func.named_operand(inst, Role::Src2)?.reg()).flatten()
        else {
            return;
        };
        let is_binding = |kind| !matches!(kind, DepKind::Hazard | DepKind::Cluster);
        let sources = self.ends(
            self.graph
                .edges_into(second)
                .filter(|edge| is_binding(edge.kind))
                .map(|edge| edge.from)
                .collect(),
        );
        let can_lead = |&&node: &&u32| {
            func.regs(self.unit(node).inst).any(|reg| reg.is_def() && reg.reg == condition.reg)
                && self.of_node[node as usize].is_none()
        };
        let Some(&first) =
            sources.iter().find(can_lead).filter(|_| self.of_node[second as usize].is_none())
        else {
            return;
        };
        self.graph.add(first, second, DepKind::Cluster, 0);
        (self.of_node[first as usize], self.of_node[second as usize]) = (Some(first), Some(first));
        let between: Vec<usize> = self
            .graph
            .indexed_edges_into(second)
            .filter(|(_, edge)| edge.from == first)
            .map(|(index, _)| index)
            .collect();
        between.into_iter().for_each(|index| self.graph.edges[index].latency = 0);
        let exit = self.graph.exit();
        let users = self.ends(
            self.graph
                .edges_out_of(first)
                .filter(|edge| is_binding(edge.kind) && edge.to != exit)
                .map(|edge| edge.to)
                .collect(),
        );
        users.into_iter().for_each(|user| _ = self.try_add(second, user, DepKind::Artificial));
        sources.into_iter().for_each(|source| _ = self.try_add(source, first, DepKind::Artificial));
    }

    /// A fence waits for the loads before it, and a barrier's wait for its signal: other work should go between.
    fn delay_barrier(&mut self, node: u32, target: Target) {
        let func = self.func;
        let op = self.unit(node).op;
        if !matches!(op, Op::ATOMIC_FENCE | Op::S_BARRIER_WAIT) {
            return;
        }
        let is_load = |unit: &Unit<'_>| func.may_load(unit.inst) && !func.may_store(unit.inst);
        let delay = |from: &Unit<'_>, kind: DepKind| match op {
            Op::S_BARRIER_WAIT if func.opcode(from.inst).is_barrier_signal() => {
                BARRIER_WAIT_LATENCY
            }
            Op::ATOMIC_FENCE if kind != DepKind::Barrier || !is_load(from) => 0,
            Op::ATOMIC_FENCE if !target.follows(Rule::FenceWaitsForLoads) => LLVM_22_FENCE_LATENCY,
            // Before gfx10 a workgroup's fence, which is the common one, waits for nothing.
            Op::ATOMIC_FENCE if target.generation() >= Generation::Gfx10 => from.latency as u16,
            _ => 0,
        };
        let delays: Vec<_> = self
            .graph
            .indexed_edges_into(node)
            .map(|(index, edge)| (index, delay(self.unit(edge.from), edge.kind)))
            .collect();
        delays.into_iter().for_each(|(index, cycles)| self.graph.edges[index].latency += cycles);
    }
}
