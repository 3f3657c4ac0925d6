//! A compiled kernel's instructions, from machine code or from assembly.
//!
//! `decode` and `parse` each make statements. `flow` follows them into an outline, which is enough for a report, and
//! `listing` keeps them as a function with its text.

pub mod decode;
pub mod dwarf;
mod dynamic_lds;
mod flow;
pub mod lengths;
mod listing;
mod memo;
pub mod parse;
mod survey;
#[cfg(test)]
mod tests;

pub use dynamic_lds::DynamicLdsSearch;
pub use flow::{Registers, Walker};
pub use listing::{CodeListing, ListingBuilder};
pub use memo::Memo;
pub use survey::{MachineCode, Survey, Surveyor, Surveys};

use target::isa::{Arguments, Opcode};

/// One instruction. In assembly, its line stands for its address.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub address: u32,
    pub next: u32,
    /// None for what could not be decoded.
    pub opcode: Option<Opcode>,
    pub arguments: Arguments,
    /// The low half of its first word. Assembly gives it only for a wait.
    pub immediate: u16,
    /// It names a register by an expression.
    pub hides_registers: bool,
}
