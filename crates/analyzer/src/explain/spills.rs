//! Where each slot of scratch is stored and loaded back.

use std::cmp::Reverse;

use ir::{Function, Inst, Operand};
use rustc_hash::FxHashMap;
use target::isa::{Bank, Unit};

use super::listing::Listing;
use super::{ScratchAccess, SpillSlot};

pub fn access(func: &Function<'_>, inst: Inst) -> Option<ScratchAccess> {
    let access = if func.may_store(inst) { ScratchAccess::Store } else { ScratchAccess::Reload };
    (func.work(inst).unit == Unit::Scratch).then_some(access)
}

/// Those that are used in the deepest loops first.
pub fn slots(listing: &Listing<'_>) -> Vec<SpillSlot> {
    let (mut slots, mut places) = (Vec::<SpillSlot>::new(), FxHashMap::default());
    for (index, row) in listing.rows.iter().enumerate() {
        let Some(access) = access(&listing.func, row.inst) else { continue };
        let place = *places.entry(place(listing, index).name()).or_insert_with_key(|name| {
            slots.push(SpillSlot {
                name: name.clone(),
                loop_depth: 0,
                stores: Vec::new(),
                reloads: Vec::new(),
            });
            slots.len() - 1
        });
        let slot = &mut slots[place];
        slot.loop_depth = slot.loop_depth.max(listing.loops.depth(row.block));
        match access {
            ScratchAccess::Store => slot.stores.push(listing.instruction(index)),
            ScratchAccess::Reload => slot.reloads.push(listing.instruction(index)),
        }
    }
    slots.sort_by_key(|slot| Reverse((slot.loop_depth, slot.reloads.len())));
    slots
}

/// Where in scratch an access goes.
pub enum Place {
    /// In MIR.
    Object {
        id: u32,
        offset: i64,
    },
    Offset(i64),
    Indexed,
}

impl Place {
    fn name(&self) -> String {
        match self {
            Self::Object { id, .. } => format!("%stack.{id}"),
            Self::Offset(offset) => format!("offset {offset}"),
            Self::Indexed => "indexed".to_owned(),
        }
    }
}

pub fn place(listing: &Listing<'_>, index: usize) -> Place {
    let (func, inst) = (&listing.func, listing.rows[index].inst);
    let text = listing.quote(inst);
    let number_after = |key: &str| {
        let digits = text.rsplit_once(key)?.1.split([' ', ',', ')']).next()?;
        digits.parse::<i32>().ok().map(i64::from)
    };
    let in_operands = func.operands(inst).iter().find_map(|operand| match *operand {
        Operand::FrameIndex(index) => Some(func.stack[index as usize].id),
        _ => None,
    });
    if let Some(id) =
        in_operands.or_else(|| func.mem_operands(inst).find_map(|access| access.stack_id()))
    {
        return Place::Object { id, offset: number_after(" + ").unwrap_or(0) };
    }
    // A load into half a register names it twice.
    let mut vectors = Vec::from_iter(
        func.regs(inst).filter_map(|reg| reg.phys()).filter(|reg| reg.bank() != Bank::Sgpr),
    );
    let is_tied =
        vectors.len() == 2 && vectors[0] == vectors[1] && listing.opcode(index).contains("d16");
    vectors.truncate(if is_tied { 1 } else { 2 });
    if !listing.is_code() || vectors.len() > 1 {
        return Place::Indexed;
    }
    Place::Offset(number_after(" offset:").unwrap_or(0))
}
