//! Which definition of a register reaches a point, and which parts of an interval hang together.

use super::interval::{Access, LiveInterval, Run};
use super::program::{Node, Program};
use super::slot::SlotIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Def(Node),
    /// Different values meet at the start of this block.
    Join(u32),
}

impl Value {
    /// The node after which the value exists. It dominates every point that the value reaches.
    pub fn node(self, program: &Program) -> Node {
        match self {
            Self::Def(node) => node,
            Self::Join(block) => program.block(block).label,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Values {
    /// In layout order.
    defs: Vec<Node>,
    /// By block, for each that the register is live into.
    entries: Vec<(u32, Option<Value>)>,
}

impl Values {
    pub fn new(program: &Program, interval: &LiveInterval) -> Self {
        let mut values = Self {
            defs: interval
                .accesses
                .iter()
                .filter(|each| each.writes())
                .map(|each| each.node)
                .collect(),
            entries: interval.live_ins(program).map(|(block, _)| (block, None)).collect(),
        };
        let mut order: Vec<usize> = (0..values.entries.len()).collect();
        order.sort_by_key(|&at| program.block(values.entries[at].0).flow_order);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &at in &order {
                let (block, known) = values.entries[at];
                if known != Some(Value::Join(block)) {
                    values.entries[at].1 = values.incoming(program, interval, block);
                    changed |= values.entries[at].1 != known;
                }
            }
        }
        values
    }

    fn incoming(&self, program: &Program, interval: &LiveInterval, block: u32) -> Option<Value> {
        let (info, join) = (program.block(block), Some(Value::Join(block)));
        let mut found = None;
        for &predecessor in &info.predecessors {
            let end = program.block(predecessor).end.before();
            if !interval.is_live_at(end) || info.flow_order == u32::MAX {
                return join;
            }
            let Some(value) = self.at(program, end) else { continue };
            // A value from outside a loop can only come round it as the header's own.
            let comes_round = program.dominates(info.label, end)
                && !program.dominates(info.label, program.slot(value.node(program)).reg());
            if !comes_round && *found.get_or_insert(value) != value {
                return join;
            }
        }
        found
    }

    /// Meaningful where the register is live.
    pub fn at(&self, program: &Program, point: SlotIndex) -> Option<Value> {
        let block = program.block_at(point);
        let earlier = self.defs.partition_point(|&def| program.slot(def).reg() <= point);
        match self.defs[..earlier].last() {
            Some(&def) if program.nodes[def].block == block => Some(Value::Def(def)),
            _ => self.entries[self.entries.binary_search_by_key(&block, |each| each.0).ok()?].1,
        }
    }
}

/// For each access, the number of its connected part of the interval, counting from 0 in order of appearance.
pub fn components(program: &Program, interval: &LiveInterval) -> Vec<usize> {
    let runs = interval.runs(program);
    let run_at = |point: SlotIndex| {
        let at = runs.partition_point(|run| run.end <= point);
        runs.get(at).is_some_and(|run| run.start <= point).then_some(at)
    };
    let mut leaders: Vec<usize> = (0..runs.len()).collect();
    let find = |leaders: &mut Vec<usize>, mut at: usize| {
        while leaders[at] != at {
            leaders[at] = leaders[leaders[at]];
            at = leaders[at];
        }
        at
    };
    let is_live_in = |run: &Run| run.start == program.block(run.block).start;
    for (at, run) in runs.iter().enumerate().filter(|(_, run)| is_live_in(run)) {
        let predecessors = program.block(run.block).predecessors.iter();
        for other in predecessors.filter_map(|&each| run_at(program.block(each).end.before())) {
            let (a, b) = (find(&mut leaders, at), find(&mut leaders, other));
            leaders[a] = b;
        }
    }
    let (mut numbers, mut count) = (vec![None; runs.len()], 0);
    let number = |access: &Access| {
        let slot = program.slot(access.node);
        run_at(if access.writes() { slot.reg() } else { slot }).map_or(0, |run| {
            *numbers[find(&mut leaders, run)].get_or_insert_with(|| {
                count += 1;
                count - 1
            })
        })
    };
    interval.accesses.iter().map(number).collect()
}
