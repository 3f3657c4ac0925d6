//! Archives, packages and build trees, as they are shipped.

use std::io::{Cursor, Write};
use std::process::Command;

use serde_json::{Value, json};

use super::{Workspace, kernel};
use crate::support::{has_tool, repository, run};

pub fn fir(version: &str) -> Vec<u8> {
    std::fs::read(repository(&format!("examples/binaries/{version}/fir.hsaco"))).unwrap()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn tar(name: &str, contents: &[u8]) -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(contents.len() as u64);
    tar.append_data(&mut header, name, contents).unwrap();
    tar.into_inner().unwrap()
}

pub fn ar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let member = |(name, bytes): &(&str, &[u8])| {
        let header = format!(
            "{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n",
            format!("{name}/"),
            0,
            0,
            0,
            644,
            bytes.len()
        );
        [header.as_bytes(), bytes, &b"\n"[..bytes.len() % 2]].concat()
    };
    b"!<arch>\n".iter().copied().chain(members.iter().flat_map(member)).collect()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

impl Workspace {
    pub fn tool(&self, command: &str) {
        let mut words = command.split(' ');
        run(self.prepare(Command::new(words.next().unwrap())).args(words)).ok();
    }

    /// The name of each module of a build.
    pub fn module_names(&self, arguments: &str) -> Vec<String> {
        let lines = self.run(&format!("analyze --format json {arguments}")).ok();
        let name = |line: &str| {
            serde_json::from_str::<Value>(line).unwrap()["module"].as_str().unwrap().to_owned()
        };
        lines.lines().map(name).collect()
    }
}

#[test]
fn two_releases_of_each_kind_of_package_compare_as_they_are() {
    type Pack = fn(&str, &[u8]) -> (String, Vec<u8>);
    let kinds: [Pack; 5] = [
        |version, code| {
            (
                format!("k-{version}-py3-none-any.whl"),
                zip(&[(&format!("k.libs/libk-0a1b2c3{}.so", &version[2..]), code)]),
            )
        },
        |version, code| {
            (
                format!("k-{version}.tar.zst"),
                zstd(&tar(&format!("k-{version}/libk.so.{version}"), code)),
            )
        },
        |_, code| ("libk.a".into(), ar(&[("notes.txt", b"odd"), ("k.o", code)])),
        |version, code| {
            (
                format!("libk_{version}-1_amd64.deb"),
                ar(&[("data.tar.zst", &zstd(&tar("usr/libk.so.1", code)))]),
            )
        },
        |version, code| {
            (
                format!("k-{version}-0.conda"),
                zip(&[(&format!("pkg-k-{version}-0.tar.zst"), &zstd(&tar("libk.so", code)))]),
            )
        },
    ];
    for pack in kinds {
        let here = Workspace::new();
        let [old, new] = [("1.2", "before"), ("1.3", "after")].map(|(version, side)| {
            let (name, bytes) = pack(version, &fir(side));
            here.write(&format!("{side}/{name}"), bytes);
            format!("{side}/{name}")
        });
        assert_eq!(here.module_names("before"), here.module_names("after"), "{old}");
        here.expect(&format!("compare {old} {new}"), 1, &["1 regressed."]);
    }
}

#[test]
fn a_package_that_is_cut_or_sealed_is_named() {
    let here = Workspace::new();
    let whole = tar("libk.so", &fir("before"));
    for (name, bytes) in [
        ("k.tar", &whole[..whole.len() - 1024]),
        ("k.whl", &zip(&[("k.so", &whole)])[..99]),
        ("k.rpm", b"\xed\xab\xee\xdb\0"),
    ] {
        here.write(&format!("{name}.d/steady.s"), kernel("steady", 40));
        here.write(&format!("{name}.d/{name}"), bytes);
        here.expect(&format!("compare {name}.d {name}.d"), 3, &["[unread-file]", name]);
        here.expect(&format!("compare {name}.d {name}.d --exclude k.*"), 0, &["1 skipped"]);
    }
}

