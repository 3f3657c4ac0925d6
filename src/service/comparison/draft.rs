//! A side of a comparison before its reports are read.

use analyzer::REVISION;
use compare::{Baseline, Notes, Reason, ReasonCode, SideState};
use model::Files;
use rustc_hash::FxHashSet;

use super::baseline::{self, Purpose};
use super::inheritance::{self, Certainty, Obstacle};
use crate::service::store::{Commit, CommitStatus, JobState, Project, Result, Slot, Store};

/// What waiting could do to a side, apart from finishing its jobs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    Final,
    /// A commit that it needs has not been posted, and may never be.
    MayCome,
    Uploading,
}

pub struct Draft {
    /// As [`compare::Side::commit`].
    pub name: Option<String>,
    pub commit: Option<Commit>,
    pub state: SideState,
    pub slots: Vec<Slot>,
    pub files: Files,
    pub outlook: Outlook,
}

impl Draft {
    pub fn without_data(name: Option<&str>, state: SideState) -> Self {
        Self {
            name: name.map(str::to_owned),
            commit: None,
            state,
            slots: Vec::new(),
            files: Files::default(),
            outlook: Outlook::Final,
        }
    }

    pub async fn of_commit(store: &Store, project: &Project, id: i64) -> Result<Self> {
        // The status is read first, so a commit that it calls complete has all its slots below.
        let mut summary = store.summary(id).await?;
        if summary.status == CommitStatus::Empty {
            return Ok(Self::without_data(Some(&summary.commit), SideState::NoData));
        }
        let commit = store.commit_by_id(id).await?;
        let obstacle = inheritance::settle(store, project, &commit, Certainty::Exact).await?;
        let slots = store.slots(id).await?;
        let files = inheritance::files(store, id, &slots).await?;
        // And again, as a run that began meanwhile may have replaced only some of them.
        if summary.status != CommitStatus::Uploading {
            summary = store.summary(id).await?;
        }

        let partial = |why: String| {
            SideState::Incomplete(format!(
                "it is partial, and what it inherits is not known: {why}"
            ))
        };
        let (state, outlook) = match obstacle {
            _ if summary.status == CommitStatus::Uploading => {
                let (done, all) = summary.shard_counts();
                (
                    SideState::Incomplete(format!("{done} of {all} shards complete")),
                    Outlook::Uploading,
                )
            }
            None => (SideState::Complete, Outlook::Final),
            Some(Obstacle::Uploading(source)) => {
                (SideState::AwaitsBaseline(source), Outlook::Uploading)
            }
            Some(Obstacle::Missing(source)) => {
                (partial(format!("{source} has no results")), Outlook::MayCome)
            }
            Some(Obstacle::Unknown(why)) => (partial(why), Outlook::Final),
        };
        let commit = Some(store.commit_by_id(id).await?);
        Ok(Self { name: Some(summary.commit), commit, state, slots, files, outlook })
    }

    /// The baseline of `head`. What there is to say about it goes to `notes`.
    pub async fn of_baseline(
        store: &Store,
        project: &Project,
        head: &Commit,
        into: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Self> {
        let baseline = baseline::find(store, project, head, Purpose::Comparing(into)).await?;
        let found = &baseline.found;
        let mut draft = match &found.commit {
            Some(commit) => Self::of_commit(store, project, commit.id).await?,
            None => Self::without_data(None, SideState::NoBaseline(baseline.why_none(head))),
        };
        if let Some(commit) = &found.commit {
            notes.baseline = Some(Baseline {
                commit: commit.name.clone(),
                branch: baseline.branch.clone(),
                skipped: found.skipped.len() as u32,
                skipped_commits: found.skipped.clone(),
            });
            let is_analysing = draft.slots.iter().any(|slot| slot.revision.is_none());
            let is_uploading = draft.outlook == Outlook::Uploading
                && matches!(draft.state, SideState::Incomplete(_));
            if found.is_abandoned {
                draft.state =
                    SideState::Incomplete("its upload has been silent for an hour".into());
                draft.outlook = Outlook::Final;
            } else if is_uploading || (is_analysing && draft.state == SideState::Complete) {
                draft.state = SideState::AwaitsBaseline(commit.name.clone());
            }
        }
        if let Some(missing) = &found.missing {
            draft.outlook = draft.outlook.max(Outlook::MayCome);
            let why = format!("the baseline on {}, {missing}, has no results", baseline.branch);
            // A branch that is worse than when it was last built has regressed, whichever push did it.
            if baseline.is_pushed || found.commit.is_none() {
                notes.reasons.push(Reason::new(ReasonCode::BaselineMissing, why));
            } else {
                draft.state = SideState::StandIn(why + ", so the rows are against an older commit");
            }
        }
        Ok(draft)
    }

    /// What the head inherits from the base is what the base has now, though its build may have run again since.
    pub fn follow_source(&mut self, base: &Self) {
        let source = self.commit.as_ref().filter(|it| it.partial).and_then(|it| it.inherits_from);
        if source.is_none() || source != base.commit.as_ref().map(|commit| commit.id) {
            return;
        }
        self.slots.retain(|slot| slot.inherited_from.is_none());
        let own = FxHashSet::from_iter(self.slots.iter().map(|slot| slot.module_id));
        let mended =
            FxHashSet::from_iter(self.slots.iter().map(|it| (it.name.clone(), it.variant.clone())));
        for slot in &base.slots {
            let is_mended = slot.target.is_none()
                && mended.contains(&(slot.name.clone(), slot.variant.clone()));
            if !own.contains(&slot.module_id) && !is_mended {
                let inherited_from = slot.inherited_from.clone().or(base.name.clone());
                self.slots.push(Slot { inherited_from, ..slot.clone() });
            }
        }
    }

    /// The results that are being analysed, or have to be again.
    pub fn unfinished(&self) -> impl Iterator<Item = i64> {
        self.slots.iter().filter(|slot| !is_finished(slot)).map(|slot| slot.job)
    }
}

/// A result with no files stays as an older analyzer made it.
pub fn is_finished(slot: &Slot) -> bool {
    matches!(slot.state, JobState::Done | JobState::Failed)
        && (slot.revision == Some(REVISION) || !slot.has_files)
}
