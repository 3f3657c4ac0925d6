//! A branch's line from its head back, read only as far as a page needs.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};

use super::{Error, Project, Result, Store, names};
use crate::service::history::graph::Node;

/// Gives the commits of a line that were posted, newest first.
#[derive(Clone, Debug, Default)]
pub struct Line {
    read: VecDeque<Node>,
    /// None once the oldest commit has been read.
    rest: Option<Rest>,
}

#[derive(Clone, Debug)]
struct Rest {
    project: Project,
    branch: String,
    /// The last commit that was read. None at the head.
    after: Option<String>,
    /// That commit is still to be given.
    is_inclusive: bool,
    since: Option<DateTime<Utc>>,
}

impl Line {
    /// The commits before the cursor, but none from before `since`.
    pub fn of_branch(
        project: &Project,
        branch: &str,
        cursor: Option<&str>,
        since: Option<DateTime<Utc>>,
    ) -> Self {
        let (project, branch) = (project.clone(), names::storable(branch));
        let rest = Rest {
            project,
            branch,
            after: cursor.map(names::storable),
            is_inclusive: false,
            since,
        };
        Self { read: VecDeque::new(), rest: Some(rest) }
    }

    /// That commit, and those before it.
    pub fn from_commit(project: &Project, branch: &str, commit: &str) -> Self {
        let mut line = Self::of_branch(project, branch, Some(commit), None);
        if let Some(rest) = &mut line.rest {
            rest.is_inclusive = true;
        }
        line
    }

    /// A line that is in memory already, oldest first.
    pub fn of_nodes(nodes: &[Node]) -> Self {
        let posted = nodes.iter().rev().filter(|node| node.uploaded_at.is_some());
        Self { read: posted.cloned().collect(), rest: None }
    }

    /// The next commits: fewer than `count` only at the line's end.
    pub async fn take(&mut self, store: &Store, count: usize) -> Result<Vec<Node>> {
        // One more tells whether the line ends here. Commits that were never posted may take many more.
        let mut steps = (count + 1).saturating_sub(self.read.len());
        while self.read.len() <= count
            && let Some(rest) = self.rest.take()
        {
            let (nodes, more) = rest.read(store, steps).await?;
            let (after, since) = (nodes.last().map(|node| node.name.clone()), rest.since);
            let wanted = |node: &Node| node.uploaded_at.is_some() && node.time >= since;
            self.read.extend(nodes.into_iter().filter(wanted));
            self.rest = more.then_some(Rest { after, is_inclusive: false, ..rest });
            steps *= 4;
        }
        Ok(self.read.drain(..count.min(self.read.len())).collect())
    }

    pub fn has_ended(&self) -> bool {
        self.read.is_empty() && self.rest.is_none()
    }
}

impl Rest {
    /// The next commits, posted or not, and whether there may be more.
    async fn read(&self, store: &Store, steps: usize) -> Result<(Vec<Node>, bool)> {
        let mut nodes = self.walk(store, steps).await?;
        let more = nodes.len() > steps;
        if nodes.is_empty() {
            nodes = store.line(&self.project, &self.branch).await?;
            nodes.reverse();
        }
        if let Some(after) = &self.after {
            let place = nodes.iter().position(|node| node.name == *after);
            nodes.drain(..place.ok_or_else(Error::bad_cursor)? + usize::from(!self.is_inclusive));
        }
        Ok((nodes, more))
    }

    /// From `after` itself. Empty if the branch's gaps are out of date.
    async fn walk(&self, store: &Store, steps: usize) -> Result<Vec<Node>> {
        // The `limit` keeps each step an index look-up, whatever the planner estimates.
        let query = sqlx::query_as!(
            Node,
            r#"with recursive walk as (
                 select b.id as branch_id, 0::bigint as step, c.id, c.name, parents, time, uploaded_at
                 from branches b join commits c on c.id = case when $3::text is null then b.head_id
                     else (select id from commits where project_id = $1 and name = $3) end
                 where b.project_id = $1 and b.name = $2 and b.walkable
                 union all
                 select branch_id, step + 1, previous.* from walk, lateral (
                     select id, name, parents, time, uploaded_at from commits
                     where id = coalesce((select previous_id from branch_gaps g
                                          where g.branch_id = walk.branch_id and commit_id = walk.id),
                                         walk.parents[1])
                     limit 1) previous
                 where step < $4
             )
             select id as "id!", name as "name!", parents as "parents!", time, uploaded_at
             from walk order by step"#,
            self.project.id,
            self.branch,
            self.after,
            steps as i64
        );
        Ok(query.fetch_all(&store.pool).await?)
    }
}

impl Store {
    /// The commits from `first` to `last`, posted or not. None if a walk back along the branch does not join them.
    pub async fn stretch(
        &self,
        project: &Project,
        branch: &str,
        [first, last]: [&str; 2],
    ) -> Result<Option<Vec<Node>>> {
        let Some(rest) = Line::from_commit(project, branch, last).rest else { return Ok(None) };
        let mut steps = 32;
        loop {
            let mut nodes = rest.walk(self, steps).await?;
            if let Some(place) = nodes.iter().position(|node| node.name == first) {
                nodes.truncate(place + 1);
                nodes.reverse();
                return Ok(Some(nodes));
            } else if nodes.len() <= steps {
                return Ok(None);
            }
            steps *= 4;
        }
    }
}
