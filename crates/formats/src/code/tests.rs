use std::cell::Cell;
use std::fmt::Write;
use std::io::Write as _;
use std::process::{Command, Stdio};

use model::{FindingCode, Limits, Mix};
use rustc_hash::{FxHashMap, FxHashSet};
use target::isa::Dialect;

mod loops;

use super::decode::Decoder;
use super::{Memo, Walker};
use crate::{BinaryFile, FileKind, Kernel, Surveys, kind};

/// None if LLVM is not installed, which CI does not allow.
fn llvm(tool: &str, flags: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut command = Command::new(format!("{tool}-22"));
    let Ok(mut child) = command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
    else {
        assert!(std::env::var_os("CI").is_none(), "{tool}-22 is not installed");
        return None;
    };
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{tool} {flags:?} failed");
    Some(output.stdout)
}

fn assemble(cpu: &str, text: &str) -> Option<Vec<u8>> {
    llvm(
        "llvm-mc",
        &["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={cpu}"), "-filetype=obj"],
        text.as_bytes(),
    )
}

/// The text and the words of a line, without the address and the target of a branch.
fn parts(line: &str) -> Option<(u64, String)> {
    let (text, comment) = line.strip_prefix('\t')?.rsplit_once("// ")?;
    let (address, words) = comment.split_once(':')?;
    let words = words.split(" <").next()?.split(" ; ").next()?;
    Some((
        u64::from_str_radix(address, 16).ok()?,
        Vec::from_iter(text.split_whitespace()).join(" ") + words,
    ))
}

const SLOT_BYTES: usize = 32;

/// Some encodings crash llvm-objdump. Their slots are found by halving, and left out.
fn objdump_slots(
    object: &std::path::Path,
    wave_size: u32,
    slots: std::ops::Range<usize>,
) -> String {
    let mut objdump = Command::new("llvm-objdump-22");
    objdump.arg("-d").arg(object).arg(format!("--mattr=+wavefrontsize{wave_size}"));
    objdump.arg(format!("--start-address={}", slots.start * SLOT_BYTES));
    objdump.arg(format!("--stop-address={}", slots.end * SLOT_BYTES));
    let output = objdump.env("LLVM_DISABLE_SYMBOLIZATION", "1").output().unwrap();
    let middle = slots.start.midpoint(slots.end);
    match output.status.success() {
        true => String::from_utf8(output.stdout).unwrap(),
        false if slots.len() <= 1 => String::new(),
        false => [slots.start..middle, middle..slots.end]
            .map(|half| objdump_slots(object, wave_size, half))
            .concat(),
    }
}

#[test]
fn random_encodings_of_every_opcode_are_printed_as_llvm_objdump_prints_them() {
    // docs/reference/accuracy.md says what these are.
    const KNOWN_FAULTS: usize = 140;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut met = FxHashSet::default();
    let mut tried = 0;
    let mut wrong = Vec::new();
    for (cpu, wave_size) in Dialect::examples() {
        let dialect = Dialect::named(cpu, wave_size).unwrap();
        let mut slots = Vec::new();
        for form in dialect.forms() {
            if met.insert(form.opcode().name()) || rng.u64(..32) == 0 {
                let (word, size) =
                    form.example(rng.u128(..) & if rng.bool() { rng.u128(..) } else { !0 });
                let literal = *rng
                    .choice(&[rng.clone().u64(..), 1, 0x3f80_0000, 0x3c00, u64::MAX >> 32])
                    .unwrap();
                let mut slot = [&word.to_le_bytes()[..size], &literal.to_le_bytes()].concat();
                slot.resize(SLOT_BYTES, 0);
                slots.push(slot);
            }
        }
        let mut text = String::new();
        for (index, slot) in slots.iter().enumerate() {
            let words = Vec::from_iter(
                slot.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).to_string()),
            );
            writeln!(text, ".type f{index},@function\nf{index}: .long {}", words.join(","))
                .unwrap();
        }
        let Some(object) = assemble(cpu, &text) else { return };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, object).unwrap();
        let listing = objdump_slots(file.path(), wave_size, 0..slots.len());
        let theirs: FxHashMap<u64, String> = listing.lines().filter_map(parts).collect();
        for (index, slot) in slots.iter().enumerate() {
            let (mut decoder, mut line) = (
                Decoder::new(dialect, slot, (index * SLOT_BYTES) as u64).like_objdump(),
                String::new(),
            );
            decoder.advance();
            decoder.write_line(("f", 0), &mut line);
            let (address, ours) = parts(line.trim_end()).unwrap();
            // What LLVM prints with a complaint is no instruction.
            let Some(theirs) =
                theirs.get(&address).filter(|text| !text.contains("/*") && !text.contains("INV"))
            else {
                continue;
            };
            tried += 1;
            wrong.extend(
                (ours != *theirs).then(|| format!("{cpu}/{wave_size}: {ours}, and not {theirs}")),
            );
        }
    }
    let misread = Vec::from_iter(wrong.iter().filter(|line| !line.contains(": .long")));
    println!(
        "of {tried}, {} are misread and {} left as data:\n{}",
        misread.len(),
        wrong.len() - misread.len(),
        wrong.join("\n")
    );
    assert!(tried > 20_000 && wrong.len() <= KNOWN_FAULTS);
}

