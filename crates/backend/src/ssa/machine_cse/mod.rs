//! `machine-cse`: replaces an instruction with an equal one that dominates it.
//!
//! The dominator tree is walked with a table of the expressions in scope. Sources are first read through plain
//! copies, and commutable ones are put in one order. A twin is used only where LLVM's rules say that the longer
//! live range pays. Unlike LLVM, we never carry a vector result across a direct write of EXEC.
//!
//! Partial redundancy is found without the IR's blocks. On 25 modules from after `finalize-isel`, where `llc-22 -run-
//! pass` makes 3,567 changes, the blocks' lengths agreed with llc's to a thousandth of that.

mod partial;
mod physical;
#[cfg(test)]
mod tests;

use analysis::{Cfg, DomTree, Loops};
use ir::{Block, Function, Inst, RegOperand, VReg};
use model::{Deadline, Result, Rules, Stage};
use rustc_hash::FxHashMap;
use target::isa::Op;

use crate::support::{
    DefUse, Expression, PhysFacts, Region, Regions, dominator_children, is_movable,
    is_mutable_load, may_merge, sets_exec_directly,
};
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "machine-cse",
    summary: "Replaces an instruction with an equal one that dominates it, where the longer live range pays",
    stages: &[Stage::Ssa],
    run,
};

/// LLVM's bound on the uses that it looks through to judge one replacement.
const MOST_USES: usize = 1024;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let cfg = Cfg::new(func);
    let dominators = DomTree::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let children = dominator_children(&cfg, &dominators);
    let (mut order, mut stack) = (Vec::new(), vec![func.entry()]);
    while let Some(block) = stack.pop() {
        order.push(block);
        stack.extend(&children[block]);
    }
    let facts = PhysFacts::new(func, context.abi);
    let exec = Regions::new(func, &cfg, &loops, |inst| {
        facts.has_direct_exec_write && sets_exec_directly(func, inst)
    });
    let mut cse = Cse {
        index: DefUse::new(func),
        func,
        cfg: &cfg,
        dominators: &dominators,
        facts,
        rules: context.target.rules,
        deadline: context.deadline,
        latest: FxHashMap::default(),
        entries: Vec::new(),
        changes: 0,
    };
    if order.len() > 2 {
        cse.complete_partial_redundancies(&order, &loops)?;
    }
    for &block in &order {
        cse.block(block, exec.at_start(block))?;
    }
    let Cse { index, changes, .. } = cse;
    index.finish(func);
    Ok(changes)
}

/// An instruction and where it stands.
#[derive(Clone, Copy)]
struct Site {
    inst: Inst,
    block: Block,
    position: u32,
    exec: Region,
}

struct Available {
    site: Site,
    /// The entry with the same key that this one hides.
    hides: Option<u32>,
}

struct Cse<'a, 's> {
    func: &'a mut Function<'s>,
    index: DefUse,
    cfg: &'a Cfg,
    dominators: &'a DomTree,
    facts: PhysFacts,
    rules: Rules,
    deadline: Deadline,
    /// By an expression's key, its latest entry. Those that have gone out of scope are dropped when met.
    latest: FxHashMap<u64, u32>,
    entries: Vec<Available>,
    changes: u32,
}

impl Cse<'_, '_> {
    fn block(&mut self, block: Block, mut exec: Region) -> Result<()> {
        for position in 0..self.func.blocks[block].insts.len() {
            if position % 1024 == 0 {
                self.deadline.check()?;
            }
            let inst = self.func.blocks[block].insts[position];
            let site = Site { inst, block, position: position as u32, exec };
            if self.facts.has_direct_exec_write && sets_exec_directly(self.func, inst) {
                exec = Region::After(inst);
            } else if self.index.block(inst).is_some() && is_candidate(self.func, inst) {
                self.visit(site);
            }
        }
        Ok(())
    }

    fn visit(&mut self, site: Site) {
        let (mut key, mut hides, mut twin) = self.look_up(site);
        if twin.is_none() && self.read_through_copies(site.inst) {
            (key, hides, twin) = self.look_up(site);
        }
        if twin.is_some_and(|twin| self.replace(site, twin)) {
            self.changes += 1;
        } else {
            self.latest.insert(key, self.entries.len() as u32);
            self.entries.push(Available { site, hides });
        }
    }

