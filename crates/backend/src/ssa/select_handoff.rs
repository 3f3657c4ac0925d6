//! `select-handoff`: selects `llvm.amdgcn.regalloc.handoff` (PR 219842) and nothing else.
//!
//! The pseudo reads an AV register and writes an AV register, a VGPR or an AGPR, by mode. Copies on either side
//! leave the other instructions with the banks that they had.
//!
//! A mode outside 0 to 2 is an error, and so is mode 2 on a target without matrix instructions.

use ir::{Function, Inst, InstFlags, Operand, RegFlags, RegOperand, VReg};
use model::{Error, Result, Stage};
use rustc_hash::FxHashMap;
use target::Target;
use target::isa::{Bank, Op, Opcode, RegClass};

use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "select-handoff",
    summary: "Turns llvm.amdgcn.regalloc.handoff into its AV, VGPR or AGPR pseudo",
    stages: &[Stage::Generic],
    run,
};

const INTRINSIC: &str = "intrinsic(@llvm.amdgcn.regalloc.handoff)";
/// By mode.
const PSEUDOS: [(Op, Bank); 3] = [
    (Op::REGALLOC_HANDOFF_AV, Bank::Av),
    (Op::REGALLOC_HANDOFF_VGPR, Bank::Vgpr),
    (Op::REGALLOC_HANDOFF_AGPR, Bank::Agpr),
];

struct Handoff {
    op: Op,
    bank: Bank,
    result: VReg,
    source: RegOperand,
    /// The bank that the result's vector consumers read, if they care.
    wanted: Option<Bank>,
    /// The operands that need the value in an SGPR.
    scalar_uses: Vec<(Inst, usize)>,
}

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let (mut handoffs, mut by_result) = (FxHashMap::default(), FxHashMap::default());
    for inst in func.all_insts().filter(|&inst| is_handoff(func, inst)) {
        let handoff = read(func, inst, context.target).map_err(|error| func.locate(error, inst))?;
        by_result.insert(handoff.result, inst);
        handoffs.insert(inst, handoff);
    }
    let changes = handoffs.len() as u32;
    if changes == 0 {
        return Ok(0);
    }
    for inst in func.all_insts().filter(|&inst| func.affects_liveness(inst)) {
        for (index, operand) in func.operands(inst).iter().enumerate() {
            let vreg = operand.reg().filter(|reg| reg.reads()).and_then(RegOperand::vreg);
            if let Some(handoff) = vreg.and_then(|vreg| handoffs.get_mut(by_result.get(&vreg)?)) {
                match bank_needed(func, inst, index, context.target) {
                    Some(Bank::Sgpr) => handoff.scalar_uses.push((inst, index)),
                    Some(Bank::Av) | None => {}
                    // A VGPR is the cheaper to copy from.
                    needed => handoff.wanted = handoff.wanted.into_iter().chain(needed).min(),
                }
            }
        }
    }
    for block in func.layout.clone() {
        context.deadline.check()?;
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            match handoffs.get(&inst) {
                Some(handoff) => {
                    let selected = select(func, inst, handoff);
                    func.blocks[block].insts.extend(selected);
                }
                None => func.blocks[block].insts.push(inst),
            }
        }
    }
    Ok(changes)
}

fn is_handoff(func: &Function<'_>, inst: Inst) -> bool {
    func.opcode(inst).is_generic_intrinsic()
        && func.operands(inst).iter().any(
            |operand| matches!(operand, Operand::Other(text) if func.symbol(*text) == INTRINSIC),
        )
}

fn read(func: &Function<'_>, inst: Inst, target: Target) -> Result<Handoff> {
    let malformed = || {
        Error::bad_input("a handoff takes a 32-bit register and an immediate mode, and gives one")
    };
    let [Operand::Reg(result), _, Operand::Reg(source), Operand::Imm(mode)] = *func.operands(inst)
    else {
        return Err(malformed());
    };
    let is_dword = func.vreg_operands(inst).all(|(_, lanes, _)| lanes.0.count_ones() == 2);
    let is_sound = is_dword && result.is_def() && result.sub.is_whole() && source.is_use();
    let result =
        result.vreg().filter(|_| is_sound && !func.is_bundled(inst)).ok_or_else(malformed)?;
    let &(op, bank) =
        usize::try_from(mode).ok().and_then(|mode| PSEUDOS.get(mode)).ok_or_else(|| {
            Error::bad_input(format!("the handoff has mode {mode}, a mode outside 0 to 2"))
        })?;
    if bank == Bank::Agpr && !target.has_matrix_instructions() {
        return Err(Error::bad_input(format!(
            "a mode 2 handoff needs AGPRs, and {} is a target without matrix instructions",
            target.name()
        )));
    }
    Ok(Handoff { op, bank, result, source, wanted: None, scalar_uses: Vec::new() })
}

