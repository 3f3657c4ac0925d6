//! A region's dependence graph: lanes, physical registers, memory and barriers.
//!
//! Node `i` is the `i`th unit of the region's current order. One more node stands for what follows the region.

use analysis::AliasAnalysis;
use ir::Function;
use target::isa::{LaneMask, Op};

use super::kinds::Kinds;
use super::lists::{List, Lists};
use super::region::{Effect, Ref, Region};

/// With this many accesses to compare each new one against, LLVM makes a barrier of the middle one.
const MOST_OPEN_ACCESSES: usize = 1000;
/// A graph with more edges than this for each node is not worth its memory, and its region stays as it is.
const MOST_EDGES_PER_NODE: usize = 256;
const NO_EDGE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepKind {
    Data,
    PhysicalData,
    /// A register is written after it is read or written.
    Hazard,
    Memory,
    Barrier,
    /// Only there to shape the schedule.
    Artificial,
    /// A weak edge: the two should be adjacent, but need not be.
    Cluster,
}

impl DepKind {
    pub fn is_data(self) -> bool {
        matches!(self, Self::Data | Self::PhysicalData)
    }
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    next_in: u32,
    next_out: u32,
    pub latency: u16,
    pub kind: DepKind,
}

pub struct Graph {
    pub edges: Vec<Edge>,
    /// The latest edge into and out of each node; each edge links to the one before.
    heads: Vec<(u32, u32)>,
    /// For each definition, by its index among the region's references: the lane reads that it feeds.
    pub reads_fed: Vec<u32>,
    /// For each local: the lane reads that its incoming value feeds.
    pub reads_of_incoming: Vec<u32>,
    /// For each local: the lanes that LLVM's tracker takes to be live at the end.
    pub seen_live_out: Vec<LaneMask>,
}

impl Graph {
    pub fn exit(&self) -> u32 {
        self.heads.len() as u32 - 1
    }

    #[inline]
    pub fn add(&mut self, from: u32, to: u32, kind: DepKind, latency: u32) {
        let id = self.edges.len() as u32;
        let next_in = std::mem::replace(&mut self.heads[to as usize].0, id);
        let next_out = std::mem::replace(&mut self.heads[from as usize].1, id);
        self.edges.push(Edge { from, to, next_in, next_out, latency: latency as u16, kind });
    }

    /// How many edges, from the first, lead down from nodes that only go up.
    pub fn ordered_edges(&self) -> usize {
        let mut last = u32::MAX;
        let follows = |edge: &&Edge| {
            edge.from < edge.to && edge.from <= std::mem::replace(&mut last, edge.from)
        };
        self.edges.iter().take_while(follows).count()
    }

    /// With their indices, latest first.
    pub fn indexed_edges_into(&self, node: u32) -> impl Iterator<Item = (usize, &Edge)> + Clone {
        let at = |id: u32| self.edges.get(id as usize).map(|edge| (id as usize, edge));
        std::iter::successors(at(self.heads[node as usize].0), move |(_, edge)| at(edge.next_in))
    }

    pub fn edges_into(&self, node: u32) -> impl Iterator<Item = &Edge> + Clone {
        self.indexed_edges_into(node).map(|(_, edge)| edge)
    }

    pub fn edges_out_of(&self, node: u32) -> impl Iterator<Item = &Edge> + Clone {
        std::iter::successors(self.edges.get(self.heads[node as usize].1 as usize), |edge| {
            self.edges.get(edge.next_out as usize)
        })
    }

    /// Each edge out of a node, or into it, with the node at its far end.
    #[inline(always)]
    pub fn neighbours(&self, node: u32, below: bool) -> impl Iterator<Item = (u32, &Edge)> {
        let (into, out_of) = self.heads[node as usize];
        let mut next = if below { out_of } else { into };
        std::iter::from_fn(move || {
            let edge = self.edges.get(next as usize)?;
            next = if below { edge.next_out } else { edge.next_in };
            Some((if below { edge.to } else { edge.from }, edge))
        })
    }

