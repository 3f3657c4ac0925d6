//! Commits: describing them, their status and their kernels.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use model::{FunctionReport, StoredBuild};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::comparison;
use crate::service::comparison::inheritance::{self, Certainty};
use crate::service::http::auth::{Readable, Writable};
use crate::service::http::body::JsonBody;
use crate::service::http::extract::{CommitPath, Paging, Wait};
use crate::service::http::spool::Spool;
use crate::service::http::{App, Problem, Result};
use crate::service::store::{CommitFacts, CommitSummary, KernelFilter, Slot, blocking};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_commits))
        .routes(routes!(get_commit, put_commit))
        .routes(routes!(complete_shard))
        .routes(routes!(list_kernels))
        .routes(routes!(get_build))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HistoryQuery {
    /// Only this branch's commits, in the order of their ancestry. By default, all, by time.
    branch: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CommitList {
    commits: Vec<CommitSummary>,
    next_cursor: Option<String>,
}

/// List the commits that were posted, newest first.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits", tag = "commits",
    params(("project" = String, Path), HistoryQuery, Paging),
    responses((status = 200, description = "A page of 50, or up to 1,000.", body = CommitList))
)]
async fn list_commits(
    State(app): State<App>,
    Readable(project): Readable,
    Query(query): Query<HistoryQuery>,
    paging: Paging,
) -> Result<Json<CommitList>> {
    let cursor = paging.cursor.as_deref();
    let limit = paging.limit(50, 1000);
    let page = app.store.commits(&project, query.branch.as_deref(), cursor, limit).await?;
    Ok(Json(CommitList { commits: page.items, next_cursor: page.next }))
}

#[derive(Serialize, ToSchema)]
struct CommitDetail {
    #[serde(flatten)]
    summary: CommitSummary,
    /// Every slot, with those that a partial commit inherits.
    modules: Vec<Slot>,
}

/// Get a commit's status and its slots.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits/{commit}", tag = "commits",
    params(("project" = String, Path),
           ("commit" = String, Path, description = "An id, a unique prefix of one, or a branch.")),
    responses((status = 200, description = "The commit.", body = CommitDetail))
)]
async fn get_commit(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
) -> Result<Json<CommitDetail>> {
    let commit = app.store.commit(&project, &commit).await?;
    let modules = inheritance::slots(&app.store, &project, &commit).await?;
    Ok(Json(CommitDetail { summary: app.store.summary(commit.id).await?, modules }))
}

