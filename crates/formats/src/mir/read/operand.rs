//! One operand of an instruction.

use ir::{Block, InstFlags, Operand, Reg, RegFlags, RegOperand, Span, type_bits};
use model::Result;
use target::isa::{PhysReg, RegSet, SubReg};

use super::cursor::Cursor;
use super::names::Reader;

/// Whether the cursor is at one of the annotations that follow an instruction's operands.
pub fn opens_trailer(cursor: Cursor<'_>) -> bool {
    const KEYWORDS: [&str; 9] = [
        "debug-location ",
        "debug-instr-number ",
        "deactivation-symbol ",
        "pre-instr-symbol ",
        "post-instr-symbol ",
        "pcsections ",
        "heap-alloc-marker ",
        "mmra ",
        "cfi-type ",
    ];
    matches!(cursor.peek(), b'd' | b'p' | b'h' | b'm' | b'c')
        && KEYWORDS.iter().any(|keyword| cursor.sees(keyword))
}

/// What may follow `%` in an operand that is no register.
const NOT_REGISTERS: [&str; 8] =
    ["bb.", "stack.", "fixed-stack.", "subreg.", "const.", "jump-table.", "ir-block.", "ir."];

impl Reader<'_, '_> {
    /// Sets `UNKNOWN` in the instruction's `flags` if the operand is an implicit register of a later LLVM.
    pub fn operand(&mut self, inst_flags: &mut InstFlags) -> Result<Operand> {
        let start = self.cursor;
        if matches!(start.peek(), b'-' | b'0'..=b'9') {
            if let Some(value) = self.immediate() {
                return Ok(Operand::Imm(value));
            }
            self.cursor = start;
        }
        let flags = self.register_flags();
        if !flags.is_empty() || self.sees_register() {
            let is_physical = self.cursor.peek() == b'$';
            let read = self.register(flags);
            if read.is_ok()
                || !is_physical
                || !flags.contains(RegFlags::IMPLICIT)
                || !self.sees_later_register(start)
            {
                return read.map(Operand::Reg);
            }
            inst_flags.set(InstFlags::UNKNOWN, true);
            return Ok(Operand::Other(self.symbol(Span::new(start.at, self.cursor.at))));
        } else if self.cursor.eat("%bb.") {
            return self.block_reference().map(Operand::Block);
        } else if self.cursor.eat("%subreg.") {
            return self.sub_register().map(Operand::SubRegIndex);
        } else if self.cursor.sees("%stack.") || self.cursor.sees("%fixed-stack.") {
            return self.frame_index().map(Operand::FrameIndex);
        }
        self.verbatim_operand()
    }

    /// Whether the operand at `start` could name a counter or state register that our tables lack.
    fn sees_later_register(&self, mut start: Cursor<'_>) -> bool {
        while start.peek() != b'$' {
            start.at += 1;
        }
        let name = &start.name()[1..];
        name.len() > 5
            && !name.contains(|c: char| c.is_ascii_digit())
            && PhysReg::parse(name).is_none()
    }

    fn immediate(&mut self) -> Option<i64> {
        let negative = self.cursor.eat("-");
        let magnitude = self
            .cursor
            .number()
            .filter(|&value| value < u64::MAX && !self.cursor.continues_word())?;
        Some(if negative { (magnitude as i64).wrapping_neg() } else { magnitude as i64 })
    }

    pub fn sees_register(&self) -> bool {
        match (self.cursor.peek(), self.cursor.peek_at(1)) {
            (b'$', _) | (b'%', b'0'..=b'9') => true,
            (b'%', _) => !NOT_REGISTERS
                .iter()
                .any(|prefix| Cursor { at: self.cursor.at + 1, ..self.cursor }.sees(prefix)),
            (b'_', next) => matches!(next, b',' | b' ' | b'\n'),
            _ => false,
        }
    }

    pub fn register_flags(&mut self) -> RegFlags {
        let mut flags = RegFlags::empty();
        while self.cursor.peek().is_ascii_lowercase() {
            let mut after = self.cursor;
            let flag = match if after.eat("implicit ") { "implicit" } else { after.word() } {
                "implicit" => RegFlags::IMPLICIT,
                "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
                "def" => RegFlags::DEF,
                word => match RegFlags::from_word(word) {
                    Some(flag) => flag,
                    None => break,
                },
            };
            flags |= flag;
            self.cursor = after;
            self.cursor.skip_blanks();
        }
        flags
    }

