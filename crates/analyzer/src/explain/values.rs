//! The values that are live at one instruction, with where each is defined and last read.
//!
//! Out of SSA a register has many definitions. The one shown is the nearest that can reach the instruction
//! from within the innermost loop that they share, so an accumulator shows its update and not its zeroing.
//! Its last use is one that can follow the instruction, after the loop if there is such a use.
//! Layout order settles the rest.

use std::cmp::Reverse;

use analysis::Loop;
use cranelift_entity::EntitySet;
use ir::{Block, Function, Reg, RegOperand, print_vreg};
use rustc_hash::FxHashMap;
use target::isa::{Bank, LaneMask, PhysReg, register_text};

use super::LiveValue;
use super::listing::Listing;

#[derive(Clone, Copy)]
pub struct Value {
    reg: Reg,
    pub registers: u32,
    /// Rows of the listing.
    pub definition: Option<usize>,
    last_use: Option<usize>,
    pub idle_in_loop: bool,
}

/// A virtual register or one physical dword, as the listing is scanned.
#[derive(Default)]
struct Trace {
    lanes: LaneMask,
    /// Loops shared with the instruction, whether it comes before it, and its row. The greatest is kept.
    definition: Option<(usize, bool, usize)>,
    /// Whether it can follow the instruction, loops shared with it, and its row. The greatest is kept.
    last_use: Option<(bool, Reverse<usize>, usize)>,
    /// A physical register has been given another value since the instruction.
    reused: bool,
    named_in_loop: bool,
}

/// Those in the listing's register file, largest first.
pub fn live_at(listing: &Listing<'_>, at: usize) -> Vec<Value> {
    let (func, loops) = (&listing.func, &listing.loops);
    let (mut traces, with_results) = counted_at(listing, at);
    let mut nest: Vec<Loop> =
        std::iter::successors(loops.innermost(listing.rows[at].block), |&of| loops.parent(of))
            .collect();
    nest.reverse();
    let later_blocks = reached_from(func, listing.rows[at].block);

    for (index, row) in listing.rows.iter().enumerate() {
        let shared = nest.partition_point(|&outer| loops.contains(outer, row.block));
        let is_before = index < at || (index == at && with_results);
        let can_follow =
            later_blocks.contains(row.block) || (row.block == listing.rows[at].block && !is_before);
        let precedes = if shared > 0 { is_before } else { !can_follow };
        let reads = func.regs(row.inst).filter(|operand| operand.reads());
        for operand in reads.chain(func.defs(row.inst)) {
            for (reg, lanes) in parts(func, operand) {
                let trace = traces.get_mut(&reg).filter(|trace| trace.lanes.overlaps(lanes));
                let Some(trace) = trace else { continue };
                trace.named_in_loop |= shared == nest.len();
                let is_physical = operand.phys().is_some();
                if operand.is_def() {
                    if is_before || shared > 0 || !is_physical {
                        trace.definition = trace.definition.max(Some((shared, precedes, index)));
                    }
                    trace.reused |= is_physical && !is_before;
                } else if !trace.reused {
                    // A physical register that is read outside the loop may hold another value there.
                    let (follows, shared) =
                        if is_physical { (true, 0) } else { (can_follow, shared) };
                    trace.last_use = trace.last_use.max(Some((follows, Reverse(shared), index)));
                }
            }
        }
    }

    let mut values: Vec<Value> = (traces.into_iter())
        .map(|(reg, trace)| Value {
            reg,
            registers: trace.lanes.dwords(),
            definition: trace.definition.map(|(.., index)| index),
            last_use: trace.last_use.map(|(.., index)| index),
            idle_in_loop: !nest.is_empty() && !trace.named_in_loop,
        })
        .collect();
    values.sort_by_key(|value| match value.reg {
        Reg::Virt(vreg) => vreg.as_u32(),
        Reg::Phys(phys) => phys.first.into(),
        Reg::None => 0,
    });
    values.dedup_by(|next, tuple| tuple.absorb(next));
    values.sort_by_key(|value| (Reverse(value.registers), value.definition));
    values
}

/// The blocks that can run after `start`, which is one of them only in a loop.
fn reached_from(func: &Function<'_>, start: Block) -> EntitySet<Block> {
    let (mut reached, mut pending) = (EntitySet::new(), vec![start]);
    while let Some(block) = pending.pop() {
        pending.extend(func.successors(block).filter(|&next| reached.insert(next)));
    }
    reached
}

