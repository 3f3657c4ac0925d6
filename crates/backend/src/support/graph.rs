//! The control-flow graph of a function while a pass reshapes it.
//!
//! Between `open` and `close` no block falls through, so the layout does not matter to any edit.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Edge, Function, Inst, Operand};
use smallvec::SmallVec;

use super::{Exit, jump, retarget, terminators};

const CERTAIN: Option<u32> = Some(1 << 31);

pub struct Graph {
    predecessors: SecondaryMap<Block, BTreeSet<Block>>,
    /// Blocks that are entered in some way that cannot be sent elsewhere.
    pinned: EntitySet<Block>,
    removed: EntitySet<Block>,
    /// The new blocks that are to be laid out after each block, the last made first.
    added: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// The branches that the input did not have.
    made: EntitySet<Inst>,
}

impl Graph {
    pub fn open(func: &mut Function<'_>) -> Self {
        let mut graph = Self {
            predecessors: SecondaryMap::new(),
            pinned: EntitySet::new(),
            removed: EntitySet::new(),
            added: SecondaryMap::new(),
            made: EntitySet::new(),
        };
        graph.pinned.insert(func.entry());
        for position in 0..func.layout.len() {
            let (block, next) = (func.layout[position], func.layout.get(position + 1).copied());
            if let Some(next) = next.filter(|&next| func.successors(block).any(|to| to == next))
                && func.can_fall_through(block)
            {
                graph.push_jump(func, block, next);
            }
            let named = |&inst: &Inst| func.operands(inst).iter().filter_map(Operand::block);
            let targets: BTreeSet<Block> =
                terminators(func, block).iter().flat_map(named).collect();
            for to in func.successors(block) {
                graph.predecessors[to].insert(block);
                graph.pinned.extend((!targets.contains(&to)).then_some(to));
            }
            let body = &func.blocks[block].insts[..func.first_terminator(block)];
            graph
                .pinned
                .extend(body.iter().filter(|&&inst| !func.opcode(inst).is_phi()).flat_map(named));
            let label = func.text(func.blocks[block].label);
            if ["address-taken", "landing-pad", "inlineasm-br"]
                .iter()
                .any(|word| label.contains(word))
            {
                graph.pinned.insert(block);
            }
        }
        graph
    }

    /// Settles the layout, and lets each block fall through again where a branch of ours would do no more.
    pub fn close(self, func: &mut Function<'_>) {
        func.layout = self.layout(func);
        for position in 1..func.layout.len() {
            let (block, next) = (func.layout[position - 1], func.layout[position]);
            if let Some(&last) = func.blocks[block].insts.last()
                && self.made.contains(last)
                && func.operands(last) == [Operand::Block(next)]
            {
                func.blocks[block].insts.pop();
            }
        }
    }

    /// The blocks in order, as they stand.
    pub fn layout(&self, func: &Function<'_>) -> Vec<Block> {
        let (mut layout, mut pending): (_, Vec<Block>) =
            (Vec::new(), func.layout.iter().rev().copied().collect());
        while let Some(block) = pending.pop() {
            layout.extend(self.contains(block).then_some(block));
            pending.extend(&self.added[block]);
        }
        layout
    }

    pub fn contains(&self, block: Block) -> bool {
        !self.removed.contains(block)
    }

    pub fn is_pinned(&self, block: Block) -> bool {
        self.pinned.contains(block)
    }

    pub fn predecessors(&self, block: Block) -> &BTreeSet<Block> {
        &self.predecessors[block]
    }

    /// The one block that it can be entered from, if that is another.
    pub fn sole_predecessor(&self, block: Block) -> Option<Block> {
        let all = &self.predecessors[block];
        all.first()
            .copied()
            .filter(|&only| all.len() == 1 && only != block && !self.is_pinned(block))
    }

    /// The block's branches, if they account for all its successors.
    pub fn exit(func: &Function<'_>, block: Block) -> Option<Exit> {
        let exit = Exit::of(func, block)?;
        let targets = [Some(exit.otherwise?), exit.conditional.map(|(_, taken)| taken)];
        func.successors(block).all(|to| targets.contains(&Some(to))).then_some(exit)
    }

