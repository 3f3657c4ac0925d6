//! Storing a module and queueing it, in one transaction.
//!
//! So that no two deadlock, each takes its locks in one order: the result, the commit, then modules by name.

use std::borrow::Cow;
use std::panic::catch_unwind;
use std::sync::Arc;

use analyzer::REVISION;
use model::Options;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use super::{CommitFacts, Error, Result, Store, blocking, commits, names, projects, queue, shards};

/// Fast enough to keep up with the analyzer, and MIR still shrinks about tenfold.
pub(super) const ZSTD_LEVEL: i32 = 1;

/// Where an upload goes.
#[derive(Debug)]
pub struct Upload {
    pub project: String,
    pub commit: String,
    pub facts: CommitFacts,
    pub name: String,
    pub variant: Option<String>,
    pub compiler: Option<String>,
    /// The run of a shard that posts it.
    pub run: Option<String>,
}

/// A module's files and options, hashed.
pub struct Contents {
    files: Vec<Vec<u8>>,
    frame: Option<Vec<u8>>,
    hashes: Vec<Vec<u8>>,
    options: Options,
    key: Vec<u8>,
    target: String,
}

/// A module that is named by its files' hashes, in case the project has posted them before.
pub struct Repeat {
    pub upload: Upload,
    pub hashes: Vec<Vec<u8>>,
    pub options: Options,
}

/// Clears the options that name a default, which make no new result.
fn result_key(options: &mut Options, hashes: &[Vec<u8>]) -> Vec<u8> {
    options.rules.take_if(|rules| *rules == Default::default());
    options.passes.take_if(|passes| passes == "default");
    let options = serde_json::to_vec(options).expect("options are plain data");
    Sha256::new().chain_update(options).chain_update(hashes.concat()).finalize().to_vec()
}

impl Upload {
    pub fn check(&self) -> Result<()> {
        names::identifier("project name", &self.project)?;
        self.facts.check(&self.commit)?;
        names::label("module's name", &self.name)?;
        self.variant.as_deref().map(|variant| names::label("variant", variant)).transpose()?;
        self.compiler.as_deref().map(|compiler| names::label("compiler", compiler)).transpose()?;
        self.run.as_deref().map(|run| names::label("run", run)).transpose()?;
        Ok(())
    }
}

impl Contents {
    /// Reads every byte, so call it off the async threads.
    pub fn new(files: Vec<Vec<u8>>, mut options: Options) -> Self {
        let hashes: Vec<Vec<u8>> = files.iter().map(|file| Sha256::digest(file).to_vec()).collect();
        let key = result_key(&mut options, &hashes);
        let slices: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        // Whatever keeps us from a target that can be stored, the job will meet it too, and report it.
        let target = catch_unwind(|| analyzer::module_target(&slices, &options)).ok().flatten();
        let target = target.filter(|name| names::label("target", name).is_ok()).unwrap_or_default();
        Self { files, frame: None, hashes, options, key, target }
    }

    pub fn size(&self) -> usize {
        self.files.iter().map(Vec::len).sum()
    }

    /// `frame` is what the lone file was decompressed from, which is then stored as it is.
    pub fn packed_as(self, frame: Option<Vec<u8>>) -> Self {
        Self { frame, ..self }
    }
}

