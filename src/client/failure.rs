//! How a command ends.

use model::text::printable;

/// The exit statuses. Scripts rely on the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Regression = 1,
    BadInput = 2,
    Inconclusive = 3,
    Unreachable = 4,
    /// To `git bisect run`, a commit that is neither good nor bad.
    Skip = 125,
}

/// A command that could not do its job. It is shown on the user's terminal, and nowhere else.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn bad_input(message: impl ToString) -> Self {
        Self { status: Status::BadInput, message: message.to_string() }
    }
}

impl From<model::Error> for Failure {
    fn from(error: model::Error) -> Self {
        let said = error.tool_output.iter().flat_map(|said| said.lines());
        Self::bad_input(said.fold(error.to_string(), |message, line| message + "\n  " + line))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.message.lines().map(printable)).join("\n"))
    }
}
