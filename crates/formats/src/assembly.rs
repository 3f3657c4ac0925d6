//! Reads AMDGPU assembly: its kernel descriptors, metadata and code. Comments are not relied on,
//! since compilers can leave them out.

use model::{Error, ErrorKind, Limits, Result, Rules, SourceLine};
use rustc_hash::{FxHashMap, FxHashSet};
use target::{Generation, Os, RegisterCounts, Target};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::code::parse::{Labels, Line, Parser};
use super::code::{CodeListing, DynamicLdsSearch, ListingBuilder, Surveyor, Surveys, Walker};
use super::expression::{Symbols, split_symbol};
use super::metadata::{Code, Descriptor, Metadata};
use super::{Binary, check_kernel_count, newest_compiler, not_hsa};

/// Opens each target's part of a bundle of assembly.
const BUNDLE_START: &str = "__CLANG_OFFLOAD_BUNDLE____START__";
const ASSEMBLE_IT: &str = "if an assembler takes this file, post its code object";

/// The target id that a file states, found without reading the rest.
pub fn stated_target(source: &str) -> Option<String> {
    let mut lines = source.lines().map(without_comment);
    let stated = lines.find_map(|line| {
        line.strip_prefix(".amdgcn_target").or(line.strip_prefix("amdhsa.target:"))
    })?;
    Some(target_id(stated.trim().trim_matches(['"', '\'']))).filter(|id| id.starts_with("gfx"))
}

/// Whether the file's lines and its instructions are not one to one.
pub fn has_macros(source: &str) -> bool {
    source
        .lines()
        .filter_map(|line| split_symbol(line.trim_start()))
        .any(|(word, _)| opens_a_macro(word) || word == ".include")
}

fn opens_a_macro(directive: &str) -> bool {
    matches!(directive, ".macro" | ".rept" | ".irp" | ".irpc") || directive.starts_with(".if")
}

fn unsure(what: &str) -> Error {
    Error::bad_input(format!("{what}; {ASSEMBLE_IT}"))
}

/// `fallback` is the target of a file that names none.
pub fn read(
    source: &str,
    fallback: Option<&str>,
    surveys: Option<&Surveys>,
    limits: &Limits,
) -> Result<Vec<Binary>> {
    let read = |text| Listing::scan(source, text, limits)?.into_binary(fallback, surveys, limits);
    parts(source).into_iter().map(read).collect()
}

/// The instructions of a kernel, or of a `callee` of it. None if the file's lines are not its instructions.
pub fn listing(
    source: &str,
    target_id: &str,
    kernel: &str,
    callee: Option<&str>,
    limits: &Limits,
) -> Result<Option<CodeListing>> {
    for text in parts(source) {
        let mut file = Listing::scan(source, text, limits)?;
        let (own_id, target) = file.target(Some(target_id))?;
        let kernels = std::mem::take(&mut file.kernels);
        let Some(directives) = kernels
            .iter()
            .find(|each| each.name == kernel && own_id == target_id && !file.has_macros)
        else {
            continue;
        };
        let descriptor = file.descriptor(directives, target)?;
        let mut parser = Parser::new(descriptor.target.unwrap_or(target), &file.labels);
        let mut builder = ListingBuilder::new(callee.is_none(), descriptor.has_scratch_buffer());
        let name = callee.unwrap_or(kernel);
        for &line in file.functions.get(name).iter().flat_map(|function| &function.lines) {
            let source = file.source_of(&line);
            builder.add(parser.parse(line), None, source.into_iter().collect(), |out| {
                out.push_str(line.text)
            });
        }
        return Ok(builder.finish(name));
    }
    Ok(None)
}

/// The text for each target.
fn parts(source: &str) -> Vec<&str> {
    let mut parts = source.split(BUNDLE_START);
    let unbundled = parts.next().unwrap_or(source);
    let bundled = parts.filter_map(|part| part.split_once('\n'));
    let mut parts: Vec<&str> =
        bundled.filter(|(id, _)| id.contains("-amdhsa")).map(|(_, text)| text).collect();
    if parts.is_empty() {
        parts.push(unbundled);
    }
    parts
}

#[derive(Default)]
struct Function<'a> {
    code: Code,
    lines: Vec<Line<'a>>,
}