impl Store {
    /// An upload's place in line. Draw it before reading the body.
    pub async fn upload_order(&self) -> Result<i64> {
        let query = sqlx::query_scalar!(r#"select nextval('upload_order') as "order!""#);
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// Fills the slot, unless an upload later in `order` has, and gives the job's id.
    pub async fn upload(
        &self,
        upload: &Upload,
        order: i64,
        contents: Contents,
        queue_limit: u32,
    ) -> Result<i64> {
        upload.check()?;
        self.fill_slot(upload, order, Arc::new(contents), queue_limit).await
    }

    /// Fills the slot of each module whose result the project has, and gives its job. None for one that has to be uploaded.
    /// Another project's results do not count, as a hash is no proof of having the file.
    pub async fn repeat(&self, mut modules: Vec<Repeat>) -> Result<Vec<Option<i64>>> {
        for module in &modules {
            module.upload.check()?;
        }
        let keys =
            Vec::from_iter(modules.iter_mut().map(|it| result_key(&mut it.options, &it.hashes)));
        let Some(first) = modules.first() else { return Ok(Vec::new()) };
        let order = self.upload_order().await?;
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, &first.upload.project).await?;
        let known = sqlx::query!(
            r#"select place - 1 as "index!", r.id, target as "target!"
               from unnest($1::bytea[]) with ordinality wanted (key, place)
               join results r using (key)
               join result_projects p on p.result_id = r.id and p.project_id = $2, lateral (
                   select target from slots join modules m on m.id = module_id
                   where result_id = r.id limit 1) slot
               where has_files and error is null and coalesce(revision >= $3, true)
               order by place"#,
            &keys,
            project,
            REVISION
        );
        let mut known = known.fetch_all(&mut *transaction).await?;
        known.sort_by_cached_key(|row| {
            let upload = &modules[row.index as usize].upload;
            (&upload.name, row.target.clone(), &upload.variant)
        });
        let mut jobs = vec![None; modules.len()];
        if known.is_empty() {
            return Ok(jobs);
        }
        let commit = self.record_upload(&mut transaction, project, &first.upload).await?;
        for row in known {
            let index = row.index as usize;
            let slot = NewSlot { project, commit, result: row.id, order, target: &row.target };
            slot.fill(&mut transaction, &modules[index].upload).await?;
            jobs[index] = Some(row.id);
        }
        transaction.commit().await?;
        Ok(jobs)
    }

    async fn fill_slot(
        &self,
        upload: &Upload,
        order: i64,
        contents: Arc<Contents>,
        queue_limit: u32,
    ) -> Result<i64> {
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, &upload.project).await?;
        let result = ensure_result(&mut transaction, project, &contents, queue_limit).await?;
        let commit = self.record_upload(&mut transaction, project, upload).await?;
        let slot = NewSlot { project, commit, result, order, target: &contents.target };
        slot.fill(&mut transaction, upload).await?;
        transaction.commit().await?;
        Ok(result)
    }

    /// Gives the commit's row id.
    async fn record_upload(
        &self,
        connection: &mut PgConnection,
        project: i64,
        upload: &Upload,
    ) -> Result<i64> {
        let commit = commits::record(connection, project, &upload.commit, &upload.facts).await?;
        match &upload.run {
            Some(run) => shards::resume(connection, commit, run).await?,
            None => self.queue_notice(connection, commit).await?,
        }
        Ok(commit)
    }
}

struct NewSlot<'a> {
    project: i64,
    commit: i64,
    result: i64,
    order: i64,
    target: &'a str,
}

impl NewSlot<'_> {
    async fn fill(self, connection: &mut PgConnection, upload: &Upload) -> Result<()> {
        let Self { project, commit, result, order, target } = self;
        let module = ensure_module(connection, project, upload, target).await?;
        if let Some(run) = &upload.run {
            shards::claim(connection, run, commit, module, result).await?;
        }

        // A file too broken to name its target has a slot of its own, which the mended file clears.
        sqlx::query!(
            "with seen as (
                 insert into result_projects values ($3, $6) on conflict do nothing
             ), mended as (
                 delete from slots
                 where commit_id = $1 and upload_order < $4 and module_id <> $2 and module_id =
                     (select id from modules
                      where project_id = $6 and name = $7 and target = '' and variant = $8)
             )
             insert into slots as s (commit_id, module_id, result_id, upload_order, compiler, run)
             values ($1, $2, $3, $4, $5, $9)
             on conflict (commit_id, module_id) do update
             set result_id = $3, upload_order = $4, compiler = $5, run = $9, posted_at = now()
             where s.upload_order < $4",
            commit,
            module,
            result,
            order,
            upload.compiler,
            project,
            upload.name,
            upload.variant.as_deref().unwrap_or_default(),
            upload.run
        )
        .execute(connection)
        .await?;
        Ok(())
    }
}

