//! Finding a stored module's files, for a look into one of its kernels.

use std::sync::Arc;

use analyzer::explain::{self, Question, Subject};
use axum::http::StatusCode;
use compare::{Comparison, Format, Place};
use model::{Error, Report};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Problem, Result};
use crate::service::comparison::{self, inheritance};
use crate::service::store::{Commit, Input, Project, Slot};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SlotQuery {
    /// The module's name.
    module: String,
    /// Needed if the module was posted for several targets.
    target: Option<String>,
    /// Needed if the module was only posted in variants, and in several.
    variant: Option<String>,
}

/// The module at the commit, and the one that has the same kernel at the base. The question is made to name both kernels.
pub async fn versions(
    app: &App,
    project: &Project,
    commit: &str,
    mut query: SlotQuery,
    base: Option<String>,
    question: &mut Question,
) -> Result<(Stored, Option<Stored>)> {
    let commit = app.store.commit(project, commit).await?;
    let slot = find_slot(app, project, &commit, &query).await?;
    let head = Stored::read(app, &slot).await?;
    let Some(base) = base.filter(|base| !base.is_empty()) else {
        return Ok((head, None));
    };
    let base = app.store.commit(project, &base).await?;
    query.target = Some(slot.target.clone().unwrap_or_default());
    query.variant = Some(slot.variant.clone().unwrap_or_default());
    let mut same = match find_slot(app, project, &base, &query).await {
        Ok(slot) => Some(Stored::read(app, &slot).await?),
        Err(_) => None,
    };
    let name = explain::chosen(&head.report, same.as_ref().map(|same| &*same.report), question)?
        .name
        .clone();
    if question.base_kernel.is_none() {
        let target = slot.target.unwrap_or_default();
        let variant = slot.variant;
        let place = Place { module: slot.name, target, variant, kernel: name.clone() };
        let displaced = comparison::displaced(&app.store, project, &base, &commit).await?;
        if let Some([former, _]) = displaced.into_iter().find(|[_, now]| *now == place) {
            same = same.filter(|_| former.module == query.module);
            query.module = former.module;
            question.base_kernel = Some(former.kernel);
        }
    }
    question.kernel = Some(name);
    let base = match same {
        Some(same) => same,
        None => Stored::read(app, &find_slot(app, project, &base, &query).await?).await?,
    };
    Ok((head, Some(base)))
}

/// Gives the worst rows their cure and source line. A row whose files cannot be looked into goes without.
pub async fn annotate(app: &App, project: &Project, comparison: &mut Comparison, format: Format) {
    let Some(head) = comparison.head.clone() else { return };
    for (row, seeks_cure) in comparison.rows_to_annotate(format) {
        let look = async {
            let variant = Some(row.variant.clone().unwrap_or_default());
            let query =
                SlotQuery { module: row.module.clone(), target: Some(row.target.clone()), variant };
            let commit = app.store.commit(project, &head).await?;
            let stored =
                Stored::read(app, &find_slot(app, project, &commit, &query).await?).await?;
            let base = row.base.clone().filter(|_| seeks_cure);
            let head = row.latest().clone();
            let work = app.pool.run(move |limits| {
                Ok(analyzer::annotate(
                    stored.subject(&stored.files()?),
                    base.as_deref(),
                    &head,
                    limits,
                ))
            });
            Ok::<_, Problem>(work.await?)
        };
        (row.cure, row.source) = look.await.unwrap_or_default();
    }
}

async fn find_slot(
    app: &App,
    project: &Project,
    commit: &Commit,
    query: &SlotQuery,
) -> Result<Slot> {
    let mut slots = inheritance::slots(&app.store, project, commit).await?;
    let fits = |wanted: &Option<String>, own: &Option<String>| {
        wanted.as_deref().is_none_or(|wanted| wanted == own.as_deref().unwrap_or_default())
    };
    slots.retain(|slot| {
        slot.name == query.module
            && fits(&query.target, &slot.target)
            && fits(&query.variant, &slot.variant)
    });
    if slots.iter().any(|slot| slot.variant.is_none()) {
        slots.retain(|slot| slot.variant.is_none());
    }
    let commit = &commit.name;
    let module = &query.module;
    if slots.len() > 1 {
        let build = |slot: &Slot| {
            let parts = [&slot.target, &slot.variant].into_iter().flatten();
            parts.map(String::as_str).collect::<Vec<_>>().join(" ")
        };
        let builds = slots.iter().map(build).collect::<Vec<_>>().join(", ");
        let detail = format!("{module:?} has several builds ({builds}): give target= or variant=");
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    let missing = format!("{commit} has no module {module:?} of that target and variant");
    slots.pop().ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, missing))
}

/// A slot's files and the report that was made of them.
pub struct Stored {
    input: Input,
    report: Arc<Report>,
}

impl Stored {
    pub async fn read(app: &App, slot: &Slot) -> Result<Self> {
        if !slot.has_files {
            let detail =
                format!("the files of {:?} were pruned: submit that commit again", slot.name);
            return Err(Problem::new(StatusCode::GONE, detail));
        }
        let outcome = app.store.outcomes(&[slot.job]).await?.remove(&slot.job);
        let (Some(outcome), Some(input)) = (outcome, app.store.input(slot.job).await?) else {
            let detail = format!("{:?} is still being analysed: try again shortly", slot.name);
            return Err(Problem::new(StatusCode::CONFLICT, detail));
        };
        Ok(Self { input, report: outcome.map_err(Problem::of_job)? })
    }

    pub fn files(&self) -> Result<Vec<Vec<u8>>, Error> {
        self.input.unpack().map_err(|error| Error::internal(format!("a file is damaged: {error}")))
    }

    pub fn subject<'a>(&'a self, files: &'a [Vec<u8>]) -> Subject<'a> {
        Subject { files, options: &self.input.options, report: &self.report }
    }
}
