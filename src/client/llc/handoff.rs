//! Carries `llvm.amdgcn.regalloc.handoff` through an llc that does not know it.
//!
//! Each call becomes a piece of inline assembly with a text of its own. No pass can take two of them
//! for one value, or merge them behind a PHI, since assembly cannot be selected at run time. Like
//! the intrinsic, a marker has no side effects: it can move, and is deleted when unused.

use std::fmt::Write;

use model::{Error, Result};
use rustc_hash::FxHashSet;
use target::Target;

const INTRINSIC: &str = "@llvm.amdgcn.regalloc.handoff";
const MARKER: &str = "\"; regalloc handoff ";
/// By mode.
const PSEUDOS: [&str; 3] =
    ["REGALLOC_HANDOFF_AV", "REGALLOC_HANDOFF_VGPR", "REGALLOC_HANDOFF_AGPR"];
const AGPR_MODE: usize = 2;

/// The characters of IR that are outside strings and comments, with their offsets.
fn code(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut closer = None;
    text.bytes().enumerate().filter(move |&(_, byte)| {
        let was_open = closer.is_none();
        closer = match (closer, byte) {
            (None, b'"') => Some(b'"'),
            (None, b';') => Some(b'\n'),
            _ => closer.filter(|&closer| closer != byte),
        };
        was_open && closer.is_none()
    })
}

/// The IR with a marker for each handoff, line for line; `None` if it has none. `use_av` lets
/// markers take either bank, as handoffs do.
pub fn mark(ir: &str, target: Target, use_av: bool) -> Result<Option<String>> {
    if !ir.contains(INTRINSIC) {
        return Ok(None);
    }
    let any = if use_av && target.has_matrix_instructions() { "^VA" } else { "v" };
    let mut marked = String::new();
    let mut copied = 0;
    let mut count = 0;
    for (at, _) in code(ir).filter(|&(at, byte)| byte == b'@' && ir[at..].starts_with(INTRINSIC)) {
        let Some(rest) = ir[at + INTRINSIC.len()..].trim_start().strip_prefix('(') else {
            continue;
        };
        let line_start = ir[..at].rfind('\n').map_or(0, |newline| newline + 1);
        if at < copied || ir[line_start..].trim_start().starts_with("declare") {
            continue;
        }
        let fail = |message: String| Error::bad_input(message).at(ir, at);
        let (value, mode, length) = arguments(rest)
            .ok_or_else(|| fail("a handoff takes two arguments: a value and a mode".to_owned()))?;
        let mode = mode.split_whitespace().last().unwrap_or_default();
        let mode =
            mode.parse().ok().filter(|&mode: &usize| mode < PSEUDOS.len()).ok_or_else(|| {
                fail(format!("the handoff has mode {mode:.40}, a mode outside 0 to 2"))
            })?;
        if mode == AGPR_MODE && !target.has_matrix_instructions() {
            return Err(fail(format!(
                "a mode 2 handoff needs AGPRs, and {} is a target without matrix instructions",
                target.name()
            )));
        }
        // The `a` also keeps LLVM from inferring that the function or its callers need no AGPRs.
        let result = [any, "v", "a"][mode];
        count += 1;
        marked.push_str(&ir[copied..at]);
        let _ = write!(
            marked,
            "asm {MARKER}{mode} {count}\", \"={result},{any}\"({value}) \
             nounwind willreturn memory(none) nomerge noduplicate"
        );
        copied = ir.len() - rest.len() + length;
        marked.extend(ir[at..copied].matches('\n').skip(value.matches('\n').count()));
    }
    Ok((count > 0).then(|| marked + &ir[copied..]))
}

/// The two arguments that follow an opening bracket, and their length with the closing one.
fn arguments(text: &str) -> Option<(&str, &str, usize)> {
    let mut depth = 0_usize;
    let mut comma = None;
    for (at, byte) in code(text) {
        match byte {
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            b')' => return comma.map(|comma| (&text[..comma], &text[comma + 1..at], at + 1)),
            b',' if depth == 0 => comma = Some(at),
            _ => {}
        }
    }
    None
}

