//! `merge-m0`: the step of LLVM's `si-fix-sgpr-copies` that merges initialisations of M0 with one constant.
//!
//! An initialisation goes if M0 holds its value on every path. Several with no other write between them are first
//! given one in their common dominator. A call whose mask does not preserve M0 is such a write (PR 221963).
//!
//! Unlike LLVM, we do not move what is left up its block, and hoist only a function's eight commonest constants.

use std::collections::BTreeMap;

use analysis::{Cfg, DomTree, Loops};
use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, Operand, RegFlags};
use model::{Result, Stage};
use target::isa::{Op, PhysReg};

use crate::support::{Region, Regions, append, may_merge, terminators};
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "merge-m0",
    summary: "Merges and hoists initialisations of M0, never across a call that clobbers it",
    stages: &[Stage::Ssa, Stage::PreRa, Stage::PostRa],
    run,
};

/// Hoisting walks the function once for each constant, so only the commonest are hoisted.
const MOST_HOISTED_VALUES: usize = 8;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
    func.all_insts()
        .filter_map(|inst| constant(func, inst))
        .for_each(|value| *counts.entry(value).or_default() += 1);
    let mut repeated: Vec<(u32, usize)> =
        counts.into_iter().filter(|&(_, count)| count > 1).collect();
    if repeated.is_empty() {
        return Ok(0);
    }
    repeated.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let cfg = Cfg::new(func);
    let dominators = DomTree::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut changes = delete_redundant(func, &cfg);
    for &(value, _) in repeated.iter().take(MOST_HOISTED_VALUES) {
        context.deadline.check()?;
        if hoist(func, &cfg, &dominators, &loops, value) {
            changes += delete_redundant(func, &cfg);
        }
    }
    if changes > 0 {
        for inst in func.all_insts().collect::<Vec<_>>() {
            let operands = func.regs_mut(inst).filter(|reg| reg.phys() == Some(PhysReg::M0));
            operands.for_each(|reg| reg.flags.set(RegFlags::KILLED | RegFlags::DEAD, false));
        }
    }
    Ok(changes)
}

/// The value, if all that the instruction does is to put a constant in M0.
fn constant(func: &Function<'_>, inst: Inst) -> Option<u32> {
    let (def, value, op) = match *func.operands(inst) {
        [Operand::Reg(def), Operand::Imm(value)] => (def, value, Op::S_MOV_B32),
        [Operand::Imm(value), Operand::Reg(def)] => (def, value, Op::SI_INIT_M0),
        _ => return None,
    };
    let is_plain =
        def.phys() == Some(PhysReg::M0) && may_merge(func, inst) && !func.is_bundled(inst);
    (is_plain && func.op(inst) == op).then_some(value as u32)
}

fn writes(func: &Function<'_>, inst: Inst) -> bool {
    func.modifies_phys(inst, PhysReg::M0)
        || (func.opcode(inst).is_call() && func.preserved(inst).is_none())
}

fn delete_redundant(func: &mut Function<'_>, cfg: &Cfg) -> u32 {
    // For each block that a path has reached so far, the constant that M0 holds at its start, if any.
    let mut at_start: SecondaryMap<Block, Option<Option<u32>>> = SecondaryMap::new();
    at_start[func.entry()] = Some(None);
    let mut pending = vec![(func.entry(), None)];
    while let Some((block, held)) = pending.pop() {
        let last_write = func.blocks[block].insts.iter().rfind(|&&inst| writes(func, inst));
        let held = last_write.map_or(held, |&inst| constant(func, inst));
        for successor in func.successors(block) {
            let met = held.filter(|_| at_start[successor].is_none_or(|known| known == held));
            if at_start[successor].replace(met) != Some(met) {
                pending.push((successor, met));
            }
        }
    }
    let mut deleted = 0;
    for &block in &cfg.reverse_postorder {
        let (mut held, mut insts) =
            (at_start[block].flatten(), std::mem::take(&mut func.blocks[block].insts));
        insts.retain(|&inst| {
            let value = constant(func, inst);
            let is_redundant = value.is_some() && value == held;
            if writes(func, inst) {
                held = value;
            }
            deleted += u32::from(is_redundant);
            !is_redundant
        });
        func.blocks[block].insts = insts;
    }
    deleted
}

