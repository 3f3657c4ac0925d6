//! Tells files apart by their contents.

use memchr::memmem;
use model::text::decode;
use object::read::elf::ElfFile64;

use super::bitcode::{Bitcode, is_host_triple};
use super::container::{self, Container};
use super::{log, offload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    Mir,
    LlvmIr,
    Bitcode,
    Assembly,
    CodeObject,
    /// A clang offload bundle or offload binary, or a host binary that has device code.
    OffloadBundle,
    /// A build's output, with the remarks of `-Rpass-analysis=kernel-resource-usage`.
    Log,
    Container,
    /// Triton's `.json`.
    LaunchFile,
    Unknown,
}

impl FileKind {
    /// Whether the file holds compiled kernels.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Assembly | Self::CodeObject | Self::OffloadBundle | Self::Log)
    }
}

/// Other architectures' binaries, and YAML or JSON for other tools, are [`FileKind::Unknown`].
pub fn kind(bytes: &[u8]) -> FileKind {
    const ENOUGH_FOR_COMPILER_OUTPUT: usize = 8192;
    let head = &bytes[..bytes.len().min(ENOUGH_FOR_COMPILER_OUTPUT)];
    if is_code_object(bytes) && !offload::has_more_after_it(bytes) {
        let is_debug = ElfFile64::parse(bytes).is_ok_and(|elf| offload::is_split_debug_file(&elf));
        return if is_debug { FileKind::Unknown } else { FileKind::CodeObject };
    } else if is_bitcode(bytes) {
        return FileKind::Bitcode;
    } else if Container::of(head).is_some() {
        return FileKind::Container;
    } else if sealed(bytes).is_some() {
        return FileKind::Unknown;
    } else if is_text(head) {
        let in_whole = || text_kind(bytes).filter(|_| bytes.len() > head.len());
        let is_log = || log::has_remarks(&decode(bytes)).then_some(FileKind::Log);
        if let Some(kind) = text_kind(head).or_else(in_whole).or_else(is_log) {
            return kind;
        }
    }
    if offload::is_holder(bytes) { FileKind::OffloadBundle } else { FileKind::Unknown }
}

/// Whether an ELF file has yet to be linked.
pub fn is_relocatable(elf: &[u8]) -> bool {
    const ET_REL: u8 = 1;
    elf.get(16) == Some(&ET_REL)
}

pub fn is_code_object(bytes: &[u8]) -> bool {
    const EM_AMDGPU: [u8; 2] = [224, 0];
    bytes.starts_with(b"\x7fELF") && bytes.get(18..20) == Some(&EM_AMDGPU)
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..])
}

pub fn is_text(head: &[u8]) -> bool {
    const BYTES: usize = 64;
    !head.starts_with(offload::BUNDLE_MAGIC)
        && !decode(&head[..head.len().min(BYTES)]).contains('\0')
}

/// The constant data of LLVM IR or bitcode for some other processor, where any device code would be.
pub fn host_data(bytes: &[u8]) -> Option<Vec<u8>> {
    if is_bitcode(bytes) {
        let bitcode = Bitcode::read(bytes).ok()?;
        return is_host_triple(&bitcode.triple).then_some(bitcode.data);
    }
    let text = decode(bytes);
    let triple = text
        .lines()
        .find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1))?;
    is_host_triple(triple).then(|| offload::spelled_out(text.as_bytes()))
}

/// What shows of a code object, or of a packed stream, that is cut into pages or written another way.
const TRACES: [&[u8]; 6] = [
    offload::CODE_OBJECT_MAGIC,
    offload::BUNDLE_MAGIC,
    b"amdhsa.kernels",
    b"amdgcn-amd-amd",
    b"1AY&SY",
    b"\xfd7zXZ\0",
];

fn has_any(bytes: &[u8], marks: &[&[u8]]) -> bool {
    marks.iter().any(|mark| memmem::find(bytes, mark).is_some())
}

/// Whether data of no known layout has a sign of device code, or of something packed. A target's name in text is none.
pub fn shows_code(bytes: &[u8]) -> bool {
    const PACKED: [&[u8]; 3] = [b"\x28\xb5\x2f\xfd", b"\x1f\x8b\x08\0", b"CCOB"];
    const TEXT: [&[u8]; 3] = [b".amdhsa_kernel", b"amdgpu_kernel", offload::SPELLED_CODE_OBJECT];
    match bytes.contains(&0) {
        true => {
            has_any(bytes, &TRACES) || has_any(bytes, &PACKED) || Container::of(bytes).is_some()
        }
        false => has_any(bytes, &TEXT),
    }
}

