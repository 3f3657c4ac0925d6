//! Projects, their settings and their branches.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::{Error, Paged, Result, Store, cleanup, names};

#[derive(Clone, Debug, FromRow, Serialize, ToSchema)]
pub struct Project {
    #[serde(skip)]
    pub id: i64,
    pub name: String,
    /// Where baselines are looked for. Until it is set, what CI jobs say, else the first of `main`, `master`,
    /// `develop` and `trunk` that has commits.
    pub default_branch: String,
    /// Readable without a token.
    pub public: bool,
    pub created_at: DateTime<Utc>,
}

/// What is left out stays as it is.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"public": false})))]
pub struct ProjectPatch {
    #[schema(min_length = 1, max_length = 512)]
    pub default_branch: Option<String>,
    pub public: Option<bool>,
}

#[derive(Clone, Debug, FromRow, Serialize, ToSchema)]
pub struct Branch {
    pub name: String,
    /// The commit that the branch points at.
    pub head: String,
    /// When a commit was last added.
    pub updated_at: DateTime<Utc>,
}

impl Store {
    pub async fn find_project(&self, name: &str) -> Result<Option<Project>> {
        let query = sqlx::query_as!(
            Project,
            "select id, name, default_branch, public, created_at from projects where name = $1",
            names::storable(name)
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }

    pub async fn project(&self, name: &str) -> Result<Project> {
        let missing = || Error::NotFound(format!("there is no project {name:?}"));
        self.find_project(name).await?.ok_or_else(missing)
    }

    /// All projects by name, or only the public ones and `own`.
    pub async fn projects(
        &self,
        all: bool,
        own: Option<&str>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Paged<Project>> {
        let rows = sqlx::query_as!(
            Project,
            "select id, name, default_branch, public, created_at from projects
             where ($1 or public or name = $2) and name > $3 order by name limit $4",
            all,
            own,
            names::storable(cursor.unwrap_or_default()),
            i64::from(limit) + 1
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(Paged::of(rows, limit, |project: &Project| project.name.clone()))
    }

    /// The project comes into being if need be, so that it can be set up before its first upload.
    pub async fn patch_project(&self, name: &str, patch: &ProjectPatch) -> Result<Project> {
        if let Some(branch) = &patch.default_branch {
            names::label("default branch", branch)?;
        }
        let mut transaction = self.pool.begin().await?;
        let id = ensure(&mut transaction, name).await?;
        let project = sqlx::query_as!(
            Project,
            "update projects
             set default_branch = coalesce($2, default_branch), public = coalesce($3, public),
                 default_branch_rank = case when $2 is null then default_branch_rank else 3 end
             where id = $1 returning id, name, default_branch, public, created_at",
            id,
            patch.default_branch,
            patch.public
        )
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(project)
    }

    pub async fn branches(
        &self,
        project: &Project,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Paged<Branch>> {
        let rows = sqlx::query_as!(
            Branch,
            "select b.name, c.name as head, b.updated_at
             from branches b join commits c on c.id = b.head_id
             where b.project_id = $1 and b.name > $2 order by b.name limit $3",
            project.id,
            names::storable(cursor.unwrap_or_default()),
            i64::from(limit) + 1
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(Paged::of(rows, limit, |branch: &Branch| branch.name.clone()))
    }

    /// The id of the commit that a branch points at.
    pub async fn branch_head(&self, project: &Project, branch: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar!(
            "select c.name from branches b join commits c on c.id = b.head_id
             where b.project_id = $1 and b.name = $2",
            project.id,
            names::storable(branch)
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// The default branch, then those that moved last.
    pub async fn active_branches(&self, project: &Project, limit: u32) -> Result<Vec<Branch>> {
        let query = sqlx::query_as!(
            Branch,
            "select b.name, c.name as head, b.updated_at
             from branches b join commits c on c.id = b.head_id
             where b.project_id = $1 order by b.name = $2 desc, b.updated_at desc limit $3",
            project.id,
            project.default_branch,
            i64::from(limit)
        );
        Ok(query.fetch_all(&self.pool).await?)
    }
}

/// The id of the project with this name, which is made if there is none.
/// Call it first in a transaction: until that ends, no clean-up deletes what it finds.
pub(super) async fn ensure(connection: &mut PgConnection, name: &str) -> Result<i64> {
    names::identifier("project name", name)?;
    cleanup::hold_off(connection).await?;
    let find = || sqlx::query_scalar!("select id from projects where name = $1", name);
    if let Some(id) = find().fetch_optional(&mut *connection).await? {
        return Ok(id);
    }
    sqlx::query!("insert into projects (name) values ($1) on conflict do nothing", name)
        .execute(&mut *connection)
        .await?;
    Ok(find().fetch_one(connection).await?)
}

/// Takes the default branch from what a CI job or a clone's `origin/HEAD` says, or guesses it, unless a surer source has named it.
pub(super) async fn learn_default_branch(
    connection: &mut PgConnection,
    project: i64,
    from_ci: Option<&str>,
    origin_head: Option<&str>,
) -> Result<()> {
    // A clone of a clone has any branch for its origin/HEAD, so only the first one counts.
    let query = sqlx::query!(
        "with said (branch, rank) as (
             values ($2::text, 2), ($3::text, 1),
                    ((select name from branches where project_id = $1 and name = any ($4)
                      order by array_position($4, name::text) limit 1), 0)
         ), surest as (select * from said where branch is not null order by rank desc limit 1)
         update projects set default_branch = branch, default_branch_rank = rank from surest
         where id = $1 and (rank > default_branch_rank
                            or rank = default_branch_rank and rank <> 1 and branch <> default_branch)",
        project,
        from_ci,
        origin_head,
        &["main", "master", "develop", "trunk"].map(String::from)
    );
    query.execute(connection).await?;
    Ok(())
}