/// Adds an initialisation above each group that nothing else's write divides. Returns whether it added any.
fn hoist(
    func: &mut Function<'_>,
    cfg: &Cfg,
    dominators: &DomTree,
    loops: &Loops,
    value: u32,
) -> bool {
    let clobbers = |inst| writes(func, inst) && constant(func, inst) != Some(value);
    let regions = Regions::new(func, cfg, loops, clobbers);
    // For each region: its first initialisation, that one's block, and the common dominator of them all.
    let mut groups: BTreeMap<Region, (Inst, Block, Block)> = BTreeMap::new();
    for &block in &dominators.preorder {
        let mut region = regions.at_start(block);
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| writes(func, inst)) {
            if clobbers(inst) {
                region = Region::After(inst);
            } else {
                let (.., above) = groups.entry(region).or_insert((inst, block, block));
                *above = dominators.common_dominator(*above, block).unwrap_or(*above);
            }
        }
    }
    let live_out = live_out(func, cfg);
    let touches = |&inst: &Inst| writes(func, inst) || func.reads_phys(inst, PhysReg::M0);
    groups.retain(|&region, &mut (_, first, above)| {
        above != first
            && regions.at_end(above) == region
            && !live_out.contains(above)
            && !terminators(func, above).iter().any(touches)
    });
    for &(inst, _, above) in groups.values() {
        let copy = func.clone_inst(inst);
        append(func, above, [copy]);
    }
    !groups.is_empty()
}

/// The blocks after which M0 is read before it is written.
fn live_out(func: &Function<'_>, cfg: &Cfg) -> EntitySet<Block> {
    let reads = |inst| func.reads_phys(inst, PhysReg::M0);
    let first_access = |block: Block| {
        func.blocks[block].insts.iter().copied().find(|&inst| reads(inst) || writes(func, inst))
    };
    let mut pending: Vec<Block> = func
        .layout
        .iter()
        .copied()
        .filter(|&block| first_access(block).is_some_and(reads))
        .collect();
    let mut live = EntitySet::new();
    while let Some(block) = pending.pop() {
        let predecessors = cfg.predecessors(block).iter();
        pending.extend(
            predecessors.filter(|&&each| live.insert(each) && first_access(each).is_none()),
        );
    }
    live
}

#[cfg(test)]
mod tests {
    use crate::testing::{check_random_programs, opcodes_by_block};

    /// A body and its result, in which `init` and `other` set M0 to two values, and `use` reads it.
    fn merged(body: &str) -> String {
        let expand = |word| match word {
            "init" => "$m0 = S_MOV_B32 -1".to_owned(),
            "other" => "SI_INIT_M0 7, implicit-def $m0".to_owned(),
            "use" => "S_SENDMSG 1, implicit $exec, implicit $m0".to_owned(),
            "call" => "$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu".to_owned(),
            "end" => "S_ENDPGM 0".to_owned(),
            _ => word.strip_prefix('?').map_or(format!("bb.{word}"), |to| {
                format!("S_CBRANCH_SCC1 %bb.{to}, implicit undef $scc")
            }),
        };
        let lines: Vec<String> = body.split(' ').map(expand).collect();
        let names = [
            ("S_MOV_B32", "init"),
            ("SI_INIT_M0", "other"),
            ("S_SENDMSG", "use"),
            ("SI_CALL", "call"),
            ("S_ENDPGM", "end"),
            ("S_CBRANCH_SCC1", "?"),
        ];
        let opcodes = opcodes_by_block(&lines.join("\n"), "gfx803", "merge-m0");
        names.iter().fold(opcodes, |text, (opcode, word)| text.replace(opcode, word))
    }

    #[test]
    fn a_value_that_m0_holds_is_not_set_again() {
        assert_eq!(
            merged("0: init use init use other other use end"),
            "init use use other use end"
        );
        assert_eq!(merged("0: init use 1: init use ?1 2: end"), "init use | use ? | end");
    }

    #[test]
    fn a_call_on_any_path_keeps_the_initialisation() {
        assert_eq!(merged("0: init use call init use end"), "init use call init use end");
        assert_eq!(
            merged("0: init use ?2 1: call 2: init use end"),
            "init use ? | call | init use end"
        );
        assert_eq!(
            merged("0: init use 1: init use call ?1 2: end"),
            "init use | init use call ? | end"
        );
    }

    #[test]
    fn initialisations_meet_in_their_dominator_after_its_call() {
        assert_eq!(
            merged("0: call ?2 1: init use 2: ?4 3: init use 4: end"),
            "call init ? | use | ? | use | end"
        );
    }

    #[test]
    fn hoisting_does_not_overwrite_a_value_that_is_still_needed() {
        assert_eq!(
            merged("0: other ?2 1: init use end 2: use init use end"),
            "other ? | init use end | use init use end"
        );
    }

    #[test]
    fn random_programs_keep_their_meaning() {
        assert!(check_random_programs("none", "merge-m0", 200) > 20);
    }
}
