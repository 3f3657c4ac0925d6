//! Probes and metrics.

use axum::Router;
use axum::extract::{FromRef, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::Service;
use crate::service::http::{App, Problem, Result};
use crate::service::metrics::METRICS;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz)).routes(routes!(metrics))
}

/// All that a worker process serves.
pub fn worker_router(service: Service) -> Router {
    let probes = Router::new().route("/healthz", get(healthz)).route("/readyz", get(readyz));
    probes.route("/metrics", get(metrics)).with_state(service)
}

impl FromRef<App> for Service {
    fn from_ref(app: &App) -> Self {
        app.service.clone()
    }
}

/// Check that the process is alive.
#[utoipa::path(
    get, path = "/healthz", tag = "operations", security(()),
    responses((status = 200, description = "It is.", body = String))
)]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Check that the service can take requests.
#[utoipa::path(
    get, path = "/readyz", tag = "operations", security(()),
    responses((status = 200, description = "The database answers, and has room.", body = String))
)]
async fn readyz(State(service): State<Service>) -> Result<&'static str> {
    if service.progress.is_stopping() {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the service is shutting down"));
    }
    service.watchdog.unless_frozen(service.store.ping()).await.ok_or_else(Problem::frozen)??;
    service.disk.check(&service.store).await?;
    Ok("ok\n")
}

/// Get the service's own metrics.
#[utoipa::path(
    get, path = "/metrics", tag = "operations", security(()),
    responses((status = 200, description = "Prometheus's text format.", body = String))
)]
async fn metrics(State(service): State<Service>) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], METRICS.render(&service.store).await)
}
