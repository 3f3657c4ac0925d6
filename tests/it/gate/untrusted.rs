//! A build is untrusted data: it gets no secret, has nothing outside it read, gives the terminal no commands, and
//! takes bounded memory and time.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use super::packages::{fir, zstd};
use super::{Workspace, kernel};
use crate::support::{Run, has_tool, run};

const IR: &str = "target triple = \"amdgcn-amd-amdhsa\"\n\
                  define amdgpu_kernel void @fill() \"target-cpu\"=\"gfx942\" {\n  ret void\n}\n";

impl Workspace {
    /// A build with one sound kernel, and a file outside it.
    fn with_a_secret() -> Self {
        let here = Self::new();
        here.write("build/steady.s", kernel("steady", 40));
        here.write("secret", "KEY=hunter2 x y\n");
        here.write("outside.s", kernel("outsider", 40));
        here
    }

    /// An llc that writes down its environment, says something and fails.
    fn write_spy(&self) {
        self.write("llc", "#!/bin/sh\nenv >> seen\necho '::error::chatter' >&2\nexit 1\n");
        let mode = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(self.folder.path().join("llc"), mode).unwrap();
    }

    #[track_caller]
    fn expect_nothing_from_outside(&self, status: i32) {
        let run = self.run("analyze build");
        let said = run.stdout.clone() + &run.stderr;
        assert!(!said.contains("hunter2") && !said.contains("outsider"), "{run:#?}");
        assert_eq!(run.status, status, "{run:#?}");
    }

    /// With 400 MiB of data and 60 seconds of CPU. Past either, a signal ends it and the test fails.
    fn run_capped(&self, arguments: &str) -> Run {
        let mut command = self.prepare(Command::new("prlimit"));
        command.args([
            &format!("--data={}", 400 << 20),
            "--cpu=60",
            env!("CARGO_BIN_EXE_wavegauge"),
        ]);
        command.envs([("RAYON_NUM_THREADS", "2"), ("MIMALLOC_ARENA_RESERVE", "32MiB")]);
        run(command.args(arguments.split(' ')))
    }
}

#[test]
fn no_include_reads_outside_the_build() {
    if !has_tool("llvm-mc-22") {
        return;
    }
    for file in ["secret", "outside.s"] {
        let here = Workspace::with_a_secret();
        let path = here.folder.path().join(file).display().to_string();
        symlink(&path, here.folder.path().join("build/link.h")).unwrap();
        for line in [
            format!(".include \"{path}\""),
            format!(".INCLUDE \"../{file}\""),
            format!("label: .incbin \"{path}\", 0, 8"),
            ".include \"link.h\"".to_owned(),
            format!(".macro JOIN a, b\n\\a\\b \"{path}\"\n.endm\nJOIN .inc, lude"),
        ] {
            let source = kernel("k", 40).replace("vgpr 40", "vgpr VGPRS");
            here.write("build/k.s", format!("{source}.if 1\nVGPRS = 40\n.endif\n{line}\n"));
            here.expect_nothing_from_outside(3);
        }
        std::fs::remove_file(here.folder.path().join("build/k.s")).unwrap();
        std::fs::remove_file(here.folder.path().join("build/link.h")).unwrap();
        here.write("build/k.ll", format!("{IR}module asm \".include \\22{path}\\22\"\n"));
        here.expect_nothing_from_outside(3);
        let pieces = format!(".irp x,lude\\0A.inc\\5Cx \\22{path}\\22\\0A.endr");
        here.write("build/k.ll", format!("{IR}module asm \"{pieces}\"\n"));
        here.expect_nothing_from_outside(2);
        here.write("build/k.ll", format!("{IR}module asm \".set harmless, 1\"\n"));
        here.expect_nothing_from_outside(0);
    }
}

