//! Gathers the two sides of a comparison, waiting for jobs and having old results analysed again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use analyzer::REVISION;
use compare::{
    self, Baseline, Comparison, Filter, Notes, Outcome, Place, Policy, Reason, ReasonCode,
    SideState,
};
use model::{Files, Profile};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::OwnedSemaphorePermit;

use super::baseline::{Ancestry, Purpose};
use super::progress::Waiter;
use super::slots::Slot;
use super::status::CommitStatus;
use super::{Commit, JobState, Project, Result, Store};

/// While a commit is unfinished, its comparisons look at everything else only this often.
const LONGEST_DOZE: Duration = Duration::from_secs(5);

/// Two commits with their reports. Only a few are in memory at once, so drop it when its answer is made.
#[derive(Debug)]
pub struct Sides {
    base: compare::Side,
    head: compare::Side,
    notes: Notes,
    policy: Policy,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Sides {
    /// Judges by these, in place of the head's own policy and the project's profile.
    pub fn judge_by(&mut self, policy: Option<Policy>, profile: Option<Profile>) {
        self.policy = policy.unwrap_or_else(|| std::mem::take(&mut self.policy));
        self.notes.profile = profile.map(Arc::new).or(self.notes.profile.take());
    }

    /// Call it off the async threads.
    pub fn compare(&self, filter: &Filter) -> Comparison {
        compare::compare(&self.base, &self.head, self.notes.clone(), &self.policy, filter)
    }
}

/// A side before its reports are read.
struct Draft {
    commit: Option<String>,
    state: SideState,
    slots: Vec<Slot>,
    files: Files,
    /// The ancestors that were given up on.
    abandoned: Vec<String>,
    /// Waiting could change it, for another reason than its own jobs.
    unsettled: bool,
}

struct Drafts {
    base: Draft,
    head: Draft,
    baseline: Option<Baseline>,
    revision: i32,
}

impl Draft {
    fn without_data(commit: Option<&str>, state: SideState) -> Self {
        let (slots, files, abandoned, unsettled) = Default::default();
        Self { commit: commit.map(str::to_owned), state, slots, files, abandoned, unsettled }
    }

