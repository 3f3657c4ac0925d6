//! A look into one kernel, stored or posted: where its pressure comes from, how its listing changed, and what to change.

use analyzer::advise::{self, Advice, AdviceQuestion, Base};
use analyzer::diff::{self, Diff, DiffQuestion};
use analyzer::explain::{self, Explanation, Page, Question, Subject};
use axum::Json;
use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use model::Options;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::http::accept::{TEXT_PLAIN, prefers};
use crate::service::http::auth::{Caller, Readable};
use crate::service::http::body::{File, FileParts, Files};
use crate::service::http::extract::CommitPath;
use crate::service::http::stored::{SlotQuery, Stored, versions};
use crate::service::http::{App, Problem, Result};
use crate::text;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(explain_file))
        .routes(routes!(explain_kernel))
        .routes(routes!(diff_kernel))
        .routes(routes!(advise_file))
        .routes(routes!(advise_kernel))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct BaseQuery {
    /// A commit or branch to compare with.
    base: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FormerName {
    /// The kernel's symbol in the base. By default, that of the kernel that a comparison pairs it with.
    base_kernel: Option<String>,
}

/// Explain a function of a module, and store nothing.
///
/// `Accept: text/plain` gives the table that `wavegauge explain` prints.
#[utoipa::path(
    post, path = "/v1/explain", tag = "analysis", params(Question, Page, Options),
    request_body(content((File = "application/octet-stream"), (FileParts = "multipart/form-data"))),
    responses((status = 200, description = "The explanation.",
               content((Explanation = "application/json"), (String = "text/plain"))))
)]
async fn explain_file(
    State(app): State<App>,
    caller: Caller,
    Query(question): Query<Question>,
    Query(page): Query<Page>,
    Query(options): Query<Options>,
    request: Request,
) -> Result<Response> {
    caller.require_token()?;
    let answer = answer_for(&request, |explanation| text::explain::text(explanation, false));
    let Files { files, ticket, .. } = Files::from_request(request, &app).await?;
    let work = app.pool.run(move |limits| {
        let _ticket = ticket;
        let slices = files.iter().map(Vec::as_slice).collect::<Vec<_>>();
        let report = analyzer::analyze(&slices, &options, limits)?;
        let subject = Subject { files: &files, options: &options, report: &report };
        explain::explain(subject, None, &question, page, limits).map(answer)
    });
    Ok(work.await?)
}

/// Explain a stored kernel, from its stored files.
///
/// `Accept: text/plain` gives the table that `wavegauge explain` prints. A module that is still being
/// analysed is a 409.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits/{commit}/explain", tag = "history",
    params(("project" = String, Path), ("commit" = String, Path), SlotQuery, BaseQuery, Question, Page),
    responses((status = 200, description = "The explanation.",
               content((Explanation = "application/json"), (String = "text/plain"))))
)]
#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
async fn explain_kernel(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Query(query): Query<SlotQuery>,
    Query(BaseQuery { base }): Query<BaseQuery>,
    Query(mut question): Query<Question>,
    Query(page): Query<Page>,
    request: Request,
) -> Result<Response> {
    let answer = answer_for(&request, |explanation| text::explain::text(explanation, false));
    let (head, base) = versions(&app, &project, &commit, query, base, &mut question).await?;
    let work = app.pool.run(move |limits| {
        let head_files = head.files()?;
        let base_files = base.as_ref().map(Stored::files).transpose()?;
        let base = base.as_ref().zip(base_files.as_ref()).map(|(base, files)| base.subject(files));
        explain::explain(head.subject(&head_files), base, &question, page, limits).map(answer)
    });
    Ok(work.await?)
}

