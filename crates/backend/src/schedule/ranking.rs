//! A short cut to the default strategy's choice, for the situations in which nearly all choices are made.
//!
//! No resource is short, and one pressure set at most is near its thresholds. All that counts of a candidate then fits
//! in one number, and the choice is a minimum.

use std::num::NonZeroU32;

use super::strategy::Situation;
use super::tracker::Round;
use super::zone::{Node, SchedBoundary, TOP};

/// The changes in pressure, and the paths, must be less than these to fit.
pub const LARGEST_STEP: i32 = 1 << 12;
pub const LONGEST_PATH: u32 = 1 << 24;

/// The set that is near its thresholds.
pub struct Watch<'r, 't, 'a> {
    pub round: &'r mut Round<'t, 'a>,
    pub set: usize,
    /// How far it is below the critical one.
    pub slack: i32,
}

/// The best available node, and whether any would reach a threshold. Unless `ANY_ATTACHED`, biases and clusters need
/// no look.
pub fn best<const SIDE: usize, const ANY_ATTACHED: bool>(
    zone: &SchedBoundary,
    nodes: &[Node],
    now: Situation,
    watch: Option<Watch<'_, '_, '_>>,
) -> (u32, bool) {
    let Some(Watch { round, set, slack }) = watch else {
        return (least::<SIDE, ANY_ATTACHED>(zone, nodes, now, |_| 0), false);
    };
    // Both overshoots rise with the change, so it ranks the candidates as they would.
    let (highest_below, mut reached) = (slack.max(-LARGEST_STEP) - 1, 0);
    let node = least::<SIDE, ANY_ATTACHED>(zone, nodes, now, |node| {
        let overshoot = (round.change(node.unit)[set % 2] - highest_below).max(0) as u64;
        reached |= overshoot;
        overshoot
    });
    (node, reached != 0)
}

#[inline(always)]
fn least<const SIDE: usize, const ANY_ATTACHED: bool>(
    zone: &SchedBoundary,
    nodes: &[Node],
    now: Situation,
    mut overshoot: impl FnMut(&Node) -> u64,
) -> u32 {
    let cluster = Some(zone.cluster.unwrap_or(NonZeroU32::MAX));
    let (cycle, scheduled_latency) = (zone.cycle, zone.scheduled_latency());
    let flip = if SIDE == TOP { 0 } else { u16::MAX };
    // In 16 bits.
    let mut urgency = |node: &Node| {
        let bias = if ANY_ATTACHED { (1 - node.bias(SIDE)) as u64 } else { 0 };
        bias << 14 | overshoot(node)
    };
    // In 32. No edge's latency, and so no stall, has more than 16 bits, and a node has a few weak edges at most.
    let delays = |node: &Node| {
        let clusters = u32::from(node.cluster != cluster) << 15 | node.weak_waiting[SIDE];
        u64::from(node.stall(SIDE, cycle) << 16 | if ANY_ATTACHED { clusters } else { 0 })
    };
    // In 48.
    let latency = |node: &Node| {
        let behind = node.distance[SIDE].saturating_sub(scheduled_latency);
        u64::from(behind) << 24 | u64::from(LONGEST_PATH - 1 - node.distance[1 - SIDE])
    };
    let available =
        zone.available.iter().map(|&id| (&nodes[id as usize], u64::from(id as u16 ^ flip)));
    let order = if now.latency_first {
        let mut least = (u64::MAX, u64::MAX);
        for (node, order) in available {
            let first = urgency(node) << 48 | latency(node);
            if first <= least.0 {
                least = least.min((first, delays(node) << 16 | order));
            }
        }
        least.1
    } else if now.reduce_latency {
        let ranks = available.map(|(node, order)| {
            u128::from(urgency(node) << 32 | delays(node)) << 64
                | u128::from(latency(node) << 16 | order)
        });
        ranks.fold(u128::MAX, u128::min) as u64
    } else {
        let ranks = available.map(|(node, order)| urgency(node) << 48 | delays(node) << 16 | order);
        ranks.fold(u64::MAX, u64::min)
    };
    (order as u16 ^ flip).into()
}