/// What the pressure at an instruction counts: what is live before it, or if that is less, its results
/// and what is live after it. The flag says which.
fn counted_at(listing: &Listing<'_>, at: usize) -> (FxHashMap<Reg, Trace>, bool) {
    let (func, row) = (&listing.func, listing.rows[at]);
    let is_virtual = listing.curve.liveness().is_some();
    let gather = |before, results: fn(RegOperand) -> bool| {
        let results = func.regs(row.inst).filter(|&operand| results(operand));
        let live = listing.curve.live_before(func, row.block, before);
        let mut traces: FxHashMap<Reg, Trace> = FxHashMap::default();
        for (reg, lanes) in live.into_iter().chain(results.flat_map(|each| parts(func, each))) {
            let counts = matches!(reg, Reg::Virt(_)) == is_virtual
                && bank(func, reg).is_some_and(|bank| listing.file.holds(bank));
            if counts && !lanes.is_empty() {
                traces.entry(reg).or_default().lanes |= lanes;
            }
        }
        traces
    };
    let next = listing.rows.get(at + 1).filter(|next| next.block == row.block);
    let before = gather(Some(row.inst), RegOperand::is_early_clobber);
    let after = gather(next.map(|next| next.inst), RegOperand::is_def);
    let size = |traces: &FxHashMap<Reg, Trace>| -> u32 {
        traces.values().map(|trace| trace.lanes.dwords()).sum()
    };
    if size(&after) >= size(&before) { (after, true) } else { (before, false) }
}

/// An operand's virtual register, or each dword of its physical one.
pub fn parts(
    func: &Function<'_>,
    operand: RegOperand,
) -> impl Iterator<Item = (Reg, LaneMask)> + use<> {
    let whole = operand.vreg().map(|vreg| (vreg.into(), operand.sub.lanes(func.vregs[vreg].lanes)));
    let dwords = operand.phys().into_iter().flat_map(PhysReg::dword_units);
    let dwords = dwords.map(|dword| PhysReg { first: 2 * dword as u16, count: 2 }.into());
    whole.into_iter().chain(dwords.map(|reg| (reg, LaneMask::first(2))))
}

fn bank(func: &Function<'_>, reg: Reg) -> Option<Bank> {
    match reg {
        Reg::Virt(vreg) => Some(func.vregs[vreg].bank),
        Reg::Phys(phys) => phys.numbered().map(|(bank, _)| bank),
        Reg::None => None,
    }
}

impl Value {
    /// Takes in the next physical register, if one instruction defines them both.
    fn absorb(&mut self, next: &Self) -> bool {
        const WIDEST_TUPLE: u32 = 32;
        let (Reg::Phys(tuple), Reg::Phys(dword)) = (&mut self.reg, next.reg) else { return false };
        let joins = self.definition.is_some()
            && self.definition == next.definition
            && self.registers < WIDEST_TUPLE
            && (tuple.bank(), tuple.units().end) == (dword.bank(), dword.units().start);
        if joins {
            tuple.count += dword.count;
            self.registers += 1;
            self.last_use = self.last_use.max(next.last_use);
            self.idle_in_loop &= next.idle_in_loop;
        }
        joins
    }

    pub fn describe(&self, listing: &Listing<'_>) -> LiveValue {
        let func = &listing.func;
        let (name, class) = match self.reg {
            Reg::Virt(vreg) => (print_vreg(func, vreg), func.class_name(vreg)),
            Reg::Phys(phys) => {
                let class = match phys.bank() {
                    Bank::Sgpr => "sgpr",
                    Bank::Agpr => "agpr",
                    Bank::Vgpr | Bank::Av => "vgpr",
                };
                (if listing.is_code() { register_text(phys) } else { format!("${phys}") }, class)
            }
            Reg::None => Default::default(),
        };
        LiveValue {
            name,
            class: class.to_owned(),
            registers: self.registers,
            opcode: self.definition.map(|at| format!("{:.100}", listing.opcode(at))),
            definition: self.definition.map(|at| listing.instruction(at)),
            last_use: self.last_use.map(|at| listing.instruction(at)),
            idle_in_loop: self.idle_in_loop,
        }
    }
}
