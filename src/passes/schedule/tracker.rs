//! The pressure at the two ends of a schedule in progress, as LLVM's generic tracker sees it.
//!
//! It is a coarse view, and the forecast depends on copying it: only registers that the region names count, a tuple
//! counts whole while any lane of it is live, and AV classes do not count at all.

use super::graph::Graph;
use super::region::Region;
use crate::target::isa::{LaneMask, PressureSet};

/// SGPRs and VGPRs.
pub type Counts = [i32; 2];

pub struct Tracker<'a> {
    region: &'a Region<'a>,
    graph: &'a Graph,
    charges: Vec<Counts>,
    /// For each local: the lanes live at the top of the bottom zone.
    live_below: Vec<LaneMask>,
    /// For each local: the lane reads, not yet in the top zone, of values that are.
    reads_left: Vec<u32>,
    pub top: Counts,
    pub bottom: Counts,
    /// The most that one instruction can add.
    pub largest_step: Counts,
}

fn add(counts: &mut Counts, charge: Counts, sign: i32) {
    *counts = [counts[0] + sign * charge[0], counts[1] + sign * charge[1]];
}

impl<'a> Tracker<'a> {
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
        for &unit in &region.order {
            let mut step = [0; 2];
            region.refs(unit).iter().for_each(|each| add(&mut step, charges[each.reg as usize], 1));
            largest_step = [largest_step[0].max(step[0]), largest_step[1].max(step[1])];
        }
        Self {
            region,
            graph,
            charges,
            live_below,
            reads_left: graph.reads_of_incoming.clone(),
            top,
            bottom,
            largest_step,
        }
    }

    /// The pressure that LLVM expects if the unit goes next.
    pub fn with(&self, unit: u32, at_top: bool) -> Counts {
        let refs = self.region.refs(unit);
        let mut counts = if at_top { self.top } else { self.bottom };
        for each in refs.iter().filter(|each| !each.live.is_empty()) {
            let (reads_left, live) =
                (self.reads_left[each.reg as usize], self.live_below[each.reg as usize]);
            let sign = match (at_top, each.is_def) {
                // LLVM looks at both against the state before, so a register that is read last and written again seems to die.
                (true, true) => i32::from(reads_left == 0),
                (true, false) => -i32::from(reads_left == each.live.0.count_ones()),
                (false, true) => {
                    let is_read = || {
                        refs.iter().any(|other| {
                            other.reg == each.reg && !other.is_def && !other.live.is_empty()
                        })
                    };
                    -i32::from(!live.is_empty() && each.lanes.covers(live) && !is_read())
                }
                (false, false) => i32::from(live.is_empty()),
            };
            add(&mut counts, self.charges[each.reg as usize], sign);
        }
        counts
    }

    pub fn schedule(&mut self, unit: u32, at_top: bool) {
        let indices = self.region.ref_indices(unit);
        if at_top {
            for index in indices.rev() {
                let each = &self.region.all_refs[index];
                let reads = &mut self.reads_left[each.reg as usize];
                let was_live = *reads > 0;
                *reads = if each.is_def {
                    *reads + self.graph.reads_fed[index]
                } else {
                    reads.saturating_sub(each.live.0.count_ones())
                };
                add(
                    &mut self.top,
                    self.charges[each.reg as usize],
                    i32::from(*reads > 0) - i32::from(was_live),
                );
            }
        } else {
            for each in &self.region.all_refs[indices] {
                let live = &mut self.live_below[each.reg as usize];
                let was_live = !live.is_empty();
                *live = if each.is_def { *live & !each.lanes } else { *live | each.live };
                add(
                    &mut self.bottom,
                    self.charges[each.reg as usize],
                    i32::from(!live.is_empty()) - i32::from(was_live),
                );
            }
        }
    }
}
