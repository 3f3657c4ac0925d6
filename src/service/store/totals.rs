//! The kernels of whole commits, summed up.

use analyzer::REVISION;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Result, Store};

/// What tells one group of kernels from another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grouping {
    pub target: bool,
    pub module: bool,
    pub variant: bool,
    pub template: bool,
}

/// One group's kernels and shaders. What they are not grouped by is null, and a stub counts only in `stubs`.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Sums {
    #[serde(skip)]
    pub commit_id: i64,
    pub target: Option<String>,
    pub module: Option<String>,
    pub variant: Option<String>,
    pub template: Option<String>,
    pub kernels: i64,
    pub stubs: i64,
    pub measured_kernels: i64,
    pub spilling_kernels: i64,
    pub unlaunchable_kernels: i64,
    pub mean_waves: Option<f64>,
    pub vgpr_spills: i64,
    pub sgpr_spills: i64,
    pub scratch_bytes: i64,
    pub instructions: i64,
    /// Those that 4 more VGPRs or SGPRs, or 512 more bytes of LDS, would cost a wave.
    pub cliff_kernels: i64,
}

impl Store {
    /// The commits' results that have yet to be analysed, or have to be again, each after its commit.
    pub async fn outdated_results(
        &self,
        commits: &[i64],
        modules: &[i64],
    ) -> Result<Vec<(i64, i64)>> {
        let query = sqlx::query!(
            r#"select commit_id as "commit!", r.id from commit_slots join results r on r.id = result_id
             where commit_id = any ($1) and module_id = any ($2) and has_files and revision is distinct from $3"#,
            commits,
            modules,
            REVISION
        );
        let rows = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|row| (row.commit, row.id)).collect())
    }

    /// With what partial commits inherit. A result that commits share is summed once.
    pub async fn sums(&self, commits: &[i64], modules: &[i64], by: Grouping) -> Result<Vec<Sums>> {
        let query = sqlx::query_as!(
            Sums,
            r#"with chosen as (
                 select commit_id, module_id, result_id from commit_slots
                 where commit_id = any ($1) and module_id = any ($2)
             ), parts as (
                 select result_id, case when $6 then template end as template, stub is distinct from 1 as works,
                        count(*) as kernels, count(*) filter (where basis = 'measured') as measured,
                        count(*) filter (where spills) as spilling, count(*) filter (where at_cliff) as at_cliff,
                        count(*) filter (where waves = 0) as unlaunchable,
                        count(waves) as with_waves, sum(waves) as waves, sum(vgpr_spills) as vgpr_spills,
                        sum(sgpr_spills) as sgpr_spills, sum(scratch_bytes) as scratch_bytes,
                        sum(instructions) as instructions
                 from kernels where result_id = any (array(select distinct result_id from chosen)) and kind <> 'function'
                 group by 1, 2, 3
             )
             select commit_id as "commit_id!", case when $3 then m.target end as target,
                    case when $4 then m.name end as module, case when $5 then nullif(m.variant, '') end as variant,
                    template,
                    coalesce(sum(kernels) filter (where works), 0)::bigint as "kernels!",
                    coalesce(sum(kernels) filter (where not works), 0)::bigint as "stubs!",
                    coalesce(sum(measured) filter (where works), 0)::bigint as "measured_kernels!",
                    coalesce(sum(spilling) filter (where works), 0)::bigint as "spilling_kernels!",
                    coalesce(sum(unlaunchable) filter (where works), 0)::bigint as "unlaunchable_kernels!",
                    (sum(waves) filter (where works) / nullif(sum(with_waves) filter (where works), 0))::double precision
                        as mean_waves,
                    coalesce(sum(vgpr_spills) filter (where works), 0)::bigint as "vgpr_spills!",
                    coalesce(sum(sgpr_spills) filter (where works), 0)::bigint as "sgpr_spills!",
                    coalesce(sum(scratch_bytes) filter (where works), 0)::bigint as "scratch_bytes!",
                    coalesce(sum(instructions) filter (where works), 0)::bigint as "instructions!",
                    coalesce(sum(at_cliff) filter (where works), 0)::bigint as "cliff_kernels!"
             from chosen join modules m on m.id = module_id join parts using (result_id)
             group by 1, 2, 3, 4, 5 order by 1, 2, 3, 4, 5"#,
            commits,
            modules,
            by.target,
            by.module,
            by.variant,
            by.template
        );
        Ok(query.fetch_all(&self.pool).await?)
    }
}
