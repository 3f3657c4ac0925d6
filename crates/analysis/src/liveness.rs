//! Which lanes of which virtual registers are live between blocks.
//!
//! One walk over the code notes what each block does to each register. Those that are read outside the block that
//! writes them then go through [`LiveRangeCalc`] one at a time, so the cost is the size of the answer and not blocks
//! times registers. A PHI reads at the end of its predecessors. Within a block, callers step through the instructions
//! themselves, starting from the set at one end.
//!
//! This is the part of LLVM's `LiveIntervals` that concerns block boundaries, with sub-register liveness on. It needs
//! no SSA, and ignores `killed` and `dead` flags, which may be stale.

use cranelift_entity::{EntityRef, EntitySet};
use ir::{Block, Function, Inst, Operand, VReg};
use model::{Deadline, Error, Result};
use rustc_hash::FxHashMap;
use target::isa::LaneMask;

use super::Cfg;
use super::live_range_calc::{BlockEffect, FlowGraph, LiveRangeCalc};

/// The live sets of one function may have this many entries, about 1 GiB, which is far past any that could compile.
const MOST_ENTRIES: usize = 1 << 26;

pub struct Liveness {
    live_in: LiveSets,
    live_out: LiveSets,
    /// The registers that are read somewhere with lanes undefined, and the lanes that are defined at such a read.
    partly_defined: EntitySet<VReg>,
    defined_at_use: FxHashMap<(Inst, VReg), LaneMask>,
}

/// One register in one block.
#[derive(Clone, Copy, Default)]
struct Summary {
    effect: BlockEffect,
    /// Read by a successor's PHI.
    passed_on: LaneMask,
}

struct Edges<'a> {
    func: &'a Function<'a>,
    cfg: &'a Cfg,
}

impl FlowGraph for Edges<'_> {
    fn predecessors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.cfg.predecessors(Block::from_u32(block)).iter().map(|each| each.as_u32())
    }

    fn successors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.func.successors(Block::from_u32(block)).map(Block::as_u32)
    }
}

