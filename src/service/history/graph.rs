//! The commit graph, and a branch's line through it.
//!
//! Uploads come late, twice and out of order, and ancestry may have gaps or be missing. So a branch's
//! head and line are functions of all that was posted to it, never of which request came last.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Debug)]
pub struct Node {
    pub id: i64,
    pub name: String,
    pub parents: Vec<i64>,
    /// The commit time, else the first upload. Null if the commit is only known as an ancestor.
    pub time: Option<DateTime<Utc>>,
    pub uploaded_at: Option<DateTime<Utc>>,
}

impl Node {
    /// What orders commits that ancestry does not.
    fn age(&self) -> (Option<DateTime<Utc>>, Option<DateTime<Utc>>) {
        (self.time, self.uploaded_at)
    }
}

/// How a commit came to a branch.
pub struct Arrival {
    pub commit_id: i64,
    pub pushed_at: Option<DateTime<Utc>>,
    /// Its first upload to the branch, which was after its push.
    pub posted_at: DateTime<Utc>,
}

/// Some commits and all their known ancestors.
#[derive(Clone)]
pub struct Graph {
    nodes: Vec<Node>,
    index: FxHashMap<i64, usize>,
}

impl Graph {
    pub fn new(nodes: Vec<Node>) -> Self {
        Self { index: nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect(), nodes }
    }

    /// A push undoes whatever came to the branch before it and is not its ancestor. Commits whose first
    /// parents never meet the push's are spared, as they may be ancestors across a gap.
    pub fn after_pushes(self, arrivals: &[Arrival]) -> Self {
        let roots = self.roots(&self.children_first().0);
        let placed = || arrivals.iter().filter_map(|a| Some((*self.index.get(&a.commit_id)?, a)));
        let mut last_push = vec![None; self.nodes.len()];
        for (at, arrival) in placed() {
            last_push[roots[at]] = last_push[roots[at]].max(arrival.pushed_at);
        }
        let standing =
            placed().filter(|(at, a)| a.pushed_at.or(Some(a.posted_at)) >= last_push[roots[*at]]);
        let kept = self.ancestors_of(standing.map(|(_, arrival)| arrival.commit_id));
        Self::new(self.nodes.into_iter().filter(|node| kept.contains(&node.id)).collect())
    }

    /// These commits and all that they descend from.
    pub fn ancestors_of(&self, ids: impl IntoIterator<Item = i64>) -> FxHashSet<i64> {
        let mut open =
            Vec::from_iter(ids.into_iter().filter_map(|id| self.index.get(&id).copied()));
        let mut reached = FxHashSet::default();
        while let Some(at) = open.pop() {
            if reached.insert(self.nodes[at].id) {
                open.extend(self.parents(at));
            }
        }
        reached
    }

    /// The graph of one of its commits alone.
    pub fn up_to(&self, id: i64) -> Option<Self> {
        let kept = self.contains(id).then(|| self.ancestors_of([id]))?;
        Some(Self::new(self.nodes.iter().filter(|node| kept.contains(&node.id)).cloned().collect()))
    }

    /// What descends from a commit, children first. With no commit, everything.
    pub fn descendants(&self, of: Option<i64>) -> Vec<&Node> {
        let order = self.children_first().0;
        let mut descends = vec![of.is_none(); self.nodes.len()];
        for &at in order.iter().rev() {
            descends[at] |=
                self.parents(at).any(|up| descends[up] || Some(self.nodes[up].id) == of);
        }
        order.into_iter().filter(|&at| descends[at]).map(|at| &self.nodes[at]).collect()
    }

