//! Turns copies, handoffs and the pseudos that stand for moves into the target's instructions.
//!
//! It follows LLVM's `ExpandPostRAPseudos`, with `SIInstrInfo::copyPhysReg` and `expandPostRAPseudo`. Each block is rebuilt
//! in one walk. A tuple is copied in the direction that overwrites no source before it is read. A pseudo that it does not
//! know stays as it is.

use ir::{Function, Inst, Operand, RegFlags, RegOperand};
use model::{Result, Stage};
use smallvec::SmallVec;
use target::isa::{Bank, Op, Opcode, PhysReg, RegSet, SubReg};
use target::{Family, Generation, Target};

use crate::regalloc::agpr_copy_register;
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "postrapseudos",
    summary: "Expands copies, handoffs and move pseudos into real instructions",
    stages: &[Stage::PostRa],
    run,
};

/// The integers that an instruction can hold without a literal.
const INLINE_INTEGERS: std::ops::RangeInclusive<i64> = -16..=64;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let spare = spare_vgpr(func, context);
    let mut expander = Expander { func, target: context.target, spare, insts: Vec::new() };
    let mut changes = 0;
    for block in expander.func.layout.clone() {
        context.deadline.check()?;
        let mut past_terminator = false;
        expander.insts.reserve(expander.func.blocks[block].insts.len());
        for inst in std::mem::take(&mut expander.func.blocks[block].insts) {
            let start = expander.insts.len();
            if !expander.func.is_bundled(inst) && !past_terminator && expander.expand(inst) {
                changes += 1;
                let old = expander.func.insts[inst];
                for &new in &expander.insts[start..] {
                    (expander.func.insts[new].offset, expander.func.insts[new].trailer) =
                        (old.offset, old.trailer);
                }
            } else {
                past_terminator |= expander.func.opcode(inst).is_terminator();
                expander.insts.push(inst);
            }
        }
        expander.func.blocks[block].insts = std::mem::take(&mut expander.insts);
    }
    Ok(changes)
}

/// The allocator keeps the last VGPR free on gfx908. Afterwards the first one that nothing uses takes its place.
fn spare_vgpr(func: &Function<'_>, context: &Context<'_>) -> PhysReg {
    let reserved = agpr_copy_register(func, context);
    if context.target.family() != Family::Gfx908 {
        return reserved;
    }
    let mut free = RegSet::everything();
    for inst in func.all_insts() {
        func.regs(inst).filter_map(|reg| reg.phys()).for_each(|reg| free.remove(reg));
        func.preserved(inst).into_iter().for_each(|preserved| free.intersect_with(preserved));
    }
    context.abi.reserved.iter().for_each(|&reg| free.remove(reg));
    let vgprs = (0..context.abi.budget.vgprs).map(|number| PhysReg::tuple(Bank::Vgpr, number, 1));
    vgprs.take_while(|&reg| reg != reserved).find(|&reg| free.contains(reg)).unwrap_or(reserved)
}

struct Expander<'a, 's> {
    func: &'a mut Function<'s>,
    target: Target,
    /// The VGPR that gfx908 goes through to reach an AGPR from anything but a VGPR.
    spare: PhysReg,
    /// The block so far.
    insts: Vec<Inst>,
}

impl Expander<'_, '_> {
    fn push(&mut self, op: Op, operands: &[Operand]) {
        let inst = self.func.build_inst(op.opcode(), operands);
        self.insts.push(inst);
    }

    fn add_operands(&mut self, inst: Inst, more: &[Operand]) {
        if !more.is_empty() {
            let operands: SmallVec<[Operand; 8]> =
                self.func.operands(inst).iter().chain(more).copied().collect();
            self.func.set_operands(inst, &operands);
        }
    }

    fn rename(&mut self, inst: Inst, opcode: Opcode) -> bool {
        self.func.insts[inst].opcode = opcode;
        self.insts.push(inst);
        true
    }

    /// Returns false, and adds nothing, for an instruction that stays as it is.
    fn expand(&mut self, inst: Inst) -> bool {
        let opcode = self.func.opcode(inst);
        match (opcode.op(), self.func.operands(inst)) {
            (op, &[Operand::Reg(to), Operand::Reg(from), ..])
                if op == Op::COPY || opcode.is_handoff() =>
            {
                to.is_def() && from.is_use() && self.expand_copy(inst, to, from)
            }
            (Op::SI_SPILL_S32_TO_VGPR, _) => self.rename(inst, Op::V_WRITELANE_B32.opcode()),
            (Op::SI_RESTORE_S32_FROM_VGPR, _) => self.rename(inst, Op::V_READLANE_B32.opcode()),
            _ if opcode.is_terminator() => {
                opcode.without_term().is_some_and(|plain| self.rename(inst, plain))
            }
            (
                Op::S_MOV_B64_IMM_PSEUDO
                | Op::V_MOV_B64_PSEUDO
                | Op::AV_MOV_B32_IMM_PSEUDO
                | Op::AV_MOV_B64_IMM_PSEUDO,
                &[Operand::Reg(to), Operand::Imm(value), ..],
            ) if to.is_def() => to.phys().is_some_and(|to| self.load_constant(to, value)),
            (Op::V_MOV_B64_PSEUDO, &[Operand::Reg(to), Operand::Reg(from), ..]) => to
                .phys()
                .zip(from.phys())
                .is_some_and(|(to, source)| self.copy(to, source, from.flags)),
            _ => false,
        }
    }