#[test]
fn high_halves_are_read_where_the_tables_have_none() {
    let dialect = Dialect::named("gfx1201", 32).unwrap();
    for (word, text) in [
        (0x7e0a_3985_u64, "v_mov_b16_e32 v5.l, v5.h"),
        (0x0201_0100_d59c_4081, "v_mov_b16_e64 v129.h, v0.l op_sel:[0,1]"),
        (0x7f90_1551, "v_cvt_f16_f32_e32 v72.h, v81"),
        (0x7f90_15d1, "v_cvt_f16_f32_e32 v72.h, v209"),
        (0x7f90_1785, "v_cvt_f32_f16_e32 v200, v5.h"),
    ] {
        let (code, mut line) = (word.to_le_bytes(), String::new());
        let mut decoder = Decoder::new(dialect, &code, 0);
        decoder.advance();
        decoder.write_line(("f", 0), &mut line);
        assert_eq!(line.split("//").next().unwrap().trim(), text);
    }
}

#[test]
fn sources_that_are_hard_to_learn_and_older_compilers_compares_are_read() {
    for (cpu, wave_size, word, text) in [
        ("gfx1030", 32, 0x0002_080c_d4b4_0000_u64, "v_cmpx_gt_i64_e64 s[12:13], v[4:5]"),
        (
            "gfx1201",
            32,
            0x1a02_c38c_cc40_4080,
            "v_wmma_f32_16x16x16_f16 v[128:135], v[140:143], v[97:100], 0",
        ),
        ("gfx942", 64, 0x0002_080e_d0e3_0004, "v_cmp_le_i64_e64 s[4:5], s[14:15], v[4:5]"),
        ("gfx942", 64, 0x0002_0881_d0e1_0004, "v_cmp_lt_i64_e64 s[4:5], 1, v[4:5]"),
        ("gfx942", 64, 0x0002_0882_d0e1_0004, "v_cmp_lt_i64_e64 s[4:5], 2, v[4:5]"),
    ] {
        let (code, mut line) = (word.to_le_bytes(), String::new());
        let mut decoder = Decoder::new(Dialect::named(cpu, wave_size).unwrap(), &code, 0);
        decoder.advance();
        decoder.write_text(&mut line);
        assert_eq!(line, text);
    }
}

#[test]
fn noise_never_panics() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        fuzzing::decoder(&Vec::from_iter(std::iter::repeat_with(|| rng.u8(..)).take(401)));
    }
}

