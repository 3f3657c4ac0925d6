//! Comparing two commits.

use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::response::{IntoResponse, Response};
use compare::{Comparison, Filter, Format, Policy, VERDICT_HEADER};
use model::Profile;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::comparison::{self, Base};
use crate::service::http::auth::{Caller, ProjectPath};
use crate::service::http::body::{self, FileParts, Files, MAX_SETTINGS_BYTES, header};
use crate::service::http::extract::Wait;
use crate::service::http::spool::Spool;
use crate::service::http::{App, Problem, Result, stored};
use crate::service::store::{Project, blocking};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(compare_commits, compare_under_policy))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CompareQuery {
    /// A commit's id, a unique prefix of one, or a branch.
    head: String,
    /// The same. By default, the head's baseline: its merge base with the branch that it is to be merged into, or for a
    /// push to the default branch, what that was before.
    base: Option<String>,
    /// The branch to look for the baseline on. By default, the head's `target_branch`, else the default branch.
    into: Option<String>,
    /// By default, json.
    format: Option<Format>,
}

/// Compare two commits.
///
/// It uses the policy that the head was submitted with, and its own profile or else the project's.
/// Every verdict is a 200. A project or a commit with nothing stored is inconclusive.
#[utoipa::path(
    get, path = "/v1/projects/{project}/compare", tag = "history",
    params(("project" = String, Path), CompareQuery, Wait, Filter),
    responses((status = 200, description = "The comparison.",
               headers(("wavegauge-verdict" = String, description = "The verdict, in any format.")),
               content((Comparison = "application/json"), (String = "text/plain"),
                       (String = "text/markdown"), (String = "application/xml"), (String = "text/csv"),
                       (String = "application/sarif+json"))))
)]
async fn compare_commits(
    State(app): State<App>,
    caller: Caller,
    Path(ProjectPath { project }): Path<ProjectPath>,
    Query(query): Query<CompareQuery>,
    Query(filter): Query<Filter>,
    wait: Wait,
) -> Result<Response> {
    let project = caller.read(&app, &project).await?;
    answer(&app, project, query, filter, wait, (None, None)).await
}

/// Compare two commits under a policy.
///
/// It changes nothing, so a read token will do.
#[utoipa::path(
    post, path = "/v1/projects/{project}/compare", tag = "history",
    params(("project" = String, Path), CompareQuery, Wait, Filter),
    request_body(description = "A `wavegauge.toml`, under any content type; if empty, the head's own is used. \
                                In a multipart body, a second part is a profile to use in place of the project's.",
                 content((Option<String> = "application/toml", example = "unknown = \"warn\""),
                         (Option<String> = "text/plain"), (FileParts = "multipart/form-data"))),
    responses((status = 200, description = "The comparison.",
               headers(("wavegauge-verdict" = String, description = "The verdict, in any format.")),
               content((Comparison = "application/json"), (String = "text/plain"),
                       (String = "text/markdown"), (String = "application/xml"), (String = "text/csv"),
                       (String = "application/sarif+json"))))
)]
async fn compare_under_policy(
    State(app): State<App>,
    caller: Caller,
    Path(ProjectPath { project }): Path<ProjectPath>,
    Query(query): Query<CompareQuery>,
    Query(filter): Query<Filter>,
    wait: Wait,
    request: Request,
) -> Result<Response> {
    let project = caller.read(&app, &project).await?;
    let (policy, profile) = if header(request.headers(), CONTENT_TYPE).starts_with("multipart/") {
        let mut files = Files::from_request(request, &app).await?.files.into_iter();
        (files.next().unwrap_or_default(), files.next())
    } else {
        let (parts, body) = request.into_parts();
        (body::read(&app, &parts.headers, body, MAX_SETTINGS_BYTES).await?.bytes, None)
    };
    let rules = blocking(move || {
        let policy = (!policy.is_empty()).then(|| Policy::parse(&policy)).transpose()?;
        Ok::<_, Problem>((
            policy,
            profile.as_deref().map(super::projects::parse_profile).transpose()?,
        ))
    });
    answer(&app, project, query, filter, wait, rules.await?).await
}

async fn answer(
    app: &App,
    project: Option<Project>,
    query: CompareQuery,
    filter: Filter,
    wait: Wait,
    (policy, profile): (Option<Policy>, Option<Profile>),
) -> Result<Response> {
    let [base, into] =
        [&query.base, &query.into].map(|name| name.as_deref().filter(|name| !name.is_empty()));
    let base = base.map_or(Base::Found(into), Base::Named);
    let mut sides =
        comparison::sides(&app.store, project.as_ref(), base, &query.head, wait.start(app)).await?;
    sides.judge_by(policy, profile);
    let format = query.format.unwrap_or_default();
    let (mut comparison, sides) = blocking(move || (sides.compare(&filter), sides)).await;
    if let Some(project) = &project {
        stored::annotate(app, project, &mut comparison, format).await;
    }
    let verdict = (HeaderName::from_static(VERDICT_HEADER), comparison.verdict.name());
    let text = blocking(move || {
        let text = Spool::new(|out| compare::write(&comparison, format, out));
        // Freeing thousands of reports takes a while, and the client need not wait for it.
        tokio::task::spawn_blocking(move || drop((comparison, sides)));
        text
    });
    let body = text.await.map_err(Problem::internal)?.into_body(&app.admission)?;
    Ok(([(CONTENT_TYPE, format.content_type()), verdict], body).into_response())
}