    fn load_constant(&mut self, to: PhysReg, value: i64) -> bool {
        let whole = match (to.bank(), to.count) {
            (Bank::Sgpr, 4) if INLINE_INTEGERS.contains(&value) || u32::try_from(value).is_ok() => {
                Some(Op::S_MOV_B64)
            }
            (Bank::Vgpr, 4)
                if self.target.has_v_mov_b64()
                    && (INLINE_INTEGERS.contains(&value) || u32::try_from(value).is_ok()) =>
            {
                Some(Op::V_MOV_B64_e32)
            }
            (_, 2 | 4) => None,
            _ => return false,
        };
        if let Some(whole) = whole {
            self.push(whole, &[Operand::def(to), Operand::Imm(value)]);
            return true;
        }
        let op = match to.bank() {
            Bank::Sgpr => Op::S_MOV_B32,
            Bank::Agpr => Op::V_ACCVGPR_WRITE_B32_e64,
            _ => Op::V_MOV_B32_e32,
        };
        for dword in 0..to.dwords() {
            let half = Operand::Imm(((value >> (32 * dword)) as i32).into());
            self.push(op, &[Operand::def(to.sub(SubReg::dwords(dword, 1))), half]);
        }
        true
    }

    fn expand_copy(&mut self, inst: Inst, to: RegOperand, from: RegOperand) -> bool {
        let Some((target, source)) = to.phys().zip(from.phys()) else { return false };
        let implicit: SmallVec<[Operand; 2]> = self.func.operands(inst)[2..].into();
        // What moves nothing may still end or begin a register's life.
        if to.is_dead() || from.is_undef() || (target == source && !implicit.is_empty()) {
            return self.rename(inst, Op::KILL.opcode());
        }
        let start = self.insts.len();
        if target != source && !self.copy(target, source, from.flags) {
            return false;
        }
        if let Some(&last) = self.insts[start..].last() {
            self.add_operands(last, &implicit);
        }
        true
    }

    /// Returns false for a copy that the hardware cannot make.
    fn copy(&mut self, to: PhysReg, from: PhysReg, flags: RegFlags) -> bool {
        let (flags, zero) = (flags & (RegFlags::KILLED | RegFlags::UNDEF), Operand::Imm(0));
        let source = RegOperand::new(from, flags).into();
        match (to.bank(), from.bank()) {
            (Bank::Sgpr, Bank::Sgpr) if to == PhysReg::SCC && matches!(from.count, 2 | 4) => {
                self.push(
                    if from.count == 4 { Op::S_CMP_LG_U64 } else { Op::S_CMP_LG_U32 },
                    &[source, zero],
                );
            }
            (Bank::Sgpr, _) if from == PhysReg::SCC && matches!(to.count, 2 | 4) => {
                let op = if to.count == 4 { Op::S_CSELECT_B64 } else { Op::S_CSELECT_B32 };
                self.push(op, &[Operand::def(to), Operand::Imm(1), zero]);
            }
            (Bank::Sgpr, Bank::Vgpr) if to.first == PhysReg::VCC.first && from.count == 2 => {
                self.push(Op::V_CMP_NE_U32_e32, &[zero, source]);
            }
            (Bank::Sgpr, Bank::Vgpr | Bank::Agpr) => return false,
            (Bank::Agpr, _) | (_, Bank::Agpr) if !self.target.has_matrix_instructions() => {
                return false;
            }
            _ if to.count == 1 || from.count == 1 => return self.copy_half(to, from, flags),
            _ if to.count != from.count || [to, from].contains(&PhysReg::SCC) => return false,
            _ => self.copy_dwords(to, from, flags),
        }
        true
    }