#[test]
fn bombs_and_deep_nesting_are_refused_and_no_name_becomes_a_path() {
    let here = Workspace::new();
    here.write("bomb.zst", zstd(&vec![0; 1 << 20]).repeat(4096));
    here.expect("analyze bomb.zst", 2, &["unpacks to over"]);
    here.write("deep.zip", (0..9).fold(fir("before"), |inner, _| zip(&[("inner.zip", &inner)])));
    here.expect("analyze deep.zip", 2, &["nest over 8 deep"]);
    here.write("in/up.zip", zip(&[("../../escaped.hsaco", &fir("before"))]));
    assert_eq!(here.module_names("in"), ["up/escaped"]);
    assert!(!here.folder.path().join("escaped.hsaco").exists());
}

#[test]
fn an_archives_members_get_the_same_names_and_fates_on_any_number_of_cores() {
    let mut here = Workspace::new();
    let versions = [fir("before"), fir("after"), b"notes".to_vec()];
    let inner = zip(&[("k.hsaco", &versions[1])]);
    let mut rng = fastrand::Rng::with_seed(31);
    let member = |_| match rng.choice(["k.o", "j.o", "in.zip", "in.zip/k.hsaco"]).unwrap() {
        "in.zip" => ("in.zip", &inner[..]),
        name => (name, &versions[rng.usize(..3)][..]),
    };
    let members = Vec::from_iter((0..40).map(member));
    here.write(
        "libk.a",
        ar(&Vec::from_iter(members.iter().copied().filter(|it| !it.0.contains('/')))),
    );
    here.write("k.whl", Vec::from_iter(members.chunks(1).take(6).map(zip)).concat());
    let fates = ["1", "8"].map(|threads| {
        here.variables = vec![("RAYON_NUM_THREADS", threads.to_owned())];
        here.run("submit --dry-run .").ok()
    });
    assert!(fates[0].contains("libk/3/k") && fates[0] == fates[1], "{fates:#?}");
}

#[test]
fn a_build_tree_counts_each_kernel_once() {
    if !has_tool("clang-22") {
        return;
    }
    let here = Workspace::new();
    let source = "struct dim3 { unsigned x, y, z; };\n\
                  extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);\n\
                  extern \"C\" __attribute__((global)) void twice(int* x) { *x *= 2; }\n";
    here.write("k.hip", source);
    let compile = "clang-22 -B/usr/lib/llvm-22/bin -O2 -nogpuinc -nogpulib --offload-arch=gfx942 -fPIC -c k.hip";
    here.tool(&format!("{compile} -save-temps -o k.o"));
    here.tool("ld.lld-22 -shared k.o -o libk.so.1.2");
    here.tool("ln -s libk.so.1.2 libk.so");
    here.tool("llvm-objcopy-22 --only-keep-debug libk.so libk.so.debug");
    here.tool("llvm-ar-22 rcsT thin.a k.o");
    assert_eq!(here.module_names("."), ["libk"]);
    here.expect("submit --dry-run .", 0, &["gfx942.bc: of ./k-hip", "gnu.bc: of ./"]);
    here.expect("analyze . --exclude libk.so* --exclude thin.a", 0, &["twice"]);
    assert_eq!(here.module_names("thin.a"), ["thin/k"]);

    for driver in ["--offload-new-driver", "--no-offload-new-driver"] {
        here.tool(&format!("{compile} -fgpu-rdc {driver} -o rdc.o"));
        here.expect("analyze rdc.o", 0, &["twice", "predicted"]);
    }
}

