//! What a team gives us to judge by: each commit's policy, and the project's profile.

use compare::Policy;
use model::Profile;
use rustc_hash::FxHashMap;
use sqlx::types::Json;

use super::{Project, Result, Store, blocking, projects};

impl Store {
    /// The policies of those of the commits that have one.
    pub async fn policies(
        &self,
        project: &Project,
        commits: &[String],
    ) -> Result<FxHashMap<String, Policy>> {
        let query = sqlx::query!(
            r#"select name, policy as "policy!" from commits
               where project_id = $1 and name = any ($2) and policy is not null"#,
            project.id,
            commits
        );
        let rows = query.fetch_all(&self.pool).await?.into_iter();
        let parse = |text: String| Policy::parse(text.as_bytes()).map_err(std::io::Error::other);
        blocking(move || rows.map(|row| Ok((row.name, parse(row.policy)?))).collect::<Result<_>>())
            .await
    }

    pub async fn profile(&self, project: &Project) -> Result<Option<Profile>> {
        let query = sqlx::query_scalar!(
            r#"select profile as "profile: Json<Profile>" from profiles where project_id = $1"#,
            project.id
        );
        Ok(query.fetch_optional(&self.pool).await?.map(|profile| profile.0))
    }

    /// Replaces the project's profile. One with no launches removes it.
    pub async fn put_profile(&self, project: &str, profile: &Profile) -> Result<()> {
        let text = serde_json::to_string(profile).map_err(std::io::Error::from)?;
        self.require_room(text.len()).await?;
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, project).await?;
        let query = match profile.launches.is_empty() {
            true => sqlx::query!("delete from profiles where project_id = $1", project),
            false => sqlx::query!(
                "insert into profiles values ($1, $2::text::json) on conflict (project_id) do update set profile = excluded.profile",
                project,
                text
            ),
        };
        query.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
