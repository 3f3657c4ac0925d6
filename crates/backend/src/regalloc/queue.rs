//! The order in which ranges get their registers, after LLVM's `DefaultPriorityAdvisor`.

use std::collections::BinaryHeap;

use ir::{Reg, VReg};

use super::slot::SlotIndex;
use super::state::{Allocation, Stage};

/// Tuples of this many lanes or more are `GlobalPriority` classes in LLVM.
const ALWAYS_GLOBAL_LANES: u32 = 32;

/// A priority in the upper half, and in the lower the complement of a register, so that the first wins a tie.
#[derive(Default)]
pub struct Queue {
    /// Most ranges come all at once, and a sort is quicker than a heap.
    sorted: Vec<u64>,
    later: BinaryHeap<u64>,
}

impl Queue {
    pub fn pop(&mut self) -> Option<VReg> {
        if self.sorted.is_empty() {
            self.sorted.extend(self.later.drain());
            self.sorted.sort_unstable();
        }
        let is_later = self.later.peek() > self.sorted.last();
        let entry = if is_later { self.later.pop() } else { self.sorted.pop() };
        entry.map(|entry| VReg::from_u32(!entry as u32))
    }
}

pub fn enqueue(alloc: &mut Allocation<'_, '_>, vreg: VReg) {
    let range = &mut alloc.ranges[vreg];
    range.stage = range.stage.max(Stage::Assign);
    let priority = priority(alloc, vreg);
    alloc.queue.later.push(u64::from(priority) << 32 | u64::from(!vreg.as_u32()));
}

/// Hinted ranges first, then global before local, then by class. Global ones go longest first, and local ones in
/// the order of the code. Those that wait to be split come after all others.
fn priority(alloc: &mut Allocation<'_, '_>, vreg: VReg) -> u32 {
    let range = &alloc.ranges[vreg];
    let size = range.interval.size();
    if range.stage == Stage::Split {
        return size;
    }
    let is_global = range.stage != Stage::Assign
        || range.class.lanes() >= ALWAYS_GLOBAL_LANES
        || !range.interval.is_local(&alloc.program)
        || (size / SlotIndex::INSTRUCTION) as usize > 2 * alloc.registers.count(range.class);
    let rank = match range.interval.segments.first() {
        Some(first) if !is_global => {
            (alloc.program.slot(alloc.program.end).index() - first.start.base().index()) / 4
        }
        _ => size,
    };
    let first_hint = alloc.half_hints.get(&vreg).map(|&other| Reg::Virt(other));
    let is_hinted =
        first_hint.or(range.hints.first().copied()).and_then(|hint| alloc.resolve(hint));
    1 << 31
        | u32::from(is_hinted.is_some()) << 30
        | u32::from(is_global) << 29
        | range.class.priority() << 24
        | rank.min((1 << 24) - 1)
}
