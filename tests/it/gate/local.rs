//! Comparing files and folders with no server.

use std::process::Command;

use serde_json::{Value, json};

use super::Workspace;
use crate::support::{has_tool, repository, run, wavegauge};

fn compare_examples(before: &str, after: &str) -> (i32, Value) {
    let arguments = ["compare", before, after, "--format", "json"];
    let run = run(wavegauge().current_dir(repository("examples")).args(arguments));
    (run.status, serde_json::from_str(&run.stdout).expect(&run.stderr))
}

#[test]
fn the_examples_show_each_kind_of_change() {
    let (status, comparison) = compare_examples("before", "after");
    assert_eq!((status, &comparison["basis"]), (1, &json!("predicted")));
    let rows = comparison["kernels"].as_array().unwrap();
    let rows: Vec<_> =
        rows.iter().map(|row| json!([row["module"], row["status"], row["causes"]])).collect();
    let expected = json!([
        ["fir", "regressed", ["spills", "loop-scratch", "loop-cycles"]],
        ["histogram", "regressed", ["occupancy"]],
        ["sgemm", "regressed", ["occupancy"]],
        ["histogram", "changed", []],
        ["nbody", "improved", []],
        ["blur", "unchanged", []],
    ]);
    assert_eq!(json!(rows), expected);
}

#[test]
fn allocated_mir_and_code_objects_give_the_compilers_figures() {
    for folder in ["allocated", "binaries"] {
        let (status, comparison) =
            compare_examples(&format!("{folder}/before"), &format!("{folder}/after"));
        assert_eq!((status, &comparison["basis"]), (1, &json!("measured")));
        let resources = &comparison["kernels"][0]["head"]["resources"];
        assert_eq!([&resources["vgpr_spills"], &resources["scratch_bytes"]], [28, 116]);
    }
}

#[test]
fn two_files_are_one_module_and_each_verdict_has_its_status() {
    let here = Workspace::new();
    here.copy("examples/binaries/before/fir.hsaco", "old.hsaco");
    here.copy("examples/binaries/after/fir.hsaco", "new.hsaco");
    here.copy("examples/before/fir.mir", "early.mir");
    here.write("broken.mir", "---\nname: f\nbody: |\n  bb.0:\n    %0 = = 1\n...\n");
    here.expect(
        "compare old.hsaco new.hsaco",
        1,
        &["[regressed: spills, loop-scratch, loop-cycles] fir", "VGPR spills 0 → 28"],
    );
    here.expect("compare new.hsaco old.hsaco", 0, &["[improved] fir"]);
    here.expect("compare early.mir old.hsaco", 3, &["basis-differs"]);
    here.expect("compare early.mir broken.mir --target gfx90a", 2, &["broken.mir: line 5"]);
    here.expect("compare old.hsaco absent", 2, &["absent: No such file"]);
    here.expect("compare old.hsaco", 2, &["name a second build"]);
}

#[test]
fn a_kernel_renamed_in_real_mir_pairs_by_its_body() {
    let here = Workspace::new();
    let mir = std::fs::read_to_string(repository("examples/allocated/before/fir.mir")).unwrap();
    here.write("a.mir", &mir);
    here.write(
        "b.mir",
        mir.replace("@fir", "@filter").replace(" fir\n", " filter\n").replace("%fir", "%filter"),
    );
    here.expect("compare a.mir b.mir", 0, &["[unchanged] filter", "renamed from fir"]);
}

#[test]
fn llvm_ir_goes_to_the_llc_that_is_named() {
    let here = Workspace::new();
    here.copy("tests/binaries/kernels.ll", "build/k.ll");
    here.expect("compare build build --target gfx942 --llc ./absent", 2, &["cannot run ./absent"]);
}

