//! Scripts, styles and the font, from inside the binary.

use axum::extract::Path;
use axum::http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::service::http::{Problem, Result};

macro_rules! assets {
    ($($name:literal),* $(,)?) => { &[$(($name, include_bytes!(concat!("assets/", $name)))),*] };
}

const ASSETS: &[(&str, &[u8])] = assets![
    "analyze.js",
    "calculator.js",
    "charts.js",
    "cures.js",
    "diff.js",
    "docs.js",
    "dom.js",
    "explanation.js",
    "icon.svg",
    "kernel.css",
    "kernel.js",
    "listing.js",
    "loops.js",
    "occupancy.js",
    "pressure.js",
    "rows.js",
    "site.css",
    "site.js",
    "summary.js",
    "tables.js",
    "totals.js",
    "trend.js",
    "vendor/inter.LICENSE",
    "vendor/inter.woff2",
    "vendor/uPlot.LICENSE",
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
];

pub async fn serve(Path(name): Path<String>, headers: HeaderMap) -> Result<Response> {
    let asset = ASSETS.iter().find(|(own, _)| *own == name);
    let (_, bytes) = asset.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no such asset"))?;
    // Weak, since the body may be compressed on its way out.
    let tag = format!("W/\"{:016x}\"", xxhash_rust::xxh3::xxh3_64(bytes));
    if headers.get(IF_NONE_MATCH).is_some_and(|cached| *cached == tag) {
        return Ok((StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response());
    }
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, media_type), (ETAG, &tag)], *bytes).into_response())
}
