//! The page on which a stored kernel is explained. Its script fetches the explanation.

use askama::Template;
use axum::extract::{Path, State};
use compare::words::short_commit;
use model::display_name;
use serde::Deserialize;

use super::links::{KernelId, Links, url};
use super::{Fields, HtmlResult, Shell, parts, render};
use crate::service::http::App;
use crate::service::http::auth::Readable;
use crate::service::http::extract::CommitPath;

#[derive(Deserialize)]
pub struct Context {
    branch: Option<String>,
    #[serde(default)]
    base: String,
    #[serde(default)]
    base_kernel: String,
}

#[derive(Template)]
#[template(path = "kernel.html")]
struct KernelPage {
    shell: Shell,
    name: String,
    slot: String,
    commit: String,
    base: String,
    commit_url: String,
    trend_url: String,
    compare_url: String,
    explain_url: String,
    diff_url: String,
}

pub async fn show_kernel(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Fields(id): Fields<KernelId>,
    Fields(Context { branch, base, base_kernel }): Fields<Context>,
) -> HtmlResult {
    let (commit, name) =
        (app.store.commit(&project, &commit).await?.name, display_name(&id.kernel));
    let links = Links { commit: Some(commit.clone()), ..Links::new(&project, branch.as_deref()) };
    let api = format!("/v1/projects/{}/commits/{commit}", project.name);
    let against = [("base", base.as_str()), ("base_kernel", &base_kernel)];
    let route = |name: &str| url(&format!("{api}/{name}"), &[&id.pairs()[..], &against].concat());
    render(KernelPage {
        shell: Shell::project(&name, "", &links),
        slot: id.slot(),
        commit_url: links.commit(&commit),
        trend_url: links.trend(&id),
        compare_url: links.compare(&base, &commit),
        explain_url: route("explain"),
        diff_url: route("diff"),
        commit: short_commit(&commit).to_owned(),
        base: short_commit(&base).to_owned(),
        name,
    })
}
