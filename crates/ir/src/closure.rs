//! A function's text with all that it refers to, spelled so that an edit to another function leaves it the same.
//!
//! Metadata and attribute groups are numbered across a module, so each reference is given by its place among the
//! function's own. Debug information is not followed: it gives source lines, and bears on no figure.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memmem};
use rustc_hash::FxHashMap;

use super::IrModule;
use super::ir_module::{global_name, is_name_byte};

/// UTF-8 has neither byte.
const REFERENCE: u8 = 0xfe;
const END: u8 = 0xff;

/// Functions may all refer to one huge node, so each follows only this much more than its own length.
const MOST_EXTRA_BYTES: usize = 1 << 16;

/// A function's references, as this module spells them, in the order in which they were first met.
#[derive(Default)]
pub struct References<'s> {
    pub spellings: Vec<&'s str>,
    places: FxHashMap<&'s str, u32>,
}

impl<'s> References<'s> {
    pub fn place(&self, spelling: &str) -> Option<u32> {
        self.places.get(spelling).copied()
    }

    fn add(&mut self, spelling: &'s str) -> u32 {
        *self.places.entry(spelling).or_insert_with(|| {
            self.spellings.push(spelling);
            self.spellings.len() as u32 - 1
        })
    }

    fn copy(&mut self, text: &'s str, write: &mut impl FnMut(&[u8])) {
        let bytes = text.as_bytes();
        let mut copied = 0;
        let mut at = 0;
        while let Some(found) = memchr3(b'!', b'#', b'"', &bytes[at..]) {
            let start = at + found;
            at = start + 1;
            if bytes[start] == b'"' {
                let close =
                    memchr2(b'"', b'\n', &bytes[at..]).filter(|end| bytes[at + end] == b'"');
                at += close.map_or(0, |end| end + 1);
            } else if let Some(spelling) = reference(&text[start..]) {
                write(&bytes[copied..start]);
                let [a, b, c, d] = self.add(spelling).to_le_bytes();
                write(&[REFERENCE, bytes[start], a, b, c, d]);
                at = start + spelling.len();
                copied = at;
            }
        }
        write(&bytes[copied..]);
        write(&[END]);
    }

    fn add_types(&mut self, text: &'s str, module: &IrModule<'s>) {
        let mut end = 0;
        for start in memchr_iter(b'%', text.as_bytes()) {
            if start >= end {
                end = text.len() - global_name(&text[start + 1..]).1.len();
                if module.named_type(&text[start..end]).is_some() {
                    self.add(&text[start..end]);
                }
            }
        }
    }

    /// Only an address's arithmetic looks into a type.
    fn add_indexed_types(&mut self, text: &'s str, module: &IrModule<'s>) {
        let finder = memmem::Finder::new("getelementptr");
        let mut rest = text;
        while let Some(start) = finder.find(rest.as_bytes()) {
            let end = memchr(b'\n', &rest.as_bytes()[start..]).map_or(rest.len(), |it| start + it);
            self.add_types(&rest[start..end], module);
            rest = &rest[end..];
        }
    }
}

/// The `!7`, `#2` or `!DILocation(line: 3, scope: !9)` that `text` opens with.
fn reference(text: &str) -> Option<&str> {
    if let Some(fields) = text.strip_prefix("!DILocation(") {
        let rest = fields.trim_start_matches(|c: char| c.is_alphanumeric() || " :,!<>".contains(c));
        return rest.strip_prefix(')').map(|rest| &text[..text.len() - rest.len()]);
    }
    let end = 1 + text.bytes().skip(1).take_while(u8::is_ascii_digit).count();
    let is_whole = end > 1 && text.as_bytes().get(end).is_none_or(|&next| !is_name_byte(next));
    is_whole.then(|| &text[..end])
}

impl<'s> IrModule<'s> {
    /// Writes a function's `mir`, and all of this module that its analysis can read but for its callees.
    /// None if that is out of all proportion to the function.
    pub fn closure(
        &self,
        name: &str,
        mir: &'s str,
        mut write: impl FnMut(&[u8]),
    ) -> Option<References<'s>> {
        let mut own = vec![mir];
        if let Some(function) = self.function(name) {
            own.extend([function.calling_convention, function.parameters, function.tail]);
            own.push(function.body);
            own.push(if self.names_dynamic_lds(function) { "dynamic LDS" } else { "" });
        }
        write(&[own.len() as u8]);
        let mut references = References::default();
        let mut allowance = MOST_EXTRA_BYTES;
        for text in own {
            references.copy(text, &mut write);
            if self.has_named_types() {
                references.add_indexed_types(text, self);
            }
            allowance += text.len();
        }

        let mut next = 0;
        while let Some(&spelling) = references.spellings.get(next) {
            let definition = match spelling.as_bytes()[0] {
                b'!' => self.node(spelling).filter(|node| node.starts_with("!{")),
                b'#' => self.attribute_group(spelling),
                _ => self.named_type(spelling),
            };
            let definition = definition.unwrap_or_default();
            allowance = allowance.checked_sub(definition.len())?;
            if spelling.starts_with('%') {
                write(spelling.as_bytes());
                references.add_types(definition, self);
            }
            references.copy(definition, &mut write);
            next += 1;
        }
        Some(references)
    }
}
