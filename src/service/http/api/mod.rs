//! The API: one module a resource. `openapi.yaml` is made from the handlers.

mod analyze;
mod batches;
mod commits;
mod compare;
mod explain;
mod health;
mod modules;
mod openapi;
mod parameters;
mod projects;
mod trends;

use axum::Router;
use utoipa_axum::router::OpenApiRouter;

pub use health::worker_router;

use super::App;

/// Every route that `openapi.yaml` describes.
fn documented() -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(openapi::outline())
        .merge(analyze::routes())
        .merge(projects::routes())
        .merge(commits::routes())
        .merge(modules::routes())
        .merge(batches::routes())
        .merge(compare::routes())
        .merge(explain::routes())
        .merge(trends::routes())
        .merge(health::routes())
}

pub fn routes() -> Router<App> {
    let (routes, document) = documented().split_for_parts();
    let document = openapi::finish(document);
    parameters::refuse_unknown(routes, &document).merge(openapi::routes(&document))
}
