//! `explain` and `advise` on kernels that clang compiles: the cause that they name, and whether the cure is true.

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{has_tool, run, wavegauge};

const PRELUDE: &str = "#define LANE __builtin_amdgcn_workitem_id_x()\n\
    #define UNROLLED _Pragma(\"unroll\")\n\
    #define KERNEL(bound, ...) extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(1, bound), ##__VA_ARGS__)) void k\n\
    #line 1\n";

/// Has 150 values live across its loop.
const BANK: &str = "KERNEL(BOUND)(float* x, int n) { float tap[150], sum = 0;
    UNROLLED for (int j = 0; j < 150; j++) tap[j] = x[LANE + 1024 * j];
    for (int i = 0; i < n; i++) { UNROLLED for (int j = 0; j < 150; j++) sum = sum * tap[j] + 1; }
    x[LANE] = sum; }";

struct Builds(TempDir);

impl Builds {
    fn new() -> Option<Self> {
        has_tool("clang-22").then(|| Self(TempDir::new().unwrap()))
    }

    /// The suffix of `name` says what to compile it to.
    fn build(&self, name: &str, source: &str, flags: &str) {
        std::fs::write(self.0.path().join("k.hip"), [PRELUDE, source].concat()).unwrap();
        let form = match name.rsplit('.').next() {
            Some("mir") => "-S -mllvm -stop-before=machine-scheduler",
            Some("ll") => "-S -emit-llvm",
            Some("s") => "-S",
            _ => "-c",
        };
        let line = format!(
            "-x hip -O3 -w -nogpuinc -nogpulib --offload-arch=gfx942 --cuda-device-only \
             --no-gpu-bundle-output k.hip {form} {flags} -o {name}"
        );
        let mut clang = std::process::Command::new("clang-22");
        run(clang.args(line.split_whitespace()).current_dir(&self.0)).ok();
    }

    fn says(&self, line: &str) -> String {
        run(wavegauge().args(line.split(' ')).current_dir(&self.0)).ok()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.says(&format!("{line} --format json"))).unwrap()
    }
}

#[test]
fn the_callee_that_takes_the_registers_is_named_and_explained() {
    let Some(builds) = Builds::new() else { return };
    let source =
        "__attribute__((device, noinline)) void shuffle(volatile int* x) { int kept[COUNT];
        UNROLLED for (int j = 0; j < COUNT; j++) kept[j] = x[j];
        UNROLLED for (int j = 0; j < COUNT; j++) x[j] = kept[COUNT - 1 - j]; }
        __attribute__((device, noinline)) void relay(int* x) { shuffle(x); x[1] += 1; }
        KERNEL(256)(int* x) { relay(x + LANE); }";
    for form in ["hsaco", "s", "mir"] {
        builds.build(&format!("old.{form}"), source, "-DCOUNT=2");
        builds.build(&format!("new.{form}"), source, "-DCOUNT=100");
        let found = builds.json(&format!("explain new.{form} --base old.{form}"));
        assert_eq!(found["function"]["callee"]["display_name"], "shuffle", "{form}");
        let callee = &found["callee"];
        assert!(callee["peak"]["registers"].as_u64().unwrap() >= 100, "{form}");
        assert!(callee["base_registers"].as_u64().unwrap() < 10, "{form}");
    }
}

#[test]
fn a_private_array_is_named_with_its_line_and_is_not_called_free_of_spills() {
    let Some(builds) = Builds::new() else { return };
    let source = "KERNEL(256)(int* x, int n) {
        int bins[300];
        for (int i = 0; i < n; i++) bins[x[i]] = i;
        x[LANE] = bins[LANE]; }";
    for name in ["k.hsaco", "k.mir"] {
        builds.build(name, source, "-g");
        let said = builds.says(&format!("advise {name}"));
        assert!(said.contains("the private array bins at k.hip:2 (12"), "{said}");
        assert!(said.contains("unroll") && !said.contains("spills"), "{said}");
    }
}

