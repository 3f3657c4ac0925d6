//! `unknown-instruction`: MIR from a release that has opcodes, flags or registers that our tables lack.

use std::collections::BTreeSet;

use ir::{Function, InstFlags};
use model::{Finding, FindingCode};

const NAMES_SHOWN: usize = 8;

pub fn instructions(func: &Function<'_>) -> Option<Finding> {
    let mut unknown =
        func.all_insts().filter(|&inst| func.has_flag(inst, InstFlags::UNKNOWN)).peekable();
    let line = func.line(*unknown.peek()?);
    let names: BTreeSet<&str> = unknown.map(|inst| func.spelling(inst)).collect();
    let shown: Vec<String> =
        names.iter().take(NAMES_SHOWN).map(|name| format!("{name:.80}")).collect();
    let more = if names.len() > NAMES_SHOWN {
        format!(" and {} more", names.len() - NAMES_SHOWN)
    } else {
        String::new()
    };
    let message = format!(
        "unknown opcode, flag or implicit register in {}{more}: the operands count as written, and passes take the instruction to have side effects",
        shown.join(", ")
    );
    Some(Finding::new(FindingCode::UnknownInstruction, message).at(line))
}
