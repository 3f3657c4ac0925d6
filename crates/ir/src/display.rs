//! Instructions and registers as LLVM shows them, for messages and listings.

use std::fmt::Write;

use super::{Function, Inst, InstFlags, Operand, Reg, RegFlags, RegOperand, VReg};

pub fn print_inst(func: &Function<'_>, inst: Inst) -> String {
    let mut out = String::new();
    write_inst(func, inst, &[], &mut out);
    out
}

pub fn print_vreg(func: &Function<'_>, vreg: VReg) -> String {
    let data = &func.vregs[vreg];
    if data.name.is_empty() {
        format!("%{}", data.number)
    } else {
        format!("%{}", func.text(data.name))
    }
}

/// A use shows its class too if `is_defined`, by register, says that no definition will.
pub fn write_inst(func: &Function<'_>, inst: Inst, is_defined: &[bool], out: &mut String) {
    let (data, operands) = (&func.insts[inst], func.operands(inst));
    let is_result =
        |operand: &&Operand| operand.reg().is_some_and(|reg| reg.is_def() && !reg.is_implicit());
    let (results, arguments) = operands.split_at(operands.iter().take_while(is_result).count());
    for (index, reg) in results.iter().filter_map(Operand::reg).enumerate() {
        write_register(func, reg, is_defined, out);
        out.push_str(if index + 1 < results.len() { ", " } else { " = " });
    }
    if data.spelling.is_none() {
        for (_, word) in InstFlags::WORDS.iter().filter(|(flag, _)| data.flags.contains(*flag)) {
            let _ = write!(out, "{word} ");
        }
        out.push_str(data.opcode.name());
    } else {
        out.push_str(func.spelling(inst));
    }
    for (index, operand) in arguments.iter().enumerate() {
        out.push_str(if index == 0 { " " } else { ", " });
        write_argument(func, operand, is_defined, out);
    }
    if !data.trailer.is_empty() {
        out.push_str(if arguments.is_empty() { " " } else { ", " });
        out.push_str(func.text(data.trailer));
    }
    if !data.memory.is_empty() {
        out.push_str(" :: ");
        out.push_str(func.text(data.memory));
    }
}

fn write_argument(func: &Function<'_>, operand: &Operand, is_defined: &[bool], out: &mut String) {
    let _ = match *operand {
        Operand::Reg(reg) => {
            out.push_str(if reg.is_def() && !reg.is_implicit() { "def " } else { "" });
            return write_register(func, reg, is_defined, out);
        }
        Operand::Imm(value) => write!(out, "{value}"),
        Operand::Block(block) => write!(out, "%bb.{}", func.blocks[block].number),
        Operand::FrameIndex(index) => {
            let object = &func.stack[index as usize];
            write!(out, "%{}stack.{}", if object.fixed { "fixed-" } else { "" }, object.id)
        }
        Operand::SubRegIndex(index) => write!(out, "%subreg.{index}"),
        Operand::RegMask(index) => out.write_str(func.text(func.masks[index as usize].0)),
        Operand::Global(symbol) | Operand::Other(symbol) => out.write_str(func.symbol(symbol)),
    };
}

fn write_register(func: &Function<'_>, reg: RegOperand, is_defined: &[bool], out: &mut String) {
    if reg.is_implicit() {
        out.push_str(if reg.is_def() { "implicit-def " } else { "implicit " });
    }
    // `debug-use` follows from the opcode, and llc leaves it out too.
    for (_, word) in RegFlags::WORDS
        .iter()
        .filter(|(flag, _)| reg.flags.contains(*flag) && *flag != RegFlags::DEBUG_USE)
    {
        let _ = write!(out, "{word} ");
    }
    let tie = reg.tied_to().filter(|_| reg.flags.contains(RegFlags::EXPLICIT_TIE));
    match reg.reg {
        Reg::None => out.push_str("$noreg"),
        Reg::Phys(phys) => drop(write!(out, "${phys}")),
        Reg::Virt(vreg) => {
            out.push_str(&print_vreg(func, vreg));
            if !reg.sub.is_whole() {
                let _ = write!(out, ".{}", reg.sub);
            }
            let class = func.class_name(vreg);
            if reg.is_def() || is_defined.get(vreg.as_u32() as usize) == Some(&false) {
                let _ = write!(out, ":{}", if class.is_empty() { "_" } else { class });
            }
            if !func.vregs[vreg].ty.is_empty() && tie.is_none() {
                let _ = write!(out, "({})", func.text(func.vregs[vreg].ty));
            }
        }
    }
    if let Some(def) = tie {
        let _ = write!(out, "(tied-def {def})");
    }
}