#[test]
fn what_to_shed_is_the_same_with_or_without_mir_and_is_near_what_the_kernel_lacks() {
    let Some(builds) = Builds::new() else { return };
    builds.build("free.hsaco", BANK, "-DBOUND=256");
    builds.build("k.hsaco", BANK, "-DBOUND=1024");
    builds.build("k.mir", BANK, "-DBOUND=1024");
    let shed = |files| builds.json(&format!("explain {files}"))["to_stop_spilling"].as_u64();
    assert_eq!(shed("k.hsaco"), shed("k.mir --attach k.hsaco"));
    // It has 128 VGPRs for 150 values and a few addresses.
    assert!((22..=32).contains(&shed("k.hsaco").unwrap()), "{:?}", shed("k.hsaco"));

    let advice = builds.json("advise k.hsaco --base free.hsaco");
    let best = &advice["functions"][0]["options"][0];
    assert_eq!(best["source"], "__launch_bounds__(256)");
    assert!(best["waves"].is_null() && best["basis"] != "measured", "{best}");
    assert!(builds.says("advise k.hsaco --base k.hsaco").starts_with("No kernel has fewer waves"));
}

#[test]
fn a_loop_has_its_own_line() {
    let Some(builds) = Builds::new() else { return };
    let source = "__attribute__((device)) void bump(int* x) { if (*x > 3) *x += x[9]; }
        KERNEL(256)(int* x, int n) {
          for (int i = 0; i < n; i++) {
            _Pragma(\"nounroll\") for (int j = 0; j < x[i]; j++)
              bump(x + LANE + j);
            bump(x + i + LANE); } }";
    for name in ["k.hsaco", "k.mir"] {
        builds.build(name, source, "-gline-tables-only -fno-unroll-loops");
        let found = builds.json(&format!("explain {name}"));
        for each in found["loops"].as_array().unwrap() {
            assert_eq!(each["source"]["line"], each["depth"].as_u64().unwrap() + 2, "{name}");
        }
        assert_eq!(found["loops"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn sinking_has_figures_only_once_it_is_compiled() {
    let Some(builds) = Builds::new().filter(|_| has_tool("llc-22")) else { return };
    let source = "KERNEL(256)(int* x, int n) { int lane = LANE * n, sum = 0, i = 0;
        do { UNROLLED for (int j = 0; j < 100; j++) sum = sum * sum + (lane ^ (77 * j + 99)); }
        while (++i < n);
        x[LANE] = sum; }";
    builds.build("k.ll", source, "");
    let sinking = |flags| {
        let advice = builds.json(&format!("advise k.ll --llc llc-22{flags}"));
        let options = advice["functions"][0]["options"].as_array().unwrap();
        options.iter().find(|it| it["change"].get("sink_into_loop").is_some()).unwrap().clone()
    };
    assert!(sinking("")["waves"].is_null());
    let verified = sinking(" --verify");
    let waves = builds.json("advise k.ll --llc llc-22")["functions"][0]["waves"].as_u64();
    assert!(verified["waves"].as_u64() > waves && verified["basis"] == "measured", "{verified}");
}

#[test]
fn an_object_for_no_processor_is_told_to_name_one() {
    let Some(builds) = Builds::new().filter(|_| has_tool("llc-22")) else { return };
    std::fs::write(builds.0.path().join("k.ll"), "define amdgpu_kernel void @k() { ret void }")
        .unwrap();
    let flags = ["-mtriple=amdgcn-amd-amdhsa", "-filetype=obj", "k.ll"];
    run(std::process::Command::new("llc-22").args(flags).current_dir(&builds.0)).ok();
    let findings = builds.json("analyze k.o")["functions"][0]["findings"].to_string();
    assert!(findings.contains("-mcpu") && !findings.contains("upgrade"), "{findings}");
}
