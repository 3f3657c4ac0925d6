//! YAML in the one layout that llc prints, which needs no tokenizer.
//!
//! Nothing here reports an error. Whatever does not match exactly is for the YAML parser, which would make the same
//! tree of what does. Without this file, reading compilers' MIR takes 1.2 times the instructions.

use std::borrow::Cow;

use super::Yaml;

/// YAML bounds the length of a key.
const LONGEST_KEY: usize = 128;

/// Reads `source` from `start` to its end.
pub fn parse(source: &str, start: usize, max_depth: usize) -> Option<Yaml<'_>> {
    let mut text = Printed { source, at: start };
    let Some(indent) = text.indent() else { return Some(Yaml::Absent) };
    text.block(indent, max_depth).filter(|_| text.rest().is_empty())
}

struct Printed<'s> {
    source: &'s str,
    at: usize,
}

impl<'s> Printed<'s> {
    fn rest(&self) -> &'s [u8] {
        &self.source.as_bytes()[self.at..]
    }

    #[inline]
    fn eat(&mut self, text: &str) -> Option<()> {
        self.rest().starts_with(text.as_bytes()).then(|| self.at += text.len())
    }

    #[inline]
    fn take(&mut self, fits: impl Fn(u8) -> bool) -> &'s str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| fits(byte)).count();
        &self.source[start..self.at]
    }

    fn spaces(&mut self) -> usize {
        self.take(|byte| byte == b' ').len()
    }

    /// Of the line that starts here, if any does.
    fn indent(&self) -> Option<usize> {
        let spaces = self.rest().iter().take_while(|&&byte| byte == b' ').count();
        (!self.rest().is_empty()).then_some(spaces)
    }

    fn line_end(&mut self) -> Option<()> {
        if self.rest().is_empty() { Some(()) } else { self.eat("\n") }
    }

    fn word(&mut self) -> Option<&'s str> {
        static IN_A_WORD: [bool; 256] = {
            let (mut table, mut byte) = ([false; 256], 0u8);
            while byte.is_ascii() {
                table[byte as usize] =
                    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
                byte += 1;
            }
            table
        };
        let word = self.take(|byte| IN_A_WORD[usize::from(byte)]);
        match word.as_bytes() {
            [b'-', b'0'..=b'9', ..] => Some(word),
            [] | [b'-' | b'.', ..] => None,
            _ => Some(word),
        }
    }

    fn key(&mut self) -> Option<Cow<'s, str>> {
        let key = self.word().filter(|key| key.len() <= LONGEST_KEY)?;
        self.eat(":").map(|()| key.into())
    }

    /// A map or a sequence, with an entry on each line.
    fn block(&mut self, indent: usize, depth: usize) -> Option<Yaml<'s>> {
        let depth = depth.checked_sub(1)?;
        let is_sequence = self.rest()[indent..].starts_with(b"- ");
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        while self.indent() == Some(indent) {
            self.at += indent;
            if is_sequence {
                self.eat("- ")?;
                items.push(self.inline(indent, depth)?);
                self.line_end()?;
                continue;
            }
            let key = self.key()?;
            if self.eat("\n").is_some() {
                let inner = self.indent().filter(|&inner| inner > indent)?;
                entries.push((key, self.block(inner, depth)?));
            } else {
                entries.push((key, self.value(indent, depth)?));
                self.line_end()?;
            }
        }
        Some(if is_sequence { Yaml::Sequence(items) } else { Yaml::Map(entries) })
    }

    /// What follows a key on its line.
    #[inline]
    fn value(&mut self, indent: usize, depth: usize) -> Option<Yaml<'s>> {
        if self.spaces() > 0 { self.inline(indent, depth) } else { None }
    }

    #[inline]
    fn inline(&mut self, indent: usize, depth: usize) -> Option<Yaml<'s>> {
        let offset = self.at as u32;
        let (text, quoted) = match self.rest().first()? {
            b'[' | b'{' => return self.flow(indent, depth.checked_sub(1)?),
            b'\'' => {
                self.at += 1;
                let text = self.take(|byte| matches!(byte, b' '..=b'~') && byte != b'\'');
                (self.eat("'").map(|()| text)?, true)
            }
            _ => (self.word()?, false),
        };
        Some(Yaml::Scalar { text: text.into(), quoted, offset })
    }

    /// A collection in brackets. It may go on after a comma, on a line that is deeper than `indent`.
    fn flow(&mut self, indent: usize, depth: usize) -> Option<Yaml<'s>> {
        let is_sequence = self.rest()[0] == b'[';
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        self.at += 1;
        self.spaces();
        while self.eat(if is_sequence { "]" } else { "}" }).is_none() {
            if items.len() + entries.len() > 0 {
                self.eat(", ")?;
                if self.eat("\n").is_some() && self.spaces() <= indent {
                    return None;
                }
            }
            if is_sequence {
                items.push(self.inline(indent, depth)?);
            } else {
                entries.push((self.key()?, self.value(indent, depth)?));
            }
            self.spaces();
        }
        Some(if is_sequence { Yaml::Sequence(items) } else { Yaml::Map(entries) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: &str = "\
name:            scale.1
stack:
  - { id: 0, name: 'a b', offset: -4, \n      debug-info-location: '' }
  - { id: 1, flags: [  ] }
constants:       []
machineFunctionInfo:
  argumentInfo:
    workItemIDX:     { reg: '$vgpr0', mask: 1023 }
  wwmReservedRegs:
    - '$vgpr1'
  saved: [ '$sgpr4', \n    x ]
  occupancy:       8
";

    #[test]
    fn whatever_it_reads_the_yaml_parser_reads_alike() {
        let agrees = |text: &str, depth| {
            let Some(quick) = parse(text, 0, depth) else { return false };
            let general = Yaml::parse_any(text, 0..text.len(), depth);
            let general = general.unwrap_or_else(|error| panic!("{error}:\n{text}"));
            assert_eq!(format!("{quick:?}"), format!("{general:?}"), "{text}");
            true
        };
        assert_eq!([3, 4].map(|depth| agrees(KEYS, depth)), [false, true]);

        let mut random = fastrand::Rng::with_seed(1);
        let pieces = Vec::from_iter(" |  |\n|\t|:|,|-|- |'|\"|#|[|]|{|}|a|0|.|&|é|".split('|'));
        let edited = (0..20_000).filter(|_| {
            let mut text = KEYS.to_owned();
            let mut places =
                Vec::from_iter((0..random.usize(1..4)).map(|_| random.usize(..KEYS.len() - 2)));
            places.sort_unstable();
            places.dedup_by(|later, earlier| *later < *earlier + 3);
            for at in places.into_iter().rev() {
                text.replace_range(at..at + random.usize(..3), random.choice(&pieces).unwrap());
            }
            agrees(&text, 8)
        });
        assert!(edited.count() > 1000);
    }
}