    pub fn register(&mut self, flags: RegFlags) -> Result<RegOperand> {
        let mut operand = RegOperand::new(Reg::None, flags);
        if self.cursor.eat("%") {
            let vreg = self.vreg()?;
            operand.reg = vreg.into();
            if self.cursor.eat(".") {
                operand.sub = self.sub_register()?;
            }
            self.cursor.skip_blanks();
            if self.cursor.peek() == b':' && self.cursor.peek_at(1) != b':' {
                self.cursor.at += 1;
                self.cursor.skip_blanks();
                let start = self.cursor.at;
                if self.cursor.word().is_empty() {
                    return Err(self.cursor.expected("a register class"));
                }
                self.set_class(vreg, Span::new(start, self.cursor.at))?;
            }
        } else if !(self.cursor.eat("$noreg") || self.cursor.eat("_")) {
            if !self.cursor.eat("$") {
                return Err(self.cursor.expected("a register"));
            }
            operand.reg = self.phys_reg()?.into();
        }
        loop {
            self.cursor.skip_blanks();
            if !self.cursor.eat("(") {
                return Ok(operand);
            }
            self.tie_or_type(&mut operand)?;
            self.cursor.expect(")")?;
        }
    }

    fn tie_or_type(&mut self, operand: &mut RegOperand) -> Result<()> {
        self.cursor.skip_blanks();
        let start = self.cursor;
        if self.cursor.eat("tied-def") {
            self.cursor.skip_blanks();
            let index = self.cursor.number().and_then(|index| i16::try_from(index).ok());
            operand.tie_to(Some(
                index.ok_or_else(|| start.expected("an operand's index after 'tied-def'"))? as u16,
            ));
            operand.flags.set(RegFlags::EXPLICIT_TIE, true);
            self.has_read_a_tie = true;
            return Ok(());
        }
        let ty = self.cursor.balanced(b")", self.limits.nesting)?;
        match operand.vreg() {
            Some(vreg) if type_bits(self.cursor.text(ty)).is_some() => {
                self.func.vregs[vreg].ty = ty
            }
            _ => return Err(start.expected("'tied-def' or a virtual register's type, such as s32")),
        }
        Ok(())
    }

    fn sub_register(&mut self) -> Result<SubReg> {
        let start = self.cursor;
        SubReg::parse(self.cursor.name())
            .ok_or_else(|| start.expected("an AMDGPU sub-register index, such as sub0"))
    }

    /// The block at the cursor, after `%bb.`, with the name that may follow its number.
    pub fn block_reference(&mut self) -> Result<Block> {
        let block = self.block()?;
        self.cursor.word();
        if self.cursor.peek() == b'"' {
            self.cursor.balanced(b",(", self.limits.nesting)?;
        }
        Ok(block)
    }

    fn frame_index(&mut self) -> Result<u32> {
        let start = self.cursor;
        let fixed = self.cursor.eat("%fixed-stack.") || !self.cursor.eat("%stack.");
        let id = self.cursor.number().and_then(|id| u32::try_from(id).ok());
        self.cursor.word();
        id.and_then(|id| self.stack_objects.get(&(fixed, id)).copied())
            .ok_or_else(|| start.expected("a stack object that exists"))
    }

    /// A global, a mask, metadata, a constant, a predicate, or anything else that names no live register.
    fn verbatim_operand(&mut self) -> Result<Operand> {
        let start = self.cursor;
        let span = self.cursor.balanced(b",:{}", self.limits.nesting)?;
        let text = self.cursor.text(span);
        if !text
            .starts_with(|first: char| first.is_ascii_alphanumeric() || "@&!%<.-".contains(first))
        {
            return Err(start.expected("an operand"));
        }
        if let Some(&mask) = self.masks.get(text) {
            return Ok(mask);
        }
        if let Some(preserved) = register_mask(text) {
            let mask = self.func.add_mask(span, preserved);
            self.masks.insert(text, mask);
            return Ok(mask);
        }
        // A misspelt flag would otherwise hide the register after it from liveness.
        if let Some((word, rest)) = text.split_once(' ')
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
            && rest.starts_with(['%', '$'])
            && !start.source[..start.at].trim_ascii_end().ends_with("CFI_INSTRUCTION")
        {
            return Err(start.error(format!(
                "expected a register flag such as 'implicit', found '{word:.40}'"
            )));
        }
        let is_global =
            text.starts_with('@') || (text.starts_with("target-flags(") && text.contains(") @"));
        let symbol = self.symbol(span);
        Ok(if is_global { Operand::Global(symbol) } else { Operand::Other(symbol) })
    }
}

fn register_mask(text: &str) -> Option<RegSet> {
    if let Some(names) = text.strip_prefix("CustomRegMask(") {
        let mut preserved = RegSet::default();
        let regs = names
            .trim_end_matches(')')
            .split(',')
            .filter_map(|name| PhysReg::parse(name.trim().strip_prefix('$')?));
        regs.for_each(|reg| preserved.insert(reg));
        return Some(preserved);
    }
    // A mask of another release is taken to preserve nothing.
    (text.starts_with("csr_") || text.starts_with("amdgpu_all"))
        .then(|| RegSet::named_mask(text).unwrap_or_default())
}
