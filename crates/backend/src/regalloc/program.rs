//! The function as the allocator edits it: a linked list of nodes, each at a slot, and the facts about its blocks.

use std::ops::Range;

use analysis::{Cfg, DomTree, FlowGraph, Loops, block_frequencies};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use ir::{Block, Function, Inst, InstFlags, VReg};
use smallvec::SmallVec;
use target::isa::{Bank, LaneMask, Op, PhysReg};

use super::slot::SlotIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);
entity_impl!(Node);

/// A place for spilled values. Where it really is gets settled once everything is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpillSlot(u32);
entity_impl!(SpillSlot);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Label,
    /// An instruction of the function, or a bundle of them.
    Code,
    Erased,
    /// Copies some lanes and leaves the others undefined.
    Copy {
        to: VReg,
        from: VReg,
        lanes: LaneMask,
    },
    Store {
        from: VReg,
        slot: SpillSlot,
    },
    Load {
        to: VReg,
        slot: SpillSlot,
    },
}

pub struct NodeData {
    pub slot: SlotIndex,
    pub kind: Kind,
    pub previous: Node,
    pub next: Node,
    /// An index into `Program::blocks`.
    pub block: u32,
    /// False for the input's nodes that are neither copies nor handoffs, which saves a look at them.
    pub may_copy: bool,
    /// Its stretch of `Program::insts`: what it was made for, and the debug instructions after that.
    insts: Range<u32>,
}

pub struct BlockInfo {
    pub block: Block,
    pub label: Node,
    pub start: SlotIndex,
    pub end: SlotIndex,
    pub predecessors: SmallVec<[u32; 4]>,
    pub successors: SmallVec<[u32; 4]>,
    pub frequency: f64,
    /// Its place in reverse postorder, and in the dominator tree's preorder. Unreachable blocks come last.
    pub flow_order: u32,
    pub tree_order: u32,
    pub exits_loop: bool,
    /// Vector code must come after this node, where the block has restored EXEC.
    pub prologue_end: Node,
    /// The first terminator, or else the next label.
    pub terminator: Node,
    /// The first terminator that cannot be made an ordinary instruction, or else the next label.
    pub branch: Node,
}

pub struct Program {
    pub nodes: PrimaryMap<Node, NodeData>,
    /// In layout order.
    pub blocks: Vec<BlockInfo>,
    pub dominators: DomTree,
    pub loops: Loops,
    index_of: SecondaryMap<Block, u32>,
    insts: Vec<Inst>,
    /// The label that follows the last block.
    pub end: Node,
    /// The anchors after which there is little room left.
    pub crowded: Vec<usize>,
}

impl Program {
    /// Halving a gap of this size leaves room for all that one step of the allocator inserts.
    const LEAST_GAP: u64 = 1 << 18;

    pub fn new(func: &Function<'_>) -> Self {
        let cfg = Cfg::new(func);
        let dominators = DomTree::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let frequencies = block_frequencies(func, &cfg, &loops);
        let mut index_of = SecondaryMap::new();
        func.layout.iter().zip(0..).for_each(|(&block, index)| index_of[block] = index);
        let mut program = Self {
            nodes: PrimaryMap::with_capacity(func.insts.len() + func.layout.len() + 1),
            blocks: Vec::with_capacity(func.layout.len()),
            insts: Vec::with_capacity(func.insts.len()),
            end: Node(0),
            crowded: Vec::new(),
            dominators,
            loops,
            index_of,
        };
        for &block in &func.layout {
            program.add_block(func, &cfg, block, frequencies[block]);
        }
        program.end = program.append(Kind::Label);
        for (&block, order) in cfg.reverse_postorder.iter().zip(0..) {
            program.blocks[program.index_of[block] as usize].flow_order = order;
        }
        for (&block, order) in program.dominators.preorder.iter().zip(0..) {
            program.blocks[program.index_of[block] as usize].tree_order = order;
        }
        program
    }

    fn append(&mut self, kind: Kind) -> Node {
        let (anchor, first) = (self.nodes.len(), self.insts.len() as u32);
        self.nodes.push(NodeData {
            slot: SlotIndex::of_anchor(anchor),
            kind,
            previous: Node::new(anchor.saturating_sub(1)),
            next: Node::new(anchor + 1),
            block: self.blocks.len() as u32,
            may_copy: false,
            insts: first..first,
        })
    }

    fn add_block(&mut self, func: &Function<'_>, cfg: &Cfg, block: Block, frequency: f64) {
        let label = self.append(Kind::Label);
        let (mut node, mut prologue_end, mut in_prologue) = (label, label, true);
        let (mut terminator, mut branch) = (None, None);
        for &inst in &func.blocks[block].insts {
            let opcode = func.opcode(inst);
            if !opcode.is_debug() && (node == label || !func.has_flag(inst, InstFlags::IN_BUNDLE)) {
                node = self.append(Kind::Code);
            }
            self.insts.push(inst);
            self.nodes[node].insts.end += 1;
            self.nodes[node].may_copy |= opcode.op() == Op::COPY || opcode.is_handoff();
            if opcode.is_terminator() {
                terminator.get_or_insert(node);
                branch = branch.or(opcode.without_term().is_none().then_some(node));
            }
            in_prologue = in_prologue && (opcode.is_debug() || is_scalar_code(func, inst));
            if in_prologue && func.modifies_phys(inst, PhysReg::EXEC) {
                (prologue_end, in_prologue) = (node, false);
            }
        }
        let next_label = self.nodes.next_key();
        let inner = self.loops.innermost(block);
        self.blocks.push(BlockInfo {
            block,
            label,
            start: self.slot(label),
            end: SlotIndex::of_anchor(next_label.index()),
            predecessors: cfg.predecessors(block).iter().map(|&each| self.index_of[each]).collect(),
            successors: func.successors(block).map(|each| self.index_of[each]).collect(),
            frequency,
            flow_order: u32::MAX,
            tree_order: u32::MAX,
            exits_loop: inner.is_some_and(|inner| {
                func.successors(block).any(|each| !self.loops.contains(inner, each))
            }),
            prologue_end,
            terminator: terminator.unwrap_or(next_label),
            branch: branch.unwrap_or(next_label),
        });
    }