impl Liveness {
    pub fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        let mut partly_defined = EntitySet::new();
        let effects = block_effects(func, &mut partly_defined);
        let (edges, mut calc) = (Edges { func, cfg }, LiveRangeCalc::new(func.blocks.len()));
        let (mut live_in, mut live_out) = (AliveBlocks::default(), AliveBlocks::default());
        let mut next_check = 0;
        for vreg in func.vregs.keys().filter(|vreg| !effects.get(vreg.index()).is_empty()) {
            let may_be_undefined = solve(&mut calc, &edges, effects.get(vreg.index()));
            calc.drain(|block, state| {
                let mut live = (state.read_in, state.read_out);
                if may_be_undefined && (state.defined_in, state.defined_out()) != live {
                    partly_defined.insert(vreg);
                    live = (state.defined_in, state.defined_out());
                }
                for (lanes, list) in [(live.0, &mut live_in), (live.1, &mut live_out)] {
                    if !lanes.is_empty() {
                        list.push(Block::from_u32(block), vreg, lanes);
                    }
                }
            });
            if live_in.blocks.len() > next_check {
                next_check = live_in.blocks.len() + (1 << 16);
                deadline.check()?;
                if live_in.blocks.len() > MOST_ENTRIES {
                    return Err(Error::too_large(
                        "too many values are live across too many blocks",
                    ));
                }
            }
        }
        drop(effects);
        let (live_in, live_out) = (live_in.by_block(func), live_out.by_block(func));
        let mut liveness =
            Self { live_in, live_out, partly_defined, defined_at_use: FxHashMap::default() };
        if !liveness.partly_defined.is_empty() {
            liveness.find_undefined_reads(func);
        }
        Ok(liveness)
    }

    /// In register order. A PHI's result is not live into its block.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = (VReg, LaneMask)> {
        self.live_in.get(block)
    }

    pub fn lanes_in(&self, block: Block, vreg: VReg) -> LaneMask {
        let LiveSets { members, values } = &self.live_in;
        let members = members.get(block.index());
        let found = members.binary_search_by_key(&vreg, |&value| values[value as usize].0);
        found.map_or(LaneMask::NONE, |at| values[members[at] as usize].1)
    }

    /// In register order, with what the successors' PHIs read.
    pub fn live_out(&self, block: Block) -> impl Iterator<Item = (VReg, LaneMask)> {
        self.live_out.get(block)
    }

    /// Those of `lanes`, which `inst` names in a use, that hold a value there.
    #[inline]
    pub fn lanes_read(&self, inst: Inst, vreg: VReg, lanes: LaneMask) -> LaneMask {
        if self.defined_at_use.is_empty() || !self.partly_defined.contains(vreg) {
            return lanes;
        }
        lanes & self.defined_at(inst, vreg)
    }

    #[cold]
    fn defined_at(&self, inst: Inst, vreg: VReg) -> LaneMask {
        self.defined_at_use.get(&(inst, vreg)).copied().unwrap_or(LaneMask::ALL)
    }

    fn find_undefined_reads(&mut self, func: &Function<'_>) {
        let mut defined = vec![(None, LaneMask::NONE); func.vregs.len()];
        for &block in &func.layout {
            self.live_in
                .get(block)
                .for_each(|(vreg, lanes)| defined[vreg.index()] = (Some(block), lanes));
            for &inst in
                func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst))
            {
                let is_partial = |&(vreg, ..): &(VReg, _, _)| self.partly_defined.contains(vreg);
                let known =
                    |(home, lanes)| if home == Some(block) { lanes } else { LaneMask::NONE };
                let mut named = func.operands(inst).iter().filter_map(Operand::virtual_reg);
                if !named.any(|(vreg, _)| self.partly_defined.contains(vreg)) {
                    continue;
                }
                for (vreg, lanes, _) in func.vreg_reads(inst).filter(is_partial) {
                    if !known(defined[vreg.index()]).covers(lanes) {
                        self.defined_at_use.insert((inst, vreg), known(defined[vreg.index()]));
                    }
                }
                for (vreg, lanes, reg) in func.vreg_defs(inst).filter(is_partial) {
                    let kept =
                        if reg.is_undef() { LaneMask::NONE } else { known(defined[vreg.index()]) };
                    defined[vreg.index()] = (Some(block), kept | lanes);
                }
            }
        }
    }
}

/// By register, for those that are read outside the block that writes them.
fn block_effects(
    func: &Function<'_>,
    partly_defined: &mut EntitySet<VReg>,
) -> Grouped<(Block, Summary)> {
    // What the current block does to each register, and the registers to which it does anything.
    let mut current = vec![BlockEffect::default(); func.vregs.len()];
    let (mut named, mut is_named) =
        (Vec::with_capacity(func.vregs.len()), vec![false; func.vregs.len()]);
    let mut is_global = vec![false; func.vregs.len()];
    let mut effects: Vec<(u32, (Block, Summary))> = Vec::with_capacity(func.vregs.len());
    for &block in &func.layout {
        let mut name = |vreg: VReg| {
            if !std::mem::replace(&mut is_named[vreg.index()], true) {
                named.push(vreg);
            }
        };
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst)) {
            if func.opcode(inst).is_phi() {
                for (vreg, reg, from) in
                    func.phi_inputs(inst).filter_map(|(reg, from)| Some((reg.vreg()?, reg, from)))
                {
                    let passed_on = if reg.reads() {
                        reg.sub.lanes(func.vregs[vreg].lanes)
                    } else {
                        LaneMask::NONE
                    };
                    is_global[vreg.index()] = true;
                    effects
                        .push((vreg.as_u32(), (from, Summary { passed_on, ..Summary::default() })));
                }
            } else {
                for (vreg, lanes, _) in func.vreg_reads(inst) {
                    name(vreg);
                    let effect = &mut current[vreg.index()];
                    effect.read(lanes);
                    if (effect.killed & !effect.defined).overlaps(lanes) {
                        partly_defined.insert(vreg);
                    }
                }
            }
            for (vreg, lanes, reg) in func.vreg_defs(inst) {
                name(vreg);
                let killed = if reg.is_undef() { func.vregs[vreg].lanes } else { lanes };
                current[vreg.index()].write(lanes, killed);
            }
        }
        effects.extend(named.drain(..).map(|vreg| {
            let effect = std::mem::take(&mut current[vreg.index()]);
            is_named[vreg.index()] = false;
            is_global[vreg.index()] |= !effect.exposed.is_empty();
            (vreg.as_u32(), (block, Summary { effect, passed_on: LaneMask::NONE }))
        }));
    }
    effects.retain(|&(vreg, _)| is_global[vreg as usize]);
    Grouped::new(func.vregs.len(), effects.iter().copied(), (func.entry(), Summary::default()))
}

