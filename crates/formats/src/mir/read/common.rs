//! The few forms that make up nine tenths of a compiler's output, read from a byte slice that stays in registers.
//!
//! Nothing here reports an error. Whatever does not match exactly is left where it is, for the general reader.
//! Without this file, reading compilers' MIR takes 1.9 times the instructions: the `registers` entries save the most,
//! then the operands, then the definitions.

use ir::{Operand, RegFlags, RegOperand};
use model::Result;
use target::isa::{PhysReg, RegClass, SubReg};

use super::names::Reader;

/// The ends of a `registers` entry, after its hint, as the releases print them.
pub const ENTRY_ENDINGS: [&str; 3] = ["', flags: [  ] }\n", "', \n      flags: [  ] }\n", "' }\n"];

/// What follows an id in the `registers` list, and the class that it gives.
pub type Tail<'s> = (&'s [u8], RegClass);

/// Up to seven digits, all at once. Numbers near the end of the text are left to the general reader.
#[inline(always)]
fn digits(text: &[u8]) -> Option<(u32, &[u8])> {
    const ONES: u64 = u64::MAX / 255;
    let values = u64::from_le_bytes(*text.first_chunk()?) ^ (ONES * b'0' as u64);
    // A carry can only spoil the bytes after one that is no digit.
    let others = (values.wrapping_add(ONES * 0x76) | values) & (ONES * 0x80);
    let length = others.trailing_zeros() / 8;
    if !(1..8).contains(&length) {
        return None;
    }
    // Each step joins neighbours: digits into pairs, those into fours, and those into one.
    let value = values << (64 - 8 * length);
    let value = (value.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let value = (value.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(((value.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, &text[length as usize..]))
}

/// `.subN`, or nothing.
#[inline(always)]
fn one_dword(text: &[u8]) -> Option<(SubReg, &[u8])> {
    let Some(index) = text.strip_prefix(b".sub") else { return Some((SubReg::WHOLE, text)) };
    let (dword, rest) = digits(index).filter(|&(dword, _)| dword < 32)?;
    Some((SubReg::dwords(dword, 1), rest))
}

#[cfg(not(test))]
fn is_on() -> bool {
    true
}

#[cfg(test)]
fn is_on() -> bool {
    tests::IS_ON.get()
}

impl<'s> Reader<'s, '_> {
    /// Reads `%7:class = ` or `undef %7.sub1:class = `, where the register has that class already.
    pub fn common_definition(&mut self) -> Result<bool> {
        let (flags, text) = match self.cursor.rest().strip_prefix(b"undef ") {
            Some(rest) => (RegFlags::DEF | RegFlags::UNDEF, rest),
            None => (RegFlags::DEF, self.cursor.rest()),
        };
        let Some((number, rest)) = text.strip_prefix(b"%").and_then(digits).filter(|_| is_on())
        else {
            return Ok(false);
        };
        let vreg = self.numbered_vreg(number.into(), self.cursor.source.len() - text.len())?;
        let data = &self.func.vregs[vreg];
        let read = || {
            let class = data.class.filter(|_| data.class_spelling.is_empty())?;
            let (sub, rest) = one_dword(rest)?;
            let rest = rest.strip_prefix(b":")?.strip_prefix(class.name().as_bytes())?;
            Some((sub, rest.strip_prefix(b" = ")?))
        };
        let Some((sub, rest)) = read() else { return Ok(false) };
        self.func.operand_pool.push(RegOperand::new(vreg, flags).with_sub(sub).into());
        self.cursor.resume_at(rest);
        self.cursor.skip_blanks();
        Ok(true)
    }

    /// Reads operands for as long as they are common. Returns whether the last of them ended the list.
    pub fn common_operands(&mut self) -> bool {
        if !is_on() {
            return false;
        }
        let mut rest = self.cursor.rest();
        let has_ended = loop {
            let Some((operand, after)) = self.common_operand(rest) else { break false };
            let is_last = match after {
                [b',', b' ', ..] => false,
                [b'\n', ..] | [b' ', b':', b':', ..] => true,
                _ => break false,
            };
            self.func.operand_pool.push(operand);
            if is_last {
                rest = after;
                break true;
            }
            rest = &after[2..];
        };
        self.cursor.resume_at(rest);
        self.cursor.skip_blanks();
        has_ended
    }

    #[inline(always)]
    fn common_operand<'t>(&mut self, text: &'t [u8]) -> Option<(Operand, &'t [u8])> {
        if let [b'0', rest @ ..] = text
            && rest.starts_with(b",")
        {
            Some((Operand::Imm(0), rest))
        } else if let Some(number) = text.strip_prefix(b"%") {
            let (number, rest) = digits(number)?;
            let (vreg, (sub, rest)) = (self.known_vreg(number.into())?, one_dword(rest)?);
            Some((RegOperand::new(vreg, RegFlags::empty()).with_sub(sub).into(), rest))
        } else if let Some(rest) = text.strip_prefix(b"implicit $exec") {
            Some((Operand::implicit_use(PhysReg::EXEC), rest))
        } else if let Some(rest) = text.strip_prefix(b"implicit $mode") {
            Some((Operand::implicit_use(PhysReg::MODE), rest))
        } else if let Some(rest) = text.strip_prefix(b"implicit-def dead $scc") {
            self.defs_end = self.func.operand_pool.len() + 1;
            let flags = RegFlags::IMPLICIT | RegFlags::DEF | RegFlags::DEAD;
            Some((RegOperand::new(PhysReg::SCC, flags).into(), rest))
        } else {
            digits(text).map(|(value, rest)| (Operand::Imm(value.into()), rest))
        }
    }

    /// Reads `registers` entries for as long as they carry on the list, and only give a class of our tables.
    pub fn common_entries(&mut self) {
        let mut rest = self.cursor.rest();
        let mut last = None;
        while is_on()
            && let Some((number, tail)) = rest.strip_prefix(b"  - { id: ").and_then(digits)
            && self.is_next_listed(number.into())
            && let Some((class, after)) = self.entry_tail(tail, &mut last)
        {
            self.list_vreg(Some(class));
            rest = after;
        }
        self.cursor.resume_at(rest);
    }

    /// A list has few distinct tails, so the start of the class finds the whole text. Neighbours often share it.
    #[inline(always)]
    fn entry_tail(
        &mut self,
        text: &'s [u8],
        last: &mut Option<(u128, Tail<'s>)>,
    ) -> Option<(RegClass, &'s [u8])> {
        let key = u128::from_le_bytes(*text.get(", class: ".len()..)?.first_chunk()?);
        if last.is_none_or(|(known, _)| known != key) {
            *last = self.entry_tails.get(&key).map(|&tail| (key, tail));
        }
        last.and_then(|(_, (tail, class))| Some((class, text.strip_prefix(tail)?))).or_else(|| {
            let (class, after) = self.new_entry_tail(text)?;
            let tail = (&text[..text.len() - after.len()], class);
            self.entry_tails.insert(key, tail);
            *last = Some((key, tail));
            Some((class, after))
        })
    }

    #[cold]
    fn new_entry_tail(&self, text: &'s [u8]) -> Option<(RegClass, &'s [u8])> {
        let mut cursor = self.cursor;
        cursor.resume_at(text);
        let class = cursor.eat(", class: ").then(|| RegClass::named(cursor.word()))??;
        let is_plain = cursor.eat(", preferred-register: '")
            && ENTRY_ENDINGS.iter().any(|ending| cursor.eat(ending));
        is_plain.then(|| (class, cursor.rest()))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use model::Limits;

    use super::*;
    use crate::mir::{EVERY_FORM, Module, print_module};

    thread_local!(pub static IS_ON: Cell<bool> = const { Cell::new(true) });

    const COMMON_FORMS: &str = "\
---
name:            f
registers:
  - { id: 0, class: vgpr_32, preferred-register: '', flags: [  ] }
  - { id: 1, class: vgpr_32, preferred-register: '', flags: [  ] }
  - { id: 2, class: vreg_64, preferred-register: '' }
  - { id: 3, class: sreg_32, preferred-register: '', \n      flags: [  ] }
body:             |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
    undef %2.sub0:vreg_64 = V_ADD_F32_e32 1065353, %0, implicit $mode, implicit $exec
    %2.sub1:vreg_64 = COPY %2.sub0
    %3:sreg_32 = S_ADD_I32 12, 3, implicit-def dead $scc
    %1:vgpr_32 = GLOBAL_LOAD_DWORD %2, 0, 0, implicit $exec :: (load (s32), addrspace 1)
    S_ENDPGM 0, implicit %1, implicit %3
...
";

    /// A file as it is printed back, or the error with its place.
    fn reading(text: &str, is_on: bool) -> Result<String, String> {
        IS_ON.set(is_on);
        let limits = Limits::default();
        let read = || {
            let module = Module::split(text, &limits)?;
            let func = module.documents[0].parse(&limits)?;
            print_module(module.preamble, &module.ir, &[func])
        };
        read().map_err(|error: model::Error| format!("{error:?}"))
    }

    #[test]
    fn the_general_reader_reads_the_same() {
        let compiled = include_str!("../../../../../examples/after/sgemm.mir");
        for text in [COMMON_FORMS, EVERY_FORM, compiled] {
            assert_eq!(reading(text, true).unwrap(), reading(text, false).unwrap());
        }
        let mut random = fastrand::Rng::with_seed(1);
        let pieces =
            Vec::from_iter(" |  |\n|\t|:|::|,|-|%|$|.sub|_lo|(|'|0|7|99999999|x|".split('|'));
        let mut accepted = 0;
        for _ in 0..5000 {
            let mut text = COMMON_FORMS.to_owned();
            let at = random.usize(..text.len() - 2);
            text.replace_range(at..at + random.usize(..3), random.choice(&pieces).unwrap());
            let quick = reading(&text, true);
            assert_eq!(quick, reading(&text, false), "{text}");
            accepted += usize::from(quick.is_ok());
        }
        assert!(accepted > 500);
    }

    #[test]
    fn digits_stop_at_any_other_byte() {
        for (number, next) in [0, 7, 10, 905, 65_535, 9_999_999]
            .into_iter()
            .flat_map(|n| (0..=255).map(move |next| (n, next)))
        {
            let text = [number.to_string().as_bytes(), &[next], b", implicit"].concat();
            if !u8::is_ascii_digit(&next) {
                assert_eq!(digits(&text), Some((number, &text[text.len() - 11..])));
            }
        }
        assert_eq!([b"12345678, ", b"-1, 0, 0, "].map(|text| digits(text)), [None; 2]);
    }
}
