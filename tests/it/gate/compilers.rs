//! Two compilers on the same LLVM IR, with the real llc. Its flags, or a script around it, stand for a patch.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::Workspace;
use crate::support::{Server, column, has_tool, repository, run, wavegauge};

/// With these, a private array stays in scratch.
const NO_PROMOTION: &str = "-disable-promote-alloca-to-vector\t-disable-promote-alloca-to-lds";
/// It changes the code too, and is innocent.
const DECOY: &str = "-disable-lsr";

/// A loop that counts into a private array.
fn counting(head: &str) -> String {
    format!(
        "define {head}(ptr addrspace(1) %data, i32 %n) \"target-cpu\"=\"gfx942\" {{
entry:
  %bins = alloca [8 x i32], addrspace(5)
  store <8 x i32> zeroinitializer, ptr addrspace(5) %bins
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = add i32 %i, %lane
  %from = getelementptr i32, ptr addrspace(1) %data, i32 %at
  %key = load i32, ptr addrspace(1) %from
  %bin = getelementptr i32, ptr addrspace(5) %bins, i32 %key
  %old = load i32, ptr addrspace(5) %bin
  %new = call i32 asm \"v_add_u32 $0, 1, $1\", \"=v,v\"(i32 %old)
  store i32 %new, ptr addrspace(5) %bin
  %next = add i32 %i, 64
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %all = load <8 x i32>, ptr addrspace(5) %bins
  store <8 x i32> %all, ptr addrspace(1) %data
  ret void
}}
"
    )
}

fn filling(name: &str) -> String {
    format!(
        "define amdgpu_kernel void @{name}(ptr addrspace(1) %out) \"target-cpu\"=\"gfx942\" {{\n  \
         store i32 {}, ptr addrspace(1) %out\n  ret void\n}}\n",
        name.len()
    )
}

fn module(functions: &str) -> String {
    format!("target triple = \"amdgcn-amd-amdhsa\"\n{functions}")
}

impl Workspace {
    /// `count.ll` has a kernel that needs its array promoted, beside one that does not.
    fn with_a_corpus() -> Option<Self> {
        let here = Self::new();
        here.write_corpus();
        (has_tool("llc-22") && has_tool("llvm-reduce-22")).then_some(here)
    }

    fn write_corpus(&self) {
        self.write(
            "corpus/count.ll",
            module(&(counting("amdgpu_kernel void @count") + &filling("beside"))),
        );
        self.write("corpus/fill.ll", module(&filling("fill")));
    }

    fn write_script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        let mode = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(self.folder.path().join(name), mode).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    #[track_caller]
    fn blame(&self, arguments: &str, status: i32) -> Value {
        let run = self.run(&format!("blame --format json {arguments}"));
        assert_eq!(run.status, status, "{run:#?}");
        serde_json::from_str(&run.stdout).unwrap()
    }
}

#[test]
fn a_corpus_is_built_by_each_side_for_each_target() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    let sides = format!("corpus --llc llc-22 --llc-flags {NO_PROMOTION} --target gfx90a,gfx942");
    let comparison = here.comparison(&sides);
    assert_eq!(comparison["basis"], "measured");
    assert_eq!(
        (&comparison["summary"]["regressed"], &comparison["summary"]["unchanged"]),
        (&json!(2), &json!(4))
    );
    assert_eq!(column(&comparison["targets"], "target"), "gfx90a gfx942");
    let review = [
        "| gfx90a | 1 regressed<br>0 improved |",
        "0 helped, 1 hurt",
        "| Helped | Hurt |",
        "| `count`<br>",
    ];
    here.expect(&format!("compare {sides} --format markdown"), 1, &review);

    here.expect(
        &format!("compare corpus --llc llc-22 --base-llc-flags {NO_PROMOTION}"),
        1,
        &["scratch bytes 36 → 0"],
    );
    here.expect(
        "compare corpus --llc llc-22 --base-llc llc-22",
        0,
        &["the same llc, libraries and flags"],
    );
    here.expect("compare corpus --llc llc-22 --llc-flags -no-such-flag", 2, &["-no-such-flag"]);
    here.expect("compare corpus --llc llc-22 --base-llc ./nowhere", 2, &["cannot run ./nowhere"]);
}

