//! The reader. It splits a file into YAML documents, which can then be parsed in parallel.
//!
//! Function bodies and `registers` lists are nearly all of a file, and are read straight from the bytes. The few
//! other keys go through a YAML tree.

mod body;
mod common;
mod cursor;
mod header;
mod names;
mod operand;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use ir::{Block, Function, IrModule};
use model::text::line_ends;
use model::{Error, ErrorKind, Limits, Result};

const HOW_TO_GET_MIR: &str = "get AMDGPU MIR with `llc -stop-before=machine-scheduler` or `clang -S -mllvm -stop-before=machine-scheduler`";

/// One function's document, not yet parsed.
#[derive(Clone, Debug)]
pub struct Document<'s> {
    source: &'s str,
    range: Range<usize>,
    /// How many lines end before the range does.
    lines: usize,
}

impl<'s> Document<'s> {
    pub fn parse(&self, limits: &Limits) -> Result<Function<'s>> {
        let func = Function::in_source(self.source, self.range.end, self.lines);
        header::parse(func, self.source, self.range.clone(), limits)
    }

    /// False only if it makes no call, which is found without parsing it.
    pub fn may_call(&self) -> bool {
        self.text().contains("SI_CALL") || self.text().contains("SI_TCRETURN")
    }

    pub fn text(&self) -> &'s str {
        &self.source[self.range.clone()]
    }

    /// How many lines of the file end before it does.
    pub fn last_line(&self) -> u32 {
        self.lines as u32
    }

    /// The function's name, without parsing the rest.
    pub fn name(&self) -> Option<Cow<'s, str>> {
        header::name(self.source, self.range.clone())
    }
}

#[derive(Debug)]
pub struct Module<'s> {
    /// The comment lines that open the file, where a `RUN` line or IREE may give `-mcpu`.
    pub preamble: &'s str,
    pub ir: IrModule<'s>,
    pub documents: Vec<Document<'s>>,
    /// A sentence for each kernel that the LLVM IR defines and that has no MIR.
    pub unread: Vec<String>,
    /// It ends as Triton's dumps do.
    pub is_triton_dump: bool,
}

impl<'s> Module<'s> {
    pub fn split(source: &'s str, limits: &Limits) -> Result<Self> {
        // Spans are 32 bits wide, and need room past the source for the text that passes add.
        if source.len() > i32::MAX as usize {
            return Err(Error::too_large("a MIR file may have 2 GiB at most"));
        }
        let start = skip_comments(source, 0, b"#;");
        let mut module = Self {
            preamble: &source[..start],
            ir: IrModule::default(),
            documents: Vec::new(),
            unread: Vec::new(),
            is_triton_dump: false,
        };
        let mut closed = false;
        for range in document_ranges(source, start) {
            let content = skip_comments(&source[..range.end], range.start, b"#");
            let text = source[content..range.end].trim_ascii_start();
            if let Some(scalar) = text.strip_prefix('|').filter(|_| module.documents.is_empty()) {
                closed = range.end < source.len();
                module.ir = IrModule::parse(scalar.split_once('\n').map_or("", |(_, ir)| ir));
            } else if text.starts_with("=====") {
                // Triton ends its dump with a scheduling graph that is not YAML.
                module.is_triton_dump = true;
                closed = true;
            } else if !text.is_empty() {
                reject_other_languages(text)?;
                closed = range.end < source.len();
                let (counted, lines) =
                    module.documents.last().map_or((0, 0), |last| (last.range.end, last.lines));
                let lines = lines + line_ends(&source[counted..range.end]);
                module.documents.push(Document { source, range: content..range.end, lines });
                if module.documents.len() > limits.functions {
                    return Err(Error::too_large(format!(
                        "the module has over {} functions",
                        limits.functions
                    )));
                }
            }
        }
        module.check(source, closed, limits)?;
        Ok(module)
    }

    fn check(&mut self, source: &str, closed: bool, limits: &Limits) -> Result<()> {
        if let Some(stray) = self.ir.stray {
            let code = stray.chars().next().map_or(0, u32::from);
            let message = format!(
                "LLVM IR cannot have the character U+{code:04X} here: was it copied from a web page or a terminal?"
            );
            let offset = stray.as_ptr().addr() - source.as_ptr().addr();
            return Err(Error::bad_input(message).at(source, offset));
        }
        if let Some(triple) = self.ir.triple.filter(|triple| !triple.is_empty())
            && !["amdgcn", "amdgpu"].iter().any(|arch| triple.starts_with(arch))
        {
            return Err(Error::unsupported(format!(
                "this is MIR for {triple}, not for AMDGPU; {HOW_TO_GET_MIR}"
            )));
        }
        if !closed && let Some(sign) = self.sign_of_a_cut(source, limits) {
            return Err(cut_short(&sign).at(source, source.trim_end().len()));
        }
        if self.documents.is_empty() {
            let what = if self.ir.text.is_empty() {
                "is empty"
            } else {
                "has LLVM IR but no machine function, as if it were cut short"
            };
            return Err(Error::bad_input(format!("the input {what}; {HOW_TO_GET_MIR}")));
        }
        let present: rustc_hash::FxHashSet<_> =
            self.documents.iter().filter_map(Document::name).collect();
        let mut missing =
            Vec::from_iter(self.ir.kernel_names().filter(|&name| !present.contains(name)));
        missing.sort_unstable();
        let lack = |name: &&str| format!("no MIR for kernel '{name:.200}'");
        if let Some(name) =
            missing.first().filter(|_| !closed || source.trim_end().ends_with("---"))
        {
            return Err(cut_short(&format!("it has {}", lack(name))));
        }
        self.unread = missing
            .iter()
            .map(|name| format!("it has {}, which its LLVM IR defines", lack(name)))
            .collect();
        Ok(())
    }