    /// None if the graph would be too dense.
    pub fn new<'f>(
        func: &Function<'_>,
        region: &Region<'f>,
        aliases: &AliasAnalysis<'f>,
    ) -> Option<Self> {
        let nodes = region.order.len();
        let seen_live_out = seen_live_out(region);
        let below = seen_live_out.iter().map(|&live_out| Below {
            uses: List::EMPTY,
            defs: List::EMPTY,
            dead_defs: List::EMPTY,
            live_out,
            reads: live_out.count(),
        });
        let mut builder = Builder {
            registers: below.collect(),
            uses: Lists::with_capacity(region.all_refs.len()),
            defs: Lists::with_capacity(nodes + nodes / 2),
            graph: Self {
                edges: Vec::with_capacity(3 * nodes + 8),
                heads: vec![(NO_EDGE, NO_EDGE); nodes + 1],
                reads_fed: vec![0; region.all_refs.len()],
                reads_of_incoming: Vec::new(),
                seen_live_out,
            },
            region,
            func,
            loads: Vec::new(),
            stores: Vec::new(),
            trapping: Vec::new(),
            barrier: None,
        };
        region.refs(nodes as u32).iter().for_each(|each| builder.add_use(nodes as u32, each));
        for node in (0..nodes as u32).rev() {
            builder.add_registers(node);
            builder.add_memory(node, aliases);
            if builder.graph.edges.len() > MOST_EDGES_PER_NODE * nodes.max(MOST_OPEN_ACCESSES) {
                return None;
            }
        }
        builder.add_scheduling_barriers()?;
        builder.graph.reads_of_incoming =
            builder.registers.iter().map(|below| below.reads).collect();
        Some(builder.graph)
    }
}

/// LLVM's tracker learns of a register's other lanes only from a use of it.
fn seen_live_out(region: &Region<'_>) -> Vec<LaneMask> {
    let mut seen = vec![LaneMask::NONE; region.locals.len()];
    for each in &region.all_refs {
        seen[each.reg as usize] |= region.locals[each.reg as usize].live_out
            & if each.is_def { each.lanes } else { LaneMask::ALL };
    }
    seen
}

#[derive(Clone, Copy)]
struct Use {
    node: u32,
    cycles: i16,
    is_pseudo: bool,
    /// Those for which no definition has been met yet.
    lanes: LaneMask,
}

/// What the instructions below the current one do to a register.
#[derive(Clone, Copy)]
struct Below {
    uses: List,
    /// The nearest definition of each lane.
    defs: List,
    /// Unread definitions of a physical register, such as most of SCC's, which need no order among themselves.
    dead_defs: List,
    live_out: LaneMask,
    /// The lane reads of `uses` and `live_out` together.
    reads: u32,
}

struct Builder<'a, 'f> {
    graph: Graph,
    region: &'a Region<'f>,
    func: &'a Function<'a>,
    registers: Vec<Below>,
    uses: Lists<Use>,
    defs: Lists<(u32, LaneMask)>,
    /// The accesses, and the instructions that may raise an exception, between here and the barrier below.
    loads: Vec<u32>,
    stores: Vec<u32>,
    trapping: Vec<u32>,
    barrier: Option<u32>,
}

impl<'a, 'f> Builder<'a, 'f> {
    fn unit(&self, node: u32) -> &'a super::region::Unit<'f> {
        &self.region.units[self.region.order[node as usize] as usize]
    }

    fn add_registers(&mut self, node: u32) {
        let (region, mut defines_vreg, first_edge) = (self.region, false, self.graph.edges.len());
        for index in region.ref_indices(region.order[node as usize]) {
            let each = &region.all_refs[index];
            if each.is_def {
                defines_vreg |= region.locals[each.reg as usize].vreg.is_some();
                self.graph.reads_fed[index] = self.add_def(node, each);
            } else {
                self.add_use(node, each);
            }
        }
        // A result that only later regions read still takes its time.
        let unit = self.unit(node);
        if unit.latency > 1
            && (defines_vreg || unit.may_load)
            && !self.graph.edges[first_edge..].iter().any(|edge| edge.kind.is_data())
        {
            self.graph.add(node, self.graph.exit(), DepKind::Artificial, unit.latency - 1);
        }
    }

    #[inline(always)]
    fn add_use(&mut self, node: u32, each: &Ref) {
        let below = &mut self.registers[each.reg as usize];
        for &(def, lanes) in self.defs.iter(below.defs) {
            if def != node && lanes.overlaps(each.lanes) {
                self.graph.add(node, def, DepKind::Hazard, 0);
            }
        }
        for &(def, _) in self.defs.iter(below.dead_defs).filter(|def| def.0 != node) {
            self.graph.add(node, def, DepKind::Hazard, 0);
        }
        if !each.live.is_empty() {
            below.reads += each.live.count();
            self.uses.push(
                &mut below.uses,
                Use { node, cycles: each.cycles, is_pseudo: each.is_pseudo, lanes: each.live },
            );
        }
    }

