//! Where spilled and callee-saved values live: lanes of a VGPR, spare registers of the other vector file, or scratch.

use cranelift_entity::SecondaryMap;
use ir::{Function, StackObject};
use target::isa::{Bank, LaneMask, PhysReg};

use super::interval::{Access, LiveInterval};
use super::interval_union::LiveIntervalUnion;
use super::program::{Kind, SpillSlot};
use super::spill::Spiller;
use super::state::Allocation;
use crate::Context;

pub enum Home {
    /// Consecutive lanes from this one, counted through `Frame::lane_registers`.
    Lanes(u32),
    /// The last dwords are in `registers`, and the others in a stack object.
    Vector { object: Option<u32>, dwords: u32, registers: Vec<PhysReg> },
}

#[derive(Default)]
pub struct Frame {
    homes: Vec<Home>,
    home_of: SecondaryMap<SpillSlot, usize>,
    /// The callee-saved registers that the function changes, and their homes.
    saved: Vec<(PhysReg, usize)>,
    lanes: u32,
    pub lane_registers: Vec<PhysReg>,
    next_object_id: u32,
}

/// Spill slots that are never live together.
struct Colour {
    slots: Vec<SpillSlot>,
    union: LiveIntervalUnion,
    dwords: u32,
    /// The first access's place in the code, and its register's file.
    first: (super::slot::SlotIndex, Bank),
}

impl Frame {
    pub fn home(&self, slot: SpillSlot) -> &Home {
        &self.homes[self.home_of[slot]]
    }

    pub fn saved(&self) -> impl DoubleEndedIterator<Item = (PhysReg, &Home)> {
        self.saved.iter().map(|&(reg, home)| (reg, &self.homes[home]))
    }

    pub fn spare_registers(&self) -> impl Iterator<Item = PhysReg> {
        self.homes.iter().flat_map(|home| match home {
            Home::Vector { registers, .. } => registers.iter().copied(),
            Home::Lanes(_) => Default::default(),
        })
    }

    fn add_lanes(&mut self, dwords: u32) -> usize {
        self.homes.push(Home::Lanes(self.lanes));
        self.lanes += dwords;
        self.homes.len() - 1
    }

    fn add_vector(
        &mut self,
        func: &mut Function<'_>,
        dwords: u32,
        registers: Vec<PhysReg>,
    ) -> usize {
        let object = (registers.len() < dwords as usize).then(|| {
            let id = self.next_object_id;
            self.next_object_id = id.saturating_add(1);
            func.stack.push(StackObject::spill_slot(id, 4 * dwords));
            func.stack.len() as u32 - 1
        });
        self.homes.push(Home::Vector { object, dwords, registers });
        self.homes.len() - 1
    }

    /// Gives the spilled and saved SGPRs their lanes, and keeps the highest VGPRs back for those.
    /// Returns whether there were enough.
    pub fn place_scalars(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        spiller: &Spiller,
        context: &Context<'_>,
    ) -> bool {
        for colour in colour_slots(alloc, spiller) {
            let home = self.add_lanes(colour.dwords);
            colour.slots.into_iter().for_each(|slot| self.home_of[slot] = home);
        }
        for reg in changed_callee_saved(alloc) {
            let home = self.add_lanes(1);
            self.saved.push((reg, home));
        }
        let (budget, most) = (context.abi.budget.vgprs, context.target.addressable_vgprs());
        let mut vgprs =
            (0..budget).rev().chain(budget..most).map(|index| PhysReg::tuple(Bank::Vgpr, index, 1));
        let mut has_enough = true;
        for _ in 0..self.lanes.div_ceil(context.target.wave_size) {
            let reg = vgprs.find(|&reg| alloc.registers.exists(reg) && is_spare(alloc, reg));
            has_enough &= reg.is_some();
            let reg = reg.unwrap_or(PhysReg::tuple(Bank::Vgpr, most - 1, 1));
            alloc.registers.reserve(reg);
            self.lane_registers.push(reg);
        }
        has_enough
    }

