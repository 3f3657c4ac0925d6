//! Puts the files that assembly includes into its text. They are taken from inside the build alone, and an assembler
//! is then given nothing to open.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use model::text::decode;
use model::{Error, Result};

use super::extent::Extent;
use super::place::Bounds;

const MOST_BYTES: usize = 64 << 20;
const MOST_FILES: usize = 10_000;
const MOST_DEPTH: usize = 64;

/// Assembly that the user named, with its includes from its own folder and below.
pub fn with_includes(path: &Path, bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !has_any(&bytes) {
        return Ok(bytes);
    }
    // Standard input has the folder that we run in.
    let path = if path == "-" { Path::new("./-") } else { path };
    let folder = path.parent().filter(|it| *it != "").unwrap_or(Path::new("."));
    let expanded = expand(path, &bytes, &Bounds::of(&[folder.to_owned()])?);
    Ok(expanded.map_err(|error| error.in_file(path))?.0.into_bytes())
}

pub fn has_any(bytes: &[u8]) -> bool {
    decode(bytes).lines().any(|line| directive(line).is_some())
}

/// The whole text, and the real paths of the files that went into it.
pub fn expand(path: &Path, bytes: &[u8], bounds: &Bounds) -> Result<(String, Vec<PathBuf>)> {
    let mut expansion = Expansion {
        bounds,
        open: vec![path.to_owned()],
        included: Vec::new(),
        bytes: 0,
        text: String::new(),
    };
    expansion.add(bytes)?;
    Ok((expansion.text, expansion.included))
}

/// The name of the file, and whether it is text. A form that is not known here is left for the assembler's guard.
fn directive(line: &str) -> Option<(&str, bool)> {
    let (word, rest) = line.trim_start().split_once('"')?;
    let (name, rest) = rest.split_once('"')?;
    let is_text = word.trim_end().eq_ignore_ascii_case(".include");
    let is_data =
        word.trim_end().eq_ignore_ascii_case(".incbin") && !rest.trim_start().starts_with(',');
    (is_text || is_data).then_some((name, is_text))
}

struct Expansion<'a> {
    bounds: &'a Bounds,
    /// The file being read, after those that included it.
    open: Vec<PathBuf>,
    included: Vec<PathBuf>,
    bytes: usize,
    text: String,
}

impl Expansion<'_> {
    fn add(&mut self, bytes: &[u8]) -> Result<()> {
        for line in decode(bytes).lines() {
            match directive(line) {
                Some((name, is_text)) => self.include(name, is_text)?,
                None => self.text.extend([line, "\n"]),
            }
        }
        Ok(())
    }

    fn include(&mut self, name: &str, is_text: bool) -> Result<()> {
        let missing = || {
            Error::unsupported(format!(
                "it includes '{name:.200}', which is not inside the build; post its code object"
            ))
        };
        // An assembler looks in the folder that it runs in, and then in those of -I.
        let beside = self.open.iter().map(|file| file.with_file_name(name));
        let mut paths = [PathBuf::from(name)].into_iter().chain(beside);
        let path = paths.find_map(|path| self.bounds.resolve(&path).ok()).ok_or_else(missing)?;
        // Files that include each other must have guards.
        if self.open.contains(&path) {
            return Ok(());
        }
        let contents = Extent::of_file(path.clone()).map_err(|_| missing())?;
        self.bytes += contents.size();
        self.included.push(path.clone());
        if self.bytes > MOST_BYTES
            || self.included.len() > MOST_FILES
            || self.open.len() > MOST_DEPTH
        {
            return Err(Error::too_large(format!(
                "its includes come to over {} MiB or {MOST_FILES} files, or nest over {MOST_DEPTH} deep",
                MOST_BYTES >> 20
            )));
        }
        let bytes = contents.read().map_err(|_| missing())?;
        if is_text {
            self.open.push(path);
            self.add(&bytes)?;
            self.open.pop();
        } else {
            for row in bytes.chunks(32) {
                let _ =
                    writeln!(self.text, ".byte {}", format!("{row:?}").trim_matches(['[', ']']));
            }
        }
        Ok(())
    }
}