/// An `.amdhsa_kernel` block.
struct Directives<'a> {
    name: &'a str,
    /// By name, without `.amdhsa_`.
    values: FxHashMap<&'a str, &'a str>,
}

#[derive(Default)]
struct Listing<'a> {
    /// The whole file, of which every other string here is a slice.
    source: &'a str,
    target: Option<&'a str>,
    idents: Vec<&'a str>,
    symbols: Symbols<'a>,
    functions: FxHashMap<&'a str, Function<'a>>,
    labels: Labels<'a>,
    /// The names of the source files, by number, and the place in them that the last `.loc` gave.
    sources: FxHashMap<u32, &'a str>,
    location: Option<(u32, u32)>,
    kernels: Vec<Directives<'a>>,
    metadata: Option<Metadata>,
    is_compiler_output: bool,
    /// Lines and instructions are not one to one.
    has_macros: bool,
    /// How many macros, repeats and conditions are open.
    depth: usize,
}

impl<'a> Listing<'a> {
    fn scan(source: &'a str, text: &'a str, limits: &Limits) -> Result<Self> {
        let mut listing = Self { source, ..Self::default() };
        let mut function = None;
        let mut scratch = Vec::new();
        let mut lines = text.lines();
        let mut count = 0_u64;
        let mut in_comment = false;
        let mut counted = 0;
        let mut number = 1;
        let mut waiting = Vec::new();
        while let Some(raw) = lines.next() {
            count += 1;
            if count.is_multiple_of(8192) {
                limits.deadline.check()?;
            }
            let mut line = without_comment(outside_block_comments(raw, &mut in_comment));
            while let Some((label, rest)) = split_symbol(line)
                && let Some(rest) = rest.strip_prefix(':')
            {
                waiting.push(label);
                if listing.functions.contains_key(label) {
                    function = Some(label);
                    listing.location = None;
                } else if label.starts_with(".Lfunc_end") {
                    function = None;
                }
                line = rest.trim_start();
            }
            let Some((word, rest)) = split_symbol(line) else { continue };
            let rest = rest.trim_start();
            if let Some(expression) = rest.strip_prefix('=') {
                listing.define(word, expression.trim());
            } else if word.starts_with('.') {
                // The labels of data stand before no instruction.
                if matches!(word, ".section" | ".size" | ".byte" | ".long" | ".quad" | ".zero") {
                    waiting.clear();
                }
                listing.directive(word, rest, &mut lines, limits)?;
            } else if let Some(name) = function {
                let offset = listing.offset(line);
                let start = listing.offset(raw);
                number +=
                    memchr::memchr_iter(b'\n', &source.as_bytes()[counted..offset]).count() as u32;
                counted = offset;
                listing.labels.extend(waiting.drain(..).map(|label| (label, number)));
                let function = listing.functions.entry(name).or_default();
                add_instruction(&mut function.code, word, line, &mut scratch);
                function.lines.push(Line {
                    number,
                    text: without_comment(&raw[offset - start..]),
                    source: listing.location,
                });
            }
        }
        listing.is_compiler_output = text.contains(".Lfunc_end") || text.contains("; %bb.0");
        Ok(listing)
    }

    /// What a macro or a condition sets has no one value.
    fn define(&mut self, name: &'a str, expression: &'a str) {
        self.symbols.define(name, if self.depth > 0 { "" } else { expression });
    }

