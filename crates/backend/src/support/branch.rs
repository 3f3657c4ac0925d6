//! Reading and rewriting the scalar branches that end a block.

use ir::{Block, Edge, Function, Inst, Operand};
use smallvec::SmallVec;
use target::isa::{Op, Opcode};

use super::rename_phi_inputs;

/// The conditional branches, each beside its opposite.
const OPPOSITES: [[Op; 2]; 3] = [
    [Op::S_CBRANCH_SCC0, Op::S_CBRANCH_SCC1],
    [Op::S_CBRANCH_VCCZ, Op::S_CBRANCH_VCCNZ],
    [Op::S_CBRANCH_EXECZ, Op::S_CBRANCH_EXECNZ],
];

/// How control leaves a block.
#[derive(Clone, Copy)]
pub struct Exit {
    /// The position of the first branch, or the block's length. Terminators that write EXEC come before it.
    pub start: usize,
    /// A conditional branch, and where it goes when taken.
    pub conditional: Option<(Inst, Block)>,
    /// Where control goes otherwise. None is the next block of the layout.
    pub otherwise: Option<Block>,
}

impl Exit {
    /// None for a return, an indirect branch or a pseudo of divergent control flow.
    pub fn of(func: &Function<'_>, block: Block) -> Option<Self> {
        let (insts, first) = (&func.blocks[block].insts, func.first_terminator(block));
        let is_move = |inst: &&Inst| func.opcode(**inst).is_term_form();
        let start = first + insts[first..].iter().take_while(is_move).count();
        let branches: SmallVec<[Inst; 2]> =
            insts[start..].iter().copied().filter(|&inst| !func.opcode(inst).is_debug()).collect();
        if branches.iter().any(|&inst| func.is_bundled(inst)) {
            return None;
        }
        let target = |inst: Inst| {
            let to = func.operands(inst).first()?.block()?;
            func.successors(block).any(|successor| successor == to).then_some(to)
        };
        let (rest, otherwise) = match branches[..] {
            [ref rest @ .., last] if func.op(last) == Op::S_BRANCH => (rest, Some(target(last)?)),
            ref all => (all, None),
        };
        let conditional = match *rest {
            [] => None,
            [branch] => Some((branch, Self::opposite(func.opcode(branch)).and(target(branch))?)),
            _ => return None,
        };
        Some(Self { start, conditional, otherwise })
    }

    /// The branch that is taken exactly when this one is not.
    pub fn opposite(branch: Opcode) -> Option<Opcode> {
        OPPOSITES.iter().find_map(|pair| {
            let side = pair.iter().position(|&op| op == branch.op())?;
            Some(pair[1 - side].opcode())
        })
    }
}

/// Makes an `S_BRANCH` that is in no block yet.
pub fn jump(func: &mut Function<'_>, to: Block) -> Inst {
    func.build_inst(Op::S_BRANCH.opcode(), &[Operand::Block(to)])
}

/// Sends a block's branches and edges for `from` to `to`. Falling through and PHIs are the caller's to mend.
pub fn retarget(func: &mut Function<'_>, block: Block, from: Block, to: Block) {
    for position in func.first_terminator(block)..func.blocks[block].insts.len() {
        let operands = func.operands_mut(func.blocks[block].insts[position]).iter_mut();
        operands
            .filter(|operand| operand.block() == Some(from))
            .for_each(|operand| *operand = Operand::Block(to));
    }
    let edges = &mut func.blocks[block].successors;
    edges.iter_mut().filter(|edge| edge.to == from).for_each(|edge| edge.to = to);
    if let Some(first) = edges.iter().position(|edge| edge.to == to) {
        let shares = edges.iter().filter(|edge| edge.to == to).map(|edge| edge.probability);
        let total = shares.reduce(|sum, share| Some(sum?.saturating_add(share?))).flatten();
        edges[first].probability = total;
        let mut seen = false;
        edges.retain(|edge| edge.to != to || !std::mem::replace(&mut seen, true));
    }
}

/// Makes a block on the edge, for the caller to lay out after `from`, which `next` follows now.
pub fn split_edge(func: &mut Function<'_>, from: Block, to: Block, next: Option<Block>) -> Block {
    if let Some(next) = next.filter(|&next| {
        func.can_fall_through(from) && func.successors(from).any(|each| each == next)
    }) {
        let branch = jump(func, next);
        func.blocks[from].insts.push(branch);
    }
    let (middle, branch) = (func.create_block(), jump(func, to));
    retarget(func, from, to, middle);
    func.blocks[middle].insts.push(branch);
    func.blocks[middle].successors.push(Edge { to, probability: Some(1 << 31) });
    func.blocks[middle].liveins = func.blocks[to].liveins.clone();
    rename_phi_inputs(func, to, from, middle);
    middle
}
