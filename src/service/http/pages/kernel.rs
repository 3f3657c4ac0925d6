//! The page on which a stored kernel is explained. Its script fetches the explanation.

use askama::Template;
use axum::extract::{Path, State};
use compare::words::{short_commit, shorten};
use model::{display_name, distinct_labels, template_of};
use serde::Deserialize;

use super::kernels::Selection;
use super::links::{KernelId, Links};
use super::position::Position;
use super::{Fields, Page, Shell, parts, project, render};
use crate::service::http::auth::Readable;
use crate::service::http::extract::CommitPath;
use crate::service::http::{App, Result};
use crate::service::store::Slot;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Context {
    branch: Option<String>,
    base: String,
    base_kernel: String,
    /// The other side of the comparison that led here, where that side has no figures for the kernel.
    not_in_base: String,
    not_in_head: String,
}

/// A kernel's name over a page.
#[derive(Template)]
#[template(path = "title.html")]
pub struct Title {
    pub name: String,
    /// A long name loses what it shares with the other instances of its template.
    label: String,
    /// The slots have it.
    pub is_found: bool,
}

impl Title {
    pub async fn new(app: &App, mut slots: Vec<Slot>, id: &KernelId) -> Result<Self> {
        let symbol = model::KernelId::parse(&id.kernel);
        let name = model::KernelId { symbol: &display_name(symbol.symbol), ..symbol }.to_string();
        slots.retain(|slot| id.is_in(slot));
        let family = Selection { template: template_of(&name), ..Selection::default() };
        let instances = family.kernels(app, &mut slots).await?;
        let mut names = vec![name.as_str()];
        names.extend(instances.iter().map(|kernel| kernel.display_name.as_str()));
        let label =
            shorten(&distinct_labels(&names, parts::LABEL_WIDTH)[0], 4 * parts::LABEL_WIDTH);
        let is_found = instances.iter().any(|kernel| kernel.name == id.kernel);
        Ok(Self { name, label, is_found })
    }
}

#[derive(Template)]
#[template(path = "kernel.html")]
struct KernelPage {
    shell: Shell,
    title: Title,
    slot: String,
    commit: String,
    context: Context,
    links: Links,
    trend_url: String,
    compare_url: String,
    explain_url: String,
    diff_url: String,
}

impl KernelPage {
    /// The other side of the comparison that led here, with what it is to the kernel.
    fn others(&self) -> [(&'static str, &str); 3] {
        [
            ("against", &self.context.base),
            ("with no figures in the base", &self.context.not_in_base),
            ("with no figures in the head", &self.context.not_in_head),
        ]
    }
}

pub async fn show_kernel(
    State(app): State<App>,
    Readable(project): Readable,
    Path(CommitPath { commit }): Path<CommitPath>,
    Fields(id): Fields<KernelId>,
    Fields(context): Fields<Context>,
) -> Page {
    let position = Position { branch: context.branch.clone(), commit: Some(commit) };
    let Some(view) = position.open(&app, &project).await? else {
        return project::empty("Overview", &project);
    };
    let title = Title::new(&app, view.slots(&app).await?, &id).await?;
    let commit = view.commit.name;
    let Context { base, base_kernel, not_in_base, not_in_head, .. } = &context;
    let (before, after) = match (not_in_head.is_empty(), base.is_empty()) {
        (false, _) => (&commit, not_in_head),
        (true, true) => (not_in_base, &commit),
        (true, false) => (base, &commit),
    };
    let links = view.links;
    let against = [("base", base.as_str()), ("base_kernel", base_kernel)];
    render(KernelPage {
        shell: Shell::project(&title.name, "", &links),
        title,
        slot: id.slot(),
        trend_url: Links { commit: Some(after.clone()), ..links.clone() }.trend(&id),
        compare_url: links.compare(before, after),
        explain_url: links.api("explain", &commit, &id, &against),
        diff_url: links.api("diff", &commit, &id, &against),
        commit,
        context,
        links,
    })
}