    fn directive(
        &mut self,
        word: &'a str,
        rest: &'a str,
        lines: &mut std::str::Lines<'a>,
        limits: &Limits,
    ) -> Result<()> {
        let operands = split_symbol(rest)
            .map(|(symbol, rest)| (symbol, rest.trim_start().trim_start_matches(',').trim_start()));
        match (word, operands) {
            (".amdgcn_target" | ".amd_amdgpu_isa", Some((id, _))) => self.target = Some(id),
            (".ident", Some((ident, _))) => self.idents.push(ident),
            (".set" | ".equ", Some((name, expression))) => self.define(name, expression),
            (".type", Some((name, "@function"))) => {
                self.functions.entry(name).or_default();
            }
            (".file", Some((number, names))) => {
                let name = names.split('"').skip(1).step_by(2).take(2).last();
                self.sources.extend(number.parse().ok().zip(name));
            }
            (".loc", Some((file, rest))) => {
                let line = split_symbol(rest).and_then(|(line, _)| line.parse().ok());
                self.location = file.parse().ok().zip(line.filter(|&line| line > 0));
            }
            (".include", _) => self.has_macros = true,
            _ if opens_a_macro(word) => {
                self.has_macros = true;
                self.depth += 1;
            }
            (".endm" | ".endmacro" | ".endr" | ".endif", _) => {
                self.depth = self.depth.saturating_sub(1)
            }
            (".amdhsa_kernel" | ".amdgpu_metadata", _) if self.depth > 0 => {
                return Err(self.at(word, unsure(&format!("{word} is in a macro or a condition"))));
            }
            (".amdhsa_kernel", _) => {
                let block = self.block(word, ".end_amdhsa_kernel", lines)?;
                let mut values = FxHashMap::default();
                for (word, value) in block
                    .into_iter()
                    .map(|line| without_comment(outside_block_comments(line, &mut false)))
                    .filter_map(split_symbol)
                {
                    let Some(name) = word.strip_prefix(".amdhsa_") else {
                        return Err(self.at(word, unsure("expected an .amdhsa_ directive")));
                    };
                    values.insert(name, value.trim());
                }
                self.kernels.push(Directives { name: rest.trim_matches('"'), values });
                check_kernel_count(self.kernels.len(), limits)?;
            }
            (".amdgpu_metadata", _) => {
                let block = self.block(word, ".end_amdgpu_metadata", lines)?;
                // The assembler's own comments may stand in the YAML.
                let lines = block.iter().map(|line| {
                    &line[..line.len() - line.trim_start().len() + without_comment(line).len()]
                });
                let added = self
                    .metadata
                    .get_or_insert_default()
                    .add_yaml(&Vec::from_iter(lines).join("\n"), limits);
                added.map_err(|error| {
                    self.at(
                        word,
                        if error.kind == ErrorKind::BadInput {
                            unsure(&error.message)
                        } else {
                            error
                        },
                    )
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The lines up to a closing directive.
    fn block(
        &self,
        opening: &str,
        closing: &str,
        lines: &mut std::str::Lines<'a>,
    ) -> Result<Vec<&'a str>> {
        let mut block = Vec::new();
        for line in lines {
            if line.trim_start().starts_with(closing) {
                return Ok(block);
            }
            block.push(line);
        }
        Err(self
            .at(opening, Error::bad_input(format!("no {closing} follows: is the file cut short?"))))
    }

    fn offset(&self, slice: &str) -> usize {
        slice.as_ptr().addr() - self.source.as_ptr().addr()
    }

    fn at(&self, slice: &str, error: Error) -> Error {
        error.at(self.source, self.offset(slice))
    }

    fn target(&self, fallback: Option<&str>) -> Result<(String, Target)> {
        if self.target.is_some_and(|stated| !stated.contains("-amdhsa")) {
            return Err(not_hsa());
        }
        let in_metadata = || self.metadata.as_ref()?.target_id();
        let target_id =
            self.target.map(target_id).or_else(in_metadata).or(fallback.map(str::to_owned));
        let target_id = target_id.ok_or_else(|| {
            Error::bad_option("the assembly has no .amdgcn_target: name its processor with --target (target= over HTTP)")
        })?;
        let target = Target::from_id(&target_id, Os::Hsa, Rules::default())
            .map_err(|error| self.target.map_or(error.clone(), |stated| self.at(stated, error)))?;
        Ok((target_id, target))
    }

    fn source_of(&self, line: &Line<'_>) -> Option<SourceLine> {
        let (file, line) = line.source?;
        Some(SourceLine { file: format!("{:.1000}", self.sources.get(&file)?), line })
    }

    fn into_binary(
        mut self,
        fallback: Option<&str>,
        surveys: Option<&Surveys>,
        limits: &Limits,
    ) -> Result<Binary> {
        let (target_id, target) = self.target(fallback)?;
        if self.has_macros && self.kernels.is_empty() {
            return Err(unsure("no .amdhsa_kernel stands outside its macros and includes"));
        }
        if self.metadata.is_none() && (self.is_compiler_output || self.kernels.is_empty()) {
            return Err(Error::bad_input("the assembly has no .amdgpu_metadata: is it cut short?"));
        }

        let mut metadata = self.metadata.take().unwrap_or_default();
        let (mut kernels, mut surveyor) =
            (Vec::new(), surveys.filter(|_| !self.has_macros).map(Surveyor::new));
        let (functions, labels) =
            (std::mem::take(&mut self.functions), std::mem::take(&mut self.labels));
        let bodies =
            FxHashMap::from_iter(functions.iter().filter_map(|(&name, each)| {
                Some((each.lines.first()?.number, (name, &each.lines)))
            }));
        let callees_fingerprint = self.fingerprint_of_callees(&functions, target);
        for directives in std::mem::take(&mut self.kernels) {
            limits.deadline.check()?;
            let name = directives.name;
            let descriptor =
                self.descriptor(&directives, target).map_err(|e| e.in_function(name))?;
            let mut code =
                functions.get(name).map(|function| function.code.clone()).unwrap_or_default();
            if let Some((surveyor, first)) =
                surveyor.as_mut().zip(functions.get(name).and_then(|it| it.lines.first()))
            {
                let target = descriptor.target.unwrap_or(target);
                let mut parser = Parser::new(target, &labels);
                let walk = |number, walker: &mut Walker| {
                    let Some(&(_, lines)) = bodies.get(&number) else { return false };
                    for &line in lines {
                        walker.step(parser.parse(line));
                    }
                    true
                };
                let has_scratch_buffer = descriptor.has_scratch_buffer();
                code.survey = surveyor.kernel(target, (0, first.number), has_scratch_buffer, walk);
                code.survey.name_callees(|number| Some(bodies.get(&number)?.0));
                let lines = &functions[name].lines;
                code.survey.locate(|offset| {
                    let place = lines.partition_point(|line| line.number < first.number + offset);
                    self.source_of(lines.get(place)?)
                });
            }
            code.instructions = code.instructions.filter(|_| !self.has_macros);
            let described = metadata.take(name);
            if descriptor.lds_bytes > 0 && code.accesses_dynamic_lds {
                let mut parser = Parser::new(descriptor.target.unwrap_or(target), &labels);
                let mut search = DynamicLdsSearch::new(descriptor.lds_bytes);
                code.accesses_dynamic_lds = !described.tells_of_dynamic_lds()
                    && functions[name].lines.iter().any(|&line| search.step(parser.parse(line)));
            }
            let mut kernel = described.into_kernel(name, &descriptor, code);
            kernel.callees_fingerprint = kernel.uses_dynamic_stack.then_some(callees_fingerprint);
            kernels.push(kernel);
        }
        metadata.finish()?;
        Ok(Binary {
            compiler: newest_compiler(self.idents.into_iter()),
            kernels,
            ..Binary::new(&target_id)
        })
    }

    /// A hash of the device functions' code and stack sizes, in any order.
    fn fingerprint_of_callees(
        &mut self,
        functions: &FxHashMap<&str, Function<'_>>,
        target: Target,
    ) -> u64 {
        let kernels = FxHashSet::from_iter(self.kernels.iter().map(|kernel| kernel.name));
        let mut sum = 0_u64;
        for (name, function) in functions.iter().filter(|(name, _)| !kernels.contains(*name)) {
            let symbols = ["", ".L"].map(|private| format!("{private}{name}.private_seg_size"));
            let stack = symbols.iter().find_map(|symbol| self.symbols.value_of(symbol, target));
            let code = function.code.fingerprint.unwrap_or(0);
            sum = sum.wrapping_add(xxh3_64_with_seed(&stack.unwrap_or(0).to_le_bytes(), code));
        }
        sum
    }

    fn descriptor(&mut self, kernel: &Directives<'a>, mut target: Target) -> Result<Descriptor> {
        let file_target = target;
        let mut value = |name: &str, default: Option<u32>| match kernel.values.get(name) {
            None => default.ok_or_else(|| {
                self.at(kernel.name, Error::bad_input(format!("it has no .amdhsa_{name}")))
            }),
            Some(&text) => {
                let value = self.symbols.evaluate(text, file_target);
                value.and_then(|value| value.try_into().ok()).ok_or_else(|| {
                    self.at(text, unsure(&format!("cannot work out .amdhsa_{name}")))
                })
            }
        };
        let mut flag = |name, default: bool| value(name, Some(default.into())).map(|set| set != 0);
        let wave32 = flag("wavefront_size32", target.wave_size == 32)?;
        target.set_feature(if wave32 { "wavefrontsize32" } else { "wavefrontsize64" }, true);
        target.set_feature("cumode", !flag("workgroup_processor_mode", true)?);
        let extras = Target { xnack: flag("reserve_xnack_mask", target.xnack)?, ..target }
            .extra_sgprs(
                flag("reserve_vcc", true)?,
                flag("reserve_flat_scratch", target.generation() > Generation::Gfx6)?,
            );
        let uses_dynamic_stack = flag("uses_dynamic_stack", false)?;
        let granted_vgprs = value("next_free_vgpr", None)?;
        Ok(Descriptor {
            target: Some(target),
            wave_size: target.wave_size,
            uses_dynamic_stack,
            granted_vgprs,
            accum_offset: Some(value("accum_offset", Some(0))?).filter(|&offset| offset > 0),
            lds_bytes: value("group_segment_fixed_size", Some(0))?,
            scratch_bytes: value("private_segment_fixed_size", Some(0))?,
            reserved: RegisterCounts {
                sgprs: value("next_free_sgpr", None)?.saturating_add(extras),
                vgprs: granted_vgprs,
            },
            vgprs: ["", ".L"].iter().find_map(|private| {
                let symbol = format!("{private}{}.num_vgpr", kernel.name);
                self.symbols.value_of(&symbol, target)?.try_into().ok()
            }),
        })
    }
}

/// The end of `amdgcn-amd-amdhsa--gfx90a:xnack-`.
pub fn target_id(stated: &str) -> String {
    let id = stated.splitn(5, '-').last().unwrap_or(stated);
    // Code object v3 lists the features that are on: `gfx906+xnack+sram-ecc`.
    match id.split_once('+') {
        Some((name, features)) if !name.contains(':') => {
            format!("{name}:xnack{}", if features.contains("xnack") { '+' } else { '-' })
        }
        _ => id.to_owned(),
    }
}

/// The first stretch of a line that is outside `/* */`.
fn outside_block_comments<'a>(mut line: &'a str, in_comment: &mut bool) -> &'a str {
    let mut code = "";
    loop {
        if *in_comment {
            let Some((_, rest)) = line.split_once("*/") else { return code };
            (line, *in_comment) = (rest, false);
        }
        let opening = line
            .find("/*")
            .filter(|&at| line[..at].trim().len() == without_comment(&line[..at]).len());
        let Some(at) = opening.filter(|&at| !line[..at].contains('"')) else {
            return if code.trim().is_empty() { line } else { code };
        };
        code = if code.trim().is_empty() { &line[..at] } else { code };
        (line, *in_comment) = (&line[at + 2..], true);
    }
}

fn without_comment(line: &str) -> &str {
    let mut quoted = false;
    let end = memchr::memchr3_iter(b';', b'/', b'"', line.as_bytes()).find(|&at| {
        quoted ^= line[at..].starts_with('"');
        !quoted && (line[at..].starts_with(';') || line[at..].starts_with("//"))
    });
    line[..end.unwrap_or(line.len())].trim()
}

fn add_instruction(code: &mut Code, mnemonic: &str, line: &str, scratch: &mut Vec<u8>) {
    const BETWEEN_LANES: [&str; 5] = ["swizzle", "permute", "bpermute", "nop", "gws"];
    code.accesses_dynamic_lds |= mnemonic.strip_prefix("ds_").is_some_and(|operation| {
        !BETWEEN_LANES.iter().any(|name| operation.starts_with(name)) && !line.ends_with("gds")
    });
    *code.instructions.get_or_insert(0) += 1;

    // Local labels are numbered through the file, so their first number moves with other functions.
    let (before, label) = line.split_once(".L").unwrap_or((line, ""));
    let block = label.strip_prefix("BB").and_then(|label| label.split_once('_'));
    scratch.clear();
    scratch.extend(before.bytes().filter(|byte| !byte.is_ascii_whitespace()));
    scratch.extend(block.map_or("", |(_, block)| block).bytes());
    code.fingerprint = Some(xxh3_64_with_seed(scratch, code.fingerprint.unwrap_or(0)));
}