    fn copy_dwords(&mut self, to: PhysReg, from: PhysReg, flags: RegFlags) {
        let has_pair_move = match (to.bank(), from.bank()) {
            (Bank::Sgpr, _) => true,
            (Bank::Agpr, _) | (_, Bank::Agpr) => false,
            _ => self.target.has_v_mov_b64() || self.target.has_v_pk_mov_b32(),
        };
        let pairs = has_pair_move && (to.first | from.first).is_multiple_of(4);
        let step =
            if pairs && (to.bank() == Bank::Sgpr || to.dwords().is_multiple_of(2)) { 2 } else { 1 };
        let starts = (0..to.dwords()).step_by(step as usize);
        let mut parts: SmallVec<[SubReg; 8]> =
            starts.map(|at| SubReg::dwords(at, step.min(to.dwords() - at))).collect();
        if let [_] = parts[..] {
            return self.copy_part(to, from, flags);
        }
        // Upwards, the top goes first, so that an overlap is read before it is overwritten.
        let number = |reg: PhysReg| reg.numbered().map_or(u32::from(reg.first), |each| each.1);
        if number(to) > number(from) {
            parts.reverse();
        }
        for (index, &part) in parts.iter().enumerate() {
            let start = self.insts.len();
            self.copy_part(to.sub(part), from.sub(part), flags & RegFlags::UNDEF);
            let mut whole = RegOperand::new(from, flags | RegFlags::IMPLICIT);
            whole.flags.set(
                RegFlags::KILLED,
                flags.contains(RegFlags::KILLED) && index + 1 == parts.len() && !to.overlaps(from),
            );
            if index == 0 {
                self.add_operands(self.insts[self.insts.len() - 1], &[Operand::implicit_def(to)]);
            }
            self.add_operands(self.insts[start], &[whole.into()]);
        }
    }

    /// Copies one dword, or two where one instruction can.
    fn copy_part(&mut self, to: PhysReg, from: PhysReg, flags: RegFlags) {
        let operands = [Operand::def(to), RegOperand::new(from, flags).into()];
        let op = match (to.bank(), from.bank(), to.count) {
            (Bank::Sgpr, _, 4) => Op::S_MOV_B64,
            (Bank::Sgpr, ..) => Op::S_MOV_B32,
            (Bank::Agpr, Bank::Sgpr | Bank::Agpr, _) if !self.target.has_shared_vgpr_file() => {
                self.copy_part(self.spare, from, flags);
                return self.copy_part(to, self.spare, RegFlags::KILLED);
            }
            (Bank::Agpr, Bank::Agpr, _) => Op::V_ACCVGPR_MOV_B32,
            (Bank::Agpr, ..) => Op::V_ACCVGPR_WRITE_B32_e64,
            (_, Bank::Agpr, _) => Op::V_ACCVGPR_READ_B32_e64,
            (_, _, 4) if self.target.has_v_mov_b64() => Op::V_MOV_B64_e32,
            (_, _, 4) => {
                // The modifiers take the low dword from the first source and the high one from the second.
                let [low, high, zero] = [8, 12, 0].map(Operand::Imm);
                let first = RegOperand::new(from, flags & RegFlags::UNDEF).into();
                return self.push(
                    Op::V_PK_MOV_B32,
                    &[operands[0], low, first, high, operands[1], zero, zero, zero, zero, zero],
                );
            }
            _ => Op::V_MOV_B32_e32,
        };
        self.push(op, &operands);
    }

