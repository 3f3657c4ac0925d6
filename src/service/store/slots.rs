//! A commit's slots, with those that a partial commit inherits.

use model::Options;
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::baseline::{Ancestry, Purpose};
use super::{Commit, JobState, Project, Result, Store};
use crate::service::history::baseline::Source;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Slot {
    #[serde(skip)]
    pub module_id: i64,
    /// The module's name.
    pub name: String,
    /// Null if the files name no target.
    pub target: Option<String>,
    pub variant: Option<String>,
    /// As the uploader named it, else as the files do.
    pub compiler: Option<String>,
    /// The id of the job, and so of the result.
    pub job: i64,
    pub state: JobState,
    /// The analyzer revision that made the result.
    pub revision: Option<i32>,
    /// The ancestor that a partial commit has the slot from.
    pub inherited_from: Option<String>,
    /// Two shards posted different files to it.
    pub contested: bool,
    /// False once pruning has deleted them. The result is then final, and cannot be explained.
    pub has_files: bool,
    #[serde(skip)]
    pub options: Json<Options>,
}

#[derive(Debug, Default)]
pub struct Slots {
    /// By name, target and variant.
    pub slots: Vec<Slot>,
    /// Where a partial commit has the rest from.
    pub ancestry: Option<Ancestry>,
}

impl Store {
    pub async fn slots(&self, project: &Project, commit: &Commit) -> Result<Slots> {
        self.slots_along(project, commit, None).await
    }

    /// `known` is an ancestry of the commit that was just found. It may spare a second walk of a long chain.
    pub(super) async fn slots_along(
        &self,
        project: &Project,
        commit: &Commit,
        known: Option<&Ancestry>,
    ) -> Result<Slots> {
        let ancestry = match known.filter(|known| known.serves_to_inherit) {
            _ if !commit.partial => None,
            Some(known) => Some(known.clone()),
            None => Some(self.ancestry(project, commit, Purpose::Inheriting).await?),
        };
        let mut sources = vec![Source { commit: commit.id, is_passed_over: false }];
        sources.extend(ancestry.iter().flat_map(|ancestry| &ancestry.lineage.sources));
        Ok(Slots { slots: self.slots_of(&sources).await?, ancestry })
    }

    /// Each slot from the first source that has it.
    pub(super) async fn slots_of(&self, sources: &[Source]) -> Result<Vec<Slot>> {
        let (commits, passed_over): (Vec<i64>, Vec<bool>) =
            sources.iter().map(|source| (source.commit, source.is_passed_over)).unzip();
        let query = sqlx::query_as!(
            Slot,
            r#"with nearest as (
                 select distinct on (s.module_id) s.*, place
                 from unnest($1::bigint[], $2::boolean[]) with ordinality source (commit_id, passed_over, place)
                 join slots s using (commit_id)
                 where not passed_over or (select error is null from results where id = s.result_id)
                 order by s.module_id, place
             ), contested as (
                 select commit_id, module_id from slot_claims join commits c on c.id = commit_id
                 where commit_id = any ($1) and shard = any (c.completed_shards)
                 group by 1, 2 having count(distinct result_id) > 1
             )
             select s.module_id, m.name, nullif(m.target, '') as target,
                    nullif(m.variant, '') as variant, coalesce(s.compiler, r.compiler) as compiler,
                    r.id as job, r.state as "state: JobState", r.revision, r.has_files,
                    case when place > 1 then (select name from commits where id = s.commit_id) end
                        as inherited_from,
                    (s.commit_id, s.module_id) in (select * from contested) as "contested!",
                    r.options as "options: Json<Options>"
             from nearest s
             join modules m on m.id = s.module_id
             join results r on r.id = s.result_id
             order by m.name, m.target, m.variant"#,
            &commits,
            &passed_over
        );
        Ok(query.fetch_all(&self.pool).await?)
    }
}
