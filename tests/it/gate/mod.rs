//! `submit` and `compare`, run as a CI job would run them.

mod caches;
mod compilers;
mod damage;
mod discovery;
mod history;
mod local;
mod loops;
mod model;
mod nests;
mod network;
mod packages;
mod profiles;
mod recipes;
mod untrusted;

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{self, Run};

/// Assembly for a kernel with this many VGPRs. On gfx942, 40, 120 and 200 give it 8, 4 and 2 waves.
fn kernel(name: &str, vgprs: u32) -> String {
    format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n.text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:\n  \
         v_mov_b32 v{}, {}\n  s_endpgm\n.size {name}, .-{name}\n.rodata\n.p2align 6\n.amdhsa_kernel {name}\n  \
         .amdhsa_next_free_vgpr {vgprs}\n  .amdhsa_next_free_sgpr 8\n  .amdhsa_accum_offset {vgprs}\n.end_amdhsa_kernel\n",
        vgprs - 1,
        name.bytes().map(u32::from).sum::<u32>()
    )
}

/// A job's working directory.
struct Workspace {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Workspace {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: Vec::new() }
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    /// Copies a file of the repository.
    fn copy(&self, source: &str, path: &str) {
        self.write(path, std::fs::read(support::repository(source)).unwrap());
    }

    /// The command runs here, deaf to the git settings, proxies and CI of whoever runs the tests.
    fn prepare(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["GIT", "CI"].iter().any(|prefix| text.starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.folder.path())
            .env("GIT_CEILING_DIRECTORIES", self.folder.path().parent().unwrap_or(Path::new("/")))
            .envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("NO_PROXY", "*"),
            ])
            .envs(self.variables.clone());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        support::run(self.prepare(support::wavegauge()).args(arguments.split(' ')))
    }

    /// Checks the exit status, and that the output has each of `texts`.
    #[track_caller]
    fn expect(&self, arguments: &str, status: i32, texts: &[&str]) {
        let run = self.run(arguments);
        assert_eq!(run.status, status, "{arguments}: {run:#?}");
        for text in texts {
            assert!(
                run.stdout.contains(text) || run.stderr.contains(text),
                "no {text:?} in {run:#?}"
            );
        }
    }
}
