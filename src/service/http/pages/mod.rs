//! The dashboard: pages rendered from templates, with every asset inside the binary.
//!
//! Handlers use the API's own extractors, so they obey its access rules, and a refusal is turned into a
//! page on its way out. The kernel view is drawn in the browser from the API's explanation.

mod analyze;
mod assets;
mod badge;
mod compare;
pub mod demo;
mod kernel;
mod kernels;
mod library;
mod links;
mod lists;
mod overview;
mod parts;
mod position;
mod project;
mod ranking;
mod rows;
mod summary;
mod token;
mod trend;

use askama::Template;
use axum::Router;
use axum::body::to_bytes;
use axum::extract::{FromRequestParts, Query, Request};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::middleware::{Next, from_fn};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::service::http::accept::{TEXT_HTML, prefers};
use crate::service::http::{App, Problem, Result};
use links::Links;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; \
                      frame-ancestors 'none'";

const COMMIT_FIELDS: [&str; 4] = ["base", "head", "commit", "until"];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(project::list_projects))
        .route("/projects/{project}", get(overview::show_overview))
        .route("/projects/{project}/totals.json", get(overview::list_totals))
        .route("/projects/{project}/kernels", get(kernels::list_kernels))
        .route("/projects/{project}/library", get(library::show_library))
        .route("/projects/{project}/commits", get(project::list_commits))
        .route("/projects/{project}/trend", get(trend::show_trend))
        .route("/projects/{project}/compare", get(compare::show_comparison))
        .route("/projects/{project}/commits/{commit}/kernel", get(kernel::show_kernel))
        .route("/projects/{project}/badge.svg", get(badge::draw_badge))
        .route("/analyze", get(analyze::show_form))
        .route("/token", get(token::show_form).post(token::submit))
        .route("/assets/{*name}", get(assets::serve))
        .layer(from_fn(as_page))
}

/// A browser that has strayed gets a page, and any other client a problem.
pub fn fallback() -> Router<App> {
    let missing = async |uri: Uri| {
        let page = uri.path().strip_suffix('/').filter(|page| !page.starts_with("/v1"));
        let Some(page) = page else {
            return Err(Problem::new(StatusCode::NOT_FOUND, "there is no such route; see /docs"));
        };
        let query = uri.query().map_or(String::new(), |query| format!("?{query}"));
        Ok(Redirect::permanent(token::on_this_site(&format!("{page}{query}"))))
    };
    let for_browsers =
        async |request: Request, next: Next| match prefers(request.headers(), TEXT_HTML) {
            true => as_page(request, next).await,
            false => next.run(request).await,
        };
    Router::new().fallback(missing).layer(from_fn(for_browsers))
}

/// What surrounds every page.
struct Shell {
    title: String,
    /// Those of the project that the page is in.
    links: Option<Links>,
    /// The label of the navigation's current entry.
    section: &'static str,
}

impl Shell {
    fn site(title: &str, section: &'static str) -> Self {
        Self { title: title.to_owned(), links: None, section }
    }

    fn project(title: &str, section: &'static str, links: &Links) -> Self {
        Self { title: format!("{title} · {}", links.project), links: Some(links.clone()), section }
    }

    fn is_in(&self, section: &str) -> bool {
        self.section == section
    }
}

type Page = Result<Response>;

fn render(template: impl Template) -> Page {
    Ok(Html(template.render().map_err(Problem::internal)?).into_response())
}

/// A query as a form sends it: a field that was left empty was not given.
struct Fields<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Fields<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let mut pairs = links::pairs_of(parts.uri.query().unwrap_or_default());
        for (_, value) in pairs.iter_mut().filter(|(name, _)| COMMIT_FIELDS.contains(&&**name)) {
            // An id that was pasted often comes with a blank.
            *value = value.trim().to_owned();
        }
        let given = Vec::from_iter(pairs.iter().map(|(name, value)| (&**name, &**value)));
        let too_long = |_| Problem::bad_request("the link is too long");
        let fields = Query::try_from_uri(&links::url("/", &given).parse().map_err(too_long)?);
        fields.map(|Query(fields)| Self(fields)).map_err(|rejection| {
            // The parser's message is not for a reader, but it has the name of a field that it refuses.
            let message = rejection.body_text();
            let field = given.iter().find(|(name, _)| message.contains(&format!(": {name}: ")));
            Problem::bad_request(match field {
                Some((name, _)) => {
                    format!("the link's `{name}` is not a value that this page takes")
                }
                None => "the link is not whole: a part of it is missing, or is there twice".into(),
            })
        })
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    shell: Shell,
    detail: String,
    is_passing: bool,
}

/// Shows a problem as a page, and adds the headers that every page has.
async fn as_page(request: Request, next: Next) -> Response {
    #[derive(Deserialize)]
    struct Described {
        title: String,
        detail: String,
    }

    let here = request.uri().path_and_query().map_or("/", |path| path.as_str()).to_owned();
    let mut response = next.run(request).await;
    if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/problem+json") {
        let (mut parts, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let problem = serde_json::from_slice(&body).map_err(Problem::internal);
        let page = problem.and_then(|Described { title, detail }| match parts.status {
            StatusCode::UNAUTHORIZED => token::form(here, "This page needs a token."),
            StatusCode::FORBIDDEN => token::form(here, &parts::sentence(&detail)),
            status => render(ProblemPage {
                shell: Shell::site(&title, ""),
                detail: parts::sentence(&detail),
                is_passing: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
            }),
        });
        parts.headers.remove(CONTENT_TYPE);
        parts.headers.remove(CONTENT_LENGTH);
        response = (parts, page).into_response();
    }
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    // Back must not show a project to a browser that has forgotten its token.
    let is_page =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    headers.insert(
        CACHE_CONTROL,
        HeaderValue::from_static(if is_page { "no-store" } else { "private, no-cache" }),
    );
    response
}
