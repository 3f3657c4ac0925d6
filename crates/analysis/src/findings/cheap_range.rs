//! `long-cheap-range`: a value that one or two moves could recompute holds a register through the pressure peak.
//!
//! CSE and hoisting make such ranges. PR 228500 stops CSE from doing so for MBCNT and hardware-register reads, so
//! those count as cheap whichever rules are asked for.

use std::cell::LazyCell;

use cranelift_entity::EntitySet;
use ir::{Block, Function, Inst, Reg, VReg, print_vreg};
use model::{Finding, FindingCode, Pressure, Rules};
use rustc_hash::FxHashMap;
use target::isa::{Bank, LaneMask, SubReg};

use crate::PressureCurve;

const VALUES_SHOWN: usize = 4;

type Figure = fn(Pressure) -> u32;

/// At most one finding for vector registers, and one for scalar ones.
pub fn through_peaks(func: &Function<'_>, curve: &PressureCurve) -> Vec<Finding> {
    if curve.liveness().is_none() {
        return Vec::new();
    }
    let cheap = cheap_definitions(func);
    let rewritten = LazyCell::new(|| rewritten_lanes(func));
    let banks: [(bool, &str, Figure); 2] =
        [(false, "VGPR", |pressure| pressure.vgpr), (true, "SGPR", |pressure| pressure.sgpr)];
    let in_bank = |(is_scalar, name, figure): (bool, &str, Figure)| {
        let is_ours = |vreg: VReg| match func.vregs[vreg].bank {
            Bank::Sgpr => is_scalar,
            bank => bank != Bank::Agpr && !is_scalar,
        };
        let mut values: Vec<Value> =
            cheap.iter().copied().filter(|each| is_ours(each.vreg)).collect();
        values.first()?;
        let (block, peak) = func.layout.iter().find_map(|&block| {
            let mut insts = func.blocks[block].insts.iter();
            Some((block, *insts.find(|&&inst| figure(curve.at(inst)) == figure(curve.peak))?))
        })?;
        keep_live_through(func, curve, block, peak, &mut values);
        values.retain(|value| is_written_once(func, value, &rewritten));
        let line = func.line(values.first()?.inst);
        let shown = values.iter().take(VALUES_SHOWN).map(|value| {
            let part = if value.sub.is_whole() { String::new() } else { format!(".{}", value.sub) };
            format!("{:.80}{part} ({})", print_vreg(func, value.vreg), func.opcode_name(value.inst))
        });
        let more = values.len().checked_sub(VALUES_SHOWN).filter(|&more| more > 0);
        let message = format!(
            "values that are cheap to recompute hold {} of the {} {name}s at the peak{}: {}{}",
            values.iter().map(|value| value.lanes.dwords()).sum::<u32>(),
            figure(curve.peak),
            func.line(peak).map_or(String::new(), |line| format!(" (line {line})")),
            shown.collect::<Vec<_>>().join(", "),
            more.map_or(String::new(), |more| format!(" and {more} more")),
        );
        Some(Finding::new(FindingCode::LongCheapRange, message).at(line))
    };
    banks.into_iter().filter_map(in_bank).collect()
}

#[derive(Clone, Copy)]
struct Value {
    inst: Inst,
    vreg: VReg,
    sub: SubReg,
    lanes: LaneMask,
}

/// The cheap instructions that read no register, or only the results of those, as the two halves of a lane id do.
fn cheap_definitions(func: &Function<'_>) -> Vec<Value> {
    let (mut values, mut constants) = (Vec::new(), EntitySet::new());
    for inst in func.all_insts().filter(|&inst| func.is_cheap_to_recompute(inst, Rules::Current)) {
        let Some((vreg, lanes, to)) = func.vreg_operands(inst).find(|(.., reg)| reg.is_def())
        else {
            continue;
        };
        let mut sources = func.regs(inst).skip(1).filter(|reg| !reg.is_implicit()).peekable();
        if sources.peek().is_none() && lanes == func.vregs[vreg].lanes {
            constants.insert(vreg);
        }
        let is_lane_id = func.opcode(inst).is_mbcnt();
        if sources.all(|reg| reg.vreg().is_some_and(|source| constants.contains(source))) {
            values.push(Value { inst, vreg, sub: to.sub, lanes });
            if is_lane_id {
                constants.insert(vreg);
            }
        }
    }
    values
}

/// A value that the peak's own instruction reads needs its register there however it is made.
fn keep_live_through(
    func: &Function<'_>,
    curve: &PressureCurve,
    block: Block,
    peak: Inst,
    values: &mut Vec<Value>,
) {
    let live: FxHashMap<Reg, LaneMask> =
        curve.live_before(func, block, Some(peak)).into_iter().collect();
    values.retain_mut(|value| {
        value.lanes &= live.get(&value.vreg.into()).copied().unwrap_or_default();
        !value.lanes.is_empty() && func.vreg_operands(peak).all(|(vreg, ..)| vreg != value.vreg)
    });
}

/// For each register: the lanes that are written at all, and those that are written again.
fn rewritten_lanes(func: &Function<'_>) -> Vec<[LaneMask; 2]> {
    let mut written = vec![[LaneMask::NONE; 2]; func.vregs.len()];
    for &block in &func.layout {
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst)) {
            for (vreg, lanes, _) in func.vreg_defs(inst) {
                let [once, again] = &mut written[vreg.as_u32() as usize];
                *again |= *once & lanes;
                *once |= lanes;
            }
        }
    }
    written
}

/// A register that starts as a constant and is then updated, such as a loop counter, is not cheap.
fn is_written_once(func: &Function<'_>, value: &Value, written: &[[LaneMask; 2]]) -> bool {
    let is_steady = |vreg: VReg, lanes| !written[vreg.as_u32() as usize][1].overlaps(lanes);
    is_steady(value.vreg, value.lanes)
        && func.vreg_operands(value.inst).all(|(vreg, lanes, _)| is_steady(vreg, lanes))
}
