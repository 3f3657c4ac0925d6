//! Two compilers on the same LLVM IR: what a change to LLVM did to a corpus, which pass did it, and a small test of it.

pub mod blame;
mod case;
pub mod corpus;
mod dumps;
mod pipeline;
pub mod pressure;
pub mod reduce;
mod splice;

use std::path::PathBuf;

use super::llc::{Flags, Llc, Tool};
pub use case::{Case, Figures, Question, figure_named};

/// The places of the two sides in any pair.
const BASE: usize = 0;
const HEAD: usize = 1;
const ROLES: [&str; 2] = ["base", "head"];

#[derive(clap::Args)]
pub struct Sides {
    #[command(flatten)]
    pub head: Llc,
    /// The llc to hold --llc against. By default, the same.
    #[arg(long, value_name = "PROGRAM")]
    base_llc: Option<PathBuf>,
    /// The base's flags. It gets none of --llc-flags.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    base_llc_flags: Option<Flags>,
}

impl Sides {
    pub fn names_a_base(&self) -> bool {
        self.base_llc.is_some() || self.base_llc_flags.is_some()
    }

    pub fn are_two(&self) -> bool {
        self.names_a_base() || self.head.flags.is_some()
    }

    fn both(&self) -> [Llc; 2] {
        let mut base = self.head.clone();
        base.program = self.base_llc.clone().or(base.program);
        base.flags.clone_from(&self.base_llc_flags);
        [base, self.head.clone()]
    }
}

/// Words as a shell takes them.
fn command_line(program: &str, tool: &Tool) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+,./:@".contains(c);
    let mut line = program.to_owned();
    for flag in &tool.flags {
        line.push(' ');
        line += &match flag.chars().all(is_plain) {
            true => flag.into(),
            false => shlex::try_quote(flag).unwrap_or_default(),
        };
    }
    line
}
