//! Modules' files, and the results that they have or are queued for.

use std::panic::catch_unwind;
use std::sync::Arc;

use analyzer::REVISION;
use model::Options;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use super::{Error, Result, blocking, names, queue};

/// Fast enough to keep up with the analyzer, and MIR still shrinks about tenfold.
pub(super) const ZSTD_LEVEL: i32 = 1;

/// Small modules share a worker's job, as the queue costs more than their analysis.
const JOB_BYTES: usize = 512 << 10;
const MOST_IN_A_JOB: usize = 32;

/// A module's files and options, hashed.
pub struct Contents {
    files: Vec<Vec<u8>>,
    frame: Option<Vec<u8>>,
    hashes: Vec<Vec<u8>>,
    options: Options,
    key: Vec<u8>,
    pub(super) target: String,
}

/// Clears the options that name a default, which make no new result.
pub(super) fn result_key(options: &mut Options, hashes: &[Vec<u8>]) -> Vec<u8> {
    options.rules.take_if(|rules| *rules == Default::default());
    options.passes.take_if(|passes| passes == "default");
    let options = serde_json::to_vec(options).expect("options are plain data");
    Sha256::new().chain_update(options).chain_update(hashes.concat()).finalize().to_vec()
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

/// Gives each module's result. Those that are new are queued, in the order given.
pub(super) async fn ensure_results(
    connection: &mut PgConnection,
    project: i64,
    modules: &Arc<[Contents]>,
    queue_limit: u32,
) -> Result<Vec<i64>> {
    let keys = Vec::from_iter(modules.iter().map(|it| it.key.as_slice()));
    let find = || {
        sqlx::query!(
            r#"select key, id, has_files, coalesce(state = 'done' and revision >= $2, false) as "current!"
               from results where key = any ($1) order by id"#,
            &keys as _,
            REVISION,
        )
    };
    let found = find().fetch_all(&mut *connection).await?;
    let mut ids = FxHashMap::from_iter(found.iter().map(|row| (row.key.clone(), row.id)));
    let new = Vec::from_iter(modules.iter().filter(|it| !ids.contains_key(&it.key)));
    if !new.is_empty() && queue::depth(connection, project).await? >= i64::from(queue_limit) {
        return Err(Error::QueueFull(queue_limit));
    }

    let whole = FxHashSet::from_iter(found.iter().filter(|row| row.has_files).map(|row| &row.key));
    store_blobs(connection, modules, |module| !whole.contains(&module.key)).await?;
    for row in &found {
        if !row.has_files {
            let restore = sqlx::query!("update results set has_files = true where id = $1", row.id);
            restore.execute(&mut *connection).await?;
        }
        if !row.current {
            revive(connection, project, row.id).await?;
        }
    }
    if !new.is_empty() {
        let mut made = insert_results(connection, &new).await?;
        ids.extend(made.clone());
        let queued = Vec::from_iter(new.iter().filter_map(|it| made.remove(&it.key)));
        let largest = new.iter().map(|it| it.size()).fold(1, usize::max);
        let per_job = (JOB_BYTES / largest).clamp(1, MOST_IN_A_JOB);
        queue::enqueue(connection, Some(project), &queued, per_job).await?;
    }
    // Another upload of the same files got there first.
    if keys.iter().any(|&key| !ids.contains_key(key)) {
        ids.extend(find().fetch_all(connection).await?.into_iter().map(|row| (row.key, row.id)));
    }
    Ok(keys.iter().map(|&key| ids[key]).collect())
}

/// In order of key, so that two uploads that share modules cannot deadlock.
async fn insert_results(
    connection: &mut PgConnection,
    modules: &[&Contents],
) -> Result<FxHashMap<Vec<u8>, i64>> {
    let options = |it: &&Contents| serde_json::to_string(&it.options).expect("plain data");
    let query = sqlx::query!(
        "insert into results (key, files, options)
         select key, array(select substr(hashes, start, 32) from generate_series(1, length(hashes), 32) start),
                options::json
         from unnest($1::bytea[], $2::bytea[], $3::text[]) new (key, hashes, options)
         order by key on conflict do nothing returning key, id",
        Vec::from_iter(modules.iter().map(|it| it.key.as_slice())) as _,
        &Vec::from_iter(modules.iter().map(|it| it.hashes.concat())),
        &Vec::from_iter(modules.iter().map(options))
    );
    Ok(query.fetch_all(connection).await?.into_iter().map(|row| (row.key, row.id)).collect())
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
        _ => queue::enqueue(connection, Some(project), &[result], 1).await,
    }
}

async fn store_blobs(
    connection: &mut PgConnection,
    modules: &Arc<[Contents]>,
    may_lack_files: impl Fn(&Contents) -> bool,
) -> Result<()> {
    let mut places = FxHashMap::default();
    for (index, module) in modules.iter().enumerate().filter(|(_, it)| may_lack_files(it)) {
        places.extend(module.hashes.iter().zip(0..).map(|(hash, file)| (&hash[..], (index, file))));
    }
    if places.is_empty() {
        return Ok(());
    }
    // In order of hash, so that two uploads that share files cannot deadlock.
    let missing = sqlx::query_scalar!(
        r#"select hash as "hash!" from unnest($1::bytea[]) hash
           where (select true from blobs where sha256 = hash) is null order by hash"#,
        Vec::from_iter(places.keys().copied()) as _
    );
    let missing = missing.fetch_all(&mut *connection).await?;
    let missing: Vec<(usize, usize)> = missing.iter().map(|hash| places[&hash[..]]).collect();
    let shared = Arc::clone(modules);
    let compress = move || -> std::io::Result<Vec<_>> {
        let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
        let pack = |(index, file): (usize, usize)| match shared[index].frame {
            Some(_) => Ok((index, file, Vec::new())),
            None => Ok((index, file, compressor.compress(&shared[index].files[file])?)),
        };
        missing.into_iter().map(pack).collect()
    };
    for (index, file, packed) in blocking(compress).await? {
        let module = &modules[index];
        let insert = sqlx::query!(
            "insert into blobs values ($1, $2, $3) on conflict do nothing",
            &module.hashes[file],
            module.files[file].len() as i64,
            module.frame.as_ref().unwrap_or(&packed)
        );
        insert.execute(&mut *connection).await?;
    }
    Ok(())
}
