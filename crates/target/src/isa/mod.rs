//! The instruction set: opcodes and their encodings, registers, register classes, call masks and timings.
//!
//! The data in `tables/` and `encodings/` is written by `tools/isa-tables` from LLVM. Rows are decoded on first use, so a
//! short run pays for the few dozen opcodes that it meets and not for all 47,000.

mod class;
mod counters;
mod decoded;
mod encoding;
mod family;
mod index;
mod kind;
mod meaning;
mod name_hash;
mod op;
mod opcode;
mod rates;
mod reg;
mod reg_set;
mod syntax;
mod timing;
mod work;

pub use class::{PressureSet, RegClass};
pub use counters::{Counter, encode_waitcnt};
pub use encoding::{Access, Argument, Arguments, Dialect, Encoded, MAX_BYTES, Slot, VgprBanks};
pub use kind::{Kind, WaitForm};
pub use meaning::Footprint;
pub use op::Op;
pub use opcode::{Opcode, Role};
pub use rates::Rates;
pub use reg::{Bank, LaneMask, PhysReg, SubReg};
pub use reg_set::RegSet;
pub use syntax::{find_register, register_text};
pub use timing::{SchedModel, Timing};
pub use work::{Action, Tally, Unit, Work};

use model::text::split_at_byte;

/// A small table's rows.
fn rows(table: &'static str) -> impl Iterator<Item = &'static str> {
    let ends = memchr::memchr_iter(b'\n', table.as_bytes());
    ends.scan(0, |start, end| Some(&table[std::mem::replace(start, end + 1)..end]))
}

fn first_column(row: &str) -> &str {
    &row[..memchr::memchr(b' ', row.as_bytes()).unwrap_or(row.len())]
}

/// The cells between an ASCII separator. They are too short to repay the set-up of `str::split`.
#[inline]
fn split(text: &'static str, separator: u8) -> impl Iterator<Item = &'static str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let (cell, after) = split_at_byte(text, separator).unzip();
        rest = after;
        cell.or(Some(text))
    })
}

/// The items of a comma-separated column, where `-` stands for none.
fn list(column: &'static str) -> impl Iterator<Item = &'static str> {
    split(column, b',').filter(|item| *item != "-")
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("a generated table has '{text}' for a number"))
}

/// The numbers of a column of `first:last:step` runs.
fn runs(column: &'static str) -> impl Iterator<Item = usize> {
    list(column).flat_map(|run| {
        let [first, last, step] = columns(run, ':').map(number::<usize>);
        (0..(last - first) / step + 1).map(move |at| first + at * step)
    })
}

/// The first `N` columns of a row; those that it lacks are empty.
fn columns<const N: usize>(row: &'static str, separator: char) -> [&'static str; N] {
    let mut columns = split(row, separator as u8);
    std::array::from_fn(|_| columns.next().unwrap_or_default())
}

/// The row whose first column is `name`, in a table that is sorted by it.
fn find_row(table: &'static str, name: &str) -> Option<&'static str> {
    let (mut low, mut high) = (0, table.len());
    while low < high {
        let start = memchr::memrchr(b'\n', &table.as_bytes()[..(low + high) / 2])
            .map_or(0, |newline| newline + 1);
        let end = start + memchr::memchr(b'\n', &table.as_bytes()[start..])?;
        match first_column(&table[start..end]).cmp(name) {
            std::cmp::Ordering::Less => low = end + 1,
            std::cmp::Ordering::Greater => high = start,
            std::cmp::Ordering::Equal => return Some(&table[start..end]),
        }
    }
    None
}
