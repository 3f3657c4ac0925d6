//! Counts of the instructions that the mix does not tell apart, and the loops that stand for one instruction.

use ir::{Block, Outline, Step};
use model::{Accesses, LoopKind, LoopReport};
use target::isa::{Action, Kind, Unit};

/// A longer loop does other work than to retry its compare-and-swap.
const LONGEST_RETRY: u32 = 64;

#[inline]
pub fn add_access(accesses: &mut Accesses, step: &Step) {
    if !matches!(step.unit, Unit::Lds | Unit::Load | Unit::Store) {
        return;
    }
    accesses.flat += u32::from(step.opcode.lacks_address_space());
    match (step.opcode.kind(), step.unit) {
        (Kind::Read { count, bytes }, _) => accesses.lds_reads.record(count, bytes),
        (Kind::Write { count, bytes }, _) => accesses.lds_writes.record(count, bytes),
        (Kind::Atomic { .. }, _) => accesses.atomics += 1,
        (Kind::CompareAndSwap, _) | (_, Unit::Lds) => {}
        (_, Unit::Load) => accesses.loads.record(1, step.bytes),
        _ => accesses.stores.record(1, step.bytes),
    }
}

#[inline]
pub fn is_sgpr_spill(outline: &Outline, step: &Step) -> bool {
    matches!(step.opcode.kind(), Kind::ReadLane | Kind::WriteLane)
        && outline.spill_vgprs.contains(&step.operand)
}

pub fn add_block(report: &mut LoopReport, outline: &Outline, block: Block) {
    let data = &outline.blocks[block];
    if data.end == data.first {
        return;
    }
    report.first = report.first.min(data.first);
    report.last = report.last.max(data.end - 1);
    report.mix += data.mix;
    for (_, step) in outline.steps_of(block) {
        let kind = step.opcode.kind();
        report.matrix_operations += kind.multiply_adds();
        report.accumulator_copies += u32::from(kind == Kind::AccumulatorCopy);
        report.sgpr_spills += u32::from(is_sgpr_spill(outline, step));
        add_access(&mut report.accesses, step);
    }
}

/// Of a loop with none inside it.
///
/// A waterfall loop takes one lane's value, serves the lanes that have it, and drops them by an exclusive or. A loop
/// that lanes leave one by one drops them by `s_andn2`.
pub fn kind(outline: &Outline, blocks: &[Block], report: &LoopReport) -> Option<LoopKind> {
    let has = |block: Block, kind| outline.steps_of(block).any(|(_, it)| it.opcode.kind() == kind);
    if report.mix.instructions <= LONGEST_RETRY
        && blocks.iter().any(|&block| has(block, Kind::CompareAndSwap))
    {
        return Some(LoopKind::CompareAndSwap);
    }
    let header = blocks[0];
    let latch =
        *blocks.iter().find(|&&block| outline.blocks[block].successors.contains(&header))?;
    let mut backwards = outline.steps_of(latch).rev().map(|(_, step)| step);
    let is_branch_back = |step: &&Step| {
        step.opcode.work().action == Action::BranchIfActive
            || step.opcode.name() == "SI_WATERFALL_LOOP"
    };
    backwards.by_ref().take(2).find(is_branch_back)?;
    let drops_lanes =
        backwards.find(|step| step.unit == Unit::Salu)?.opcode.kind() == Kind::DropLanes;
    (drops_lanes && has(header, Kind::ReadFirstLane)).then_some(LoopKind::Waterfall)
}
