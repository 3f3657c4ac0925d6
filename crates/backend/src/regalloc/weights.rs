//! Spill weights, after LLVM's `CalcSpillWeights`: how often a range is accessed, for its length.
//!
//! A weight is worked out when it is first asked for. An infinite one means that spilling could not help.

use ir::VReg;

use super::interval::Access;
use super::program::{Kind, Node};
use super::slot::SlotIndex;
use super::state::{Allocation, Stage};
use super::{hints, remat};

/// LLVM's spill weight: the frequency of the accesses over the length, which is padded so that short ranges are
/// ranked by their accesses.
pub fn normalize(frequency: f32, size: u32) -> f32 {
    frequency / (size + 25 * SlotIndex::INSTRUCTION) as f32
}

pub fn access_weight(alloc: &Allocation<'_, '_>, vreg: VReg, access: &Access) -> f32 {
    let block = alloc.program.block_of(access.node);
    let reads = access.reads() || (access.writes() && !access.resets);
    let weight = f32::from(u8::from(reads) + u8::from(access.writes())) * block.frequency as f32;
    // What looks like the update of a loop's counter counts three times.
    let is_counter = access.writes()
        && block.exits_loop
        && alloc.ranges[vreg].interval.is_live_at(block.end.before());
    if is_counter { 3.0 * weight } else { weight }
}

pub fn weight(alloc: &mut Allocation<'_, '_>, vreg: VReg) -> f32 {
    if alloc.ranges[vreg].weight.is_nan() {
        alloc.ranges[vreg].weight = weigh(alloc, vreg);
    }
    alloc.ranges[vreg].weight
}

pub fn is_spillable(alloc: &mut Allocation<'_, '_>, vreg: VReg) -> bool {
    alloc.ranges[vreg].stage < Stage::Done && weight(alloc, vreg).is_finite()
}

/// Most functions need few weights, but all must be taken before the code is first edited.
pub fn weigh_all(alloc: &mut Allocation<'_, '_>) {
    if !std::mem::replace(&mut alloc.all_weighed, true) {
        for vreg in alloc.ranges.keys() {
            if alloc.ranges[vreg].is_in_use() && alloc.ranges[vreg].is_scalar() == alloc.scalar {
                weight(alloc, vreg);
            }
        }
    }
}

fn weigh(alloc: &Allocation<'_, '_>, vreg: VReg) -> f32 {
    let (range, program) = (&alloc.ranges[vreg], &alloc.program);
    let accesses = &range.interval.accesses;
    let no_room_for_store = |access: &Access| {
        access.writes()
            && program.slot(access.node) >= program.slot(program.block_of(access.node).branch)
    };
    if range.stage == Stage::Done
        || is_zero_length(alloc, vreg)
        || accesses.iter().any(no_room_for_store)
    {
        return f32::INFINITY;
    }
    let counted = accesses.iter().filter(|access| !alloc.is_implicit_def(access.node));
    let mut total: f32 = counted.map(|access| access_weight(alloc, vreg, access)).sum();
    if accesses.iter().any(|access| hints::from_copy(alloc, access.node, vreg).is_some()) {
        total *= 1.01;
    }
    let can_repeat = |access: &Access| {
        remat::candidate(alloc, vreg, program.slot(access.node).before()).is_some()
    };
    if accesses.iter().all(|access| {
        (access.resets || !access.writes()) && (!access.reads() || can_repeat(access))
    }) {
        total *= 0.5;
    }
    normalize(total, range.interval.size())
}

/// Whether each value is used by the very next instruction, so that spilling could not shorten it.
fn is_zero_length(alloc: &Allocation<'_, '_>, vreg: VReg) -> bool {
    let (interval, program) = (&alloc.ranges[vreg].interval, &alloc.program);
    let is_access = |node: Node, writes: bool| {
        let at = interval.first_access_from(program, program.slot(node));
        interval
            .accesses
            .get(at)
            .is_some_and(|each| each.node == node && (each.writes() || !writes))
    };
    alloc.matrix.preserved_across(interval).is_none()
        && interval.segments.iter().all(|segment| {
            let later = program.nodes_from(program.node_at(segment.start)).skip(1);
            let mut inside = later.take_while(|&node| program.slot(node) < segment.end.base());
            inside.all(|node| match program.nodes[node].kind {
                Kind::Erased => true,
                Kind::Label => false,
                _ => is_access(node, true),
            })
        })
}
