//! Merging the equal tails of blocks that go on to the same block, or that all leave the function.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst};
use model::Result;
use target::isa::RegSet;

use super::{Folder, are_alike, is_shareable, unite};
use crate::support::{Expression, Graph, phis, step_back};

/// LLVM's shortest tail that is worth a new branch, counting the branch that it ends with.
const SHORTEST_TAIL: usize = 3;

/// The end of a block, from `start`, which matches that of the others in its set.
#[derive(Clone, Copy)]
struct Tail {
    block: Block,
    start: usize,
}

impl Tail {
    /// The instruction before it, if that could be shared, and the tail with that one too.
    fn longer(self, func: &Function<'_>) -> Option<(Inst, Self)> {
        let insts = &func.blocks[self.block].insts;
        let start = insts[..self.start].iter().rposition(|&inst| !func.opcode(inst).is_debug())?;
        is_shareable(func, insts[start]).then_some((insts[start], Self { start, ..self }))
    }

    fn insts<'f>(self, func: &'f Function<'_>) -> impl Iterator<Item = Inst> + 'f {
        func.blocks[self.block].insts[self.start..]
            .iter()
            .copied()
            .filter(|&inst| !func.opcode(inst).is_debug())
    }

    fn is_whole_block(self, func: &Function<'_>) -> bool {
        func.blocks[self.block].insts[..self.start].iter().all(|&inst| func.opcode(inst).is_debug())
    }
}

impl Folder<'_, '_> {
    pub(super) fn merge_tails(&mut self) -> Result<()> {
        let layout = self.graph.layout(self.func);
        let mut next: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        layout.windows(2).for_each(|pair| next[pair[0]] = Some(pair[1]));
        let mut by_successor: BTreeMap<Option<Block>, Vec<Tail>> = BTreeMap::new();
        for &block in &layout {
            let func = &*self.func;
            let successor =
                Graph::plain_successor(func, block).filter(|&to| phis(func, to).is_empty());
            if successor.is_some() || func.successors(block).len() == 0 {
                by_successor
                    .entry(successor)
                    .or_default()
                    .push(Tail { block, start: func.blocks[block].insts.len() });
            }
        }
        // Sets of tails that match so far, each with its length and the block that they all go on to.
        let mut pending: Vec<(Vec<Tail>, usize, Option<Block>)> =
            by_successor.into_iter().map(|(successor, tails)| (tails, 0, successor)).collect();
        while let Some((tails, length, successor)) = pending.pop() {
            self.deadline.check()?;
            let func = &*self.func;
            let longer = partition(func, &tails);
            if longer.first().is_some_and(|all| all.len() == tails.len()) {
                pending.extend(longer.into_iter().map(|tails| (tails, length + 1, successor)));
                continue;
            }
            // Where one block falls into the successor, or is all tail, the merge adds no branch.
            let falls_through =
                tails.iter().position(|tail| successor.is_some() && next[tail.block] == successor);
            let is_whole =
                tails.iter().position(|tail| successor.is_some() && tail.is_whole_block(func));
            let shortest = if falls_through.or(is_whole).is_some() { 2 } else { SHORTEST_TAIL };
            if length < shortest {
                pending.extend(longer.into_iter().map(|tails| (tails, length + 1, successor)));
                continue;
            }
            let host = tails[falls_through.or(is_whole).unwrap_or(tails.len() - 1)];
            let shared = self.merge(&tails, host);
            next[host.block] = Some(shared);
            let ends = tails.iter().map(|tail| Tail { start: tail.start + 1, ..*tail });
            pending.push((ends.collect(), 0, Some(shared)));
        }
        Ok(())
    }

    /// Moves the tail of `host` to a new block, and sends every tail's block there.
    fn merge(&mut self, tails: &[Tail], host: Tail) -> Block {
        let func = &mut *self.func;
        let kept: Vec<Inst> = host.insts(func).collect();
        let shared = self.graph.split(func, host.block, host.start);
        for tail in tails.iter().filter(|tail| tail.block != host.block) {
            let gone: Vec<Inst> = tail.insts(func).collect();
            kept.iter().zip(gone).for_each(|(&kept, gone)| unite(func, kept, gone));
            self.graph.end_with_jump(func, tail.block, tail.start, shared);
            self.changes += 1;
        }
        let mut live = RegSet::default();
        let listed = func.successors(shared).flat_map(|successor| &func.blocks[successor].liveins);
        listed.for_each(|&(reg, _)| live.insert(reg));
        kept.iter().rev().for_each(|&inst| step_back(func, inst, &mut live));
        let liveins = live.dwords().filter(|&reg| !self.facts.is_reserved(reg));
        func.blocks[shared].liveins = liveins.map(|reg| (reg, None)).collect();
        shared
    }
}

/// The sets of two or more tails that still match when one instruction longer.
fn partition(func: &Function<'_>, tails: &[Tail]) -> Vec<Vec<Tail>> {
    let mut sets: BTreeMap<u64, (Inst, Vec<Tail>)> = BTreeMap::new();
    for (inst, tail) in tails.iter().filter_map(|tail| tail.longer(func)) {
        let (first, set) =
            sets.entry(Expression::with_results(func, inst).key()).or_insert((inst, Vec::new()));
        set.extend(are_alike(func, *first, inst).then_some(tail));
    }
    sets.into_values().map(|(_, set)| set).filter(|set| set.len() > 1).collect()
}
