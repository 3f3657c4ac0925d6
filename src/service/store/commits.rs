//! Recording what is known of a commit, and finding one by what users call it.

use chrono::{DateTime, Datelike, Utc};
use compare::Policy;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::shards::{self, ShardRun};
use super::{Error, Project, Result, Store, announce_progress, branches, names, projects};
use crate::service::history::graph::Graph;

const MAX_PARENTS: usize = 100;
const MAX_ANCESTRY: usize = 10_000;
const MAX_SHARDS: u32 = 10_000;
const SHORTEST_PREFIX: usize = 4;

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: i64,
    pub name: String,
    pub partial: bool,
    /// The commit that a partial one has its other slots from, once that is known.
    pub inherits_from: Option<i64>,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"partial": false})))]
pub struct CommitFacts {
    /// A branch that the commit was pushed to.
    #[schema(min_length = 1, max_length = 512)]
    pub branch: Option<String>,
    /// When `branch` was set to this commit. With it, a force-push can move the branch to an older commit.
    pub pushed_at: Option<DateTime<Utc>>,
    /// The commit that `branch` pointed at before the push, which this one is then held against.
    pub before: Option<String>,
    /// The branch that the commit's pull or merge request targets.
    #[schema(min_length = 1, max_length = 512)]
    pub target_branch: Option<String>,
    /// Its merge base with `target_branch`, or with the default branch. It counts as on that branch, posted to it or not.
    pub merge_base: Option<String>,
    /// Ancestors that touch none of the policy's `[baseline] sources`. One that has no results stands for its parent.
    #[schema(max_items = 10000)]
    pub unchanged: Option<Vec<String>>,
    /// The repository's default branch. It becomes the project's, unless that was set with `PATCH`.
    #[schema(min_length = 1, max_length = 512)]
    pub default_branch: Option<String>,
    /// The branch that the clone's `origin/HEAD` names. It becomes the default branch if nothing else has named one.
    #[schema(min_length = 1, max_length = 512)]
    pub origin_head: Option<String>,
    pub committed_at: Option<DateTime<Utc>>,
    /// The first parent first.
    #[schema(max_items = 100)]
    pub parents: Option<Vec<String>>,
    /// The first parent, its first parent, and so on.
    #[schema(max_items = 10000)]
    pub ancestry: Option<Vec<String>>,
    /// Merges among its ancestors, and the commits that they brought in: each one's id, then its parents'.
    #[schema(max_items = 10000)]
    pub merged: Option<Vec<Vec<String>>>,
    /// How many shards must say that they are complete before the commit is.
    #[schema(maximum = 10000)]
    pub shards: Option<u32>,
    /// The slots that the commit omits are its baseline's.
    pub partial: Option<bool>,
    /// The text of its `wavegauge.toml`. Whatever judges the commit uses it, unless given another.
    pub policy: Option<String>,
    /// A run that begins now. The commit is not complete until this run is, even if it was before.
    pub begin: Option<ShardRun>,
}

impl CommitFacts {
    fn ancestry(&self) -> &[String] {
        self.ancestry.as_deref().unwrap_or_default()
    }

    fn merged(&self) -> &[Vec<String>] {
        self.merged.as_deref().unwrap_or_default()
    }

    fn branches(&self) -> impl Iterator<Item = &String> {
        [&self.branch, &self.target_branch, &self.default_branch, &self.origin_head]
            .into_iter()
            .flatten()
    }

    fn parents(&self) -> &[String] {
        match self.parents.as_deref().unwrap_or_default() {
            [] => self.ancestry().get(..1).unwrap_or_default(),
            parents => parents,
        }
    }

