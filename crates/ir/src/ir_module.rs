//! What we need of the embedded LLVM IR: the triple, function signatures and attributes, LDS globals and metadata.
//!
//! Function bodies are skipped, and metadata is indexed only when it is asked for.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::memory::split_outside_brackets;

#[derive(Clone, Debug)]
pub struct IrFunction<'s> {
    /// Such as `amdgpu_kernel`. Empty for a plain function.
    pub calling_convention: &'s str,
    /// The linker cannot put another definition in its place.
    pub is_exact: bool,
    pub parameters: &'s str,
    /// What follows the parameters: attributes and metadata.
    pub(super) tail: &'s str,
    pub body: &'s str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    pub file: String,
    pub line: u32,
}

#[derive(Debug, Default)]
pub struct IrModule<'s> {
    /// The block scalar as written, with its indentation.
    pub text: &'s str,
    pub triple: Option<&'s str>,
    /// The text from the first character that IR cannot have there. What its line says would be lost.
    pub stray: Option<&'s str>,
    functions: FxHashMap<Cow<'s, str>, IrFunction<'s>>,
    aliases: FxHashMap<Cow<'s, str>, Cow<'s, str>>,
    named_types: FxHashMap<&'s str, &'s str>,
    attribute_groups: FxHashMap<&'s str, &'s str>,
    /// The LDS globals whose size is given at launch, as operands spell them.
    dynamic_lds: Vec<&'s str>,
    metadata_text: &'s str,
    /// Where each numbered node's text is in `metadata_text`.
    metadata: OnceLock<FxHashMap<u32, Range<usize>>>,
}

impl<'s> IrModule<'s> {
    pub fn parse(text: &'s str) -> Self {
        let mut module = Self { text, ..Self::default() };
        let mut rest = text;
        while !rest.is_empty() {
            let (line, after) = split_line(rest);
            let line = line.trim_ascii();
            module.stray = module.stray.or_else(|| stray_character(line));
            if let Some(signature) = line.strip_prefix("define ") {
                let (body, after) =
                    if line.ends_with('}') { (line, after) } else { split_body(after) };
                module.add_function(signature, body);
                rest = after;
                continue;
            } else if let Some((id, group)) =
                line.strip_prefix("attributes ").and_then(|rest| rest.split_once('='))
            {
                module.attribute_groups.insert(id.trim(), group);
            } else if line.starts_with("target triple") {
                module.triple = line.split('"').nth(1);
            } else if line.starts_with('%') {
                module.named_types.extend(line.split_once(" = type "));
            } else if line.starts_with('@') {
                module.add_global(line);
            } else if line.starts_with('!') && module.metadata_text.is_empty() {
                module.metadata_text = rest;
            }
            rest = after;
        }
        module
    }

    fn add_function(&mut self, signature: &'s str, body: &'s str) {
        let Some((head, named)) = signature.split_once('@') else { return };
        let (name, rest) = global_name(named);
        let parameters = split_outside_brackets(rest, b' ').next().unwrap_or_default();
        let tail = &rest.trim_ascii_start()[parameters.len()..];
        let parameters = parameters
            .strip_prefix('(')
            .and_then(|list| list.rsplit_once(')'))
            .map_or("", |(list, _)| list);
        let is_convention = |word: &&str| word.starts_with("amdgpu_") || *word == "spir_kernel";
        let calling_convention = head.split(' ').find(is_convention).unwrap_or_default();
        let is_exact = !["weak", "linkonce", "available_externally"]
            .iter()
            .any(|linkage| head.starts_with(linkage));
        self.functions
            .insert(name, IrFunction { calling_convention, is_exact, parameters, tail, body });
    }

    fn add_global(&mut self, line: &'s str) {
        let (name, rest) = global_name(&line[1..]);
        let mut words = rest.split(' ').take(10);
        if words.clone().any(|word| word == "alias") {
            self.aliases
                .extend(rest.rsplit_once('@').map(|(_, target)| (name, global_name(target).0)));
        } else if words.any(|word| word == "addrspace(3)") && rest.contains(" global [0 x ") {
            self.dynamic_lds.push(&line[..line.len() - rest.len()]);
        }
    }

