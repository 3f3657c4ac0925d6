//! Entering a token, for which the browser is given a cookie that only grants reading.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::header::{ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::{Fields, Page, Shell, parts, render};
use crate::service::http::auth::{Caller, TOKEN_COOKIE, is_same_origin};
use crate::service::http::{App, Problem, Result};

const KEPT_SECONDS: u32 = 90 * 24 * 60 * 60;

#[derive(Template)]
#[template(path = "token.html")]
struct TokenPage<'a> {
    shell: Shell,
    /// The page to go on to.
    next: String,
    notice: &'a str,
    caller: Caller,
}

#[derive(Deserialize)]
pub struct TokenForm {
    #[serde(default)]
    next: String,
    /// With none, the browser forgets the one that it has.
    token: Option<String>,
}

pub fn form(next: String, notice: &str) -> Page {
    let shell = Shell::site("Token", "Token");
    render(TokenPage { shell, next, notice, caller: Caller::Anonymous })
}

pub async fn show_form(caller: Caller, Fields(TokenForm { next, .. }): Fields<TokenForm>) -> Page {
    render(TokenPage { shell: Shell::site("Token", "Token"), next, notice: "", caller })
}

pub async fn submit(
    State(app): State<App>,
    headers: HeaderMap,
    Form(TokenForm { next, token }): Form<TokenForm>,
) -> Result<Response> {
    if !is_same_origin(&headers) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "a token is only taken from this form"));
    }
    let mut value = String::new();
    if let Some(token) = &token {
        let Some(cookie) = app.store.issue_cookie(token.trim()).await? else {
            let page = form(next, "That token is unknown or revoked.");
            return Ok((StatusCode::UNPROCESSABLE_ENTITY, page).into_response());
        };
        value = cookie;
    }
    let is_https =
        headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie = format!(
        "{TOKEN_COOKIE}={value}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{}",
        if value.is_empty() { 0 } else { KEPT_SECONDS },
        if is_https { "; Secure" } else { "" },
    );
    Ok(([(SET_COOKIE, cookie)], Redirect::to(on_this_site(&next))).into_response())
}

/// Browsers take `//host` and `/\host` for another site, and skip tabs and line ends in a URL.
pub fn on_this_site(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_next_page_is_one_of_ours() {
        assert_eq!(super::on_this_site("/projects/a?branch=x%2Fy"), "/projects/a?branch=x%2Fy");
        for other in ["", "//other.test", "/\\other.test", "/\t/other.test", "https://other.test"] {
            assert_eq!(super::on_this_site(other), "/", "{other}");
        }
    }
}
