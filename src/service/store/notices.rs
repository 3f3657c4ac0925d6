//! The jobs that tell a webhook of a regression on a default branch.

use sqlx::PgConnection;

use super::{Project, Result, Store};

pub const NOTIFY_TASK: &str = "notify";

impl Store {
    /// From now on, this process queues a notice for each commit that it finishes on a default branch.
    pub fn send_notices(&mut self) {
        self.notifies = true;
    }

    /// Queues the commit's notice, or puts off the one that is queued, as more may be about to come.
    pub(super) async fn queue_notice(
        &self,
        connection: &mut PgConnection,
        commit: i64,
    ) -> Result<()> {
        if !self.notifies {
            return Ok(());
        }
        // Jobs of one named queue run one at a time, so no two workers report one commit.
        let query = sqlx::query(
            "select graphile_worker.add_job($2, json_build_object('commit', c.id), queue_name => $2,
                 job_key => $2 || c.id, run_at => now() + interval '2 seconds', max_attempts => 12::smallint)
             from commits c join projects p on p.id = c.project_id
             where c.id = $1 and c.notified_at is null and exists (
                 select from branch_commits join branches b on b.id = branch_id
                 where commit_id = c.id and b.name = p.default_branch)",
        );
        query.bind(commit).bind(NOTIFY_TASK).execute(connection).await?;
        Ok(())
    }

    pub async fn put_off_notice(&self, commit: i64) -> Result<()> {
        self.queue_notice(&mut *self.pool.acquire().await?, commit).await
    }

    /// The commit's project and name, unless it is gone or has been reported.
    pub async fn unreported_commit(&self, commit: i64) -> Result<Option<(Project, String)>> {
        let query = sqlx::query!(
            "select p.name as project, c.name from commits c join projects p on p.id = project_id
             where c.id = $1 and notified_at is null",
            commit
        );
        let Some(row) = query.fetch_optional(&self.pool).await? else { return Ok(None) };
        Ok(self.find_project(&row.project).await?.map(|project| (project, row.name)))
    }

    pub async fn mark_reported(&self, commit: i64) -> Result<()> {
        sqlx::query!("update commits set notified_at = now() where id = $1", commit)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
