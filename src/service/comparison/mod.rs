//! Gathers the two sides of a comparison: finds the baseline, waits for jobs, and reads the reports.

mod baseline;
mod draft;
pub mod inheritance;

use std::sync::Arc;
use std::time::{Duration, Instant};

use analyzer::REVISION;
use compare::{Comparison, Filter, Notes, Outcome, Place, Policy, Reason, ReasonCode, SideState};
use model::{Profile, Report, StoredBuild, StoredModule};
use rustc_hash::FxHashSet;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::progress::Waiter;
use super::store::{Commit, CommitStatus, Project, Result, Slot, Store, blocking};
use draft::{Draft, Outlook};

/// While a commit is unfinished, its comparisons look at everything else only this often.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The comparisons whose reports are in this process's memory. Others wait their turn.
static TURNS: Semaphore = Semaphore::const_new(8);

/// What the head is held against.
#[derive(Clone, Copy)]
pub enum Base<'a> {
    Named(&'a str),
    /// Its baseline: on this branch, if one is given.
    Found(Option<&'a str>),
}

/// Two commits with their reports. Only a few are in memory at once, so drop it when its answer is made.
pub struct Sides {
    base: compare::Side,
    head: compare::Side,
    notes: Notes,
    policy: Policy,
    /// An upload or a job that is under way could change the verdict.
    pub is_pending: bool,
    _permit: Option<SemaphorePermit<'static>>,
}

impl Sides {
    /// Judges by these, in place of the head's own policy and profile.
    pub fn judge_by(&mut self, policy: Option<Policy>, profile: Option<Profile>) {
        if let Some(policy) = policy {
            self.policy = policy;
        }
        if let Some(profile) = profile {
            self.notes.profile = Some(Arc::new(profile));
        }
    }

    /// Call it off the async threads.
    pub fn compare(&self, filter: &Filter) -> Comparison {
        compare::compare(&self.base, &self.head, self.notes.clone(), &self.policy, filter)
    }
}

/// A project or commit that is not there has no data.
pub async fn sides(
    store: &Store,
    project: Option<&Project>,
    base: Base<'_>,
    head: &str,
    mut waiter: Waiter,
) -> Result<Sides> {
    let (base, into) = match base {
        Base::Named(base) => (Some(Reference::pin(store, project, base).await?), None),
        Base::Found(into) => (None, into),
    };
    let head = Reference::pin(store, project, head).await?;
    let (drafts, mut notes) = loop {
        let mut notes = Notes::default();
        let base = match (&base, &head) {
            (Some(base), _) => base.draft(store).await?,
            (None, Reference::Known(project, commit)) => {
                Draft::of_baseline(store, project, commit, into, &mut notes).await?
            }
            (None, Reference::Unknown(_)) => Draft::without_data(
                None,
                SideState::NoBaseline("the head is not a known commit".into()),
            ),
        };
        let mut head = head.draft(store).await?;
        head.follow_source(&base);
        let drafts = [base, head];
        if !await_progress(store, project, &drafts, &mut waiter).await? {
            break (drafts, notes);
        }
    };

    let _permit = TURNS.acquire().await.ok();
    let is_pending = drafts
        .iter()
        .any(|draft| draft.outlook == Outlook::Uploading || draft.unfinished().next().is_some());
    let [base, head] = &drafts;
    if base.name == head.name && head.state != SideState::NoData {
        notes
            .warnings
            .push(Reason::new(ReasonCode::SameCommit, "the commit was compared with itself"));
    }
    let mut policy = None;
    if let Some(project) = project {
        notes.base_policy = stored_policy(store, project, base).await?.map(Arc::new);
        policy = stored_policy(store, project, head).await?;
        let commit = head.commit.as_ref().map(|commit| commit.id);
        notes.profile = store.profile(project, commit).await?.map(Arc::new);
    }
    let outdated = outdated(base, head);
    let is_read = |slot: &Slot| draft::is_finished(slot) && !outdated.contains(&slot.job);
    let [base, head] = read_reports(store, drafts, is_read).await?;
    Ok(Sides { base, head, notes, policy: policy.unwrap_or_default(), is_pending, _permit })
}

/// All that a client needs to hold a build of its own against a commit.
pub async fn stored_build(
    store: &Store,
    project: &Project,
    commit: &Commit,
    mut waiter: Waiter,
) -> Result<StoredBuild> {
    let [draft] = loop {
        let drafts = [Draft::of_commit(store, project, commit.id).await?];
        if !await_progress(store, Some(project), &drafts, &mut waiter).await? {
            break drafts;
        }
    };
    let _permit = TURNS.acquire().await;
    let current = draft.slots.iter().filter(|slot| slot.revision == Some(REVISION));
    let outcomes = store.outcomes(&Vec::from_iter(current.map(|slot| slot.job))).await?;
    let mut modules = Vec::new();
    for slot in draft.slots {
        let (report, error) = match outcomes.get(&slot.job) {
            Some(Ok(report)) => (Some(Report::clone(report)), None),
            Some(Err(error)) => (None, Some(error.to_string())),
            None => (None, (!slot.has_files).then(|| OUTDATED.to_owned())),
        };
        let Slot { name, target, variant, compiler, options, contested, .. } = slot;
        modules.push(StoredModule {
            name,
            target,
            variant,
            compiler,
            options: options.0,
            contested,
            report,
            error,
        });
    }
    Ok(StoredBuild {
        commit: commit.name.clone(),
        revision: REVISION,
        incomplete: match draft.state {
            SideState::Incomplete(why) => Some(why),
            SideState::AwaitsBaseline(source) => Some(format!("{source} is still being posted")),
            _ => None,
        },
        policy: store
            .policies(project, std::slice::from_ref(&commit.name))
            .await?
            .into_values()
            .next(),
        profile: store.profile(project, None).await?,
        files: draft.files,
        modules,
    })
}

/// The functions whose name or module differs between two commits, as a comparison pairs them.
pub async fn displaced(
    store: &Store,
    project: &Project,
    base: &Commit,
    head: &Commit,
) -> Result<Vec<[Place; 2]>> {
    let before = inheritance::slots(store, project, base).await?;
    let after = inheritance::slots(store, project, head).await?;
    let drafts = [differing(&before, &after), differing(&after, &before)].map(|slots| Draft {
        slots: slots.into_iter().cloned().collect(),
        ..Draft::without_data(None, SideState::Complete)
    });
    let _permit = TURNS.acquire().await;
    let [base, head] = read_reports(store, drafts, |_| true).await?;
    Ok(blocking(move || compare::displaced(&base, &head)).await)
}

/// A stored policy was checked when it came.
pub fn parse_policy(text: &str) -> Result<Policy> {
    Ok(Policy::parse(text.as_bytes()).map_err(std::io::Error::other)?)
}

/// What a request named. A branch is looked up once, as it may move during the wait.
enum Reference<'a> {
    Known(&'a Project, Commit),
    Unknown(&'a str),
}

impl<'a> Reference<'a> {
    async fn pin(store: &Store, project: Option<&'a Project>, name: &'a str) -> Result<Self> {
        let Some(project) = project else { return Ok(Self::Unknown(name)) };
        let commit = store.find_commit(project, name).await?;
        Ok(commit.map_or(Self::Unknown(name), |commit| Self::Known(project, commit)))
    }

    async fn draft(&self, store: &Store) -> Result<Draft> {
        match self {
            Self::Known(project, commit) => Draft::of_commit(store, project, commit.id).await,
            Self::Unknown(name) => Ok(Draft::without_data(Some(name), SideState::NoData)),
        }
    }
}

/// Queues the results that an older analyzer made, and waits until the sides are worth drafting again. False if
/// they are final, or the wait is over.
async fn await_progress(
    store: &Store,
    project: Option<&Project>,
    drafts: &[Draft],
    waiter: &mut Waiter,
) -> Result<bool> {
    let Some(project) = project else { return Ok(false) };
    let unfinished = Vec::from_iter(drafts.iter().flat_map(Draft::unfinished));
    store.refresh(Some(project.id), &unfinished).await?;
    let is_final =
        unfinished.is_empty() && drafts.iter().all(|draft| draft.outlook == Outlook::Final);
    if is_final || waiter.is_over() {
        return Ok(false);
    }
    // A commit's status is far cheaper to see than its slots.
    let commits = Vec::from_iter(drafts.iter().filter_map(|draft| Some(draft.commit.as_ref()?.id)));
    let began = Instant::now();
    while waiter.again().await && began.elapsed() < LONGEST_PAUSE {
        let mut statuses = store.summaries(&commits).await?.into_iter().map(|it| it.status);
        if !statuses
            .any(|status| matches!(status, CommitStatus::Uploading | CommitStatus::Analyzing))
        {
            break;
        }
    }
    Ok(true)
}

async fn stored_policy(store: &Store, project: &Project, draft: &Draft) -> Result<Option<Policy>> {
    let commit = Vec::from_iter(draft.commit.as_ref().map(|commit| commit.name.clone()));
    let text = store.policies(project, &commit).await?.into_values().next();
    blocking(move || text.as_deref().map(parse_policy).transpose()).await
}

/// The slots whose result the other side does not have in the same place.
fn differing<'a>(slots: &'a [Slot], other: &[Slot]) -> Vec<&'a Slot> {
    let shared = FxHashSet::from_iter(other.iter().map(|slot| (slot.module_id, slot.job)));
    slots.iter().filter(|slot| !shared.contains(&(slot.module_id, slot.job))).collect()
}

