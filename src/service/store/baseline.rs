//! Reading a commit's ancestors until its baseline is found.

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::{Commit, Project, Result, Store};
use crate::service::history::baseline::{self, Lineage, Placement, Search, Standing};
use crate::service::history::graph::Node;

/// A commit's lineage on one branch.
#[derive(Clone, Debug)]
pub struct Ancestry {
    pub lineage: Lineage,
    pub branch: String,
    /// To be said if the lineage has no whole build.
    pub why_none: String,
    /// It is the same for either purpose.
    pub serves_to_inherit: bool,
}

/// What the ancestors are wanted for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Inheriting,
    /// With the branch that the request says the commit is to be merged into.
    Comparing(Option<&'a str>),
}

impl Store {
    pub(super) async fn ancestry(
        &self,
        project: &Project,
        commit: &Commit,
        purpose: Purpose<'_>,
    ) -> Result<Ancestry> {
        let into = if let Purpose::Comparing(into) = purpose { into } else { None };
        let (branch, merge_base) = self.branch_to_search(project, commit.id, into).await?;
        let graph = Graph::of_branch(&mut *self.pool.acquire().await?, project.id, &branch).await?;
        let ancestors = match graph.up_to(commit.id) {
            Some(ancestors) => ancestors,
            None => self.ancestors(commit.id).await?,
        };
        let mut line = graph.clone().into_line();
        let mut reached = graph.ancestors_of(line.iter().map(|node| node.id));
        let merge_base = merge_base.filter(|&base| ancestors.contains(base) && base != commit.id);
        if let Some(base) = merge_base.filter(|base| !reached.contains(base)) {
            // The branch has gone on since it was last built.
            let newer = Vec::from_iter(
                ancestors.first_parents(base).take_while(|it| !reached.contains(&it.id)),
            );
            line.extend(newer.into_iter().rev().cloned());
            reached.extend(ancestors.ancestors_of([base]));
        }
        let mut candidates = baseline::candidates(commit.id, &ancestors, &line, &reached);
        candidates
            .retain(|(_, placement)| merge_base.is_none() || *placement != Placement::Unknown);
        let own = self.standings(&[commit.id], &branch).await?.remove(&commit.id);
        let mut pushed =
            own.filter(|own| own.before.is_some() || line.iter().any(|node| node.id == commit.id));

        // After a force-push, what the branch was before is no ancestor. Nothing is inherited from it.
        let before = pushed.as_ref().and_then(|pushed| pushed.before.clone());
        let replaced = before.filter(|name| {
            matches!(purpose, Purpose::Comparing(_))
                && *name != commit.name
                && candidates.iter().all(|(node, _)| node.name != *name)
        });
        let serves_to_inherit = into.is_none() && replaced.is_none();
        let (former, mut unposted) =
            (self.posted_ancestors(project, replaced.as_deref()).await?, None);
        match &former {
            Some((tip, graph)) => {
                candidates =
                    graph.first_parents(*tip).map(|node| (node, Placement::OnLine)).collect();
                pushed = None;
            }
            None => unposted = replaced,
        }

        let mut search = Search::new(&branch, &candidates, pushed.as_ref());
        search.lineage.skipped.extend(unposted);
        self.visit(&mut search, &candidates, &branch).await?;
        let lineage = search.lineage;
        let why_none = baseline::why_none(&commit.name, &branch, &ancestors, &lineage);
        Ok(Ancestry { lineage, branch, why_none, serves_to_inherit })
    }

    /// The branch that the commit is to be merged into if that has results, and otherwise the default branch. With it
    /// comes the merge base that the uploader gave for it.
    async fn branch_to_search(
        &self,
        project: &Project,
        commit: i64,
        into: Option<&str>,
    ) -> Result<(String, Option<i64>)> {
        let query = sqlx::query!(
            "select b.name as \"branch?\", c.target_branch,
                    (select id from commits where project_id = c.project_id and name = c.merge_base) as merge_base
             from commits c left join branches b on b.project_id = c.project_id
              and b.name = coalesce($2, case when not exists (
                 select from branch_commits join branches on id = branch_id
                 where commit_id = $1 and name = $3) then c.target_branch end)
             where c.id = $1",
            commit,
            into.map(super::names::storable),
            project.default_branch
        );
        let row = query.fetch_one(&self.pool).await?;
        let [branch, meant] = [row.branch, row.target_branch]
            .map(|name| name.unwrap_or(project.default_branch.clone()));
        let merge_base = row.merge_base.filter(|_| branch == meant);
        Ok((branch, merge_base))
    }

    /// The commit of this name and its ancestors, if it was posted.
    async fn posted_ancestors(
        &self,
        project: &Project,
        name: Option<&str>,
    ) -> Result<Option<(i64, Graph)>> {
        let Some(name) = name else { return Ok(None) };
        let query = sqlx::query_scalar!(
            "select id from commits where project_id = $1 and name = $2 and uploaded_at is not null",
            project.id,
            name
        );
        match query.fetch_optional(&self.pool).await? {
            Some(id) => Ok(Some((id, self.ancestors(id).await?))),
            None => Ok(None),
        }
    }

    async fn visit(
        &self,
        search: &mut Search<'_>,
        mut candidates: &[(&Node, Placement)],
        branch: &str,
    ) -> Result<()> {
        // The nearest nearly always serves, and a commit's status costs a look at each of its slots.
        let mut batch_size = 1;
        while let Some(batch) = candidates.split_off(..candidates.len().min(batch_size))
            && !batch.is_empty()
        {
            batch_size = (batch_size * 4).min(256);
            let posted = batch.iter().filter(|(node, _)| node.uploaded_at.is_some());
            let standings =
                self.standings(&Vec::from_iter(posted.map(|(node, _)| node.id)), branch).await?;
            if batch.iter().any(|&each| search.visit(each, standings.get(&each.0.id)).is_break()) {
                break;
            }
        }
        Ok(())
    }

    async fn standings(&self, commits: &[i64], branch: &str) -> Result<FxHashMap<i64, Standing>> {
        let rows = sqlx::query!(
            r#"select c.id,
                      (select before from branch_commits join branches b on b.id = branch_id
                       where commit_id = c.id and b.name = $2) as before,
                      coalesce(greatest(c.uploaded_at,
                          (select max(posted_at) from slots where commit_id = c.id),
                          (select max(greatest(began_at, ended_at)) from shard_runs where commit_id = c.id)
                      ) < now() - interval '1 hour', true) as "is_silent!"
               from commits c where c.id = any ($1)"#,
            commits,
            branch
        );
        let rows = rows.fetch_all(&self.pool).await?;
        let mut rows = FxHashMap::from_iter(rows.into_iter().map(|row| (row.id, row)));
        let standings = self.summaries(commits).await?.into_iter().filter_map(|summary| {
            let row = rows.remove(&summary.id)?;
            let (status, partial, branches) = (summary.status, summary.partial, summary.branches);
            let (is_silent, before) = (row.is_silent, row.before);
            Some((summary.id, Standing { status, partial, is_silent, branches, before }))
        });
        Ok(standings.collect())
    }
}
