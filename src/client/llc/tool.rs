//! Runs one of the user's LLVM tools on a file of a build, which is untrusted. The tool gets none of our secrets and
//! reads no other file, and what it prints stays out of the error's message.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use model::text::decode;
use model::{Error, Result};
use serde_json::Value;

/// The first LLVM whose MIR we read.
const OLDEST_RELEASE: u32 = 19;

/// What a program, or a script that wraps one, needs to start.
const PASSED_ON: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TMPDIR"];

/// Whether this is a GitHub job that has the repository's secrets and was set off by a fork.
pub fn is_privileged_job_for_a_fork() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let head = match std::env::var("GITHUB_EVENT_NAME").as_deref() {
            Ok("workflow_run") => "/workflow_run/head_repository/full_name",
            Ok("pull_request_target") => "/pull_request/head/repo/full_name",
            _ => return false,
        };
        let file = std::env::var_os("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        let event: Value = serde_json::from_slice(&file.unwrap_or_default()).unwrap_or_default();
        event.pointer(head).is_none_or(|name| *name != event["repository"]["full_name"])
    });
    *ANSWER
}

/// Distributions keep an old release as `llc` beside newer ones with their number in the name.
pub fn find_on_path(tool: &'static str) -> Option<PathBuf> {
    static FOUND: Mutex<BTreeMap<&str, Option<PathBuf>>> = Mutex::new(BTreeMap::new());
    let search = || {
        let plain = which::which(tool).ok();
        let numbered =
            || (OLDEST_RELEASE..=40).rev().find_map(|n| which::which(format!("{tool}-{n}")).ok());
        let is_recent = |program: &PathBuf| release(program).is_some_and(|n| n >= OLDEST_RELEASE);
        plain.clone().filter(is_recent).or_else(numbered).or(plain)
    };
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    found.entry(tool).or_insert_with(search).clone()
}

fn release(program: &Path) -> Option<u32> {
    let said = command(program).arg("--version").output().ok()?.stdout;
    decode(&said).split_once(" version ")?.1.split('.').next()?.parse().ok()
}

fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command.envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

/// For a run that parses no assembly, and so can be led to no other file.
pub fn run<'a>(
    program: &Path,
    flags: impl IntoIterator<Item = &'a str>,
    input: &[u8],
) -> Result<Vec<u8>> {
    output(program, command(program).args(flags), input, false)
}

/// For a run that assembles `text`, or the inline assembly in it. `input` is that text, or its bitcode.
pub fn assemble<'a>(
    program: &Path,
    flags: impl IntoIterator<Item = &'a str>,
    text: &str,
    input: &[u8],
) -> Result<Vec<u8>> {
    if names_a_file(text) {
        return Err(Error::unsupported(
            "its assembly has an .include or an .incbin that is not followed; post its code object",
        ));
    }
    output(program, command(program).args(flags), input, true)
}

/// In LLVM IR, a string's own quotes are written `\22`.
pub fn names_a_file(text: &str) -> bool {
    let is_comment = |line: &&str| [";", "//"].iter().any(|it| line.trim_start().starts_with(it));
    text.lines().filter(|line| !is_comment(line)).any(|line| {
        let line = line.to_ascii_lowercase();
        let mut rests = [".include", ".incbin"].into_iter().flat_map(|it| line.split(it).skip(1));
        rests.any(|rest| {
            rest.starts_with([' ', '\t', '\\']) && rest.trim_start().starts_with(['"', '\\'])
        })
    })
}

fn output(program: &Path, command: &mut Command, input: &[u8], assembles: bool) -> Result<Vec<u8>> {
    const SHOWN_LINES: usize = 12;
    let name = program.display();
    let (status, made, said) = wait_for(command.args(["-o", "-"]), input, assembles)
        .map_err(|cause| Error::bad_option(format!("cannot run {name}: {cause}")))?;
    let said = decode(&said);
    // llc only warns of this, and goes on to compile for some other processor.
    let error = if said.contains(" is not a recognized processor") {
        Error::unsupported(format!(
            "{name} does not know the processor: name a newer llc with --llc"
        ))
    } else if status.success() && !made.is_empty() {
        return Ok(made);
    } else {
        Error::bad_input(format!("{name} did not compile it ({status})"))
    };
    let lines = Vec::from_iter(said.lines().take(SHOWN_LINES).map(|line| format!("{line:.400}")));
    Err(Error { tool_output: Some(lines.join("\n").into()), ..error })
}

/// Gives the status, the standard output and the start of the standard error.
fn wait_for(
    command: &mut Command,
    input: &[u8],
    assembles: bool,
) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    let made = tempfile::tempfile()?;
    let said = tempfile::tempfile()?;
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(made.try_clone()?)
        .stderr(said.try_clone()?)
        .spawn()?;
    let mut stdin = child.stdin.take().expect("we asked for a pipe");
    // If the tool stops reading, its status and its message say why.
    if stdin.write_all(input).is_ok()
        && assembles
        && let Err(error) = forbid_opening_files(&mut child, &stdin)
    {
        child.kill()?;
        child.wait()?;
        return Err(error);
    }
    drop(stdin);
    let status = child.wait()?;
    let contents = |mut file: File, most: u64| {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(most).read_to_end(&mut bytes).map(|_| bytes)
    };
    Ok((status, contents(made, u64::MAX)?, contents(said, 1 << 20)?))
}

/// Macros can put `.include` together from pieces, so no look at the text can rule it out. But a tool that has taken
/// its input has loaded its libraries, and it parses nothing until the pipe closes. In between, it loses the right to
/// open any file.
#[cfg(target_os = "linux")]
fn forbid_opening_files(child: &mut Child, stdin: &ChildStdin) -> io::Result<()> {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    while rustix::io::ioctl_fionread(stdin)? > 0 {
        if child.try_wait()?.is_some() {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let none = Rlimit { current: Some(0), maximum: Some(0) };
    prlimit(Some(Pid::from_child(child)), Resource::Nofile, none)?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn forbid_opening_files(_: &mut Child, _: &ChildStdin) -> io::Result<()> {
    Ok(())
}
