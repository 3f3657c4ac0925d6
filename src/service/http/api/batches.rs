//! Storing many modules in one request: by their hashes, or whole if they are small.

use axum::Json;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use hex::FromHex;
use model::Options;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::modules::{given, pass_on, store};
use crate::service::http::auth::Writable;
use crate::service::http::body::JsonBody;
use crate::service::http::extract::CommitPath;
use crate::service::http::limits::Limits;
use crate::service::http::{App, Problem, Result};
use crate::service::store::{CommitFacts, Contents, Label, Repeat, Upload};

const MOST_MODULES: usize = 1000;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(repeat_modules)).routes(routes!(upload_batch))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Repeats {
    /// The run of a shard that posts them, as `begin` named it.
    run: Option<String>,
    #[serde(default)]
    #[schema(max_items = 1000)]
    modules: Vec<RepeatedModule>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RepeatedModule {
    name: String,
    variant: Option<String>,
    compiler: Option<String>,
    /// An upload's options of analysis, such as `{"target": "gfx942"}`.
    #[serde(default)]
    #[schema(value_type = Object)]
    options: Options,
    /// The SHA-256 of each file, in hexadecimal, in the order in which they were uploaded.
    files: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Repeated {
    /// For each module its job, or null if it has to be uploaded.
    jobs: Vec<Option<i64>>,
}

/// Store modules that the project has posted before, by their files' hashes.
///
/// Each one that is known fills its slot, as its upload would.
#[utoipa::path(
    post, path = "/v1/projects/{project}/commits/{commit}/repeats", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path, description = "The whole id.")),
    request_body = Repeats,
    responses((status = 200, description = "Which were known.", body = Repeated))
)]
async fn repeat_modules(
    State(app): State<App>,
    Writable(project): Writable,
    Path(CommitPath { commit }): Path<CommitPath>,
    JsonBody(Repeats { run, modules }): JsonBody<Repeats>,
) -> Result<Json<Repeated>> {
    check_count(modules.len())?;
    let mut repeats = Vec::new();
    for RepeatedModule { name, variant, compiler, options, files } in modules {
        let hashes = files.iter().map(|text| <[u8; 32]>::from_hex(text).map(Vec::from));
        let hashes = hashes.collect::<Result<_, _>>().map_err(|_| {
            Problem::invalid(format!("each file of {name:?} must be 64 hexadecimal digits"))
        })?;
        repeats.push(Repeat { label: label(name, variant, compiler)?, hashes, options });
    }
    let upload = Upload { project, commit, facts: CommitFacts::default(), run: given(run) };
    let jobs = app.disk.admit(&app.store, 0, app.store.repeat(&upload, repeats)).await?;
    if jobs.iter().any(Option::is_some) {
        pass_on(&app, &upload).await?;
    }
    Ok(Json(Repeated { jobs }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    /// The run of a shard that posts them, as `begin` named it.
    run: Option<String>,
    #[schema(max_items = 1000)]
    modules: Vec<BatchModule>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchModule {
    name: String,
    variant: Option<String>,
    compiler: Option<String>,
    /// An upload's options of analysis, such as `{"target": "gfx942"}`.
    #[serde(default)]
    #[schema(value_type = Object)]
    options: Options,
    /// Each file, in base64.
    #[schema(min_items = 1)]
    files: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct BatchJobs {
    /// Each module's job.
    jobs: Vec<i64>,
}

/// Store small modules, and queue their analyses.
///
/// Each fills its slot, as its upload would. Either all are stored or none is.
#[utoipa::path(
    post, path = "/v1/projects/{project}/commits/{commit}/batch", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path, description = "The whole id.")),
    request_body = Batch,
    responses((status = 200, description = "The modules are stored.", body = BatchJobs))
)]
async fn upload_batch(
    State(app): State<App>,
    Writable(project): Writable,
    Path(CommitPath { commit }): Path<CommitPath>,
    request: Request,
) -> Result<Json<BatchJobs>> {
    let order = app.store.upload_order().await?;
    let JsonBody(Batch { run, modules }) = JsonBody::from_request(request, &app).await?;
    check_count(modules.len())?;
    let upload = Upload { project, commit, facts: CommitFacts::default(), run: given(run) };
    let limits = app.admission.limits.clone();
    let unpack = move || modules.into_iter().map(|it| it.unpack(&limits)).collect::<Result<_>>();
    let modules = app.admission.unpack(unpack).await?;
    Ok(Json(BatchJobs { jobs: store(&app, &upload, order, modules).await? }))
}

impl BatchModule {
    fn unpack(self, limits: &Limits) -> Result<(Label, Contents)> {
        let label = label(self.name, self.variant, self.compiler)?;
        let name = &label.name;
        let files = self.files.iter().map(|text| BASE64_STANDARD.decode(text));
        let files: Vec<Vec<u8>> = files.collect::<Result<_, _>>().map_err(|error| {
            Problem::invalid(format!("a file of {name:?} is not in base64: {error}"))
        })?;
        let Limits { max_parts, max_body_bytes, .. } = *limits;
        let too_large = |what| Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, what));
        if files.is_empty() {
            Err(Problem::invalid(format!("{name:?} has no file")))
        } else if files.len() > max_parts {
            too_large(format!("{name:?} may have {max_parts} files at most"))
        } else if files.iter().map(Vec::len).sum::<usize>() > max_body_bytes as usize {
            too_large(format!("{name:?} is over the limit of {max_body_bytes} bytes"))
        } else {
            Ok((label, Contents::new(files, self.options)))
        }
    }
}

fn label(name: String, variant: Option<String>, compiler: Option<String>) -> Result<Label> {
    let label = Label { name, variant: given(variant), compiler: given(compiler) };
    let named = |error| Problem::invalid(format!("{:?}: {error}", format!("{:.140}", label.name)));
    label.check().map_err(named)?;
    Ok(label)
}

fn check_count(modules: usize) -> Result<()> {
    if modules > MOST_MODULES {
        return Err(Problem::invalid(format!("a request may name {MOST_MODULES} modules at most")));
    }
    Ok(())
}
