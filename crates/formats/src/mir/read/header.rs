//! A function's document: the keys around its body.

use std::borrow::Cow;
use std::ops::Range;

use ir::{Function, Reg, Span, VReg};
use model::{Error, Limits, Result};
use target::isa::PhysReg;

use super::common::ENTRY_ENDINGS;
use super::cursor::Cursor;
use super::names::{Reader, not_amdgpu};
use super::{HOW_TO_GET_MIR, line_end, unindented_lines};
use crate::mir::info::{self, NUMERIC_KEYS};
use crate::mir::yaml::Yaml;

pub fn name(source: &str, range: Range<usize>) -> Option<Cow<'_, str>> {
    let line = source[range].lines().find(|line| line.trim_ascii_start().starts_with("name:"))?;
    match Yaml::parse(line, 0..line.len(), 1).ok()?.remove("name") {
        Yaml::Scalar { text, .. } => Some(text),
        _ => None,
    }
}

pub fn parse<'s>(
    func: Function<'s>,
    source: &'s str,
    range: Range<usize>,
    limits: &Limits,
) -> Result<Function<'s>> {
    let mut reader = Reader::new(func, source, range.clone(), limits);
    match reader.document() {
        Ok(()) => Ok(reader.func),
        Err(error) => {
            Err(match name(source, range).filter(|name| name.len() <= limits.name_length) {
                Some(name) => error.in_function(&name),
                None => error,
            })
        }
    }
}

