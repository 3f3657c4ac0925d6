//! Parameters that several routes share.

use std::time::Duration;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::{App, Problem, Result};
use crate::service::progress::Waiter;

const LONGEST_WAIT: f64 = 300.0;

#[derive(Deserialize)]
pub struct CommitPath {
    pub commit: String,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Seconds to wait for jobs to finish.
    #[param(minimum = 0, maximum = 300)]
    wait: Option<f64>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// The page's size. Each list has its own default and maximum.
    #[param(minimum = 1)]
    limit: Option<u32>,
}

impl Wait {
    pub fn is_given(&self) -> bool {
        self.wait.is_some()
    }

    pub fn start(&self, app: &App) -> Waiter {
        app.progress.waiter(Duration::from_secs_f64(self.wait.unwrap_or_default().abs()))
    }
}

impl Paging {
    /// A page may be shorter than was asked for: its cursor leads on.
    pub fn limit(&self, default: u32, most: u32) -> u32 {
        self.limit.unwrap_or(default).min(most)
    }
}

impl<S: Sync> FromRequestParts<S> for Wait {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let this: Self = query(parts)?;
        if this.wait.is_none_or(|seconds| (0.0..=LONGEST_WAIT).contains(&seconds)) {
            return Ok(this);
        }
        Err(Problem::invalid(format!("wait must be 0 to {LONGEST_WAIT} seconds")))
    }
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match query(parts)? {
            Self { limit: Some(0), .. } => Err(Problem::invalid("limit must be at least 1")),
            Self { cursor, limit } => Ok(Self { cursor: cursor.filter(|c| !c.is_empty()), limit }),
        }
    }
}

/// A time in a query: RFC 3339, or a date for its midnight in UTC.
pub fn time(parameter: &str, text: &str) -> Result<DateTime<Utc>> {
    // The + of an offset, as `git log --format=%cI` prints it, arrives as a space unless it was escaped.
    let unescaped = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    let forms = [Some(text.to_owned()), unescaped, Some(format!("{text}T00:00:00Z"))];
    let time = forms.iter().flatten().find_map(|form| DateTime::parse_from_rfc3339(form).ok());
    time.map(|time| time.to_utc()).ok_or_else(|| {
        Problem::bad_request(format!(
            "{parameter} must be such as 2026-01-31T12:00:00Z, not {text:?}"
        ))
    })
}

fn query<T: DeserializeOwned>(parts: &Parts) -> Result<T> {
    let query = Query::try_from_uri(&parts.uri);
    query.map(|query| query.0).map_err(|rejection| Problem::bad_request(rejection.body_text()))
}