#[test]
fn loops_are_judged_on_a_processor_that_has_no_decoder() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    let count = counting("amdgpu_kernel void @count").replace("v_add_u32 $0, 1,", "v_not_b32 $0,");
    here.write("old.ll", module(&count));
    let sides = format!("old.ll --llc llc-22 --llc-flags {NO_PROMOTION} --target gfx700");
    here.expect(&format!("compare {sides}"), 1, &["loop-scratch] count", "measured"]);
}

#[test]
fn compiled_code_does_not_stand_for_its_ir() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    for flags in [["-filetype=obj", "-o=corpus/count.o"], ["-filetype=asm", "-o=corpus/count.s"]] {
        run(here
            .prepare(Command::new("llc-22"))
            .args(["-mcpu=gfx942", "corpus/count.ll"])
            .args(flags))
        .ok();
    }
    let sides = format!("--llc llc-22 --llc-flags {NO_PROMOTION}");
    here.expect(&format!("compare corpus {sides}"), 1, &["] count in count"]);
    here.expect(&format!("compare corpus/count.o {sides}"), 2, &["two compilers need LLVM IR"]);
}

#[test]
fn a_module_that_a_side_fails_on_is_named_and_never_passes() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    for name in ["crashes", "refused"] {
        here.write(&format!("corpus/{name}.ll"), module(&filling(name)));
    }
    here.write_script(
        "llc",
        r#"ir=$(cat); case $ir in
            *@crashes*) printf 'Stack dump:\n2.\tRunning pass Greedy\n' >&2; kill -SEGV $$ ;;
            *@refused*) printf 'a remark\nerror: ran out of registers\nmore\n' >&2; exit 1 ;;
            *) echo "$ir" | llc-22 "$@" ;;
        esac"#,
    );
    here.write("corpus/count.ll", module(&filling("steady")));
    here.write(
        "wavegauge.toml",
        "[[waiver]]\nmodule = \"*\"\ncauses = [\"unread-file\", \"missing-module\"]\nreason = \"any\"\n",
    );
    let texts = [
        "crashes (gfx942) of the head was not compiled: ./llc crashed",
        "Running pass Greedy",
        "refused (gfx942) of the head was not compiled",
        "ran out of registers",
        "2 not compared, 2 unchanged",
    ];
    here.expect("compare corpus --base-llc llc-22 --llc ./llc", 3, &texts);
    here.expect(
        "compare corpus --llc llc-22 --base-llc ./llc",
        3,
        &["of the base was not compiled"],
    );

    here.write("new.ll", module(&filling("new").replace("store", "stow")));
    here.expect("compare new.ll --llc llc-22 --base-llc llc-22", 3, &["(exit status: 1): new.ll:"]);

    // It never reads its input, which is more than a pipe holds.
    here.write("large.ll", module(&(filling("large") + &"; padding\n".repeat(20_000))));
    here.write_script("hangs", "exec sleep 600");
    let sides = "--base-llc ./hangs --llc ./hangs --llc-timeout 1";
    here.expect(&format!("compare large.ll {sides}"), 3, &["did not finish in 1 s"]);
}

#[test]
fn a_nightly_job_follows_a_compiler() {
    if !has_tool("llc-22") {
        return;
    }
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.write_corpus();
    let submit = "submit corpus --llc llc-22 --target gfx90a,gfx942 --llc-flags";
    let good = here.commit("good");
    here.expect(&format!("{submit}=-O2"), 0, &["Submitted 4 modules"]);
    here.commit("bad");
    here.write("corpus/new.ll", module(&filling("new").replace("store", "stow")));
    here.expect(
        &format!("{submit} {NO_PROMOTION}"),
        0,
        &["Submitted 4 modules", "new.ll was not read"],
    );
    here.expect("compare", 1, &["2 regressed"]);
    here.expect(&format!("compare --bisect --base {good} --kernel count"), 1, &[]);
    here.expect(&format!("compare --bisect --base {good} --kernel fill"), 0, &[]);
}

