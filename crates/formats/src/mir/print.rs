//! The printer, which lays MIR out as llc does.

use std::fmt::Write;

use ir::{Block, Function, Inst, InstFlags, IrModule, print_vreg, write_inst};
use model::Result;

use super::info;
use super::yaml::Yaml;

/// Keys that llc prints after `registers` and `liveins`, and after `fixedStack` and `stack`.
const AFTER_REGISTERS: [&str; 2] = ["frameInfo", "machineFunctionInfo"];
const AFTER_STACK: [&str; 2] = ["entry_values", "machineFunctionInfo"];

pub fn print_module(
    preamble: &str,
    ir: &IrModule<'_>,
    functions: &[Function<'_>],
) -> Result<String> {
    let mut out = String::new();
    // The comments may name the target. IREE starts its own with `;`, which llc cannot read.
    for line in preamble.lines().filter(|line| line.contains("-mcpu") || line.contains("-mattr")) {
        let _ = writeln!(out, "#{}", line.trim_start().trim_start_matches(['#', ';']));
    }
    if !ir.text.is_empty() {
        let _ = write!(out, "--- |\n{}\n...\n", ir.text.trim_end());
    }
    functions.iter().try_for_each(|func| print_function(func, &mut out))?;
    Ok(out)
}

fn print_function(func: &Function<'_>, out: &mut String) -> Result<()> {
    let mut is_defined = vec![false; func.vregs.len()];
    for (vreg, ..) in
        func.all_insts().flat_map(|inst| func.vreg_operands(inst)).filter(|(.., reg)| reg.is_def())
    {
        is_defined[vreg.as_u32() as usize] = true;
    }
    out.push_str("---\n");
    let (mut registers, mut stack) = (Some(()), Some(()));
    for (key, value) in info::header(func)?.entries() {
        if AFTER_REGISTERS.contains(&&**key) && registers.take().is_some() {
            print_registers(func, out);
        }
        if AFTER_STACK.contains(&&**key) && stack.take().is_some() {
            print_stack(func, out);
        }
        value.print_entry(key, 0, out);
    }
    registers.inspect(|()| print_registers(func, out));
    stack.inspect(|()| print_stack(func, out));
    out.push_str("body:             |\n");
    for (position, &block) in func.layout.iter().enumerate() {
        if position > 0 {
            out.push_str("  \n");
        }
        print_block(func, block, func.layout.get(position + 1).is_some(), &is_defined, out);
    }
    out.push_str("...\n");
    Ok(())
}

fn print_registers(func: &Function<'_>, out: &mut String) {
    let entries: rustc_hash::FxHashMap<_, _> =
        func.verbatim.vregs.iter().map(|&(vreg, text)| (vreg, func.text(text))).collect();
    let used = func.vregs.iter().filter_map(|(vreg, data)| {
        let class = Some(func.class_name(vreg)).filter(|class| !class.is_empty()).unwrap_or("_");
        Some((data.number()?, class, entries.get(&vreg).copied()))
    });
    let unused = (0..).zip(&func.unused_vregs);
    let unused = unused.filter_map(|(number, class)| Some((number, (*class)?.name(), None)));
    let mut numbered: Vec<_> = used.chain(unused).collect();
    numbered.sort_by_key(|&(number, ..)| func.unused_vregs.len().min(number as usize));
    let entry = |(number, class, more): (u32, &str, Option<&str>)| {
        Yaml::Printed(format!("{{ id: {number}, class: {class}{} }}", more.unwrap_or_default()))
    };
    Yaml::Sequence(numbered.into_iter().map(entry).collect()).print_entry("registers", 0, out);
    let liveins = func.liveins.iter().map(|&(reg, vreg)| {
        let vreg = vreg.map(|vreg| print_vreg(func, vreg)).unwrap_or_default();
        Yaml::map([("reg", Yaml::quoted(format!("${reg}"))), ("virtual-reg", Yaml::quoted(vreg))])
    });
    Yaml::Sequence(liveins.collect()).print_entry("liveins", 0, out);
}

fn print_stack(func: &Function<'_>, out: &mut String) {
    for (key, fixed) in [("fixedStack", true), ("stack", false)] {
        let objects = func.stack.iter().filter(|object| object.fixed == fixed);
        Yaml::Sequence(objects.map(|object| info::stack_entry(func, object)).collect())
            .print_entry(key, 0, out);
    }
}

fn print_block(
    func: &Function<'_>,
    block: Block,
    has_next: bool,
    is_defined: &[bool],
    out: &mut String,
) {
    let data = &func.blocks[block];
    let _ = writeln!(out, "  bb.{}{}:", data.number, func.text(data.label));
    // An empty list stops a reader from implying a fall-through.
    let lists_successors =
        !data.successors.is_empty() || (has_next && func.can_fall_through(block));
    if lists_successors {
        let weighted = data.successors.iter().all(|edge| edge.probability.is_some());
        let edges =
            data.successors.iter().map(|edge| match edge.probability.filter(|_| weighted) {
                Some(probability) => {
                    format!("%bb.{}({probability:#010x})", func.blocks[edge.to].number)
                }
                None => format!("%bb.{}", func.blocks[edge.to].number),
            });
        let _ = writeln!(out, "    successors: {}", edges.collect::<Vec<_>>().join(", "));
    }
    if !data.liveins.is_empty() {
        let regs = data.liveins.iter().map(|(reg, lanes)| match lanes {
            Some(lanes) => format!("${reg}:{}", func.symbol(*lanes)),
            None => format!("${reg}"),
        });
        let _ = writeln!(out, "    liveins: {}", regs.collect::<Vec<_>>().join(", "));
    }
    if lists_successors || !data.liveins.is_empty() {
        out.push_str("  \n");
    }
    for (position, &inst) in data.insts.iter().enumerate() {
        let in_bundle = |inst: &Inst| func.has_flag(*inst, InstFlags::IN_BUNDLE);
        out.push_str(if in_bundle(&inst) { "      " } else { "    " });
        write_inst(func, inst, is_defined, out);
        out.push_str(
            match (in_bundle(&inst), data.insts.get(position + 1).is_some_and(in_bundle)) {
                (false, true) => " {\n",
                (true, false) => "\n    }\n",
                _ => "\n",
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ir::{Operand, Property, StackObject};
    use target::isa::Op;

    #[test]
    fn a_function_that_was_built_without_text_prints_and_reads_back() {
        let mut func = Function::new("built");
        let block = func.append_block();
        let end = func.build_inst(Op::S_ENDPGM.opcode(), &[Operand::Imm(0)]);
        func.blocks[block].insts.push(end);
        func.stack.push(StackObject::spill_slot(3, 8));
        func.properties.set(Property::NoVRegs, true);

        let text = print_module("", &IrModule::default(), &[func]).unwrap();
        let read = super::super::parse_function(&text);
        assert_eq!((&*read.name, read.all_insts().count()), ("built", 1));
        assert_eq!(
            (read.stack[0].id, read.stack[0].size, read.stack[0].is_spill_slot()),
            (3, 8, true)
        );
        assert_eq!(read.properties.get(Property::NoVRegs), Some(true));
    }
}