    /// Moves the lanes' VGPRs down to the lowest free ones, and gives the spilled and saved vectors their homes.
    pub fn place_vectors(
        &mut self,
        alloc: &mut Allocation<'_, '_>,
        spiller: &Spiller,
        context: &Context<'_>,
    ) {
        let ids = alloc.func.stack.iter().filter(|object| !object.fixed).map(|object| object.id);
        self.next_object_id = ids.max().map_or(0, |id| id.saturating_add(1));
        let colours = colour_slots(alloc, spiller);
        let file =
            |bank: Bank, count: u32| (0..count).map(move |index| PhysReg::tuple(bank, index, 1));
        let mut vgprs = file(Bank::Vgpr, context.abi.budget.vgprs);
        for reg in self.lane_registers.iter_mut().rev() {
            if let Some(lower) =
                vgprs.find(|&each| alloc.registers.allows(each) && is_spare(alloc, each))
            {
                *reg = lower.min(*reg);
                alloc.registers.reserve(*reg);
            }
        }
        let (mut vgprs, mut agprs) = (
            file(Bank::Vgpr, context.abi.budget.vgprs),
            file(Bank::Agpr, context.abi.budget.agprs),
        );
        for colour in colours {
            let other_file = if colour.first.1 == Bank::Agpr { &mut vgprs } else { &mut agprs };
            let is_free = |&reg: &PhysReg| {
                alloc.registers.allows(reg)
                    && is_spare(alloc, reg)
                    && !alloc.registers.callee_saved.overlaps(reg)
            };
            let registers = other_file.filter(is_free).take(colour.dwords as usize).collect();
            let home = self.add_vector(alloc.func, colour.dwords, registers);
            colour.slots.into_iter().for_each(|slot| self.home_of[slot] = home);
        }
        let mut saved = changed_callee_saved(alloc);
        if context.abi.kind == model::FunctionKind::Function {
            // The lanes that are off belong to the caller, whatever the convention.
            saved.extend(&self.lane_registers);
        }
        // These go first, so that the lanes are saved before they are written.
        let homes: Vec<_> = saved
            .into_iter()
            .map(|reg| (reg, self.add_vector(alloc.func, 1, Vec::new())))
            .collect();
        self.saved.splice(0..0, homes);
    }

    /// Brings the function's info into line with the allocated code.
    pub fn finish(&self, func: &mut Function<'_>) {
        func.clear_vregs();
        func.info.wwm_reserved.extend(&self.lane_registers);
    }
}

/// Whether nothing uses the register and no call clobbers it.
fn is_spare(alloc: &Allocation<'_, '_>, reg: PhysReg) -> bool {
    !alloc.matrix.named.overlaps(reg)
        && !alloc.matrix.is_assigned(reg)
        && alloc.matrix.calls.iter().all(|calls| calls.preserved.contains(reg))
}

/// Those of the files that were just allocated.
fn changed_callee_saved(alloc: &Allocation<'_, '_>) -> Vec<PhysReg> {
    let saved = alloc.registers.callee_saved.dwords().filter(|&reg| alloc.registers.exists(reg));
    saved
        .filter(|&reg| (reg.bank() == Bank::Sgpr) == alloc.scalar)
        .filter(|&reg| alloc.written.overlaps(reg) || alloc.matrix.is_assigned(reg))
        .collect()
}

/// LLVM's `stack-slot-coloring`, for the files that were just allocated: the busiest slot first, each into the
/// first colour that is free for it. The colours come in the order of their first access.
fn colour_slots(alloc: &mut Allocation<'_, '_>, spiller: &Spiller) -> Vec<Colour> {
    const WHOLE: LaneMask = LaneMask(1);
    let mut slots: Vec<(SpillSlot, LiveInterval, f64, Bank)> =
        spiller.slots.keys().map(|slot| (slot, LiveInterval::default(), 0.0, Bank::Sgpr)).collect();
    for node in alloc
        .program
        .nodes_from(alloc.program.blocks[0].label)
        .take_while(|_| !spiller.slots.is_empty())
    {
        let (slot, vreg, access) = match alloc.program.nodes[node].kind {
            Kind::Store { from, slot } => (slot, from, Access::defining(node, WHOLE)),
            Kind::Load { to, slot } => (slot, to, Access::reading(node, WHOLE)),
            _ => continue,
        };
        let (_, interval, weight, bank) = &mut slots[slot.as_u32() as usize];
        if interval.accesses.is_empty() {
            *bank = alloc.ranges[vreg].phys.map_or(Bank::Vgpr, PhysReg::bank);
        }
        interval.accesses.push(access);
        *weight += alloc.program.block_of(node).frequency;
    }
    slots.retain(|each| !each.1.accesses.is_empty() && (each.3 == Bank::Sgpr) == alloc.scalar);
    slots.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut colours: Vec<Colour> = Vec::new();
    for (slot, mut interval, _, bank) in slots {
        alloc.builder.build(&alloc.program, &mut interval);
        let (original, first) =
            (spiller.slots[slot], (alloc.program.slot(interval.accesses[0].node), bank));
        let free = colours
            .iter()
            .position(|colour| colour.union.first_conflict(&interval, WHOLE).is_none());
        let at = free.unwrap_or_else(|| {
            colours.push(Colour {
                slots: Vec::new(),
                union: LiveIntervalUnion::default(),
                dwords: 0,
                first,
            });
            colours.len() - 1
        });
        let colour = &mut colours[at];
        colour.slots.push(slot);
        colour.union.occupy(&interval, WHOLE, original);
        colour.dwords = colour.dwords.max(alloc.ranges[original].lanes().dwords());
        colour.first = colour.first.min(first);
    }
    colours.sort_by_key(|colour| colour.first);
    colours
}