/// A kernel with this code, 32 VGPRs and some scratch, and any functions after it.
fn source(cpu: &str, code: &str, functions: &str) -> String {
    let offset = if matches!(cpu, "gfx90a" | "gfx942") { ".amdhsa_accum_offset 16" } else { "" };
    format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--{cpu}\"\n.text\n.p2align 8\n.type k,@function\nk:\n{code}\n.Lend:\n.size k, .Lend-k\n{functions}
         .rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 32\n.amdhsa_next_free_sgpr 40\n{offset}
         .amdhsa_private_segment_fixed_size 16\n.end_amdhsa_kernel\n"
    )
}

fn read(bytes: &[u8]) -> Kernel {
    read_beside(&Surveys::new(analysis::shape), bytes)
}

fn read_beside(surveys: &Surveys, bytes: &[u8]) -> Kernel {
    let (file, limits) =
        (BinaryFile { bytes, kind: kind(bytes), fallback: None }, Limits::default());
    assert!(matches!(file.kind, FileKind::Assembly | FileKind::CodeObject));
    let target = file.targets(&limits).unwrap().remove(0);
    file.read(&target, Some(surveys), &limits).unwrap().kernels.remove(0)
}

/// From the assembly, which must agree with its code object.
fn kernel_with(cpu: &str, code: &str, functions: &str) -> Kernel {
    let text = source(cpu, code, functions);
    let kernel = read(text.as_bytes());
    if let Some(object) = assemble(cpu, &text) {
        let assembled = read(&object);
        assert_eq!((&assembled.shape, &assembled.findings), (&kernel.shape, &kernel.findings));
    }
    kernel
}

fn in_loops(cpu: &str, code: &str) -> Option<Mix> {
    kernel_with(cpu, code, "").shape.unwrap().mix.in_loops
}

#[test]
fn nested_loops_each_have_their_depth_and_mix() {
    let code = "global_load_dwordx4 v[0:3], v4, s[0:1]
        .Louter: ds_read_b64 v[6:7], v5
        .Linner: scratch_load_dword v8, off, off offset:4
        global_load_ushort v9, v4, s[0:1]
        s_waitcnt vmcnt(0)
        v_mfma_f32_4x4x4_16b_f16 a[0:3], v[0:1], v[2:3], a[0:3]
        s_cbranch_scc1 .Linner
        s_barrier
        s_add_u32 s2, s2, 1
        s_cbranch_vccnz .Louter
        global_store_dwordx2 v4, v[6:7], s[0:1]
        s_endpgm";
    let shape = kernel_with("gfx942", code, "").shape.unwrap();
    let inner = Mix {
        instructions: 5,
        matrix: 1,
        scratch: 1,
        loads: 1,
        load_bytes: 2,
        waits: 1,
        branches: 1,
        ..Mix::default()
    };
    let outer = Mix { instructions: 9, lds: 1, barriers: 1, salu: 1, branches: 2, ..inner };
    let loops = Vec::from_iter(
        shape.loops.unwrap().iter().map(|each| (each.depth, each.first, each.last, each.mix)),
    );
    assert_eq!(loops, [(1, 1, 9, outer), (2, 2, 6, inner)]);
    assert_eq!((shape.mix.in_loops, shape.mix.scratch_depth), (Some(outer), 2));
    assert_eq!(
        shape.mix.all,
        Mix { instructions: 12, loads: 2, load_bytes: 18, stores: 1, store_bytes: 8, ..outer }
    );
}

#[test]
fn a_cycle_with_two_entries_is_in_loops_but_is_no_loop() {
    let code = "s_cbranch_scc0 .Lb\n.La: v_mov_b32 v0, 0\n.Lb: v_mov_b32 v1, 0\ns_cbranch_scc1 .La\ns_endpgm";
    let shape = kernel_with("gfx1100", code, "").shape.unwrap();
    assert_eq!((shape.mix.in_loops.unwrap().valu, shape.loops), (2, Some(Vec::new())));
}