/// Returns whether something that is read may have no definition. If not, `defined_in` is left out, to save time.
fn solve(calc: &mut LiveRangeCalc, edges: &Edges<'_>, summaries: &[(Block, Summary)]) -> bool {
    let mut may_be_undefined = false;
    for &(block, Summary { effect, passed_on }) in summaries {
        let state = calc.block_mut(block.as_u32());
        state.effect.exposed |= effect.exposed;
        state.effect.killed |= effect.killed;
        state.effect.defined |= effect.defined;
        state.read_out |= passed_on;
        may_be_undefined |= effect.killed != effect.defined;
    }
    calc.follow_reads(edges, |block| {
        let block = Block::from_u32(block);
        may_be_undefined |= block == edges.func.entry() || !edges.cfg.is_reachable(block);
    });
    if may_be_undefined {
        calc.follow_definitions(edges);
    }
    may_be_undefined
}

/// A set for each block. A register has the same lanes in most of its blocks, so the sets share that pair.
struct LiveSets {
    /// By block, indices into `values`.
    members: Grouped<u32>,
    values: Vec<(VReg, LaneMask)>,
}

impl LiveSets {
    fn get(&self, block: Block) -> impl Iterator<Item = (VReg, LaneMask)> {
        self.members.get(block.index()).iter().map(|&value| self.values[value as usize])
    }
}

/// The blocks in which each register is live.
#[derive(Default)]
struct AliveBlocks {
    blocks: Vec<Block>,
    values: Vec<(VReg, LaneMask)>,
    /// Where each value's stretch of `blocks` starts.
    starts: Vec<u32>,
}

impl AliveBlocks {
    #[inline(always)]
    fn push(&mut self, block: Block, vreg: VReg, lanes: LaneMask) {
        if self.values.last() != Some(&(vreg, lanes)) {
            self.values.push((vreg, lanes));
            self.starts.push(self.blocks.len() as u32);
        }
        self.blocks.push(block);
    }

    fn by_block(mut self, func: &Function<'_>) -> LiveSets {
        self.starts.push(self.blocks.len() as u32);
        let pairs = self.starts.windows(2).zip(0..).flat_map(|(ends, value)| {
            let blocks = &self.blocks[ends[0] as usize..ends[1] as usize];
            blocks.iter().map(move |block| (block.as_u32(), value))
        });
        LiveSets { members: Grouped::new(func.blocks.len(), pairs, 0), values: self.values }
    }
}

/// Lists by key, in one allocation.
struct Grouped<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Grouped<T> {
    /// A counting sort, which keeps each key's items in order.
    fn new(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone, filler: T) -> Self {
        let mut starts = vec![0u32; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        (2..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let mut items = vec![filler; starts[keys + 1] as usize];
        pairs.for_each(|(key, item)| {
            items[starts[key as usize + 1] as usize] = item;
            starts[key as usize + 1] += 1;
        });
        Self { starts, items }
    }

    fn get(&self, key: usize) -> &[T] {
        self.starts
            .get(key..key + 2)
            .map_or(&[], |ends| &self.items[ends[0] as usize..ends[1] as usize])
    }
}