    /// A copy to or from 16 bits. Only VGPRs have a high half that can be named.
    fn copy_half(&mut self, to: PhysReg, from: PhysReg, flags: RegFlags) -> bool {
        let half = |reg: PhysReg| PhysReg { first: reg.first, count: 1 };
        let dword = |reg: PhysReg| PhysReg { first: reg.first & !1, count: 2 };
        let (to_high, from_high) = (to.first % 2 == 1, from.first % 2 == 1);
        if to.count > 2 || from.count > 2 {
            return false;
        } else if to.first == from.first {
            // The whole becomes defined.
            self.push(Op::KILL, &[Operand::def(to), RegOperand::new(from, flags).into()]);
        } else if to.bank() == Bank::Vgpr && from.bank() != Bank::Agpr && self.target.true16 {
            let source = RegOperand::new(
                if from.bank() == Bank::Sgpr { dword(from) } else { half(from) },
                flags,
            )
            .into();
            let fits_short_form = |reg: PhysReg| {
                reg.numbered().is_none_or(|(bank, index)| bank == Bank::Sgpr || index < 128)
            };
            if fits_short_form(to) && fits_short_form(from) {
                self.push(Op::V_MOV_B16_t16_e32, &[Operand::def(half(to)), source]);
            } else {
                self.push(
                    Op::V_MOV_B16_t16_e64,
                    &[Operand::def(half(to)), Operand::Imm(0), source, Operand::Imm(0)],
                );
            }
        } else if to.bank() == Bank::Vgpr
            && from.bank() != Bank::Agpr
            && (Generation::Gfx9..Generation::Gfx11).contains(&self.target.generation())
        {
            // SDWA selects word 0 by 4 and word 1 by 5, and 2 keeps the rest of the destination.
            let [to_word, from_word] =
                [to_high, from_high].map(|high| Operand::Imm(4 + i64::from(high)));
            let (zero, source) = (Operand::Imm(0), RegOperand::new(dword(from), flags).into());
            self.push(
                Op::V_MOV_B32_sdwa,
                &[Operand::def(dword(to)), zero, source, zero, to_word, Operand::Imm(2), from_word],
            );
            let mut kept = RegOperand::new(
                dword(to),
                RegFlags::IMPLICIT | RegFlags::UNDEF | RegFlags::EXPLICIT_TIE,
            );
            kept.tie_to(Some(0));
            self.add_operands(self.insts[self.insts.len() - 1], &[kept.into()]);
        } else if to_high || from_high {
            return false;
        } else {
            self.copy_part(dword(to), dword(from), flags);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::optimize_body;

    /// What one instruction becomes, without implicit operands.
    fn expand(inst: &str, target: &str) -> Vec<String> {
        let lines = optimize_body(&format!("bb.0:\n{inst}"), target, "postrapseudos");
        lines[1..].iter().map(|line| line.split(", implicit").next().unwrap().to_owned()).collect()
    }

    #[test]
    fn each_pair_of_files_has_its_move() {
        let cases: [(&str, &str, &[&str]); 10] = [
            ("gfx900", "$sgpr0_sgpr1 = COPY $vcc", &["$sgpr0_sgpr1 = S_MOV_B64 $vcc"]),
            ("gfx900", "$sgpr0 = COPY $scc", &["$sgpr0 = S_CSELECT_B32 1, 0"]),
            ("gfx900", "$vgpr0 = COPY $sgpr3", &["$vgpr0 = V_MOV_B32_e32 $sgpr3"]),
            ("gfx900", "$sgpr0 = COPY $vgpr3", &["$sgpr0 = COPY $vgpr3"]),
            (
                "gfx942",
                "$vgpr0_vgpr1 = COPY $vgpr2_vgpr3",
                &["$vgpr0_vgpr1 = V_MOV_B64_e32 $vgpr2_vgpr3"],
            ),
            ("gfx90a", "$agpr0 = COPY $agpr1", &["$agpr0 = V_ACCVGPR_MOV_B32 $agpr1"]),
            (
                "gfx90a",
                "$agpr0 = REGALLOC_HANDOFF_AGPR $vgpr1",
                &["$agpr0 = V_ACCVGPR_WRITE_B32_e64 $vgpr1"],
            ),
            ("gfx90a", "$vgpr1 = REGALLOC_HANDOFF_AV $vgpr1", &[]),
            (
                "gfx1100",
                "$vgpr1_lo16 = COPY $vgpr4_hi16",
                &["$vgpr1_lo16 = V_MOV_B16_t16_e32 $vgpr4_hi16"],
            ),
            (
                "gfx900",
                "$sgpr0_sgpr1 = S_MOV_B64_IMM_PSEUDO 8589934593",
                &["$sgpr0 = S_MOV_B32 1", "$sgpr1 = S_MOV_B32 2"],
            ),
        ];
        for (target, inst, expected) in cases {
            assert_eq!(expand(inst, target), expected, "{inst}");
        }
    }

    #[test]
    fn gfx908_goes_through_its_first_unused_vgpr_between_agprs() {
        let expected = [
            "$vgpr2 = V_ACCVGPR_READ_B32_e64 $agpr1",
            "$agpr0 = V_ACCVGPR_WRITE_B32_e64 killed $vgpr2",
            "S_NOP 0",
        ];
        let body = "$agpr0 = COPY $agpr1\nS_NOP 0, implicit $vgpr0_vgpr1, implicit $vgpr3";
        assert_eq!(expand(body, "gfx908"), expected);
    }

    #[test]
    fn overlapping_tuples_are_read_before_they_are_overwritten() {
        let up = ["$vgpr2 = V_MOV_B32_e32 $vgpr1", "$vgpr1 = V_MOV_B32_e32 $vgpr0"];
        assert_eq!(expand("$vgpr1_vgpr2 = COPY $vgpr0_vgpr1", "gfx900"), up);
        let down = ["$vgpr0 = V_MOV_B32_e32 $vgpr1", "$vgpr1 = V_MOV_B32_e32 $vgpr2"];
        assert_eq!(expand("$vgpr0_vgpr1 = COPY $vgpr1_vgpr2", "gfx900"), down);
    }
}
