//! The files that a command reads, and its standard output.

use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use formats::FileKind;
use model::text::printable;
use model::{Options, Unread};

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
    let mut files = Vec::new();
    for path in [path].into_iter().chain(attached.iter().map(PathBuf::as_path)) {
        let mut file = read(path)?;
        if matches!(formats::kind(&file), FileKind::Assembly | FileKind::Unknown) {
            file = inventory::with_includes(path, file)?;
            if formats::kind(&file) == FileKind::Unknown
                && let Some(what) = formats::describe(&file)
            {
                return Err(in_file(path, what));
            }
        }
        files.push(file);
    }
    if formats::kind(&files[0]) == FileKind::CodeObject
        && !files.iter().any(|file| formats::kind(file) == FileKind::LaunchFile)
    {
        files.extend(inventory::launch_file_beside(path, &files[0]).map(|(_, bytes)| bytes));
    }
    Ok(llc.lower(path, files, options)?)
}

pub fn warn_of_unread(files: &[Unread]) {
    for Unread { path, why, .. } in files {
        eprintln!("warning: {} was not read: {}", printable(path), printable(why));
    }
}

pub fn shown(path: &Path) -> String {
    printable(&path.display().to_string())
}

pub fn in_file(path: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::bad_input(format!("{}: {error}", shown(path)))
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
    // A log's remarks may come late, and a script may have an archive at its end.
    let holds_more = |bytes: Vec<u8>| match formats::kind(&bytes) {
        FileKind::Log | FileKind::OffloadBundle => true,
        kind => kind == FileKind::Unknown && formats::container::ends_with_zip(&bytes),
    };
    match formats::kind(&head) {
        FileKind::Unknown => !formats::is_text(&head) || std::fs::read(path).is_ok_and(holds_more),
        kind => matches!(kind, FileKind::Container | FileKind::OffloadBundle | FileKind::Log),
    }
}