    /// The instruction's key, the nearest entry in scope with that key, and that entry if it is a true twin.
    fn look_up(&mut self, site: Site) -> (u64, Option<u32>, Option<Site>) {
        let expression = Expression::canonical(self.func, site.inst);
        let key = expression.key();
        let Some(latest) = self.latest.get_mut(&key) else { return (key, None, None) };
        let entry = |at: u32| &self.entries[at as usize];
        let nearest = std::iter::successors(Some(*latest), |&at| entry(at).hides)
            .find(|&at| self.dominators.dominates(entry(at).site.block, site.block));
        *latest = nearest.unwrap_or(*latest);
        let twin = nearest.map(|at| entry(at).site);
        (
            key,
            nearest,
            twin.filter(|twin| Expression::canonical(self.func, twin.inst) == expression),
        )
    }

    /// Makes the instruction read the sources of whole-register copies, and deletes the copies that this empties.
    fn read_through_copies(&mut self, inst: Inst) -> bool {
        let before = self.changes;
        for position in 0..self.func.operands(inst).len() {
            let used = self.func.operands(inst)[position].reg().filter(|reg| reg.is_use());
            if let Some(vreg) = used.and_then(RegOperand::vreg)
                && let Some(copy) = self.index.def(vreg)
                && let Some((to, from)) = self.func.as_copy(copy)
                && let Some(source) = from.vreg().filter(|&source| source != vreg)
                && to.vreg() == Some(vreg)
                && from.sub.is_whole()
                && from.reads()
                && may_merge(self.func, copy)
                && !self.func.has_side_effects(copy)
                && let Some(class) = DefUse::shared_class(self.func, source, vreg)
            {
                self.func.vregs[source].set_class(class);
                self.index.set_use(self.func, inst, position, source);
                if self.index.use_count(vreg) == 0 {
                    self.index.replace_uses(self.func, vreg, source);
                    self.index.remove(self.func, copy);
                }
                self.changes += 1;
            }
        }
        self.changes > before
    }

    fn replace(&mut self, site: Site, twin: Site) -> bool {
        // A convergent result depends on exactly which threads get there.
        if self.func.is_convergent(site.inst) && site.block != twin.block {
            return false;
        }
        let Some(inherited) = self.inherited_registers(site, twin) else { return false };
        let pays = DefUse::result_pairs(self.func, site.inst, twin.inst)
            .all(|(old, new)| self.pays(site.inst, site.block, old, Some(new), twin.block));
        if !pays || !self.index.merge(self.func, site.inst, twin.inst) {
            return false;
        }
        self.keep_live(&inherited, site, twin);
        true
    }

    /// LLVM's rules for whether the uses of `old`, which `inst` defines, should read `new` from the block `home`.
    /// With None, `new` is yet to be made.
    fn pays(&self, inst: Inst, block: Block, old: VReg, new: Option<VReg>, home: Block) -> bool {
        let (func, index) = (&*self.func, &self.index);
        let reads_new = |user: Inst| {
            new.is_some_and(|new| {
                index.use_count(new) as usize <= MOST_USES
                    && func
                        .regs(user)
                        .take(MOST_USES)
                        .any(|reg| reg.is_use() && reg.vreg() == Some(new))
            })
        };
        if index.users(func, old).all(reads_new) {
            return true;
        }
        // What is as cheap as a move is better done again than kept from afar. PR 228500 adds to that list.
        let is_near = home == block || func.successors(home).any(|successor| successor == block);
        if func.opcode(inst).is_cheap_as_move(self.rules) && !is_near {
            return false;
        }
        // A constant that is only copied will be made in the copies' registers.
        let is_constant = !func.regs(inst).any(|reg| reg.is_use() && reg.vreg().is_some());
        if is_constant && index.users(func, old).all(|user| func.op(user) == Op::COPY) {
            return false;
        }
        // A PHI's input that lives on needs a copy, unless it is live here already.
        new.filter(|&new| index.feeds_phi(new)).is_none_or(|new| {
            index.users(func, new).take(MOST_USES).any(|user| index.block(user) == Some(block))
        })
    }
}

fn is_candidate(func: &Function<'_>, inst: Inst) -> bool {
    let opcode = func.opcode(inst);
    !(opcode.op() == Op::COPY || opcode.is_meta() || opcode.is_inline_asm())
        && may_merge(func, inst)
        && is_movable(func, inst)
        && !is_mutable_load(func, inst)
}
