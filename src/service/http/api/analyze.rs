//! Routes that store nothing: one-off analysis, the calculator and the fixed lists.

use analyzer::PassDescription;
use axum::Json;
use axum::extract::{FromRequest, Query, Request, State};
use axum::response::{IntoResponse, Response};
use model::{Occupancy, Options, Report};
use serde::Serialize;
use target::{OccupancyQuery, TargetDescription};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::http::accept::{TEXT_PLAIN, prefers};
use crate::service::http::auth::Caller;
use crate::service::http::body::{File, FileParts, Files};
use crate::service::http::{App, Problem, Result};
use crate::text;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(analyze))
        .routes(routes!(optimize))
        .routes(routes!(calculate_occupancy))
        .routes(routes!(list_targets))
        .routes(routes!(list_passes))
}

/// Analyse a module, and store nothing.
///
/// The body may be compressed, with `Content-Encoding` gzip or zstd. `Accept: text/plain` gives a table.
#[utoipa::path(
    post, path = "/v1/analyze", tag = "analysis", params(Options),
    request_body(content((File = "application/octet-stream"), (FileParts = "multipart/form-data"))),
    responses((status = 200, description = "The report.",
               content((Report = "application/json"), (String = "text/plain"))))
)]
async fn analyze(
    State(app): State<App>,
    caller: Caller,
    Query(options): Query<Options>,
    request: Request,
) -> Result<Response> {
    caller.require_token()?;
    let as_table = prefers(request.headers(), TEXT_PLAIN);
    let Files { files, ticket, .. } = Files::from_request(request, &app).await?;
    let work = app.pool.run(move |limits| {
        let _ticket = ticket;
        let files = files.iter().map(Vec::as_slice).collect::<Vec<_>>();
        Ok(report_response(&analyzer::analyze(&files, &options, limits)?, as_table))
    });
    Ok(work.await?)
}

pub fn report_response(report: &Report, as_table: bool) -> Response {
    if as_table { text::table::table(report).into_response() } else { Json(report).into_response() }
}

/// Run passes over MIR.
#[utoipa::path(
    post, path = "/v1/opt", tag = "analysis", params(Options),
    request_body(content((File = "application/octet-stream"), (FileParts = "multipart/form-data"))),
    responses((status = 200, description = "The MIR after the passes.", body = String))
)]
async fn optimize(
    State(app): State<App>,
    caller: Caller,
    Query(options): Query<Options>,
    request: Request,
) -> Result<String> {
    caller.require_token()?;
    let Files { files, ticket, .. } = Files::from_request(request, &app).await?;
    let [file]: [Vec<u8>; 1] =
        files.try_into().map_err(|_| Problem::invalid("opt takes one file, which is MIR"))?;
    let work = app.pool.run(move |limits| {
        let _ticket = ticket;
        analyzer::optimize(&file, &options, limits)
    });
    Ok(work.await?)
}

/// Work out occupancy from register counts, LDS and workgroup size.
#[utoipa::path(
    get, path = "/v1/occupancy", tag = "analysis", params(OccupancyQuery), security(()),
    responses((status = 200, description = "The occupancy.", body = Occupancy))
)]
async fn calculate_occupancy(Query(query): Query<OccupancyQuery>) -> Result<Json<Occupancy>> {
    Ok(Json(target::calculate_occupancy(&query)?))
}

#[derive(Serialize, ToSchema)]
struct TargetList {
    targets: Vec<TargetDescription>,
}

/// List the processors.
#[utoipa::path(
    get, path = "/v1/targets", tag = "analysis", security(()),
    responses((status = 200, description = "Every processor.", body = TargetList))
)]
async fn list_targets() -> Json<TargetList> {
    Json(TargetList { targets: target::targets() })
}

#[derive(Serialize, ToSchema)]
struct PassList {
    passes: Vec<PassDescription>,
}

/// List the passes.
#[utoipa::path(
    get, path = "/v1/passes", tag = "analysis", security(()),
    responses((status = 200, description = "Every pass.", body = PassList))
)]
async fn list_passes() -> Json<PassList> {
    Json(PassList { passes: analyzer::passes() })
}
