//! The pressure at the two ends of a schedule in progress, as LLVM's generic tracker sees it.
//!
//! It is a coarse view, and the forecast depends on copying it: only registers that the region names count, a tuple
//! counts whole while any lane of it is live, and AV classes do not count at all.

use target::isa::{LaneMask, PressureSet};

use super::graph::Graph;
use super::region::Region;

/// SGPRs and VGPRs.
pub type Counts = [i32; 2];

/// What a unit would do to the pressure at one end, and the round of questions in which that was last true.
#[derive(Clone, Copy, Default)]
struct Step {
    change: Counts,
    round: u32,
    /// The `bit` of each of its registers.
    signature: u64,
}

/// Each round asks about much the same units as the last, and few of their registers have changed in between.
struct Memo {
    steps: Vec<Step>,
    round: u32,
    /// The `bit` of each register that has changed since the last round.
    changed: u64,
}

fn bit(reg: u32) -> u64 {
    1 << (reg % 64)
}

struct Registers<'a> {
    region: &'a Region<'a>,
    charges: Vec<Counts>,
    /// For each local: the lanes live at the top of the bottom zone.
    live_below: Vec<LaneMask>,
    /// For each local: the lane reads, not yet in the top zone, of values that are.
    reads_left: Vec<u32>,
}

pub struct PressureTracker<'a> {
    graph: &'a Graph,
    registers: Registers<'a>,
    /// For the bottom, and for the top.
    memos: [Memo; 2],
    pub top: Counts,
    pub bottom: Counts,
    /// The most that one instruction can add.
    pub largest_step: Counts,
}

fn add(counts: &mut Counts, charge: Counts, sign: i32) {
    *counts = [counts[0] + sign * charge[0], counts[1] + sign * charge[1]];
}

impl<'a> PressureTracker<'a> {
    pub fn new(region: &'a Region<'a>, graph: &'a Graph) -> Self {
        let charge = |charge: Option<(PressureSet, u32)>| match charge {
            Some((PressureSet::Sgpr, weight)) => [weight as i32, 0],
            Some((PressureSet::Vgpr, weight)) => [0, weight as i32],
            _ => [0, 0],
        };
        let charges: Vec<Counts> = region.locals.iter().map(|local| charge(local.charge)).collect();
        let mut live_below = graph.seen_live_out.clone();
        region
            .refs(graph.exit())
            .iter()
            .for_each(|each| live_below[each.reg as usize] |= each.live);
        let (mut top, mut bottom, mut largest_step) = ([0; 2], [0; 2], [0; 2]);
        for (local, &charge) in charges.iter().enumerate() {
            add(&mut top, charge, (graph.reads_of_incoming[local] > 0).into());
            add(&mut bottom, charge, (!live_below[local].is_empty()).into());
        }
        for unit in &region.units {
            let mut step = [0; 2];
            for each in &region.all_refs[unit.refs.start as usize..unit.refs.end as usize] {
                add(&mut step, charges[each.reg as usize], 1);
            }
            largest_step = [largest_step[0].max(step[0]), largest_step[1].max(step[1])];
        }
        Self {
            graph,
            registers: Registers {
                region,
                charges,
                live_below,
                reads_left: graph.reads_of_incoming.clone(),
            },
            memos: [(); 2].map(|()| Memo { steps: Vec::new(), round: 1, changed: 0 }),
            top,
            bottom,
            largest_step,
        }
    }

    #[inline]
    pub fn schedule(&mut self, unit: u32, at_top: bool) {
        let registers = &mut self.registers;
        let indices = registers.region.ref_indices(unit);
        let changed = &mut self.memos[usize::from(at_top)].changed;
        if at_top {
            for index in indices.rev() {
                let each = &registers.region.all_refs[index];
                *changed |= bit(each.reg);
                let reads = &mut registers.reads_left[each.reg as usize];
                let was_live = *reads > 0;
                *reads = if each.is_def {
                    *reads + self.graph.reads_fed[index]
                } else {
                    reads.saturating_sub(each.live.count())
                };
                add(
                    &mut self.top,
                    registers.charges[each.reg as usize],
                    i32::from(*reads > 0) - i32::from(was_live),
                );
            }
        } else {
            for each in &registers.region.all_refs[indices] {
                let live = &mut registers.live_below[each.reg as usize];
                let before = std::mem::replace(live, each.live_before(*live));
                if before == *live {
                    continue;
                }
                *changed |= bit(each.reg);
                add(
                    &mut self.bottom,
                    registers.charges[each.reg as usize],
                    i32::from(!live.is_empty()) - i32::from(!before.is_empty()),
                );
            }
        }
    }

    pub fn begin_round(&mut self, at_top: bool) -> Round<'_, 'a> {
        let memo = &mut self.memos[usize::from(at_top)];
        memo.steps.resize(self.registers.region.units.len(), Step::default());
        memo.round += 1;
        Round {
            steps: &mut memo.steps,
            number: memo.round,
            stale: std::mem::take(&mut memo.changed),
            now: if at_top { self.top } else { self.bottom },
            at_top,
            registers: &self.registers,
        }
    }
}

/// The questions about one end between two picks.
pub struct Round<'t, 'a> {
    steps: &'t mut [Step],
    number: u32,
    stale: u64,
    now: Counts,
    at_top: bool,
    registers: &'t Registers<'a>,
}

impl Round<'_, '_> {
    /// The pressure that LLVM expects if the unit goes next.
    #[inline(always)]
    pub fn with(&mut self, unit: u32) -> Counts {
        let change = *self.change(unit);
        [self.now[0] + change[0], self.now[1] + change[1]]
    }

    #[inline(always)]
    pub fn change(&mut self, unit: u32) -> &Counts {
        let step = &mut self.steps[unit as usize];
        if step.round + 1 != self.number || step.signature & self.stale != 0 {
            (step.change, step.signature) = self.registers.change(unit, self.at_top);
        }
        step.round = self.number;
        &step.change
    }
}

impl Registers<'_> {
    /// With the signature of the registers that it depends on.
    #[inline(never)]
    fn change(&self, unit: u32, at_top: bool) -> (Counts, u64) {
        let (refs, mut counts, mut signature) = (self.region.refs(unit), [0; 2], 0);
        for each in refs.iter().filter(|each| !each.live.is_empty()) {
            signature |= bit(each.reg);
            let reads_left = || self.reads_left[each.reg as usize];
            let live = || self.live_below[each.reg as usize];
            let sign = match (at_top, each.is_def) {
                // LLVM looks at both against the state before, so a register that is read last and written again seems to die.
                (true, true) => i32::from(reads_left() == 0),
                (true, false) => -i32::from(reads_left() == each.live.count()),
                (false, true) => {
                    let is_read = || {
                        refs.iter().any(|other| {
                            other.reg == each.reg && !other.is_def && !other.live.is_empty()
                        })
                    };
                    -i32::from(!live().is_empty() && each.lanes.covers(live()) && !is_read())
                }
                (false, false) => i32::from(live().is_empty()),
            };
            add(&mut counts, self.charges[each.reg as usize], sign);
        }
        (counts, signature)
    }
}
