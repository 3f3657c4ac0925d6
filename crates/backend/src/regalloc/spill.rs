//! Spilling a range: its values are computed again or loaded before each use, and stored after each definition.
//! It follows LLVM's `InlineSpiller`.
//!
//! Siblings share one slot, since at any point they hold the same value. So a copy between two of them needs no
//! code once both are spilled, and a value that came from the slot need not be stored again.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use ir::{Reg, VReg};
use rustc_hash::FxHashMap;
use target::isa::LaneMask;

use super::interval::Access;
use super::program::{Kind, Node, SpillSlot};
use super::state::{Allocation, Stage};
use super::values::Value;
use super::{edit, remat};

#[derive(Default)]
pub struct Spiller {
    /// The original that each slot is for.
    pub slots: PrimaryMap<SpillSlot, VReg>,
    /// The slot that an original's pieces share.
    pub shared_slots: FxHashMap<VReg, SpillSlot>,
}

/// One spill in progress.
struct Spill {
    /// The range, and the siblings that only exist to serve one instruction for it.
    members: Vec<VReg>,
    slot: SpillSlot,
    is_shared: bool,
    created: Vec<VReg>,
    shrunk: Vec<VReg>,
}

impl Spiller {
    pub fn spill(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg) {
        let mut members = vec![vreg];
        members.extend(snippets(alloc, vreg));
        members.iter().for_each(|&member| _ = alloc.unassign(member));
        let mut created = Vec::new();
        detach_original(alloc, &mut members[0]);
        members
            .iter()
            .for_each(|&member| rematerialize_uses(alloc, member, &members, &mut created));
        created.iter().for_each(|&each| alloc.rebuild(each));
        edit::shrink(alloc, members.clone());

        let original = alloc.ranges[vreg].original;
        let is_shared = members.iter().all(|&member| defines_all_live_lanes(alloc, member));
        let slot = match self.shared_slots.get(&original) {
            Some(&slot) if is_shared => slot,
            _ => self.slots.push(original),
        };
        if is_shared {
            self.shared_slots.insert(original, slot);
        }
        let mut spill = Spill { members, slot, is_shared, created, shrunk: Vec::new() };
        for member in spill.members.clone() {
            for access in alloc.ranges[member].interval.accesses.clone() {
                spill.spill_access(alloc, member, access);
            }
        }
        spill.members.iter().for_each(|&member| edit::retire(alloc, member));
        spill.shrunk.extend(&spill.created);
        edit::shrink(alloc, spill.shrunk);
        for each in spill.created {
            alloc.ranges[each].stage = Stage::Done;
            edit::admit(alloc, each);
        }
    }
}

impl Spill {
    fn spill_access(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg, access: Access) {
        let (node, slot) = (access.node, self.slot);
        match alloc.program.nodes[node].kind {
            Kind::Erased => return,
            Kind::Load { slot: other, .. } | Kind::Store { slot: other, .. } if other == slot => {
                alloc.program.nodes[node].kind = Kind::Erased;
                return;
            }
            _ => {}
        }
        let sibling = copied_sibling(alloc, node, vreg);
        if sibling.is_some_and(|other| self.members.contains(&other)) {
            alloc.program.nodes[node].kind = Kind::Erased;
            return;
        }
        match sibling.filter(|_| self.is_shared) {
            Some(other) if access.writes() && self.store_at_definition(alloc, other, node) => {
                return;
            }
            Some(other) if !access.writes() => self.drop_stores(alloc, other, Value::Def(node)),
            _ => {}
        }
        match alloc.full_copy_partner(node, vreg).filter(|_| alloc.is_plain_copy(node)) {
            Some(Reg::Virt(other))
                if alloc.ranges[vreg].class.has_subclass(alloc.ranges[other].class) =>
            {
                alloc.program.nodes[node].kind = match access.writes() {
                    true => Kind::Store { from: other, slot },
                    false => Kind::Load { to: other, slot },
                };
            }
            _ => self.serve_instruction(alloc, vreg, access),
        }
    }

