use std::io::Write;
use std::process::Command;

use formats::BinaryFile;
use model::Rules;
use target::{Os, Target};

use super::*;

/// Equal handoffs side by side, in both arms of a branch and in a callee, and an unused one.
const KERNEL: &str = r#"target triple = "amdgcn-amd-amdhsa"
@note = addrspace(4) constant [31 x i8] c"@llvm.amdgcn.regalloc.handoff()"
declare i32 @llvm.amdgcn.regalloc.handoff(i32, i32 immarg)

define internal i32 @park(i32 %x) noinline {
  %parked = tail call i32 @llvm.amdgcn.regalloc.handoff(i32 %x, i32 2)
  ret i32 %parked
}

define amdgpu_kernel void @twins(ptr addrspace(1) %out, i32 %"x, (y", i1 %which) {
entry:
  ; @llvm.amdgcn.regalloc.handoff(i32 0, i32 9) is only a comment.
  %a = call i32 @llvm.amdgcn.regalloc.handoff(i32 %"x, (y", i32 1)
  %b = call i32 @llvm.amdgcn.regalloc.handoff(i32 %"x, (y", i32 1)
  %unused = call i32 @llvm.amdgcn.regalloc.handoff(i32 %a, i32 1)
  %sum = add i32 %a, %b
  br i1 %which, label %left, label %right
left:
  %l = call i32 @llvm.amdgcn.regalloc.handoff(i32 %sum, i32 0)
  store i32 %l, ptr addrspace(1) %out
  br label %done
right:
  %r = call i32 @llvm.amdgcn.regalloc.handoff(i32 %sum,
                                              i32 0)
  store i32 %r, ptr addrspace(1) %out
  br label %done
done:
  %c = call i32 @park(i32 %sum)
  store volatile i32 %c, ptr addrspace(1) %out
  ret void
}
"#;

const PLAIN: &str = r#"target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @fill(ptr addrspace(1) %out) "target-cpu"="gfx900" {
  store i32 1, ptr addrspace(1) %out
  ret void
}
"#;

fn has_llvm() -> bool {
    let found =
        ["llc-22", "opt-22"].iter().all(|t| Command::new(t).arg("--version").output().is_ok());
    if !found {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs llc-22 and opt-22");
        let _ = writeln!(std::io::stderr(), "skipped: llc-22 or opt-22 is not installed");
    }
    found
}

fn target(name: &str) -> Target {
    Target::from_id(name, Os::Hsa, Rules::Current).unwrap()
}

fn opt(flags: &[&str], ir: &str) -> Vec<u8> {
    let opt = Llc { program: Some("opt-22".into()), ..Llc::default() }.with_flag("-mcpu=gfx942");
    opt.tool().unwrap().with(flags.iter().copied()).run(ir.as_bytes()).unwrap()
}

fn optimized(pass: &str, ir: &str) -> String {
    String::from_utf8(opt(&["-S", &format!("-passes={pass}")], ir)).unwrap()
}

fn lower(file: &[u8], target: Option<&str>) -> Result<Vec<Vec<u8>>> {
    let options = Options { target: target.map(str::to_owned), ..Options::default() };
    Llc { program: Some("llc-22".into()), ..Llc::default() }.lower(
        Path::new("k.ll"),
        vec![file.to_vec()],
        &options,
    )
}

fn marked() -> String {
    handoff::mark(KERNEL, target("gfx942"), true).unwrap().unwrap()
}

#[test]
fn marking_keeps_the_lines_and_leaves_strings_and_comments() {
    let marked = marked();
    assert_eq!(marked.matches("i32 asm").count(), 6);
    assert_eq!(marked.lines().count(), KERNEL.lines().count());
    assert_eq!(handoff::mark(PLAIN, target("gfx942"), true), Ok(None));
}

#[test]
fn impossible_handoffs_are_refused_at_their_line() {
    let error = handoff::mark(KERNEL, target("gfx1100"), true).unwrap_err();
    assert!(error.message.contains("without matrix instructions"), "{error}");
    assert_eq!(error.location.unwrap().line, 6);
    for mode in ["i32 3)", "i32 -1)", "i32 %x)"] {
        let error =
            handoff::mark(&KERNEL.replace("i32 2)", mode), target("gfx942"), true).unwrap_err();
        assert!(error.message.contains("outside 0 to 2"), "{error}");
    }
}

#[test]
fn both_spellings_of_inline_assembly_become_pseudos() {
    let mir = "    INLINEASM &\"; regalloc handoff 1 1\", 0 /* attdialect */, 10 /* regdef:VGPR_32 */, \
               def undef %3.sub0, 9 /* reguse:AV_32 */, %2, debug-location !7\n    \
               INLINEASM &\"; regalloc handoff 0 2\", attdialect, regdef:AV_32, def %4, reguse:AV_32, %2\n";
    let expected = "    undef %3.sub0 = nomerge REGALLOC_HANDOFF_VGPR %2, debug-location !7\n    \
                    %4 = nomerge REGALLOC_HANDOFF_AV %2\n";
    assert_eq!(handoff::to_pseudos(mir).unwrap(), expected);
}

#[test]
fn no_pass_merges_markers() {
    if !has_llvm() {
        return;
    }
    let marked = marked();
    // The control: with one text for all, the same passes do merge them.
    let alike =
        (1..=6).fold(marked.clone(), |ir, n| ir.replace(&format!(" {n}\", \"="), "\", \"="));
    let alike = alike.replace("nomerge noduplicate", "");
    for pass in ["early-cse", "gvn", "gvn-sink", "newgvn"] {
        let count = |ir: &str| optimized(&format!("dce,{pass}"), ir).matches("i32 asm").count();
        assert_eq!(count(&marked), 5, "{pass}");
        assert!(count(&alike) < 5, "{pass}");
    }
}