impl<'s> Reader<'s, '_> {
    fn document(&mut self) -> Result<()> {
        let start = self.cursor;
        self.cursor.skip_blanks();
        let indent = self.cursor.at - start.at;
        self.cursor = start;

        // The body is read last, as it may refer to keys that follow it.
        let (mut yaml_start, mut body) = (start.at, None);
        while !self.cursor.at_end() {
            let line = self.cursor;
            let key = line.source[line.at..line_end(line.source, line.at)]
                .get(indent..)
                .unwrap_or_default();
            self.cursor.next_line();
            if key
                .strip_prefix("body:")
                .is_some_and(|style| style.trim_ascii_start().starts_with('|'))
            {
                let first = self.cursor.at;
                self.skip_nested_lines(indent);
                body = Some(first..self.cursor.at);
            } else if !(key.trim_ascii_end() == "registers:" && self.printed_registers(indent)?) {
                continue;
            }
            self.add_keys(yaml_start..line.at)?;
            yaml_start = self.cursor.at;
        }
        self.add_keys(yaml_start..self.cursor.at)?;

        let Yaml::Scalar { text: name, .. } = self.header.get("name") else {
            return Err(start.error(format!(
                "expected a machine function with a 'name' key; {HOW_TO_GET_MIR}"
            )));
        };
        if name.len() > self.limits.name_length {
            let message =
                format!("a function's name may have {} bytes at most", self.limits.name_length);
            return Err(start.locate(Error::too_large(message)));
        }
        self.func.name = name.clone();
        self.typed_keys()?;
        if let Some(body) = body {
            self.cursor = Cursor { source: &start.source[..body.end], at: body.start };
            self.body()?;
            self.cursor = start;
        }
        if self.func.layout.is_empty() {
            return Err(start.error(format!("the function's body is empty; {HOW_TO_GET_MIR}")));
        }
        self.keep_register_entries();
        self.finish_vregs()
    }

    /// Moves to the next line that holds a key of the document.
    fn skip_nested_lines(&mut self, indent: usize) {
        let (start, bytes) = (self.cursor.at, self.cursor.source.as_bytes());
        let is_key = |&line: &usize| {
            bytes.get(line + indent).is_some_and(u8::is_ascii_alphabetic)
                && bytes[line..line + indent].iter().all(|&byte| byte == b' ')
        };
        let later_lines =
            memchr::memchr_iter(b'\n', &bytes[start..]).map(|newline| start + newline + 1);
        let key = match indent {
            0 => unindented_lines(bytes, start).find(is_key),
            _ => std::iter::once(start).chain(later_lines).find(is_key),
        };
        self.cursor.at = key.unwrap_or(bytes.len());
    }

    fn add_keys(&mut self, range: Range<usize>) -> Result<()> {
        let at = Cursor { at: range.start, ..self.cursor };
        self.func.verbatim.header.push(Span::new(range.start, range.end));
        match (Yaml::parse(at.source, range, self.limits.nesting)?, &mut self.header) {
            (Yaml::Map(more), Yaml::Map(entries)) => entries.extend(more),
            (Yaml::Absent, _) => {}
            _ => {
                return Err(at.error(format!(
                    "expected a machine function's keys, such as 'name:'; {HOW_TO_GET_MIR}"
                )));
            }
        }
        Ok(())
    }

    /// Reads a `registers` list in the form that llc prints. For any other, it returns false and stays put.
    fn printed_registers(&mut self, indent: usize) -> Result<bool> {
        let start = self.cursor;
        loop {
            self.common_entries();
            if !self.cursor.eat("  - { id: ") {
                break;
            }
            let entry = self.cursor.at - "{ id: ".len();
            let number = self.cursor.number();
            if number.is_some_and(|number| self.is_next_listed(number)) {
                self.list_vreg(None);
            }
            let (Some(number), true) = (number, self.cursor.eat(", class: ")) else {
                self.cursor = start;
                return Ok(false);
            };
            let vreg = self.numbered_vreg(number, entry)?;
            let class = self.cursor.at;
            self.cursor.word();
            self.set_class(vreg, Span::new(class, self.cursor.at))?;
            let cursor = &mut self.cursor;
            let has_hint_key = cursor.eat(", preferred-register: '");
            let hint = cursor.at;
            let _ = cursor.eat("%");
            cursor.word();
            let (hint, offset) = (&cursor.source[hint..cursor.at], hint as u32);
            if !(has_hint_key && ENTRY_ENDINGS.iter().any(|ending| cursor.eat(ending))) {
                let rest = &cursor.source.as_bytes()[cursor.at..];
                cursor.at += memchr::memchr(b'}', rest).map_or(rest.len(), |brace| brace + 1);
                let entry = Yaml::parse(cursor.source, entry..cursor.at, self.limits.nesting)?;
                cursor.next_line();
                self.keep_register_entry(vreg, entry);
            } else if !hint.is_empty() {
                let hint = Yaml::Scalar { text: hint.into(), quoted: true, offset };
                self.vreg_entries.push((vreg, Yaml::map([("preferred-register", hint)])));
            }
        }
        let next = self.cursor;
        self.skip_nested_lines(indent);
        let is_whole = next.source[next.at..self.cursor.at].trim_ascii().is_empty();
        if !is_whole {
            self.cursor = start;
        }
        Ok(is_whole)
    }

    fn keep_register_entry(&mut self, vreg: VReg, mut entry: Yaml<'s>) {
        entry.remove("id");
        entry.remove("class");
        if entry.entries().iter().any(|(_, value)| {
            value.text().is_some_and(|text| !text.is_empty()) || !value.items().is_empty()
        }) {
            self.vreg_entries.push((vreg, entry));
        }
    }

    /// Takes the hints, now that every register is known, and keeps each entry's text for the printer.
    fn keep_register_entries(&mut self) {
        let mut text = String::new();
        for (vreg, entry) in std::mem::take(&mut self.vreg_entries) {
            let hint = entry.get("preferred-register");
            let other = hint
                .text()
                .and_then(|name| self.mentioned_vreg(name.strip_prefix('%')?.parse().ok()?));
            let hint = info::register(hint).map(Reg::Phys).or(other.map(Reg::Virt));
            self.func.hints.extend(hint.map(|hint| (vreg, hint)));
            text.clear();
            for (key, value) in entry.entries() {
                text.extend([", ", key, ": "]);
                value.print_inline(&mut text);
            }
            let span = self.func.add_text(&text);
            self.func.verbatim.vregs.push((vreg, span));
        }
    }

    /// A cursor at a YAML node, or if it has no place, at the function's name.
    fn at_node(&self, node: &Yaml<'_>) -> Cursor<'s> {
        Cursor { at: node.offset().or(self.header.offset()).unwrap_or(0), ..self.cursor }
    }

    /// A cursor at the text of a scalar, inside any quotes.
    fn in_scalar(&self, node: &Yaml<'_>) -> Cursor<'s> {
        let mut cursor = self.at_node(node);
        let _ = cursor.eat("'") || cursor.eat("\"");
        cursor
    }

    fn id_of(&self, entry: &Yaml<'_>) -> Result<u32> {
        entry
            .get("id")
            .number()
            .ok_or_else(|| self.at_node(entry).error("expected a number for this entry's 'id'"))
    }

    /// Fills the function's arenas and its typed info from the header.
    fn typed_keys(&mut self) -> Result<()> {
        let registers = self.header.remove("registers");
        if !registers.items().is_empty() {
            self.vreg_entries.clear();
        }
        for entry in registers.items() {
            let vreg = self.numbered_vreg(self.id_of(entry)?.into(), self.at_node(entry).at)?;
            let mut class = self.in_scalar(entry.get("class"));
            let start = class.at;
            class.word();
            self.set_class(vreg, Span::new(start, class.at))?;
            self.keep_register_entry(vreg, entry.clone());
        }
        for entry in self.header.remove("liveins").items() {
            let name = entry.get("reg").text().unwrap_or_default();
            let reg = name.strip_prefix('$').and_then(PhysReg::parse);
            let reg = reg.ok_or_else(|| not_amdgpu(self.at_node(entry), "register", name))?;
            self.cursor = self.in_scalar(entry.get("virtual-reg"));
            let vreg = if self.cursor.eat("%") { Some(self.vreg()?) } else { None };
            self.func.liveins.push((reg, vreg));
        }
        for (key, fixed) in [("fixedStack", true), ("stack", false)] {
            for entry in self.header.remove(key).items() {
                let id = self.id_of(entry)?;
                if self.stack_objects.insert((fixed, id), self.func.stack.len() as u32).is_some() {
                    return Err(self
                        .at_node(entry)
                        .error(format!("stack object {id} is defined twice")));
                }
                let object = info::stack_object(&mut self.func, entry, id, fixed);
                self.func.stack.push(object);
            }
        }
        for (section, key) in NUMERIC_KEYS {
            let value = self.header.get(section).get(key);
            if !matches!(value, Yaml::Absent) && value.number().is_none() {
                return Err(self
                    .at_node(value)
                    .expected(&format!("a number below 2^32 for '{key}'")));
            }
        }
        info::read(&self.header, &mut self.func);
        Ok(())
    }
}