/// What a file that holds or may hold AMDGPU code is, if it is of a kind that we cannot open.
pub fn sealed(bytes: &[u8]) -> Option<&'static str> {
    let has = |marks: &[&[u8]]| has_any(bytes, marks);
    Some(match bytes {
        [b'K', b'P', b'A', b'K', ..] => {
            "it is a kpack file; post the libraries from before their device code was moved out"
        }
        [0xed, 0xab, 0xee, 0xdb, ..] => "it is an RPM package; unpack it",
        [b'7', b'z', 0xbc, 0xaf, ..]
        | [b'R', b'a', b'r', b'!', 0x1a, ..]
        | [0x04, 0x22, 0x4d, 0x18, ..]
        | [b'L', b'Z', b'I', b'P', 0 | 1, ..]
        | [0x89, b'L', b'Z', b'O', ..]
        | [0x1f, 0x9d, 0x8c..=0x90, ..]
        | [b'M', b'S', b'C', b'F', 0, ..]
        | [b'h', b's', b'q', b's', _, _, _, 0, ..] => {
            "it is a 7z, RAR, LZ4, lzip, lzop, compress, CAB or SquashFS archive; unpack it"
        }
        [b'#', b'!', ..]
            if has(&[b"\n\x1f\x8b\x08", b"\n\x28\xb5\x2f\xfd", b"\n\xfd7zXZ", b"\nBZh91AY"]) =>
        {
            "it is a script with an archive at its end; unpack it"
        }
        _ if bytes.starts_with(b"version https://git-lfs.github.com/spec/") => {
            "it is a Git LFS pointer, and not the file itself; run `git lfs pull`"
        }
        _ if container::is_write_ahead_log(bytes) && shows_code(bytes) => {
            "it is the write-ahead log of an SQLite database, and may hold kernels; unpack the two into one folder"
        }
        // A code object that a pickle has as plain bytes is found like any other.
        [0x80, 2..=5, .., b'.']
            if has(&[offload::SPELLED_CODE_OBJECT])
                || has(&TRACES) && !offload::is_holder(bytes) =>
        {
            "it is a Python pickle that may hold kernels, as FlyDSL's cache does; post their assembly or code objects"
        }
        [0x03, 0x02, 0x23, 0x07, ..] if has(&[b"amdgcn"]) => {
            "it is SPIR-V, which is compiled only when it is loaded"
        }
        _ => return None,
    })
}

/// Whether a file of no known kind goes on as a packed one does. What it holds would not show in a search.
pub fn lacks_only_its_first_byte(bytes: &[u8]) -> bool {
    const ENDS: [&[u8]; 9] = [
        b"QLite format 3\0",
        b"COB\x01\0",
        b"COB\x02\0",
        b"COB\x03\0",
        b"\xb5\x2f\xfd",
        b"\x2a\x4d\x18",
        b"7zXZ\0",
        b"K\x03\x04",
        b"<arch>\n",
    ];
    let rest = bytes.get(1..).unwrap_or_default();
    ENDS.iter().any(|end| rest.starts_with(end))
        || matches!(rest, [0x8b, 8, 0 | 8, ..] | [b'Z', b'h', _, b'1', b'A', b'Y', ..])
}

/// What a file of no kind that we read is, and what to give in its place. None for text that may be meant as MIR.
pub fn describe(bytes: &[u8]) -> Option<String> {
    const INSTEAD: &str =
        "give AMDGPU MIR, assembly, a code object, or a library that has device code";
    if let Some(what) = sealed(bytes) {
        return Some(what.to_owned());
    }
    let what = match bytes {
        [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, 0xff, ..] | [b'G', b'I', b'F', b'8', ..] => {
            "a picture"
        }
        [b'%', b'P', b'D', b'F', ..] => "a PDF",
        [0x7f, b'E', b'L', b'F', ..] if bytes.get(18) == Some(&190) => "NVIDIA's machine code",
        [0x7f, b'E', b'L', b'F', ..] => {
            "a binary with no AMDGPU code, or only its debug information"
        }
        _ if Container::of(bytes).is_some() => {
            return Some("it is an archive, which only the command line opens: use wavegauge submit or analyze".into());
        }
        _ if !is_text(bytes) => "binary data of no kind that is known",
        _ => return describe_text(&decode(&bytes[..bytes.len().min(1 << 20)])),
    };
    Some(format!("it is {what}; {INSTEAD}"))
}

