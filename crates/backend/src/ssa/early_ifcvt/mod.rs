//! `early-ifcvt`: turns triangles and diamonds on uniform branches into straight code with selects.
//!
//! Both arms run, and each PHI of the block where they meet becomes a select. Inputs that are one value need none,
//! unless either definition is `nomerge` (PR 219842). LLVM selects only SGPRs on SCC and only VGPRs on VCC, and
//! weighs critical paths. We select either on either, and weigh the instructions that are added to a path.
//!
//! It converts if the arms and selects come to 20 instructions or fewer, copies aside. Of 279 kernels from after
//! `finalize-isel` it changed 14, and `llc-22 -amdgpu-early-ifcvt` none.

mod select;
#[cfg(test)]
mod tests;

use analysis::Cfg;
use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use model::{Result, Stage};
use target::isa::{Op, PhysReg};

use self::select::{Condition, Selects};
use crate::support::{
    Expression, Graph, PhysFacts, is_movable, may_merge, phi_operands_without, phis,
};
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "early-ifcvt",
    summary: "Turns triangles and diamonds on uniform branches into selects",
    stages: &[Stage::Ssa],
    run,
};

/// LLVM's bound on the instructions of one arm.
const LONGEST_ARM: usize = 30;
/// The cycles that LLVM's AMDGPU scheduling models charge for a branch that goes the wrong way.
const BRANCH_PENALTY: u32 = 20;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let order = Cfg::new(func).reverse_postorder;
    let mut defs = SecondaryMap::new();
    for inst in func.all_insts() {
        let results = func.defs(inst).filter_map(RegOperand::vreg);
        results.for_each(|vreg| defs[vreg] = Some(inst));
    }
    let (facts, wave32) = (PhysFacts::new(func, context.abi), context.target.wave_size == 32);
    let mut converter = Converter { graph: Graph::open(func), func, facts, defs, wave32 };
    let mut converted = 0;
    for block in order {
        // A conversion may bring the next `if` into this block, or leave it a plain arm of an outer one.
        let mut pending = vec![block];
        while let Some(head) = pending.pop() {
            context.deadline.check()?;
            if let Some(found) = converter.find(head) {
                converter.convert(&found);
                converted += 1;
                pending.extend(converter.graph.sole_predecessor(head).into_iter().chain([head]));
            }
        }
    }
    converter.graph.close(func);
    Ok(converted)
}

/// A PHI of the tail, with its inputs for a set condition and for a clear one.
struct PhiInfo {
    inst: Inst,
    result: VReg,
    inputs: [RegOperand; 2],
    is_one_value: bool,
}

struct If {
    head: Block,
    tail: Block,
    /// The block that enters the tail for a set condition and for a clear one: an arm, or the head.
    sides: [Block; 2],
    /// The arms' instructions.
    speculated: Vec<Inst>,
    condition: Condition,
    phis: Vec<PhiInfo>,
}

struct Converter<'a, 's> {
    func: &'a mut Function<'s>,
    graph: Graph,
    facts: PhysFacts,
    defs: SecondaryMap<VReg, Option<Inst>>,
    wave32: bool,
}

