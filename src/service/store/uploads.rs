//! Filling a commit's slots, any number in one transaction.
//!
//! So that no two deadlock, each takes its locks in one order: files, results, the commit, then modules by name.

use std::sync::Arc;

use analyzer::REVISION;
use model::Options;
use sqlx::PgConnection;

use super::contents::{self, Contents};
use super::{CommitFacts, Result, Store, commits, names, projects, shards};

/// Where an upload goes.
#[derive(Debug)]
pub struct Upload {
    pub project: String,
    pub commit: String,
    pub facts: CommitFacts,
    /// The run of a shard that posts it.
    pub run: Option<String>,
}

/// What its uploader says of a module.
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub name: String,
    pub variant: Option<String>,
    pub compiler: Option<String>,
}

/// A module that is named by its files' hashes, in case the project has posted them before.
pub struct Repeat {
    pub label: Label,
    pub hashes: Vec<Vec<u8>>,
    pub options: Options,
}

struct NewSlot<'a> {
    label: &'a Label,
    target: &'a str,
    result: i64,
}

impl Upload {
    pub fn check(&self) -> Result<()> {
        names::identifier("project name", &self.project)?;
        self.facts.check(&self.commit)?;
        self.run.as_deref().map_or(Ok(()), |run| names::label("run", run))
    }
}

impl Label {
    pub fn check(&self) -> Result<()> {
        names::label("module's name", &self.name)?;
        self.variant.as_deref().map_or(Ok(()), |variant| names::label("variant", variant))?;
        self.compiler.as_deref().map_or(Ok(()), |compiler| names::label("compiler", compiler))
    }
}

impl NewSlot<'_> {
    fn module(&self) -> [&str; 3] {
        [&self.label.name, self.target, self.label.variant.as_deref().unwrap_or_default()]
    }
}

impl Store {
    /// An upload's place in line. Draw it before reading the body.
    pub async fn upload_order(&self) -> Result<i64> {
        let query = sqlx::query_scalar!(r#"select nextval('upload_order') as "order!""#);
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// Fills each module's slot, unless an upload later in `order` has, and gives its job.
    pub async fn upload(
        &self,
        upload: &Upload,
        order: i64,
        modules: Vec<(Label, Contents)>,
        queue_limit: u32,
    ) -> Result<Vec<i64>> {
        upload.check()?;
        let (labels, contents): (Vec<_>, Vec<_>) = modules.into_iter().unzip();
        labels.iter().try_for_each(Label::check)?;
        let contents: Arc<[Contents]> = contents.into();
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, &upload.project).await?;
        let jobs =
            contents::ensure_results(&mut transaction, project, &contents, queue_limit).await?;
        let slot = |at: usize| NewSlot {
            label: &labels[at],
            target: &contents[at].target,
            result: jobs[at],
        };
        let slots = (0..jobs.len()).map(slot).collect();
        self.fill(&mut transaction, project, upload, order, slots).await?;
        transaction.commit().await?;
        Ok(jobs)
    }

    /// Fills the slot of each module whose result the project has, and gives its job. None for one that has to be uploaded.
    /// Another project's results do not count, as a hash is no proof of having the file.
    pub async fn repeat(
        &self,
        upload: &Upload,
        mut modules: Vec<Repeat>,
    ) -> Result<Vec<Option<i64>>> {
        upload.check()?;
        modules.iter().try_for_each(|module| module.label.check())?;
        let key = |it: &mut Repeat| contents::result_key(&mut it.options, &it.hashes);
        let keys = Vec::from_iter(modules.iter_mut().map(key));
        let order = self.upload_order().await?;
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, &upload.project).await?;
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
        let known = known.fetch_all(&mut *transaction).await?;
        let mut jobs = vec![None; modules.len()];
        let mut slots = Vec::new();
        for row in &known {
            let index = row.index as usize;
            slots.push(NewSlot {
                label: &modules[index].label,
                target: &row.target,
                result: row.id,
            });
            jobs[index] = Some(row.id);
        }
        if !slots.is_empty() {
            self.fill(&mut transaction, project, upload, order, slots).await?;
            transaction.commit().await?;
        }
        Ok(jobs)
    }

    /// Of two that name one slot, the first counts.
    async fn fill(
        &self,
        connection: &mut PgConnection,
        project: i64,
        upload: &Upload,
        order: i64,
        mut slots: Vec<NewSlot<'_>>,
    ) -> Result<()> {
        slots.sort_by(|a, b| a.module().cmp(&b.module()));
        slots.dedup_by(|a, b| a.module() == b.module());
        let commit = commits::record(connection, project, &upload.commit, &upload.facts).await?;
        match &upload.run {
            Some(run) => shards::resume(connection, commit, run).await?,
            None => self.queue_notice(connection, commit).await?,
        }
        let modules = ensure_modules(connection, project, &slots).await?;
        let results = Vec::from_iter(slots.iter().map(|slot| slot.result));
        if let Some(run) = &upload.run {
            shards::claim(connection, run, commit, &modules, &results).await?;
        }

        // A file too broken to name its target has a slot of its own, which the mended file clears.
        let query = sqlx::query!(
            "with seen as (
                 insert into result_projects select unnest($3::bigint[]), $6 order by 1
                 on conflict do nothing
             ), mended as (
                 delete from slots
                 where commit_id = $1 and upload_order < $4 and module_id <> all ($2)
                   and module_id = any (array(
                       select (select id from modules broken
                               where (broken.project_id, broken.name, broken.target, broken.variant)
                                   = ($6, own.name, '', own.variant))
                       from modules own where own.id = any ($2)))
             )
             insert into slots as s (commit_id, module_id, result_id, upload_order, compiler, run)
             select $1, module, result, $4, compiler, $7
             from unnest($2::bigint[], $3, $5::text[]) new (module, result, compiler)
             on conflict (commit_id, module_id) do update
             set result_id = excluded.result_id, upload_order = $4, compiler = excluded.compiler,
                 run = $7, posted_at = now()
             where s.upload_order < $4",
            commit,
            &modules,
            &results,
            order,
            Vec::from_iter(slots.iter().map(|slot| slot.label.compiler.as_deref())) as _,
            project,
            upload.run
        );
        query.execute(connection).await?;
        Ok(())
    }
}

/// The id of each slot's module.
async fn ensure_modules(
    connection: &mut PgConnection,
    project: i64,
    slots: &[NewSlot<'_>],
) -> Result<Vec<i64>> {
    let [names, targets, variants] =
        [0, 1, 2].map(|part| Vec::from_iter(slots.iter().map(|slot| slot.module()[part])));
    let find = || {
        sqlx::query_scalar!(
            "select (select id from modules m
                     where (project_id, m.name, m.target, m.variant) = ($1, new.name, new.target, new.variant))
             from unnest($2::text[], $3::text[], $4::text[]) new (name, target, variant)",
            project,
            &names as _,
            &targets as _,
            &variants as _,
        )
    };
    if let Some(ids) = find().fetch_all(&mut *connection).await?.into_iter().collect() {
        return Ok(ids);
    }
    let insert = sqlx::query!(
        "insert into modules (project_id, name, target, variant)
         select $1, * from unnest($2::text[], $3::text[], $4::text[]) on conflict do nothing",
        project,
        &names as _,
        &targets as _,
        &variants as _,
    );
    insert.execute(&mut *connection).await?;
    let ids: Option<Vec<i64>> = find().fetch_all(connection).await?.into_iter().collect();
    Ok(ids.ok_or(sqlx::Error::RowNotFound)?)
}