#[test]
fn the_policy_is_found_within_the_repository_only() {
    let here = Workspace::new();
    here.copy("examples/binaries/before/fir.hsaco", "build/old/fir.hsaco");
    here.copy("examples/binaries/after/fir.hsaco", "build/new/fir.hsaco");
    here.write("wavegauge.toml", "[[waiver]]\nkernel = 'fir'\nreason = 'longer filter'");
    here.expect("compare build/old build/new", 0, &["waived: longer filter"]);

    let from_below = || {
        let mut command = here.prepare(wavegauge());
        run(command.current_dir(here.folder.path().join("build")).args(["compare", "old", "new"]))
            .status
    };
    here.write("build/.git/HEAD", "");
    assert_eq!(from_below(), 1);
    std::fs::rename(here.folder.path().join("build/.git"), here.folder.path().join(".git"))
        .unwrap();
    assert_eq!(from_below(), 0);

    here.write("typo.toml", "\n[tolerence]\n");
    here.expect(
        "compare build/old build/new --policy typo.toml",
        2,
        &["typo.toml: line 2", "tolerence"],
    );
    here.expect("compare build/old build/new --policy absent.toml", 2, &["absent.toml"]);
}

#[test]
fn accept_writes_a_policy_under_which_that_regression_passes_and_the_next_does_not() {
    let here = Workspace::new();
    for (side, vgprs) in [("old", 40), ("new", 120), ("next", 200)] {
        here.write(&format!("{side}/k.s"), super::kernel("k", vgprs));
    }
    let policy = || std::fs::read_to_string(here.folder.path().join("wavegauge.toml"));
    here.expect("accept old new", 2, &["--reason"]);
    here.expect("accept old old --reason tile", 0, &["no regression to accept"]);
    assert!(policy().is_err());

    here.expect("accept old new --reason tile", 0, &["Added 1 waiver"]);
    here.expect("compare old new", 0, &["waived: tile"]);
    here.expect("compare new next", 1, &["[regressed: occupancy]"]);
    here.expect("compare old new --base-policy wavegauge.toml", 1, &["`wavegauge accept`"]);

    let first = policy().unwrap();
    here.expect("accept new next --reason larger", 0, &["Added 1 waiver"]);
    here.expect("compare new next", 0, &["waived: larger"]);
    assert!(policy().unwrap().starts_with(&first));
}

#[test]
fn accept_answers_for_forecasts_too() {
    let here = Workspace::new();
    let [before, after] = ["before", "after"].map(|side| repository(&format!("examples/{side}")));
    let sides = format!("{} {}", before.display(), after.display());
    here.expect(&format!("accept {sides} --reason meant"), 0, &["Added 3 waivers"]);
    here.expect(&format!("compare {sides}"), 0, &["3 regressions waived"]);
}

#[test]
fn a_manifest_gives_the_launch_that_costs_occupancy() {
    let here = Workspace::new();
    for (side, lds) in [("old", 8192), ("new", 32768)] {
        here.copy("examples/binaries/before/fir.hsaco", &format!("{side}/{lds}.hsaco"));
        let module =
            json!({"name": "filter", "files": [format!("{lds}.hsaco")], "dynamic_lds": lds});
        here.write(
            &format!("{side}/wavegauge-manifest.json"),
            json!({"modules": [module]}).to_string(),
        );
    }
    here.expect("compare old new", 1, &["fir in filter", "waves per SIMD 8 → 2", "limited by lds"]);
}

#[test]
fn a_manifest_gives_launches_by_kernel() {
    let here = Workspace::new();
    here.copy("tests/binaries/gfx942.hsaco", "build/k.hsaco");
    let launches = json!([{"kernel": "launch*", "workgroup_size": 256, "dynamic_lds": 32768}]);
    let module = json!({"name": "k", "files": ["k.hsaco"], "launches": launches});
    here.write("build/wavegauge-manifest.json", json!({"modules": [module]}).to_string());
    here.expect("analyze build --kernel launched", 0, &["2/8", "0+32768"]);
}

/// Compiles HIP or OpenCL, as the name of the source says, to a code object and to assembly beside it.
fn compile(here: &Workspace, source: &str, text: &str, cpu: &str) {
    here.write(source, text);
    let (stem, language) = source.split_once('.').unwrap();
    let flags = match language {
        "cl" => format!("-target amdgcn-amd-amdhsa -mcpu={cpu}"),
        _ => format!("--offload-arch={cpu} -nogpuinc --cuda-device-only --no-gpu-bundle-output"),
    };
    for form in [format!("-c -o {stem}.hsaco"), format!("-S -o {stem}.s")] {
        let arguments = format!("-O2 -nogpulib {flags} {source} {form}");
        run(here.prepare(Command::new("clang-22")).args(arguments.split(' '))).ok();
    }
}

