//! LLVM's `si-form-memory-clauses`. Under XNACK a run of loads may be replayed from its start, so where registers
//! are plentiful, no load of the run may overwrite another's address.

use ir::{Inst, Operand, Reg, RegOperand};
use model::Pressure;
use smallvec::SmallVec;
use target::isa::{Bank, LaneMask, RegClass};

use super::interval::Access;
use super::program::{Kind, Node};
use super::state::Allocation;
use crate::Context;

/// A longer clause would overflow the hardware's counter of outstanding loads.
const LONGEST_CLAUSE: usize = 15;
/// LLVM lets a memory-bound kernel fall to this occupancy.
const MEMORY_BOUND_WAVES: u32 = 4;

fn count(pressure: &mut Pressure, bank: Bank) -> &mut u32 {
    match bank {
        Bank::Sgpr => &mut pressure.sgpr,
        Bank::Agpr => &mut pressure.agpr,
        Bank::Vgpr | Bank::Av => &mut pressure.vgpr,
    }
}

/// What is live into each node of the input.
pub fn pressures(alloc: &Allocation<'_, '_>) -> Vec<Pressure> {
    let mut pressures = vec![Pressure::default(); alloc.program.nodes.len() + 1];
    for range in alloc.ranges.values() {
        for segment in &range.interval.segments {
            let dwords = segment.value.dwords();
            for (point, change) in [(segment.start, dwords), (segment.end, dwords.wrapping_neg())] {
                let next = point.anchor() + usize::from(point != point.base());
                let count = count(&mut pressures[next], range.class.bank());
                *count = count.wrapping_add(change);
            }
        }
    }
    let mut sum = Pressure::default();
    for pressure in &mut pressures {
        sum.sgpr = sum.sgpr.wrapping_add(pressure.sgpr);
        sum.vgpr = sum.vgpr.wrapping_add(pressure.vgpr);
        sum.agpr = sum.agpr.wrapping_add(pressure.agpr);
        *pressure = sum;
    }
    pressures
}

/// The occupancy that the scheduler settled on.
pub fn scheduled_waves(alloc: &Allocation<'_, '_>, context: &Context<'_>) -> u32 {
    let stated = alloc.func.info.occupancy.filter(|&waves| waves > 0);
    stated.unwrap_or(u32::MAX).min(context.abi.budget.starting_occupancy)
}

fn waves(alloc: &Allocation<'_, '_>, pressure: Pressure) -> u32 {
    let vectors = alloc.target.total_vgprs(pressure.vgpr, pressure.agpr);
    alloc.target.waves_with_sgprs(pressure.sgpr).min(alloc.target.waves_with_vgprs(vectors))
}

/// `pressure`, with what the node defines.
fn with_results(alloc: &Allocation<'_, '_>, mut pressure: Pressure, node: Node) -> Pressure {
    let before = alloc.program.slot(node);
    for reg in alloc.program.insts(node).iter().flat_map(|&inst| alloc.func.defs(inst)) {
        if let Some(range) = reg.vreg().map(|vreg| &alloc.ranges[vreg]) {
            let lanes = reg.sub.lanes(range.lanes()) & !range.interval.lanes_at(before);
            *count(&mut pressure, range.class.bank()) += lanes.dwords();
        }
    }
    pressure
}

/// The instruction, if it is a load that could be in a clause.
fn clause_load(alloc: &Allocation<'_, '_>, node: Node) -> Option<Inst> {
    let (func, inst) = (&*alloc.func, alloc.program.only_inst(alloc.func, node)?);
    let opcode = func.opcode(inst);
    let is_load = opcode.may_load()
        && !opcode.may_store()
        && (opcode.is_scalar_memory()
            || opcode.is_buffer()
            || opcode.is_image()
            || opcode.is_flat());
    let overwrites_operand = || {
        let result = func.regs(inst).next().filter(|reg| reg.is_def());
        result
            .is_some_and(|result| func.regs(inst).any(|reg| reg.is_use() && reg.reg == result.reg))
    };
    (is_load && !overwrites_operand()).then_some(inst)
}

