//! Runs the real binary: commands, servers and workers, on one shared Postgres with a database a test.

mod database;
mod process;
mod server;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use {database::*, process::*, server::*};

/// The binary, deaf to the settings of whoever runs the tests.
pub fn wavegauge() -> Command {
    without_settings(Command::new(env!("CARGO_BIN_EXE_wavegauge")))
}

fn without_settings(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let ours = text.starts_with("WAVEGAUGE_") && text != "WAVEGAUGE_POSTGRES_BIN";
        if ours || ["DATABASE_URL", "RUST_LOG"].contains(&&*text) {
            command.env_remove(name);
        }
    }
    command.env("WAVEGAUGE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    Run {
        status: output.status.code().expect("a signal ended the command"),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

impl Run {
    /// Standard output, trimmed, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout.trim().to_owned()
    }
}

/// Whether one of LLVM's programs is installed. A test that lacks it is skipped, except in CI.
pub fn has_tool(name: &str) -> bool {
    let is_installed = Command::new(name).arg("--version").output().is_ok();
    if !is_installed {
        skip(&format!("{name} is not installed"));
    }
    is_installed
}

/// Says why a test cannot run here. In CI, every test must.
pub fn skip(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "CI cannot skip a test: {why}");
    eprintln!("skipped: {why}");
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file of `examples/`.
pub fn example(path: &str) -> Vec<u8> {
    std::fs::read(repository("examples").join(path)).unwrap()
}

/// Polls until `holds`. The limit is only there to end a test that has failed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < end, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
