//! Projects, their settings and their branches.

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use model::Profile;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::http::auth::{Caller, Readable, Writable};
use crate::service::http::body::{self, JsonBody};
use crate::service::http::extract::Paging;
use crate::service::http::{App, Problem, Result};
use crate::service::store::{Branch, Project, ProjectPatch};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects))
        .routes(routes!(get_project, patch_project))
        .routes(routes!(list_branches))
        .routes(routes!(get_profile, put_profile))
}

#[derive(Serialize, ToSchema)]
struct ProjectList {
    projects: Vec<Project>,
    next_cursor: Option<String>,
}

/// List the projects that the caller may read, by name.
#[utoipa::path(
    get, path = "/v1/projects", tag = "projects", params(Paging),
    responses((status = 200, description = "A page of 100, or up to 1,000.", body = ProjectList))
)]
async fn list_projects(
    State(app): State<App>,
    caller: Caller,
    paging: Paging,
) -> Result<Json<ProjectList>> {
    let cursor = paging.cursor.as_deref();
    let limit = paging.limit(100, 1000);
    let page = app.store.projects(caller.is_anyone(), caller.project(), cursor, limit).await?;
    Ok(Json(ProjectList { projects: page.items, next_cursor: page.next }))
}

/// Get a project's settings.
#[utoipa::path(
    get, path = "/v1/projects/{project}", tag = "projects",
    params(("project" = String, Path)),
    responses((status = 200, description = "The project.", body = Project))
)]
async fn get_project(Readable(project): Readable) -> Json<Project> {
    Json(project)
}

/// Set a project's default branch, or whether it is public.
///
/// The project comes into being if need be.
#[utoipa::path(
    patch, path = "/v1/projects/{project}", tag = "projects",
    params(("project" = String, Path)), request_body = ProjectPatch,
    responses((status = 200, description = "The project as it now is.", body = Project))
)]
async fn patch_project(
    State(app): State<App>,
    Writable(project): Writable,
    JsonBody(patch): JsonBody<ProjectPatch>,
) -> Result<Json<Project>> {
    Ok(Json(app.store.patch_project(&project, &patch).await?))
}

#[derive(Serialize, ToSchema)]
struct BranchList {
    branches: Vec<Branch>,
    next_cursor: Option<String>,
}

/// List a project's branches, by name.
#[utoipa::path(
    get, path = "/v1/projects/{project}/branches", tag = "projects",
    params(("project" = String, Path), Paging),
    responses((status = 200, description = "A page of 100, or up to 1,000.", body = BranchList))
)]
async fn list_branches(
    State(app): State<App>,
    Readable(project): Readable,
    paging: Paging,
) -> Result<Json<BranchList>> {
    let page =
        app.store.branches(&project, paging.cursor.as_deref(), paging.limit(100, 1000)).await?;
    Ok(Json(BranchList { branches: page.items, next_cursor: page.next }))
}

/// Get a project's profile.
#[utoipa::path(
    get, path = "/v1/projects/{project}/profile", tag = "projects", params(("project" = String, Path)),
    responses((status = 200, description = "The profile. It has no launches if none was given.", body = Profile))
)]
async fn get_profile(State(app): State<App>, Readable(project): Readable) -> Result<Json<Profile>> {
    Ok(Json(app.store.profile(&project, None).await?.unwrap_or_default()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ProfileQuery {
    /// The commit that was profiled. Unless it was posted to the default branch, the profile is that commit's alone.
    commit: Option<String>,
}

/// Replace a project's profile.
///
/// Every comparison whose head has no profile of its own then uses it. One with no launches removes it.
#[utoipa::path(
    put, path = "/v1/projects/{project}/profile", tag = "projects", params(("project" = String, Path), ProfileQuery),
    request_body(description = "A kernel trace in CSV, or its sums.", content((Profile = "application/json"), (String = "text/csv"))),
    responses((status = 204, description = "It is stored."))
)]
async fn put_profile(
    State(app): State<App>,
    Writable(project): Writable,
    Query(query): Query<ProfileQuery>,
    request: Request,
) -> Result<StatusCode> {
    let mut owner = None;
    if let Some(commit) = &query.commit {
        let project = app.store.project(&project).await?;
        let commit = app.store.summary(app.store.commit(&project, commit).await?.id).await?;
        owner = (!commit.branches.contains(&project.default_branch)).then_some(commit.id);
    }
    let (parts, body) = request.into_parts();
    let file = body::read(&app, &parts.headers, body, app.admission.limits.max_body_bytes).await?;
    let bytes = file.bytes.len();
    let profile = app.admission.unpack(move || parse_profile(&file.bytes)).await?;
    app.disk.admit(&app.store, bytes, app.store.put_profile(&project, owner, &profile)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The body says which it is, since `curl -d` calls everything a form.
pub(super) fn parse_profile(file: &[u8]) -> Result<Profile> {
    let text = model::text::decode(file);
    if !text.trim_start().starts_with('{') {
        return Ok(formats::read_csv_profile(file)?);
    }
    serde_json::from_str(&text)
        .map_err(|error| Problem::invalid(format!("invalid profile: {error}")))
}