#[test]
fn no_zero_agpr_bound_is_inferred_for_an_agpr_handoff_or_its_callers() {
    if !has_llvm() {
        return;
    }
    const NO_AGPRS: &str = r#""amdgpu-agpr-alloc"="0""#;
    assert!(
        optimized("amdgpu-attributor", PLAIN.replace("gfx900", "gfx942").as_str())
            .contains(NO_AGPRS)
    );
    assert!(!optimized("amdgpu-attributor", &marked()).contains(NO_AGPRS));
    let files = lower(KERNEL.as_bytes(), Some("gfx942")).unwrap();
    assert!(!String::from_utf8_lossy(&files[0]).contains("amdgpu-agpr-alloc"));
}

#[test]
fn handoffs_in_text_and_bitcode_come_out_as_pseudos_with_no_binary() {
    if !has_llvm() {
        return;
    }
    for source in [KERNEL.as_bytes().to_vec(), opt(&[], KERNEL)] {
        let [mir] = &lower(&source, Some("gfx942")).unwrap()[..] else { panic!("a binary") };
        let mir = String::from_utf8_lossy(mir);
        let count = |bank| mir.matches(&format!("= nomerge REGALLOC_HANDOFF_{bank} ")).count();
        assert_eq!(
            (["AV", "VGPR", "AGPR"].map(count), mir.contains("INLINEASM")),
            ([2, 2, 1], false)
        );
    }
}

#[test]
fn a_scalar_consumer_reads_an_agpr_through_a_vgpr() {
    if !has_llvm() {
        return;
    }
    let ir = "declare i32 @llvm.amdgcn.regalloc.handoff(i32, i32 immarg)
        define amdgpu_kernel void @signal(i32 %x) {
          %a = call i32 @llvm.amdgcn.regalloc.handoff(i32 %x, i32 2)
          call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %a)
          ret void
        }";
    let mir = String::from_utf8(lower(ir.as_bytes(), Some("gfx90a")).unwrap().remove(0)).unwrap();
    let lines: Vec<&str> =
        mir.lines().map(str::trim).skip_while(|l| !l.contains("HANDOFF")).collect();
    let result = |line: usize| lines[line].split([':', ' ']).next().unwrap();
    assert!(lines[1].ends_with(&format!(":vgpr_32 = COPY {}", result(0))), "{lines:?}");
    assert!(lines[2].contains(&format!("V_READFIRSTLANE_B32 {},", result(1))), "{lines:?}");
}

#[test]
fn plain_ir_gives_mir_and_a_code_object_for_the_requested_target() {
    if !has_llvm() {
        return;
    }
    for source in [PLAIN.as_bytes().to_vec(), opt(&[], PLAIN)] {
        for (requested, expected) in [(None, "gfx900"), (Some("gfx90a:xnack-"), "gfx90a:xnack-")] {
            let files = lower(&source, requested).unwrap();
            assert_eq!(kind(&files[0]), FileKind::Mir);
            let file = BinaryFile { bytes: &files[1], kind: kind(&files[1]), fallback: None };
            assert_eq!(file.targets(&Default::default()).unwrap(), [expected]);
            assert_eq!(
                file.read(expected, None, &Default::default()).unwrap().kernels[0].name,
                "fill"
            );
        }
    }
}

#[test]
fn failures_name_their_cause() {
    let missing = Llc { program: Some("/nowhere/llc".into()), ..Llc::default() };
    let failure = missing.to_mir(Path::new("k.ll"), PLAIN.into(), &Options::default()).unwrap_err();
    assert!(failure.message.contains("cannot run /nowhere/llc"), "{failure:?}");
    assert!(lower(KERNEL.as_bytes(), None).unwrap_err().message.contains("--target"));
    if has_llvm() {
        let failure = lower(PLAIN.replace("store", "stow").as_bytes(), None).unwrap_err();
        assert!(!failure.to_string().contains("stow"), "{failure:?}");
        assert!(failure.tool_output.unwrap().contains("k.ll:3:3"));
        let failure = lower(PLAIN.as_bytes(), Some("gfx1310")).unwrap_err();
        assert!(failure.message.contains("does not know the processor"), "{failure:?}");
    }
}

#[test]
fn inline_assembly_that_asks_for_an_sgpr_gets_the_first_lane() {
    if !has_llvm() {
        return;
    }
    let ir = r#"declare i32 @llvm.amdgcn.regalloc.handoff(i32, i32 immarg)
        define amdgpu_kernel void @sleep(i32 %x) {
          %a = call i32 @llvm.amdgcn.regalloc.handoff(i32 %x, i32 1)
          call void asm sideeffect "; $0, $1", "s,v"(i32 %a, i32 %a)
          ret void
        }"#;
    let mir = String::from_utf8(lower(ir.as_bytes(), Some("gfx90a")).unwrap().remove(0)).unwrap();
    let defined_by = |opcode: &str| {
        let line = mir.lines().find(|line| line.contains(opcode)).unwrap();
        line.trim().split([':', ' ']).next().unwrap()
    };
    let assembly = mir.lines().find(|line| line.contains("INLINEASM")).unwrap();
    let operands: Vec<&str> = assembly.split(", ").filter(|each| each.starts_with('%')).collect();
    assert_eq!(operands, ["V_READFIRSTLANE_B32", "HANDOFF_VGPR"].map(defined_by), "{assembly}");
}
