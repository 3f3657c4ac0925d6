//! Lines of assembly as statements.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::{
    Access, Action, Argument, Dialect, Opcode, Slot, Unit, VgprBanks, encode_waitcnt, find_register,
};
use target::{Generation, Target};

use super::Statement;
use crate::expression::{number, split_symbol};

/// An instruction's text, without its labels and any comment to the end of the line.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: u32,
    pub text: &'a str,
    /// The number of a `.file` and a line in it, from the last `.loc`.
    pub source: Option<(u32, u32)>,
}

/// The line of the instruction that each label stands before.
pub type Labels<'a> = FxHashMap<&'a str, u32>;

/// What an instruction's mnemonic and its number of operands stand for.
type Known = Option<(Opcode, SmallVec<[Slot; 6]>)>;

pub struct Parser<'a> {
    /// The target's own, then those whose spellings an assembler takes as well.
    dialects: [(&'static str, u32); 4],
    generation: Generation,
    labels: &'a Labels<'a>,
    known: FxHashMap<(&'a str, usize), Known>,
    banks: VgprBanks,
    pub statement: Statement,
}

impl<'a> Parser<'a> {
    pub fn new(target: Target, labels: &'a Labels<'a>) -> Self {
        let nearest = if target.generation() < Generation::Gfx8 { "gfx803" } else { "gfx1100" };
        let size = target.wave_size;
        let dialects = [(target.name(), size), (nearest, size), ("gfx1030", size), ("gfx1250", 32)];
        let (known, banks, statement) = Default::default();
        Self { dialects, generation: target.generation(), labels, known, banks, statement }
    }

    pub fn parse(&mut self, line: Line<'a>) -> &Statement {
        let (mnemonic, rest) = line.text.split_once(char::is_whitespace).unwrap_or((line.text, ""));
        let rest = without_comments(rest);
        let (own, dual) =
            rest.split_once("::").map_or((&*rest, None), |(own, dual)| (own, Some(dual.trim())));
        let texts = operands(own);
        let known = self.known.entry((mnemonic, texts.len())).or_insert_with(|| {
            look_up(&self.dialects, &respell(mnemonic, self.generation), texts.len())
        });
        let (opcode, slots) =
            known.as_ref().map_or((None, &[][..]), |(opcode, slots)| (Some(*opcode), slots));

        let statement = &mut self.statement;
        statement.arguments.clear();
        (statement.address, statement.next) = (line.number, line.number);
        (statement.opcode, statement.hides_registers) = (opcode, false);
        let is_wait = opcode.is_some_and(|it| it.work().unit == Unit::Wait);
        statement.immediate = if is_wait { wait_immediate(own, self.generation) } else { 0 };
        let mut add = |text: &str, slot: Slot| {
            let argument = argument(text, slot, self.banks, self.labels);
            let bare = text.trim_start_matches([' ', '\t', '-', '|']);
            statement.hides_registers |= !matches!(argument, Argument::Reg(..))
                && ["v[", "s[", "a[", "acc["].iter().any(|opening| bare.starts_with(opening));
            statement.arguments.push(argument);
        };
        match dual.and_then(|dual| dual.split_once(char::is_whitespace)) {
            Some((second, rest)) => {
                for (mnemonic, texts) in [(mnemonic, texts), (second, operands(rest))] {
                    let is_accumulated = mnemonic.contains("fmac") || mnemonic.contains("acc_");
                    texts
                        .iter()
                        .enumerate()
                        .for_each(|(at, text)| add(text, Slot::of_dual(at, is_accumulated)));
                }
            }
            None => {
                let slots = slots.iter().copied().chain(std::iter::repeat(Slot::of_dual(1, false)));
                texts.iter().zip(slots).for_each(|(text, slot)| add(text, slot));
            }
        }
        match (opcode, statement.arguments.first()) {
            (Some(it), Some(&Argument::Number(banks)))
                if it.work().action == Action::SetVgprBanks =>
            {
                self.banks = VgprBanks(banks as u8);
            }
            (Some(it), _) if it.is_terminator() => self.banks = VgprBanks::default(),
            _ => {}
        }
        statement
    }
}

/// In lower case. Before gfx8, the sums that write a carry are called signed.
fn respell(mnemonic: &str, generation: Generation) -> String {
    let mnemonic = mnemonic.to_ascii_lowercase();
    let is_sum = ["v_add_", "v_sub_", "v_subrev_"].iter().any(|it| mnemonic.starts_with(it));
    if is_sum && generation < Generation::Gfx8 {
        mnemonic.replace("_i32", "_u32")
    } else {
        mnemonic
    }
}

fn look_up(dialects: &[(&str, u32)], mnemonic: &str, operands: usize) -> Known {
    let spellings = ["", "_e32", "_e64"].map(|suffix| format!("{mnemonic}{suffix}"));
    let in_dialect = |&(processor, wave_size): &(&str, u32)| {
        let dialect = Dialect::named(processor, wave_size)?;
        let mut forms = spellings.iter().flat_map(|spelling| dialect.forms_of(spelling));
        let form = forms.clone().find(|form| form.slots().count() == operands).or(forms.next())?;
        Some((form.opcode(), form.slots().collect()))
    };
    // gfx6 and gfx7 have instructions of their own, and their pseudos are named after them.
    let as_pseudo = || {
        let stem = mnemonic.trim_end_matches("_e32").trim_end_matches("_e64").to_ascii_uppercase();
        let names = ["", "_e32", "_e64", "_OFFSET", "_IMM"].map(|suffix| format!("{stem}{suffix}"));
        let opcode =
            names.iter().find_map(|name| Opcode::named(name)).filter(|_| stem.contains('_'))?;
        Some((opcode, (0..opcode.explicit_defs()).map(|_| Slot::of_dual(0, false)).collect()))
    };
    dialects.iter().find_map(in_dialect).or_else(as_pseudo)
}

/// From a number, which may follow a register, or from counts such as `vmcnt(3) lgkmcnt(0)`.
fn wait_immediate(text: &str, generation: Generation) -> u16 {
    let count = |counter: &str| {
        let (_, rest) = text.split_once(counter)?;
        Some(number(rest.split_once('(')?.1.split_once(')')?.0.trim())? as u16)
    };
    match text.rsplit(',').next().and_then(|last| number(last.trim())) {
        Some(immediate) => immediate as u16,
        None => encode_waitcnt(count("vmcnt"), count("lgkmcnt"), generation),
    }
}

fn without_comments(text: &str) -> Cow<'_, str> {
    if !text.contains("/*") {
        return text.into();
    }
    let mut parts = text.split("/*");
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once("*/")?.1)))
        .collect::<String>()
        .into()
}

/// The last has any modifiers after it.
fn operands(text: &str) -> SmallVec<[&str; 6]> {
    let (mut operands, mut start, mut depth, mut is_modifier) = (SmallVec::new(), 0, 0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' => depth -= 1,
            b'[' => is_modifier |= text[..at].ends_with(':'),
            b',' if depth == 0 && !is_modifier => {
                operands.push(&text[std::mem::replace(&mut start, at + 1)..at])
            }
            _ => {}
        }
    }
    operands.extend(Some(&text[start..]).filter(|last| !last.trim().is_empty()));
    operands
}

fn argument(text: &str, slot: Slot, banks: VgprBanks, labels: &Labels<'_>) -> Argument {
    if let Some((reg, _)) = find_register(text) {
        return Argument::Reg(slot.extend(reg, banks), slot.access);
    }
    let text = text.trim().trim_start_matches("lit64").trim_start_matches('(');
    let label =
        || labels.get(split_symbol(text)?.0.split('@').next()?).filter(|_| !text.contains("@got"));
    match number(text) {
        Some(value) if slot.access == Access::Read => Argument::Number(value as u32),
        _ => label().map_or(Argument::Other, |&line| Argument::Place(line)),
    }
}
