//! Merges the stores of one spilled value, after LLVM's `HoistSpillHelper`.
//!
//! LLVM weighs every subtree of the dominator tree. We try only the block that dominates all of the stores.

use ir::VReg;
use target::isa::LaneMask;

use super::edit;
use super::program::{Kind, Node};
use super::spill::Spiller;
use super::state::Allocation;
use super::values::Value;

/// Once all is allocated: of the stores of one value, drops those that another comes before on every path, and
/// replaces the rest by a single one above them if that runs no more often.
pub fn hoist_spills(alloc: &mut Allocation<'_, '_>, spiller: &Spiller) {
    let mut stores = Vec::new();
    for (node, data) in alloc.program.nodes.iter().filter(|_| !spiller.slots.is_empty()) {
        let Kind::Store { from, slot } = data.kind else { continue };
        let original = alloc.ranges[from].original;
        if alloc.ranges[from].is_scalar() == alloc.scalar
            && spiller.shared_slots.get(&original) == Some(&slot)
            && let Some(value) = alloc.value_at(original, data.slot)
        {
            stores.push((
                (slot, value),
                alloc.program.block(data.block).tree_order,
                data.slot,
                node,
            ));
        }
    }
    stores.sort_unstable();
    let mut siblings: Vec<(VReg, VReg)> = Vec::new();
    if !stores.is_empty() {
        let assigned = alloc
            .ranges
            .iter()
            .filter(|(vreg, range)| range.original != *vreg && range.is_in_use());
        siblings.extend(assigned.map(|(vreg, range)| (range.original, vreg)));
        siblings.sort_unstable();
    }
    for group in stores.chunk_by(|a, b| a.0 == b.0) {
        let mut kept: Vec<Node> = Vec::new();
        for &(.., node) in group {
            match kept.last() {
                Some(&above) if alloc.program.dominates(above, alloc.program.slot(node)) => {
                    drop_store(alloc, node)
                }
                _ => kept.push(node),
            }
        }
        let (slot, value) = group[0].0;
        let first = siblings.partition_point(|each| each.0 < spiller.slots[slot]);
        let family = siblings[first..].iter().take_while(|each| each.0 == spiller.slots[slot]);
        if let Some((before, from)) = common_store(alloc, &kept, value, family.map(|each| each.1)) {
            kept.into_iter().for_each(|node| drop_store(alloc, node));
            edit::insert(alloc, before, Kind::Store { from, slot });
            edit::make_room(alloc);
        }
    }
}

/// The store's range keeps its interval, so the node keeps naming it for `make_room`.
fn drop_store(alloc: &mut Allocation<'_, '_>, node: Node) {
    if let Kind::Store { from, .. } = alloc.program.nodes[node].kind {
        alloc.program.nodes[node].kind = Kind::Copy { to: from, from, lanes: LaneMask::NONE };
    }
}

/// A place above all of several stores, and a sibling that holds their value there.
fn common_store(
    alloc: &Allocation<'_, '_>,
    stores: &[Node],
    value: Value,
    mut siblings: impl Iterator<Item = VReg>,
) -> Option<(Node, VReg)> {
    let blocks = stores.iter().map(|&node| alloc.program.nodes[node].block);
    let total: f64 = blocks.clone().map(|block| alloc.program.block(block).frequency).sum();
    let above = alloc.program.block(alloc.program.common_dominator(blocks)?);
    let point = alloc.program.slot(above.terminator).before();
    let holds_value = |&vreg: &VReg| {
        let range = &alloc.ranges[vreg];
        let needed = alloc.ranges[range.original].interval.lanes_at(point);
        !needed.is_empty()
            && range.interval.lanes_at(point).covers(needed)
            && alloc.value_at(range.original, point) == Some(value)
    };
    // LLVM accepts a tenth more executions for fewer instructions.
    (stores.len() > 1 && 0.9 * above.frequency < total)
        .then(|| Some((above.terminator, siblings.find(holds_value)?)))?
}
