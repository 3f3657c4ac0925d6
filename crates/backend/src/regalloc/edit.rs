//! The edits that splitting and spilling share, after LLVM's `LiveRangeEdit`: new ranges, new code, and dead code.
//!
//! Each keeps the ranges' lists of accesses true to the code. Segments follow when a range is rebuilt.

use ir::{Reg, VReg};

use super::interval::{Access, LiveInterval};
use super::program::{Kind, Node};
use super::slot::SlotIndex;
use super::state::{Allocation, Stage, VirtReg};
use super::{hints, queue, remat, weights};

pub fn create_sibling(alloc: &mut Allocation<'_, '_>, of: VReg) -> VReg {
    let parent = &alloc.ranges[of];
    alloc.ranges.push(VirtReg {
        has_parts: parent.has_parts,
        generation: parent.generation.saturating_add(1),
        ..VirtReg::new(parent.class, parent.original)
    })
}

/// Marks a range as having no accesses left in the code.
pub fn retire(alloc: &mut Allocation<'_, '_>, vreg: VReg) {
    let range = &mut alloc.ranges[vreg];
    range.stage = Stage::Replaced;
    if range.original != vreg {
        range.interval = LiveInterval::default();
        range.values.take();
    }
}

/// Makes an access of `from` one of `to`, in the code and in `to`'s list.
pub fn hand_over(alloc: &mut Allocation<'_, '_>, access: Access, from: VReg, to: VReg) {
    let rename = |vreg: &mut VReg| *vreg = if *vreg == from { to } else { *vreg };
    match &mut alloc.program.nodes[access.node].kind {
        Kind::Copy { to, from, .. } => [to, from].into_iter().for_each(rename),
        Kind::Store { from: vreg, .. } | Kind::Load { to: vreg, .. } => rename(vreg),
        Kind::Code => {
            for &inst in alloc.program.insts(access.node) {
                let named = alloc.func.regs_mut(inst).filter(|reg| reg.vreg() == Some(from));
                named.for_each(|reg| reg.reg = Reg::Virt(to));
            }
        }
        Kind::Label | Kind::Erased => {}
    }
    alloc.ranges[to].interval.add(&alloc.program, access);
}

/// Inserts a copy, store or load, and records its accesses.
pub fn insert(alloc: &mut Allocation<'_, '_>, before: Node, kind: Kind) -> Node {
    let node = alloc.program.insert(before, kind, None);
    let (read, written) = match kind {
        Kind::Copy { to, from, lanes } => (Some((from, lanes)), Some((to, lanes))),
        Kind::Store { from, .. } => (Some((from, alloc.ranges[from].lanes())), None),
        Kind::Load { to, .. } => (None, Some((to, alloc.ranges[to].lanes()))),
        _ => (None, None),
    };
    let read = read.map(|(vreg, lanes)| (vreg, Access::reading(node, lanes)));
    let written = written.map(|(vreg, lanes)| (vreg, Access::defining(node, lanes)));
    for (vreg, access) in read.into_iter().chain(written) {
        alloc.ranges[vreg].interval.add(&alloc.program, access);
    }
    node
}

/// Removes a node, and adds the ranges that it named to `shrunk`.
pub fn erase(alloc: &mut Allocation<'_, '_>, node: Node, shrunk: &mut Vec<VReg>) {
    for vreg in alloc.named_by(node) {
        if alloc.ranges[vreg].stage != Stage::Replaced {
            alloc.ranges[vreg].interval.remove(&alloc.program, node);
            shrunk.push(vreg);
        }
    }
    alloc.program.nodes[node].kind = Kind::Erased;
}

