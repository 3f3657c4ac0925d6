//! What the search for a baseline reads.

use rustc_hash::FxHashMap;

use super::{CommitStatus, Project, Result, Store, names};
use crate::service::history::baseline::Posted;

/// What a commit's uploader said of where it belongs.
pub struct Placing {
    /// The branch that it is to be merged into, unless it has been posted to the default branch.
    pub branch: String,
    /// Its merge base with that branch.
    pub merge_base: Option<i64>,
    /// The ancestors that touch none of the kernels' sources.
    pub unchanged: Vec<String>,
}

impl Store {
    /// `into` overrules the branch.
    pub async fn placing(
        &self,
        project: &Project,
        commit: i64,
        into: Option<&str>,
    ) -> Result<Placing> {
        let query = sqlx::query!(
            r#"select target_branch, unchanged,
                      (select id from commits where project_id = c.project_id and name = c.merge_base) as merge_base,
                      exists (select from branch_commits join branches b on b.id = branch_id
                              where commit_id = $1 and b.name = $2) as "is_on_default!"
               from commits c where id = $1"#,
            commit,
            project.default_branch
        );
        let row = query.fetch_one(&self.pool).await?;
        let target = row.target_branch.as_ref().unwrap_or(&project.default_branch);
        let own = if row.is_on_default { &project.default_branch } else { target };
        let branch = names::storable(into.unwrap_or(own));
        let merge_base = row.merge_base.filter(|_| branch == *target);
        Ok(Placing { branch, merge_base, unchanged: row.unchanged })
    }

    /// Those of the commits that were posted, as a search of `branch` sees them.
    pub async fn posted(&self, commits: &[i64], branch: &str) -> Result<FxHashMap<i64, Posted>> {
        let query = sqlx::query!(
            r#"select c.id,
                      (select before from branch_commits join branches b on b.id = branch_id
                       where commit_id = c.id and b.name = $2) as before,
                      greatest(c.uploaded_at,
                          (select max(posted_at) from slots where commit_id = c.id),
                          (select max(greatest(began_at, ended_at)) from shard_runs where commit_id = c.id)
                      ) < now() - interval '1 hour' as "is_silent!"
               from commits c where c.id = any ($1) and uploaded_at is not null"#,
            commits,
            branch
        );
        let rows = query.fetch_all(&self.pool).await?;
        let mut rows = FxHashMap::from_iter(rows.into_iter().map(|row| (row.id, row)));
        let mut posted = FxHashMap::default();
        for summary in self.summaries(commits).await? {
            let Some(row) = rows.remove(&summary.id) else { continue };
            let commit = Posted {
                status: summary.status,
                is_abandoned: row.is_silent && summary.status == CommitStatus::Uploading,
                branches: summary.branches,
                before: row.before,
            };
            posted.insert(summary.id, commit);
        }
        Ok(posted)
    }
}