const OUTDATED: &str = "an older wavegauge analysed it, and its files have been pruned";

/// The results that cannot be held against the other side's, as a difference may be the analyzer's own.
fn outdated(base: &Draft, head: &Draft) -> FxHashSet<i64> {
    let slots = [differing(&base.slots, &head.slots), differing(&head.slots, &base.slots)].concat();
    let revision = |slot: &Slot| if slot.has_files { Some(REVISION) } else { slot.revision };
    if slots.iter().all(|slot| revision(slot) == revision(slots[0])) {
        return FxHashSet::default();
    }
    slots.iter().filter(|slot| revision(slot) != Some(REVISION)).map(|slot| slot.job).collect()
}

async fn read_reports(
    store: &Store,
    drafts: [Draft; 2],
    is_read: impl Fn(&Slot) -> bool,
) -> Result<[compare::Side; 2]> {
    let wanted = drafts.iter().flat_map(|draft| &draft.slots).filter(|slot| is_read(slot));
    let outcomes = store.outcomes(&Vec::from_iter(wanted.map(|slot| slot.job))).await?;
    let fill = |slot: Slot| {
        let outcome = match outcomes.get(&slot.job) {
            Some(Ok(report)) => Outcome::Done(Arc::clone(report)),
            Some(Err(error)) => Outcome::Failed(error.to_string()),
            None if slot.has_files => Outcome::Pending,
            None => Outcome::Failed(OUTDATED.to_owned()),
        };
        compare::Slot {
            compiler: slot.compiler,
            options: slot.options.0,
            is_inherited: slot.inherited_from.is_some(),
            is_contested: slot.contested,
            ..compare::Slot::new(slot.name, slot.target.unwrap_or_default(), slot.variant, outcome)
        }
    };
    Ok(drafts.map(|draft| compare::Side {
        commit: draft.name,
        state: draft.state,
        slots: draft.slots.into_iter().map(fill).collect(),
        files: draft.files,
    }))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::service::store::TestDatabase;

    #[tokio::test]
    async fn a_ninth_comparison_waits_until_one_is_dropped() {
        let database = TestDatabase::start().await;
        let sides = || sides(&database.service.store, None, Base::Named("a"), "b", Waiter::none());
        let mut held = Vec::new();
        for _ in 0..8 {
            held.push(sides().await.unwrap());
        }
        let mut ninth = Box::pin(sides());
        assert!(ninth.as_mut().now_or_never().is_none());
        held.pop();
        // The place that came free went straight to the one that was waiting for it.
        assert_eq!(TURNS.available_permits(), 0);
        drop(ninth.await.unwrap());
        assert_eq!(TURNS.available_permits(), 1);
    }
}