/// Builds these ranges' intervals again and removes the definitions that nothing reads, and so on for what those
/// read. A range that had a register goes back to the queue.
pub fn shrink(alloc: &mut Allocation<'_, '_>, mut pending: Vec<VReg>) {
    while !pending.is_empty() {
        pending.sort_unstable();
        pending.dedup();
        for vreg in std::mem::take(&mut pending) {
            let range = &alloc.ranges[vreg];
            if range.stage == Stage::Replaced || range.is_scalar() != alloc.scalar {
                continue;
            }
            let was_assigned = alloc.unassign(vreg).is_some();
            alloc.rebuild(vreg);
            let interval = &alloc.ranges[vreg].interval;
            let is_dead = |access: &&Access| {
                access.writes()
                    && !interval.is_live_at(alloc.program.slot(access.node).dead())
                    && is_removable(alloc, access.node)
            };
            let dead: Vec<Node> =
                interval.accesses.iter().filter(is_dead).map(|each| each.node).collect();
            dead.into_iter().for_each(|node| erase(alloc, node, &mut pending));
            if was_assigned {
                queue::enqueue(alloc, vreg);
            }
        }
    }
}

fn is_removable(alloc: &Allocation<'_, '_>, node: Node) -> bool {
    match alloc.program.nodes[node].kind {
        Kind::Load { .. } => true,
        Kind::Code if !alloc.is_plain_copy(node) => alloc
            .program
            .only_inst(alloc.func, node)
            .is_some_and(|inst| remat::is_rematerializable(alloc, inst)),
        _ => alloc.is_plain_copy(node),
    }
}

/// Gives a new range its class, its hints and its weight, and queues it.
pub fn admit(alloc: &mut Allocation<'_, '_>, vreg: VReg) {
    if alloc.ranges[vreg].is_in_use() {
        inflate(alloc, vreg);
        hints::find(alloc, vreg);
        weights::weight(alloc, vreg);
        queue::enqueue(alloc, vreg);
    }
}

/// Gives a range the widest class that its instructions allow.
pub fn inflate(alloc: &mut Allocation<'_, '_>, vreg: VReg) {
    let range = &alloc.ranges[vreg];
    let widest = alloc.registers.widened(range.class);
    if widest != range.class {
        let is_code = |access: &&Access| alloc.program.nodes[access.node].kind == Kind::Code;
        let nodes = range.interval.accesses.iter().filter(is_code);
        let insts = nodes.flat_map(|access| alloc.program.insts(access.node));
        let class = insts
            .filter(|&&inst| alloc.func.affects_liveness(inst))
            .try_fold(widest, |class, &inst| {
                alloc.registers.constrain(alloc.func, inst, vreg, class)
            });
        if let Some(class) = class.filter(|class| class.has_subclass(range.class)) {
            alloc.ranges[vreg].class = class;
        }
    }
}

/// Spreads out the code that was inserted in one place, before it runs out of slots.
pub fn make_room(alloc: &mut Allocation<'_, '_>) {
    while let Some(anchor) = alloc.program.crowded.pop() {
        let nodes = alloc.program.inserted_after(anchor);
        let mut moved: Vec<VReg> =
            nodes.into_iter().flat_map(|node| alloc.named_by(node)).collect();
        moved.sort_unstable();
        moved.dedup();
        moved.retain(|&vreg| alloc.ranges[vreg].is_in_use());
        let homes: Vec<_> = moved.iter().map(|&vreg| alloc.unassign(vreg)).collect();
        let marks: Vec<SlotIndex> = alloc
            .program
            .inserted_after(anchor)
            .iter()
            .map(|&node| alloc.program.slot(node))
            .collect();
        alloc.program.spread(anchor);
        let spread: Vec<SlotIndex> = alloc
            .program
            .inserted_after(anchor)
            .iter()
            .map(|&node| alloc.program.slot(node))
            .collect();
        for &vreg in &moved {
            let segments = alloc.ranges[vreg].interval.segments.iter_mut();
            for point in segments.flat_map(|segment| [&mut segment.start, &mut segment.end]) {
                if let Ok(at) = marks.binary_search(&point.base()) {
                    *point = SlotIndex(spread[at].0 | point.0 & 3);
                }
            }
        }
        for (vreg, home) in moved.into_iter().zip(homes) {
            home.into_iter().for_each(|home| alloc.assign(vreg, home));
        }
    }
}