    pub fn contains(&self, id: i64) -> bool {
        self.index.contains_key(&id)
    }

    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.nodes.iter().map(|node| node.id)
    }

    pub fn has_cycle(&self) -> bool {
        self.children_first().0.len() < self.nodes.len()
    }

    /// A commit and its first parents, nearest first.
    pub fn first_parents(&self, id: i64) -> impl Iterator<Item = &Node> {
        self.chain(self.index.get(&id).copied()).map(|at| &self.nodes[at])
    }

    /// A branch's history, oldest first: by ancestry, then commit time, then first upload. The last is its head.
    ///
    /// A commit that is known to have forked from the head's first parents was force-pushed away and is
    /// left out. One whose relation to the head is unknown stays, with its own first parents.
    pub fn into_line(self) -> Vec<Node> {
        let (order, tips) = self.children_first();
        let root = self.roots(&order);
        // No commit ranks below an ancestor, whatever their clocks said.
        let mut rank: Vec<_> = self.nodes.iter().map(|node| (node.age(), 0_u32)).collect();
        for &at in order.iter().rev() {
            for parent in self.parents(at) {
                let (age, depth) = rank[parent];
                rank[at] = (rank[at].0.max(age), rank[at].1.max(depth + 1));
            }
        }

        let mut roots = FxHashSet::default();
        let newest_tips = tips.into_iter().filter(|&tip| roots.insert(root[tip]));
        let kept: FxHashSet<usize> = newest_tips.flat_map(|tip| self.chain(Some(tip))).collect();
        let mut line: Vec<_> =
            self.nodes.into_iter().enumerate().filter(|(at, _)| kept.contains(at)).collect();
        line.sort_by_key(|(at, node)| (rank[*at], node.id));
        line.into_iter().map(|(_, node)| node).collect()
    }

    /// A branch's line, and all that it descends from. `tip` is a commit of `ancestors` that the branch is known to
    /// have: it may have gone on to that since it was last built.
    pub fn line_through(self, tip: Option<i64>, ancestors: &Self) -> (Vec<Node>, FxHashSet<i64>) {
        let mut line = self.clone().into_line();
        let mut reached = self.ancestors_of(line.iter().map(|node| node.id));
        if let Some(tip) = tip {
            let newer = ancestors.first_parents(tip).take_while(|node| !reached.contains(&node.id));
            line.extend(Vec::from_iter(newer).into_iter().rev().cloned());
            reached.extend(ancestors.ancestors_of([tip]));
        }
        (line, reached)
    }

    /// Where each commit's first parents end.
    fn roots(&self, children_first: &[usize]) -> Vec<usize> {
        let mut roots: Vec<usize> = (0..self.nodes.len()).collect();
        for &at in children_first.iter().rev() {
            roots[at] = self.parents(at).next().map_or(at, |parent| roots[parent]);
        }
        roots
    }

    fn parents(&self, at: usize) -> impl Iterator<Item = usize> {
        self.nodes[at].parents.iter().filter_map(|id| self.index.get(id).copied())
    }

    fn chain(&self, start: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(start, |&at| self.parents(at).next()).take(self.nodes.len())
    }

    /// A topological order, without the nodes of any cycle, and the childless nodes, newest first.
    fn children_first(&self) -> (Vec<usize>, Vec<usize>) {
        let mut children = vec![0_u32; self.nodes.len()];
        for parent in (0..self.nodes.len()).flat_map(|at| self.parents(at)) {
            children[parent] += 1;
        }
        let mut tips: Vec<usize> = (0..self.nodes.len()).filter(|&at| children[at] == 0).collect();
        tips.sort_by_key(|&at| Reverse((self.nodes[at].age(), self.nodes[at].id)));

        let mut order = Vec::new();
        let mut ready = tips.clone();
        while let Some(at) = ready.pop() {
            order.push(at);
            for parent in self.parents(at) {
                children[parent] -= 1;
                if children[parent] == 0 {
                    ready.push(parent);
                }
            }
        }
        (order, tips)
    }
}

/// The steps of a line that cross unknown ancestry, each as a commit and the one before it.
pub fn gaps(line: &[Node]) -> impl Iterator<Item = (i64, i64)> {
    let steps = line.windows(2).filter(|pair| pair[1].parents.first() != Some(&pair[0].id));
    steps.map(|pair| (pair[1].id, pair[0].id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::history::testing::{graph, names};

    #[track_caller]
    fn check(commits: &[(char, &str, i64)], line: &str) {
        assert_eq!(names(&graph(commits).into_line()), line);
    }

    #[test]
    fn ancestry_outranks_clocks_and_upload_order() {
        check(&[('c', "b", 1), ('a', "", 9), ('b', "a", 5)], "abc");
    }

    #[test]
    fn commit_time_outranks_upload_order() {
        check(&[('c', "", 3), ('a', "", 1), ('b', "", 2)], "abc");
        check(&[('z', "", 1), ('y', "", 1)], "zy");
    }

    #[test]
    fn a_force_push_drops_the_commits_that_it_replaced() {
        check(&[('a', "", 1), ('b', "a", 2), ('c', "b", 3), ('d', "a", 4)], "ad");
        // The replaced commit's own build may finish last.
        check(&[('a', "", 1), ('d', "a", 4), ('b', "a", 2)], "ad");
    }

    #[test]
    fn a_merge_follows_its_first_parent() {
        check(&[('a', "", 1), ('b', "a", 2), ('f', "a", 9), ('m', "bf", 4)], "abm");
    }

    #[test]
    fn a_commit_of_unknown_ancestry_takes_its_place_by_time() {
        check(&[('a', "", 1), ('b', "a", 2), ('d', "b", 4), ('c', "", 3)], "abcd");
    }

    #[test]
    fn only_steps_to_another_commit_than_the_first_parent_are_gaps() {
        let line = graph(&[('a', "", 1), ('b', "a", 2), ('c', "", 3), ('d', "c", 4)]).into_line();
        assert_eq!(gaps(&line).collect::<Vec<_>>(), [('c' as i64, 'b' as i64)]);
    }

    #[test]
    fn a_reset_undoes_what_came_before_it_and_a_late_build_does_not() {
        let line = |pushes: [(char, i64); 2]| {
            let arrivals = pushes.map(|(commit, second)| Arrival {
                commit_id: commit as i64,
                pushed_at: DateTime::from_timestamp(second, 0),
                posted_at: DateTime::from_timestamp(100, 0).unwrap(),
            });
            names(&graph(&[('a', "", 1), ('b', "a", 2)]).after_pushes(&arrivals).into_line())
        };
        assert_eq!(line([('b', 10), ('a', 20)]), "a");
        assert_eq!(line([('b', 20), ('a', 10)]), "ab");
    }

    #[test]
    fn cycles_are_found() {
        assert!(graph(&[('a', "c", 1), ('b', "a", 2), ('c', "b", 3)]).has_cycle());
        assert!(graph(&[('a', "a", 1)]).has_cycle());
        assert!(!graph(&[('a', "", 1), ('b', "aa", 2)]).has_cycle());
    }
}