/// Record a commit's branch, time, ancestry and shards.
///
/// The project and the commit come into being if need be. It is safe to repeat, and in any order with uploads.
#[utoipa::path(
    put, path = "/v1/projects/{project}/commits/{commit}", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path, description = "The whole id.")),
    request_body = CommitFacts,
    responses((status = 200, description = "The commit as it now is.", body = CommitSummary))
)]
async fn put_commit(
    State(app): State<App>,
    Writable(project): Writable,
    Path(CommitPath { commit }): Path<CommitPath>,
    JsonBody(facts): JsonBody<CommitFacts>,
) -> Result<Json<CommitSummary>> {
    let id = app.store.put_commit(&project, &commit, &facts).await?;
    Ok(Json(app.store.summary(id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ShardQuery {
    /// Tells this shard from the commit's others. By default, `1`.
    #[param(min_length = 1, max_length = 512)]
    shard: Option<String>,
    /// The run that has finished, as `begin` named it. By default, every run of the shard.
    #[param(min_length = 1, max_length = 512)]
    run: Option<String>,
}

/// Say that a shard has posted everything.
///
/// A shard counts once, however often it says so.
#[utoipa::path(
    post, path = "/v1/projects/{project}/commits/{commit}/complete", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path, description = "The whole id."),
           ShardQuery),
    responses((status = 200, description = "The commit as it now is.", body = CommitSummary))
)]
async fn complete_shard(
    State(app): State<App>,
    Writable(project): Writable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Query(query): Query<ShardQuery>,
) -> Result<Json<CommitSummary>> {
    let shard = query.shard.as_deref().unwrap_or("1");
    let id = app.store.complete_shard(&project, &commit, shard, query.run.as_deref()).await?;
    let project = app.store.project(&project).await?;
    inheritance::settle(&app.store, &project, &app.store.commit_by_id(id).await?, Certainty::Exact)
        .await?;
    inheritance::pass_on(&app.store, id).await?;
    Ok(Json(app.store.summary(id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct KernelQuery {
    /// Only this module.
    module: Option<String>,
    /// Only this target.
    target: Option<String>,
    /// Only this variant.
    variant: Option<String>,
    /// Only the kernel with this symbol or demangled name.
    kernel: Option<String>,
    /// Only kernels with this text in their own or their module's name, in either case.
    search: Option<String>,
    /// List device functions as well as kernels and shaders.
    #[serde(default)]
    functions: bool,
}

/// A report's entry, and the slot that it is from.
#[derive(Serialize, ToSchema)]
#[schema(as = Kernel)]
struct ListedKernel {
    module: String,
    /// The slot's target.
    module_target: Option<String>,
    variant: Option<String>,
    compiler: Option<String>,
    #[serde(flatten)]
    function: FunctionReport,
}

#[derive(Serialize, ToSchema)]
struct KernelList {
    commit: String,
    kernels: Vec<ListedKernel>,
    next_cursor: Option<String>,
}

/// List a commit's kernels, with their reports.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits/{commit}/kernels", tag = "commits",
    params(("project" = String, Path),
           ("commit" = String, Path, description = "An id, a unique prefix of one, or a branch."),
           KernelQuery, Paging),
    responses((status = 200, description = "A page of 500, or up to 5,000.", body = KernelList))
)]
async fn list_kernels(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Query(query): Query<KernelQuery>,
    paging: Paging,
) -> Result<Json<KernelList>> {
    let commit = app.store.commit(&project, &commit).await?;
    let cursor = paging.cursor.as_deref();
    let limit = paging.limit(500, 5000);
    let fits = |wanted: &Option<String>, value: Option<&str>| {
        wanted.as_deref().is_none_or(|wanted| wanted == value.unwrap_or_default())
    };
    let mut slots = inheritance::slots(&app.store, &project, &commit).await?;
    slots.retain(|slot| {
        fits(&query.module, Some(&slot.name))
            && fits(&query.target, slot.target.as_deref())
            && fits(&query.variant, slot.variant.as_deref())
    });
    let filter = KernelFilter {
        kernel: query.kernel.as_deref(),
        search: query.search.as_deref(),
        functions: query.functions,
    };
    let page = app.store.kernels(&slots, filter, cursor, limit).await?;
    let kernels = page.items.into_iter().map(|(slot, function)| ListedKernel {
        module: slot.name.clone(),
        module_target: slot.target.clone(),
        variant: slot.variant.clone(),
        compiler: slot.compiler.clone(),
        function,
    });
    Ok(Json(KernelList { commit: commit.name, kernels: kernels.collect(), next_cursor: page.next }))
}

/// Get all of a commit's reports, to compare a local build with.
#[utoipa::path(
    get, path = "/v1/projects/{project}/commits/{commit}/build", tag = "commits",
    params(("project" = String, Path),
           ("commit" = String, Path, description = "An id, a unique prefix of one, or a branch."), Wait),
    responses((status = 200, description = "Its modules, files and policy.", body = StoredBuild))
)]
async fn get_build(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    wait: Wait,
) -> Result<Response> {
    let commit = app.store.commit(&project, &commit).await?;
    let build = comparison::stored_build(&app.store, &project, &commit, wait.start(&app)).await?;
    let text = blocking(move || Spool::new(|out| Ok(serde_json::to_writer(out, &build)?))).await;
    let body = text.map_err(Problem::internal)?.into_body(&app.admission)?;
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}