#[test]
fn a_long_branch_is_followed_and_an_unknown_one_leaves_the_loops_unknown() {
    let long = ".Ltop: v_mov_b32 v0, 0\ns_cbranch_scc0 .Lout\ns_getpc_b64 s[4:5]
        .Lpost: s_add_u32 s4, s4, (.Ltop-.Lpost)&4294967295\ns_addc_u32 s5, s5, (.Ltop-.Lpost)>>32\ns_setpc_b64 s[4:5]\n.Lout: s_endpgm";
    assert_eq!(in_loops("gfx900", long).unwrap().instructions, 6);
    let relative =
        ".Ltop: v_mov_b32 v0, 0\ns_cbranch_scc0 .Lout\ns_add_pc_i64 .Ltop-.Lout\n.Lout: s_endpgm";
    assert_eq!(in_loops("gfx1250", relative).unwrap().instructions, 3);
    assert_eq!(in_loops("gfx900", "s_load_dwordx2 s[4:5], s[0:1], 0\ns_setpc_b64 s[4:5]"), None);
}

#[test]
fn scratch_goes_through_the_private_buffer_wherever_that_is_moved() {
    let accesses = "buffer_store_dword v0, off, s[0:3], 0\nbuffer_load_dword v0, off, s[8:11], 0\nbuffer_load_dword v1, off, s[8:11], 0\ns_endpgm";
    let counts = |prologue: &str| {
        let all =
            kernel_with("gfx1030", &format!("{prologue}\n{accesses}"), "").shape.unwrap().mix.all;
        (all.scratch, all.loads, all.stores)
    };
    assert_eq!(counts(""), (1, 2, 0));
    assert_eq!(counts("s_mov_b64 s[10:11], s[2:3]\ns_mov_b64 s[8:9], s[0:1]"), (2, 0, 1));
}

#[test]
fn a_call_is_followed_into_its_callee() {
    let call = "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, f@rel32@lo+4\ns_addc_u32 s5, s5, f@rel32@hi+12\ns_swappc_b64 s[30:31], s[4:5]\ns_endpgm";
    let callee = ".type f,@function\nf: ds_read_b32 v40, v0\ns_setpc_b64 s[30:31]\n.size f, .-f";
    let kernel = read(source("gfx900", call, callee).as_bytes());
    assert_eq!(
        kernel.shape.unwrap().mix.in_callees.map(|mix| (mix.instructions, mix.lds)),
        Some((2, 1))
    );
    assert!(kernel.findings[0].message.contains("uses 41 VGPRs"), "{:?}", kernel.findings);
    assert_eq!(read(source("gfx900", call, "").as_bytes()).shape.unwrap().mix.in_callees, None);
}

#[test]
fn equal_code_is_surveyed_once_unless_what_is_around_it_counts() {
    thread_local!(static MEASURED: Cell<u32> = const { Cell::new(0) });
    let surveys = Surveys::new(|outline, target| {
        MEASURED.set(MEASURED.get() + 1);
        analysis::shape(outline, target)
    });
    let load = "buffer_load_dword v0, off, s[0:3], 0\ns_endpgm";
    let call = "s_call_b64 s[30:31], f\ns_endpgm";
    let callee = |code| format!(".type f,@function\nf: {code}\ns_setpc_b64 s[30:31]\n.size f, .-f");
    let no_buffer = |text: String| text.replace(".amdhsa_private_segment_fixed_size 16", "");
    for (cpu, text, is_new) in [
        ("gfx900", source("gfx900", load, ""), true),
        ("gfx900", source("gfx900", load, &callee("s_nop 0")), false),
        ("gfx900", no_buffer(source("gfx900", load, "")), true),
        ("gfx942", source("gfx942", load, ""), true),
        ("gfx900", source("gfx900", call, &callee("s_nop 0")), true),
        ("gfx900", source("gfx900", call, &callee("v_mov_b32 v40, 0")), true),
    ] {
        let Some(object) = assemble(cpu, &text) else { return };
        assert_eq!(read_beside(&surveys, &object), read(&object), "{text}");
        assert_eq!(MEASURED.take(), u32::from(is_new), "{text}");
    }
}

