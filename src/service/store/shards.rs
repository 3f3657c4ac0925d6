//! Runs of a commit's shards, which keep it open while any job is still posting to it.
//!
//! A dead job cannot be told from a slow one. So a new run replaces its shard's open runs, and one of
//! those that posts again is open again.

use model::Files;
use serde::Deserialize;
use sqlx::PgConnection;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{Error, Result, Store, names};
use crate::service::history::files::RunFiles;
use crate::service::history::shards::{is_new_split, is_of_current_split};

/// One attempt at posting a shard.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShardRun {
    #[schema(min_length = 1, max_length = 512)]
    pub shard: String,
    /// New for each attempt. Its uploads and its `complete` name it too.
    #[schema(min_length = 1, max_length = 512)]
    pub run: String,
    /// What the search of the build found. A file that was not read keeps the commit from passing.
    /// Beginning the same run again replaces it.
    pub files: Option<Files>,
    /// The variant that it posts. A run replaces no unread file of another variant's.
    pub variant: Option<String>,
}

impl ShardRun {
    pub(super) fn check(&self) -> Result<()> {
        names::label("shard", &self.shard)?;
        self.variant.as_deref().map(|variant| names::label("variant", variant)).transpose()?;
        names::label("run", &self.run)
    }
}

/// Opens a run. The commit expected `shards_before` until this transaction, which has locked it.
pub(super) async fn begin(
    connection: &mut PgConnection,
    commit: i64,
    ShardRun { shard, run, files, variant }: &ShardRun,
    shards_before: Option<i32>,
) -> Result<()> {
    let begun = sqlx::query!(
        r#"with begun as (
             insert into shard_runs (commit_id, run, shard, shards, files, variant)
             select id, $2, $3, shards, $4::text::json, $5 from commits where id = $1
             on conflict do nothing returning shards
         ), amended as (
             update shard_runs set files = $4::text::json where commit_id = $1 and run = $2 and $4 is not null
         ), released as (
             delete from slot_claims where commit_id = $1 and shard = $3 and exists (select from begun)
         )
         select shards, array(select unnest(completed_shards) from commits where id = $1
                              union
                              select shard from shard_runs where commit_id = $1 and state = 'open')
                        as "known!"
         from begun"#,
        commit,
        run,
        shard,
        files.as_ref().map(serde_json::to_string).transpose().map_err(std::io::Error::from)?,
        variant.as_deref()
    )
    .fetch_optional(&mut *connection)
    .await?;
    let Some(begun) = begun else { return Ok(()) };
    sqlx::query!(
        "with replaced as (
             update shard_runs set state = 'replaced'
             where commit_id = $1 and run <> $2 and state = 'open' and (shard = $3 or $4)
         )
         update commits set completed_shards = '{}' where id = $1 and $4",
        commit,
        run,
        shard,
        is_new_split(shard, begun.shards, &begun.known, shards_before)
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Notes that the run has posted a module, and so is alive.
pub(super) async fn resume(connection: &mut PgConnection, commit: i64, run: &str) -> Result<()> {
    let query = sqlx::query!(
        "update shard_runs set state = 'open' where commit_id = $1 and run = $2 and state = 'replaced'",
        commit,
        run
    );
    query.execute(connection).await?;
    Ok(())
}

/// Notes what the run's shard has posted to each module's slot, if the commit has other shards.
pub(super) async fn claim(
    connection: &mut PgConnection,
    run: &str,
    commit: i64,
    modules: &[i64],
    results: &[i64],
) -> Result<()> {
    let query = sqlx::query!(
        "insert into slot_claims
         select $1, module, shard, result
         from shard_runs, unnest($3::bigint[], $4::bigint[]) new (module, result)
         where commit_id = $1 and run = $2 and shards is distinct from 1
         on conflict (commit_id, module_id, shard) do update set result_id = excluded.result_id",
        commit,
        run,
        modules,
        results
    );
    query.execute(connection).await?;
    Ok(())
}

/// Ends one run of the shard, or with none named, all its runs.
pub(super) async fn complete(
    connection: &mut PgConnection,
    commit: i64,
    shard: &str,
    run: Option<&str>,
) -> Result<()> {
    let lock =
        sqlx::query_scalar!("select shards from commits where id = $1 for no key update", commit);
    let expected = lock.fetch_one(&mut *connection).await?;
    let ended: Vec<Option<i32>> = sqlx::query_scalar!(
        "update shard_runs set state = 'complete', ended_at = now()
         where commit_id = $1 and shard = $2 and run = coalesce($3, run) returning shards",
        commit,
        shard,
        run
    )
    .fetch_all(&mut *connection)
    .await?;
    match (run, &ended[..]) {
        (Some(run), []) => {
            return Err(Error::Conflict(format!("shard {shard:?} has begun no run {run:?}")));
        }
        (Some(_), &[shards]) if !is_of_current_split(shards, expected) => return Ok(()),
        _ => {}
    }
    let query = sqlx::query!(
        "update commits set completed_shards = completed_shards || $2::text
         where id = $1 and $2 <> all (completed_shards)",
        commit,
        shard
    );
    query.execute(connection).await?;
    Ok(())
}

impl Store {
    /// What a commit inherits of unread and excluded files, then what each of its runs found, oldest first.
    pub async fn run_files(&self, commit: i64) -> Result<Vec<RunFiles>> {
        let inherited = sqlx::query_scalar!(
            r#"select inherited_files as "files: Json<Vec<RunFiles>>" from commits where id = $1 and partial"#,
            commit
        );
        let inherited = inherited.fetch_optional(&self.pool).await?.flatten();
        let mut all = inherited.map_or(Vec::new(), |files| files.0);
        let runs = sqlx::query!(
            r#"select run, variant, files as "files: Json<Files>",
                      case when shard = any (completed_shards) or state = 'open' then shard end as shard
               from shard_runs join commits c on c.id = commit_id
               where commit_id = $1 order by began_at nulls first"#,
            commit
        );
        for row in runs.fetch_all(&self.pool).await? {
            let files = row.files.map_or(Files::default(), |files| files.0);
            all.push(RunFiles {
                variant: row.variant,
                files,
                run: Some(row.run),
                shard: row.shard,
            });
        }
        Ok(all)
    }
}
