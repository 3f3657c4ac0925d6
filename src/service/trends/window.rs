//! The newest commits of a line, as many as make a page of points.
//!
//! Slots are read for each commit, but figures only once for each result, and most commits share theirs.

use analyzer::REVISION;
use rustc_hash::FxHashMap;

use super::{Point, Trend, TrendQuery};
use crate::service::history::graph::Node;
use crate::service::progress::Waiter;
use crate::service::store::{Line, ModuleRow, Project, Result, ResultRow, SlotRow, Store};

#[derive(Default)]
pub struct Window {
    /// Newest first.
    commits: Vec<(Node, Vec<SlotRow>)>,
    /// The line has older commits.
    more: bool,
    results: FxHashMap<i64, ResultRow>,
}

impl Window {
    /// Adds the commits of a line, which are older than any that it has.
    pub async fn read(
        &mut self,
        store: &Store,
        mut line: Line,
        modules: &[ModuleRow],
        query: &TrendQuery,
        limit: usize,
    ) -> Result<()> {
        let modules = Vec::from_iter(modules.iter().map(|module| module.id));
        let mut points = 0;
        // A named kernel has about one point in a slot. Otherwise a slot may have thousands.
        let most = (limit / modules.len().max(1)).max(1);
        let mut batch_size = if query.kernel.is_some() { most } else { 1 };
        while !line.has_ended() && !modules.is_empty() && points < limit {
            let batch = line.take(store, batch_size).await?;
            batch_size = (batch_size * 4).min(most);

            let commits = Vec::from_iter(batch.iter().map(|node| node.id));
            let mut by_commit: FxHashMap<i64, Vec<SlotRow>> = FxHashMap::default();
            let mut unread = Vec::new();
            for slot in store.posted_slots(&commits, &modules).await? {
                if !self.results.contains_key(&slot.result_id) {
                    unread.push(slot.result_id);
                }
                by_commit.entry(slot.commit_id).or_default().push(slot);
            }
            let kernel = query.kernel.as_deref();
            self.results.extend(store.result_rows(unread, kernel, query.functions).await?);

            self.more = !line.has_ended();
            for node in batch {
                if points >= limit {
                    self.more = true;
                    break;
                }
                let slots = by_commit.remove(&node.id).unwrap_or_default();
                let results = slots.iter().filter_map(|slot| self.results.get(&slot.result_id));
                points += results.map(|result| result.kernels.len()).sum::<usize>();
                self.commits.push((node, slots));
            }
        }
        Ok(())
    }

    /// Queues the results that have yet to be analysed, or have to be again. None once it is worth reading anew.
    pub async fn finish(
        self,
        store: &Store,
        project: &Project,
        modules: &[ModuleRow],
        waiter: &mut Waiter,
    ) -> Result<Option<Trend>> {
        let outdated = self.results.iter().filter(|(_, result)| !is_current(result));
        let outdated = Vec::from_iter(outdated.map(|(&id, _)| id));
        store.refresh(Some(project.id), &outdated).await?;
        if !outdated.is_empty() && waiter.again().await {
            return Ok(None);
        }
        let oldest = self.commits.last().filter(|_| self.more);
        Ok(Some(Trend {
            points: self.points(modules),
            pending: outdated.len(),
            next_cursor: oldest.map(|(node, _)| node.name.clone()),
            commits: self.commits.into_iter().rev().map(|(node, _)| node).collect(),
        }))
    }

    /// Oldest first, then in the order of `modules`.
    pub fn points(&self, modules: &[ModuleRow]) -> Vec<Point> {
        let places: FxHashMap<i64, usize> =
            modules.iter().enumerate().map(|(place, module)| (module.id, place)).collect();
        let mut points = Vec::new();
        for (node, slots) in self.commits.iter().rev() {
            let mut slots = Vec::from_iter(slots);
            slots.sort_by_key(|slot| places[&slot.module_id]);
            for slot in slots {
                let result = self.results.get(&slot.result_id);
                let Some(result) = result.filter(|result| is_current(result)) else { continue };
                let module = &modules[places[&slot.module_id]];
                points.extend(result.kernels.iter().map(|kernel| Point {
                    commit: node.name.clone(),
                    range: kernel.forecast.map(|range| range.0),
                    time: node.time.unwrap_or_default(),
                    module: module.name.clone(),
                    target: module.target.clone(),
                    variant: module.variant.clone(),
                    kernel: kernel.name.clone(),
                    display_name: kernel.display_name.clone(),
                    basis: kernel.basis.clone(),
                    lower_bound: kernel.lower_bound,
                    rules: result.rules.clone(),
                    compiler: slot.compiler.clone().or_else(|| result.compiler.clone()),
                    figures: kernel.figures,
                    series: None,
                    entry: (kernel.result_id, kernel.position),
                    revision: result.revision,
                }));
            }
        }
        points
    }
}

fn is_current(result: &ResultRow) -> bool {
    result.revision == Some(REVISION) || !result.has_files
}