    /// Where a block goes whose only terminator is an `S_BRANCH`.
    pub fn plain_successor(func: &Function<'_>, block: Block) -> Option<Block> {
        let is_plain =
            |exit: &Exit| exit.conditional.is_none() && exit.start == func.first_terminator(block);
        Self::exit(func, block).filter(is_plain)?.otherwise
    }

    fn push_jump(&mut self, func: &mut Function<'_>, block: Block, to: Block) {
        let branch = jump(func, to);
        self.made.insert(branch);
        func.blocks[block].insts.push(branch);
    }

    fn cut_edges(&mut self, func: &mut Function<'_>, block: Block) -> Vec<Edge> {
        let edges = std::mem::take(&mut func.blocks[block].successors);
        edges.iter().for_each(|edge| _ = self.predecessors[edge.to].remove(&block));
        edges
    }

    /// Ends the block after `keep` instructions with a branch to `to`. PHIs are the caller's to mend.
    pub fn end_with_jump(&mut self, func: &mut Function<'_>, block: Block, keep: usize, to: Block) {
        self.cut_edges(func, block);
        func.blocks[block].insts.truncate(keep);
        self.push_jump(func, block, to);
        func.blocks[block].successors.push(Edge { to, probability: CERTAIN });
        self.predecessors[to].insert(block);
    }

    /// Sends `block` to `to` wherever it went to `from`. PHIs are the caller's to mend.
    pub fn redirect(&mut self, func: &mut Function<'_>, block: Block, from: Block, to: Block) {
        retarget(func, block, from, to);
        self.predecessors[from].remove(&block);
        self.predecessors[to].insert(block);
    }

    pub fn remove(&mut self, func: &mut Function<'_>, block: Block) {
        self.cut_edges(func, block);
        self.removed.insert(block);
    }

    /// Moves a block's instructions from `position` on, and its edges, to the end of another.
    fn hand_over(&mut self, func: &mut Function<'_>, from: Block, position: usize, to: Block) {
        let moved = func.blocks[from].insts.split_off(position);
        func.blocks[to].insts.extend(moved);
        func.blocks[to].successors = self.cut_edges(func, from);
        for successor in func.successors(to).collect::<Vec<_>>() {
            self.predecessors[successor].insert(to);
            rename_phi_inputs(func, successor, from, to);
        }
    }

    /// Makes one block of `block` and its plain successor, if nothing else enters that one. True if it did.
    pub fn absorb_successor(&mut self, func: &mut Function<'_>, block: Block) -> bool {
        let is_private = |&next: &Block| {
            self.sole_predecessor(next) == Some(block) && phis(func, next).is_empty()
        };
        let Some(next) = Self::plain_successor(func, block).filter(is_private) else {
            return false;
        };
        let end = func.first_terminator(block);
        func.blocks[block].insts.truncate(end);
        self.cut_edges(func, block);
        self.hand_over(func, next, 0, block);
        self.removed.insert(next);
        true
    }

    /// Moves the instructions from `position` on to a new block, which follows this one.
    pub fn split(&mut self, func: &mut Function<'_>, block: Block, position: usize) -> Block {
        let rest = func.create_block();
        self.added[block].push(rest);
        self.hand_over(func, block, position, rest);
        self.end_with_jump(func, block, position, rest);
        rest
    }
}

pub fn phis<'f>(func: &'f Function<'_>, block: Block) -> &'f [Inst] {
    let insts = &func.blocks[block].insts;
    &insts[..insts.iter().take_while(|&&inst| func.opcode(inst).is_phi()).count()]
}

/// Makes the block's PHIs take from `to` what they took from `from`.
pub fn rename_phi_inputs(func: &mut Function<'_>, block: Block, from: Block, to: Block) {
    for phi in phis(func, block).to_vec() {
        let inputs =
            func.operands_mut(phi).iter_mut().filter(|operand| operand.block() == Some(from));
        inputs.for_each(|operand| *operand = Operand::Block(to));
    }
}

/// A PHI's operands without the inputs from the blocks that `drops` names.
pub fn phi_operands_without(
    func: &Function<'_>,
    phi: Inst,
    drops: impl Fn(Block) -> bool,
) -> Vec<Operand> {
    let kept = func.phi_inputs(phi).filter(|&(_, from)| !drops(from));
    let inputs = kept.flat_map(|(value, from)| [value.into(), Operand::Block(from)]);
    func.operands(phi).first().copied().into_iter().chain(inputs).collect()
}
