//! What a partial commit has from its baseline. That is settled once and stored, so that no later merge, push or
//! pruning changes its figures, and reading it costs the same however long the chain.

use model::Files;

use super::baseline::{self, Purpose};
use crate::service::history::files::{self, Origin, RunFiles};
use crate::service::store::{Commit, CommitStatus, Project, Result, Slot, Store};

/// Why a partial commit has inherited nothing yet.
pub enum Obstacle {
    /// This commit is still being posted.
    Uploading(String),
    /// This commit has no results. They may yet come.
    Missing(String),
    /// The text says why its source is not known.
    Unknown(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    /// Only the true baseline will do.
    Exact,
    /// The nearest ancestor with results will do.
    Nearest,
}

/// A commit's slots, with all that it can inherit.
pub async fn slots(store: &Store, project: &Project, commit: &Commit) -> Result<Vec<Slot>> {
    settle(store, project, commit, Certainty::Exact).await?;
    store.slots(commit.id).await
}

/// What became of the files of a commit that has these slots.
pub async fn files(store: &Store, commit: i64, slots: &[Slot]) -> Result<Files> {
    let mut all = Files::default();
    for run in standing_files(store, commit, slots).await? {
        all.add(run.files);
    }
    Ok(all)
}

/// Lets a partial commit inherit, and first the partial commits that it rests on.
pub async fn settle(
    store: &Store,
    project: &Project,
    commit: &Commit,
    certainty: Certainty,
) -> Result<Option<Obstacle>> {
    let mut chain = vec![commit.clone()];
    while let Some(heir) = chain.last().filter(|heir| heir.partial && heir.inherits_from.is_none())
    {
        let source = match source_of(store, project, heir, certainty).await? {
            Ok(source) => source,
            Err(obstacle) => return Ok(Some(obstacle)),
        };
        if chain.iter().any(|heir| heir.id == source.id) {
            return Ok(Some(Obstacle::Unknown(format!(
                "{} would inherit from itself",
                source.name
            ))));
        }
        chain.push(source);
    }
    for pair in chain.windows(2).rev() {
        inherit(store, pair[0].id, pair[1].id).await?;
    }
    Ok(None)
}

pub async fn settle_all(store: &Store) -> Result<()> {
    for project in store.projects(true, None, None, u32::MAX).await?.items {
        for commit in store.unsettled(project.id).await? {
            settle(store, &project, &store.commit_by_id(commit.id).await?, Certainty::Exact)
                .await?;
        }
    }
    Ok(())
}

/// Passes on what was added to a commit after others had inherited from it, as by a second `submit`.
pub async fn pass_on(store: &Store, commit: i64) -> Result<()> {
    let mut changed = vec![commit];
    while let Some(source) = changed.pop() {
        for heir in store.heirs(source).await? {
            if inherit(store, heir, source).await? {
                changed.push(heir);
            }
        }
    }
    Ok(())
}

async fn source_of(
    store: &Store,
    project: &Project,
    heir: &Commit,
    certainty: Certainty,
) -> Result<Result<Commit, Obstacle>> {
    let name = &heir.name;
    let is_exact = certainty == Certainty::Exact;
    // Its job may not have said yet what it built on.
    if is_exact && is_uploading(store, heir.id).await? {
        return Ok(Err(Obstacle::Uploading(name.clone())));
    }
    let baseline = baseline::find(store, project, heir, Purpose::Inheriting).await?;
    let found = &baseline.found;
    let obstacle = match (&found.missing, &found.commit) {
        (Some(missing), _) if is_exact => Obstacle::Missing(missing.clone()),
        (_, None) => Obstacle::Unknown(baseline.why_none(heir)),
        _ if is_exact && baseline.is_force_push => Obstacle::Unknown(format!(
            "{name} came by a force-push, so its build may have left out what its parent or the former tip has"
        )),
        _ if is_exact && found.is_guess => Obstacle::Unknown(format!(
            "nothing says what {} was before {name}: give `before`",
            baseline.branch
        )),
        (_, Some(source)) if found.is_abandoned && is_exact => {
            Obstacle::Missing(source.name.clone())
        }
        (_, Some(source)) if is_exact && is_uploading(store, source.id).await? => {
            Obstacle::Uploading(source.name.clone())
        }
        (_, Some(source)) => return Ok(Ok(store.commit_by_id(source.id).await?)),
    };
    Ok(Err(obstacle))
}

async fn is_uploading(store: &Store, commit: i64) -> Result<bool> {
    Ok(store.summary(commit).await?.status == CommitStatus::Uploading)
}

async fn inherit(store: &Store, heir: i64, source: i64) -> Result<bool> {
    let mut runs = standing_files(store, source, &store.slots(source).await?).await?;
    runs.retain(|RunFiles { files, .. }| {
        !(files.unread.is_empty() && files.excluded.is_empty() && files.repeats.is_empty())
    });
    store.inherit(heir, source, &runs).await
}

async fn standing_files(store: &Store, commit: i64, slots: &[Slot]) -> Result<Vec<RunFiles>> {
    let origins = Vec::from_iter(slots.iter().map(|slot| Origin {
        module: &slot.name,
        variant: slot.variant.as_deref(),
        run: slot.run.as_deref(),
        is_inherited: slot.inherited_from.is_some(),
    }));
    Ok(files::standing(&store.run_files(commit).await?, &origins))
}
