//! The edges that keep a region in the order that `sched_group_barrier` or `iglp_opt` asks for.
//!
//! A pipeline is a row of groups, each with room for so many instructions of some kinds. Each instruction, from the
//! top, joins the first group that leaves it out of order with the fewest others.

use std::collections::BTreeMap;

use ir::{Function, Inst};
use target::isa::Op;

use super::graph::{DepKind, Graph};
use super::kinds::Kinds;
use super::region::Region;

/// Visits that searches of the graph may make for each node, after which the pipeline is not followed.
const SEARCH_STEPS_PER_NODE: usize = 1 << 15;
/// The `iglp_opt` strategies that we follow give each matrix instruction this many turns.
const TURNS_PER_MATRIX_INST: usize = 3;

pub fn is_hint(op: Op) -> bool {
    matches!(op, Op::SCHED_GROUP_BARRIER | Op::IGLP_OPT)
}

struct Group {
    kinds: Kinds,
    room: usize,
    /// Only what stands above it may join.
    barrier: Option<u32>,
    members: Vec<u32>,
}

/// None if the region asks for a pipeline that we do not follow. The graph is sound either way.
pub fn add_pipelines(func: &Function<'_>, region: &Region<'_>, graph: &mut Graph) -> Option<()> {
    let insts = Vec::from_iter(region.order.iter().map(|&unit| region.units[unit as usize].inst));
    let kinds = Vec::from_iter(insts.iter().map(|&inst| Kinds::of(func.opcode(inst))));
    let mut solver = Solver {
        before: vec![false; insts.len() + 1],
        after: vec![false; insts.len() + 1],
        steps_left: SEARCH_STEPS_PER_NODE * insts.len(),
        graph,
    };
    for mut groups in pipelines(func, &insts, &kinds)?.into_values().rev() {
        groups.reverse();
        for (node, &kinds) in (0..).zip(&kinds) {
            solver.place(node, kinds, &mut groups)?;
        }
        solver.hold_barriers(&groups)?;
    }
    Some(())
}

/// The groups of each sync id, last first.
fn pipelines(
    func: &Function<'_>,
    insts: &[Inst],
    kinds: &[Kinds],
) -> Option<BTreeMap<i64, Vec<Group>>> {
    let (mut pipelines, mut has_hint) = (BTreeMap::<_, Vec<_>>::new(), false);
    let group = |kinds, room, barrier| Group { kinds, room, barrier, members: Vec::new() };
    for (node, &inst) in insts.iter().enumerate().rev() {
        let argument = |index: usize| func.operands(inst).get(index)?.imm();
        match func.op(inst) {
            Op::SCHED_GROUP_BARRIER => {
                let (kinds, room) = (Kinds::from_bits_truncate(argument(0)?), argument(1)?);
                let new = group(kinds, usize::try_from(room).ok()?, Some(node as u32));
                pipelines.entry(argument(2)?).or_default().push(new);
            }
            // Any hint below it turns it off.
            Op::IGLP_OPT if !has_hint => {
                let (between, room) = match argument(0)? {
                    0 => (Kinds::DS, 2),
                    3 => (Kinds::TRANS, 1),
                    _ => return None,
                };
                let matrix = kinds.iter().filter(|kinds| kinds.contains(Kinds::MATRIX)).count();
                let turn = |_| [group(between, room, None), group(Kinds::MATRIX, 1, None)];
                let turns = (0..TURNS_PER_MATRIX_INST * matrix).flat_map(turn);
                pipelines.entry(0).or_default().extend(turns);
            }
            Op::SCHED_BARRIER => {}
            _ => continue,
        }
        has_hint = true;
    }
    Some(pipelines)
}

fn members(groups: &[Group]) -> impl DoubleEndedIterator<Item = u32> {
    groups.iter().flat_map(|group| &group.members).copied()
}

/// Each method gives None once the steps are used up.
struct Solver<'a> {
    graph: &'a mut Graph,
    /// What must come before the node in hand, and what must come after.
    before: Vec<bool>,
    after: Vec<bool>,
    steps_left: usize,
}

impl Solver<'_> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }

    /// Marks a node, with all that it waits for or all that waits for it.
    fn mark<const BEFORE: bool>(&mut self, node: u32) -> Option<()> {
        let marks = if BEFORE { &mut self.before } else { &mut self.after };
        let (mut stack, mut steps) = (vec![node], 0);
        while let Some(node) = stack.pop() {
            steps += 1;
            if std::mem::replace(&mut marks[node as usize], true) {
                continue;
            }
            if BEFORE {
                stack.extend(self.graph.edges_into(node).map(|edge| edge.from));
            } else {
                stack.extend(self.graph.edges_out_of(node).map(|edge| edge.to));
            }
        }
        self.spend(steps)
    }

    fn take_up(&mut self, node: u32) -> Option<()> {
        self.before.fill(false);
        self.after.fill(false);
        self.spend(self.before.len() / 16)?;
        self.mark::<true>(node)?;
        self.mark::<false>(node)
    }

    fn is_unordered(&self, other: u32) -> bool {
        !self.before[other as usize] && !self.after[other as usize]
    }

    fn place(&mut self, node: u32, kinds: Kinds, groups: &mut [Group]) -> Option<()> {
        let fits = |group: &Group| {
            group.kinds.intersects(kinds)
                && group.members.len() < group.room
                && group.barrier.is_none_or(|barrier| node < barrier)
        };
        self.spend(groups.len())?;
        let Some(first) = groups.iter().position(fits) else { return Some(()) };
        self.take_up(node)?;
        let (mut choice, mut fewest, mut missed_above) = (first, usize::MAX, 0);
        for (index, group) in groups.iter().enumerate() {
            if fits(group) {
                self.spend(groups.len() - index)?;
                let below = members(&groups[index + 1..]);
                let missed = missed_above + below.filter(|&it| self.before[it as usize]).count();
                if missed < fewest {
                    (choice, fewest) = (index, missed);
                }
            }
            // In any later group, the node would come after these and all that they wait for.
            for &member in &group.members {
                if self.after[member as usize] {
                    missed_above += 1;
                } else {
                    self.mark::<true>(member)?;
                }
            }
            if missed_above >= fewest {
                break;
            }
        }
        self.follow(node, &groups[..choice])?;
        for member in members(&groups[choice + 1..]) {
            if self.is_unordered(member) {
                self.graph.add(node, member, DepKind::Artificial, 0);
                self.mark::<false>(member)?;
            }
        }
        groups[choice].members.push(node);
        Some(())
    }

    /// Puts a node after every member of `groups` that does not wait for it.
    fn follow(&mut self, node: u32, groups: &[Group]) -> Option<()> {
        self.take_up(node)?;
        self.spend(groups.len())?;
        for member in members(groups).rev() {
            if self.is_unordered(member) {
                self.graph.add(member, node, DepKind::Artificial, 0);
                self.mark::<true>(member)?;
            }
        }
        Some(())
    }

    /// Each barrier stays below its group, so that a later stage finds the same pipeline.
    fn hold_barriers(&mut self, groups: &[Group]) -> Option<()> {
        let mut barriers =
            groups.iter().enumerate().filter_map(|(index, group)| Some((index, group.barrier?)));
        barriers.try_for_each(|(index, barrier)| self.follow(barrier, &groups[..=index]))
    }
}
