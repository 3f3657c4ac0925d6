//! How the bits of an operand or a modifier are printed, and what they mean.
//!
//! A row of `encodings/syntax.txt` is a table from numbers to texts, as runs of `start:text` with tabs between them.
//!
//! | In a text | Stands for |
//! |---|---|
//! | `{value,slope}`, `{#value,slope}` | a number that moves by `slope` with each step into the run, in decimal or hex |
//! | `{h}` | the low 16 bits of the number, in hex |
//! | `{p}` | the permutation that a swizzle's masks make |
//! | `@N`, `@@N` | a literal of 4 or 8 bytes after the instruction, which table N prints |
//! | `!` | nothing: these bits are no instruction |

use std::fmt::Write;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use model::text::split_at_byte;

use super::decoded::{Decoded, chunks};
use super::index::{SYNTAX, SYNTAX_MARKS, SYNTAX_REGISTERS};
use super::meaning::{Meaning, Packed};
use super::{Bank, PhysReg, number};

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

pub struct Table {
    row: &'static str,
    /// Listed when first wanted. The largest tables, of over 100,000 runs, are only for printing.
    runs: OnceLock<Vec<(u64, &'static str)>>,
    has_registers: bool,
    /// Decoding has to look at it, as well as printing.
    pub has_meaning: bool,
    /// Packed, and 0 until first asked for. Empty if it has no meaning.
    meanings: Box<[AtomicU32]>,
}

impl Table {
    pub fn at(row: usize) -> &'static Self {
        static TABLES: Decoded<Table, { chunks(SYNTAX.count()) }> = Decoded::new();
        TABLES.get(row, || Self::new(row))
    }

    fn new(row: usize) -> Self {
        let [has_marks, may_have_registers] =
            [SYNTAX_MARKS, SYNTAX_REGISTERS].map(|flags| flags[row] != [0; 4]);
        let (row, mut text) = (SYNTAX.at(row), String::new());
        let templates = runs(row).filter(|(_, template)| !template.starts_with('@'));
        let has_registers = may_have_registers
            && templates.take(KEPT).any(|(start, template)| {
                text.clear();
                fill_in(template, number(start), number(start), &mut text);
                find_register(&text).is_some()
            });
        let has_meaning = has_registers || has_marks;
        let meanings = (0..if has_meaning { KEPT } else { 0 }).map(|_| AtomicU32::new(0)).collect();
        Self { row, runs: OnceLock::new(), has_registers, has_meaning, meanings }
    }

    fn run(&self, index: u64) -> (u64, &'static str) {
        let list = || runs(self.row).map(|(start, template)| (number(start), template)).collect();
        let runs = self.runs.get_or_init(list);
        runs[runs.partition_point(|&(start, _)| start <= index) - 1]
    }

    pub fn meanings(&'static self) -> Meanings {
        Meanings(&self.meanings)
    }

    /// What [`Meanings::get`] does not have yet.
    #[cold]
    pub fn work_out(&self, index: u32) -> Packed {
        let (start, template) = self.run(index.into());
        let meaning = match template.as_bytes() {
            [b'!'] => Meaning::Invalid,
            [b'@', b'@', ..] => Meaning::Literal(2),
            [b'@', ..] => Meaning::Literal(1),
            _ if !self.has_registers => Meaning::Other,
            _ => {
                let mut text = String::with_capacity(32);
                fill_in(template, start, index.into(), &mut text);
                let number = || text.trim_matches([' ', ',']).parse().ok().map(Meaning::Number);
                find_register(&text)
                    .map(|(reg, _)| Meaning::Reg(reg))
                    .or_else(number)
                    .unwrap_or(Meaning::Other)
            }
        };
        let packed = Packed::from(meaning);
        if let Some(kept) = self.meanings.get(index as usize) {
            kept.store(packed.0, Ordering::Relaxed);
        }
        packed
    }

    pub fn write(&self, index: u64, literal: u64, out: &mut String) {
        let (start, template) = self.run(index);
        match template.strip_prefix('@') {
            Some(table) => Self::at(number(table.trim_start_matches('@'))).write(literal, 0, out),
            None => fill_in(template, start, index, out),
        }
    }
}

/// Each one's start and text.
fn runs(row: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let ends = memchr::memchr_iter(b'\t', row.as_bytes()).chain([row.len()]);
    let cells = ends.scan(0, |start, end| Some(&row[std::mem::replace(start, end + 1)..end]));
    cells.filter_map(|run| split_at_byte(run, b':'))
}

/// Writes the text of a run that begins at `start`.
fn fill_in(mut template: &str, start: u64, index: u64, out: &mut String) {
    while let Some((before, rest)) = split_at_byte(template, b'{') {
        let (field, after) = split_at_byte(rest, b'}').unwrap_or((rest, ""));
        out.push_str(before);
        template = after;
        let _ = match split_at_byte(field.strip_prefix('#').unwrap_or(field), b',') {
            Some((value, slope)) => {
                let moved = number::<i64>(slope).wrapping_mul((index - start).cast_signed());
                let value = number::<u64>(value).wrapping_add_signed(moved);
                if field.starts_with('#') {
                    write!(out, "{value:#x}")
                } else {
                    out.write_str(itoa::Buffer::new().format(value))
                }
            }
            None if field == "h" => write!(out, "{:#x}", index & 0xffff),
            None => out.write_str(&permutation(index)),
        };
    }
    out.push_str(template);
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
