//! The parts of the OpenAPI document that no one handler owns, and the routes that serve it.

use axum::Router;
use axum::body::to_bytes;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use compare::Format;
use utoipa::openapi::path::{Operation, Parameter, PathItem};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, ResponseBuilder};
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::service::http::body::header;
use crate::service::http::problem::PROBLEM_JSON;
use crate::service::http::{App, Problem};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "wavegauge",
        description = "Occupancy, register pressure and spills of AMD GPU kernels, commit by commit. \
                       Fields are only ever added, and every enumeration may gain values."
    ),
    components(schemas(Problem, Format))
)]
struct Outline;

pub fn outline() -> OpenApi {
    let mut outline = <Outline as utoipa::OpenApi>::openapi();
    outline.info.license = None;
    outline.info.contact = None;
    outline
}

/// Adds what holds for every route: tokens, and the form of errors.
pub fn finish(mut document: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let token = SecurityRequirement::new("token", Vec::<String>::new());
    document.security = Some(vec![SecurityRequirement::default(), token]);

    for (_, operation) in document.paths.paths.values_mut().flat_map(operations) {
        for (status, description) in [
            ("4XX", "The request is refused. After a 429, Retry-After says when to try again."),
            ("503", "The database cannot be reached. Retry-After says when to try again."),
        ] {
            let problem = Content::new(Some(Ref::from_schema_name("Problem")));
            let response =
                ResponseBuilder::new().description(description).content(PROBLEM_JSON, problem);
            operation
                .responses
                .responses
                .entry(status.to_owned())
                .or_insert(response.build().into());
        }
    }
    document
}

pub fn operations(item: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let PathItem { get, put, post, patch, delete, .. } = item;
    let methods = [Method::GET, Method::PUT, Method::POST, Method::PATCH, Method::DELETE];
    let operations = methods.into_iter().zip([get, put, post, patch, delete]);
    operations.filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}

pub fn parameters(operation: &Operation) -> impl Iterator<Item = &Parameter> {
    operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
        RefOr::T(parameter) => Some(parameter),
        RefOr::Ref(_) => None,
    })
}

pub fn routes(document: &OpenApi) -> Router<App> {
    let yaml = document.to_yaml().expect("the document is plain data");
    let swagger = Config::new(["../openapi.yaml"]).validator_url("none").use_base_layout();
    Router::new()
        .route("/openapi.yaml", get(async move || ([(CONTENT_TYPE, "application/yaml")], yaml)))
        .merge(Router::from(SwaggerUi::new("/docs").config(swagger)).layer(map_response(as_ours)))
}

/// Gives Swagger UI's page our title, our colour scheme, and a way back.
async fn as_ours(response: Response) -> Response {
    if !header(response.headers(), CONTENT_TYPE).starts_with("text/html") {
        return response;
    }
    const WAY_BACK: &str = r#"<body style="background: none"><script src="/assets/docs.js"></script>
<a href="/" style="display: block; padding: 16px 20px 0; font: 14px sans-serif">← wavegauge</a>"#;
    // Its files are embedded compressed.
    let packed = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let page =
        std::io::read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap_or_default();
    const HEAD: &str = r#"<title>API · wavegauge</title><meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width, initial-scale=1">"#;
    let page = page.replace("<title>Swagger UI</title>", HEAD);
    Html(page.replace("<body>", WAY_BACK)).into_response()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_document_is_the_handlers_own() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.yaml");
        let made = super::finish(super::super::documented().into_openapi()).to_yaml().unwrap();
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(path, &made).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap();
        assert!(
            committed == made,
            "openapi.yaml is stale: run UPDATE_OPENAPI=1 cargo test --lib openapi"
        );
    }
}
