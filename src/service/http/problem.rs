//! The one error type of handlers, and its RFC 9457 form.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use model::{Error, ErrorKind};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::store;

pub const PROBLEM_JSON: &str = "application/problem+json";

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// An error, as RFC 9457 lays it out.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    r#type: &'static str,
    pub title: &'static str,
    pub status: u16,
    /// What is wrong, for a person to read.
    pub detail: String,
    #[serde(flatten)]
    #[schema(value_type = Cause, inline)]
    cause: Box<Cause>,
}

/// More about a failed analysis.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
struct Cause {
    /// `bad-input`, `unsupported`, `bad-option`, `too-large`, `timeout` or `internal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    kind: Option<ErrorKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    /// From 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    /// From 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<u32>,
    /// The offending line.
    #[serde(skip_serializing_if = "Option::is_none")]
    source_line: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or("Error"),
            status: status.as_u16(),
            detail: detail.into(),
            cause: Box::default(),
        }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn busy(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, detail)
    }

    pub fn frozen() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database has stopped answering")
    }

    /// The cause is logged, and kept out of the answer.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "request failed");
        let detail = "the service failed; its log has the cause, under this answer's X-Request-Id";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }

    /// A stored job's failure. It is 422 whatever its kind: the request itself was served.
    pub fn of_job(error: Error) -> Self {
        let mut problem = Self::invalid(error.to_string());
        *problem.cause = Cause {
            kind: Some(error.kind),
            function: error.function,
            line: error.location.as_ref().map(|at| at.line),
            column: error.location.as_ref().map(|at| at.column),
            source_line: error.location.map(|at| at.text),
        };
        problem
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if error.kind != ErrorKind::Internal {
            return Self::of_job(error);
        }
        Self { cause: Self::of_job(error.clone()).cause, ..Self::internal(error) }
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        use store::Error::*;
        match error {
            Invalid(detail) => Self::invalid(detail),
            NotFound(detail) => Self::new(StatusCode::NOT_FOUND, detail),
            Conflict(detail) => Self::new(StatusCode::CONFLICT, detail),
            QueueFull(_) => Self::busy(error.to_string()),
            Full(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, error.to_string()),
            Unavailable(cause) => {
                tracing::warn!(%cause, "the database cannot be reached");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database cannot be reached")
            }
            Collision(ref cause) => {
                tracing::warn!(%cause, "a transaction was rolled back");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
            }
            Database(_) | Migration(_) | Damaged(_) => Self::internal(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let mut response = (status, [(CONTENT_TYPE, PROBLEM_JSON)], Json(self)).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "2"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
