//! Instructions that a constant source reduces to a move or a copy, as the halves of 64-bit logic often are.

use ir::{Function, Inst, Operand, RegOperand};
use target::isa::{Bank, Op, Role};

use super::encoding::{Encodings, FoldCandidate, reads_same};
use super::sources::{Chain, Source, shape};

/// `options` has the chain of each source that has one.
pub fn simplify(
    func: &Function<'_>,
    inst: Inst,
    options: &[(RegOperand, Chain)],
    encodings: &mut Encodings,
) -> Option<FoldCandidate> {
    let chain = |reg: RegOperand| Some(&options.iter().find(|each| reads_same(reg, each.0))?.1);
    let constant = |operand: Operand| {
        operand
            .imm()
            .or_else(|| chain(operand.reg()?)?.last()?.operand().imm())
            .map(|value| value as i32)
    };
    let source = |role| func.named_operand(inst, role);

    // Each with the value that leaves the other source as it is, and the one that decides the result.
    let (operator, neutral, decisive): (fn(i32, i32) -> i32, _, _) = match func.op(inst) {
        Op::V_AND_B32_e32 | Op::V_AND_B32_e64 | Op::S_AND_B32 => {
            (|first, second| first & second, -1, Some(0))
        }
        Op::V_OR_B32_e32 | Op::V_OR_B32_e64 | Op::S_OR_B32 => {
            (|first, second| first | second, 0, Some(-1))
        }
        Op::V_XOR_B32_e32 | Op::V_XOR_B32_e64 | Op::S_XOR_B32 => {
            (|first, second| first ^ second, 0, None)
        }
        Op::V_READFIRSTLANE_B32 => {
            let is_uniform = |source: &Source| {
                source.operand().reg().is_none_or(|reg| shape(func, reg) == Some((Bank::Sgpr, 2)))
            };
            let uniform = chain(source(Role::Src0)?.reg()?)?.iter().copied().rfind(is_uniform)?;
            return assign(func, inst, uniform.operand(), encodings);
        }
        _ => return None,
    };
    let (first, second) = (source(Role::Src0)?, source(Role::Src1)?);
    let result = match (constant(first), constant(second)) {
        (Some(first), Some(second)) => Operand::Imm(operator(first, second).into()),
        (Some(value), _) | (_, Some(value)) if Some(value) == decisive => {
            Operand::Imm(value.into())
        }
        (Some(value), _) if value == neutral => second,
        (_, Some(value)) if value == neutral => first,
        _ => return None,
    };
    assign(func, inst, result, encodings)
}

/// A move or copy of `value` to the instruction's result, if nothing else that it writes is needed.
fn assign(
    func: &Function<'_>,
    inst: Inst,
    value: Operand,
    encodings: &mut Encodings,
) -> Option<FoldCandidate> {
    FoldCandidate::of(func, inst)?;
    let to = func.operands(inst).first()?.reg()?;
    if func.regs(inst).skip(1).any(|reg| reg.is_def() && !reg.is_dead()) {
        return None;
    }
    let opcode = match value {
        Operand::Reg(_) => Op::COPY.opcode(),
        Operand::Imm(_) => encodings.move_into(func, to, value)?,
        _ => return None,
    };
    Some(FoldCandidate::new(opcode, &[to.into(), value]))
}
