//! Which modules `submit` finds, and what it calls them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Workspace, kernel};

const MIR: &str = "examples/allocated/before/fir.mir";
const CODE_OBJECT: &str = "examples/binaries/before/fir.hsaco";

impl Workspace {
    /// A line a module: its name, its labels and its files.
    #[track_caller]
    fn modules(&self, arguments: &str) -> Vec<String> {
        let listing = self.run(&format!("submit --dry-run {arguments}")).ok();
        let listing = listing.split("\n\n").next().unwrap();
        listing.replace("\n    ", " ").lines().map(str::to_owned).collect()
    }

    /// Lays `fir` out as Triton does. Gives the entry's folder and the dump's path.
    fn triton_entry(&self, key: char, warps: u32, tile: &str) -> (String, String) {
        let folder = format!("cache/{}", key.to_string().repeat(52));
        let target = json!({"backend": "hip", "arch": "gfx90a", "warp_size": 64});
        let launch = json!({"name": "fir", "target": target, "num_warps": warps, "num_stages": 2, "shared": 0});
        let llir = format!("; {key}\ntarget triple = \"amdgcn-amd-amdhsa\"\n");
        let dump = format!("dump/fir_{}.txt", hex::encode(Sha256::digest(&llir)));
        self.copy(CODE_OBJECT, &format!("{folder}/fir.hsaco"));
        self.write(&format!("{folder}/fir.json"), launch.to_string());
        self.write(&format!("{folder}/__grp__fir.json"), r#"{"child_paths": {}}"#);
        self.write(&format!("{folder}/fir.llir"), llir);
        let ttir =
            format!("#loc = loc()\ntensor<64xi32> tensor<64x1xi32> tensor<{tile}x!tt.ptr<f16>>");
        self.write(&format!("{folder}/fir.ttir"), ttir);
        self.copy(MIR, &dump);
        (folder, dump)
    }
}

#[test]
fn files_are_told_by_their_contents_and_pair_by_stem() {
    let here = Workspace::new();
    here.copy(MIR, "mir/dsp/fir.s");
    here.copy(CODE_OBJECT, "bin/dsp/fir.out");
    here.write("mir/dsp/fir.optimized.ll", "target triple = \"amdgcn-amd-amdhsa\"\n");
    here.write("mir/dsp/notes.txt", "nothing to see");
    here.copy(MIR, "mir/.git/fir.mir");
    #[cfg(unix)]
    for (target, link) in [("absent", "mir/dangling"), (".", "mir/loop")] {
        std::os::unix::fs::symlink(target, here.folder.path().join(link)).unwrap();
    }
    assert_eq!(here.modules("mir bin"), ["dsp/fir [gfx90a] mir/dsp/fir.s bin/dsp/fir.out"]);
    assert_eq!(here.modules("mir/dsp/fir.s --variant fast"), ["fir [gfx90a] [fast] mir/dsp/fir.s"]);
    assert_eq!(here.modules("bin ./bin/"), ["dsp/fir [gfx90a] bin/dsp/fir.out"]);
}

#[test]
fn a_code_object_is_preferred_to_its_assembly() {
    let here = Workspace::new();
    here.copy("tests/binaries/gfx942.s", "k.s");
    here.copy("tests/binaries/gfx942.hsaco", "k.hsaco");
    assert_eq!(here.modules("."), ["k [gfx942] ./k.hsaco"]);
}

#[test]
fn one_name_fills_a_slot_for_each_target() {
    let here = Workspace::new();
    here.copy(MIR, "a/k.mir");
    here.copy(CODE_OBJECT, "a/k.hsaco");
    here.copy("examples/allocated/before/sgemm.mir", "b/k.mir");
    assert_eq!(here.modules("a b"), ["k [gfx90a] a/k.mir a/k.hsaco", "k [gfx942] b/k.mir"]);
    here.expect("submit --dry-run a b --target gfx942", 2, &["would both be module 'k'"]);

    here.copy("tests/binaries/host.o", "host.o");
    assert_eq!(here.modules("host.o").len(), 2);
    assert_eq!(here.modules("host.o --target gfx942"), ["host [gfx942] host.o"]);
}

#[test]
fn what_could_hide_a_module_is_an_error() {
    let here = Workspace::new();
    here.copy(MIR, "a/k.mir");
    here.copy(MIR, "b/k.mir");
    here.expect("submit --dry-run a b", 2, &["a/k.mir and b/k.mir would both be module 'k'"]);
    here.write("c/readme.txt", "no kernels");
    here.expect("submit --dry-run c", 2, &["no MIR, LLVM IR or AMDGPU binary was found in c"]);
    here.expect("submit --dry-run c --allow-empty", 0, &[]);
    here.expect("submit --dry-run a c/readme.txt", 2, &["c/readme.txt: not MIR"]);
    here.expect("submit --dry-run a absent", 2, &["absent: No such file"]);
    here.write("a/crashed.mir", "");
    here.expect("submit --dry-run a", 2, &["a/crashed.mir: not MIR"]);
}

#[test]
fn triton_entries_get_stable_names_and_their_dumps() {
    let here = Workspace::new();
    let module = |name: &str, (folder, dump): &(String, String)| {
        format!("{name} [gfx90a] {dump} {folder}/fir.hsaco {folder}/fir.json")
    };
    let first = here.triton_entry('A', 4, "64x32");
    assert_eq!(here.modules("cache dump"), [module("fir", &first)]);
    assert_eq!(here.modules("dump"), [format!("fir [gfx90a] {}", first.1)]);

    let second = here.triton_entry('B', 4, "128x32");
    let both = [module("fir/w4-s2-128x32", &second), module("fir/w4-s2-64x32", &first)];
    assert_eq!(here.modules("cache dump"), both);

    let twin = here.triton_entry('C', 4, "64x32");
    assert!(here.modules("cache")[2].starts_with("fir/w4-s2-64x32#2 "));
    let manifest = json!({"modules": [{"name": "causal", "files": [twin.0]}]});
    here.write("wavegauge-manifest.json", manifest.to_string());
    let listed = here.modules("cache dump wavegauge-manifest.json");
    assert_eq!(listed, [&[module("causal", &twin)], &both[..]].concat());
}

#[test]
fn a_faulty_manifest_is_refused() {
    let here = Workspace::new();
    here.copy(MIR, "k.mir");
    for (module, message) in [
        (json!({"name": "k", "files": ["k.mir"], "lds": 1}), "unknown field `lds`"),
        (json!({"name": "k", "files": ["gone.mir"]}), "gone.mir: No such file"),
        (json!({"name": "k", "files": []}), "needs a name and a file"),
    ] {
        here.write("wavegauge-manifest.json", json!({"modules": [module]}).to_string());
        here.expect("submit --dry-run .", 2, &[message]);
    }
}

#[test]
fn every_file_is_listed_and_counted_with_its_fate() {
    let here = Workspace::new();
    let code = std::fs::read(crate::support::repository(CODE_OBJECT)).unwrap();
    here.write("b/.cache/fir.hsaco", &code);
    here.write("b/.git/objects/1", &code);
    here.copy("tests/binaries/gfx942.hsaco", "b/k.hsaco");
    here.copy("tests/binaries/gfx942.s", "b/k.s");
    here.copy("tests/binaries/kernels.ll", "b/k.opt.ll");
    here.write("b/notes.txt", "nothing");
    here.write("b/tests/t.hsaco", &code);
    here.write("b/tests/t.py", "pass");
    here.write("b/old.hsaco", [&code[..8], &[0], &code[9..]].concat());
    let listing = "\
.cache/fir [gfx90a]
    b/.cache/fir.hsaco
k [gfx942]
    b/k.hsaco

No device code:
    b/notes.txt

Duplicates:
    b/k.opt.ll: of b/k.hsaco
    b/k.s: of b/k.hsaco

Excluded:
    b/.git: by version control
    b/tests/t.hsaco: by tests
    b/tests/t.py: by tests

Unread:
    b/old.hsaco: code object version 2 is not read: build version 4 or later";
    assert_eq!(here.run("submit --dry-run b --exclude tests").ok(), listing);

    let run = here.run("compare b b --exclude tests --format json");
    let comparison: Value = serde_json::from_str(&run.stdout).unwrap();
    let files = &comparison["coverage"]["head_files"];
    let counts = ["read", "skipped", "duplicates", "without_device_code"].map(|key| &files[key]);
    assert_eq!(counts, [2, 6, 2, 1]);
    assert_eq!(
        files["excluded"],
        json!([{"path": "tests/t.hsaco", "module": "tests/t", "rule": "tests"}])
    );
    assert_eq!(files["unread"][0]["module"], "old");
    assert_eq!(run.status, 3);

    here.copy("tests/binaries/host.o", "host.o");
    here.expect(
        "submit --dry-run host.o --target gfx942",
        0,
        &["host.o [gfx1100]: by --target gfx942"],
    );
}

#[test]
fn a_like_name_makes_no_duplicate() {
    let here = Workspace::new();
    here.copy("tests/binaries/gfx942.hsaco", "k.hsaco");
    here.write("k.s", kernel("tiled", 200));
    here.write("k.ll", "define amdgpu_kernel void @other() {\n  ret void\n}\n");
    here.write("k.opt.ll", "define amdgpu_ps void @shader() {\n  ret void\n}\n");
    here.write(
        "build.log",
        "k.hip:1:1: remark: Function Name: logged [-Rpass-analysis=kernel-resource-usage]\n",
    );
    let modules = [
        "build ./build.log",
        "k [gfx942] ./k.hsaco",
        "k.ll ./k.ll",
        "k.opt ./k.opt.ll",
        "k.s [gfx942] ./k.s",
    ];
    assert_eq!(here.modules("."), modules);

    here.write(
        "build.log",
        "k.hip:1:1: remark: Function Name: padded [-Rpass-analysis=kernel-resource-usage]\n",
    );
    here.write("k.ll", "define amdgpu_kernel void @padded() {\n  ret void\n}\n");
    here.expect("submit --dry-run .", 0, &["./build.log: of ./k.hsaco", "./k.ll: of ./k.hsaco"]);

    here.copy("tests/binaries/gfx942.hsaco", "two/k.hsaco");
    here.copy(CODE_OBJECT, "two/k.co");
    assert_eq!(here.modules("two --target gfx90a"), ["k [gfx90a] two/k.co"]);
    here.write(
        "two/k.co",
        [std::fs::read(here.folder.path().join("k.hsaco")).unwrap(), vec![0]].concat(),
    );
    assert_eq!(here.modules("two"), ["k.co [gfx942] two/k.co", "k.hsaco [gfx942] two/k.hsaco"]);
}

#[test]
fn a_compilers_numbered_dumps_are_one_module() {
    let here = Workspace::new();
    here.write("dump/1_llvm_ir.ll", "define amdgpu_kernel void @fill() {\n  ret void\n}\n");
    here.write("dump/2_final_isa.s", kernel("fill", 40));
    here.expect("compare dump dump", 0, &["1 unchanged"]);
}

#[test]
fn pickles_that_hold_kernels_are_unread_and_others_are_not() {
    for (contents, status) in [
        (b"\x80\x04\x8cbin = \"\\7FELF\\02\\01\\01@\\04\"\x94.".to_vec(), 3),
        (b"\x80\x04\x8c\x07weights\x94.".to_vec(), 0),
    ] {
        let here = Workspace::new();
        here.write("steady.s", kernel("steady", 40));
        here.write("cache", contents);
        here.expect("analyze .", status, &["steady"]);
    }
}

#[test]
fn a_manifest_inside_an_archive_names_and_launches_its_modules() {
    use super::packages::{fir, zip};
    let here = Workspace::new();
    for (side, lds) in [("base", 1024), ("head", 60000)] {
        let manifest =
            json!({"modules": [{"name": "dsp/fir", "files": ["../bin"], "dynamic_lds": lds}]});
        let members = [
            ("k/bin/a.out", &*fir("before")),
            ("k/etc/wavegauge-manifest.json", &manifest.to_string().into_bytes()),
        ];
        here.write(&format!("{side}.zip"), zip(&members));
    }
    here.expect("compare base.zip head.zip", 1, &["fir in dsp/fir"]);
}
