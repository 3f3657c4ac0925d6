//! Reading the commit graph.

use sqlx::PgConnection;

use super::{Project, Result, Store, names};
pub(super) use crate::service::history::graph::Graph;
use crate::service::history::graph::{Arrival, Node};

impl Graph {
    pub(super) async fn of_commits(connection: &mut PgConnection, commits: &[i64]) -> Result<Self> {
        // The scalar subquery keeps each step an index look-up, whatever the planner estimates.
        let query = sqlx::query_as!(
            Node,
            "with recursive reached (id) as (
                 select unnest($1::bigint[])
                 union
                 select unnest((select parents from commits c where c.id = reached.id)) from reached
             )
             select id, name, parents, time, uploaded_at from commits
             where id = any (array(select id from reached))",
            commits
        );
        Ok(Self::new(query.fetch_all(connection).await?))
    }

    /// The commits that were posted to a branch and that no later push undid, and their ancestors.
    pub(super) async fn of_branch(
        connection: &mut PgConnection,
        project: i64,
        name: &str,
    ) -> Result<Self> {
        let arrivals = sqlx::query_as!(
            Arrival,
            "select commit_id, pushed_at, posted_at from branch_commits
             where branch_id = (select id from branches where project_id = $1 and name = $2)",
            project,
            names::storable(name)
        )
        .fetch_all(&mut *connection)
        .await?;
        let posted: Vec<i64> = arrivals.iter().map(|arrival| arrival.commit_id).collect();
        Ok(Self::of_commits(connection, &posted).await?.after_pushes(&arrivals))
    }
}

impl Store {
    /// A branch's history, oldest first. Empty if there is no such branch.
    pub async fn line(&self, project: &Project, branch: &str) -> Result<Vec<Node>> {
        Ok(self.branch_graph(project, branch).await?.into_line())
    }

    pub async fn branch_graph(&self, project: &Project, branch: &str) -> Result<Graph> {
        Graph::of_branch(&mut *self.pool.acquire().await?, project.id, branch).await
    }

    /// A commit and all that it descends from.
    pub async fn ancestors(&self, commit: i64) -> Result<Graph> {
        Graph::of_commits(&mut *self.pool.acquire().await?, &[commit]).await
    }
}
