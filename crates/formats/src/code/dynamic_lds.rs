//! Finds dynamic LDS in a kernel that has static LDS too, where its metadata does not tell.
//!
//! Dynamic LDS starts where the static ends, so its addresses are sums with the static size as a term. This follows such
//! sums, in the order of the code, to an LDS instruction.

use target::isa::{Access, Argument, Bank, PhysReg, Unit};

use super::Statement;

/// Bounds the work for each instruction.
const MAX_POINTERS: usize = 64;

pub struct DynamicLdsSearch {
    static_bytes: u32,
    /// The registers that hold an address past the static LDS.
    pointers: Vec<PhysReg>,
}

impl DynamicLdsSearch {
    pub fn new(static_bytes: u32) -> Self {
        Self { static_bytes, pointers: Vec::new() }
    }

    /// False if machine code has the size nowhere, as a literal or as a 16-bit immediate. It need not be decoded then.
    pub fn may_find_in(&self, code: &[u8]) -> bool {
        const LARGEST_INLINE: u32 = 64;
        let mut words = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        self.static_bytes <= LARGEST_INLINE
            || words.any(|word| word as u16 == self.static_bytes as u16)
    }

    /// Takes the next statement. True if it accesses dynamic LDS.
    pub fn step(&mut self, statement: &Statement) -> bool {
        let Some(opcode) = statement.opcode else { return false };
        let is_pointer = |argument: &Argument| match *argument {
            Argument::Number(number) => number == self.static_bytes,
            Argument::Reg(reg, _) => self.pointers.contains(&reg),
            _ => false,
        };
        let is_vgpr =
            |it: &&Argument| matches!(it, Argument::Reg(reg, _) if reg.bank() == Bank::Vgpr);
        let accesses_lds = opcode.work().unit == Unit::Lds && !opcode.is_between_lanes();
        if accesses_lds && sources(&statement.arguments).find(is_vgpr).is_some_and(is_pointer) {
            return true;
        }

        // The halves of a dual instruction are not told apart by kind: the size has no other use in an address.
        let is_sum = opcode.moves_or_adds() || opcode.is_dual();
        let operations =
            statement.arguments.chunk_by(|_, next| !opcode.is_dual() || result(next).is_none());
        let sums = operations.filter(|arguments| match opcode.adds_its_third_source() {
            true => sources(arguments).nth(2).is_some_and(is_pointer),
            false => is_sum && sources(arguments).any(is_pointer),
        });
        let new_pointers = Vec::from_iter(sums.filter_map(|arguments| result(&arguments[0])));
        for written in statement.arguments.iter().filter_map(result) {
            self.pointers.retain(|reg| !reg.overlaps(written));
        }
        self.pointers.extend(new_pointers);
        self.pointers.truncate(MAX_POINTERS);
        false
    }
}

fn sources(arguments: &[Argument]) -> impl Iterator<Item = &Argument> {
    arguments.iter().filter(|argument| !matches!(argument, Argument::Reg(_, Access::Write)))
}

fn result(argument: &Argument) -> Option<PhysReg> {
    match *argument {
        Argument::Reg(reg, Access::Write | Access::Both) => Some(reg),
        _ => None,
    }
}
