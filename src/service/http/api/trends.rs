//! Figures over commits: trends, and the commits at which they changed.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use chrono::SecondsFormat;
use compare::{Format, inert};
use model::figures::STORED;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::http::accept::{TEXT_CSV, prefers};
use crate::service::http::auth::Readable;
use crate::service::http::extract::{Paging, Wait, time};
use crate::service::http::{App, Problem, Result};
use crate::service::store::{Line, Project, blocking};
use crate::service::trends::{
    self, ChangeQuery, Changes, Point, TotalRow, Totals, TotalsQuery, Trend, TrendQuery,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_trend))
        .routes(routes!(get_totals))
        .routes(routes!(list_changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Span {
    /// By default, the project's default branch.
    branch: Option<String>,
    /// Only commits from this time (RFC 3339) or date on.
    since: Option<String>,
    /// By default json, or csv for `Accept: text/csv`.
    #[param(inline)]
    format: Option<TrendFormat>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum TrendFormat {
    Json,
    Csv,
}

impl Span {
    fn line(&self, project: &Project, paging: &Paging) -> Result<Line> {
        let since = self.since.as_ref().map(|text| time("since", text)).transpose()?;
        let branch = self.branch.as_deref().unwrap_or(&project.default_branch);
        Ok(Line::of_branch(project, branch, paging.cursor.as_deref(), since))
    }

    fn wants_csv(&self, headers: &HeaderMap) -> bool {
        self.format.map_or(prefers(headers, TEXT_CSV), |format| format == TrendFormat::Csv)
    }
}

fn csv_page(table: csv::Result<Vec<u8>>, cursor: Option<String>) -> Result<Response> {
    let table = table.map_err(Problem::internal)?;
    let cursor = cursor.map(|cursor| [("wavegauge-next-cursor", cursor)]);
    Ok(([(CONTENT_TYPE, Format::Csv.content_type())], cursor, table).into_response())
}

/// Get kernels' figures along a branch.
///
/// Points come oldest first: by ancestry, then commit time, then first upload. A page has the newest
/// commits, whole, until there are `limit` points: 10,000 by default, and 100,000 at most.
#[utoipa::path(
    get, path = "/v1/projects/{project}/trends", tag = "history",
    params(("project" = String, Path), Span, TrendQuery, Paging, Wait),
    responses((status = 200, description = "The points.",
               headers(("wavegauge-next-cursor" = Option<String>, description = "`next_cursor`, for CSV.")),
               content((Trend = "application/json"), (String = "text/csv"))))
)]
async fn get_trend(
    State(app): State<App>,
    Readable(project): Readable,
    Query(span): Query<Span>,
    Query(query): Query<TrendQuery>,
    paging: Paging,
    wait: Wait,
    headers: HeaderMap,
) -> Result<Response> {
    let line = span.line(&project, &paging)?;
    let limit = paging.limit(10_000, 100_000) as usize;
    let trend =
        trends::trend(&app.store, &project, &line, &query, limit, &mut wait.start(&app)).await?;
    let work = blocking(move || match span.wants_csv(&headers) {
        true => csv_page(as_csv(&trend.points), trend.next_cursor),
        false => Ok(Json(trend).into_response()),
    });
    work.await
}

fn as_csv(points: &[Point]) -> csv::Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let names =
        "commit time module target variant kernel display_name basis lower_bound rules compiler";
    out.write_record(names.split(' ').chain(STORED.iter().map(|figure| figure.name)))?;
    for point in points {
        let texts = [
            point.commit.as_str(),
            &point.time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
            &point.module,
            &point.target,
            point.variant.as_deref().unwrap_or_default(),
            &point.kernel,
            &point.display_name,
            &point.basis,
            &point.lower_bound.to_string(),
            point.rules.as_deref().unwrap_or_default(),
            point.compiler.as_deref().unwrap_or_default(),
        ]
        .map(inert);
        let figures =
            point.figures.iter().map(|(_, value)| value.map_or(String::new(), |v| v.to_string()));
        out.write_record(texts.into_iter().chain(figures))?;
    }
    Ok(out.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// Sum up a branch's kernels, for each commit and group.
///
/// Rows come oldest first. A page has the newest commits, whole, until there are about `limit` rows: 1,000 by
/// default, and 10,000 at most. A partial commit's sums have what it inherits.
#[utoipa::path(
    get, path = "/v1/projects/{project}/totals", tag = "history",
    params(("project" = String, Path), Span, TotalsQuery, Paging, Wait),
    responses((status = 200, description = "The sums.",
               headers(("wavegauge-next-cursor" = Option<String>, description = "`next_cursor`, for CSV.")),
               content((Totals = "application/json"), (String = "text/csv"))))
)]
async fn get_totals(
    State(app): State<App>,
    Readable(project): Readable,
    Query(span): Query<Span>,
    Query(query): Query<TotalsQuery>,
    paging: Paging,
    wait: Wait,
    headers: HeaderMap,
) -> Result<Response> {
    let line = span.line(&project, &paging)?;
    let limit = paging.limit(1000, 10_000) as usize;
    let totals =
        trends::totals(&app.store, &project, &line, &query, limit, &mut wait.start(&app)).await?;
    let work = blocking(move || match span.wants_csv(&headers) {
        true => csv_page(totals_as_csv(&totals.totals), totals.next_cursor),
        false => Ok(Json(totals).into_response()),
    });
    work.await
}

fn totals_as_csv(rows: &[TotalRow]) -> csv::Result<Vec<u8>> {
    let mut out = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    let names = "commit time target module variant template kernels stubs measured_kernels spilling_kernels \
                 unlaunchable_kernels mean_waves vgpr_spills sgpr_spills scratch_bytes instructions cliff_kernels";
    out.write_record(names.split(' '))?;
    for TotalRow { commit, time, sums } in rows {
        let mut sums = sums.clone();
        for text in [&mut sums.target, &mut sums.module, &mut sums.variant, &mut sums.template] {
            *text = text.as_deref().map(inert);
        }
        out.serialize((commit, time, sums))?;
    }
    Ok(out.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// Find the commits at which a kernel's figures changed.
#[utoipa::path(
    get, path = "/v1/projects/{project}/changes", tag = "history",
    params(("project" = String, Path), ChangeQuery, Wait),
    responses((status = 200, description = "The changes.", body = Changes))
)]
async fn list_changes(
    State(app): State<App>,
    Readable(project): Readable,
    Query(query): Query<ChangeQuery>,
    wait: Wait,
) -> Result<Json<Changes>> {
    Ok(Json(trends::changes(&app.store, &project, query, &mut wait.start(&app)).await?))
}
