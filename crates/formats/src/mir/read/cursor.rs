//! A position in the source, and the tokens that can be taken from it.

use ir::Span;
use model::{Error, Result};

/// It only ever stops before or after an ASCII byte, so its positions are character boundaries.
#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    /// The source up to the end of the document.
    pub source: &'s str,
    pub at: usize,
}

/// Letters, digits, `_`, `-` and `$`.
const NAME: u8 = 1;
/// Those and `.`.
const WORD: u8 = 2;
/// Bytes that can end an operand or open something within it.
const PUNCTUATION: u8 = 4;

static KINDS: [u8; 256] = {
    let mut kinds = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        kinds[byte] = match byte as u8 {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' | b'$' => NAME | WORD,
            b'.' => WORD,
            b'\n' | b',' | b';' | b':' | b'/' | b'"' | b'`' => PUNCTUATION,
            b'(' | b')' | b'<' | b'>' | b'[' | b']' | b'{' | b'}' => PUNCTUATION,
            _ => 0,
        };
        byte += 1;
    }
    kinds
};

impl<'s> Cursor<'s> {
    /// The end of the document reads as newlines.
    #[inline(always)]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.source.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.source.len()
    }

    #[inline(always)]
    pub fn rest(&self) -> &'s [u8] {
        self.source.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Moves to where only `rest` is left.
    #[inline(always)]
    pub fn resume_at(&mut self, rest: &[u8]) {
        self.at = self.source.len() - rest.len();
    }

    #[inline(always)]
    pub fn sees(&self, text: &str) -> bool {
        self.rest().starts_with(text.as_bytes())
    }

    #[inline(always)]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.sees(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("'{text}'"))) }
    }

    /// Skips spaces and `/* */` comments.
    #[inline(always)]
    pub fn skip_blanks(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.skip_block_comment() => {}
                _ => return,
            }
        }
    }

    #[cold]
    fn skip_block_comment(&mut self) -> bool {
        let rest = self.rest();
        let ends = |&at: &usize| rest[at] == b'\n' || (at > 2 && rest[at - 1] == b'*');
        let end =
            self.sees("/*").then(|| memchr::memchr2_iter(b'/', b'\n', rest).find(ends)).flatten();
        let end = end.filter(|&at| rest[at] == b'/');
        self.at += end.map_or(0, |at| at + 1);
        end.is_some()
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.peek(), b'\n' | b';')
    }

    pub fn next_line(&mut self) {
        let rest = self.rest();
        self.at += if rest.first() == Some(&b'\n') {
            1
        } else {
            memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)
        };
    }

    #[inline(always)]
    fn take(&mut self, kind: u8) -> &'s str {
        let (start, rest) = (self.at, self.rest());
        self.at += rest
            .iter()
            .position(|&byte| KINDS[usize::from(byte)] & kind == 0)
            .unwrap_or(rest.len());
        self.source.get(start..self.at).unwrap_or_default()
    }

    /// A keyword, opcode or class.
    #[inline(always)]
    pub fn word(&mut self) -> &'s str {
        self.take(WORD)
    }

    /// A register's name, which a `.` ends.
    #[inline(always)]
    pub fn name(&mut self) -> &'s str {
        self.take(NAME)
    }

    /// A decimal number. Those past `u64::MAX` read as that.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let (start, mut rest, mut value) = (self.at, self.rest(), 0u64);
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            (value, rest) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
        }
        self.at += self.rest().len() - rest.len();
        match self.at - start {
            0 => None,
            1..20 => Some(value),
            _ => Some(self.source[start..self.at].parse().unwrap_or(u64::MAX)),
        }
    }

    /// A decimal or `0x` number.
    pub fn integer(&mut self) -> Result<u64> {
        let start = *self;
        let value =
            if self.eat("0x") { u64::from_str_radix(self.name(), 16).ok() } else { self.number() };
        value.ok_or_else(|| start.expected("a number"))
    }

    pub fn continues_word(&self) -> bool {
        KINDS[usize::from(self.peek())] & WORD != 0
    }

    /// Takes text with balanced brackets, up to the end of the line or a byte of `stops` that is in no bracket.
    pub fn balanced(&mut self, stops: &[u8], max_depth: usize) -> Result<Span> {
        let (start, mut depth) = (self.at, 0);
        loop {
            let rest = self.rest();
            self.at += rest
                .iter()
                .position(|&byte| KINDS[usize::from(byte)] & PUNCTUATION != 0)
                .unwrap_or(rest.len());
            match self.peek() {
                b'\n' | b';' if depth > 0 => return Err(self.expected("a closing bracket")),
                b'\n' | b';' => break,
                // One colon is part of an operand, as in `regdef:VGPR_32`, unless it is all that was asked for.
                b':' if self.peek_at(1) != b':' && stops.len() > 1 => {}
                byte if depth == 0 && stops.contains(&byte) => break,
                b'/' if self.skip_block_comment() => continue,
                quote @ (b'"' | b'`') => {
                    let inside = &self.rest()[1..];
                    let end =
                        memchr::memchr2(quote, b'\n', inside).filter(|&end| inside[end] == quote);
                    self.at +=
                        1 + end.ok_or_else(|| self.error("this quotation is never closed"))?;
                }
                b'(' | b'<' | b'[' | b'{' if depth >= max_depth => {
                    return Err(self
                        .locate(Error::too_large(format!("brackets nest over {max_depth} deep"))));
                }
                b'(' | b'<' | b'[' | b'{' => depth += 1,
                b')' | b'>' | b']' | b'}' if depth == 0 => {
                    return Err(self.error("this bracket was never opened"));
                }
                b')' | b'>' | b']' | b'}' => depth -= 1,
                _ => {}
            }
            self.at += 1;
        }
        Ok(Span::new(start, start + self.source[start..self.at].trim_ascii_end().len()))
    }

    pub fn text(&self, span: Span) -> &'s str {
        &self.source[span.range()]
    }

    #[cold]
    pub fn locate(&self, error: Error) -> Error {
        error.at(self.source, self.at)
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.locate(Error::bad_input(message))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let token = self
            .source
            .get(self.at..)
            .and_then(|rest| rest.split([' ', ',', '\n']).next())
            .unwrap_or_default();
        let token: String = token.chars().take(40).collect();
        self.error(match self.peek() {
            b'\n' => format!("expected {what}, found the end of the line"),
            byte if token.is_empty() => format!("expected {what}, found '{}'", char::from(byte)),
            _ => format!("expected {what}, found '{token}'"),
        })
    }
}
