//! The HTTP API: one module a resource, merged into one router. `openapi.yaml` is made from the handlers.

mod accept;
mod analyze;
pub mod auth;
mod body;
mod commits;
mod compare;
mod explain;
pub mod extract;
mod health;
mod limits;
mod middleware;
mod modules;
mod openapi;
mod problem;
mod projects;
mod trends;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;

pub use auth::Access;
pub use health::worker_router;
pub use limits::{Admission, Limits};
pub use problem::{Problem, Result};

use crate::jobs::AnalysisPool;
use crate::store::Store;

/// What handlers share, cheap to clone.
#[derive(Clone, Debug)]
pub struct App {
    pub store: Store,
    pub pool: AnalysisPool,
    pub access: Access,
    pub admission: Arc<Admission>,
}

/// Every route that `openapi.yaml` describes.
fn documented() -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(openapi::outline())
        .merge(analyze::routes())
        .merge(projects::routes())
        .merge(commits::routes())
        .merge(modules::routes())
        .merge(compare::routes())
        .merge(explain::routes())
        .merge(trends::routes())
        .merge(health::routes())
}

pub fn router(app: App) -> Router {
    let (routes, document) = documented().split_for_parts();
    let document = openapi::finish(document);
    let routes = middleware::refuse_unknown_parameters(routes, &document)
        .merge(openapi::routes(&document))
        .merge(crate::web::routes())
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; see /docs")
        });
    middleware::wrap(routes, &app).with_state(app)
}
