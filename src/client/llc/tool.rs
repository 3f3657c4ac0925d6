//! Runs one of the user's LLVM tools on a file of a build, which is untrusted. The tool gets none of our secrets and
//! reads no other file, and what it prints stays out of the error's message.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use model::text::decode;
use model::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The first LLVM whose MIR we read.
const OLDEST_RELEASE: u32 = 19;

/// Enough for a large kernel's dump after every pass.
const MOST_LOG_BYTES: u64 = 1 << 30;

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

/// Another tool of the same installation: `llvm-mc-22` for `llc-22`.
pub fn beside(llc: &Path, tool: &str) -> Option<PathBuf> {
    let llc = which::which(llc).ok()?;
    let name = llc.file_name()?.to_str()?;
    let name = if name.contains("llc") { name.replacen("llc", tool, 1) } else { tool.to_owned() };
    Some(llc.with_file_name(name)).filter(|program| program.is_file())
}

/// The shared libraries that a program or a plugin loads.
pub fn libraries(binary: &Path) -> io::Result<Vec<PathBuf>> {
    let said = command(Path::new("ldd")).arg(binary).output()?.stdout;
    let path = |line: &str| Some(line.split_once(" => ")?.1.rsplit_once(" (0x")?.0.into());
    Ok(decode(&said).lines().filter_map(path).collect())
}

fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command.envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    // To put names on a crash's stack takes longer than most compiles.
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tool {
    pub program: PathBuf,
    pub flags: Vec<String>,
    /// For one run.
    pub time_limit: Duration,
}

struct Ended {
    /// None if it ran out of time.
    status: Option<ExitStatus>,
    made: Vec<u8>,
    said: String,
}

impl Tool {
    /// The same tool with more flags.
    pub fn with(&self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut tool = self.clone();
        tool.flags.extend(flags.into_iter().map(Into::into));
        tool
    }

    /// For a run that parses no assembly, and so can be led to no other file.
    pub fn run(&self, input: &[u8]) -> Result<Vec<u8>> {
        Ok(self.output(input, false)?.made)
    }

    /// What such a run prints on its standard error.
    pub fn log(&self, input: &[u8]) -> Result<String> {
        Ok(self.output(input, false)?.said)
    }

    /// For a run that assembles `text`, or the inline assembly in it. `input` is that text, or its bitcode.
    pub fn assemble(&self, text: &str, input: &[u8]) -> Result<Vec<u8>> {
        if names_a_file(text) {
            return Err(Error::unsupported(
                "its assembly has an .include or an .incbin that is not followed; post its code object",
            ));
        }
        Ok(self.output(input, true)?.made)
    }

    /// For a tool that keeps its files in `folder`. Says whether it finished in its time.
    pub fn work_in(&self, folder: &Path) -> Result<bool> {
        let mut command = command(&self.program);
        let ended = self.start(command.env("TMPDIR", folder).args(&self.flags), &[], false)?;
        match ended.status {
            Some(status) if !status.success() => {
                let error = format!("{} failed ({status})", self.program.display());
                Err(ended.explain(Error::bad_input(error)))
            }
            status => Ok(status.is_some()),
        }
    }

    fn start(&self, command: &mut Command, input: &[u8], assembles: bool) -> Result<Ended> {
        wait_for(command, input, assembles, self.time_limit).map_err(|cause| {
            Error::bad_option(format!("cannot run {}: {cause}", self.program.display()))
        })
    }

    fn output(&self, input: &[u8], assembles: bool) -> Result<Ended> {
        const REFUSALS: [&str; 2] = [": Unknown command line argument '", ": for the -"];
        let name = self.program.display();
        let mut command = command(&self.program);
        let ended = self.start(command.args(&self.flags).args(["-o", "-"]), input, assembles)?;
        let first_line = ended.said.lines().next().unwrap_or_default();
        let error = match ended.status {
            _ if REFUSALS.iter().any(|words| first_line.contains(words)) => {
                Error::bad_option(format!("{name} does not take its flags"))
            }
            // llc only warns of this, and goes on to compile for some other processor.
            _ if ended.said.contains(" is not a recognized processor") => Error::unsupported(
                format!("{name} does not know the processor: name a newer llc with --llc"),
            ),
            Some(status) if status.success() && !ended.made.is_empty() => return Ok(ended),
            Some(status) if status.code().is_some() => {
                Error::bad_input(format!("{name} did not compile it ({status})"))
            }
            // These two are no fault of the file's.
            Some(status) => Error::unsupported(format!("{name} crashed ({status})")),
            None => Error::unsupported(format!(
                "{name} did not finish in {} s, which --llc-timeout sets",
                self.time_limit.as_secs()
            )),
        };
        Err(ended.explain(error))
    }
}

