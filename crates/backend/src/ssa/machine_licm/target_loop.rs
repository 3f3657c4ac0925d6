//! A loop that instructions can leave: its preheader, and what in it holds them back.

use analysis::{Cfg, DomTree, Loop, Loops};
use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst, RegOperand};
use smallvec::SmallVec;
use target::isa::{PhysReg, RegSet};

use crate::support::{
    DefUse, Exit, PhysFacts, append, sets_exec_directly, split_edge, terminators,
};

#[derive(Clone)]
pub struct TargetLoop {
    /// The header's only predecessor outside the loop.
    pub entered_from: Block,
    /// That block goes elsewhere too, so the edge must be split.
    pub needs_preheader: bool,
    /// The blocks that dominate this one run before any exit. None if there is no exit.
    pub last_sure_block: Option<Block>,
    /// It stores, calls, or has anything else that a load must not cross.
    pub may_write_memory: bool,
    /// EXEC is written directly between the preheader and some place in the loop.
    pub sets_exec: bool,
    /// The physical registers that may hold a value where hoisted instructions go.
    pub live_at_entry: Box<RegSet>,
}

impl TargetLoop {
    pub fn new(
        func: &Function<'_>,
        cfg: &Cfg,
        dominators: &DomTree,
        loops: &Loops,
        facts: &PhysFacts,
        this: Loop,
    ) -> Option<Self> {
        let mut outside = cfg
            .predecessors(loops.header(this))
            .iter()
            .filter(|&&from| !loops.contains(this, from));
        let entered_from = *outside.next().filter(|&&from| cfg.is_reachable(from))?;
        let needs_preheader = func.successors(entered_from).len() > 1;
        let can_split = || {
            loops.parent(this).is_none()
                && func.successors(entered_from).len() == 2
                && Exit::of(func, entered_from).is_some_and(|exit| exit.conditional.is_some())
        };
        if outside.next().is_some()
            || loops.header(this) == func.entry()
            || (needs_preheader && !can_split())
        {
            return None;
        }
        let blocks = loops.blocks(this);
        let exiting = blocks
            .iter()
            .copied()
            .filter(|&block| func.successors(block).any(|to| !loops.contains(this, to)));
        let crossed = if needs_preheader { &[] } else { terminators(func, entered_from) };
        let insts =
            || blocks.iter().flat_map(|&block| &func.blocks[block].insts).chain(crossed).copied();
        let mut live_at_entry = Box::new(facts.live_out(func, entered_from));
        let read = crossed.iter().flat_map(|&inst| func.regs(inst)).filter(|reg| reg.reads());
        read.filter_map(RegOperand::phys).for_each(|reg: PhysReg| live_at_entry.insert(reg));
        Some(Self {
            entered_from,
            needs_preheader,
            last_sure_block: exiting
                .reduce(|above, block| dominators.common_dominator(above, block).unwrap_or(above)),
            may_write_memory: insts().any(|inst| {
                func.may_store(inst)
                    || func.opcode(inst).is_call()
                    || (func.has_side_effects(inst) && !func.opcode(inst).is_branch())
                    || (func.may_load(inst) && func.has_ordered_memory_ref(inst))
            }),
            sets_exec: facts.has_direct_exec_write
                && insts().any(|inst| sets_exec_directly(func, inst)),
            live_at_entry,
        })
    }

    /// Whether a definition outside the loop comes after the place where hoisted instructions go.
    pub fn comes_too_late(&self, func: &Function<'_>, def: Inst, home: Block) -> bool {
        home == self.entered_from && !self.needs_preheader && func.opcode(def).is_terminator()
    }
}

/// Puts the hoisted instructions in their preheaders, making those that are missing.
pub fn fill_preheaders(
    func: &mut Function<'_>,
    index: &mut DefUse,
    loops: &Loops,
    targets: &SecondaryMap<Loop, Option<TargetLoop>>,
    mut hoisted: Vec<(Loop, Inst)>,
) {
    hoisted.sort_by_key(|&(left, _)| left.as_u32());
    let mut next: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    func.layout.windows(2).for_each(|pair| next[pair[0]] = Some(pair[1]));
    let mut added: SecondaryMap<Block, SmallVec<[Block; 2]>> = SecondaryMap::new();
    for group in hoisted.chunk_by(|first, second| first.0 == second.0) {
        let Some(target) = &targets[group[0].0] else { continue };
        let (from, header) = (target.entered_from, loops.header(group[0].0));
        let mut preheader = from;
        if target.needs_preheader {
            preheader = split_edge(func, from, header, next[from]);
            added[from].push(preheader);
            for &inst in &func.blocks[preheader].insts {
                index.add(func, inst, preheader);
            }
            if let Some(&last) =
                func.blocks[from].insts.last().filter(|&&last| index.block(last).is_none())
            {
                index.add(func, last, from);
            }
        }
        group.iter().for_each(|&(_, inst)| index.move_to(inst, preheader));
        append(func, preheader, group.iter().map(|&(_, inst)| inst));
    }
    let with_added = |&block: &Block| std::iter::once(block).chain(added[block].iter().copied());
    func.layout = func.layout.iter().flat_map(with_added).collect();
}