/// A register that holds one value for the wave. A lane mask in the `vcc` bank is made from vector values.
fn is_scalar(func: &Function<'_>, reg: RegOperand) -> bool {
    match reg.vreg() {
        Some(vreg) => func.vregs[vreg].bank == Bank::Sgpr && func.class_name(vreg) != "vcc",
        None => reg.phys().is_some_and(|reg| reg.bank() == Bank::Sgpr),
    }
}

/// The bank in which an instruction must find the operand at `index`.
fn bank_needed(func: &Function<'_>, inst: Inst, index: usize, target: Target) -> Option<Bank> {
    let opcode = func.opcode(inst);
    let gives_scalar = func.regs(inst).next().is_some_and(|to| to.is_def() && is_scalar(func, to));
    if is_handoff(func, inst) {
        None
    } else if func.is_generic(inst) {
        // The target's own instructions, such as a ballot, may make a scalar from a vector.
        let is_plain = !opcode.is_generic_intrinsic() && !func.is_target_generic(inst);
        let own = func.vregs[func.operands(inst)[index].reg()?.vreg()?].bank;
        Some(if gives_scalar && is_plain { Bank::Sgpr } else { own })
    } else if matches!(opcode.op(), Op::COPY | Op::PHI | Op::REG_SEQUENCE | Op::INSERT_SUBREG) {
        gives_scalar.then_some(Bank::Sgpr)
    } else {
        let info = opcode.operands().get(index)?;
        info.class(target.needs_aligned_vgprs(), target.wave_size == 32).map(RegClass::bank)
    }
}

fn dword_class(bank: Bank) -> RegClass {
    let name = match bank {
        Bank::Sgpr => "sreg_32_xm0",
        Bank::Vgpr => "vgpr_32",
        Bank::Agpr => "agpr_32",
        Bank::Av => "av_32",
    };
    RegClass::named(name).expect("the class table has each bank's 32-bit class")
}

/// The instructions that take the place of one call.
struct Selection<'a, 's> {
    func: &'a mut Function<'s>,
    call: Inst,
    insts: Vec<Inst>,
}

impl Selection<'_, '_> {
    fn emit(&mut self, opcode: Opcode, to: VReg, from: RegOperand) -> RegOperand {
        let inst = self.func.build_inst(opcode, &[Operand::def(to), from.into()]);
        let call = self.func.insts[self.call];
        let data = &mut self.func.insts[inst];
        (data.offset, data.trailer) = (call.offset, call.trailer);
        data.flags.set(InstFlags::NO_MERGE, opcode.is_handoff());
        self.insts.push(inst);
        RegOperand::new(to, RegFlags::empty())
    }

    /// The value in a register of `bank`, copied there if need be.
    fn in_bank(&mut self, value: RegOperand, bank: Bank) -> RegOperand {
        let class = dword_class(bank);
        let own = value.vreg().and_then(|vreg| self.func.vregs[vreg].class);
        if own.is_some_and(|own| class.has_subclass(own)) {
            return value;
        }
        let copy = self.func.create_vreg(class);
        self.emit(Op::COPY.opcode(), copy, value)
    }
}