#[test]
fn dynamic_lds_is_found_beside_static_with_no_hidden_argument() {
    if !has_tool("clang-22") {
        return;
    }
    let here = Workspace::new();
    let source = r#"
        extern __attribute__((shared)) int more[];
        template <bool Both> __attribute__((global)) void tiled(int* out) {
            __attribute__((shared)) int tile[256];
            int lane = __builtin_amdgcn_workitem_id_x();
            tile[lane] = out[lane + 256];
            if (Both) more[lane] = 2;
            __builtin_amdgcn_s_barrier();
            out[lane] = tile[*out] + (Both ? more[out[1]] : 1024);
        }
        template __attribute__((global)) void tiled<false>(int*);
        template __attribute__((global)) void tiled<true>(int*);"#;
    for cpu in ["gfx803", "gfx942", "gfx1100"] {
        compile(&here, "k.hip", source, cpu);
        for file in ["k.hsaco", "k.s"] {
            let report = here.run(&format!("analyze {file} --format json")).ok();
            let report: Value = serde_json::from_str(&report).unwrap();
            let dynamic =
                [0, 1].map(|at| &report["functions"][at]["resources"]["dynamic_lds_bytes"]);
            assert_eq!(json!(dynamic), json!([0, null]), "{cpu} {file}");
        }
    }
}

#[test]
fn an_opencl_kernel_with_local_and_hidden_arguments_can_be_judged() {
    if !has_tool("clang-22") {
        return;
    }
    let here = Workspace::new();
    for (name, operator) in [("old.cl", '+'), ("new.cl", '^')] {
        let source = format!(
            "kernel void k(global int* out, local int* tile) {{
                 tile[__builtin_amdgcn_workgroup_size_x()] = 1;
                 out[1] = tile[*out] {operator} 7;
             }}"
        );
        compile(&here, name, &source, "gfx942");
    }
    here.expect("compare old.hsaco new.hsaco", 0, &[]);
}

#[test]
fn a_change_to_a_callee_behind_a_pointer_does_not_pass() {
    if !has_tool("clang-22") {
        return;
    }
    let here = Workspace::new();
    for (name, words, stored) in [("old.hip", 4, 1), ("grown.hip", 2048, 1), ("other.hip", 4, 999)]
    {
        let source = format!(
            "__attribute__((device, used)) void callee(int* p) {{
                 volatile int a[{words}]; a[*p] = 1; p[1] = a[p[2]];
             }}
             __attribute__((global)) void caller(int* p) {{ (*(void (**)(int*))p)(p); }}
             __attribute__((global)) void other(int* p) {{ *p = {stored}; }}"
        );
        compile(&here, name, &source, "gfx942");
    }
    for form in ["hsaco", "s"] {
        here.expect(&format!("compare old.{form} grown.{form}"), 3, &["ungated-functions"]);
        here.expect(&format!("compare old.{form} other.{form}"), 0, &[]);
    }
}

#[test]
fn a_kernel_that_aborts_at_its_own_launch_bound_is_told_and_gated() {
    let here = Workspace::new();
    for (name, size) in [("old.s", 256), ("new.s", 1024)] {
        let metadata = format!(
            ".amdgpu_metadata\namdhsa.kernels:\n  - .symbol: k.kd\n    \
             .max_flat_workgroup_size: {size}\n.end_amdgpu_metadata\n"
        );
        here.write(name, super::kernel("k", 132) + &metadata);
    }
    here.expect("analyze new.s", 0, &["launch-bound-too-large"]);
    here.expect("compare old.s new.s", 1, &["cannot-launch", "a launch bound of 768 or less"]);
    here.expect("compare old.s new.s --workgroup-size 256", 0, &[]);
}

#[test]
fn mir_that_ends_as_tritons_dump_does_is_not_gated_on() {
    let here = Workspace::new();
    for side in ["before", "after"] {
        let mir = std::fs::read_to_string(repository(&format!("examples/{side}/fir.mir"))).unwrap();
        here.write(&format!("{side}.mir"), mir + "---\n========== SCHEDULING DAG ==========\n");
    }
    here.expect("compare before.mir after.mir", 3, &["Triton's cache"]);
    here.expect("compare after.mir after.mir", 0, &[]);
}
