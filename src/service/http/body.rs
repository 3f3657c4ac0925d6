//! Reading a request's files, within the limits on size and memory.

use std::io::{self, Read};

use axum::Json;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;
use zstd::zstd_safe;

use super::limits::Ticket;
use super::{App, Problem, Result};

/// The limit on a JSON body or a policy.
pub const MAX_SETTINGS_BYTES: u32 = 2 << 20;
/// A client must send this much of a body in each `--body-timeout`, so that a trickle cannot hold memory for good.
const LEAST_PROGRESS_BYTES: usize = 64 << 10;
/// A decoder keeps a window of the size that the body asks for. 8 MiB serves levels up to 19.
const ZSTD_WINDOW_LOG: u32 = 23;

/// The files of one module: the body itself, or its `file` parts.
pub struct Files {
    pub files: Vec<Vec<u8>>,
    /// A lone file as it came, if that was as one zstd frame that states its size.
    pub frame: Option<Vec<u8>>,
    /// Keep it for as long as the files.
    pub ticket: Ticket,
}

/// A file of any kind, told by its contents: MIR, assembly, a code object, a bundle or a launch file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct File(#[expect(dead_code, reason = "it only describes a body")] Vec<u8>);

/// One part for each file of the same module.
#[derive(ToSchema)]
pub struct FileParts {
    #[expect(dead_code, reason = "it only describes a body")]
    file: Vec<File>,
}

impl FromRequest<App> for Files {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let limits = &app.admission.limits;
        let (parts, body) = request.into_parts();
        let Received { bytes, frame, mut ticket } =
            read(app, &parts.headers, body, limits.max_body_bytes).await?;
        if !header(&parts.headers, CONTENT_TYPE).starts_with("multipart/form-data") {
            return Ok(Self { files: vec![bytes], frame, ticket });
        }
        ticket.charge(bytes.len())?;
        let mut request = Request::from_parts(parts, Body::from(bytes));
        DefaultBodyLimit::disable().apply(&mut request);
        Ok(Self { files: split(request, limits.max_parts).await?, frame: None, ticket })
    }
}

/// A JSON body under any content type, since `curl -d` calls it a form.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let body = read(app, &parts.headers, body, MAX_SETTINGS_BYTES).await?;
        let text = model::text::decode(&body.bytes);
        // serde would take a list for the fields in their order.
        if !text.trim_start().starts_with('{') {
            return Err(Problem::bad_request("the body must be a JSON object"));
        }
        let value = Json::from_bytes(text.as_bytes());
        value.map(|json| Self(json.0)).map_err(|why| Problem::new(why.status(), why.body_text()))
    }
}

/// A whole body.
pub struct Received {
    /// Decompressed.
    pub bytes: Vec<u8>,
    frame: Option<Vec<u8>>,
    ticket: Ticket,
}

/// Memory is charged as it is used, so a false length gains nothing.
pub async fn read(app: &App, headers: &HeaderMap, body: Body, limit: u32) -> Result<Received> {
    let limit = limit as usize;
    let encoding = header(headers, CONTENT_ENCODING);
    if !["", "identity", "gzip", "x-gzip", "zstd"].contains(&encoding.as_str()) {
        let detail = format!("Content-Encoding must be gzip or zstd, not {encoding:?}");
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    if header(headers, CONTENT_LENGTH).parse().is_ok_and(|length: usize| length > limit) {
        return Err(too_large("the body", limit));
    }

    let mut ticket = app.admission.ticket()?;
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
    let patience = app.admission.limits.body_timeout;
    let mut deadline = Instant::now() + patience;
    let mut due = LEAST_PROGRESS_BYTES;
    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(stalled)? {
        let chunk =
            chunk.map_err(|error| Problem::bad_request(format!("the body broke off: {error}")))?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large("the body", limit));
        }
        ticket.charge(chunk.len())?;
        bytes.extend_from_slice(&chunk);
        if bytes.len() >= due {
            due = bytes.len() + LEAST_PROGRESS_BYTES;
            deadline = Instant::now() + patience;
        }
    }
    app.admission.admit_body(&mut ticket)?;
    if ["", "identity"].contains(&encoding.as_str()) {
        return Ok(Received { bytes, frame: None, ticket });
    }
    app.admission.unpack(move || decompress(&encoding, bytes, limit, ticket)).await
}

/// Learns the body's size first, keeping nothing, so that one past the limit takes no memory at all.
fn decompress(
    encoding: &str,
    packed: Vec<u8>,
    limit: usize,
    mut ticket: Ticket,
) -> Result<Received> {
    let damaged =
        |error| Problem::bad_request(format!("the body is not valid {encoding}: {error}"));
    let mut admit = |size: u64| match size > limit as u64 {
        true => Err(too_large("decompressed, the body", limit)),
        false => ticket.charge(size as usize).map(|()| size as usize),
    };
    if encoding == "zstd"
        && let Some(size) = stated_size(&packed)
    {
        // zstd refuses a frame that is not of that size.
        let bytes = zstd::bulk::decompress(&packed, admit(size)?).map_err(damaged)?;
        return Ok(Received { bytes, frame: Some(packed), ticket });
    }
    let open = || decoder(encoding, &packed).map_err(damaged);
    let size = io::copy(&mut open()?.take(limit as u64 + 1), &mut io::sink());
    let mut bytes = vec![0; admit(size.map_err(damaged)?)?];
    open()?.read_exact(&mut bytes).map_err(damaged)?;
    Ok(Received { bytes, frame: None, ticket })
}

/// None unless the body is one frame, whose header gives it.
fn stated_size(packed: &[u8]) -> Option<u64> {
    let is_one_frame = zstd_safe::find_frame_compressed_size(packed) == Ok(packed.len());
    zstd_safe::get_frame_content_size(packed).ok()?.filter(|_| is_one_frame)
}

fn decoder<'a>(encoding: &str, packed: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
    if encoding != "zstd" {
        return Ok(Box::new(flate2::bufread::MultiGzDecoder::new(packed)));
    }
    let mut decoder = zstd::Decoder::with_buffer(packed)?;
    decoder.window_log_max(ZSTD_WINDOW_LOG)?;
    Ok(Box::new(decoder))
}

async fn split(request: Request, most: usize) -> Result<Vec<Vec<u8>>> {
    let broken = |why: String| Problem::bad_request(format!("bad multipart body: {why}"));
    let form = Multipart::from_request(request, &()).await;
    let mut form = form.map_err(|rejection| broken(rejection.body_text()))?;
    let mut files = Vec::new();
    while let Some(mut part) = form.next_field().await.map_err(|error| broken(error.body_text()))? {
        if part.name() != Some("file") {
            let name = part.name().unwrap_or_default();
            return Err(Problem::invalid(format!("every part must be named 'file', not {name:?}")));
        } else if files.len() == most {
            let detail = format!("a module may have {most} files at most");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        // `bytes` would make one copy more than is charged.
        let mut file = Vec::new();
        while let Some(chunk) = part.chunk().await.map_err(|error| broken(error.body_text()))? {
            file.extend_from_slice(&chunk);
        }
        files.push(file);
    }
    if files.is_empty() { Err(Problem::invalid("the body has no 'file' part")) } else { Ok(files) }
}

fn too_large(what: &str, limit: usize) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("{what} is over the limit of {limit} bytes"),
    )
}

/// In lower case, and empty if it is absent.
pub fn header(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).map_or(&[][..], |value| value.as_bytes());
    String::from_utf8_lossy(value).to_ascii_lowercase()
}
