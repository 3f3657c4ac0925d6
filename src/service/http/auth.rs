//! Who is asking, and what they may do.

use std::net::IpAddr;

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, Path};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, Version};
use serde::Deserialize;

use super::{App, Problem, Result};
use crate::service::store::{Grant, Project, Scope};

/// What a browser holds for its token. It only ever grants reading, so a forged request can change nothing.
pub const TOKEN_COOKIE: &str = "wavegauge_token";

/// What proxies add to a request that they pass on.
const FORWARDING_HEADERS: [&str; 7] = [
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-forwarded-server",
    "x-real-ip",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Open to this machine until the first token is made.
    Loopback,
    Tokens,
    /// `--no-auth`.
    Open,
}

#[derive(Clone, Debug)]
pub enum Caller {
    /// The service is open.
    Anyone,
    /// No token, or a cookie with one that is no longer good.
    Anonymous,
    Holder(Grant),
}

/// The path's project, which exists and which the caller may read.
pub struct Readable(pub Project);

/// The name of the path's project, which the caller may write to. It may not exist yet.
pub struct Writable(pub String);

#[derive(Deserialize)]
pub struct ProjectPath {
    pub project: String,
}

impl Caller {
    /// The project that the caller's token is for.
    pub fn project(&self) -> Option<&str> {
        match self {
            Self::Holder(grant) => Some(&grant.project),
            Self::Anyone | Self::Anonymous => None,
        }
    }

    pub fn is_anyone(&self) -> bool {
        matches!(self, Self::Anyone)
    }

    /// For work that costs CPU but touches no project: any token will do.
    pub fn require_token(&self) -> Result<()> {
        if matches!(self, Self::Anonymous) { Err(self.refusal("")) } else { Ok(()) }
    }

    /// The project, if it exists. Those who may not read it cannot tell whether it does.
    pub async fn read(&self, app: &App, name: &str) -> Result<Option<Project>> {
        let project = app.store.find_project(name).await?;
        let public = project.as_ref().is_some_and(|project| project.public);
        if public || self.is_anyone() || self.project() == Some(name) {
            return Ok(project);
        }
        Err(self.refusal("the token is for another project"))
    }

    fn write(&self, name: &str) -> Result<()> {
        match self {
            Self::Anyone => Ok(()),
            Self::Holder(grant) if grant.project == name && grant.scope == Scope::Write => Ok(()),
            Self::Holder(grant) if grant.project == name => {
                Err(self.refusal("the token may only read"))
            }
            _ => Err(self.refusal("the token is for another project")),
        }
    }

    pub fn refusal(&self, why_not_this_token: &str) -> Problem {
        match self {
            Self::Holder(_) => Problem::new(StatusCode::FORBIDDEN, why_not_this_token),
            _ => unauthorized("this needs a token: send 'Authorization: Bearer TOKEN'"),
        }
    }
}

impl App {
    async fn is_open(&self) -> Result<bool> {
        Ok(match self.access {
            Access::Loopback => !self.store.has_tokens().await?,
            Access::Tokens => false,
            Access::Open => true,
        })
    }

    /// Keeps the network from using an open service: through a proxy, or through a visitor's browser, whether by a
    /// plain cross-site request or by rebinding a name to loopback.
    pub(super) async fn refuse_foreigners(&self, request: &Parts) -> Result<()> {
        let headers = &request.headers;
        // nginx adds no header by default, and only shows by speaking HTTP/1.0.
        let is_forwarded = request.version < Version::HTTP_11
            || FORWARDING_HEADERS.iter().any(|&name| headers.contains_key(name));
        let foreign_host = header(headers, HOST).is_some_and(|host| !is_loopback(host));
        let refusal = if headers.contains_key(ORIGIN) && !is_same_origin(headers) {
            "a service with no tokens refuses requests from another site's Origin"
        } else if foreign_host && self.access == Access::Loopback {
            "a service with no tokens only answers to a loopback Host, such as localhost"
        } else if is_forwarded && self.access == Access::Loopback {
            "a service with no tokens refuses what a proxy forwards, and HTTP/1.0: make a token, or pass --no-auth"
        } else {
            return Ok(());
        };
        if self.is_open().await? {
            Err(Problem::new(StatusCode::FORBIDDEN, refusal))
        } else {
            Ok(())
        }
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        if app.is_open().await? {
            return Ok(Self::Anyone);
        }
        if parts.headers.contains_key(AUTHORIZATION) {
            let secret = header(&parts.headers, AUTHORIZATION)
                .and_then(|value| value.split_once(' '))
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .ok_or_else(|| unauthorized("the Authorization header must be 'Bearer TOKEN'"))?;
            let grant = app.store.grant(secret.1.trim()).await?;
            return grant
                .map(Self::Holder)
                .ok_or_else(|| unauthorized("the token is unknown or revoked"));
        }
        // The dashboard's own pages also post, to analyse a file.
        let from_our_page = parts.method.is_safe() || is_same_origin(&parts.headers);
        let grant = match token_cookie(&parts.headers).filter(|_| from_our_page) {
            Some(cookie) => app.store.cookie_grant(cookie).await?,
            None => None,
        };
        Ok(grant.map_or(Self::Anonymous, Self::Holder))
    }
}

impl FromRequestParts<App> for Readable {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let name = project_name(parts).await?;
        let missing =
            || Problem::new(StatusCode::NOT_FOUND, format!("there is no project {name:?}"));
        caller.read(app, &name).await?.map(Self).ok_or_else(missing)
    }
}

impl FromRequestParts<App> for Writable {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let name = project_name(parts).await?;
        caller.write(&name).map(|()| Self(name))
    }
}

async fn project_name(parts: &mut Parts) -> Result<String> {
    let path = parts.extract::<Path<ProjectPath>>().await;
    path.map(|path| path.0.project).map_err(|rejection| Problem::bad_request(rejection.body_text()))
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}

/// A value that is not ASCII reads as empty.
fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn token_cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|p| p.trim().split_once('='));
    pairs.find(|(name, _)| *name == TOKEN_COOKIE).map(|(_, secret)| secret)
}

pub fn is_same_origin(headers: &HeaderMap) -> bool {
    let origin = header(headers, ORIGIN).and_then(|origin| origin.parse::<Uri>().ok());
    let authority = origin.as_ref().and_then(Uri::authority);
    authority.zip(header(headers, HOST)).is_some_and(|(authority, host)| authority == host)
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_names_are_loopback() {
        for own in ["localhost", "LOCALHOST:8080", "127.0.0.1:80", "127.8.0.1", "[::1]:8080"] {
            assert!(super::is_loopback(own), "{own}");
        }
        for foreign in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com:80"] {
            assert!(!super::is_loopback(foreign), "{foreign}");
        }
    }
}
