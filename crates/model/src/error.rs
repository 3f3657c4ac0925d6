//! Why an analysis failed. It is stored with a failed job, so it serialises.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::text::printable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ErrorKind {
    /// The file is damaged or breaks its format's rules.
    BadInput,
    /// The file is sound, but of a kind or for a target that we do not analyse.
    Unsupported,
    /// An option names an unknown target, pass or feature.
    BadOption,
    /// The input is past one of the [`Limits`](super::Limits).
    TooLarge,
    Timeout,
    /// Our own fault.
    Internal,
}

/// A place in a text file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    /// The offending line, cut short if it is long.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub function: Option<String>,
    pub location: Option<Box<Location>>,
    /// What a tool that we ran printed. It may quote any file, so it is for the user's own terminal alone: it is
    /// neither displayed with the error nor stored.
    #[serde(skip)]
    pub tool_output: Option<Box<str>>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), function: None, location: None, tool_output: None }
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::BadInput, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn bad_option(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::BadOption, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    pub fn in_function(mut self, name: &str) -> Self {
        self.function.get_or_insert_with(|| name.to_owned());
        self
    }

    /// The same error, with a message that starts with the file's path.
    pub fn in_file(self, path: &Path) -> Self {
        let message = format!("{}: {self}", printable(&path.display().to_string()));
        Self { message, function: None, location: None, ..self }
    }

    /// Points the error at a byte offset of `source`.
    pub fn at(mut self, source: &str, offset: usize) -> Self {
        const SHOWN_CHARS: usize = 400;
        let (before, after) = source.split_at(source.floor_char_boundary(offset));
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let end = before.len() + after.find('\n').unwrap_or(after.len());
        self.location = Some(Box::new(Location {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() as u32 + 1,
            column: before[start..].chars().count() as u32 + 1,
            text: source[start..end].trim_end().chars().take(SHOWN_CHARS).collect(),
        }));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(at) = &self.location {
            write!(f, "line {}, column {}: ", at.line, at.column)?;
        }
        if let Some(function) = &self.function {
            write!(f, "in function '{function}': ")?;
        }
        f.write_str(&self.message)?;
        if let Some(at) = &self.location {
            write!(f, "\n  {}", at.text)?;
            let column = at.column as usize;
            if column <= at.text.chars().count() + 1 {
                write!(f, "\n  {:>column$}", "^")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