    /// The function that a name stands for, through an alias if it is one.
    pub fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).map_or(name, |target| target)
    }

    pub fn function(&self, name: &str) -> Option<&IrFunction<'s>> {
        self.functions.get(name)
    }

    /// The definition of a type such as `%struct.tile`.
    pub(super) fn named_type(&self, name: &str) -> Option<&'s str> {
        self.named_types.get(name).copied()
    }

    pub(super) fn has_named_types(&self) -> bool {
        !self.named_types.is_empty()
    }

    pub(super) fn attribute_group(&self, id: &str) -> Option<&'s str> {
        self.attribute_groups.get(id).copied()
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.functions
            .iter()
            .filter(|(_, each)| each.calling_convention.ends_with("_kernel"))
            .map(|(name, _)| &**name)
    }

    /// A function's attributes as keys and values, without their quotes. Those that have no value have an empty one.
    pub fn attributes(&self, function: &IrFunction<'s>) -> FxHashMap<&'s str, &'s str> {
        let words = split_outside_brackets(function.tail, b' ');
        let groups = function.tail.split(' ').filter_map(|id| self.attribute_group(id));
        let grouped = groups
            .flat_map(|group| split_outside_brackets(group.trim().trim_matches(['{', '}']), b' '));
        let pairs = words.chain(grouped).map(|word| word.split_once("\"=\"").unwrap_or((word, "")));
        pairs.map(|(key, value)| (key.trim_matches('"'), value.trim_matches('"'))).collect()
    }

    /// The three dimensions of `!reqd_work_group_size`.
    pub fn required_workgroup_size(&self, function: &IrFunction<'s>) -> Option<[u32; 3]> {
        let id = function.tail.split_once("!reqd_work_group_size ")?.1.split(' ').next()?;
        let mut sizes = self.tuple(id).map(|size| size.rsplit(' ').next()?.parse().ok());
        Some([sizes.next()??, sizes.next()??, sizes.next()??])
    }

    /// Whether the function's own code names LDS that is sized at launch.
    pub fn names_dynamic_lds(&self, function: &IrFunction<'s>) -> bool {
        self.dynamic_lds.iter().any(|global| {
            let mut ends =
                memmem::find_iter(function.body.as_bytes(), global).map(|at| at + global.len());
            ends.any(|end| {
                function.body.as_bytes().get(end).is_none_or(|&next| !is_name_byte(next))
            })
        })
    }

    /// The text of a metadata node such as `!7`.
    pub fn node(&self, id: &str) -> Option<&'s str> {
        let locate = |line: &str| {
            let (id, node) = line.trim_ascii().strip_prefix('!')?.split_once(" = ")?;
            let start = node.as_ptr().addr() - self.metadata_text.as_ptr().addr();
            Some((id.parse().ok()?, start..start + node.len()))
        };
        let nodes =
            self.metadata.get_or_init(|| self.metadata_text.lines().filter_map(locate).collect());
        let range = nodes.get(&id.strip_prefix('!')?.parse().ok()?)?;
        Some(self.metadata_text[range.clone()].trim_start_matches("distinct "))
    }

    /// The elements of a `!{...}` node.
    pub fn tuple(&self, id: &str) -> impl Iterator<Item = &'s str> + use<'s> {
        let elements = self.node(id).and_then(|node| node.strip_prefix("!{")?.strip_suffix('}'));
        split_outside_brackets(elements.unwrap_or_default(), b',')
    }

    /// The compiler that `!llvm.ident` names.
    pub fn compiler(&self) -> Option<&'s str> {
        let value = |id: &str| {
            let key = format!(" {id} = !{{");
            let start = memmem::find(self.metadata_text.as_bytes(), key.as_bytes())? + key.len();
            Some(split_line(&self.metadata_text[start..]).0)
        };
        value(value("!llvm.ident")?.split([',', '}']).next()?)?.split('"').nth(1)
    }

    /// Where the `debug-location` in an instruction's trailer points, in the innermost inlined function.
    pub fn source_location(&self, trailer: &str) -> Option<SourceLocation> {
        self.locate(debug_location(trailer)?)
    }

    /// The same, from the [`debug_location`] alone.
    pub fn locate(&self, written: &str) -> Option<SourceLocation> {
        let location = self.node(written).unwrap_or(written);
        self.place(location, self.node(field(location, "scope")?)?)
    }

    /// The same, then that of each call that the instruction was inlined at.
    pub fn source_locations(&self, trailer: &str) -> Vec<SourceLocation> {
        const MOST_INLINED: usize = 64;
        let innermost = debug_location(trailer).map(|it| self.node(it).unwrap_or(it));
        let frames =
            std::iter::successors(innermost, |location| self.node(field(location, "inlinedAt")?));
        let place = |location| self.place(location, self.node(field(location, "scope")?)?);
        frames.take(MOST_INLINED).filter_map(place).collect()
    }

    /// The name of a `!DILocalVariable`, and where it is declared.
    pub fn variable(&self, id: &str) -> Option<(String, Option<SourceLocation>)> {
        let node = self.node(id)?;
        let name = unescape(field(node, "name")?.trim_matches('"')).into_owned();
        Some((name, self.place(node, node)))
    }

    fn place(&self, with_line: &str, with_file: &str) -> Option<SourceLocation> {
        let line = field(with_line, "line")?.parse().ok().filter(|&line| line > 0)?;
        let file = self.node(field(with_file, "file")?)?;
        Some(SourceLocation {
            file: unescape(field(file, "filename")?.trim_matches('"')).into_owned(),
            line,
        })
    }
}