impl Ended {
    /// The first lines that the tool printed, and its complaint, which may come after a whole function.
    fn explain(&self, error: Error) -> Error {
        const SHOWN_LINES: usize = 12;
        let mut lines = self
            .said
            .lines()
            .filter(|line| !line.is_empty() && !line.ends_with("(ignoring feature)"));
        let mut shown = Vec::from_iter(lines.by_ref().take(SHOWN_LINES));
        if !shown.iter().any(is_complaint) {
            shown.extend(lines.find(is_complaint));
        }
        let shown = Vec::from_iter(shown.iter().map(|line| format!("{line:.400}")));
        Error { tool_output: Some(shown.join("\n").into()), ..error }
    }
}

fn is_complaint(line: &&str) -> bool {
    ["error:", "ERROR:", "Assertion", "UNREACHABLE", "Bad machine code"]
        .iter()
        .any(|word| line.contains(word))
}

/// An error with the one line of the tool's output that says most: its complaint, or the pass that it crashed in.
pub fn in_one_line(error: &Error) -> String {
    let lines = || error.tool_output.iter().flat_map(|said| said.lines());
    let complaint = lines().find(is_complaint);
    let pass = || lines().rev().find_map(|line| Some(&line[line.find("Running pass")?..]));
    let message = error.to_string();
    let message = message.lines().next().unwrap_or_default();
    match complaint.or_else(pass).or_else(|| lines().next()) {
        Some(line) => {
            // The tool names itself before the word, and for a fault in its input, after it too.
            let (tool, line) = line.split_once(": error: ").unwrap_or(("", line));
            let line = line.strip_prefix(&format!("{tool}: ")).unwrap_or(line);
            format!("{message}: {}", line.trim_end_matches('.'))
        }
        None => message.to_owned(),
    }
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

fn wait_for(
    command: &mut Command,
    input: &[u8],
    assembles: bool,
    time_limit: Duration,
) -> io::Result<Ended> {
    let made = tempfile::tempfile()?;
    let said = tempfile::tempfile()?;
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(made.try_clone()?)
        .stderr(said.try_clone()?)
        .spawn()?;
    // On a failure, the pipe stays open until the tool is dead, or it would go on to parse.
    let mut stdin = child.stdin.take();
    let status = attend(&mut child, &mut stdin, input, assembles, time_limit);
    if !matches!(status, Ok(Some(_))) {
        child.kill()?;
        child.wait()?;
    }
    let contents = |mut file: File, most: u64| {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(most).read_to_end(&mut bytes).map(|_| bytes)
    };
    let said = decode(&contents(said, MOST_LOG_BYTES)?).into_owned();
    Ok(Ended { status: status?, made: contents(made, u64::MAX)?, said })
}

/// Feeds the tool until it ends or its time is up. Nothing here blocks, as it may hang before it has read anything.
fn attend(
    child: &mut Child,
    stdin: &mut Option<ChildStdin>,
    mut input: &[u8],
    assembles: bool,
    time_limit: Duration,
) -> io::Result<Option<ExitStatus>> {
    const PAUSES: [Duration; 2] = [Duration::from_micros(500), Duration::from_millis(20)];
    let start = Instant::now();
    rustix::io::ioctl_fionbio(stdin.as_ref().expect("we asked for a pipe"), true)?;
    while start.elapsed() < time_limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        let mut pause = PAUSES[0];
        match stdin {
            Some(pipe) if !input.is_empty() => match pipe.write(input) {
                Ok(written) => {
                    input = &input[written..];
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // If the tool stops reading, its status and its message say why.
                Err(_) => *stdin = None,
            },
            Some(pipe) => {
                if !assembles || forbid_opening_files(child, pipe)? {
                    *stdin = None;
                }
            }
            None => pause = (start.elapsed() / 50).clamp(PAUSES[0], PAUSES[1]),
        }
        std::thread::sleep(pause);
    }
    Ok(None)
}

/// Macros can put `.include` together from pieces, so no look at the text can rule it out. But a tool that has taken
/// its input has loaded its libraries, and it parses nothing until the pipe closes. In between, it loses the right to
/// open any file. False if it is too early for that.
#[cfg(target_os = "linux")]
fn forbid_opening_files(child: &Child, stdin: &ChildStdin) -> io::Result<bool> {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    if rustix::io::ioctl_fionread(stdin)? > 0 {
        return Ok(false);
    }
    let none = Rlimit { current: Some(0), maximum: Some(0) };
    prlimit(Some(Pid::from_child(child)), Resource::Nofile, none)?;
    Ok(true)
}

#[cfg(not(target_os = "linux"))]
fn forbid_opening_files(_: &Child, _: &ChildStdin) -> io::Result<bool> {
    Ok(true)
}