    /// Returns the lane reads that the definition feeds.
    fn add_def(&mut self, node: u32, def: &Ref) -> u32 {
        let (graph, below) = (&mut self.graph, &mut self.registers[def.reg as usize]);
        let is_physical = self.region.locals[def.reg as usize].vreg.is_none();
        let mut reads = (below.live_out & def.lanes).count();
        below.live_out &= !def.lanes;
        self.uses.retain(&mut below.uses, |each| {
            if each.lanes.overlaps(def.lanes) {
                let latency = if def.is_pseudo || each.is_pseudo {
                    0
                } else {
                    (def.cycles + each.cycles).max(0)
                };
                graph.add(
                    node,
                    each.node,
                    if is_physical { DepKind::PhysicalData } else { DepKind::Data },
                    latency as u32,
                );
                reads += (each.lanes & def.lanes).count();
                each.lanes &= !def.lanes;
            }
            !each.lanes.is_empty()
        });
        let is_dead_physical = is_physical && def.live.is_empty() && reads == 0;
        below.reads -= reads;
        self.defs.retain(&mut below.defs, |(later, lanes)| {
            if lanes.overlaps(def.lanes) && *later != node {
                graph.add(node, *later, DepKind::Hazard, 1);
            }
            if !is_dead_physical {
                *lanes &= !def.lanes;
            }
            !lanes.is_empty()
        });
        if is_dead_physical {
            self.defs.push(&mut below.dead_defs, (node, def.lanes));
        } else {
            for &(later, _) in self.defs.iter(below.dead_defs).filter(|later| later.0 != node) {
                graph.add(node, later, DepKind::Hazard, 1);
            }
            below.dead_defs = List::EMPTY;
            self.defs.push(&mut below.defs, (node, def.lanes));
        }
        reads
    }

    fn add_barrier_edge(&mut self, from: u32, to: u32) {
        self.graph.add(
            from,
            to,
            DepKind::Barrier,
            self.func.may_store(self.unit(from).inst).into(),
        );
    }

    fn add_memory(&mut self, node: u32, aliases: &AliasAnalysis<'f>) {
        let unit = self.unit(node);
        let may_trap = unit.may_trap;
        if unit.effect == Effect::None && !may_trap {
            return;
        }
        if let Some(barrier) = self.barrier {
            self.add_barrier_edge(node, barrier);
        }
        if unit.effect == Effect::Barrier {
            return self.become_barrier(node);
        }
        if may_trap {
            self.trapping.push(node);
        }
        let Some(access) = unit.access.as_deref().filter(|_| unit.effect != Effect::None) else {
            return;
        };
        let loads = if unit.effect == Effect::Store { &self.loads[..] } else { &[] };
        for (later, latency) in
            self.stores.iter().map(|&store| (store, 0)).chain(loads.iter().map(|&load| (load, 1)))
        {
            if self
                .unit(later)
                .access
                .as_deref()
                .is_none_or(|other| access.may_alias(other, aliases))
            {
                self.graph.add(node, later, DepKind::Memory, latency);
            }
        }
        if unit.effect == Effect::Store { &mut self.stores } else { &mut self.loads }.push(node);
        if self.loads.len() + self.stores.len() >= MOST_OPEN_ACCESSES {
            let mut open = [&self.loads[..], &self.stores].concat();
            open.sort_unstable();
            self.become_barrier(open[open.len() - MOST_OPEN_ACCESSES / 2]);
        }
    }

    /// Orders a node before everything open that is below it, so that those need not be looked at again.
    fn become_barrier(&mut self, node: u32) {
        let mut below = Vec::new();
        for open in [&mut self.loads, &mut self.stores, &mut self.trapping] {
            below.extend(
                open.drain(..open.partition_point(|&each| each >= node))
                    .filter(|&each| each != node),
            );
        }
        below.into_iter().for_each(|later| self.add_barrier_edge(node, later));
        let above: Vec<u32> = self.trapping.clone();
        above.into_iter().for_each(|earlier| self.add_barrier_edge(earlier, node));
        self.barrier = Some(node);
    }

    /// A `SCHED_BARRIER`'s mask lists the kinds of instruction that may cross it.
    fn add_scheduling_barriers(&mut self) -> Option<()> {
        for barrier in 0..self.graph.exit() {
            let unit = self.unit(barrier);
            let mask = || self.func.operands(unit.inst).first()?.imm();
            let Some(mask) = (unit.op == Op::SCHED_BARRIER).then(mask).flatten() else { continue };
            for node in (0..self.graph.exit()).filter(|&node| node != barrier) {
                let kinds = Kinds::of(self.func.opcode(self.unit(node).inst));
                if !kinds.is_empty() && !kinds.intersects(Kinds::from_bits_truncate(mask)) {
                    self.graph.add(node.min(barrier), node.max(barrier), DepKind::Artificial, 0);
                }
            }
            (self.graph.edges.len()
                <= MOST_EDGES_PER_NODE * self.region.order.len().max(MOST_OPEN_ACCESSES))
            .then_some(())?;
        }
        Some(())
    }
}