    pub fn check(&self, commit: &str) -> Result<()> {
        let parents = self.parents();
        let ancestry = self.ancestry();
        let unchanged = self.unchanged.as_deref().unwrap_or_default();
        let mut times = self.committed_at.iter().chain(&self.pushed_at);
        let fault = if parents.len() > MAX_PARENTS {
            format!("a commit may have {MAX_PARENTS} parents at most")
        } else if ancestry.len().max(self.merged().len()).max(unchanged.len()) > MAX_ANCESTRY {
            format!("the ancestry may have {MAX_ANCESTRY} commits at most")
        } else if self.merged().iter().any(|ids| !(2..=MAX_PARENTS + 1).contains(&ids.len())) {
            format!("each list in `merged` needs a commit and 1 to {MAX_PARENTS} parents")
        } else if self.shards > Some(MAX_SHARDS) {
            format!("a commit may have {MAX_SHARDS} shards at most")
        } else if !ancestry.is_empty() && parents[0] != ancestry[0] {
            "the ancestry must start with the first parent".to_owned()
        } else if times.any(|time| !(1..=9999).contains(&time.year())) {
            "a time must be in the years 1 to 9999".to_owned()
        } else if (self.pushed_at.is_some() || self.before.is_some()) && self.branch.is_none() {
            "the time of a push needs its branch, and so does `before`".to_owned()
        } else {
            self.branches().try_for_each(|branch| names::label("branch", branch))?;
            let policy = self.policy.as_ref().map(|text| Policy::parse(text.as_bytes()));
            policy.transpose().map_err(|error| Error::Invalid(error.to_string()))?;
            self.begin.as_ref().map(ShardRun::check).transpose()?;
            let others = self.merged().iter().flatten().chain(&self.before).chain(&self.merge_base);
            let mut ids = parents
                .iter()
                .chain(ancestry)
                .chain(unchanged)
                .chain(others)
                .map(String::as_str)
                .chain([commit]);
            return ids.try_for_each(|id| names::identifier("commit id", id));
        };
        Err(Error::Invalid(fault))
    }
}

impl Store {
    /// A commit by its id, a branch's name or a unique prefix of its id, tried in that order.
    pub async fn find_commit(&self, project: &Project, reference: &str) -> Result<Option<Commit>> {
        let matches = sqlx::query!(
            r#"select id as "id!", name as "name!", partial as "partial!", inherits_from, 1 as way
             from commits where project_id = $1 and name = $2
             union all
             select c.id, c.name, c.partial, c.inherits_from, 2 from branches b join commits c on c.id = b.head_id
             where b.project_id = $1 and b.name = $2
             union all
             (select id, name, partial, inherits_from, 3 from commits
              where $3 and project_id = $1 and name > $2 and name < $2 || '~' limit 2)
             order by way"#,
            project.id,
            names::storable(reference),
            reference.len() >= SHORTEST_PREFIX
        )
        .fetch_all(&self.pool)
        .await?;
        match &matches[..] {
            [first, second] if first.way == second.way => Err(Error::Conflict(format!(
                "{reference:?} is ambiguous: both {} and {} start with it",
                first.name, second.name
            ))),
            _ => Ok(matches.into_iter().next().map(|row| Commit {
                id: row.id,
                name: row.name,
                partial: row.partial,
                inherits_from: row.inherits_from,
            })),
        }
    }

    pub async fn commit(&self, project: &Project, reference: &str) -> Result<Commit> {
        self.find_commit(project, reference).await?.ok_or_else(|| {
            Error::NotFound(format!("{} has no commit or branch {reference:?}", project.name))
        })
    }

    /// The commit as it is now.
    pub async fn commit_by_id(&self, id: i64) -> Result<Commit> {
        let query = sqlx::query_as!(
            Commit,
            "select id, name, partial, inherits_from from commits where id = $1",
            id
        );
        let commit = query.fetch_optional(&self.pool).await?;
        commit.ok_or_else(|| Error::NotFound("the commit has been deleted".into()))
    }

