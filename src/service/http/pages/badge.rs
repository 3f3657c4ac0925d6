//! An SVG badge with the verdict on a branch's head.

use ::compare::Verdict;
use askama::Template;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use super::position::Position;
use super::{Fields, compare};
use crate::service::http::auth::Readable;
use crate::service::http::{App, Problem, Result};

#[derive(Template)]
#[template(path = "badge.svg")]
struct Badge {
    message: &'static str,
    colour: &'static str,
    /// Of the message's text, in pixels.
    width: u32,
}

/// It is an image whatever goes wrong, and the same one for a private project as for none.
pub async fn draw_badge(
    State(app): State<App>,
    project: Result<Readable>,
    position: Result<Fields<Position>>,
) -> Result<Response> {
    let judge = async {
        let (Readable(project), Fields(position)) = (project?, position?);
        Ok::<_, Problem>(match position.find(&app, &project).await? {
            Some(commit) => Some(compare::run(&app, &project, None, &commit.name).await?.verdict),
            None => None,
        })
    };
    let (verdict, without) = judge.await.map_or((None, "unknown"), |verdict| (verdict, "no data"));
    let (colour, width) = match verdict {
        Some(Verdict::Pass) => ("#12805c", 26),
        Some(Verdict::Regression) => ("#c92a3e", 58),
        Some(Verdict::Inconclusive) => ("#a15c00", 68),
        None => ("#6b7280", 48),
    };
    let badge = Badge { message: verdict.map_or(without, Verdict::name), colour, width };
    let svg = badge.render().map_err(Problem::internal)?;
    Ok(([(CONTENT_TYPE, "image/svg+xml")], svg).into_response())
}