impl Converter<'_, '_> {
    fn find(&self, head: Block) -> Option<If> {
        let func = &*self.func;
        let exit =
            Graph::exit(func, head).filter(|exit| exit.start == func.first_terminator(head))?;
        let ((branch, taken), otherwise) = (exit.conditional?, exit.otherwise?);
        let (condition, taken_if_set) = Condition::of(func, branch)?;
        let targets = if taken_if_set { [taken, otherwise] } else { [otherwise, taken] };
        let leads_to =
            |arm: Block| self.graph.sole_predecessor(arm).and(Graph::plain_successor(func, arm));
        let (sides, tail) = match targets.map(leads_to) {
            [Some(first), Some(second)] if first == second => (targets, first),
            [Some(tail), _] if tail == targets[1] => ([targets[0], head], tail),
            [_, Some(tail)] if tail == targets[0] => ([head, targets[1]], tail),
            _ => return None,
        };
        if taken == otherwise || tail == head {
            return None;
        }

        let mut live = self.facts.live_out(func, head);
        let mut speculated = Vec::new();
        for arm in sides.into_iter().filter(|&side| side != head) {
            live.union_with(&self.facts.live_out(func, arm));
            let insts = &func.blocks[arm].insts[..func.first_terminator(arm)];
            if insts
                .iter()
                .filter(|&&inst| !func.opcode(inst).is_debug())
                .nth(LONGEST_ARM)
                .is_some()
            {
                return None;
            }
            speculated.extend(insts);
        }
        let is_harmless = |&inst: &Inst| {
            let mut written = func.defs(inst).filter_map(RegOperand::phys);
            func.opcode(inst).is_debug()
                || (is_movable(func, inst)
                    && !func.may_load(inst)
                    && !func.opcode(inst).is_inline_asm()
                    && !written.any(|reg| live.overlaps(reg) || self.facts.is_reserved(reg)))
        };
        // The selects may need SCC for themselves.
        if live.overlaps(PhysReg::SCC) || !speculated.iter().all(is_harmless) {
            return None;
        }

        let phis: Vec<PhiInfo> =
            phis(func, tail).iter().map(|&phi| self.phi_info(phi, sides)).collect::<Option<_>>()?;
        let is_free = |inst: &&Inst| {
            func.opcode(**inst).is_meta()
                || matches!(func.op(**inst), Op::COPY | Op::REG_SEQUENCE | Op::INSERT_SUBREG)
        };
        let mut cost = speculated.iter().filter(|inst| !is_free(inst)).count() as u32;
        for phi in phis.iter().filter(|phi| !phi.is_one_value) {
            cost += Selects::cost(func, phi.result, phi.inputs)?;
        }
        (cost <= BRANCH_PENALTY).then_some(If { head, tail, sides, speculated, condition, phis })
    }

    fn phi_info(&self, phi: Inst, sides: [Block; 2]) -> Option<PhiInfo> {
        let input = |side: Block| {
            let (mut value, _) = self.func.phi_inputs(phi).find(|&(_, from)| from == side)?;
            value.flags.set(RegFlags::KILLED, false);
            value.vreg().map(|_| value)
        };
        let inputs = [input(sides[0])?, input(sides[1])?];
        let result = self.func.operands(phi).first()?.reg()?.vreg()?;
        self.func.vregs[result].class?;
        Some(PhiInfo {
            inst: phi,
            result,
            inputs,
            is_one_value: self.is_one_value(inputs).unwrap_or(false),
        })
    }

    fn is_one_value(&self, [first, second]: [RegOperand; 2]) -> Option<bool> {
        let func = &*self.func;
        let origin = |input: RegOperand| {
            let def = self.defs[input.vreg()?]?;
            let is_pure = may_merge(func, def)
                && is_movable(func, def)
                && !func.may_load(def)
                && !func.regs(def).any(|reg| reg.is_use() && reg.phys().is_some());
            let position = func.regs(def).position(|reg| reg.reg == input.reg);
            is_pure.then(|| (Expression::of(func, def), position, input.sub, input.is_undef()))
        };
        Some(first == second || origin(first)? == origin(second)?)
    }

    fn convert(&mut self, found: &If) {
        let (func, &If { head, tail, sides, .. }) = (&mut *self.func, found);
        let is_only_way_in =
            self.graph.predecessors(tail).len() == 2 && !self.graph.is_pinned(tail);
        for &inst in &found.speculated {
            func.regs_mut(inst).for_each(|reg| reg.flags.set(RegFlags::KILLED, false));
        }
        let mut selects = Selects::new(func, found.condition, &found.speculated, self.wave32);
        for phi in &found.phis {
            let class = func.vregs[phi.result].class.filter(|_| !is_only_way_in);
            let result = class.map_or(phi.result, |class| func.create_vreg(class));
            if phi.is_one_value {
                selects.copy(func, result, phi.inputs[0]);
            } else {
                selects.select(func, result, phi.inputs);
            }
            self.defs[result] = None;
            if !is_only_way_in {
                let mut operands =
                    phi_operands_without(func, phi.inst, |from| sides.contains(&from));
                operands.extend([Operand::use_of(result), Operand::Block(head)]);
                func.set_operands(phi.inst, &operands);
            }
        }
        if is_only_way_in {
            func.blocks[tail].insts.drain(..found.phis.len());
        }
        let end = func.first_terminator(head);
        func.blocks[head].insts.splice(end.., selects.around(&found.speculated));
        let end = func.blocks[head].insts.len();
        self.graph.end_with_jump(func, head, end, tail);
        sides.into_iter().filter(|&side| side != head).for_each(|arm| self.graph.remove(func, arm));
        self.graph.absorb_successor(func, head);
    }
}