/// Whether no operand of the load clashes with those of the clause so far.
fn can_join(alloc: &Allocation<'_, '_>, inst: Inst, clause: &[RegOperand]) -> bool {
    alloc.func.operands(inst).iter().all(|operand| match *operand {
        Operand::FrameIndex(_) => false,
        Operand::Reg(reg) => {
            let lanes = |reg: RegOperand| reg.sub.lanes(LaneMask::ALL);
            let clashes = |other: &RegOperand| {
                other.reg == reg.reg
                    && other.is_def() != reg.is_def()
                    && lanes(*other).overlaps(lanes(reg))
            };
            reg.tied_to().is_none() && (reg.reg == Reg::None || !clause.iter().any(clashes))
        }
        _ => true,
    })
}

pub fn hold_addresses(alloc: &mut Allocation<'_, '_>, context: &Context<'_>) {
    if !alloc.target.xnack
        || alloc.program.nodes.keys().all(|node| clause_load(alloc, node).is_none())
    {
        return;
    }
    let pressures = pressures(alloc);
    let is_memory_bound = alloc.func.info.is_memory_bound;
    let least_waves =
        waves(alloc, pressures.iter().copied().fold(Pressure::default(), Pressure::max))
            .min(scheduled_waves(alloc, context))
            .min(if is_memory_bound { MEMORY_BOUND_WAVES } else { u32::MAX });
    let [sgprs, vgprs] = ["sgpr_32", "vgpr_32"]
        .map(|name| RegClass::named(name).map_or(0, |class| alloc.registers.count(class) as u32));
    let fits = |this: &Allocation<'_, '_>, pressure: Pressure| {
        waves(this, pressure) >= least_waves
            && this.target.total_vgprs(pressure.vgpr, pressure.agpr) <= vgprs / 2
            && pressure.sgpr <= sgprs / 2
    };
    // LLVM judges a clause's first load by the peak since the block's previous clause began.
    let (mut peak, mut resume): (Option<Pressure>, u32) = (None, 0);
    for first in alloc.program.nodes.keys() {
        let load = clause_load(alloc, first).filter(|_| first.as_u32() >= resume);
        if alloc.program.nodes[first].kind == Kind::Label {
            peak = None;
        } else if load.is_some() || peak.is_some() {
            let here = with_results(alloc, pressures[first.as_u32() as usize], first);
            let so_far = peak.map_or(here, |peak| peak.max(here));
            peak = Some(if load.is_some() { here } else { so_far });
            if load.is_some() && fits(alloc, so_far) {
                resume = form_clause(alloc, first, here, fits).as_u32() + 1;
            }
        }
    }
}

/// Returns the clause's last node.
fn form_clause(
    alloc: &mut Allocation<'_, '_>,
    first: Node,
    mut pressure: Pressure,
    fits: impl Fn(&Allocation<'_, '_>, Pressure) -> bool,
) -> Node {
    let is_meta = |node: Node| {
        alloc
            .program
            .only_inst(alloc.func, node)
            .is_some_and(|inst| alloc.func.opcode(inst).is_meta())
    };
    let (mut operands, mut last, mut is_scalar) =
        (SmallVec::<[RegOperand; 32]>::new(), first, None);
    for node in alloc.program.nodes_from(first).filter(|&node| !is_meta(node)).take(LONGEST_CLAUSE)
    {
        let Some(inst) = clause_load(alloc, node) else { break };
        let kind = alloc.func.opcode(inst).is_scalar_memory();
        pressure = if node == first { pressure } else { with_results(alloc, pressure, node) };
        if *is_scalar.get_or_insert(kind) != kind
            || !can_join(alloc, inst, &operands)
            || !fits(alloc, pressure)
        {
            break;
        }
        operands.extend(alloc.func.regs(inst));
        last = node;
    }
    let (start, end) = (alloc.program.slot(first), alloc.program.slot(last).dead());
    for vreg in
        operands.iter().filter(|reg| first != last && reg.reads()).filter_map(|reg| reg.vreg())
    {
        let interval = &mut alloc.ranges[vreg].interval;
        let ended =
            interval.lanes_at(start) & !interval.lanes_at(end) & !interval.lanes_at(end.reg());
        if !ended.is_empty() {
            interval.add(&alloc.program, Access { late: true, ..Access::reading(last, ended) });
            alloc.rebuild(vreg);
        }
    }
    last
}