#[test]
fn an_object_that_regresses_beside_a_library_that_was_not_linked_again_fails() {
    if !has_tool("clang-22") {
        return;
    }
    let here = Workspace::new();
    for (side, register) in [("base", 30), ("head", 200)] {
        let source = format!(
            "struct dim3 {{ unsigned x, y, z; }};
             extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
             extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void k() {{
             #ifdef __HIP_DEVICE_COMPILE__
                 asm volatile(\"\" ::: \"v{register}\");
             #endif
             }}"
        );
        here.write(&format!("{side}/part.hip"), source);
        let compile = "clang-22 -B/usr/lib/llvm-22/bin -O2 -nogpuinc -nogpulib --offload-arch=gfx942 -fPIC -c";
        here.tool(&format!("{compile} {side}/part.hip -o {side}/part.o"));
    }
    for side in ["base", "head"] {
        here.tool(&format!("ld.lld-22 -shared base/part.o -o {side}/libk.so"));
        here.tool(&format!("tar -C {side} -cf {side}.tar libk.so part.o"));
    }
    for sides in ["base head", "base.tar head.tar"] {
        here.expect(&format!("compare {sides}"), 1, &["k in part", "moved from libk"]);
    }
}

#[test]
fn assembly_with_macros_goes_through_the_users_assembler() {
    if !has_tool("llvm-mc-22") {
        return;
    }
    let here = Workspace::new();
    let body = kernel("k", 200).replace("vgpr 200", "vgpr \\count");
    let (target, rest) = body.split_once('\n').unwrap();
    here.write("k.s", format!("{target}\n.include \"make.inc\"\nMAKE 200\n"));
    here.write("make.inc", format!(".macro MAKE count\n{rest}.endm\n"));
    here.expect("analyze k.s", 0, &["2/8", "vgpr"]);
    here.expect("submit --dry-run .", 0, &["./make.inc: of ./k.s"]);
    here.expect("analyze .", 0, &["2/8"]);
    here.write("make.inc", "not an instruction\n");
    here.expect("analyze k.s", 2, &["did not compile it", "invalid instruction"]);
}

#[test]
fn triton_entries_are_named_by_what_differs() {
    let here = Workspace::new();
    let keys = ["a1".repeat(32), "B".repeat(52), "aB_-".repeat(10) + "xyA", "C".repeat(52)];
    for (key, (kpack, ty, operation)) in keys.iter().zip([
        (1, "f16", "addf"),
        (2, "f16", "addf"),
        (1, "bf16", "addf"),
        (1, "f16", "select"),
    ]) {
        let launch = json!({"name": "fir", "arch": "gfx90a", "warp_size": 64, "num_warps": 4, "shared": 32768, "kpack": kpack, "hash": key});
        here.write(&format!("cache/{key}/fir.json"), launch.to_string());
        here.write(&format!("cache/{key}/fir.hsaco"), fir("before"));
        here.write(
            &format!("cache/{key}/fir.ttir"),
            format!("tt.func public @fir(%x: !tt.ptr<{ty}>) {{\n%0 = arith.{operation} %x\n"),
        );
    }
    let names =
        ["kpack=1-arg0=bf16", "kpack=1-arg0=f16-addf", "kpack=1-arg0=f16-select", "kpack=2"];
    assert_eq!(here.module_names("cache"), names.map(|name| format!("fir/w4-s0-{name}")));
    here.expect(&format!("analyze cache/{}/fir.hsaco", keys[0]), 0, &["0+32768"]);
    let named = format!("cache/{}/fir.hsaco", keys[0]);
    here.expect(
        &format!("compare {named} {named} --format json"),
        0,
        &["\"dynamic_lds_bytes\":32768"],
    );
}

#[test]
fn a_large_build_opens_with_a_summary_and_can_be_narrowed() {
    let here = Workspace::new();
    for tile in 0..210 {
        here.write(
            &format!("build/{tile}.s"),
            kernel(&format!("_Z4scanILi{tile}EEvv"), if tile == 7 { 128 } else { 40 }),
        );
    }
    here.write("build/fir.hsaco", fir("after"));
    here.expect("analyze build", 0, &["211 kernels in 211 modules", "and 181 more kernels"]);
    let first = |flags: &str| {
        let text = here.run(&format!("analyze build {flags}")).ok();
        let rows = Vec::from_iter(
            text.lines()
                .skip_while(|line| !line.contains("VGPRs"))
                .skip(1)
                .filter(|it| it.contains("gfx")),
        );
        (rows[0].split("  ").next().unwrap().to_owned(), rows.len())
    };
    assert_eq!(first("--spills"), ("fir".into(), 1));
    assert_eq!(first("--near-cliff --kernel scan*"), ("scan<7>".into(), 1));
    assert_eq!(first("--sort vgprs --top 3"), ("scan<7>".into(), 3));
    assert_eq!(first("--group --sort waves"), ("scan<…>".into(), 2));
}
