//! Results as jobs: what a worker takes, what it leaves, and what clients see of it.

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

    /// Counts an attempt. False if the job has finished meanwhile, or is gone.
    pub async fn start_job(&self, id: i64) -> Result<bool> {
        let query = sqlx::query!(
            "update results set state = 'running', attempts = attempts + 1, started_at = now()
             where id = $1 and state in ('queued', 'running')",
            id
        );
        Ok(query.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn input(&self, id: i64) -> Result<Option<Input>> {
        let query = sqlx::query!(
            r#"select options as "options: Json<Options>", zstd, size
               from results, unnest(results.files) with ordinality file (sha256, place)
               join blobs using (sha256)
               where id = $1 and has_files order by place"#,
            id,
        );
        let rows = query.fetch_all(&self.pool).await?;
        let options = rows.first().map(|row| row.options.0.clone());
        let files = Vec::from_iter(rows.into_iter().map(|row| (row.zstd, row.size as usize)));
        Ok(options.map(|options| Input { options, files }))
    }

    /// Stores an outcome. A job may run twice, and then the second outcome is dropped.
    pub async fn finish_job(&self, id: i64, outcome: &Packed) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        cleanup::hold_off(&mut transaction).await?;
        let updated = sqlx::query!(
            "update results
             set state = case when $2::bytea is null then 'failed' else 'done' end,
                 finished_at = now(), report = $2, error = $3::text::json, revision = $4,
                 rules = $5, compiler = $6
             where id = $1 and state in ('queued', 'running')",
            id,
            outcome.report,
            outcome.error,
            REVISION,
            outcome.rules,
            outcome.compiler
        )
        .execute(&mut *transaction)
        .await?;
        if updated.rows_affected() > 0 {
            pages::replace(&mut transaction, id, &outcome.pages).await?;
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