    /// Gives the commit's row id.
    pub async fn put_commit(
        &self,
        project: &str,
        commit: &str,
        facts: &CommitFacts,
    ) -> Result<i64> {
        facts.check(commit)?;
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, project).await?;
        let id = record(&mut transaction, project, commit, facts).await?;
        announce_progress(&mut transaction).await?;
        transaction.commit().await?;
        Ok(id)
    }

    /// Records that a shard has posted everything. Gives the commit's row id.
    pub async fn complete_shard(
        &self,
        project: &str,
        commit: &str,
        shard: &str,
        run: Option<&str>,
    ) -> Result<i64> {
        names::identifier("commit id", commit)?;
        names::label("shard", shard)?;
        run.map(|run| names::label("run", run)).transpose()?;
        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, project).await?;
        let id = record(&mut transaction, project, commit, &CommitFacts::default()).await?;
        shards::complete(&mut transaction, id, shard, run).await?;
        self.queue_notice(&mut transaction, id).await?;
        announce_progress(&mut transaction).await?;
        transaction.commit().await?;
        Ok(id)
    }
}

/// Records checked facts, making the commit if need be, and gives its row id.
pub(super) async fn record(
    connection: &mut PgConnection,
    project: i64,
    name: &str,
    facts: &CommitFacts,
) -> Result<i64> {
    if let Some(id) = already_recorded(connection, project, name, facts).await? {
        return Ok(id);
    }
    // Changes to one project's graph take turns, or two could close a cycle between them.
    sqlx::query!("select from projects where id = $1 for no key update", project)
        .execute(&mut *connection)
        .await?;
    let newest_known: Option<i64> =
        sqlx::query_scalar!("select max(id) from commits").fetch_one(&mut *connection).await?;
    let row = sqlx::query!(
        "insert into commits as c (project_id, name, uploaded_at, committed_at, shards, partial, target_branch, merge_base, policy, unchanged)
         values ($1, $2, clock_timestamp(), $3, nullif($4, 0), coalesce($5, false), $6, $7, $8, coalesce($9::text[], '{}'))
         on conflict (project_id, name) do update set
             uploaded_at = coalesce(c.uploaded_at, excluded.uploaded_at),
             committed_at = coalesce($3, c.committed_at),
             shards = nullif(coalesce($4, c.shards), 0),
             partial = coalesce($5, c.partial),
             target_branch = coalesce($6, c.target_branch), policy = coalesce($8, c.policy),
             -- A job that begins anew says again what it built on.
             merge_base = coalesce($7, case when not $10 then c.merge_base end),
             unchanged = coalesce($9, c.unchanged)
         returning id, (select shards from commits was where was.id = c.id) as shards_before,
                   exists (select from commits was where was.id = c.id
                           and (was.time, was.uploaded_at) is distinct from (c.time, c.uploaded_at))
                       as retimed",
        project,
        name,
        facts.committed_at,
        facts.shards.map(|shards| shards as i32),
        facts.partial,
        facts.target_branch,
        facts.merge_base,
        facts.policy,
        facts.unchanged.as_deref(),
        facts.begin.is_some() && facts.partial.is_some()
    )
    .fetch_one(&mut *connection)
    .await?;

    let id = row.id;
    let relinked = link(connection, project, id, facts).await?;
    if !relinked.is_empty() && Graph::of_commits(connection, &relinked).await?.has_cycle() {
        return Err(Error::Conflict(format!(
            "with these parents, {name} or an ancestor of it would be its own ancestor"
        )));
    }
    if row.retimed == Some(true) || relinked.iter().any(|&id| Some(id) <= newest_known) {
        branches::forget_gaps(connection, project).await?;
    }
    if let Some(branch) = &facts.branch {
        branches::add_commit(
            connection,
            project,
            branch,
            id,
            facts.pushed_at,
            facts.before.as_deref(),
        )
        .await?;
    }
    let from_ci = facts.default_branch.as_deref();
    let origin_head = facts.origin_head.as_deref();
    projects::learn_default_branch(connection, project, from_ci, origin_head).await?;
    branches::follow(connection, project, id).await?;
    if let Some(run) = &facts.begin {
        shards::begin(connection, id, run, row.shards_before).await?;
    }
    Ok(id)
}

