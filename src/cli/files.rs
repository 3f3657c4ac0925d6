//! The files that a command reads, and its standard output.

use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use formats::{FileKind, Launch};
use model::Options;
use model::Unread;
use model::text::printable;

use super::Failure;
use crate::client::Llc;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = if path == "-" {
        std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    read.map_err(|error| in_file(path, error))
}

/// A file with those that are attached to it, as the analyzer takes them. A Triton kernel's launch file comes by itself.
pub fn read_module(
    path: &Path,
    attached: &[PathBuf],
    options: &Options,
    llc: &Llc,
) -> Result<Vec<Vec<u8>>, Failure> {
    let mut files = vec![read(path)?];
    for other in attached {
        files.push(read(other)?);
    }
    let kinds = Vec::from_iter(files.iter().map(|file| formats::kind(file)));
    for ((path, file), kind) in
        [path].into_iter().chain(attached.iter().map(PathBuf::as_path)).zip(&files).zip(&kinds)
    {
        if let Some(what) = (*kind == FileKind::Unknown).then(|| formats::describe(file)).flatten()
        {
            return Err(in_file(path, what));
        }
    }
    if kinds[0] == FileKind::CodeObject && !kinds.contains(&FileKind::LaunchFile) {
        let is_its_own = |file: &Vec<u8>| {
            Launch::read(file).is_ok_and(|launch| {
                memchr::memmem::find(&files[0], format!("{}.kd", launch.kernel).as_bytes())
                    .is_some()
            })
        };
        let beside = std::fs::read(path.with_extension("json")).ok().filter(is_its_own);
        files.extend(beside);
    }
    Ok(llc.lower(path, files, options)?)
}

pub fn warn_of_unread(files: &[Unread]) {
    for Unread { path, why, .. } in files {
        eprintln!("warning: {} was not read: {}", printable(path), printable(why));
    }
}

pub fn in_file(path: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::bad_input(format!("{}: {error}", path.display()))
}

pub fn print(text: &str) -> Result<(), Failure> {
    match std::io::stdout().write_all(text.as_bytes()) {
        // A reader that has closed the pipe has seen all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::bad_input(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn json_line(value: &impl serde::Serialize) -> Result<String, Failure> {
    Ok(serde_json::to_string(value).map_err(Failure::bad_input)? + "\n")
}

/// Whether the path may stand for several modules or targets.
pub fn is_searched(path: &Path) -> bool {
    const HEAD_BYTES: usize = 4096;
    if path == "-" || !path.is_file() {
        return path.is_dir();
    }
    let mut head = Vec::with_capacity(HEAD_BYTES);
    let _ = std::fs::File::open(path)
        .and_then(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut head));
    let is_log = || std::fs::read(path).is_ok_and(|bytes| formats::kind(&bytes) == FileKind::Log);
    match formats::kind(&head) {
        FileKind::Unknown => !formats::is_text(&head) || is_log(),
        kind => matches!(kind, FileKind::Container | FileKind::OffloadBundle | FileKind::Log),
    }
}
