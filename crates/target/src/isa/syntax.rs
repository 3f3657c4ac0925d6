//! How the bits of an operand or a modifier are printed, and what they mean.
//!
//! A table in `encodings/syntax.txt` is a name and the bits of the index that it looks at, with a row of
//! `start "text"` for each run of their values. Bits are given as `low..high`, without `high`.
//!
//! | In a text | Stands for |
//! |---|---|
//! | `{0..5*4 +3}` | a sum of fields of the index, each with any factor, and a constant; `{#…}` is in hex |
//! | `{>name}` | that table's text for the same index |
//! | `{@name}`, `{@@name}` | a literal of 4 or 8 bytes after the instruction, which that table prints |
//! | `{p}` | the permutation that a swizzle's masks make |
//! | `!`, alone | nothing: these bits are no instruction |
//!
//! A piece's kind is `registers` if it may name one, `checked` if it may only have a `!` or a literal, and else `text`.

use std::fmt::Write;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use model::text::split_at_byte;

use super::decoded::{Decoded, chunks};
use super::index::SYNTAX;
use super::meaning::{Meaning, Packed};
use super::{Bank, PhysReg, columns, number, split};

/// Meanings are kept for the numbers below this, which covers the sources with their modifiers.
const KEPT: usize = 1 << 11;

/// Those of a table's meanings that are known.
#[derive(Clone, Copy)]
pub struct Meanings(&'static [AtomicU32]);

impl Meanings {
    #[inline(always)]
    pub fn get(self, index: u32) -> Option<Packed> {
        let bits = self.0.get(index as usize)?.load(Ordering::Relaxed);
        (bits != 0).then_some(Packed(bits))
    }
}

/// The lowest bit and the width of `low..high`.
pub fn bit_range(text: &'static str) -> (u8, u8) {
    let [low, _, high] = columns(text, '.');
    (number(low), number::<u8>(high) - number::<u8>(low))
}

fn field(index: u64, (low, width): (u8, u8)) -> u64 {
    index >> low & u64::MAX >> (64 - width)
}

enum Part {
    Words(&'static str),
    Sum { terms: Vec<((u8, u8), i64)>, constant: u64, is_hex: bool },
    Table(&'static Table),
    Literal { words: u8, table: &'static Table },
    Permutation,
    Invalid,
}

impl Part {
    fn all_of(mut text: &'static str) -> Vec<Self> {
        if text == "!" {
            return vec![Self::Invalid];
        }
        let mut parts = Vec::new();
        while let Some((before, rest)) = split_at_byte(text, b'{') {
            let (inside, after) = split_at_byte(rest, b'}').unwrap_or((rest, ""));
            parts.extend([Self::Words(before), Self::in_braces(inside)]);
            text = after;
        }
        parts.push(Self::Words(text));
        parts
    }

    fn in_braces(text: &'static str) -> Self {
        let table = |from: usize| Table::at(number(&text[from..]));
        match text.as_bytes() {
            b"p" => return Self::Permutation,
            [b'>', ..] => return Self::Table(table(1)),
            [b'@', b'@', ..] => return Self::Literal { words: 2, table: table(2) },
            [b'@', ..] => return Self::Literal { words: 1, table: table(1) },
            _ => {}
        }
        let mut terms = Vec::new();
        let mut constant = 0;
        for term in split(text.trim_start_matches('#'), b' ') {
            match columns(term, '*') {
                _ if term.starts_with(['+', '-']) => constant = number::<i128>(term) as u64,
                [bits, ""] => terms.push((bit_range(bits), 1)),
                [bits, factor] => terms.push((bit_range(bits), number(factor))),
            }
        }
        Self::Sum { terms, constant, is_hex: text.starts_with('#') }
    }
}

struct Run {
    start: u64,
    text: &'static str,
    parts: OnceLock<Vec<Part>>,
}

pub struct Table {
    bits: (u8, u8),
    row: &'static str,
    /// Listed when first wanted, as most tables are only for printing.
    runs: OnceLock<Vec<Run>>,
    has_registers: bool,
    /// Packed, and 0 until first asked for. Empty if it has no meaning.
    meanings: Box<[AtomicU32]>,
}

impl Table {
    pub fn at(row: usize) -> &'static Self {
        static TABLES: Decoded<Table, { chunks(SYNTAX.count()) }> = Decoded::new();
        TABLES.get(row, || {
            let (heading, row) = split_at_byte(SYNTAX.at(row), b'\t').unwrap_or_default();
            let [kind, bits] = columns(heading, ' ');
            let kept = if kind == "text" { 0 } else { KEPT };
            Self {
                bits: bit_range(bits),
                row,
                runs: OnceLock::new(),
                has_registers: kind == "registers",
                meanings: (0..kept).map(|_| AtomicU32::new(0)).collect(),
            }
        })
    }

    /// Whether decoding has to look at it, as well as printing.
    pub fn has_meaning(&self) -> bool {
        !self.meanings.is_empty()
    }

    pub fn meanings(&'static self) -> Meanings {
        Meanings(&self.meanings)
    }

    fn parts(&self, index: u64) -> &[Part] {
        let runs = self.runs.get_or_init(|| {
            let cells = split(self.row, b'\t').filter_map(|cell| split_at_byte(cell, b':'));
            let run = |(start, text)| Run { start: number(start), text, parts: OnceLock::new() };
            cells.map(run).collect()
        });
        let value = field(index, self.bits);
        let run = &runs[runs.partition_point(|run| run.start <= value) - 1];
        run.parts.get_or_init(|| Part::all_of(run.text))
    }

    /// The meaning of an index that is no instruction or that takes a literal.
    fn check(&self, index: u64) -> Option<Meaning> {
        self.parts(index).iter().find_map(|part| match *part {
            Part::Invalid => Some(Meaning::Invalid),
            Part::Literal { words, .. } => Some(Meaning::Literal(words)),
            Part::Table(table) => table.check(index),
            _ => None,
        })
    }

    fn operand(&self, index: u64) -> Option<Meaning> {
        let mut text = String::with_capacity(32);
        self.write(index, 0, &mut text);
        match find_register(&text) {
            Some((reg, _)) => Some(Meaning::Reg(reg)),
            None => text.trim_matches([' ', ',']).parse().ok().map(Meaning::Number),
        }
    }

    /// What [`Meanings::get`] does not have yet.
    #[cold]
    pub fn work_out(&self, index: u32) -> Packed {
        let meaning = match self.check(index.into()) {
            None if self.has_registers => self.operand(index.into()),
            checked => checked,
        };
        let packed = Packed::from(meaning.unwrap_or(Meaning::Other));
        if let Some(kept) = self.meanings.get(index as usize) {
            kept.store(packed.0, Ordering::Relaxed);
        }
        packed
    }

    pub fn write(&self, index: u64, literal: u64, out: &mut String) {
        for part in self.parts(index) {
            match part {
                Part::Words(words) => out.push_str(words),
                Part::Sum { terms, constant, is_hex } => {
                    let value = terms.iter().fold(*constant, |sum, &(bits, factor)| {
                        sum.wrapping_add(field(index, bits).wrapping_mul(factor.cast_unsigned()))
                    });
                    if *is_hex {
                        _ = write!(out, "{value:#x}");
                    } else {
                        out.push_str(itoa::Buffer::new().format(value));
                    }
                }
                Part::Table(table) => table.write(index, literal, out),
                Part::Literal { table, .. } => table.write(literal, 0, out),
                Part::Permutation => out.push_str(&permutation(index)),
                Part::Invalid => out.push('!'),
            }
        }
    }
}

fn without_openings(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '-', '|', '[']);
        match ["sext(", "neg(", "abs("].iter().find_map(|opening| text.strip_prefix(opening)) {
            Some(inner) => text = inner,
            None => return text,
        }
    }
}