/// Most uploads repeat what the commit's first said, and need take no lock.
async fn already_recorded(
    connection: &mut PgConnection,
    project: i64,
    name: &str,
    facts: &CommitFacts,
) -> Result<Option<i64>> {
    let is_more = facts.shards.is_some() || facts.partial.is_some() || facts.pushed_at.is_some();
    let names_more = facts.before.is_some()
        || facts.merge_base.is_some()
        || facts.unchanged.is_some()
        || facts.branches().count() > facts.branch.iter().len();
    if is_more
        || names_more
        || facts.policy.is_some()
        || facts.begin.is_some()
        || facts.merged.is_some()
        || !facts.ancestry().is_empty()
    {
        return Ok(None);
    }
    let query = sqlx::query_scalar!(
        "select id from commits c
         where project_id = $1 and name = $2 and uploaded_at is not null
           and ($3::timestamptz is null or committed_at = $3)
           and $4::text[] = array(select (select name from commits where id = parent)
                                  from unnest(c.parents[:cardinality($4)]) parent)
           and ($5::text is null or exists (
               select from branch_commits where commit_id = c.id
               and branch_id = (select id from branches where project_id = $1 and name = $5)))",
        project,
        name,
        facts.committed_at,
        facts.parents(),
        facts.branch
    );
    Ok(query.fetch_optional(connection).await?)
}

/// Sets a commit's parents, and those of each ancestor that has fewer. Gives those that changed.
async fn link(
    connection: &mut PgConnection,
    project: i64,
    commit: i64,
    facts: &CommitFacts,
) -> Result<Vec<i64>> {
    if facts.parents().is_empty() && facts.merged().is_empty() {
        return Ok(Vec::new());
    }
    let named = [facts.parents(), facts.ancestry(), &facts.merged().concat()].concat();
    let rows = sqlx::query!(
        r#"with made as (
             insert into commits (project_id, name) select $1, unnest($2::text[])
             on conflict do nothing returning name, id
         )
         select name as "name!", id as "id!" from made
         union all
         select name, id from commits where project_id = $1 and name = any ($2)"#,
        project,
        &named
    )
    .fetch_all(&mut *connection)
    .await?;
    let by_name: FxHashMap<String, i64> = rows.into_iter().map(|row| (row.name, row.id)).collect();
    let ids = |names: &[String]| -> Vec<i64> { names.iter().map(|name| by_name[name]).collect() };

    // Naming only a merge's first parent does not take away its second.
    let mut changed: Vec<i64> = sqlx::query_scalar!(
"update commits set parents = $2 where id = $1 and parents[:cardinality($2::bigint[])] <> $2
         returning id", commit, &ids(facts.parents()))
    .fetch_all(&mut *connection)
    .await?;
    let ancestors: Vec<i64> = sqlx::query_scalar!(
        "update commits c set parents = array[step.parent]
         from unnest($1::bigint[], ($1::bigint[])[2:]) step (child, parent)
         where c.id = step.child and step.parent is not null and c.parents = '{}'
         returning c.id",
        &ids(facts.ancestry())
    )
    .fetch_all(&mut *connection)
    .await?;
    changed.extend(ancestors);
    let merged = Vec::from_iter(facts.merged().iter().map(|names| ids(names)));
    let merged = sqlx::query_scalar!(
        "update commits c set parents = ids[2:]
         from (select array(select jsonb_array_elements(list)::bigint) as ids
               from jsonb_array_elements($1) list) merged
         where c.id = ids[1] and cardinality(c.parents) < cardinality(ids) - 1
         returning c.id",
        serde_json::json!(merged)
    );
    changed.extend(merged.fetch_all(connection).await?);
    Ok(changed)
}
