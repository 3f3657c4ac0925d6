//! What happens around every request, assembled in one place.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, BodyDataStream, HttpBody, to_bytes};
use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::header::{ALLOW, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_request, map_response};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::set_header::SetResponseHeaderLayer;
use tracing::Instrument;

use super::body::header;
use super::{App, Problem, Result};
use crate::service::metrics::METRICS;

/// Probes come often, from anywhere and under any name, and tell nothing.
const PROBES: [&str; 2] = ["/healthz", "/readyz"];

/// A request meets the last layer first.
pub fn wrap(routes: Router<App>, app: &App) -> Router<App> {
    let no_sniffing = HeaderValue::from_static("nosniff");
    routes
        .layer(from_fn_with_state(app.clone(), admit))
        .layer(from_fn_with_state(app.clone(), outlast_a_freeze))
        .layer(CatchPanicLayer::custom(|_| Problem::internal("a handler panicked").into_response()))
        .layer(map_response(as_problem))
        .layer(map_request(linger))
        .layer(from_fn(observe))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, no_sniffing))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
}

/// Logs and counts the request. All that is logged while it is served carries its id.
async fn observe(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let known = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH];
    let method =
        known.iter().find(|&known| known == request.method()).map_or("other", Method::as_str);
    let id = request.headers().get("x-request-id").and_then(|id| id.to_str().ok());
    let span = tracing::info_span!("request", id, method, path = request.uri().path());

    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    let took = started.elapsed();
    let status = response.status();
    METRICS.requests.with_label_values(&[method, route, status.as_str()]).inc();
    METRICS.request_seconds.with_label_values(&[method, route]).observe(took.as_secs_f64());
    if !(status.is_success() && (PROBES.contains(&route) || route == "/metrics")) {
        let status = status.as_u16();
        let milliseconds = took.as_millis() as u64;
        tracing::info!(parent: &span, status, milliseconds, "answered");
    }
    response
}

async fn admit(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (parts, body) = request.into_parts();
    if !PROBES.contains(&parts.uri.path()) {
        app.admission.admit_request(peer.ip())?;
        app.refuse_foreigners(&parts).await?;
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}

async fn outlast_a_freeze(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let answer = app.watchdog.unless_frozen(next.run(request)).await;
    answer.ok_or_else(Problem::frozen)
}

/// Many clients send the whole body before they read. If a refusal closed the connection under them,
/// they would see a broken pipe and not the reason. So what is left of a body is discarded for a while.
async fn linger(request: Request) -> Request {
    struct Rest(Option<BodyDataStream>);

    impl Drop for Rest {
        fn drop(&mut self) {
            if let Some(mut rest) = self.0.take() {
                let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
                tokio::spawn(tokio::time::timeout(Duration::from_secs(5), discard));
            }
        }
    }

    if request.body().is_end_stream() {
        return request;
    }
    request.map(|body| {
        let chunks = stream::unfold(Rest(Some(body.into_data_stream())), async |mut rest| {
            let chunk = rest.0.as_mut()?.next().await;
            rest.0.take_if(|_| chunk.is_none());
            Some((chunk?, rest))
        });
        Body::from_stream(chunks.fuse())
    })
}

/// Gives axum's own refusals, which are plain text or empty, the form that ours have.
async fn as_problem(response: Response) -> Response {
    let status = response.status();
    let media_type = header(response.headers(), CONTENT_TYPE);
    let bare = media_type.is_empty() || media_type.starts_with("text/plain");
    if !(status.is_client_error() && bare) {
        return response;
    }
    let (parts, body) = response.into_parts();
    let text = to_bytes(body, 1 << 16).await.unwrap_or_default();
    let mut problem = Problem::new(status, String::from_utf8_lossy(&text));
    if problem.detail.is_empty() {
        problem.detail = problem.title.to_lowercase();
    }
    let allow = parts.headers.get(ALLOW).map(|methods| [(ALLOW, methods.clone())]);
    (allow, problem).into_response()
}
