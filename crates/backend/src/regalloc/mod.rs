//! Register allocation that forecasts LLVM's greedy allocator by taking its decisions in its order.
//!
//! SGPRs go first, then the VGPRs that hold spilled SGPRs are set aside, then VGPRs and AGPRs. Splits and spills edit
//! a list of nodes beside the function, which is rewritten once, at the end.
//!
//! | Module | Job | In LLVM |
//! |---|---|---|
//! | `state`, `interval`, `matrix` | what all the others work on | `LiveIntervals`, `VirtRegMap`, `LiveRegMatrix` |
//! | `greedy`, `queue`, `order` | the main loop | `RegAllocGreedy`, `AllocationOrder` |
//! | `weights`, `hints` | what a range is worth, and where it would like to be | `CalcSpillWeights` |
//! | `evict` | taking a register from others | `RegAllocEvictionAdvisor` |
//! | `split` | cutting a range into pieces | `SplitKit`, `SpillPlacement` |
//! | `spill`, `hoist` | keeping a value in a slot | `InlineSpiller` |
//! | `edit`, `remat` | the edits that those two share | `LiveRangeEdit` |
//! | `frame`, `rewrite` | the slots' homes, and the allocated code | `StackSlotColoring`, `VirtRegRewriter` |
//!
//! `checker` shares no code with the rest, and proves that each instruction still reads the values that it did.
//! `docs/internals/forecast.md` lists where the result can differ from LLVM's.
//!
//! To measure it alone, run `--rules llvm-22 --passes regalloc,postrapseudos` on MIR from `llc-22 -stop-
//! after=machine-scheduler`. On 277 kernels of darktable, hashcat and rocPRIM, registers, scratch and occupancy all
//! equalled those of llc resumed from that MIR, and spill counts did in 275 or more. llc allocates a little
//! differently in one run: against that, 264 of 279 had the same VGPRs.

mod checker;
mod clauses;
mod edit;
mod evict;
mod exec_masks;
mod frame;
mod greedy;
mod hints;
mod hoist;
mod image_addresses;
mod interval;
mod interval_union;
mod matrix;
mod order;
mod prepare;
mod program;
mod queue;
mod registers;
mod remat;
mod rewrite;
mod slot;
mod spill;
mod split;
mod state;
#[cfg(test)]
mod tests;
mod values;
mod weights;

pub(super) use self::registers::agpr_copy_register;

use ir::Function;
use model::{Finding, FindingCode, Result, Stage};
use target::isa::{Bank, RegClass};

use self::frame::Frame;
use self::greedy::Greedy;
use self::state::Allocation;
use super::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "regalloc",
    summary: "Assigns SGPRs, VGPRs and AGPRs as LLVM's greedy allocator would, splitting and spilling where it must",
    stages: &[Stage::Ssa, Stage::PreRa],
    run,
};

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let classes = match prepare::classes(func) {
        Ok(classes) => classes,
        Err((obstacle, inst)) => {
            let message = format!(
                "registers were not allocated, so the figures come from pressure alone: {obstacle}"
            );
            let line = inst.and_then(|inst| func.line(inst));
            context.findings.push(Finding::new(FindingCode::NotAllocated, message).at(line));
            return Ok(0);
        }
    };
    prepare::join_constants(func);
    let before = context.verify.then(|| func.clone());

    let mut alloc = Allocation::new(func, context, classes)?;
    hints::take_stated(&mut alloc);
    prepare::respect_agpr_bound(&mut alloc, context);
    clauses::hold_addresses(&mut alloc, context);
    let (mut greedy, mut frame) = (Greedy::default(), Frame::default());
    greedy.allocate(&mut alloc, true)?;
    if !frame.place_scalars(&mut alloc, &greedy.spiller, context) {
        greedy.unallocatable = RegClass::widest(Bank::Vgpr, 2, false);
    }
    greedy.allocate(&mut alloc, false)?;
    image_addresses::gather(&mut alloc, context)?;
    frame.place_vectors(&mut alloc, &greedy.spiller, context);

    let is_sound = greedy.unallocatable.is_none();
    context.findings.extend(greedy.shortfall(context));
    let (changes, trace) = rewrite::rewrite(alloc, &frame, context.verify);
    if let Some(before) = before {
        if is_sound {
            checker::check(&before, func, &trace, context)?;
        }
        trace.sweep(func);
    }
    exec_masks::fold(func);
    frame.finish(func);
    Ok(changes.max(1))
}