#[test]
fn no_link_manifest_or_thin_archive_reads_outside_the_build() {
    let size = kernel("outsider", 40).len();
    let thin =
        format!("!<thin>\n{:<48}{:<10}`\n../outside.s/\n{:<48}{size:<10}`\n", "//", 14, "/0");
    let manifest = json!({"modules": [{"name": "k", "files": ["../outside.s"]}]}).to_string();
    for (name, contents, status) in [("libk.a", thin, 3), ("wavegauge-manifest.json", manifest, 2)]
    {
        let here = Workspace::with_a_secret();
        here.write(&format!("build/{name}"), contents);
        here.expect("analyze build", status, &["inside the build"]);
        here.expect("submit --dry-run .", 0, &["outside.s"]);
    }
    for (target, status) in [("../outside.s", 3), ("..", 3), (".git/k.s", 3), ("../k.hip", 0)] {
        let here = Workspace::with_a_secret();
        here.write("build/.git/k.s", kernel("outsider", 40));
        here.write("k.hip", "");
        symlink(target, here.folder.path().join("build/link")).unwrap();
        here.expect_nothing_from_outside(status);
    }
}

#[test]
fn a_tool_gets_no_secret_and_its_output_reaches_no_report() {
    let mut here = Workspace::with_a_secret();
    here.variables.extend([("WAVEGAUGE_TOKEN", "hunter2".into()), ("ANY_KEY", "hunter2".into())]);
    here.write_spy();
    here.write("build/k.ll.zst", zstd(IR.as_bytes()));
    let run = here.run("compare build build --llc ./llc --format markdown");
    assert_eq!(run.status, 3, "{run:#?}");
    assert!(
        !run.stdout.contains("chatter") && run.stderr.contains("  : :error::chatter"),
        "{run:#?}"
    );
    let seen = std::fs::read_to_string(here.folder.path().join("seen")).unwrap();
    assert!(seen.contains("PATH=") && !seen.contains("hunter2"), "{seen}");
}

#[test]
fn a_job_with_secrets_runs_no_tool_on_a_forks_files() {
    let mut here = Workspace::with_a_secret();
    here.write_spy();
    here.write("build/k.ll", IR);
    here.expect("analyze build --llc ./llc --no-tools", 3, &["runs no tools"]);
    let event = |head| json!({"repository": {"full_name": "team/k"}, "workflow_run": {"head_repository": {"full_name": head}}});
    here.variables.extend([
        ("GITHUB_EVENT_NAME", "workflow_run".into()),
        ("GITHUB_EVENT_PATH", "event.json".into()),
    ]);
    here.write("event.json", event("fork/k").to_string());
    here.expect("analyze build --llc ./llc", 3, &["runs no tools"]);
    assert!(!here.folder.path().join("seen").exists());
    here.write("event.json", event("team/k").to_string());
    here.expect("analyze build --llc ./llc", 2, &["chatter"]);
}

#[test]
fn names_give_the_terminal_and_the_runner_no_commands() {
    const NAME: &str = "::error::a\x1b[2J\u{202e}\n::error::b##[error]";
    let here = Workspace::with_a_secret();
    here.write(&format!("build/{NAME}.s"), kernel("k", 40));
    here.write(&format!("build/{NAME}.zip"), "cut");
    here.write(&format!("broken/{NAME}.mir"), "");
    for command in [
        "submit --dry-run build",
        "analyze build",
        "compare build build",
        "analyze broken",
        "explain build",
    ] {
        let run = here.run(command);
        let said = run.stdout + &run.stderr;
        assert!(said.contains("error::b"), "{command}: {said}");
        assert!(!said.contains(['\x1b', '\u{202e}']) && !said.contains("##["), "{command}: {said}");
        assert!(said.lines().all(|line| !line.trim_start().starts_with("::")), "{command}: {said}");
    }
}

#[test]
fn init_leaves_no_expression_in_a_build_command() {
    let here = Workspace::new();
    here.tool("git init --quiet --initial-branch main");
    here.run("init --forks --build make${{github.head_ref}}").ok();
    let read = |name| {
        std::fs::read_to_string(here.folder.path().join(".github/workflows").join(name)).unwrap()
    };
    assert!(read("wavegauge.yml").contains("BUILD: \"make${{ '${{' }}github.head_ref}}\""));
    assert!(read("wavegauge-report.yml").contains("submit --no-tools"));
}