    /// What shows that a file with no closing `...` has lost more than that, as when a compiler dies while it writes.
    fn sign_of_a_cut(&self, source: &str, limits: &Limits) -> Option<String> {
        let Some(last) = self.documents.last() else {
            return (!self.ir.text.is_empty()).then(|| "it ends in its LLVM IR".to_owned());
        };
        // People leave blocks open and keys out. A compiler writes this key first, and ends every line.
        let text = &source[last.range.clone()];
        let is_printed = self
            .documents
            .iter()
            .any(|each| source[each.range.clone()].contains("\nexposesReturnsTwice:"))
            || (!self.ir.text.is_empty() && !text.contains("body:"));
        let func = match last.parse(limits) {
            Ok(func) => func,
            Err(error) => {
                let lines = last.lines + 1 - line_ends(&text[text.trim_end().len()..]);
                let is_at_end = error.location.is_some_and(|at| at.line as usize >= lines);
                let is_cut = error.kind == ErrorKind::BadInput
                    && (is_printed || is_at_end && !source.ends_with('\n'));
                return is_cut.then(|| format!("it stops in a function ({})", error.message));
            }
        };
        let block = *func.layout.last()?;
        let end = func.blocks[block].insts.last().map(|&inst| func.opcode(inst));
        // Only the block after an `unreachable` has no way out.
        let is_open = func.can_fall_through(block)
            && !end.is_some_and(|opcode| opcode.is_call() || opcode.is_return());
        let has_dead_end =
            self.ir.function(&func.name).is_some_and(|own| own.body.contains("  unreachable"));
        let leaves =
            |&block: &Block| !func.can_fall_through(block) && func.successors(block).len() == 0;
        let may_end_open = has_dead_end
            && func.successors(block).len() == 0
            && func.layout.iter().any(leaves)
            && end.is_none();
        let has_lost_a_branch = func.successors(block).any(|next| {
            !func.blocks[block]
                .insts
                .iter()
                .any(|&inst| func.operands(inst).iter().any(|it| it.block() == Some(next)))
        });
        // A branch has been checked, and a debug location comes after every operand.
        let last_line = text.trim_end().lines().next_back().unwrap_or_default();
        let ends_a_line = source.trim_end_matches([' ', '\t']).ends_with('\n')
            || end.is_some_and(|opcode| opcode.is_branch())
            || last_line.ends_with("S_ENDPGM 0")
            || last_line.contains("debug-location !");
        let is_whole = (!is_open || may_end_open) && !has_lost_a_branch && ends_a_line;
        (!is_whole && is_printed)
            .then(|| format!("it stops in the last block of '{:.200}'", func.name))
    }
}

fn cut_short(sign: &str) -> Error {
    Error::bad_input(format!("the file is cut short: it has no closing '...', and {sign}"))
}

fn line_end(source: &str, at: usize) -> usize {
    memchr::memchr(b'\n', &source.as_bytes()[at..]).map_or(source.len(), |newline| at + newline)
}

/// The start of the first line from `at` that is neither blank nor opens with one of `markers`.
fn skip_comments(source: &str, mut at: usize, markers: &[u8]) -> usize {
    while at < source.len() {
        let end = line_end(source, at);
        if source[at..end]
            .trim_ascii_start()
            .bytes()
            .next()
            .is_some_and(|first| !markers.contains(&first))
        {
            break;
        }
        at = end + 1;
    }
    at.min(source.len())
}

/// `start`, and then the start of each line that does not open with a space. Nearly all do, so blocks of bytes are
/// ruled out whole, in a loop that compiles to vector code.
fn unindented_lines(bytes: &[u8], start: usize) -> impl Iterator<Item = usize> {
    const BLOCK: usize = 128;
    let opens = |before: u8, first: u8| (before == b'\n') & (first != b' ');
    let may_have_one = move |&at: &usize| {
        bytes[at..].first_chunk::<{ BLOCK + 1 }>().is_none_or(|block| {
            (0..BLOCK).fold(false, |found, at| found | opens(block[at], block[at + 1]))
        })
    };
    let blocks = (start..bytes.len()).step_by(BLOCK).filter(may_have_one);
    let places = blocks.flat_map(|at| at + 1..bytes.len().min(at + BLOCK + 1));
    std::iter::once(start).chain(places.filter(move |&at| opens(bytes[at - 1], bytes[at])))
}

/// The stretches between `---` and `...` markers.
fn document_ranges(source: &str, start: usize) -> Vec<Range<usize>> {
    let bytes = source.as_bytes();
    let is_marker = |&at: &usize| {
        matches!(bytes.get(at..at + 3), Some(b"---" | b"..."))
            && bytes.get(at + 3).is_none_or(u8::is_ascii_whitespace)
    };
    let markers = Vec::from_iter(unindented_lines(bytes, start).filter(is_marker));
    let starts = std::iter::once(start).chain(markers.iter().map(|at| at + 3));
    starts
        .zip(markers.iter().copied().chain([source.len()]))
        .map(|(start, end)| start..end)
        .collect()
}

fn reject_other_languages(text: &str) -> Result<()> {
    const IR_OPENINGS: [&str; 8] =
        ["source_filename", "target ", "define ", "declare ", "module asm", "@", "%", "BC"];
    if IR_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
        let hint = "with -fgpu-rdc or -flto, clang stops before code generation";
        return Err(Error::unsupported(format!(
            "this is LLVM IR, not MIR; {HOW_TO_GET_MIR} ({hint})"
        )));
    }
    Ok(())
}
