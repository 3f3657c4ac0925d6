//! The HTTP interface: the API, the dashboard's pages, and what both need.
//!
//! `api` and `pages` hold the handlers, and neither imports the other. The other files are their
//! plumbing: access, limits, bodies, parameters and errors.

mod accept;
mod api;
mod auth;
mod body;
mod extract;
mod limits;
mod middleware;
mod pages;
mod problem;
mod server;
mod spool;
mod stored;

use std::ops::Deref;
use std::sync::Arc;

use axum::Router;

pub use api::worker_router;
pub use auth::Access;
pub use limits::{Admission, HEADER_TIMEOUT_SECONDS, Limits};
pub use pages::demo;
pub use problem::{Problem, Result};
pub use server::serve;

use crate::service::Service;
use crate::service::jobs::AnalysisPool;

/// What handlers share, cheap to clone.
#[derive(Clone, Debug)]
pub struct App {
    pub service: Service,
    pub pool: AnalysisPool,
    pub access: Access,
    pub admission: Arc<Admission>,
}

impl Deref for App {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}

pub fn router(app: App) -> Router {
    let routes = api::routes().merge(pages::routes()).merge(pages::fallback());
    middleware::wrap(routes, &app).with_state(app)
}
