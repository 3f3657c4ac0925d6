//! What the tests of passes share.

mod damage;
mod generator;
mod interpreter;
mod machine;
mod meaning;
mod templates;
mod value;

pub use generator::program as random_program;
pub use meaning::{check_program, check_random_programs};

use model::{Limits, Options};

/// The MIR after `passes`, each of which is held to the verifier.
pub fn optimize(mir: &str, target: &str, passes: &str) -> String {
    let options =
        Options { target: Some(target.into()), passes: Some(passes.into()), ..Options::default() };
    analyzer::optimize(mir.as_bytes(), &options, &Limits::default())
        .unwrap_or_else(|error| panic!("{error}\n{mir}"))
}

/// The block labels and instructions that `passes` make of a body, a line each.
pub fn optimize_body(body: &str, target: &str, passes: &str) -> Vec<String> {
    let mir = optimize(&formats::mir::with_body(body), target, passes);
    let lines = mir.lines().skip_while(|line| !line.starts_with("body:")).skip(1).map(str::trim);
    let is_code = |line: &&str| {
        !(line.is_empty()
            || ["...", "successors:", "liveins:"].iter().any(|start| line.starts_with(start)))
    };
    lines.filter(is_code).map(str::to_owned).collect()
}

/// The same, as the opcodes of each block with ` | ` between blocks.
pub fn opcodes_by_block(body: &str, target: &str, passes: &str) -> String {
    let mir = optimize(&formats::mir::with_body(body), target, passes);
    let func = formats::mir::parse_function(&mir);
    let opcodes = |&block: &ir::Block| {
        let insts = func.blocks[block].insts.iter();
        insts.map(|&inst| func.opcode_name(inst)).collect::<Vec<_>>().join(" ")
    };
    func.layout.iter().map(opcodes).collect::<Vec<_>>().join(" | ")
}