fn select(func: &mut Function<'_>, call: Inst, handoff: &Handoff) -> Vec<Inst> {
    let Handoff { op, bank, result, source, .. } = *handoff;
    let is_scalar_result = func.vregs[result].bank == Bank::Sgpr;
    // Mode 0 stays free to use either file, unless a consumer or an earlier constraint needs one.
    let needed = func.vregs[result].class.or(handoff.wanted.map(dword_class));
    let own_class = dword_class(bank).common_subclass(needed.unwrap_or(dword_class(bank)));
    let defined = match own_class.filter(|_| !is_scalar_result) {
        Some(class) => {
            func.vregs[result].set_class(class);
            result
        }
        None => func.create_vreg(dword_class(bank)),
    };
    let mut out = Selection { func, call, insts: Vec::new() };
    let source = out.in_bank(source, Bank::Av);
    let value = out.emit(op.opcode(), defined, source);
    if defined != result && !is_scalar_result {
        out.emit(Op::COPY.opcode(), result, value);
    }
    if is_scalar_result || !handoff.scalar_uses.is_empty() {
        let in_vgpr = out.in_bank(value, Bank::Vgpr);
        let class = dword_class(Bank::Sgpr);
        let scalar = out.func.create_vreg_like(result, class);
        let scalar = out.emit(Op::V_READFIRSTLANE_B32.opcode(), scalar, in_vgpr);
        if is_scalar_result {
            out.emit(Op::COPY.opcode(), result, scalar);
        }
        for &(inst, index) in handoff.scalar_uses.iter().filter(|_| !is_scalar_result) {
            if let Some(reg) = out.func.operands_mut(inst)[index].reg_mut() {
                reg.reg = scalar.reg;
            }
        }
    }
    out.insts
}

#[cfg(test)]
mod tests {
    use crate::testing::optimize_body;
    use formats::mir::with_body;
    use model::{Limits, Options};

    fn body(result: &str, mode: &str, consumer: &str) -> String {
        format!(
            "bb.0:\n%0:vgpr(s32) = COPY $vgpr0
             %1:{result}(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.regalloc.handoff), %0(s32), {mode}
             {consumer}"
        )
    }

    /// What follows the copy of the source to an AV register.
    fn select(result: &str, mode: &str, consumer: &str) -> Vec<String> {
        optimize_body(&body(result, mode, consumer), "gfx90a", "select-handoff").split_off(3)
    }

    #[test]
    fn each_mode_has_its_pseudo_and_class() {
        for (mode, class, pseudo) in
            [("0", "av", "AV"), ("1", "vgpr", "VGPR"), ("2", "agpr", "AGPR")]
        {
            let wanted = format!("%1:{class}_32(s32) = nomerge REGALLOC_HANDOFF_{pseudo} %2");
            assert_eq!(select("vgpr", mode, "S_ENDPGM 0, implicit %1")[0], wanted);
        }
    }

    #[test]
    fn a_vector_consumer_gets_the_bank_that_it_needs() {
        let consumer = "$vgpr0 = V_NOT_B32_e32 %1, implicit $exec";
        assert!(select("vgpr", "0", consumer)[0].starts_with("%1:vgpr_32"));
        assert_eq!(
            select("vgpr", "2", consumer)[..2],
            ["%2:agpr_32 = nomerge REGALLOC_HANDOFF_AGPR %3", "%1:vgpr(s32) = COPY %2"]
        );
    }

    #[test]
    fn a_scalar_consumer_reads_the_first_lane_of_a_vgpr() {
        for consumer in ["$sgpr0 = COPY %1", "$sgpr0 = S_NOT_B32 %1, implicit-def $scc"] {
            let lines = select("agpr", "2", consumer);
            assert_eq!(
                lines[1..3],
                [
                    "%3:vgpr_32 = COPY %1(s32)",
                    "%4:sreg_32_xm0(s32) = V_READFIRSTLANE_B32 %3, implicit $exec"
                ]
            );
            assert!(lines[3].contains(" %4"), "{lines:?}");
        }
        assert_eq!(
            select("sgpr", "1", "S_ENDPGM 0, implicit %1")[1..3],
            [
                "%4:sreg_32_xm0(s32) = V_READFIRSTLANE_B32 %2, implicit $exec",
                "%1:sgpr(s32) = COPY %4(s32)"
            ]
        );
    }

    #[test]
    fn a_bad_handoff_is_an_error_at_its_line() {
        let cases = [
            ("2", "gfx1100 is a target without matrix instructions"),
            ("3", "a mode outside 0 to 2"),
            ("-1", "a mode outside 0 to 2"),
            ("%0", "an immediate mode"),
        ];
        for (mode, words) in cases {
            let mir = with_body(&body("vgpr", mode, "S_ENDPGM 0"));
            let options = Options { target: Some("gfx1100".into()), ..Options::default() };
            let error =
                analyzer::optimize(mir.as_bytes(), &options, &Limits::default()).unwrap_err();
            let text = error.to_string();
            assert!(text.contains(words) && text.contains("G_INTRINSIC"), "{text}");
        }
    }
}