#[test]
fn a_tarballs_names_take_bounded_memory() {
    let header = |kind: u8, size: u64| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::new(kind));
        header.set_size(size);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    let here = Workspace::new();
    // Noise at the end raises what the file may unpack to.
    let mut noise = vec![0; 5 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let gibibyte = zstd(&vec![b'a'; 1 << 20]).repeat(1024);
    for kind in [b'L', b'K', b'x'] {
        here.write(
            "k.tar.zst",
            [zstd(&header(kind, 1 << 30)), gibibyte.clone(), zstd(&noise)].concat(),
        );
        let run = here.run_capped("analyze k.tar.zst");
        assert!(run.status == 2 && run.stderr.contains("over 1 MiB"), "{run:#?}");
    }
    for (name, count, refusal) in
        [("a/".repeat(256), 1, "128 folders"), ("a".repeat(3584), 200_000, "unpacks to over")]
    {
        let member = [header(b'L', name.len() as u64), name.into_bytes(), header(b'0', 0)].concat();
        here.write("k.tar.zst", [zstd(&member).repeat(count), zstd(&noise)].concat());
        let run = here.run_capped("analyze k.tar.zst");
        assert!(run.status == 2 && run.stderr.contains(refusal), "{run:#?}");
    }
}

#[test]
fn a_manifest_that_lists_a_folder_over_and_over_is_refused() {
    let here = Workspace::new();
    for number in 0..600 {
        here.write(&format!("k/{number}"), "");
    }
    here.write(
        "wavegauge-manifest.json",
        json!({"modules": [{"name": "k", "files": vec!["k"; 50_000]}]}).to_string(),
    );
    let run = here.run_capped("analyze .");
    assert!(run.status == 2 && run.stderr.contains("list over 250000 files"), "{run:#?}");
}

#[test]
fn includes_that_multiply_are_refused() {
    let here = Workspace::new();
    for level in 0..40 {
        here.write(&format!("{level}.inc"), format!(".include \"{}.inc\"\n", level + 1).repeat(2));
    }
    here.write("40.inc", "s_nop 0\n");
    here.write("k.s", kernel("k", 40) + ".include \"0.inc\"\n");
    let run = here.run_capped("analyze k.s");
    assert!(run.status == 2 && run.stderr.contains("10000 files"), "{run:#?}");
}

#[test]
fn debug_sections_are_limited_together_and_to_the_size_that_they_state() {
    if !has_tool("llvm-objcopy-22") {
        return;
    }
    let here = Workspace::new();
    here.write("plain.hsaco", fir("before"));
    let gibibyte = zstd(&vec![0; 1 << 20]).repeat(1024);
    for (stated, is_refused) in [(15_u64 << 20, true), (1 << 30, true), (16, false)] {
        // An ELF compression header: zstd, the size and the alignment.
        let header = [2, stated, 1].map(u64::to_le_bytes).concat();
        here.write("section", [&header[..], &gibibyte].concat());
        let names = [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str"];
        let flags =
            names.map(|name| format!("--remove-section={name} --add-section={name}=section"));
        here.tool(&format!("llvm-objcopy-22 {} plain.hsaco k.hsaco", flags.join(" ")));

        // No flag of objcopy's marks a section as compressed.
        let mut object = std::fs::read(here.folder.path().join("k.hsaco")).unwrap();
        let table = u64::from_le_bytes(object[40..48].try_into().unwrap()) as usize;
        let size = ((header.len() + gibibyte.len()) as u64).to_le_bytes();
        for section in object[table..].chunks_mut(64).filter(|section| section[32..40] == size) {
            section[9] |= 0x08;
        }
        here.write("k.hsaco", object);
        let run = here.run_capped("explain k.hsaco");
        let said = run.stdout.clone() + &run.stderr;
        assert_eq!(said.contains("debug information unpacks to over"), is_refused, "{run:#?}");
    }
}