#[test]
fn git_bisect_finds_the_commit_for_one_kernel() {
    let here = Workspace::new();
    here.git("init --quiet --initial-branch main");
    let build = |folder: &str, ours: &str, other: u32| {
        here.write(&format!("{folder}/ours.s"), ours);
        here.write(&format!("{folder}/other.s"), super::kernel("other", other));
    };
    let [fine, worse] = [40, 120].map(|vgprs| super::kernel("ours", vgprs));
    let history = [
        (&*fine, 40, 0),
        (&fine, 200, 0),
        (&fine[..fine.len() - 30], 200, 125),
        (&super::kernel("absent", 40), 200, 125),
        (&fine, 200, 0),
        (&worse, 200, 1),
        (&worse, 40, 1),
    ];
    build("good", &fine, 40);
    here.write(
        "wavegauge.toml",
        "[[waiver]]\nkernel = \"ours\"\nreason = \"it must be found all the same\"\n",
    );
    let test = "compare good build --bisect --kernel ours";
    let mut commits = Vec::new();
    for (ours, other, status) in history {
        build("build", ours, other);
        here.git("add build");
        commits.push(here.commit("change"));
        here.expect(test, status, &[]);
    }
    here.expect("compare good nowhere --bisect --kernel ours", 125, &["nowhere"]);

    here.git(&format!("bisect start HEAD {}", commits[0]));
    let mut git = here.prepare(Command::new("git"));
    run(git.args(["bisect", "run", env!("CARGO_BIN_EXE_wavegauge")]).args(test.split(' '))).ok();
    assert_eq!(here.git("rev-parse refs/bisect/bad"), commits[5]);
}

#[test]
fn the_pass_is_named_for_any_cause_and_in_a_callee() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    let sides = format!("--llc llc-22 --llc-flags {NO_PROMOTION}\t{DECOY}");
    for (cause, figure) in [("spills", "scratch_bytes"), ("loop-scratch", "loop_scratch")] {
        let blame =
            here.blame(&format!("corpus/count.ll --kernel count --cause {cause} {sides}"), 0);
        assert_eq!(
            (&blame["figure"], column(&blame["passes"], "pass")),
            (&json!(figure), "amdgpu-promote-alloca".into())
        );
        let experiment = &blame["passes"][0]["experiments"][0];
        assert!(
            experiment["without"]["value"] == 0 && experiment["with"]["value"] != 0,
            "{blame:#}"
        );
        // Its dumps have inline assembly and stack objects.
        assert_eq!(blame["pressure"][0]["pass"], "amdgpu-isel", "{blame:#}");
    }

    let caller = "define amdgpu_kernel void @outer(ptr addrspace(1) %p, i32 %n) \"target-cpu\"=\"gfx942\" {\n  \
                  call void @inner(ptr addrspace(1) %p, i32 %n)\n  ret void\n}\n";
    here.write("calls.ll", module(&(counting("internal void @inner") + caller)));
    let blame = here.blame(&format!("calls.ll {sides}"), 0);
    assert_eq!(column(&blame["passes"], "pass"), "amdgpu-promote-alloca");

    let blame = here.blame(&format!("corpus/count.ll --kernel beside {sides}"), 0);
    assert_eq!((&blame["figure"], &blame["passes"]), (&Value::Null, &json!([])));
    here.expect(&format!("blame corpus/count.ll {sides}"), 2, &["--kernel: it has count, beside"]);
    here.expect(&format!("blame corpus/count.ll --kernel cont {sides}"), 2, &["no kernel 'cont'"]);
}

#[test]
fn a_machine_pass_is_named_in_wave32_code_that_uses_vcc() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    // A division reads VCC.
    let divide = "  %x = load float, ptr addrspace(1) %from\n  %y = fdiv float 3.0, %x\n  \
                  store float %y, ptr addrspace(1) %from\n  %next =";
    let count = counting("amdgpu_kernel void @count").replace("v_add_u32", "v_add_nc_u32");
    let count = count.replace("  %next =", divide);
    here.write("wave32.ll", module(&count));
    let sides = format!("--llc llc-22 --llc-flags -join-liveintervals=0\t{DECOY} --target gfx1100");
    let blame = here.blame(&format!("wave32.ll --figure instructions {sides}"), 0);
    assert_eq!(blame["passes"][0]["pass"], "register-coalescer", "{blame:#}");
}

