//! Deleting projects, old branches, and whatever only they used.

use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres, query};
use wildmatch::WildMatch;

use super::graph::Graph;
use super::{CLEANUP_LOCK, Project, Result, Store};

/// The names under which `submit` posts pull and merge requests.
const REQUEST_BRANCHES: [&str; 2] = ["pull/*", "merge-requests/*"];

/// What a pruning lets go of.
pub struct Retention {
    /// Nothing that was posted to within this many days.
    pub days: u32,
    /// Patterns for the branches that may go besides those of requests.
    pub branches: Vec<String>,
    /// Commits that are on no branch may go too.
    pub branchless: bool,
    /// Files that were last posted this many days ago.
    pub file_days: Option<u32>,
}

/// How many of each were deleted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pruning {
    pub branches: u64,
    pub commits: u64,
    pub results: u64,
    pub blobs: u64,
}

/// The bytes of the files' table.
pub struct FileSpace {
    pub total: u64,
    /// Those that hold nothing, at the least.
    pub unused: u64,
}

impl Store {
    pub async fn delete_project(&self, project: &Project) -> Result<Pruning> {
        let mut transaction = self.pool.begin().await?;
        hold_uploads(&mut transaction).await?;
        let id = project.id;
        let revoke = query!(
            "update tokens set revoked_at = coalesce(revoked_at, now()) where project_id = $1",
            id
        );
        revoke.execute(&mut *transaction).await?;
        let branches =
            count(&mut transaction, query!("delete from branches where project_id = $1", id))
                .await?;
        let commits =
            count(&mut transaction, query!("delete from commits where project_id = $1", id))
                .await?;
        query!("delete from projects where id = $1", id).execute(&mut *transaction).await?;
        let (results, blobs) = delete_unused(&mut transaction).await?;
        transaction.commit().await?;
        Ok(Pruning { branches, commits, results, blobs })
    }

    /// Deletes old branches, then the commits that only they led to, then what no slot refers to.
    pub async fn prune(
        &self,
        project: Option<i64>,
        retention: &Retention,
        dry_run: bool,
    ) -> Result<Pruning> {
        let mut transaction = self.pool.begin().await?;
        hold_uploads(&mut transaction).await?;
        let projects = sqlx::query_scalar!(
            "select id from projects where $1::bigint is null or id = $1 order by id for no key update",
            project
        );
        let mut pruning = Pruning::default();
        for project in projects.fetch_all(&mut *transaction).await? {
            prune_history(&mut transaction, project, retention, &mut pruning).await?;
        }
        if let Some(days) = retention.file_days {
            release_files(&mut transaction, project, days).await?;
        }
        (pruning.results, pruning.blobs) = delete_unused(&mut transaction).await?;
        if !dry_run {
            transaction.commit().await?;
        }
        Ok(pruning)
    }

    /// Lets the tables that grow with uploads reuse the space of deleted rows.
    pub async fn vacuum(&self) -> Result<()> {
        const TABLES: &str = "vacuum blobs, results, pages, page_texts, page_kernels, result_pages, slots, inherited_slots";
        sqlx::raw_sql(TABLES).execute(&self.pool).await?;
        Ok(())
    }

    /// Rewrites the files' table with no holes.
    pub async fn compact_files(&self) -> Result<()> {
        sqlx::raw_sql("vacuum full blobs").execute(&self.pool).await?;
        Ok(())
    }

    pub async fn file_space(&self) -> Result<FileSpace> {
        let query = query!(
            r#"select pg_total_relation_size('blobs') as "total!",
                      greatest(0, pg_table_size('blobs') - coalesce(sum(octet_length(zstd) + 200), 0) * 1.1)::bigint
                          as "unused!"
               from blobs"#
        );
        let row = query.fetch_one(&self.pool).await?;
        Ok(FileSpace { total: row.total as u64, unused: row.unused as u64 })
    }
}

/// Makes uploads wait until the transaction ends. Reads go on.
async fn hold_uploads(connection: &mut PgConnection) -> Result<()> {
    query!("select pg_advisory_xact_lock($1)", CLEANUP_LOCK).execute(connection).await?;
    Ok(())
}