/// Align a stored kernel's listing with that of a base.
///
/// `base` is needed. `Accept: text/plain` gives what `wavegauge diff` prints.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits/{commit}/diff", tag = "history",
    params(("project" = String, Path), ("commit" = String, Path), SlotQuery, BaseQuery, DiffQuestion, Page),
    responses((status = 200, description = "The two listings.",
               content((Diff = "application/json"), (String = "text/plain"))))
)]
#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
async fn diff_kernel(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Query(query): Query<SlotQuery>,
    Query(BaseQuery { base }): Query<BaseQuery>,
    Query(question): Query<DiffQuestion>,
    Query(page): Query<Page>,
    request: Request,
) -> Result<Response> {
    let is_text = prefers(request.headers(), TEXT_PLAIN);
    let mut question = question.into();
    let (head, base) = versions(&app, &project, &commit, query, base, &mut question).await?;
    let base = base.ok_or_else(|| Problem::new(StatusCode::BAD_REQUEST, "a diff needs base="))?;
    let work = app.pool.run(move |limits| {
        let page = if is_text { Page::default() } else { page };
        let found = diff::diff(
            base.subject(&base.files()?),
            head.subject(&head.files()?),
            &question,
            page,
            limits,
        )?;
        Ok(if is_text {
            text::diff::text(&found, false).into_response()
        } else {
            Json(found).into_response()
        })
    });
    Ok(work.await?)
}

/// Say what to change in a module's kernels, and store nothing.
///
/// `Accept: text/plain` gives what `wavegauge advise` prints.
#[utoipa::path(
    post, path = "/v1/advise", tag = "analysis", params(AdviceQuestion, Options),
    request_body(content((File = "application/octet-stream"), (FileParts = "multipart/form-data"))),
    responses((status = 200, description = "The advice.",
               content((Advice = "application/json"), (String = "text/plain"))))
)]
async fn advise_file(
    State(app): State<App>,
    caller: Caller,
    Query(question): Query<AdviceQuestion>,
    Query(options): Query<Options>,
    request: Request,
) -> Result<Response> {
    caller.require_token()?;
    let answer = answer_for(&request, text::advise::text);
    let Files { files, ticket, .. } = Files::from_request(request, &app).await?;
    let work = app.pool.run(move |limits| {
        let _ticket = ticket;
        let slices = files.iter().map(Vec::as_slice).collect::<Vec<_>>();
        let report = analyzer::analyze(&slices, &options, limits)?;
        advise::advise(
            Subject { files: &files, options: &options, report: &report },
            &question,
            limits,
        )
        .map(answer)
    });
    Ok(work.await?)
}

/// Say what to change in a stored module's kernels.
///
/// With `base`, it is about one kernel, and also says which changed input to put back.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits/{commit}/advise", tag = "history",
    params(("project" = String, Path), ("commit" = String, Path), SlotQuery, BaseQuery, FormerName, AdviceQuestion),
    responses((status = 200, description = "The advice.",
               content((Advice = "application/json"), (String = "text/plain"))))
)]
#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
async fn advise_kernel(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Query(query): Query<SlotQuery>,
    Query(BaseQuery { base }): Query<BaseQuery>,
    Query(FormerName { base_kernel }): Query<FormerName>,
    Query(mut question): Query<AdviceQuestion>,
    request: Request,
) -> Result<Response> {
    let answer = answer_for(&request, text::advise::text);
    let mut names = Question { kernel: question.kernel, base_kernel, ..Question::default() };
    let (head, base) = versions(&app, &project, &commit, query, base, &mut names).await?;
    question.kernel = names.kernel.clone();
    let former_names = names.kernel.zip(names.base_kernel).into_iter().collect();
    let work = app.pool.run(move |limits| {
        let base = base.as_ref().map(|base| Base::new(base.subject(&[]).report, &former_names));
        advise::advise_against(head.subject(&head.files()?), base.as_ref(), &question, limits)
            .map(answer)
    });
    Ok(work.await?)
}

fn answer_for<T: serde::Serialize>(
    request: &Request,
    as_text: fn(&T) -> String,
) -> impl FnOnce(T) -> Response + use<T> {
    let is_text = prefers(request.headers(), TEXT_PLAIN);
    move |found| if is_text { as_text(&found).into_response() } else { Json(found).into_response() }
}