/// What becomes of each bit of a lane's number, highest first: it is set, cleared, preserved or inverted.
fn permutation(masks: u64) -> String {
    let lane = |from: u64| (from & masks | masks >> 5) ^ masks >> 10;
    let letter = |bit: u32| {
        ['0', 'p', 'i', '1'][((lane(0) >> bit & 1) * 2 + (lane(31) >> bit & 1)) as usize]
    };
    (0..5).rev().map(letter).collect()
}

/// The SGPR, VGPR, AGPR or EXEC that an operand's text names, such as `-|v[2:3]|`, and where.
pub fn find_register(operand: &str) -> Option<(PhysReg, Range<usize>)> {
    let text = without_openings(operand);
    let (reg, rest) = match text.strip_prefix("exec") {
        Some(rest) => (PhysReg::EXEC, rest.strip_prefix("_lo").unwrap_or(rest)),
        None => numbered_register(text)?,
    };
    let is_whole = !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    is_whole.then(|| (reg, operand.len() - text.len()..operand.len() - rest.len()))
}

fn numbered_register(text: &str) -> Option<(PhysReg, &str)> {
    let files = [
        ("v", Bank::Vgpr, 1024),
        ("s", Bank::Sgpr, 106),
        ("acc", Bank::Agpr, 256),
        ("a", Bank::Agpr, 256),
    ];
    let (text, bank, size) = files
        .iter()
        .find_map(|&(prefix, bank, size)| Some((text.strip_prefix(prefix)?, bank, size)))?;
    let (range, rest) = match text.strip_prefix('[') {
        Some(inner) => split_at_byte(inner, b']')?,
        None => text.split_at(text.bytes().take_while(u8::is_ascii_digit).count()),
    };
    let (first, last) = split_at_byte(range, b':').unwrap_or((range, range));
    let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
    let count = last.checked_sub(first).filter(|&more| more < 32 && last < size)? + 1;
    let reg = PhysReg::tuple(bank, first, count);
    Some(match (rest.strip_prefix(".l"), rest.strip_prefix(".h")) {
        (Some(rest), _) => (PhysReg { count: 1, ..reg }, rest),
        (_, Some(rest)) => (PhysReg { first: reg.first + 1, count: 1 }, rest),
        _ => (reg, rest),
    })
}

/// A numbered register as assembly spells it.
pub fn register_text(reg: PhysReg) -> String {
    let Some((bank, first)) = reg.numbered() else { return reg.to_string() };
    let file = match bank {
        Bank::Sgpr => 's',
        Bank::Agpr => 'a',
        Bank::Vgpr | Bank::Av => 'v',
    };
    match reg.dwords() {
        _ if reg.count == 1 => {
            format!("{file}{first}.{}", if reg.first.is_multiple_of(2) { 'l' } else { 'h' })
        }
        1 => format!("{file}{first}"),
        count => format!("{file}[{first}:{}]", first + count - 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_register_is_found_under_its_modifiers() {
        for (operand, found) in [
            (" -|v[2:3]|,", Some("v[2:3]")),
            ("sext(v7)", Some("v7")),
            ("acc[4:7]", Some("a[4:7]")),
            (" [v9,", Some("v9")),
            ("v3.h", Some("v3.h")),
            ("s[5]", Some("s5")),
            ("vcc", None),
            ("execz", None),
            ("s106", None),
            ("v[3:2]", None),
            ("a16x", None),
        ] {
            assert_eq!(
                find_register(operand).map(|(reg, _)| register_text(reg)).as_deref(),
                found,
                "{operand}"
            );
        }
    }
}