    /// Gives one instruction a range of its own, between a load and a store.
    fn serve_instruction(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg, access: Access) {
        let (node, slot, at) = (access.node, self.slot, alloc.program.slot(access.node));
        let interval = &alloc.ranges[vreg].interval;
        let (before, after) = (interval.lanes_at(at), interval.lanes_at(at.dead()));
        let kept = if access.writes() { after & !access.written } else { LaneMask::NONE };
        let fresh = edit::create_sibling(alloc, vreg);
        edit::hand_over(alloc, access, vreg, fresh);
        if before.overlaps(access.read) || !kept.is_empty() {
            edit::insert(alloc, place_before(alloc, node), Kind::Load { to: fresh, slot });
        } else if let Some(access) = alloc.ranges[fresh].interval.access_at(&alloc.program, node) {
            (access.read, access.resets) = (LaneMask::NONE, access.writes());
        }
        if after.overlaps(access.written) && !alloc.is_implicit_def(node) {
            edit::insert(alloc, alloc.program.next(node), Kind::Store { from: fresh, slot });
        }
        self.created.push(fresh);
    }

    /// If a copy into the spilled range ends a sibling's value from the same block, stores that value where it is
    /// defined instead, which may free the sibling's register sooner.
    fn store_at_definition(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        from: VReg,
        copy: Node,
    ) -> bool {
        let (range, at) = (&alloc.ranges[from], alloc.program.slot(copy));
        let Some(value) = alloc.value_at(from, at).filter(|_| range.interval.is_live_at(at)) else {
            return false;
        };
        let block = alloc.program.block_of(copy);
        let after = match value {
            Value::Def(def) => def,
            Value::Join(_) if alloc.scalar => block.label,
            Value::Join(_) => block.prologue_end,
        };
        let needed =
            alloc.ranges[range.original].interval.lanes_at(alloc.program.slot(after).dead());
        if alloc.program.block_of(value.node(&alloc.program)).label != block.label
            || alloc.program.slot(after) >= at
            || range.interval.is_live_at(at.dead())
            || !range.interval.lanes_at(at).covers(needed)
        {
            return false;
        }
        self.drop_stores(alloc, from, value);
        edit::insert(alloc, alloc.program.next(after), Kind::Store { from, slot: self.slot });
        edit::erase(alloc, copy, &mut self.shrunk);
        true
    }

    /// Removes the stores of a sibling's value that is known to be in the slot, and those of its copies.
    fn drop_stores(&mut self, alloc: &mut Allocation<'_, '_>, vreg: VReg, value: Value) {
        let (mut pending, mut stores) = (vec![(vreg, value)], Vec::new());
        while let Some((vreg, value)) = pending.pop() {
            for access in alloc.ranges[vreg].interval.accesses.iter().filter(|each| !each.writes())
            {
                let copy = copied_sibling(alloc, access.node, vreg)
                    .filter(|to| !self.members.contains(to));
                let is_store = alloc.program.nodes[access.node].kind
                    == Kind::Store { from: vreg, slot: self.slot };
                if (is_store || copy.is_some())
                    && alloc.value_at(vreg, alloc.program.slot(access.node)) == Some(value)
                {
                    stores.extend(is_store.then_some(access.node));
                    pending.extend(copy.map(|to| (to, Value::Def(access.node))));
                }
            }
        }
        stores.into_iter().for_each(|store| edit::erase(alloc, store, &mut self.shrunk));
    }
}

/// An original's interval must stay as it is, so a sibling takes its place in the code.
fn detach_original(alloc: &mut Allocation<'_, '_>, vreg: &mut VReg) {
    if alloc.ranges[*vreg].original == *vreg {
        let sibling = edit::create_sibling(alloc, *vreg);
        for access in alloc.ranges[*vreg].interval.accesses.clone() {
            edit::hand_over(alloc, access, *vreg, sibling);
        }
        alloc.rebuild(sibling);
        edit::retire(alloc, std::mem::replace(vreg, sibling));
    }
}

