//! Results as jobs: what a worker takes, what it leaves, and what clients see of it.

use std::collections::BTreeMap;
use std::io;

use analyzer::REVISION;
use chrono::{DateTime, Utc};
use model::{Error as AnalysisError, Options, Report};
use serde::Serialize;
use sqlx::types::Json;

use super::{Result, Store, announce_progress, cleanup, names, pages, queue, reports};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, sqlx::Type, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum JobState {
    Queued,
    Running,
    Done,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: i64,
    pub state: JobState,
    pub attempts: i32,
    pub queued_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
    pub error: Option<AnalysisError>,
}

/// What a result is made from, as it is stored.
#[derive(Debug)]
pub struct Input {
    pub options: Options,
    /// Compressed, each with its size once unpacked.
    files: Vec<(Vec<u8>, usize)>,
}

impl Input {
    /// The module's files. Call it off the async threads.
    pub fn unpack(&self) -> io::Result<Vec<Vec<u8>>> {
        self.files.iter().map(|(packed, size)| zstd::bulk::decompress(packed, *size)).collect()
    }
}

/// An outcome, ready to be stored.
#[derive(Debug, Default)]
pub struct Packed {
    pub(super) report: Option<Vec<u8>>,
    pub(super) pages: Vec<pages::NewPage>,
    rules: Option<&'static str>,
    compiler: Option<String>,
    error: Option<String>,
}

impl Packed {
    /// Call it off the async threads.
    pub fn report(mut report: Report) -> io::Result<Self> {
        let pages = pages::cut(std::mem::take(&mut report.functions))?;
        Ok(Self {
            rules: Some(report.rules.name()),
            compiler: report.compiler.as_deref().map(names::storable),
            report: Some(reports::pack(&reports::Head { head: report })?),
            pages,
            error: None,
        })
    }

    pub fn error(error: &AnalysisError) -> Self {
        let mut error = error.clone();
        let quoted = error.location.as_mut().map(|location| &mut location.text);
        for text in
            [Some(&mut error.message), error.function.as_mut(), quoted].into_iter().flatten()
        {
            *text = names::storable(text);
        }
        let error = serde_json::to_string(&error).expect("an error is plain data");
        Self { error: Some(error), ..Self::default() }
    }
}

impl Store {
    pub async fn find_job(&self, id: i64) -> Result<Option<Job>> {
        let query = sqlx::query!(
            r#"select state as "state: JobState", attempts, queued_at, started_at, finished_at,
                      case when state = 'failed' then error end as "error: Json<AnalysisError>"
               from results where id = $1"#,
            id,
        );
        Ok(query.fetch_optional(&self.pool).await?.map(|row| Job {
            id,
            state: row.state,
            attempts: row.attempts,
            queued_at: row.queued_at,
            started_at: row.started_at,
            finished_at: row.finished_at,
            error: row.error.map(|error| error.0),
        }))
    }

    /// Whether a public project, or the one named, has posted the job's files.
    pub async fn job_is_visible(&self, id: i64, project: Option<&str>) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"select exists (select from result_projects r join projects p on p.id = r.project_id
                              where r.result_id = $1 and (p.public or p.name = $2)) as "visible!""#,
            id,
            project
        );
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// Those of the results that have no outcome yet, each with how often it was started.
    pub async fn unfinished(&self, ids: &[i64]) -> Result<Vec<(i64, i32)>> {
        let query = sqlx::query!(
            "select id, attempts from results where id = any ($1) and state not in ('done', 'failed') order by id",
            ids
        );
        Ok(query.fetch_all(&self.pool).await?.iter().map(|row| (row.id, row.attempts)).collect())
    }

    /// Counts an attempt at each. Gives those that have not finished meanwhile, and are not gone.
    pub async fn start_jobs(&self, ids: &[i64]) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar!(
            "update results set state = 'running', attempts = attempts + 1, started_at = now()
             where id = any ($1) and state not in ('done', 'failed') returning id",
            ids
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Of those of the results that have their files.
    pub async fn inputs(&self, ids: &[i64]) -> Result<BTreeMap<i64, Input>> {
        let query = sqlx::query!(
            r#"select id, options as "options: Json<Options>", zstd, size
               from results, unnest(results.files) with ordinality file (sha256, place)
               join blobs using (sha256)
               where id = any ($1) and has_files order by place"#,
            ids,
        );
        let mut inputs = BTreeMap::new();
        for row in query.fetch_all(&self.pool).await? {
            let input =
                inputs.entry(row.id).or_insert(Input { options: row.options.0, files: Vec::new() });
            input.files.push((row.zstd, row.size as usize));
        }
        Ok(inputs)
    }

    pub async fn input(&self, id: i64) -> Result<Option<Input>> {
        Ok(self.inputs(&[id]).await?.remove(&id))
    }

    /// Stores outcomes. A job may run twice, and then the second outcome is dropped.
    pub async fn finish_jobs(&self, outcomes: &[(i64, Packed)]) -> Result<()> {
        let text =
            |of: fn(&Packed) -> Option<&str>| Vec::from_iter(outcomes.iter().map(|(_, it)| of(it)));
        let mut transaction = self.pool.begin().await?;
        cleanup::hold_off(&mut transaction).await?;
        let update = sqlx::query_scalar!(
            "update results r
             set state = case when new.report is null then 'failed' else 'done' end,
                 finished_at = now(), report = new.report, error = new.error::json, revision = $6,
                 rules = new.rules, compiler = new.compiler
             from unnest($1::bigint[], $2::bytea[], $3::text[], $4::text[], $5::text[])
                 new (id, report, error, rules, compiler)
             where r.id = new.id and r.id = any ($1) and state not in ('done', 'failed') returning r.id",
            &Vec::from_iter(outcomes.iter().map(|&(id, _)| id)),
            Vec::from_iter(outcomes.iter().map(|(_, it)| it.report.as_deref())) as _,
            text(|it| it.error.as_deref()) as _,
            text(|it| it.rules) as _,
            text(|it| it.compiler.as_deref()) as _,
            REVISION,
        );
        let updated = update.fetch_all(&mut *transaction).await?;
        if !updated.is_empty() {
            let first = outcomes.iter().filter(|(id, _)| updated.contains(id));
            let pages = Vec::from_iter(first.map(|(id, outcome)| (*id, &outcome.pages[..])));
            pages::replace(&mut transaction, &pages).await?;
            announce_progress(&mut transaction).await?;
        }
        queue::wake_workers(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Moves the queue on after a job that needed no work.
    pub async fn skip_job(&self) -> Result<()> {
        queue::wake_workers(&mut *self.pool.acquire().await?).await
    }
}