/// llc's MIR with each marker turned into its pseudo.
pub fn to_pseudos(mir: &str) -> Result<String> {
    let mut output = String::with_capacity(mir.len());
    for document in mir.split_inclusive("\n...\n") {
        let markers = || document.lines().filter_map(Marker::parse);
        let mut in_agprs = FxHashSet::default();
        for marker in markers() {
            let marker = marker?;
            in_agprs.extend((marker.mode == AGPR_MODE).then(|| register(marker.result)).flatten());
        }
        let ids = document.lines().filter_map(|line| {
            line.strip_prefix("  - { id: ")?.split(',').next()?.parse::<u32>().ok()
        });
        let mut last_register = ids.max().unwrap_or(0);
        let in_vectors = markers().next().map(|_| vector_dwords(document)).unwrap_or_default();

        for line in document.split_inclusive('\n') {
            if let Some(marker) = Marker::parse(line).transpose()? {
                let Marker { mode, result, source, location } = marker;
                let _ =
                    writeln!(output, "    {result} = nomerge {} {source}{location}", PSEUDOS[mode]);
            } else if let Some((start, rest)) = line.split_once(" V_READFIRSTLANE_B32 ")
                && let Some((source, end)) = rest.split_once(',')
                && register(source).is_some_and(|id| in_agprs.contains(&id))
            {
                // llc lets this read an AGPR that inline assembly wrote, which the hardware cannot.
                last_register += 1;
                let _ = writeln!(output, "    %{last_register}:vgpr_32 = COPY {source}");
                let _ = write!(output, "{start} V_READFIRSTLANE_B32 %{last_register},{end}");
            } else if !in_vectors.is_empty() && line.contains("INLINEASM &") {
                let line = read_first_lanes(line, &in_vectors, &mut last_register, &mut output);
                output.push_str(&line);
            } else {
                output.push_str(line);
            }
        }
    }
    Ok(output)
}

/// The virtual registers of the 32-bit vector classes.
fn vector_dwords(document: &str) -> FxHashSet<u32> {
    let entries = document.lines().filter_map(|line| {
        let (id, rest) = line.strip_prefix("  - { id: ")?.split_once(", class: ")?;
        let is_vector =
            ["vgpr_32,", "agpr_32,", "av_32,"].iter().any(|class| rest.starts_with(class));
        id.parse().ok().filter(|_| is_vector)
    });
    entries.collect()
}

/// llc hands a marker's vector result straight to inline assembly that asked for an SGPR. Writes what reads the
/// first lane of each such operand, and returns the line that uses those.
fn read_first_lanes(
    line: &str,
    in_vectors: &FxHashSet<u32>,
    last_register: &mut u32,
    output: &mut String,
) -> String {
    let mut operands: Vec<String> = line.trim_end().split(", ").map(str::to_owned).collect();
    for index in 1..operands.len() {
        let source = register(&operands[index]).filter(|id| in_vectors.contains(id));
        if let Some(source) = source.filter(|_| operands[index - 1].contains("reguse:S")) {
            let [vector, scalar] = [*last_register + 1, *last_register + 2];
            let _ = writeln!(
                output,
                "    %{vector}:vgpr_32 = COPY %{source}\n    \
                 %{scalar}:sreg_32_xm0 = V_READFIRSTLANE_B32 %{vector}, implicit $exec"
            );
            operands[index] = format!("%{scalar}");
            *last_register = scalar;
        }
    }
    operands.join(", ") + "\n"
}

/// The number of the virtual register in an operand.
fn register(operand: &str) -> Option<u32> {
    operand.split_once('%')?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

struct Marker<'a> {
    mode: usize,
    result: &'a str,
    source: &'a str,
    /// The debug location with the comma before it, or nothing.
    location: &'a str,
}

impl<'a> Marker<'a> {
    /// From `INLINEASM &"…", flags, regdef, def %2, reguse, %1`, in either spelling of the flags.
    fn parse(line: &'a str) -> Option<Result<Self>> {
        let (flags, rest) = line.trim_end().split_once("INLINEASM &")?;
        let rest = rest.strip_prefix(MARKER).filter(|_| flags.starts_with("    "))?;
        let (operands, location) =
            rest.split_at(rest.find(", debug-location").unwrap_or(rest.len()));
        let mut registers = operands.split(", ").filter(|operand| operand.contains(['%', '$']));
        let marker = || {
            Some(Self {
                mode: operands.get(..1)?.parse().ok().filter(|&mode| mode < PSEUDOS.len())?,
                result: registers.next()?.strip_prefix("def ")?,
                source: registers.next()?,
                location,
            })
        };
        Some({ marker }().ok_or_else(|| {
            Error::unsupported(format!(
                "llc gave a handoff a form that is not known: {:.300}",
                line.trim()
            ))
        }))
    }
}