/// The sibling on the other side of a plain copy of the whole register.
fn copied_sibling(alloc: &Allocation<'_, '_>, node: Node, vreg: VReg) -> Option<VReg> {
    let Reg::Virt(other) = alloc.full_copy_partner(node, vreg)? else { return None };
    (alloc.is_plain_copy(node) && alloc.ranges[other].original == alloc.ranges[vreg].original)
        .then_some(other)
}

/// The local siblings that have, besides copies to and from `vreg` and its slot, one instruction at most.
fn snippets(alloc: &mut Allocation<'_, '_>, vreg: VReg) -> Vec<VReg> {
    let accesses = alloc.ranges[vreg].interval.accesses.iter();
    let siblings: BTreeSet<VReg> =
        accesses.filter_map(|access| copied_sibling(alloc, access.node, vreg)).collect();
    let is_snippet = |&other: &VReg| {
        let interval = &alloc.ranges[other].interval;
        let is_own = |access: &&Access| {
            !matches!(alloc.program.nodes[access.node].kind, Kind::Load { .. } | Kind::Store { .. })
                && copied_sibling(alloc, access.node, other) != Some(vreg)
        };
        let is_before_branch = |access: &Access| {
            alloc.program.slot(access.node)
                < alloc.program.slot(alloc.program.block_of(access.node).branch)
        };
        other != vreg
            && alloc.ranges[other].stage < Stage::Done
            && interval.is_local(&alloc.program)
            && interval.accesses.iter().filter(|access| access.writes()).count() <= 2
            && interval.accesses.iter().filter(is_own).count() <= 1
            && interval.accesses.iter().all(is_before_branch)
    };
    siblings.into_iter().filter(is_snippet).collect()
}

/// Where to put what a node needs: before it, but never between two branches.
fn place_before(alloc: &Allocation<'_, '_>, node: Node) -> Node {
    alloc.program.earlier(node, alloc.program.block_of(node).branch)
}

fn rematerialize_uses(
    alloc: &mut Allocation<'_, '_>,
    vreg: VReg,
    members: &[VReg],
    created: &mut Vec<VReg>,
) {
    let mut kept = std::mem::take(&mut alloc.ranges[vreg].interval.accesses);
    kept.retain(|access| {
        // Keeping a clause's address alive is not worth any code.
        if access.late && !alloc.named_by(access.node).contains(&vreg) {
            return false;
        }
        let is_internal =
            copied_sibling(alloc, access.node, vreg).is_some_and(|other| members.contains(&other));
        let before = place_before(alloc, access.node);
        let recipe = (access.reads() && !access.writes() && !is_internal)
            .then(|| remat::candidate(alloc, vreg, alloc.program.slot(before).before()));
        let Some(recipe) = recipe.flatten() else { return true };
        let fresh = edit::create_sibling(alloc, vreg);
        remat::rematerialize(alloc, recipe, before, fresh);
        edit::hand_over(alloc, *access, vreg, fresh);
        created.push(fresh);
        false
    });
    alloc.ranges[vreg].interval.accesses = kept;
}

/// A store writes every lane. One of a piece that lacks some could destroy what a sibling left in the slot.
fn defines_all_live_lanes(alloc: &Allocation<'_, '_>, vreg: VReg) -> bool {
    let range = &alloc.ranges[vreg];
    let original = &alloc.ranges[range.original].interval;
    range.interval.accesses.iter().filter(|access| access.writes()).all(|access| {
        let slot = alloc.program.slot(access.node);
        let held = match alloc.program.nodes[access.node].kind {
            Kind::Copy { from, lanes, .. } => alloc.ranges[from].interval.lanes_at(slot) & lanes,
            _ if access.resets => access.written,
            _ => range.interval.lanes_at(slot.reg()),
        };
        held.covers(original.lanes_at(slot.dead()))
    })
}
