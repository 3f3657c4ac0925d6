//! How many VGPRs allocated code would need if it did not spill: those that are live, and the slots that are.

use analysis::Cfg;
use cranelift_entity::SecondaryMap;
use ir::{Block, Operand};
use model::{Deadline, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use target::isa::{Bank, PhysReg};

use super::ScratchAccess;
use super::listing::{Listing, Row};
use super::spills;

/// A dword of scratch: its stack object, or 0 in a binary, and its place in bytes.
type Slot = (u32, i64);

struct Access {
    kind: ScratchAccess,
    /// Each with the dword of the register that it is stored from or loaded into.
    slots: Vec<(Slot, usize)>,
}

/// The most that are live at once. None if the code has no spill slot.
pub fn need(listing: &Listing<'_>, deadline: Deadline) -> Result<Option<u32>> {
    let accesses = accesses(listing);
    if accesses.iter().all(Option::is_none) {
        return Ok(None);
    }
    let mut live_out = live_out(listing, &accesses, deadline)?;
    let mut most = 0;
    let mut end = 0;
    for rows in listing.rows.chunk_by(|a, b| a.block == b.block) {
        deadline.check()?;
        let accesses = &accesses[end..end + rows.len()];
        end += rows.len();
        let mut live = std::mem::take(&mut live_out[rows[0].block]);
        let mut in_slots = vec![0; rows.len()];
        let mut outlived = FxHashSet::default();
        for (at, access) in accesses.iter().enumerate().rev() {
            in_slots[at] = live.len() as u32;
            let Some(access) = access else { continue };
            for &(slot, dword) in &access.slots {
                let is_live_after = match access.kind {
                    ScratchAccess::Store => live.remove(&slot),
                    ScratchAccess::Reload => !live.insert(slot),
                };
                if is_live_after {
                    outlived.insert((at, dword));
                }
            }
        }
        let twice = held_twice(listing, rows, &outlived);
        for (at, &row) in rows.iter().enumerate() {
            most = most.max(listing.registers(row) + in_slots[at].saturating_sub(twice[at]));
        }
    }
    Ok(Some(most))
}

/// At each row of a block, how many live registers only repeat a live slot.
///
/// `outlived` has the row and the register's dword of each access after which the slot is still live.
fn held_twice(
    listing: &Listing<'_>,
    rows: &[Row],
    outlived: &FxHashSet<(usize, usize)>,
) -> Vec<u32> {
    let mut changes = vec![0_i32; rows.len() + 1];
    // By a register's dword, the first row that is yet to be counted for it.
    let mut copies: FxHashMap<usize, usize> = FxHashMap::default();
    for (at, row) in rows.iter().enumerate() {
        let dwords = |is_def: bool| {
            let operands = listing.func.regs(row.inst).filter(move |it| it.is_def() == is_def);
            operands.filter_map(|it| it.phys()).flat_map(PhysReg::dword_units)
        };
        for dword in dwords(false) {
            if let Some(from) = copies.get_mut(&dword) {
                changes[*from] += 1;
                changes[at + 1] -= 1;
                *from = at + 1;
            }
        }
        for dword in dwords(true) {
            copies.remove(&dword);
        }
        for dword in dwords(false).chain(dwords(true)) {
            if outlived.contains(&(at, dword)) {
                copies.entry(dword).or_insert(at);
            }
        }
    }
    let mut count = 0;
    let running = changes.into_iter().map(|change| {
        count += change;
        count as u32
    });
    running.collect()
}

/// Each reload makes its slot live back to the stores that reach it.
fn live_out(
    listing: &Listing<'_>,
    accesses: &[Option<Access>],
    deadline: Deadline,
) -> Result<SecondaryMap<Block, FxHashSet<Slot>>> {
    let mut stored = FxHashSet::default();
    let mut pending = Vec::new();
    for (row, access) in listing.rows.iter().zip(accesses) {
        let Some(access) = access else { continue };
        for &(slot, _) in &access.slots {
            if access.kind == ScratchAccess::Store {
                stored.insert((row.block, slot));
            } else if !stored.contains(&(row.block, slot)) {
                pending.push((row.block, slot));
            }
        }
    }
    let cfg = Cfg::new(&listing.func);
    let mut live_out: SecondaryMap<Block, FxHashSet<Slot>> = SecondaryMap::new();
    while let Some((block, slot)) = pending.pop() {
        deadline.check()?;
        for &before in cfg.predecessors(block) {
            if live_out[before].insert(slot) && !stored.contains(&(before, slot)) {
                pending.push((before, slot));
            }
        }
    }
    Ok(live_out)
}

/// Each row's access to a slot. One whose address is in a VGPR is to a private array, and has none.
fn accesses(listing: &Listing<'_>) -> Vec<Option<Access>> {
    let func = &listing.func;
    // An offset that is too large for the instruction is put in an SGPR just before it.
    let mut constants: FxHashMap<PhysReg, i64> = FxHashMap::default();
    let mut accesses = Vec::new();
    for (index, row) in listing.rows.iter().enumerate() {
        let registers = || func.regs(row.inst).filter_map(|operand| operand.phys());
        accesses.push(spills::access(func, row.inst).and_then(|kind| {
            let (object, offset) = match spills::place(listing, index) {
                spills::Place::Indexed => return None,
                spills::Place::Offset(offset) => {
                    let base = registers().find_map(|reg| constants.get(&reg)).unwrap_or(&0);
                    // A buffer's SGPR offset is for the whole wave.
                    let is_scaled = func.opcode(row.inst).is_buffer();
                    let lanes = if is_scaled { listing.target.wave_size } else { 1 };
                    (0, offset + base / i64::from(lanes))
                }
                spills::Place::Object { id, offset } => (id, offset),
            };
            let data = registers().find(|reg| reg.bank() != Bank::Sgpr)?;
            let slots = (offset..).step_by(4).map(|at| (object, at)).zip(data.dword_units());
            Some(Access { kind, slots: slots.collect() })
        }));
        for written in func.defs(row.inst).filter_map(|operand| operand.phys()) {
            match func.operands(row.inst).last() {
                Some(&Operand::Imm(value)) if listing.opcode(index).starts_with("s_") => {
                    constants.insert(written, value)
                }
                _ => constants.remove(&written),
            };
        }
    }
    accesses
}