#[test]
fn compilers_that_cannot_read_each_other_get_no_guess() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    here.write_script(
        "llc",
        r#"case "$*" in
            *-debug-pass*) ;;
            *-start-before*) echo 'error: a newer format' >&2; exit 1 ;;
        esac
        exec llc-22 "$@""#,
    );
    // Neither the IR passes before the guilty one nor it have dumps, so nothing shows that it got the same code.
    let blame = here.blame(
        &format!("corpus/count.ll --kernel count --llc ./llc --llc-flags {NO_PROMOTION}"),
        3,
    );
    assert_eq!(blame["passes"], json!([]));
    let suspects = blame["suspects"].as_array().unwrap();
    assert!(
        suspects.contains(&json!("amdgpu-promote-alloca"))
            && !suspects.contains(&json!("machine-cse")),
        "{blame:#}"
    );
    assert!(
        blame["notes"].to_string().contains("a newer format") && blame["ruled_out"] != json!([]),
        "{blame:#}"
    );
}

#[test]
fn with_one_compiler_the_last_pass_has_the_figures_of_the_code_object() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    let blame = here.blame("corpus/count.ll --kernel count --llc llc-22", 0);
    let last = blame["pressure"].as_array().unwrap().last().unwrap();
    assert_eq!((&blame["base"], &last["base"]), (&Value::Null, &Value::Null));
    assert_eq!(last["head"]["allocated_vgprs"], blame["head"]["total_vgprs"]);
    assert_eq!(last["head"]["waves"], blame["head"]["waves"]);
}

#[test]
fn a_reduced_test_keeps_the_regression_and_runs_as_it_says() {
    let Some(here) = Workspace::with_a_corpus() else { return };
    let sides = format!("--llc llc-22 --llc-flags {NO_PROMOTION}");
    let reduce = format!(
        "reduce corpus/count.ll --kernel count --cause loop-scratch {sides} --output small.ll"
    );
    here.write_script(
        "one-pass",
        r#"exec llvm-reduce-22 --delta-passes=instructions --max-pass-iterations=1 "$@""#,
    );
    here.expect(
        &format!("{reduce} --llvm-reduce ./one-pass"),
        0,
        &["scratch instructions in loops 0 → "],
    );
    let small = here.read("small.ll");
    assert!(small.contains("alloca") && !small.contains("workitem.id.x()\n  br"), "{small}");
    here.expect(&format!("compare small.ll {sides}"), 1, &["loop-scratch"]);
    let runs = small.lines().filter_map(|line| line.strip_prefix("; RUN: llc "));
    let has_scratch = |flags: &str| {
        let command = format!("llc-22 {}", flags.replace("%s", "small.ll"));
        !run(here.prepare(Command::new("sh")).args(["-c", &command]))
            .ok()
            .contains("ScratchSize: 0")
    };
    assert_eq!(Vec::from_iter(runs.map(has_scratch)), [false, true], "{small}");

    here.write_script("slow", "exec sleep 600");
    here.expect(
        &format!("{reduce} --llvm-reduce ./slow --time-limit 1"),
        0,
        &["the time limit of 1 s"],
    );
    assert!(here.read("small.ll").contains("@count") && !here.read("small.ll").contains("@beside"));
    here.expect(
        &format!("reduce corpus/fill.ll {sides} --output none.ll"),
        2,
        &["nothing to reduce"],
    );
}

/// The scheduler is one that llc cannot be cut behind, so this takes the dumps and the skipping too.
#[test]
fn the_how_to_page_runs_as_written() {
    if !has_tool("llc-22") || !has_tool("clang-22") {
        return;
    }
    let here = Workspace::new();
    std::os::unix::fs::symlink(repository("examples"), here.folder.path().join("examples"))
        .unwrap();
    let page = std::fs::read_to_string(repository("docs/how-to/compilers.md")).unwrap();
    let blocks = Vec::from_iter(page.split("\n```").skip(1).step_by(2));
    let setup = blocks[0].strip_prefix("sh").unwrap();
    let session = |name: &str| {
        blocks.iter().find(|block| block.starts_with(&format!("\n$ wavegauge {name}"))).unwrap()
    };
    for name in ["compare", "blame"] {
        let (command, shown) = session(name)["\n$ ".len()..].split_once('\n').unwrap();
        let script = format!("wavegauge() {{ \"$0\" \"$@\"; }}{setup}\n{command}");
        let mut shell = here.prepare(Command::new("bash"));
        shell.envs(wavegauge().get_envs().filter_map(|(name, value)| Some((name, value?))));
        let run = run(shell.args(["-c", &script, env!("CARGO_BIN_EXE_wavegauge")]));
        let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        for line in shown.lines().filter(|line| line.trim() != "...") {
            assert!(words(&run.stdout).contains(&words(line)), "{line}\n{run:#?}");
        }
    }
}
