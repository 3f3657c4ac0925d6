//! The queries that only the dashboard needs. Each reads one commit's kernels, however long the history.

use model::Range;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, FromRow};

use super::figures::Figures;
use super::{Branch, Project, Result, Slot, Store, names};

/// The kernels and shaders of the results in `$1`, each with its slot's place in that list, from 1.
const KERNELS: &str =
    "from unnest($1::bigint[], $2::text[]) with ordinality slot (result_id, module, place)
                       join kernels using (result_id) where kind <> 'function'";
const SPILLS: &str = "vgpr_spills > 0";
/// A kernel that spills is over its cliff already.
const HAS_A_WAVE_TO_LOSE: &str = "waves > 1 and coalesce(vgpr_spills, 0) = 0";
/// It is at a cliff when 2 VGPRs, or 5% of its LDS, are all that it may add.
const HAS_LITTLE_ROOM: &str =
    "(vgpr_headroom <= 2 or lds_headroom * 100 < (lds_bytes + coalesce(dynamic_lds_bytes, 0)) * 5)";
const IS_FULL: &str = "'hardware' = any (limited_by)";

/// Which kernels to list, and in what order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ranking {
    /// All, fewest waves first.
    #[default]
    Occupancy,
    /// All, most VGPRs first.
    Registers,
    /// All, by module and name.
    Name,
    /// Those that spill VGPRs, most first.
    Spills,
    /// Those that have a wave to lose, nearest first.
    Cliff,
    /// Those of them that are at one.
    AtCliff,
    /// Those that nothing but the hardware limits, by module and name.
    Full,
}

#[derive(Debug, FromRow)]
pub struct KernelRow {
    /// The index of its slot.
    #[sqlx(try_from = "i64")]
    pub slot: usize,
    pub name: String,
    pub display_name: String,
    pub basis: String,
    pub lower_bound: bool,
    pub limited_by: Vec<String>,
    pub vgpr_headroom: Option<i64>,
    pub lds_headroom: Option<i64>,
    /// LDS is nearer to costing it a wave than VGPRs are.
    pub lds_is_nearer: bool,
    pub is_at_cliff: bool,
    pub forecast: Option<Json<Range>>,
    /// How many kernels the whole list has.
    pub total: i64,
    #[sqlx(flatten)]
    pub figures: Figures,
}

#[derive(Debug, FromRow)]
pub struct Census {
    pub kernels: i64,
    pub measured: i64,
    /// Limited by nothing but the hardware.
    pub full: i64,
    pub spilling: i64,
    pub at_cliff: i64,
    pub cannot_launch: i64,
}

impl Store {
    /// `search` is words that must all be in a kernel's names, its module's or its target's.
    pub async fn ranked_kernels(
        &self,
        slots: &[Slot],
        ranking: Ranking,
        search: &str,
        rows: std::ops::Range<u32>,
    ) -> Result<Vec<KernelRow>> {
        // Headroom as a share of what is used, so that VGPRs and LDS can be ranked together.
        const VGPR_MARGIN: &str = "vgpr_headroom::real / nullif(total_vgprs, 0)";
        const LDS_MARGIN: &str =
            "lds_headroom::real / nullif(lds_bytes + coalesce(dynamic_lds_bytes, 0), 0)";
        let (at_cliff, nearest) = (
            format!("{HAS_A_WAVE_TO_LOSE} and {HAS_LITTLE_ROOM}"),
            format!("least({VGPR_MARGIN}, {LDS_MARGIN}), waves"),
        );
        let (only, order) = match ranking {
            Ranking::Occupancy => ("true", "waves, vgpr_spills desc nulls last"),
            Ranking::Registers => ("true", "total_vgprs desc nulls last"),
            Ranking::Name => ("true", "place, display_name"),
            Ranking::Full => (IS_FULL, "place, display_name"),
            Ranking::Spills => (SPILLS, "vgpr_spills desc"),
            Ranking::Cliff => (HAS_A_WAVE_TO_LOSE, &*nearest),
            Ranking::AtCliff => (&*at_cliff, &*nearest),
        };
        let select = format!(
            "select place - 1 as slot, kernels.*, count(*) over () as total,
                    coalesce({at_cliff}, false) as is_at_cliff,
                    coalesce({LDS_MARGIN} < {VGPR_MARGIN}, false) as lds_is_nearer
             {KERNELS} and {only} and not exists (
                 select from unnest($3::text[]) word
                 where strpos(lower(concat_ws(' ', module, name, display_name)), lower(word)) = 0)
             order by {order}, place, position offset $4 limit $5"
        );
        let (results, labels) = columns(slots);
        let words: Vec<String> = search.split_whitespace().map(names::storable).collect();
        let query = sqlx::query_as(AssertSqlSafe(select)).bind(results).bind(labels).bind(words);
        let query = query.bind(i64::from(rows.start)).bind(rows.len() as i64);
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn census(&self, slots: &[Slot]) -> Result<Census> {
        let select = format!(
            "select count(*) as kernels,
                    count(*) filter (where basis = 'measured') as measured,
                    count(*) filter (where {IS_FULL}) as \"full\",
                    count(*) filter (where {SPILLS}) as spilling,
                    count(*) filter (where waves = 0) as cannot_launch,
                    count(*) filter (where {HAS_A_WAVE_TO_LOSE} and {HAS_LITTLE_ROOM}) as at_cliff
             {KERNELS}"
        );
        let (results, labels) = columns(slots);
        let query = sqlx::query_as(AssertSqlSafe(select)).bind(results).bind(labels);
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// The id of the commit that a branch points at.
    pub async fn branch_head(&self, project: &Project, branch: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar!(
            "select c.name from branches b join commits c on c.id = b.head_id
             where b.project_id = $1 and b.name = $2",
            project.id,
            names::storable(branch)
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// The first parent of each of these commits that has one.
    pub async fn first_parents(
        &self,
        project: &Project,
        commits: &[String],
    ) -> Result<FxHashMap<String, String>> {
        let query = sqlx::query!(
            "select c.name, p.name as parent from commits c join commits p on p.id = c.parents[1]
             where c.project_id = $1 and c.name = any ($2)",
            project.id,
            commits
        );
        Ok(query
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|row| (row.name, row.parent))
            .collect())
    }

    /// The default branch, then those that moved last.
    pub async fn active_branches(&self, project: &Project, limit: u32) -> Result<Vec<Branch>> {
        let query = sqlx::query_as!(
            Branch,
            "select b.name, c.name as head, b.updated_at
             from branches b join commits c on c.id = b.head_id
             where b.project_id = $1 order by b.name = $2 desc, b.updated_at desc limit $3",
            project.id,
            project.default_branch,
            i64::from(limit)
        );
        Ok(query.fetch_all(&self.pool).await?)
    }
}

/// Each slot's result, and the words by which a search finds the slot.
fn columns(slots: &[Slot]) -> (Vec<i64>, Vec<String>) {
    let label = |slot: &Slot| {
        let [target, variant] = [&slot.target, &slot.variant].map(|s| s.as_deref().unwrap_or(""));
        format!("{} {target} {variant}", slot.name)
    };
    slots.iter().map(|slot| (slot.job, label(slot))).unzip()
}