/// Makes clean-ups wait until the transaction ends. Take it before any row's lock.
pub(super) async fn hold_off(connection: &mut PgConnection) -> Result<()> {
    query!("select pg_advisory_xact_lock_shared($1)", CLEANUP_LOCK).execute(connection).await?;
    Ok(())
}

async fn prune_history(
    connection: &mut PgConnection,
    project: i64,
    retention: &Retention,
    pruning: &mut Pruning,
) -> Result<()> {
    let days = f64::from(retention.days);
    let quiet = query!(
        "select b.id, b.name from branches b join projects p on p.id = b.project_id
         where p.id = $1 and b.name <> p.default_branch and b.updated_at < now() - $2 * interval '1 day'",
        project,
        days
    );
    let patterns = retention.branches.iter().map(String::as_str).chain(REQUEST_BRANCHES);
    let patterns = Vec::from_iter(patterns.map(WildMatch::new));
    let mut branches = Vec::new();
    for branch in quiet.fetch_all(&mut *connection).await? {
        if patterns.iter().any(|pattern| pattern.matches(&branch.name)) {
            branches.push(branch.id);
        }
    }

    let wanted = sqlx::query_scalar!(
        "select id from commits c
         where project_id = $1 and uploaded_at is not null
           and (uploaded_at >= now() - $2 * interval '1 day'
                or coalesce((select bool_or(branch_id <> all ($3)) from branch_commits where commit_id = c.id), not $4))",
        project,
        days,
        &branches,
        retention.branchless
    );
    let wanted = wanted.fetch_all(&mut *connection).await?;
    let kept = Vec::from_iter(Graph::of_commits(connection, &wanted).await?.ids());
    let delete = query!("delete from branches where id = any ($1)", &branches);
    pruning.branches += count(connection, delete).await?;
    let delete = query!(
        "delete from commits c where project_id = $1
         and not exists (select from unnest($2::bigint[]) kept where kept = c.id)",
        project,
        &kept
    );
    pruning.commits += count(connection, delete).await?;
    Ok(())
}

/// Lets go of the files of finished results that were last posted `days` ago, and that no branch's head or other project has.
async fn release_files(
    connection: &mut PgConnection,
    project: Option<i64>,
    days: u32,
) -> Result<()> {
    let release = query!(
        "update results r set has_files = false
         where has_files and state in ('done', 'failed') and not exists (
             select from slots s join commits c on c.id = s.commit_id
             where s.result_id = r.id
               and (coalesce(s.posted_at, c.uploaded_at) >= now() - $2 * interval '1 day'
                    or c.project_id <> $1 or c.id in (select head_id from branches)))
           and not exists (select from inherited_slots i join branches on head_id = i.commit_id
                           where i.result_id = r.id)",
        project,
        f64::from(days)
    );
    release.execute(connection).await?;
    Ok(())
}

/// Counts the results and the blobs. A job whose result is gone ends as soon as it is taken.
async fn delete_unused(connection: &mut PgConnection) -> Result<(u64, u64)> {
    query!(
        "delete from modules m where not exists (select from slots where module_id = m.id)
         and not exists (select from inherited_slots where module_id = m.id)"
    )
    .execute(&mut *connection)
    .await?;
    let results = query!(
        "delete from results r where not exists (select from slots where result_id = r.id)
         and not exists (select from inherited_slots where result_id = r.id)"
    );
    let blobs = query!(
        "delete from blobs b
         where not exists (select from results, unnest(files) file where has_files and file = b.sha256)"
    );
    let counts = (count(connection, results).await?, count(connection, blobs).await?);
    query!("delete from pages p where not exists (select from result_pages where page_id = p.id)")
        .execute(&mut *connection)
        .await?;
    query!(
        "delete from page_texts t where not exists (select from result_pages where text_id = t.id)"
    )
    .execute(connection)
    .await?;
    Ok(counts)
}

async fn count(
    connection: &mut PgConnection,
    query: Query<'_, Postgres, PgArguments>,
) -> Result<u64> {
    Ok(query.execute(connection).await?.rows_affected())
}