/// That of an instruction's trailer, as it is written: `!7`, or the node itself.
pub fn debug_location(trailer: &str) -> Option<&str> {
    split_outside_brackets(trailer.split_once("debug-location ")?.1, b',').next()
}

/// A field of a node such as `!DILocation(line: 3, scope: !9)`.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let fields = node.split_once('(')?.1.strip_suffix(')')?;
    split_outside_brackets(fields, b',')
        .find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
}

/// Outside strings and comments, IR is printable ASCII.
fn stray_character(line: &str) -> Option<&str> {
    let is_stray = |byte: u8| !matches!(byte, b'\t' | b' '..=b'~');
    // A fold has no early exit, so it is vectorised.
    if !line.bytes().fold(false, |any, byte| any | is_stray(byte)) {
        return None;
    }
    let mut is_quoted = false;
    let unquoted = line.bytes().enumerate().filter(|&(_, byte)| {
        is_quoted ^= byte == b'"';
        !is_quoted
    });
    let (at, _) =
        unquoted.take_while(|&(_, byte)| byte != b';').find(|&(_, byte)| is_stray(byte))?;
    Some(&line[at..])
}

fn split_line(text: &str) -> (&str, &str) {
    memchr::memchr(b'\n', text.as_bytes())
        .map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}

/// Splits after the brace that closes a function: it starts its line, or by hand, follows the last instruction.
fn split_body(text: &str) -> (&str, &str) {
    let closes = |&at: &usize| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        before.is_empty()
            || ["\n", "ret void", "unreachable"].iter().any(|end| before.ends_with(end))
    };
    text.split_at(
        memchr::memchr_iter(b'}', text.as_bytes()).find(closes).map_or(text.len(), |at| at + 1),
    )
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-')
}

/// Splits the name off the text that follows an `@`.
pub(super) fn global_name(text: &str) -> (Cow<'_, str>, &str) {
    if let Some((name, rest)) = text.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
        return (unescape(name), rest);
    }
    let (name, rest) =
        text.split_at(text.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(text.len()));
    (name.into(), rest)
}

/// Undoes LLVM's `\\` and `\XX` escapes.
fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        let byte = escape.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.extend(before.bytes().chain([byte.unwrap_or(b'\\')]));
        rest =
            if byte.is_some() { &escape[2..] } else { escape.strip_prefix('\\').unwrap_or(escape) };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"  target triple = "amdgcn-amd-amdhsa"
  @smem = external addrspace(3) global [0 x i8], align 16
  @smem2 = internal addrspace(3) global [4 x i8] poison
  define amdgpu_kernel void @"a\22b"(ptr addrspace(1) %p) #0 !reqd_work_group_size !1 {
    store { i8 } zeroinitializer, ptr addrspace(3) @smem
    ret void
  }
  define void @helper() "amdgpu-num-vgpr"="12" { store i8 0, ptr addrspace(3) @smem2 ret void }
  attributes #0 = { nounwind memory(read, argmem: none) "target-cpu"="gfx942" }
  !llvm.ident = !{!0}
  !0 = !{!"clang version 22.1.0"}
  !1 = !{i32 64, i32 2, i32 1}
  !2 = !DIFile(filename: "k.cl", directory: "/src")
  !3 = distinct !DISubprogram(name: "k", file: !2, line: 1)
  !4 = !DILocation(line: 17, column: 3, scope: !3)
"#;

    #[test]
    fn reads_signatures_attributes_and_metadata() {
        let module = IrModule::parse(MODULE);
        let (kernel, helper) =
            (module.function("a\"b").unwrap(), module.function("helper").unwrap());
        assert_eq!((kernel.calling_convention, helper.calling_convention), ("amdgpu_kernel", ""));
        assert_eq!(module.attributes(kernel)["target-cpu"], "gfx942");
        assert_eq!(module.attributes(helper)["amdgpu-num-vgpr"], "12");
        assert_eq!(module.required_workgroup_size(kernel), Some([64, 2, 1]));
        assert_eq!(
            (module.names_dynamic_lds(kernel), module.names_dynamic_lds(helper)),
            (true, false)
        );
        assert_eq!(module.compiler(), Some("clang version 22.1.0"));
    }

    #[test]
    fn debug_locations_may_be_named_or_inline() {
        let module = IrModule::parse(MODULE);
        let at = |line| Some(SourceLocation { file: "k.cl".into(), line });
        assert_eq!(module.source_location("debug-location !4"), at(17));
        assert_eq!(module.source_location("debug-location !DILocation(line: 5, scope: !3)"), at(5));
    }
}