async fn ensure_result(
    connection: &mut PgConnection,
    project: i64,
    contents: &Arc<Contents>,
    queue_limit: u32,
) -> Result<i64> {
    let find = || {
        sqlx::query!(
            r#"select id, has_files, coalesce(state = 'done' and revision >= $2, false) as "current!"
               from results where key = $1"#,
            contents.key,
            REVISION,
        )
    };
    if let Some(found) = find().fetch_optional(&mut *connection).await? {
        if !found.has_files {
            store_blobs(connection, contents).await?;
            let restore =
                sqlx::query!("update results set has_files = true where id = $1", found.id);
            restore.execute(&mut *connection).await?;
        }
        if !found.current {
            revive(connection, project, found.id).await?;
        }
        return Ok(found.id);
    }
    if queue::depth(connection, project).await? >= i64::from(queue_limit) {
        return Err(Error::QueueFull(queue_limit));
    }
    store_blobs(connection, contents).await?;
    let made = sqlx::query_scalar!(
        "insert into results (key, files, options) values ($1, $2, $3::text::json)
         on conflict do nothing returning id",
        &contents.key,
        &contents.hashes,
        serde_json::to_string(&contents.options).map_err(std::io::Error::from)?
    )
    .fetch_optional(&mut *connection)
    .await?;
    match made {
        Some(id) => queue::enqueue(connection, Some(project), &[id]).await.map(|()| id),
        // Another upload of the same files got there first.
        None => Ok(find().fetch_one(connection).await?.id),
    }
}

/// Queues a result again if it is old, or if it failed for a reason that may have passed.
async fn revive(connection: &mut PgConnection, project: i64, result: i64) -> Result<()> {
    let retried = sqlx::query!(
        "update results set revision = null, error = null
         where id = $1 and state = 'failed'
           and error ->> 'kind' in ('timeout', 'internal', 'too-large')",
        result
    )
    .execute(&mut *connection)
    .await?;
    match retried.rows_affected() {
        0 => queue::refresh(connection, Some(project), &[result]).await.map(drop),
        _ => queue::enqueue(connection, Some(project), &[result]).await,
    }
}

async fn store_blobs(connection: &mut PgConnection, contents: &Arc<Contents>) -> Result<()> {
    // In order of hash, so that two uploads that share files cannot deadlock.
    let missing: Vec<i64> = sqlx::query_scalar!(r#"select min(place) - 1 as "index!" from unnest($1::bytea[]) with ordinality file (hash, place)
           where not exists (select from blobs where sha256 = hash) group by hash order by hash"#, &contents.hashes)
    .fetch_all(&mut *connection)
    .await?;
    for index in missing.into_iter().map(|index| index as usize) {
        let shared = Arc::clone(contents);
        let pack = move || zstd::bulk::compress(&shared.files[index], ZSTD_LEVEL);
        let packed = match &contents.frame {
            Some(frame) => Cow::from(frame),
            None => Cow::from(blocking(pack).await?),
        };
        sqlx::query!(
            "insert into blobs values ($1, $2, $3) on conflict do nothing",
            &contents.hashes[index],
            contents.files[index].len() as i64,
            &*packed
        )
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}

async fn ensure_module(
    connection: &mut PgConnection,
    project: i64,
    upload: &Upload,
    target: &str,
) -> Result<i64> {
    let variant = upload.variant.as_deref().unwrap_or_default();
    let find = || {
        sqlx::query_scalar!(
            "select id from modules
             where project_id = $1 and name = $2 and target = $3 and variant = $4",
            project,
            upload.name,
            target,
            variant,
        )
    };
    if let Some(id) = find().fetch_optional(&mut *connection).await? {
        return Ok(id);
    }
    sqlx::query!(
        "insert into modules (project_id, name, target, variant) values ($1, $2, $3, $4)
         on conflict do nothing",
        project,
        upload.name,
        target,
        variant,
    )
    .execute(&mut *connection)
    .await?;
    Ok(find().fetch_one(connection).await?)
}
