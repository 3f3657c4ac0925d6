//! What the passes that delete, merge and move instructions have in common.

mod branch;
mod def_use;
mod expression;
mod graph;
mod physical;
mod regions;

pub use branch::{Exit, jump, retarget, split_edge};
pub use def_use::DefUse;
pub use expression::Expression;
pub use graph::{Graph, phi_operands_without, phis, rename_phi_inputs};
pub use physical::{PhysFacts, ignores_exec, sets_exec_directly, step_back};
pub use regions::{Region, Regions};

use analysis::{Cfg, DomTree};
use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst, InstFlags};
use smallvec::SmallVec;
use target::isa::Op;

/// It does nothing but compute its results, perhaps from memory that it reads in no particular order.
pub fn is_movable(func: &Function<'_>, inst: Inst) -> bool {
    let opcode = func.opcode(inst);
    let marks_a_place = opcode.is_debug()
        || (opcode.is_meta() && !matches!(opcode.op(), Op::IMPLICIT_DEF | Op::KILL));
    !(marks_a_place
        || opcode.is_phi()
        || opcode.is_call()
        || opcode.is_terminator()
        || func.has_side_effects(inst)
        || func.may_store(inst)
        || func.may_raise_fp_exception(inst)
        || (func.may_load(inst) && func.has_ordered_memory_ref(inst)))
}

/// It reads memory that a store could change.
pub fn is_mutable_load(func: &Function<'_>, inst: Inst) -> bool {
    func.may_load(inst) && !func.is_invariant_load(inst)
}

/// PR 219842: one instruction never stands in for two if either is `nomerge`. A handoff is so without the flag.
pub fn may_merge(func: &Function<'_>, inst: Inst) -> bool {
    !func.has_flag(inst, InstFlags::NO_MERGE) && !func.opcode(inst).is_handoff()
}

/// Leaves `kept` with only the promises, such as `nsw`, that `gone` made too.
pub fn intersect_flags(func: &mut Function<'_>, kept: Inst, gone: Inst) {
    func.insts[kept].flags = func.insts[kept].flags & func.insts[gone].flags;
}

/// Puts instructions at the end of a block, before its terminators.
pub fn append(func: &mut Function<'_>, block: Block, insts: impl IntoIterator<Item = Inst>) {
    let end = func.first_terminator(block);
    func.blocks[block].insts.splice(end..end, insts);
}

pub fn terminators<'f>(func: &'f Function<'_>, block: Block) -> &'f [Inst] {
    &func.blocks[block].insts[func.first_terminator(block)..]
}

/// Each block's children in the dominator tree, in LLVM's order, on which its greedy choices depend.
pub fn dominator_children(
    cfg: &Cfg,
    dominators: &DomTree,
) -> SecondaryMap<Block, SmallVec<[Block; 4]>> {
    let mut children: SecondaryMap<Block, SmallVec<_>> = SecondaryMap::new();
    for &(block, _) in &cfg.preorder {
        if let Some(parent) = dominators.parent(block) {
            children[parent].push(block);
        }
    }
    children
}