    pub fn slot(&self, node: Node) -> SlotIndex {
        self.nodes[node].slot
    }

    pub fn next(&self, node: Node) -> Node {
        self.nodes[node].next
    }

    pub fn block(&self, index: u32) -> &BlockInfo {
        &self.blocks[index as usize]
    }

    pub fn block_of(&self, node: Node) -> &BlockInfo {
        self.block(self.nodes[node].block)
    }

    pub fn block_at(&self, slot: SlotIndex) -> u32 {
        self.nodes[Node::new(slot.anchor())].block
    }

    pub fn index_of(&self, block: Block) -> u32 {
        self.index_of[block]
    }

    /// The last node that is not after the slot.
    pub fn node_at(&self, slot: SlotIndex) -> Node {
        let later = self.nodes_from(Node::new(slot.anchor()));
        later.take_while(|&node| self.slot(node) <= slot).last().unwrap_or(self.end)
    }

    /// From `first` to the end of the function.
    pub fn nodes_from(&self, first: Node) -> impl Iterator<Item = Node> + '_ {
        std::iter::successors(Some(first), |&node| (node != self.end).then(|| self.next(node)))
    }

    pub fn earlier(&self, a: Node, b: Node) -> Node {
        if self.slot(a) <= self.slot(b) { a } else { b }
    }

    pub fn insts(&self, node: Node) -> &[Inst] {
        let insts = &self.nodes[node].insts;
        &self.insts[insts.start as usize..insts.end as usize]
    }

    /// The instruction that the node was made for, unless that is a bundle.
    pub fn only_inst(&self, func: &Function<'_>, node: Node) -> Option<Inst> {
        let inst = *self.insts(node).first()?;
        (!func.is_bundled(inst) && !func.opcode(inst).is_debug()).then_some(inst)
    }

    /// Whether every path to `point` passes through `above` first.
    pub fn dominates(&self, above: Node, point: SlotIndex) -> bool {
        let (upper, lower) = (self.nodes[above].block, self.block_at(point));
        if upper == lower {
            self.slot(above) < point
        } else {
            self.block(lower).tree_order != u32::MAX
                && self.dominators.dominates(self.block(upper).block, self.block(lower).block)
        }
    }

    /// The nearest block that dominates all of these.
    pub fn common_dominator(&self, blocks: impl Iterator<Item = u32>) -> Option<u32> {
        let mut blocks = blocks.map(|index| self.block(index).block);
        let first = blocks.next()?;
        let common = blocks.try_fold(first, |a, b| self.dominators.common_dominator(a, b))?;
        Some(self.index_of[common])
    }

    /// At the end of a block, `before` is the next label.
    pub fn insert(&mut self, before: Node, kind: Kind, inst: Option<Inst>) -> Node {
        let previous = self.nodes[before].previous;
        let (low, high) = (self.slot(previous), self.slot(before));
        if high.0 - low.0 < Self::LEAST_GAP && !self.crowded.contains(&low.anchor()) {
            self.crowded.push(low.anchor());
        }
        let first = self.insts.len() as u32;
        self.insts.extend(inst);
        let node = self.nodes.push(NodeData {
            slot: SlotIndex(low.0.midpoint(high.0)).base(),
            kind,
            previous,
            next: before,
            block: self.nodes[previous].block,
            may_copy: true,
            insts: first..self.insts.len() as u32,
        });
        (self.nodes[previous].next, self.nodes[before].previous) = (node, node);
        node
    }

    /// The nodes that were inserted between an anchor and the next.
    pub fn inserted_after(&self, anchor: usize) -> Vec<Node> {
        let later = self.nodes_from(Node::new(anchor)).skip(1);
        later.take_while(|&node| self.slot(node).anchor() == anchor).collect()
    }

    /// Spaces those nodes evenly. No live range that starts or ends at one of them is right afterwards.
    pub fn spread(&mut self, anchor: usize) {
        let nodes = self.inserted_after(anchor);
        let step = SlotIndex(SlotIndex::of_anchor(1).0 / (nodes.len() as u64 + 1)).base().0;
        for (node, count) in nodes.into_iter().zip(1..) {
            self.nodes[node].slot = SlotIndex(SlotIndex::of_anchor(anchor).0 + count * step);
        }
    }
}

impl FlowGraph for Program {
    fn predecessors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.block(block).predecessors.iter().copied()
    }

    fn successors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.block(block).successors.iter().copied()
    }
}

fn is_scalar_code(func: &Function<'_>, inst: Inst) -> bool {
    !func.opcode(inst).is_terminator()
        && !func.opcode(inst).is_call()
        && func.regs(inst).all(|reg| match reg.vreg() {
            Some(vreg) => func.vregs[vreg].bank == Bank::Sgpr,
            None => reg.phys().is_none_or(|phys| phys.bank() == Bank::Sgpr),
        })
}