#[test]
fn registers_beyond_the_descriptor_are_an_error() {
    let codes = |cpu, code| {
        Vec::from_iter(kernel_with(cpu, code, "").findings.into_iter().map(|each| each.code))
    };
    assert_eq!(codes("gfx942", "v_accvgpr_write_b32 a15, v15\ns_endpgm"), []);
    for (cpu, code) in [
        ("gfx942", "v_accvgpr_write_b32 a16, v0"),
        ("gfx942", "v_accvgpr_write_b32 a0, v16"),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v33, v2"),
        ("gfx1250", "s_set_vgpr_msb 0x40\nv_mov_b32 v0 /*v256*/, v1"),
    ] {
        assert_eq!(codes(cpu, code), [FindingCode::RegistersNotGranted], "{code}");
    }
}

#[test]
fn a_stub_traps_on_every_path() {
    let is_stub = |code| kernel_with("gfx1100", code, "").shape.unwrap().is_stub;
    assert!(is_stub(".La: s_cbranch_scc1 .La\ns_trap 2"));
    assert!(is_stub(
        "s_cbranch_execnz .Lt\ns_endpgm\n.Lt: s_trap 2\n.Lh: s_sethalt 5\ns_branch .Lh"
    ));
    assert!(!is_stub(
        "s_and_saveexec_b32 s0, vcc_lo\ns_cbranch_execnz .Lt\ns_endpgm\n.Lt: s_trap 2"
    ));
    assert!(!is_stub("s_cbranch_scc1 .Le\ns_trap 2\n.Le: s_endpgm"));
    assert!(!is_stub("s_trap 3\ns_endpgm"));
}

#[test]
fn gfx7s_own_names_for_sums_are_known() {
    let code = "v_subrev_i32_e32 v1, vcc, s2, v0\nv_add_i32_e64 v1, s[0:1], s2, v1\ns_endpgm";
    assert!(read(source("gfx700", code, "").as_bytes()).shape.is_some());
}

#[test]
fn a_word_that_is_no_instruction_leaves_the_mix_unknown() {
    let Some(object) = assemble("gfx942", &source("gfx942", ".long 0xffffffff\ns_endpgm", ""))
    else {
        return;
    };
    for kernel in [read(&object), read(source("gfx942", "v_not_known v0\ns_endpgm", "").as_bytes())]
    {
        assert_eq!((kernel.shape, &kernel.findings[0].code), (None, &FindingCode::Undecoded));
    }
}

#[test]
fn gfx7_has_a_mix_from_assembly_alone() {
    let text = source(
        "gfx700",
        ".La: v_add_i32_e32 v0, vcc, 1, v0\nv_mac_legacy_f32_e32 v1, v0, v0\ns_cbranch_scc1 .La\ns_endpgm",
        "",
    );
    assert_eq!(read(text.as_bytes()).shape.unwrap().mix.in_loops.unwrap().valu, 2);
    assert_eq!(assemble("gfx700", &text).and_then(|object| read(&object).shape), None);
}

#[test]
fn remembering_instructions_changes_no_walk() {
    let (mut rng, mut memo) = (fastrand::Rng::with_seed(3), Memo::new(4096));
    for (cpu, wave_size) in Dialect::examples() {
        let dialect = Dialect::named(cpu, wave_size).unwrap();
        let forms = Vec::from_iter(dialect.forms());
        let pool = Vec::from_iter((0..300).map(|_| {
            let (word, size) = rng.choice(&forms).unwrap().example(rng.u128(..) & rng.u128(..));
            word.to_le_bytes()[..size].to_vec()
        }));
        let code = Vec::from_iter((0..3000).flat_map(|_| rng.choice(&pool).unwrap()).copied());
        let [mut plain, mut quick] = [(); 2].map(|()| Walker::default());
        let mut decoder = Decoder::new(dialect, &code, 0);
        while decoder.advance() {
            plain.step(&decoder.statement);
        }
        memo.walk(dialect, &code, 0, &mut quick);
        assert_eq!(plain.finish(), quick.finish(), "{cpu}");
    }
}
