//! Uploading a module, and following its job.

use axum::Json;
use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use model::{Options, Report};
use serde::{Deserialize, Serialize};
use utoipa::openapi::RefOr;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::analyze::report_response;
use crate::service::comparison::inheritance;
use crate::service::http::accept::{TEXT_PLAIN, prefers};
use crate::service::http::auth::{Caller, Writable};
use crate::service::http::body::{File, FileParts, Files};
use crate::service::http::extract::{CommitPath, Wait, time};
use crate::service::http::{App, Problem, Result};
use crate::service::progress::await_job;
use crate::service::store::{self, CommitFacts, Contents, JobState, Label, Upload};

pub fn routes() -> OpenApiRouter<App> {
    let (schemas, mut paths, handler) = routes!(upload_module);
    // The macro can only make a body optional by making its schema nullable.
    let operations = paths.paths.values_mut().filter_map(|item| item.post.as_mut());
    for body in operations.filter_map(|operation| operation.request_body.as_mut()) {
        if let RefOr::T(body) = body {
            body.required = None;
        }
    }
    OpenApiRouter::new().routes((schemas, paths, handler)).routes(routes!(get_job))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UploadQuery {
    /// The module's name, the same in every build: a path, or such as `gemm/128x128x64`.
    #[param(min_length = 1, max_length = 512)]
    name: String,
    /// Tells this build from others of the same module and target, such as by its flags.
    variant: Option<String>,
    /// The compiler and its version. It overrides what the files say.
    compiler: Option<String>,
    /// A branch that the commit was pushed to.
    branch: Option<String>,
    /// The commit's parents, with commas between, the first parent first.
    parent: Option<String>,
    /// The commit time, as RFC 3339.
    #[param(format = DateTime)]
    committed_at: Option<String>,
    /// The run of a shard that posts it, as `begin` named it.
    run: Option<String>,
}

/// A CI variable that is not set expands to nothing.
pub(super) fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

impl UploadQuery {
    fn into_upload(self, project: String, commit: String) -> Result<(Upload, Label)> {
        let parents =
            given(self.parent).map(|list| list.split([',', ' ']).map(Into::into).collect());
        let committed_at = given(self.committed_at).map(|text| time("committed_at", &text));
        let facts = CommitFacts {
            branch: given(self.branch),
            committed_at: committed_at.transpose()?,
            parents,
            ..CommitFacts::default()
        };
        let [variant, compiler, run] = [self.variant, self.compiler, self.run].map(given);
        Ok((Upload { project, commit, facts, run }, Label { name: self.name, variant, compiler }))
    }
}

#[derive(Serialize, ToSchema)]
struct Job {
    id: i64,
    state: JobState,
    /// How often a worker has started on it.
    attempts: i32,
    queued_at: DateTime<Utc>,
    started_at: Option<DateTime<Utc>>,
    finished_at: Option<DateTime<Utc>>,
    /// Why it failed.
    error: Option<Problem>,
}

impl From<store::Job> for Job {
    fn from(job: store::Job) -> Self {
        let store::Job { id, state, attempts, queued_at, started_at, finished_at, error } = job;
        let error = error.map(Problem::of_job);
        Self { id, state, attempts, queued_at, started_at, finished_at, error }
    }
}

/// Store a module for a commit, and queue its analysis.
///
/// The project and the commit come into being if need be. Posting again replaces that slot alone.
/// The body may be compressed, with `Content-Encoding` gzip or zstd.
#[utoipa::path(
    post, path = "/v1/projects/{project}/commits/{commit}/modules", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path, description = "The whole id."),
           UploadQuery, Wait, Options),
    request_body(description = "An empty body is stored too, and its job fails, so that a gate sees it.",
                 content((File = "application/octet-stream"),
                         (FileParts = "multipart/form-data"))),
    responses(
        (status = 200, description = "With `wait`: the report.",
         content((Report = "application/json"), (String = "text/plain"))),
        (status = 202, description = "The module is stored.", body = Job,
         headers(("Location" = String, description = "The job."))),
    )
)]
async fn upload_module(
    State(app): State<App>,
    Writable(project): Writable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Query(query): Query<UploadQuery>,
    Query(options): Query<Options>,
    wait: Wait,
    request: Request,
) -> Result<Response> {
    let (upload, label) = query.into_upload(project, commit)?;
    upload.check()?;
    label.check()?;
    let compiler = label.compiler.clone();
    let as_table = prefers(request.headers(), TEXT_PLAIN);
    let order = app.store.upload_order().await?;
    let Files { files, frame, ticket } = Files::from_request(request, &app).await?;
    let (contents, ticket) = app
        .admission
        .unpack(move || (Contents::new(files, options).packed_as(frame), ticket))
        .await;
    let id = store(&app, &upload, order, vec![(label, contents)]).await?[0];
    drop(ticket);

    let job = await_job(&app.store, id, wait.start(&app)).await?;
    let finished = wait.is_given() && matches!(job.state, JobState::Done | JobState::Failed);
    let outcome = if finished { app.store.outcomes(&[id]).await?.remove(&id) } else { None };
    let response = match outcome {
        Some(Ok(report)) if compiler.is_some() => {
            report_response(&Report { compiler, ..(*report).clone() }, as_table)
        }
        Some(Ok(report)) => report_response(&report, as_table),
        Some(Err(error)) => Problem::of_job(error).into_response(),
        None => (StatusCode::ACCEPTED, Json(Job::from(job))).into_response(),
    };
    Ok(([(LOCATION, format!("/v1/jobs/{id}"))], response).into_response())
}

/// Gives each module's job.
pub(super) async fn store(
    app: &App,
    upload: &Upload,
    order: i64,
    modules: Vec<(Label, Contents)>,
) -> Result<Vec<i64>> {
    let bytes = modules.iter().map(|(_, contents)| contents.size()).sum();
    let write = app.store.upload(upload, order, modules, app.admission.limits.max_queue);
    let jobs = app.disk.admit(&app.store, bytes, write).await?;
    pass_on(app, upload).await?;
    Ok(jobs)
}

/// A run passes its modules on when it completes.
pub(super) async fn pass_on(app: &App, upload: &Upload) -> Result<()> {
    if upload.run.is_none() {
        let project = app.store.project(&upload.project).await?;
        let commit = app.store.commit(&project, &upload.commit).await?;
        inheritance::pass_on(&app.store, commit.id).await?;
    }
    Ok(())
}

/// Get a job's state.
#[utoipa::path(
    get, path = "/v1/jobs/{id}", tag = "commits", params(("id" = i64, Path), Wait),
    responses((status = 200, description = "The job.", body = Job))
)]
async fn get_job(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<i64>,
    wait: Wait,
) -> Result<Json<Job>> {
    if !caller.is_anyone() && !app.store.job_is_visible(id, caller.project()).await? {
        return Err(caller.refusal("the token's project has no such job"));
    }
    Ok(Json(await_job(&app.store, id, wait.start(&app)).await?.into()))
}
