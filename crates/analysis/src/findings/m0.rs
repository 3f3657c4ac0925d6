//! `m0-clobbered`: a read of M0 that a call's clobber reaches.
//!
//! LLVM before PR 221963 merged M0 initialisations across calls, whose masks it overlooked.

use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst};
use model::{Finding, FindingCode};
use target::isa::PhysReg;

use crate::Cfg;

const MOST_FINDINGS: usize = 8;

/// The first read after each call, in each block.
pub fn clobbered_reads(func: &Function<'_>, cfg: &Cfg) -> Vec<Finding> {
    if !func.all_insts().any(|inst| func.opcode(inst).is_call()) {
        return Vec::new();
    }
    // The call whose clobber reaches the start of each block.
    let mut reaching: SecondaryMap<Block, Option<Inst>> = SecondaryMap::new();
    let mut pending = cfg.reverse_postorder.clone();
    while let Some(block) = pending.pop() {
        if let Some(call) = walk(func, block, reaching[block], |_, _| {}) {
            for successor in func.successors(block) {
                if reaching[successor].is_none() {
                    reaching[successor] = Some(call);
                    pending.push(successor);
                }
            }
        }
    }
    let mut reads: Vec<(Inst, Inst)> = Vec::new();
    for &block in func.layout.iter().filter(|&&block| cfg.is_reachable(block)) {
        let mut reported = None;
        walk(func, block, reaching[block], |read, call| {
            if reported.replace(call) != Some(call) {
                reads.push((read, call));
            }
        });
    }
    let describe = |&(read, call): &(Inst, Inst)| {
        let place = func.line(call).map_or(String::new(), |line| format!(" at line {line}"));
        let message = format!(
            "{:.80} reads M0, which the call{place} may have overwritten since it was last set: \
             the compiler has dropped an initialisation of M0 (LLVM PR 221963 fixes one cause)",
            func.opcode_name(read)
        );
        Finding::new(FindingCode::M0Clobbered, message).at(func.line(read))
    };
    reads.iter().take(MOST_FINDINGS).map(describe).collect()
}

/// Reports each read with the call that clobbered M0 before it. Returns the call whose clobber leaves the block.
fn walk(
    func: &Function<'_>,
    block: Block,
    mut clobber: Option<Inst>,
    mut report: impl FnMut(Inst, Inst),
) -> Option<Inst> {
    for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst)) {
        if let Some(call) = clobber.filter(|_| func.reads_phys(inst, PhysReg::M0)) {
            report(inst, call);
        }
        if func.modifies_phys(inst, PhysReg::M0) {
            let sets = func.regs(inst).any(|reg| reg.is_def() && reg.phys() == Some(PhysReg::M0));
            clobber = (func.opcode(inst).is_call() && !sets).then_some(inst);
        }
    }
    clobber
}
