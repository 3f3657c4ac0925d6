//! How a command ends.

/// The exit statuses. Scripts rely on the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Regression = 1,
    BadInput = 2,
    Inconclusive = 3,
    Unreachable = 4,
}

/// A command that could not do its job.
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
        Self::bad_input(error)
    }
}
