//! Putting jobs on graphile_worker's queue, in the caller's transaction.
//!
//! Projects take turns. A project's jobs get rising turn numbers, which are their priorities, and a
//! project with none waiting starts at the turn that is being served. So a flood delays only itself.

use analyzer::REVISION;
use sqlx::PgConnection;

use super::{Result, Store};

pub const QUEUE_SCHEMA: &str = "graphile_worker";
pub const TASK: &str = "analyze";

/// The priority of work in the background, below every turn.
const BACKGROUND: i16 = i16::MAX;

#[derive(Debug)]
pub struct QueueState {
    pub queued: i64,
    pub running: i64,
    /// Of the oldest queued job, apart from work in the background.
    pub oldest_seconds: f64,
}

/// Queues results that the transaction has locked, in the order given, so many `per_job`. With no `lane`, in the background.
pub(super) async fn enqueue(
    connection: &mut PgConnection,
    lane: Option<i64>,
    results: &[i64],
    per_job: usize,
) -> Result<()> {
    // A job that is queued again replaces the one of its key, so only one of a single result has a key.
    // Not checked at compile time: the queue's schema is made by its library, not by our migrations.
    sqlx::query(
        "with start (turn) as (
             select coalesce(
                 (select max(turn)::integer + 1 from results
                  where lane = $1 and state in ('queued', 'running') and id <> all ($2)),
                 (select least(min(turn), $3 - 2) from results
                  where state = 'queued' and lane is not null and id <> all ($2)
                  having min(turn) is not null),
                 0)
         ), queued as (
             update results r
             set state = 'queued', lane = $1, attempts = 0, queued_at = now(),
                 started_at = null, finished_at = null,
                 turn = case when $1 is null then $3 else least(start.turn + place - 1, $3 - 1) end
             from start, unnest($2::bigint[]) with ordinality wanted (id, place)
             where r.id = wanted.id
             returning r.id, r.turn, place
         )
         select count(*) from graphile_worker.add_jobs(array(
             select ($4, json_build_object('result', ids[1], 'beside', ids[2:]), null, null, null,
                     case when cardinality(ids) = 1 then ids[1]::text end, turn, null)
                    ::graphile_worker.job_spec
             from (select array_agg(id order by place) as ids, min(turn) as turn
                   from queued group by (place - 1) / $5) jobs))",
    )
    .bind(lane)
    .bind(results)
    .bind(BACKGROUND)
    .bind(TASK)
    .bind(per_job as i64)
    .execute(connection)
    .await?;
    Ok(())
}

/// A worker's slot looks for one job each time that it is woken, so a backlog needs a wake-up a job.
pub(super) async fn wake_workers(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!(
        r#"select pg_notify('jobs:insert', '{"count":1}')
           where exists (select from results where state in ('queued', 'running'))"#
    )
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) async fn depth(connection: &mut PgConnection, lane: i64) -> Result<i64> {
    let query = sqlx::query_scalar!(
        r#"select count(*) as "depth!" from results
           where lane = $1 and state in ('queued', 'running')"#,
        lane
    );
    Ok(query.fetch_one(connection).await?)
}

/// [`Store::refresh`] in the caller's transaction.
pub(super) async fn refresh(
    connection: &mut PgConnection,
    lane: Option<i64>,
    results: &[i64],
) -> Result<usize> {
    let behind: Vec<i64> = sqlx::query_scalar!(
        "select id from results
         where id = any ($1) and has_files
           and (state in ('done', 'failed') and revision < $2
                or state = 'queued' and lane is null and $3)
         order by id desc for no key update",
        results,
        REVISION,
        lane.is_some()
    )
    .fetch_all(&mut *connection)
    .await?;
    if !behind.is_empty() {
        enqueue(connection, lane, &behind, 1).await?;
    }
    Ok(behind.len())
}

impl Store {
    /// Queues those of the results that an older analyzer made, and counts them.
    /// Any that wait in the background move up into the `lane`.
    pub async fn refresh(&self, lane: Option<i64>, results: &[i64]) -> Result<usize> {
        let mut queued = 0;
        for batch in results.chunks(1000) {
            let mut transaction = self.pool.begin().await?;
            super::cleanup::hold_off(&mut transaction).await?;
            queued += refresh(&mut transaction, lane, batch).await?;
            transaction.commit().await?;
        }
        Ok(queued)
    }

    /// Queues, in the background and newest first, every result in use that an older analyzer made.
    pub async fn reanalyze(&self, project: Option<i64>) -> Result<usize> {
        let stale: Vec<i64> = sqlx::query_scalar!(
            "select id from results r
             where revision < $1 and exists (
                 select from slots s join modules m on m.id = s.module_id
                 where s.result_id = r.id and ($2::bigint is null or m.project_id = $2))
             order by id desc",
            REVISION,
            project
        )
        .fetch_all(&self.pool)
        .await?;
        self.refresh(None, &stale).await
    }

    pub async fn queue_state(&self) -> Result<QueueState> {
        let query = sqlx::query_as!(
            QueueState,
            r#"select count(*) filter (where state = 'queued') as "queued!",
                      count(*) filter (where state = 'running') as "running!",
                      coalesce(extract(epoch from now() - min(queued_at)
                          filter (where state = 'queued' and lane is not null)), 0)::float8
                          as "oldest_seconds!"
               from results where state in ('queued', 'running')"#,
        );
        Ok(query.fetch_one(&self.pool).await?)
    }
}
