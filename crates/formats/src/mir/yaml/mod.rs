//! The YAML around a function's body, as a tree that prints back what it does not understand.

mod printed;

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle};
use model::{Error, Result};

#[derive(Clone, Debug)]
pub enum Yaml<'s> {
    Absent,
    /// `offset` is the scalar's place in the source.
    Scalar {
        text: Cow<'s, str>,
        quoted: bool,
        offset: u32,
    },
    Sequence(Vec<Yaml<'s>>),
    /// A node that is already laid out on one line.
    Printed(String),
    Map(Vec<(Cow<'s, str>, Yaml<'s>)>),
}

impl<'s> Yaml<'s> {
    pub fn plain(value: impl ToString) -> Self {
        Self::Scalar { text: value.to_string().into(), quoted: false, offset: 0 }
    }

    pub fn quoted(value: impl ToString) -> Self {
        Self::Scalar { text: value.to_string().into(), quoted: true, offset: 0 }
    }

    pub fn map<const N: usize>(entries: [(&'s str, Self); N]) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// Reads `source[range]`, which may nest `max_depth` deep.
    pub fn parse(source: &'s str, range: Range<usize>, max_depth: usize) -> Result<Self> {
        printed::parse(&source[..range.end], range.start, max_depth)
            .map_or_else(|| Self::parse_any(source, range, max_depth), Ok)
    }

    fn parse_any(source: &'s str, range: Range<usize>, max_depth: usize) -> Result<Self> {
        // Each open collection, with the key that awaits its value.
        let mut open: Vec<(Self, Option<Cow<'s, str>>)> = Vec::new();
        for event in Parser::new_from_str(&source[range.clone()]) {
            let (event, span) = event.map_err(|error| {
                let offset = range.start + error.marker().byte_offset().unwrap_or(0);
                Error::bad_input(format!("bad YAML: {}", error.info())).at(source, offset)
            })?;
            let offset = range.start + span.start.byte_offset().unwrap_or(0);
            let node = match event {
                Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                    if open.len() >= max_depth {
                        return Err(Error::too_large(format!("YAML nests over {max_depth} deep"))
                            .at(source, offset));
                    }
                    let is_map = matches!(event, Event::MappingStart { .. });
                    open.push((
                        if is_map { Self::Map(Vec::new()) } else { Self::Sequence(Vec::new()) },
                        None,
                    ));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    open.pop().map_or(Self::Absent, |(node, _)| node)
                }
                Event::Scalar { value, style, .. } => {
                    let quoted = !matches!(style, ScalarStyle::Plain { .. });
                    if !quoted && span.is_empty() {
                        Self::Absent
                    } else {
                        Self::Scalar { text: value, quoted, offset: offset as u32 }
                    }
                }
                Event::Alias { .. } => {
                    return Err(Error::bad_input("MIR has no YAML aliases").at(source, offset));
                }
                _ => continue,
            };
            match (open.last_mut(), node) {
                (None, node) => return Ok(node),
                (Some((Self::Sequence(items), _)), node) => items.push(node),
                (Some((_, key @ None)), Self::Scalar { text, .. }) => *key = Some(text),
                (Some((Self::Map(entries), key @ Some(_))), node) => {
                    entries.extend(key.take().zip(Some(node)))
                }
                _ => return Err(Error::bad_input("expected a YAML key").at(source, offset)),
            }
        }
        Ok(Self::Absent)
    }

    pub fn entries(&self) -> &[(Cow<'s, str>, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::Sequence(items) = self { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> &Self {
        self.entries()
            .iter()
            .find(|(each, _)| each == key)
            .map_or(&Self::Absent, |(_, value)| value)
    }

    /// The value of a key, which is added if it is missing.
    pub fn entry(&mut self, key: &'s str) -> &mut Self {
        if !matches!(self, Self::Map(_)) {
            *self = Self::Map(Vec::new());
        }
        let Self::Map(entries) = self else { unreachable!("made a map above") };
        let at = entries.iter().position(|(each, _)| each == key).unwrap_or_else(|| {
            entries.push((key.into(), Self::Absent));
            entries.len() - 1
        });
        &mut entries[at].1
    }

    pub fn remove(&mut self, key: &str) -> Self {
        let Self::Map(entries) = self else { return Self::Absent };
        entries
            .iter()
            .position(|(each, _)| each == key)
            .map_or(Self::Absent, |at| entries.remove(at).1)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Scalar { text, .. } = self { Some(text) } else { None }
    }

    pub fn number(&self) -> Option<u32> {
        let text = self.text()?;
        text.strip_prefix("0x").map_or(text.parse().ok(), |hex| u32::from_str_radix(hex, 16).ok())
    }

    pub fn flag(&self) -> Option<bool> {
        self.text()?.parse().ok()
    }

    /// Where the node's first scalar is in the source.
    pub fn offset(&self) -> Option<usize> {
        match self {
            Self::Absent | Self::Printed(_) => None,
            Self::Scalar { offset, .. } => Some(*offset as usize),
            Self::Sequence(items) => items.iter().find_map(Self::offset),
            Self::Map(entries) => entries.iter().find_map(|(_, value)| value.offset()),
        }
    }

    /// Prints `key: self` as llc does: maps as blocks, and the items of a sequence on a line each.
    pub fn print_entry(&self, key: &str, indent: usize, out: &mut String) {
        let _ = write!(out, "{:indent$}{key}:", "");
        match self {
            Self::Absent => out.push('\n'),
            Self::Map(entries)
                if !entries.is_empty() && !matches!(&*entries[0].0, "reg" | "offset") =>
            {
                out.push('\n');
                entries.iter().for_each(|(key, value)| value.print_entry(key, indent + 2, out));
            }
            Self::Sequence(items) if !items.is_empty() => {
                out.push('\n');
                for item in items {
                    let _ = write!(out, "{:indent$}  - ", "");
                    item.print_inline(out);
                    out.push('\n');
                }
            }
            _ => {
                let _ = write!(out, "{:1$}", "", 16usize.saturating_sub(key.len()).max(1));
                self.print_inline(out);
                out.push('\n');
            }
        }
    }

    pub fn print_inline(&self, out: &mut String) {
        match self {
            Self::Absent => out.push_str("''"),
            Self::Printed(text) => out.push_str(text),
            Self::Scalar { text, .. } if text.contains(char::is_control) => {
                out.push_str(&serde_json::Value::from(&**text).to_string());
            }
            // A plain scalar of a block may hold what would end it in a flow collection.
            Self::Scalar { text, quoted, .. }
                if *quoted || text.contains([',', '[', ']', '{', '}']) =>
            {
                let _ = write!(out, "'{}'", text.replace('\'', "''"));
            }
            Self::Scalar { text, .. } => out.push_str(text),
            Self::Sequence(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { " " } else { ", " });
                    item.print_inline(out);
                }
                out.push_str(if items.is_empty() { "]" } else { " ]" });
            }
            Self::Map(entries) => {
                out.push('{');
                for (index, (key, value)) in entries.iter().enumerate() {
                    let _ = write!(out, "{}{key}: ", if index == 0 { " " } else { ", " });
                    value.print_inline(out);
                }
                out.push_str(if entries.is_empty() { "}" } else { " }" });
            }
        }
    }
}
