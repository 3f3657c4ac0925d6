//! What a team gives us to judge by: each commit's policy, and profiles.

use model::Profile;
use rustc_hash::FxHashMap;
use sqlx::types::Json;

use super::{Project, Result, Store, projects};

impl Store {
    /// The text of the policy of each of the commits that has one.
    pub async fn policies(
        &self,
        project: &Project,
        commits: &[String],
    ) -> Result<FxHashMap<String, String>> {
        let query = sqlx::query!(
            r#"select name, policy as "policy!" from commits
               where project_id = $1 and name = any ($2) and policy is not null"#,
            project.id,
            commits
        );
        let rows = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|row| (row.name, row.policy)).collect())
    }

    /// The commit's own profile if it has one, else the project's.
    pub async fn profile(&self, project: &Project, commit: Option<i64>) -> Result<Option<Profile>> {
        let query = sqlx::query_scalar!(
            r#"select coalesce((select profile from commit_profiles where commit_id = $2),
                               (select profile from profiles where project_id = $1)) as "profile: Json<Profile>""#,
            project.id,
            commit
        );
        let profile = query.fetch_one(&self.pool).await?.map(|profile| profile.0);
        Ok(profile.filter(|profile| !profile.launches.is_empty()))
    }

    /// Replaces the commit's own profile, or with no commit, the project's. One with no launches is as good as none.
    pub async fn put_profile(
        &self,
        project: &str,
        commit: Option<i64>,
        profile: &Profile,
    ) -> Result<()> {
        let text = serde_json::to_string(profile).map_err(std::io::Error::from)?;
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, project).await?;
        let query = match commit {
            Some(commit) => sqlx::query!(
                "insert into commit_profiles values ($1, $2::text::json)
                 on conflict (commit_id) do update set profile = excluded.profile",
                commit,
                text
            ),
            None => sqlx::query!(
                "insert into profiles values ($1, $2::text::json)
                 on conflict (project_id) do update set profile = excluded.profile",
                project,
                text
            ),
        };
        query.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
