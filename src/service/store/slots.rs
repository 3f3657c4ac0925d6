//! A commit's slots, with those that a partial commit inherits.

use model::Options;
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{Commit, JobState, Result, Store, cleanup};
use crate::service::history::files::RunFiles;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Slot {
    #[serde(skip)]
    pub module_id: i64,
    /// The module's name.
    pub name: String,
    /// Null if the files name no target.
    pub target: Option<String>,
    pub variant: Option<String>,
    /// As the uploader named it, else as the files do.
    pub compiler: Option<String>,
    /// The id of the job, and so of the result.
    pub job: i64,
    pub state: JobState,
    /// The analyzer revision that made the result.
    pub revision: Option<i32>,
    /// The ancestor that a partial commit has the slot from.
    pub inherited_from: Option<String>,
    /// Two shards posted different files to it.
    pub contested: bool,
    /// False once pruning has deleted them. The result is then final, and cannot be explained.
    pub has_files: bool,
    #[serde(skip)]
    pub options: Json<Options>,
    /// The run of a shard that posted it.
    #[serde(skip)]
    pub run: Option<String>,
}

impl Store {
    /// By name, target and variant, with those that the commit has inherited so far.
    pub async fn slots(&self, commit: i64) -> Result<Vec<Slot>> {
        let query = sqlx::query_as!(
            Slot,
            r#"select m.id as module_id, m.name, nullif(m.target, '') as target,
                      nullif(m.variant, '') as variant, coalesce(s.compiler, r.compiler) as compiler,
                      r.id as job, r.state as "state: JobState", r.revision, r.has_files,
                      s.inherited_from, s.contested as "contested!", s.run,
                      r.options as "options: Json<Options>"
               from commit_slots s
               join modules m on m.id = s.module_id
               join results r on r.id = s.result_id
               where s.commit_id = $1
               order by m.name, m.target, m.variant"#,
            commit
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Gives `heir` the slots of `source` that it has not inherited yet, and says whether anything was new to it.
    /// The first source that a commit is given stays its source.
    pub async fn inherit(&self, heir: i64, source: i64, files: &[RunFiles]) -> Result<bool> {
        let files = serde_json::to_string(files).map_err(std::io::Error::from)?;
        let mut transaction = self.pool.begin().await?;
        cleanup::hold_off(&mut transaction).await?;
        let settle = sqlx::query_scalar!(
            r#"update commits c set inherits_from = $2, inherited_files = $3::text::json
               from commits was
               where c.id = $1 and was.id = $1 and coalesce(c.inherits_from, $2) = $2
               returning was.inherited_files::text is distinct from $3 as "is_new!""#,
            heir,
            source,
            files
        );
        let Some(has_new_files) = settle.fetch_optional(&mut *transaction).await? else {
            return Ok(false);
        };
        let copy = sqlx::query!(
            "insert into inherited_slots
             select $1, module_id, result_id, compiler,
                    coalesce(inherited_from, (select name from commits where id = $2)), contested
             from commit_slots where commit_id = $2
             on conflict do nothing",
            heir,
            source
        );
        let copied = copy.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(has_new_files || copied > 0)
    }

    /// The commits that inherit from this one.
    pub async fn heirs(&self, commit: i64) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar!("select id from commits where inherits_from = $1", commit);
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// The project's partial commits that have inherited nothing yet, oldest first.
    pub async fn unsettled(&self, project: i64) -> Result<Vec<Commit>> {
        let query = sqlx::query_as!(
            Commit,
            "select id, name, partial, inherits_from from commits
             where project_id = $1 and partial and inherits_from is null order by time, id",
            project
        );
        Ok(query.fetch_all(&self.pool).await?)
    }
}
