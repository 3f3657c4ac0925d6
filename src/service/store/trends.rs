//! What a trend reads: modules, their slots at some commits, and the figures of those slots' results.

use rustc_hash::FxHashMap;

use super::figures::name_hash;
use super::{Commit, KernelRow, Project, Result, Store, names};

pub struct ModuleRow {
    pub id: i64,
    pub name: String,
    pub target: String,
    pub variant: Option<String>,
}

pub struct SlotRow {
    pub commit_id: i64,
    pub module_id: i64,
    pub result_id: i64,
    pub compiler: Option<String>,
}

pub struct ResultRow {
    pub revision: Option<i32>,
    pub has_files: bool,
    pub rules: Option<String>,
    pub compiler: Option<String>,
    pub kernels: Vec<KernelRow>,
}

impl Store {
    /// The modules with the name, the target and the variant that are given, and that have ever had the kernel.
    pub async fn modules(
        &self,
        project: &Project,
        [name, target, variant]: [Option<&str>; 3],
        kernel: Option<&str>,
    ) -> Result<Vec<ModuleRow>> {
        let query = sqlx::query_as!(
            ModuleRow,
            "select id, name, target, nullif(variant, '') as variant from modules
             where project_id = $1 and ($2::text is null or name = $2)
               and ($3::text is null or target = $3) and ($4::text is null or variant = $4)
               and ($5::bigint is null or id = any (array(
                   select distinct module_id from slots where result_id = any (array(
                       select result_id from kernels where name_hash = $5 or display_hash = $5)))))
             order by name, target, modules.variant",
            project.id,
            name.map(names::storable),
            target.map(names::storable),
            variant.map(names::storable),
            kernel.map(name_hash)
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn posted_slots(&self, commits: &[i64], modules: &[i64]) -> Result<Vec<SlotRow>> {
        let query = sqlx::query_as!(
            SlotRow,
            "select commit_id, module_id, result_id, compiler from slots
             where commit_id = any ($1) and module_id = any ($2)",
            commits,
            modules
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Each with the functions that have that name. With no name, with its kernels, or all its `functions`.
    pub async fn result_rows(
        &self,
        mut ids: Vec<i64>,
        name: Option<&str>,
        functions: bool,
    ) -> Result<FxHashMap<i64, ResultRow>> {
        let mut results = FxHashMap::default();
        if ids.is_empty() {
            return Ok(results);
        }
        ids.sort_unstable();
        ids.dedup();
        let query = sqlx::query!(
            "select id, revision, has_files, rules, compiler from results where id = any ($1)",
            &ids
        );
        for row in query.fetch_all(&self.pool).await? {
            let result = ResultRow {
                revision: row.revision,
                has_files: row.has_files,
                rules: row.rules,
                compiler: row.compiler,
                kernels: Vec::new(),
            };
            results.insert(row.id, result);
        }

        // The columns are those of the table of figures, so these two are checked only when they run.
        let select = match name {
            Some(kernel) => sqlx::query_as(
                "select *, 0::bigint as slot from kernels
                 where result_id = any ($1) and (name_hash = $2 or display_hash = $2)
                   and $3 in (name, display_name)
                 order by position",
            )
            .bind(&ids)
            .bind(name_hash(kernel))
            .bind(names::storable(kernel)),
            None => sqlx::query_as(
                "select *, 0::bigint as slot from kernels where result_id = any ($1) and ($2 or kind <> 'function')
                 order by position",
            )
            .bind(&ids)
            .bind(functions),
        };
        let kernels: Vec<KernelRow> = select.fetch_all(&self.pool).await?;
        for kernel in kernels {
            if let Some(result) = results.get_mut(&kernel.result_id) {
                result.kernels.push(kernel);
            }
        }
        Ok(results)
    }

    /// The first of the commits that was built whole, or that posted the module.
    pub async fn first_to_build(&self, commits: &[i64], module: &str) -> Result<Option<Commit>> {
        let query = sqlx::query_as!(
            Commit,
            r#"select id as "id!", name, partial, inherits_from from unnest($1::bigint[]) with ordinality beyond (id, place)
             join commits c using (id)
             where exists (select from slots join modules m on m.id = module_id
                           where commit_id = c.id and (not c.partial or m.name = $2))
             order by place limit 1"#,
            commits,
            module
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }
}