fn describe_text(text: &str) -> Option<String> {
    let has_line = |starts: &[&str]| {
        text.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
    };
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let (what, instead) = if has_line(&[
        "# Machine code for function",
        "# *** IR Dump",
        "*** IR Dump",
    ]) {
        (
            "a -print-after dump, which is not MIR",
            "write MIR with -stop-after or -stop-before in its place",
        )
    } else if has_line(&["body:", "name:"]) && has(&["bb."]) {
        return None;
    } else if has_line(&[".version "]) && has_line(&[".target sm_"]) {
        ("PTX, for NVIDIA's GPUs", "compile for an AMD GPU, with --offload-arch")
    } else if has(&["file format elf64-amdgpu"]) {
        ("llvm-objdump's listing", "give the code object itself")
    } else if has(&["@triton.jit", "tt.func", "func.func"]) || has_line(&["import ", "def "]) {
        ("source code for Python or MLIR", "give what it compiles to, such as Triton's cache")
    } else if has(&["__global__", "__kernel", "__device__", "kernel void"])
        || has_line(&["#include", "template", "int main"])
    {
        (
            "source code",
            "compile it, and give the object, or MIR from -S -mllvm -stop-before=machine-scheduler",
        )
    } else if has_line(&[".text", ".section", ".globl"]) {
        ("assembly with no AMDGPU kernel", "give the device's, from --cuda-device-only -S")
    } else if has_line(&["<!DOCTYPE", "<!doctype", "<html"]) {
        ("a web page", "download the raw file")
    } else if has(&["warning:", "error:", "Building ", "Linking "]) {
        ("a log with no resource remarks", "build with -Rpass-analysis=kernel-resource-usage")
    } else {
        return None;
    };
    Some(format!("it is {what}; {instead}"))
}

/// The first line that is no comment says which language the text can be in, and a word of that
/// language confirms it. `None` if more text could still decide.
fn text_kind(bytes: &[u8]) -> Option<FileKind> {
    let text = decode(bytes);
    let is_comment = |line: &str| [";", "#", "//", "/*", "*"].iter().any(|c| line.starts_with(c));
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line));
    let first = lines().next()?;
    let opens_with = |words: &[&str]| words.iter().any(|word| first.starts_with(word));
    let has_line = |words: &[&str]| lines().any(|line| words.iter().any(|w| line.starts_with(w)));
    let has_value = |line: &str, key: &str| {
        line.strip_prefix(key).is_some_and(|value| value.trim_start().starts_with('|'))
    };

    if first.starts_with('{') {
        let is_launch = text.contains("\"num_warps\"") && text.contains("\"shared\"");
        return is_launch.then_some(FileKind::LaunchFile);
    }
    if has_value(first, "---") {
        return Some(FileKind::Mir);
    }
    if opens_with(&[
        "source_filename",
        "target ",
        "define ",
        "declare ",
        "module asm",
        "@",
        "%",
        "$",
    ]) {
        return has_line(&["define ", "target triple"]).then_some(FileKind::LlvmIr);
    }
    let word = first.split_whitespace().next()?;
    let is_key_or_label = word.contains(':');
    let opens_assembly =
        word.starts_with('.') || is_key_or_label || first.contains('=') || text.contains("*/");
    // Programs that write assembly have its directives in their strings.
    let is_program = || has_line(&["import ", "def ", "from ", "return ", "namespace ", "```"]);
    if opens_assembly
        && has_line(&[".amdgcn_target", ".amdhsa_kernel", ".amd_amdgpu_isa", ".amdgpu_hsa_kernel"])
        && (word.starts_with('.') || !is_program())
    {
        return Some(FileKind::Assembly);
    }
    let is_mir = (word == "---" || is_key_or_label)
        && has_line(&["name:"])
        && (has_line(&["tracksRegLiveness:", "machineFunctionInfo:"])
            || lines().any(|line| has_value(line, "body:")) && has_line(&["bb."]));
    is_mir.then_some(FileKind::Mir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_told_by_its_contents_however_it_is_saved() {
        let long_comment = format!("{}name: f\nbody: |\n  bb.0:\n", "# CHECK: x\n".repeat(2000));
        for (text, expected) in [
            ("--- |\n  target triple = \"amdgcn\"\n", FileKind::Mir),
            ("; llc -mcpu=gfx942\n\n--- |\n  ; ModuleID = 'm'\n", FileKind::Mir),
            ("---\nname: f\nbody:   |\n  bb.0:\n", FileKind::Mir),
            (&long_comment, FileKind::Mir),
            ("; ModuleID = 'm'\ntarget triple = \"amdgcn\"\n", FileKind::LlvmIr),
            ("define void @f() {\n  ret void\n}\n", FileKind::LlvmIr),
            ("\t.text\n\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx90a\"\n", FileKind::Assembly),
            ("{\"num_warps\": 4, \"shared\": 0}", FileKind::LaunchFile),
            ("{\"child_paths\": {}}", FileKind::Unknown),
            ("name: CI\njobs:\n  body: |\n    Thanks!\n", FileKind::Unknown),
            ("\t.text\nmain:\n\tret\n", FileKind::Unknown),
            ("# Notes\n\nMIR has\nname: f\nbody: |\n  bb.0:\n", FileKind::Unknown),
            ("", FileKind::Unknown),
        ] {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let bare_cr = text.replace('\n', "\r");
            for bytes in [text.as_bytes(), windows.as_bytes(), &utf16, bare_cr.as_bytes()] {
                assert_eq!(kind(bytes), expected, "{text:.60}");
            }
        }
    }
}
