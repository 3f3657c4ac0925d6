//! The few forms that make up nine tenths of a compiler's output, read from a byte slice that stays in registers.
//!
//! Nothing here reports an error. Whatever does not match exactly is left where it is, for the general reader.

use std::hint::select_unpredictable;

use super::names::Reader;
use crate::ir::{Operand, RegFlags, RegOperand};
use crate::model::Result;
use crate::target::isa::{PhysReg, RegClass, SubReg};

/// The ends of a `registers` entry, after its hint, as the releases print them.
pub const ENTRY_ENDINGS: [&str; 3] = ["', flags: [  ] }\n", "', \n      flags: [  ] }\n", "' }\n"];

/// Up to nine digits, which cannot overflow.
#[inline(always)]
fn digits(text: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0u32, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (value, rest) = (value.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')), after);
    }
    (1..=9).contains(&(text.len() - rest.len())).then_some((value, rest))
}

/// `.subN`, or nothing.
#[inline(always)]
fn one_dword(text: &[u8]) -> Option<(SubReg, &[u8])> {
    let Some(index) = text.strip_prefix(b".sub") else { return Some((SubReg::WHOLE, text)) };
    let (dword, rest) = digits(index).filter(|&(dword, _)| dword < 32)?;
    Some((SubReg::dwords(dword, 1), rest))
}

/// The text up to its first blank, padded with zeros, and its length. None if it is long or near the end.
#[inline(always)]
pub fn padded_word(text: &[u8]) -> Option<([u128; 2], usize)> {
    const ONES: u128 = u128::MAX / 255;
    let (halves, _) = text.first_chunk::<32>()?.as_chunks();
    let [low, high] = [halves[0], halves[1]].map(u128::from_le_bytes);
    // A borrow can only make false blanks above a true one.
    let before_blank = |half: u128| {
        let blanks = half.wrapping_sub(ONES * 0x21) & !half & (ONES * 0x80);
        (((blanks & blanks.wrapping_neg()) >> 7).wrapping_sub(1), blanks.trailing_zeros() / 8)
    };
    let ((low_mask, in_low), (high_mask, in_high)) = (before_blank(low), before_blank(high));
    let (high, in_high) = select_unpredictable(in_low == 16, (high & high_mask, in_high), (0, 0));
    (in_high < 16).then_some(([low & low_mask, high], (in_low + in_high) as usize))
}

impl<'s> Reader<'s, '_> {
    /// Reads `%7:class = ` or `undef %7.sub1:class = `, where the register has that class already.
    pub fn common_definition(&mut self) -> Result<bool> {
        let (flags, text) = match self.cursor.rest().strip_prefix(b"undef ") {
            Some(rest) => (RegFlags::DEF | RegFlags::UNDEF, rest),
            None => (RegFlags::DEF, self.cursor.rest()),
        };
        let Some((number, rest)) = text.strip_prefix(b"%").and_then(digits) else {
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
    fn common_operand<'t>(&self, text: &'t [u8]) -> Option<(Operand, &'t [u8])> {
        if let Some(number) = text.strip_prefix(b"%") {
            let (number, rest) = digits(number)?;
            let (vreg, (sub, rest)) = (self.known_vreg(number.into())?, one_dword(rest)?);
            Some((RegOperand::new(vreg, RegFlags::empty()).with_sub(sub).into(), rest))
        } else if let Some(rest) = text.strip_prefix(b"implicit $exec") {
            Some((Operand::implicit_use(PhysReg::EXEC), rest))
        } else if let Some(rest) = text.strip_prefix(b"implicit $mode") {
            Some((Operand::implicit_use(PhysReg::MODE), rest))
        } else if let Some(rest) = text.strip_prefix(b"implicit-def dead $scc") {
            let flags = RegFlags::IMPLICIT | RegFlags::DEF | RegFlags::DEAD;
            Some((RegOperand::new(PhysReg::SCC, flags).into(), rest))
        } else {
            digits(text).map(|(value, rest)| (Operand::Imm(value.into()), rest))
        }
    }

    /// Reads `registers` entries for as long as they carry on the list, and only give a class of our tables.
    pub fn common_entries(&mut self) {
        let mut rest = self.cursor.rest();
        while let Some((number, tail)) = rest.strip_prefix(b"  - { id: ").and_then(digits)
            && self.is_next_listed(number.into())
            && let Some((class, after)) = self.entry_tail(tail)
        {
            self.list_vreg(Some(class));
            rest = after;
        }
        self.cursor.resume_at(rest);
    }

    /// What follows an entry's id. A list has few distinct ones, so the start of the class finds the whole text.
    #[inline(always)]
    fn entry_tail(&mut self, text: &'s [u8]) -> Option<(RegClass, &'s [u8])> {
        let key = u128::from_le_bytes(*text.get(", class: ".len()..)?.first_chunk()?);
        let known = self.entry_tails.get(&key);
        known.and_then(|&(tail, class)| Some((class, text.strip_prefix(tail)?))).or_else(|| {
            let (class, after) = self.new_entry_tail(text)?;
            self.entry_tails.insert(key, (&text[..text.len() - after.len()], class));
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