    /// Takes in what keeps the commits that its slots come from short of a whole build.
    fn rest_on(&mut self, Ancestry { lineage, why_none, .. }: Ancestry) {
        self.unsettled |= lineage.pending.is_some();
        self.abandoned = lineage.abandoned;
        if self.state == SideState::Complete && !lineage.is_whole {
            let alone = || format!("it is partial and has nothing to inherit from: {why_none}");
            self.state = lineage
                .pending
                .map_or_else(|| SideState::Incomplete(alone()), SideState::AwaitsBaseline);
        }
    }
}

/// What the head is held against.
#[derive(Clone, Copy)]
pub enum Base<'a> {
    Named(&'a str),
    /// Its baseline: on this branch, if one is given.
    Found(Option<&'a str>),
}

impl Store {
    /// A project or commit that is not there has no data.
    pub async fn sides(
        &self,
        project: Option<&Project>,
        base: Base<'_>,
        head: &str,
        wait: Duration,
    ) -> Result<Sides> {
        let (drafts, _) = self.drafts(project, base, head, wait).await?;
        self.read_sides(project, drafts).await
    }

    /// None while waiting could still change the verdict.
    pub async fn settled_sides(
        &self,
        project: &Project,
        base: Base<'_>,
        head: &str,
    ) -> Result<Option<Sides>> {
        let (drafts, is_settled) = self.drafts(Some(project), base, head, Duration::ZERO).await?;
        Ok(if is_settled { Some(self.read_sides(Some(project), drafts).await?) } else { None })
    }

    async fn read_sides(
        &self,
        project: Option<&Project>,
        Drafts { base, head, baseline, revision }: Drafts,
    ) -> Result<Sides> {
        let _permit = self.comparing.clone().acquire_owned().await.ok();
        let (reasons, warnings) = (mixed_revisions(&base, &head), warnings(&base, &head));
        let mut notes = Notes { baseline, reasons, warnings, ..Notes::default() };
        let mut policy = None;
        if let Some(project) = project {
            let commit = Vec::from_iter(head.commit.as_deref().map(super::names::storable));
            policy = self.policies(project, &commit).await?.into_values().next();
            notes.profile = self.profile(project).await?.map(Arc::new);
        }
        let [base, head] = self.read_reports([base, head], Some(revision)).await?;
        Ok(Sides { base, head, notes, policy: policy.unwrap_or_default(), _permit })
    }

    /// Also says whether they are settled, or the wait ran out.
    async fn drafts(
        &self,
        project: Option<&Project>,
        base: Base<'_>,
        head: &str,
        wait: Duration,
    ) -> Result<(Drafts, bool)> {
        let mut waiter = self.progress.waiter(wait);
        // A branch is looked up once: it may move during the wait.
        let (base, into) = match base {
            Base::Named(base) => (Some(self.pin(project, base).await?), None),
            Base::Found(into) => (None, into),
        };
        let head = self.pin(project, head).await?;
        loop {
            let ([base, head], baseline) = match &base {
                Some(base) => {
                    let base = self.draft(project, base, None).await?;
                    ([base, self.draft(project, &head, None).await?], None)
                }
                None => self.draft_with_baseline(project, &head, into).await?,
            };

            let slots = || base.slots.iter().chain(&head.slots);
            let revision = slots().filter_map(|slot| slot.revision).fold(REVISION, i32::max);
            let behind: Vec<i64> =
                slots().filter(|slot| !is_current(slot, revision)).map(|slot| slot.job).collect();
            if let Some(project) = project {
                self.refresh(Some(project.id), &behind, revision).await?;
            }
            let settled = behind.is_empty() && !base.unsettled && !head.unsettled;
            let Some(project) = project.filter(|_| !settled && !waiter.is_over()) else {
                return Ok((Drafts { base, head, baseline, revision }, settled));
            };
            self.doze(project, [&base, &head], &mut waiter).await?;
        }
    }

    /// Waits while a commit that the sides need is being posted or analysed, which is far cheaper to see than their slots.
    async fn doze(
        &self,
        project: &Project,
        drafts: [&Draft; 2],
        waiter: &mut Waiter,
    ) -> Result<()> {
        let mut commits = Vec::new();
        for draft in drafts {
            let name = match &draft.state {
                SideState::AwaitsBaseline(ancestor) => Some(ancestor),
                _ => draft.commit.as_ref(),
            };
            if let Some(name) = name {
                commits.extend(self.find_commit(project, name).await?.map(|commit| commit.id));
            }
        }
        let (began, busy) = (Instant::now(), [CommitStatus::Uploading, CommitStatus::Analyzing]);
        while waiter.again().await
            && began.elapsed() < LONGEST_DOZE
            && self.summaries(&commits).await?.iter().any(|it| busy.contains(&it.status))
        {}
        Ok(())
    }

    /// The functions whose name or module differs between two commits, as a comparison pairs them.
    pub async fn displaced(
        &self,
        project: &Project,
        base: &Commit,
        head: &Commit,
    ) -> Result<Vec<[Place; 2]>> {
        let mut drafts =
            [base, head].map(|commit| Draft::without_data(Some(&commit.name), SideState::Complete));
        let slots =
            [self.slots(project, base).await?.slots, self.slots(project, head).await?.slots];
        let [before, after] = slots
            .each_ref()
            .map(|slots| FxHashSet::from_iter(slots.iter().map(|slot| (slot.module_id, slot.job))));
        for (draft, slots) in drafts.iter_mut().zip(slots) {
            let is_shared = |key| before.contains(&key) && after.contains(&key);
            draft.slots =
                slots.into_iter().filter(|slot| !is_shared((slot.module_id, slot.job))).collect();
        }
        let _permit = self.comparing.acquire().await;
        let [base, head] = self.read_reports(drafts, None).await?;
        Ok(super::blocking(move || compare::displaced(&base, &head)).await)
    }

    /// The commit that a reference names, else the reference.
    async fn pin(&self, project: Option<&Project>, reference: &str) -> Result<Pinned> {
        let commit = match project {
            Some(project) => self.find_commit(project, reference).await?,
            None => None,
        };
        Ok(commit.ok_or_else(|| reference.to_owned()))
    }

    async fn draft(
        &self,
        project: Option<&Project>,
        commit: &Pinned,
        ancestry: Option<&Ancestry>,
    ) -> Result<Draft> {
        let (project, commit) = match (project, commit) {
            (Some(project), Ok(commit)) => (project, commit),
            (_, Ok(Commit { name, .. }) | Err(name)) => {
                return Ok(Draft::without_data(Some(name), SideState::NoData));
            }
        };
        // The status is read first, so a commit that it calls complete has all its slots below.
        let summary = self.summary(commit.id).await?;
        if summary.status == CommitStatus::Empty {
            return Ok(Draft::without_data(Some(&commit.name), SideState::NoData));
        }
        let commit = Commit { partial: summary.partial, ..commit.clone() };
        let found = self.slots_along(project, &commit, ancestry).await?;
        // And again, as a run that began meanwhile may have replaced only some of them.
        let summary = match summary.status {
            CommitStatus::Uploading => summary,
            _ => self.summary(commit.id).await?,
        };
        let uploading = summary.status == CommitStatus::Uploading;
        let state = if uploading {
            let (done, all) = summary.shard_counts();
            SideState::Incomplete(format!("{done} of {all} shards complete"))
        } else {
            SideState::Complete
        };
        let mut draft = Draft {
            slots: found.slots,
            files: self.files(project.id, &commit.name).await?,
            unsettled: uploading,
            ..Draft::without_data(Some(&commit.name), state)
        };
        found.ancestry.into_iter().for_each(|ancestry| draft.rest_on(ancestry));
        Ok(draft)
    }

    /// The baseline, and the head.
    async fn draft_with_baseline(
        &self,
        project: Option<&Project>,
        head: &Pinned,
        into: Option<&str>,
    ) -> Result<([Draft; 2], Option<Baseline>)> {
        let none = |why| Draft::without_data(None, SideState::NoBaseline(why));
        let (Some(project), Ok(commit)) = (project, head) else {
            let head = self.draft(project, head, None).await?;
            return Ok(([none("the head is not a known commit".into()), head], None));
        };
        loop {
            let ancestry = self.ancestry(project, commit, Purpose::Comparing(into)).await?;
            let head = self.draft(Some(project), head, Some(&ancestry)).await?;
            let lineage = &ancestry.lineage;
            let Some(commit) = lineage.baseline.clone() else {
                let abandoned = ancestry.lineage.abandoned;
                return Ok(([Draft { abandoned, ..none(ancestry.why_none) }, head], None));
            };
            let mut draft = Draft {
                slots: self.slots_of(&lineage.sources).await?,
                files: self.files(project.id, &commit).await?,
                ..Draft::without_data(Some(&commit), SideState::Complete)
            };
            // A run that began meanwhile may have replaced only some of the slots.
            let taken = lineage.sources.iter().filter(|source| !source.is_passed_over);
            let now = self.summaries(&Vec::from_iter(taken.map(|source| source.commit))).await?;
            if lineage.pending.is_none()
                && now.iter().any(|it| it.status == CommitStatus::Uploading)
            {
                continue;
            }
            let baseline = Baseline {
                commit,
                branch: ancestry.branch.clone(),
                skipped: lineage.skipped.len() as u32,
                skipped_commits: lineage.skipped.clone(),
            };
            draft.rest_on(ancestry);
            return Ok(([draft, head], Some(baseline)));
        }
    }

    /// A slot whose result is not of `revision` is pending.
    async fn read_reports(
        &self,
        drafts: [Draft; 2],
        revision: Option<i32>,
    ) -> Result<[compare::Side; 2]> {
        let slots = drafts.iter().flat_map(|draft| &draft.slots);
        let current =
            slots.filter(|slot| revision.is_none_or(|revision| is_current(slot, revision)));
        let outcomes = self.outlines(&Vec::from_iter(current.map(|slot| slot.job))).await?;
        let fill = |slot: Slot| {
            let (outcome, whole) = match outcomes.get(&slot.job).cloned() {
                Some(Ok((outline, whole))) => (Outcome::Done(outline), Some(whole)),
                Some(Err(error)) => (Outcome::Failed(error.to_string()), None),
                None => (Outcome::Pending, None),
            };
            compare::Slot {
                compiler: slot.compiler,
                options: slot.options.0,
                whole,
                is_inherited: slot.inherited_from.is_some(),
                is_contested: slot.contested,
                ..compare::Slot::new(
                    slot.name,
                    slot.target.unwrap_or_default(),
                    slot.variant,
                    outcome,
                )
            }
        };
        Ok(drafts.map(|draft| compare::Side {
            commit: draft.commit,
            state: draft.state,
            slots: draft.slots.into_iter().map(fill).collect(),
            files: draft.files,
        }))
    }
}

fn warnings(base: &Draft, head: &Draft) -> Vec<Reason> {
    let abandoned =
        std::collections::BTreeSet::from_iter(base.abandoned.iter().chain(&head.abandoned));
    let given_up = abandoned.into_iter().map(|commit| {
        let message =
            format!("the upload of {commit} has been silent for an hour, so it was passed over");
        Reason::advising(ReasonCode::BaselinePending, message, "Run its build again.")
    });
    let is_same = base.commit == head.commit && head.state != SideState::NoData;
    let same =
        is_same.then(|| Reason::new(ReasonCode::SameCommit, "the commit was compared with itself"));
    given_up.chain(same).collect()
}

/// A result with no files stays as an older analyzer made it, and a difference from it may be the analyzer's.
fn mixed_revisions(base: &Draft, head: &Draft) -> Vec<Reason> {
    let before = FxHashMap::from_iter(base.slots.iter().map(|slot| (slot.module_id, slot)));
    let is_mixed = |slot: &&Slot| {
        before.get(&slot.module_id).is_some_and(|other| {
            !(slot.has_files && other.has_files) && slot.revision != other.revision
        })
    };
    let reason = |slot: &Slot| {
        let message = format!(
            "two releases of wavegauge analysed {}, and the older one's files were pruned",
            slot.name
        );
        Reason::advising(ReasonCode::OptionsDiffer, message, "Submit that commit again.")
            .in_module(&slot.name)
    };
    head.slots.iter().filter(is_mixed).map(reason).collect()
}

type Pinned = Result<Commit, String>;

fn is_current(slot: &Slot, revision: i32) -> bool {
    matches!(slot.state, JobState::Done | JobState::Failed)
        && (slot.revision == Some(revision) || !slot.has_files)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::service::store::TestDatabase;

    #[tokio::test]
    async fn a_ninth_comparison_waits_until_one_is_dropped() {
        let database = TestDatabase::start().await;
        let sides = || database.store.sides(None, Base::Named("a"), "b", Duration::ZERO);
        let mut held = Vec::new();
        for _ in 0..8 {
            held.push(sides().await.unwrap());
        }
        let mut ninth = Box::pin(sides());
        assert!(ninth.as_mut().now_or_never().is_none());
        held.pop();
        // The place that came free went straight to the one that was waiting for it.
        assert_eq!(database.store.comparing.available_permits(), 0);
        drop(ninth.await.unwrap());
        assert_eq!(database.store.comparing.available_permits(), 1);
    }
}
