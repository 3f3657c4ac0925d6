//! How far along a commit is, and lists of commits.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::line::Line;
use super::{Error, Paged, Project, Result, Store};
pub use crate::service::history::shards::CommitStatus;
use crate::service::history::shards::Tally;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct CommitSummary {
    #[serde(skip)]
    pub id: i64,
    pub commit: String,
    pub status: CommitStatus,
    /// The commit time, else the time of the first upload.
    pub time: Option<DateTime<Utc>>,
    pub committed_at: Option<DateTime<Utc>>,
    /// Null for a commit that is only known as another's ancestor.
    pub uploaded_at: Option<DateTime<Utc>>,
    pub parents: Vec<String>,
    /// The branches that it was posted to.
    pub branches: Vec<String>,
    pub partial: bool,
    /// How many shards it expects.
    pub shards: Option<i32>,
    pub completed_shards: Vec<String>,
    /// Shards with a run that has begun and is not complete.
    pub open_shards: Vec<String>,
    /// Slots that were posted to this commit itself.
    pub slots: i64,
    /// Those of them that have yet to be analysed.
    pub pending: i64,
    pub failed: i64,
}

impl CommitSummary {
    /// How many shards are complete, and how many have to be.
    pub fn shard_counts(&self) -> (usize, usize) {
        (self.completed_shards.len(), self.tally().expected_shards())
    }

    fn tally(&self) -> Tally {
        Tally {
            partial: self.partial,
            announced_shards: self.shards,
            completed_shards: self.completed_shards.len(),
            open_shards: self.open_shards.len(),
            slots: self.slots,
            pending_slots: self.pending,
            failed_slots: self.failed,
        }
    }

    fn with_status(mut self) -> Self {
        self.completed_shards.retain(|shard| !self.open_shards.contains(shard));
        self.status = self.tally().status();
        self
    }
}

impl Store {
    /// In the order of `commits`.
    pub async fn summaries(&self, commits: &[i64]) -> Result<Vec<CommitSummary>> {
        let query = sqlx::query!(
            r#"select c.id, c.name as commit, c.time, c.committed_at, c.uploaded_at, c.partial,
                    c.shards, c.completed_shards,
                    (select count(*) from slots where commit_id = c.id) as "slots!",
                    coalesce(pending, 0) as "pending!", coalesce(failed, 0) as "failed!",
                    array(select distinct shard from shard_runs
                          where commit_id = c.id and state = 'open' order by 1) as "open_shards!",
                    array(select (select name from commits where id = parent)
                          from unnest(c.parents) parent) as "parents!",
                    array(select b.name from branch_commits p join branches b on b.id = p.branch_id
                          where p.commit_id = c.id order by 1) as "branches!"
             from unnest($1::bigint[]) with ordinality wanted (id, place)
             join commits c using (id)
             left join (select commit_id as id, count(*) - count(revision) as pending, count(error) as failed
                        from results r join slots on result_id = r.id
                        where report is null and commit_id = any ($1) group by commit_id) unfinished using (id)
             order by place"#,
            commits
        );
        let summaries = query.fetch_all(&self.pool).await?.into_iter().map(|row| CommitSummary {
            id: row.id,
            commit: row.commit,
            status: CommitStatus::default(),
            time: row.time,
            committed_at: row.committed_at,
            uploaded_at: row.uploaded_at,
            parents: row.parents,
            branches: row.branches,
            partial: row.partial,
            shards: row.shards,
            completed_shards: row.completed_shards,
            open_shards: row.open_shards,
            slots: row.slots,
            pending: row.pending,
            failed: row.failed,
        });
        Ok(summaries.map(CommitSummary::with_status).collect())
    }

    pub async fn summary(&self, commit: i64) -> Result<CommitSummary> {
        let gone = || Error::NotFound("the commit has been deleted".into());
        self.summaries(&[commit]).await?.pop().ok_or_else(gone)
    }

    /// The commits that were posted, newest first: along a branch's line, or all by time.
    pub async fn commits(
        &self,
        project: &Project,
        branch: Option<&str>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Paged<CommitSummary>> {
        let ids: Vec<i64> = if let Some(branch) = branch {
            let mut line = Line::of_branch(project, branch, cursor, None);
            line.take(self, limit as usize + 1).await?.iter().map(|node| node.id).collect()
        } else {
            let last = match cursor {
                Some(last) => {
                    Some(self.find_commit(project, last).await?.ok_or_else(Error::bad_cursor)?.id)
                }
                None => None,
            };
            let query = sqlx::query_scalar!(
"select id from commits
                 where project_id = $1 and uploaded_at is not null
                   and (time, id) < (coalesce((select time from commits where id = $2), 'infinity'), $2)
                 order by time desc, id desc limit $3", project.id, last, i64::from(limit) + 1);
            query.fetch_all(&self.pool).await?
        };
        Ok(Paged::of(self.summaries(&ids).await?, limit, |summary| summary.commit.clone()))
    }
}
