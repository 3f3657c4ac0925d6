//! `register-coalescer`: removes copies by giving their two sides one register.
//!
//! 1. `ranges` finds where each part of each register is live, and which value it holds there.
//! 2. `groups` joins the sides of each copy, innermost loops first, unless some part would hold two values at once
//!    or no class suits both. A copy of a constant that stays becomes that constant's move.
//! 3. `webs` splits each group into the pieces that no operand connects, and rewrites the code.
//!
//! The last step does the work of LLVM's `rename-independent-subregs` and `amdgpu-rewrite-partial-reg-uses`, and
//! the first that of `processimpdefs`. A handoff is no copy, so its two sides are never joined.
//!
//! The passes from SSA to here should leave the pressure that LLVM's scheduler starts from. On 279 kernels without
//! matrix instructions, the peak differed from that at `-stop-before=machine-scheduler` by a mean of 0.5% in VGPRs
//! and 5.1% in SGPRs.

mod groups;
mod ranges;
#[cfg(test)]
mod tests;
mod values;
mod webs;

use std::cmp::Reverse;

use analysis::{Cfg, DomTree, Liveness, Loops};
use ir::{Function, Inst, Operand, Reg};
use model::{Result, Stage};
use target::Target;

use self::groups::Groups;
use self::ranges::{CopyInst, Ranges};
use super::{phi_elimination, two_address};
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "register-coalescer",
    summary: "Removes copies by joining registers, lane by lane",
    stages: &[Stage::Ssa, Stage::PreRa],
    run,
};

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    // Neither finds anything to do if it has run already.
    let mut changes = phi_elimination::run(func, context)?;
    changes += two_address::run(func, context)?;

    let Some(tracked) = ranges::Tracked::new(func) else { return Ok(changes) };
    let cfg = Cfg::new(func);
    let dominators = DomTree::new(&cfg);
    let liveness = Liveness::new(func, &cfg, context.deadline)?;
    let Ranges { slots, tracks, values, mut copies, mut erased, undefined_reads } =
        Ranges::new(func, &tracked, (&cfg, &dominators, &liveness), context)?;

    // As in LLVM: a copy that stays costs least outside loops, and least constrains others if it is local.
    let loops = Loops::new(&cfg, &dominators);
    copies.sort_by_key(|copy| (Reverse(loops.depth(copy.block)), copy.is_local));
    let mut groups = Groups::new(func, &tracked, tracks, values, context.target);
    join_all(func, &mut groups, &copies, context)?;
    for copy in &copies {
        if func.as_copy(copy.inst).is_some_and(|(to, from)| groups.coincide(to, from)) {
            erased.insert(copy.inst);
        } else if rematerialize(func, &mut groups, copy, context.target).is_some() {
            changes += 1;
        }
    }
    let code = webs::Code { cfg: &cfg, liveness: &liveness, slots: &slots };
    Ok(changes + undefined_reads + webs::rewrite(func, &code, groups, erased, context)?)
}

/// One join can make values equal, and so allow another that failed before.
fn join_all(
    func: &Function<'_>,
    groups: &mut Groups,
    copies: &[CopyInst],
    context: &Context<'_>,
) -> Result<()> {
    /// LLVM goes on while it makes progress. The bound keeps the work linear.
    const MOST_ROUNDS: usize = 4;
    let mut pending: Vec<Inst> = copies.iter().map(|copy| copy.inst).collect();
    for _ in 0..MOST_ROUNDS {
        let mut failed = Vec::new();
        for batch in pending.chunks(256) {
            context.deadline.check()?;
            let mut fails =
                |inst| func.as_copy(inst).and_then(|(to, from)| groups.join(to, from)).is_none();
            failed.extend(batch.iter().copied().filter(|&inst| fails(inst)));
        }
        if failed.len() == pending.len() {
            break;
        }
        pending = failed;
    }
    Ok(())
}

/// Turns a copy of a constant into the move that made the constant, if that can write the copy's result.
fn rematerialize(
    func: &mut Function<'_>,
    groups: &mut Groups,
    copy: &CopyInst,
    target: Target,
) -> Option<()> {
    let (constant, (to, _)) = (copy.constant?, func.as_copy(copy.inst)?);
    // LLVM leaves the copy if the constant has become part of a tuple, or if the copy adds to one.
    let source = groups.place(func.regs(constant).next()?)?;
    if u32::from(source.lanes.count) < source.class.lanes() || !(to.sub.is_whole() || to.is_undef())
    {
        return None;
    }
    let opcode = func.opcode(constant);
    let class =
        opcode.operands().first()?.class(target.needs_aligned_vgprs(), target.wave_size == 32)?;
    let fits = match to.reg {
        Reg::Phys(reg) => class.contains(reg),
        _ => groups.is_within(to, class),
    };
    fits.then(|| {
        let mut operands = func.operands(constant).to_vec();
        operands[0] = Operand::Reg(to);
        func.insts[copy.inst].opcode = opcode;
        func.set_operands(copy.inst, &operands);
    })
}
